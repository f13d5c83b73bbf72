"""The table of patients' characteristics, which papers call Table 1."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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
    firsts = {name: rows[~rows.index.duplicated()] for name, rows in sides.items() if len(rows)}
    tables = {name: rows.reset_index(drop=True) for name, rows in firsts.items()}
    variables = list(dict.fromkeys(str(name) for table in tables.values() for name in table.columns))
    if not variables:
        return ()
    rows = [("Patients", *(count_text(len(table), restricted=restricted) for table in tables.values()))]
    for name in variables[:MOST_DESCRIBED]:
        columns = [table[name] for table in tables.values() if name in table]
        numeric = all(map(pd.api.types.is_float_dtype, columns))
        has_many = numeric and len(pd.unique(np.concatenate([*map(_known, columns)]))) > _FEW_VALUES
        describe = _numbers if has_many else _levels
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


def _known(column: pd.Series) -> NDArray[np.float64]:
    values = column.to_numpy(float, na_value=np.nan)
    return np.asarray(values[~np.isnan(values)])


def _numbers(name: str, columns: Sequence[pd.Series], restricted: bool) -> Iterator[tuple[str, list[str]]]:
    def quartiles(known: NDArray[np.float64]) -> str:
        if len(known) < (_LEAST_FOR_QUARTILES if restricted else 1):
            return _WITHHELD
        points = (
            float(f"{point:.3g}" if abs(point) < 100 else round(point))
            for point in np.quantile(known, [0.5, 0.25, 0.75]).tolist()
        )
        return "{:.15g} ({:.15g} to {:.15g})".format(*points)

    recorded = [_known(column) for column in columns]
    yield name, [quartiles(known) for known in recorded]
    missing = [len(column) - len(known) for column, known in zip(columns, recorded, strict=True)]
    if any(missing):
        yield f"{name}: {MISSING}", _shares(missing, columns, restricted)


def _levels(name: str, columns: Sequence[pd.Series], restricted: bool) -> Iterator[tuple[str, list[str]]]:
    """Give each level's share. The rarest are pooled, until the pool too is no small count on any side."""
    tallies = [_tally(column) for column in columns]
    counts = {level: [tally[level] for tally in tallies] for level in sorted(set().union(*tallies))}
    if any(missing := [len(column) - tally.total() for column, tally in zip(columns, tallies, strict=True)]):
        counts[MISSING] = missing
    by_size = sorted(counts, key=lambda level: -sum(counts[level]))
    named = [level for level in by_size if not (restricted and is_small(*counts[level]))][:_MOST_LEVELS]

    def pool() -> list[int]:
        rest = (by_side for level, by_side in counts.items() if level not in named)
        return [sum(side) for side in zip(*rest, strict=True)]

    while restricted and named and is_small(*pool()):
        named.pop()
    if not named:
        yield name, [_WITHHELD] * len(columns)
        return
    shown = [(level, by_side) for level, by_side in counts.items() if level in named]
    for level, by_side in (*shown, *([(_OTHER, pool())] if len(named) < len(counts) else [])):
        yield f"{name}: {level}", _shares(by_side, columns, restricted)


def _tally(column: pd.Series) -> Counter[str]:
    """Count the recorded values, by their names."""
    tally = Counter[str]()
    for level, count in column.value_counts(sort=False).items():
        tally[f"{level:g}" if isinstance(level, float) else str(level)] += count
    return tally


def _shares(counts: Sequence[int], columns: Sequence[pd.Series], restricted: bool) -> list[str]:
    return [_share(count, len(column), restricted) for count, column in zip(counts, columns, strict=True)]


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
