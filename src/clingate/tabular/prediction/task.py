"""The `risk_prediction` task: train on some patients of a cohort, and predict an event for the rest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from clingate.core.errors import InputError
from clingate.core.record import config_error
from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan, for_each_profile
from clingate.core.vocabulary import Profile
from clingate.measure.task import Context, Dataset, Measure, Progress, Task
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL, for_kind
from clingate.tabular.cohort import held_out, limited
from clingate.tabular.datasets.sources import (
    CohortScenario,
    Horizons,
    cohort_sensitivity,
    drift_warning,
    scenario_kind,
    source_of,
)
from clingate.tabular.models.model import Model, first_rows
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.perturb import PERTURBATIONS, Perturbation, strongest_lab
from clingate.tabular.perturbed_run import (
    Scores,
    perturbation_facts,
    perturbed_copies,
    require_lab,
    scored_columns,
    scores_of,
)
from clingate.tabular.prediction import metrics
from clingate.tabular.risk_run import Split, by_id, predict, risk_columns, risk_rows, run_of, train_and_score

# The sizes that a scenario may ask for, besides 0.
_SIZES = {"shadow_models": range(4, 1025, 2), "canaries": range(100, 20_001)}


class RiskScenario(CohortScenario):
    """A scenario of `risk_prediction`, which tests models of an outcome on one cohort.

    Parameters
    ----------
    test_fraction
        The share of patients that is held out, within each outcome. Use 1 for a model that is already fitted.
    cutoff
        The risk from which a patient is flagged. Default: the event rate of the training set.
    horizon
        For a time to an event, the time or the list of times by which risks are predicted.
    ranking
        Whether the scores only rank the patients. Calibration is then not measured.
    perturbations
        The changes to the test rows under which the model is scored again.
    lab
        The laboratory value that drifts or is not ordered. Default: of the data's `labs`, the one that is
        most associated with the outcome in training.
    shadow_models
        The number of shadow models for the LiRA and RMIA attacks: an even number from 4 to 1,024. Fewer than
        64 is noted in the report. Without it, those attacks are not measured.
    canaries
        The number of canaries for the audit of epsilon, from 100 to 20,000. Without it, `epsilon_lower_bound`
        is not measured.
    """

    # A ready-made model needs no training rows.
    test_fraction: float = Field(default=0.4, gt=0, le=1)
    cutoff: float | None = None
    horizon: Horizons = ()
    ranking: bool = False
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

    @model_validator(mode="after")
    def _fits_the_outcome(self) -> Self:
        for profile in self.data:
            self.kind(profile)
        return self

    def kind(self, profile: Profile) -> OutcomeKind[Any]:
        """Give the kind of outcome that the scenario has in a profile."""
        return scenario_kind(
            self.data[profile], horizons=self.horizon, cutoff=self.cutoff, ranking=self.ranking
        )


@dataclass(frozen=True, repr=False, eq=False)
class _Study(Split):
    scenario: RiskScenario


def _measures(scenario: RiskScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    kind = scenario.kind(context.profile)
    read = risk_measures.reader(kind)
    yield from risk_measures.overall(kind, read, context.metrics)
    yield from risk_measures.breakdowns(
        kind,
        read,
        context.metrics,
        groups=scenario.groups,
        sites=scenario.site_column(context.profile) is not None,
        perturbations=scenario.perturbations,
        compare_to=system.entry.compare_to,
    )
    yield risk_measures.BUDGET
    yield metrics.audit(scenario.canaries.get(context.profile, 0))
    yield from risk_measures.membership(kind)
    yield from metrics.shadow_attacks(kind, scenario.shadow_models.get(context.profile, 0), scenario.groups)
    yield from risk_measures.costs()


def _prepare(scenario: RiskScenario, context: Context) -> Dataset[_Study]:
    kind = scenario.kind(context.profile)
    source = source_of(scenario.data[context.profile], scenario.groups, context.root, kind)
    cohort = source.load()
    require_lab(scenario.lab, cohort)
    in_test = held_out(cohort, kind.strata(cohort.rows), scenario.test_fraction, scenario.seed)
    train, test = cohort.take(~in_test), limited(cohort.take(in_test), context.limit, scenario.seed)
    if not len(test):
        raise InputError("The split leaves no test rows.")
    study = _Study(train, test, kind, scenario.threads, scenario)
    settings = (scenario.seed, scenario.perturbations, scenario.lab, cohort.label_range)
    return study.dataset(source, settings, notes=cohort.notes)


def _run(study: _Study, system: System, seeds: range, progress: Progress) -> Run:
    train, test, kind, scenario = study.train, study.test, study.kind, study.scenario
    development = train if len(train) else test
    lab = scenario.lab or strongest_lab(development)
    copies = perturbed_copies(scenario.perturbations, test, lab, scenario.seed)
    # A private model trains on these same rows.
    members = first_rows(train)

    def score(_split: int, model: Model) -> Scores:
        scores = scores_of(kind, model, test, copies)
        scorable = model.known_rows is None or members.rows["id"].isin(model.known_rows).all()
        if len(members) and scorable and (model.trained or "split" in train.rows):
            scores.members = predict(kind, model, by_id(members))
        return scores

    trainings = train_and_score(system, [study], seeds, progress, score)
    by_seed = [training.scores for training in trainings]
    tables = [risk_rows(kind, test.rows, test.groups, scored_columns(by_seed, copies))]
    if member_risks := risk_columns(scores.members for scores in by_seed):
        tables.append(risk_rows(kind, members.rows, members.groups, member_risks, held_out=False))
    facts = {"membership_note": drift_warning(train), **perturbation_facts(by_seed, [copies], lab)}
    hints = kind.hints(test.rows, by_seed[0].test[None][None])
    return run_of(trainings, seeds, tables, kind.facts(development.rows) | facts, hints)


RISK_PREDICTION = Task(
    name="risk_prediction",
    scenario=RiskScenario,
    metrics=(*risk_measures.METRICS, *metrics.METRICS),
    sensitivity=cohort_sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=_run,
    about=RISK_MODEL,
    about_scenario=lambda scenario, profile: for_kind(RISK_MODEL, scenario.kind(profile)),
)
