"""Turning text in any usual encoding, and its rows from a CSV or a sheet, into a table."""

import codecs
import json
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clingate.core.errors import InputError
from clingate.io.table import MISSING_WORDS, Places, Table, column_names, name_key
from clingate.io.values import decimal_marks_in

# Size limits, far above real use, so that a wrong file is refused before it fills the memory.
MAX_FILE_BYTES = 2 * 2**30
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_COLUMNS = 10_000
MAX_ROWS = 20_000_000
MAX_CELLS = 250_000_000

ROWS_SAMPLED = 200
_ROWS_SEARCHED = 50
_COLUMNS_JUDGED = 60
_CHARACTERS_JUDGED = 200
_VALUE = re.compile(r"[\W_]*\d[\W\d_]*(?:[eET][\W\d_]+Z?)?")
_DATA_WORDS = {"NA", "NaN", "NULL", ".", "yes", "Yes", "no", "No", "True", "TRUE", "False", "FALSE"}
_DIGITS = re.compile(r"\d+")

# A row's number in its file, and its cells.
Row = tuple[int, list[str]]

_CELLS_PER_CHUNK = 200_000
_FOOTER_ROWS = 20
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|count", re.IGNORECASE)
_UNIT = re.compile(r"[-%$€£]*|[(\[].*[)\]]|years|days|min|[km]?g|[cm]?m|°[CF]|mmHg|[^\W\d]{1,4}/(d?[lL]|min)")
_REMARK = re.compile(r"[#`*(=_-].*|(?=.*\s)(?=.*[^\W\d]{2}).*|confidential|end", re.I | re.S)


