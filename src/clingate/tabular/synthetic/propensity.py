"""How well a classifier tells synthetic rows from real ones, and by which columns."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.estimate import Estimate, undefined
from clingate.measure.metric import Metric
from clingate.stats import margins
from clingate.stats.bootstrap import Floats, Z

PROPENSITY_AUROC = Metric(
    name="propensity_auroc",
    label="AUROC for telling synthetic rows from real ones",
    dimension="accuracy",
    better="lower",
    meaning="How well boosted trees tell synthetic rows from the training rows. Alike is 0.5.",
    bounds=(0.5, 1),
    since=2,
)
MOST_ROWS = 2500
_FOLDS = 3
_MOST_LEVELS = 30
# Irrational, so that no round value lies between two steps.
_STEPS = 100 * np.pi
_FEWEST_PATIENTS = 30
# Each row also trains the other folds' trees. Where the tables are alike, that doubles the variance.
_REFITTED = np.sqrt(2)
# The error of a squared distance.
_ROUNDING = 1e-10
# From this AUROC on, the columns that cost the classifier at least so much are named.
_TELLING, _LEAST_DROP, _MOST_NAMED = 0.6, 0.02, 5

Codes = NDArray[np.intp]


def propensity_auroc(
    real: pd.DataFrame, synthetic: pd.DataFrame, real_patients: Codes, synthetic_patients: Codes
) -> Estimate:
    """Cross-validate boosted trees by patient, on at most MOST_ROWS rows of each table.

    A copy in one fold and its original in another would teach the wrong answer, and pull the AUROC down. So
    a likely copy joins its original's fold, and an AUROC under 0.5 is mirrored.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    generator = np.random.default_rng(0)
    size = min(len(real), MOST_ROWS)
    kept = [generator.permutation(len(real))[:size], generator.permutation(len(synthetic))[:MOST_ROWS]]
    rows = pd.concat([real.iloc[kept[0]], synthetic.iloc[kept[1]]], ignore_index=True)
    rows = rows.loc[:, rows.nunique(dropna=False) > 1]
    own, made = (
        pd.factorize(ids[at])[0] for ids, at in zip((real_patients, synthetic_patients), kept, strict=True)
    )
    if min(own.max(), made.max()) + 1 < _FEWEST_PATIENTS or rows.empty:
        return undefined(f"It needs {_FEWEST_PATIENTS} patients in each table, and a column that varies.")
    is_category = np.array([not pd.api.types.is_float_dtype(column) for _, column in rows.items()])
    inputs = np.column_stack([_numbered(column) for _, column in rows.items()])
    is_synthetic = np.arange(len(rows)) >= size
    patients = np.concatenate([own, made + own.max() + 1])

    first_rows = size + np.unique(made, return_index=True)[1]
    coordinates = _coordinates(inputs, is_category)
    originals = _originals(coordinates[first_rows], coordinates[:size], own)
    fold_of_real, fold_of_made = (generator.permutation(ids.max() + 1) % _FOLDS for ids in (own, made))
    # Copies of one or two patients would leave a fold with no synthetic row.
    if len(set(tied := np.where(originals < 0, fold_of_made, fold_of_real[originals]))) == _FOLDS:
        fold_of_made = tied
    folds = np.concatenate([fold_of_real[own], fold_of_made[made]])

    scores = np.empty(len(rows))
    for fold in range(_FOLDS):
        tested = folds == fold
        model = HistGradientBoostingClassifier(
            max_iter=30,
            learning_rate=0.25,
            max_leaf_nodes=12,
            max_bins=63,
            categorical_features=is_category,
            early_stopping=False,
            random_state=0,
        ).fit(inputs[~tested], is_synthetic[~tested])
        # Each fold has its own share of synthetic rows, which would otherwise count against the classifier.
        odds = is_synthetic[~tested].mean() / (1 - is_synthetic[~tested].mean())
        scores[tested] = model.decision_function(inputs[tested]) - np.log(odds)

    area = margins.of_auroc(is_synthetic, scores, patients)
    assert area is not None
    ends = [area.value + side * _REFITTED * area.margin(side, Z) for side in (-1, 1)]
    mirrored = Estimate(
        value=max(area.value, 1 - area.value),
        low=max(ends[0], 1 - ends[1], 0.5),
        high=min(max(ends[1], 1 - ends[0]), 1),
        method=f"boosted trees in {_FOLDS} folds by patient; Newcombe's or DeLong's interval, widened",
    )
    if area.value < _TELLING:
        return mirrored
    drops = _drops(model, inputs[tested], is_synthetic[tested], generator)
    named = [rows.columns[at] for at in np.argsort(-drops)[:_MOST_NAMED] if drops[at] >= _LEAST_DROP]
    return mirrored.noting(f"These columns give it away most: {', '.join(named)}." if named else "")


def _numbered(column: pd.Series) -> Floats:
    """Give a number's rank as a share, with gaps below all, or a level's rank by how common it is."""
    if pd.api.types.is_float_dtype(column):
        # Ranks would magnify digits that no analysis reads, such as those of single precision.
        step = float(column.quantile(0.95) - column.quantile(0.05) or column.max() - column.min()) / _STEPS
        column = (column / (step or 1)).round()
        return np.asarray(column.rank(pct=True).fillna(-0.5), dtype=float)
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.asarray(np.minimum(ranks, _MOST_LEVELS)[codes], dtype=float)


def _coordinates(inputs: Floats, is_category: NDArray[np.bool_]) -> Floats:
    levels = [(column[:, None] == np.unique(column)) / 2 for column in inputs.T[is_category]]
    return np.hstack([inputs[:, ~is_category], *levels])


def _originals(rows: Floats, real: Floats, patients: Codes) -> Codes:
    """Find the real patient to whom each row is twice as near as to any other, or else give -1."""
    squared = (rows**2).sum(axis=1)[:, None] + (real**2).sum(axis=1) - 2 * rows @ real.T
    nearest, least = patients[squared.argmin(axis=1)], squared.min(axis=1)
    squared[patients == nearest[:, None]] = np.inf
    return np.where(4 * np.maximum(least, _ROUNDING) < squared.min(axis=1), nearest, -1)


def _drops(
    model: Any, inputs: Floats, is_synthetic: NDArray[np.bool_], generator: np.random.Generator
) -> Floats:
    """Find how much AUROC the classifier loses when each column is shuffled."""
    from sklearn.metrics import roc_auc_score

    def area(shuffled: int | None) -> float:
        altered = inputs.copy()
        if shuffled is not None:
            altered[:, shuffled] = generator.permutation(altered[:, shuffled])
        return float(roc_auc_score(is_synthetic, model.decision_function(altered)))

    return np.asarray(area(None) - np.array([area(column) for column in range(inputs.shape[1])]))
