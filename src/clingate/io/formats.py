"""The one reader of users' tables. Its messages give a place and a cause, and never quote a cell."""

from __future__ import annotations

import csv
import datetime
import gzip
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from clingate.core.errors import InputError, option, suggest
from clingate.core.files import file_digest
from clingate.io import rows
from clingate.io.rows import Row
from clingate.io.statistical import read_statistical, statistical_format
from clingate.io.table import Places, Table, column_names, name_key

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_SEPARATORS = ",;\t| "
_DECLARED_SEPARATOR = re.compile(rb'"?sep=([,;\t| :])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_USUAL_DECIMAL_MARK = {",": ".", ";": ","}
_SAMPLE_BYTES = 4 * 2**20
# R's write.table starts each row with its quoted number, and gives that column no name.
_R_ROW_NAMES = re.compile(rb'"[^\n]*"\r?\n"\d+"')

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')
# A spreadsheet keeps 15 digits, so a longer whole number has been rounded.
_EXACT_INTEGERS = 1e15

_JSON_ADVICE = 'Write one object on each line, such as {"id": "a", "risk": 0.2}.'

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    b"**COMPRESSED**": "a SAS CPORT file",
    b"%PDF": "a PDF",
    b"<!doctype html": "a web page",
    b"<!DOCTYPE html": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"version https://git-lfs": "a Git LFS pointer",
}
_CHUNK_BYTES = 16 * 2**20


@dataclass(frozen=True, repr=False, eq=False)
class Frame:
    """A DataFrame in the place of a file. `argument` tells it from the others of the same call."""

    data: pd.DataFrame
    argument: str = ""

    @property
    def name(self) -> str:
        """What a report calls it, where it would give a file's name."""
        return f"DataFrame ({self.argument})" if self.argument else "DataFrame"

    def __str__(self) -> str:
        return f"the {self.name}"

    def columns(self) -> Iterator[tuple[str, pd.Series]]:
        """The named levels of the index, unless a column has the name, and then the columns."""
        for level, name in enumerate(self.data.index.names):
            if name is not None and name not in self.data.columns:
                yield str(name), pd.Series(self.data.index.get_level_values(level))
        yield from ((str(name), column) for name, column in self.data.items())

    @cached_property
    def table(self) -> Table:
        """The table that the DataFrame would be if it were saved and read."""
        rows.check_shape(str(self), *self.data.shape)
        columns = list(self.columns())
        names = [name for name, _ in columns]
        return Table.of_records(str(self), names, [_arrow_cells(column) for _, column in columns])


Source = Path | Frame


def read_table(
    path: Source, *, expect: Sequence[str] = (), sheet: str | None = None, nested_numbers: bool = False
) -> Table:
    """Read a DataFrame or a file, whose format is told from its content since extensions are often wrong.

    `expect` are names that the caller will ask for; they help to find the header and the sheet.
    Numbers inside a JSON file's lists and objects are quoted, unless `nested_numbers` keeps them as written.
    """
    if isinstance(path, Frame):
        if sheet is not None:
            raise _no_sheets(path)
        if not len(path.table):
            raise InputError(f"{path} has no rows.")
        return path.table
    head = _head(path)
    kind, read = _reader(path, head, expect, sheet, nested_numbers)
    if sheet is not None and not head.startswith(_WORKBOOKS):
        raise _no_sheets(path)
    try:
        table = read()
    except (InputError, MemoryError, ImportError):
        raise
    except Exception:
        # The libraries' messages quote cells.
        raise InputError(
            f"{path} could not be read as {kind}. It may be cut short, damaged or locked by a password: "
            "copy or export it again."
        ) from None
    if not len(table):
        raise rows.no_rows(table.places.source)
    return table


def source_digest(source: Source) -> str:
    """The SHA-256 of a file, or of a DataFrame's names and cells."""
    if isinstance(source, Path):
        return file_digest(source)
    content = pa.table(list(source.table.cells), names=list(source.table.columns)).combine_chunks()
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, content.schema) as stream:
        stream.write_table(content)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def same_source(first: Source, second: Source) -> bool:
    """Whether two sources are one file, or one DataFrame."""
    if isinstance(first, Frame) and isinstance(second, Frame):
        return first.data is second.data
    return isinstance(first, Path) and isinstance(second, Path) and first.samefile(second)


def _no_sheets(source: Source) -> InputError:
    return InputError(f"{source} is not a workbook, so it has no sheets. Do not name one.")


