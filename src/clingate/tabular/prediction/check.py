"""Gating a user's files of predictions, with no model to train."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.about import extended, warning, warnings_in
from clingate.core.errors import InputError, option
from clingate.core.run import Run
from clingate.core.scenario import SystemPlan
from clingate.core.vocabulary import Sensitivity
from clingate.io.formats import Frame, Source, read_table, same_source, source_digest
from clingate.io.selection import rows_with
from clingate.measure.levels import SITE
from clingate.measure.task import CANDIDATE, Check, Context, Dataset, Measure, check_task, given, given_run
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL, for_kind
from clingate.tabular.fairness import checked_risk_factors
from clingate.tabular.models import prediction_file
from clingate.tabular.models.prediction_file import PredictionColumns, PredictionFile
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.overlap import ids_agree, repeats_rows
from clingate.tabular.risk_run import risk_columns, risk_rows

_ID, _SYSTEM = "tabular_user/predictions", "model"
_OVERLAP = (
    "The training file repeats rows of the test file, more than chance explains. That flatters every score, "
    "and hides a leak from the attack. Split training and test rows by patient, and train again."
)
_SHARED_IDS = warning("Some ids are in both tables. If they are the same rows, every score is flattered.")
_MATCHED = "The attack is fair only if training and test patients are a random split of one population."


@dataclass(frozen=True)
class PredictionInputs:
    """The predictions for test rows, and perhaps an earlier model's, and those for training rows."""

    file: Source
    columns: PredictionColumns
    outcome: OutcomeSettings | None = None
    baseline: Source | None = None
    train: Source | None = None
    risk_factors: tuple[str, ...] = ()

    @property
    def kind(self) -> OutcomeKind[Any]:
        """The kind of outcome that the files hold."""
        return kind_of(self.outcome or OutcomeSettings())


def prediction_check(inputs: PredictionInputs, sensitivity: Sensitivity) -> Check:
    """Read the predictions, and those of the baseline and the training rows, and state their scenario."""
    columns, restricted = inputs.columns, sensitivity == "restricted"
    kind = inputs.kind
    if inputs.baseline is not None and columns.id is None:
        needs = f"{option('--baseline')} needs {option('--id')}"
        raise InputError(f"{needs}, the column that names each row in both tables.")
    test = prediction_file.read_predictions(inputs.file, columns, kind)
    table = _rows(kind, test, held_out=True)
    run_facts = {**kind.facts(table), "membership_note": _MATCHED}
    facts = [
        *test.flow.lines(restricted=restricted),
        ("Evaluated", kind.size(test.rows, restricted=restricted)),
        *kind.stated(table, of="these rows", restricted=restricted),
    ]
    notes, baseline = [*test.notes, *kind.hints(table, test.scores[None])], {}
    problems: tuple[str, ...] = ()
    if inputs.baseline is not None:
        old = prediction_file.read_predictions(
            inputs.baseline, _baseline_columns(inputs.baseline, columns, kind), kind
        )
        old_risks = prediction_file.pair_with_baseline(test, old)
        baseline[_SYSTEM] = Run(table.assign(**risk_columns([old_risks])), run_facts)
    if inputs.train is not None:
        train = prediction_file.read_predictions(inputs.train, _train_columns(inputs.train, columns), kind)
        notes += [extended(note, "(The training file.)") for note in warnings_in(train.notes)]
        _refuse_overlap(test, train, columns)
        if _repeats_test_rows(kind, test, train):
            problems = (_OVERLAP,)
        elif columns.id is not None and test.rows["id"].isin(train.rows["id"]).any():
            notes.append(_SHARED_IDS)
        facts += [
            (f"Training file: {label.lower()}", text)
            for label, text in train.flow.lines(restricted=restricted)
        ]
        facts.append(("Training set", kind.size(train.rows, restricted=restricted)))
        table = pd.concat([table, _rows(kind, train, held_out=False)], ignore_index=True)
    return Check(
        id=_ID,
        title="A file of predictions",
        task=PREDICTION_CHECK,
        sensitivity=sensitivity,
        dataset=Dataset(
            inputs, inputs.file.name, source_digest(inputs.file), facts=tuple(facts), notes=tuple(notes)
        ),
        systems={_SYSTEM: (CANDIDATE, given(Run(table, run_facts, device="")))},
        baseline=baseline,
        baseline_name=inputs.baseline.name if inputs.baseline else None,
        notices=tuple(_still_locked(inputs)),
        problems=problems,
        risk_factors=checked_risk_factors(inputs.risk_factors, columns.groups, columns.site),
    )


def planned_check(groups: tuple[str, ...], risk_factors: tuple[str, ...], *, sites: bool) -> Check:
    """State the check of a table that does not exist yet. Its cases can be planned, and not scored."""
    columns = PredictionColumns("", groups=groups, site=SITE if sites else None)
    return Check(
        id=_ID,
        title="",
        task=PREDICTION_CHECK,
        sensitivity="restricted",
        dataset=Dataset(PredictionInputs(Frame(pd.DataFrame()), columns), "", ""),
        systems={_SYSTEM: (CANDIDATE, given(None))},
        risk_factors=risk_factors,
    )


