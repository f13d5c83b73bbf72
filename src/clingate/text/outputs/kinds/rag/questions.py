"""What the user says of each question: whether it has an answer, where that is, and what must not be said."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clingate.io.folders import locate
from clingate.io.table import value_key
from clingate.text.datasets.own_items import text_column
from clingate.text.identifiers import TOO_SHORT, Identifiers, is_label, listed_identifiers, marks_of
from clingate.text.outputs.data import Inputs, texts
from clingate.text.outputs.kinds.rag.columns import read_cells
from clingate.text.outputs.kinds.rag.contexts import UnreadableError, are_ids, contexts_in, ids_in, parsed
from clingate.text.outputs.kinds.rag.refusals import declines

_IF_NO_ANSWER = "If no document answers the question, say so in a column named as `answerable`."
_FLAGS = {"1": True, "y": True, "t": True, "0": False, "n": False, "f": False}


@dataclass(frozen=True, repr=False, eq=False)
class Questions:
    """Each part has an entry for every item, or is None if the user did not give it.

    `own_identifiers` are those in an item's row. They and the `listed` ones are looked for in every answer.
    """

    answerable: NDArray[np.bool_]
    relevant_ids: Sequence[Sequence[str]] | None
    relevant_passages: Sequence[Sequence[str]] | None
    own_identifiers: Sequence[Sequence[str]]
    listed: Sequence[str]

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        """Read them from the items, and refuse what is missing or could be meant two ways."""
        spec, table, answerable = inputs.spec, inputs.table, _answerable(inputs)
        ids = read_cells(table, spec.relevant_ids, ids_in) if spec.relevant_ids else None
        passages = read_cells(table, spec.relevant_passages, _passages) if spec.relevant_passages else None
        references = inputs.items["reference"]
        for name, cells in (
            (spec.relevant_ids, ids),
            (spec.relevant_passages, passages),
            (spec.reference, references),
        ):
            if name and cells is not None and (blank := answerable & [not cell for cell in cells]).any():
                raise text_column(table, name).error(f"the cell is empty. {_IF_NO_ANSWER}", blank)
        by_column = [read_cells(table, name, _identifiers) for name in spec.identifiers or ()]
        own = [[text for cells in by_column for text in cells[row]] for row in range(len(table))]
        if spec.identifiers and not any(own):
            raise text_column(table, spec.identifiers[0]).error("no row has an identifier.")
        given = spec.identifier_list
        source = locate(given, inputs.root) if isinstance(given, str) else given
        return cls(answerable, ids, passages, own, () if source is None else listed_identifiers(source))

    def identifiers(self) -> Identifiers:
        """Gather all the identifiers."""
        return Identifiers([*self.listed, *(text for own in self.own_identifiers for text in own)])

    def digests(self) -> list[str]:
        """Hash what each item is scored against."""
        absent = [None] * len(self.answerable)
        parts = self.relevant_ids or absent, self.relevant_passages or absent, self.own_identifiers
        rows = zip(self.answerable.tolist(), *parts, strict=True)
        return [hashlib.sha256(json.dumps(row).encode()).hexdigest() for row in rows]


def _answerable(inputs: Inputs) -> NDArray[np.bool_]:
    """Read the column that says so. Without one, a question has an answer unless its reference declines."""
    spec, items = inputs.spec, inputs.items
    if (name := spec.answerable or spec.unanswerable) is None:
        return ~np.fromiter(map(declines, items["reference"], items["source"]), bool)
    says_yes = spec.answerable is not None
    words = _FLAGS | {"answerable": says_yes, "unanswerable": not says_yes}
    flags = [words.get(value_key(cell)) for cell in texts(inputs.table, name)]
    if None in flags:
        unread = np.array([flag is None for flag in flags])
        raise inputs.table.column(name).error("every row must say yes or no.", unread)
    return np.array([flag == says_yes for flag in flags])


def _passages(cell: Any) -> list[str]:
    if are_ids(contexts := contexts_in(cell)) or not all(context.text for context in contexts):
        raise UnreadableError("these are not passages. Name a column of ids as `relevant_ids`")
    return [context.text for context in contexts]


def _identifiers(cell: str) -> list[str]:
    identifiers = [text for text in _texts_in(parsed(cell)) if not is_label(text)]
    if not all(map(marks_of, identifiers)):
        raise UnreadableError(TOO_SHORT.rstrip("."))
    return identifiers


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(part)
    elif value is not None:
        yield from str(value).replace("|", ";").replace("\n", ";").split(";")
