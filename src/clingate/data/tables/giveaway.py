"""Spotting a feature that gives the label away, as one recorded after the outcome does."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT

_SUSPECT_AUROC = 0.95
_MOST_NUMERIC_CODES = 50


def giveaway_warning(name: str, values: NDArray[Any], labels: NDArray[np.int8]) -> str | None:
    """A warning if the feature alone nearly separates the outcomes."""
    missing = pd.isna(values)
    is_numeric = values.dtype.kind == "f"
    codes, levels = pd.factorize(values, use_na_sentinel=False)
    if _separates(missing, labels):
        how = "whether it is missing"
    elif is_numeric and _separates(values[~missing], labels[~missing]):
        how = "its value"
    elif (not is_numeric or len(levels) <= _MOST_NUMERIC_CODES) and _separates(_rates(codes, labels), labels):
        how = "its level"
    else:
        return None
    return (
        f"Warning: the feature '{name}' nearly gives the label away by {how}. "
        "If it is not known at the time of prediction, list it under `exclude`."
    )


def _separates(scores: NDArray[Any], labels: NDArray[np.int8]) -> bool:
    events = int(labels.sum())
    others = len(labels) - events
    if min(events, others) <= SMALL_COUNT:
        return False
    ranks = pd.Series(scores, dtype=float).rank().to_numpy()
    auroc = (ranks[labels == 1].mean() - (events + 1) / 2) / others
    return bool(max(auroc, 1 - auroc) >= _SUSPECT_AUROC)


def _rates(codes: NDArray[np.intp], labels: NDArray[np.int8]) -> NDArray[np.float64]:
    """The event rate of each row's level in the other half of the rows, so that rare levels prove nothing."""
    half = np.random.default_rng(0).random(len(codes)) < 0.5
    rates = np.empty(len(codes))
    for held_out in (half, ~half):
        rows = np.bincount(codes[~held_out], minlength=codes.max() + 1)
        events = np.bincount(codes[~held_out], labels[~held_out], minlength=codes.max() + 1)
        rates[held_out] = ((events + labels.mean()) / (rows + 1))[codes[held_out]]
    return rates
