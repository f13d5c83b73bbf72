"""Reading a user's own questions, through the one reader of tables."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from clingate.data.own_cohort import locate
from clingate.data.tables import Table, read_table
from clingate.data.tables.numbers import numbers
from clingate.data.tables.selection import Options, Selection
from clingate.data.tables.split import refuse_shared_patients, sides
from clingate.data.text.item import Item, ItemSet, Wording
from clingate.data.text.own_answers import (
    Choices,
    cells,
    listed_cells,
    read_labels,
    read_options,
    right_options,
)
from clingate.data.text.own_items import OwnItems
from clingate.data.text.tally import Tally

_OPTIONS = Options(event="`labels`", patient="`patient`", one_parameter="`where: {PARAMCD: VALUE}`")
_INSTRUCTIONS = {
    "multiple_choice": "Choose the best answer to each question.",
    "classification": "Classify each text.",
    "qa": "Answer each question briefly.",
}


def load_own_items(spec: OwnItems, groups: Sequence[str], root: Path) -> ItemSet:
    """A relative `file` starts from `root`."""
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
            groups={group: found[row] for group, found in levels.items() if found[row] is not None},
        )
        tally.add(item, pool=side[row] == "train")
    return tally.finish(spec.kind, Wording(spec.instructions or _INSTRUCTIONS[spec.kind]), *selection.notes)


def _usable_rows(spec: OwnItems, groups: Sequence[str], root: Path) -> Selection:
    roles = (spec.answer, spec.id, spec.patient, spec.split, *spec.where, *groups)
    expect = [*spec.shown_columns(), *(name for name in roles if name is not None)]
    table = read_table(locate(spec.file, root), expect=expect, sheet=spec.sheet)
    for name in expect:
        table.find(name)
    selection = Selection(table, _OPTIONS)
    selection.filter(list(spec.where.items()))
    selection.read_identifiers(spec.id, spec.patient)
    selection.drop_missing("id", "patient")
    if spec.split is not None:
        selection.rows["split"] = sides(selection.table.column(spec.split))
        selection.drop_missing("split")
    asked = _texts(selection.table, spec.question or spec.context)
    selection.keep(
        np.array(list(map(bool, asked))), "missing question" if spec.question else "missing context"
    )
    selection.keep(np.array(_answered(spec, selection.table)), "missing answer")
    return selection


def _texts(table: Table, name: str | None) -> list[str]:
    return [""] * len(table) if name is None else cells(table.column(name))


def _answered(spec: OwnItems, table: Table) -> list[bool]:
    if spec.labels is not None:
        return list(map(bool, read_labels(table.column(spec.answer), spec.labels)))
    if spec.tolerance is not None:
        return list(~np.isnan(numbers(table.column(spec.answer), remedy="With `tolerance`, it must be.")))
    # `None` and `NA` can be answers, so only a blank is missing.
    return [any(answers) for answers in listed_cells(table, spec.answer)[1]]


def _answers(spec: OwnItems, table: Table) -> tuple[list[Choices], list[Choices]]:
    """Each row's options and references."""
    if spec.options is not None:
        options = read_options(table, spec.options)
        return options, [
            (text,) for text in right_options(table.column(spec.answer), options, spec.answer_as)
        ]
    if spec.labels is not None:
        labels = read_labels(table.column(spec.answer), spec.labels)
        return [tuple(dict.fromkeys(spec.labels.values()))] * len(table), [(label or "",) for label in labels]
    return [()] * len(table), [tuple(filter(None, each)) for each in listed_cells(table, spec.answer)[1]]


def _limits(spec: OwnItems, table: Table) -> list[tuple[float, float] | None]:
    if spec.tolerance is None:
        return [None] * len(table)
    column = table.column(spec.answer)
    # A model that answers 45% has written the number 45.
    scales = [100 if cell.endswith("%") else 1 for cell in cells(column)]
    values = (numbers(column) * scales).tolist()
    return [(value - abs(value) * spec.tolerance, value + abs(value) * spec.tolerance) for value in values]
