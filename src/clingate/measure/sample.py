"""The view of a run that metrics read, and the two things asked of it: an estimate, and a difference.

Every number that a wrapper gives comes through `estimate` or `difference`, so the checks for too little
data, for small counts and for a system that does nothing are made here, and no metric can leave one out.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, as_ratio, is_small, is_small_share
from clingate.core.estimate import Estimate, Projection
from clingate.core.margins import Contrast
from clingate.core.scorecard import NO_INTERVAL
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.stats import intervals, margins
from clingate.stats.bootstrap import Bootstrap, Draws

S = TypeVar("S", bound="Sample")


class Counts(NamedTuple):
    """The counts that could be worked out from an estimate, by the part of it that gives them away.

    For restricted data, a small count `from_n` hides the estimate's n and rounds its value, one `from_digits`
    rounds the value, and one `from_value` withholds it.
    """

    from_n: Iterable[float] = ()
    from_digits: Iterable[float] = ()
    from_value: Iterable[float] = ()


@dataclass(frozen=True, repr=False, eq=False)
class Perturbed(Generic[S]):
    """The same rows as they are and as altered, and the `share` of the `total` of `noun` that changed.

    A `diluted` drop is a mean over all rows, to which the unchanged ones add nothing. The share is None
    where another tool altered the rows and did not say.
    """

    original: S
    altered: S
    share: float | None
    total: int
    noun: str = "rows"
    description: str = ""
    diluted: bool = False


class Sample(Protocol):
    """A run's rows, clustered by patient, on resamples that its slices and its partners share."""

    @property
    def restricted(self) -> bool:
        """Whether small counts must be hidden."""

    @property
    def bootstrap(self) -> Bootstrap:
        """The resamples of its rows."""

    def __len__(self) -> int:
        """The number of rows that `take` can choose from."""

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Keep only these rows, on the same resamples."""

    def paired_with(self, other: Self) -> Self:
        """Put another run's results on this sample's rows and resamples, or raise InputError."""

    def counted(self, estimate: Estimate) -> Estimate:
        """Add the numbers of rows, events and patients to an estimate."""

    def counts(self, estimate: Estimate) -> Counts:
        """Say which counts an estimate from these rows would disclose."""

    def levels(self, column: str) -> Levels | Estimate:
        """Split the rows by a group column, or say why they cannot be."""

    def sites(self) -> Levels | Estimate:
        """Split the rows by site, or say why they cannot be."""

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[Self] | Estimate:
        """Give the results under a perturbation, or each row's worst under several, or say why not."""

    def vacuous(self, claim: str) -> str:
        """Say why the system cannot be called `claim`, such as "fair", if it only guesses or does nothing."""


def estimate(metric: Metric[S], sample: S) -> Estimate:
    """Estimate a metric on a sample."""
    if (shortfall := metric.shortfall(sample)) is not None:
        return masked(shortfall, sample)
    if metric.estimate is not None:
        result = metric.estimate(sample)
    else:
        draws, bootstrap = draws_of(metric, sample), sample.bootstrap
        result = intervals.from_draws(draws, bootstrap.method, metric.bounds, bootstrap.imbalance)
        result = sample.counted(result)
    return claiming(metric.claim, masked(result, sample, metric=metric), sample)


def shown(metric: Metric[S], sample: S) -> Estimate:
    """Estimate a metric for a cell of its own. On too few cases it gets its value, marked as untrusted."""
    shortfall = metric.shortfall(sample)
    if shortfall is None or metric.point is None or not math.isfinite(value := metric.point(sample)):
        return estimate(metric, sample)
    note = shortfall.note.replace("It needs at least", "An interval needs at least")
    alone = shortfall.updated(value=value, method=NO_INTERVAL, untrusted=True, note=note)
    events = alone.events or 0
    few = sample.restricted and is_small(events, (alone.n or 0) - events)
    return masked(alone.updated(withheld=few), sample, metric=metric)


def difference(metric: Metric[S], first: S, second: S) -> Estimate:
    """Estimate a metric on `first` minus that on `second`, which must share their rows and resamples."""
    if (shortfall := metric.shortfall(first)) is not None:
        return masked(shortfall, first)
    if metric.difference is not None:
        result = metric.difference(first, second)
    elif metric.draws is not None:
        result = paired_draws(metric.draws(first), metric.draws(second), first)
    else:
        result = intervals.unpaired_difference(estimate(metric, first), estimate(metric, second))
    # Its digits would give the number of rows that changed sides.
    if first.restricted and (_may_count(metric, first) or is_small(*counts_moved(metric, first, second))):
        result = result.blurred_by_outcome()
    return masked(result, first, second, metric=metric)


def counts_moved(metric: Metric[S], first: S, second: S) -> list[float]:
    """Give by how much the counts that a metric restates differ between two samples, where they do."""
    if metric.discloses is None:
        return []
    pairs = zip(metric.discloses(first), metric.discloses(second), strict=False)
    return [abs(one - other) for one, other in pairs if one != other]


