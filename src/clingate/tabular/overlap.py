"""Telling whether two tables hold the same patients, where ids and values can also coincide by chance."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from clingate.io.guessing import names_patients
from clingate.io.selection import ROW_NUMBER, frame_of
from clingate.io.table import Column, Table, name_key
from clingate.io.values import Reading, categories

_BY_CHANCE = 1e-4
_UNMISTAKABLE = 1e-6
_MOST_DECIMALS = 7
_NUMBERED = re.compile(r"(.*?)(\d{1,12})(?:\.0)?")
# Rows this near in the order of their ids show how often other patients agree, as in sorted or matched data.
_NEIGHBOURS = 25
_MOST_COMPARED = 20_000
# The expected number of other rows with a rare row's values, were the columns independent.
_RARE = 0.01
_MOST_CATEGORIES = 50
_LEAST_COPIES, _SAME_OUTCOME = 20, 0.98

_Codes = NDArray[np.intp]


def likely_patients(table: Table) -> tuple[Column, ...]:
    """Find the columns that are named as patients are, and that have too many values to be categories."""
    places = {name_key(name): at for at, name in enumerate(table.columns) if names_patients(name)}
    columns = map(table.column_at, places.values())
    return tuple(column for column in columns if len(column.values) > _MOST_CATEGORIES)


def ids_in(likely: Sequence[Column], rows: int) -> pd.DataFrame:
    """Read the columns of `likely_patients`. It is slow, and only a split needs it."""
    ids = {
        c.name: np.where(Reading.of(c.values).missing[c.codes], np.array(None), categories(c)) for c in likely
    }
    return frame_of(ids, rows)


def patient_on_both_sides(
    likely: pd.DataFrame, sites: pd.Series | None, in_test: NDArray[np.bool_], *, may_restart: bool
) -> str | None:
    """Name a column of `ids_in` that has a value in both training and test rows, if one does.

    Two sites may use one number for different patients. So may two sides that were numbered apart.
    """
    for name, ids in likely.items():
        sides = (~in_test & ids.notna(), in_test & ids.notna())
        located = ("" if sites is None else sites.fillna("") + "/") + ids.fillna("")
        restarts = may_restart and all(numbers_the_rows(ids[side]) for side in sides)
        if not restarts and located[sides[1]].isin(located[sides[0]]).any():
            return str(name)
    return None


def repeats_rows(train: pd.DataFrame, test: pd.DataFrame) -> bool:
    """Tell whether two tables share more rows than two samples of different patients would."""
    if train.empty or test.empty:
        return False
    cells, rows = cell_codes([train, test]), len(train) + len(test)
    pattern = pattern_of_row(cells)
    in_train, in_test = (np.bincount(part, minlength=rows) for part in np.split(pattern, [len(train)]))

    # Of the rows that occur just twice, chance would put a known share one in each table.
    twice, split = int(np.sum(in_train + in_test == 2)), int(np.sum((in_train == 1) & (in_test == 1)))
    expected = 2 * len(train) * len(test) / (rows * (rows - 1))
    if split and special.bdtrc(split - 1, twice, expected) < _BY_CHANCE:
        return True

    # A single shared row is proof if its values are rare enough, and no such row repeats among the test rows.
    rare = pattern[_log_chance(cells) + np.log(len(train) * len(test)) < np.log(_UNMISTAKABLE)]
    return bool(((in_train[rare] > 0) & (in_test[rare] > 0)).any() and (in_test[rare] <= 1).all())


def splits_copies(inputs: pd.DataFrame, outcomes: NDArray[np.integer], in_test: NDArray[np.bool_]) -> bool:
    """Tell whether copies of a row lie on both sides of a split, as when a table was oversampled first.

    Columns that derive from one another make equal rows look rare, but such rows then differ in outcome.
    """
    cells = cell_codes([inputs])
    pattern = pattern_of_row(cells)
    rows, tested, events = (np.bincount(pattern, weights) for weights in (None, in_test, outcomes))
    rare = np.unique(pattern[_log_chance(cells) + np.log(len(inputs)) < np.log(_RARE)])
    split = rare[(tested[rare] > 0) & (tested[rare] < rows[rare]) & (events[rare] > 0)]
    return len(split) >= _LEAST_COPIES and bool(np.mean(events[split] == rows[split]) >= _SAME_OUTCOME)


def ids_agree(train: pd.DataFrame, test: pd.DataFrame, outcome: Sequence[str]) -> bool:
    """Tell whether the same id has the same values in two tables, more often than other patients have.

    The tables are indexed by id. Whole rows are compared, and the outcome alone. So is each other column,
    unless the ids only number the rows, since two tables can be laid out alike.
    """
    train, test = (table[~table.index.duplicated()] for table in (train, test))
    test = test[test.index.isin(train.index)][:_MOST_COMPARED]
    if test.empty:
        return False
    train = train.iloc[np.lexsort((train.index.to_numpy(dtype=str), train.index.str.len()))]
    partner = train.index.get_indexer(test.index)
    cells = dict(zip(test.columns, cell_codes([train, test]), strict=True))
    records = [pattern_of_row(list(cells.values())), pattern_of_row([cells[name] for name in outcome])]
    if not (train.index[0].startswith(ROW_NUMBER) or numbers_the_rows(train.index)):
        records += [codes for name, codes in cells.items() if name not in outcome]
    chances = (_chance_of_agreeing(codes[: len(train)], codes[len(train) :], partner) for codes in records)
    return min(chances) < _BY_CHANCE / len(records)


def _chance_of_agreeing(train: _Codes, test: _Codes, partner: _Codes) -> float:
    """Give the chance that so many test rows would equal their partners, were those other patients."""
    agreeing = int(np.sum(train[partner] == test))
    at_random = np.bincount(train, minlength=test.max() + 1)[test].mean() / len(train)
    lags = (lag for lag in range(-_NEIGHBOURS, _NEIGHBOURS + 1) if lag % len(train))
    nearby = max((np.mean(train[(partner + lag) % len(train)] == test) for lag in lags), default=1)
    return float(special.bdtrc(agreeing - 1, len(test), max(at_random, nearby)))


def numbers_the_rows(ids: Collection[str]) -> bool:
    """Tell whether ids only count the rows, as 0, 1, 2 do, or P001, P002, P003."""
    parts = [match for value in ids if (match := _NUMBERED.fullmatch(value))]
    if not parts or len(parts) < len(ids) or len({match[1] for match in parts}) > 1:
        return False
    counted = {int(match[2]) for match in parts}
    return min(counted) <= 1 and max(counted) - min(counted) < len(counted)


def _log_chance(cells: Sequence[_Codes]) -> NDArray[np.float64]:
    """Give the log of the chance of each row's recorded values, were the columns independent."""
    shares = (np.where(codes > 0, np.log(np.bincount(codes)[codes] / len(codes)), 0) for codes in cells)
    return np.asarray(sum(shares))


