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


def _compare(real: pd.Series, synthetic: pd.Series, pairs: Pairs) -> tuple[Floats, NDArray[np.bool_]]:
    """Give the bits that each pair shares in a column, and whether it differs there.

    Both have two rows: to the coarser of the tables' precisions, and to the other value's last digit that is
    not 0, as it may have been rounded. A gap neither shares nor differs.
    """
    values = np.concatenate([real.to_numpy(), synthetic.to_numpy()])
    tolerance = np.zeros((2, len(values)))
    if is_discrete(real):
        codes = pd.factorize(values)[0]
        values = np.where(codes < 0, np.nan, codes)
    else:
        units = _last_digit(values)
        step = min(max(side.min(initial=np.inf) for side in np.split(units, [len(real)])), 1)
        tolerance[0], tolerance[1] = step / 2, np.maximum(step, np.nan_to_num(units, posinf=0)) / 2
        tolerance += _SINGLE_PRECISION * np.abs(values)
    known = np.sort(values[: len(real)][real.notna()])
    near = np.searchsorted(known, values + tolerance, "right") - np.searchsorted(known, values - tolerance)
    bits = np.log2(max(len(known), 1) / np.maximum(near, 1))[:, pairs.other]
    gap, allowed = np.abs(values[pairs.real] - values[pairs.other]), tolerance[:, pairs.other]
    return np.where(gap <= allowed, bits, 0), gap > allowed


def _last_digit(values: Floats) -> Floats:
    """Give the unit of each number's last digit that is not 0. It is infinite for 0 and for a gap."""
    units = np.zeros(len(values))
    for decimals in range(_MOST_DECIMALS, -_MOST_DECIMALS, -1):
        units[values.round(decimals) == values] = 10.0**-decimals
    return np.where(np.isnan(values) | (values == 0), np.inf, units)
