"""The true-positive rate at a fixed false-positive rate."""

from __future__ import annotations

import math

import numpy as np

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate
from clingate.stats.binomial import clopper_pearson
from clingate.stats.intervals import shrinking
from clingate.stats.levels import Floats


def threshold_at(negatives: Floats, fpr: float) -> float:
    """The lowest score that at most `fpr` of the negatives exceed."""
    allowed = min(math.floor(fpr * len(negatives) + 1e-9), len(negatives) - 1)
    return float(np.partition(negatives, -1 - allowed)[-1 - allowed])


def tpr_at_fpr(positives: Floats, negatives: Floats, fpr: float) -> Estimate:
    """The highest rate that keeps within `fpr`, ties kept together. Rows must be independent.

    The interval adds, in quadrature, the exact interval of the rate and the effect of not knowing
    the threshold, which is itself a sample quantile.
    """
    rates = (fpr, *clopper_pearson(fpr * len(negatives), len(negatives)))
    hits = [int(np.sum(positives > threshold_at(negatives, rate))) for rate in rates]
    value, strict, lax = (count / len(positives) for count in hits)
    exact = clopper_pearson(hits[0], len(positives))
    low = max(0.0, value - math.hypot(value - exact[0], value - strict))
    high = min(1.0, value + math.hypot(exact[1] - value, lax - value))
    return Estimate(
        value=value,
        low=low,
        high=high,
        method="Clopper-Pearson with the threshold's uncertainty",
        outlook=shrinking(value, low, high),
        # The value gives away its count, and the interval's ends give away theirs.
        withheld=is_small(*hits, *(len(positives) - count for count in hits)),
    )
