"""Gathering a reader's items, and counting those that it leaves out."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from clingate.core.errors import InputError
from clingate.core.flow import Flow
from clingate.data.text.item import Item, ItemSet, Kind, Wording


@dataclass(repr=False, eq=False)
class Tally:
    """Every candidate for an item ends in exactly one of `add` and `exclude`."""

    source: str
    items: list[Item] = field(default_factory=list)
    pool: list[Item] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)

    def add(self, item: Item, *, pool: bool = False) -> None:
        (self.pool if pool else self.items).append(item)

    def exclude(self, reason: str, count: int = 1) -> None:
        if count:
            self.excluded[reason] += count

    def finish(self, kind: Kind, wording: Wording, *notes: str) -> ItemSet:
        """The set, whose pool loses whatever would show the model a scored item or its patient."""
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


def drawn(keys: Iterable[str], count: int) -> set[str]:
    """A sample that depends on nothing but the keys, so every machine and model gets the same."""
    return set(sorted(set(keys), key=lambda key: hashlib.sha256(key.encode()).digest())[:count])
