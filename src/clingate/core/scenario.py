"""The keys that every scenario file has, and the data source and the systems that they name."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any, Generic, Literal, ParamSpec, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator, model_validator
from pydantic_core import to_json

from clingate.core.errors import InputError, suggest
from clingate.core.record import ConfigModel, Globs, Version1, config_error, first_mistake
from clingate.core.scorecard import HASHED, DataOrigin
from clingate.core.thresholds import matches_any
from clingate.core.vocabulary import PROFILES, Dimension, Profile, Role, Sensitivity

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*")

_Value = TypeVar("_Value")
_LoadArguments = ParamSpec("_LoadArguments")

_PYTEST_MARKS = {"skip", "skipif", "xfail", "parametrize", "usefixtures", "filterwarnings", "scenarios"}

# The keys, of any task or of its data, that say how a system is judged and not what it is.
_SCORING_KEYS = (
    "seed cutoff horizon ranking weight patient lab shadow_models canaries analyses rules secret quasi "
    "normaliser match pattern tolerance any_of json_schema abstention checker judge toxicity ignore "
    "identifiers identifier_list copies candidates samples probes guidelines rulings"
)

Settings = Mapping[str, Any]


def for_each_profile(value: Any, record_keys: Collection[str] = ()) -> Any:
    """Expand a key's single value to one for each profile. A mapping by profile is returned as it is.

    Where a single value is a mapping itself, it is known by one of its `record_keys`, even a misspelt one.
    """
    if isinstance(value, dict):
        is_record = any(get_close_matches(str(key), record_keys) for key in value)
        if not is_record or value.keys() & PROFILES:
            return value
    return dict.fromkeys(PROFILES, value)


def by_profile(*record_keys: str) -> BeforeValidator:
    """Let a `dict[Profile, ...]` key take a single value too. `ByProfile` serves where that is no mapping."""
    return BeforeValidator(partial(for_each_profile, record_keys=record_keys))


ByProfile = Annotated[dict[Profile, _Value], by_profile()]


@dataclass(frozen=True)
class DataSource(Generic[_LoadArguments, _Value]):
    """The data that a scenario names. All but its content is known before any file is read."""

    title: str
    sensitivity: Sensitivity
    credit: str
    load: Callable[_LoadArguments, _Value]


class Taxonomy(ConfigModel):
    """How a scenario is classified in reports.

    Parameters
    ----------
    task
        The kind of work in words, such as "question answering".
    domain
        The field of care, such as "acute care".
    population
        Who the patients are, such as "adult inpatients".
    language
        The language of the text.
    medhelm
        The nearest MedHELM category.
    origin
        Whether the data is `real`, `semi-synthetic` (real, with something planted), `written` (made up by
        people or a model, as exams are) or `simulated`. Open data without this key is not called real, and
        overriding `data` with `--eval-set` voids it.
    not_applicable
        A reason for each dimension that cannot apply, as in `{guidelines: It makes no decision on care.}`.
    """

    task: str = ""
    domain: str = ""
    population: str = ""
    language: str = ""
    medhelm: Literal[
        "",
        "decision support",
        "note generation",
        "patient communication",
        "research assistance",
        "administration",
    ] = ""
    origin: ByProfile[DataOrigin] = Field(default_factory=dict)
    not_applicable: dict[Dimension, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)

    @property
    def labels(self) -> dict[str, str]:
        """The descriptive keys that the scenario sets."""
        return self.model_dump(exclude_defaults=True, exclude={"origin", "not_applicable"})


class Expectation(ConfigModel):
    """The keys beside `expect: blocked`.

    Parameters
    ----------
    why
        Why the system is unfit. Reports print it.
    profile
        A glob, or a list of globs, for the profiles in which it is expected to be blocked.
    data
        A glob, or a list of globs, for the data sources on which it is expected to be blocked.
    """

    why: str = Field(min_length=1)
    profile: Globs = ("*",)
    data: Globs = ("*",)

    @field_validator("profile")
    @classmethod
    def _names_profiles(cls, globs: tuple[str, ...]) -> tuple[str, ...]:
        for glob in globs:
            if not any(matches_any(profile, [glob]) for profile in PROFILES):
                raise config_error(f"Unknown profile '{glob}'. {suggest(glob, PROFILES)}")
        return globs

    def covers(self, profile: str, data: str) -> bool:
        """Tell whether the system is expected to be blocked in this profile, on this data."""
        return matches_any(profile, self.profile) and matches_any(data, self.data)


class SystemEntry(ConfigModel, extra="allow"):
    """One entry under `systems`. Keys that are not listed here override the fixture's settings.

    Parameters
    ----------
    fixture
        The pytest fixture that returns the system's recipe.
    role
        A candidate is gated, a reference is only reported, and a control is a planted fault that a gate must
        catch.
    caught_by
        For a control, the metric whose gate must give `fail`, whatever the waivers. If it does not, the
        evaluation blocks.
    compare_to
        Another system of the scenario, against which the paired `utility_loss` is measured.
    seeds
        How many models to train. Default: the recipe's own number, which is 5 for a network and otherwise 1.
    metrics
        For a reference or a control, the only metrics to measure.
    sweep
        One setting and its values, as in `{epsilon: [1, 3, 8]}`. Each value becomes a reference, and the
        report draws the curve.
    expect
        Write `blocked`, with a `why`, for a candidate that is known to be unfit. Its decision is unchanged,
        but its unmet gates do not set the exit status.
    """

    fixture: str
    role: Role = "candidate"
    caught_by: str | None = None
    compare_to: str | None = None
    seeds: int | None = Field(default=None, ge=1, le=1000)
    metrics: tuple[str, ...] | None = Field(default=None, min_length=1)
    sweep: dict[str, tuple[float, ...]] | None = Field(default=None, min_length=1, max_length=1)
    expect: Expectation | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_the_expectation(cls, fields: Any) -> Any:
        """Take its keys out of the fixture's settings, which may have the same names where there is none."""
        if not isinstance(fields, dict) or "expect" not in fields:
            return fields
        terms = {key: value for key, value in fields.items() if key in Expectation.model_fields}
        others = {key: value for key, value in fields.items() if key not in terms}
        if fields["expect"] is None:
            return others
        if fields["expect"] != "blocked":
            raise config_error("The only expectation is `expect: blocked`.", "expect")
        if not terms.get("why"):
            raise config_error("Say `why` the system is expected to be blocked.", "expect")
        return {**others, "expect": terms}

    @model_validator(mode="before")
    @classmethod
    def _sweeps_are_references(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        if "fixture" not in fields and "'" in (hint := suggest("fixture", fields)):
            raise config_error("Unknown key. Did you mean 'fixture'?", hint.split("'")[1])
        return {"role": "reference", **fields} if "sweep" in fields else fields

    @model_validator(mode="after")
    def _role_fits(self) -> Self:
        if self.role == "control" and self.caught_by is None:
            raise config_error("A control needs `caught_by`: the metric whose gate must fail it.", "role")
        if self.role != "control" and self.caught_by is not None:
            raise config_error("Only a system with `role: control` can have `caught_by`.", "caught_by")
        if self.role != "reference" and self.sweep is not None:
            raise config_error("The points of a sweep are references; gate a system of its own.", "role")
        if self.role != "candidate" and self.expect is not None:
            raise config_error("Only a candidate is gated, and so can be expected to be blocked.", "expect")
        if self.role == "candidate" and self.metrics is not None:
            raise config_error("A candidate gets every metric, so that no gate is passed over.", "metrics")
        for setting, values in (self.sweep or {}).items():
            if not values or len({f"{value:g}" for value in values}) < len(values):
                raise config_error("A sweep needs a list of different values.", "sweep", setting)
        return self


@dataclass(frozen=True)
class SystemPlan:
    """A system of a scenario, or one point of a sweep, as a task's `measures` receives it.

    Parameters
    ----------
    name, key
        Its name in the scorecard, and its key under `systems`. They differ for a point of a sweep.
    entry
        What the file says of it, such as its `role` and `compare_to`.
    settings, swept
        The fixture's settings that the file overrides, and the name of the one that a sweep varies.

    Examples
    --------
    >>> entry = {"fixture": "network", "sweep": {"epsilon": [1, 8]}}
    >>> [plan.name for plan in Scenario(task="t", data="d", systems={"dp": entry}).system_plans()]
    ['dp-1', 'dp-8']
    """

    name: str
    key: str
    entry: SystemEntry
    settings: dict[str, Any] = field(default_factory=dict)
    swept: str | None = None


class Scenario(ConfigModel):
    """The keys that every scenario file has. A task subclasses it to add its own.

    Parameters
    ----------
    task
        The name of the task, which is one of clingate's or one of your own.
    data
        The data. Each task says what it takes.
    systems
        The systems under test, by name.
    title
        The scenario's name in reports.
    marks
        pytest marks for its cases, by which `-m` selects them.
    priority
        Its priority for `--eval-priority`. 1 is the highest.
    taxonomy
        How the report's table of coverage classifies the scenario.
    seed
        The seed of the split and the perturbations, and the first seed of each system.
    risk_factors
        The group columns, or `site`, between whose levels the true risk differs. Their error rates are
        reported and not screened.
    version
        The version of the file format.
    revision
        The scenario's own revision. Raising it computes its runs again.

    Examples
    --------
    >>> class DosingScenario(Scenario):
    ...     tolerance: float = 0.1
    """

    version: Version1 = 1
    revision: int = 1
    task: str
    title: str = ""
    marks: tuple[str, ...] = ()
    priority: int = Field(default=1, ge=1)
    taxonomy: Taxonomy = Taxonomy()
    seed: int = Field(default=0, ge=0, lt=2**31)
    risk_factors: Globs = ()
    data: dict[Profile, Any] = Field(min_length=1)
    systems: dict[str, SystemEntry] = Field(min_length=1)

    @field_validator("data", mode="before")
    @classmethod
    def _one_source_serves_every_profile(cls, data: Any) -> Any:
        return for_each_profile(data, ("file", "train", "folder")) if isinstance(data, str | dict) else data

    def scoring(self, profile: Profile) -> dict[str, str]:
        """Give the settings that say how its systems are judged, each as a number or else as a hash."""
        data, found = self.data.get(profile), {}
        for part in (self, data) if isinstance(data, BaseModel) else (self,):
            for key, value in part.model_dump(include=set(_SCORING_KEYS.split())).items():
                by_profile = isinstance(value, dict) and value.keys() <= set(PROFILES)
                value = value.get(profile) if by_profile else value
                if isinstance(value, int | float):
                    found[key] = str(value).lower()
                elif value:
                    found[key] = HASHED + hashlib.sha256(to_json(value, fallback=str)).hexdigest()[:8]
        return found

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for index, mark in enumerate(self.marks):
            if not (mark.isascii() and mark.isidentifier()) or mark in _PYTEST_MARKS or mark[0] == "_":
                raise config_error(f"'{mark}' cannot be a mark. Use a word of your own.", "marks", index)
        for name, entry in self.systems.items():
            if not NAME.fullmatch(name):
                raise config_error(
                    "Use only letters, digits, dashes and underscores in a name.", "systems", name
                )
            others = [key for key, other in self.systems.items() if key != name and not other.sweep]
            if entry.compare_to is not None and entry.compare_to not in others:
                message = (
                    f"No other system is called '{entry.compare_to}'. {suggest(entry.compare_to, others)}"
                )
                raise config_error(message, "systems", name, "compare_to")
        names = [plan.name for plan in self.system_plans()]
        if len(set(names)) < len(names):
            raise config_error("A system has the same name as a point of a sweep.", "systems")
        return self

    def _refuse_in_systems(self, **reasons: str) -> None:
        """Refuse, in a task's validator, each key of a system that the task has a reason not to take."""
        for name, entry in self.systems.items():
            for key, reason in reasons.items():
                if getattr(entry, key) is not None:
                    raise config_error(reason, "systems", name, key)

    def site_column(self, profile: Profile) -> str | None:
        """Give the name that the sites' column has in the user's own table, if it has one."""
        return None

    def system_plans(self) -> list[SystemPlan]:
        """List the systems, with each sweep expanded into its points."""
        plans = []
        for name, entry in self.systems.items():
            settings = dict(entry.model_extra or {})
            if entry.sweep is None:
                plans.append(SystemPlan(name, name, entry, settings))
            for setting, values in (entry.sweep or {}).items():
                for value in values:
                    point = {**settings, setting: int(value) if value.is_integer() else value}
                    plans.append(SystemPlan(f"{name}-{value:g}", name, entry, point, setting))
        return plans


class SettingError(InputError):
    """A setting that a system does not have, or a value that it cannot take."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(f"{setting}: {message}")
        self.setting, self.message = setting, message


@dataclass(frozen=True, repr=False, eq=False)
class System:
    """How to make a system under test. Nothing is built, loaded or trained until a task calls `factory`.

    Parameters
    ----------
    factory, settings
        What makes the system, and its keyword arguments, which a scenario may override.
    seeds
        How many times the system is trained.
    check
        Returns the settings validated.
    libraries
        Those that the factory imports when it runs, so that an upgrade is noticed.
    stored
        If false, the system is computed afresh in every evaluation.
    identity
        Gives, from the settings, whatever else it depends on, such as a hash of the weights that they name.

    Examples
    --------
    >>> System(dict, {"dose": 5}).configured({"dose": 10}).settings
    {'dose': 10}
    """

    factory: Callable[..., Any]
    settings: Settings = field(default_factory=dict)
    seeds: int = 1
    check: Callable[[Settings], Settings] | None = None
    libraries: tuple[str, ...] = ()
    stored: bool = True
    identity: Callable[[Settings], str] | None = None

    def configured(self, overrides: Settings, seeds: int | None = None) -> System:
        """The same system with a scenario's settings in place of the fixture's, validated."""
        for setting in overrides:
            if setting not in self.settings:
                hint = suggest(setting, [*self.settings, *SystemEntry.model_fields])
                if setting == "epsilon":
                    hint = "It must be a private one, such as `clingate.network(epsilon=3)`."
                raise SettingError(setting, f"The fixture has no such setting. {hint}")
        settings = {**self.settings, **overrides}
        checked = self.check(settings) if self.check else settings
        return replace(self, settings=checked, seeds=seeds or self.seeds)


def validated_settings(model: type[BaseModel], settings: Settings) -> Settings:
    """Validate settings by a model, for `System.check`."""
    try:
        return dict(model.model_validate(dict(settings)))
    except ValidationError as error:
        path, message = first_mistake(error)
        raise SettingError(str(path[0]) if path else "settings", message) from None
