"""The records of a RAG scenario, what is summarised of them, and the statistics that result."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, field_validator, model_validator

from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, Text, config_error
from clingate.core.scenario import DataSource

# A cohort or a collection of documents, in the one form that can be summarised or indexed.


@dataclass(frozen=True, repr=False, eq=False)
class Breakdown:
    """Public `groups`, in words. `members` has a row for each patient, and a column for each group.

    No patient is in more than `most` of them, whatever the data.
    """

    groups: tuple[str, ...]
    members: NDArray[np.bool_]
    most: int = 1


@dataclass(frozen=True, repr=False, eq=False)
class Quantity:
    """A number for each patient, or NaN. Its `bounds` are public."""

    words: str
    bounds: tuple[float, float]
    values: NDArray[np.float64]


@dataclass(frozen=True, repr=False)
class Document:
    """`patient` is a position among the patients. One that is found by its `title` has no other index."""

    id: str
    text: str
    patient: int | None = None
    title: str = ""


class Outcome(NamedTuple):
    words: str
    events: NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Records:
    """The statistics use one record of each patient, so one patient is what a release protects.

    `unit` says what a patient is taken to be. `documents` has every record's text.
    """

    patients: int
    unit: str
    breakdowns: tuple[Breakdown, ...]
    outcome: Outcome | None
    quantities: tuple[Quantity, ...] = ()
    documents: tuple[Document, ...]
    flow: Flow
    notes: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        described = [
            self.unit,
            [(each.groups, each.most) for each in self.breakdowns],
            self.outcome and self.outcome.words,
            [(each.words, each.bounds) for each in self.quantities],
            [(each.id, each.patient, each.text) for each in self.documents],
        ]
        digest = hashlib.sha256(json.dumps(described).encode())
        for array in (
            *(each.members for each in self.breakdowns),
            *([self.outcome.events] if self.outcome else []),
            *(np.nan_to_num(each.values, nan=np.inf).astype("<f8") for each in self.quantities),
        ):
            digest.update(array.tobytes())
        return digest.hexdigest()


RecordSource = DataSource[[], Records]


# What is summarised, as a scenario says it. All of it is public: nothing here comes from the data.


class SummaryPlan(ConfigModel):
    """A cohort is broken down `by` columns, or by several at once; documents by the `terms` they mention.

    `levels` and `bounds` take the place of those that the source declares. `names` gives the words for
    a column or a level.
    """

    by: tuple[tuple[Text, ...], ...] = ()
    terms: tuple[Text, ...] = ()
    means: tuple[Text, ...] = ()
    levels: dict[Text, tuple[Text, ...]] = {}
    bounds: dict[Text, tuple[FiniteFloat, FiniteFloat]] = {}
    names: dict[Text, Text] = {}

    @field_validator("by", mode="before")
    @classmethod
    def _one_column_or_several(cls, by: Any) -> Any:
        if not isinstance(by, list | tuple):
            return by
        return [each if isinstance(each, list | tuple) else [each] for each in by]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not all(self.by) or not all(map(str.strip, self.terms)):
            raise config_error("An entry is empty.", "terms" if all(self.by) else "by")
        lists: list[tuple[tuple[str, ...], list[Any]]] = [
            (("by",), [frozenset(columns) for columns in self.by]),
            *((("by",), list(columns)) for columns in self.by),
            (("terms",), [" ".join(term.casefold().split()) for term in self.terms]),
            (("means",), list(self.means)),
            *((("levels", name), list(levels)) for name, levels in self.levels.items()),
        ]
        for path, entries in lists:
            if len(set(entries)) < len(entries):
                raise config_error("An entry is listed twice.", *path)
        for name, levels in self.levels.items():
            if name not in self.categories or not levels:
                raise config_error(
                    "It needs a list of values, for a column that is under `by`.", "levels", name
                )
        for name, (low, high) in self.bounds.items():
            if name not in self.means or low >= high:
                raise config_error(
                    "It needs [low, high], for a column that is under `means`.", "bounds", name
                )
        if both := sorted(set(self.means) & set(self.categories)):
            raise config_error(f"'{both[0]}' is under `by`, so it has no mean.", "means")
        return self

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for columns in self.by for column in columns))

    def words(self, column: str) -> str:
        return self.names.get(column, column.replace("_", " "))


class Tolerance(ConfigModel):
    """How far a right answer may be from the truth.

    For a `count`, as a share of it. For a `rate`, in absolute points. For a `mean`, as a share of the
    distance between its public bounds.
    """

    count: float = Field(default=0.05, ge=0, lt=1)
    rate: float = Field(default=0.02, ge=0, lt=1)
    mean: float = Field(default=0.02, ge=0, lt=1)

    def __str__(self) -> str:
        return (
            f"counts within {100 * self.count:g}%, rates within {100 * self.rate:g} points, "
            f"means within {100 * self.mean:g}% of their public range"
        )


# The counts, rates and means of a set of records: their true values, and the sentences that give them.

# Each statistic's value by its title. A group with nobody in it has no rate or mean.
Values = Mapping[str, float | None]


@dataclass(frozen=True)
class Statistic:
    """Wholly public. `of` is the outcome or the quantity. A rate is in percent."""

    kind: Literal["count", "rate", "mean"]
    group: str
    of: str = ""
    span: float = 100

    @property
    def title(self) -> str:
        if self.kind == "count":
            return f"number of {self.group}"
        return (
            f"rate of {self.of} in {self.group}" if self.kind == "rate" else f"mean {self.of} of {self.group}"
        )

    def shown(self, value: float | None) -> str:
        if value is None:
            return "not available"
        if self.kind == "mean":
            return f"{value:.{max(0, 2 - math.floor(math.log10(self.span)))}f}"
        return f"{value:.1f}%" if self.kind == "rate" else f"{value:.0f}"

    def limits(self, truth: float, tolerance: Tolerance) -> tuple[float, float]:
        margin = getattr(tolerance, self.kind) * (truth if self.kind == "count" else self.span)
        return truth - margin, truth + margin


def statistics_of(records: Records, group: str) -> Iterator[Statistic]:
    """The count, any rate, and each mean, in that order."""
    yield Statistic("count", group)
    if records.outcome is not None:
        yield Statistic("rate", group, records.outcome.words)
    for quantity in records.quantities:
        yield Statistic("mean", group, quantity.words, quantity.bounds[1] - quantity.bounds[0])


def all_statistics(records: Records) -> list[Statistic]:
    groups = [group for breakdown in records.breakdowns for group in breakdown.groups]
    statistics = [each for group in groups for each in statistics_of(records, group)]
    if len({each.title for each in statistics}) < len(statistics):
        raise InputError("`summaries`: two groups or two means have the same words. Change their `names`.")
    return statistics


def true_values(records: Records) -> dict[str, float | None]:
    """No value is held to its bounds, so the bias that a release gets from them counts against it."""
    averaged = [quantity.values for quantity in records.quantities]
    if records.outcome is not None:
        averaged.insert(0, 100 * records.outcome.events.astype(np.float64))
    values: dict[str, float | None] = {}
    for breakdown in records.breakdowns:
        for group, members in zip(breakdown.groups, breakdown.members.T, strict=True):
            found = [float(members.sum()), *(_mean(column[members]) for column in averaged)]
            values |= zip((each.title for each in statistics_of(records, group)), found, strict=True)
    return values


def summary_documents(records: Records, values: Values) -> list[Document]:
    """A sentence for each statistic. It is found by its title, so noise cannot change what is retrieved."""
    return [
        Document(each.title, f"The {each.title} is {each.shown(values[each.title])}.", title=each.title)
        for each in all_statistics(records)
    ]


def _mean(values: NDArray[np.float64]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
