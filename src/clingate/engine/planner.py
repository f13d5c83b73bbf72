"""From a case to the orders for its runs. This builds recipes and reads data, and runs no system."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from clingate.core.errors import ClingateError, InputError
from clingate.core.scenario import SettingError, System, SystemPlan
from clingate.engine.baseline import EarlierRuns
from clingate.engine.containment import capture_private_output
from clingate.engine.plan import Case, context_of
from clingate.engine.run_spec import Recipe, RunSpec, run_spec
from clingate.engine.suite import Suite, SuiteScenario
from clingate.measure.task import Dataset, FurtherRun
from clingate.store.code_identity import library_digest
from clingate.store.fingerprint import fingerprint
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


@dataclass(repr=False)
class Planner:
    suite: Suite
    store: Store
    baseline: EarlierRuns | None = None
    once: Memo = field(default_factory=Memo)

    def scenario(self, case: Case) -> SuiteScenario:
        return self._scenarios[case.scenario]

    def systems(self, case: Case) -> list[SystemPlan]:
        """The case's own, then the one that it is compared with, if any."""
        if not case.measure.compares:
            return [case.system]
        plans = self.scenario(case).spec.system_plans()
        return [case.system, *(plan for plan in plans if plan.name == case.system.entry.compare_to)]

    def orders(self, case: Case, fixtures: Fixtures) -> list[RunSpec]:
        """One for each of the case's `systems`."""
        plans = self.systems(case)
        # A mistake in any recipe is found before the data is read.
        for plan in plans:
            self._recipe(case, plan, fixtures)
        return [self._order(case, plan, fixtures, None) for plan in plans]

    def further_order(self, case: Case, fixtures: Fixtures) -> RunSpec:
        return self._order(case, case.system, fixtures, case.measure.further)

    def dataset(self, case: Case) -> Dataset[Any]:
        scenario, options = self.scenario(case), self.suite.options

        def read() -> Dataset[Any]:
            access = Access(self.store, options.fresh, case.restricted, options.remote_models)
            context = replace(context_of(self.suite), access=access)
            with capture_private_output(
                self.store, f"Reading the data of {scenario.id}", restricted=case.restricted
            ):
                dataset: Dataset[Any] = scenario.task.prepare(scenario.spec, context)
            if self.baseline is not None and (refusal := self.baseline.refusal(scenario.id, dataset.digest)):
                raise ScenarioMistakeError(refusal)
            return dataset

        return self.once(("data", scenario.id), read)

    @cached_property
    def _scenarios(self) -> dict[str, SuiteScenario]:
        return {each.id: each for each in self.suite.scenarios}

    def _order(self, case: Case, plan: SystemPlan, fixtures: Fixtures, further: FurtherRun | None) -> RunSpec:
        def make() -> RunSpec:
            parts = (
                self.scenario(case),
                plan,
                self._recipe(case, plan, fixtures),
                self.dataset(case),
                further,
            )
            return run_spec(*parts, restricted=case.restricted, evaluation=self.store.evaluation)

        return self.once(("order", case.scenario, plan.name, further.name if further else None), make)

    def _recipe(self, case: Case, plan: SystemPlan, fixtures: Fixtures) -> Recipe:
        scenario = self.scenario(case)

        def build() -> Recipe:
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
                    raise ScenarioMistakeError(
                        scenario.document.error(error.message, "systems", plan.key, *path)
                    ) from None
                libraries = [library_digest(name) for name in ("numpy", "pandas", *system.libraries)]
                parts = (system.factory, sorted(system.settings.items()), libraries, fixture.code)
                outside = system.identity and system.identity(system.settings)
                return Recipe(system, fingerprint(*parts, outside) if system.stored else None)

        return self.once(("recipe", scenario.id, plan.name), build)
