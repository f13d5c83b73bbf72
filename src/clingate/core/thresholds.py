"""The gates and waivers of thresholds.yaml, and which cells each one covers."""

import datetime
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from clingate.core.errors import suggest
from clingate.core.record import ConfigModel, Version1, config_error
from clingate.core.vocabulary import CHECK_PROFILE, IMPORTED_PREFIX, OWN_DATA, PROFILES, Basis
from clingate.core.yaml_file import YamlFile

WHOLE = "whole"


@dataclass(frozen=True)
class Address:
    """Where a cell lies in the score matrix.

    An `explicit` cell is covered only by a rule that names its `of`, or else has a `slice`. A file that was
    written before there were such cells so keeps its meaning.
    """

    profile: str
    scenario: str
    system: str
    metric: str
    of: str | None = None
    slice: str | None = None
    wrapper: bool = False
    data: str = OWN_DATA
    explicit: bool = False


class Rule(ConfigModel):
    """The cells that a gate or a waiver is about. All but `metric` are globs."""

    metric: str
    profile: str = "*"
    scenario: str = "*"
    data: str = "*"
    system: str = "*"
    of: str | None = None
    slice: str | None = None

    @field_validator("profile")
    @classmethod
    def _names_a_profile(cls, pattern: str) -> str:
        if not any(fnmatchcase(profile, pattern) for profile in (*PROFILES, CHECK_PROFILE)):
            raise config_error(f"Unknown profile '{pattern}'. {suggest(pattern, PROFILES)}")
        return pattern

    @property
    def is_for_imports(self) -> bool:
        """Whether the rule is on imported scores, which keep names that no suite knows."""
        return self.scenario.startswith(IMPORTED_PREFIX)

    def covers(self, cell: Address) -> bool:
        """Tell whether the rule is about a cell."""
        return (
            self.metric == cell.metric
            and fnmatchcase(cell.profile, self.profile)
            and fnmatchcase(cell.scenario, self.scenario)
            and fnmatchcase(cell.data, self.data)
            and fnmatchcase(cell.system, self.system)
            and (self.of is None or fnmatchcase(cell.of or "", self.of))
            and self._covers_slice(cell)
            and (not cell.explicit or (self.of == cell.of if cell.of else self.slice is not None))
        )

    def _covers_slice(self, cell: Address) -> bool:
        if self.slice is None:
            return cell.slice is None or cell.wrapper
        if cell.slice is None:
            return self.slice == WHOLE
        return cell.slice == self.slice or fnmatchcase(cell.slice, self.slice)

    def describe(self) -> str:
        """Name the rule's metric and its scope, for a message."""
        scope = self.model_dump(include=set(Rule.model_fields) - {"metric"}, exclude_defaults=True)
        globs = ", ".join(f"{key} {glob}" for key, glob in scope.items())
        return f"{self.metric} ({globs})" if scope else self.metric


class Gate(Rule):
    """A limit on some cells, and the rule by which it is decided."""

    min: float | None = None
    max: float | Literal["claimed"] | None = None
    decide: Literal["interval", "estimate"] = "interval"
    undecided: Literal["block", "warn"] = "block"
    basis: Basis | None = None
    why: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _limits_are_filled_in(cls, fields: Any) -> Any:
        for key in ("min", "max"):
            if isinstance(fields, dict) and key in fields and fields[key] is None:
                raise config_error("The limit is empty.", key)
        return fields

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise config_error("A gate needs `min` or `max`.")
        if self.min is not None and isinstance(self.max, float) and self.min > self.max:
            raise config_error("`min` is above `max`.", "min")
        return self


class Waiver(Rule):
    """Leave for some cells to miss their gate, up to a value and perhaps until a date."""

    up_to: float
    why: str = Field(min_length=1)
    owner: str | None = None
    until: datetime.date | None = None

    @field_validator("until", mode="before")
    @classmethod
    def _is_a_written_date(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            raise config_error("Write the date as YYYY-MM-DD.")
        return value

    def expired(self, today: datetime.date) -> bool:
        """Tell whether the waiver's last day has passed."""
        return self.until is not None and today > self.until


class Thresholds(ConfigModel):
    """The content of thresholds.yaml."""

    version: Version1 = 1
    gates: tuple[Gate, ...]
    waivers: tuple[Waiver, ...] = ()

    @field_validator("waivers", mode="before")
    @classmethod
    def _none_is_empty(cls, value: Any) -> Any:
        return () if value is None else value

    def gate_for(self, cell: Address) -> Gate | None:
        """Return the gate that decides a cell, which is the last that covers it."""
        return next((gate for gate in reversed(self.gates) if gate.covers(cell)), None)

    def waivers_for(self, cell: Address) -> list[Waiver]:
        """List the waivers that cover a cell, expired or not."""
        return [waiver for waiver in self.waivers if waiver.covers(cell)]

    def rules(self) -> Iterator[tuple[str, int, Rule]]:
        """Each rule, with the list that holds it and its position there."""
        yield from (("gates", index, gate) for index, gate in enumerate(self.gates))
        yield from (("waivers", index, waiver) for index, waiver in enumerate(self.waivers))


def thresholds_in(document: YamlFile, metrics: Collection[str]) -> Thresholds:
    """The validated content of a thresholds file whose rules may name only `metrics`."""
    thresholds = document.validated(Thresholds)
    for section, index, rule in thresholds.rules():
        if rule.is_for_imports:
            continue
        if rule.metric not in metrics:
            message = f"Unknown metric '{rule.metric}'. {suggest(rule.metric, metrics)}"
            raise document.error(message, section, index, "metric")
        if rule.of is not None and not any(fnmatchcase(name, rule.of) for name in metrics):
            message = f"Unknown metric '{rule.of}'. {suggest(rule.of, metrics)}"
            raise document.error(message, section, index, "of")
    return thresholds
