"""Record linkage: for each row of one table, the row of another that tells most about it, in bits.

A shared value is worth minus log2 of its share of the real rows, and nearness a bit for each halving of the
usual distance. Both come from the training set and the holdout together, so that neither is favoured.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from clingate.stats.bootstrap import Floats
from clingate.tabular.overlap import cell_codes, is_discrete

Rows = NDArray[np.intp]
Points = NDArray[np.float32]

# Values are told apart no finer than this many real rows. A synthesizer that reuses single values, as CART
# does, then matches the holdout about as often as the training set.
_FINEST = 6
_RARE = 0.1
# In large tables the commonest of the rare values are left out, to keep to so many pairs that share one.
_MOST_PAIRS = 4e8
_CHUNK_CELLS = 2**20
_LEAST_CHUNK = 64
# Distances are in standard deviations.
_FURTHEST, _NEAREST = 4, 0.02
_MOST_LEVELS = 16
_NEIGHBOUR, _NEIGHBOURHOOD = 9, 2000


class Matches(NamedTuple):
    """For each query, the score of its best match, in bits, and that match's row."""

    bits: Floats
    row: Rows


# It takes the queries and the rows to search, and never matches two rows of one owner.
Attack = Callable[[Rows, Rows], Matches]


@dataclass(frozen=True, repr=False, eq=False)
class _Column:
    """Each row's place among the sorted real values: it equals those from `first` up to `last`."""

    first: Rows
    last: Rows
    ordered: NDArray[np.bool_]
    points: Floats


def attacks_on(
    tables: Sequence[pd.DataFrame], owners: Rows, quasi: Collection[str] = ()
) -> dict[str, Attack]:
    """Make the attacks, by name, on the rows of the tables laid end to end.

    The first table is the real one, and the last the synthetic. `owners` numbers each row's patient.
    """
    real, columns = len(tables[0]), {}
    for name, codes in zip(tables[0].columns, cell_codes(tables), strict=True):
        values = pd.concat([table[name] for table in tables], ignore_index=True)
        columns[name] = _levels(codes, real) if is_discrete(values) else _numbers(values, codes, real)
    compared = list(columns.values())
    points = np.hstack([column.points for column in compared], dtype=np.float32)
    attacks: dict[str, Attack] = {
        "rare values": _linkage(compared, real, owners),
        "distance": partial(_by_distance, points, _spacing(points, owners, real), owners),
    }
    if quasi:
        attacks["quasi-identifiers"] = _linkage([columns[name] for name in quasi], real, owners)
    return attacks


def _placed(values: NDArray[np.generic], real: int) -> tuple[Rows, Rows]:
    ordered = np.sort(values[:real])
    return np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right")


def _levels(codes: Rows, real: int) -> _Column:
    commonest = np.argsort(-np.bincount(codes[:real]), kind="stable")[:_MOST_LEVELS]
    return _Column(*_placed(codes, real), np.zeros(len(codes), bool), (codes[:, None] == commonest) * 1.0)


def _numbers(column: pd.Series, codes: Rows, real: int) -> _Column:
    # Values that the synthetic table's precision cannot tell apart become one.
    values = column.groupby(codes).transform("first")
    scaled = ((values - values[:real].median()) / (values[:real].std() or 1)).clip(-_FURTHEST, _FURTHEST)
    parts = [scaled.fillna(0), *([values.isna()] if values.hasnans else [])]
    return _Column(*_placed(values.to_numpy(), real), values.notna().to_numpy(), np.column_stack(parts))


