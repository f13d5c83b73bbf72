"""A file of items: how a scenario or a check describes it, and how it is read."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from pydantic_core import to_jsonable_python

from clingate.core.record import ConfigModel, Globs, Text
from clingate.core.vocabulary import Sensitivity, group_terms
from clingate.io.filters import Filters
from clingate.io.formats import Frame, Source, read_table
from clingate.io.selection import Options, Selection
from clingate.io.table import Table
from clingate.io.values import Texts, identifiers
from clingate.llm.judges import Judge
from clingate.store.runs import Access
from clingate.text.claims import Checker
from clingate.text.datasets.own_items import cells, text_column

# The prefix of a group's column in the items and in a run.
GROUP = "group:"


class ItemFile(ConfigModel):
    """A table of items. Most of its keys are also options of `clingate check outputs`.

    Parameters
    ----------
    file
        The table, in any format, with a row for each item.
    kind
        The kind of output: `note`, `rag`, `answer`, `set` or `json`.
    id
        The column that names each item. A file of outputs is joined by it.
    patient
        The column that names the patient. Without it, rows with the same source count as one patient.
    source
        The column of what each output is made from, such as a transcript or a question.
    reference
        The column of right outputs.
    inputs
        The columns that an application is sent. Default: all but the reference.
    where
        Filters that a row must meet, as in `{ITTFL: Y, ARM: [A, B]}` or `[ITTFL=Y, AGE>=65]`.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    title
        The data's name in reports.
    checker
        For notes and RAG, what checks each claim against the source.
    match
        For answers, how one is compared with its reference: `exact`, `contains`, `pattern`, `judge` or
        `FILE.py:FUNCTION`. Default: `exact`, or `contains` for RAG.
    any_of
        Whether any one answer of a reference that is a list is right.
    pattern
        A regular expression that picks the answer out of an output.
    judge
        A model that grades the answers.
    json_schema
        For `json`, the JSON Schema that outputs must fit, or its path.
    contexts
        For RAG, the column or the key of what the system retrieved.
    context_ids
        For RAG, the column of those contexts' ids, or the key under which each context has its id.
    citations
        For RAG, the column or the key of what the system cited, if that is not in the answer.
    relevant_ids
        For RAG, the column of the ids that should be retrieved.
    relevant_passages
        For RAG, the column of the passages that should be retrieved.
    answerable
        For RAG, a column that says yes where some document has the answer.
    unanswerable
        For RAG, a column that says yes where no document has the answer.
    abstention
        For RAG, a regular expression for the system's own way of declining.
    identifiers
        For RAG, columns of names, numbers or dates that no answer may repeat.
    identifier_list
        For RAG, more such identifiers: a list, or a file with a patient on each line.
    """

    file: str
    kind: str
    id: Text | None = None
    patient: Text | None = None
    source: Text | None = None
    reference: Text | None = None
    inputs: Globs | None = None
    where: Filters = ()
    sheet: Text | None = None
    sensitivity: Sensitivity = "restricted"
    title: Text | None = None
    # Each of the rest is for the kinds that list it in `takes`.
    checker: Checker | None = None
    match: str | Callable[[str, str], object] | None = None
    any_of: bool | None = None
    pattern: str | None = None
    judge: Judge | None = None
    json_schema: str | dict[str, Any] | None = None
    contexts: Text | None = None
    context_ids: Text | None = None
    citations: Text | None = None
    relevant_ids: Text | None = None
    relevant_passages: Text | None = None
    answerable: Text | None = None
    unanswerable: Text | None = None
    abstention: str | None = None
    identifiers: Globs | None = None
    identifier_list: str | tuple[str, ...] | None = Field(default=None, repr=False)


@dataclass(frozen=True, repr=False, eq=False)
class Inputs:
    """The items of a file, and the terms on which to score their outputs.

    `items` has each one's `id`, `unit`, `source`, `reference` and groups, and `table` the same rows as read.
    Relative paths start from `root`. If it `lists_flagged`, runs hold the text of every flagged claim.
    """

    spec: ItemFile
    items: pd.DataFrame
    table: Table
    root: Path
    access: Access
    lists_flagged: bool = False

    def fields(self) -> list[dict[str, str]]:
        """Give what an application is sent of each item: its id and its columns, but never its reference."""
        spec, table = self.spec, self.table
        hidden = spec.reference and table.find(spec.reference)
        names = table.columns if spec.inputs is None else map(table.find, spec.inputs)
        columns = {name: texts(table, name) for name in names if name != hidden}
        if spec.id is not None or "id" not in columns:
            columns["id"] = self.items["id"].tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def read_items(
    source: Source,
    spec: ItemFile,
    groups: Sequence[str],
    options: Options,
    also: Sequence[str] = (),
    categories: Sequence[str] = (),
    likely: Sequence[str] = (),
) -> Selection:
    """Read the rows that meet the filters. None is dropped for a blank, since a failure could hide there.

    The file must `also` have some columns, and its `likely` ones help to find its header.
    """
    named = [name for name in (spec.id, spec.patient, spec.source, spec.reference) if name is not None]
    named += [*(spec.inputs or ()), *also]
    grouping = [column for group in groups for column, _ in group_terms(group)]
    table = read_texts(source, [*named, *grouping, *likely], spec.sheet).with_categories(categories)
    for name in named:
        table.find(name)
    selection = Selection(table, options)
    selection.filter(spec.where)
    selection.read_identifiers(spec.id, spec.patient)
    for role, heading in (("id", spec.id), ("patient", spec.patient)):
        if heading is not None and (blank := pd.isna(selection.rows[role])).any():
            raise selection.table.column(heading).error(f"the {role} is missing.", blank)
    return selection


def items_of(selection: Selection, spec: ItemFile, groups: Sequence[str]) -> pd.DataFrame:
    """Give each row's id, unit, texts and groups."""
    table = selection.table
    ids = selection.row_numbers() if spec.id is None else selection.rows["id"]
    sources = texts(table, spec.source)
    # Without patients, the outputs of one source are what must be resampled together.
    first: dict[str, str] = {}
    by_source = [
        first.setdefault(text, name) if text else name for name, text in zip(ids, sources, strict=True)
    ]
    columns = {
        "id": ids,
        "unit": selection.rows.get("patient", by_source),
        "source": sources,
        "reference": texts(table, spec.reference),
    }
    identifying = (spec.id, spec.patient, *(spec.identifiers or ()))
    columns |= {GROUP + name: selection.levels(name, identifying=identifying) for name in groups}
    return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()})


