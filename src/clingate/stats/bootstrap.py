"""The confidence level, and the patient bootstrap as weights that every metric of a run shares."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clingate.core.margins import Z_95
from clingate.stats.clusters import Imbalance, Weights, weights_of

Floats = NDArray[np.float64]

ALPHA = 0.05
Z = Z_95
POWER = 0.8
Z_POWER = 0.8416212335729143
# The multiples of the present data for which an interval is projected.
DATA_FACTORS = (1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0)

REPLICATES = 2000
# Beyond this, patients are dealt at random into this many blocks and the blocks are resampled. That
# adds 0.7% of error to a standard error; using 2,000 replicates already adds 1.6%.
MAX_UNITS = 10_000
# Replicates are handled in panels narrow enough to stay in the processor's cache.
_PANEL_WIDTH = 32
_BATCH = 512

Panel = NDArray[np.floating[Any]]


class Draws(NamedTuple):
    """A statistic on the data as observed, and on each resample."""

    value: float
    replicates: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """Resamples in which each row takes the multiplicity of its unit: a patient, or a block of them.

    `strata` marks the rows with the event, where a metric rests on the patients of each outcome apart.
    `weights` are the rows' sampling weights, by which every sum is weighted.
    """

    unit_of_row: NDArray[np.intp]
    units: int
    pooled: bool
    replicates: int
    seed: int
    strata: NDArray[np.bool_] | None = None
    weights: Weights = None

    @classmethod
    def of(
        cls,
        patients: NDArray[np.intp],
        *,
        replicates: int = REPLICATES,
        seed: int = 0,
        max_units: int = MAX_UNITS,
        strata: NDArray[np.bool_] | None = None,
        weights: Weights = None,
    ) -> Bootstrap:
        """Plan the resamples of rows. `patients` numbers each row's patient from 0, with no gaps."""
        count = int(patients.max(initial=0)) + 1
        if count <= max_units:
            return cls(patients, count, False, replicates, seed, strata, weights)
        block_of_patient = np.random.default_rng([seed, 1]).permutation(count) % max_units
        return cls(block_of_patient[patients], max_units, True, replicates, seed, strata, weights)

    @property
    def method(self) -> str:
        """Its name in a cell."""
        name = "patient bootstrap" if self.weights is None else "weighted patient bootstrap"
        return f"{name} in {self.units:,} blocks" if self.pooled else name

    @cached_property
    def imbalance(self) -> Imbalance:
        """How unequal the units' numbers of rows are, in the stratum where that is worst."""
        strata = [slice(None)] if self.strata is None else map(np.flatnonzero, (self.strata, ~self.strata))
        return min(Imbalance.of(self.unit_of_row[rows], weights_of(self.weights, rows)) for rows in strata)

    def take(self, rows: NDArray[np.intp]) -> Bootstrap:
        """Keep the same resamples for some of the rows, so that slices stay paired with the whole."""
        strata = None if self.strata is None else self.strata[rows]
        return replace(
            self, unit_of_row=self.unit_of_row[rows], strata=strata, weights=weights_of(self.weights, rows)
        )

    def weighted(self, values: NDArray[Any]) -> NDArray[Any]:
        """Multiply each row's value by its sampling weight, if it has one."""
        return values if self.weights is None else values * self.weights

    def panels(self) -> Iterator[Panel]:
        """Give the weights of units by replicate. The first panel is the observed sample, in doubles."""
        yield np.ones((self.units, 1))
        yield from _multinomial_panels(self.units, self.replicates, self.seed)

    def whole_panels(self) -> Iterator[Panel]:
        """Give the same weights with all replicates in one panel, of which a sparse product reads least."""
        yield np.ones((self.units, 1))
        if self.replicates:
            yield multiplicities(self.units, self.replicates, self.seed)

    def sums(self, *columns: NDArray[Any]) -> Floats:
        """Sum each column, as a row: the observed sum first, then one for each replicate."""
        return self.weigh(self.by_unit(*columns))

    def by_unit(self, *columns: NDArray[Any]) -> Floats:
        """Total each column by unit, as a row."""
        totals = [np.bincount(self.unit_of_row, self.weighted(column), self.units) for column in columns]
        return np.array(totals, dtype=float)

    def weigh(self, per_unit: NDArray[Any]) -> Floats:
        """Sum values that are already totalled by unit, as `sums` does."""
        single: Any = per_unit.astype(np.float32)
        # A dense product would read the weights of every unit, of which a slice has few.
        if 3 * len(filled := np.flatnonzero(single != 0)) < single.size:
            single = sparse.csc_array((single.flat[filled], np.divmod(filled, self.units)), single.shape)
        panels = self.whole_panels()
        products = [(single if panel.dtype == single.dtype else per_unit) @ panel for panel in panels]
        return np.concatenate(products, axis=1, dtype=np.float64)


def as_draws(observed_then_replicates: Floats) -> Draws:
    """Split a row of `Bootstrap.sums`, or a function of such rows, into its value and its replicates."""
    return Draws(float(observed_then_replicates[0]), observed_then_replicates[1:])


def ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    """Divide, with NaN and no warning for an empty denominator."""
    quotient = np.full(numerator.shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient


@lru_cache(maxsize=4)
def multiplicities(units: int, replicates: int, seed: int) -> Panel:
    """Draw how often each unit, as a row, is in each resample."""
    generator = np.random.default_rng(seed)
    # Bytes are several times faster to transpose, and no unit is ever drawn 256 times.
    counts, batch = np.empty((units, replicates), np.float32), np.empty((_BATCH, units), np.uint8)
    for start in range(0, replicates, _BATCH):
        resamples = batch[: replicates - start]
        for resample in resamples:
            resample[:] = np.bincount(generator.integers(units, size=units), minlength=units)
        counts[:, start : start + _BATCH] = resamples.T
    return counts


@lru_cache(maxsize=4)
def _multinomial_panels(units: int, replicates: int, seed: int) -> tuple[Panel, ...]:
    starts = range(0, replicates, _PANEL_WIDTH)
    return tuple(multiplicities(units, replicates, seed)[:, at : at + _PANEL_WIDTH].copy() for at in starts)
