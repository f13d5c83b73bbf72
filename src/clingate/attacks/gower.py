"""Gower's distance between rows of mixed types, in chunks that stay in the processor's cache.

It is the mean over columns of the absolute difference, as a share of the real range and at most 1.
Different levels count 1, and so does a value against a gap.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.data.synthetic.matching import treated_like
from clingate.data.synthetic.schema import is_discrete
from clingate.stats.levels import Floats

Points = NDArray[np.float32]

# Each attack draws at most this many rows to look up. They are looked up among all the others.
MOST_LOOKUPS = 4000
_CHUNK_CELLS = 2**16
# Real values lie in 0..1 and levels at whole numbers, so one capped difference serves every kind of cell.
_FURTHEST, _GAP = 3.0, -8.0


class Space(NamedTuple):
    train: Points
    holdout: Points
    synthetic: Points


class Nearest(NamedTuple):
    distance: Floats
    row: NDArray[np.intp]


def space_of(train: pd.DataFrame, holdout: pd.DataFrame, synthetic: pd.DataFrame) -> Space:
    """Ranges are those of both real tables together, so that neither is favoured."""
    real = treated_like(pd.concat([train, holdout], ignore_index=True), synthetic)
    columns = []
    for name, column in real.items():
        values = np.concatenate([column.to_numpy(), synthetic[name].to_numpy()])
        if is_discrete(column):
            columns.append(pd.factorize(values)[0].astype(float))
        else:
            scaled = (values - column.min()) / (column.max() - column.min() or 1)
            columns.append(np.nan_to_num(scaled.clip(-_FURTHEST, _FURTHEST), nan=_GAP))
    return Space(*np.split(np.stack(columns, axis=1).astype(np.float32), [len(train), len(real)]))


def distances(queries: Points, rows: Points) -> Iterator[Points]:
    """The query-by-row distances, a few queries at a time."""
    columns, step = np.ascontiguousarray(rows.T), max(1, _CHUNK_CELLS // len(rows))
    # numpy takes the minimum of two arrays several times faster than of an array and a number.
    cap = np.ones(len(rows), dtype=np.float32)
    for start in range(0, len(queries), step):
        chunk = queries[start : start + step]
        total = np.zeros((len(chunk), len(rows)), dtype=np.float32)
        gap = np.empty_like(total)
        for position, column in enumerate(columns):
            np.subtract(column, chunk[:, position, None], out=gap)
            total += np.minimum(np.abs(gap, out=gap), cap, out=gap)
        total /= len(columns)
        yield total


def nearest(queries: Points, rows: Points) -> Nearest:
    found = [(chunk.min(axis=1), chunk.argmin(axis=1)) for chunk in distances(queries, rows)]
    distance, index = map(np.concatenate, zip(*found, strict=True))
    return Nearest(distance.astype(float), index)
