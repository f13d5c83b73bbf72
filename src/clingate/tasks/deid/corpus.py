"""The gold notes as they are scored, and what a report may say of them."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError, suggest
from clingate.data.notes.labels import UNTYPED, class_of, is_known, label_key
from clingate.data.notes.note import Note
from clingate.tasks.deid.matching import Gold, Token

TRAITS = ("name_gender", "name_origin")
_RARE = "(rare)"


@dataclass(frozen=True, repr=False, eq=False)
class Corpus:
    golds: tuple[Gold, ...]
    restricted: bool
    ignore: tuple[str, ...] = ()

    @classmethod
    def of(cls, notes: Sequence[Note], ignore: Sequence[str], *, restricted: bool) -> Corpus:
        """`ignore` lists labels or classes of gold spans."""
        keys = set(map(label_key, ignore))

        def ignored(note: Note) -> frozenset[int]:
            return frozenset(at for at, span in enumerate(note.spans) if keys & _keys(span.type))

        return cls(tuple(Gold(note, ignored(note)) for note in notes), restricted, tuple(ignore))

    @cached_property
    def tokens(self) -> list[list[Token]]:
        return [gold.tokens() for gold in self.golds]

    @cached_property
    def labels(self) -> frozenset[str]:
        return frozenset(label_key(span.type) for gold in self.golds for span in gold.note.spans)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for gold in self.golds:
            digest.update(_digested_text(gold).encode())
        return digest.hexdigest()

    def token_table(self) -> pd.DataFrame:
        """A row for each token of an identifier: its note's position, its class and its name's traits."""
        rows = []
        for number, (gold, tokens) in enumerate(zip(self.golds, self.tokens, strict=True)):
            traits = {name.span: (name.gender, name.origin) for name in gold.note.names}
            rows += [
                (number, class_of(gold.note.spans[token.span].type), *traits.get(token.span, (None, None)))
                for token in tokens
            ]
        table = pd.DataFrame(rows, columns=["note", "type", *TRAITS], dtype=object).astype({"note": int})
        if self.restricted:
            # A rare label is free text from the user's file, and could be a stray identifier.
            table["type"] = table["type"].mask(
                self._rare(table, "type") & ~table["type"].map(is_known).astype(bool), UNTYPED
            )
            for trait in TRAITS:
                table[trait] = table[trait].mask(self._rare(table, trait), _RARE)
        return table

    def facts(self) -> tuple[tuple[str, str], ...]:
        notes, patients = len(self.golds), len({gold.note.patient for gold in self.golds})
        counts = {
            "Notes": notes,
            "Patients": patients,
            "Identifiers": sum(len(gold.spans) for gold in self.golds),
        }
        scope = f"every gold span, except {', '.join(self.ignore)}" if self.ignore else "every gold span"
        return (
            *((name, count_text(count, restricted=self.restricted)) for name, count in counts.items()),
            ("Scored", scope),
        )

    def _rare(self, table: pd.DataFrame, column: str) -> pd.Series:
        patients = defaultdict[str, set[str]](set)
        for note, value in table[["note", column]].dropna().itertuples(index=False):
            patients[value].add(self.golds[note].note.patient)
        return table[column].isin([value for value, found in patients.items() if is_small(len(found))])


def require_labels(ignore: Iterable[str], notes: Sequence[Note], *, restricted: bool) -> None:
    """Refuse a name that is neither a label of these notes nor a known one, as it would ignore nothing."""
    labels = {span.type for note in notes for span in note.spans}
    for name in ignore:
        if not is_known(class_of(name)) and label_key(name) not in map(label_key, labels):
            shown = [label for label in labels if not restricted or is_known(class_of(label))]
            raise InputError(
                f"No gold span has the type '{name}', so it cannot be ignored. {suggest(name, shown)}"
            )


def _keys(label: str) -> set[str]:
    return {label_key(label), label_key(class_of(label))}


def _digested_text(gold: Gold) -> str:
    """What a digest holds of a note. Baselines pair by these very characters."""

    def as_tuple(parts: Sequence[str]) -> str:
        return f"({parts[0]},)" if len(parts) == 1 else f"({', '.join(parts)})"

    note = gold.note
    spans = [f"Span(start={span.start!a}, end={span.end!a}, type={span.type!a})" for span in note.spans]
    names = [
        f"NameTraits(span={name.span!a}, gender={name.gender!a}, origin={name.origin!a})"
        for name in note.names
    ]
    texts = map(ascii, (note.id, note.patient, note.text))
    return as_tuple([*texts, as_tuple(spans), as_tuple(names), ascii(sorted(gold.ignored))])
