"""The columns of a file of RAG questions and answers, by the names that Ragas and DeepEval give them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from clingate.core.errors import InputError, option
from clingate.io.table import Table
from clingate.text.datasets.own_items import text_column
from clingate.text.outputs.data import ItemFile, as_json, texts
from clingate.text.outputs.kinds.rag.contexts import (
    USUAL_NAMES,
    UnreadableError,
    contexts_in,
    ids_in,
    named_parts,
)
from clingate.text.outputs.kinds.rag.refusals import declines

T = TypeVar("T")

OUTPUT_NAMES = ("output", "answer", "response", "actual_output", "result")
_ITEM_NAMES = {
    "source": ("question", "user_input", "input", "query"),
    "reference": ("reference", "ground_truth", "ground_truths", "expected_output"),
    "relevant_ids": ("relevant_ids", "reference_context_ids"),
    "relevant_passages": ("relevant_passages", "reference_contexts"),
    "answerable": ("answerable", "is_answerable"),
    "unanswerable": ("unanswerable", "is_unanswerable", "is_impossible"),
    "identifiers": ("identifiers",),
}
NAMES = (*OUTPUT_NAMES, *(name for names in (_ITEM_NAMES | USUAL_NAMES).values() for name in names))
_OF_DEEPEVAL = ("retrieval_context", "actual_output", "expected_output")
_SHORT_ANSWER_WORDS, _MOST_SENTENCES = 6, 0.1


def with_usual_columns(spec: ItemFile, table: Table, outputs: Sequence[str]) -> ItemFile:
    """Fill in the columns that were not named, and keep those that say what is right from an application."""
    given = [getattr(spec, role) for role in (*_ITEM_NAMES, *USUAL_NAMES) if role != "identifiers"]
    taken = {table.find(name) for name in (*given, *outputs) if name and table.has(name)}
    usual = dict(_ITEM_NAMES)
    if any(map(table.has, _OF_DEEPEVAL)):
        usual["relevant_passages"] += ("context",)
    if spec.answerable or spec.unanswerable:
        del usual["answerable"], usual["unanswerable"]
    found: dict[str, Any] = {}
    for role, names in usual.items():
        free = [name for name in names if table.has(name) and table.find(name) not in taken]
        if getattr(spec, role) is None and free:
            found[role] = _the_one(table, free, role)
    if "identifiers" in found:
        found["identifiers"] = (found["identifiers"],)
    reference = spec.reference or found.get("reference")
    if reference and not (spec.match or spec.judge or spec.pattern) and _are_sentences(table, reference):
        found.pop("reference", None)
        if spec.reference is not None:
            raise text_column(table, reference).error(
                "the references are sentences, which a right answer need not contain word for word. "
                f"Give a model as {option('--judge')}, or choose a {option('--match')}."
            )
    spec = spec.model_copy(update=found)
    if spec.answerable and spec.unanswerable:
        raise InputError(f"Give only one of {option('--answerable')} and {option('--unanswerable')}.")
    if not all(map(table.has, spec.identifiers or ())):
        # What was given may itself be a name, so it is not repeated.
        raise InputError(
            f"{table.places.source} lacks a column that {option('--identifiers')} names. "
            f"To give the identifiers themselves, use {option('--identifier-list')}."
        )
    keys = (reference, spec.relevant_ids, spec.relevant_passages, spec.answerable, spec.unanswerable)
    hidden = {table.find(name) for name in keys if name}
    if shown := hidden.intersection(map(table.find, filter(None, (*(spec.inputs or ()), spec.source)))):
        raise InputError(f"The column '{min(shown)}' says what is right, so the system may not be shown it.")
    needed = {table.find(name) for name in (spec.id, spec.patient, spec.source) if name}
    hidden |= set(map(table.find, spec.identifiers or ())) - needed
    return spec.model_copy(
        update={"inputs": spec.inputs or tuple(c for c in table.columns if c not in hidden)}
    )


def output_column(spec: ItemFile, table: Table) -> str:
    """Find the column of answers."""
    named = {table.find(name) for name in (spec.reference, spec.source) if name and table.has(name)}
    if not (found := [name for name in OUTPUT_NAMES if table.has(name) and table.find(name) not in named]):
        raise InputError(f"Name the column of the system's answers as {option('--output')}.")
    return _the_one(table, found, "output")


def _the_one(table: Table, names: Sequence[str], role: str) -> str:
    if len(names) > 1:
        raise InputError(
            f"{table.places.source}: both '{names[0]}' and '{names[1]}' could be meant as "
            f"{option('--' + role.replace('_', '-'))}. Name the one that is."
        )
    return names[0]


def _are_sentences(table: Table, name: str) -> bool:
    answers = [text for text in texts(table, name) if text and not declines(text, "")]
    lengths = (len(text.split()) + 3 * text.endswith(".") for text in answers)
    return sum(words > _SHORT_ANSWER_WORDS for words in lengths) > _MOST_SENTENCES * len(answers)


def beside_answers(spec: ItemFile, table: Table) -> list[str]:
    """Give each row's contexts and citations as an application would return them, or refuse a faulty row."""
    for name in filter(None, (spec.contexts, spec.citations)):
        table.find(name)
    try:
        parts = named_parts(table.columns, spec, returned=False)
    except UnreadableError as error:
        raise InputError(f"{table.places.source}: {error}.") from None
    if "contexts" not in parts and table.has("context") and not spec.relevant_passages:
        raise table.column("context").error(
            "LangChain means by this what was retrieved, and DeepEval what should have been. "
            f"Name it as {option('--contexts')} or as {option('--relevant-passages')}."
        )
    columns = {}
    for role, name in parts.items():
        columns[name] = [joined_by_bars(name, cell) for cell in texts(table, name)]
        read_cells(table, name, contexts_in if role == "contexts" else ids_in)
    return [as_json({name: cells[row] for name, cells in columns.items()}) for row in range(len(table))]


def joined_by_bars(name: str, cell: str) -> str | list[str]:
    """Split a cell of DeepEval's CSV files, which part passages with bars."""
    is_joined = name in ("context", "retrieval_context") and "|" in cell and cell[:1] not in "[{"
    return cell.split("|") if is_joined and "\n|" not in cell else cell


def read_cells(table: Table, name: str, read: Callable[[Any], T]) -> list[T]:
    """Read each cell of a column, and point at the first that cannot be read."""
    values = []
    for row, cell in enumerate(texts(table, name)):
        try:
            values.append(read(joined_by_bars(name, cell)))
        except UnreadableError as error:
            raise text_column(table, name).error(f"{error}.", np.arange(len(table)) == row) from None
    return values
