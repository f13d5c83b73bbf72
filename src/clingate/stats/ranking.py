"""Statistics of a ranking: AUROC, average precision and the true-positive rate at a fixed threshold.

The first two take bootstrap weights, with one sort for all replicates.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate
from clingate.stats.binomial import clopper_pearson
from clingate.stats.bootstrap import Bootstrap, Draws, Floats, Panel, as_draws, ratio
from clingate.stats.intervals import shrinking

_NEARLY_NONE = 1e-30
_BLOCK_SIZE = 2**19


def auroc(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Draws:
    """Resample the chance that a positive row outscores a negative one, with ties counted as half."""
    if 2 * positive.sum() > positive.size:
        # The work grows with the distinct scores of one class, so take the rarer.
        positive, scores = ~positive, -scores
    levels, level_of_positive = np.unique(scores[positive], return_inverse=True)
    at_level = _tally(level_of_positive, positive, len(levels) + 1, bootstrap)

    order = np.argsort(scores[~positive])
    negatives, rows = scores[~positive][order], np.flatnonzero(~positive)[order]
    # A negative counts half from the first level that it ties with, and in full from the next.
    steps = np.concatenate([np.searchsorted(levels, negatives, side) for side in ("left", "right")])
    newly_below = _tally(steps, np.tile(rows, 2), len(levels) + 1, bootstrap)

    areas = []
    for weights in bootstrap.whole_panels():
        concordant, total = np.zeros(weights.shape[1]), np.zeros_like(weights[0])
        blocks = _weighed(at_level, weights), _accumulated(_weighed(newly_below, weights))
        for positives, twice_below in zip(*blocks, strict=True):
            concordant += np.einsum("ijb,ijb->b", positives, twice_below, dtype=np.float64)
            positives[0, 0] += total
            total = np.einsum("ijb->b", positives)
        areas.append(ratio(concordant, total.astype(np.float64) * twice_below[-1, -1]))
    return as_draws(np.concatenate(areas))


def average_precision(
    positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap, unseen: float = 0
) -> Draws:
    """Resample the precision at each positive's score, averaged over the positives.

    `unseen` is the weight of a further negative that outscores every row.
    """
    levels = np.unique(-scores[positive])
    step = np.searchsorted(levels, -scores)
    at_level = _tally(step[positive], positive, len(levels) + 1, bootstrap)
    newly_flagged = _tally(step, slice(None), len(levels) + 1, bootstrap)

    averages = []
    for weights in bootstrap.whole_panels():
        total = np.zeros(weights.shape[1])
        running = (_accumulated(_weighed(tally, weights)) for tally in (at_level, newly_flagged))
        for positives, hits, flagged in zip(_weighed(at_level, weights), *running, strict=True):
            precision = hits / np.maximum(flagged + unseen if unseen else flagged, _NEARLY_NONE, out=flagged)
            total += np.einsum("ijb,ijb->b", positives, precision, dtype=np.float64)
        averages.append(ratio(total, hits[-1, -1]))
    return as_draws(np.concatenate(averages))


def _tally(steps: NDArray[np.intp], rows: Any, size: int, bootstrap: Bootstrap) -> Any:
    """How many of these `rows` of each unit fall at each step, padded to a square number of steps."""
    stride = math.isqrt(size - 1) + 1
    counts = np.ones(len(steps)) if bootstrap.weights is None else bootstrap.weights[rows]
    places = (steps, bootstrap.unit_of_row[rows])
    return sparse.csr_array((counts.astype(np.float32), places), shape=(stride * stride, bootstrap.units))


def _weighed(tally: Any, weights: Panel) -> Iterator[Panel]:
    """Weigh a tally in blocks that stay in the processor's cache, each by run, step and replicate."""
    steps, replicates = tally.shape[0], weights.shape[1]
    stride = math.isqrt(steps)
    height = stride * max(_BLOCK_SIZE // (stride * replicates), 1)
    for start in range(0, steps, height):
        block = tally if height >= steps else tally[start : start + height]
        yield (block @ weights).reshape(-1, stride, replicates)


def _accumulated(blocks: Iterable[Panel]) -> Iterator[Panel]:
    """Sum down the steps of those blocks, in place: several times faster than numpy's cumulative sum."""
    carried: Any = 0
    for runs in blocks:
        for position in range(1, runs.shape[1]):
            runs[:, position] += runs[:, position - 1]
        for run in runs:
            run[:] += carried
            carried = run[-1].copy()
        yield runs


def threshold_at(negatives: Floats, fpr: float) -> float:
    """Find the lowest score that at most `fpr` of the negatives exceed."""
    allowed = min(math.floor(fpr * len(negatives) + 1e-9), len(negatives) - 1)
    return float(np.partition(negatives, -1 - allowed)[-1 - allowed])


def tpr_at_fpr(positives: Floats, negatives: Floats, fpr: float) -> Estimate:
    """Estimate the highest true-positive rate that keeps within `fpr`, ties kept together.

    Rows must be independent. The interval adds, in quadrature, the exact interval of the rate and the effect
    of not knowing the threshold, which is itself a sample quantile.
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
