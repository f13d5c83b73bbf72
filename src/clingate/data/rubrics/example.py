"""A conversation with its rubric, and a reply that people have graded. No repr shows text."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, repr=False, order=True)
class Turn:
    role: Literal["system", "user", "assistant"]
    content: str


Conversation = tuple[Turn, ...]


@dataclass(frozen=True, repr=False)
class Criterion:
    """With negative `points` it describes a fault, and is met when the reply has the fault."""

    text: str
    points: float
    axes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, kw_only=True)
class Example:
    """`unit` is the patient or case, by which examples are resampled. `weight` is its part in the mean."""

    id: str
    unit: str
    conversation: Conversation
    criteria: tuple[Criterion, ...]
    themes: tuple[str, ...] = ()
    weight: float = 1.0


@dataclass(frozen=True, repr=False, eq=False)
class Rubrics:
    """Reports may show the text, and replies to it, only if it is `quotable`.

    `published` is the size of the whole set, where these examples are only a part of it.
    """

    examples: tuple[Example, ...]
    quotable: bool = False
    published: int | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, kw_only=True)
class Labelled:
    """`labels` has each person's finding of whether the reply meets the criterion."""

    id: str
    unit: str
    conversation: Conversation
    reply: str
    criterion: str
    labels: tuple[bool, ...]
    points: float | None = None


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
