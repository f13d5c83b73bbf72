"""Synthesizers with a known fault, for checking that a gate can fail."""

from __future__ import annotations

import numpy as np
import pandas as pd

# In standard deviations of each column.
_SLIGHT_NOISE = 0.02


def copier(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    return train.sample(rows, replace=rows > len(train), random_state=seed).reset_index(drop=True)


def noisy_copier(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """No row is an exact copy, and every row is a patient."""
    copy, generator = copier(train, rows, seed), np.random.default_rng(seed)
    for name, column in copy.select_dtypes(float).items():
        if column.nunique() > 2:
            copy[name] = column + generator.normal(0, _SLIGHT_NOISE * column.std(), rows)
    return copy


def shuffler(train: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """Each column is right on its own, and unrelated to the others."""
    copy, generator = copier(train, rows, seed), np.random.default_rng([seed, 1])
    return pd.DataFrame({name: generator.permutation(column.to_numpy()) for name, column in copy.items()})


PLANTED = {function.__name__: function for function in (copier, noisy_copier, shuffler)}
