"""Scoring cases: each scenario's data is read once, and each system's run computed once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from clingate.core.about import warnings_in
from clingate.core.errors import ClingateError
from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan
from clingate.core.scorecard import DataInfo, SystemInfo, cell_name
from clingate.engine.baseline import EarlierRuns
from clingate.engine.containment import capture_private_output
from clingate.engine.plan import Case, controls_of, prerequisites_of
from clingate.engine.planner import Fixtures, Planner, ScenarioMistakeError
from clingate.engine.run_spec import RunSpec
from clingate.engine.scores import Measurement, Score, find_score, keep_score, measure, score_key
from clingate.engine.suite import Suite
from clingate.llm.spec import DeviceLease
from clingate.measure.task import Dataset, Evidence, Progress
from clingate.store.fingerprint import fingerprint
from clingate.store.runs import Store


@dataclass(frozen=True, repr=False, eq=False)
class Scoring:
    """All that a case's measurement needs. It has a `key` if the result may be kept."""

    case: Case
    evidence: Evidence
    old: Evidence | None
    key: str | None


@dataclass(repr=False)
class Runner:
    """A run that the store lacks is computed `elsewhere` if it can be, or else in this process."""

    suite: Suite
    cases: Sequence[Case]
    store: Store
    progress: Progress
    baseline: EarlierRuns | None = None
    elsewhere: Callable[[RunSpec], Run | None] | None = None

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.suite, self.store, self.baseline)

    @cached_property
    def place(self) -> DeviceLease:
        return DeviceLease(self.store)

    def score(self, case: Case, fixtures: Fixtures) -> Score:
        """Raises only ClingateError, whose message is safe to share."""
        score = self._score(case, fixtures)
        if all(estimate.value is None for estimate in score.estimates.values()):
            return score
        controls = {
            cell_name(each.system.name, None, each.measure.slice): self._control(each, fixtures)
            for each in self.controls_of(case)
        }
        prerequisites = tuple(
            self._score(each, fixtures) for each in prerequisites_of(case, self._by_scenario[case.scenario])
        )
        return replace(score, controls=controls, prerequisites=prerequisites)

    def scoring(self, case: Case, fixtures: Fixtures) -> Scoring:
        """This computes the case's runs, if the store lacks them."""
        planner = self.planner
        scenario, orders = planner.scenario(case), planner.orders(case, fixtures)
        runs = [self.run(order) for order in orders]
        evidence, further = Evidence(runs[0], case.restricted, *runs[1:]), case.measure.further
        if further is not None and further.applies(runs[0]):
            evidence = replace(evidence, further=self.run(planner.further_order(case, fixtures)))
        old = self._old_evidence(case, planner.systems(case))

        code = planner.once(
            ("code", scenario.id), lambda: fingerprint(scenario.task, self.suite.registry.own_metrics)
        )
        sides = filter(None, (evidence, old))
        origins = [run and run.origin for side in sides for run in (side.run, side.comparison, side.further)]
        # A system's settings are in its run's key; leaving them out here spares the other systems' scores.
        spec = repr([pair for pair in scenario.spec if pair[0] != "systems"])
        inputs = (case.subject().address, case.measure.by, case.restricted, case.system, origins, spec, code)
        keep = code and orders[0].system.stored and case.measure.cached
        return Scoring(case, evidence, old, score_key(inputs) if keep else None)

    def controls_of(self, case: Case) -> list[Case]:
        return controls_of(case, self._by_scenario[case.scenario])

    def run(self, order: RunSpec, compute: Callable[[], Run] | None = None) -> Run:
        def default() -> Run:
            return (self.elsewhere and self.elsewhere(order)) or order.compute_here(self.place, self.progress)

        def stored() -> Run:
            fresh, work = self.suite.options.fresh, compute or default
            return self.store.run(
                order.key, work, fresh=fresh, keep=order.keep, before_waiting=self.place.release
            )

        return self.planner.once(("run", order.key), stored)

    def is_stored(self, order: RunSpec) -> bool:
        """A failure in this evaluation counts, as it will not be tried again."""
        known = ("run", order.key) in self.planner.once
        return known or self.store.has(order.key, fresh=self.suite.options.fresh)

    @cached_property
    def _by_scenario(self) -> dict[str, list[Case]]:
        found = defaultdict(list)
        for case in self.cases:
            found[case.scenario].append(case)
        return found

    def _control(self, case: Case, fixtures: Fixtures) -> Score | None:
        try:
            return self.planner.once(("control", case.id), partial(self._score, case, fixtures))
        except ScenarioMistakeError:
            raise
        except ClingateError:
            return None

    def _score(self, case: Case, fixtures: Fixtures) -> Score:
        scoring, system = self.scoring(case, fixtures), self.planner.orders(case, fixtures)[0].system
        data = _data_info(case, self.planner.dataset(case))
        return Score(case, self._measured(scoring), data, _system_info(case, system, scoring.evidence))

    def _measured(self, scoring: Scoring) -> Measurement:
        case, key = scoring.case, scoring.key
        if key is not None and (kept := find_score(self.store, key)) is not None:
            return kept
        with capture_private_output(self.store, f"The metric {case.metric.name}", restricted=case.restricted):
            found = measure(case, scoring.evidence, scoring.old)
        return found if key is None else keep_score(self.store, key, found.model_dump_json())

    def _old_evidence(self, case: Case, plans: Sequence[SystemPlan]) -> Evidence | None:
        baseline, further = self.baseline, case.measure.further
        if baseline is None or not case.is_change:
            return None
        runs = baseline.runs(case.scenario, [plan.name for plan in plans])
        if runs is None:
            return None
        kept = baseline.further_run(case.scenario, case.system.name, further.name) if further else None
        return replace(Evidence(runs[0], case.restricted, *runs[1:]), further=kept)


def _data_info(case: Case, dataset: Dataset[Any]) -> DataInfo:
    shown = ("title", "digest", "credit", "facts", "notes", "origin", "external_sites")
    described = {name: getattr(dataset, name) for name in shown}
    return DataInfo(sensitivity=case.sensitivity, warnings=warnings_in(dataset.notes), **described)


def _system_info(case: Case, system: System, evidence: Evidence) -> SystemInfo:
    plan, run, further, more = case.system, evidence.run, case.measure.further, evidence.further
    # Only numbers and what the scenario file says: a fixture's own text or objects could hold data.
    shown = {
        name: f"{value:g}" if isinstance(value, float) else str(value)
        for name, value in system.settings.items()
        if name in plan.settings or type(value) in (int, float)
    }
    notes = (*run.notes, *(more.notes if more else ()))
    return SystemInfo(
        name=plan.name,
        role=plan.entry.role,
        fixture=plan.entry.fixture,
        settings=shown,
        seeds=run.seeds,
        device=run.device,
        run=run.origin.key,
        further_runs={further.name: more.origin.key} if further and more else {},
        computed=run.origin.computed,
        guarantee=run.guarantee,
        notes=notes,
        warnings=warnings_in(notes),
    )
