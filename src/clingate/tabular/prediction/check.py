"""Gating a user's files of predictions, with no model to train."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.about import extended, warning
from clingate.core.advice import advised, for_engineers
from clingate.core.errors import InputError, option
from clingate.core.run import Run
from clingate.core.scenario import SystemPlan
from clingate.core.vocabulary import Sensitivity
from clingate.io.filters import as_meant
from clingate.io.formats import Frame, Source, read_table, same_source, source_digest
from clingate.io.table import name_key
from clingate.measure.levels import SITE
from clingate.measure.pairing import Pairing, by_items
from clingate.measure.task import (
    CANDIDATE,
    Check,
    Context,
    Dataset,
    Gating,
    Measure,
    check_task,
    given,
    given_run,
)
from clingate.measure.wrappers import versus
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL, for_kind
from clingate.tabular.characteristics import characteristics
from clingate.tabular.fairness import checked_risk_factors
from clingate.tabular.models import prediction_file
from clingate.tabular.models.prediction_file import PredictionColumns, PredictionFile
from clingate.tabular.outcomes import OutcomeKind, ranking
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.overlap import ids_agree, ids_in, numbers_the_rows, patient_on_both_sides, repeats_rows
from clingate.tabular.prediction.training_file import read_training
from clingate.tabular.risk_measures import COMPARISON_GAP
from clingate.tabular.risk_run import is_held_out, risk_columns, risk_rows

_ID, _SYSTEM = "tabular_user/predictions", "model"
_OVERLAP = (
    "The training file repeats rows of the test file, more than chance explains. That flatters every score, "
    "and hides a leak from the attack. Split training and test rows by patient, and train again."
)
_SHARED_IDS = warning("Some ids are in both tables. If they are the same rows, every score is flattered.")
_BLANKED = warning(
    "some rows have an outcome in the baseline and none now, so no change covers them. "
    "Leaving out hard cases is no gain."
)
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
    kind, columns, restricted = inputs.kind, inputs.columns, sensitivity == "restricted"
    if len(kind.outputs) <= 1:
        columns = replace(columns, score=columns.scores[:1], rivals=columns.scores[1:])
    if inputs.baseline is not None and columns.id is None:
        needs = f"{option('--baseline')} needs {option('--id')}"
        raise InputError(f"{needs}, the column that names each row in both tables.")
    test = prediction_file.read_predictions(inputs.file, columns, kind)
    columns = replace(columns, rivals=tuple(test.rivals))
    names = (*columns.scores, *columns.rivals) if columns.rivals else (_SYSTEM,)
    tables = _tables(kind, test, held_out=True)
    run_facts = {**kind.facts(tables[0]), "membership_note": _MATCHED}
    digests = [source_digest(source) for source in (inputs.file, *(join.source for join in columns.joins))]
    facts = [
        *test.flow.lines(restricted=restricted),
        ("Evaluated", kind.size(test.rows, restricted=restricted)),
        *kind.stated(tables[0], of="these rows", restricted=restricted),
        *_inputs_stated(test, columns, digests),
    ]
    notes, sides = [*test.notes, *ranking.cautions(kind.settings)], {"Test set": test.described}
    for name, scores in zip(names, test.by_system, strict=True):
        hints = kind.hints(tables[0], scores[None])
        notes += [extended(hint, f"({name})") if columns.rivals else hint for hint in hints]
    earlier: list[pd.DataFrame] = []
    problems: tuple[str, ...] = ()
    pairing = None
    if inputs.baseline is not None:
        earlier, pairing, cautions = _baseline(inputs.baseline, test, columns, kind)
        notes += cautions
    if inputs.train is not None:
        train, cautions = read_training(inputs.train, inputs.file, columns, kind)
        notes += cautions
        _refuse_overlap(test, replace(train, path=inputs.train), columns)
        if _repeats_test_rows(kind, test, train):
            problems = (_OVERLAP,)
        else:
            _refuse_undeclared_patients(test, train)
            notes += [_SHARED_IDS] if columns.id and test.rows["id"].isin(train.rows["id"]).any() else []
        facts += [
            (f"Training file: {label.lower()}", text)
            for label, text in train.flow.lines(restricted=restricted)
        ]
        facts.append(("Training set", kind.size(train.rows, restricted=restricted)))
        sides["Training set"] = train.described
        parts = zip(tables, _tables(kind, train, held_out=False), strict=True)
        tables = [pd.concat(part, ignore_index=True) for part in parts]
    rival = CANDIDATE.model_copy(update={"compare_to": names[0]})
    return Check(
        id=_ID,
        title="A file of predictions",
        task=PREDICTION_CHECK,
        sensitivity=sensitivity,
        dataset=Dataset(
            inputs,
            " with ".join([inputs.file.name, *(join.source.name for join in columns.joins)]),
            hashlib.sha256("".join(digests).encode()).hexdigest() if columns.joins else digests[0],
            facts=tuple(facts),
            notes=tuple(notes),
            pairing=pairing,
            exhibits=characteristics(sides, restricted=restricted),
        ),
        systems={
            name: (CANDIDATE if name == names[0] else rival, given(Run(table, run_facts, device="")))
            for name, table in zip(names, tables, strict=True)
        },
        baseline={name: Run(table, run_facts) for name, table in zip(names, earlier, strict=False)},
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


def _measures(check: Check, system: SystemPlan, context: Context) -> Iterator[Measure]:
    inputs: PredictionInputs = check.dataset.content
    kind, groups, sites = inputs.kind, inputs.columns.groups, inputs.columns.site is not None
    read = risk_measures.reader(kind)
    yield from risk_measures.overall(kind, read, context.metrics)
    yield from risk_measures.breakdowns(kind, read, context.metrics, groups=groups, sites=sites)
    if (first := system.entry.compare_to) is not None:
        for metric in kind.metrics(context.metrics):
            if metric.better != "neither" and (metric.draws or metric.difference):
                gating: Gating = "implicit" if metric is kind.primary else "explicit"
                gap = versus(
                    metric, read, first, name=COMPARISON_GAP, dimension=metric.dimension, gating=gating
                )
                yield replace(gap, has_change=False)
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
        yield advised(
            "Each row counts as one patient. If patients repeat, intervals are too narrow.", f"Use {patient}."
        )
    baseline = f"{option('--baseline FILE')} with {option('--id COL')}"
    wanted = {
        f"{option('--group COL')} for fairness": not columns.groups,
        f"{option('--site COL')} for gaps between sites": columns.site is None,
        f"{baseline} for the paired change from an earlier model": inputs.baseline is None,
        f"{option('--train FILE')} for membership inference": inputs.train is None,
        "the model itself, in a suite (clingate init), for robustness, epsilon and efficiency": True,
    }
    inputs_wanted = "; ".join(text for text, lacking in wanted.items() if lacking)
    yield for_engineers(f"More input would unlock more: {inputs_wanted}.")


def _inputs_stated(
    file: PredictionFile, columns: PredictionColumns, digests: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Say which columns were judged, and how the rows were put together and chosen."""
    scores = ", ".join(f"'{name}'" for name in (*columns.scores, *columns.rivals))
    yield "Scores", scores + (", each a system that is paired with the first" if columns.rivals else "")
    if columns.joins:
        yield "File", f"{file.path.name} (SHA-256 {digests[0][:12]})"
    for join, digest in zip(columns.joins, digests[1:], strict=True):
        yield "Joined", f"{join.source.name} (SHA-256 {digest[:12]}), on {', '.join(join.on)}"
    if file.filters:
        yield "Filters", "; ".join(file.filters)


