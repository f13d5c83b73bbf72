"""The run of an imported benchmark, with its measures and their intervals."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from clingate.core.about import warnings_in
from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.shareable import suppressed
from clingate.imported.data import Benchmark, Score, joined_clusters
from clingate.measure.items import Items
from clingate.measure.metric import LEAST_SCORED, SCORED_FRACTION, Metric
from clingate.measure.sample import Counts, Perturbed
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import drop, overall
from clingate.stats.binomial import proportion
from clingate.stats.bootstrap import ALPHA, Floats, as_draws, ratio
from clingate.stats.intervals import UNBOUNDED, Bounds, across_seeds, from_draws, shrinking
from clingate.stats.item_means import (
    FEW_UNITS,
    NOTHING_SCORED,
    Units,
    mean_difference,
    mean_score,
    weighted_rate,
)

_FORMAT = 1
_DESCRIBED = ("metric", "slice", "reported", "better", "dimension", "perturbed", "unaltered")
_GRIDS = {"values": "score", "weights": "weight"}
_SHARES = re.compile(r"(^|_)(acc|accuracy|match|f1|precision|recall|ece|frac)(_|$)")
_NO_SPREAD = "no interval, as the scores do not vary"
_NO_SUCH_SCORE = "The results have no such score."


def imported_run(benchmark: Benchmark, scores: Sequence[Score]) -> Run:
    """Make a run whose facts describe the scores, and whose table has a row for each item.

    The columns are `item`, `part`, and for the K-th score in trial T, `score:K:T` and perhaps `weight:K:T`.
    Declared clusters are numbered in `cluster`.
    """
    columns: dict[str, Any] = {"item": benchmark.items, "part": benchmark.parts or 0}
    for index, score in enumerate(scores):
        for grid, prefix in _GRIDS.items():
            if (rows := getattr(score, grid)) is not None:
                columns |= {f"{prefix}:{index}:{trial}": row for trial, row in enumerate(rows)}
    facts = {
        "imported": _FORMAT,
        "tool": benchmark.tool,
        "asked": benchmark.asked,
        "failed": benchmark.failed,
        "scores": [{name: getattr(score, name) for name in _DESCRIBED} for score in scores],
    }
    table = pd.DataFrame(columns).sort_values("item", ignore_index=True)
    if benchmark.clusters is not None:
        # Numbered afresh, so that the order of a log's samples changes nothing.
        cluster_of = dict(zip(benchmark.items, benchmark.clusters, strict=True))
        table["cluster"] = pd.factorize(table["item"].map(cluster_of))[0]
    return Run(table, facts, device="", notes=warnings_in(benchmark.notes))


def is_imported(run: Run) -> bool:
    """Whether a run holds another tool's results."""
    return "imported" in run.facts


@lru_cache(maxsize=4)
def _scores_of(run: Run) -> dict[tuple[str, str | None], Score]:
    if run.facts.get("imported") != _FORMAT:
        raise InputError("The run was not imported by this release of clingate.")

    def grid(prefix: str) -> Floats | None:
        names = [name for name in run.table if str(name).startswith(prefix)]
        return np.array(run.table[names], dtype=float).T if names else None

    scores = (
        Score(**described, values=grid(f"score:{index}:"), weights=grid(f"weight:{index}:"))
        for index, described in enumerate(run.facts["scores"])
    )
    return {(score.metric, score.slice): score for score in scores}


def items_digest(run: Run) -> str:
    """Hash a run's items."""
    return hashlib.sha256(" ".join(run.table["item"]).encode()).hexdigest()


