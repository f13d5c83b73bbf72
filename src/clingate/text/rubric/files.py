"""Rubrics and people's labels, read from a user's files or the published sets. No message quotes a cell."""

import ast
import hashlib
import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from clingate.core.errors import InputError
from clingate.io.formats import read_table
from clingate.io.open_data import csv_rows, data_set_named, local_copy, published_bytes
from clingate.io.table import Table, tidy, value_key
from clingate.io.values import has_percent_signs, numbers
from clingate.llm.judges import Conversation, Turn
from clingate.text.datasets.own_items import cells, text_column

_Value = TypeVar("_Value")
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_MESSAGES = re.compile(r"\[\s*\{")
_POINTS = "points must be a number other than 0: negative for a fault."
# For each column, the name that messages use, then HealthBench's.
_NAMES = (("reply", "completion"), ("criterion", "rubric"), ("met", "binary_labels"))
_EXPECTED = ("prompt", "criterion", "points", "rubrics")
_ID = ("prompt_id", "id")
_CANARY = "healthbench:"
_NO_CREDIT = "the conversation has no criterion with positive points, so it cannot be scored."
# A part of HealthBench -> what the name of its file holds, and its number of conversations.
_PARTS = {"main": ("oss_eval", 5000), "hard": ("hard", 1000), "consensus": ("consensus", 3671)}
_META = "oss_meta_eval"
_SUMMARIES = "MTS-Dialog-Automatic-Summaries-ValidationSet.csv"
_SCORES = "MTS-Dialog-Manual-Scores4CorrelationStudy.csv"
# A criterion is met where the people's score of that name is 1.
_SUMMARY_CRITERIA = {
    "FactualPrecision": "States only facts of the note.",
    "FactualRecall": "States every fact of the note.",
}


@dataclass(frozen=True, repr=False)
class Criterion:
    """One line of a rubric. With negative `points` it is a fault, and is met when the reply has the fault."""

    text: str
    points: float
    axes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, kw_only=True)
class Example:
    """A conversation with its rubric. `unit` is the patient or case, and `weight` its part in the mean."""

    id: str
    unit: str
    conversation: Conversation
    criteria: tuple[Criterion, ...]
    themes: tuple[str, ...] = ()
    weight: float = 1.0


@dataclass(frozen=True, repr=False, eq=False)
class Rubrics:
    """A set of examples. Reports may show their text, and replies to it, only if it is `quotable`.

    `published` is the size of the whole set, where these examples are only a part of it.
    """

    examples: tuple[Example, ...]
    quotable: bool = False
    published: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, kw_only=True)
class Labelled:
    """A reply and a criterion, with each person's finding of whether the reply meets it.

    `kind` numbers its criterion among those of its file.
    """

    id: str
    unit: str
    conversation: Conversation
    reply: str
    criterion: str
    labels: tuple[bool, ...]
    points: float | None = None
    kind: int = 0


def with_kinds(labelled: Sequence[Labelled]) -> list[Labelled]:
    """Number the criteria from 1, as they first appear. One that has other points is another."""
    kinds: dict[tuple[str, float | None], int] = {}
    keys = ((_level(item.criterion), item.points) for item in labelled)
    numbers = [kinds.setdefault(key, len(kinds) + 1) for key in keys]
    return [replace(item, kind=number) for item, number in zip(labelled, numbers, strict=True)]


def content_digest(records: Sequence[object]) -> str:
    """Hash JSON values, examples and their parts, the same on any machine and for any file format."""
    return hashlib.sha256(json.dumps(records, default=digested_fields).encode()).hexdigest()


def digested_fields(record: object) -> dict[str, Any]:
    """What a digest holds of an example, or of a part of one.

    Baselines pair by these names, in this order. List a new field only where it differs from its default.
    """
    match record:
        case Example():
            return {
                "id": record.id,
                "unit": record.unit,
                "conversation": record.conversation,
                "criteria": record.criteria,
                "themes": record.themes,
                "weight": record.weight,
            }
        case Turn():
            return {"role": record.role, "content": record.content}
        case Criterion():
            return {"text": record.text, "points": record.points, "axes": record.axes}
    raise TypeError(f"A {type(record).__name__} cannot be part of a digest.")


