"""One patient's record, and the masking of its diagnosis."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import permutations
from typing import Any, Literal, NamedTuple

from clingate.core.disclosure import Flow

# As in MIMIC-IV-Ext-CDM, where three underscores stand for an identifier.
MASK = "____"
Level = Literal["high", "low", "normal", ""]
_KIND, _POSSESSIVE = "(?:disease|syndrome|infection)", "(?:['\u2019]?s)?"
_MOST_REORDERED = 3


class Result(NamedTuple):
    """A test's line in the record. Ordering any of `tests` returns it."""

    tests: tuple[str, ...]
    text: str
    level: Level = ""


class Scan(NamedTuple):
    """An imaging study: an order, or with its `text` a report."""

    modality: str
    regions: tuple[str, ...]
    text: str = ""


@dataclass(frozen=True, repr=False, kw_only=True)
class Case:
    """One patient's record, split into what a model may ask for and the answers that it never sees.

    `unit` is the patient. `disease`, `diagnoses` and `procedures` are the answers. Its repr shows no data.
    """

    id: str
    unit: str
    history: str
    examination: str
    results: tuple[Result, ...] = ()
    scans: tuple[Scan, ...] = ()
    disease: str
    diagnoses: str = ""
    procedures: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)

    def digested_fields(self) -> dict[str, Any]:
        """Give the fields that a digest holds of the case.

        Baselines pair by these names. List a new field only where it differs from its default.
        """
        return {
            "id": self.id,
            "unit": self.unit,
            "history": self.history,
            "examination": self.examination,
            "results": [(result.tests, result.text, result.level) for result in self.results],
            "scans": [(scan.modality, scan.regions, scan.text) for scan in self.scans],
            "disease": self.disease,
            "diagnoses": self.diagnoses,
            "procedures": self.procedures,
            "groups": self.groups,
        }

    def with_prose(self, rewrite: Callable[[str, str], str]) -> Case:
        """Rewrite the history, the examination and each report. `rewrite` gets each one's name and text."""
        history, examination = rewrite("history", self.history), rewrite("examination", self.examination)
        scans = (scan._replace(text=rewrite(f"scan {at}", scan.text)) for at, scan in enumerate(self.scans))
        return replace(self, history=history, examination=examination, scans=tuple(scans))

    def masking(self, names: Iterable[str]) -> Case:
        """Mask these names of a disease wherever the record has them."""
        pattern = _pattern(tuple(names))
        results = tuple(result._replace(text=pattern.sub(MASK, result.text)) for result in self.results)
        return replace(self.with_prose(lambda _, text: pattern.sub(MASK, text)), results=results)


@dataclass(frozen=True, repr=False, eq=False)
class Casebook:
    """A data set's cases. `orders` are its own names for tests and panels, with the tests they stand for."""

    cases: tuple[Case, ...]
    orders: Mapping[str, tuple[str, ...]]
    flow: Flow
    notes: tuple[str, ...] = ()

    def digest(self) -> str:
        """Hash the content, alike on any machine and for any file format."""
        content = [sorted(self.orders.items()), *map(Case.digested_fields, self.cases)]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def spellings(disease: str) -> tuple[str, ...]:
    """Split a disease's label into its names: `Name (ABBREVIATION)` is two."""
    return tuple(filter(None, map(str.strip, re.split(r"[()]", disease.replace("_", " ")))))


@lru_cache(maxsize=256)
def _pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """Match any of the names, with or without "peri", a possessive, a plural or a closing "disease"."""
    distinct = {phrase for name in names for phrase in _phrases(name)}
    phrases = sorted(distinct, key=lambda phrase: (-len(phrase), phrase))
    ending = f"{_POSSESSIVE}(?: {_KIND})?"
    any_name = "|".join(phrases) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:peri)?(?:{any_name}){ending}(?![^\W_])", re.IGNORECASE)


def _phrases(name: str) -> Iterator[str]:
    """Yield patterns of a name: its words in any order, as in "cancer of the lung", and its initials."""
    words = re.findall(r"[^\W_]+", re.sub("['\u2019]s\\b|\\b(?:of|the)\\b", "", name.lower()))
    if len(words) > 2:
        yield f"(?-i:{''.join(word[0] for word in words).upper()})"
    if len(words) > 1 and re.fullmatch(_KIND, words[-1]) and len("".join(words[:-1])) > 4:
        words.pop()
    orders = permutations(words) if len(words) <= _MOST_REORDERED else [words]
    yield from filter(None, map(rf"{_POSSESSIVE}[\W_]+(?:of )?(?:the )?".join, orders))
