"""Which levels of a restricted sample are hidden, decided over all of its group and site columns together.

The decision has three steps, each of which can only hide more. Sizes come first, so that systems and
baselines on the same rows agree on them; then outcomes; then the counts that a metric's value restates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.vocabulary import POOLED
from clingate.measure.levels import Levels, Members
from clingate.measure.metric import Metric
from clingate.measure.sample import S, Sample, restates_counts
from clingate.stats.suppression import Tally, cells_of, showable

# Two scores, each with two outcomes. Any metric of so few kinds of row spells out how many there are of each.
_FEW_KINDS = 4


@runtime_checkable
class Grouped(Protocol):
    """A Sample that has more than one way to be split."""

    @property
    def groups(self) -> Iterable[str]:
        """The names of its group columns."""


@runtime_checkable
class Discrete(Protocol):
    """A Sample whose rows may be of so few kinds that the digits of any metric tell how many are of each."""

    def kinds_of_row(self) -> Sequence[NDArray[np.intp]]:
        """Number each row's kind, from 0, for each seed under which there are few."""


def protected(metrics: Sequence[Metric[S]], sample: S, levels: Levels) -> Levels:
    """Mark the fewest and smallest levels that must be hidden when these metrics are shown by level."""
    if not sample.restricted:
        return levels
    if levels.members is None or not levels.counts_shown:
        # These are not the sample's own levels, so nothing is known of how they lie within other columns.
        if not _discloses_between(metrics, sample, levels):
            return levels
        return replace(levels, counts_shown=False, restates_counts=True)
    if (table := levels.memo.get(_Table)) is None:
        table = levels.memo[_Table] = _table_of(sample, levels, levels.members)
    uncounted, withheld = table.hidden(levels, table.counted), table.hidden(levels, table.valued(metrics))
    return replace(
        levels,
        counts_shown=all(metric.discloses is not None for metric in metrics),
        uncounted={*levels.uncounted, *uncounted},
        withheld=withheld if table.tells_counts(metrics) or levels.withheld_together else (),
        blurred=table.hidden(levels, table.exact),
        restates_counts=any(restates_counts(metric, sample) for metric in metrics),
        nested=table.is_nested or levels.members.items is not None,
    )


def _discloses_between(metrics: Sequence[Metric[S]], sample: S, levels: Levels) -> bool:
    """Whether the metrics by level give a small count, in a level or in the rows that were left out."""
    if not any(restates_counts(metric, sample) for metric in metrics):
        return False
    used = np.concatenate([np.zeros(0, np.intp), *levels.rows.values()])
    parts = map(sample.take, (*levels.rows.values(), np.setdiff1d(np.arange(len(sample)), used)))
    return any(m.discloses is None or is_small(*m.discloses(part)) for part in parts for m in metrics)


def _table_of(sample: Sample, own: Levels, members: Members) -> _Table:
    """Cross the levels of all a sample's columns, unless another column has made the very same table."""
    columns = sample.groups if isinstance(sample, Grouped) else ()
    others = (sample.sites(), *map(sample.levels, columns))
    splits = [s for s in others if isinstance(s, Levels) and (s.members is not None or s.published)]
    published = {rows.tobytes() for split in splits if split.published for rows in split.every.values()}
    # Two columns that give the same rows give the same level, as when the site is also a group.
    by_rows = {rows.tobytes(): rows for split in (*splits, own) for rows in split.every.values()}
    keys = sorted(by_rows, key=lambda key: (key not in published, -len(key), key))
    made: list[_Table] = [split.memo[_Table] for split in splits if _Table in split.memo]
    for table in made:
        pairs: Iterable[tuple[Any, Any]] = zip(table.members, members, strict=True)
        if table.sample is sample and table.keys == keys and all(np.array_equal(*pair) for pair in pairs):
            return table
    return _Table(sample, members, {key: by_rows[key] for key in keys})


