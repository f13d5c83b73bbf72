"""What each column of the training table is, and which rows of several tables are the same."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy import special

from clingate.core.errors import option
from clingate.io.clinical import measurements
from clingate.io.dates import seconds_since_1970
from clingate.io.outcome import binary_outcome
from clingate.io.selection import frame_of
from clingate.io.table import MISSING_WORDS, Column, Table, matches, value_key
from clingate.io.values import Reading, Texts, categories
from clingate.tabular.overlap import cell_codes, is_discrete, pattern_of_row, repeats_rows

_DAY = 86_400
# The expected number of real rows with such values, were the columns independent.
_RARE = 0.05

Kind = Literal["number", "date", "category", "outcome"]

_DECIMAL = re.compile(r"[-+]?\d{1,15}(?:[.,]\d+)?")
_FLAGS = {"y": "1", "n": "0"}
_FEW_LEVELS = 50
_RECODED = 0.001


@dataclass(frozen=True, repr=False, eq=False)
class Schema:
    """The kind of each column, and for a category the training table's `spellings` of its levels.

    Days are those of the local clock, but for the columns `in_utc`. `novelty` has a category's number of
    levels that occur once, and of filled rows, whose ratio is the chance that another patient's level is new.
    """

    kinds: Mapping[str, Kind]
    spellings: Mapping[str, Mapping[str | None, str]]
    event: str | None = None
    in_utc: frozenset[str] = frozenset()
    novelty: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, train: Table, kinds: Mapping[str, Kind], event: str | None = None) -> Schema:
        """Take the spellings from the training table."""

        def spellings(name: str) -> dict[str | None, str]:
            levels = sorted(set(categories(train.column(name))) - {None})
            return {key: level for level in levels if (key := _level_key(level)) is not None}

        def novelty(name: str) -> tuple[int, int]:
            counts = (column := train.column(name)).counts()[~Reading.of(column.values).missing]
            return int((counts == 1).sum()), int(counts.sum())

        names = [name for name in kinds if kinds[name] == "category"]
        return cls(kinds, {n: spellings(n) for n in names}, event, novelty={n: novelty(n) for n in names})

    def timed_like(self, train: Table, synthetic: Table) -> Schema:
        """Read each column of times in the way that shows the most copies.

        A copy may have lost its time zone, or been moved to another, so neither way alone finds all.
        """

        def shared(name: str, utc: bool) -> list[int]:
            both = [
                seconds_since_1970(table.column(name), _remedy(), utc=utc) for table in (train, synthetic)
            ]
            known = [moments[~np.isnan(moments)] for moments in both]
            return [
                (Counter(np.floor(known[0] / unit)) & Counter(np.floor(known[1] / unit))).total()
                for unit in (60, _DAY)
            ]

        names = (name for name, kind in self.kinds.items() if kind == "date")
        timed = (
            name for name in names if any(_has_times(table.column(name)) for table in (train, synthetic))
        )
        return replace(self, in_utc=frozenset(n for n in timed if shared(n, True) > shared(n, False)))

    @property
    def label(self) -> str | None:
        """The outcome's column, if there is one."""
        return next((name for name, kind in self.kinds.items() if kind == "outcome"), None)

    def read(self, table: Table) -> pd.DataFrame:
        """Numbers and dates as floats; categories as text; the outcome as the text 0 or 1."""
        return frame_of({name: self._values(name, table.column(name)) for name in self.kinds}, len(table))

    def _values(self, name: str, column: Column) -> NDArray[Any]:
        match self.kinds[name]:
            case "number":
                return _numbers_or_flags(column)
            case "date":
                return dates(column, utc=name in self.in_utc)
            case "category":
                return _levels(column, self.spellings[name], *self.novelty[name])
            case "outcome":
                flags = {"option": option("--event"), "category": option("--category")}
                outcome = np.nan_to_num(binary_outcome(column, self.event, **flags), nan=2).astype(int)
                return np.take(np.array(["0", "1", None], dtype=object), outcome)


def table_of(frame: pd.DataFrame, source: str) -> Table:
    """A frame as if it had been read from a file."""

    def cells(column: pd.Series) -> pa.ChunkedArray:
        if column.dtype == object:
            column = column.astype(str).astype(object).where(column.notna(), None)
        array = pa.array(column, from_pandas=True)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    return Table.of_records(
        source, list(map(str, frame.columns)), [cells(column) for _, column in frame.items()]
    )


