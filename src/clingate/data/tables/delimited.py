"""CSV, TSV and the like."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from clingate.core.errors import InputError
from clingate.data.tables import limits
from clingate.data.tables.body import Row, build_table
from clingate.data.tables.header import ROWS_SAMPLED, find_header, no_header
from clingate.data.tables.table import Table

_SEPARATORS = ",;\t| "
_DECLARED_SEPARATOR = re.compile(rb'"?sep=([,;\t| :])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_USUAL_DECIMAL_MARK = {",": ".", ";": ","}
_SAMPLE_BYTES = 4 * 2**20


def read_delimited(source: str, text: bytes, expect: Sequence[str]) -> Table:
    """A table from UTF-8 text, whose separator is whichever gives the best header."""
    declared = _DECLARED_SEPARATOR.match(text)
    if declared:
        text = text[declared.end() :]
    separators = declared[1].decode() if declared else _SEPARATORS
    separator = max(separators, key=lambda separator: _fit(source, text, separator, expect))
    rows = _rows(source, text, separator)
    sample = list(islice(rows, ROWS_SAMPLED))
    limits.check_shape(source, 0, max((len(row) for _, row in sample), default=0))
    header = find_header([row for _, row in sample], expect)
    if header is None:
        raise no_header(source, len(sample))
    table = build_table(source, "line", sample, header.index, rows)
    return replace(
        table, decimal_marks=table.decimal_marks or frozenset(_USUAL_DECIMAL_MARK.get(separator, ""))
    )


def _fit(source: str, text: bytes, separator: str, expect: Sequence[str]) -> tuple[int, bool, float, int]:
    """How well a separator splits the start of the file. Larger is better."""
    rows: list[list[str]] = []
    with suppress(InputError):
        for _, row in islice(_rows(source, text[:_SAMPLE_BYTES], separator), ROWS_SAMPLED):
            rows.append(row[: limits.MAX_COLUMNS])
    header = find_header(rows, expect)
    if header is None or (len(rows[header.index]) == 1 and not header.expected):
        # Prefer the separator that splits the data, so that whole rows are not taken for one name.
        return 0, False, 0.0, len(rows[len(rows) // 2]) if rows and separator != " " else 0
    width, below = len(rows[header.index]), rows[header.index :]
    regular = sum(len(row) == width for row in below) / len(below)
    return header.expected, separator != " " or regular > 0.9, round(regular, 1), width * (separator != " ")


def _rows(source: str, text: bytes, separator: str) -> Iterator[Row]:
    """The non-empty rows, each with the line on which it starts."""
    lines = io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", errors="replace", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            end = reader.line_num
            if end > start and _swallows_rows(row, separator):
                raise csv.Error
            if row and (row[0].strip() or "".join(row).strip()):
                yield start, row
            start = end + 1
    except csv.Error:
        raise InputError(
            f"{source}, line {start}: a quotation mark is misplaced or never closed, or a cell has over "
            f'{csv.field_size_limit():,} characters. Inside a quoted cell, write a quotation mark as "".'
        ) from None


def _swallows_rows(row: Sequence[str], separator: str) -> bool:
    """Whether a cell of several lines is really whole rows between two stray quotation marks."""
    lines = separator.join(row).splitlines()
    return len(row) > 2 and all(line.count(separator) == len(row) - 1 for line in lines if line)
