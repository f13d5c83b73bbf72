"""Refusing tables whose rows are not one binary outcome each: survival data and stacked ADaM endpoints."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from clingate.data.tables.categories import categories, common_levels
from clingate.data.tables.column import Column
from clingate.data.tables.numbers import Reading, numbers
from clingate.data.tables.outcome import is_censoring_flag
from clingate.data.tables.spelling import name_key
from clingate.data.tables.table import Table

_TIMES = ("AVAL", "time", "futime", "survival_time", "time_to_event", "follow_up", "duration")


def refuse_several_endpoints(table: Table, *, option: str) -> None:
    """`option` is how the user keeps the rows of one PARAMCD."""
    if not table.has("PARAMCD"):
        return
    column = table.column("PARAMCD")
    if len(set(categories(column)) - {None}) > 1:
        raise column.error(
            "the table holds several parameters, so a patient would count once for each. "
            f"Keep one with {option}.{common_levels(column)}"
        )


def check_follow_up(
    table: Table, label: str, outcome: NDArray[np.float64], score: str | None
) -> tuple[str, ...]:
    """Refuse a table in which patients censored early count as non-events; warn where that is only likely."""
    is_status = name_key(label) in ("event", "status")
    if not (is_status or is_censoring_flag(label) or table.has("CNSR")):
        return ()
    names = [
        name
        for name in _TIMES
        if table.has(name) and name_key(name) not in map(name_key, (label, score or ""))
    ]
    column = table.column(names[0]) if names else None
    times = None if column is None else _numbers_if_any(column)
    if column is None or times is None:
        return ()
    event_times = times[(outcome == 1) & ~np.isnan(times)]
    early = (outcome == 0) & (times < event_times.max(initial=-np.inf))
    if not is_censoring_flag(label):
        flags = _numbers_if_any(table.column("CNSR")) if table.has("CNSR") else None
        if flags is not None and (flags[outcome == 1] == 0).all():
            early &= flags > 0
        elif early.any() and is_status:
            return (
                f"Warning: if '{column.name}' is follow-up time, patients censored early are counted as "
                "non-events. Time-to-event outcomes are not supported: derive one at a fixed horizon.",
            )
        else:
            return ()
    if early.any():
        raise column.error(
            "this patient was censored before others had the event, and would count as a non-event. "
            "Time-to-event outcomes are not supported: derive a 0/1 outcome at a fixed horizon, "
            "and leave it blank for those censored before it.",
            early,
        )
    return ()


def _numbers_if_any(column: Column) -> NDArray[np.float64] | None:
    return None if Reading.of(column.values).unreadable.any() else numbers(column)
