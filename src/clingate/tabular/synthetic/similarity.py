"""Column shapes and pair trends, as SDMetrics defines them.

Importing SDMetrics takes longer than the rest of a check, so its scores are computed here and tested against
it. Its quality report drops what it cannot score, so that a column which a synthesizer emptied or made
constant would raise the average. Here such a column counts against it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# As in the quality report, only pairs that are this strongly related in the real rows count.
_LEAST_CORRELATION, _LEAST_ASSOCIATION = 0.5, 0.3
_MOST_PAIRS = 200
_MOST_LEVELS = 1000
_FEWEST_ROWS = 10
_DECIMALS = 14

Codes = NDArray[np.intp]


def column_shapes(real: pd.DataFrame, synthetic: pd.DataFrame) -> dict[str, float]:
    """Score each column's values and gaps, from 0 to 1 for identical."""

    def shape(name: str) -> float:
        present = real[name].dropna(), synthetic[name].dropna()
        if not all(map(len, present)):
            return 0.0
        if _is_number(real[name]):
            distance = _kolmogorov_smirnov(*present)
        else:
            distance = _total_variation(_levels(*present), len(present[0]))
        gaps = abs(len(present[0]) / len(real) - len(present[1]) / len(synthetic))
        return max(1 - max(distance, gaps), 0)

    return {name: shape(name) for name in real.columns}


def pair_trends(real: pd.DataFrame, synthetic: pd.DataFrame) -> dict[tuple[str, str], float]:
    """Score each strongly related pair of columns, from 0 to 1 for identical."""
    numbers = [name for name in real.columns if _is_number(real[name])]
    # Constant or empty columns are uncorrelated.
    correlation = real[numbers].corr(min_periods=_FEWEST_ROWS).fillna(0).to_dict()
    synthetic_correlation = synthetic[numbers].corr().fillna(0).to_dict()
    levels = {name: _levels(real[name], synthetic[name]) for name in real.columns}

    def strength(first: str, second: str) -> float:
        if first in correlation and second in correlation:
            return float(abs(correlation[first][second]) / _LEAST_CORRELATION)
        return _cramer(levels[first][: len(real)], levels[second][: len(real)]) / _LEAST_ASSOCIATION

    def trend(first: str, second: str) -> float:
        if first in correlation and second in correlation:
            return float(1 - abs(correlation[first][second] - synthetic_correlation[first][second]) / 2)
        cells = pd.factorize(levels[first] * (levels[second].max() + 1) + levels[second])[0]
        return 1 - _total_variation(cells, len(real))

    strengths = {pair: strength(*pair) for pair in combinations(real.columns, 2)}
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:_MOST_PAIRS]
    return {pair: trend(*pair) for pair in strongest if strengths[pair] > 1}


def sampling_loss(real: pd.DataFrame, names: Sequence[str], synthetic_rows: int) -> float:
    """Estimate what a column's or a pair's score would lose by chance, were the synthetic rows real ones."""
    if all(_is_number(real[name]) for name in names):
        return 0.0
    counts = pd.DataFrame({name: _levels(real[name], real[name][:0]) for name in names}).value_counts()
    shares = counts[counts > 1] / len(real)
    apart = np.sqrt(2 / np.pi * shares * (1 - shares) * (1 / len(real) + 1 / synthetic_rows))
    # As in Good and Turing's estimate, the cells of one row tell how many new rows fall in empty ones.
    return float(apart.sum() / 2 + (counts == 1).sum() / len(real))


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column)


def _levels(real: pd.Series, synthetic: pd.Series) -> Codes:
    """Number the levels of the real rows and then the synthetic ones. A number has ten bins, and its gaps."""
    values = np.concatenate([real.to_numpy(), synthetic.to_numpy()])
    if _is_number(real):
        values = np.digitize(values, [*np.histogram_bin_edges(real.dropna())[1:-1], np.inf])
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def _kolmogorov_smirnov(real: pd.Series, synthetic: pd.Series) -> float:
    ordered = [np.sort(side.to_numpy().round(_DECIMALS)) for side in (real, synthetic)]
    below = [np.searchsorted(side, np.concatenate(ordered), side="right") for side in ordered]
    # In whole numbers, so that equal distances come out equal.
    return float(
        np.abs(below[0] * len(synthetic) - below[1] * len(real)).max() / (len(real) * len(synthetic))
    )


def _total_variation(codes: Codes, real_rows: int) -> float:
    shares = [
        np.bincount(side, minlength=codes.max() + 1) / len(side) for side in np.split(codes, [real_rows])
    ]
    return float(np.abs(shares[0] - shares[1]).sum() / 2)


def _cramer(first: Codes, second: Codes) -> float:
    shape = (first.max() + 1, second.max() + 1)
    if min(shape) < 2 or max(shape) > _MOST_LEVELS:
        return 0.0
    counts = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)
    phi_squared = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1
    return float(np.sqrt(max(phi_squared, 0) / (min(shape) - 1)))
