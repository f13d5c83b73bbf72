"""The run of an imported benchmark, with its measures and intervals."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.shareable import suppressed
from clingate.imported.data import Benchmark, Score
from clingate.measure.metric import SCORED_FRACTION, Metric
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import PERTURBATION_DROP
from clingate.stats.binomial import Rate, proportion
from clingate.stats.bootstrap import ALPHA, Floats, as_draws, ratio
from clingate.stats.intervals import UNBOUNDED, across_seeds, from_draws, shrinking
from clingate.stats.item_means import FEW_UNITS, NOTHING_SCORED, Units, mean_difference, mean_score

# The run of an imported benchmark.
#
# Its table has a row for each item, in the order of the items' fingerprints: `item`, `part`, and for the K-th
# score in trial T, `score:K:T` and perhaps `weight:K:T`. Its facts describe the scores.

IMPORTED_FORMAT = 1
_DESCRIBED = ("metric", "slice", "reported", "better", "dimension", "perturbed", "unaltered")
_GRIDS = {"values": "score", "weights": "weight"}


def imported_run(benchmark: Benchmark, scores: Sequence[Score]) -> Run:
    columns: dict[str, Any] = {"item": benchmark.items, "part": benchmark.parts or 0}
    for index, score in enumerate(scores):
        for grid, prefix in _GRIDS.items():
            if (rows := getattr(score, grid)) is not None:
                columns |= {f"{prefix}:{index}:{trial}": row for trial, row in enumerate(rows)}
    facts = {
        "imported": IMPORTED_FORMAT,
        "tool": benchmark.tool,
        "asked": benchmark.asked,
        "failed": benchmark.failed,
        "scores": [{name: getattr(score, name) for name in _DESCRIBED} for score in scores],
    }
    table = pd.DataFrame(columns).sort_values("item", ignore_index=True)
    return Run(table, facts, device="", notes=tuple(note for note in benchmark.notes if "Warning" in note))


def is_imported(run: Run) -> bool:
    return "imported" in run.facts


def scores_of(run: Run) -> list[Score]:
    if run.facts.get("imported") != IMPORTED_FORMAT:
        raise InputError("The run was not imported by this release of clingate.")

    def grid(prefix: str) -> Floats | None:
        names = [name for name in run.table if str(name).startswith(prefix)]
        return np.array(run.table[names], dtype=float).T if names else None

    return [
        Score(**described, values=grid(f"score:{index}:"), weights=grid(f"weight:{index}:"))
        for index, described in enumerate(run.facts["scores"])
    ]


def items_digest(run: Run) -> str:
    return hashlib.sha256(" ".join(run.table["item"]).encode()).hexdigest()


def content_key(run: Run) -> str:
    """The same results are the same run, wherever their files lie."""
    cells = pd.util.hash_pandas_object(run.table, index=False).to_numpy().tobytes()
    return hashlib.sha256(
        json.dumps([dict(run.facts), list(run.table), run.notes]).encode() + cells
    ).hexdigest()


# Intervals for imported scores, which may be weighted and on any scale.

_BOOTSTRAP = "bootstrap by item"
NO_SPREAD = "no interval, as the scores do not vary"


def mean_estimate(score: Score, units: Units) -> Estimate:
    assert score.values is not None
    if not _is_share(score):
        return _on_any_scale(score.values, _weights(score), units, "")
    if score.weights is None:
        return mean_score(score.values, units)
    # Weighted shares vary no more than passes and fails of the same mean, at Kish's effective size.
    weights = _weights(score)
    rates = [
        Rate(
            float(np.nansum(row * weight) / weight.sum()) * count,
            count,
            weight.sum() ** 2 / (weight**2).sum(),
        )
        for row, weight in zip(score.values, weights, strict=True)
        if (count := int(np.count_nonzero(weight)))
    ]
    estimate = units.counted(across_seeds([proportion(rate) for rate in rates], (0, 1)), weights.any(axis=0))
    return estimate.updated(value=score.mean).hidden_like(mean_score(score.values, units))


def paired_estimate(first: Score, second: Score, units: Units) -> Estimate:
    """`first` minus `second` on the items that both scored, and by trial where both have as many."""
    if len(_weights(first)) != len(_weights(second)):
        first, second = _over_trials(first), _over_trials(second)
    assert first.values is not None and second.values is not None  # noqa: PT018
    differences = first.values - second.values
    weights = np.where(np.isnan(differences), 0.0, _weights(first))
    if _is_share(first) and _is_share(second):
        return mean_difference(differences, units, weights)
    if not weights.any():
        return undefined("No item was scored on both sides.")
    if not np.nan_to_num(differences).any():
        return units.counted(Estimate(value=0, low=0, high=0, method="identical scores"), weights.any(axis=0))
    return _on_any_scale(differences, weights, units, "paired ")


def _on_any_scale(values: Floats, weights: Floats, units: Units, prefix: str) -> Estimate:
    """The bootstrap, stretched as Student's t is from the normal, since few items make it too narrow."""
    trials = [
        (np.nan_to_num(row), weight) for row, weight in zip(values, weights, strict=True) if weight.any()
    ]
    if not trials:
        return undefined(NOTHING_SCORED)
    scored, count = weights.any(axis=0), min(np.count_nonzero(weight) for _, weight in trials)
    # Only the scored items are resampled: a split or a perturbation may have few of them.
    own = Units.of(np.flatnonzero(scored)).bootstrap
    draws = [as_draws(ratio(*own.sums((row * weight)[scored], weight[scored]))) for row, weight in trials]
    estimate = units.counted(from_draws(draws, prefix + _BOOTSTRAP, UNBOUNDED), scored)
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return estimate
    if count < 2 or np.ptp(values[weights > 0]) == 0:
        reason = "The scores do not vary and their scale has no known bounds, so there is no interval."
        vacuous = reason if count < FEW_UNITS else ""
        return estimate.updated(low=None, high=None, outlook=(), method=NO_SPREAD, vacuous=vacuous)
    stretch = special.stdtrit(count - 1, 1 - ALPHA / 2) / special.ndtri(1 - ALPHA / 2)
    stretch = float(stretch) * math.sqrt(count / (count - 1))
    low, high = value - (value - low) * stretch, value + (high - value) * stretch
    return estimate.updated(low=low, high=high, outlook=shrinking(value, low, high))