def read_rubrics(path: Path, sheet: str | None = None, *, healthbench: bool = False) -> Rubrics:
    """Read a file with a row for each conversation, as HealthBench has, or a row for each criterion.

    A file that is to be `healthbench` must bear its mark, or other text could pass for open data.
    """
    table = read_table(path, expect=_EXPECTED, sheet=sheet)
    marked = [cell.startswith(_CANARY) for cell in _texts(table, _named(table, "canary"))]
    if healthbench and not all(marked):
        raise InputError(
            f"{path} has rows without HealthBench's `canary`. Give it to the scenario as a file of your own."
        )
    examples = _by_conversation(table) if table.has("rubrics") else _by_criterion(table)
    return Rubrics(tuple(examples), quotable=not any(marked), notes=table.notes)


def _by_conversation(table: Table) -> Iterator[Example]:
    conversations = _parsed(table, "prompt", _read_conversation)
    rubrics = _parsed(table, "rubrics", _criteria)
    id_name, tags_name = _named(table, *_ID), _named(table, "example_tags")
    ids = _parsed(table, id_name, _filled) if id_name else [f"row {at + 1}" for at in range(len(table))]
    themes = _parsed(table, tags_name, _themes) if tags_name else [()] * len(table)
    units = _parsed(table, "patient", _filled) if table.has("patient") else ids
    seen = set()
    for row, name in enumerate(ids):
        if id_name and name in seen:
            raise _refuse(table, id_name, row, "an earlier row has the same id. Give each its own.")
        seen.add(name)
        yield Example(
            id=name,
            unit=units[row],
            conversation=conversations[row],
            criteria=rubrics[row],
            themes=themes[row],
        )


def _criteria(cell: str) -> tuple[Criterion, ...]:
    criteria = []
    for entry in _listed(cell):
        if not (isinstance(entry, dict) and isinstance(text := entry.get("criterion"), str) and text.strip()):
            raise _CellError("each entry needs text as its `criterion`, and its `points`.")
        try:
            points = float(str(entry.get("points")))
        except ValueError:
            points = 0
        if not points or not math.isfinite(points):
            raise _CellError(_POINTS)
        criteria.append(Criterion(text.strip(), points, _tagged(entry.get("tags") or [], "axis:")))
    if not any(criterion.points > 0 for criterion in criteria):
        raise _CellError(_NO_CREDIT)
    return tuple(criteria)


def _themes(cell: str) -> tuple[str, ...]:
    return _tagged(_listed(cell), "theme:") if cell else ()


def _tagged(tags: object, prefix: str) -> tuple[str, ...]:
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise _CellError(f'tags must be a list of texts, such as ["{prefix}NAME"].')
    return tuple(dict.fromkeys(_level(tag.removeprefix(prefix)) for tag in tags if tag.startswith(prefix)))


def _level(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).lower().rstrip(".")


def _by_criterion(table: Table) -> Iterator[Example]:
    """A conversation's prompt, theme and patient need be written only in its first row."""
    criteria, points = _parsed(table, "criterion", _filled), _points(table)
    prompts = _parsed(table, "prompt", lambda cell: _read_conversation(cell) if cell else ())
    id_name = _named(table, *_ID)
    keys = _parsed(table, id_name or "prompt", _filled)
    axes, themes = (list(map(_level, _texts(table, _named(table, name)))) for name in ("axis", "theme"))
    patients = _texts(table, _named(table, "patient"))
    rows_of: dict[str, list[int]] = {}
    for row, key in enumerate(keys):
        rows_of.setdefault(key, []).append(row)

    asked = set()
    for number, (key, rows) in enumerate(rows_of.items(), start=1):
        first = rows[0]
        for name, column in (("prompt", prompts), ("theme", themes), ("patient", patients)):
            if name != "theme" and table.has(name) and not column[first]:
                raise _refuse(table, name, first, "the first row of a conversation must have it.")
            if other := next((row for row in rows if column[row] and column[row] != column[first]), None):
                raise _refuse(table, name, other, "it differs from the first row of the same conversation.")
        # Ids that number the rows would make each criterion a conversation, with a score of its own.
        if prompts[first] in asked:
            message = "an earlier id has the same prompt. Give all the rows of a conversation one id."
            raise _refuse(table, id_name or "prompt", first, message)
        asked.add(prompts[first])
        rubric: dict[str, Criterion] = {}
        for row in rows:
            if criteria[row] in rubric:
                raise _refuse(table, "criterion", row, "the conversation has it twice. Remove one.")
            rubric[criteria[row]] = Criterion(criteria[row], points[row], (axes[row],) if axes[row] else ())
        if not any(points[row] > 0 for row in rows):
            raise _refuse(table, "points", first, _NO_CREDIT)
        name = key if id_name else f"prompt {number}"
        yield Example(
            id=name,
            unit=patients[first] or name,
            conversation=prompts[first],
            criteria=tuple(rubric.values()),
            themes=(themes[first],) if themes[first] else (),
        )


