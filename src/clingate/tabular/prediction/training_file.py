"""Reading a model's predictions for its training rows, with the joins and filters of its test rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from clingate.core.about import extended, warning, warnings_in
from clingate.core.advice import advised
from clingate.core.errors import InputError
from clingate.io.filters import as_meant, rows_with
from clingate.io.formats import Source, read_table
from clingate.io.groups import terms_in
from clingate.io.joins import Join, joined
from clingate.io.table import Table
from clingate.tabular.models import prediction_file
from clingate.tabular.models.prediction_file import PredictionColumns, PredictionFile
from clingate.tabular.outcomes import OutcomeKind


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
    if columns.joins and not found.table.has(columns.label or ""):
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
    return train, [*notes, *map(_unfiltered, _lacked(table, columns))]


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


def _unfiltered(name: str) -> str:
    return advised(
        warning(
            f"the training file has no '{name}' to filter on. If that filter chooses a population, the "
            "attack compares unlike patients, and may be wrong either way."
        ),
        "Add the column to it.",
    )
