"""Follow-up to an event: its curves, and the weights that make up for censoring in every resample.

An event comes before a censoring at the same time, as in Kaplan and Meier's estimate.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from clingate.stats.bootstrap import Bootstrap, Floats, Panel, ratio
from clingate.stats.calibration import BINS, equal_mass_bins

CENSORED, EVENT, COMPETING = 0, 1, 2
# Censoring curves are kept between metrics while they hold no more numbers than this: 64 MB.
_MOST_KEPT = 16_000_000


def cumulative_incidence(
    time: ArrayLike, status: ArrayLike, at: ArrayLike, weight: ArrayLike | None = None
) -> Floats:
    """Give the risk of the event by each time in `at`, as Aalen and Johansen estimate it.

    Without competing events it is one minus Kaplan-Meier. It stays level after the last follow-up.
    """
    times, step = np.unique(np.asarray(time, float), return_inverse=True)
    status, weight = np.asarray(status), np.ones(len(step)) if weight is None else np.asarray(weight, float)
    leaving, ended, events = (
        np.bincount(step, weight * rows, len(times)) for rows in (True, status != CENSORED, status == EVENT)
    )
    at_risk = np.maximum(np.cumsum(leaving[::-1])[::-1], np.finfo(float).tiny)
    event_free = np.cumprod(np.append(1, 1 - ended / at_risk))[:-1]
    incidence = np.append(0, np.cumsum(event_free * events / at_risk))
    return np.asarray(incidence[np.searchsorted(times, np.asarray(at, float), "right")])


def kaplan_meier(
    time: ArrayLike, status: ArrayLike, at: ArrayLike, weight: ArrayLike | None = None
) -> Floats:
    """Give the chance of being free of any event, a competing one included, at each time in `at`."""
    return 1 - cumulative_incidence(time, np.asarray(status) != CENSORED, at, weight)


@dataclass(frozen=True, repr=False, eq=False)
class FollowUp:
    """Each row's time, its status then and its sampling weight, with the rows' resamples and a horizon."""

    time: Floats
    status: NDArray[np.int8]
    weight: Floats
    bootstrap: Bootstrap
    horizon: float = np.inf

    def take(self, rows: NDArray[np.intp]) -> FollowUp:
        """Keep only these rows, whose censoring is then estimated from themselves alone."""
        kept = (self.time[rows], self.status[rows], self.weight[rows])
        return FollowUp(*kept, self.bootstrap.take(rows), self.horizon)

    def bins(self, scores: Floats, count: int = BINS) -> NDArray[np.intp]:
        """Number each row's bin by its score. The bins hold equal shares of the population."""
        return equal_mass_bins(scores, count, self.weight if np.ptp(self.weight) else None)

    def observed_only(self) -> FollowUp:
        """Drop the resamples, for a value that needs no interval."""
        return replace(self, bootstrap=replace(self.bootstrap, replicates=0))

    @cached_property
    def cases(self) -> NDArray[np.bool_]:
        """The rows with the event by the horizon."""
        return np.asarray((self.status == EVENT) & ~self.at_risk)

    @cached_property
    def at_risk(self) -> NDArray[np.bool_]:
        """The rows that are followed past the horizon."""
        return self.time > self.horizon

    @cached_property
    def lost(self) -> NDArray[np.bool_]:
        """The rows whose outcome at the horizon is not known."""
        return np.asarray((self.status == CENSORED) & ~self.at_risk)

    @property
    def controls(self) -> NDArray[np.bool_]:
        """The rows known not to have had the event by the horizon: at risk, or ended by a competing one."""
        return ~self.cases & ~self.lost

    @cached_property
    def total(self) -> Floats:
        """The sum of the sampling weights, as observed and then in each resample."""
        return np.asarray(self.plain_sums(np.ones(len(self.time)))[0])

    @cached_property
    def incidence(self) -> Floats:
        """The risk of the event by the horizon, likewise. It equals `cumulative_incidence`."""
        return ratio(self.sums(self.cases)[0], self.total)

    @cached_property
    def unresolved(self) -> float:
        """The share still free of events when follow-up ends, if it ends before the horizon."""
        if self.at_risk.any() or not len(self.time):
            return 0.0
        return float(kaplan_meier(self.time, self.status, self.horizon, self.weight))

    def plain_sums(self, *columns: NDArray[Any]) -> Floats:
        """Sum columns as `Bootstrap.sums` does, with the sampling weights."""
        values = np.stack(columns) * self.weight
        if 3 * len(self.time) > self.bootstrap.units:
            return self.bootstrap.sums(*values)
        # A small level reads only the weights of its own units.
        units, totals = _added_up(self.bootstrap.unit_of_row, values)
        return _weighed(totals, (panel.take(units, axis=0) for panel in self.bootstrap.panels()))

    def inverse_probabilities(self, *, through: bool = False) -> Floats:
        """Give each row's weight for censoring as observed: 0 if it was lost, and otherwise 1 or more.

        It is one over the chance of staying uncensored up to the row's time, or to the horizon if that is
        sooner. With `through`, censorings at that very time count too, as they do in scikit-survival.
        """
        curve = next(self._inverse_curves([np.ones((self.bootstrap.units, 1))]))[:, 0]
        return np.where(self.lost, 0, curve[self._steps[through]])

    def sums(self, *columns: NDArray[Any], power: int = 1, through: bool = False) -> Floats:
        """Sum columns as `plain_sums` does, weighted by a power of each resample's inverse probabilities."""
        count = self.bootstrap.units
        # Rows of one unit at one step always weigh the same.
        keys = self._steps[through] * count + self.bootstrap.unit_of_row
        keys, totals = _added_up(keys, np.stack(columns) * self.weight * ~self.lost)
        steps, units = np.divmod(keys, count)

        def weights(panel: Panel, curve: Panel) -> Panel:
            drawn = panel.take(units, axis=0)
            drawn *= (curve if power == 1 else curve**power).take(steps, axis=0)
            return drawn

        curves = self._kept_curves or self._inverse_curves(self.bootstrap.panels())
        return _weighed(totals, map(weights, self.bootstrap.panels(), curves))

    @cached_property
    def _steps(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each row's step on the censoring curve, before and after the censorings at its own time.

        Censorings with no other row between them make one step, since their factors telescope.
        """
        times = np.unique(self.time[self.lost])
        passed = [np.searchsorted(times, self.time, side) for side in ("left", "right")]
        starts = np.unique(np.concatenate([[0, len(times)], *(count[~self.lost] for count in passed)]))
        before, after = (np.searchsorted(starts, count, "right") - 1 for count in passed)
        return before, after

    @cached_property
    def _kept_curves(self) -> list[Panel]:
        size = int(self._steps[True].max(initial=0)) * self.bootstrap.replicates
        return list(self._inverse_curves(self.bootstrap.panels())) if size <= _MOST_KEPT else []

    def _inverse_curves(self, panels: Iterable[Panel]) -> Iterator[Panel]:
        """Give one over the reverse Kaplan-Meier estimate, by step and by resample, for each panel."""
        steps = int(self._steps[True].max(initial=0)) + 1
        place = (self._steps[False] + steps * self.lost, self.bootstrap.unit_of_row)
        double = sparse.csr_array((self.weight, place), shape=(2 * steps, self.bootstrap.units))
        single = double.astype(np.float32)
        for panel in panels:
            leaving = (single if panel.dtype == single.dtype else double) @ panel
            known, lost = leaving[:steps], leaving[steps:]
            later = np.cumsum((known + lost)[:0:-1], axis=0)[::-1]
            factors = np.zeros_like(lost)
            np.divide(lost[:-1], later, out=factors[1:], where=later > 0)
            yield np.cumprod(factors + 1, axis=0)


def _added_up(keys: NDArray[np.intp], columns: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Give the distinct keys of the rows that hold anything, and each column's total for each."""
    rows = np.flatnonzero(columns.any(axis=0))
    distinct, position = np.unique(keys[rows], return_inverse=True)
    return distinct, np.stack([np.bincount(position, column[rows], len(distinct)) for column in columns])


def _weighed(totals: Floats, panels: Iterable[Panel]) -> Floats:
    single = totals.astype(np.float32)
    products = [(single if panel.dtype == single.dtype else totals) @ panel for panel in panels]
    return np.concatenate(products, axis=1, dtype=np.float64)
