"""Whether a model's confidence in its answers can be taken at face value."""

from __future__ import annotations

import numpy as np

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.exhibit import Exhibit
from clingate.metrics.curves import reliability_diagram
from clingate.metrics.predictions import Predictions
from clingate.metrics.text.selective import selective_accuracy
from clingate.stats.binomial import clopper_pearson
from clingate.stats.bootstrap import Draws
from clingate.stats.calibration_error import calibration_error
from clingate.stats.intervals import across_seeds
from clingate.stats.item_means import BOOTSTRAP, FEW_UNITS, from_trials
from clingate.stats.levels import Floats
from clingate.tasks.text.results import Results


def ece(results: Results) -> Estimate:
    confidence, right = _grids(results)
    if (shortfall := _shortfall(results, confidence)) is not None:
        return shortfall
    trials = []
    for own, outcome in zip(confidence, right, strict=True):
        kept = np.flatnonzero(~np.isnan(own))
        estimate = calibration_error(outcome[kept] == 1, own[kept], results.units.bootstrap.take(kept))
        if np.ptp(outcome[kept]) == 0:
            # No resample shows the outcome that never occurred, so allow for its rate.
            unseen = clopper_pearson(0, results.units.count(~np.isnan(own)))[1]
            estimate = estimate.updated(high=min(1, max(estimate.high or 0, (estimate.value or 0) + unseen)))
        trials.append(estimate.updated(method=estimate.method.replace("patient bootstrap", BOOTSTRAP)))
    estimate = results.units.counted(across_seeds(trials, (0, 1)), ~np.isnan(confidence).all(axis=0))
    return estimate.updated(withheld=_few_right_or_wrong(right))


def selective(results: Results, *, top_tenth: bool) -> Estimate:
    confidence, right = _grids(results)
    if (shortfall := _shortfall(results, confidence)) is not None:
        return shortfall

    def draws(trial: int, kept: np.ndarray) -> Draws:
        found = selective_accuracy(
            confidence[trial, kept], right[trial, kept], results.units.bootstrap.take(kept)
        )
        return found.at_10pct if top_tenth else found.area

    known = ~np.isnan(confidence)
    estimate = from_trials(draws, known, results.units, (0, 1), share_used=0.1 if top_tenth else 1)
    used = (estimate.n or 0) // 10 + 1 if top_tenth else estimate.n or 0
    hits = round((estimate.value or 0) * used)
    return estimate.updated(
        withheld=used <= SMALL_COUNT or is_small(hits, used - hits) or _few_right_or_wrong(right)
    )


def diagram(results: Results) -> Exhibit | None:
    confidence, right = _grids(results)
    if _shortfall(results, confidence) is not None:
        return None
    kept = ~np.isnan(confidence[0])
    predictions = Predictions.of(
        right[0, kept], confidence[0, kept], results.units.codes[kept], restricted=results.restricted
    )
    drawn = reliability_diagram(predictions)
    caption = (
        "Answers in equal groups by confidence, with 95% intervals, for the first trial. Points below the "
        "diagonal are overconfident."
        + (" Bins are merged so that no count is 1 to 10." if results.restricted else "")
    )
    labels = {"caption": caption, "x_label": "Confidence", "y_label": "Accuracy", "metrics": ("ece",)}
    return drawn and drawn.model_copy(update=labels)


def _grids(results: Results) -> tuple[Floats, Floats]:
    """As in HELM, a tie that earns part of a mark counts as wrong here."""
    return results.grid(lambda row: row.confidence), np.floor(results.scores())


def _few_right_or_wrong(right: Floats) -> bool:
    """Where confidence is always the same, these metrics give the accuracy away."""
    return is_small(*(right == 1).sum(axis=1), *(right == 0).sum(axis=1))


def _shortfall(results: Results, confidence: Floats) -> Estimate | None:
    if np.isnan(confidence).all() and not np.isnan(results.scores()).all():
        return unavailable("The model gives no log-probabilities for its replies.")
    if min(map(results.units.count, ~np.isnan(confidence))) < FEW_UNITS:
        return undefined(f"It needs answers for {FEW_UNITS} patients or sources.")
    return None
