"""`task: predictions`: the scenario of `check predictions`, stated in a suite's YAML file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from clingate.core.about import warning
from clingate.core.errors import InputError, called_from_python, option
from clingate.core.record import ConfigModel, Text, config_error
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System, SystemPlan
from clingate.core.vocabulary import Profile, Sensitivity
from clingate.io.filters import Filters
from clingate.io.folders import locate
from clingate.io.formats import read_table, source_digest
from clingate.io.joins import Join
from clingate.measure.levels import SITE
from clingate.measure.pairing import by_items
from clingate.measure.task import Check, Context, Dataset, Measure, Progress, Task
from clingate.tabular import risk_measures
from clingate.tabular.about import for_kind
from clingate.tabular.cohort import table_digest
from clingate.tabular.datasets.own_cohort import OwnJoin, as_list
from clingate.tabular.datasets.sources import Horizons
from clingate.tabular.models.prediction_file import PredictionColumns
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.kinds import kind_of, yaml_key
from clingate.tabular.outcomes.settings import OutcomeSettings, with_scores
from clingate.tabular.prediction.check import (
    PREDICTION_CHECK,
    PredictionInputs,
    planned_check,
    prediction_check,
)
from clingate.tabular.prediction.training_file import stale_training_file
from clingate.tabular.risk_run import held_out_rows, is_held_out, outcomes_of

_Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
# Each system's run, by the columns that its `score` names.
_Runs = Mapping[tuple[str, ...], Run]
_NO_PATIENT = warning(
    "no `patient` column is named, so each row counts as one patient. If patients repeat, intervals are too "
    "narrow."
)


class ScoredTable(ConfigModel):
    """A table of outcomes and predictions, and which column holds what.

    Parameters
    ----------
    file
        The table, in any format. `~` and `$VARIABLES` are expanded.
    sheet
        The sheet of a workbook.
    label
        The column of the outcome.
    event
        The label's value for an event, unless that is 1, yes or true.
    kind
        The kind of outcome: `binary` (the default), `survival`, `regression` or `multiclass`.
    time
        The column of the time of the event or of censoring.
    competing
        The label's value, or list of values, for a competing event.
    weight
        The column of sampling weights.
    id
        The column that names each row. Without it, a baseline's rows are paired by their number.
    patient
        The column that names the patient. Without it, each row counts as a patient.
    site
        The column of the hospital or centre.
    where
        Filters that a row must meet, as in `{ITTFL: Y, ARM: [A, B]}` or `[ITTFL=Y, AGE>=65]`.
    join
        Tables whose columns to add, as in `[{file: adsl.xpt, on: USUBJID}]`.
    describe
        More columns for the table of patient characteristics.
    categories
        The columns that hold codes, whatever they look like.
    train
        The table of predictions for the training rows, for membership inference.
    sensitivity
        `restricted` hides counts of 1 to 10; `open` and `simulated` do not.
    predictions
        A table that takes the place of the one that holds the scores, and then one for that of `train`.
        `--eval-predictions` sets it.
    """

    file: str
    label: Text
    event: Text | None = None
    kind: Text | None = None
    time: Text | None = None
    competing: _Texts = ()
    weight: Text | None = None
    id: Text | None = None
    patient: Text | None = None
    site: Text | None = None
    where: Filters = ()
    join: Annotated[tuple[OwnJoin, ...], BeforeValidator(as_list)] = ()
    describe: _Texts = ()
    categories: _Texts = ()
    sheet: Text | None = None
    train: str | None = None
    sensitivity: Sensitivity = "restricted"
    predictions: _Texts = ()

    @model_validator(mode="after")
    def _replaces_every_table_of_scores(self) -> Self:
        if self.predictions and self.train and len(self.predictions) != 2:
            raise config_error(
                "The scenario has `train`, so give two tables: the new model's predictions for the test "
                "rows, and then those for its training rows.",
                "predictions",
            )
        if len(self.predictions) > 1 and not self.train:
            raise config_error("Give one table, since the scenario has no `train`.", "predictions")
        return self


class PredictionsScenario(Scenario):
    """A scenario of `predictions`, which gates a table as `clingate check predictions` does.

    Every row is a test row, and each system names its columns in `score`. Gates know this task as
    `risk_prediction`.

    Parameters
    ----------
    data
        The table.
    groups
        The columns to check fairness by. They may be crossed or banded, as in `sex*age:40,65`.
    cutoff
        The risk from which a patient is flagged. Default: the event rate.
    horizon
        For a time to an event, the time or the list of times that the risks are for.
    ranking
        Whether the scores only rank the patients. Calibration is then not measured.
    """

    data: dict[Profile, ScoredTable] = Field(min_length=1)
    groups: tuple[Text, ...] = ()
    cutoff: float | None = None
    horizon: Horizons = ()
    ranking: bool = False

    @model_validator(mode="after")
    def _systems_are_columns(self) -> Self:
        reason = "Predictions that were made elsewhere cannot be trained again."
        self._refuse_in_systems(seeds=reason, sweep=reason)
        for name, entry in self.systems.items():
            if set(entry.model_extra or ()) != {"score"}:
                raise config_error("Give its column as `score`, and no other setting.", "systems", name)
        for profile in self.data:
            try:
                with called_from_python():
                    kind = kind_of(self.outcome(profile)[0], yaml_key)
            except InputError as error:
                raise config_error(str(error)) from None
            if len(self.systems) > 1 and (len(kind.outputs) > 1 or max(map(len, self.scores)) > 1):
                raise config_error("A model with several columns needs a scenario of its own.", "systems")
        return self

    @property
    def scores(self) -> list[tuple[str, ...]]:
        """Each system's `score`."""
        return [_score(plan.settings) for plan in self.system_plans()]

    def outcome(self, profile: Profile) -> tuple[OutcomeSettings, tuple[str, ...]]:
        """Give the outcome's settings, and the columns of all the scores."""
        data = self.data[profile]
        settings = OutcomeSettings(
            data.kind, data.time, self.horizon, data.competing, (), self.cutoff, self.ranking, data.weight
        )
        return with_scores(settings, [column for score in self.scores for column in score])

    def site_column(self, profile: Profile) -> str | None:
        """Give the table's `site`."""
        return self.data[profile].site


