"""What a kind of task provides: how to read data, run a system on it, and measure the run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from clingate.core.about import TaskInfo
from clingate.core.estimate import Estimate
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System, SystemEntry, SystemPlan
from clingate.core.scorecard import DataOrigin, Exhibit
from clingate.core.vocabulary import OWN_DATA, Dimension, Profile, Sensitivity
from clingate.measure.metric import Metric
from clingate.store.runs import Access

Spec = TypeVar("Spec", bound=Scenario)
Content = TypeVar("Content")

# One estimate, or one for each slice that the data turned out to have.
Finding = Estimate | Mapping[str, Estimate]
Progress = Callable[[str], None]
Gating = Literal["implicit", "explicit", "on request"]
# The key of the estimate of a case that has no slices of its own.
UNSLICED = ""


@dataclass(frozen=True)
class Context:
    """The circumstances of an evaluation. `metrics` are those that the suite adds of its own.

    `access` is for opening language models. It has no store while cases are only being planned.
    """

    profile: Profile
    root: Path
    limit: int | None = None
    metrics: tuple[Metric, ...] = ()
    access: Access = field(default_factory=Access)


@dataclass(frozen=True, repr=False, eq=False)
class Dataset(Generic[Content]):
    """A scenario's data, ready for its systems.

    `digest` identifies the items and their split, and must match a baseline's. `key` covers whatever
    else in the scenario changes a run. `facts` and `notes` go into reports, which repeat a note made by
    `warning` beside the verdict. `origin` overrides the scenario's. `external_sites` are the sites that are
    data sets of their own.
    """

    content: Content
    title: str
    digest: str
    key: str = ""
    credit: str = ""
    facts: tuple[tuple[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    origin: DataOrigin | None = None
    external_sites: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """What a metric is computed from.

    `comparison` is the run of the system's `compare_to`, and `further` is the measure's further run.
    """

    run: Run
    restricted: bool
    comparison: Run | None = None
    further: Run | None = None


@dataclass(frozen=True)
class FurtherRun:
    """More work with a system than its own run, such as shadow models, stored under a key of its own.

    It is done only for a selected measure, and only if it `applies` to the system's own run. `run` is
    called as `Task.run` is, with one seed; any setting must be bound into it, which puts it in the key.
    """

    name: str
    run: Callable[[Any, System, range, Progress], Run]
    applies: Callable[[Run], bool]


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One pytest case of a system: a metric, perhaps `of` another and for one `slice`.

    With `by`, the slices are the levels of that column. `dimension` overrides the metric's own.
    `change` gives the paired difference from a baseline's evidence; without it the two intervals are
    combined. `attack` names the attack that it relies on: where a control is `caught_by` a measure
    of the same attack and is missed, this one cannot pass. Where the attack takes a form that
    depends on the system, `variant` names it, and only controls of that form count. A measure with a
    `further` run is costly, so a reference or a control gets it only by naming its metric. One
    that reads or writes files beside its run must not be `cached`, and is computed in every evaluation.
    A measure cannot pass while a gate on a metric that it `rests_on` does not, waived or not.
    Without `has_change`, it is not compared with a baseline.
    """

    metric: Metric
    compute: Callable[[Evidence], Finding]
    of: str | None = None
    slice: str | None = None
    by: str | None = None
    dimension: Dimension | None = None
    compares: bool = False
    attack: str | None = None
    rests_on: tuple[str, ...] = ()
    variant: Callable[[Evidence], str] | None = None
    further: FurtherRun | None = None
    exhibits: Callable[[Evidence], Iterable[Exhibit | None]] | None = None
    change: Callable[[Evidence, Evidence], Finding] | None = None
    cached: bool = True
    has_change: bool = True
    despite: tuple[str, ...] = ()
    gating: Gating = "implicit"


def by_slice(finding: Finding) -> dict[str, Estimate]:
    """Give a finding's estimates by the names of their slices."""
    return {UNSLICED: finding} if isinstance(finding, Estimate) else dict(finding)


def source_name(*data: object) -> str:
    """The first's name if all are named sources. Anything else is the user's own."""
    return str(data[0]) if all(isinstance(each, str) for each in data) else OWN_DATA


@dataclass(frozen=True, kw_only=True)
class Task(Generic[Spec, Content]):
    """A kind of evaluation, which a scenario names in its `task` key.

    `sensitivity` and `measures` are called at collection, so they must read no data. `run` gets the
    seeds to use. Data is taken to be restricted unless `sensitivity` says otherwise. `source` names
    the data for the `data` key of gates and waivers. Where a task `takes_language_model`, --eval-model
    replaces the candidates of its scenarios. Where it `takes_judge`, --eval-judge replaces their
    `judge` with a list of SPECs. `about` is what reports say of it.
    """

    name: str
    scenario: type[Spec]
    metrics: tuple[Metric, ...]
    measures: Callable[[Spec, SystemPlan, Context], Iterable[Measure]]
    prepare: Callable[[Spec, Context], Dataset[Content]]
    run: Callable[[Content, System, range, Progress], Run]
    sensitivity: Callable[[Spec, Profile], Sensitivity] = lambda _scenario, _profile: "restricted"
    source: Callable[[Spec, Profile], str] = lambda scenario, profile: source_name(scenario.data[profile])
    takes_language_model: bool = False
    takes_judge: bool = False
    coverage: tuple[str, ...] = ()
    about: TaskInfo = field(default_factory=TaskInfo, compare=False, repr=False)


# How a check of a user's files states its scenario, in place of a YAML file and pytest's fixtures.

CANDIDATE = SystemEntry(fixture="")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Check:
    """A scenario whose files have been read. They come first, since what they hold decides the cases.

    `systems` has each one's entry and recipe, and `baseline` its earlier run if there is one. `problems`
    block and `notices` do not. `narrowed` says why the files hold only part of an evaluation.
    """

    id: str
    title: str
    task: Task[CheckScenario, Any]
    sensitivity: Sensitivity
    dataset: Dataset[Any]
    systems: Mapping[str, tuple[SystemEntry, System]]
    baseline: Mapping[str, Run] = field(default_factory=dict)
    baseline_name: str | None = None
    notices: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    narrowed: str = ""


class CheckScenario(Scenario):
    """The scenario that the engine gets. Its one entry under `data` is the check."""

    @property
    def check(self) -> Check:
        check: Check = next(iter(self.data.values()))
        return check


def check_task(
    name: str,
    *,
    measures: Callable[[Check, SystemPlan, Context], Iterable[Measure]],
    run: Callable[[Any, System, range, Progress], Run],
    about: TaskInfo | None = None,
) -> Task[CheckScenario, Any]:
    """Make the task of a check, whose data is at hand before its cases are planned."""
    return Task(
        name=name,
        scenario=CheckScenario,
        metrics=(),
        measures=lambda scenario, system, context: measures(scenario.check, system, context),
        prepare=lambda scenario, _context: scenario.check.dataset,
        run=run,
        sensitivity=lambda scenario, _profile: scenario.check.sensitivity,
        source=lambda _scenario, _profile: OWN_DATA,
        about=about or TaskInfo(),
    )


def given(output: object) -> System:
    """The recipe of a system that is known only by its output, which `factory` returns."""
    return System(lambda: output, stored=False)


def given_run(_content: object, system: System, _seeds: range, _progress: Progress) -> Run:
    """`Task.run` for a system whose given output is already a run."""
    run: Run = system.factory()
    return run
