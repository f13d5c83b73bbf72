"""How a check of a user's files states its scenario, in place of a YAML file and pytest's fixtures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from clingate.core.run import Run
from clingate.core.scenario import Scenario, SystemEntry, SystemPlan
from clingate.core.system import System
from clingate.core.vocabulary import OWN_DATA, Sensitivity
from clingate.tasks.task import Context, Dataset, Measure, Progress, Task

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
    )


def given(output: object) -> System:
    """The recipe of a system that is known only by its output, which `factory` returns."""
    return System(lambda: output, stored=False)


def given_run(_content: object, system: System, _seeds: range, _progress: Progress) -> Run:
    """`Task.run` for a system whose given output is already a run."""
    run: Run = system.factory()
    return run