def _score(settings: Mapping[str, Any]) -> tuple[str, ...]:
    score = settings.get("score")
    return tuple(map(str, score if isinstance(score, list | tuple) else [score]))


def _measures(scenario: PredictionsScenario, system: SystemPlan, context: Context) -> Iterator[Measure]:
    data, check = scenario.data[context.profile], planned_check((), (), sites=False)
    columns = PredictionColumns("", groups=scenario.groups, site=data.site)
    train = Path(data.train) if data.train else None
    inputs = PredictionInputs(Path(data.file), columns, scenario.outcome(context.profile)[0], train=train)
    check = replace(check, dataset=replace(check.dataset, content=inputs))
    stated = PREDICTION_CHECK.scenario.model_construct(data={context.profile: check})
    yield from PREDICTION_CHECK.measures(stated, system, context)


def _inputs(scenario: PredictionsScenario, context: Context) -> PredictionInputs:
    data, root = scenario.data[context.profile], context.root
    settings, scores = scenario.outcome(context.profile)
    file, train = locate(data.file, root), locate(data.train, root) if data.train else None
    joins = [Join(locate(join.file, root), join.on, join.sheet) for join in data.join]
    if data.predictions:
        new, *trained = (root / name for name in data.predictions)
        train = trained[0] if trained else None
        scored = [read_table(join.source, expect=scores, sheet=join.sheet).has(scores[0]) for join in joins]
        joins = [replace(join, source=new) if has else join for join, has in zip(joins, scored, strict=True)]
        file = file if any(scored) else new
    columns = PredictionColumns(
        *(scores, data.label, data.event, data.id, data.patient, scenario.groups, data.site, data.where),
        sheet=data.sheet,
        categories=data.categories,
        joins=tuple(joins),
        describe=data.describe,
    )
    return PredictionInputs(file, columns, settings, train=train)


def items_digest(kind: OutcomeKind[Any], run: Run) -> str:
    """Hash a run's test rows without their scores, so that another model's table is the same data."""
    rows = held_out_rows(run)
    return table_digest(outcomes_of(kind, rows), rows.filter([SITE]))


def _prepare(scenario: PredictionsScenario, context: Context) -> Dataset[_Runs]:
    if context.limit is not None:
        raise InputError(f"A table of predictions is judged whole. Leave out {option('--eval-limit')}.")
    # The scenario's keys are named as the Python API's keywords are.
    with called_from_python():
        inputs = _inputs(scenario, context)
        check: Check = prediction_check(inputs, scenario.data[context.profile].sensitivity)
    if check.problems:
        raise InputError(" ".join(check.problems))
    runs: list[Run] = [recipe.factory() for _, recipe in check.systems.values()]
    if len(runs) != len(scenario.scores):
        raise InputError("Each system needs a `score` of its own: one column, or one for each output.")
    read, kind = check.dataset, inputs.kind
    file = ("File", f"{inputs.file.name} (SHA-256 {source_digest(inputs.file)[:12]})")

    def items() -> pd.DataFrame:
        return outcomes_of(kind, held_out_rows(runs[0])).set_index("id")

    return Dataset(
        dict(zip(scenario.scores, runs, strict=True)),
        read.title,
        items_digest(kind, runs[0]),
        key=read.digest,
        facts=read.facts if inputs.columns.joins else (*read.facts, file),
        notes=read.notes if inputs.columns.patient else (*read.notes, _NO_PATIENT),
        pairing=by_items(items, is_held_out),
        exhibits=read.exhibits,
        conflict=partial(stale_training_file, runs) if inputs.train else None,
    )


def _run(runs: _Runs, system: System, _seeds: range, _progress: Progress) -> Run:
    if system.settings.get("file") != "":
        raise InputError(
            "The scores are in the scenario's table, so the fixture must return clingate.predictions() with "
            "no file. A model that is to be run needs `task: risk_prediction`."
        )
    return runs[_score(system.settings)]


# It has the check's name, so that the gates on `task: risk_prediction` cover it.
PREDICTIONS = Task(
    name=PREDICTION_CHECK.name,
    scenario=PredictionsScenario,
    metrics=(*risk_measures.METRICS, risk_measures.COMPARISON_GAP),
    sensitivity=lambda scenario, profile: scenario.data[profile].sensitivity,
    measures=_measures,
    prepare=_prepare,
    run=_run,
    about=PREDICTION_CHECK.about,
    about_scenario=lambda scenario, profile: for_kind(
        PREDICTION_CHECK.about, kind_of(scenario.outcome(profile)[0])
    ),
)
