"""The true-positive rate at a fixed false-positive rate."""

from __future__ import annotations

import math

import numpy as np

from clingate.core.estimate import Estimate
from clingate.stats.binomial import clopper_pearson
from clingate.stats.intervals import shrinking
from clingate.stats.levels import Floats


def tpr_at_fpr(positives: Floats, negatives: Floats, fpr: float) -> Estimate:
    """The highest rate that keeps within `fpr`, ties kept together. Rows must be independent.

    The interval adds, in quadrature, the exact interval of the rate and the effect of not knowing
    the threshold, which is itself a sample quantile.
    """
    descending = np.sort(negatives)[::-1]

    def rate(at: float) -> float:
        allowed = min(math.floor(at * len(descending) + 1e-9), len(descending) - 1)
        return float(np.mean(positives > descending[allowed]))

    value = rate(fpr)
    exact = clopper_pearson(round(value * len(positives)), len(positives))
    strict, lax = map(rate, clopper_pearson(fpr * len(negatives), len(negatives)))
    low = max(0.0, value - math.hypot(value - exact[0], value - strict))
    high = min(1.0, value + math.hypot(exact[1] - value, lax - value))
    method = "Clopper-Pearson with the threshold's uncertainty"
    return Estimate(value=value, low=low, high=high, method=method, outlook=shrinking(value, low, high))