def _tables(kind: OutcomeKind[Any], file: PredictionFile, *, held_out: bool) -> list[pd.DataFrame]:
    """Make each system's part of its run's table."""
    rows = file.rows if "id" in file.rows else file.rows.assign(id=file.rows.index)
    # The groups of training rows are read only to describe them.
    groups = file.groups if held_out else file.groups[[]]
    return [risk_rows(kind, rows, groups, risk_columns([s]), held_out=held_out) for s in file.by_system]


def _baseline(
    path: Source, test: PredictionFile, columns: PredictionColumns, kind: OutcomeKind[Any]
) -> tuple[list[pd.DataFrame], Pairing | None, list[str]]:
    """Give the baseline's table for each system, the pairing if rows were added since, and any warning."""
    old = prediction_file.read_predictions(path, _baseline_columns(path, columns, kind), kind)
    positions = prediction_file.pair_with_baseline(test, old)
    tables = [
        table.assign(**risk_columns([scores[positions]]))[positions >= 0].reset_index(drop=True)
        for table, scores in zip(_tables(kind, test, held_out=True), old.by_system, strict=True)
    ]
    pairing = by_items(lambda: test.rows[["id"]].set_index("id"), is_held_out)
    blanked = "label" in old.rows and old.rows["id"].isin(test.ids_without_outcome).any()
    return tables, pairing if (positions < 0).any() else None, [_BLANKED] if blanked else []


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
        rivals=columns.rivals,
        where=tuple(pair for pair in columns.where if has(as_meant(table, pair)[0])),
        categories=tuple(filter(has, columns.categories)),
    )


def _refuse_undeclared_patients(test: PredictionFile, train: PredictionFile) -> None:
    tested, seen = (ids_in(file.likely_patients, len(file.rows)) for file in (test, train))
    names = {name_key(str(name)): name for name in tested}
    seen = seen.rename(columns=lambda name: names.get(name_key(name), name))
    likely = pd.concat([tested, seen], join="inner", ignore_index=True)
    # A filter leaves gaps in numbers that only count each file's rows.
    ours, theirs = (
        {name_key(column.name) for column in file.unfiltered if numbers_the_rows(column.values.to_pylist())}
        for file in (test, train)
    )
    likely = likely.drop(columns=[name for name in likely if name_key(str(name)) in ours & theirs])
    sites = pd.concat([test.rows[SITE], train.rows[SITE]], ignore_index=True) if SITE in train.rows else None
    in_test = np.arange(len(likely)) < len(test.rows)
    if name := patient_on_both_sides(likely, sites, in_test, may_restart=True):
        raise InputError(
            f"Some values of '{name}' are in both training and test rows, which flatters every score. "
            f"Split them by patient, and name the column of patients as {option('--patient')}."
        )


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
