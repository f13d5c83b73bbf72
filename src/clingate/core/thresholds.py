"""The gates and waivers of thresholds.yaml, and which cells each one covers."""

import datetime
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from clingate.core.errors import suggest
from clingate.core.record import ConfigModel, Globs, Version1Or2, config_error
from clingate.core.vocabulary import (
    CHECK_PROFILE,
    IMPORTED_PREFIX,
    IMPORTED_TASK,
    NO_OUTCOME,
    OUTCOMES,
    OWN_DATA,
    POOLED,
    PROFILES,
    Basis,
    Decide,
    group_names,
)
from clingate.core.yaml_file import YamlFile

WHOLE = "whole"


@dataclass(frozen=True)
class Address:
    """Where a cell lies in the score matrix.

    An `explicit` cell is covered only by a rule that has its `of`, or else a `slice`. One that exists only
    `since` a later `version` than the thresholds have is covered only by a rule that spells out its slice. A
    file that was written before there were such cells so keeps its meaning.

    `column` is the one whose levels it compares or is one of. A screen passes over `error_rates` where that
    column is a risk factor, as the scenario may say it is.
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
    task: str = ""
    version: int = 1
    since: int = 1
    column: str | None = None
    error_rates: bool = False
    risk_factor: bool = False
    whole: bool = False
    outcome: str = NO_OUTCOME

    @property
    def is_pooled(self) -> bool:
        """Whether its slice is that of the pooled small levels."""
        return (self.slice or "").endswith(POOLED)


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """Tell whether a name fits one of the globs."""
    return any(fnmatchcase(name, glob) for glob in globs)


class Rule(ConfigModel):
    """The cells that a gate or a waiver is about.

    Parameters
    ----------
    metric
        The name of a metric, or `METRIC_change` for its change from a baseline. It is not a glob.
    task
        A glob on the scenario's task, or a list of globs. One that starts with `!` leaves tasks out.
        `check predictions` has the task `risk_prediction`, `check synthetic` has `synthetic_data`,
        `check table` has `reidentification`, `check deid` has `deidentification`, `check outputs` has
        `outputs`, and an import has `imported`. It needs version 2.
    outcome
        A glob, or a list of globs, on the kind of outcome that a tabular model predicts: `binary`,
        `survival`, `regression` or `multiclass`. Every other cell has `none`. It needs version 2.
    profile
        A glob on the profile: `demo`, `open`, `credentialed`, or `user` for `clingate check`.
    scenario
        A glob on the scenario's id.
    data
        A glob on the name of the data source, or of the training site's if there are several. Any file of
        yours makes the name `own`.
    system
        A glob on the system's name.
    of
        For a gap, a drop or a loss, a glob on the metric that it is measured in.
    slice
        A glob on the slice, such as `"sex=*"`. `whole` is the whole cohort alone, and `"*"` is every slice
        but the whole. With no `slice`, a rule covers only the whole for a plain metric, and every slice for a
        gap, a drop or a change.
    """

    metric: str
    task: Globs = Field(default=("*",), min_length=1)
    outcome: Globs = Field(default=("*",), min_length=1)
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

    @field_validator("outcome")
    @classmethod
    def _names_outcomes(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in (*OUTCOMES, NO_OUTCOME)):
                raise config_error(f"Unknown outcome '{pattern}'. {suggest(pattern, OUTCOMES)}")
        return patterns

    @property
    def is_for_imports(self) -> bool:
        """Whether the rule is on imported scores, which keep names that no suite knows."""
        return self.scenario.startswith(IMPORTED_PREFIX) or self.task == (IMPORTED_TASK,)

    def covers(self, cell: Address) -> bool:
        """Tell whether the rule is about a cell."""
        return (
            self.metric == cell.metric
            and self.covers_task(cell.task)
            and matches_any(cell.outcome, self.outcome)
            and fnmatchcase(cell.profile, self.profile)
            and fnmatchcase(cell.scenario, self.scenario)
            and fnmatchcase(cell.data, self.data)
            and fnmatchcase(cell.system, self.system)
            and (self.of is None or fnmatchcase(cell.of or "", self.of))
            and self._covers_slice(cell)
            and (not cell.explicit or self._names(cell))
            and (cell.since <= cell.version or self.slice == cell.slice)
        )

    def covers_task(self, task: str) -> bool:
        """Match the globs. One that starts with `!` leaves tasks out, of all if there is no other."""
        left_out = [glob[1:] for glob in self.task if glob.startswith("!")]
        named = [glob for glob in self.task if not glob.startswith("!")]
        return matches_any(task, named or "*") and not matches_any(task, left_out)

    def _names(self, cell: Address) -> bool:
        if cell.of is None:
            return self.slice is not None
        return self.of == cell.of or (cell.version > 1 and self.of is not None)

    def _covers_slice(self, cell: Address) -> bool:
        if cell.whole and "=" not in (self.slice or ""):
            return self.slice in (None, WHOLE)
        if self.slice is None:
            return cell.slice is None or cell.wrapper
        if cell.slice is None:
            return self.slice == WHOLE
        if cell.version > 1 and cell.slice == cell.column and not cell.wrapper and "=" in self.slice:
            # The cell stands for all the levels of a column that has none large enough.
            return fnmatchcase(cell.slice, self.slice.partition("=")[0])
        return cell.slice == self.slice or fnmatchcase(cell.slice, self.slice)

    def describe(self) -> str:
        """Name the rule's metric and its scope, for a message."""
        scope = self.model_dump(include=set(Rule.model_fields) - {"metric"}, exclude_defaults=True)
        scope |= {key: " or ".join(scope[key]) for key in ("task", "outcome") if key in scope}
        globs = ", ".join(f"{key} {glob}" for key, glob in scope.items())
        return f"{self.metric} ({globs})" if scope else self.metric


