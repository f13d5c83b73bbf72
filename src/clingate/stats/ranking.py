"""Statistics of a ranking: AUROC, average precision and the true-positive rate at a fixed threshold.

The first two take bootstrap weights, with one sort for all replicates.
"""

import math
from collections.abc import Callable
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


def auroc(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Draws:
    """Resample the chance that a positive row outscores a negative one, with ties counted as half."""
    if 2 * positive.sum() > positive.size:
        # The work grows with the distinct scores of one class, so take the rarer.
        positive, scores = ~positive, -scores
    levels, level_of_positive = np.unique(scores[positive], return_inverse=True)
    units, tally = _tallies(len(levels) + 1, bootstrap)
    at_level = tally(level_of_positive, positive)

    order = np.argsort(scores[~positive])
    negatives, rows = scores[~positive][order], np.flatnonzero(~positive)[order]
    # A negative counts half from the first level that it ties with, and in full from the next.
    steps = np.concatenate([np.searchsorted(levels, negatives, side) for side in ("left", "right")])
    newly_below = tally(steps, np.tile(rows, 2))

    areas = []
    for weights in bootstrap.panels_of(units, len(levels)):
        positives, twice_below = at_level @ weights, _accumulate(newly_below @ weights)
        pairs = np.einsum("jb->b", positives).astype(np.float64) * twice_below[-1]
        areas.append(ratio(np.einsum("jb,jb->b", positives, twice_below, dtype=np.float64), pairs))
    return as_draws(np.concatenate(areas))


def average_precision(
    positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap, unseen: float = 0
) -> Draws:
    """Resample the precision at each positive's score, averaged over the positives.

    `unseen` is the weight of a further negative that outscores every row.
    """
    levels = np.unique(-scores[positive])
    step = np.searchsorted(levels, -scores)
    units, tally = _tallies(len(levels) + 1, bootstrap)
    at_level, newly_flagged = tally(step[positive], positive), tally(step, slice(None))

    averages = []
    for weights in bootstrap.panels_of(units, len(levels)):
        positives = at_level @ weights
        hits, flagged = _accumulate(positives.copy()), _accumulate(newly_flagged @ weights)
        precision = hits / np.maximum(flagged + unseen if unseen else flagged, _NEARLY_NONE, out=flagged)
        averages.append(ratio(np.einsum("jb,jb->b", positives, precision, dtype=np.float64), hits[-1]))
    return as_draws(np.concatenate(averages))


def _tallies(size: int, bootstrap: Bootstrap) -> tuple[NDArray[np.intp], Callable[..., Any]]:
    """Give the units that have rows, and a function that counts some rows by their step and their unit.

    Its `size` steps are padded with empty ones to the square number that `_accumulate` needs.
    """
    units, unit_of_row = np.unique(bootstrap.unit_of_row, return_inverse=True)
    shape = (math.isqrt(size - 1) + 1) ** 2, len(units)

    def tally(steps: NDArray[np.intp], rows: Any) -> Any:
        counts = np.ones(len(steps)) if bootstrap.weights is None else bootstrap.weights[rows]
        return sparse.csr_array((counts.astype(np.float32), (steps, unit_of_row[rows])), shape)

    return units, tally


def _accumulate(panel: Panel) -> Panel:
    """A cumulative sum down a square number of rows, in place: several times faster than numpy's."""
    stride = math.isqrt(len(panel))
    runs = panel.reshape(stride, stride, -1)
    for position in range(1, stride):
        runs[:, position] += runs[:, position - 1]
    runs[1:] += np.cumsum(runs[:-1, -1], axis=0)[:, None]
    return runs.reshape(panel.shape)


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
