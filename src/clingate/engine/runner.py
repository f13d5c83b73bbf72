"""Scoring cases: each scenario's data is read once, and each system's run computed once."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

from clingate.core.about import warnings_in
from clingate.core.errors import ClingateError
from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan
from clingate.core.scorecard import DataInfo, SystemInfo, cell_name
from clingate.engine import scores
from clingate.engine.baseline import EarlierRuns
from clingate.engine.labels import reviewed, wants_review
from clingate.engine.plan import Case, controls_of, is_requested, prerequisites_of
from clingate.engine.planner import Fixtures, Planner, RunSpec, ScenarioMistakeError
from clingate.engine.scores import Measurement, Score
from clingate.engine.suite import Suite
from clingate.engine.upgrade import warnings_by_prose
from clingate.engine.worse import worse_items, worse_table, write_worse
from clingate.llm.spec import DeviceLease
from clingate.measure.pairing import Overlap
from clingate.measure.task import UNSLICED, Dataset, Evidence, Progress
from clingate.privacy.accounting import LEAST_BUDGET
from clingate.store.containment import capture_private_output
from clingate.store.fingerprint import named_reads, users_code
from clingate.store.reads import Reads
from clingate.store.recording import Code, recording
from clingate.store.runs import Store


@dataclass(frozen=True, repr=False, eq=False)
class Scoring:
    """All that a case's measurement needs. It has a `key` if the result may be kept.

    One that is `uncounted` is of part of the test items, whose number could give a small count of the rest.
    """

    case: Case
    evidence: Evidence
    old: Evidence | None
    key: str | None
    code: frozenset[Code] = frozenset()
    named: Reads = field(default_factory=dict)
    uncounted: bool = False

    def measured(self, store: Store) -> Measurement:
        """Compute the measurement, with a record of what the user's metric read for it."""
        with recording(store, self.code, self.named) as reads:
            measurement = scores.measure(self.case, self.evidence, self.old)
        parts = measurement.estimates.items()
        estimates = {name: part.uncounted() if self.uncounted else part for name, part in parts}
        return measurement.model_copy(update={"reads": dict(reads), "estimates": estimates})


