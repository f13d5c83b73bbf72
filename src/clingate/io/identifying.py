"""Telling a direct identifier by its column's name or by its values. The lists are model-written."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from clingate.io.dates import holds_dates
from clingate.io.guessing import names_patients
from clingate.io.table import Column, matches, name_key
from clingate.io.values import Reading

# A column with no more values than this is a category, whatever its name.
FEW_VALUES = 20
_WHOSE = r"(patient|pat|pt|subject|subj|participant|person|member|contact|nextofkin|nok|mother|father)?s?"
_NUMBER = r"(no|nr|nbr|num|number|#)"
_DIRECT = re.compile(
    rf"{_WHOSE}((first|last|full|given|family|sur|fore|middle|maiden|f|l)?name|name(first|last)|ssn|nhs"
    r"|socialsecurity|e?mail|(home|work|mobile|cell|primary)?(tele)?phone|mob(ile)?|tel|fax|street"
    rf"|(home|street|e?mail|mailing|postal)?addr(ess)?(line)?)({_NUMBER}|id)?\d?"
)
_RECORD_NUMBER = re.compile(
    rf"{_WHOSE}((mrn|urn|medicalrecord|passport|medicare|medicaid|acct|account)({_NUMBER}|id)?"
    rf"|(chart|hosp(ital)?|mr|ur|chi){_NUMBER})"
)
_BIRTH_DATE = re.compile(rf"{_WHOSE}(dob|born|(date|day)ofbirth|birth(date|day|dt)|brthdtc?)")
# Two to four capitalised words, as in "Ana de Souza" or "O'NEIL, JOHN A."
_FULL_NAME = r"\p{Lu}[\p{L}'\x{2019}-]+,?( [\p{L}'\x{2019}.-]+){0,2} \p{Lu}[\p{L}'\x{2019}.-]*"
# An e-mail address, or a US social security or telephone number, anywhere in a cell.
_DIRECT_VALUE = (
    r"(?is:.*[^@ ]@[^@ ]+\.[a-z]{2,}.*"
    r"|(.*[^\w-])?(\d{3}-\d{2}-|(1-)?\d{3}-\d{3}-|\(\d{3}\) ?\d{3}-)\d{4}([^\d-].*)?)"
)
# One or two may be a help desk's.
_SHARED_CONTACTS = 2
_UNSHARED = 0.7


def names_a_record_number(name: str) -> bool:
    """Whether a column is named as a hospital's own numbers for its patients are."""
    return bool(_RECORD_NUMBER.fullmatch(_key(name)))


def names_an_identifier(name: str) -> bool:
    """Whether a column is named like a name, an address, or a number that is a person's own."""
    return bool(_DIRECT.fullmatch(_key(name))) or names_a_record_number(name)


def identifies(column: Column, patients: NDArray[np.intp], *, is_pseudonym: bool = False) -> str:
    """Say whether it is by "its name" or by "its values" that a column is a direct identifier, if it is one.

    `patients` numbers each row's patient. One that `is_pseudonym` may be named like a record number.
    """

    def are_personal(values: NDArray[np.bool_], least: int) -> bool:
        """Whether most such values, and more than `least`, are one patient's alone, as codes are not."""
        if values.sum() <= least:
            return False
        rows = values[column.codes]
        held = np.unique(column.codes[rows].astype(np.int64) * len(patients) + patients[rows])
        return bool((np.bincount(held // len(patients)) == 1).sum() > max(least, _UNSHARED * values.sum()))

    named = names_an_identifier(column.name) and not (is_pseudonym and names_a_record_number(column.name))
    named = named or bool(_BIRTH_DATE.fullmatch(_key(column.name)) and holds_dates(column))
    if named and (~Reading.of(column.values).missing).sum() > FEW_VALUES:
        return "its name"
    may_be_names = names_patients(column.name) or has_a_value_each(column, int(patients.max()) + 1)
    most = max(FEW_VALUES, len(column.values) // 2)
    if may_be_names and are_personal(matches(column.values, _FULL_NAME), most):
        return "its values"
    return "its values" if are_personal(matches(column.values, _DIRECT_VALUE), _SHARED_CONTACTS) else ""


def has_a_value_each(column: Column, patients: int) -> bool:
    """Tell whether a column has over half as many values as there are patients."""
    return len(column.values) > max(FEW_VALUES, patients / 2)


def _key(name: str) -> str:
    return re.sub(r"[.'-]", "", name_key(name))