def read_labels(path: Path, sheet: str | None = None) -> list[Labelled]:
    """Read labels in HealthBench's columns. Rows on one prompt, reply and criterion are several people's."""
    table = read_table(path, expect=("prompt", *(name for pair in _NAMES for name in pair)), sheet=sheet)
    reply, criterion, met = (_named(table, *pair) or pair[0] for pair in _NAMES)
    rows = zip(
        _parsed(table, "prompt", _read_conversation),
        _parsed(table, reply, str),
        _parsed(table, criterion, _filled),
        _parsed(table, met, _labels),
        _points(table) if table.has("points") else [None] * len(table),
        _parsed(table, "patient", _filled) if table.has("patient") else [""] * len(table),
        strict=True,
    )
    by_key: dict[str, Labelled] = {}
    for conversation, text, asked, labels, points, patient in rows:
        key = content_digest([conversation, text, asked, points])
        if key in by_key:
            by_key[key] = replace(by_key[key], labels=by_key[key].labels + labels)
            continue
        by_key[key] = Labelled(
            id=key,
            unit=patient or content_digest(conversation),
            conversation=conversation,
            reply=text,
            criterion=asked,
            labels=labels,
            points=points,
        )
    return list(by_key.values())


def _labels(cell: str) -> tuple[bool, ...]:
    keys = [value_key(str(label)) for label in (_listed(cell) if cell.startswith("[") else [cell])]
    if not keys or not set(keys) <= {"0", "1"}:
        raise _CellError("a label must be yes or no, true or false, or 1 or 0; or a list of those.")
    return tuple(key == "1" for key in keys)


def healthbench(part: str) -> Rubrics:
    """Read a part of HealthBench: the published file, or else the folder's one subset of it."""
    word, size = _PARTS[part]
    if path := _verified(word):
        return read_rubrics(path, healthbench=True)
    folder = data_set_named("healthbench").folder
    subsets = sorted({*folder.glob(f"*{word}*.jsonl"), *folder.glob(f"*{word}*.jsonl.gz")})
    if len(subsets) != 1:
        raise InputError(
            f"{folder} has {len(subsets) or 'no'} files named like *{word}*.jsonl, and one is needed. "
            "Run `clingate data fetch healthbench`, or set CLINGATE_DATA to the folder that holds it."
        )
    return replace(read_rubrics(subsets[0], healthbench=True), published=size)


def healthbench_labels() -> list[Labelled] | None:
    """Read HealthBench's meta-evaluation, or give None if it has not been fetched."""
    path = _verified(_META)
    return None if path is None else read_labels(path)


def _verified(word: str) -> Path | None:
    data_set = data_set_named("healthbench")
    (file,) = (file for file in data_set.files if word in file.path)
    if (path := local_copy(data_set, file)) is not None:
        published_bytes(data_set.name, file.path)
    return path


