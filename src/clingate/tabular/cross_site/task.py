"""The `cross_site` task: train at one site, and test at others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import Field, model_validator

from clingate.core.about import extended
from clingate.core.errors import InputError
from clingate.core.record import ConfigModel, config_error
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.io.folders import locate
from clingate.measure.levels import GROUP_SIZE
from clingate.measure.pairing import by_items
from clingate.measure.task import Context, Dataset, Progress, Task, source_name
from clingate.tabular.about import RISK_MODEL, for_kind
from clingate.tabular.characteristics import characteristics
from clingate.tabular.cohort import held_out, table_digest
from clingate.tabular.cross_site import data, metrics
from clingate.tabular.cross_site.data import INTERNAL, Fold
from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import (
    CohortData,
    Horizons,
    require_groups,
    scenario_kind,
    size_of,
    source_of,
)
from clingate.tabular.models.model import Model
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.perturb import Perturbation, strongest_lab
from clingate.tabular.perturbed_run import (
    Scores,
    perturbation_facts,
    perturbed_copies,
    require_lab,
    scored_columns,
    scores_of,
)
from clingate.tabular.risk_run import Split, described, outcomes_of, risk_rows, run_of, train_and_score


class Sites(ConfigModel):
    """The training site, and the sites that test the model. Give `test`, `leave_out_sites` or both.

    Parameters
    ----------
    train
        The training site's data: the name of a source, or a table of your own.
    test
        A name for each other site, with its data in the same form.
    leave_out_sites
        Whether to train again without each site of more than 100 patients within `train`, and test on that
        site.
    """

    train: CohortData
    test: dict[str, CohortData] = Field(default_factory=dict)
    leave_out_sites: bool = False

    @model_validator(mode="after")
    def _has_another_site(self) -> Self:
        if not self.test and not self.leave_out_sites:
            raise config_error("Name other sites under `test`, or set `leave_out_sites: true`.")
        for name, site in self.test.items():
            if site == self.train or not name.strip():
                raise config_error(
                    "A test site needs a name, and data other than the training site's.", "test", name
                )
        return self

    def every_site(self) -> list[str | OwnTable]:
        """List the data of the training site, then that of each other."""
        return [self.train, *self.test.values()]


class CrossSiteScenario(Scenario):
    """A scenario of `cross_site`, which trains a model at one site and tests it at others.

    Parameters
    ----------
    data
        The training site and the test sites.
    groups
        The columns by which fairness is measured, on the patients of all the other sites together.
    perturbations
        The changes to those patients' rows under which the model is scored again, as in `risk_prediction`.
    lab
        The laboratory value that drifts or is not ordered, as in `risk_prediction`.
    test_fraction
        The share of the training site's patients that is held out.
    threads
        The threads used for training. With one, values do not depend on the machine's cores.
    horizon
        For a time to an event, the time or the list of times by which risks are predicted.
    ranking
        Whether the scores only rank the patients. Calibration is then not measured.
    """

    data: dict[Profile, Sites] = Field(min_length=1)
    groups: tuple[str, ...] = ()
    perturbations: tuple[Perturbation, ...] = ()
    lab: str | None = None
    test_fraction: float = Field(default=0.4, gt=0, lt=1)
    threads: int = Field(default=1, ge=1)
    horizon: Horizons = ()
    ranking: bool = False

    @model_validator(mode="after")
    def _fits_the_outcome(self) -> Self:
        for profile, sites in self.data.items():
            first = self.kind(profile).settings
            for name, site in sites.test.items():
                other = scenario_kind(site, horizons=self.horizon, ranking=self.ranking).settings
                if _comparable(other) != _comparable(first):
                    message = "The sites must agree in `kind`, `classes`, `competing` and `weight`."
                    raise config_error(message, "data", profile, "test", name)
        return self

    @model_validator(mode="after")
    def _groups_exist(self) -> Self:
        require_groups(self.groups, (site for sites in self.data.values() for site in sites.every_site()))
        return self

    def kind(self, profile: Profile) -> OutcomeKind[Any]:
        """Give the kind of outcome that the scenario has in a profile."""
        return scenario_kind(self.data[profile].train, horizons=self.horizon, ranking=self.ranking)

    def site_column(self, profile: Profile) -> str | None:
        """Give the `site` of the training table."""
        return train.site if isinstance(train := self.data[profile].train, OwnTable) else None


def _comparable(settings: OutcomeSettings) -> object:
    return settings.name, settings.classes, not settings.competing, settings.weight is None


@dataclass(frozen=True, repr=False, eq=False)
class _Study:
    scenario: CrossSiteScenario
    kind: OutcomeKind[Any]
    folds: list[Fold]
    restricted: bool
    uncounted: list[str]
    # The patients who are at none of the sites that are left out in turn.
    at_small_sites: int
    # The test sets in which groups and perturbations are measured, each as its fold's index and its site.
    broken_down: list[tuple[int, str]]


def _sensitivity(scenario: CrossSiteScenario, profile: Profile) -> Sensitivity:
    """Any restricted site makes the whole restricted, and any simulated one marks it as simulated."""
    declared = {source_of(site).sensitivity for site in scenario.data[profile].every_site()}
    if "restricted" in declared:
        return "restricted"
    return "simulated" if "simulated" in declared else "open"


def _same_file(first: str | OwnTable, second: str | OwnTable, root: Path) -> bool:
    if isinstance(first, str) or isinstance(second, str) or first.sheet != second.sheet:
        return False
    return locate(first.file, root).samefile(locate(second.file, root))


def _prepare(scenario: CrossSiteScenario, context: Context) -> Dataset[_Study]:
    sites, kind = scenario.data[context.profile], scenario.kind(context.profile)
    restricted = _sensitivity(scenario, context.profile) == "restricted"
    by_name = {INTERNAL: sites.train, **sites.test}
    sources = {name: source_of(site, scenario.groups, context.root, kind) for name, site in by_name.items()}
    cohorts = {name: source.load() for name, source in sources.items()}
    internal, others, dropped = data.on_shared_features(
        cohorts[INTERNAL], {name: cohorts[name] for name in sites.test}
    )
    require_lab(scenario.lab, internal)
    warnings: list[str] = []
    for name, site in sites.test.items():
        same_file = _same_file(sites.train, site, context.root)
        warnings += data.shared_patients(internal, name, others[name], same_file=same_file)
    left_out, too_small = data.large_sites(internal) if sites.leave_out_sites else ([], 0)
    if set(left_out) & set(others):
        raise InputError("A site under `test` has the name of a site within the training data. Rename it.")
    in_test = held_out(internal, kind.strata(internal.rows), scenario.test_fraction, scenario.seed)
    planned = list(data.folds(internal, others, left_out, in_test, scenario.seed, context.limit))
    uncounted = left_out if restricted and data.reveals_small_count(internal, left_out, in_test) else []
    asked = bool(scenario.groups or scenario.perturbations)
    broken_down = data.for_breakdowns(planned, uncounted, restricted=restricted) if asked else []

    def facts() -> Iterator[tuple[str, str]]:
        yield "Outcome", internal.outcome
        for name, cohort in cohorts.items():
            for label, count in cohort.flow.lines(restricted=restricted):
                yield f"{label} ({name or 'training site'})", count
        yield "Training set", size_of(planned[0].train, restricted=restricted)
        yield "Held out at the training site", size_of(planned[0].tests[INTERNAL], restricted=restricted)
        for name in others:
            size = size_of(planned[0].tests[name], restricted=restricted)
            yield f"Site {name}", f"{sources[name].title}: {size}"
        for fold in planned[1:]:
            size = "size withheld" if uncounted else size_of(fold.tests[fold.name], restricted=restricted)
            yield f"Left out in turn: {fold.name}", size
        if broken_down:
            names = (site or "the training site" for _, site in broken_down)
            yield "Groups and perturbations are measured at", ", ".join(names)

    notes = [
        extended(note, f"({sources[name].title})")
        for name, cohort in cohorts.items()
        for note in cohort.notes
    ]
    if dropped:
        notes.append(f"Not used, as some site lacks them: {', '.join(dropped)}.")
    if too_small:
        notes.append(f"Sites with {GROUP_SIZE} patients or fewer were not left out in turn.")
    parts = [part for fold in planned for part in (fold.train, *fold.tests.values())]
    screened = table_digest(*(part.implausible for part in parts if part.implausible is not None))
    settings = ([list(fold.tests) for fold in planned], scenario.threads, restricted, kind.settings)
    sides = {name or "Held out": part for name, part in planned[0].tests.items()}
    sides["Training set"] = planned[0].train
    groups = table_digest(*(data.groups_of(part, scenario.groups) for part in parts))
    breakdowns = (broken_down, groups, scenario.perturbations, scenario.lab, scenario.seed)
    return Dataset(
        content=_Study(
            scenario,
            kind,
            planned,
            restricted,
            uncounted,
            data.patients_elsewhere(internal, left_out),
            broken_down,
        ),
        title=sources[INTERNAL].title,
        credit="; ".join(dict.fromkeys(source.credit for source in sources.values() if source.credit)),
        digest=table_digest(*(frame for part in parts for frame in (part.rows, part.inputs))),
        key=repr(
            (
                internal.features,
                internal.rows_are_patients,
                internal.label_range,
                settings,
                screened,
                breakdowns,
            )
        ),
        facts=tuple(facts()),
        notes=(*notes, *warnings),
        external_sites=tuple(others),
        pairing=by_items(partial(_test_items, kind, planned)),
        exhibits=characteristics(
            {name: described(part) for name, part in sides.items()}, restricted=restricted
        ),
    )


def _site_rows(fold: data.Fold, site: str) -> pd.DataFrame:
    """Give a site's test rows. Two databases may use the same number for different patients."""
    rows, database = fold.tests[site].rows, site if fold.name == INTERNAL else INTERNAL
    return rows.assign(patient=f"{database}/" + rows["patient"], site=site)


