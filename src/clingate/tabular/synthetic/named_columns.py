"""Reading the columns that an analysis or a rule names, whether or not they are otherwise compared."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clingate.core.errors import option
from clingate.io.clinical import holds_codes, is_mostly_numeric, measurements
from clingate.io.dates import holds_dates, seconds_since_1970
from clingate.io.table import MISSING_WORDS, Column, value_key
from clingate.io.values import Reading, Texts

ColumnKind = Literal["number", "date", "text"]
_DAY = 86_400
_FLAGS = {"y": "1", "n": "0"}
# An arm or a therapy may well be called "none".
_MISSING = MISSING_WORDS - {"none"}


def kind_of(column: Column) -> ColumnKind:
    """Say what a column of the real table holds. The synthetic one is then read in the same way."""
    if column.is_category:
        return "text"
    if holds_dates(column):
        return "date"
    is_empty = Reading.of(column.values).missing.all()
    return "number" if is_empty or (is_mostly_numeric(column) and not holds_codes(column)) else "text"


def level_key(text: str) -> str | None:
    """Give what the spellings of one level have in common, or None for a missing value."""
    key = value_key(text)
    return None if key in _MISSING else _FLAGS.get(key, key)


def level_keys(column: Column) -> Texts:
    """Give each row's `level_key`."""
    return np.array([level_key(value) for value in column.values.to_pylist()], dtype=object)[column.codes]


def values_of(column: Column, kind: ColumnKind) -> NDArray[Any]:
    """Read numbers as floats, dates as days since 1970 with their time of day, and text as its keys."""
    remedy = f"If the column holds codes, give it as {option('--category')}."
    if kind == "date":
        return seconds_since_1970(column, remedy, utc=True) / _DAY
    if kind == "text":
        return level_keys(column)
    if Reading.of(column.values).unreadable.any() and set(keys := level_keys(column)) <= {"0", "1", None}:
        return keys.astype(float)
    return measurements(column, remedy)
