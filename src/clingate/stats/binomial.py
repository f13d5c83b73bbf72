"""Intervals for proportions. Bootstrap quantiles collapse at 0% and 100%; these do not."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, Projection, undefined
from clingate.stats.levels import ALPHA, DATA_FACTORS, Z_POWER, Floats, Z

_FEW_PATIENTS = 10


class Rate(NamedTuple):
    """A share of rows, and the number of independent rows that it is worth."""

    hits: float
    rows: int
    effective_rows: float

    @property
    def value(self) -> float:
        return self.hits / self.rows


def clopper_pearson(hits: float, trials: float) -> tuple[float, float]:
    low = special.betaincinv(hits, trials - hits + 1, ALPHA / 2) if hits > 0 else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - ALPHA / 2) if hits < trials else 1.0
    return float(low), float(high)


def wilson(rate: ArrayLike, trials: ArrayLike, z: float = Z) -> tuple[Floats, Floats]:
    p, n = np.asarray(rate, dtype=float), np.asarray(trials, dtype=float)
    centre = p + z**2 / (2 * n)
    spread = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    scale = 1 + z**2 / n
    return np.clip((centre - spread) / scale, 0, 1), np.clip((centre + spread) / scale, 0, 1)


def clustered_rate(hit: NDArray[np.bool_], patients: NDArray[np.intp]) -> Rate:
    """The rate over rows, discounted for rows that share a patient. There must be at least one row."""
    rows_each = np.bincount(patients)
    hits_each = np.bincount(patients, hit)[rows_each > 0]
    rows_each = rows_each[rows_each > 0]
    hits, rows = int(hit.sum()), len(hit)
    if len(rows_each) == rows:
        return Rate(hits, rows, rows)
    p = hits / rows
    # The variance that the patient bootstrap tends to, without its Monte Carlo error.
    variance = float(np.sum((hits_each - p * rows_each) ** 2)) / rows**2
    effective = min(rows, p * (1 - p) / variance) if variance > 0 else rows
    if min(np.count_nonzero(hits_each), np.count_nonzero(rows_each - hits_each)) < _FEW_PATIENTS:
        effective = min(effective, len(rows_each))
    return Rate(hits, rows, effective)


def proportion(rate: Rate) -> Estimate:
    p, n = rate.value, rate.effective_rows
    low, high = clopper_pearson(p * n, n)

    def projected(factor: float) -> Projection:
        luck = Z_POWER * math.sqrt(p * (1 - p) / (n * factor))
        low, high = clopper_pearson(p * n * factor, n * factor)
        return Projection(factor, low - luck, high + luck)

    method = "Clopper-Pearson" if n == rate.rows else "Clopper-Pearson, adjusted for repeat patients"
    outlook = tuple(map(projected, DATA_FACTORS))
    return Estimate(value=p, low=low, high=high, method=method, n=rate.rows, outlook=outlook)


def share(hits: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """The share of true values, with an exact interval that allows for rows of the same patient."""
    hit = np.asarray(hits)
    if not len(hit):
        return undefined("There are no rows.")
    if hit.dtype != bool:
        raise InputError("A share needs true or false for every row, with none missing.")
    codes = np.arange(len(hit)) if patients is None else np.unique(patients, return_inverse=True)[1]
    rate = clustered_rate(hit, codes)
    return proportion(rate).updated(withheld=is_small(rate.hits, rate.rows - rate.hits))


def paired_proportion_change(
    gains: float, losses: float, pairs: float, effective: float
) -> tuple[float, float]:
    """Agresti and Min's interval for a paired difference, which keeps a width when no item changed."""
    worth = effective / pairs
    g, h = (gains * worth + 1) / (effective + 2), (losses * worth + 1) / (effective + 2)
    spread = Z * math.sqrt((g + h - (g - h) ** 2) / (effective + 2))
    return g - h - spread, g - h + spread