def _head(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the file that holds the table.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the table to a file first.")
        rows.check_bytes(str(path), path.stat().st_size)
        with path.open("rb") as stream:
            return stream.read(64)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened: {error.strerror}. Check its permissions, or close it elsewhere."
        ) from None


def _reader(
    path: Path, head: bytes, expect: Sequence[str], sheet: str | None, nested_numbers: bool
) -> tuple[str, Callable[[], Table]]:
    if head.startswith(_WORKBOOKS):
        return "a workbook", partial(_read_workbook, path, expect, sheet)
    if head.startswith(_PARQUET) and not head[4:5].decode("latin-1").isprintable():
        return "Parquet", partial(_read_parquet, path)
    if statistical := statistical_format(head):
        return statistical, partial(read_statistical, path, statistical)
    for start, name in _OTHER_FORMATS.items():
        if head.lstrip().startswith(start):
            raise InputError(f"{path} is {name}, not a table that clingate reads. Export the table as CSV.")
    if head.startswith(_GZIP):
        return "gzipped text", lambda: _read_text(str(path), _gunzip(path), expect, nested_numbers)
    return "text", lambda: _read_text(str(path), path.read_bytes(), expect, nested_numbers)


def _gunzip(path: Path) -> bytes:
    # Measuring first costs a second pass, but a file past the limit then takes no memory.
    with gzip.open(path) as stream:
        size = 0
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            rows.check_bytes(str(path), size, unpacked=True)
        stream.rewind()
        data = stream.read()
    if data.startswith((_GZIP, _PARQUET + b"\x15", *_WORKBOOKS)) or statistical_format(data[:64]):
        raise InputError(f"{path}: only text is read through gzip. Decompress the file first.")
    return data


def _read_text(source: str, data: bytes, expect: Sequence[str], nested_numbers: bool) -> Table:
    data, notes = rows.to_utf8(source, data)
    is_json = b"".join(data[:256].split()).startswith((b'{"', b"[{", b'["', b"[["))
    is_json = is_json or source.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    read = partial(_read_json, nested_numbers=nested_numbers) if is_json else _read_delimited
    return read(source, data, expect).noting(*notes)


def _read_delimited(source: str, text: bytes, expect: Sequence[str]) -> Table:
    """Read CSV, TSV and the like from UTF-8, with whichever separator gives the best header."""
    declared = _DECLARED_SEPARATOR.match(text)
    if declared:
        text = text[declared.end() :]
    separators = declared[1].decode() if declared else _SEPARATORS
    separator = max(separators, key=lambda separator: _separator_fit(source, text, separator, expect))
    doubtful: list[int] = []
    rest = _delimited_rows(source, text, separator, doubtful)
    sample = list(islice(rest, rows.ROWS_SAMPLED))
    below = [row for _, row in sample[1:]]
    lacks_a_name = any(row[-1] for row in below) and {len(row) - 1 for row in below} == {len(sample[0][1])}
    if lacks_a_name and _R_ROW_NAMES.match(text):
        sample[0][1].insert(0, "")
    rows.check_shape(source, 0, max((len(row) for _, row in sample), default=0))
    header = rows.find_header([row for _, row in sample], expect)
    if header is None:
        raise rows.no_header(source, len(sample))
    table = rows.build_table(source, "line", sample, header.index, rest)
    if doubtful:
        table = table.noting(
            f"A quoted cell on line {doubtful[0]} spans several lines, which were read as one row."
        )
    usual_marks = frozenset(_USUAL_DECIMAL_MARK.get(separator, ""))
    return replace(table, decimal_marks=table.decimal_marks or usual_marks)


