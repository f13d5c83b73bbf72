"""Means of per-item scores from 0 to 1, and of paired differences between them.

Scores have a row for each trial and a column for each item. NaN marks an item that was not scored.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.stats import binomial
from clingate.stats.binomial import Rate
from clingate.stats.bootstrap import ALPHA, Bootstrap, Draws, Floats, Z, as_draws, ratio
from clingate.stats.clusters import Imbalance
from clingate.stats.intervals import Bounds, across_seeds, from_draws, shrinking

NOTHING_SCORED = "No item was scored."
# With fewer units, bootstrap quantiles cover the truth too rarely.
FEW_UNITS = 30


class UnitKind(NamedTuple):
    """What is resampled: its `name`, what items that share one are called, and whether it is a patient."""

    name: str
    repeats: str
    is_patient: bool

    @property
    def method(self) -> str:
        """The name of a bootstrap of such units."""
        return f"bootstrap by {self.name}"


PATIENTS = UnitKind("patient or source", "repeat patients", is_patient=True)


@dataclass(frozen=True, repr=False, eq=False)
class Units:
    """Each item's patient or source document, numbered from 0, and the resamples of those."""

    codes: NDArray[np.intp]
    bootstrap: Bootstrap
    kind: UnitKind = PATIENTS

    @classmethod
    def of(cls, names: ArrayLike, kind: UnitKind = PATIENTS) -> Units:
        """Number the units from each item's patient or source."""
        codes = pd.factorize(np.asarray(names))[0]
        return cls(codes, Bootstrap.of(codes), kind)

    def count(self, items: NDArray[np.bool_] | np.bool_) -> int:
        """Count the units of the marked items."""
        return len(np.unique(self.codes[items]))

    def imbalance(self, items: NDArray[np.bool_] | np.bool_) -> Imbalance:
        """Measure how unequally the marked items are spread over their units."""
        return Imbalance.of(self.codes[items])

    def counted(self, estimate: Estimate, items: NDArray[np.bool_] | np.bool_) -> Estimate:
        """Add the numbers of the marked items and of their units to an estimate."""
        patients = self.count(items) if self.kind.is_patient else None
        return estimate.updated(n=int(items.sum()), patients=patients)


