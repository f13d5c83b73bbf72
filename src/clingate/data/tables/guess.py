"""What each column of a table seems to be, to suggest a command. Nothing is evaluated on a guess."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clingate.core.errors import InputError
from clingate.data.tables.categories import categories, nearly_unique
from clingate.data.tables.column import Column
from clingate.data.tables.numbers import Reading, numbers
from clingate.data.tables.outcome import needs_event, outcome_counts
from clingate.data.tables.spelling import name_key
from clingate.data.tables.table import Table

_TWO_VALUES = "two values"
_PROBABILITIES = "numbers from 0 to 1"
_LEVELS = "a few levels"
_UNIQUE = "a different value in every row"
_MANY = "text with many values"
_NUMBERS = "numbers"

_MOST_LEVELS = 20
_LABEL = re.compile(r"label|outcome|target|event|died|death|dth|dead|mort|cnsr|status|truth|^y(true)?$")
_SCORE = re.compile(r"risk|score|prob|pred|phat|^p1?$")
_PATIENT = re.compile(r"^(u?subj(ect)?|pat(ient)?|person|participant|pt)(id|no|nr|number|key)?$|^(mrn|pid)$")
_ID = re.compile(r"id$")
_GROUP = re.compile(r"sex|gender|race|ethnic|^age|region|insurance|language|country")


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
        return "values that cannot be read as they are"


def _kind(column: Column) -> str:
    reading = Reading.of(column.values)
    few = len(column.values) <= 5 * _MOST_LEVELS and not nearly_unique(column)
    if reading.missing.all():
        return "empty"
    if few and len(outcome_counts(column)) == 2 and len(set(categories(column)) - {None}) == 2:
        return _TWO_VALUES
    if few and outcome_counts(column).keys() == {"0", "1"}:
        return _TWO_VALUES
    values = None if reading.unreadable.any() else numbers(column)
    fractional = values is not None and bool((values % 1 > 0).any())
    if values is not None and fractional:
        return _PROBABILITIES if np.nanmin(values) >= 0 and np.nanmax(values) <= 1 else _NUMBERS
    if len(column.values) == len(column.codes):
        return _UNIQUE
    if few and (levels := len(set(categories(column)) - {None})) <= _MOST_LEVELS:
        return _LEVELS if levels > 1 else "one value"
    return _MANY if values is None else _NUMBERS