def _may_count(metric: Metric[S], sample: S) -> bool:
    """Whether a metric whose counts are not declared has a value that is a ratio of two."""
    return metric.discloses is None and (
        metric.draws is None or as_ratio(metric.draws(sample)[0].value, 2 * len(sample)) is not None
    )


def shown_difference(metric: Metric[S], first: S, second: S) -> Estimate:
    """Estimate a difference for a level's cell. On too few cases it is untrusted, and can be screened."""
    if (shortfall := metric.shortfall(first)) is None or metric.point is None or metric.draws is None:
        return difference(metric, first, second)
    rows, events = shortfall.n or 1, shortfall.events or 0
    cases = min(events, rows - events) * (shortfall.patients or rows) // rows
    own = None
    if cases > SMALL_COUNT:
        own = margins.of_few_cases(intervals.difference(metric.draws(first), metric.draws(second)), cases)
    if own is None:
        return masked(shortfall, first)
    contrasts = [Contrast(own=own, rest=own)]
    alone = shortfall.updated(value=own.value, method=NO_INTERVAL, untrusted=True, contrasts=contrasts)
    if first.restricted and (_may_count(metric, first) or counts_moved(metric, first, second)):
        alone = alone.blurred_by_outcome()
    return masked(alone, first, second, metric=metric)


def loss(metric: Metric[S], reference: S, other: S) -> Estimate:
    """Estimate how much worse a metric is on `other` than on `reference`, which share their rows."""
    first, second = (other, reference) if metric.better == "lower" else (reference, other)
    lost = undirected(metric, difference(metric, first, second))
    # The exact difference would give the number of rows that changed sides.
    return lost.blurred_by_outcome() if other.restricted and restates_counts(metric, other) else lost


def restates_counts(metric: Metric[S], sample: S) -> bool:
    """Whether a metric's exact value is, or may be, a ratio of counts beyond the sample's own."""
    return metric.discloses is None or any(True for _ in metric.discloses(sample))


def undirected(metric: Metric[S], shift: Estimate) -> Estimate:
    """Take the size of a shift if the metric is better neither way, so that one limit bounds both ways."""
    if metric.better != "neither" or shift.value is None:
        return shift

    def folded(low: float, high: float) -> tuple[float, float]:
        return max(low, -high, 0), max(high, -low)

    low, high = (None, None) if shift.low is None or shift.high is None else folded(shift.low, shift.high)
    outlook = tuple(Projection(step.factor, *folded(step.low, step.high)) for step in shift.outlook)
    size = shift.updated(value=abs(shift.value), low=low, high=high, outlook=outlook)
    return size.noting("It is the size of the shift, up or down.")


def draws_of(metric: Metric[S], sample: S) -> list[Draws]:
    """Resample a metric, once for each seed."""
    if metric.draws is None:
        raise TypeError(f"The metric {metric.name} has neither `draws` nor `estimate`.")
    return metric.draws(sample)


def paired_draws(first: Sequence[Draws], second: Sequence[Draws], sample: Sample) -> Estimate:
    """Estimate the difference between two sets of draws on a sample's resamples."""
    draws, method = intervals.difference(first, second), f"paired {sample.bootstrap.method}"
    return sample.counted(intervals.from_draws(draws, method, imbalance=sample.bootstrap.imbalance))


def masked(result: Estimate, *samples: S, metric: Metric[S] | None = None) -> Estimate:
    """Hide what would give away a small count of any restricted sample that an estimate came from."""
    restricted = [sample for sample in samples if sample.restricted]
    if restricted and metric and metric.discloses is None:
        result = _unless_a_ratio(result)
    # All are asked first, since hiding n for one would keep it from the next.
    for sample, counts in [(sample, sample.counts(result)) for sample in restricted]:
        restated = metric.discloses(sample) if metric and metric.discloses else ()
        if is_small(*counts.from_value, *restated):
            result = result.updated(withheld=True)
        if is_small(*counts.from_digits):
            result = result.blurred(len(sample))
        if is_small(*counts.from_n):
            result = result.uncounted()
    return result


def _unless_a_ratio(result: Estimate) -> Estimate:
    """Hide a value whose counts are not declared, if it is a small count or its digits spell one out."""
    value, rows, events = result.value, result.n, result.events or 0
    if value is None or rows is None:
        return result
    is_count = value % 1 == 0 and result.low != result.high and is_small(value)
    if is_count or any(is_small_share(value, among) for among in (rows, events, rows - events)):
        return result.updated(withheld=True)
    above, below = as_ratio(value, rows) or (0, 0)
    telling = below > 1 and is_small(above, below, below - above)
    return result.blurred(rows).blurred_by_outcome() if telling else result


def claiming(claim: str, result: Estimate, sample: Sample) -> Estimate:
    """Keep an estimate from passing if a system that does nothing would support `claim` as well."""
    reason = sample.vacuous(claim) if claim else ""
    return result.updated(vacuous=reason) if reason else result
