"""The `synthetic_data` task: a synthesizer sees some patients of a cohort, and the rest judge its output."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import pandas as pd
from pydantic import Field, model_validator
from threadpoolctl import threadpool_limits

from clingate.core.about import warning
from clingate.core.errors import InputError, suggest
from clingate.core.estimate import Estimate
from clingate.core.libraries import seeded_globals
from clingate.core.run import Run
from clingate.core.scenario import ByProfile, System, SystemPlan
from clingate.core.vocabulary import Profile
from clingate.io.table import Table
from clingate.measure.efficiency import TRAINING_SECONDS
from clingate.measure.shards import parallel_map
from clingate.measure.task import Context, Dataset, Evidence, Measure, Progress, Task
from clingate.privacy.accounting import cautions
from clingate.stats.intervals import mean_of
from clingate.store.code_identity import library_digest
from clingate.tabular.cohort import held_out, limited
from clingate.tabular.datasets.sources import (
    CohortScenario,
    Horizons,
    cohort_sensitivity,
    drift_warning,
    scenario_kind,
    source_of,
)
from clingate.tabular.models.model import require_both_outcomes
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.risk_measures import BUDGET
from clingate.tabular.risk_run import Split
from clingate.tabular.synthetic import metrics, utility
from clingate.tabular.synthetic.answers import Asking, Questions, table_of_cohort
from clingate.tabular.synthetic.data import RealRows, as_one_table, real_rows_of, require_rows
from clingate.tabular.synthetic.run import ATTACK_METHOD, STEPS, assess, is_installed, steps_for
from clingate.tabular.synthetic.schema import table_of
from clingate.tabular.synthetic.system import MostEpochs, Synthesizer, cut_short, is_synthesizer

_OUTPUT = "The synthesizer's output"


class SyntheticScenario(CohortScenario, Asking):
    """A scenario of `synthetic_data`, which trains a synthesizer and judges its rows for privacy and utility.

    Parameters
    ----------
    horizon
        For a time to an event, the time or the list of times by which the model of utility predicts risks.
    secret
        The column that the inference attack guesses. Default: the label.
    quasi
        The columns that an attacker is likely to know. They add linkage attacks.
    max_epochs
        The most epochs for which CTGAN and TVAE train, as in `{demo: 10}` or `{demo: {ctgan: 10, tvae: 60}}`.
        The report says where training was cut short.
    """

    horizon: Horizons = ()
    secret: str | None = None
    quasi: tuple[str, ...] = ()
    max_epochs: ByProfile[MostEpochs] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        reason = "Synthetic rows are always compared with the real ones. Remove this key."
        self._refuse_in_systems(compare_to=reason)
        for profile in self.data:
            self.kind(profile)
        return self

    def kind(self, profile: Profile) -> OutcomeKind[Any]:
        """Give the kind of outcome that the scenario has in a profile. Synthetic rows have no weights."""
        return scenario_kind(self.data[profile], horizons=self.horizon, weight=None)


@dataclass(frozen=True, repr=False, eq=False)
class _Study(Split):
    secret: str | None
    max_epochs: MostEpochs | None
    restricted: bool
    questions: Questions
    quasi: tuple[str, ...]

    @cached_property
    def real(self) -> RealRows:
        return real_rows_of(self.train, self.test, self.secret, restricted=self.restricted, quasi=self.quasi)


def _measures(scenario: SyntheticScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    def seconds(evidence: Evidence) -> Estimate:
        return mean_of(evidence.run.facts["seconds"], (0, float("inf"))).noting("Sampling is included.")

    sites = scenario.site_column(context.profile) is not None
    yield from utility.measures(scenario.kind(context.profile), scenario.groups, context.metrics, sites=sites)
    yield from scenario.questions.measures()
    yield from metrics.similarity_and_privacy(system, quasi=bool(scenario.quasi))
    yield replace(BUDGET, since=2)
    yield Measure(metric=TRAINING_SECONDS, compute=seconds)


def _prepare(scenario: SyntheticScenario, context: Context) -> Dataset[_Study]:
    kind = scenario.kind(context.profile)
    source = source_of(scenario.data[context.profile], scenario.groups, context.root, kind)
    cohort, restricted = source.load(), source.sensitivity == "restricted"
    in_holdout = held_out(cohort, kind.strata(cohort.rows), scenario.test_fraction, scenario.seed)
    train, holdout = cohort.take(~in_holdout), limited(cohort.take(in_holdout), context.limit, scenario.seed)
    require_rows(len(train), "The training set")
    require_rows(len(holdout), "The holdout")
    require_both_outcomes(train)
    varied = [str(name) for name, column in as_one_table(train).items() if column.nunique(False) > 1]
    for key, name in (("secret", scenario.secret), *(("quasi", name) for name in scenario.quasi)):
        if name is not None and name not in varied:
            raise InputError(f"`{key}` names no column that varies: '{name}'. {suggest(name, varied)}")

    max_epochs = scenario.max_epochs.get(context.profile)
    notes: list[str] = []
    if max_epochs is not None:
        most = max_epochs if isinstance(max_epochs, int) else max(max_epochs.values())
        notes.append(
            warning(
                f"training is cut to at most {most} epochs in this evaluation, "
                "whatever a system's settings say. A network's scores do not show what it does fully trained."
            )
        )
    if drift := drift_warning(cohort):
        notes.append(warning(drift))
    # The run does the costly attacks and comparisons, so it depends on their code.
    libraries = [
        library_digest(name) for name in ("sklearn", "statsmodels", "anonymeter") if is_installed(name)
    ]
    study = _Study(
        train,
        holdout,
        kind,
        scenario.threads,
        scenario.secret,
        max_epochs,
        restricted,
        scenario.questions,
        scenario.quasi,
    )
    methods = [*utility.notes(study.real, study.questions.follow_up), ATTACK_METHOD]
    notes = [*cohort.notes, *methods, *notes, *study.questions.checked(table_of_cohort(train))]
    settings = (
        scenario.secret,
        scenario.quasi,
        max_epochs,
        restricted,
        libraries,
        scenario.analyses,
        scenario.rules,
    )
    return study.dataset(source, settings, names=("Training set", "Holdout"), notes=notes)


def _run(
    study: _Study, system: System, seeds: range, progress: Progress, steps: tuple[str, ...] = STEPS
) -> Run:
    if not is_synthesizer(system):
        raise InputError("The fixture must return clingate.synthesizer(...) in a synthetic_data scenario.")
    synthesizer: Synthesizer = system.factory(study.train, **cut_short(system, study.max_epochs))

    def sample(seed: int) -> tuple[Table, float]:
        progress(f"seed {seeds.index(seed) + 1} of {len(seeds)}")
        with seeded_globals(seed):
            start = time.perf_counter()
            output = synthesizer.make(as_one_table(study.train).copy(), len(study.train), seed)
            seconds = time.perf_counter() - start
        if not isinstance(output, pd.DataFrame):
            raise InputError(f"{_OUTPUT} is a {type(output).__name__}. It must be a DataFrame.")
        require_rows(len(output), _OUTPUT)
        return table_of(output, _OUTPUT), seconds

    with threadpool_limits(study.threads):
        tables, seconds = zip(*parallel_map(sample, seeds), strict=True)
        run = assess(study.real, [*map(study.real.schema.read, tables)], seeds, progress, steps)
        train, propensity = table_of_cohort(study.train), "propensity" in steps
        run = study.questions.answered(run, study.real, train, tables, progress, propensity=propensity)
    facts, guarantee = {**run.facts, "seconds": seconds}, synthesizer.guarantee
    notes = (*run.notes, *cautions(guarantee.outside if guarantee else ()))
    return replace(run, facts=facts, notes=notes, device=synthesizer.device, guarantee=guarantee)


def _run_for(scenario: SyntheticScenario, system: SystemPlan) -> partial[Run]:
    """Spare a control the attacks that no cell reads. The entries of one fixture still share a run."""
    entries = [entry for entry in scenario.systems.values() if entry.fixture == system.entry.fixture]
    if any(entry.caught_by is None or entry.metrics is None for entry in entries):
        return partial(_run, steps=STEPS)
    names = {name for entry in entries for name in (entry.caught_by, *(entry.metrics or ())) if name}
    return partial(_run, steps=steps_for(names))


SYNTHETIC_DATA = Task(
    name="synthetic_data",
    scenario=SyntheticScenario,
    metrics=metrics.METRICS,
    sensitivity=cohort_sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=_run,
    run_for=_run_for,
    about=metrics.ABOUT,
    about_scenario=lambda scenario, profile: utility.about(metrics.ABOUT, scenario.kind(profile)),
)