class Gate(Rule):
    """A limit on some cells, and the rule by which it is decided.

    Parameters
    ----------
    min
        The least value allowed, in the metric's own units. A gate needs `min`, `max` or both.
    max
        The greatest value allowed. `claimed` stands for the system's own epsilon budget.
    decide
        `interval` passes only if the whole 95% interval is within the limit. `estimate` decides on the value
        alone. `screen` fails only on evidence of harm, and needs version 2.
    optional
        Whether the gate may match no cell, which is otherwise a usage error. It needs version 2.
    undecided
        Whether a cell that is `inconclusive` or `not_estimable` blocks, or only gives a warning.
    small_sample
        With `screen`, the gate on an attack becomes a screen where there are too few patients to show that
        its limit is met. It needs version 2.
    basis
        Where the limit comes from. Reports print it.
    why
        The reason for the limit. Reports print it.
    """

    min: float | None = None
    max: float | Literal["claimed"] | None = None
    decide: Decide = "interval"
    optional: bool = False
    undecided: Literal["block", "warn"] = "block"
    small_sample: Literal["block", "screen"] = "block"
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
    """Leave for some cells to miss their gate, up to a value and perhaps until a date.

    Parameters
    ----------
    up_to
        The worst value that the waiver excuses. One that no value could exceed is refused.
    why
        The reason for the waiver. Reports print it.
    unmeasured
        Whether it also excuses a cell with no value, or with none that can be trusted. It needs version 2.
    owner
        Who answers for the waiver.
    until
        Its last day, as YYYY-MM-DD.
    """

    up_to: float
    unmeasured: bool = False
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
    """The content of thresholds.yaml.

    Parameters
    ----------
    version
        The version of the file format. Write 2 in a new file. A file of version 1 keeps its old meaning.
    gates
        The list of gates. The last gate that matches a cell decides it.
    waivers
        The list of waivers.
    risk_factors
        Globs, in any case, for the names of columns between whose levels the true risk differs. Error rates
        by such a column are reported and not screened. It needs version 2.
    """

    version: Version1Or2 = 1
    risk_factors: Globs = ()
    gates: tuple[Gate, ...]
    waivers: tuple[Waiver, ...] = ()

    @field_validator("waivers", mode="before")
    @classmethod
    def _none_is_empty(cls, value: Any) -> Any:
        return () if value is None else value

    @model_validator(mode="after")
    def _keys_fit_the_version(self) -> Self:
        for path in self._keys_of_version_2() if self.version == 1 else ():
            what = "decide: screen" if path[-1] == "decide" else path[-1]
            raise config_error(f"`{what}` needs `version: 2` at the top of the file.", *path)
        return self

    def _keys_of_version_2(self) -> Iterator[tuple[str | int, ...]]:
        if self.risk_factors:
            yield ("risk_factors",)
        for section, index, rule in self.rules():
            used = rule.model_dump(
                include={"task", "outcome", "optional", "unmeasured", "small_sample"}, exclude_defaults=True
            )
            yield from ((section, index, key) for key in used)
            if isinstance(rule, Gate) and rule.decide == "screen":
                yield section, index, "decide"

    def gate_for(self, cell: Address) -> Gate | None:
        """Return the gate that decides a cell, which is the last that covers it."""
        cell = self._in_this_version(cell)
        covering = (gate for gate in reversed(self.gates) if gate.covers(cell))
        return next((gate for gate in covering if not self.passes_over(gate, cell)), None)

    def only_reports(self, cell: Address) -> bool:
        """Tell whether a cell has no gate only because its column is a risk factor."""
        return self.gate_for(cell) is None and any(gate.covers(cell) for gate in self.gates)

    def passes_over(self, gate: Gate, cell: Address) -> bool:
        """Tell whether a gate is a screen of error rates by a risk factor, and does not name that column."""
        if not (gate.decide == "screen" and cell.error_rates and cell.column not in (None, gate.slice)):
            return False
        globs, names = [glob.casefold() for glob in self.risk_factors], group_names(str(cell.column))
        return cell.risk_factor or any(matches_any(name.casefold(), globs) for name in names)

    def waivers_for(self, cell: Address) -> list[Waiver]:
        """List the waivers that cover a cell, expired or not."""
        return [waiver for waiver in self.waivers if waiver.covers(self._in_this_version(cell))]

    def _in_this_version(self, cell: Address) -> Address:
        return cell if cell.version == self.version else replace(cell, version=self.version)

    def rules(self) -> Iterator[tuple[str, int, Rule]]:
        """Each rule, with the list that holds it and its position there."""
        yield from (("gates", index, gate) for index, gate in enumerate(self.gates))
        yield from (("waivers", index, waiver) for index, waiver in enumerate(self.waivers))


def thresholds_in(document: YamlFile, metrics: Collection[str], tasks: Collection[str]) -> Thresholds:
    """Validate a thresholds file, whose rules may name only these metrics and tasks."""
    thresholds = document.validated(Thresholds)
    for section, index, rule in thresholds.rules():
        for glob in (glob.removeprefix("!") for glob in rule.task):
            if not any(fnmatchcase(name, glob) for name in (*tasks, IMPORTED_TASK)):
                raise document.error(f"Unknown task '{glob}'. {suggest(glob, tasks)}", section, index, "task")
        if rule.is_for_imports:
            continue
        if rule.metric not in metrics:
            message = f"Unknown metric '{rule.metric}'. {suggest(rule.metric, metrics)}"
            raise document.error(message, section, index, "metric")
        if rule.of is not None and not any(fnmatchcase(name, rule.of) for name in metrics):
            message = f"Unknown metric '{rule.of}'. {suggest(rule.of, metrics)}"
            raise document.error(message, section, index, "of")
    return thresholds
