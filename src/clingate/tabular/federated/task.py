"""The `federated_learning` task: train across a cohort's sites, and test on held-out patients of each."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from clingate.core.about import warning
from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.core.record import config_error
from clingate.core.run import Run
from clingate.core.scenario import System, SystemPlan
from clingate.measure import wrappers
from clingate.measure.levels import SITE
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import draws_of
from clingate.measure.task import Context, Dataset, Measure, Progress, Task
from clingate.stats.bootstrap import Floats
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL
from clingate.tabular.cohort import Cohort, held_out, limited
from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import CohortScenario, cohort_sensitivity, drift_warning, source_of
from clingate.tabular.federated import metrics
from clingate.tabular.federated.models import FederatedModel, SiteModels
from clingate.tabular.models.model import Model, Trainer, first_rows
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.risk_run import Split, by_id, predict, risk_columns, risk_rows, run_of, train_and_score

_MOST_NAMED = 12
_BY_ROUND = ("round_aurocs", "round_bytes", "round_seconds")
# By the start of a source's name.
_WHAT_SITES_ARE = {
    "diabetes-130": warning(
        "The outcome is readmission to hospital, not to an ICU, and the sites are "
        "artificial: they are admission sources, as the data names no hospital."
    ),
    "simulated": warning("The simulated sites draw from one population, so they differ less than real ones."),
    "eicu": "Each site is a region, with the rows of its hospitals pooled.",
    "mimic-iv": "The sites are the care units of one hospital.",
}
_SIDES = ("Training set, at all sites", "Test set, at all sites")
_ABOUT = RISK_MODEL.but(
    technology="Federated learning",
    promise="Patients' rows stay at their sites, but the weights that sites send can still reveal them.",
    threats={
        **RISK_MODEL.threats,
        "A server that studies one site's updates: only the final model was attacked": (),
        "A dishonest site or server that alters the training": (),
    },
    facts={_SIDES[0]: "training_size", _SIDES[1]: "test_size", "Cut-off": "cutoff"},
)


class FederatedScenario(CohortScenario):
    """A scenario of `federated_learning`, which trains across sites. Its data must name each row's site.

    Parameters
    ----------
    cutoff
        The risk from which a patient is flagged. Default: the event rate of the training set.
    """

    cutoff: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        for profile, data in self.data.items():
            if isinstance(data, OwnTable) and data.site is None:
                message = "Federated learning needs `site`: the column of each row's site."
                raise config_error(message, "data", profile)
        return self


def _measures(scenario: FederatedScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    kind, groups, other = (
        Binary(OutcomeSettings(cutoff=scenario.cutoff)),
        scenario.groups,
        system.entry.compare_to,
    )
    read = risk_measures.reader(kind)
    yield from risk_measures.overall(kind, read, context.metrics)
    yield replace(wrappers.overall(metrics.WORST_SITE, read, of=AUROC.name), column=SITE)
    yield from risk_measures.breakdowns(
        kind, read, context.metrics, groups=groups, sites=True, compare_to=other
    )
    yield risk_measures.BUDGET
    yield from risk_measures.membership(kind)
    if other is not None:
        yield from metrics.comparisons(kind, other, groups)
    yield from metrics.convergence(read, other)
    yield from risk_measures.costs()


def _prepare(scenario: FederatedScenario, context: Context) -> Dataset[Split]:
    data = scenario.data[context.profile]
    source = source_of(data, scenario.groups, context.root)
    kind = Binary(OutcomeSettings(cutoff=scenario.cutoff))
    train, test = _split(source.load(), kind, scenario)
    names = sorted(set(train.rows[SITE]))
    listed = ", ".join(names[:_MOST_NAMED]) + (" and others" if len(names) > _MOST_NAMED else "")
    about_sites = (note for start, note in _WHAT_SITES_ARE.items() if str(data).startswith(start))
    split = Split(train, limited(test, context.limit, scenario.seed), kind, scenario.threads)
    facts, notes = [("Sites", f"{len(names)}: {listed}")], (*about_sites, *train.notes)
    return split.dataset(source, None, names=_SIDES, facts=facts, notes=notes)


def _split(cohort: Cohort, kind: Binary, scenario: FederatedScenario) -> tuple[Cohort, Cohort]:
    """Split before dealing to sites, so that a patient seen at two is on the same side at both."""
    if SITE not in cohort.rows:
        raise InputError("Federated learning needs data with sites, and this source has none.")
    in_test = held_out(cohort, kind.strata(cohort.rows), scenario.test_fraction, scenario.seed)
    patients = cohort.rows[~in_test].groupby(SITE)["patient"].nunique()
    large = patients.index[patients > SMALL_COUNT]
    if len(large) < 2:
        raise InputError(f"Federated learning needs two sites with over {SMALL_COUNT} training patients.")
    kept, unknown = cohort.rows[SITE].isin(large).to_numpy(), int(cohort.rows[SITE].isna().sum())
    if not (kept & in_test).any():
        raise InputError("The split leaves no test rows.")
    flow = cohort.flow
    too_small = f"at a site with {SMALL_COUNT} training patients or fewer"
    for reason, rows in (("no site", unknown), (too_small, int((~kept).sum()) - unknown)):
        flow = flow.without(reason, rows) if rows else flow
    cohort = replace(cohort, flow=flow, notes=(*cohort.notes, *_uncovered(cohort.rows["patient"], kept)))
    return cohort.take(kept & ~in_test), cohort.take(kept & in_test)


def _uncovered(patients: pd.Series, kept: NDArray[np.bool_]) -> Iterator[str]:
    if excluded := patients.nunique() - patients[kept].nunique():
        # Rounded up from at least 10 patients, so that it gives no small count.
        percent = math.ceil(100 * max(excluded, SMALL_COUNT) / patients.nunique())
        yield warning(
            f"up to {percent}% of the patients have no site, or one with too few training patients. "
            "They were excluded, and no gate covers them."
        )


def _run(split: Split, system: System, seeds: range, progress: Progress) -> Run:
    train, test, kind = split.train, split.test, split.kind
    members = first_rows(train)
    site_of = pd.concat([train.rows, test.rows]).set_index("id")[SITE]
    routed = replace(system, factory=partial(_routing, system.factory, site_of))

    def score(_split: int, model: Model) -> tuple[Floats, Floats | None, dict[str, list[float]]]:
        on_test = predict(kind, model, by_id(test))
        on_members = predict(kind, model, by_id(members)) if model.trained else None
        return on_test, on_members, _by_round(model, test)

    trainings = train_and_score(routed, [split], seeds, progress, score)
    on_test, on_members, curves = zip(*(training.scores for training in trainings), strict=True)
    tables = [risk_rows(kind, test.rows, test.groups, risk_columns(on_test))]
    if member_risks := risk_columns(on_members):
        tables.append(risk_rows(kind, members.rows, members.groups, member_risks, held_out=False))
    by_round = {name: [of_seed[name] for of_seed in curves if name in of_seed] for name in _BY_ROUND}
    facts = {**kind.facts(train.rows), "membership_note": drift_warning(train), **by_round}
    return run_of(trainings, seeds, tables, facts)


def _by_round(model: Model, test: Cohort) -> dict[str, list[float]]:
    if not isinstance(model, FederatedModel):
        return {}
    curves: dict[str, list[float]] = {
        "round_bytes": [cost.bytes for cost in model.costs],
        "round_seconds": [cost.seconds for cost in model.costs],
    }
    scores = model.after_each_round(test.inputs)
    rounds = Predictions.of(test.labels, scores, test.rows["patient"], replicates=0)
    if AUROC.shortfall(rounds) is None:
        curves["round_aurocs"] = [draws.value for draws in draws_of(AUROC, rounds)]
    return curves


def _routing(
    factory: Callable[..., Trainer], site_of: pd.Series, train: Cohort, /, **settings: Any
) -> Trainer:
    """Where each site has a model of its own, score each row with that of its site."""
    trainer = factory(train, **settings)

    def fit(seed: int) -> Model:
        model = trainer(seed)
        if not isinstance(model, SiteModels):
            return model
        return replace(model, predict=partial(_at_own_site, model, site_of))

    return fit


def _at_own_site(models: SiteModels, site_of: pd.Series, inputs: pd.DataFrame) -> Floats:
    sites, risks = site_of.reindex(inputs.index).to_numpy(), np.empty(len(inputs))
    for name in set(sites):
        if name not in models.at_site:
            raise InputError(f"The site {name} has no model: all its patients are trained on at other sites.")
        risks[sites == name] = predict(Binary(), models.at_site[name], inputs[sites == name])
    return risks


FEDERATED_LEARNING = Task(
    name="federated_learning",
    scenario=FederatedScenario,
    metrics=metrics.METRICS,
    sensitivity=cohort_sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=_run,
    about=_ABOUT,
)
