"""Selecting a table's rows with their outcome, patient and groups."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT, Flow
from clingate.core.errors import InputError
from clingate.core.vocabulary import group_terms
from clingate.io import values
from clingate.io.filters import FORMS, Filter, as_meant, rows_with, values_of, written
from clingate.io.formats import Source, read_table
from clingate.io.groups import group_levels, terms_in
from clingate.io.guessing import MOST_LEVELS, names_patients, time_that_explains_blanks
from clingate.io.joins import Join, joined, rows_meeting, several_parameters
from clingate.io.losses import NOTABLE_PERCENTS, selective_loss
from clingate.io.outcome import binary_outcome, check_follow_up, outcome_notes
from clingate.io.table import Mask, Table
from clingate.io.values import Texts, common_levels

ROW_NUMBER = "row #"


@dataclass(frozen=True)
class Options:
    """How the user gives each setting, for messages: an option or a YAML key. `named` spells any flag."""

    event: str
    patient: str
    one_parameter: str
    category: str = "`categories`"
    named: Callable[[str], str] = lambda flag: f"`{flag.removeprefix('--')}`"


@dataclass(repr=False, eq=False)
class Selection:
    """A table on its way to analysis. `rows` gains a column per role, and `flow` counts what is dropped.

    `filters` has the column of each filter that was applied, and its text if a report may give it.
    `whole` is the table before any row was dropped, and `unmatched` marks its rows that a join lost.
    `joined` has each joined table with unused rows, its rows that meet the filters, and those unused ones.
    """

    table: Table
    options: Options
    flow: Flow = field(init=False)
    notes: list[str] = field(init=False)
    rows: dict[str, NDArray[Any]] = field(init=False)
    filters: list[tuple[str, str]] = field(init=False, default_factory=list)
    whole: Table = field(init=False)
    unmatched: Mask = field(init=False)
    joined: list[tuple[Table, Mask, Mask]] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.whole, self.unmatched = self.table, np.zeros(len(self.table), bool)
        self.flow = Flow(len(self.table))
        self.notes = list(self.table.notes)
        self.rows = {"number": np.arange(1, len(self.table) + 1)}

    @classmethod
    def read(
        cls,
        source: Source,
        columns: Sequence[str],
        options: Options,
        sheet: str | None,
        categories: Sequence[str] = (),
        *,
        where: Sequence[Filter] | None = None,
        joins: Sequence[Join] = (),
    ) -> Selection:
        """Read a file, join others to it, and keep the rows that have their partners and meet the filters.

        Between them the files must have these columns, of which a group may be crossed or banded. With a
        `where`, even an empty one, the rows that are kept must be of one ADaM parameter.
        """
        names, filters = [*columns, *(ours for join in joins[:1] for ours, _ in join.keys)], list(where or ())
        names += [column for name in columns for column, _ in group_terms(name)]
        expect = list(dict.fromkeys([*names, *(name for name, _ in filters)]))
        first = table = read_table(source, expect=expect, sheet=sheet)
        steps = []
        for join in joins:
            steps.append(joined(table, join, filters, options.one_parameter))
            table = steps[-1].table
        filters = [as_meant(table, condition) for condition in filters]
        for name in [*columns, *(name for name, _ in filters)]:
            _require(table, name)

        selection = cls(table.with_categories(categories), options)
        # A row that is filtered out needs no partner, so each filter is applied as soon as it can be.
        filters = selection._apply(filters, first)
        for join, step in zip(joins, steps, strict=True):
            selection.notes += step.notes
            if join.chooses:
                selection.keep(step.matched[selection.kept()], step.reason)
            selection.unmatched |= (kept := selection.kept()) & ~step.matched
            selection._keep_noting_loss(step.matched[kept], step.reason, step.reason)
            filters = selection._apply(filters, step.table)
            if step.unused.any():
                selection.joined.append((step.other, rows_meeting(step.other, where or ()), step.unused))
        if where is not None:
            selection.filter(())
        return selection

    def kept(self) -> Mask:
        """Mark the rows of the whole table that are still there."""
        return np.isin(np.arange(1, len(self.whole) + 1), self.rows["number"])

    def keep(self, selected: Mask, reason: str) -> None:
        """Drop the other rows, and count them under the reason."""
        if selected.all():
            return
        if not selected.any():
            raise InputError(f"{self.table.places.source}: no row is left ({reason}). Check that column.")
        self.flow = self.flow.without(reason, int((~selected).sum()))
        self.table = self.table.take(selected)
        self.rows = {role: cells[selected] for role, cells in self.rows.items()}

    def filter(self, where: Sequence[Filter]) -> None:
        """Keep the rows that meet every filter, and refuse stacked ADaM endpoints."""
        for condition in where:
            self._keep_rows_with(condition)
        if error := several_parameters(self.table, self.options.one_parameter):
            raise error

    def _apply(self, filters: Sequence[Filter], known: Table) -> list[Filter]:
        """Apply the filters whose columns a table has, and return the others."""
        for condition in filters:
            if known.has(condition[0]):
                self._keep_rows_with(condition)
        return [condition for condition in filters if not known.has(condition[0])]

    def _keep_rows_with(self, condition: Filter) -> None:
        name, wanted = condition
        column = self.table.column(name)
        if not (selected := rows_with(column, wanted)).any():
            hint = f" {FORMS}" if isinstance(wanted, str) and re.search(r"[<>,|]|\.\.", wanted) else ""
            raise column.error(f"no row has the value that the filter asks for.{common_levels(column)}{hint}")
        holders = [int(rows_with(column, value).sum()) for value in values_of(wanted)]
        if 0 in holders:
            self._warn(f"no row has one of the values that the filter on '{name}' names.")
        # A rare value, or one of many, could be an identifier.
        shown = not holders or (len(column.counts()) <= MOST_LEVELS and min(holders) > SMALL_COUNT)
        self.filters.append((name, written(condition) if shown else ""))
        self.keep(selected, f"filter on {name}")

    def read_label(self, label: str, event: str | None, *, score: str | None = None) -> None:
        """Read the binary outcome, and refuse one that is really a time to an event."""
        column = self.table.column(label)
        options = self.options
        numeric = (
            f"For a time to an event, give it as {options.named('--time')}, and the status here. "
            f"For a measurement, set {options.named('--outcome')} to regression. "
        )
        outcome = binary_outcome(
            column, event, option=options.event, category=options.category, numeric=numeric
        )
        self.rows["label"] = outcome
        self.notes.append(f"The event is '{label}' = {'1, yes or true' if event is None else event}.")
        self.notes += outcome_notes(column)
        self.notes += check_follow_up(self.table, label, outcome, score, self.options.named)
        if name := time_that_explains_blanks(self.table, outcome):
            self._warn(
                f"the rows with no outcome are those with the least '{name}'. If they were censored, leaving "
                "them out overstates the risk.",
                f"Give them their status, and '{name}' as {options.named('--time')}, "
                f"with a {options.named('--horizon')}.",
            )

    def read_identifiers(self, id_name: str | None, patient: str | None) -> None:
        """Read the row ids and the patients, where a column is named for them."""
        for role, name in (("id", id_name), ("patient", patient)):
            if name is None:
                continue
            self.rows[role] = values.identifiers(self.table.column(name), unique=role == "id")
            if role == "patient" and values.has_look_alikes(self.rows[role]):
                self._warn(
                    f"some values of '{name}' differ only by case or leading zeros. "
                    "They count as different patients."
                )
        if patient is None:
            self._warn_of_repeated_patients()

    def read_split(self, name: str | None) -> None:
        """Read the column that says `train` or `test`, if one is named, and drop rows that say neither."""
        if name is not None:
            self.rows["split"] = values.sides(self.table.column(name))
            self.drop_missing("split")

    def drop_missing(self, *roles: str) -> None:
        """Drop the rows with no value in these roles, and warn if they are many."""
        for role in roles:
            if role in self.rows:
                self._keep_noting_loss(pd.notna(self.rows[role]), f"missing {role}", f"no {role}")

    def _keep_noting_loss(self, present: Mask, reason: str, lack: str) -> None:
        self.keep(present, reason)
        if passed := [step for step in NOTABLE_PERCENTS if 100 * (~present).mean() > step]:
            self._warn(
                f"over {passed[-1]}% of the rows have {lack} and were left out. "
                "The results describe only the rest."
            )

    def warn_of_selective_loss(self, role: str, groups: Sequence[str], label: str, *, coded: bool) -> None:
        """Warn if the rows that are lost, to a join or for lack of a role, are those of some groups.

        If the label is `coded`, and is no measurement, its values are looked at too.
        """
        left, kept = np.zeros(len(self.whole), bool), self.kept()
        left[kept] = pd.notna(self.rows[role])
        lack = f"no {role}" + " or no partner in the join" * bool(self.unmatched.any())
        sides = [(self.whole, kept | self.unmatched, ~left, lack)]
        # A table with no outcome is one to look things up in, and its rows need not be patients.
        sides += [(*side, "no partner in the join") for side in self.joined if side[0].has(label)]
        for table, wanted, lost, lack in sides:
            if (wanted & lost).any():
                for text in selective_loss(
                    table.take(wanted), lost[wanted], lack, groups, label if coded else None
                ):
                    self._warn(text)

    def levels(self, name: str, *, identifying: Sequence[str | None]) -> Texts:
        """Read a group or a site. Its levels appear in reports, so they must not identify anyone."""
        identifiers = [self.table.find(other) for other in identifying if other]
        for term, cuts in terms_in(self.table, name):
            column = self.table.column(term)
            if column.name in identifiers or (not cuts and values.nearly_unique(column)):
                raise column.error(
                    "it has too many different values to be a group or a site. "
                    "Use a column with a few levels, or the bands of a number, as in age:40,65,80."
                )
        levels = group_levels(self.table, name)
        if pd.isna(levels).all():
            self._warn(f"the column '{name}' has no values.")
        return levels

    def row_numbers(self) -> Texts:
        """Stand-ins for ids, in a form that no other file's ids will be joined to by chance."""
        return np.array([f"{ROW_NUMBER}{number}" for number in self.rows["number"].tolist()], dtype=object)

    def _warn(self, text: str, advice: str = "") -> None:
        self.notes.append(advised(warning(text), advice))

    def _warn_of_repeated_patients(self) -> None:
        names = self.table.columns
        for column in (self.table.column_at(at) for at, name in enumerate(names) if names_patients(name)):
            if len(column.values) < len(self.table):
                self._warn(
                    f"values of '{column.name}' repeat, but each row counts as its own patient.",
                    f"If it names patients, give it as {self.options.patient}.",
                )
                return


def _require(table: Table, name: str) -> None:
    """Refuse a name that is neither a column nor a group that is made of columns."""
    if not table.has(name) and name.endswith(("<", ">")) and table.has(name[:-1]):
        raise table.column(name[:-1]).error("a range needs a number, or a date such as 2024-01-31.")
    if not table.has(name) and re.fullmatch(r"[\d.]+", name):
        raise InputError(
            f"{table.places.source} has no column '{name}'. In a list, put bands in quotes: \"age:40,65\"."
        )
    for column, _ in terms_in(table, name):
        table.find(column)


def frame_of(columns: Mapping[str, NDArray[Any]], rows: int) -> pd.DataFrame:
    """A frame with the arrays' own types, whichever version of pandas is installed."""
    series = {name: pd.Series(cells, dtype=cells.dtype) for name, cells in columns.items()}
    return pd.DataFrame(series, index=pd.RangeIndex(rows))
