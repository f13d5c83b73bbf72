"""The table of patients' characteristics, which papers call Table 1."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from clingate.core.disclosure import SMALL_COUNT, count_text, is_small
from clingate.core.scorecard import Exhibit
from clingate.measure.levels import MISSING

MOST_DESCRIBED = 24
_MOST_LEVELS = 12
# A number with so few values is described by its levels.
_FEW_VALUES = 5
_PERCENT_STEPS = (1, 2, 5, 10, 20)
# Each quarter then holds more than a small count.
_LEAST_FOR_QUARTILES = 4 * (SMALL_COUNT + 1)
_OTHER, _WITHHELD = "(other)", "too few"
_MASKED = " Percentages are rounded and rare levels are pooled, so that no small count can be worked out."


def characteristics(sides: Mapping[str, pd.DataFrame], *, restricted: bool) -> tuple[Exhibit, ...]:
    """Describe sets of patients side by side. Each table is indexed by patient; its floats are numbers."""
    tables = {name: rows[~rows.index.duplicated()] for name, rows in sides.items() if len(rows)}
    variables = list(dict.fromkeys(str(name) for table in tables.values() for name in table.columns))
    if not variables:
        return ()
    rows = [("Patients", *(count_text(len(table), restricted=restricted) for table in tables.values()))]
    for name in variables[:MOST_DESCRIBED]:
        columns = [table[name] for table in tables.values() if name in table]
        numeric = all(map(pd.api.types.is_float_dtype, columns))
        describe = _numbers if numeric and pd.concat(columns).nunique() > _FEW_VALUES else _levels
        for label, cells in describe(name, columns, restricted):
            of_table = iter(cells)
            rows.append((label, *(next(of_table) if name in table else "" for table in tables.values())))
    caption = "Each patient counts once, by their first row. A number has its median and quartiles."
    if len(variables) > MOST_DESCRIBED:
        caption += f" These are the first {MOST_DESCRIBED} of {len(variables)} variables."
    table = Exhibit(
        name="patient characteristics",
        kind="table",
        topic="groups",
        title="Patient characteristics",
        caption=caption + (_MASKED if restricted else ""),
        columns=("characteristic", *tables),
        rows=tuple(rows),
    )
    return (table,)


def _numbers(name: str, columns: Sequence[pd.Series], restricted: bool) -> Iterator[tuple[str, list[str]]]:
    def quartiles(known: pd.Series) -> str:
        if len(known) < (_LEAST_FOR_QUARTILES if restricted else 1):
            return _WITHHELD
        points = (
            float(f"{point:.3g}" if abs(point) < 100 else round(point))
            for point in known.quantile([0.5, 0.25, 0.75])
        )
        return "{:.15g} ({:.15g} to {:.15g})".format(*points)

    yield name, [quartiles(column.dropna()) for column in columns]
    if any(column.hasnans for column in columns):
        yield f"{name}: {MISSING}", [_share(int(c.isna().sum()), len(c), restricted) for c in columns]


def _levels(name: str, columns: Sequence[pd.Series], restricted: bool) -> Iterator[tuple[str, list[str]]]:
    """Give each level's share. The rarest are pooled, until the pool too is no small count on any side."""
    tallies = [column.value_counts().rename(_level_name).groupby(level=0).sum() for column in columns]
    counts = pd.concat(tallies, axis=1, ignore_index=True).fillna(0).sort_index()
    if (missing := np.array([column.isna().sum() for column in columns])).any():
        counts.loc[MISSING] = missing
    by_size = counts.sum(axis=1).sort_values(ascending=False, kind="stable").index
    named = [level for level in by_size if not (restricted and is_small(*counts.loc[level]))][:_MOST_LEVELS]
    while restricted and named and is_small(*counts.drop(named).sum()):
        named.pop()
    if not named:
        yield name, [_WITHHELD] * len(columns)
        return
    shown = counts[counts.index.isin(named)]
    pooled = [(_OTHER, counts.drop(named).sum())] if len(named) < len(counts) else []
    for level, by_side in (*shown.iterrows(), *pooled):
        shares = zip(by_side, columns, strict=True)
        yield f"{name}: {level}", [_share(int(count), len(column), restricted) for count, column in shares]


def _level_name(level: object) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


def _share(count: int, patients: int, restricted: bool) -> str:
    """Write a count and its percentage or, for restricted data, a percentage that many counts share."""
    if not restricted:
        return f"{count:,} ({count / patients:.1%})"
    step = next((step for step in _PERCENT_STEPS if step * patients >= 100 * (SMALL_COUNT + 1)), None)
    if step is None:
        return _WITHHELD
    percent = 100 * count / patients
    # Rounding must not split the first step or the last, where the small counts are.
    if min(percent, 100 - percent) < 1.5 * step:
        return f"under {2 * step}%" if percent < 50 else f"over {100 - 2 * step}%"
    return f"{step * round(percent / step)}%"