def _separator_fit(
    source: str, text: bytes, separator: str, expect: Sequence[str]
) -> tuple[int, bool, float, int]:
    """How well a separator splits the start of the file. Larger is better."""
    sample: list[list[str]] = []
    with suppress(InputError):
        for _, row in islice(_delimited_rows(source, text[:_SAMPLE_BYTES], separator, []), rows.ROWS_SAMPLED):
            sample.append(row[: rows.MAX_COLUMNS])
    header = rows.find_header(sample, expect)
    if header is None or (len(sample[header.index]) == 1 and not header.expected):
        # Prefer the separator that splits the data, so that whole rows are not taken for one name.
        return 0, False, 0.0, len(sample[len(sample) // 2]) if sample and separator != " " else 0
    width, below = len(sample[header.index]), sample[header.index :]
    regular = sum(len(row) == width for row in below) / len(below)
    return header.expected, separator != " " or regular > 0.9, round(regular, 1), width * (separator != " ")


def _delimited_rows(source: str, text: bytes, separator: str, doubtful: list[int]) -> Iterator[Row]:
    """The non-empty rows, each with the line on which it starts.

    `doubtful` gains the lines of rows that could be several.
    """
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="replace", newline="")
    split = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    last_line = ""
    reader = split(((last_line := line) for line in lines), strict=True)
    while True:
        start = reader.line_num + 1
        try:
            row = next(reader, None)
        except csv.Error:
            if reader.line_num > start or last_line.count('"') % 2:
                raise InputError(
                    f"{source}, line {start}: a quotation mark is misplaced or never closed. Check that the "
                    'file was not cut short. Inside a quoted cell, a quotation mark is written as "".'
                ) from None
            # Text after a closing mark, as in `"Severe" pain`, can hide no row.
            row = next(split([last_line]))
        if row is None:
            return
        if reader.line_num > start and _looks_like_rows(row, separator):
            doubtful.append(start)
        if row and (row[0].strip() or "".join(row).strip()):
            yield start, row


def _looks_like_rows(row: Sequence[str], separator: str) -> bool:
    """Whether a cell of several lines could be whole rows between two stray quotation marks."""
    lines = separator.join(row).splitlines()
    return len(row) > 2 and all(line.count(separator) == len(row) - 1 for line in lines if line)


def _read_workbook(path: Path, expect: Sequence[str], sheet: str | None) -> Table:
    """Read the named sheet of an xlsx, xlsb, xls or ods file, or the one visible sheet with the columns."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    with path.open("rb") as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    names = _visible_sheets(workbook) if sheet is None else [_find_sheet(path, workbook, sheet)]
    # The sheets with a header, by how many of the expected names it has, and then by name.
    sheets: dict[int, dict[str, tuple[list[Row], int, Iterator[Row]]]] = {}
    most_rows = 0
    for name in names:
        rest = _sheet_rows(workbook.get_sheet_by_name(name))
        sample = list(islice(rest, rows.ROWS_SAMPLED))
        most_rows = max(most_rows, len(sample))
        if header := rows.find_header([row for _, row in sample], expect):
            sheets.setdefault(header.expected, {})[name] = sample, header.index, rest
    if not sheets:
        raise rows.no_header(str(path), most_rows)
    best = sheets[max(sheets)]
    if len(best) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {', '.join(map(repr, best))}. "
            f"Choose one with {option('--sheet')} if the check has it, or with `sheet` in a scenario. "
            "Otherwise, save it as a file of its own."
        )
    name, (sample, header_at, rest) = best.popitem()
    table = rows.build_table(f"{path}, sheet '{name}'", "row", sample, header_at, rest)
    # Number cells have no decimal mark of their own, so they say nothing about a text such as 1,234.
    table = replace(table, decimal_marks=frozenset(), sheet=name)
    return table.noting(f"Read the sheet '{name}'.") if len(workbook.sheet_names) > 1 else table


def _check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not {"[Content_Types].xml", "mimetype"}.intersection(archive.namelist()):
            raise InputError(f"{path} is a zip archive. Unpack it, and give the table that it holds.")
        rows.check_bytes(str(path), sum(member.file_size for member in members), unpacked=True)
        for member in members:
            if not member.filename.startswith("xl/worksheets/"):
                continue
            # The library allocates the whole rectangle up to the last filled cell, however empty it is.
            # The stated size also counts cells that are only formatted, so it can only clear a sheet.
            with archive.open(member) as stream:
                height, width = _extent(_LAST_CELL.findall(stream.read(4096)))
            if width > rows.MAX_COLUMNS or height * width > rows.MAX_CELLS:
                rows.check_shape(str(path), *_extent(_FILLED_CELL.findall(archive.read(member))))


def _extent(cells: Sequence[tuple[bytes, bytes]]) -> tuple[int, int]:
    """The rows and columns from A1 to the last of these cells, each given by its letters and its number."""
    letters = max((letters for letters, _ in cells), key=lambda name: (len(name), name), default=b"")
    width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return max((int(number) for _, number in cells), default=0), width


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


def _sheet_rows(sheet: CalamineSheet) -> Iterator[Row]:
    """The non-empty rows, numbered as the spreadsheet shows them."""
    grid = sheet.to_python(skip_empty_area=False)
    # A cell merged downwards shows its value on every row, but stores it only on the first.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(grid) and left < len(grid[top]):
            for below in grid[top + 1 : bottom + 1]:
                below[left] = grid[top][left]
    for number, values in enumerate(grid, start=1):
        row = [_cell_text(value) for value in values]
        if "".join(row).strip():
            yield number, row


def _cell_text(value: object) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        if abs(value) >= _EXACT_INTEGERS:
            return f"{value:.14e}"
        return str(int(value) if value == int(value) else value)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


class _Numeral(str):
    """A JSON number, as it is written."""

    __slots__ = ()


def _json_values(text: bytes) -> tuple[str, Iterator[tuple[int, object]]]:
    """The items of one array, or else the value on each line, with their numbers and what those count."""
    # Numbers stay as written, so that a long id keeps every digit.
    decoder = json.JSONDecoder(parse_float=_Numeral, parse_int=_Numeral, object_pairs_hook=_without_repeats)

    def decoded(part: bytes) -> object:
        try:
            return decoder.decode(part.decode())
        except (ValueError, RecursionError):
            return None

    if text[:256].lstrip().startswith(b"[") and isinstance(items := decoded(text), list):
        return "item", enumerate(items, start=1)
    lines = enumerate(text.splitlines(), start=1)
    return "line", ((at, decoded(line)) for at, line in lines if line.strip() and not line.startswith(b"```"))


def _read_json(source: str, text: bytes, expect: Sequence[str], nested_numbers: bool) -> Table:
    columns: dict[str, list[str | None]] = {}
    numbers: list[int] = []
    unit, records = _json_values(text)
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f"{source}, {unit} {number}: this is not one JSON object with distinct keys. {_JSON_ADVICE}"
            )
        rows.check_shape(source, len(numbers) + 1, max(len(columns), len(record)))
        for key, value in record.items():
            cells = columns.setdefault(key, [])
            if len(cells) < len(numbers):
                cells += [None] * (len(numbers) - len(cells))
            cells.append(value if isinstance(value, str) else _json_text(value, nested_numbers))
        numbers.append(number)
    if numbers and not _keys_are_names(columns, len(numbers), expect):
        raise InputError(f"{source}: the lines do not share keys that could be column names. {_JSON_ADVICE}")
    arrays = (_texts(cells + [None] * (len(numbers) - len(cells))) for cells in columns.values())
    places = Places(source, unit, np.array(numbers, dtype=np.int64))
    return Table(column_names(list(columns)), tuple(pa.chunked_array([cells]) for cells in arrays), places)


def _texts(cells: list[str | None]) -> pa.Array:
    # JSON allows half of a surrogate pair, as where a note was cut inside an emoji. UTF-8 does not.
    return pa.array([cell and cell.encode(errors="replace") for cell in cells], pa.string())


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


def _as_written(value: object) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{_as_written(key)}: {_as_written(item)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_written, value)) + "]"
    return value if isinstance(value, _Numeral) else json.dumps(value, ensure_ascii=False)


def _json_text(value: object, nested_numbers: bool) -> str | None:
    # Python writes a missing number as NaN, the only value that differs from itself.
    return None if value is None or value != value else (_as_written if nested_numbers else json.dumps)(value)


def _keys_are_names(columns: dict[str, list[str | None]], lines: int, expect: Sequence[str]) -> bool:
    """False for a mapping from id to score, whose keys must not be shown as column names."""
    if set(map(name_key, expect)).intersection(map(name_key, columns)):
        return True
    return lines > 1 and any(2 * (len(cells) - cells.count(None)) > lines for cells in columns.values())


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        file = pq.ParquetFile(stream)
        metadata = file.metadata
        rows.check_shape(str(path), metadata.num_rows, metadata.num_columns)
        unpacked = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
        rows.check_bytes(str(path), unpacked, unpacked=True)
        content = file.read()
    return Table.of_records(str(path), content.column_names, content.columns)


def _arrow_cells(column: pd.Series) -> pa.ChunkedArray:
    """Typed as in Parquet. Mixed values, intervals, periods and durations become text, as in a CSV."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return _arrow_cells(pd.Series(column.cat.categories)).take(pa.array(codes, mask=codes < 0))
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        cells = None
    if cells is None or isinstance(cells.type, pa.BaseExtensionType | pa.DurationType):
        texts = [None if blank else str(value) for value, blank in zip(column, column.isna(), strict=True)]
        cells = pa.array(texts, pa.large_string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
