"""What a file of predictions and a cohort table have in common: filter, outcome, ids, site and groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.errors import InputError
from clingate.core.flow import Flow
from clingate.data.tables.categories import Texts, categories, common_levels, nearly_unique
from clingate.data.tables.column import Column
from clingate.data.tables.identifiers import has_look_alikes, identifiers
from clingate.data.tables.outcome import binary_outcome
from clingate.data.tables.places import Mask
from clingate.data.tables.spelling import value_key
from clingate.data.tables.table import Table
from clingate.data.tables.time_to_event import check_follow_up, refuse_several_endpoints

ROW_NUMBER = "row #"
_NOTABLE_PERCENTS = (1, 5, 10, 25, 50)
_PATIENT_NAMES = ("USUBJID", "patient", "patient_id", "subject", "subject_id")


@dataclass(frozen=True)
class Options:
    """How the user gives each setting, for messages: an option or a YAML key."""

    event: str
    patient: str
    one_parameter: str


@dataclass(repr=False, eq=False)
class Selection:
    """A table on its way to analysis. `rows` gains a column per role, and `flow` counts what is dropped."""

    table: Table
    options: Options
    flow: Flow = field(init=False)
    notes: list[str] = field(init=False)
    rows: dict[str, NDArray[Any]] = field(init=False)

    def __post_init__(self) -> None:
        self.flow = Flow(len(self.table))
        self.notes = list(self.table.notes)
        self.rows = {"number": np.arange(1, len(self.table) + 1)}

    def keep(self, selected: Mask, reason: str) -> None:
        """Drop the other rows, and count them under the reason."""
        if selected.all():
            return
        if not selected.any():
            raise InputError(f"{self.table.places.source}: no row is left ({reason}). Check that column.")
        self.flow = self.flow.without(reason, int((~selected).sum()))
        self.table = self.table.take(selected)
        self.rows = {role: values[selected] for role, values in self.rows.items()}

    def filter(self, where: Sequence[tuple[str, str]]) -> None:
        for name, wanted in where:
            column = self.table.column(name)
            selected = rows_with(column, wanted)
            if not selected.any():
                raise column.error(f"no row has the value that the filter asks for.{common_levels(column)}")
            # The value stays out of the reason, since it could be an identifier.
            self.keep(selected, f"filter on {name}")
        refuse_several_endpoints(self.table, option=self.options.one_parameter)

    def read_label(self, label: str, event: str | None, *, score: str | None = None) -> None:
        outcome = binary_outcome(self.table.column(label), event, option=self.options.event)
        self.rows["label"] = outcome
        self.notes.append(f"The event is '{label}' = {'1, yes or true' if event is None else event}.")
        self.notes += check_follow_up(self.table, label, outcome, score)

    def read_identifiers(self, id_name: str | None, patient: str | None) -> None:
        for role, name in (("id", id_name), ("patient", patient)):
            if name is None:
                continue
            self.rows[role] = identifiers(self.table.column(name), unique=role == "id")
            if role == "patient" and has_look_alikes(self.rows[role]):
                self.notes.append(
                    f"Warning: some values of '{name}' differ only by case or leading zeros. "
                    "They count as different patients."
                )
        if patient is None:
            self._warn_of_repeated_patients()

    def drop_missing(self, *roles: str) -> None:
        for role in roles:
            if role in self.rows:
                present = pd.notna(self.rows[role])
                self.keep(present, f"missing {role}")
                if passed := [step for step in _NOTABLE_PERCENTS if 100 * (~present).mean() > step]:
                    self.notes.append(
                        f"Warning: over {passed[-1]}% of the rows have no {role} and were left out. "
                        "The results describe only the rest."
                    )

    def levels(self, name: str, *, identifying: Sequence[str | None]) -> Texts:
        """A group or site column. Its levels appear in reports, so it must not identify anyone."""
        column = self.table.column(name)
        if column.name in (self.table.find(other) for other in identifying if other) or nearly_unique(column):
            raise column.error(
                "it has too many different values to be a group or a site. "
                "Use a column with a few levels, such as age bands in place of ages."
            )
        levels = categories(column)
        if pd.isna(levels).all():
            self.notes.append(f"Warning: the column '{name}' has no values.")
        return levels

    def row_numbers(self) -> Texts:
        """Stand-ins for ids, in a form that no other file's ids will be joined to by chance."""
        return np.array([f"{ROW_NUMBER}{number}" for number in self.rows["number"].tolist()], dtype=object)

    def _warn_of_repeated_patients(self) -> None:
        for name in filter(self.table.has, _PATIENT_NAMES):
            column = self.table.column(name)
            if len(column.values) < len(self.table):
                self.notes.append(
                    f"Warning: values of '{column.name}' repeat, but each row counts as its own patient. "
                    f"If it names patients, give it as {self.options.patient}."
                )
                return


def rows_with(column: Column, wanted: str) -> Mask:
    key = value_key(wanted)
    return np.array([value_key(value) == key for value in column.values.to_pylist()])[column.codes]


def frame_of(columns: Mapping[str, NDArray[Any]], rows: int) -> pd.DataFrame:
    """A frame with the arrays' own types, whichever version of pandas is installed."""
    series = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(rows))
