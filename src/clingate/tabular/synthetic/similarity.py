"""SDMetrics' column shapes and pair trends.

Its quality report drops what it cannot score, so a column that a synthesizer emptied or made constant
would raise the average. Here the same scores are taken one by one, and such a column counts against it.
"""

from __future__ import annotations

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats.contingency import association
from sdmetrics.column_pairs import ContingencySimilarity, CorrelationSimilarity
from sdmetrics.errors import ConstantInputError
from sdmetrics.single_column import KSComplement, MissingValueSimilarity, TVComplement

# As in the quality report, only pairs that are this strongly related in the real rows count.
_LEAST_CORRELATION, _LEAST_ASSOCIATION = 0.5, 0.3
_MOST_PAIRS = 200
_MOST_LEVELS = 1000
_FEWEST_ROWS = 10


def column_shapes(real: pd.DataFrame, synthetic: pd.DataFrame) -> dict[str, float]:
    """Score each column's values and gaps, from 0 to 1 for identical."""

    def shape(name: str) -> float:
        if not synthetic[name].count():
            return 0.0
        metric = KSComplement if _is_number(real[name]) else TVComplement
        # These two look only at the values that are present.
        gaps = MissingValueSimilarity.compute(real[name], synthetic[name])
        return float(np.clip(min(metric.compute(real[name], synthetic[name]), gaps), 0, 1))

    with warnings.catch_warnings(action="ignore"):
        return {name: shape(name) for name in real.columns}


def pair_trends(real: pd.DataFrame, synthetic: pd.DataFrame) -> dict[tuple[str, str], float]:
    """The score of each strongly related pair of columns."""
    numbers = [name for name in real.columns if _is_number(real[name])]
    correlations = real[numbers].corr(min_periods=_FEWEST_ROWS)
    levels = {name: _levels(real[name]) for name in real.columns}

    def strength(pair: tuple[str, str]) -> float:
        if set(pair) <= set(numbers):
            return abs(float(np.nan_to_num(correlations[pair[0]][pair[1]]))) / _LEAST_CORRELATION
        return _cramer(levels[pair[0]], levels[pair[1]]) / _LEAST_ASSOCIATION

    def trend(pair: tuple[str, str]) -> float:
        real_pair, synthetic_pair = real[list(pair)], synthetic[list(pair)]
        continuous = [name for name in pair if name in numbers]
        if len(continuous) == 2:
            return _correlation_similarity(real_pair, synthetic_pair)
        return float(
            ContingencySimilarity.compute(real_pair, synthetic_pair, continuous_column_names=continuous)
        )

    strengths = {pair: strength(pair) for pair in combinations(real.columns, 2)}
    strongest = sorted(strengths, key=strengths.__getitem__, reverse=True)[:_MOST_PAIRS]
    with warnings.catch_warnings(action="ignore"):
        return {pair: trend(pair) for pair in strongest if strengths[pair] > 1}


def _correlation_similarity(real: pd.DataFrame, synthetic: pd.DataFrame) -> float:
    try:
        score = float(CorrelationSimilarity.compute(real, synthetic))
    except (ConstantInputError, ValueError):
        score = np.nan
    # Constant or empty columns are uncorrelated.
    return score if np.isfinite(score) else 1 - abs(float(real.corr().to_numpy()[0, 1])) / 2


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_float_dtype(column)


def _levels(column: pd.Series) -> np.ndarray:
    values = column.to_numpy()
    if _is_number(column):
        values = np.digitize(values, np.histogram_bin_edges(column.dropna())[1:])
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])


def _cramer(first: np.ndarray, second: np.ndarray) -> float:
    shape = (first.max() + 1, second.max() + 1)
    if min(shape) < 2 or max(shape) > _MOST_LEVELS:
        return 0.0
    counts = np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1])
    return float(association(counts.reshape(shape), method="cramer"))
