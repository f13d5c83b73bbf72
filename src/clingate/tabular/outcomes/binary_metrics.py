"""The metrics of predicted risks of a binary outcome.

Each metric that is defined at the top level of this module is measured in every scenario with such risks.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Margins
from clingate.core.vocabulary import Better, Dimension
from clingate.measure.predictions import AUROC as AUROC
from clingate.measure.predictions import (
    LEAST_FOR_RANKING,
    UNIT_INTERVAL,
    Predictions,
    RiskMetric,
    binary_metric,
)
from clingate.measure.sample import estimate, paired_draws
from clingate.stats import calibration, margins, ranking
from clingate.stats.binomial import (
    Rate,
    paired_proportion_change,
    proportion,
)
from clingate.stats.bootstrap import Draws, Floats, Z, as_draws, ratio
from clingate.stats.intervals import shrinking, unpaired_difference
from clingate.tabular.fairness import LEAST_FOR_RATES


def risk_metric(
    name: str,
    score: Callable[[NDArray[np.bool_], Floats, Floats], float],
    *,
    dimension: Dimension,
    better: Better,
    meaning: str,
    least: int = LEAST_FOR_RANKING,
    label: str = "",
) -> RiskMetric:
    """Define a metric of predicted risks.

    It gets a patient-bootstrap interval, and is measured overall, in each group, at each site, under each
    perturbation, against `compare_to` and against a baseline.

    Parameters
    ----------
    name
        What gates call it.
    score
        `score(labels, risks, weights)` must count each row `weights` times, and give NaN where undefined.
    dimension
        Its column in the score matrix, such as "calibration".
    better
        "higher", "lower", or "neither" for one with an ideal value.
    meaning
        A sentence for a reviewer.
    least
        The number of patients needed with the event, and without it.
    label
        Its name in a report. The default is made from `name`.

    Examples
    --------
    >>> OE_RATIO = clingate.risk_metric(
    ...     "oe_ratio",
    ...     lambda labels, risks, weights: (weights @ labels) / (weights @ risks),
    ...     dimension="calibration",
    ...     better="neither",
    ...     meaning="Observed events over expected ones. Ideally 1.",
    ... )
    """

    def resample(predictions: Predictions, risks: Floats) -> Draws:
        bootstrap = predictions.bootstrap
        counts = (w[bootstrap.unit_of_row].astype(float) for panel in bootstrap.panels() for w in panel.T)
        weights = map(bootstrap.weighted, counts)
        values = [score(predictions.positive.copy(), risks.copy(), w) for w in weights]
        draws = as_draws(np.array(values, float))
        if np.ptp(draws.replicates) == 0:
            # Most likely the function ignores its weights, and an interval of no width would pass anything.
            return Draws(draws.value, np.full_like(draws.replicates, np.nan))
        return draws

    return binary_metric(
        name=name,
        label=label,
        dimension=dimension,
        better=better,
        meaning=meaning,
        least=least,
        resample=resample,
        discloses=None,
    )


def _mean(predictions: Predictions, values: NDArray[Any], among: NDArray[Any] | None = None) -> Draws:
    rows = np.ones(len(values)) if among is None else among
    return as_draws(ratio(*predictions.bootstrap.sums(values, rows)))


def _f1(predictions: Predictions, scores: Floats) -> Draws:
    flagged, positive = scores >= predictions.cutoff, predictions.positive
    return _mean(predictions, 2 * (flagged & positive), flagged.astype(int) + positive)


def benefits(positive: NDArray[np.bool_], scores: Floats, cutoff: float) -> Floats:
    """Give each row's part of the net benefit."""
    return np.where(scores >= cutoff, np.where(positive, 1.0, -cutoff / (1 - cutoff)), 0.0)


