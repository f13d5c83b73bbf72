"""Gating a user's files, through the same cases, gates and scorecard as a suite. Nothing is stored."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clingate.core.run import Run
from clingate.core.scorecard import DataInfo, ScenarioInfo, Scorecard, SystemInfo
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.evaluation.assembly import scorecard_of
from clingate.evaluation.plan import Case, controls_of, named
from clingate.evaluation.provenance import provenance
from clingate.evaluation.registry import load_registry
from clingate.evaluation.scores import Outcome, Score, judged, measure
from clingate.evaluation.suite import THRESHOLDS_FILE, Rules, load_rules
from clingate.evaluation.template import shipped_suite
from clingate.evaluation.unused_rules import unused_line
from clingate.tasks.task import Evidence


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """What was made of the files. `runs` has the run of each case's system, by name."""

    title: str
    data: DataInfo
    cases: Sequence[Case]
    runs: Mapping[str, Run]
    notices: Iterable[str] = ()
    baseline: Run | None = None
    baseline_name: str | None = None
    problems: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class CheckRules:
    """`own` rules are the user's, and any that matches no cell is pointed out."""

    rules: Rules
    own: bool

    @classmethod
    def of(cls, thresholds: Path | None) -> CheckRules:
        return cls(
            load_rules(thresholds or shipped_suite() / THRESHOLDS_FILE, load_registry()), bool(thresholds)
        )

    def gates(self, case: Case) -> bool:
        return self.rules.thresholds.gate_for(case.subject().address) is not None

    def scorecard(self, check: Check) -> Scorecard:
        cases, thresholds = named(check.cases), self.rules.thresholds
        systems = {
            plan.name: SystemInfo(name=plan.name, role=plan.entry.role, notes=check.runs[plan.name].notes)
            for plan in (case.system for case in cases)
        }

        def score(case: Case) -> Score:
            evidence = Evidence(check.runs[case.system.name], case.restricted)
            baseline = Evidence(check.baseline, case.restricted) if check.baseline else None
            controls = {each.system.name: score(each) for each in controls_of(case, cases)}
            return Score(
                case, measure(case, evidence, baseline), check.data, systems[case.system.name], controls
            )

        outcomes = {case.id: _without_blocking_controls(judged(score(case), thresholds)) for case in cases}
        notices = list(check.notices)
        if self.own:
            addresses = [
                case.subject(cell.slice).address for case in cases for cell in outcomes[case.id].cells
            ]
            unused = (found for found in thresholds.rules() if not any(map(found[2].covers, addresses)))
            notices += [unused_line(self.rules, *found, of="this check") for found in unused]
        return scorecard_of(
            cases,
            outcomes,
            problems=check.problems,
            complete=True,
            profile=CHECK_PROFILE,
            notices=notices,
            baseline=check.baseline_name,
            provenance=provenance(self.rules),
            scenarios=[
                ScenarioInfo(
                    id=cases[0].scenario, title=check.title, data=check.data, systems=(*systems.values(),)
                )
            ],
        )


def _without_blocking_controls(outcome: Outcome) -> Outcome:
    """A user can neither mend nor waive a check's control. A miss blocks through the cells that need it."""
    reported = {"blocking": False, "verdict": "reported"}
    cells = [cell.model_copy(update=reported) if cell.control == "missed" else cell for cell in outcome.cells]
    return outcome.model_copy(update={"cells": tuple(cells)})
