"""The `reidentification` task: a system de-identifies a real table, and the risk of its output is counted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import pandas as pd
from pydantic import Field, model_validator

from clingate.core.errors import InputError
from clingate.core.record import ConfigModel
from clingate.core.run import Run
from clingate.core.scenario import Scenario, System, SystemPlan
from clingate.core.vocabulary import OWN_DATA, Profile, Sensitivity
from clingate.io.clinical import holds_codes, is_mostly_numeric, measurements
from clingate.io.formats import Frame, read_table, source_digest
from clingate.io.selection import frame_of
from clingate.io.table import Table
from clingate.io.values import categories
from clingate.measure.task import Context, Dataset, Measure, Progress, Task
from clingate.tabular.reidentification import metrics
from clingate.tabular.reidentification.data import Columns, read_released
from clingate.tabular.reidentification.run import METHOD, class_run


class RealTable(ConfigModel):
    """A table of real patients, before it is coarsened for release.

    Parameters
    ----------
    file
        The table, in any format.
    quasi
        The quasi-identifiers, which are the columns whose values an attacker may know.
    secret
        A column whose value must not follow from the quasi-identifiers, such as a diagnosis.
    patient
        The column that names the patient, where a patient has several rows.
    categories
        Columns that hold codes and identify nobody, whatever their names suggest.
    sheet
        The sheet of a workbook.
    sensitivity
        How the data may be shown. For restricted data, reports hide rows, text and counts of 1 to 10.
    """

    file: str
    quasi: tuple[str, ...] = Field(min_length=1)
    secret: str | None = None
    patient: str | None = None
    categories: tuple[str, ...] = ()
    sheet: str | None = None
    sensitivity: Sensitivity = "restricted"


class ReidentificationScenario(Scenario):
    """A scenario of `reidentification`, which gates a function that coarsens a table of real patients.

    Parameters
    ----------
    data
        The real table.
    """

    data: dict[Profile, RealTable] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        self._refuse_in_systems(
            compare_to="These risks are counted, and need no comparison. Remove this key."
        )
        return self


def _measures(scenario: ReidentificationScenario, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    return metrics.measures(secret=scenario.data[context.profile].secret is not None)


def _prepare(scenario: ReidentificationScenario, context: Context) -> Dataset[tuple[Table, Columns]]:
    data = scenario.data[context.profile]
    columns, path = Columns(data.quasi, data.secret, data.patient, data.categories), context.root / data.file
    table = read_table(path.expanduser(), expect=columns.names(), sheet=data.sheet)
    return Dataset(
        content=(table.with_categories(columns.categories), columns),
        title=path.name,
        digest=source_digest(path),
        key=repr((columns, data.sheet)),
        facts=tuple(columns.facts()),
        notes=(*table.notes, METHOD),
    )


def _run(content: tuple[Table, Columns], system: System, _seeds: range, _progress: Progress) -> Run:
    table, columns = content
    output = system.factory(_frame(table, columns), **system.settings)
    if not isinstance(output, pd.DataFrame):
        raise InputError(f"The system returned a {type(output).__name__}. It must return a DataFrame.")
    released = read_released(read_table(Frame(output, "output")), columns)
    if released.problems:
        raise InputError(" ".join(released.problems))
    return replace(class_run(released), notes=released.notes)


def _frame(table: Table, columns: Columns) -> pd.DataFrame:
    """Give a system the table with its measurements as numbers, and all else as text."""
    patient, cells = columns.patient and table.find(columns.patient), {}
    for column in map(table.column, table.columns):
        is_text = column.is_category or column.name == patient or holds_codes(column)
        is_number = not is_text and is_mostly_numeric(column)
        cells[column.name] = (
            measurements(column, "List it under `categories`.") if is_number else categories(column)
        )
    return frame_of(cells, len(table))


REIDENTIFICATION = Task(
    name="reidentification",
    scenario=ReidentificationScenario,
    metrics=metrics.METRICS,
    sensitivity=lambda scenario, profile: scenario.data[profile].sensitivity,
    source=lambda _scenario, _profile: OWN_DATA,
    measures=_measures,
    prepare=_prepare,
    run=_run,
    about=metrics.ABOUT,
)