def _class_accuracy(name: str, meaning: str, *, of_events: bool) -> RiskMetric:
    """Define the share of rows with one outcome that are on the right side of the cut-off."""

    def right(predictions: Predictions, scores: Floats) -> NDArray[np.bool_]:
        return np.asarray((scores >= predictions.cutoff) == of_events)

    def resample(predictions: Predictions, scores: Floats) -> Draws:
        rows = predictions.positive == of_events
        return _mean(predictions, rows & right(predictions, scores), rows)

    def interval(predictions: Predictions, scores: Floats) -> Estimate:
        rows = predictions.positive == of_events
        return proportion(predictions.rate(right(predictions, scores), rows))

    def exact(predictions: Predictions, scores: Floats) -> Margins | None:
        rows = predictions.positive == of_events
        rate = predictions.rate(right(predictions, scores), rows)
        return margins.of_rate(rate) if rate.rows else None

    def difference(first: Predictions, second: Predictions) -> Estimate:
        new_draws, old_draws = ([resample(side, risks) for risks in side.scores] for side in (first, second))
        rows = first.positive == of_events
        paired = first.counted(paired_draws(new_draws, old_draws, first.take(np.flatnonzero(rows))))
        if paired.low is None or paired.high is None:
            return paired
        # Resampling sees no uncertainty when few rows change sides, so widen to Agresti and Min's interval.
        new, old = (right(side, side.scores).mean(axis=0) for side in (first, second))
        changed = first.rate(new != old, rows)
        gains, losses = (
            first.mean(np.clip(gain, 0, None), rows) * changed.rows for gain in (new - old, old - new)
        )
        if first.weights is None:
            gains, losses = (
                round(float(np.clip(gain[rows], 0, None).sum())) for gain in (new - old, old - new)
            )
        low, high = paired_proportion_change(gains, losses, changed.rows, changed.effective_rows)
        method = f"{paired.method}, at least Agresti-Min"
        paired = paired.updated(low=min(low, paired.low), high=max(high, paired.high), method=method)
        return paired.blurred_by_outcome() if is_small(gains, losses) else paired

    return binary_metric(
        name=name,
        label=name,
        dimension="accuracy",
        better="higher",
        meaning=meaning,
        least=LEAST_FOR_RATES,
        bounds=UNIT_INTERVAL,
        resample=resample,
        interval=interval,
        difference=difference,
        margins=exact,
        discloses=Predictions.confusion_counts,
    )


def _predictive_value(name: str, label: str, meaning: str, *, of_flagged: bool) -> RiskMetric:
    """Define the share of the rows on one side of the cut-off whose outcome is as predicted."""

    def rate(predictions: Predictions, scores: Floats) -> Rate:
        rows = (scores >= predictions.cutoff) == of_flagged
        return predictions.rate(predictions.positive == of_flagged, rows)

    def resample(predictions: Predictions, scores: Floats) -> Draws:
        rows = (scores >= predictions.cutoff) == of_flagged
        return _mean(predictions, rows & (predictions.positive == of_flagged), rows)

    def interval(predictions: Predictions, scores: Floats) -> Estimate:
        found = rate(predictions, scores)
        return (
            proportion(found)
            if found.rows
            else undefined(f"{'No' if of_flagged else 'Every'} row is flagged.")
        )

    def exact(predictions: Predictions, scores: Floats) -> Margins | None:
        return margins.of_rate(found) if (found := rate(predictions, scores)).rows else None

    return binary_metric(
        name=name,
        label=label,
        dimension="accuracy",
        better="higher",
        meaning=meaning,
        least=LEAST_FOR_RATES,
        bounds=UNIT_INTERVAL,
        resample=resample,
        interval=interval,
        margins=exact,
        discloses=Predictions.confusion_counts,
        since=2,
    )


def _ratio_margins(predictions: Predictions, scores: Floats) -> Margins | None:
    rows = predictions.positive, scores, predictions.patients, predictions.weights
    # Both the interval and the screen need them.
    key = _ratio_margins, scores.tobytes()
    return predictions.remembered(key, lambda: margins.of_observed_to_expected(*rows))


def _ratio_interval(predictions: Predictions, scores: Floats) -> Estimate:
    if (exact := _ratio_margins(predictions, scores)) is None:
        return undefined("Every predicted risk is 0, so no event is expected.")
    value, low, high = exact.value, exact.value - exact.margin(-1, Z), exact.value + exact.margin(1, Z)
    imbalance = predictions.rate(predictions.positive).imbalance
    method = imbalance.named("Clopper-Pearson for the events, given the risks")
    return Estimate(value=value, low=low, high=high, method=method, outlook=shrinking(value, low, high))


def _ece_difference(first: Predictions, second: Predictions) -> Estimate:
    """Combine the two intervals, since the draws of a binned error are biased."""
    if np.array_equal(first.scores, second.scores):
        return first.counted(Estimate(value=0, low=0, high=0, method="identical predictions"))
    return unpaired_difference(estimate(ECE, first), estimate(ECE, second))


def _certainties(scores: Floats) -> str:
    if not np.isin(scores, (0, 1)).any():
        return ""
    return (
        "Some risks are exactly 0 or 1, which have no log-odds. They weigh heavily, and the interval may "
        "be too narrow."
    )


