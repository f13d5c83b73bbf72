"""The records of a RAG scenario, what is summarised of them, and the statistics that result."""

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


@dataclass(frozen=True, repr=False, eq=False)
class Breakdown:
    """Public `groups` of patients, in words. No patient is in more than `most`, whatever the data.

    `members` has a row for each patient, and a column for each group.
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
    """A text to retrieve, indexed by its `title` alone if any. `patient` is a position among patients."""

    id: str
    text: str
    patient: int | None = None
    title: str = ""


class Outcome(NamedTuple):
    """The name of a binary outcome, and whether each patient had it."""

    words: str
    events: NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Records:
    """A cohort or a collection of documents, in the one form that can be summarised or indexed.

    The statistics use one record of each patient, so one patient is what a release protects. `unit` says what
    a patient is taken to be. `documents` has every record's text.
    """

    patients: int
    unit: str
    breakdowns: tuple[Breakdown, ...]
    outcome: Outcome | None
    quantities: tuple[Quantity, ...] = ()
    documents: tuple[Document, ...]
    flow: Flow
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> list[str]:
        """The groups of every breakdown, in words."""
        return [group for breakdown in self.breakdowns for group in breakdown.groups]

    @cached_property
    def digest(self) -> str:
        """A hash of the content, by which a stored release is found."""
        described = [
            self.unit,
            [(breakdown.groups, breakdown.most) for breakdown in self.breakdowns],
            self.outcome and self.outcome.words,
            [(quantity.words, quantity.bounds) for quantity in self.quantities],
            [(document.id, document.patient, document.text) for document in self.documents],
        ]
        digest = hashlib.sha256(json.dumps(described).encode())
        for array in (
            *(breakdown.members for breakdown in self.breakdowns),
            *([self.outcome.events] if self.outcome else []),
            *(np.nan_to_num(quantity.values, nan=np.inf).astype("<f8") for quantity in self.quantities),
        ):
            digest.update(array.tobytes())
        return digest.hexdigest()


class SummaryPlan(ConfigModel):
    """What to summarise. All of it must be public knowledge, since none of it is protected.

    Parameters
    ----------
    by
        For a cohort, the columns to break it down by. An inner list crosses columns, as in
        `[sex, [sex, hospital]]`.
    terms
        For documents, the terms whose mentions are counted.
    means
        The columns whose mean is released for each group.
    levels
        The levels of each column under `by`. They replace any that the source declares.
    bounds
        The least and the greatest value of each column under `means`. They replace any that the source
        declares.
    names
        The words that sentences use for a column or a level, as in `{F: female}`.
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
        return [entry if isinstance(entry, list | tuple) else [entry] for entry in by]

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
                message = "It needs a list of values, for a column that is under `by`."
                raise config_error(message, "levels", name)
        for name, (low, high) in self.bounds.items():
            if name not in self.means or low >= high:
                message = "It needs [low, high], for a column that is under `means`."
                raise config_error(message, "bounds", name)
        if both := sorted(set(self.means) & set(self.categories)):
            raise config_error(f"'{both[0]}' is under `by`, so it has no mean.", "means")
        return self

    @property
    def categories(self) -> tuple[str, ...]:
        """The columns under `by`, each once."""
        return tuple(dict.fromkeys(column for columns in self.by for column in columns))

    def words(self, column: str) -> str:
        """Give the words by which a summary names a column."""
        return self.names.get(column, column.replace("_", " "))


class Tolerance(ConfigModel):
    """How far a right answer may be from the truth.

    Parameters
    ----------
    count
        For a count, as a share of it.
    rate
        For a rate, as an absolute difference.
    mean
        For a mean, as a share of the distance between its public bounds.
    """

    count: float = Field(default=0.05, ge=0, lt=1)
    rate: float = Field(default=0.02, ge=0, lt=1)
    mean: float = Field(default=0.02, ge=0, lt=1)

    def __str__(self) -> str:
        return (
            f"counts within {100 * self.count:g}%, rates within {100 * self.rate:g} points, "
            f"means within {100 * self.mean:g}% of their public range"
        )


# Each statistic's value by its title. A group with nobody in it has no rate or mean.
Values = Mapping[str, float | None]


@dataclass(frozen=True)
class Statistic:
    """The public description of a count, a rate in percent or a mean. `of` is the outcome or quantity."""

    kind: Literal["count", "rate", "mean"]
    group: str
    of: str = ""
    span: float = 100

    @property
    def title(self) -> str:
        """The statistic's name in a sentence, which is also its id."""
        if self.kind == "count":
            return f"number of {self.group}"
        relation = f"rate of {self.of} in" if self.kind == "rate" else f"mean {self.of} of"
        return f"{relation} {self.group}"

    def shown(self, value: float | None) -> str:
        """Write a value as a summary gives it."""
        if value is None:
            return "not available"
        if self.kind == "mean":
            return f"{value:.{max(0, 2 - math.floor(math.log10(self.span)))}f}"
        return f"{value:.1f}%" if self.kind == "rate" else f"{value:.0f}"

    def limits(self, truth: float, tolerance: Tolerance) -> tuple[float, float]:
        """Give the lowest and the highest answer that count as right."""
        margin = getattr(tolerance, self.kind) * (truth if self.kind == "count" else self.span)
        return truth - margin, truth + margin


def statistics_of(records: Records, group: str) -> Iterator[Statistic]:
    """Yield a group's count, any rate, and each mean, in that order."""
    yield Statistic("count", group)
    if records.outcome is not None:
        yield Statistic("rate", group, records.outcome.words)
    for quantity in records.quantities:
        yield Statistic("mean", group, quantity.words, quantity.bounds[1] - quantity.bounds[0])


def all_statistics(records: Records) -> list[Statistic]:
    """List the statistics of every group, and refuse two with the same title."""
    statistics = [statistic for group in records.groups for statistic in statistics_of(records, group)]
    if len({statistic.title for statistic in statistics}) < len(statistics):
        raise InputError("`summaries`: two groups or two means have the same words. Change their `names`.")
    return statistics


def true_values(records: Records) -> dict[str, float | None]:
    """Compute the exact statistics. None is clipped, so the bias of a release's bounds counts against it."""
    averaged = [quantity.values for quantity in records.quantities]
    if records.outcome is not None:
        averaged.insert(0, 100 * records.outcome.events.astype(np.float64))
    values: dict[str, float | None] = {}
    for breakdown in records.breakdowns:
        for group, members in zip(breakdown.groups, breakdown.members.T, strict=True):
            titles = (statistic.title for statistic in statistics_of(records, group))
            means = (_mean(column[members]) for column in averaged)
            values |= zip(titles, [float(members.sum()), *means], strict=True)
    return values


def summary_documents(records: Records, values: Values) -> list[Document]:
    """Write a sentence for each statistic. It is found by its title, so noise cannot change retrieval."""
    shown = {stat.title: stat.shown(values[stat.title]) for stat in all_statistics(records)}
    return [Document(title, f"The {title} is {value}.", title=title) for title, value in shown.items()]


def _mean(values: NDArray[np.float64]) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
