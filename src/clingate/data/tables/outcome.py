"""A binary outcome. Which value is the event is read from 0/1, yes/no and true/false, never guessed."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from clingate.data.tables.categories import common_levels
from clingate.data.tables.column import Column
from clingate.data.tables.numbers import Reading
from clingate.data.tables.places import Mask
from clingate.data.tables.spelling import MISSING_WORDS, name_key, value_key

_CENSORING_NAME = re.compile(r".*(cnsr|censor|censored|censoring)|cens")
_MANY_VALUES = 5
_MANY_BLANKS = 0.1


def is_censoring_flag(name: str) -> bool:
    return _CENSORING_NAME.fullmatch(name_key(name)) is not None


def outcome_counts(column: Column) -> Counter[str]:
    """Rows by outcome, with the spellings of one outcome together and missing values left out."""
    rows: Counter[str] = Counter()
    for value, count in zip(column.values.to_pylist(), column.counts().tolist(), strict=True):
        rows[value_key(value)] += count
    outcomes = Counter({key: count for key, count in rows.items() if key not in MISSING_WORDS})
    # Beside one other word, as in None and Severe, it is an outcome and not a gap.
    if "none" in rows and len(outcomes) == 1 and not outcomes.keys() <= {"0", "1"}:
        outcomes["none"] = rows["none"]
    return outcomes


def needs_event(column: Column) -> bool:
    return is_censoring_flag(column.name) or not outcome_counts(column).keys() <= {"0", "1"}


def binary_outcome(column: Column, event: str | None, *, option: str = "--event") -> NDArray[np.float64]:
    """1 for the event, 0 for the other value and NaN where missing. `option` is how to give `event`."""
    outcomes = outcome_counts(column)
    keys = np.array([value_key(value) for value in column.values.to_pylist()], dtype=object)

    def rows_with(*wanted: str) -> Mask:
        return np.array([key in wanted for key in keys], dtype=np.bool_)[column.codes]

    if not outcomes:
        raise column.error("every outcome is missing. Check that this is the right column.")
    if len(outcomes) > 2:
        usual = (key for key, _ in outcomes.most_common(2))
        raise column.error(_not_binary(column, len(outcomes)), ~rows_with(*usual, *MISSING_WORDS))
    if event is None and needs_event(column):
        hint = " In ADaM, CNSR is 0 for an event." if is_censoring_flag(column.name) else ""
        raise column.error(
            f"it is not clear which value is the event. Name it with {option}.{common_levels(column)}{hint}"
        )
    chosen = "1" if event is None else value_key(event)
    if chosen not in outcomes and len(outcomes) == 2:
        raise column.error(f"no row has the value given as {option}. Check it.{common_levels(column)}")
    known = rows_with(*outcomes)
    if outcomes.keys() == {chosen} and (~known).mean() > _MANY_BLANKS:
        raise column.error(
            "every outcome is either the event or blank. If a blank means no event, fill it in.", ~known
        )
    return np.where(known, rows_with(chosen), np.nan)


def _not_binary(column: Column, values: int) -> str:
    if values > _MANY_VALUES and not Reading.of(column.values).unreadable.any():
        return (
            "the column holds many numbers, like a time or a measurement. Time-to-event and continuous "
            "outcomes are not supported: derive a 0/1 outcome at a fixed horizon."
        )
    return (
        "the outcome has a third value, and only two are allowed. Correct the cell, leave it blank "
        f"if the outcome is unknown, or derive a 0/1 column.{common_levels(column)}"
    )