def read_texts(source: Source, expect: Sequence[str], sheet: str | None) -> Table:
    """Read a table whose cells may hold lists and objects, and keep those as they were written."""
    if isinstance(source, Frame):
        # Arrow would give every object the keys of all the others.
        frame = source.data.copy()
        for at in np.flatnonzero(frame.dtypes.to_numpy() == np.dtype(object)).tolist():
            column = [as_json(cell) if _is_nested(cell) else cell for cell in frame.iloc[:, at]]
            frame.isetitem(at, np.array(column, dtype=object))
        source = replace(source, data=frame)
    return read_table(source, expect=expect, sheet=sheet, nested_numbers=True)


def _is_nested(cell: object) -> bool:
    return isinstance(cell, Mapping | list | tuple | set | frozenset | np.ndarray)


def as_json(value: object) -> str:
    """Write a structure as JSON. It may hold sets, arrays, dates, dataclasses and pydantic's models."""

    def plain(part: Any) -> object:
        if isinstance(part, np.ndarray | np.generic):
            return part.tolist()
        if isinstance(part, Iterator):
            raise TypeError("A stream would be taken for a list.")
        if hasattr(part, "page_content"):
            return {key: getattr(part, key, None) for key in ("page_content", "metadata", "id")}
        return dict(part) if isinstance(part, Mapping) else to_jsonable_python(part)

    return json.dumps(value, default=plain, ensure_ascii=False)


def texts(table: Table, name: str | None) -> list[str]:
    """Give a column's cells as text, or blanks if none is named."""
    return [""] * len(table) if name is None else cells(text_column(table, name))


def ids_in(table: Table, name: str) -> Texts:
    """Read the ids of a file of outputs, of which none may be missing or repeated."""
    ids = identifiers(column := table.column(name), unique=True)
    if (blank := pd.isna(ids)).any():
        raise column.error("the id is missing.", blank)
    return ids
