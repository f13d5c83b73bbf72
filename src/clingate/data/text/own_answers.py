"""The columns of a user's file that hold options and answers."""

from __future__ import annotations

import ast
import json
import re
import string
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from clingate.data.tables import Column, Table
from clingate.data.tables.spelling import MISSING_WORDS, tidy, value_key

AnswerAs = Literal["text", "letter", "number_from_0", "number_from_1"]
Choices = tuple[str, ...]
MOST_OPTIONS = len(string.ascii_uppercase)


def cells(column: Column) -> list[str]:
    """Each row's text, with one kind of line end whatever saved the file."""
    values = [re.sub(r"\r\n?|_x000D_\n?", "\n", value) for value in column.values.to_pylist()]
    return [values[code] for code in column.codes.tolist()]


def listed_cells(table: Table, name: str) -> tuple[Column, list[Choices]]:
    """Each row's values, where a cell may hold a list, or a mapping from letters. Any other holds one."""
    found = table.find(name)
    raw = table.cells[table.columns.index(found)]
    if pa.types.is_nested(raw.type):
        raw = pa.chunked_array(
            [[json.dumps(cell or [], default=str) for cell in raw.to_pylist()]], pa.string()
        )
    column = Column.of(found, raw, table.places, table.decimal_marks)
    return column, [_values(cell) for cell in cells(column)]


def _values(cell: str) -> Choices:
    parsed: Any = None
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        # pandas saves a list as Python writes it. NumPy leaves out the commas, which would join the texts.
        for parse in (json.loads, ast.literal_eval)[: 1 if re.search(r"['\"]\s+['\"]", cell) else 2]:
            try:
                parsed = parse(cell)
                break
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    if isinstance(parsed, dict):
        parsed = [parsed[key] for key in sorted(parsed, key=lambda key: (len(str(key)), str(key)))]
    if not isinstance(parsed, list) or any(isinstance(value, list | dict) for value in parsed):
        return (cell,) if cell else ()
    return _without_trailing_blanks(["" if value is None else str(value).strip() for value in parsed])


def _without_trailing_blanks(values: list[str]) -> Choices:
    while values and not values[-1]:
        values.pop()
    return tuple(values)


def read_options(table: Table, names: Sequence[str]) -> list[Choices]:
    """From a column for each option, or from one column of lists. A row may have fewer than the others."""
    if len(names) == 1:
        column, options = listed_cells(table, names[0])
    else:
        column = table.column(names[0])
        rows = zip(*(cells(table.column(name)) for name in names), strict=True)
        options = [_without_trailing_blanks(list(row)) for row in rows]
    for fault, faulty in (
        (
            f"a question needs 2 to {MOST_OPTIONS} options: a column for each, or a list such as "
            '["first", "second"] in one.',
            [not 2 <= len(row) <= MOST_OPTIONS for row in options],
        ),
        ("an option is blank, though a later one is not.", ["" in row for row in options]),
    ):
        if any(faulty):
            raise column.error(fault, np.array(faulty))
    return options


def right_options(column: Column, options: Sequence[Choices], answer_as: AnswerAs | None) -> list[str]:
    """The text of each row's right option. Numbers are never taken for positions unless that is declared."""
    answers = cells(column)
    readings = {
        form: [_option(answer, row, form) for answer, row in zip(answers, options, strict=True)]
        for form in ([answer_as] if answer_as else _GUESSED)
    }
    whole = {tuple(filter(None, found)) for found in readings.values() if all(found)}
    if len(whole) > 1:
        raise column.error("the answers could be letters or the options' text. Say which, with `answer_as`.")
    if not whole:
        best = max(readings.values(), key=lambda found: -found.count(None))
        remedy = (
            f"`answer_as` is {answer_as}."
            if answer_as
            else "Give its letter or its text throughout; for its position, set `answer_as` to "
            "number_from_0 or number_from_1."
        )
        raise column.error(f"the answer names no option. {remedy}", np.array([not each for each in best]))
    return list(whole.pop())


_GUESSED: tuple[AnswerAs, ...] = ("text", "letter")


def _option(answer: str, options: Choices, form: AnswerAs) -> str | None:
    if form == "text":
        # Options can differ by case alone, as Mg and mg do.
        alike = {option for option in options if value_key(option) == value_key(answer)}
        return answer if answer in options else alike.pop() if len(alike) == 1 else None
    if form == "letter":
        letter = re.fullmatch(r"\(?([A-Za-z])[.)]?", tidy(answer))
        position = string.ascii_uppercase.index(letter[1].upper()) if letter else -1
    else:
        number = re.fullmatch(r"([0-9]{1,2})(?:[.,]0+)?", tidy(answer))
        position = int(number[1]) - (form == "number_from_1") if number else -1
    return options[position] if 0 <= position < len(options) else None


def read_labels(column: Column, labels: Mapping[str, str]) -> list[str | None]:
    """Each row's label, or None where it is missing. `labels` leads from the file's values to their names."""
    names = {value_key(value): name for value, name in labels.items()}
    keys = [value_key(cell) for cell in cells(column)]
    unknown = np.array([key not in names and key not in MISSING_WORDS for key in keys])
    if unknown.any():
        raise column.error("the value is not one of `labels`. Add it there, or correct the cell.", unknown)
    return [names.get(key) for key in keys]
