"""A user's file of predictions, and the system that is made of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import Flow, count_text
from clingate.core.errors import InputError, option
from clingate.core.record import ConfigModel
from clingate.core.scenario import System, validated_settings
from clingate.io.clinical import holds_codes, is_mostly_numeric, measurements
from clingate.io.filters import Filter, Filters
from clingate.io.formats import Source, read_table
from clingate.io.guessing import ColumnGuess, guess_columns, holds_identifiers
from clingate.io.joins import Join
from clingate.io.selection import Options, Selection, frame_of
from clingate.io.table import Column, Mask, Places, Table
from clingate.io.values import Texts
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Model, Trainer
from clingate.tabular.outcomes import OutcomeKind, output_columns, outputs_in
from clingate.tabular.outcomes.binary import BINARY
from clingate.tabular.outcomes.settings import read_weights
from clingate.tabular.overlap import likely_patients


@dataclass(frozen=True)
class PredictionColumns:
    """Which column holds what. `label` is None only for a file of just ids and scores.

    `score` is a tuple for a model with several outputs, with a column for each class or horizon.
    `rivals` are the columns of other models' scores, and `describe` those for the table of characteristics.
    """

    score: str | tuple[str, ...]
    label: str | None = None
    event: str | None = None
    id: str | None = None
    patient: str | None = None
    groups: tuple[str, ...] = ()
    site: str | None = None
    where: tuple[Filter, ...] = ()
    sheet: str | None = None
    categories: tuple[str, ...] = ()
    joins: tuple[Join, ...] = ()
    rivals: tuple[str, ...] = ()
    describe: tuple[str, ...] = ()
    of_training: bool = False

    @property
    def scores(self) -> tuple[str, ...]:
        """The columns of the predictions."""
        return (self.score,) if isinstance(self.score, str) else self.score

    def names(self) -> list[str]:
        """List the columns and groups that are named, but for those of the filters and the joins."""
        named = (*self.scores, *self.rivals, self.label, self.id, self.patient, self.site, *self.groups)
        return [name for name in (*named, *self.describe) if name is not None]


@dataclass(frozen=True, repr=False, eq=False)
class PredictionFile:
    """The usable rows of a file. Its repr shows no data.

    `rows` has `score` and `patient` and, if they were asked for, the outcome's columns, `weight`, `id`
    and `site`. With several outputs, `score` is the first, and `scores` gives them all.
    Without a patient column, `patient` is the id or else the row's number. `described` has the
    characteristics, and `likely_patients` the columns that seem to name patients, where none is named.
    `unfiltered` has the same columns before any row was left out.
    """

    path: Source
    rows: pd.DataFrame
    groups: pd.DataFrame
    flow: Flow
    notes: tuple[str, ...]
    places: Places | None = None
    # Rows that were filtered out or have no outcome; a baseline may still hold them.
    ids_set_aside: frozenset[str] = frozenset()
    ids_without_outcome: frozenset[str] = frozenset()
    rivals: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    filters: tuple[str, ...] = ()
    described: pd.DataFrame = field(default_factory=pd.DataFrame)
    likely_patients: tuple[Column, ...] = ()
    unfiltered: tuple[Column, ...] = ()
    joins: tuple[Join, ...] = ()

    @property
    def sources(self) -> str:
        """The table and those that were joined to it, for a message."""
        return " joined to ".join(map(str, (self.path, *(join.source for join in self.joins))))

    @property
    def scores(self) -> NDArray[np.float64]:
        """The predictions, as (rows,) or (rows, outputs)."""
        return outputs_in(self.rows, "score")

    @property
    def by_system(self) -> tuple[NDArray[np.float64], ...]:
        """The predictions of the first model, and then of its rivals."""
        return self.scores, *self.rivals.values()


def option_names() -> Options:
    """Name the options as the user writes them."""
    return Options(
        option("--event"),
        option("--patient"),
        option("--where", "PARAMCD=VALUE"),
        option("--category"),
        option,
    )


def read_predictions(
    path: Source, columns: PredictionColumns, kind: OutcomeKind[Any] = BINARY
) -> PredictionFile:
    """Read a file's usable rows: one score, and usually one outcome, for each."""
    named = [*columns.names(), *(() if columns.label is None else kind.settings.named_columns())]
    selection = Selection.read(
        path,
        named,
        option_names(),
        columns.sheet,
        columns.categories,
        where=columns.where,
        joins=columns.joins,
    )
    table = selection.table
    predicted = {table.find(name): name for name in (*columns.rivals, *columns.scores)}
    if columns.label is not None and table.find(columns.label) in predicted:
        raise InputError(
            f"{path}: {option('--label')} and {option('--score')} name the same column. "
            "Give the outcome and the prediction."
        )

    if len(columns.scores) != max(1, len(kind.outputs)):
        wanted = f"one for each of {', '.join(kind.outputs)}" if kind.outputs else "one"
        raise InputError(f"{option('--score')} names {len(columns.scores)} columns, and needs {wanted}.")
    if columns.label is not None:
        kind.read_outcome(selection, columns.label, columns.event, columns.scores)
    scores = kind.read_scores(selection, columns.scores)
    selection.rows |= output_columns("score", scores)
    if scores.ndim > 1:
        selection.rows["score"] = np.where(np.isnan(scores).any(axis=1), np.nan, scores[:, 0])
    # A column that is named twice is one model.
    others = [name for name in dict.fromkeys(columns.rivals) if name in predicted.values()]
    others = [name for name in others if name not in columns.scores]
    rivals = {f"rival {name}": kind.read_scores(selection, [name]).ravel() for name in others}
    selection.rows |= rivals
    selection.read_identifiers(columns.id, columns.patient)
    filtered = selection.kept()
    selection.drop_missing(*kind.columns)
    with_outcome = selection.kept()
    _require_every_score(selection, list(rivals))
    if columns.label is not None and not columns.of_training:
        gated, coded = [*filter(None, (*columns.groups, columns.site))], kind.settings.name != "regression"
        selection.warn_of_selective_loss("score", gated, columns.label, coded=coded)
    selection.drop_missing("score", "id", "patient")
    # One id can be on a row that is filtered out and on one that is lost, as with ADaM's parameters.
    lost = _ids_at(selection, columns.id, selection.unmatched | with_outcome & ~selection.kept())
    if columns.label is not None:
        read_weights(selection, kind.settings)

    rows = {role: values for role, values in selection.rows.items() if role not in ("number", *rivals)}
    if "label" in rows:
        rows["label"] = rows["label"].astype(kind.label_type)
    if "patient" not in rows:
        rows["patient"] = rows["id"] if "id" in rows else selection.row_numbers()
    identifying = (columns.id, columns.patient)
    if columns.site is not None:
        rows["site"] = selection.levels(columns.site, identifying=identifying)
    groups = {name: selection.levels(name, identifying=identifying) for name in columns.groups}
    levels = groups | ({columns.site: rows["site"]} if columns.site is not None else {})
    kept = len(selection.table)
    return PredictionFile(
        path=path,
        rows=frame_of(rows, kept),
        groups=frame_of(groups, kept),
        flow=selection.flow,
        notes=tuple(selection.notes),
        places=selection.table.places,
        ids_set_aside=_ids_at(selection, columns.id, ~with_outcome) - lost,
        ids_without_outcome=_ids_at(selection, columns.id, filtered & ~with_outcome),
        rivals={name: selection.rows[f"rival {name}"].reshape(-1, *scores.shape[1:]) for name in others},
        filters=tuple(_filter_text(selection.table, *applied, identifying) for applied in selection.filters),
        described=_described(selection, columns, levels).set_axis(pd.Index(rows["patient"])),
        likely_patients=likely_patients(selection.table) if columns.patient is None else (),
        unfiltered=likely_patients(selection.whole) if columns.patient is None else (),
        joins=columns.joins,
    )


