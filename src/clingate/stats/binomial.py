"""Intervals for proportions, and for the widest gap between groups' rates.

Bootstrap quantiles collapse at 0% and 100%; these do not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, Projection, undefined
from clingate.stats.bootstrap import ALPHA, DATA_FACTORS, Z_POWER, Floats, Z
from clingate.stats.clusters import BALANCED, Imbalance, Weights, compact, kish_count
from clingate.stats.intervals import bonferroni_z

_FEW_PATIENTS = 10


class Rate(NamedTuple):
    """A share of rows, and the number of independent rows that it is worth in a 95% interval.

    With sampling weights the share is `weighted`, and `hits` and `rows` are still plain counts.
    """

    hits: float
    rows: int
    effective_rows: float
    imbalance: Imbalance = BALANCED
    weighted: float | None = None

    @property
    def value(self) -> float:
        """The share itself."""
        return self.hits / self.rows if self.weighted is None else self.weighted


def clopper_pearson(hits: float, trials: float) -> tuple[float, float]:
    """Give the exact 95% interval of a proportion. The counts need not be whole."""
    low = special.betaincinv(hits, trials - hits + 1, ALPHA / 2) if hits > 0 else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - ALPHA / 2) if hits < trials else 1.0
    return float(low), float(high)


def wilson(rate: ArrayLike, trials: ArrayLike, z: float = Z) -> tuple[Floats, Floats]:
    """Give Wilson's interval for each of several proportions."""
    p, n = np.asarray(rate, dtype=float), np.asarray(trials, dtype=float)
    centre = p + z**2 / (2 * n)
    spread = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    scale = 1 + z**2 / n
    return np.clip((centre - spread) / scale, 0, 1), np.clip((centre + spread) / scale, 0, 1)


def clustered_rate(hit: NDArray[np.bool_], patients: NDArray[np.intp], weights: Weights = None) -> Rate:
    """Count a rate over rows, discounted for rows that share a patient, and for sampling weights."""
    patients = compact(patients)
    if weights is not None and len(hit):
        return _weighted_rate(hit, patients, weights)
    rows_by_patient, hits, rows = np.bincount(patients), int(hit.sum()), len(hit)
    if np.count_nonzero(rows_by_patient) == rows:
        return Rate(hits, rows, rows)
    hits_by_patient = np.bincount(patients, hit)[rows_by_patient > 0]
    rows_by_patient = rows_by_patient[rows_by_patient > 0]
    p = hits / rows
    # The variance that the patient bootstrap tends to, without its Monte Carlo error.
    variance = float(np.sum((hits_by_patient - p * rows_by_patient) ** 2)) / rows**2
    effective = min(rows, p * (1 - p) / variance) if variance > 0 else rows
    rarer_side = min(np.count_nonzero(hits_by_patient), np.count_nonzero(rows_by_patient - hits_by_patient))
    if rarer_side < _FEW_PATIENTS:
        effective = min(effective, len(rows_by_patient))
    # With one result only, counting each patient once holds whatever their sizes.
    imbalance = Imbalance.of(patients) if rarer_side else BALANCED
    if effective <= imbalance.equal_patients:
        return Rate(hits, rows, effective)
    jackknife = imbalance.variance_of_mean(hit, patients)
    effective = min(effective, p * (1 - p) / jackknife) if jackknife > 0 else effective
    return Rate(hits, rows, max(imbalance.discounted(effective), imbalance.equal_patients), imbalance)


def _weighted_rate(hit: NDArray[np.bool_], patients: NDArray[np.intp], weights: Floats) -> Rate:
    """Find the effective size as Korn and Graubard do. Oversampled events can make it exceed the rows."""
    share, imbalance = float(weights[hit].sum() / weights.sum()), Imbalance.of(patients, weights)
    variance, worth = (
        imbalance.variance_of_mean(hit, patients, weights),
        kish_count(np.bincount(patients, weights)),
    )
    effective = (
        imbalance.discounted(share * (1 - share) / variance) if 0 < share < 1 and variance > 0 else worth
    )
    if min(len(np.unique(patients[side])) for side in (hit, ~hit)) < _FEW_PATIENTS:
        # So few patients cannot show that the heavily weighted ones never have their result.
        effective = min(effective, worth)
    return Rate(int(hit.sum()), len(hit), effective, imbalance, min(share, 1))


def proportion(rate: Rate, repeats: str = "repeat patients") -> Estimate:
    """Estimate a rate, with the exact interval for its effective number of rows."""
    p, n = rate.value, rate.effective_rows
    low, high = clopper_pearson(p * n, n)

    def projected(factor: float) -> Projection:
        luck = Z_POWER * math.sqrt(p * (1 - p) / (n * factor))
        low, high = clopper_pearson(p * n * factor, n * factor)
        return Projection(factor, low - luck, high + luck)

    repeats = repeats if rate.weighted is None else "sampling weights"
    method = "Clopper-Pearson" if n == rate.rows else f"Clopper-Pearson, adjusted for {repeats}"
    method, outlook = rate.imbalance.named(method), tuple(map(projected, DATA_FACTORS))
    return Estimate(value=p, low=low, high=high, method=method, n=rate.rows, outlook=outlook)


def share(hits: ArrayLike, patients: ArrayLike | None = None) -> Estimate:
    """Estimate the share of true values, with an exact interval that allows for rows of the same patient.

    Parameters
    ----------
    hits
        True or false for each row, with none missing.
    patients
        Each row's patient. Without it, each row is one.

    Examples
    --------
    >>> share(rows["dose"] <= rows["safe_dose"], rows["mrn"])
    """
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
    """Give Agresti and Min's interval for a paired difference. It has a width even if no item changed."""
    worth = effective / pairs
    g, h = (gains * worth + 1) / (effective + 2), (losses * worth + 1) / (effective + 2)
    spread = Z * math.sqrt((g + h - (g - h) ** 2) / (effective + 2))
    return g - h - spread, g - h + spread


def widest_gap(*families: Sequence[Rate]) -> Estimate:
    """Estimate the largest range within any family of rates. Each family needs two groups or more.

    The largest of several differences is biased upward, so bootstrap quantiles would almost never cover a
    true gap of 0. Newcombe's interval for each pair does, with a Bonferroni correction on the low side.
    """
    rates = [np.array([rate.value for rate in family]) for family in families]
    sizes = [np.array([rate.effective_rows for rate in family]) for family in families]
    value = max(float(np.ptp(family)) for family in rates)
    low, high = _limits(rates, sizes)
    imbalance = min(rate.imbalance for family in families for rate in family)
    return Estimate(
        value=value,
        low=low,
        high=high,
        method=imbalance.named("Newcombe intervals over all pairs of groups"),
        # With the rate over all groups, or with its own interval, a gap gives each group's count.
        withheld=any(is_small(rate.hits, rate.rows - rate.hits) for family in families for rate in family),
    )


def _limits(rates: Sequence[Floats], sizes: Sequence[Floats]) -> tuple[float, float]:
    """Give the ends of the widest gap."""
    corrected = bonferroni_z(sum(len(n) * (len(n) - 1) for n in sizes))
    lows, highs = [], []
    for p, n in zip(rates, sizes, strict=True):
        gaps = np.where(np.eye(len(n), dtype=bool), -np.inf, np.subtract.outer(p, p))
        below, above = wilson(p, n, corrected)
        lows.append((gaps - np.hypot.outer(p - below, above - p)).max())
        below, above = wilson(p, n)
        highs.append((gaps + np.hypot.outer(above - p, p - below)).max())
    return float(np.clip(max(lows), 0, 1)), float(np.clip(max(highs), 0, 1))
