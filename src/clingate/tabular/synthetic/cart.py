"""Sequential CART, the method of R's synthpop (Reiter 2005; Nowok, Raab and Dibben 2016).

Columns are made one at a time. A tree predicts each from those before it, and a synthetic row takes its
value from a random training row, the donor, in the same leaf.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from clingate.core.errors import InputError, suggest
from clingate.stats.bootstrap import Floats

# No value is made from fewer training rows than this.
_LEAST_ROWS = 5
# A number with so few values is a score or a code, and nothing lies between them.
_FEW_VALUES = 20
_MOST_LEVELS = 50
_MOST_DECIMALS = 8
# Larger leaves keep rows further from their donors. A small table needs its few splits for the relations.
_LEAF_SHARE, _SMALLEST_LEAF, _LARGEST_LEAF = 0.02, 50, 100


def synthesize(
    train: pd.DataFrame,
    rows: int,
    seed: int,
    /,
    *,
    leaf: int | None = None,
    smoothing: float = 0.01,
    first: Sequence[str] = (),
) -> pd.DataFrame:
    """Make rows like the training ones, starting with the columns `first`, or else with the last column.

    A leaf has at least `leaf` rows: by default 2% of them, from 50 to 100. `smoothing` is how far a number
    may move from its donor's, as a share of the column's ranks.
    """
    for name in first:
        if name not in train:
            raise InputError(f"`first` names no column: '{name}'. {suggest(name, map(str, train.columns))}")
    leaf = leaf or min(max(round(_LEAF_SHARE * len(train)), _SMALLEST_LEAF), _LARGEST_LEAF)
    generator = np.random.default_rng(seed)
    # The first column's tree has nothing to split on, and so has one leaf.
    real, made = np.zeros((len(train), 1), np.float32), np.zeros((rows, 1), np.float32)
    columns: dict[Any, pd.Series] = {}
    for name in dict.fromkeys([*(first or train.columns[-1:]), *train.columns]):
        column, trees = train[name].reset_index(drop=True), _Trees(real, made, leaf, generator)
        is_number = pd.api.types.is_numeric_dtype(column) and column.nunique() > _FEW_VALUES
        columns[name] = _numbers(column, trees, smoothing) if is_number else _levels(column, trees)
        real, made = (
            np.hstack([before, _predictors(values, like=column)])
            for before, values in ((real, column), (made, columns[name]))
        )
    return pd.DataFrame(columns)[train.columns]


class _Trees:
    """Fits trees on the training rows' earlier columns, and finds donors for the synthetic rows."""

    def __init__(
        self, real: NDArray[np.float32], made: NDArray[np.float32], leaf: int, generator: np.random.Generator
    ) -> None:
        self.real, self.made, self.leaf, self.generator = real, made, leaf, generator

    def donors(self, tree: Any, target: NDArray[Any], among: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Draw a row `among` the training rows for each synthetic one, from the leaf that it falls in."""
        model = tree(min_samples_leaf=self.leaf, random_state=self.generator.integers(2**31))
        leaves = model.fit(self.real[among], target[among]).apply(self.real[among])
        by_leaf, wanted = np.argsort(leaves, kind="stable"), model.apply(self.made)
        start, end = (np.searchsorted(leaves[by_leaf], wanted, side) for side in ("left", "right"))
        return np.asarray(np.flatnonzero(among)[by_leaf[self.generator.integers(start, end)]])


def _levels(column: pd.Series, trees: _Trees) -> pd.Series:
    """Draw a category, or a number with few values. A rare level is never drawn, as it names its patients."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    common = counts[codes] >= _LEAST_ROWS
    if not common.any():
        return column.iloc[:0].reindex(range(len(trees.made)))
    # The tree tells only the commonest levels apart, which keeps it quick. A leaf's donors have them all.
    place = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_LEVELS)
    return column.iloc[trees.donors(DecisionTreeClassifier, place[codes], common)].reset_index(drop=True)


def _numbers(column: pd.Series, trees: _Trees, smoothing: float) -> pd.Series:
    """Draw whether a number is missing, and then its value."""
    values = column.to_numpy(float, na_value=np.nan)
    present = ~np.isnan(values)
    # Ranks keep a few extreme values from choosing the splits.
    donors = trees.donors(DecisionTreeRegressor, column.rank().to_numpy(float, na_value=np.nan), present)
    drawn = _smoothed(values[present], values[donors], smoothing, trees.generator)
    if not present.all():
        drawn[~present[trees.donors(DecisionTreeClassifier, present, np.ones_like(present))]] = np.nan
    return pd.Series(drawn).astype(column.dtype)


def _smoothed(real: Floats, drawn: Floats, smoothing: float, generator: np.random.Generator) -> Floats:
    """Move each value a few ranks, and read it off the real values' running mean.

    The column keeps its shape and its common values, such as a spike at zero. No extreme is repeated.
    """
    if not smoothing:
        return drawn
    ordered = np.sort(real)
    ranks = generator.uniform(*(np.searchsorted(ordered, drawn, side) for side in ("left", "right")))
    ranks += generator.uniform(-1, 1, len(ranks)) * max(smoothing * len(real), _LEAST_ROWS)
    # Reflection at both ends keeps the ranks uniform.
    ranks = len(real) - np.abs(len(real) - np.abs(ranks))
    means = np.lib.stride_tricks.sliding_window_view(ordered, _LEAST_ROWS).mean(axis=1)
    decimals = next((d for d in range(_MOST_DECIMALS) if np.allclose(real.round(d), real, 1e-7, 0)), None)
    moved: Floats = np.interp(ranks, np.arange(len(means)) + _LEAST_ROWS / 2, means)
    return moved if decimals is None else moved.round(decimals)


def _predictors(column: pd.Series, like: pd.Series) -> NDArray[np.float32]:
    """Encode a column for the later trees, which take missing numbers as they are."""
    if pd.api.types.is_numeric_dtype(like):
        return column.to_numpy(np.float32, na_value=np.nan)[:, None]
    levels = like.value_counts().index[:_MOST_LEVELS]
    return np.column_stack([column.isna(), *(column.isin([level]) for level in levels)]).astype(np.float32)