def _require_every_score(selection: Selection, rivals: Sequence[str]) -> None:
    """Blank the first score where a rival has none, so that all the models are judged on the same rows."""
    missing = np.isnan([selection.rows[role] for role in ("score", *rivals)])
    if (missing.any(axis=0) != missing.all(axis=0)).any():
        text = "a row that lacks one of the scores is left out for every model, so that all are paired."
        selection.notes.append(warning(text))
        selection.rows["score"] = np.where(missing.any(axis=0), np.nan, selection.rows["score"])


def _ids_at(selection: Selection, name: str | None, rows: Mask) -> frozenset[str]:
    if name is None or not rows.any():
        return frozenset()
    ids = frozenset(selection.whole.take(rows).column(name).values.to_pylist())
    # Ids such as 7.0 are known to the other file as 7.
    return ids | {text.removesuffix(".0") for text in ids}


def _filter_text(table: Table, name: str, text: str, identifying: Sequence[str | None]) -> str:
    names_patients = table.find(name) in [table.find(other) for other in identifying if other]
    return text if text and not names_patients else f"on {name}"


def group_parts(table: Table, groups: Sequence[str]) -> list[str]:
    """List the columns and bands that groups are made of, each once."""
    parts = (part.strip() for group in groups for part in ([group] if table.has(group) else group.split("*")))
    return list(dict.fromkeys(parts))


