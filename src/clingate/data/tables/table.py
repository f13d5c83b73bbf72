"""A table as read from any format, before its columns are given a meaning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from clingate.core.errors import InputError, suggest
from clingate.data.tables.column import Column
from clingate.data.tables.places import Mask, Places
from clingate.data.tables.spelling import name_key, tidy


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """Named columns of cells. `notes` say how the file was understood. Its repr shows no data."""

    columns: tuple[str, ...]
    cells: tuple[pa.ChunkedArray, ...]
    places: Places
    notes: tuple[str, ...] = ()
    decimal_marks: frozenset[str] = frozenset()

    @classmethod
    def of_records(cls, source: str, names: Sequence[str], cells: Sequence[pa.ChunkedArray]) -> Table:
        """A table from a format that has typed columns and no lines."""
        rows = len(cells[0]) if cells else 0
        return cls(column_names(names), tuple(cells), Places(source, "row", np.arange(1, rows + 1)))

    def __len__(self) -> int:
        return len(self.places.numbers)

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.columns)

    def find(self, name: str) -> str:
        """The column's name as the file spells it. Case, spaces and underscores do not matter."""
        found = [at for at, column in enumerate(self.columns) if column == name] or [
            at for at, column in enumerate(self.columns) if name_key(column) == name_key(name)
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.places.source}: columns {found[0] + 1} and {found[1] + 1} are both called "
                f"'{name}'. Rename or remove one of them."
            )
        if not found:
            join = (
                " Joins of several ADaM tables are not supported: merge what is needed into one table first."
                if self.has("USUBJID")
                else ""
            )
            raise InputError(
                f"{self.places.source} has no column '{name}'. {suggest(name, self.columns)}{join}"
            )
        return self.columns[found[0]]

    def column(self, name: str) -> Column:
        return self.column_at(self.columns.index(self.find(name)))

    def column_at(self, position: int) -> Column:
        return Column.of(self.columns[position], self.cells[position], self.places, self.decimal_marks)

    def take(self, selected: Mask) -> Table:
        """The selected rows, which keep their places in the file."""
        if selected.all():
            return self
        mask = pa.array(selected)
        cells = tuple(column.filter(mask) for column in self.cells)
        return replace(self, cells=cells, places=self.places.take(selected))

    def noting(self, *notes: str) -> Table:
        return replace(self, notes=(*notes, *self.notes))


def column_names(header: Sequence[str]) -> tuple[str, ...]:
    """Tidy names, with `column 1` and so on for the columns that have none."""
    return tuple(tidy(name) or f"column {at}" for at, name in enumerate(header, start=1))
