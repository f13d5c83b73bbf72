"""Complementary suppression: which totals over overlapping sets can be shown without giving a small count.

A count can be worked out if some sum and difference of the totals that are shown counts exactly one set of
units. The reader is taken to know which combinations of the sets are empty, as they know that a hospital
lies in one region. Finding such a set of 1 to 10 units is a small integer programme.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from clingate.core.disclosure import SMALL_COUNT, is_small

# A search that is cut short counts as having found a small count. A limit in seconds would not repeat.
_MOST_NODES = 2000
_INFEASIBLE = 2
_MOST_PAIRED = 24


class Tally(NamedTuple):
    """The `counts` of one kind, such as deaths, in each cell, and a 0/1 matrix of the cells by the `sets`."""

    sets: sparse.csr_array
    counts: NDArray[Any]


def cells_of(sets: sparse.csr_array) -> tuple[NDArray[np.intp], sparse.csr_array]:
    """Merge the rows that are in the same sets into cells. Give each row's cell, and the cells' matrix."""
    cell_of_row = pd.factorize(_signatures(sets))[0]
    return cell_of_row, sets[np.unique(cell_of_row, return_index=True)[1]]


def showable(tallies: Sequence[Tally], candidates: Sequence[int]) -> list[int]:
    """Choose the sets whose totals can be shown beside the grand total, preferring the earlier candidates.

    No candidate that is left out could be added without giving a small count away.
    """
    tallies = [tally for tally in tallies if is_small(*tally.counts)]
    totals = [tally.counts @ tally.sets for tally in tallies]

    def admit(shown: list[int], more: list[int]) -> list[int]:
        if not any(_gives_small_count(tally, shown + more) for tally in tallies):
            return shown + more
        half = len(more) // 2
        return admit(admit(shown, more[:half]), more[half:]) if half else shown

    return admit([], [at for at in candidates if not is_small(*(total[at] for total in totals))])


def _gives_small_count(tally: Tally, shown: list[int]) -> bool:
    if not shown:
        return False
    occupied = np.flatnonzero(tally.counts)
    cell_of_row, sets = cells_of(tally.sets[occupied][:, shown])
    counts = np.bincount(cell_of_row, tally.counts[occupied])
    if not is_small(*counts):
        return False
    if not is_small(counts.sum()):
        sets = sparse.hstack([sets, np.ones((len(counts), 1))], format="csr")
    possible = _could_be_in_a_small_count(sets, counts)
    if not possible.any() or _rank(sets[np.flatnonzero(~possible)]) == _rank(sets):
        return False
    # It is slow to import, and most tables never need it.
    from scipy import optimize

    # The unknowns are a weight for each total, and for each cell whether the weighted totals count it.
    cells, weights = sets.shape
    free, none = np.full(weights, np.inf), np.zeros(weights)
    result = optimize.milp(
        np.zeros(weights + cells),
        integrality=np.r_[none, np.ones(cells)],
        bounds=optimize.Bounds(np.r_[-free, np.zeros(cells)], np.r_[free, possible]),
        constraints=[
            optimize.LinearConstraint(sparse.hstack([sets, -sparse.identity(cells)]), 0, 0),
            optimize.LinearConstraint(np.r_[none, counts], 1, SMALL_COUNT),
        ],
        options={"node_limit": _MOST_NODES},
    )
    return bool(result.status != _INFEASIBLE)


def _could_be_in_a_small_count(sets: sparse.csr_array, counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Rule cells out, which makes the search fast where there are many sites.

    Weights that count a hospital's women and not its men do so at every hospital. So if more than ten units
    lie in pairs of cells that differ in the same way, each such pair is counted together or not at all.
    """
    from scipy.sparse.csgraph import connected_components

    if is_small(counts.sum()):
        return np.ones(len(counts), bool)
    place = np.bincount(sets.indices).argsort(kind="stable").argsort()
    finest = np.minimum.reduceat(place[sets.indices], sets.indptr[:-1])
    one, other = _pairs_within(finest, counts)
    signatures = _signatures(sets)
    way, ways = pd.factorize(np.abs(signatures[one] - signatures[other]))
    # One pair from each set, so that no cell is counted twice.
    apart = np.unique(way * len(place) + finest[one], return_index=True)[1]
    units = np.bincount(way[apart], np.minimum(counts[one], counts[other])[apart], len(ways))
    tied = units[way] > SMALL_COUNT
    ties = sparse.coo_array((np.ones(tied.sum()), (one[tied], other[tied])), (len(counts),) * 2)
    _, block = connected_components(ties, directed=False)
    return np.asarray(np.bincount(block, counts)[block] <= SMALL_COUNT)


def _pairs_within(group: NDArray[np.intp], counts: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pair each of the largest cells of a group with every cell of it that is no larger."""
    order = np.lexsort((-counts, group))
    start, stop = (np.searchsorted(group[order], group[order], side) for side in ("left", "right"))
    largest = np.flatnonzero(np.arange(len(order)) - start < _MOST_PAIRED)
    partners = stop[largest] - largest - 1
    one = np.repeat(largest, partners)
    other = one + 1 + np.arange(len(one)) - np.repeat(partners.cumsum() - partners, partners)
    return order[one], order[other]


def _signatures(sets: sparse.csr_array) -> NDArray[np.int64]:
    """Hash each row, so that the difference of two hashes is the hash of the rows' difference."""
    return np.asarray(sets.astype(np.int64) @ _hashes(sets.shape[1]))


@cache
def _hashes(count: int) -> NDArray[np.int64]:
    return np.random.default_rng(0).integers(2**56, size=count)


def _rank(sets: sparse.csr_array) -> int:
    return int(np.linalg.matrix_rank((sets.T @ sets).toarray(), hermitian=True))