def is_discrete(column: pd.Series) -> bool:
    """Tell whether a column holds levels. Numbers are always floats."""
    return not pd.api.types.is_float_dtype(column)


def cell_codes(tables: Sequence[pd.DataFrame]) -> list[NDArray[np.intp]]:
    """Give each column a code for each row's value, to the last table's precision. Missing is 0."""
    codes = []
    for name, last in tables[-1].items():
        values = np.concatenate([table[name].to_numpy() for table in tables])
        if not is_discrete(last):
            with np.errstate(over="ignore"):
                values = _rounded_like(values, last.to_numpy()).astype(np.float32) + np.float32(0)
        codes.append(pd.factorize(values)[0] + 1)
    return codes


def _rounded_like(values: NDArray[np.float64], model: NDArray[np.float64]) -> NDArray[np.float64]:
    model = model[~pd.isna(model)]
    for decimals in range(_MOST_DECIMALS):
        if np.array_equal(model.round(decimals), model):
            return values.round(decimals)
    return values


def pattern_of_row(cells: Sequence[NDArray[np.intp]]) -> NDArray[np.intp]:
    """Give each row a number that equal rows share."""
    pattern = np.zeros(len(cells[0]), dtype=np.intp)
    for codes in cells:
        pattern, distinct = pd.factorize(pattern * (codes.max() + 1) + codes)
        if len(distinct) == len(pattern):
            break
    return pattern