def _with_an_unseen_control(predictions: Predictions, result: Estimate) -> Estimate:
    """Lower the limit of a weighted precision, as a sample with few controls often has none at the top."""
    weights, positive = predictions.weights, predictions.positive
    if weights is None or result.low is None or result.value is None:
        return result
    unseen = max(predictions.mean(weights, ~positive) - predictions.mean(weights, positive), 0)
    observed = replace(predictions.bootstrap, replicates=0)
    lowered = [
        ranking.average_precision(positive, scores, observed, unseen).value for scores in predictions.scores
    ]
    return result.updated(low=max(result.low - max(result.value - float(np.mean(lowered)), 0), 0))


AUPRC = binary_metric(
    name="auprc",
    label="average precision (AUPRC)",
    dimension="accuracy",
    better="higher",
    meaning="Average precision over all cut-offs. Chance is the event rate.",
    bounds=UNIT_INTERVAL,
    resample=lambda sample, scores: ranking.average_precision(sample.positive, scores, sample.bootstrap),
    widen=_with_an_unseen_control,
)
F1 = binary_metric(
    name="f1",
    label="F1 score",
    dimension="accuracy",
    better="higher",
    meaning="The harmonic mean of precision and sensitivity at the cut-off.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    resample=_f1,
    discloses=Predictions.confusion_counts,
)
SENSITIVITY = _class_accuracy("sensitivity", "The share of events that are flagged.", of_events=True)
SPECIFICITY = _class_accuracy("specificity", "The share of non-events that are not flagged.", of_events=False)
PPV = _predictive_value(
    "ppv", "positive predictive value", "The share of flagged patients who have the event.", of_flagged=True
)
NPV = _predictive_value(
    "npv",
    "negative predictive value",
    "The share of unflagged patients who do not have it.",
    of_flagged=False,
)
NET_BENEFIT = binary_metric(
    name="net_benefit",
    label="net benefit",
    dimension="accuracy",
    better="higher",
    meaning="True flags per patient, less false flags weighted by the odds of the cut-off.",
    least=LEAST_FOR_RATES,
    bounds=(-math.inf, 1),
    resample=lambda sample, scores: _mean(sample, benefits(sample.positive, scores, sample.cutoff)),
    discloses=Predictions.confusion_counts,
)
BRIER = binary_metric(
    name="brier",
    label="Brier score",
    dimension="calibration",
    better="lower",
    meaning="The mean squared difference between predicted risk and outcome.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    resample=lambda sample, scores: _mean(sample, (scores - sample.positive) ** 2),
)
ECE: RiskMetric = binary_metric(
    name="ece",
    label="calibration error",
    dimension="calibration",
    better="lower",
    meaning="The mean gap between predicted and observed risk, over ten equal groups of patients.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    interval=lambda sample, scores: calibration.calibration_error(sample.positive, scores, sample.bootstrap),
    difference=_ece_difference,
)
CALIBRATION_SLOPE = binary_metric(
    name="calibration_slope",
    label="calibration slope",
    dimension="calibration",
    better="neither",
    meaning="Ideally 1. Below 1 the risks are too extreme; above 1, too timid.",
    resample=lambda sample, scores: calibration.slope(sample.positive, scores, sample.bootstrap),
    caution=_certainties,
)
CALIBRATION_INTERCEPT = binary_metric(
    name="calibration_intercept",
    label="calibration intercept",
    dimension="calibration",
    better="neither",
    meaning="Ideally 0. Below 0 the risks are too high overall; above 0, too low.",
    resample=lambda sample, scores: calibration.intercept(sample.positive, scores, sample.bootstrap),
    margins=lambda sample, scores: margins.of_intercept(
        sample.positive, scores, sample.patients, sample.weights
    ),
)
OBSERVED_TO_EXPECTED = binary_metric(
    name="observed_to_expected",
    label="observed over expected events",
    dimension="calibration",
    better="neither",
    meaning="Ideally 1. Above 1 there were more events than the risks add up to; below 1, fewer.",
    least=LEAST_FOR_RATES,
    bounds=(0, math.inf),
    resample=lambda sample, scores: _mean(sample, sample.positive, scores),
    interval=_ratio_interval,
    margins=_ratio_margins,
    discloses=lambda sample: (sample.positive.sum(), (~sample.positive).sum()),
    since=2,
)


def metrics() -> tuple[RiskMetric, ...]:
    """List the metrics of this module, in the order of their definitions."""
    return tuple(value for value in globals().values() if isinstance(value, RiskMetric))