def mean(values: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """Estimate the mean of numbers on any scale, with an interval that allows for skew and repeat patients.

    The interval spans both Student's and the bootstrap-t. With fewer than 30 patients, or with values that do
    not vary, there is none, and the mean passes only a gate that decides on the estimate. Booleans, or a mix
    of 0 and 1, get the exact interval of `share`.

    Parameters
    ----------
    values
        A number for each row. None may be missing: a failure must be counted, not left out.
    patients
        Each row's patient. Without it, each row is one.

    Examples
    --------
    >>> mean(rows["days_in_hospital"], rows["mrn"])
    """
    numbers = np.asarray(pd.to_numeric(pd.Series(values), errors="coerce"), dtype=float)
    if not len(numbers):
        return undefined("There are no rows.")
    if not np.isfinite(numbers).all():
        raise InputError("A mean needs a finite number for every row, with none missing.")
    units = Units.of(np.arange(len(numbers)) if patients is None else patients)
    if len(units.codes) != len(numbers) or (units.codes < 0).any():
        raise InputError("A mean needs one patient for every row, with none missing.")
    if _is_binary(numbers) and (np.ptp(numbers) or np.asarray(values).dtype == bool):
        return mean_score(numbers[None], units)
    # The mean of two values restates how many rows have each.
    counts = np.unique(numbers, return_counts=True)[1]
    estimate = _studentized(numbers, units).updated(withheld=len(counts) == 2 and is_small(*counts))
    return units.counted(estimate, np.ones(len(numbers), bool))


def _studentized(numbers: Floats, units: Units) -> Estimate:
    value, bootstrap = float(numbers.mean()), units.bootstrap
    residuals = np.bincount(bootstrap.unit_of_row, (numbers - value) / (numbers.std() or 1))
    if bootstrap.units < FEW_UNITS or not (np.ptp(numbers) and (np.abs(residuals) > 1e-9).any()):
        method = "too few patients, or too little spread, for an interval"
        return Estimate(value=value, method=method, thin=True)
    sizes = np.bincount(bootstrap.unit_of_row)
    total, rows, squares, cross, rows_squared = bootstrap.weigh(
        np.stack([residuals, sizes, residuals**2, residuals * sizes, sizes**2])
    )
    shift = total / rows
    errors = np.sqrt(np.maximum(squares - 2 * shift * cross + shift**2 * rows_squared, 1e-12)) / rows
    count = bootstrap.units
    student = float(special.stdtrit(count - 1, 1 - ALPHA / 2)) * math.sqrt(count / (count - 1))
    student = max(student, Z * bootstrap.imbalance.stretch())
    lower, upper = np.quantile((shift / errors)[1:], [ALPHA / 2, 1 - ALPHA / 2])
    error = errors[0] * numbers.std()
    low, high = value - max(upper, student) * error, value + max(-lower, student) * error
    method = bootstrap.imbalance.named("bootstrap-t by patient, at least Student's t")
    return Estimate(value=value, low=low, high=high, method=method, outlook=shrinking(value, low, high))


def rate_of(scores: Floats, units: Units) -> Rate:
    """Count one trial's rate. A score from 0 to 1 varies no more than a pass or fail of the same mean."""
    scored = ~np.isnan(scores)
    if _is_binary(scores):
        return binomial.clustered_rate(scores[scored] == 1, units.codes[scored])
    sizes = np.bincount(units.codes[scored])
    return Rate(float(np.nansum(scores)), int(scored.sum()), float(sizes.sum() ** 2 / (sizes**2).sum()))


def weighted_rate(scores: Floats, weights: Floats, units: Units) -> Rate:
    """Count a weighted share. It varies no more than passes and fails at Kish's effective number of units."""
    by_unit, rows = np.bincount(units.codes, weights), int(np.count_nonzero(weights))
    value = float(np.nansum(scores * weights) / weights.sum())
    return Rate(min(value, 1) * rows, rows, float(by_unit.sum() ** 2 / (by_unit**2).sum()))


def mean_score(scores: Floats, units: Units) -> Estimate:
    """Estimate a mean score, by Clopper-Pearson for passes and fails or where a bootstrap is too narrow."""
    scores = scores[~np.isnan(scores).all(axis=1)]
    if not len(scores):
        return undefined(NOTHING_SCORED)
    scored = ~np.isnan(scores).all(axis=0)
    rates = [rate_of(trial, units) for trial in scores]
    if _is_binary(scores) or _is_thin(scores, units):
        estimate = across_seeds([binomial.proportion(rate, units.kind.repeats) for rate in rates], (0, 1))
    else:
        draws = [_weighted_mean(trial, ~np.isnan(trial), units) for trial in scores]
        estimate = from_draws(draws, units.kind.method, (0, 1), units.imbalance(scored))
    small = _is_binary(scores) and any(is_small(rate.hits, rate.rows - rate.hits) for rate in rates)
    return units.counted(estimate, scored).updated(withheld=small)


def mean_difference(differences: Floats, units: Units, weights: Floats | None = None) -> Estimate:
    """Bootstrap a paired difference, widened to Agresti and Min's where few items can have differed."""
    weights = np.where(np.isnan(differences), 0.0, 1.0 if weights is None else weights)
    differences, weights = differences[weights.any(axis=1)], weights[weights.any(axis=1)]
    if not len(differences):
        return undefined("No item was scored on both sides.")
    paired, trials = weights.any(axis=0), list(zip(differences, weights, strict=True))
    draws = [_weighted_mean(*trial, units) for trial in trials]
    resampled = from_draws(draws, f"paired {units.kind.method}", (-1, 1), units.imbalance(paired))
    differing = units.count(np.nan_to_num(differences).any(axis=0))
    binary = _is_binary(np.abs(differences))
    gains, losses = ((differences == side).sum(axis=1) for side in (1, -1))
    small = binary and is_small(*gains, *losses, *np.abs(gains - losses))
    if not (binary or differing < FEW_UNITS or _is_thin(differences, units)):
        return units.counted(resampled, paired)
    exact = across_seeds([_agresti_min(*trial, units) for trial in trials], (-1, 1))
    if resampled.low is not None and resampled.high is not None:
        assert exact.value is not None and exact.low is not None and exact.high is not None  # noqa: PT018
        low, high = min(exact.low, resampled.low), max(exact.high, resampled.high)
        method = f"{resampled.method}, at least Agresti-Min"
        exact = exact.updated(low=low, high=high, method=method, outlook=shrinking(exact.value, low, high))
    return units.counted(exact, paired).updated(withheld=small)


def from_trials(
    draws: Callable[[int, NDArray[np.intp]], Draws],
    used: NDArray[np.bool_],
    units: Units,
    bounds: Bounds,
    *,
    share_used: float = 1,
) -> Estimate:
    """Estimate a statistic that is no mean. `draws` gets each trial and the positions of its `used` items.

    Resampling few units, or units that all agree, understates the uncertainty. A bounded statistic then
    gets at least the exact interval of a proportion over the share of the units that it rests on.
    """
    trials = [draws(trial, np.flatnonzero(kept)) for trial, kept in enumerate(used) if kept.any()]
    if not trials:
        return undefined(NOTHING_SCORED)
    items = used.any(axis=0)
    estimate = units.counted(from_draws(trials, units.kind.method, bounds, units.imbalance(items)), items)
    count, (floor, ceiling) = units.count(items) * share_used, bounds
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    if count >= FEW_UNITS and estimate.low < estimate.high:
        return estimate
    if math.isinf(ceiling - floor):
        return estimate.updated(
            low=None, high=None, outlook=(), method="too few items for an interval", thin=True
        )
    place = min(max((estimate.value - floor) / (ceiling - floor), 0), 1)
    low, high = (floor + (ceiling - floor) * end for end in binomial.clopper_pearson(place * count, count))
    low, high = min(low, estimate.low), max(high, estimate.high)
    method = f"{estimate.method}, at least Clopper-Pearson"
    return estimate.updated(low=low, high=high, method=method, outlook=shrinking(estimate.value, low, high))


def standing_in(paired: NDArray[np.bool_], strata: NDArray[np.intp]) -> Floats:
    """Weights by which the paired items of each stratum stand in for those that could not be paired."""
    everyone, present = np.bincount(strata), np.bincount(strata, paired)
    return np.where(paired, (everyone / np.maximum(present, 1))[strata], 0.0)


def _agresti_min(differences: Floats, weights: Floats, units: Units) -> Estimate:
    paired = weights > 0
    change, weight = differences[paired], weights[paired]
    gains, losses = (float(weight @ np.clip(side, 0, None)) for side in (change, -change))
    effective = binomial.clustered_rate(change != 0, units.codes[paired]).effective_rows
    effective *= weight.mean() / weight.max()
    low, high = binomial.paired_proportion_change(gains, losses, float(weight.sum()), effective)
    value = (gains - losses) / float(weight.sum())
    low, high = max(min(low, value), -1), min(max(high, value), 1)
    return Estimate(value=value, low=low, high=high, method="Agresti-Min")


def _weighted_mean(values: Floats, weights: Floats | NDArray[np.bool_], units: Units) -> Draws:
    return as_draws(ratio(*units.bootstrap.sums(np.nan_to_num(values) * weights, weights)))


def _is_binary(values: Floats) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _is_thin(values: Floats, units: Units) -> bool:
    scored = ~np.isnan(values)
    return min(map(units.count, scored)) < FEW_UNITS or np.ptp(values[scored]) == 0