def _is_share(score: Score) -> bool:
    assert score.values is not None
    return score.metric != "bits_per_byte" and not ((score.values < 0) | (score.values > 1)).any()


def _weights(score: Score) -> Floats:
    assert score.values is not None
    return np.where(np.isnan(score.values), 0.0, 1.0 if score.weights is None else score.weights)


def _over_trials(score: Score) -> Score:
    values = pd.DataFrame(score.values).mean().to_numpy()[None]
    return replace(score, values=values, weights=_weights(score).max(axis=0)[None])


# The measures of an imported run. Each score keeps the name that its tool gave it.

# Below this share of scored items, a run is no yardstick for another.
LEAST_SCORED = 0.98
_Name = tuple[str, str | None]


@dataclass(frozen=True, repr=False, eq=False)
class _Results:
    run: Run

    @cached_property
    def scores(self) -> dict[_Name, Score]:
        return {(score.metric, score.slice): score for score in scores_of(self.run)}

    @cached_property
    def units(self) -> Units:
        return Units.of(self.run.table["item"])

    @property
    def tool(self) -> str:
        return str(self.run.facts["tool"]).split()[0]

    def masked(self, estimate: Estimate, restricted: bool) -> Estimate:
        """For restricted data, n is left out where it would show that 1 to 10 items were not scored."""
        hidden = restricted and estimate.n is not None and is_small(len(self.run.table) - estimate.n)
        estimate = estimate.updated(patients=None)
        return estimate.uncounted() if hidden else estimate


_results = lru_cache(maxsize=4)(_Results)


