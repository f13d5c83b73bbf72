"""Evaluating checks of a user's files in this process, with the engine that pytest uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from clingate.core.errors import InputError, option
from clingate.core.local_paths import without_paths
from clingate.core.run import Run
from clingate.core.scenario import NAME, SystemPlan
from clingate.core.scorecard import Scorecard
from clingate.core.vocabulary import CHECK_PROFILE, Profile, Sensitivity
from clingate.core.yaml_file import YamlFile
from clingate.engine.assembly import suite_scorecard
from clingate.engine.baseline import Baseline
from clingate.engine.options import Options, shipped_thresholds
from clingate.engine.plan import Case, every_case, plan
from clingate.engine.planner import Fixture
from clingate.engine.registry import load_registry
from clingate.engine.rule_checks import refuse_idle_rules
from clingate.engine.runner import Runner
from clingate.engine.scores import CaseResult, Score, judged
from clingate.engine.suite import Rules, Suite, SuiteScenario, load_rules
from clingate.measure.metric import Metric
from clingate.measure.pairing import Overlap
from clingate.measure.task import Check, CheckScenario, Dataset
from clingate.report.output import write_reports
from clingate.store.containment import safe_errors
from clingate.store.runs import Store

# Is told of each case as it starts: its metric, how many have ended, and how many there are.
CaseProgress = Callable[[str, int, int], None]


def run_check(
    read: Callable[[], Check],
    sensitivity: Sensitivity,
    thresholds: Path | None,
    out: Path | None,
    *,
    strict: bool,
    name: str | None = None,
    intended_use: str = "",
    progress: CaseProgress | None = None,
) -> Scorecard:
    """Evaluate the check that `read` states, and write its reports if there is an `out`."""
    with safe_errors(Store(), "The check", restricted=sensitivity == "restricted"):
        rules = check_rules(thresholds, strict=strict)
        if name is not None and not NAME.fullmatch(name):
            raise InputError(
                f"{option('--name')} may have only letters, digits, _ and -, and cannot start with -."
            )
        check = replace(read(), intended_use=intended_use)
        check = check if name is None else _named(check, name)
        scorecard = without_paths(evaluate_checks([check], rules, progress=progress))
        if out is not None:
            write_reports(scorecard, out)
    return scorecard


def _named(check: Check, name: str) -> Check:
    """Rename a check's one candidate."""
    old, *rivals = (system for system, (entry, _) in check.systems.items() if entry.role == "candidate")
    if rivals:
        raise InputError(f"{option('--name')} names one system. Several are each named by their column.")
    if name != old and name in check.systems:
        raise InputError(f"{option('--name')} cannot be '{name}', which names one of the check's controls.")
    return replace(
        check,
        systems={name if system == old else system: stated for system, stated in check.systems.items()},
        baseline={name if system == old else system: run for system, run in check.baseline.items()},
    )


def check_rules(
    thresholds: Path | None, more_metrics: Iterable[Metric] = (), *, strict: bool = False
) -> Rules:
    """Read a user's thresholds, or else the shipped ones. They may also name `more_metrics`."""
    if thresholds is None:
        return Rules(*shipped_thresholds(), shipped=True)
    rules = load_rules(thresholds, load_registry(), more_metrics)
    return rules.without_waivers() if strict else rules


