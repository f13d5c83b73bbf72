"""Rows of text, from a CSV or a sheet, turned into a table: what is not data is skipped and noted."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clingate.core.errors import InputError
from clingate.data.tables import limits
from clingate.data.tables.header import filled_cells, is_data_row, no_rows
from clingate.data.tables.numbers import decimal_marks_in
from clingate.data.tables.places import Places
from clingate.data.tables.table import Table, column_names

# A row's number in its file, and its cells.
Row = tuple[int, list[str]]

_CELLS_PER_CHUNK = 200_000
_FOOTER_ROWS = 20
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|count", re.IGNORECASE)
_UNIT = re.compile(r"[-%$€£]*|[(\[].*[)\]]|years|days|min|[km]?g|[cm]?m|°[CF]|mmHg|[^\W\d]{1,4}/(d?[lL]|min)")
_REMARK = re.compile(r"[#`*(=_-].*|.*[^\W\d]{2}.*\s.*|.*\s.*[^\W\d]{2}.*|confidential|end", re.I | re.S)


def build_table(source: str, unit: str, sample: Sequence[Row], header_at: int, rest: Iterable[Row]) -> Table:
    """The table whose header is `sample[header_at]`. `rest` are the non-empty rows after the sample."""
    header_number, header = sample[header_at]
    named = max(at for at, name in enumerate(header, start=1) if name.strip())
    limits.check_shape(source, 0, named)
    for number, row in sample[:header_at]:
        if is_data_row(row, named):
            raise InputError(
                f"{source}, {unit} {number}: there is data above the column names on {unit} "
                f"{header_number}. Move the names to the top."
            )
    notes = [f"Skipped what is above the column names on {unit} {header_number}."] if header_at else []
    first_rows = sample[header_at + 1 :]
    if first_rows and all(_UNIT.fullmatch(cell.strip()) for cell in first_rows[0][1]):
        notes.append(f"Skipped the units on {unit} {first_rows[0][0]}.")
        first_rows = first_rows[1:]
    body = _Body(source, unit, header, _usual_width(header, named, first_rows))
    body.collect(chain(first_rows, rest))
    cells, numbers = body.finish()

    if body.repeated_header:
        notes.append(f"Skipped repeats of the column names, the first on {unit} {body.repeated_header}.")
    places = Places(source, unit, np.array(numbers, dtype=np.int64))
    names = [*header, *[""] * len(cells)]
    used = [at for at, column in enumerate(cells) if names[at].strip() or _has_text(column)]
    if used[-1] >= len(header):
        raise InputError(
            f"{source}, {unit} {header_number}: the rows have more cells than there are column names. "
            "Name every column (in R, write with row.names = FALSE), and quote cells that hold the separator."
        )
    all_names = column_names(header)
    marks = decimal_marks_in({cell for _, row in first_rows for cell in row})
    table = Table(tuple(all_names[at] for at in used), tuple(cells[at] for at in used), places, (), marks)

    rows = _rows_above_footer(table)
    footer = min([*numbers[rows:], *body.misfits], default=None)
    if footer is not None:
        notes.append(f"Skipped the totals or remarks below the table, from {unit} {footer}.")
    return table.take(np.arange(len(table)) < rows).noting(*notes)


class _Body:
    """Gathers rows into Arrow columns a chunk at a time, so that Python strings never pile up."""

    def __init__(self, source: str, unit: str, header: list[str], width: int) -> None:
        self.source, self.unit, self.header, self.width = source, unit, header, width
        self.chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        self.numbers = array("q")
        self.misfits: dict[int, list[str]] = {}
        self.repeated_header = 0

    def collect(self, rows: Iterable[Row]) -> None:
        pending: list[str] = []
        for number, row in rows:
            if row == self.header:
                self.repeated_header = self.repeated_header or number
            elif len(row) != self.width:
                self.misfits[number] = row
                if len(self.misfits) > _FOOTER_ROWS or not (
                    _is_remark(row) or _total_column(row) is not None
                ):
                    raise self._ragged()
            elif self.misfits:
                raise self._ragged()
            else:
                pending += row
                self.numbers.append(number)
                if len(pending) >= _CELLS_PER_CHUNK:
                    self._store(pending)
        self._store(pending)

    def finish(self) -> tuple[list[pa.ChunkedArray], Sequence[int]]:
        if not self.numbers:
            raise self._ragged() if self.misfits else no_rows(self.source)
        return [pa.chunked_array(chunks) for chunks in self.chunks], self.numbers

    def _store(self, pending: list[str]) -> None:
        limits.check_shape(self.source, len(self.numbers), self.width)
        for at, chunks in enumerate(self.chunks):
            chunks.append(pa.array(pending[at :: self.width], pa.string()))
        pending.clear()

    def _ragged(self) -> InputError:
        number, row = next(iter(self.misfits.items()))
        cause = (
            "more cells than the table has columns. Quote any cell that holds the separator"
            if len(row) > self.width
            else "fewer cells than the table has columns. Complete or remove it, and check that the "
            "file was not cut short"
        )
        return InputError(f"{self.source}, {self.unit} {number}: the row has {cause}.")


def _usual_width(header: Sequence[str], named: int, rows: Sequence[Row]) -> int:
    """Cells per row, which differs from the header's if only one of them ends in a separator."""
    widths = Counter(len(row) for _, row in rows if len(row) >= named)
    return max(widths, key=lambda width: (widths[width], width == len(header)), default=len(header))


def _has_text(column: pa.ChunkedArray) -> bool:
    return bool(pc.max(pc.utf8_length(pc.utf8_trim_whitespace(column))).as_py())


def _is_remark(row: Sequence[str]) -> bool:
    return filled_cells(row) == 1 and _REMARK.fullmatch(row[0].strip()) is not None


def _total_column(row: Sequence[str]) -> int | None:
    """Where the row says Total or the like, if that is its only word."""
    words = [at for at, cell in enumerate(row) if any(map(str.isalpha, cell))]
    return words[0] if len(words) == 1 and _TOTAL.fullmatch(row[words[0]].strip(" :")) else None


def _rows_above_footer(table: Table) -> int:
    rows = len(table)
    while rows > max(1, len(table) - _FOOTER_ROWS):
        row = [column[rows - 1].as_py() for column in table.cells]
        at = _total_column(row)
        # `Total` may be a level, as in a kind of hip replacement; then other rows have it too.
        is_total = at is not None and pc.index(table.cells[at], row[at]).as_py() == rows - 1
        if not (is_total or (len(row) > 1 and _is_remark(row))):
            break
        rows -= 1
    return rows