def _measures(check: Check, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    inputs: PredictionInputs = check.dataset.content
    kind, groups, sites = inputs.kind, inputs.columns.groups, inputs.columns.site is not None
    read = risk_measures.reader(kind)
    yield from risk_measures.overall(kind, read, context.metrics)
    yield from risk_measures.breakdowns(kind, read, context.metrics, groups=groups, sites=sites)
    if inputs.train is not None:
        # The baseline's predictions for training rows are not known.
        yield from (replace(measure, has_change=False) for measure in risk_measures.membership(kind))


_ABOUT = RISK_MODEL.but(facts={**RISK_MODEL.facts, "Evaluated": "test_size"})
PREDICTION_CHECK = check_task(
    "risk_prediction",
    measures=_measures,
    run=given_run,
    about=_ABOUT,
    about_check=lambda check: for_kind(_ABOUT, check.dataset.content.kind),
)


def _still_locked(inputs: PredictionInputs) -> Iterator[str]:
    """What more input would add."""
    columns = inputs.columns
    if columns.patient is None:
        patient = option("--patient")
        yield f"Each row counts as one patient. If patients repeat, intervals are too narrow: use {patient}."
    baseline = f"{option('--baseline FILE')} with {option('--id COL')}"
    wanted = {
        f"{option('--group COL')} for fairness": not columns.groups,
        f"{option('--site COL')} for gaps between sites": columns.site is None,
        f"{baseline} for the paired change from an earlier model": inputs.baseline is None,
        f"{option('--train FILE')} for membership inference": inputs.train is None,
        "the model itself, in a suite (clingate init), for robustness, epsilon and efficiency": True,
    }
    yield f"More input would unlock more: {'; '.join(text for text, lacking in wanted.items() if lacking)}."


def _rows(kind: OutcomeKind[Any], file: PredictionFile, *, held_out: bool) -> pd.DataFrame:
    rows = file.rows if "id" in file.rows else file.rows.assign(id=file.rows.index)
    return risk_rows(kind, rows, file.groups, risk_columns([file.scores]), held_out=held_out)


def _baseline_columns(path: Source, columns: PredictionColumns, kind: OutcomeKind[Any]) -> PredictionColumns:
    """Choose a baseline's columns. It needs only ids and scores; any others that it has are checked too."""
    table = read_table(path, expect=[*columns.scores, columns.id or ""])

    def has(name: str | None) -> bool:
        try:
            return name is not None and bool(table.find(name))
        except InputError:
            return False

    has_outcome = all(map(has, (columns.label, *kind.settings.named_columns())))
    return PredictionColumns(
        score=columns.score,
        id=columns.id,
        label=columns.label if has_outcome else None,
        event=columns.event if has_outcome else None,
        patient=columns.patient if has(columns.patient) else None,
        where=tuple(pair for pair in columns.where if has(pair[0])),
        categories=tuple(filter(has, columns.categories)),
    )


def _train_columns(path: Source, columns: PredictionColumns) -> PredictionColumns:
    """Keep the filters that choose a population. One that no training row meets, as SPLIT=test, does not."""
    table = read_table(path, expect=columns.scores) if columns.where or columns.categories else None
    where = tuple(
        (name, value)
        for name, value in columns.where
        if table is not None and table.has(name) and rows_with(table.column(name), value).any()
    )
    categories = tuple(name for name in columns.categories if table is not None and table.has(name))
    return replace(columns, groups=(), site=None, where=where, sheet=None, categories=categories)


def _refuse_overlap(test: PredictionFile, train: PredictionFile, columns: PredictionColumns) -> None:
    same_scores = np.array_equal(np.sort(test.rows["score"]), np.sort(train.rows["score"]))
    if same_scores or same_source(train.path, test.path):
        raise InputError(
            f"{train.path}: It holds the same predictions as {test.path}, so no attack could tell them "
            f"apart. {option('--train')} needs the predictions for the rows that the model was trained on."
        )
    if columns.patient is not None and test.rows["patient"].isin(train.rows["patient"]).any():
        raise InputError(
            f"{train.path}: Some of its patients are also in {test.path}, which flatters every score. "
            "Split training and test rows by patient."
        )


def _repeats_test_rows(kind: OutcomeKind[Any], test: PredictionFile, train: PredictionFile) -> bool:
    """Tell whether the training file has test rows, by their ids or by their scores and outcomes alone."""
    seen, unseen = (file.rows[["score", *kind.columns]] for file in (train, test))
    if "id" in test.rows:
        seen, unseen = seen.set_index(train.rows["id"]), unseen.set_index(test.rows["id"])
        if ids_agree(seen, unseen, kind.columns):
            return True
    # Either file may have been saved with fewer decimals.
    return repeats_rows(seen, unseen) or repeats_rows(unseen, seen)
