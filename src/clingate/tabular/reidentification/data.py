"""Reading a de-identified table: each row's patient, quasi-identifiers and secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.errors import InputError, option
from clingate.io.clinical import is_mostly_numeric
from clingate.io.guessing import holds_identifiers, names_patients
from clingate.io.identifying import FEW_VALUES, has_a_value_each, identifies, names_a_record_number
from clingate.io.table import MISSING_WORDS, UNKNOWN, Column, Table, matches, name_key, value_key
from clingate.io.values import Reading, categories, identifiers, nearly_unique

Codes = NDArray[np.intp]

_LONG_NUMBER = r"\d{5,}(\.0)?"
# Rows that share one of these share a patient.
_OF_ONE_PATIENT = re.compile(r"e?mpi|(record|case|h?adm|admission|(icu)?stay|visit|encounter|episode)?id")
# A trial's STUDYID has one value, and a patient's study number has many.
_PSEUDONYM = re.compile(r"(study|pseudo|anon|research|deid)(id|no|num(ber)?|code|key)|pseudonym.*")
_USUAL_QUASI = re.compile(
    r"age(gr.*|band|cat.*|y.*|at.*)?|sex|gender|race|ethnic.*|.*(zip|postcode|postal).*|.*birth.*|dob|brthdtc?"
    r"|country|county|city|state|region|site(id)?|hospital|marital.*|occupation|.*date|.*dtc?"
)


@dataclass(frozen=True)
class Columns:
    """Which column holds what."""

    quasi: tuple[str, ...]
    secret: str | None = None
    patient: str | None = None
    categories: tuple[str, ...] = ()

    def names(self) -> list[str]:
        """List every column that is named."""
        return [name for name in (*self.quasi, self.secret, self.patient) if name is not None]

    def facts(self) -> Iterator[tuple[str, str]]:
        """Tell a report which columns the risks rest on."""
        yield "Quasi-identifiers", ", ".join(self.quasi)
        if self.secret is not None:
            yield "Secret", self.secret


@dataclass(frozen=True, repr=False, eq=False)
class Released:
    """A table as an attacker would match it. Equal values have equal numbers, and a missing one has 0.

    `problems` block whatever the risk, and `notes` say how the table was understood.
    """

    patients: Codes
    quasi: dict[str, Codes]
    secret: Codes | None
    notes: tuple[str, ...]
    problems: tuple[str, ...]


def read_released(table: Table, columns: Columns) -> Released:
    """Number a table's patients and values, and look for identifying columns that were not named."""
    if not columns.quasi:
        raise InputError(f"Name what an attacker may know of a patient with {option('--quasi COL')}.")
    if not len(table):
        raise InputError(f"{table.places.source} has no rows.")
    table = table.with_categories(columns.categories)
    quasi = list(dict.fromkeys(map(table.find, columns.quasi)))
    secret, patient = (name and table.find(name) for name in (columns.secret, columns.patient))
    if secret in quasi or (patient is not None and patient in (*quasi, secret)):
        raise InputError("A column can be only one of these: a quasi-identifier, the secret and the patient.")
    unnamed = {at: name for at, name in enumerate(table.columns) if name not in (*quasi, secret)}
    if patient is None:
        _refuse_repeated_patients(table, unnamed)
    usual = [name for name in unnamed.values() if _USUAL_QUASI.fullmatch(name_key(name))]
    left_out = warning(f"these are often quasi-identifiers, and were not counted: {', '.join(usual)}.")
    patients = np.arange(len(table)) if patient is None else _patients(table.column(patient))
    others = [column for column in map(table.column_at, unnamed) if not column.is_category]
    signs = {c.name: identifies(c, patients, is_pseudonym=c.name == patient) for c in others}
    direct = {name: sign for name, sign in signs.items() if sign}
    unexplained = [column for column in others if column.name not in (*usual, *direct, patient)]
    doubts = [
        *([left_out] if usual else []),
        *_possible_identifiers(unexplained, int(patients.max()) + 1),
        *_doubts(table, quasi, patient),
    ]
    return Released(
        patients=patients,
        quasi={name: _codes(table.column(name)) for name in quasi},
        secret=None if secret is None else _secret_codes(table.column(secret)),
        notes=(*table.notes, *doubts),
        problems=tuple(
            f"The column '{name}' seems to identify patients directly, by {sign}. Leave it out of the "
            f"release or, if it identifies nobody, give it as {option('--category')}."
            for name, sign in direct.items()
        ),
    )


