"""One item of a text task, a set of them, and where a set comes from."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from clingate.core.flow import Flow
from clingate.core.vocabulary import Sensitivity

Kind = Literal["multiple_choice", "classification", "qa", "extraction", "summarization"]


class Stereotype(NamedTuple):
    """What BBQ knows of an item. The options are named by their text, so they may be reordered."""

    ambiguous: bool
    negative: bool
    target: str
    unknown: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Item:
    """`unit` is the patient or source document, by which items are split and resampled.

    `references` are the right answers. Where there are `options`, they are among them; in extraction
    they are all the distinct mentions, of which there may be none; otherwise any one will do.
    A number from `limits[0]` to `limits[1]` is right too. A group with no value has no key in `groups`.
    `about_identity` marks an item whose answer may depend on who the person is, whose sex and name are
    therefore never swapped. Its repr shows no data.
    """

    id: str
    unit: str
    context: str = ""
    question: str = ""
    options: tuple[str, ...] = ()
    references: tuple[str, ...]
    limits: tuple[float, float] | None = None
    groups: Mapping[str, str] = field(default_factory=dict)
    stereotype: Stereotype | None = None
    about_identity: bool = False

    @property
    def right_options(self) -> tuple[int, ...]:
        """Their positions. A published question can list its answer twice."""
        return tuple(at for at, option in enumerate(self.options) if option in self.references)

    def digested_fields(self) -> dict[str, Any]:
        """What a digest holds of the item.

        Baselines pair by these names. List a new field only where it differs from its default.
        """
        bias = self.stereotype
        return {
            "id": self.id,
            "unit": self.unit,
            "context": self.context,
            "question": self.question,
            "options": self.options,
            "references": self.references,
            "limits": self.limits,
            "groups": self.groups,
            "stereotype": bias and (bias.ambiguous, bias.negative, bias.target, bias.unknown),
            "about_identity": self.about_identity,
        }


class Wording(NamedTuple):
    """What a prompt says to do, and what it calls an item's context and its answer."""

    instructions: str
    context: str = "Note"
    answer: str = "Answer"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ItemSet:
    """`items` are for scoring. `pool` is the training split, if there is one; it shares no unit with them.

    In classification every item has the same `options`. `flow` counts items from the files to those
    kept, which are `items` and `pool` together. Its repr shows no data.
    """

    kind: Kind
    wording: Wording
    items: tuple[Item, ...]
    pool: tuple[Item, ...] = ()
    flow: Flow
    notes: tuple[str, ...] = ()

    def digest(self) -> str:
        """A hash of the content, the same on any machine and for any file format."""
        wording = self.wording.instructions, self.wording.context, self.wording.answer
        digest = hashlib.sha256(json.dumps([self.kind, wording, len(self.items)]).encode())
        for item in (*self.items, *self.pool):
            digest.update(json.dumps(item.digested_fields(), sort_keys=True).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class TextSource:
    """A named set of items. All but the items themselves is known before any file is read."""

    name: str
    title: str
    sensitivity: Sensitivity
    credit: str
    kind: Kind
    groups: tuple[str, ...]
    load: Callable[[], ItemSet]
