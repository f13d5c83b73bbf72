"""The `cross_site` task: train at one site, and test at others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, config_error
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.io.folders import locate
from clingate.measure.levels import GROUP_SIZE
from clingate.measure.task import Context, Dataset, Progress, Task, source_name
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort, table_digest
from clingate.tabular.cross_site import metrics
from clingate.tabular.cross_site.data import (
    HOME,
    Fold,
    folds,
    large_sites,
    most_shifted,
    on_shared_features,
    out_of_range,
    reveals_small_rest,
    shared_patients,
)
from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import CohortData, size_of, source_of
from clingate.tabular.models.model import Model
from clingate.tabular.risk_run import Trainings, by_id, risk_column, risk_rows, risks


class Sites(ConfigModel):
    """`test` names the other sites. `leave_out_sites` also leaves out each site within `train` in turn."""

    train: CohortData
    test: dict[str, CohortData] = Field(default_factory=dict)
    leave_out_sites: bool = False

    @model_validator(mode="after")
    def _has_another_site(self) -> Self:
        if not self.test and not self.leave_out_sites:
            raise config_error("Name other sites under `test`, or set `leave_out_sites: true`.")
        for name, data in self.test.items():
            if data == self.train or not name.strip():
                raise config_error(
                    "A test site needs a name, and data other than the training site's.", "test", name
                )
        return self

    def every_site(self) -> list[str | OwnTable]:
        return [self.train, *self.test.values()]


class CrossSiteScenario(Scenario):
    data: dict[Profile, Sites] = Field(min_length=1)
    test_fraction: float = Field(default=0.4, gt=0, lt=1)
    threads: int = Field(default=1, ge=1)


@dataclass(frozen=True, repr=False, eq=False)
class _Study:
    folds: list[Fold]
    threads: int
    restricted: bool
    uncounted: list[str]


def _sensitivity(scenario: CrossSiteScenario, profile: Profile) -> Sensitivity:
    """Any restricted site makes the whole restricted, and any simulated one marks it as simulated."""
    found = {source_of(data).sensitivity for data in scenario.data[profile].every_site()}
    return "restricted" if "restricted" in found else "simulated" if "simulated" in found else "open"


def _same_file(first: str | OwnTable, second: str | OwnTable, root: Path) -> bool:
    if isinstance(first, str) or isinstance(second, str) or first.sheet != second.sheet:
        return False
    return locate(first.file, root).samefile(locate(second.file, root))


def _prepare(scenario: CrossSiteScenario, context: Context) -> Dataset[_Study]:
    sites, restricted = (
        scenario.data[context.profile],
        _sensitivity(scenario, context.profile) == "restricted",
    )
    sources = {
        name: source_of(data, root=context.root) for name, data in {HOME: sites.train, **sites.test}.items()
    }
    cohorts = {name: source.load() for name, source in sources.items()}
    home, others, dropped = on_shared_features(cohorts[HOME], {name: cohorts[name] for name in sites.test})
    warnings = [
        warning
        for name, data in sites.test.items()
        for warning in shared_patients(
            home, name, others[name], same_file=_same_file(sites.train, data, context.root)
        )
    ]
    left_out, too_small = large_sites(home) if sites.leave_out_sites else ([], 0)
    if set(left_out) & set(others):
        raise InputError("A site under `test` has the name of a site within the training data. Rename it.")
    planned = list(folds(home, others, left_out, scenario.test_fraction, scenario.seed, context.limit))
    uncounted = left_out if restricted and reveals_small_rest(home, left_out) else []

    def facts() -> Iterator[tuple[str, str]]:
        yield "Outcome", home.outcome
        for name, cohort in cohorts.items():
            for label, count in cohort.flow.lines(restricted=restricted):
                yield f"{label} ({name or 'training site'})", count
        yield "Training set", size_of(planned[0].train, restricted=restricted)
        yield "Held out at the training site", size_of(planned[0].tests[HOME], restricted=restricted)
        for name in others:
            yield (
                f"Site {name}",
                f"{sources[name].title}: {size_of(planned[0].tests[name], restricted=restricted)}",
            )
        for fold in planned[1:]:
            size = "size withheld" if uncounted else size_of(fold.tests[fold.name], restricted=restricted)
            yield f"Left out in turn: {fold.name}", size

    notes = [f"{note} ({sources[name].title})" for name, cohort in cohorts.items() for note in cohort.notes]
    if dropped:
        notes.append(f"Not used, as some site lacks them: {', '.join(dropped)}.")
    if too_small:
        notes.append(f"Sites with {GROUP_SIZE} patients or fewer were not left out in turn.")
    parts = [part for fold in planned for part in (fold.train, *fold.tests.values())]
    screened = table_digest(*(part.implausible for part in parts if part.implausible is not None))
    shaping = ([list(fold.tests) for fold in planned], scenario.threads, restricted)
    return Dataset(
        content=_Study(planned, scenario.threads, restricted, uncounted),
        title=sources[HOME].title,
        credit="; ".join(dict.fromkeys(source.credit for source in sources.values() if source.credit)),
        digest=table_digest(*(frame for part in parts for frame in (part.rows, part.inputs))),
        key=repr((home.features, home.rows_are_patients, shaping, screened)),
        facts=tuple(facts()),
        notes=(*notes, *warnings),
    )


def _run(study: _Study, system: System, seeds: range, progress: Progress) -> Run:
    def score(place: int, model: Model) -> dict[str, Floats]:
        fold = study.folds[place]
        if model.known_rows is not None or (fold.name != HOME and not model.trained):
            raise InputError(
                "Stored predictions cannot be tested across sites, and a ready-made model cannot be "
                "retrained without a site."
            )
        return {site: risks(model, by_id(test)) for site, test in fold.tests.items()}

    trainings = Trainings(system, seeds, study.threads, progress)
    by_fold = trainings.scored([(fold.train, fold.tests[HOME]) for fold in study.folds], score)
    tables, shifted, strange = [], [], []
    for fold, by_seed in zip(study.folds, by_fold, strict=True):
        for site, test in fold.tests.items():
            found = {risk_column(index): each[site] for index, each in enumerate(by_seed)}
            tables.append(_site_rows(fold.name, site, test, found))
            if site != HOME:
                shifted += most_shifted(site, fold.train, test, restricted=study.restricted)
                strange.append([site, out_of_range(fold.train, test)])
    event_rate = float(np.mean(study.folds[0].train.labels))
    facts = {"shifted": shifted, "out_of_range": strange, "uncounted": study.uncounted}
    return trainings.run(tables, {"event_rate": event_rate, **facts})


def _site_rows(fold: str, site: str, test: Cohort, found: dict[str, Floats]) -> pd.DataFrame:
    # Two databases may use the same number for different patients.
    database = site if fold == HOME else HOME
    rows = test.rows.assign(patient=f"{database}/" + test.rows["patient"], site=site)
    return risk_rows(rows, test.groups[[]], found, held_out=True).assign(fold=fold)


CROSS_SITE = Task(
    name="cross_site",
    scenario=CrossSiteScenario,
    metrics=metrics.METRICS,
    sensitivity=_sensitivity,
    source=lambda scenario, profile: source_name(*scenario.data[profile].every_site()),
    measures=lambda _scenario, system, context: metrics.measures(system.entry.compare_to, context.metrics),
    prepare=_prepare,
    run=_run,
)
