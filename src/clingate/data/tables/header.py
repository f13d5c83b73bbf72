"""Finding the row of column names below any titles, without mistaking a patient's row for it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from clingate.core.errors import InputError
from clingate.data.tables.spelling import MISSING_WORDS, name_key

ROWS_SAMPLED = 200
_ROWS_SEARCHED = 50
_COLUMNS_JUDGED = 60
_VALUE = re.compile(r"[\W\d_]*\d[\W\d_]*(?:[eET][\W\d_]+Z?)?")
_DATA_WORDS = {"NA", "NaN", "NULL", ".", "yes", "Yes", "no", "No", "True", "TRUE", "False", "FALSE"}
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class Header:
    """The header's position in the sampled rows, and how many of the expected names it has."""

    index: int
    expected: int


def find_header(rows: Sequence[Sequence[str]], expect: Sequence[str]) -> Header | None:
    """The header among the first non-empty rows of a file, if there is one."""
    if not rows:
        return None
    filled = [filled_cells(row) for row in rows]
    wanted = {name_key(name) for name in expect}
    found = [wanted.intersection(map(name_key, row)) for row in rows[:_ROWS_SEARCHED]]
    # A name such as `1` is also a value, so alone it proves nothing.
    hits = [len(names) if not all(map(_is_value, names)) else 0 for names in found]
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


def no_header(source: str, rows: int) -> InputError:
    if rows < 2:
        return no_rows(source)
    return InputError(
        f"{source}: no row of column names was found in the first {_ROWS_SEARCHED} rows. Put the names "
        "directly above the data, and separate columns by commas, semicolons or tabs."
    )


def no_rows(source: str) -> InputError:
    return InputError(f"{source} has no rows of data. Check that the export finished.")


def filled_cells(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def is_data_row(row: Sequence[str], width: int) -> bool:
    """Whether a row outside the table is too full, and too numeric, to be a title."""
    return filled_cells(row) >= max(width, 3) and sum(_is_value(cell.strip()) for cell in row) >= 2


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell) is not None


def _names_in(row: Sequence[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _is_unsplit(cell: str, others: Sequence[str]) -> bool:
    """Whether a column seems to be several, cut at the wrong separator."""
    separators = ",;\t| " if _DIGITS.search(cell) else ",;\t|"
    return any(mark in cell and all(mark in other for other in others) for mark in separators)


def _stands_out(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the row is unlike the rows below it, column by column."""
    below = [other for other in below if other != row]
    unlike = alike = 0
    for at, text in enumerate(row[:_COLUMNS_JUDGED]):
        cell = text.strip().casefold()
        others = [other[at].strip().casefold() for other in below if at < len(other)]
        others = [other for other in others if other not in MISSING_WORDS]
        if _is_value(cell) or text.strip() in _DATA_WORDS:
            alike += 1
            continue
        if cell in MISSING_WORDS or not others:
            continue
        shapes = {_DIGITS.sub("0", other) for other in others}
        if _DIGITS.sub("0", cell) in shapes or _is_unsplit(cell, others):
            alike += 1
        elif 2 * sum(map(_is_value, others)) > len(others):
            unlike += 2
        elif 4 * len(shapes) <= len(others):
            unlike += 1
    return unlike >= max(2, 3 * alike)
