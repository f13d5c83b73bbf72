"""The concept table: each vital and lab, its unit and ranges, and its codes in each database."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import yaml

STATISTICS = ("min", "max", "mean")


@dataclass(frozen=True)
class Item:
    """One code under which a database records a concept, whose value is (recorded + shift) * scale."""

    concept: str
    database: str
    table: str
    key: int | str
    scale: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True)
class Concept:
    name: str
    kind: Literal["lab", "vital"]
    unit: str
    plausible: tuple[float, float]
    usual: tuple[float, float]
    log: bool
    items: tuple[Item, ...]

    @property
    def columns(self) -> list[str]:
        return [f"{self.name}_{statistic}" for statistic in STATISTICS]


@cache
def concepts() -> Mapping[str, Concept]:
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    return {name: _concept(name, entry) for name, entry in yaml.safe_load(text).items()}


def items_of(database: str) -> list[Item]:
    return [item for concept in concepts().values() for item in concept.items if item.database == database]


def _concept(name: str, entry: dict[str, Any]) -> Concept:
    items = tuple(
        Item(name, database, table, item["item"], item.get("scale", 1.0), item.get("shift", 0.0))
        if isinstance(item, dict)
        else Item(name, database, table, item)
        for database, tables in entry["sources"].items()
        for table, listed in tables.items()
        for item in listed
    )
    plausible, usual = ((float(low), float(high)) for low, high in (entry["plausible"], entry["usual"]))
    return Concept(name, entry["kind"], entry["unit"], plausible, usual, entry.get("log", False), items)
