"""What a kind of task provides: how to read data, run a system on it, and measure the run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import pandas as pd

from clingate.core.about import TaskInfo
from clingate.core.estimate import Estimate
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System, SystemEntry, SystemPlan
from clingate.core.scorecard import DataOrigin, Exhibit
from clingate.core.vocabulary import OWN_DATA, Dimension, Profile, Sensitivity
from clingate.measure.metric import Metric
from clingate.measure.pairing import Pairing
from clingate.store.runs import Access

Spec = TypeVar("Spec", bound=Scenario)
Content = TypeVar("Content")

# One estimate, or one for each slice that the data turned out to have.
Finding = Estimate | Mapping[str, Estimate]
Progress = Callable[[str], None]
Gating = Literal["implicit", "explicit", "on request", "by name"]
# The key of the estimate of a case that has no slices of its own.
UNSLICED = ""


@dataclass(frozen=True)
class Context:
    """The circumstances of an evaluation, which clingate gives to a task.

    Parameters
    ----------
    profile, root, limit
        Which data to use, the folder from which relative paths start, and the most test items to use.
    metrics
        Those that the suite adds of its own.
    access
        The terms for opening language models. It has no store while cases are only being planned.
    reviewed
        Whether a sample of outputs is drawn for people, or their labels are read.
    version
        The version of the suite's thresholds. Those of version 1 keep the verdicts that they had.

    Examples
    --------
    >>> path = context.root / scenario.data[context.profile]
    """

    profile: Profile
    root: Path
    limit: int | None = None
    metrics: tuple[Metric, ...] = ()
    access: Access = field(default_factory=Access)
    reviewed: bool = False
    version: int = 2


@dataclass(frozen=True, repr=False, eq=False)
class Dataset(Generic[Content]):
    """A scenario's data, ready for its systems.

    Parameters
    ----------
    content
        Whatever `Task.run` needs.
    title, credit, facts, notes
        What reports say of the data. They repeat a note made by `warning` beside the verdict.
    digest
        A hash of the items and their split, which must match a baseline's unless there is a `pairing`.
    pairing
        Finds the test items that a baseline of other data has too.
    conflict
        Takes a run of the baseline, and gives a sentence if that shows the data to be at fault.
    exhibits
        Tables that describe the data, which go into reports as they are.
    key
        Whatever else in the scenario changes a run.
    origin
        Whether the data is real, in place of what the scenario says.
    external_sites
        The sites that are data sets of their own.

    Examples
    --------
    >>> Dataset(table, title="Patients to dose", digest=hashlib.sha256(path.read_bytes()).hexdigest())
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
    pairing: Pairing | None = None
    exhibits: tuple[Exhibit, ...] = ()
    conflict: Callable[[Run], str] | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """The runs that a measure is computed from.

    Parameters
    ----------
    run, comparison, further
        The system's own run, that of its `compare_to` if the measure `compares`, and its further run.
    restricted
        Whether small counts must be hidden.

    Examples
    --------
    >>> share(evidence.run.table["safe"], evidence.run.table["mrn"])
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
    """One pytest case of a system: a metric, and how to compute it from the system's run.

    Parameters
    ----------
    metric, of, slice, dimension
        Where its cell lies: a wrapper is `of` another metric, and `dimension` overrides the metric's own.
    compute
        Gives an estimate from the evidence, or with `by` one for each slice.
    by
        The column whose levels are its slices.
    exhibits
        Gives plots and tables, which go into reports as they are.
    change, has_change
        Gives the paired difference from a baseline's evidence; without it the two intervals are combined.
        Unless it `has_change`, it is not compared with a baseline at all.
    item_scores
        Gives each item's `score`, `output` and `reference`, by id, so that those that got worse are listed.
    compares
        Whether it needs the run of the system's `compare_to`.
    further
        A costly run that it also needs. A reference or a control gets it only by naming its metric.
    attack, variant
        The attack that it relies on. If a control `caught_by` the same attack is missed, it cannot pass.
        Where the attack's form depends on the system, `variant` names it, and only such controls count.
    rests_on, despite
        It cannot pass while a gate on these metrics, or on its task's `coverage`, does not, waived or not.
        `despite` names the cells of coverage for items that it does not read. They leave its verdict alone,
        and still block the evaluation.
    cached
        False if it reads or writes files beside its run, so that it is computed in every evaluation.
    gating
        An "explicit" measure is gated only by a rule that names its `of`, or else a slice. One "on request"
        is not even measured without such a gate, and one "by name" needs its group column named.
        Only candidates get these. From version 2, any gate on its metric covers one with no `of` or slice.
    since, paired_since
        The versions of the thresholds from which a gate covers it without spelling out its slice, and from
        which its `change` is used. Older thresholds so keep their verdicts.
    bounds
        The least and the greatest value that it can have, if they are not the metric's.
    column, error_rates
        The column whose levels a gap compares, and whether by error rates, which true risks can make differ.
    whole
        True if its slice, such as a horizon, still has every patient, and so is gated as the whole is.

    Examples
    --------
    >>> Measure(metric=SAFE_SHARE, compute=lambda evidence: share(evidence.run.table["safe"]))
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
    since: int = 1
    paired_since: int = 1
    bounds: tuple[float, float] | None = None
    column: str | None = None
    error_rates: bool = False
    whole: bool = False
    item_scores: Callable[[Evidence], pd.DataFrame] | None = None


