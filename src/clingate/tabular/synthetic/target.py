"""The outcome that the model of utility predicts, and how it is read from real and synthetic tables."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clingate.core.errors import InputError, option
from clingate.io.clinical import measurements
from clingate.io.outcome import binary_outcome
from clingate.io.selection import Options, Selection
from clingate.io.table import Table
from clingate.io.values import categories
from clingate.tabular.cohort import Cohort
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.synthetic.named_columns import level_key
from clingate.tabular.synthetic.schema import Kind, table_of

_MOST_CLASSES = 50
_COMPARED_AS: dict[str, Kind] = {"binary": "outcome", "regression": "number"}


@dataclass(frozen=True)
class Target:
    """A `kind` of outcome, the column of its `label`, and that column's value for an `event`."""

    kind: OutcomeKind[Any]
    label: str
    event: str | None = None

    @classmethod
    def of_table(
        cls, train: Table, label: str | None, event: str | None, settings: OutcomeSettings
    ) -> Target | None:
        """Take the outcome that a user's options name, if they name one. Its classes are the table's."""
        if label is None:
            if settings != OutcomeSettings():
                raise InputError(f"A kind of outcome, a time or a horizon needs {option('--label')}.")
            return None
        column = train.column(label)
        if settings.name == "multiclass":
            levels = {level_key(level): level for level in sorted(set(categories(column)) - {None})}
            classes = tuple(column.labels.get(level, level) for key, level in levels.items() if key)
            if not 1 < len(classes) <= _MOST_CLASSES:
                raise column.error(f"a multiclass outcome must have from 2 to {_MOST_CLASSES} classes.")
            settings = replace(settings, classes=classes)
        time = settings.time and train.find(settings.time)
        return cls(kind_of(replace(settings, time=time)), column.name, event)

    @classmethod
    def of_cohort(cls, cohort: Cohort) -> Target:
        """Describe the columns that `outcome_columns` gives."""
        *times, label = outcome_columns(cohort)
        if not times:
            return cls(cohort.kind, label)
        competing = ("2",) if cohort.kind.settings.competing else ()
        return cls(kind_of(replace(cohort.kind.settings, time=times[0], competing=competing)), label, "1")

    @property
    def columns(self) -> dict[str, Kind]:
        """Its columns, and how each is compared with the synthetic one."""
        settings = self.kind.settings
        time: dict[str, Kind] = {settings.time: "number"} if settings.time else {}
        return {**time, self.label: _COMPARED_AS.get(settings.name, "category")}

    def read(self, table: Table) -> tuple[pd.DataFrame, list[str]]:
        """Read the kind's columns for the rows that have an outcome, indexed by position, with any notes."""
        flags = {"option": option("--event"), "category": option("--category")}
        selection = Selection(table, Options(flags["option"], "", "", flags["category"], option))
        if self.kind.settings.name == "binary":
            # The kind would refuse a status beside a time, which here only gets a warning.
            selection.rows["label"] = binary_outcome(table.column(self.label), self.event, **flags)
        else:
            self.kind.read_outcome(selection, self.label, self.event, ())
        rows = pd.DataFrame({name: selection.rows[name] for name in self.kind.columns}).dropna()
        return rows.astype({"label": self.kind.label_type}), selection.notes[len(table.notes) :]

    def read_synthetic(self, table: Table) -> pd.DataFrame | None:
        """Read a synthesizer's outcomes, or give None if it lost one. A time below 0 counts as 0."""
        if time := self.kind.settings.time:
            times = table_of(pd.DataFrame({time: np.maximum(measurements(table.column(time), ""), 0)}), "")
            cells = list(table.cells)
            cells[table.columns.index(table.find(time))] = times.cells[0]
            table = replace(table, cells=tuple(cells), decimal_marks=frozenset("."))
        try:
            return self.read(table)[0]
        except InputError:
            return None


class Outcomes(NamedTuple):
    """A target, and what `Target.read` gives for the training rows and for the holdout."""

    target: Target
    train: pd.DataFrame
    holdout: pd.DataFrame


def outcome_columns(cohort: Cohort) -> dict[str, Any]:
    """Give a cohort's outcome as any `time` and then `label`, with a prefix if an input has the name."""

    def unused(name: str) -> str:
        return unused(f"outcome_{name}") if name in map(str.lower, cohort.inputs.columns) else name

    settings, labels = cohort.kind.settings, cohort.labels
    if settings.classes:
        labels = np.array(settings.classes, dtype=object)[labels]
    elif settings.name != "regression":
        labels = labels.astype(int)
    times = {unused("time"): cohort.rows["time"].to_numpy()} if "time" in cohort.kind.columns else {}
    return {**times, unused("label"): labels}