def evaluate_checks(
    checks: Sequence[Check], rules: Rules, kept: Baseline | None = None, progress: CaseProgress | None = None
) -> Scorecard:
    """Evaluate checks into one scorecard. A case that fails raises, as the files are then unfit.

    Checks with one id must be of the same data. The rules are compared with those of `kept`.
    """
    suite = suite_of_checks(checks, rules)
    recipes = {(check.id, name): recipe for check in checks for name, (_, recipe) in check.systems.items()}
    earlier = {(check.id, name): run for check in checks for name, run in check.baseline.items()}
    positions = {system: position for position, system in enumerate(recipes)}

    def fixtures(scenario: SuiteScenario, system: SystemPlan) -> Fixture:
        return Fixture(recipes[scenario.id, system.name])

    possible = every_case(suite)
    refuse_idle_rules(suite, possible, {})
    cases = [case for case in plan(suite) if not _is_ungated_control(case, rules)]
    cases.sort(key=lambda case: positions[case.scenario, case.system.name])
    runner = Runner(suite, cases, Store(transient=True), lambda _step: None, GivenRuns(earlier))
    results: dict[str, CaseResult] = {}
    for case in cases:
        if progress is not None:
            progress(case.metric.name, len(results), len(cases))
        results[case.id] = _judged(runner.score(case, fixtures), rules)
    refuse_idle_rules(suite, possible, results)
    problems = [problem for check in checks for problem in check.problems]
    scorecard = suite_scorecard(suite, cases, results, selection=(), problems=problems, baseline=kept)

    refused = {(check.id, name) for check in checks if check.problems for name in check.systems}
    decided = [
        ruling.model_copy(update={"decision": "blocked"})
        if (ruling.scenario, ruling.system) in refused
        else ruling
        for ruling in scorecard.decisions
    ]
    partial = {(check.id, name) for check in checks if check.narrowed for name in check.systems}
    known = (
        d for d in decided if not (d.decision.startswith("passes") and (d.scenario, d.system) in partial)
    )
    narrowed = tuple(dict.fromkeys(check.narrowed for check in checks if check.narrowed))
    blocked = {ruling.scenario for ruling in decided if ruling.decision == "blocked"}
    notices = dict.fromkeys(
        notice
        for check in checks
        for notice in (*check.notices, *(check.if_blocked if check.id in blocked else ()))
    )
    return scorecard.model_copy(
        update={
            "decisions": tuple(known),
            "complete": not narrowed,
            "selection": narrowed,
            "notices": (*notices, *scorecard.notices),
            "baseline": suite.options.baseline,
        }
    )


def suite_of_checks(checks: Sequence[Check], rules: Rules) -> Suite:
    """State checks as a suite, whose cases can then be planned."""
    merged: dict[str, Check] = {}
    for check in checks:
        first = merged.get(check.id, check)
        merged[check.id] = replace(first, systems={**first.systems, **check.systems})
    options = Options(
        profile=cast(Profile, CHECK_PROFILE),
        baseline=checks[0].baseline_name,
        worse=checks[0].worse,
        intended_use=" ".join(checks[0].intended_use.split()),
    )
    scenarios = tuple(_scenario_of(check, options.profile) for check in merged.values())
    return Suite(Path(), options, load_registry(), scenarios, rules)


def _scenario_of(check: Check, profile: Profile) -> SuiteScenario:
    # Not validated: a YAML file can have neither this profile nor the names that other tools give models.
    spec = CheckScenario.model_construct(
        task=check.task.name,
        title=check.title,
        risk_factors=check.risk_factors,
        data={profile: check},
        systems={name: entry for name, (entry, _) in check.systems.items()},
    )
    return SuiteScenario(check.id, spec, check.task, YamlFile(check.id))


def _is_ungated_control(case: Case, rules: Rules) -> bool:
    """Tell whether a case is that of a control which has no gate to fail, and so cannot be caught."""
    return case.catches and rules.thresholds.gate_for(case.subject().address) is None


def _judged(score: Score, rules: Rules) -> CaseResult:
    """Apply the gates to a score."""
    result = judged(score, rules.thresholds)
    # A user can neither mend nor waive a missed control, so it is only reported. Its attack's cells block.
    reported = {"blocking": False, "verdict": "reported"}
    cells = [cell.model_copy(update=reported) if cell.control == "missed" else cell for cell in result.cells]
    return result.model_copy(update={"cells": tuple(cells)})


@dataclass(frozen=True, repr=False, eq=False)
class GivenRuns:
    """A baseline by scenario and system, which a check without a `pairing` has paired itself."""

    earlier: Mapping[tuple[str, str], Run]

    def overlap(self, scenario: str, dataset: Dataset[Any]) -> Overlap | str | None:
        run = next((run for (check, _), run in self.earlier.items() if check == scenario), None)
        return dataset.pairing(run, "") if dataset.pairing and run else None

    def runs(self, scenario: str, systems: Sequence[str]) -> list[Run]:
        return [self.earlier[scenario, system] for system in systems]

    def further_run(self, scenario: str, system: str, name: str) -> None:
        return None