def _linkage(columns: Sequence[_Column], real: int, owners: Rows) -> Attack:
    """Make the attack by equal values. Rare ones find a row's match, and then all count."""
    values, count = [], 0
    for column in columns:
        # Neighbouring numbers are pooled. A level, or a gap, matches only itself.
        pooled = np.where(column.ordered, column.first // _FINEST, real + column.first)
        codes = pd.factorize(np.where(column.ordered | (column.last > column.first), pooled, -1))[0]
        values.append(count + codes)
        count += codes.max() + 1
    cells = np.column_stack(values)
    in_real, in_others = (np.bincount(part.ravel(), minlength=count) for part in np.split(cells, [real]))
    bits = np.log2(real / np.maximum(in_real, _FINEST))
    by_rarity = np.argsort(in_real, kind="stable")
    rare = np.zeros(count, bool)
    rare[by_rarity] = np.cumsum((in_real * in_others)[by_rarity]) <= _MOST_PAIRS
    rows, positions = np.nonzero((rare & (in_real < _RARE * real))[cells])
    held = cells[rows, positions]
    # The product of two of its rows is the bits that they share.
    matrix = sparse.csr_array((np.sqrt(bits[held], dtype=np.float32), (rows, held)), (len(cells), count))
    return partial(_by_values, matrix, cells, bits, owners)


def _chunks(queries: Rows, rows: Rows) -> list[Rows]:
    step = max(_LEAST_CHUNK, _CHUNK_CELLS // len(rows))
    return np.split(queries, range(step, len(queries), step))


def _by_values(
    rare: sparse.csr_array, cells: Rows, bits: Floats, owners: Rows, queries: Rows, rows: Rows
) -> Matches:
    searched, overlap = rare[rows].T.tocsr(), np.isin(owners[queries], owners[rows]).any()
    best, linked = [], []
    for chunk in _chunks(queries, rows):
        shared = (rare[chunk] @ searched).toarray()
        if overlap:
            shared[owners[chunk, None] == owners[rows]] = 0
        best.append(shared.argmax(axis=1))
        linked.append(shared[np.arange(len(chunk)), best[-1]] > 0)
    match = rows[np.concatenate(best)]
    score = np.sum(bits[cells[queries]] * (cells[queries] == cells[match]), axis=1).round(3)
    # A row that shares no rare value with any other has no match.
    return Matches(np.where(np.concatenate(linked), score, 0), match)


def _squared_distances(points: Points, owners: Rows, queries: Rows, rows: Rows) -> Iterator[Points]:
    """Give chunks of squared Euclidean distances, each as one product of matrices."""
    ones, lengths = np.ones((len(points), 1), np.float32), (points**2).sum(axis=1, keepdims=True)
    sought = np.hstack([points, lengths, ones])
    searched = np.hstack([-2 * points[rows], ones[rows], lengths[rows]]).T
    overlap = np.isin(owners[queries], owners[rows]).any()
    for chunk in _chunks(queries, rows):
        squared = sought[chunk] @ searched
        if overlap:
            squared[owners[chunk, None] == owners[rows]] = np.inf
        yield squared


def _spacing(points: Points, owners: Rows, real: int) -> Floats:
    """Give each real row's distance to its tenth nearest among a sample of other patients' rows."""
    sample = np.random.default_rng(0).permutation(real)[:_NEIGHBOURHOOD]
    chunks = _squared_distances(points, owners, np.arange(real), sample)
    squared = np.concatenate([np.partition(chunk, _NEIGHBOUR, axis=1)[:, _NEIGHBOUR] for chunk in chunks])
    return np.asarray(np.sqrt(np.nan_to_num(squared, posinf=0).clip(0)), float)


def _by_distance(points: Points, spacing: Floats, owners: Rows, queries: Rows, rows: Rows) -> Matches:
    """Find the nearest row, and score how many times nearer it is than the real row's own neighbours."""
    chunks = _squared_distances(points, owners, queries, rows)
    nearest = rows[np.concatenate([chunk.argmin(axis=1) for chunk in chunks])]
    distance = np.linalg.norm(points[queries] - points[nearest], axis=1)
    usual = spacing[np.where(queries < len(spacing), queries, nearest)]
    score = np.log2((usual + _NEAREST) / (distance + _NEAREST)).round(3)
    return Matches(np.where(owners[queries] == owners[nearest], 0, score), nearest)
