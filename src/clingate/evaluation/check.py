"""Gating a file of predictions, through the same cases, gates and scorecard as a suite."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from clingate.core.files import file_digest
from clingate.core.scenario import SystemEntry, SystemPlan
from clingate.core.scorecard import DataInfo, ScenarioInfo, Scorecard, SystemInfo
from clingate.core.vocabulary import CHECK_PROFILE, Sensitivity
from clingate.evaluation.assembly import scorecard_of
from clingate.evaluation.plan import Case, named, with_changes
from clingate.evaluation.provenance import provenance
from clingate.evaluation.registry import load_registry
from clingate.evaluation.scores import Score, judged, measure
from clingate.evaluation.suite import THRESHOLDS_FILE, load_rules
from clingate.evaluation.template import shipped_suite
from clingate.evaluation.unused_rules import unused_line
from clingate.tasks import prediction_check
from clingate.tasks.prediction_check import PredictionInputs
from clingate.tasks.task import Evidence

SCENARIO = "tabular_user/predictions"
_SYSTEM = SystemPlan("model", "model", SystemEntry(fixture=""))


def check_predictions(
    inputs: PredictionInputs,
    sensitivity: Sensitivity,
    thresholds: Path | None,
    announce: Callable[[DataInfo], None],
) -> Scorecard:
    """`announce` is told what was read before any metric is computed. Nothing is stored."""
    rules = load_rules(thresholds or shipped_suite() / THRESHOLDS_FILE, load_registry())
    restricted = sensitivity == "restricted"
    runs = prediction_check.read_runs(inputs, restricted=restricted)
    data = DataInfo(
        title=inputs.file.name,
        sensitivity=sensitivity,
        digest=file_digest(inputs.file),
        facts=runs.facts,
        notes=runs.notes,
    )
    announce(data)

    planned = [
        Case(SCENARIO, CHECK_PROFILE, sensitivity, _SYSTEM, each)
        for each in prediction_check.measures(inputs)
    ]
    if runs.baseline is not None:
        # The baseline's predictions for training rows are not known.
        planned = [
            case for case in with_changes(planned) if not (case.is_change and case.dimension == "privacy")
        ]
    cases, system = named(planned), SystemInfo(name=_SYSTEM.name, role="candidate")
    evidence, baseline = (
        Evidence(runs.run, restricted),
        Evidence(runs.baseline, restricted) if runs.baseline else None,
    )
    outcomes = {
        case.id: judged(Score(case, measure(case, evidence, baseline), data, system), rules.thresholds)
        for case in cases
    }

    notices = list(prediction_check.still_locked(inputs))
    if thresholds is not None:
        addresses = [case.subject(cell.slice).address for case in cases for cell in outcomes[case.id].cells]
        unused = (found for found in rules.thresholds.rules() if not any(map(found[2].covers, addresses)))
        notices += [unused_line(rules, *found, of="this check") for found in unused]
    return scorecard_of(
        cases,
        outcomes,
        complete=True,
        profile=CHECK_PROFILE,
        notices=notices,
        baseline=inputs.baseline and inputs.baseline.name,
        provenance=provenance(rules),
        scenarios=[ScenarioInfo(id=SCENARIO, title="A file of predictions", data=data, systems=(system,))],
    )
