"""The tables of results: a row for each measurement, and a grid of metrics for groups, sites and the like."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from clingate.core.scorecard import Cell
from clingate.core.vocabulary import POOLED
from clingate.report import views
from clingate.report.labels import slice_label
from clingate.report.views import grouped, listed

_METRICS_PER_GRID, _SYSTEMS_PER_TABLE, _SHORT_LIST = 4, 5, 10
_LONG_GRID = 30


@dataclass(frozen=True)
class Grid:
    """Metrics that were measured on the same slices. Each column has one metric's cells, by slice."""

    columns: Sequence[dict[str, Cell]]

    @cached_property
    def slices(self) -> list[str]:
        """Its rows. A long list is sorted, with site 2 before site 10."""
        names = list(dict.fromkeys(name for column in self.columns for name in column))
        return sorted(names, key=_by_number) if len(names) > _LONG_GRID else names

    def size(self, name: str) -> int | None:
        """Give a row's n, if all its cells have the same."""
        sizes = {
            column[name].n for column in self.columns if name in column and views.has_value(column[name])
        }
        return sizes.pop() if len(sizes) == 1 else None

    def notes(self, name: Callable[[Cell], str]) -> Iterator[tuple[str, str]]:
        """Give each sentence of its cells' notes once, after the slices or else the metrics that it is of."""
        cells = (cell for column in self.columns for cell in column.values())
        said = [(part, cell) for cell in cells for part in re.split(r"(?<=\.) ", cell.note) if part]
        of_subject: dict[str, list[str]] = {}
        for sentence, pairs in grouped(said, lambda pair: pair[0]).items():
            slices = [*dict.fromkeys(slice_label(cell.slice or "") for _, cell in pairs)]
            metrics = {(cell.metric, cell.of): cell for _, cell in pairs}.values()
            whole = [name(cell) for cell in metrics] if len(metrics) < len(self.columns) else []
            subject = listed(slices if len(slices) < len(self.slices) else whole)
            of_subject.setdefault(subject, []).append(sentence)
        return ((subject, " ".join(parts)) for subject, parts in of_subject.items())


def _by_number(name: str) -> tuple[bool, str]:
    return name.endswith(POOLED), re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def laid_out(cells: Sequence[Cell]) -> tuple[list[Cell], list[Grid]]:
    """Split one dimension's cells into single rows, and grids of the metrics that have several slices."""
    sliced = grouped((cell for cell in cells if cell.slice), lambda cell: (cell.metric, cell.of))
    columns = [{cell.slice or "": cell for cell in group} for group in sliced.values()]
    # A group and a site of the same name must not share a place.
    columns = [
        column
        for column, group in zip(columns, sliced.values(), strict=True)
        if len(column) == len(group) > 1
    ]
    families: list[list[dict[str, Cell]]] = []
    for column in columns:
        family = next((known for known in families if known[0].keys() & column.keys()), None)
        if family is None:
            families.append([column])
        else:
            family.append(column)
    in_grid = {id(cell) for column in columns for cell in column.values()}
    grids = []
    for family in families:
        family.sort(key=lambda column: not any(cell.policy for cell in column.values()))
        starts = range(0, len(family), _METRICS_PER_GRID)
        grids += [Grid(family[start : start + _METRICS_PER_GRID]) for start in starts]
    return [cell for cell in cells if id(cell) not in in_grid], grids


def side_by_side(cells: Sequence[Cell]) -> list[tuple[list[str], list[dict[str, Cell]]]]:
    """Make tables of the ungated systems, each with its columns and rows. Long lists go with long ones."""
    # A control's own gate is told in a sentence.
    others = (
        c for c in cells if c.role != "candidate" and not c.control and (views.has_value(c) or c.blocking)
    )
    systems = grouped(others, views.system_of)
    names = sorted(systems, key=lambda name: len(systems[name]) <= _SHORT_LIST)
    split = sum(len(group) > _SHORT_LIST for group in systems.values())
    tables = []
    for alike in (names[:split], names[split:]):
        for start in range(0, len(alike), _SYSTEMS_PER_TABLE):
            columns = alike[start : start + _SYSTEMS_PER_TABLE]
            members = [cell for name in columns for cell in systems[name]]
            ordered = (cell for group in views.by_dimension(members).values() for cell in group)
            rows = grouped(ordered, lambda cell: cell.name).values()
            tables.append((columns, [{cell.system: cell for cell in row} for row in rows]))
    return tables