def _test_items(kind: OutcomeKind[Any], folds: Sequence[data.Fold]) -> pd.DataFrame:
    parts = {
        (f.name, site): outcomes_of(kind, _site_rows(f, site)).set_index("id")
        for f in folds
        for site in f.tests
    }
    return pd.concat(parts, names=["fold", "site"])


def _run(study: _Study, system: System, seeds: range, progress: Progress) -> Run:
    scenario = study.scenario
    lab = scenario.lab or (strongest_lab(study.folds[0].train) if scenario.perturbations else None)
    copies = {
        (index, site): perturbed_copies(
            scenario.perturbations, study.folds[index].tests[site], lab, scenario.seed
        )
        for index, site in study.broken_down
    }

    def score(index: int, model: Model) -> dict[str, Scores]:
        fold = study.folds[index]
        if model.known_rows is not None or (fold.name != INTERNAL and not model.trained):
            raise InputError(
                "Stored predictions cannot be tested across sites, and a ready-made model cannot be "
                "retrained without a site."
            )
        return {
            site: scores_of(study.kind, model, test, copies.get((index, site), {}))
            for site, test in fold.tests.items()
        }

    splits = [Split(fold.train, fold.tests[INTERNAL], study.kind, scenario.threads) for fold in study.folds]
    trainings = train_and_score(system, splits, seeds, progress, score)
    tables, shifted, unusual, scored = [], [], [], []
    hints: list[str] = []
    left_out = [fold.name for fold in study.folds[1:]]
    for index, fold in enumerate(study.folds):
        of_fold = trainings[index * len(seeds) : (index + 1) * len(seeds)]
        for site, test in fold.tests.items():
            rows = _site_rows(fold, site)
            by_seed = [training.scores[site] for training in of_fold]
            risks = scored_columns(by_seed, copies.get((index, site), {}))
            pooled = (
                ~test.rows["site"].isin(left_out) if left_out and fold.name == site == INTERNAL else False
            )
            table = risk_rows(study.kind, rows, data.groups_of(test, scenario.groups), risks)
            tables.append(table.assign(fold=fold.name, pooled=pooled, broken_down=(index, site) in copies))
            scored += by_seed if (index, site) in copies else []
            if fold.name == INTERNAL:
                found = study.kind.hints(rows, by_seed[0].test[None][None])
                hints += [extended(hint, f"({site or 'training site'})") for hint in found]
            if site != INTERNAL:
                shifted += data.most_shifted(site, fold.train, test, restricted=study.restricted)
                unusual.append([site, data.out_of_range(fold.train, test, restricted=study.restricted)])
    facts = {
        "shifted": shifted,
        "out_of_range": unusual,
        "uncounted": study.uncounted,
        "at_small_sites": study.at_small_sites,
        **(perturbation_facts(scored, list(copies.values()), lab) if copies else {}),
    }
    return run_of(trainings, seeds, tables, study.kind.facts(study.folds[0].train.rows) | facts, hints)


_ABOUT = RISK_MODEL.but(
    facts={
        **RISK_MODEL.facts,
        "Rows read (training site)": "flow",
        "Held out at the training site": "test_size",
    }
)
CROSS_SITE = Task(
    name="cross_site",
    scenario=CrossSiteScenario,
    metrics=metrics.METRICS,
    sensitivity=_sensitivity,
    source=lambda scenario, profile: source_name(*scenario.data[profile].every_site()),
    measures=lambda scenario, system, context: metrics.measures(
        scenario.kind(context.profile),
        system.entry.compare_to,
        context.metrics,
        scenario.groups,
        scenario.perturbations,
    ),
    prepare=_prepare,
    run=_run,
    about=_ABOUT,
    about_scenario=lambda scenario, profile: for_kind(_ABOUT, scenario.kind(profile)),
)
