"""From a case to the specs of its runs. This builds recipes and reads data, and runs no system."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from clingate.core.errors import ClingateError, InputError
from clingate.core.run import Run
from clingate.core.scenario import SettingError, System, SystemPlan
from clingate.engine.baseline import EarlierRuns
from clingate.engine.plan import Case, context_of
from clingate.engine.suite import Suite, SuiteScenario
from clingate.llm.interface import StaleRepliesError
from clingate.llm.spec import DeviceLease
from clingate.measure.pairing import Overlap
from clingate.measure.shards import Paused
from clingate.measure.task import Dataset, FurtherRun, Progress
from clingate.store.code_identity import RUN_CODE, library_digest, source_digest_for
from clingate.store.containment import capture_private_output
from clingate.store.fingerprint import clingate_modules, fingerprint, named_reads, users_code
from clingate.store.reads import Reads, merged, untracked_in
from clingate.store.recording import Code, read_by, recording
from clingate.store.runs import Access, RunFailedError, Store

_Value = TypeVar("_Value")


class ScenarioMistakeError(InputError):
    """A mistake in a scenario file that shows only once its fixture or its data is at hand."""


@dataclass(frozen=True)
class Fixture:
    """What a fixture returned, and the functions that made it."""

    value: object
    code: tuple[object, ...] = ()


# Gets the fixture of a scenario's system.
Fixtures = Callable[[SuiteScenario, SystemPlan], Fixture]


class Memo(dict[tuple[str | None, ...], Any]):
    """Remembers results by name, and failures too."""

    def __call__(self, name: tuple[str | None, ...], compute: Callable[[], _Value]) -> _Value:
        if name not in self:
            try:
                self[name] = compute()
            except ClingateError as error:
                self[name] = error
        known: _Value | ClingateError = self[name]
        if isinstance(known, ClingateError):
            raise known.with_traceback(None)
        return known


@dataclass(frozen=True, repr=False, eq=False)
class Recipe:
    """A configured system, its fingerprint if it can have one, and the user's code and files behind it."""

    system: System
    identity: str | None
    code: frozenset[Code]
    named: Reads


@dataclass(frozen=True, repr=False, eq=False)
class RunSpec:
    """A run to compute. Without `keep`, it serves only this evaluation. `judges` are SPECs.

    `code` is the user's functions that it may call, and `reads` the files that it names or its fixture read.
    """

    key: str
    keep: bool
    scenario: str
    name: str
    further: str | None
    restricted: bool
    work: Callable[[Any, System, range, Progress], Run]
    content: Any
    system: System
    seeds: range
    judges: tuple[str, ...] = ()
    code: frozenset[Code] = frozenset()
    reads: Reads = field(default_factory=dict)

    @property
    def label(self) -> str:
        """How lines of progress name the run."""
        return f"{self.scenario} {self.name}:" + (f" {self.further}," if self.further else "")

    def execute(self, store: Store, progress: Progress) -> Run:
        """Compute the run. It raises only ClingateError, whose message is safe to share, and Paused."""
        what = f"The system {self.name}"
        with (
            capture_private_output(store, what, restricted=self.restricted, let_through=(Paused,)),
            recording(store, self.code, self.reads) as reads,
        ):
            try:
                run = self.work(self.content, self.system, self.seeds, progress)
            except StaleRepliesError:
                run = self.work(self.content, self.system, self.seeds, progress)
        return replace(run, reads=dict(reads))

    def compute_here(self, lease: DeviceLease, progress: Progress) -> Run:
        """Compute the run in this process, on the leased device, and report its progress."""
        with lease.used_by(self.system.settings):
            start = time.perf_counter()
            progress(f"{self.label} starting")
            run = self.execute(lease.store, lambda step: progress(f"{self.label} {step}"))
        progress(f"{self.label} computed in {time.perf_counter() - start:.1f} s")
        if self.keep and (untracked := untracked_in(run.reads)):
            progress(f"{self.label} will not be reused, as it used {' and '.join(untracked)}")
        return run