@dataclass(repr=False)
class Runner:
    """Scores cases. A run that the store lacks is computed `elsewhere` if it can be, or else here."""

    suite: Suite
    cases: Sequence[Case]
    store: Store
    progress: Progress
    baseline: EarlierRuns | None = None
    elsewhere: Callable[[RunSpec], Run | None] | None = None
    _narrow_runs: dict[tuple[Overlap, Run], Run] = field(default_factory=dict)

    @cached_property
    def planner(self) -> Planner:
        """The planner of the cases' runs, which remembers what it has built."""
        return Planner(self.suite, self.store, self.baseline)

    @cached_property
    def lease(self) -> DeviceLease:
        """This process's hold on its device, and on the model that is loaded there."""
        return DeviceLease(self.store)

    def score(self, case: Case, fixtures: Fixtures) -> Score:
        """Score a case, its controls and its prerequisites. It raises only ClingateError, which is safe."""
        score = self._score(case, fixtures)
        if all(estimate.is_blank for estimate in score.estimates.values()):
            return score
        controls = {
            cell_name(other.system.name, None, other.measure.slice): self._control(other, fixtures)
            for other in self.controls_of(case)
        }
        needed = prerequisites_of(case, self._by_scenario[case.scenario])
        prerequisites = tuple(self._score(other, fixtures) for other in needed)
        return replace(score, controls=controls, prerequisites=prerequisites)

    def scoring(self, case: Case, fixtures: Fixtures) -> Scoring:
        """Gather the evidence for a case, computing the runs that the store lacks."""
        planner = self.planner
        scenario, specs = planner.scenario(case), planner.run_specs(case, fixtures)
        runs = [self.run(spec) for spec in specs]
        if by_people := wants_review(case, scenario.task, self.suite.options):
            runs[0] = planner.memo(
                ("reviewed", scenario.id, case.system.name), partial(self._reviewed, case, runs[0])
            )
        evidence, further = Evidence(runs[0], case.restricted, *runs[1:]), case.measure.further
        if further is not None and further.applies(runs[0]):
            evidence = replace(evidence, further=self.run(planner.further_spec(case, fixtures)))
        old, uncounted = self._old_evidence(case, planner.systems(case)), False
        if old is not None and (overlap := planner.overlap(case)) is not None:
            if not (case.measure.attack or further):
                evidence, old = self._narrowed(evidence, overlap), self._narrowed(old, overlap)
                uncounted = case.restricted and overlap.added_share > 0
            elif not _same_rows(evidence.run, old.run):
                # An attack also scores the training rows, and a further run cannot be narrowed.
                case = replace(case, measure=replace(case.measure, change=None))

        if by_people or not (specs[0].system.stored and case.measure.cached):
            return Scoring(case, evidence, old, None, uncounted=uncounted)
        own_metrics = self.suite.registry.own_metrics
        code = planner.memo(("code", scenario.id), lambda: scores.scoring_code(scenario.task, own_metrics))
        sides = filter(None, (evidence, old))
        origins = [run and run.origin for side in sides for run in (side.run, side.comparison, side.further)]
        # A system's settings are in its run's key; leaving them out here spares the other systems' scores.
        settings = planner.memo(
            ("settings", scenario.id), lambda: repr([pair for pair in scenario.spec if pair[0] != "systems"])
        )
        address = case.subject().address
        inputs = (address, case.measure.by, case.restricted, case.system, origins, settings, code)
        if not code:
            return Scoring(case, evidence, old, None, uncounted=uncounted)
        own = (scenario.task if scenario.task.name in self.suite.registry.own_tasks else None, own_metrics)
        behind = planner.memo(
            ("behind", scenario.id), lambda: (users_code(own), named_reads(own, store=self.store.root))
        )
        return Scoring(case, evidence, old, scores.score_key(inputs), *behind, uncounted)

    def controls_of(self, case: Case) -> list[Case]:
        """Find the cases that show whether the attack behind this one can find a leak."""
        return controls_of(case, self._by_scenario[case.scenario])

    def run(self, spec: RunSpec, compute: Callable[[], Run] | None = None) -> Run:
        """Return a run from the store, or else compute and store it, by `compute` if that is given."""

        def default() -> Run:
            return (self.elsewhere and self.elsewhere(spec)) or spec.compute_here(self.lease, self.progress)

        def stored() -> Run:
            fresh, work = self.suite.options.fresh, compute or default
            return self.store.run(
                spec.key, work, fresh=fresh, keep=spec.keep, before_waiting=self.lease.release
            )

        return self.planner.memo(("run", spec.key), stored)

    def is_stored(self, spec: RunSpec) -> bool:
        """Tell whether a run needs no computing. One that has failed counts, as it is not tried again."""
        known = ("run", spec.key) in self.planner.memo
        return known or self.store.has(spec.key, fresh=self.suite.options.fresh)

    @cached_property
    def _by_scenario(self) -> dict[str, list[Case]]:
        cases_of = defaultdict(list)
        for case in self.cases:
            cases_of[case.scenario].append(case)
        return cases_of

    def _reviewed(self, case: Case, run: Run) -> Run:
        task, content = self.planner.scenario(case).task, self.planner.dataset(case).content
        with capture_private_output(self.store, "The review", restricted=case.restricted):
            return reviewed(case, task, content, run, self.suite.options)

    def _control(self, case: Case, fixtures: Fixtures) -> Score | None:
        try:
            return self.planner.memo(("control", case.id), partial(self._score, case, fixtures))
        except ScenarioMistakeError:
            raise
        except ClingateError:
            return None

    def _score(self, case: Case, fixtures: Fixtures) -> Score:
        scoring, system = self.scoring(case, fixtures), self.planner.run_specs(case, fixtures)[0].system
        data = self.planner.memo(
            ("about", case.scenario), lambda: _data_info(case, self.planner.dataset(case))
        )
        described = _system_info(case, system, scoring.evidence, self.store)
        if self.planner.scenario(case).task.name in self.suite.registry.own_tasks:
            data = data.model_copy(update={"warnings": warnings_by_prose(data.notes)})
            described = described.model_copy(update={"warnings": warnings_by_prose(described.notes)})
        measurement = self._measured(scoring)
        if (
            case.metric.kind == "budget"
            and scoring.evidence.run.guarantee is None
            and (why := self._owed(case))
        ):
            breach = Estimate(breach=f"{why}, and the system gives no guarantee of differential privacy.")
            measurement = Measurement(estimates={UNSLICED: breach})
        if of_data := self.planner.dataset(case).exhibits:
            owned = (exhibit.model_copy(update={"scenario": case.scenario}) for exhibit in of_data)
            measurement = measurement.model_copy(update={"exhibits": (*measurement.exhibits, *owned)})
        return Score(case, self._with_worse_items(scoring, measurement), data, described)

    def _with_worse_items(self, scoring: Scoring, measurement: Measurement) -> Measurement:
        """List the items that got worse: in the user's private file, and for open data in the report."""
        case, place = scoring.case, self.suite.options.worse
        if scoring.old is None or case.measure.item_scores is None or (case.restricted and place is None):
            return measurement
        with capture_private_output(self.store, "Listing the items", restricted=case.restricted):
            rows = worse_items(case, scoring.evidence, scoring.old)
            if place is not None:
                write_worse(case, rows, place)
        shown = () if case.restricted else (worse_table(case, rows),)
        return measurement.model_copy(update={"exhibits": (*measurement.exhibits, *shown)})

    def _owed(self, case: Case) -> str:
        """Say why a candidate must have a privacy guarantee, if it must."""
        if case.system.entry.role != "candidate":
            return ""
        asked = case.system.settings.get("epsilon")
        if isinstance(asked, int | float) and LEAST_BUDGET <= asked < math.inf:
            return f"The scenario asks for an epsilon of {asked:g}"
        earlier = self.baseline and self.baseline.runs(case.scenario, [case.system.name])
        kept = earlier[0].guarantee if earlier else None
        return f"The baseline had an epsilon of {kept.epsilon:.3g}" if kept else ""

    def _measured(self, scoring: Scoring) -> Measurement:
        case, key = scoring.case, scoring.key
        if key is not None and (kept := scores.find_score(self.store, key)) is not None:
            return kept
        what = f"The metric {case.metric.name}"
        try:
            with capture_private_output(self.store, what, restricted=case.restricted):
                measurement = scoring.measured(self.store)
        except ClingateError as error:
            if case.measure.gating != "explicit" or is_requested(case, self.suite.rules.thresholds):
                raise
            # A user's metric may not be written for slices. That must block only where they are gated.
            return Measurement(estimates={UNSLICED: undefined(str(error))})
        if key is None:
            return measurement
        return scores.keep_score(self.store, key, measurement.model_dump_json())

    def _old_evidence(self, case: Case, plans: Sequence[SystemPlan]) -> Evidence | None:
        baseline, further = self.baseline, case.measure.further
        if baseline is None or not case.is_change:
            return None
        runs = baseline.runs(case.scenario, [plan.name for plan in plans])
        if runs is None:
            return None
        kept = baseline.further_run(case.scenario, case.system.name, further.name) if further else None
        return replace(Evidence(runs[0], case.restricted, *runs[1:]), further=kept)

    def _narrowed(self, evidence: Evidence, overlap: Overlap) -> Evidence:
        """Keep the common items. Each run is narrowed once, so that its metrics share their resamples."""

        def narrow(run: Run) -> Run:
            if (overlap, run) not in self._narrow_runs:
                self._narrow_runs[overlap, run] = overlap.narrow(run)
            return self._narrow_runs[overlap, run]

        comparison = evidence.comparison and narrow(evidence.comparison)
        return replace(evidence, run=narrow(evidence.run), comparison=comparison)


