"""A user's file of predictions, and the system that is made of one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import Flow, count_text
from clingate.core.errors import InputError, option
from clingate.core.record import ConfigModel
from clingate.core.scenario import System, validated_settings
from clingate.io.formats import Source, read_table
from clingate.io.selection import ColumnGuess, Options, Selection, frame_of, guess_columns
from clingate.io.table import Mask, Places
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Model, Trainer
from clingate.tabular.outcomes import OutcomeKind, output_columns, outputs_in
from clingate.tabular.outcomes.binary import BINARY
from clingate.tabular.outcomes.settings import read_weights


@dataclass(frozen=True)
class PredictionColumns:
    """Which column holds what. `label` is None only for a file of just ids and scores.

    `score` is a tuple for a model with several outputs, with a column for each class or horizon.
    """

    score: str | tuple[str, ...]
    label: str | None = None
    event: str | None = None
    id: str | None = None
    patient: str | None = None
    groups: tuple[str, ...] = ()
    site: str | None = None
    where: tuple[tuple[str, str], ...] = ()
    sheet: str | None = None
    categories: tuple[str, ...] = ()

    @property
    def scores(self) -> tuple[str, ...]:
        """The columns of the predictions."""
        return (self.score,) if isinstance(self.score, str) else self.score

    def names(self) -> list[str]:
        """List every column that is named."""
        named = (*self.scores, self.label, self.id, self.patient, self.site, *self.groups)
        return [name for name in named if name is not None] + [name for name, _ in self.where]


@dataclass(frozen=True, repr=False, eq=False)
class PredictionFile:
    """The usable rows of a file. Its repr shows no data.

    `rows` has `score` and `patient` and, if they were asked for, the outcome's columns, `weight`, `id`
    and `site`. With several outputs, `score` is the first, and `scores` gives them all.
    Without a patient column, `patient` is the id or else the row's number.
    """

    path: Source
    rows: pd.DataFrame
    groups: pd.DataFrame
    flow: Flow
    notes: tuple[str, ...]
    places: Places | None = None
    # Rows that were filtered out or have no outcome; a baseline may still hold them.
    ids_set_aside: frozenset[str] = frozenset()

    @property
    def scores(self) -> NDArray[np.float64]:
        """The predictions, as (rows,) or (rows, outputs)."""
        return outputs_in(self.rows, "score")


def read_predictions(
    path: Source, columns: PredictionColumns, kind: OutcomeKind[Any] = BINARY
) -> PredictionFile:
    """Read a file's usable rows: one score, and usually one outcome, for each."""
    options = Options(
        option("--event"),
        option("--patient"),
        option("--where", "PARAMCD=VALUE"),
        option("--category"),
        option,
    )
    named = [*columns.names(), *(() if columns.label is None else kind.settings.named_columns())]
    selection = Selection.read(path, named, options, columns.sheet, columns.categories)
    table = selection.table
    if columns.label is not None and table.find(columns.label) in map(table.find, columns.scores):
        raise InputError(
            f"{path}: {option('--label')} and {option('--score')} name the same column. "
            "Give the outcome and the prediction."
        )

    selection.filter(columns.where)
    if len(columns.scores) != max(1, len(kind.outputs)):
        wanted = f"one for each of {', '.join(kind.outputs)}" if kind.outputs else "one"
        raise InputError(f"{option('--score')} names {len(columns.scores)} columns, and needs {wanted}.")
    if columns.label is not None:
        kind.read_outcome(selection, columns.label, columns.event, columns.scores)
    scores = kind.read_scores(selection, columns.scores)
    selection.rows |= output_columns("score", scores)
    if scores.ndim > 1:
        selection.rows["score"] = np.where(np.isnan(scores).any(axis=1), np.nan, scores[:, 0])
    selection.read_identifiers(columns.id, columns.patient)
    selection.drop_missing(*kind.columns)
    set_aside: frozenset[str] = frozenset()
    if columns.id is not None and len(selection.table) < len(table):
        dropped = ~np.isin(table.places.numbers, selection.table.places.numbers)
        set_aside = frozenset(table.take(dropped).column(columns.id).values.to_pylist())
        # Ids such as 7.0 are known to the other file as 7.
        set_aside |= {name.removesuffix(".0") for name in set_aside}
    selection.warn_of_lost_levels("score", filter(None, (*columns.groups, columns.site)))
    selection.drop_missing("score", "id", "patient")
    if columns.label is not None:
        read_weights(selection, kind.settings)

    rows = {role: values for role, values in selection.rows.items() if role != "number"}
    if "label" in rows:
        rows["label"] = rows["label"].astype(kind.label_type)
    if "patient" not in rows:
        rows["patient"] = rows["id"] if "id" in rows else selection.row_numbers()
    identifying = (columns.id, columns.patient)
    if columns.site is not None:
        rows["site"] = selection.levels(columns.site, identifying=identifying)
    groups = {name: selection.levels(name, identifying=identifying) for name in columns.groups}
    kept = len(selection.table)
    return PredictionFile(
        path=path,
        rows=frame_of(rows, kept),
        groups=frame_of(groups, kept),
        flow=selection.flow,
        notes=tuple(selection.notes),
        places=selection.table.places,
        ids_set_aside=set_aside,
    )


