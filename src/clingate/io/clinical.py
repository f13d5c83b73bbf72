"""Telling measurements from codes, and reading measurements that are top-coded or censored."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import SMALL_COUNT
from clingate.io.table import UNKNOWN, Column, Mask, matches, name_key
from clingate.io.values import Reading, numbers

_FEW_CODES = 10

# Patterns for text in lower case. Codes with a letter are those of ICD-9, ICD-10, HCPCS and CPT.
_LETTERED_CODE = r"[a-z]\d[\da-z](?:\d?\.?[\da-z]{0,4})|\d{4}[a-z]"
_NUMERIC_CODE = r"\d{1,5}(?:\.\d{1,2})?"
_NAME_OF_CODES = re.compile(
    r"(primary|principal|secondary|main|admit(ting)?|admission|discharge)?"
    r"(icd(9|10)?(cm)?|diag|diagnosis|dx|cpt|hcpcs|drg|zip|post|postal)+(code|cd)?\d*"
)
_BOUND = r"(?i)^(?:[<>]=?|=[<>]|[≤≥]) ?|\b(?:\+| (?:or|and) (?:older|over|above|more))$"
_WITH_UNIT = r"[$€£] ?-?[\d.,]+|-?[\d.,]+(?: [^\d\s]+|[^\d\s.,%]{2,})"
_NO_RESULT = rf"{UNKNOWN}|not (?:done|measured|tested)|ha?emoly[sz]ed|clotted|cancell?ed|qns"


def is_mostly_numeric(column: Column) -> bool:
    """Whether a column holds numbers, so that one with a few slips is never misread as a category."""
    reading, counts = Reading.of(column.values), column.counts()
    padded = counts[matches(column.values, r"0\d+")].sum()
    if padded > SMALL_COUNT and not matches(column.values, r".*\d[.,]\d.*").any():
        # Leading zeros mark codes, such as postcodes.
        return False
    words = counts[reading.unreadable]
    # Stages 1, 2, 3a and 3b are levels; a word in a handful of rows is a slip.
    if len(words) and (~reading.missing).sum() <= _FEW_CODES and words.min() > SMALL_COUNT:
        return False
    return bool(
        counts[reading.numeric].sum() > words.sum() or reading.numeric.sum() > max(len(words), _FEW_CODES)
    )


def holds_codes(column: Column) -> bool:
    """Whether values that could pass for numbers or identifiers are codes, such as 428.0 beside V57."""
    reading = Reading.of(column.values)
    present = reading.text.filter(pa.array(~reading.missing & ~matches(reading.text, UNKNOWN)))
    if column.labels and len(present) > 2 and set(present.to_pylist()) <= column.labels.keys():
        return True
    lettered = matches(present, _LETTERED_CODE)
    if not (lettered | matches(present, _NUMERIC_CODE)).all():
        return False
    if _NAME_OF_CODES.fullmatch(name_key(column.name)):
        return bool(matches(present, r"\w{3}.*").any())
    # P001 and P002 have the shape of codes too, but they never have a point or stand among numbers.
    has_point = (lettered & matches(present, r".*\..*")).any()
    repeats = len(column.values) < len(column.codes)
    return bool(repeats and lettered.any() and (has_point or is_mostly_numeric(column)))


def without_unit(column: Column, remedy: str) -> Column:
    """Take the unit off numbers that mostly have one, as `12 mg` does. Several units are refused."""
    with_units = matches(column.values, _WITH_UNIT)
    if with_units.sum() <= max(_FEW_CODES, len(column.values) / 2):
        return column
    units = {
        re.sub(r"-?[.,]?\d[\d.,]*", "", value).strip()
        for value in column.values.filter(pa.array(with_units)).to_pylist()
    }
    if len(units) > 1:
        raise column.error(f"the numbers have different units. {remedy}", with_units[column.codes])
    bare = pc.utf8_trim_whitespace(pc.replace_substring(column.values, units.pop(), ""))
    return replace(column, values=pc.if_else(pa.array(with_units), bare, column.values))


def measurements(column: Column, remedy: str, *, declared: bool = False) -> NDArray[np.float64]:
    """Read numbers, with `>89` or `<0.01` at its bound and a word such as `pending` missing.

    In a column that the user `declared` to hold numbers, any text without a digit is missing.
    """
    text = pc.replace_substring_regex(column.values, _BOUND, "")
    text = pc.if_else(pa.array(_without_result(column, declared)), "", text)
    return numbers(replace(column, values=text), remedy=remedy)


def compared_with(column: Column, cuts: Sequence[float]) -> NDArray[np.float64]:
    """Read numbers to compare with cut points: `>89` is just above 89, and `<5` just below 5."""
    cells = measurements(column, "A range or a band needs a column of numbers.")
    below = matches(column.values, r"(?:=?<|≤).*")[column.codes]
    above = matches(column.values, rf".*(?:{_BOUND}).*")[column.codes] & ~below
    if (unknown := above & (cells < max(cuts)) | below & (cells > min(cuts))).any():
        raise column.error("the cell is only a bound, and could lie on either side of a cut point.", unknown)
    strict = matches(column.values, r"[<>][^=].*")[column.codes]
    return np.where(strict, np.nextafter(cells, np.where(below, -np.inf, np.inf)), cells)


def measurement_notes(name: str, column: Column, *, declared: bool = False) -> list[str]:
    """Say what `measurements` made of the cells that are not plain numbers."""
    notes: list[str] = []
    if pc.any(pc.match_substring_regex(column.values, _BOUND)).as_py():
        notes.append(f"Values of '{name}' that are only a bound, with < or > or +, were read as the bound.")
    if _without_result(column, declared).any():
        notes.append(warning(f"'{name}' has words among its numbers. They were read as missing."))
    return notes


def _without_result(column: Column, declared: bool) -> Mask:
    reading = Reading.of(column.values)
    return ~reading.missing & matches(reading.text, r"\D+" if declared else _NO_RESULT)
