"""The `risk_prediction` task: train on some patients of a cohort, and predict an event for the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from clingate.core.errors import InputError, suggest
from clingate.core.record import config_error
from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan, for_each_profile
from clingate.core.vocabulary import Profile
from clingate.measure import wrappers
from clingate.measure.predictions import AUROC
from clingate.measure.task import Context, Dataset, Measure, Progress, Task
from clingate.stats.bootstrap import Floats
from clingate.tabular import risk_measures
from clingate.tabular.cohort import Cohort, held_out, limited, table_digest
from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import (
    CohortScenario,
    cohort_sensitivity,
    cutoff_of,
    drift_warning,
    size_of,
    source_of,
)
from clingate.tabular.models.model import Model, first_rows
from clingate.tabular.perturb import PERTURBATIONS, Perturbation, measurement_of, perturb, strongest_lab
from clingate.tabular.prediction import metrics
from clingate.tabular.risk_run import Trainings, by_id, predictions_at, risk_column, risk_rows, risks

# The sizes that a scenario may ask for, besides 0.
_SIZES = {"shadow_models": range(4, 1025, 2), "canaries": range(100, 20_001)}


class RiskScenario(CohortScenario):
    # A ready-made model needs no training rows.
    test_fraction: float = Field(default=0.4, gt=0, le=1)
    cutoff: float | None = Field(default=None, gt=0, lt=1)
    perturbations: tuple[Perturbation, ...] = PERTURBATIONS
    lab: str | None = None
    shadow_models: dict[Profile, int] = {}
    canaries: dict[Profile, int] = {}

    @field_validator(*_SIZES, mode="before")
    @classmethod
    def _sizes_by_profile(cls, given: Any, info: ValidationInfo) -> Any:
        sizes = for_each_profile(given)
        allowed = _SIZES[str(info.field_name)]
        if not all(type(size) is int and (size == 0 or size in allowed) for size in sizes.values()):
            number = "an even number" if allowed.step == 2 else "a number"
            raise config_error(
                f"Give 0 or {number} from {allowed[0]} to {allowed[-1]}, or one for each profile."
            )
        return sizes


@dataclass(frozen=True, repr=False, eq=False)
class _Split:
    train: Cohort
    test: Cohort
    scenario: RiskScenario

    @property
    def threads(self) -> int:
        return self.scenario.threads


@dataclass(repr=False)
class _Scores:
    """One model's risks. Those of the test rows are by perturbation, with None for the rows as they are."""

    test: dict[str | None, Floats]
    members: Floats | None = None
    refused: dict[str, str] = field(default_factory=dict)


def _measures(scenario: RiskScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    read, data, other = (
        predictions_at(scenario.cutoff),
        scenario.data[context.profile],
        system.entry.compare_to,
    )
    groups, perturbations = list(dict.fromkeys(scenario.groups)), list(dict.fromkeys(scenario.perturbations))
    sites = isinstance(data, OwnTable) and data.site is not None
    yield from risk_measures.overall(read, context.metrics)
    if other is not None:
        yield wrappers.versus(AUROC, read, other)
    yield from (wrappers.drop(AUROC, read, name) for name in perturbations)
    if sites:
        yield from risk_measures.by_site(read)
    yield from risk_measures.by_groups(read, groups)
    yield from risk_measures.breakdowns(
        read, context.metrics, groups=groups, sites=sites, perturbations=perturbations, compare_to=other
    )
    yield risk_measures.budget()
    yield metrics.audit(scenario.canaries.get(context.profile, 0))
    yield from risk_measures.membership()
    yield from metrics.shadow_attacks(scenario.shadow_models.get(context.profile, 0), groups)
    yield from risk_measures.costs()


def _prepare(scenario: RiskScenario, context: Context) -> Dataset[_Split]:
    source = source_of(scenario.data[context.profile], scenario.groups, context.root)
    cohort, restricted = source.load(), source.sensitivity == "restricted"
    numbers = {measurement_of(feature) for feature in cohort.features if feature.kind != "category"}
    if scenario.lab is not None and scenario.lab not in numbers:
        raise InputError(
            f"`lab` names no numeric feature: '{scenario.lab}'. {suggest(scenario.lab, numbers)}"
        )
    in_test = held_out(cohort, scenario.test_fraction, scenario.seed)
    train, test = cohort.take(~in_test), limited(cohort.take(in_test), context.limit, scenario.seed)
    if not len(test):
        raise InputError("The split leaves no test rows.")
    shaping = (scenario.seed, scenario.perturbations, scenario.lab, scenario.threads)
    return Dataset(
        content=_Split(train, test, scenario),
        title=source.title,
        credit=source.credit,
        digest=table_digest(train.rows, train.inputs, test.rows, test.inputs),
        key=repr((cohort.features, table_digest(cohort.groups), cohort.rows_are_patients, shaping)),
        facts=(
            ("Outcome", cohort.outcome),
            *cohort.flow.lines(restricted=restricted),
            ("Training set", size_of(train, restricted=restricted)),
            ("Test set", size_of(test, restricted=restricted)),
            ("Cut-off", cutoff_of(scenario.cutoff, train, test, restricted=restricted)),
        ),
        notes=cohort.notes,
    )


def _run(split: _Split, system: System, seeds: range, progress: Progress) -> Run:
    train, test, scenario = split.train, split.test, split.scenario
    development = train if len(train) else test
    lab = scenario.lab or strongest_lab(development)
    perturbed = {name: perturb(name, test, lab, scenario.seed) for name in scenario.perturbations}
    # A private model trains on these same rows.
    members = first_rows(train)
    given_split = "split" in train.rows

    def score(_split: int, model: Model) -> _Scores:
        found = _Scores({None: risks(model, by_id(test))})
        for name, altered in perturbed.items() if model.known_rows is None else ():
            try:
                found.test[name] = risks(model, by_id(test, altered.inputs))
            except (InputError, TypeError, ValueError) as error:
                # A model that cannot take a missing value has failed this case, and no other.
                found.refused[name] = (
                    str(error) if isinstance(error, InputError) else f"It raised {type(error).__name__}."
                )
        scorable = model.known_rows is None or members.rows["id"].isin(model.known_rows).all()
        if len(members) and scorable and (model.trained or given_split):
            found.members = risks(model, by_id(members))
        return found

    trainings = Trainings(system, seeds, scenario.threads, progress)
    (by_seed,) = trainings.scored([(train, test)], score)
    test_risks = {
        risk_column(index, name): each
        for index, found in enumerate(by_seed)
        for name, each in found.test.items()
    }
    member_risks = {
        risk_column(at): each.members for at, each in enumerate(by_seed) if each.members is not None
    }
    refused = {name: reason for found in by_seed for name, reason in found.refused.items()}
    tables = [risk_rows(test.rows, test.groups, test_risks, held_out=True)]
    if member_risks:
        tables.append(risk_rows(members.rows, members.groups, member_risks, held_out=False))
    facts = {
        "event_rate": float(np.mean(development.labels)),
        "membership_note": drift_warning(train),
        "perturbations": {
            name: {
                "changed": altered.changed,
                "description": altered.description,
                "refused": refused.get(name),
            }
            for name, altered in perturbed.items()
            if name in refused or name in by_seed[0].test
        },
    }
    return trainings.run(tables, facts)


RISK_PREDICTION = Task(
    name="risk_prediction",
    scenario=RiskScenario,
    metrics=(*risk_measures.METRICS, *metrics.METRICS),
    sensitivity=cohort_sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=_run,
)
