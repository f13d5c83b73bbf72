"""A column that says which rows are for training and which for testing."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.data.tables.categories import Texts, common_levels
from clingate.data.tables.column import Column
from clingate.data.tables.spelling import MISSING_WORDS, value_key

_SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test", "holdout": "test"}


def sides(column: Column) -> Texts:
    """`train` or `test` for each row, or None where it is missing."""
    keys = [value_key(value) for value in column.values.to_pylist()]
    unknown = np.array([key not in _SIDES and key not in MISSING_WORDS for key in keys])
    if unknown.any():
        raise column.error(
            f"`split` must say train or test. Recode the value, or leave it blank to exclude the row."
            f"{common_levels(column)}",
            unknown[column.codes],
        )
    found = [_SIDES.get(key) for key in keys]
    if not {"train", "test"} <= set(found):
        raise column.error(
            "`split` needs both train and test rows. Without that key, clingate splits by patient."
        )
    return np.array(found, dtype=object)[column.codes]


def refuse_shared_patients(column: Column, side: Texts, patients: Texts) -> None:
    in_training = side == "train"
    shared = ~in_training & pd.Series(patients, dtype=object).isin(patients[in_training]).to_numpy()
    if shared.any():
        other = column.places.first(in_training & (patients == patients[shared.argmax()]))
        raise column.error(
            f"this test row's patient is also in training, on {other}. Put all of a patient's rows "
            "on one side, or remove `split` and clingate splits by patient.",
            shared,
        )
