"""Pairing a tool's entries with the gold notes: by an id, by the text, or else by their order."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.text.deid.entries import Entry
from clingate.text.items import Span

_BY_ORDER = warning("the predictions have no ids or text, so they were paired with the notes in order.")


def in_gold_order(
    gold: Sequence[Entry], predicted: Sequence[Entry], source: str, *, restricted: bool
) -> tuple[Sequence[Entry], list[Entry], list[str]]:
    """Give the gold notes that the tool read, its entries in their order and with a text, and warnings.

    A tool may or may not have read the notes that the annotators skipped.
    """
    annotated = [note for note in gold if note.annotated]
    for notes in (gold, annotated) if len(annotated) < len(gold) else (gold,):
        for entries, remarks in _orders(notes, predicted):
            pairs = list(zip(notes, entries, strict=True))
            if all(entry.text in (None, note.text) or _ink(entry) == _ink(note) for note, entry in pairs):
                return notes, [replace(entry, text=entry.text or note.text) for note, entry in pairs], remarks
        # A tagger may have read the notes sentence by sentence.
        is_tagged = all(entry.derived for entry in predicted) or all(note.derived for note in notes)
        has_spans = all(entry.released is None for entry in predicted)
        if is_tagged and has_spans and "".join(map(_ink, predicted)) == "".join(map(_ink, notes)):
            return notes, list(predicted), []
    raise _mismatch(gold, predicted, source, restricted)


def _orders(notes: Sequence[Entry], predicted: Sequence[Entry]) -> Iterator[tuple[list[Entry], list[str]]]:
    """Yield each way to give every note an entry of its own, the surest first."""
    if len(notes) != len(predicted):
        return
    gold_ids, tool_ids = _id_columns(notes), _id_columns(predicted)
    keys = [(one, other) for one in gold_ids for other in tool_ids]
    # Two exports number their notes alike by chance, so the same key of the user's own comes first.
    for one, other in sorted(
        keys, key=lambda pair: (pair[0] != pair[1], pair[0] in ("", "task"), pair[0] == "id")
    ):
        by_id = dict(zip(tool_ids[other], predicted, strict=True))
        if by_id.keys() == set(gold_ids[one]):
            yield [by_id[id_] for id_ in gold_ids[one]], []
    by_text = defaultdict[str, deque[Entry]](deque)
    for entry in predicted:
        if entry.text is not None:
            by_text[_ink(entry)].append(entry)
    matched = [same.popleft() for note in notes if (same := by_text[_ink(note)])]
    if len(matched) == len(notes):
        yield matched, []
    if not any(entry.ids for entry in predicted):
        yield list(predicted), [_BY_ORDER] if len(notes) > 1 else []


def _id_columns(entries: Sequence[Entry]) -> dict[str, list[str]]:
    """Give the ids under each key that tells all the entries apart, or else the names that they go by."""
    columns = {key: [entry.ids.get(key, "") for entry in entries] for key in entries[0].ids}
    distinct = {key: ids for key, ids in columns.items() if len(set(ids) - {""}) == len(entries)}
    return distinct or {"": [entry.id for entry in entries]}


def _ink(entry: Entry) -> str:
    """The text without its white space, which tokens do not keep."""
    return "".join((entry.text or "").split())


def _mismatch(gold: Sequence[Entry], predicted: Sequence[Entry], source: str, restricted: bool) -> InputError:
    """Say why no pairing fits."""
    every = "Every note needs an entry, with no spans if the tool found none."
    if not any(entry.ids for entry in predicted) or not any(note.ids for note in gold):
        return InputError(
            f"{source} cannot be paired with the gold notes: one side has no ids, and the notes differ in "
            f"number or text. Give both sides the same ids, or the same text. {every}"
        )
    notes = {id_: note for note in gold for id_ in note.ids.values()} | {note.id: note for note in gold}
    for entry in predicted:
        if entry.id not in notes:
            hint = "Where each note is a file, its id is the name without the suffix."
            if entry.id.lstrip("0") in {id_.lstrip("0") for id_ in notes}:
                hint = "One side has lost its ids' leading zeros: export them again as text."
            return InputError(f"{entry.place}: no gold note has its id. {hint}")
        if entry.text is not None and _ink(entry) != _ink(notes[entry.id]):
            return InputError(
                f"{entry.place}: its text is not that of the gold note, so the offsets cannot be compared. "
                "Give the original text, or in JSON leave it out. To score a released text, give no spans."
            )
    covered = {notes[entry.id].id for entry in predicted}
    for number, note in enumerate(gold, start=1):
        if note.annotated and note.id not in covered:
            which = f"number {number}" if restricted else f"'{note.id}'"
            return InputError(f"{source} has nothing for gold note {which}. {every}")
    return InputError(
        f"{source} needs one entry for each annotated note, and all or none of the skipped ones."
    )


def on_gold_text(notes: Sequence[Entry], entries: Sequence[Entry]) -> list[tuple[Span, ...]]:
    """Move spans to the gold notes, from texts that are the same but for white space and where they break."""
    if [entry.text for entry in entries] == [note.text for note in notes]:
        return [entry.spans for entry in entries]
    places = [_ink_places(note) for note in notes]
    firsts = np.cumsum([0, *map(len, places)])
    moved: list[list[Span]] = [[] for _ in notes]
    passed = 0
    for entry in entries:
        own = _ink_places(entry)
        for span in entry.spans:
            start, end = passed + np.searchsorted(own, (span.start, span.end))
            while start < end:
                at = int(np.searchsorted(firsts, start, side="right")) - 1
                inside = places[at][start - firsts[at] : end - firsts[at]]
                moved[at].append(Span(int(inside[0]), int(inside[-1]) + 1, span.type))
                start += len(inside)
        passed += len(own)
    return [tuple(spans) for spans in moved]


def _ink_places(entry: Entry) -> NDArray[np.intp]:
    return np.flatnonzero([not character.isspace() for character in entry.text or ""])
