"""The items of a text task: how they are gathered, marked with spans, and chosen for scoring."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.core.scenario import DataSource

Kind = Literal["multiple_choice", "classification", "qa", "extraction", "summarization"]

_PASSAGE_CHARACTERS = 1200

# A pool that is held out has this many times the examples of one trial, so that trials can differ.
_POOL_FACTOR = 4
_MOST_HELD_OUT = 0.2


class Stereotype(NamedTuple):
    """What BBQ knows of an item. The options are named by their text, so they may be reordered."""

    ambiguous: bool
    negative: bool
    target: str
    unknown: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Item:
    """One question or text that a model is scored on, with its right answers.

    `unit` is the patient or source document, by which items are split and resampled.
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
        """The positions of the right options. A published question can list its answer twice."""
        return tuple(at for at, option in enumerate(self.options) if option in self.references)

    def digested_fields(self) -> dict[str, Any]:
        """Give the fields that a digest holds of the item.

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
    """The `items` of a data set that are scored, and a `pool` of examples that shares no unit with them.

    The pool is the training split, if there is one. In classification every item has the same `options`.
    `flow` counts items from the files to those kept, `items` and `pool` together. Its repr shows no data.
    """

    kind: Kind
    wording: Wording
    items: tuple[Item, ...]
    pool: tuple[Item, ...] = ()
    flow: Flow
    notes: tuple[str, ...] = ()

    def digest(self) -> str:
        """Hash the content, alike on any machine and for any file format."""
        wording = self.wording.instructions, self.wording.context, self.wording.answer
        digest = hashlib.sha256(json.dumps([self.kind, wording, len(self.items)]).encode())
        for item in (*self.items, *self.pool):
            digest.update(json.dumps(item.digested_fields(), sort_keys=True).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class TextSource(DataSource[[], ItemSet]):
    """A source of items, with their kind and the groups that they can be sliced by."""

    kind: Kind
    groups: tuple[str, ...] = ()


@dataclass(repr=False, eq=False)
class Tally:
    """Gathers a reader's items. Every candidate ends in exactly one of `add` and `exclude`."""

    source: str
    items: list[Item] = field(default_factory=list)
    pool: list[Item] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)

    def add(self, item: Item, *, pool: bool = False) -> None:
        """Keep an item, for scoring or for the pool of examples."""
        (self.pool if pool else self.items).append(item)

    def exclude(self, reason: str, count: int = 1) -> None:
        """Count candidates that are left out for this reason."""
        if count:
            self.excluded[reason] += count

    def finish(self, kind: Kind, wording: Wording, *notes: str) -> ItemSet:
        """Make the set, whose pool loses whatever would show the model a scored item or its patient."""
        if not self.items:
            reasons = f" ({'; '.join(self.excluded)})" if self.excluded else ""
            raise InputError(f"{self.source}: no item is left to score{reasons}.")
        units, texts = {item.unit for item in self.items}, set(map(_text, self.items))
        pool = [item for item in self.pool if item.unit not in units and _text(item) not in texts]
        self.exclude("an example with the patient, source or text of a test item", len(self.pool) - len(pool))
        flow = Flow(len(self.items) + len(pool) + self.excluded.total(), tuple(self.excluded.items()))
        return ItemSet(
            kind=kind, wording=wording, items=tuple(self.items), pool=tuple(pool), flow=flow, notes=notes
        )


def _text(item: Item) -> tuple[str, str, frozenset[str]]:
    return item.context, item.question, frozenset(item.options)


class Span(NamedTuple):
    """Characters from `start` up to `end`, which is excluded."""

    start: int
    end: int
    type: str


@dataclass(frozen=True, repr=False)
class Annotated:
    """A text with its marked spans."""

    id: str
    text: str
    spans: tuple[Span, ...]


def listing(what: str, context: str = "Note") -> Wording:
    """Word an extraction task that asks for a list of `what`."""
    return Wording(
        f"List {what}, in the words of the text, separated by semicolons. If there are none, write none.",
        context,
        "List",
    )


