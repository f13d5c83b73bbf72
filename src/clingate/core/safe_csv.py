"""Writing CSV that a spreadsheet can open without running users' text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Write these columns of the rows as CSV in which no text is a formula."""
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_inert(row.get(name)) for name in columns] for row in rows)])
    return text.getvalue()


def _inert(value: object) -> object:
    # A spreadsheet runs text that starts like a formula, even in quotes.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