def measures(run: Run) -> Iterator[Measure]:
    results = _results(run)
    for name, score in results.scores.items():
        whole = results.scores.get((score.metric, None))
        # A gate with no slice covers every filter or scorer of a metric that has no figure for the whole.
        metric = Metric(
            name=score.metric,
            dimension=score.dimension,
            better=score.better,
            meaning=f"The score that {results.tool} calls {score.metric}.",
            wrapper=whole is None,
        )
        yield Measure(
            metric=metric,
            slice=score.slice,
            dimension=score.perturbed,
            compute=partial(_estimate, name),
            change=partial(_change, name),
        )
        if whole is not None and score.perturbed and _can_drop(whole, score):
            yield Measure(
                metric=PERTURBATION_DROP,
                of=score.metric,
                slice=score.slice,
                dimension=score.perturbed,
                compute=partial(_drop, name),
            )
    yield Measure(metric=SCORED_FRACTION, compute=_scored_fraction)


def _estimate(name: _Name, evidence: Evidence) -> Estimate:
    results = _results(evidence.run)
    score = results.scores.get(name)
    if score is None:
        return undefined("The results have no such score.")
    if score.values is None:
        if score.reported is None:
            return undefined(f"{results.tool} gave no number for it.")
        why = "It is no mean of the per-item results, so it has no interval."
        # What it rests on is not known, so it may be a small count.
        figure = Estimate(value=score.reported, method=f"as {results.tool} reported it", withheld=True)
        return figure.updated(note=why, vacuous=why)
    estimate = results.masked(mean_estimate(score, results.units), evidence.restricted)
    if score.reported is None:
        estimate = estimate.noting(f"{results.tool} gives no mean to check it against.")
    # Less the whole, a perturbed score would give the count of the answers that changed.
    telling = evidence.restricted and (bool(score.perturbed) or _has_hidden_part(results, score))
    return estimate.updated(withheld=True) if telling else estimate


def _has_hidden_part(results: _Results, score: Score) -> bool:
    """A group's score, less those of its other tasks, would give a task's that is withheld."""
    assert score.values is not None
    parts = results.run.table["part"].to_numpy()
    own = (score.values[:, parts == part] for part in np.unique(parts))
    shares = (mean_score(np.clip(values, 0, 1), Units.of(np.arange(values.shape[1]))) for values in own)
    return bool(parts.any()) and any(suppressed(each, of_patients=True).withheld for each in shares)


def _change(name: _Name, evidence: Evidence, baseline: Evidence) -> Estimate:
    now, before = _results(evidence.run), _results(baseline.run)
    if not now.run.table["item"].equals(before.run.table["item"]):
        raise InputError("The two runs are of different items, so they cannot be paired.")
    new, old = now.scores.get(name), before.scores.get(name)
    if new is None or old is None:
        return undefined("The baseline has no such score.")
    if new.values is None or old.values is None:
        return undefined("It is no mean of the per-item results, so it cannot be paired.")
    change = now.masked(paired_estimate(new, old, now.units), evidence.restricted)
    if (_scored_fraction(baseline).value or 0) < LEAST_SCORED:
        return change.updated(vacuous=f"Under {LEAST_SCORED:.0%} of the baseline's items were scored.")
    return change


def _can_drop(whole: Score, perturbed: Score) -> bool:
    if whole.values is None or perturbed.values is None or whole.better != "higher":
        return False
    return bool((~np.isnan(whole.values - perturbed.values)).any())


def _drop(name: _Name, evidence: Evidence) -> Estimate:
    """Over all items, as for clingate's own perturbations: HELM may skip those that it did not change."""
    results = _results(evidence.run)
    whole, perturbed = results.scores.get((name[0], None)), results.scores.get(name)
    if whole is None or perturbed is None or whole.values is None or perturbed.values is None:
        return undefined("The results have no such score.")
    if perturbed.unaltered:
        return undefined("The perturbation altered no item.")
    filled = replace(whole, values=np.where(np.isnan(perturbed.values), whole.values, perturbed.values))
    drop = results.masked(paired_estimate(whole, filled, results.units), evidence.restricted)
    nothing_to_lose = "The model scores nothing on the original items, so it has nothing to lose."
    return drop if whole.mean > 0 else drop.updated(vacuous=nothing_to_lose)


def _scored_fraction(evidence: Evidence) -> Estimate:
    asked, failed = (evidence.run.facts[name] for name in ("asked", "failed"))
    note = "The rest ended in an error, an empty reply or a score that cannot be read." if failed else ""
    small = is_small(failed, asked - failed)
    return Estimate(value=1 - failed / asked, method="counted", n=asked, note=note, withheld=small)
