"""Reading a model's predictions for its training rows, with the joins and filters of its test rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clingate.core.about import extended, warning, warnings_in
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.io.filters import as_meant, rows_with
from clingate.io.formats import Source, read_table
from clingate.io.groups import terms_in
from clingate.io.joins import Join, joined
from clingate.io.table import Table
from clingate.tabular.models import prediction_file
from clingate.tabular.models.prediction_file import PredictionColumns, PredictionFile
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.risk_run import is_held_out, risk_column

# Scores that were only saved with fewer digits move by less.
_ROUNDING = 0.0005


class _Assembled(NamedTuple):
    """The first file of the training rows and the tables to join to it, and the `table` that they make."""

    table: Table
    path: Source
    sheet: str | None = None
    joins: tuple[Join, ...] = ()


def read_training(
    path: Source, test_file: Source, columns: PredictionColumns, kind: OutcomeKind[Any]
) -> tuple[PredictionFile, list[str]]:
    """Read the training rows, and give the warnings about them.

    They get the filters that choose a population. One that no training row meets, as SPLIT=test, is left out.
    """
    found = _Assembled(read_table(path, expect=columns.scores), path)
    needed = filter(None, (columns.label, columns.patient, columns.id, *kind.settings.named_columns()))
    if columns.joins and not all(map(found.table.has, needed)):
        found = _joined_as_the_test_rows(found, test_file, columns)
    elif columns.joins and _lacked(found.table, columns):
        # The other tables may hold only test rows.
        with suppress(InputError):
            found = _joined_as_the_test_rows(found, test_file, columns)
    table = found.table

    def has(group: str) -> bool:
        return all(table.has(name) for name, _ in terms_in(table, group))

    filters = (as_meant(table, condition) for condition in columns.where)
    own = replace(
        columns,
        groups=tuple(filter(has, prediction_file.group_parts(table, columns.groups))),
        site=columns.site if columns.site and has(columns.site) else None,
        describe=tuple(filter(has, columns.describe)),
        where=tuple(
            pair for pair in filters if table.has(pair[0]) and rows_with(table.column(pair[0]), pair[1]).any()
        ),
        sheet=found.sheet,
        categories=tuple(filter(table.has, columns.categories)),
        joins=found.joins,
        of_training=True,
    )
    train = prediction_file.read_predictions(found.path, own, kind)
    notes = [extended(note, "(The training file.)") for note in warnings_in(train.notes)]
    notes += [_unfiltered(f"has no '{name}' to filter on") for name in _lacked(table, columns)]
    for name, _ in (as_meant(table, condition) for condition in columns.where):
        # A column with one value, such as a split's, chooses nobody.
        if table.has(name) and name not in dict(own.where) and len(table.column(name).values) > 1:
            notes.append(_unfiltered(f"has no row that meets the filter on '{name}', so all are kept"))
    return train, notes


def _joined_as_the_test_rows(alone: _Assembled, test_file: Source, columns: PredictionColumns) -> _Assembled:
    """Put the training file in the place of the table that has the test rows' scores."""
    table, path, sheet, _ = alone
    scored = [read_table(join.source, expect=columns.scores).has(columns.scores[0]) for join in columns.joins]
    pairs = zip(columns.joins, scored, strict=True)
    joins = tuple(replace(join, source=path, chooses=True) if has else join for join, has in pairs)
    if any(scored):
        path, sheet = test_file, columns.sheet
        table = read_table(path, expect=columns.names(), sheet=sheet)
    for join in joins:
        step = joined(table, join, columns.where, prediction_file.option_names().one_parameter)
        table = step.table.take(step.matched)
    return _Assembled(table, path, sheet, joins)


def _lacked(table: Table, columns: PredictionColumns) -> Sequence[str]:
    """List the columns of filters that a table does not have."""
    names = (as_meant(table, condition)[0] for condition in columns.where)
    return [name for name in dict.fromkeys(names) if not table.has(name)]


def _unfiltered(why: str) -> str:
    return warning(
        f"the training file {why}. If that filter chooses a population, the attack compares unlike patients, "
        "and may be wrong either way."
    )


def stale_training_file(runs: Sequence[Run], old: Run) -> str:
    """Say if a system has the baseline's scores for its training rows, and other ones for its test rows."""

    def scores(run: Run, *, held_out: bool) -> pd.Series:
        rows = run.table[is_held_out(run.table) == held_out]
        return rows.set_index("id").filter(like=risk_column(0)).mean(axis=1)

    for run in runs if "id" in old.table else ():
        trained, before = (scores(side, held_out=False).to_numpy() for side in (run, old))
        moved = (scores(run, held_out=True) - scores(old, held_out=True)).abs().dropna()
        if np.array_equal(trained, before) and (moved > _ROUNDING).mean() > 0.5:
            return (
                "The test rows have new scores, and the training rows still have the baseline's, so the "
                "attack would compare two models. Give the new model's training scores as `train`."
            )
    return ""