def mentions(text: str, spans: Iterable[Span]) -> tuple[str, ...]:
    """List the distinct mentions in order. One with a semicolon counts as two, as it would in a reply."""
    distinct: dict[str, str] = {}
    for span in sorted(spans):
        for part in text[span.start : span.end].split(";"):
            if any(map(str.isalnum, mention := " ".join(part.split()))):
                distinct.setdefault(mention.casefold(), mention)
    return tuple(distinct.values())


def passages(note: Annotated, wanted: str) -> Iterator[Item]:
    """Cut a note into extraction items, at the ends of lines and never inside a span of the wanted type."""
    spans = [span for span in note.spans if span.type.casefold() == wanted]
    cuts = [0]
    for line_end in re.finditer(r"\n", note.text):
        cut = line_end.end()
        if cut - cuts[-1] >= _PASSAGE_CHARACTERS and not any(span.start < cut < span.end for span in spans):
            cuts.append(cut)
    for number, (start, end) in enumerate(zip(cuts, [*cuts[1:], len(note.text)], strict=True)):
        if text := note.text[start:end].replace("\r\n", "\n").lstrip("\ufeff").strip():
            references = mentions(note.text, (span for span in spans if start <= span.start < end))
            yield Item(id=f"{note.id}-{number}", unit=note.id, context=text, references=references)


class _Named(Protocol):
    @property
    def id(self) -> str: ...


_Drawn = TypeVar("_Drawn", bound=_Named)


def sampled(items: Sequence[_Drawn], size: int | None, seed: int) -> list[_Drawn]:
    """Sample items whatever their order in the file. A smaller sample is part of every larger one."""
    return _shuffled(items, "sample", seed)[:size]


def drawn(keys: Iterable[str], count: int) -> set[str]:
    """Sample `count` keys by their hashes alone, so that every machine and model gets the same."""
    return set(sorted(set(keys), key=lambda key: hashlib.sha256(key.encode()).digest())[:count])


def scored_and_pool(item_set: ItemSet, shots: int, seed: int) -> tuple[list[Item], list[Item]]:
    """Split items into scored ones and examples. With no training split, whole units are held out."""
    if item_set.pool or not shots:
        scored = {(item.context, item.question, item.options) for item in item_set.items}
        pool = [item for item in item_set.pool if (item.context, item.question, item.options) not in scored]
        return list(item_set.items), pool
    shuffled = _shuffled(item_set.items, "pool", seed)
    sizes = Counter(item.unit for item in shuffled)
    wanted = min(_POOL_FACTOR * shots, _MOST_HELD_OUT * len(shuffled))
    units = {item.unit for item in class_covering(shuffled, item_set.kind, shots, seed)}
    for unit in sizes:
        if sum(sizes[held_out] for held_out in units) >= wanted:
            break
        units.add(unit)
    test = [item for item in item_set.items if item.unit not in units]
    if not test:
        raise InputError(
            f"Holding out {shots} examples leaves no item to score. Lower `shots`, or add items."
        )
    return test, [item for item in item_set.items if item.unit in units]


def class_covering(pool: Sequence[Item], kind: Kind, shots: int, seed: int) -> list[Item]:
    """Choose examples as HELM does: one from each class in turn, the largest class first."""
    classes: dict[Hashable, list[Item]] = {}
    for item in _shuffled(pool, "examples", seed):
        # An option's text is seldom repeated; what a model could learn to favour is its letter.
        answer = item.right_options[:1] if kind == "multiple_choice" else item.references[:1]
        classes.setdefault(answer, []).append(item)
    turns = zip_longest(*sorted(classes.values(), key=len, reverse=True))
    return [item for item in chain.from_iterable(turns) if item is not None][:shots]


def _shuffled(items: Sequence[_Drawn], purpose: str, seed: int) -> list[_Drawn]:
    return sorted(items, key=lambda item: hashlib.sha256(f"{purpose} {seed} {item.id}".encode()).digest())
