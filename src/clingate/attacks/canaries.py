"""Canaries for a one-run audit: invented patients, each trained on or not by the toss of a coin."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.data.cohort import Cohort


def coin_tosses(canaries: int, seed: int) -> NDArray[np.bool_]:
    """Which canaries are included. The bound needs these to be independent of each other and of all else."""
    return np.random.default_rng([seed, 3]).random(canaries) < 0.5


def input_canaries(train: Cohort, count: int, seed: int) -> Cohort:
    """Rows that only memory can predict: each column is drawn on its own, and the outcome at random."""
    generator = np.random.default_rng([seed, 4])

    def scrambled(frame: pd.DataFrame) -> pd.DataFrame:
        columns = {
            name: column.iloc[generator.integers(len(frame), size=count)].reset_index(drop=True)
            for name, column in frame.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(count))

    names = [f"<canary {number}>" for number in range(count)]
    labels = generator.integers(2, size=count, dtype=np.int8)
    return replace(
        train,
        rows=scrambled(train.rows).assign(id=names, patient=names, label=labels),
        inputs=scrambled(train.inputs),
        groups=scrambled(train.groups),
        implausible=None,
    )
