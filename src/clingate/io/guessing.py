"""Guessing what a column holds from its name and its values, for suggestions and warnings."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.io import values
from clingate.io.outcome import needs_event, numbers_if_any, outcome_counts
from clingate.io.table import Column, Table, name_key
from clingate.io.values import Reading, categories

_TWO_VALUES = "two values"
_PROBABILITIES = "numbers from 0 to 1"
_LEVELS = "a few levels"
_UNIQUE = "a different value in every row"
_MANY = "text with many values"
_NUMBERS = "numbers"
_UNREADABLE = "values that cannot be read as they are"

MOST_LEVELS = 20
_LIKE_A_TIME = re.compile(r"^aval$|time|follow|duration|days|weeks|months|years")
_LABEL = re.compile(r"label|outcome|target|event|died|death|dth|dead|mort|cnsr|status|truth|^y(true)?$")
_SCORE = re.compile(r"risk|score|prob|pred|phat|^p1?$")
# PT alone is the prothrombin time.
_PATIENT = re.compile(
    r"^(u?subj(ect)?|pat(ient)?|person|participant|pt(?=.))(id|no|nb?r|num(ber)?|key)?$|^(mrn|pid)$"
)
_ID = re.compile(r"id$")
# Unlike the end of "lipid" or "uric acid".
_ID_WORD = re.compile(r"(?i:(^|[ _.])id)$|[a-z]I[Dd]$")
_GROUP = re.compile(r"sex|gender|race|ethnic|^age|region|insurance|language|country")


def names_patients(name: str) -> bool:
    """Whether a column is named as those of patients are."""
    return bool(_PATIENT.search(name_key(name)))


def holds_identifiers(column: Column) -> bool:
    """Whether a column is named as one of identifiers is, and has too many values to be anything else."""
    named = names_patients(column.name) or _ID_WORD.search(column.name)
    return bool(named) and len(column.values) > MOST_LEVELS


def time_that_explains_blanks(table: Table, outcome: NDArray[np.float64]) -> str | None:
    """Find a column of times in which every row with no outcome comes before every row with no event."""
    blank, no_event = np.isnan(outcome), outcome == 0
    if min(blank.sum(), no_event.sum()) <= SMALL_COUNT:
        return None
    for position, name in enumerate(table.columns):
        if not _LIKE_A_TIME.search(name_key(name)) or _kind_at(table, position) == _UNREADABLE:
            continue
        if (times := numbers_if_any(table.column_at(position))) is not None:
            unknown, followed = pd.Series(times[blank]), pd.Series(times[no_event])
            if unknown.max() <= followed.min() and unknown.min() < followed.min():
                return name
    return None


@dataclass(frozen=True)
class ColumnGuess:
    """Each column's name with its kind in words, and the likeliest column for each role."""

    columns: tuple[tuple[str, str], ...]
    label: str | None
    score: str | None
    patient: str | None
    id: str | None
    groups: tuple[str, ...]
    needs_event: bool


def guess_columns(table: Table) -> ColumnGuess:
    """Guess each column's role, to suggest a command. Nothing is evaluated on a guess."""
    described = tuple((name, _kind_at(table, at)) for at, name in enumerate(table.columns))

    def of_kind(*kinds: str) -> list[str]:
        return [name for name, kind in described if kind in kinds and table.columns.count(name) == 1]

    def named(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
        return [name for name in names if pattern.search(name_key(name))]

    binary = [name for name in of_kind(_TWO_VALUES) if not named(_GROUP, [name]) + named(_SCORE, [name])]
    plain = [name for name in binary if not needs_event(table.column(name))]
    label = _first(named(_LABEL, binary) + plain + binary)
    patient = _first(named(_PATIENT, of_kind(_UNIQUE, _MANY, _NUMBERS, _LEVELS)))
    levels = [name for name in of_kind(_TWO_VALUES, _LEVELS) if name not in (label, patient)]
    scores = of_kind(_PROBABILITIES)
    return ColumnGuess(
        columns=described,
        label=label,
        score=_first(named(_SCORE, scores) + scores + named(_SCORE, of_kind(_NUMBERS))),
        patient=patient,
        id=_first([name for name in named(_ID, of_kind(_UNIQUE)) if name != patient]),
        groups=tuple(named(_GROUP, levels)),
        needs_event=label is not None and needs_event(table.column(label)),
    )


def _first(names: list[str]) -> str | None:
    return names[0] if names else None


def _kind_at(table: Table, position: int) -> str:
    try:
        return _kind(table.column_at(position))
    except InputError:
        return _UNREADABLE


def _kind(column: Column) -> str:
    reading = Reading.of(column.values)
    few = len(column.values) <= 5 * MOST_LEVELS and not values.nearly_unique(column)
    if reading.missing.all():
        return "empty"
    if few and len(outcome_counts(column)) == 2 and _level_count(column) == 2:
        return _TWO_VALUES
    if few and outcome_counts(column).keys() == {"0", "1"}:
        return _TWO_VALUES
    parsed = numbers_if_any(column)
    if parsed is not None and (parsed % 1 > 0).any():
        return _PROBABILITIES if np.nanmin(parsed) >= 0 and np.nanmax(parsed) <= 1 else _NUMBERS
    if len(column.values) == len(column.codes):
        return _UNIQUE
    if few and (levels := _level_count(column)) <= MOST_LEVELS:
        return _LEVELS if levels > 1 else "one value"
    return _MANY if parsed is None else _NUMBERS


def _level_count(column: Column) -> int:
    return len(set(categories(column)) - {None})
