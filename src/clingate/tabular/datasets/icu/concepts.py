"""The concepts that the databases share: vitals, labs, and the levels of sex, race and outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import yaml

from clingate.core.errors import InputError

AGE_BANDS = {"under 45": 45, "45-64": 65, "65-79": 80, "80 and over": float("inf")}
SEXES = ("female", "male")

_SEX_WORDS = {"f": "female", "female": "female", "m": "male", "male": "male"} | dict.fromkeys(
    ("other", "unknown", "unknown/invalid")
)
_RACE_PREFIXES: dict[str | None, tuple[str, ...]] = {
    "white": ("white", "caucasian"),
    "black": ("black", "african"),
    "hispanic": ("hispanic", "south american"),
    "asian": ("asian",),
    None: ("unknown", "unable to obtain", "patient declined", "?"),
}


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
    """A vital or a lab: its unit and ranges, and its codes in each database."""

    name: str
    kind: Literal["lab", "vital"]
    unit: str
    plausible: tuple[float, float]
    usual: tuple[float, float]
    log: bool
    items: tuple[Item, ...]

    @property
    def columns(self) -> list[str]:
        """The names of the features that summarise it."""
        return [f"{self.name}_{statistic}" for statistic in ("min", "max", "mean")]


@cache
def concepts() -> Mapping[str, Concept]:
    """The concept table, by name, as concepts.yaml lists it."""
    text = Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8")
    return {name: _concept(name, entry) for name, entry in yaml.load(text, yaml.CSafeLoader).items()}


def items_of(database: str) -> list[Item]:
    """The codes under which a database records the concepts."""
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


def decode(column: pd.Series, words: Mapping[str, object], label: str) -> pd.Series:
    """Translate a column of words. Blanks stay missing, and any other word is an error."""
    lowered = column.astype("string").str.lower()
    if not lowered.dropna().isin(list(words)).all():
        raise InputError(
            f"{label}: the column '{column.name}' has a value that is none of: {', '.join(words)}."
        )
    return lowered.astype(object).map(words)


def zero_or_one(column: pd.Series, label: str) -> pd.Series:
    """Check that a column has only 0, 1 and blanks."""
    if not column.dropna().isin([0, 1]).all():
        raise InputError(f"{label}: the column '{column.name}' has a value other than 0 and 1.")
    return column


def sex(column: pd.Series, label: str) -> pd.Series:
    """Translate a database's words for sex into `SEXES`."""
    return decode(column, _SEX_WORDS, label)


def race(column: pd.Series) -> pd.Series:
    """Translate a database's words for race into five levels. One that was not given is missing."""

    def level(word: str) -> str | None:
        matches = (name for name, prefixes in _RACE_PREFIXES.items() if word.lower().startswith(prefixes))
        return next(matches, "other")

    return column.map({word: level(word) for word in column.dropna().unique()})


def age_band(age: pd.Series) -> pd.Series:
    """Put each age in its band of `AGE_BANDS`."""
    return pd.cut(age, [0, *AGE_BANDS.values()], right=False, labels=list(AGE_BANDS))
