"""A rate from people's labels of a random sample of patients, sharpened by a checker's scores of everyone.

This is PPI++ (Angelopoulos, Duchi and Zrnic 2023), with variances by patient.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.core.estimate import Estimate, Projection
from clingate.stats.binomial import clopper_pearson, wilson
from clingate.stats.bootstrap import ALPHA, DATA_FACTORS, Z_POWER, Floats

# With fewer patients on either side, neither a variance nor the checker's weight can be trusted.
_FEW_PATIENTS = 10


def corrected_rate(
    labels: Floats, scores: Floats, patients: NDArray[np.intp], weights: Floats | None = None
) -> Estimate:
    """Estimate the mean label, from 0 to 1, in the population that the items come from.

    A label is NaN outside the sample, which must hold at least one patient, and all the items of each.
    The scores may be biased in any way: a useless checker gets no weight.
    `weights` are the items' parts in the mean.
    """
    patients, known = np.unique(patients, return_inverse=True)[1], ~np.isnan(labels)
    parts = np.ones(len(labels)) if weights is None else weights
    sizes, sampled = np.bincount(patients, parts), np.bincount(patients, known) > 0
    count, others = int(sampled.sum()), int((~sampled).sum())
    # The sample may have missed the patients with most items.
    worth = count * min(_evenness(sizes), _evenness(sizes[sampled]))
    sides = (len(np.unique(patients[side])) for side in (labels > 0, labels < 1))
    few = min(sides) < _FEW_PATIENTS

    def mean(values: Floats, items: NDArray[np.bool_]) -> float:
        return float(np.average(values[items], weights=parts[items]))

    def residuals(values: Floats, items: NDArray[np.bool_]) -> Floats:
        """Give what each patient adds to the error of a mean over these items."""
        codes = np.unique(patients[items], return_inverse=True)[1]
        totals = np.bincount(codes, parts[items] * (values[items] - mean(values, items)))
        return np.asarray(totals / np.bincount(codes, parts[items]).mean())

    value, errors = mean(labels, known), residuals(labels, known)
    alone = variance = float(errors @ errors) / (count * max(count - 1, 1))
    weight = 0.0
    if not few and others >= _FEW_PATIENTS and np.ptp(scores) > 0:
        inside, outside = residuals(scores, known), residuals(scores, ~known)
        spread = max(float(np.var(residuals(scores, np.ones_like(known)), ddof=1)), 1e-12)
        weight = min(max(float(errors @ inside) / count / ((1 + count / others) * spread), 0), 1)
    if weight:
        value = min(max(value + weight * (mean(scores, ~known) - mean(scores, known)), 0), 1)
        variance = float(np.var(errors - weight * inside, ddof=2)) / count
        variance += weight**2 * float(np.var(outside, ddof=1)) / others
    # One more patient at the far end, so that labels which happen to agree do not claim certainty.
    effective = value * (1 - value) / (variance + (max(value, 1 - value) / worth) ** 2 * (not few) + 1e-300)
    if few or not 0 < value < 1:
        few, effective = True, min(effective, worth) or worth

    def ends(size: float, factor: float) -> tuple[float, float]:
        if few:
            return clopper_pearson(value * size, size)
        quantile = float(special.stdtrit(max(worth * factor - 2, 1), 1 - ALPHA / 2))
        low, high = wilson(value, size, quantile)
        return float(low), float(high)

    def projected(factor: float) -> Projection:
        # The checker helps less as fewer patients are left without a label.
        left = max(others - count * (factor - 1), 0) / max(others, 1)
        kept = min(variance / alone, 1) if alone else 1
        size = effective * factor * max(kept, 1e-9) / max(1 - (1 - kept) * left, 1e-9)
        luck, (low, high) = Z_POWER * math.sqrt(value * (1 - value) / size), ends(size, factor)
        return Projection(factor, low - luck, high + luck)

    low, high = ends(effective, 1)
    basis = "labels and checker (PPI++)" if weight else "labels alone"
    return Estimate(
        value=value,
        low=low,
        high=high,
        method=f"{basis}, {'Clopper-Pearson' if few else 'Wilson'} by patient",
        n=int(known.sum()),
        patients=count,
        outlook=tuple(map(projected, DATA_FACTORS)),
    )


def _evenness(sizes: NDArray[np.number]) -> float:
    """Give Kish's effective number of patients, as a share of their number."""
    return float(sizes.mean() ** 2 / (sizes**2).mean())
