"""The `federated_learning` task: train across a cohort's sites, and test on held-out patients of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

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
from clingate.tabular.federated import metrics
from clingate.tabular.federated.models import FederatedModel, SiteModels
from clingate.tabular.models.model import Model, Trainer, first_rows
from clingate.tabular.risk_run import Trainings, by_id, predictions_at, risk_column, risk_rows, risks

_MOST_NAMED = 12
_BY_ROUND = ("round_aurocs", "round_bytes", "round_seconds")
# By the start of a source's name.
_WHAT_SITES_ARE = {
    "diabetes-130": "Warning: The outcome is readmission to hospital, not to an ICU, and the sites are "
    "artificial: they are admission sources, as the data names no hospital.",
    "simulated": "Warning: The simulated sites draw from one population, so they differ less than real ones.",
    "eicu": "Each site is a region, with the rows of its hospitals pooled.",
    "mimic-iv": "The sites are the care units of one hospital.",
}


class FederatedScenario(CohortScenario):
    cutoff: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        for profile, data in self.data.items():
            if isinstance(data, OwnTable) and data.site is None:
                message = "Federated learning needs `site`: the column of each row's site."
                raise config_error(message, "data", profile)
        return self


@dataclass(frozen=True, repr=False, eq=False)
class _Study:
    train: Cohort
    test: Cohort
    threads: int


def _measures(scenario: FederatedScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    read, other = predictions_at(scenario.cutoff), system.entry.compare_to
    groups = list(dict.fromkeys(scenario.groups))
    yield from risk_measures.overall(read, context.metrics)
    yield wrappers.overall(metrics.WORST_SITE, read, of=AUROC.name)
    yield from risk_measures.by_site(read)
    yield from risk_measures.by_groups(read, groups)
    yield from risk_measures.breakdowns(read, context.metrics, groups=groups, sites=True, compare_to=other)
    yield risk_measures.budget()
    yield from risk_measures.membership()
    if other is not None:
        yield wrappers.versus(AUROC, read, other)
        yield from metrics.comparisons(read, other, groups)
    yield from metrics.convergence(read, other)
    yield from risk_measures.costs()


def _prepare(scenario: FederatedScenario, context: Context) -> Dataset[_Study]:
    data = scenario.data[context.profile]
    source = source_of(data, scenario.groups, context.root)
    cohort, restricted = source.load(), source.sensitivity == "restricted"
    train, test = _split(cohort, scenario)
    test = limited(test, context.limit, scenario.seed)
    names = sorted(set(train.rows[SITE]))
    listed = ", ".join(names[:_MOST_NAMED]) + (" and others" if len(names) > _MOST_NAMED else "")
    about_sites = (note for start, note in _WHAT_SITES_ARE.items() if str(data).startswith(start))
    return Dataset(
        content=_Study(train, test, scenario.threads),
        title=source.title,
        credit=source.credit,
        digest=table_digest(*(frame for part in (train, test) for frame in (part.rows, part.inputs))),
        key=repr((cohort.features, table_digest(cohort.groups), cohort.rows_are_patients, scenario.threads)),
        facts=(
            ("Outcome", cohort.outcome),
            *train.flow.lines(restricted=restricted),
            ("Sites", f"{len(names)}: {listed}"),
            ("Training set, at all sites", size_of(train, restricted=restricted)),
            ("Test set, at all sites", size_of(test, restricted=restricted)),
            ("Cut-off", cutoff_of(scenario.cutoff, train, test, restricted=restricted)),
        ),
        notes=(*about_sites, *cohort.notes),
    )


def _split(cohort: Cohort, scenario: FederatedScenario) -> tuple[Cohort, Cohort]:
    """Split before dealing to sites, so that a patient seen at two is on the same side at both."""
    if SITE not in cohort.rows:
        raise InputError("Federated learning needs data with sites, and this source has none.")
    in_test, site = held_out(cohort, scenario.test_fraction, scenario.seed), cohort.rows[SITE]
    patients = cohort.rows[~in_test].groupby(SITE)["patient"].nunique()
    large = patients.index[patients > SMALL_COUNT]
    if len(large) < 2:
        raise InputError(f"Federated learning needs two sites with over {SMALL_COUNT} training patients.")
    kept, unknown = site.isin(large).to_numpy(), int(site.isna().sum())
    if not (kept & in_test).any():
        raise InputError("The split leaves no test rows.")
    flow = cohort.flow
    too_small = f"at a site with {SMALL_COUNT} training patients or fewer"
    for reason, rows in (("no site", unknown), (too_small, int((~kept).sum()) - unknown)):
        flow = flow.without(reason, rows) if rows else flow
    cohort = replace(cohort, flow=flow)
    return cohort.take(kept & ~in_test), cohort.take(kept & in_test)


def _run(study: _Study, system: System, seeds: range, progress: Progress) -> Run:
    train, test = study.train, study.test
    members = first_rows(train)
    site_of = pd.concat([train.rows, test.rows]).set_index("id")[SITE]
    routed = replace(system, factory=partial(_routing, system.factory, site_of))

    def score(_split: int, model: Model) -> tuple[Floats, Floats | None, dict[str, list[float]]]:
        on_test = risks(model, by_id(test))
        return on_test, risks(model, by_id(members)) if model.trained else None, _by_round(model, test)

    trainings = Trainings(routed, seeds, study.threads, progress)
    (by_seed,) = trainings.scored([(train, test)], score)
    test_risks = {risk_column(index): found[0] for index, found in enumerate(by_seed)}
    member_risks = {risk_column(at): found[1] for at, found in enumerate(by_seed) if found[1] is not None}
    by_round = {name: [found[2][name] for found in by_seed if name in found[2]] for name in _BY_ROUND}

    parts = ((test, test_risks, True), (members, member_risks, False))
    tables = [risk_rows(p.rows, p.groups, found, held_out=held) for p, found, held in parts if found]
    note = drift_warning(train)
    facts = {"event_rate": float(np.mean(train.labels)), "membership_note": note, **by_round}
    return trainings.run(tables, facts)


def _by_round(model: Model, test: Cohort) -> dict[str, list[float]]:
    if not isinstance(model, FederatedModel):
        return {}
    found: dict[str, list[float]] = {
        "round_bytes": [cost.bytes for cost in model.costs],
        "round_seconds": [cost.seconds for cost in model.costs],
    }
    scores = model.after_each_round(test.inputs)
    rounds = Predictions.of(test.labels, scores, test.rows["patient"], replicates=0)
    if AUROC.shortfall(rounds) is None:
        found["round_aurocs"] = [draws.value for draws in draws_of(AUROC, rounds)]
    return found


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
    sites, found = site_of.reindex(inputs.index).to_numpy(), np.empty(len(inputs))
    for name in set(sites):
        if name not in models.at_site:
            raise InputError(f"The site {name} has no model: all its patients are trained on at other sites.")
        found[sites == name] = risks(models.at_site[name], inputs[sites == name])
    return found


FEDERATED_LEARNING = Task(
    name="federated_learning",
    scenario=FederatedScenario,
    metrics=metrics.METRICS,
    sensitivity=cohort_sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=_run,
)