def _codes(column: Column) -> Codes:
    return np.asarray(pd.factorize(categories(column))[0] + 1)


def _secret_codes(column: Column) -> Codes:
    """Number the secrets. `unknown` and `NA` are missing, as they make no class more diverse."""
    absent = [value_key(value) in MISSING_WORDS - {"none"} for value in column.values.to_pylist()]
    return np.where((absent | matches(column.values, f"(?i:{UNKNOWN})"))[column.codes], 0, _codes(column))


def _doubts(table: Table, quasi: list[str], patient: str | None) -> Iterator[str]:
    """Warn of values that vary within a patient, a number that may be real, and rows that may be doubled."""
    if patient is not None:
        rows = pd.DataFrame({name: _codes(table.column(name)) for name in quasi})
        if varying := [*rows.columns[rows.groupby(_patients(table.column(patient))).nunique().max() > 1]]:
            yield warning(
                f"these differ between the rows of a patient: {', '.join(varying)}. All of a patient's "
                "values together define their class, which can make them unique."
            )
        if names_a_record_number(patient):
            yield warning(f"'{patient}' is named like a real record number. Release only pseudonyms in it.")
        return
    others = (table.column_at(at) for at, name in enumerate(table.columns) if name not in quasi)
    finest = max(others, key=lambda column: len(column.values), default=None)
    if finest is not None and len(finest.values) > FEW_VALUES and finest.counts().min() > 1:
        rows = pd.DataFrame({at: table.column_at(at).codes for at in range(len(table.columns))})
        if rows.duplicated(keep=False).all():
            yield warning("every row has an exact copy, as after a faulty join. Each counts as a patient.")


def _patients(column: Column) -> Codes:
    ids = identifiers(column)
    if (missing := pd.isna(ids)).any():
        raise column.error("the patient is missing, so the row cannot be counted in a class.", missing)
    return np.asarray(pd.factorize(ids)[0])


def _known_values(column: Column) -> NDArray[np.intp]:
    """Count the rows of each value that is not missing."""
    return column.counts()[~Reading.of(column.values).missing]


def _refuse_repeated_patients(table: Table, unnamed: dict[int, str]) -> None:
    """A patient's twelve rows would pass for twelve patients."""
    named = (
        at
        for at, name in unnamed.items()
        if names_patients(name)
        or _OF_ONE_PATIENT.fullmatch(name_key(name))
        or (_PSEUDONYM.fullmatch(name_key(name)) and len(table.column_at(at).values) > FEW_VALUES)
    )
    for column in map(table.column_at, named):
        if not column.is_category and _known_values(column).max(initial=0) > 1:
            raise column.error(
                f"its values repeat. If it names patients, give it as {option('--patient')}, since classes "
                f"count patients and not rows. If it does not, give it as {option('--category')}."
            )


def _possible_identifiers(columns: list[Column], patients: int) -> Iterator[str]:
    """Warn of the columns that tell patients apart, and hold text, ids or long whole numbers."""

    def tells_apart(column: Column) -> bool:
        if not is_mostly_numeric(column):
            return has_a_value_each(column, patients) or nearly_unique(column)
        if holds_identifiers(column) and has_a_value_each(column, patients):
            return True
        long_numbers = matches(column.values, _LONG_NUMBER).mean() > 0.5
        return bool(long_numbers) and (has_a_value_each(column, patients) or nearly_unique(column))

    if names := [column.name for column in columns if tells_apart(column)]:
        yield warning(
            f"these tell patients apart, and were not counted: {', '.join(names)}. "
            "Release them only if they hold pseudonyms, or nothing that an attacker could know."
        )