@dataclass(repr=False)
class Planner:
    """Builds each scenario's data, and each system's recipe and run spec, once."""

    suite: Suite
    store: Store
    baseline: EarlierRuns | None = None
    memo: Memo = field(default_factory=Memo)

    def scenario(self, case: Case) -> SuiteScenario:
        """Return the scenario of a case."""
        return self._scenarios[case.scenario]

    def systems(self, case: Case) -> list[SystemPlan]:
        """List the case's system, and then the one that it is compared with, if any."""
        if not case.measure.compares:
            return [case.system]
        plans = self.scenario(case).spec.system_plans()
        return [case.system, *(plan for plan in plans if plan.name == case.system.entry.compare_to)]

    def run_specs(self, case: Case, fixtures: Fixtures) -> list[RunSpec]:
        """Specify the run of each of the case's `systems`."""
        plans = self.systems(case)
        # A mistake in any recipe is found before the data is read.
        for plan in plans:
            self._recipe(case, plan, fixtures)
        return [self._spec(case, plan, fixtures, None) for plan in plans]

    def further_spec(self, case: Case, fixtures: Fixtures) -> RunSpec:
        """Specify the further run of the case's measure."""
        return self._spec(case, case.system, fixtures, case.measure.further)

    def dataset(self, case: Case) -> Dataset[Any]:
        """Read the data of the case's scenario, and refuse it if it cannot be paired with the baseline."""
        return self._paired_data(case)[0]

    def overlap(self, case: Case) -> Overlap | None:
        """Give the test items that the baseline has too, if it was made on other data."""
        return self._paired_data(case)[1]

    def _paired_data(self, case: Case) -> tuple[Dataset[Any], Overlap | None]:
        scenario, options = self.scenario(case), self.suite.options

        def read() -> tuple[Dataset[Any], Overlap | None]:
            store = replace(self.store, revision=(scenario.id, str(scenario.spec.revision)))
            access = Access(store, options.fresh, case.restricted, options.remote_models)
            context = replace(context_of(self.suite), access=access)
            what = f"Reading the data of {scenario.id}"
            with capture_private_output(self.store, what, restricted=case.restricted):
                dataset: Dataset[Any] = scenario.task.prepare(scenario.spec, context)
                overlap = self.baseline.overlap(scenario.id, dataset) if self.baseline else None
            if isinstance(overlap, str):
                raise ScenarioMistakeError(overlap)
            return replace(dataset, notes=(*dataset.notes, overlap.note)) if overlap else dataset, overlap

        return self.memo(("data", scenario.id), read)

    @cached_property
    def _scenarios(self) -> dict[str, SuiteScenario]:
        return {scenario.id: scenario for scenario in self.suite.scenarios}

    def _spec(self, case: Case, plan: SystemPlan, fixtures: Fixtures, further: FurtherRun | None) -> RunSpec:
        """Specify a system's run, or its `further` run, under a key that covers all that it depends on."""
        name = further.name if further else None

        def make() -> RunSpec:
            scenario, recipe = self.scenario(case), self._recipe(case, plan, fixtures)
            task, spec, system, data = scenario.task, scenario.spec, recipe.system, self.dataset(case)
            work = further.run if further else task.run_for(spec, plan) if task.run_for else task.run
            seeds = range(spec.seed, spec.seed + (1 if further else system.seeds))
            task_code = fingerprint(work)
            if keep := recipe.identity is not None and task_code is not None:
                of_task = self.memo(("modules", task.name), lambda: clingate_modules(task))
                modules = of_task | clingate_modules(work, system.factory, dict(system.settings))
                identity: object = (recipe.identity, source_digest_for(RUN_CODE, modules))
            else:
                identity = (self.store.evaluation, scenario.id, plan.name)
            parts = (task.name, name, spec.revision, task_code, data.digest, data.key, seeds, identity)
            key, names = hashlib.sha256(repr(parts).encode()).hexdigest(), (scenario.id, plan.name, name)
            code = recipe.code | users_code(work)
            reads = merged(recipe.named, read_by(code))
            planned = RunSpec(key, keep, *names, case.restricted, work, data.content, system, seeds)
            return replace(planned, judges=_judges(scenario), code=code, reads=reads)

        return self.memo(("spec", case.scenario, plan.name, name), make)

    def _recipe(self, case: Case, plan: SystemPlan, fixtures: Fixtures) -> Recipe:
        scenario = self.scenario(case)

        def build() -> Recipe:
            with recording(self.store):
                fixture = fixtures(scenario, plan)
            if not isinstance(fixture.value, System):
                raise RunFailedError(
                    f"The fixture '{plan.entry.fixture}' returned a {type(fixture.value).__name__}. It must "
                    "return a recipe, such as clingate.classifier(model)."
                )
            with capture_private_output(self.store, f"The system {plan.name}", restricted=case.restricted):
                try:
                    system = fixture.value.configured(plan.settings, plan.entry.seeds)
                except SettingError as error:
                    path = ("sweep", error.setting) if error.setting == plan.swept else (error.setting,)
                    mistake = scenario.document.error(error.message, "systems", plan.key, *path)
                    raise ScenarioMistakeError(mistake) from None
                libraries = [library_digest(name) for name in ("numpy", "pandas", *system.libraries)]
                parts = (system.factory, sorted(system.settings.items()), libraries, fixture.code)
                outside = system.identity and system.identity(system.settings)
                if not system.stored:
                    return Recipe(system, None, frozenset(), {})
                named = named_reads(*parts, store=self.store.root)
                return Recipe(system, fingerprint(*parts, outside), users_code(*parts), named)

        return self.memo(("recipe", scenario.id, plan.name), build)


def _judges(scenario: SuiteScenario) -> tuple[str, ...]:
    judge = scenario.document.content.get("judge") if scenario.task.takes_judge else None
    entries = judge if isinstance(judge, list) else [judge] if judge else []
    return tuple(str(entry.get("model") if isinstance(entry, dict) else entry) for entry in entries)