def content_key(run: Run) -> str:
    """Hash a run, so that the same results are the same run wherever their files lie."""
    cells = pd.util.hash_pandas_object(run.table, index=False).to_numpy().tobytes()
    described = json.dumps([dict(run.facts), list(run.table), run.notes]).encode()
    return hashlib.sha256(described + cells).hexdigest()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Results(Items):
    """A Sample of a run's items, with one of its scores."""

    run: Run
    score: Score
    is_baseline: bool = False

    def paired_with(self, other: Self) -> Self:
        return replace(super().paired_with(other), is_baseline=True)

    def counts(self, estimate: Estimate) -> Counts:
        return Counts(from_n=[] if estimate.n is None else [len(self) - estimate.n])

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[Self] | Estimate:
        """Give all the items, as for clingate's own perturbations: HELM may skip those that it left alone."""
        altered = _scores_of(self.run).get((self.score.metric, names[0]))
        if altered is None or altered.values is None or self.score.values is None:
            return undefined(_NO_SUCH_SCORE)
        if altered.unaltered:
            return undefined("The perturbation altered no item.")
        values = np.where(np.isnan(altered.values), self.score.values, altered.values)
        return Perturbed(self, replace(self, score=replace(self.score, values=values)), None, len(self))

    def vacuous(self, claim: str) -> str:
        nothing_to_lose = "The model scores nothing on the original items, so it has nothing to lose."
        return "" if self.score.mean > 0 else nothing_to_lose


@lru_cache(maxsize=4)
def _units_of(*runs: Run) -> Units:
    """The units of runs of the same items: the clusters that any of them declares, or else the items."""
    declared = [run.table["cluster"] for run in runs if "cluster" in run.table]
    return Units.of(joined_clusters(declared) if declared else runs[0].table["item"])


def _is_clustered(units: Units) -> bool:
    return bool(units.codes.max() + 1 < len(units.codes))


def _with_clusters(estimate: Estimate, units: Units) -> Estimate:
    """Keep the number of units only if they are clusters. It then decides what restricted data may show."""
    return estimate if _is_clustered(units) else estimate.updated(patients=None)


def _read(metric: str, slice_: str | None, evidence: Evidence) -> _Results | Estimate:
    run, ids = evidence.run, evidence.run.table["item"].to_numpy()
    if (score := _scores_of(run).get((metric, slice_))) is None:
        return undefined(_NO_SUCH_SCORE)
    return _Results(ids=ids, units=_units_of(run), restricted=evidence.restricted, run=run, score=score)


def measures(run: Run) -> Iterator[Measure]:
    """List the measures of an imported run. Each score keeps the name that its tool gave it."""
    scores = _scores_of(run)
    for score in scores.values():
        whole = scores.get((score.metric, None))
        metric = Metric(
            name=score.metric,
            dimension=score.dimension,
            better=score.better,
            meaning=f"The score that {_tool(run)} calls {score.metric}.",
            # A gate with no slice covers every filter or scorer of a metric with no figure for the whole.
            wrapper=whole is None,
            bounds=_bounds(score),
            estimate=_estimate,
            difference=_difference,
        )
        read = partial(_read, score.metric, score.slice)
        yield overall(metric, read, slice=score.slice, dimension=score.perturbed)
        if whole is not None and score.perturbed and score.slice and _can_drop(whole, score):
            yield drop(metric, partial(_read, score.metric, None), score.slice, dimension=score.perturbed)
    yield Measure(metric=SCORED_FRACTION, compute=lambda evidence: _scored_fraction(evidence.run))


def _bounds(score: Score) -> Bounds:
    """The tools state no scale, so only a score whose name and values are those of a share has bounds."""
    fits = 0 <= (score.reported or 0) <= 1 and (score.values is None or _is_share(score))
    return (0, 1) if fits and _SHARES.search(score.metric) else UNBOUNDED


def _can_drop(whole: Score, perturbed: Score) -> bool:
    if whole.values is None or perturbed.values is None or whole.better != "higher":
        return False
    return bool((~np.isnan(whole.values - perturbed.values)).any())


def _tool(run: Run) -> str:
    return str(run.facts["tool"]).split()[0]


def _estimate(results: _Results) -> Estimate:
    score, tool = results.score, _tool(results.run)
    if score.values is None:
        if score.reported is None:
            return undefined(f"{tool} gave no number for it.")
        why = "It is no mean of the per-item results, so it has no interval."
        # What it rests on is not known, so it may be a small count.
        return Estimate(
            value=score.reported, method=f"as {tool} reported it", withheld=True, note=why, vacuous=why
        )
    estimate = _with_clusters(mean_estimate(score, results.units), results.units)
    if score.reported is None:
        estimate = estimate.noting(f"{tool} gives no mean to check it against.")
    # Less the whole, a perturbed score would give the count of the answers that changed.
    telling = results.restricted and (bool(score.perturbed) or _has_hidden_part(results.run, score.values))
    return estimate.updated(withheld=True) if telling else estimate