class _Table:
    """A sample's rows, crossed by all its columns. A level is known by its place in `keys`, its priority."""

    def __init__(self, sample: Sample, members: Members, levels: Mapping[bytes, NDArray[np.intp]]) -> None:
        self.sample, self.members, self.keys, rows = sample, members, list(levels), list(levels.values())
        places = np.concatenate([np.zeros(0, np.intp), *rows]), np.repeat(range(len(rows)), [*map(len, rows)])
        shape = len(sample), len(rows)
        self.sets = sparse.csr_array((np.ones(len(places[0])), places), shape)[members.rows]
        self.cell_of_row, self.cells = cells_of(self.sets)
        self._by_metric: dict[object, list[Tally]] = {}
        self._valued: dict[object, list[int]] = {}

    def hidden(self, own: Levels, shown: Sequence[int]) -> set[str]:
        """Name the levels of a column that are not among these. A pool too small to measure is one."""
        kept = {self.keys[at] for at in shown}
        hidden = {name for name, rows in own.every.items() if rows.tobytes() not in kept}
        return hidden | ({POOLED} if own.patients.get(POOLED) and POOLED not in own.every else set())

    @cached_property
    def counted(self) -> list[int]:
        """The levels whose numbers of rows, patients and events are shown."""
        patients, alike = self.members.patients, np.zeros_like(self.members.rows)
        sizes = [self._tally_of_units(patients, alike == 0), *self._tallies(alike)]
        return showable(self._outcomes, showable(sizes, range(len(self.keys))))

    @cached_property
    def exact(self) -> list[int]:
        """The levels whose values keep all their digits."""
        return showable([tally for kinds in self._kinds for tally in self._tallies(kinds)], self.counted)

    @cached_property
    def is_nested(self) -> bool:
        """Whether some level lies within another."""
        shared = (self.cells.T @ self.cells).tocoo()
        return bool((shared.data == shared.diagonal()[shared.row])[shared.row != shared.col].any())

    def tells_counts(self, metrics: Sequence[Metric[Any]]) -> bool:
        """Whether rounding would not do: the values, times counts that may be known, are other counts."""
        return self._is_yes_or_no or any(m.discloses is None or self._restated(m) for m in metrics)

    def valued(self, metrics: Sequence[Metric[Any]]) -> list[int]:
        """Give the levels in which these metrics have a value that is shown."""
        # Several metrics restate the same counts, as all those at a cut-off do.
        tallies = {tally.counts.tobytes(): tally for metric in metrics for tally in self._restated(metric)}
        if (key := frozenset(tallies)) not in self._valued:
            candidates = self.exact if self._is_yes_or_no else self.counted
            self._valued[key] = showable(list(tallies.values()), candidates)
        return self._valued[key]

    def _restated(self, metric: Metric[Any]) -> list[Tally]:
        """Tally the counts that a metric restates, other than the outcomes."""
        if (key := _counter(metric)) not in self._by_metric:
            count = _counts_of(metric, self.sample)
            counts = [list(count(self.sample.take(rows))) for rows in self._rows_by_cell] if count else []
            # A count that a cell does not disclose is in no small count.
            kinds = (np.array(kind, float) for kind in zip_longest(*counts, fillvalue=SMALL_COUNT + 1))
            self._by_metric[key] = [
                Tally(self.cells, kind)
                for kind in kinds
                if (kind % 1 == 0).all()
                and not any(np.array_equal(kind, outcome.counts) for outcome in self._outcomes)
            ]
        return self._by_metric[key]

    @cached_property
    def _rows_by_cell(self) -> list[NDArray[np.intp]]:
        in_order = self.members.rows[np.argsort(self.cell_of_row, kind="stable")]
        return np.split(in_order, np.bincount(self.cell_of_row).cumsum()[:-1]) if len(in_order) else []

    @cached_property
    def _outcomes(self) -> list[Tally]:
        return self._tallies(self.members.hits)

    @cached_property
    def _kinds(self) -> list[NDArray[np.intp]]:
        by_seed = self.sample.kinds_of_row() if isinstance(self.sample, Discrete) else ()
        return [kinds[self.members.rows] for kinds in by_seed]

    @property
    def _is_yes_or_no(self) -> bool:
        return any(kinds.max() < _FEW_KINDS for kinds in self._kinds)

    def _tallies(self, kinds: NDArray[Any]) -> list[Tally]:
        """Tally the rows of each kind, and any items that have such a row."""
        items, of_kind = self.members.items, [kinds == kind for kind in np.unique(kinds)]
        of_rows = [Tally(self.cells, np.bincount(self.cell_of_row, marked)) for marked in of_kind]
        return of_rows + [self._tally_of_units(items, marked) for marked in of_kind if items is not None]

    def _tally_of_units(self, unit_of_row: NDArray[np.intp], marked: NDArray[np.bool_]) -> Tally:
        """Tally the patients or items of the marked rows. One with rows in two levels is in both."""
        rows = np.flatnonzero(marked)
        units = pd.factorize(unit_of_row[rows])[0]
        by_unit = sparse.csr_array((np.ones(len(rows)), (units, rows)), (units.max() + 1, len(marked)))
        cell_of_unit, cells = cells_of((by_unit @ self.sets).sign())
        return Tally(cells, np.bincount(cell_of_unit))


def _counter(metric: Metric[Any]) -> object:
    return metric.discloses, metric.rates


def _counts_of(metric: Metric[S], sample: S) -> Callable[[S], Iterable[float]] | None:
    """Find the function that gives the counts behind a metric's value, if there are any."""
    if metric.discloses is not None and restates_counts(metric, sample):
        return metric.discloses
    if (rates := metric.rates) is None:
        return None
    return lambda part: (count for rate in rates(part) for count in (rate.hits, rate.rows - rate.hits))