def _described(selection: Selection, columns: PredictionColumns, known: Mapping[str, Texts]) -> pd.DataFrame:
    """Read the characteristics: the parts of the groups, the site, and the columns that were asked for."""
    table, identifying = selection.table, (columns.id, columns.patient)
    identifiers = [table.find(name) for name in identifying if name]

    def read(name: str) -> NDArray[Any]:
        if name in columns.describe and table.has(name):
            column = table.column(name)
            if column.name in identifiers or holds_identifiers(column):
                raise column.error(f"it seems to hold identifiers. Leave it out of {option('--describe')}.")
            if is_mostly_numeric(column) and not (column.is_category or holds_codes(column)):
                return measurements(column, f"If it holds codes, give it as {option('--category')}.")
        return known[name] if name in known else selection.levels(name, identifying=identifying)

    names = (*group_parts(table, columns.groups), *filter(None, [columns.site]), *columns.describe)
    return frame_of({name: read(name) for name in names}, len(table))


def pair_with_baseline(new: PredictionFile, baseline: PredictionFile) -> NDArray[np.intp]:
    """Find each of the new rows in the baseline by its id, or give -1 for one that was added since."""
    if "id" not in new.rows or "id" not in baseline.rows:
        raise InputError(f"{option('--baseline')} needs {option('--id')}, to name each row in both tables.")
    baseline_ids = pd.Index(baseline.rows["id"])
    positions = baseline_ids.get_indexer(pd.Index(new.rows["id"]))
    if not (common := positions >= 0).any():
        raise _unmatched(new, baseline, ~common)
    extra = ~baseline_ids.isin(new.ids_set_aside)
    extra[positions[common]] = False
    if extra.any():
        raise _unmatched(baseline, new, extra)
    compared = [role for role in ("label", "time") if role in new.rows and role in baseline.rows]
    if _has_patients(new) and _has_patients(baseline):
        compared.append("patient")
    for role in compared:
        differs = common & (new.rows[role].to_numpy() != baseline.rows[role].to_numpy()[positions])
        if differs.any():
            raise InputError(
                f"{_place(new, differs)}: the {role} differs from that of the same id in {baseline.path}. "
                "Give both tables the same patients and outcomes."
            )
    return np.asarray(positions)


def describe_columns(path: Path, *, sheet: str | None = None) -> ColumnGuess:
    """The file's columns, and which of them seem to be the outcome, the score and so on."""
    return guess_columns(read_table(path, sheet=sheet))


def _has_patients(file: PredictionFile) -> bool:
    return not file.rows["patient"].equals(file.rows["id"])


def _place(file: PredictionFile, rows: Mask) -> str:
    return f"{file.places.source}, {file.places.first(rows)}" if file.places else str(file.path)


def _unmatched(file: PredictionFile, other: PredictionFile, rows: Mask) -> InputError:
    if file.rows["id"][rows].str.lstrip("0").isin(other.rows["id"].str.lstrip("0")).all():
        remedy = "One table has lost its ids' leading zeros: export the column again as text."
    elif rows.all():
        flag = option("--id")
        remedy = f"The tables hold other patients: score the same rows with both models, and check {flag}."
    else:
        remedy = "Score the same rows with both models: leaving out hard cases is no gain."
    return InputError(
        f"{_place(file, rows)}: this id has no usable row in {other.sources} "
        f"(unmatched rows: {count_text(int(rows.sum()), restricted=True)}). {remedy}"
    )


class _Columns(ConfigModel):
    file: str
    id: str
    score: str | tuple[str, ...]
    where: Filters
    sheet: str | None


def predictions(
    file: str | Path = "", *, id: str = "id", score: str = "score", root: str | Path = Path()
) -> System:
    """Make a system of risks that were predicted elsewhere, such as in SAS or R.

    A scenario can set `file`, `id`, `score`, `where` and `sheet`. The file is read in every evaluation.

    Parameters
    ----------
    file
        The table of predictions. A relative path starts from `root`.
    id, score
        Its column that matches the cohort's `id`, and its column of risks.
    root
        The folder of the suite.

    Examples
    --------
    >>> system = clingate.predictions("risks.csv", id="mrn", score="risk")
    """
    settings: dict[str, Any] = {"file": str(file), "id": id, "score": score, "where": {}, "sheet": None}
    return System(
        partial(_look_up, Path(root)), settings, check=partial(validated_settings, _Columns), stored=False
    )


def _look_up(root: Path, train: Cohort, /, **settings: Any) -> Trainer:
    given = _Columns(**settings)
    if not given.file:
        raise InputError("The system needs `file`: the table of predictions.")
    columns = PredictionColumns(score=given.score, id=given.id, where=given.where, sheet=given.sheet)
    file = read_predictions(root / Path(given.file).expanduser(), columns, train.kind)
    ids, scores = pd.Index(file.rows["id"]), file.scores

    def predict(inputs: pd.DataFrame) -> NDArray[np.float64]:
        if not inputs.index.isin(ids).all():
            raise InputError(
                f"{given.file} has no prediction for some test rows. The cohort needs `id`, and either a "
                "`split` column that marks the predicted rows as test rows or `test_fraction: 1`."
            )
        return np.asarray(scores.take(ids.get_indexer(inputs.index), axis=0))

    return lambda _seed: Model(predict, trained=False, known_rows=ids)
