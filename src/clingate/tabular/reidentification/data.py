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
from clingate.io.dates import holds_dates
from clingate.io.guessing import holds_identifiers, names_patients
from clingate.io.table import MISSING_WORDS, UNKNOWN, Column, Table, matches, name_key, value_key
from clingate.io.values import Reading, categories, identifiers

Codes = NDArray[np.intp]

# A column with no more values than this is a category, whatever its name.
_FEW_VALUES = 20
_WHOSE = r"(patient|pat|pt|subject|subj|participant|person|member|contact|nextofkin|nok|mother|father)?s?"
_NUMBER = r"(no|nr|nbr|num|number|id)"
_DIRECT = re.compile(
    rf"{_WHOSE}((first|last|full|given|family|sur|fore|middle|maiden|f|l)?name|name(first|last)|ssn|nhs"
    r"|socialsecurity|e?mail|(home|work|mobile|cell|primary)?(tele)?phone|mobile|tel|fax|street"
    rf"|(home|street|e?mail|mailing|postal)?addr(ess)?(line)?){_NUMBER}?\d?"
)
_RECORD_NUMBER = re.compile(
    rf"{_WHOSE}((mrn|medicalrecord|passport|medicare){_NUMBER}?|(chart|hospital)(no|nr|nbr|num|number))"
)
_BIRTH_DATE = re.compile(rf"{_WHOSE}(dob|(date|day)ofbirth|birth(date|day|dt)|brthdtc?)")
# Two to four capitalised words, as in "Ana de Souza" or "O'NEIL, JOHN A."
_FULL_NAME = r"\p{Lu}[\p{L}'\x{2019}-]+,?( [\p{L}'\x{2019}.-]+){0,2} \p{Lu}[\p{L}'\x{2019}.-]*"
# An e-mail address, and a US social security number.
_DIRECT_VALUE = r"[^@ ]+@[^@ ]+\.[a-z]{2,}|\d{3}-\d{2}-\d{4}"
# Rows that share one of these share a patient.
_OF_ONE_PATIENT = re.compile(r"e?mpi|(record|case|h?adm|admission|(icu)?stay|visit|encounter|episode)?id")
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
    direct = [column.name for column in others if _identifies(column, patient, patients)]
    unexplained = [column for column in others if column.name not in (*usual, *direct, patient)]
    doubts = [
        *([left_out] if usual else []),
        *_possible_identifiers(unexplained, patients),
        *_doubts(table, quasi, patient),
    ]
    return Released(
        patients=patients,
        quasi={name: _codes(table.column(name)) for name in quasi},
        secret=None if secret is None else _secret_codes(table.column(secret)),
        notes=(*table.notes, *doubts),
        problems=tuple(
            f"The column '{name}' seems to identify patients directly. Leave it out of the release or, if it "
            f"identifies nobody, give it as {option('--category')}."
            for name in direct
        ),
    )


def _codes(column: Column) -> Codes:
    return np.asarray(pd.factorize(categories(column))[0] + 1)


def _secret_codes(column: Column) -> Codes:
    """Number the secrets. `unknown` and `NA` are missing, as they make no class more diverse."""
    absent = [value_key(value) in MISSING_WORDS - {"none"} for value in column.values.to_pylist()]
    return np.where((absent | matches(column.values, f"(?i:{UNKNOWN})"))[column.codes], 0, _codes(column))


def _doubts(table: Table, quasi: list[str], patient: str | None) -> Iterator[str]:
    """Warn of a patient's number that may be a real one, and of rows that may be in the table twice."""
    if patient is not None:
        if _RECORD_NUMBER.fullmatch(name_key(patient)):
            yield warning(f"'{patient}' is named like a real record number. Release only pseudonyms in it.")
        return
    others = (table.column_at(at) for at, name in enumerate(table.columns) if name not in quasi)
    finest = max(others, key=lambda column: len(column.values), default=None)
    if finest is not None and len(finest.values) > _FEW_VALUES and finest.counts().min() > 1:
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
        if names_patients(name) or _OF_ONE_PATIENT.fullmatch(name_key(name))
    )
    for column in map(table.column_at, named):
        if not column.is_category and _known_values(column).max(initial=0) > 1:
            raise column.error(
                f"its values repeat. If it names patients, give it as {option('--patient')}, since classes "
                f"count patients and not rows. If it does not, give it as {option('--category')}."
            )


def _identifies(column: Column, patient: str | None, patients: Codes) -> bool:
    """Tell whether a column's name or its values are those of a direct identifier."""
    key = name_key(column.name).replace(".", "").replace("-", "").replace("'", "")
    if _DIRECT.fullmatch(key) or (_RECORD_NUMBER.fullmatch(key) and column.name != patient):
        return len(_known_values(column)) > _FEW_VALUES
    if _BIRTH_DATE.fullmatch(key) and holds_dates(column):
        return len(_known_values(column)) > _FEW_VALUES
    if names_patients(column.name) or _has_a_value_each(column, patients):
        names = matches(column.values, _FULL_NAME)
        if names.sum() > max(_FEW_VALUES, len(names) / 2):
            return True
    return bool(matches(column.values, f"(?i:{_DIRECT_VALUE})").sum() > _FEW_VALUES)


def _has_a_value_each(column: Column, patients: Codes) -> bool:
    """Tell whether a column has over half as many values as there are patients."""
    return bool(len(column.values) > max(_FEW_VALUES, patients.max() / 2))


def _possible_identifiers(columns: list[Column], patients: Codes) -> Iterator[str]:
    """Warn of the columns that tell most patients apart, and are no measurements."""
    if names := [
        column.name
        for column in columns
        if _has_a_value_each(column, patients)
        and (holds_identifiers(column) or not is_mostly_numeric(column))
    ]:
        yield warning(
            f"these tell most patients apart, and were not counted: {', '.join(names)}. "
            "Release them only if they hold pseudonyms, or nothing that an attacker could know."
        )
