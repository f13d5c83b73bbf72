"""Which rows of several tables are the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from clingate.data.synthetic.schema import is_discrete

_MOST_DECIMALS = 7
_BY_CHANCE = 1e-4
_UNMISTAKABLE = 1e-6
# The expected number of real rows with such values, were the columns independent.
_RARE = 0.05


def patterns(tables: Sequence[pd.DataFrame]) -> list[NDArray[np.intp]]:
    """A number for each row of each table, shared by equal rows.

    Numbers are compared to the decimals that the last table has, and in single precision, since
    a copy may have been saved in either way.
    """
    return np.split(_pattern_of_row(_cell_codes(tables)), np.cumsum([len(each) for each in tables[:-1]]))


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
    cells, real = _cell_codes([train, holdout, synthetic]), len(train) + len(holdout)
    generator = np.random.default_rng(0)
    # Sums of random numbers, so that leaving a column out is a subtraction.
    hashes = [generator.integers(2**64, size=codes.max() + 1, dtype=np.uint64)[codes] for codes in cells]
    counts = [np.bincount(codes[:real], minlength=codes.max() + 1)[codes[real:]] for codes in cells]
    log_shares = [np.log(np.maximum(count, 1) / real) for count in counts]
    whole, log_chance = np.sum(hashes, axis=0), np.sum(log_shares, axis=0) + np.log(real)
    found = np.zeros((2, len(synthetic)), dtype=bool)
    for own, log_share in zip(hashes, log_shares, strict=True):
        *tables, made = np.split(whole - own, [len(train), real])
        found |= np.array([np.isin(made, table) for table in tables]) & (
            log_chance - log_share < np.log(_RARE)
        )
    return found[0], found[1]


def more_than_chance(ours: int, theirs: int, train: int, holdout: int, alpha: float) -> bool:
    """Whether so many matches with the training rows are too many, beside those with the holdout."""
    return ours > 0 and bool(special.bdtrc(ours - 1, ours + theirs, train / (train + holdout)) < alpha)


def overlaps(train: pd.DataFrame, holdout: pd.DataFrame) -> bool:
    """Whether the tables share more rows than two samples of different patients would."""
    cells = _cell_codes([train, holdout])
    pattern, rows = _pattern_of_row(cells), len(train) + len(holdout)
    ours, theirs = (np.bincount(part, minlength=rows) for part in np.split(pattern, [len(train)]))
    if np.array_equal(ours, theirs):
        return True

    # Of the rows that occur just twice, chance would put a known share one in each table.
    twice, split = int(np.sum(ours + theirs == 2)), int(np.sum((ours == 1) & (theirs == 1)))
    expected = 2 * len(train) * len(holdout) / (rows * (rows - 1))
    if split and special.bdtrc(split - 1, twice, expected) < _BY_CHANCE:
        return True

    # A single shared row is proof if its values are rare enough, and no such row repeats in the holdout.
    log_chance = sum(np.where(codes > 0, np.log(np.bincount(codes)[codes] / rows), 0) for codes in cells)
    rare = pattern[log_chance + np.log(len(train) * len(holdout)) < np.log(_UNMISTAKABLE)]
    return bool(((ours[rare] > 0) & (theirs[rare] > 0)).any() and (theirs[rare] <= 1).all())


def _cell_codes(tables: Sequence[pd.DataFrame]) -> list[NDArray[np.intp]]:
    """For each column, a code for each row's value. Missing is 0."""
    codes = []
    for name, last in tables[-1].items():
        values = np.concatenate([table[name].to_numpy() for table in tables])
        if not is_discrete(last):
            with np.errstate(over="ignore"):
                values = _rounded_like(values, last.dropna().to_numpy()).astype(np.float32) + np.float32(0)
        codes.append(pd.factorize(values)[0] + 1)
    return codes


def _rounded_like(values: NDArray[np.float64], model: NDArray[np.float64]) -> NDArray[np.float64]:
    for decimals in range(_MOST_DECIMALS):
        if np.array_equal(model.round(decimals), model):
            return values.round(decimals)
    return values


def _pattern_of_row(cells: Sequence[NDArray[np.intp]]) -> NDArray[np.intp]:
    pattern = np.zeros(len(cells[0]), dtype=np.intp)
    for codes in cells:
        pattern = pd.factorize(pattern * (codes.max() + 1) + codes)[0]
    return pattern
