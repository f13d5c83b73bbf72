"""The other sheets of a workbook, which would be released with the one that was checked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clingate.core.about import warning
from clingate.io.formats import Frame, Source
from clingate.io.guessing import names_patients
from clingate.io.identifying import names_an_identifier
from clingate.io.table import Table, name_key

_ROWS_OF_NOTES = 100
# The header is the first of so many rows that has two cells, since a title has one.
_TITLE_ROWS = 5


def unchecked_sheets(path: Source, table: Table, *, chosen: bool = False) -> tuple[list[str], list[str]]:
    """Tell of the other sheets, as warnings and as faults, by position since a name may be a patient's.

    A hidden sheet is a fault. So is one that may list patients, unless the user has `chosen` among them.
    """
    doubts: list[str] = []
    faults: list[str] = []
    for number, is_hidden, grid in _others(path, table):
        sign = "is hidden" if is_hidden else _lists_patients(grid, table)
        which = f", which {sign}," if sign else ""
        said = f"{number} of the workbook{which} was not checked. Release the table in a file of its own."
        if is_hidden or (sign and not chosen):
            faults.append(f"Sheet {said}")
        else:
            doubts.append(warning(f"sheet {said}"))
    return doubts, faults


def _others(path: Source, table: Table) -> Iterator[tuple[int, bool, Sequence[Sequence[object]]]]:
    """Give each other sheet that is not empty: its position, whether it is hidden, and its rows."""
    if table.sheet is None or isinstance(path, Frame):
        return
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with path.open("rb") as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    for number, sheet in enumerate(workbook.sheets_metadata, start=1):
        is_other = sheet.typ == SheetTypeEnum.WorkSheet and sheet.name != table.sheet
        if is_other and (grid := workbook.get_sheet_by_name(sheet.name).to_python()):
            yield number, sheet.visible != SheetVisibleEnum.Visible, grid


def _lists_patients(grid: Sequence[Sequence[object]], table: Table) -> str:
    """Say what suggests that a sheet lists patients, if anything does."""
    filled = ([str(cell) for cell in row if str(cell).strip()] for row in grid[:_TITLE_ROWS])
    header = next((row for row in filled if len(row) > 1), [*map(str, grid[0])])
    # The first column of a data dictionary is often called Name.
    if any(names_patients(n) or (names_an_identifier(n) and name_key(n) != "name") for n in header):
        return "has a column that is named like an identifier"
    if 2 * sum(map(table.has, header)) > len(table.columns):
        return "has the table's columns"
    is_long = len(grid) > len(table.columns) + min(_ROWS_OF_NOTES, len(table) / 2)
    return "is long enough to list patients" if is_long else ""