def _level_key(value: str) -> str | None:
    key = value_key(value)
    if key in MISSING_WORDS:
        return None
    key = _FLAGS.get(key, key)
    # A spreadsheet drops the zeros of the codes 007 and 250.10.
    return repr(float(key.replace(",", "."))) if _DECIMAL.fullmatch(key) else key


def _levels(column: Column, spellings: Mapping[str | None, str], once: int, rows: int) -> Texts:
    keys = [_level_key(value) for value in column.values.to_pylist()]
    counts = column.counts()
    new = counts[[key is not None and key not in spellings for key in keys]].sum()
    filled = counts[[key is not None for key in keys]].sum()
    is_recoded = 2 * new > filled and more_than_chance(new, once, filled, rows, _RECODED)
    if len(spellings) <= _FEW_LEVELS and is_recoded:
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
    return measurements(column, _remedy())


def _remedy() -> str:
    return (
        f"Compare the column as text with {option('--category')}, or leave it out with {option('--exclude')}."
    )


def _has_times(column: Column) -> bool:
    return bool(matches(column.values, ".*:.*").any())


def dates(column: Column, *, utc: bool = False) -> NDArray[np.float64]:
    """Read dates as whole days since 1970, by the local clock or in UTC, or NaN where missing."""
    return np.floor(seconds_since_1970(column, _remedy(), utc=utc) / _DAY)


def patterns(tables: Sequence[pd.DataFrame]) -> list[NDArray[np.intp]]:
    """A number for each row of each table, shared by equal rows.

    Numbers are compared to the decimals that the last table has, and in single precision, since
    a copy may have been saved in either way.
    """
    return np.split(pattern_of_row(cell_codes(tables)), np.cumsum([len(table) for table in tables[:-1]]))


def treated_like(real: pd.DataFrame, synthetic: pd.DataFrame) -> pd.DataFrame:
    """The real rows with the same columns blanked and the same gaps filled, as a copy of them may have."""
    blanked = [name for name, column in synthetic.items() if column.nunique(dropna=False) == 1]
    if 2 * len(blanked) >= synthetic.shape[1]:
        blanked = []
    changed = {}
    for name, column in synthetic.items():
        if name in blanked:
            changed[str(name)] = pd.Series(column.iloc[0], real.index, column.dtype)
        elif real[name].hasnans and not column.hasnans:
            counts = column.value_counts()
            usual = counts.index[0] if is_discrete(column) or counts.iloc[0] > 1 else column.median()
            changed[str(name)] = real[name].where(real[name].notna(), usual)
    return real.assign(**changed)


def matches_but_for_a_column(
    train: pd.DataFrame, holdout: pd.DataFrame, synthetic: pd.DataFrame
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which synthetic rows equal a row of each real table in all columns but one, and in rare values."""
    cells, real = cell_codes([train, holdout, synthetic]), len(train) + len(holdout)
    generator = np.random.default_rng(0)
    # Sums of random numbers, so that leaving a column out is a subtraction.
    hashes = [generator.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes] for codes in cells]
    counts = [np.bincount(codes[:real], minlength=codes.max() + 1)[codes[real:]] for codes in cells]
    log_shares = [np.log(np.maximum(count, 1) / real) for count in counts]
    whole, log_chance = np.sum(hashes, axis=0), np.sum(log_shares, axis=0) + np.log(real)
    matched = np.zeros((2, len(synthetic)), dtype=bool)
    for of_column, log_share in zip(hashes, log_shares, strict=True):
        *tables, generated = np.split(whole - of_column, [len(train), real])
        rare = log_chance - log_share < np.log(_RARE)
        matched |= np.array([np.isin(generated, table) for table in tables]) & rare
    return matched[0], matched[1]


def more_than_chance(in_train: int, in_holdout: int, train: int, holdout: int, alpha: float) -> bool:
    """Whether so many matches with the training rows are too many, beside those with the holdout."""
    return in_train > 0 and bool(
        special.bdtrc(in_train - 1, in_train + in_holdout, train / (train + holdout)) < alpha
    )


def overlaps(train: pd.DataFrame, holdout: pd.DataFrame) -> bool:
    """Whether the tables are the same, or share more rows than two samples of different patients would."""
    seen, unseen = patterns([train, holdout])
    return np.array_equal(np.sort(seen), np.sort(unseen)) or repeats_rows(train, holdout)
