"""Scoring a model on perturbed copies of its test rows, and what a run records of that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clingate.core.errors import InputError, suggest
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Model
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.perturb import NO_LAB, OF_ONE_LAB, Perturbation, Perturbed, measurement_of, perturb
from clingate.tabular.risk_run import by_id, predict, risk_columns


@dataclass(repr=False)
class Scores:
    """One model's predictions. Those of the test rows are by perturbation, with None for no perturbation."""

    test: dict[str | None, Floats]
    members: Floats | None = None
    refused: dict[str, str] = field(default_factory=dict)


def require_lab(lab: str | None, cohort: Cohort) -> None:
    """Refuse a scenario's `lab` unless it is one of the cohort's measurements."""
    numbers = {measurement_of(feature) for feature in cohort.features if feature.kind != "category"}
    if lab is not None and lab not in numbers:
        raise InputError(f"`lab` names no numeric feature: '{lab}'. {suggest(lab, numbers)}")


def perturbed_copies(
    names: Sequence[Perturbation], test: Cohort, lab: str | None, seed: int
) -> dict[str, Perturbed]:
    """Alter the test rows in each way that applies."""
    return {
        name: perturb(name, test, lab, seed) for name in names if lab is not None or name not in OF_ONE_LAB
    }


def scores_of(kind: OutcomeKind[Any], model: Model, test: Cohort, copies: Mapping[str, Perturbed]) -> Scores:
    """Predict for the test rows as they are, and for each altered copy."""
    scores = Scores({None: predict(kind, model, by_id(test))})
    for name, altered in copies.items() if model.known_rows is None else ():
        try:
            scores.test[name] = predict(kind, model, by_id(test, altered.inputs))
        except (InputError, TypeError, ValueError) as error:
            # A model that cannot take a missing value has failed this case, and no other.
            scores.refused[name] = (
                str(error) if isinstance(error, InputError) else f"It raised {type(error).__name__}."
            )
    return scores


def scored_columns(by_seed: Sequence[Scores], copies: Mapping[str, Perturbed]) -> dict[str, Floats]:
    """Lay out every seed's predictions for the test rows as the columns of a run's table."""
    columns: dict[str, Floats] = {}
    for name in (None, *copies):
        columns |= risk_columns((scores.test.get(name) for scores in by_seed), name)
    return columns


def perturbation_facts(
    scored: Sequence[Scores], test_sets: Sequence[Mapping[str, Perturbed]], lab: str | None
) -> dict[str, Any]:
    """Record what each perturbation did over all the test sets, and why any was refused or not made."""
    refused = {name: reason for scores in scored for name, reason in scores.refused.items()}

    def changed(name: str) -> float:
        rows = np.array([len(copies[name].inputs) for copies in test_sets])
        return float(rows / rows.sum() @ [copies[name].changed for copies in test_sets])

    applied = {
        name: {"changed": changed(name), "description": altered.description, "refused": refused.get(name)}
        for name, altered in test_sets[0].items()
        if name in refused or name in scored[0].test
    }
    return {
        "perturbations": applied,
        "not_perturbed": dict.fromkeys(OF_ONE_LAB if lab is None else (), NO_LAB),
    }
