"""Workbooks: xlsx, xlsb, xls and ods."""

from __future__ import annotations

import datetime
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from clingate.core.errors import InputError, suggest
from clingate.data.tables import limits
from clingate.data.tables.body import Row, build_table
from clingate.data.tables.header import ROWS_SAMPLED, find_header, no_header
from clingate.data.tables.spelling import name_key
from clingate.data.tables.table import Table

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
# A spreadsheet keeps 15 digits, so a longer whole number has been rounded.
_EXACT_INTEGERS = 1e15


def read_excel(path: Path, expect: Sequence[str], sheet: str | None) -> Table:
    """The named sheet, or else the only visible one that has the expected columns."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    with path.open("rb") as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    names = _visible_sheets(workbook) if sheet is None else [_find_sheet(path, workbook, sheet)]
    found: list[tuple[int, str, list[Row], int, Iterator[Row]]] = []
    most_rows = 0
    for name in names:
        rows = _rows(workbook.get_sheet_by_name(name))
        sample = list(islice(rows, ROWS_SAMPLED))
        most_rows = max(most_rows, len(sample))
        if header := find_header([row for _, row in sample], expect):
            found.append((header.expected, name, sample, header.index, rows))
    if not found:
        raise no_header(str(path), most_rows)
    most_expected = max(candidate[0] for candidate in found)
    best = [candidate[1:] for candidate in found if candidate[0] == most_expected]
    if len(best) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(repr(one[0]) for one in best)}. "
            "Choose one with --sheet, or with `sheet` in a scenario."
        )
    name, sample, header_at, rows = best[0]
    table = build_table(f"{path}, sheet '{name}'", "row", sample, header_at, rows)
    # Number cells have no decimal mark of their own, so they say nothing about a text such as 1,234.
    table = replace(table, decimal_marks=frozenset())
    return table.noting(f"Read the sheet '{name}'.") if len(workbook.sheet_names) > 1 else table


def _check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_bytes(str(path), sum(member.file_size for member in members), unpacked=True)
        for member in members:
            if not member.filename.startswith("xl/worksheets/"):
                continue
            # The library allocates the whole rectangle up to the last cell, however empty it is.
            with archive.open(member) as stream:
                last = _LAST_CELL.search(stream.read(4096))
            if last:
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last[1])))
                limits.check_shape(str(path), int(last[2]), columns)


def _visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _find_sheet(path: Path, workbook: CalamineWorkbook, sheet: str) -> str:
    if sheet in workbook.sheet_names:
        return sheet
    for name in workbook.sheet_names:
        if name_key(name) == name_key(sheet):
            return name
    raise InputError(f"{path} has no sheet '{sheet}'. {suggest(sheet, workbook.sheet_names)}")


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """The non-empty rows, numbered as the spreadsheet shows them."""
    grid = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards shows its value on every row, but stores it only on the first.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(grid) and left < len(grid[top]):
            for below in grid[top + 1 : bottom + 1]:
                below[left] = grid[top][left]
    for number, values in enumerate(grid, start=1):
        row = [_as_text(value) for value in values]
        if "".join(row).strip():
            yield number, row


def _as_text(value: object) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        if abs(value) >= _EXACT_INTEGERS:
            return f"{value:.14e}"
        return str(int(value) if value == int(value) else value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