def pair_with_baseline(new: PredictionFile, baseline: PredictionFile) -> NDArray[np.float64]:
    """The baseline's scores in the order of `new.rows`, joined by id."""
    if "id" not in new.rows or "id" not in baseline.rows:
        raise InputError(f"{option('--baseline')} needs {option('--id')}, to name each row in both tables.")
    ids, baseline_ids = pd.Index(new.rows["id"]), pd.Index(baseline.rows["id"])
    positions = baseline_ids.get_indexer(ids)
    if (positions < 0).any():
        raise _unmatched(new, baseline, positions < 0)
    extra = ~baseline_ids.isin(new.ids_set_aside)
    extra[positions] = False
    if extra.any():
        raise _unmatched(baseline, new, extra)
    compared = [role for role in ("label", "time") if role in new.rows and role in baseline.rows]
    if _has_patients(new) and _has_patients(baseline):
        compared.append("patient")
    for role in compared:
        differs = new.rows[role].to_numpy() != baseline.rows[role].to_numpy()[positions]
        if differs.any():
            raise InputError(
                f"{_place(new, differs)}: the {role} differs from that of the same id in {baseline.path}. "
                "Give both tables the same patients and outcomes."
            )
    return baseline.scores.take(positions, axis=0)


def row_filter(text: str) -> tuple[str, str]:
    """The column and the value of a filter that is written as COL=VALUE."""
    column, equals, value = text.partition("=")
    if not equals or not column.strip():
        raise InputError(f"{option('--where', text)}: Write COL=VALUE, as in ITTFL=Y.")
    return column, value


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
        remedy = "Score the same rows with both models."
    return InputError(
        f"{_place(file, rows)}: this id has no usable row in {other.path} "
        f"(unmatched rows: {count_text(int(rows.sum()), restricted=True)}). {remedy}"
    )


class _Columns(ConfigModel):
    file: str
    id: str
    score: str | tuple[str, ...]
    where: dict[str, str]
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
    columns = PredictionColumns(
        score=given.score, id=given.id, where=tuple(given.where.items()), sheet=given.sheet
    )
    file = read_predictions(root / Path(given.file).expanduser(), columns, train.kind)
    ids, scores = pd.Index(file.rows["id"]), file.scores

    def predict(inputs: pd.DataFrame) -> NDArray[np.float64]:
        if not inputs.index.isin(ids).all():
            raise InputError(
                f"{given.file} has no prediction for some test rows. The cohort needs `id`, and either a "
                "`split` column that marks the predicted rows as test rows or `test_fraction: 1`."
            )
        return scores.take(ids.get_indexer(inputs.index), axis=0)

    return lambda _seed: Model(predict, trained=False, known_rows=ids)