def _same_rows(run: Run, old: Run) -> bool:
    return "id" in run.table and run.table["id"].tolist() == old.table["id"].tolist()


def _data_info(case: Case, dataset: Dataset[Any]) -> DataInfo:
    shown = ("title", "digest", "credit", "facts", "notes", "origin", "external_sites")
    described = {name: getattr(dataset, name) for name in shown}
    return DataInfo(sensitivity=case.sensitivity, warnings=warnings_in(dataset.notes), **described)


def _system_info(case: Case, system: System, evidence: Evidence, store: Store) -> SystemInfo:
    plan, run, further, further_run = case.system, evidence.run, case.measure.further, evidence.further
    # Only numbers and what the scenario file says: a fixture's own text or objects could hold data.
    shown = {
        name: f"{value:g}" if isinstance(value, float) else str(value)
        for name, value in system.settings.items()
        if name in plan.settings or type(value) in (int, float)
    }
    notes = (*run.notes, *(further_run.notes if further_run else ()))
    origins = [] if store.transient else [each.origin for each in (run, further_run) if each]
    return SystemInfo(
        name=plan.name,
        role=plan.entry.role,
        fixture=plan.entry.fixture,
        expected=case.expected,
        settings=shown,
        seeds=run.seeds,
        device=run.device,
        run=run.origin.key,
        further_runs={further.name: further_run.origin.key} if further and further_run else {},
        computed=run.origin.computed,
        reused={origin.key: origin.evaluation != store.evaluation for origin in origins},
        guarantee=run.guarantee,
        notes=notes,
        warnings=warnings_in(notes),
    )


@dataclass(frozen=True, repr=False)
class RunStatus:
    """Whether a run that some case needs is stored."""

    spec: RunSpec
    state: Literal["stored", "to compute", "to compute, if it applies"]


def run_statuses(runner: Runner, case: Case, fixtures: Fixtures) -> Iterator[RunStatus]:
    """Yield the status of the runs of a case and its controls. It computes none."""
    for needed in (case, *runner.controls_of(case)):
        specs, further = runner.planner.run_specs(needed, fixtures), needed.measure.further
        yield from (_status(runner, spec) for spec in specs)
        if further is None:
            continue
        status = _status(runner, runner.planner.further_spec(needed, fixtures))
        if not runner.is_stored(specs[0]):
            yield status if status.state == "stored" else replace(status, state="to compute, if it applies")
        elif further.applies(runner.run(specs[0])):
            yield status


def _status(runner: Runner, spec: RunSpec) -> RunStatus:
    return RunStatus(spec, "stored" if runner.is_stored(spec) else "to compute")