def _has_hidden_part(run: Run, values: Floats) -> bool:
    """Whether a group's score, less those of its other tasks, would give a task's that is withheld."""
    parts = run.table["part"].to_numpy()
    by_task = (values[:, parts == part].clip(0, 1) for part in np.unique(parts))
    shares = (mean_score(scores, Units.of(np.arange(scores.shape[1]))) for scores in by_task)
    return bool(parts.any()) and any(suppressed(share, of_patients=True).withheld for share in shares)


def _difference(first: _Results, second: _Results) -> Estimate:
    if first.score.values is None or second.score.values is None:
        return undefined("It is no mean of the per-item results, so it cannot be paired.")
    units = _units_of(first.run, second.run)
    estimate = _with_clusters(_paired_estimate(first.score, second.score, units), units)
    # Unlike the engine's check of a baseline's coverage, this one holds under a looser gate too.
    if second.is_baseline and (_scored_fraction(second.run).value or 0) < LEAST_SCORED:
        return estimate.updated(vacuous=f"Under {LEAST_SCORED:.0%} of the baseline's items were scored.")
    return estimate


def _scored_fraction(run: Run) -> Estimate:
    asked, failed = run.facts["asked"], run.facts["failed"]
    note = "The rest ended in an error, an empty reply or a score that cannot be read." if failed else ""
    small = is_small(failed, asked - failed)
    return Estimate(value=1 - failed / asked, method="counted", n=asked, note=note, withheld=small)


def mean_estimate(score: Score, units: Units) -> Estimate:
    """Estimate the mean of a score, which may be weighted and on any scale."""
    assert score.values is not None
    if not _is_share(score):
        return _on_any_scale(score.values, score.item_weights, units, "")
    if score.weights is None:
        return mean_score(score.values, units)
    weights = score.item_weights
    trials = zip(score.values, weights, strict=True)
    rates = [weighted_rate(row, weight, units) for row, weight in trials if weight.any()]
    estimate = units.counted(across_seeds([proportion(rate) for rate in rates], (0, 1)), weights.any(axis=0))
    return estimate.updated(value=score.mean).hidden_like(mean_score(score.values, units))


def _paired_estimate(first: Score, second: Score, units: Units) -> Estimate:
    """`first` minus `second` on the items that both scored, and by trial where both have as many."""
    if len(first.item_weights) != len(second.item_weights):
        first, second = _over_trials(first), _over_trials(second)
    assert first.values is not None and second.values is not None  # noqa: PT018
    differences = first.values - second.values
    weights = np.where(np.isnan(differences), 0.0, first.item_weights)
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
    scored, count = weights.any(axis=0), min(units.count(weight > 0) for _, weight in trials)
    # Only the scored items are resampled: a split or a perturbation may have few of them.
    bootstrap = Units.of(units.codes[scored]).bootstrap
    draws = [
        as_draws(ratio(*bootstrap.sums((row * weight)[scored], weight[scored]))) for row, weight in trials
    ]
    method = f"{prefix}bootstrap by {'cluster' if _is_clustered(units) else 'item'}"
    estimate = units.counted(from_draws(draws, method, UNBOUNDED, units.imbalance(scored)), scored)
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return estimate
    if count < 2 or np.ptp(values[weights > 0]) == 0:
        reason = "The scores do not vary and their scale has no known bounds, so there is no interval."
        vacuous = reason if count < FEW_UNITS else ""
        return estimate.updated(low=None, high=None, outlook=(), method=_NO_SPREAD, vacuous=vacuous)
    stretch = special.stdtrit(count - 1, 1 - ALPHA / 2) / special.ndtri(1 - ALPHA / 2)
    stretch = float(stretch) * math.sqrt(count / (count - 1))
    low, high = value - (value - low) * stretch, value + (high - value) * stretch
    return estimate.updated(low=low, high=high, outlook=shrinking(value, low, high))


def _is_share(score: Score) -> bool:
    assert score.values is not None
    return score.metric != "bits_per_byte" and not ((score.values < 0) | (score.values > 1)).any()


def _over_trials(score: Score) -> Score:
    values = pd.DataFrame(score.values).mean().to_numpy()[None]
    return replace(score, values=values, weights=score.item_weights.max(axis=0)[None])