def by_slice(finding: Finding) -> dict[str, Estimate]:
    """Give a finding's estimates by the names of their slices."""
    return {UNSLICED: finding} if isinstance(finding, Estimate) else dict(finding)


def source_name(*data: object) -> str:
    """Name a scenario's data by its first source. Unless all are named sources, it is the user's own."""
    return str(data[0]) if all(isinstance(source, str) for source in data) else OWN_DATA


@dataclass(frozen=True, kw_only=True)
class Task(Generic[Spec, Content]):
    """A kind of evaluation, which a scenario names in its `task` key.

    Parameters
    ----------
    name, scenario, metrics
        Its name, the class of its scenarios' keys, and every metric that its measures have.
    measures
        Lists a system's measures. It is called at collection, so it must read no data.
    prepare
        Reads a scenario's data.
    run
        Makes a system's run from the data's content, with the seeds to use and a function to report progress.
    sensitivity, source
        Whether the data is restricted, as it is by default, and its name for the `data` key of gates and
        waivers. They too must read no data.
    takes_language_model, takes_judge
        Whether --eval-model replaces its candidates, and --eval-judge its `judge`, with a list of SPECs.
    coverage
        Its metrics that are shares, from 0 to 1, of the items scored. Every other measure rests on them: it
        cannot pass while their gates do not, or while one with no gate is below 0.98.
    review
        Serves --eval-labels and --eval-review. It gets the data's content, a stored run, any file of people's
        labels and any path for a new sample. It gives the run with those labels, or None if it takes none.
    about, about_scenario
        What reports say of it, and what takes the place of that where it depends on the scenario.
    run_for
        Gives what takes the place of `run` for one system, so that work which no metric reads is left out.

    Examples
    --------
    >>> Task(name="dosing", scenario=Scenario, metrics=(SAFE,), prepare=read, run=run, measures=measures)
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
    review: Callable[[Content, Run, Path | None, Path | None], Run | None] | None = None
    about: TaskInfo = field(default_factory=TaskInfo, compare=False, repr=False)
    about_scenario: Callable[[Spec, Profile], TaskInfo] | None = None
    run_for: Callable[[Spec, SystemPlan], Callable[[Content, System, range, Progress], Run]] | None = None

    def info(self, scenario: Spec, profile: Profile) -> TaskInfo:
        """Give what reports say of one of its scenarios."""
        return self.about if self.about_scenario is None else self.about_scenario(scenario, profile)


# A check of a user's files states its scenario with these, in place of a YAML file and pytest's fixtures.
CANDIDATE = SystemEntry(fixture="")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Check:
    """A scenario whose files have been read. They come first, since what they hold decides the cases.

    `systems` has each one's entry and recipe, and `baseline` its earlier run if there is one. `problems`
    block and `notices` do not. `narrowed` says why the files hold only part of an evaluation.
    `risk_factors` are columns, as under that key of a scenario. `worse` is the private file in which to list
    the items that score lower than in the baseline. `if_blocked` are notices for a blocked system only.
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
    intended_use: str = ""
    risk_factors: tuple[str, ...] = ()
    worse: Path | None = None
    if_blocked: tuple[str, ...] = ()


class CheckScenario(Scenario):
    """The scenario that the engine gets. Its one entry under `data` is the check."""

    @property
    def check(self) -> Check:
        """The check that this scenario states."""
        check: Check = next(iter(self.data.values()))
        return check


def check_task(
    name: str,
    *,
    measures: Callable[[Check, SystemPlan, Context], Iterable[Measure]],
    run: Callable[[Any, System, range, Progress], Run],
    about: TaskInfo | None = None,
    about_check: Callable[[Check], TaskInfo] | None = None,
) -> Task[CheckScenario, Any]:
    """Make the task of a check, whose data is at hand before its cases are planned.

    Its `name` is that of the task which does the same in a suite, so that the same gates cover both.
    """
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
        about_scenario=None if about_check is None else lambda scenario, _: about_check(scenario.check),
    )


def given(output: object) -> System:
    """Make the recipe of a system that is known only by its output, which `factory` returns."""
    return System(lambda: output, stored=False)


def given_run(_content: object, system: System, _seeds: range, _progress: Progress) -> Run:
    """Serve as `Task.run` for a system whose given output is already a run."""
    run: Run = system.factory()
    return run