def build_table(source: str, unit: str, sample: Sequence[Row], header_at: int, rest: Iterable[Row]) -> Table:
    """Make the table whose header is `sample[header_at]`. What is not data is skipped and noted.

    `rest` are the non-empty rows after the sample.
    """
    header_number, header = sample[header_at]
    named = max(at for at, name in enumerate(header, start=1) if name.strip())
    check_shape(source, 0, named)
    for number, row in sample[:header_at]:
        if _is_data_row(row, named):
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
    marks = decimal_marks_in(
        {cell for _, row in first_rows[: _CELLS_PER_CHUNK // len(header)] for cell in row}
    )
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
        """Store the rows that fit. One of another width may only be a total or a remark at the end."""
        pending: list[str] = []
        for number, row in rows:
            if row == self.header:
                self.repeated_header = self.repeated_header or number
            elif len(row) != self.width:
                self.misfits[number] = row
                is_footer = _is_remark(row) or _total_column(row) is not None
                if len(self.misfits) > _FOOTER_ROWS or not is_footer:
                    raise self._ragged()
            elif self.misfits:
                raise self._ragged()
            else:
                pending += row
                self.numbers.append(number)
                if len(pending) >= max(_CELLS_PER_CHUNK, ROWS_SAMPLED * self.width):
                    self._store(pending)
        self._store(pending)

    def finish(self) -> tuple[list[pa.ChunkedArray], Sequence[int]]:
        """The columns, and each row's number in the file."""
        if not self.numbers:
            raise self._ragged() if self.misfits else no_rows(self.source)
        return [pa.chunked_array(chunks) for chunks in self.chunks], self.numbers

    def _store(self, pending: list[str]) -> None:
        check_shape(self.source, len(self.numbers), self.width)
        for at, chunks in enumerate(self.chunks):
            chunks.append(pa.array(pending[at :: self.width], pa.string()))
        pending.clear()

    def _ragged(self) -> InputError:
        number, row = next(iter(self.misfits.items()))
        cause = (
            "more cells than the table has columns. Quote any cell that holds the separator"
            if len(row) > self.width
            else "fewer cells than the table has columns. Check that the file was not cut short, "
            "and that every cell with a line break is quoted"
        )
        return InputError(f"{self.source}, {self.unit} {number}: the row has {cause}.")


def _usual_width(header: Sequence[str], named: int, rows: Sequence[Row]) -> int:
    """Cells per row, which differs from the header's if only one of them ends in a separator."""
    widths = Counter(len(row) for _, row in rows if len(row) >= named)
    return max(widths, key=lambda width: (widths[width], width == len(header)), default=len(header))


def _has_text(column: pa.ChunkedArray) -> bool:
    return bool(pc.max(pc.utf8_length(pc.utf8_trim_whitespace(column))).as_py())


def _is_remark(row: Sequence[str]) -> bool:
    return _filled_cells(row) == 1 and _REMARK.fullmatch(row[0].strip()) is not None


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


@dataclass(frozen=True)
class Header:
    """The header's position in the sampled rows, and how many of the expected names it has."""

    index: int
    expected: int


def find_header(rows: Sequence[Sequence[str]], expect: Sequence[str]) -> Header | None:
    """Find the row of column names below any titles, without mistaking a patient's row for it."""
    if not rows:
        return None
    filled = [_filled_cells(row) for row in rows]
    wanted = {name_key(name) for name in expect}
    expected_in_row = [
        wanted.intersection(map(name_key, row if wanted else ())) for row in rows[:_ROWS_SEARCHED]
    ]
    # A name such as `1` is also a value, so alone it proves nothing.
    hits = [len(names) if not all(map(_is_value, names)) else 0 for names in expected_in_row]
    best = max(range(len(hits)), key=lambda index: (hits[index], filled[index]))
    if hits[best] >= 2 or (hits[best] and _stands_out(rows[best], rows[best + 1 :])):
        return Header(best, hits[best])
    usual = sorted(filled)[len(filled) // 2]
    for index, row in enumerate(rows[:_ROWS_SEARCHED]):
        # One name may be absent: pandas and R leave the index without one.
        if filled[index] >= max(usual - 1, min(usual, 2)) and _stands_out(row, rows[index + 1 :]):
            below = rows[index + 1 : index + 2]
            # Group names above the real names leave gaps, or repeat.
            if below and _names_in(below[0]) > _names_in(row) and _stands_out(below[0], rows[index + 2 :]):
                return Header(index + 1, 0)
            return Header(index, 0)
        if filled[index] >= max(usual, 3):
            break
    return Header(best, 1) if hits[best] == len(wanted) == 1 else None


def _stands_out(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row is unlike the rows below it, column by column."""
    below = [other for other in below if other != row]
    unlike = alike = 0
    for at, text in enumerate(row[:_COLUMNS_JUDGED]):
        cell = text[:_CHARACTERS_JUDGED].strip().casefold()
        others = [other[at][:_CHARACTERS_JUDGED].strip().casefold() for other in below if at < len(other)]
        others = [other for other in others if other not in MISSING_WORDS]
        if _is_value(cell) or text.strip() in _DATA_WORDS:
            alike += 1
            continue
        if cell in MISSING_WORDS or not others:
            continue
        if _is_unsplit(cell, others):
            alike += 1
            continue
        shapes = {_DIGITS.sub("0", other) for other in set(others)}
        if _DIGITS.sub("0", cell) in shapes:
            alike += 1
        elif 2 * sum(map(_is_value, others)) > len(others):
            unlike += 2
        elif 4 * len(shapes) <= len(others):
            unlike += 1
    return unlike >= max(2, 3 * alike)


def _is_data_row(row: Sequence[str], width: int) -> bool:
    """Whether a row outside the table is too full, and too numeric, to be a title."""
    return _filled_cells(row) >= max(width, 3) and sum(_is_value(cell.strip()) for cell in row) >= 2


def _filled_cells(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _names_in(row: Sequence[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _is_unsplit(cell: str, others: Sequence[str]) -> bool:
    """Whether a column seems to be several, cut at the wrong separator."""
    separators = ",;\t| " if _DIGITS.search(cell) else ",;\t|"
    return any(mark in cell and all(mark in other for other in others) for mark in separators)


def no_header(source: str, rows: int) -> InputError:
    """The error for a file in whose first `rows` no header was found."""
    if rows < 2:
        return no_rows(source)
    return InputError(
        f"{source}: no row of column names was found in the first {_ROWS_SEARCHED} rows. Put the names "
        "directly above the data, and separate columns by commas, semicolons or tabs."
    )


def no_rows(source: str) -> InputError:
    """The error for a file without data."""
    return InputError(f"{source} has no rows of data. Check that the export finished.")


def check_bytes(source: str, size: int, *, unpacked: bool = False) -> None:
    """Refuse a file that is past the limit on size, as it is or `unpacked`."""
    limit = MAX_UNPACKED_BYTES if unpacked else MAX_FILE_BYTES
    if size > limit:
        raise _too_large(source, f"{limit / 2**30:g} GiB{' once decompressed' if unpacked else ''}")


def check_shape(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit on columns, rows or cells."""
    for size, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise _too_large(source, f"{limit:,} {unit}")


def _too_large(source: str, limit: str) -> InputError:
    return InputError(
        f"{source} is past the limit of {limit}. Save only the rows and columns that are needed."
    )


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("clingate.cp1252", _as_cp1252)


def to_utf8(source: str, data: bytes) -> tuple[bytes, tuple[str, ...]]:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252 to UTF-8, with a note if it was the last."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding, "clingate.cp1252").encode()
    except UnicodeError:
        raise InputError(
            f"{source} is not a table or text in a known format and encoding, or it is cut short. "
            "Save it as UTF-8 text, such as CSV."
        ) from None
    note = "The file is not UTF-8 and was read as cp1252. If names look wrong, save it as UTF-8."
    notes = (note,) if encoding.startswith("utf-8") and not data.endswith(text) else ()
    # Joined files keep their byte-order marks; old exports pad with NUL and end with Ctrl-Z.
    return text.replace(codecs.BOM_UTF8, b"").replace(b"\0", b"").rstrip(b"\x1a"), notes
