"""Reading a yes-or-no outcome from a column, and refusing one that is really a time to an event."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.io import values
from clingate.io.table import MISSING_WORDS, UNKNOWN, Column, Mask, Table, name_key, value_key
from clingate.io.values import Reading, common_levels

_CENSORING_NAME = re.compile(r".*(cnsr|censor|censored|censoring)|cens")
_MANY_VALUES = 5
_MANY_BLANKS = 0.1
_GRADE = re.compile(r"mild|moderate|severe|minor|major|low|high|partial|complete|grade.*")

_TIMES = ("AVAL", "time", "futime", "survival_time", "time_to_event", "follow_up", "duration")


def binary_outcome(
    column: Column,
    event: str | None,
    *,
    option: str = "--event",
    category: str = "--category",
    numeric: str = "",
) -> NDArray[np.float64]:
    """Read an outcome as 1 for the event, 0 for any other value and NaN where missing.

    The event is known for 0/1, yes/no and true/false, and never guessed. `option` is how to give `event`,
    `category` how to say that a column holds codes, and `numeric` what else to do with one of numbers.
    """
    outcomes, keys = outcome_counts(column), column.value_keys()

    def rows_of(*wanted: str) -> Mask:
        return pd.Index(keys).isin(wanted)[column.codes]

    if not outcomes:
        raise column.error("every outcome is missing. Check that this is the right column.")
    if len(outcomes) > _MANY_VALUES and not column.is_category and numbers_if_any(column) is not None:
        raise column.error(
            "the column holds many numbers, like a time or a measurement, where a yes-or-no outcome is "
            f"needed. {numeric}"
            f"If the numbers are codes, give the column as {category} and the event as {option}."
        )
    if len(outcomes) > 2 and event is None:
        usual = {key for key, _ in outcomes.most_common(2)}
        raise column.error(
            f"the outcome has a third value. Name the event with {option}, and every other value counts "
            f"as no event.{common_levels(column)}",
            rows_of(*outcomes.keys() - usual),
        )
    if event is None and needs_event(column):
        hint = " In ADaM, CNSR is 0 for an event." if _is_censoring_flag(column.name) else ""
        raise column.error(
            f"it is not clear which value is the event. Name it with {option}.{common_levels(column)}{hint}"
        )
    chosen = "1" if event is None else column.key_of(event)
    if chosen not in outcomes and len(outcomes) > 1:
        raise column.error(f"no row has the value given as {option}. Check it.{common_levels(column)}")
    known = rows_of(*outcomes)
    if outcomes.keys() == {chosen} and column.is_category:
        known |= rows_of("", ".")
    elif outcomes.keys() == {chosen} and (~known).mean() > _MANY_BLANKS:
        raise column.error(
            "every outcome is either the event or blank. "
            f"If a blank means no event, give the column as {category}.",
            ~known,
        )
    return np.where(known, rows_of(chosen), np.nan)


def outcome_notes(column: Column) -> list[str]:
    """Say what `binary_outcome` counted as no event, where that is more than one other value."""
    if len(outcome_counts(column)) <= 2:
        return []
    text = f"'{column.name}' has more than two values, and all but the event count as no event."
    return [warning(text + common_levels(column))]


def _is_censoring_flag(name: str) -> bool:
    return _CENSORING_NAME.fullmatch(name_key(name)) is not None


def outcome_counts(column: Column) -> Counter[str]:
    """Rows by outcome, with the spellings of one outcome together and missing values left out."""
    rows: Counter[str] = Counter()
    for key, count in zip(column.value_keys(), column.counts().tolist(), strict=True):
        rows[key] += count
    outcomes = Counter({key: count for key, count in rows.items() if key not in MISSING_WORDS})
    # Beside one other word, or in a scale such as None, Mild and Severe, it is an outcome and not a gap.
    is_lone_word = len(outcomes) == 1 and not outcomes.keys() <= {"0", "1"}
    if "none" in rows and (is_lone_word or any(map(_GRADE.fullmatch, outcomes))):
        outcomes["none"] = rows["none"]
    if len(outcomes) > 2:
        labels = {value_key(code): value_key(label) for code, label in column.labels.items()}
        for key in [key for key in outcomes if re.fullmatch(UNKNOWN, labels.get(key, key))]:
            del outcomes[key]
    return outcomes


def needs_event(column: Column) -> bool:
    """Whether the user must say which value is the event."""
    return _is_censoring_flag(column.name) or not outcome_counts(column).keys() <= {"0", "1"}


def check_follow_up(
    table: Table, label: str, outcome: NDArray[np.float64], score: str | None, named: Callable[[str], str]
) -> tuple[str, ...]:
    """Refuse a table in which patients censored early count as non-events; warn where that is only likely."""
    is_status = name_key(label) in ("event", "status")
    if not (is_status or _is_censoring_flag(label) or table.has("CNSR")):
        return ()
    taken = {name_key(label), name_key(score or "")}
    names = [name for name in _TIMES if table.has(name) and name_key(name) not in taken]
    if not names or (times := numbers_if_any(column := table.column(names[0]))) is None:
        return ()
    remedy = f"Give '{column.name}' as {named('--time')}, with a {named('--horizon')}."
    event_times = times[(outcome == 1) & ~np.isnan(times)]
    early = (outcome == 0) & (times < event_times.max(initial=-np.inf))
    if not _is_censoring_flag(label):
        flags = numbers_if_any(table.column("CNSR")) if table.has("CNSR") else None
        if flags is not None and (flags[outcome == 1] == 0).all():
            early &= flags > 0
        elif early.any() and is_status:
            text = (
                f"if '{column.name}' is follow-up time, patients censored early are counted as non-events. "
                f"{remedy}"
            )
            return (warning(text),)
        else:
            return ()
    if early.any():
        raise column.error(
            "this patient was censored before others had the event, and would count as a non-event. "
            f"{remedy}",
            early,
        )
    return ()


def numbers_if_any(column: Column) -> NDArray[np.float64] | None:
    """Read a column as numbers, or give None if some value is not one."""
    return None if Reading.of(column.values).unreadable.any() else values.numbers(column)
