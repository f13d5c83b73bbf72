"""Turning a cohort's inputs into a matrix of numbers on a common scale."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.data.cohort import Cohort, Feature

# The usual range maps to -2..2, about where a standardised normal variable lies.
_HALF_RANGE = 2.0
_CLIP = 4.0
_USUAL_QUANTILES = (0.025, 0.975)


@dataclass(frozen=True, repr=False)
class Encoder:
    """A number becomes its scaled value (0 if missing) and a flag for missing; a category, one-hot.

    `learnt` names the features whose range or levels had to be taken from the training rows.
    """

    features: tuple[Feature, ...]
    learnt: tuple[str, ...]

    @classmethod
    def of(cls, train: Cohort) -> Encoder:
        learnt = tuple(f.name for f in train.features if f.usual is None and f.levels is None)
        features = (_learn(f, train.inputs[f.name]) if f.name in learnt else f for f in train.features)
        return cls(tuple(features), learnt)

    def __call__(self, inputs: pd.DataFrame) -> NDArray[np.float32]:
        columns = []
        for feature in self.features:
            if feature.kind == "category":
                values = inputs[feature.name].to_numpy(dtype=object, na_value=np.nan)
                columns += [values == level for level in feature.levels or ()]
            else:
                scaled = _scaled(feature, inputs[feature.name].to_numpy(dtype=float, na_value=np.nan))
                columns += [np.nan_to_num(scaled), np.isnan(scaled)]
        return np.stack(columns, axis=1, dtype=np.float32)


def _scaled(feature: Feature, values: NDArray[np.float64]) -> NDArray[np.float64]:
    assert feature.usual is not None
    low, high = feature.usual
    if feature.log and low > 0:
        low, high, values = np.log(low), np.log(high), np.log(np.maximum(values, low / 1000))
    return np.asarray(np.clip(((values - low) / (high - low) * 2 - 1) * _HALF_RANGE, -_CLIP, _CLIP))


def _learn(feature: Feature, column: pd.Series) -> Feature:
    present = column.dropna()
    if feature.kind == "category":
        return replace(feature, levels=tuple(sorted(set(present))))
    if present.empty:
        return replace(feature, usual=(-1.0, 1.0))
    low, high = present.quantile(list(_USUAL_QUANTILES))
    if low == high:
        low, high = present.min(), present.max()
    return replace(feature, usual=(low, high) if low < high else (low - 1, low + 1))
