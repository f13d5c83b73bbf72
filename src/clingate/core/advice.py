"""Instructions for engineers, kept apart from the findings that a reviewer reads.

A note holds both, as the terminal and pytest.html print it. The record that takes the note lists its
instructions under `advice`, and the reviewer's report leaves those passages out.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import model_validator

from clingate.core.record import Record


class Note(str):
    """A text whose passages under `advice` are for engineers."""

    advice: tuple[str, ...] = ()

    def holding(self, advice: Iterable[str]) -> Self:
        """Return a copy that also marks those of these passages which it has."""
        marked = type(self)(self)
        marked.advice = (*self.advice, *(passage for passage in advice if passage in self))
        return marked


def advised(finding: str, advice: str) -> Note:
    """Follow a finding with what an engineer can do about it. A warning stays one."""
    kind = type(finding) if isinstance(finding, Note) else Note
    return kind(f"{finding} {advice}".strip()).holding([*advice_in([finding]), *filter(None, [advice])])


def for_engineers(text: str) -> Note:
    """Mark a whole note as one that a reviewer does not need."""
    return advised("", text)


def advice_in(values: Iterable[object]) -> tuple[str, ...]:
    """Gather the advice of these notes, and of those in tuples and lists among them."""
    passages: list[str] = []
    for value in values:
        if isinstance(value, Note):
            passages += value.advice
        elif isinstance(value, (tuple, list)) and value and isinstance(value[0], str):
            passages += advice_in(value)
    return tuple(passages)


class Advised(Record):
    """A record that lists the advice of the notes that it is given, since JSON has only plain strings.

    Each subclass declares the field `advice` itself, so that its file does not start with it.
    """

    @model_validator(mode="before")
    @classmethod
    def _gather_advice(cls, fields: Any) -> Any:
        return _with_advice(fields, ()) if isinstance(fields, dict) else fields

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Copy the record, adding the advice of any new notes."""
        return super().model_copy(update=update and _with_advice(update, vars(self)["advice"]), deep=deep)


def _with_advice(fields: Mapping[str, Any], known: tuple[str, ...]) -> Mapping[str, Any]:
    if passages := advice_in(fields.values()):
        return {**fields, "advice": tuple(dict.fromkeys((*fields.get("advice", known), *passages)))}
    return fields
