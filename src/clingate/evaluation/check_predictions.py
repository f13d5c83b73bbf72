"""The cases of a file of predictions."""

from __future__ import annotations

from collections.abc import Callable

from clingate.core.files import file_digest
from clingate.core.scenario import SystemEntry, SystemPlan
from clingate.core.scorecard import DataInfo
from clingate.core.vocabulary import CHECK_PROFILE, Sensitivity
from clingate.evaluation.check import Check
from clingate.evaluation.plan import Case, with_changes
from clingate.tasks import prediction_check
from clingate.tasks.prediction_check import PredictionInputs

SCENARIO = "tabular_user/predictions"
_SYSTEM = SystemPlan("model", "model", SystemEntry(fixture=""))


def check_predictions(
    inputs: PredictionInputs, sensitivity: Sensitivity, announce: Callable[[DataInfo], None]
) -> Check:
    """`announce` is told what was read before any metric is computed."""
    runs = prediction_check.read_runs(inputs, restricted=sensitivity == "restricted")
    data = DataInfo(
        title=inputs.file.name,
        sensitivity=sensitivity,
        digest=file_digest(inputs.file),
        facts=runs.facts,
        notes=runs.notes,
    )
    announce(data)
    cases = [
        Case(SCENARIO, CHECK_PROFILE, sensitivity, _SYSTEM, each)
        for each in prediction_check.measures(inputs)
    ]
    if runs.baseline is not None:
        # The baseline's predictions for training rows are not known.
        cases = [case for case in with_changes(cases) if not (case.is_change and case.dimension == "privacy")]
    return Check(
        "A file of predictions",
        data,
        cases,
        {_SYSTEM.name: runs.run},
        prediction_check.still_locked(inputs),
        runs.baseline,
        inputs.baseline.name if inputs.baseline else None,
    )
