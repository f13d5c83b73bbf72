"""Accuracy when a model answers only what it is surest of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio


class Selective(NamedTuple):
    """`area` is the mean accuracy of the surest k items, over every k."""

    area: Draws
    at_10pct: Draws


def selective_accuracy(confidence: ArrayLike, correct: ArrayLike, bootstrap: Bootstrap) -> Selective:
    """Items of equal confidence share their mean correctness, so the order of rows does not matter."""
    sureness = np.asarray(confidence, dtype=float)
    if not len(sureness) or np.isnan(sureness).any():
        nothing = as_draws(np.full(bootstrap.replicates + 1, np.nan))
        return Selective(nothing, nothing)
    levels, block = np.unique(-sureness, return_inverse=True)
    items_of, hits_of = (
        sparse.csr_array((values, (block, bootstrap.unit_of_row)), shape=(len(levels), bootstrap.units))
        for values in (np.ones(len(block)), np.asarray(correct, dtype=float))
    )
    areas, tops = [], []
    for weights in bootstrap.panels():
        items, hits = np.rint(items_of @ weights).astype(np.intp), hits_of @ weights
        rate, reached = hits / np.maximum(items, 1), items.cumsum(axis=0)
        before, total = reached - items, reached[-1]
        # Within a block, the accuracy of the first k items is rate + surplus / k.
        surplus = hits.cumsum(axis=0) - rate * reached
        harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, total.max() + 1))])
        areas.append(ratio((hits + surplus * (harmonic[reached] - harmonic[before])).sum(axis=0), total))
        top = total // 10 + 1
        holds_top = (before < top) & (top <= reached)
        tops.append(ratio((holds_top * (rate + surplus / top)).sum(axis=0), holds_top.sum(axis=0)))
    return Selective(as_draws(np.concatenate(areas)), as_draws(np.concatenate(tops)))
