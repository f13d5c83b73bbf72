"""A real column beside its synthetic one, drawn so that no patient's value or small count shows."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.exhibit import Exhibit, Series
from clingate.metrics.synthetic import COLUMN_SHAPES

_QUANTILES = np.linspace(0.05, 0.95, 19)
_MOST_LEVELS = 12
_LEAST_POINTS = 2
_DAYS_IN_A_YEAR = 365.2425


def column_plot(real: pd.Series, synthetic: pd.Series, *, is_date: bool, restricted: bool) -> Exhibit | None:
    """Cumulative shares of the rows that have a value. None if too little could be shown."""
    name, sides = str(real.name), [real.dropna(), synthetic.dropna()]
    if min(map(len, sides)) <= SMALL_COUNT:
        return None
    if pd.api.types.is_float_dtype(real):
        values = [1970 + side / _DAYS_IN_A_YEAR if is_date else side for side in sides]
        edges, label = _round_edges(values[0]), f"{name} (year)" if is_date else name
        caption = "The share of values up to each point."
    else:
        counts = sides[0].value_counts()
        levels = list(counts.index[counts > (SMALL_COUNT if restricted else 0)][:_MOST_LEVELS])
        rank = {level: position for position, level in enumerate(levels, start=1)}
        values = [side.map(rank).astype(float).fillna(len(levels) + 1) for side in sides]
        edges, label = np.arange(len(levels) + 1, dtype=np.float64), "Levels, the commonest first"
        caption = f"The share of values in the first so many of these levels: {', '.join(levels)}."
    below = np.array([np.searchsorted(np.sort(side), edges, side="right") for side in values])
    totals = np.array([len(side) for side in sides])
    shown = _shareable(below, totals) if restricted else list(range(len(edges)))
    if len(shown) < _LEAST_POINTS:
        return None
    x, shares = tuple(edges[shown]), (below[:, shown] / totals[:, None]).round(2)
    return Exhibit(
        name=f"column {name}",
        kind="plot",
        title=f"Among the least faithful columns: {name}",
        caption=caption,
        metrics=(COLUMN_SHAPES.name,),
        x_label=label,
        y_label="Cumulative share",
        y_min=0,
        series=(Series(name="real", x=x, y=tuple(shares[0]), guide=True), Series(x=x, y=tuple(shares[1]))),
    )


def _round_edges(values: pd.Series) -> NDArray[np.float64]:
    """Quantiles, rounded: an exact one is some patient's value."""
    quantiles = np.quantile(values, _QUANTILES)
    spread = float(np.ptp(quantiles)) or abs(float(quantiles[0])) or 1.0
    return np.unique(quantiles.round(-math.floor(math.log10(spread / 5))))


def _shareable(below: NDArray[np.intp], totals: NDArray[np.intp]) -> list[int]:
    """The edges to keep, so that no count between two of them, or beyond the last, is small."""
    kept, before = [], np.zeros_like(totals)
    for position, counts in enumerate(below.T):
        if not is_small(*(counts - before), *(totals - counts)):
            kept.append(position)
            before = counts
    return kept
