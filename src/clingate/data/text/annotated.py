"""Text with marked spans, and the extraction items that it gives."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from clingate.data.text.item import Item, Wording

_PASSAGE_CHARACTERS = 1200


class Span(NamedTuple):
    """Characters from `start` up to `end`, which is excluded."""

    start: int
    end: int
    type: str


@dataclass(frozen=True, repr=False)
class Annotated:
    id: str
    text: str
    spans: tuple[Span, ...]


def listing(what: str, context: str = "Note") -> Wording:
    return Wording(
        f"List {what}, in the words of the text, separated by semicolons. If there are none, write none.",
        context,
        "List",
    )


def mentions(text: str, spans: Iterable[Span]) -> tuple[str, ...]:
    """The distinct mentions in order. One with a semicolon counts as two, as it would in a reply."""
    distinct: dict[str, str] = {}
    for span in sorted(spans):
        for part in text[span.start : span.end].split(";"):
            if any(map(str.isalnum, mention := " ".join(part.split()))):
                distinct.setdefault(mention.casefold(), mention)
    return tuple(distinct.values())


def passages(note: Annotated, wanted: str) -> Iterator[Item]:
    """A long note as several items, cut at the ends of lines and never inside a span of the wanted type."""
    spans = [span for span in note.spans if span.type.casefold() == wanted]
    cuts = [0]
    for line_end in re.finditer(r"\n", note.text):
        cut = line_end.end()
        if cut - cuts[-1] >= _PASSAGE_CHARACTERS and not any(span.start < cut < span.end for span in spans):
            cuts.append(cut)
    for number, (start, end) in enumerate(zip(cuts, [*cuts[1:], len(note.text)], strict=True)):
        if text := note.text[start:end].replace("\r\n", "\n").lstrip("\ufeff").strip():
            found = mentions(note.text, (span for span in spans if start <= span.start < end))
            yield Item(id=f"{note.id}-{number}", unit=note.id, context=text, references=found)
