"""A user's own file of questions: how a scenario describes it, and how it is read."""

import ast
import json
import re
import string
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator, model_validator

from clingate.core.record import ConfigModel, Text, config_error
from clingate.core.vocabulary import Sensitivity
from clingate.io.filters import Filters
from clingate.io.folders import locate
from clingate.io.selection import Options, Selection
from clingate.io.table import MISSING_WORDS, Column, Table, name_key, tidy, value_key
from clingate.io.values import numbers, refuse_shared_patients
from clingate.text.items import Item, ItemSet, Kind, Tally, Wording
from clingate.text.matching import normalised_match

AnswerAs = Literal["text", "letter", "number_from_0", "number_from_1"]
Choices = tuple[str, ...]
_MOST_OPTIONS = len(string.ascii_uppercase)

_GUESSED: tuple[AnswerAs, ...] = ("text", "letter")

_OPTIONS = Options(event="`labels`", patient="`patient`", one_parameter="`where: {PARAMCD: VALUE}`")
_INSTRUCTIONS = {
    "multiple_choice": "Choose the best answer to each question.",
    "classification": "Classify each text.",
    "qa": "Answer each question briefly.",
}


class OwnItems(ConfigModel):
    """A file of questions. `options` makes it multiple choice, and `labels` classification.

    Parameters
    ----------
    file
        The table, in any format.
    answer
        The column of right answers. An object, or a list of different texts, is refused without `any_of`.
    question
        The column of questions. The model reads this, the context or both.
    context
        The column of the text that each question is about.
    options
        For multiple choice, a column for each option, or one column of lists.
    answer_as
        How `answer` names an option. Without it, a number is never taken for a position.
    labels
        For classification, the values of `answer`, or a mapping from them to the names that the model sees.
    tolerance
        For answers that are numbers, the relative error allowed.
    any_of
        Whether any one value of a list or an object under `answer` is right.
    instructions
        The text that opens each prompt.
    id
        The column that names each item.
    patient
        The column by which items are split and resampled. Without it, items with the same context stay
        together.
    split
        A column that says `train` or `test`. Examples come from `train`.
    where
        Filters that a row must meet, as in `{ITTFL: Y, ARM: [A, B]}` or `[ITTFL=Y, AGE>=65]`.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    """

    file: str
    answer: Text
    question: Text | None = None
    context: Text | None = None
    options: tuple[Text, ...] | None = Field(default=None, min_length=1, max_length=_MOST_OPTIONS)
    answer_as: AnswerAs | None = None
    labels: dict[Text, Text] | None = Field(default=None, min_length=2, max_length=_MOST_OPTIONS)
    tolerance: float | None = Field(default=None, ge=0, lt=1)
    any_of: bool = False
    instructions: Text | None = None
    id: Text | None = None
    patient: Text | None = None
    split: Text | None = None
    where: Filters = ()
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None

    @field_validator("options", mode="before")
    @classmethod
    def _one_column_or_several(cls, options: Any) -> Any:
        return [options] if isinstance(options, str) else options

    @field_validator("labels", mode="before")
    @classmethod
    def _values_name_themselves(cls, labels: Any) -> Any:
        if isinstance(labels, list | tuple) and not any(isinstance(label, list | dict) for label in labels):
            labels = {label: label for label in labels}
        if not isinstance(labels, dict):
            return labels
        # YAML reads yes and no as booleans, and the model should be offered the words.
        return {
            value: ("yes" if name else "no") if isinstance(name, bool) else name
            for value, name in labels.items()
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.question is None and self.context is None:
            raise config_error("Name the column that the model reads: `question`, `context` or both.")
        if self.options is not None and self.labels is not None:
            raise config_error(
                "Give `options` for multiple choice or `labels` for classes, not both.", "labels"
            )
        if self.answer_as is not None and self.options is None:
            raise config_error("`answer_as` says how the answer names one of the `options`.", "answer_as")
        if self.tolerance is not None and self.kind != "qa":
            raise config_error(
                "`tolerance` is for written answers, without `options` or `labels`.", "tolerance"
            )
        if self.any_of and self.kind != "qa":
            raise config_error("`any_of` is for written answers, without `options` or `labels`.", "any_of")
        if self.labels is not None:
            names = set(map(str.strip, self.labels.values()))
            if len(set(map(value_key, self.labels))) < len(self.labels) or len(names) < 2 or "" in names:
                raise config_error("The labels must differ, and none may be blank.", "labels")
        shown = list(map(name_key, self.shown_columns()))
        if name_key(self.answer) in shown:
            raise config_error(
                "The model would be shown this column. Name the one with the answers.", "answer"
            )
        if len(set(shown)) < len(shown):
            raise config_error("A column is named twice among `question`, `context` and `options`.")
        return self

    @property
    def kind(self) -> Kind:
        """The kind of item that these keys describe."""
        return "multiple_choice" if self.options else "classification" if self.labels else "qa"

    def shown_columns(self) -> list[str]:
        """The columns that the model reads."""
        return [name for name in (self.context, self.question, *(self.options or ())) if name is not None]


def load_own_items(spec: OwnItems, groups: Sequence[str], root: Path) -> ItemSet:
    """Read the questions. A relative `file` starts from `root`."""
    selection = _usable_rows(spec, groups, root)
    table = selection.table
    ids = selection.rows["id"] if spec.id is not None else selection.row_numbers()
    contexts, questions = _texts(table, spec.context), _texts(table, spec.question)
    if spec.context is not None and len(table) and not any(contexts):
        raise table.column(spec.context).error("every cell is blank. Check that this is the right column.")
    options, references = _answers(spec, table)
    limits = _limits(spec, table)
    units = selection.rows.get("patient")
    side = selection.rows.get("split", np.full(len(table), "test"))
    if spec.split is not None and units is not None:
        refuse_shared_patients(table.column(spec.split), side, units)
    levels = {name: selection.levels(name, identifying=(spec.id, spec.patient)) for name in groups}

    tally = Tally(table.places.source)
    for reason, rows in selection.flow.excluded:
        tally.exclude(reason, rows)
    # Without patients, the questions on one note are what must be resampled together.
    first_id: dict[object, str] = {}
    for row, name in enumerate(ids):
        same_text = first_id.setdefault(contexts[row] or (questions[row], options[row]), name)
        item = Item(
            id=name,
            unit=same_text if units is None else units[row],
            context=contexts[row],
            question=questions[row],
            options=options[row],
            references=references[row],
            limits=limits[row],
            groups={group: values[row] for group, values in levels.items() if values[row] is not None},
        )
        tally.add(item, pool=side[row] == "train")
    return tally.finish(spec.kind, Wording(spec.instructions or _INSTRUCTIONS[spec.kind]), *selection.notes)


def _usable_rows(spec: OwnItems, groups: Sequence[str], root: Path) -> Selection:
    roles = (spec.answer, spec.id, spec.patient, spec.split, *groups)
    expect = [*spec.shown_columns(), *(name for name in roles if name is not None)]
    selection = Selection.read(locate(spec.file, root), expect, _OPTIONS, spec.sheet, where=spec.where)
    selection.read_identifiers(spec.id, spec.patient)
    selection.drop_missing("id", "patient")
    selection.read_split(spec.split)
    asked = np.array([bool(text) for text in _texts(selection.table, spec.question or spec.context)])
    selection.keep(asked, "missing question" if spec.question else "missing context")
    selection.keep(np.array(_answered(spec, selection.table)), "missing answer")
    return selection


def _texts(table: Table, name: str | None) -> list[str]:
    return [""] * len(table) if name is None else cells(table.column(name))


def _answered(spec: OwnItems, table: Table) -> list[bool]:
    if spec.labels is not None:
        return list(map(bool, _read_labels(table.column(spec.answer), spec.labels)))
    if spec.tolerance is not None:
        return list(~np.isnan(numbers(table.column(spec.answer), remedy="With `tolerance`, it must be.")))
    # `None` and `NA` can be answers, so only a blank is missing.
    return [any(answers) for answers in _listed_cells(table, spec.answer)]


def _answers(spec: OwnItems, table: Table) -> tuple[list[Choices], list[Choices]]:
    """Each row's options and references."""
    if spec.options is not None:
        options = _read_options(table, spec.options)
        right = _right_options(table.column(spec.answer), options, spec.answer_as)
        return options, [(text,) for text in right]
    if spec.labels is not None:
        labels = _read_labels(table.column(spec.answer), spec.labels)
        return [tuple(dict.fromkeys(spec.labels.values()))] * len(table), [(label or "",) for label in labels]
    return [()] * len(table), acceptable_answers(table, spec.answer, any_of=spec.any_of)


def _limits(spec: OwnItems, table: Table) -> list[tuple[float, float] | None]:
    if spec.tolerance is None:
        return [None] * len(table)
    column = table.column(spec.answer)
    # A model that answers 45% has written the number 45.
    scales = [100 if cell.endswith("%") else 1 for cell in cells(column)]
    values = (numbers(column) * scales).tolist()
    return [(value - abs(value) * spec.tolerance, value + abs(value) * spec.tolerance) for value in values]


def cells(column: Column) -> list[str]:
    """Each row's text, with one kind of line end whatever saved the file."""
    values = [re.sub(r"\r\n?|_x000D_\n?", "\n", value) for value in column.values.to_pylist()]
    return [values[code] for code in column.codes.tolist()]


def text_column(table: Table, name: str) -> Column:
    """Take a column in which Parquet's lists and records are JSON, as they are in the other formats."""
    heading = table.find(name)
    raw = table.cells[table.columns.index(heading)]
    if pa.types.is_nested(raw.type):
        texts = ["" if cell is None else json.dumps(cell, default=str) for cell in raw.to_pylist()]
        raw = pa.chunked_array([texts], pa.large_string())
    return Column.of(heading, raw, table.places, table.decimal_marks)


def _listed_cells(table: Table, name: str) -> list[Choices]:
    """Each row's values, where a cell may hold a list, or a mapping from letters. Any other holds one."""
    return [_values(cell) for cell in cells(text_column(table, name))]


def acceptable_answers(table: Table, name: str, *, any_of: bool) -> list[Choices]:
    """Each row's written answers. Unless `any_of` them will do, a cell that holds several is refused."""
    column = text_column(table, name)
    texts = cells(column)
    answers = [tuple(filter(None, _values(text))) for text in texts]
    structured = (
        any(not normalised_match(other, row[:1]) for other in row[1:])
        or isinstance(parsed := _parsed(text), dict)
        or (isinstance(parsed, list) and row == (text,))
        for text, row in zip(texts, answers, strict=True)
    )
    if not any_of and (unclear := np.fromiter(structured, bool)).any():
        raise column.error(
            "the answer is a list or an object, which could be meant two ways. If any one of its values "
            "will do, say `any_of: true` (to a check, --any-of). If all are needed, gate the outputs as the "
            "kind `set` or `json`, with `task: outputs` or `clingate check outputs`.",
            unclear,
        )
    return answers


def _parsed(cell: str) -> Any:
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        # pandas saves a list as Python writes it. NumPy leaves out the commas, which would join the texts.
        for parse in (json.loads, ast.literal_eval)[: 1 if re.search(r"['\"]\s+['\"]", cell) else 2]:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return parse(cell)
    return None


def _values(cell: str) -> Choices:
    parsed = _parsed(cell)
    if isinstance(parsed, dict):
        parsed = [parsed[key] for key in sorted(parsed, key=lambda key: (len(str(key)), str(key)))]
    if not isinstance(parsed, list) or any(isinstance(value, list | dict) for value in parsed):
        return (cell,) if cell else ()
    return _without_trailing_blanks(["" if value is None else str(value).strip() for value in parsed])


def _without_trailing_blanks(values: list[str]) -> Choices:
    while values and not values[-1]:
        values.pop()
    return tuple(values)


def _read_options(table: Table, names: Sequence[str]) -> list[Choices]:
    """Read options from a column for each, or from one column of lists. A row may have fewer."""
    if len(names) == 1:
        options = _listed_cells(table, names[0])
    else:
        rows = zip(*(cells(table.column(name)) for name in names), strict=True)
        options = [_without_trailing_blanks(list(row)) for row in rows]
    column = text_column(table, names[0])
    if any(miscounted := [not 2 <= len(row) <= _MOST_OPTIONS for row in options]):
        forms = 'a column for each, or a list such as ["first", "second"] in one.'
        raise column.error(f"a question needs 2 to {_MOST_OPTIONS} options: {forms}", np.array(miscounted))
    if any(gaps := ["" in row for row in options]):
        raise column.error("an option is blank, though a later one is not.", np.array(gaps))
    return options


def _right_options(column: Column, options: Sequence[Choices], answer_as: AnswerAs | None) -> list[str]:
    """The text of each row's right option. Numbers are never taken for positions unless that is declared."""
    answers = cells(column)
    readings = {
        form: [_option(answer, row, form) for answer, row in zip(answers, options, strict=True)]
        for form in ([answer_as] if answer_as else _GUESSED)
    }
    complete = {tuple(filter(None, reading)) for reading in readings.values() if all(reading)}
    if len(complete) > 1:
        raise column.error("the answers could be letters or the options' text. Say which, with `answer_as`.")
    if not complete:
        best = max(readings.values(), key=lambda reading: -reading.count(None))
        remedy = (
            f"`answer_as` is {answer_as}."
            if answer_as
            else "Give its letter or its text throughout; for its position, set `answer_as` to "
            "number_from_0 or number_from_1."
        )
        raise column.error(f"the answer names no option. {remedy}", np.array([not option for option in best]))
    return list(complete.pop())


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


def _read_labels(column: Column, labels: Mapping[str, str]) -> list[str | None]:
    """Each row's label, or None where it is missing. `labels` leads from the file's values to their names."""
    names = {value_key(value): name for value, name in labels.items()}
    keys = [value_key(cell) for cell in cells(column)]
    unknown = np.array([key not in names and key not in MISSING_WORDS for key in keys])
    if unknown.any():
        raise column.error("the value is not one of `labels`. Add it there, or correct the cell.", unknown)
    return [names.get(key) for key in keys]
