"""The fidelity of synthetic rows: how like the real ones their columns are."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small, rounding_step
from clingate.core.estimate import Estimate, unavailable
from clingate.core.scorecard import Exhibit, Series
from clingate.measure.metric import Metric
from clingate.measure.task import Measure
from clingate.tabular.overlap import is_discrete
from clingate.tabular.synthetic.data import RealRows
from clingate.tabular.synthetic.similarity import column_shapes, pair_trends, sampling_loss
from clingate.tabular.synthetic.stored import stored

_QUANTILES = np.linspace(0.05, 0.95, 19)
_MOST_LEVELS = 12
_LEAST_POINTS = 2
_DAYS_IN_A_YEAR = 365.2425
_PLOTTED, _LISTED = 3, 10
_MOST_BY_CHANCE = 0.15


def _similarity(name: str, meaning: str, label: str) -> Metric:
    return Metric(
        name=name, label=label, dimension="accuracy", better="higher", meaning=meaning, bounds=(0, 1)
    )


COLUMN_SHAPES = _similarity(
    "column_shapes",
    "How alike each column's real and synthetic values are, on average. Identical is 1.",
    "likeness of columns",
)
PAIR_TRENDS = _similarity(
    "pair_trends",
    "How well the relations between strongly related columns are kept. Identical is 1.",
    "likeness of pairs of columns",
)
METRICS = (COLUMN_SHAPES, PAIR_TRENDS)


def measures() -> Iterator[Measure]:
    """Measure how like the real rows the synthetic ones are."""
    return (stored(metric, drawn=metric is COLUMN_SHAPES) for metric in METRICS)


def compare(real: RealRows, table: pd.DataFrame) -> tuple[dict[str, Estimate], list[Exhibit]]:
    """Score how like the training rows a table is, and draw the worst columns."""
    names = (COLUMN_SHAPES.name, PAIR_TRENDS.name)
    columns = {(name,): score for name, score in column_shapes(real.train, table).items()}
    pairs = pair_trends(real.train, table)
    shapes, trends = _scorable(columns, real.train, table), _scorable(pairs, real.train, table)

    def mean(scores: dict[str, float], total: int, of: str) -> Estimate:
        if not total:
            return unavailable("No two columns are strongly related in the training rows.")
        sparse = f"Left out, as they have too many levels for so few rows: {total - len(scores)} of the {of}."
        if not scores:
            return unavailable(sparse)
        worst = min(scores, key=scores.__getitem__)
        note = f"The lowest score is {scores[worst]:.2f}, for {worst}."
        method = f"SDMetrics, mean of {len(scores)} {of}"
        result = Estimate(value=float(np.mean(list(scores.values()))), method=method, note=note)
        return result.noting(sparse) if len(scores) < total else result

    plots = (
        column_plot(
            (real.first_rows if real.restricted else real.train)[name],
            table[name],
            is_date=real.schema.kinds[name] == "date",
            restricted=real.restricted,
        )
        for name in sorted(filter(real.may_show_values, shapes), key=shapes.__getitem__)[:_PLOTTED]
    )
    lowest = sorted((shapes | trends).items(), key=lambda item: item[1])[:_LISTED]
    listing = Exhibit(
        name="least faithful",
        kind="table",
        title="The least faithful columns and pairs",
        caption="SDMetrics' scores against the training rows. Identical is 1.",
        metrics=names,
        columns=("column or pair", "score"),
        rows=tuple((name, f"{score:.2f}") for name, score in lowest),
    )
    estimates = {names[0]: mean(shapes, len(columns), "columns"), names[1]: mean(trends, len(pairs), "pairs")}
    return estimates, [*filter(None, plots), listing]


def _scorable(scores: Mapping[Any, float], real: pd.DataFrame, table: pd.DataFrame) -> dict[str, float]:
    """Name the scores. Where chance would ruin their mean even for real patients, drop those that it ruins.

    A column that was blanked or made constant is never dropped.
    """
    lost = {(name,) for name in table if table[name].nunique() < 2}
    losses = {key: 0 if key in lost else sampling_loss(real, key, len(table)) for key in scores}
    is_sparse = sum(losses.values()) > _MOST_BY_CHANCE * len(losses)
    kept = [key for key in scores if not (is_sparse and losses[key] > _MOST_BY_CHANCE)]
    return {" and ".join(key): scores[key] for key in kept}


def column_plot(real: pd.Series, synthetic: pd.Series, *, is_date: bool, restricted: bool) -> Exhibit | None:
    """Plot a real column's cumulative shares beside its synthetic one's, or give None if too few remain.

    It counts the rows that have a value, and shows no patient's value and no small count.
    """
    name, sides = str(real.name), [real.dropna(), synthetic.dropna()]
    if min(map(len, sides)) <= SMALL_COUNT:
        return None
    if pd.api.types.is_float_dtype(real):
        values = [1970 + side / _DAYS_IN_A_YEAR if is_date else side for side in sides]
        edges, label = round_edges(values[0]), f"{name} (year)" if is_date else name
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
    shown = shareable_edges(below, totals) if restricted else list(range(len(edges)))
    if len(shown) < _LEAST_POINTS:
        return None
    # Exact counts in the plots of two columns, such as region and hospital, could be subtracted.
    step = rounding_step(totals[0]) if restricted else 0.01
    x, shares = tuple(edges[shown]), below[:, shown] / totals[:, None]
    shares = (shares if step == 0.01 else (shares / step).round() * step).round(2)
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


def round_edges(values: pd.Series) -> NDArray[np.float64]:
    """Give rounded quantiles, since an exact one is some patient's value."""
    quantiles = np.quantile(values, _QUANTILES)
    spread = float(np.ptp(quantiles)) or abs(float(quantiles[0])) or 1.0
    return np.unique(quantiles.round(-math.floor(math.log10(spread / 5))))


def shareable_edges(below: NDArray[np.intp], totals: NDArray[np.intp]) -> list[int]:
    """Choose the edges to keep, so that no count between two of them, or beyond the last, is small."""
    kept, before = [], np.zeros_like(totals)
    for position, counts in enumerate(below.T):
        if not is_small(*(counts - before), *(totals - counts)):
            kept.append(position)
            before = counts
    return kept


def lost_levels(real: RealRows, table: pd.DataFrame) -> Iterator[str]:
    """Name the common levels that no synthetic row has.

    A rare one may be absent by chance, and its name could identify its patients.
    """
    least = SMALL_COUNT * max(1, len(real.train) / len(table))
    for name, column in real.first_rows.items():
        if is_discrete(column) and name != real.schema.label:
            counts = column.value_counts()
            if lost := sorted(set(counts.index[counts > least]) - set(table[name])):
                more = " and others" if len(lost) > _LISTED else ""
                listed = ", ".join(lost[:_LISTED]) + more if real.may_show_values(str(name)) else "withheld"
                yield f"No synthetic row has these levels of {name}: {listed}."
