"""The scorecard as a reviewer reads it: its findings, without the instructions for engineers."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from clingate.core.record import Record
from clingate.core.scorecard import Scorecard

_Record = TypeVar("_Record", bound=Record)
# The fields that hold notes, and those that hold records which do.
_TEXTS = ("note", "finding", "projection", "caption", "notes", "warnings", "outside")
_TEXTS_OF_CARD = ("notices", "problems", "selection")
_PARTS = ("cells", "exhibits", "scenarios", "systems", "data", "guarantee")


def for_reviewers(scorecard: Scorecard) -> Scorecard:
    """Leave out every passage that some record lists as advice, as one note may quote another."""
    passages = sorted(set(_advice(scorecard)), key=len, reverse=True)
    return _without(scorecard, passages) if passages else scorecard


def _advice(record: Record) -> Iterable[str]:
    yield from vars(record).get("advice", ())
    for part in filter(None, map(vars(record).get, _PARTS)):
        for member in part if isinstance(part, tuple) else [part]:
            yield from _advice(member)


def _without(record: _Record, passages: Sequence[str]) -> _Record:
    def cleaned(value: object) -> object:
        if isinstance(value, tuple):
            return tuple(filter(None, map(cleaned, value)))
        if isinstance(value, Record):
            return _without(value, passages)
        text = str(value)
        for passage in passages:
            # A note loses its last full stop where it is quoted as a clause.
            text = (
                text.replace(f" {passage}", "").replace(f". {passage.rstrip('.')}", "").replace(passage, "")
            )
        return text.strip()

    fields = {
        name: value for name in (*_TEXTS, *_TEXTS_OF_CARD, *_PARTS) if (value := vars(record).get(name))
    }
    return record.model_copy(update={name: cleaned(value) for name, value in fields.items()})
