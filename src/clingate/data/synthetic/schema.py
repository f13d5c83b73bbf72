"""What each column of the training table is, and reading other tables in its terms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from clingate.data.synthetic.dates import dates
from clingate.data.tables import Column, Table
from clingate.data.tables.categories import Texts, categories
from clingate.data.tables.numbers import Reading, numbers
from clingate.data.tables.outcome import binary_outcome
from clingate.data.tables.selection import frame_of
from clingate.data.tables.spelling import MISSING_WORDS, value_key

Kind = Literal["number", "date", "category", "outcome"]

_DECIMAL = re.compile(r"[-+]?\d{1,15}(?:[.,]\d+)?")
_FLAGS = {"y": "1", "n": "0"}
_FEW_LEVELS = 50


@dataclass(frozen=True, repr=False, eq=False)
class Schema:
    """`spellings` gives, for each category, the training table's spelling of each level."""

    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Mapping[str | None, str]]
    event: str | None = None

    @classmethod
    def of(cls, train: Table, kinds: Mapping[str, Kind], event: str | None = None) -> Schema:
        def spellings(name: str) -> dict[str | None, str]:
            levels = sorted(set(categories(train.column(name))) - {None})
            return {key: level for level in levels if (key := _level_key(level)) is not None}

        return cls(kinds, {name: spellings(name) for name in kinds if kinds[name] == "category"}, event)

    @property
    def label(self) -> str | None:
        return next((name for name, kind in self.kinds.items() if kind == "outcome"), None)

    def read(self, table: Table) -> pd.DataFrame:
        """Numbers and dates as floats; categories as text; the outcome as the text 0 or 1."""
        return frame_of({name: self._values(name, table.column(name)) for name in self.kinds}, len(table))

    def _values(self, name: str, column: Column) -> NDArray[Any]:
        match self.kinds[name]:
            case "number":
                return _numbers_or_flags(column)
            case "date":
                return dates(column)
            case "category":
                return _levels(column, self.spellings[name])
            case "outcome":
                outcome = np.nan_to_num(binary_outcome(column, self.event), nan=2).astype(int)
                return np.take(np.array(["0", "1", None], dtype=object), outcome)


def table_of(frame: pd.DataFrame, source: str) -> Table:
    """A frame as if it had been read from a file."""

    def cells(column: pd.Series) -> pa.ChunkedArray:
        if column.dtype == object:
            column = column.astype(str).astype(object).where(column.notna(), None)
        found = pa.array(column, from_pandas=True)
        return found if isinstance(found, pa.ChunkedArray) else pa.chunked_array([found])

    return Table.of_records(source, list(map(str, frame.columns)), [cells(each) for _, each in frame.items()])


def is_discrete(column: pd.Series) -> bool:
    return not pd.api.types.is_float_dtype(column)


def _level_key(value: str) -> str | None:
    key = value_key(value)
    if key in MISSING_WORDS:
        return None
    key = _FLAGS.get(key, key)
    # A spreadsheet drops the zeros of the codes 007 and 250.10.
    return repr(float(key.replace(",", "."))) if _DECIMAL.fullmatch(key) else key


def _levels(column: Column, spellings: Mapping[str | None, str]) -> Texts:
    keys = [_level_key(value) for value in column.values.to_pylist()]
    counts = column.counts()
    new = counts[[key is not None and key not in spellings for key in keys]].sum()
    if len(spellings) <= _FEW_LEVELS and 2 * new > counts[[key is not None for key in keys]].sum():
        raise column.error(
            "most of its values do not occur in the training table, so no copy could be recognised. "
            "Code it as the training table does, or leave the column out."
        )
    return np.array([spellings.get(key, key) for key in keys], dtype=object)[column.codes]


def _numbers_or_flags(column: Column) -> NDArray[np.float64]:
    if Reading.of(column.values).unreadable.any():
        keys = [_level_key(value) for value in column.values.to_pylist()]
        if set(keys) <= {"0.0", "1.0", None}:
            return np.array([float(key or "nan") for key in keys])[column.codes]
    return numbers(column)