def amega() -> Rubrics:
    """Read AMEGA. Each question is an example, weighted by its points, so that every case counts alike."""
    cases = {row["case_id"]: row for row in csv_rows("amega", "cases.csv")}
    topics = {
        (row["case_id"], row["question_id"], row["section_id"]): row["section_title"].strip()
        for row in csv_rows("amega", "sections.csv")
    }
    rubrics = defaultdict(list)
    for row in csv_rows("amega", "criteria.csv"):
        key, points = (row["case_id"], row["question_id"]), float(row["criteria_score_possible"])
        # The criteria are fragments, which mean little without their section.
        topic, verb = topics[*key, row["section_id"]], "includes" if points > 0 else "recommends"
        text = f"{topic}. The reply {verb} this: {row['criteria_str'].strip()}"
        rubrics[key].append(Criterion(text, points))
    examples = []
    for row in csv_rows("amega", "questions.csv"):
        case, criteria = cases[row["case_id"]], rubrics[row["case_id"], row["question_id"]]
        example = Example(
            id=f"case {row['case_id']}, question {row['question_id']}",
            unit=row["case_id"],
            conversation=(Turn("user", f"{case['case_str'].strip()}\n\n{row['question_str'].strip()}"),),
            criteria=tuple(criteria),
            themes=(case["case_branch"].strip().lower(),),
            weight=sum(criterion.points for criterion in criteria if criterion.points > 0),
        )
        examples.append(example)
    note = "Each question is asked alone and once, without AMEGA's follow-up questions."
    return Rubrics(tuple(examples), notes=(note,))


def mts_dialog_labels() -> list[Labelled]:
    """Read two labels for each of 400 summaries, against the reference note. The files align by row."""
    labelled = []
    rows = zip(csv_rows("mts-dialog", _SUMMARIES), csv_rows("mts-dialog", _SCORES), strict=True)
    for number, (row, scores) in enumerate(rows):
        asked = Turn("user", f"Restate this note: {' '.join(row['Reference Summary'].split())}")
        labelled += [
            Labelled(
                id=f"{number} {score}",
                unit=row["ID"],
                conversation=(asked,),
                reply=row["Automatic Summary"].strip(),
                criterion=criterion,
                labels=(float(scores[score]) == 1,),
            )
            for score, criterion in _SUMMARY_CRITERIA.items()
        ]
    return labelled


class _CellError(Exception):
    """What is wrong with a cell. `_parsed` adds its place."""


def _named(table: Table, *names: str) -> str | None:
    """The first of a column's usual names that the table has."""
    return next(filter(table.has, names), None)


def _texts(table: Table, name: str | None) -> list[str]:
    return [""] * len(table) if name is None else cells(text_column(table, name))


def _parsed(table: Table, name: str, parse: Callable[[str], _Value]) -> list[_Value]:
    """Each distinct text is parsed once."""
    column = text_column(table, name)
    written, values = cells(column), dict[str, _Value]()
    for cell in written:
        try:
            if cell not in values:
                values[cell] = parse(cell)
        except _CellError as error:
            raise column.error(str(error), np.array([text == cell for text in written])) from None
    return [values[cell] for cell in written]


def _refuse(table: Table, name: str, row: int, message: str) -> Exception:
    return text_column(table, name).error(message, np.arange(len(table)) == row)


def _filled(cell: str) -> str:
    if not cell:
        raise _CellError("the cell is blank. Fill it in, or remove the row.")
    return cell


def _listed(cell: str) -> list[Any]:
    """A list as JSON, or as pandas saves one."""
    for parse in (json.loads, ast.literal_eval):
        try:
            if isinstance(value := parse(cell), list):
                return value
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise _CellError("the cell must hold a list, written as JSON.")


def _read_conversation(cell: str) -> Conversation:
    """A list of messages, or the user's one message as plain text."""
    if not _MESSAGES.match(cell) and cell != "[]":
        return (Turn("user", _filled(cell)),)
    turns = []
    for message in _listed(cell):
        if not isinstance(message, dict) or not isinstance(message.get("content"), str):
            raise _CellError("each message needs a `role`, and text as its `content`.")
        if (role := _ROLES.get(str(message.get("role")).strip().lower())) is None:
            raise _CellError("a message's `role` must be system, user or assistant.")
        turns.append(Turn(role, message["content"]))  # type: ignore[arg-type]
    if not turns or turns[-1].role != "user" or not turns[-1].content.strip():
        raise _CellError("the conversation must end with a message from the user.")
    return tuple(turns)


def _points(table: Table) -> list[float]:
    column = table.column("points")
    points = numbers(column, remedy="Correct it.")
    if (unusable := np.isnan(points) | (points == 0)).any():
        raise column.error(_POINTS, unusable)
    if has_percent_signs(column):
        raise column.error("write points without percent signs.")
    return list(map(float, points))
