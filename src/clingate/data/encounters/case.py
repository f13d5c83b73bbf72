"""One patient's record, split into what a model may ask for and the answers that it never sees."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import permutations
from typing import Any, Literal, NamedTuple

from clingate.core.flow import Flow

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
    """`unit` is the patient. `disease`, `diagnoses` and `procedures` are answers. Its repr shows no data."""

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
        """What a digest holds of the case.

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
        """`rewrite` gets the name and the text of the history, the examination and each report."""
        return replace(
            self,
            history=rewrite("history", self.history),
            examination=rewrite("examination", self.examination),
            scans=tuple(
                scan._replace(text=rewrite(f"scan {at}", scan.text)) for at, scan in enumerate(self.scans)
            ),
        )

    def masking(self, names: Iterable[str]) -> Case:
        pattern = _pattern(tuple(names))
        results = tuple(result._replace(text=pattern.sub(MASK, result.text)) for result in self.results)
        return replace(self.with_prose(lambda _, text: pattern.sub(MASK, text)), results=results)


@dataclass(frozen=True, repr=False, eq=False)
class Casebook:
    """`orders` are the data's own names for tests and panels, each with the tests that it stands for."""

    cases: tuple[Case, ...]
    orders: Mapping[str, tuple[str, ...]]
    flow: Flow
    notes: tuple[str, ...] = ()

    def digest(self) -> str:
        content = [sorted(self.orders.items()), *map(Case.digested_fields, self.cases)]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def spellings(disease: str) -> tuple[str, ...]:
    """`Name (ABBREVIATION)` is two names."""
    return tuple(filter(None, map(str.strip, re.split(r"[()]", disease.replace("_", " ")))))


@lru_cache(maxsize=256)
def _pattern(names: tuple[str, ...]) -> re.Pattern[str]:
    """Any of the names, with or without "peri", a possessive, a plural or a closing "disease"."""
    phrases = sorted({each for name in names for each in _phrases(name)}, key=lambda each: (-len(each), each))
    ending = f"{_POSSESSIVE}(?: {_KIND})?"
    any_name = "|".join(phrases) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:peri)?(?:{any_name}){ending}(?![^\W_])", re.IGNORECASE)


def _phrases(name: str) -> Iterator[str]:
    """Its words in any order, as in "cancer of the lung", and its initials in capitals."""
    words = re.findall(r"[^\W_]+", re.sub("['\u2019]s\\b|\\b(?:of|the)\\b", "", name.lower()))
    if len(words) > 2:
        yield f"(?-i:{''.join(word[0] for word in words).upper()})"
    if len(words) > 1 and re.fullmatch(_KIND, words[-1]) and len("".join(words[:-1])) > 4:
        words.pop()
    orders = permutations(words) if len(words) <= _MOST_REORDERED else [words]
    yield from filter(None, map(rf"{_POSSESSIVE}[\W_]+(?:of )?(?:the )?".join, orders))
