"""Synthetic rows that are unmistakably a real patient's: equal to it, or all but equal, in rare values.

A value is worth minus log2 of its share of the rows, in bits.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.stats.bootstrap import Floats
from clingate.tabular.overlap import cell_codes, is_discrete, pattern_of_row
from clingate.tabular.synthetic.linkage import Rows

# The most often that a table may be taken by chance to hold a copy, were its columns independent.
_BY_CHANCE = 0.001
# They are not, so a copy must also have this many times the bits of any row that did repeat by chance.
_RARER = 1.5
# So many real patients may have been entered twice with a slip. More such pairs are taken for chance.
_MOST_SLIPS = 3
_MOST_DECIMALS = 6
_SINGLE_PRECISION = 2e-7


class Pairs(NamedTuple):
    """Real rows, and for each another row. The synthetic rows are numbered after the real ones."""

    real: Rows
    other: Rows

    def at(self, places: Rows) -> Pairs:
        """Take some of the pairs."""
        return Pairs(self.real[places], self.other[places])


def equal_rows(
    real: pd.DataFrame, patient: Rows, training: int, synthetic: pd.DataFrame
) -> tuple[Rows, Rows]:
    """Find the real and the synthetic rows that are equal in every column, in values too rare for chance."""
    cells = cell_codes([real, synthetic])
    kinds, made = np.split(pattern_of_row(cells), [len(real)])
    held = (codes[: len(real)] for codes in cells)
    bits = sum(np.where(codes > 0, np.log2(len(real) / np.bincount(codes)[codes]), 0) for codes in held)
    equal = np.isin(kinds, made)
    repeated = np.bincount(np.unique([kinds, patient], axis=1)[0])[kinds] > 1
    repeated[training:] |= equal[training:]
    least = _least_bits(len(real) * len(synthetic), np.asarray(bits)[repeated])
    copied = np.flatnonzero(equal & (bits > least))
    return copied, np.flatnonzero(np.isin(made, kinds[copied]))


def nearly_equal_rows(
    real: pd.DataFrame, synthetic: pd.DataFrame, dates: Collection[str], *, suspects: Pairs, chance: Pairs
) -> tuple[Rows, Rows]:
    """Find the `suspects` that are equal but for rounding, gaps, dates and one other cell.

    The pairs of `chance` cannot be a leak: real rows with one another, and holdout rows with synthetic ones.
    """
    undated = real.drop(columns=list(dates))
    suspects = suspects.at(_close_pairs(undated, synthetic, suspects))
    if not len(suspects.real):
        return suspects
    chance = chance.at(_close_pairs(undated, synthetic, chance))
    pairs = Pairs(*map(np.concatenate, zip(suspects, chance, strict=True)))
    columns = [_compare(real[name], synthetic[name], pairs) for name in real.columns]
    shared, differs = (np.array(part) for part in zip(*columns, strict=True))
    is_date = real.columns.isin(list(dates))
    # A patient's dates follow from one another, so only one of them counts.
    total = shared[~is_date].sum(axis=0) + shared[is_date].max(axis=0, initial=0)
    bits = np.where(differs[~is_date].sum(axis=0) <= 1, total, 0).max(axis=0)
    bits, of_chance = np.split(bits, [len(suspects.real)])

    among_real = chance.other < len(real)
    slipped = among_real & differs[:, 0, len(bits) :].any(axis=0)
    once = np.unique(np.sort(chance, axis=0)[:, slipped], axis=1, return_index=True)[1]
    repeats = [*of_chance[~among_real], *np.sort(of_chance[slipped][once])[:-_MOST_SLIPS]]
    # Each pair has a try at both tolerances, with each cell left out or none.
    tries = len(real) * len(synthetic) * 2 * (real.shape[1] + 1)
    copied = bits > max(_least_bits(tries, of_chance), _RARER * max(repeats, default=0))
    return suspects.real[copied], suspects.other[copied] - len(real)


def _least_bits(tries: int, repeats: Floats) -> float:
    """Give the bits that a copy must exceed, from those of the rows that repeat by chance."""
    least = math.log2(tries / _BY_CHANCE)
    # Chance repeats thin out gradually. One far beyond the rest is a patient who was entered twice.
    for rarity in np.unique(repeats):
        least = max(least, _RARER * rarity) if rarity <= least else least
    return least


def _numbers(real: pd.Series, synthetic: pd.Series) -> Floats:
    """Lay a column's values end to end, with a number for each level."""
    values = np.concatenate([real.to_numpy(), synthetic.to_numpy()])
    if not is_discrete(real):
        return values
    codes = pd.factorize(values)[0]
    return np.where(codes < 0, np.nan, codes)


def _tolerances(values: Floats, real: int, pairs: Pairs, *, discrete: bool) -> Floats:
    """Give how far apart each pair's values may be, in two ways.

    One is the coarser of the tables' precisions. The other is the last digit that is not 0, as the value may
    have been rounded.
    """
    other = values[pairs.other]
    if discrete:
        return np.zeros((2, len(other)))
    units = np.full((2, len(other)), max(map(_step, np.split(values, [real]))))
    for decimals in range(_MOST_DECIMALS, -_MOST_DECIMALS, -1):
        units[1, (other.round(decimals) == other) & (other != 0)] = 10.0**-decimals
    return np.asarray(np.maximum(units, units[0]) / 2 + _SINGLE_PRECISION * np.abs(other))


def _step(values: Floats) -> float:
    """Give the unit of the last decimal that numbers have, or 0 if they were not rounded."""
    exact = (d for d in range(_MOST_DECIMALS + 1) if np.array_equal(values.round(d), values, equal_nan=True))
    return float(10.0 ** -next(exact, math.inf))


def _close_pairs(real: pd.DataFrame, synthetic: pd.DataFrame, pairs: Pairs) -> Rows:
    """Give the places of the pairs that differ in one cell at most. Few outlast the first columns."""
    places, differences = np.arange(len(pairs.real)), np.zeros(len(pairs.real), int)
    for name, column in real.items():
        if not len(places):
            break
        values, left = _numbers(column, synthetic[name]), pairs.at(places)
        allowed = _tolerances(values, len(real), left, discrete=is_discrete(column))[1]
        differences[places] += np.abs(values[left.real] - values[left.other]) > allowed
        places = places[differences[places] <= 1]
    return places


def _compare(real: pd.Series, synthetic: pd.Series, pairs: Pairs) -> tuple[Floats, NDArray[np.bool_]]:
    """Give the bits that each pair shares at each tolerance, and whether it differs. A gap does neither."""
    values = _numbers(real, synthetic)
    allowed = _tolerances(values, len(real), pairs, discrete=is_discrete(real))
    known, other = np.sort(values[: len(real)][real.notna()]), values[pairs.other]
    near = np.searchsorted(known, other + allowed, "right") - np.searchsorted(known, other - allowed)
    gap = np.abs(values[pairs.real] - other)
    return np.where(gap <= allowed, np.log2(max(len(known), 1) / np.maximum(near, 1)), 0), gap > allowed
