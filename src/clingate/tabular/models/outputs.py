"""Matching what a user's model gives to an outcome's classes or horizons, by name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.io.table import value_key
from clingate.tabular.outcomes.settings import OutcomeSettings


def positions(names: Iterable[object], wanted: Sequence[object], what: str) -> list[int]:
    """Find each wanted class or horizon among a model's `names`, which must be those and no others."""
    keys, wanted_keys = ([value_key(str(name)) for name in side] for side in (names, wanted))
    if sorted(keys) != sorted(wanted_keys) or len(set(keys)) < len(keys):
        raise InputError(
            f"The model's {what} are not the scenario's: {', '.join(map(str, wanted))}. Pass a function that "
            "returns a DataFrame with a column named for each."
        )
    return [keys.index(key) for key in wanted_keys]


def in_order(output: Any, inputs: pd.DataFrame, settings: OutcomeSettings) -> Any:
    """Put the columns that a function returned in the order of the classes or horizons."""
    what, wanted = ("classes", settings.classes) if settings.classes else ("horizons", settings.horizons)
    several = len(wanted) > 1 and not settings.ranking
    if isinstance(output, pd.DataFrame):
        if output.index.is_unique and output.index.isin(inputs.index).all():
            output = output.reindex(inputs.index)
        return output.iloc[:, positions(output.columns, wanted, what)] if several else output
    # Only then do the order of `classes` and that of predict_proba agree.
    if settings.classes and np.ndim(output) == 2 and not _is_sorted(settings.classes):
        raise InputError(
            "The function's columns have no names, so they could be in the order of `classes` or in sorted "
            "order. Return a DataFrame with a column named for each class."
        )
    return output


def _is_sorted(classes: Sequence[str]) -> bool:
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce")
    return (pd.Series(classes) if numbers.isna().any() else numbers).is_monotonic_increasing
