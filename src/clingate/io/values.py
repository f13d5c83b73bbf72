"""Reading a column as numbers, categories, identifiers or a split."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.io.table import MISSING_WORDS, Column, Mask, matches, tidy, to_mask

Texts = NDArray[np.object_]

_LEVELS_NAMED = 8
_FEW_LEVELS = 20
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0{1,2})?")

_MISSING_ID = r"|\.|\?|\\N|NA|N/A|n/a|#N/A|<NA>|NaN|nan|NULL|null|None"
_SCIENTIFIC = r"\d(?:[.,]\d+)?[eE]\+"

_SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test", "holdout": "test"}


@dataclass(frozen=True, repr=False, eq=False)
class Reading:
    """What each distinct value of a column could be: missing, or a number with either decimal mark."""

    text: pa.Array
    missing: Mask
    with_point: Mask
    with_comma: Mask

    @classmethod
    def of(cls, values: pa.Array) -> Reading:
        """Classify distinct values, after normalising full-width digits and the minus sign."""
        if not to_mask(pc.string_is_ascii(values)).all():
            values = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "\u2212", "-")
        text = pc.ascii_lower(values)
        missing = to_mask(pc.is_in(text, pa.array(sorted(MISSING_WORDS), text.type)))
        with_point, with_comma = _number_pattern(".", ","), _number_pattern(",", ".")
        return cls(text, missing, matches(text, with_point), matches(text, with_comma))

    @property
    def numeric(self) -> Mask:
        """The values that are numbers."""
        return self.with_point | self.with_comma

    @property
    def unreadable(self) -> Mask:
        """The values that are neither numbers nor missing."""
        return ~(self.missing | self.numeric)

    @property
    def unambiguous(self) -> tuple[Mask, Mask]:
        """The values that are numbers only with a decimal point, and those only with a decimal comma."""
        return self.with_point & ~self.with_comma, self.with_comma & ~self.with_point


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '\x{{2019}}]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d{{1,3}}| ?%)?"


def numbers(column: Column, *, remedy: str = "Check that this is the right column.") -> NDArray[np.float64]:
    """The column as finite floats, NaN where missing. Thousands separators are read, and `45%` is 0.45."""
    reading = Reading.of(column.values)
    if reading.unreadable.any():
        raise column.error(f"the cell is not a number. {remedy}", reading.unreadable[column.codes])
    decimal = _decimal_mark(column, reading)
    text = pc.if_else(pa.array(reading.missing), None, reading.text)
    text = pc.replace_substring_regex(text, rf"[^0-9e%{decimal}-]", "")
    # An exponent, unlike a division, gives exactly the float that 0.1791 would.
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "%", "e-2")
    parsed = np.asarray(text.cast(pa.float64()).to_numpy(zero_copy_only=False), dtype=np.float64)
    if np.isinf(parsed).any():
        raise column.error(f"the number is too large. {remedy}", np.isinf(parsed)[column.codes])
    percent = to_mask(pc.ends_with(reading.text, "%"))
    bare = ~percent & (np.abs(parsed) > 1)
    if percent.any() and bare.any():
        raise column.error(
            "some numbers have a percent sign and others do not. Write them all in one way.",
            _rarer(column, percent, bare),
        )
    return parsed[column.codes]


def probabilities(column: Column) -> NDArray[np.float64]:
    """The column as floats from 0 to 1, NaN where missing."""
    scores = numbers(column)
    outside = (scores < 0) | (scores > 1)
    if not outside.any():
        return scores
    if np.nanmin(scores) >= 0 and np.nanmax(scores) <= 100 and outside.mean() > 0.5:
        remedy = "If these are percentages, divide them by 100 or add percent signs."
    elif len(set(scores[outside])) == 1:
        remedy = "Correct it. If it is a code for no score, such as -1, leave those cells blank."
    else:
        remedy = "Correct it. For log-odds or points, add --ranking, or `ranking: true` in a scenario."
    raise column.error(f"the score is not a probability from 0 to 1. {remedy}", outside)


def has_percent_signs(column: Column) -> bool:
    """Whether any cell ends in a percent sign."""
    return bool(to_mask(pc.ends_with(column.values, "%")).any())


def decimal_marks_in(cells: Iterable[str]) -> frozenset[str]:
    """The decimal marks of those cells that can be read in only one way."""
    reading = Reading.of(pa.array([cell.strip() for cell in cells], pa.string()))
    return frozenset(mark for mark, values in zip(".,", reading.unambiguous, strict=True) if values.any())


def _decimal_mark(column: Column, reading: Reading) -> str:
    point, comma = reading.unambiguous
    if point.any() and comma.any():
        raise column.error(
            "the column mixes decimal points and decimal commas. Use one of them throughout.",
            _rarer(column, point, comma),
        )
    if point.any() or comma.any():
        return "." if point.any() else ","
    has_point, has_comma = (reading.numeric & matches(reading.text, f".*[{mark}].*") for mark in ".,")
    if not has_comma.any() and not (has_point.any() and "," in column.decimal_marks):
        return "."
    if not has_point.any() and len(column.decimal_marks) == 1:
        return next(iter(column.decimal_marks))
    raise column.error(
        "the mark before the last three digits could be a decimal mark or a thousands separator. "
        "Save the numbers with decimal points and without thousands separators.",
        (has_point | has_comma)[column.codes],
    )


def _rarer(column: Column, one: Mask, other: Mask) -> Mask:
    """The rows of whichever kind of value fewer rows hold, since that is the likely slip."""
    return min(one[column.codes], other[column.codes], key=np.count_nonzero)


def categories(column: Column) -> Texts:
    """Each row's level, or None for a blank, `?` or SAS's `.`.

    Spellings that differ by case or spaces are one level, written as most rows write it.
    """
    spellings = _without_zero_decimals([tidy(value) for value in column.values.to_pylist()])
    rows: Counter[str] = Counter()
    for spelling, count in zip(spellings, column.counts().tolist(), strict=True):
        rows[spelling] += count
    chosen: dict[str, str | None] = {"": None, ".": None, "?": None, "true": "true", "false": "false"}
    for spelling in sorted(rows, key=lambda spelling: (-rows[spelling], spelling)):
        chosen.setdefault(spelling.casefold(), spelling)
    return np.array([chosen[spelling.casefold()] for spelling in spellings], dtype=object)[column.codes]


def nearly_unique(column: Column) -> bool:
    """Whether there are so many levels that the column must be an identifier or free text."""
    counts = column.counts()[np.asarray(column.values.to_numpy(zero_copy_only=False) != "")]
    return len(counts) > max(_FEW_LEVELS, counts.sum() / 2)


def common_levels(column: Column) -> str:
    """A sentence that names the levels, if they are few and none could point to a patient."""
    if nearly_unique(column):
        return ""
    rows = Counter(level for level in categories(column.labelled()) if level is not None)
    if not rows or len(rows) > _LEVELS_NAMED or min(rows.values()) <= SMALL_COUNT:
        return ""
    return f" Its values are {', '.join(repr(level) for level in sorted(rows))}."


def _without_zero_decimals(spellings: Sequence[str]) -> Sequence[str]:
    """Codes 1.0 and 2.0 as 1 and 2; but beside 250.1, the code 250.0 stays as it is."""
    present = {spelling for spelling in spellings if spelling.casefold() not in MISSING_WORDS}
    digits = {spelling: match[1] for spelling in present if (match := _WHOLE_NUMBER.fullmatch(spelling))}
    if len(digits) < len(present):
        return spellings
    return [digits.get(spelling, spelling) for spelling in spellings]


def identifiers(column: Column, *, unique: bool = False) -> Texts:
    """Each row's identifier, or None where it is missing. Leading zeros and case are kept."""
    values = column.values
    # Spreadsheets round numbers of twelve digits or more. R's 1e+05 has lost nothing.
    rounded = matches(values, _SCIENTIFIC + r"0*(?:1[1-9]|[2-9]\d)")
    if rounded.any():
        raise column.error(
            "the identifier is in scientific notation, so it has lost its last digits. "
            "Export the column again as text.",
            rounded[column.codes],
        )
    missing, shortened = matches(values, _MISSING_ID), matches(values, _SCIENTIFIC + r"(?:0?\d|10)")
    if (missing | shortened | matches(values, r"\d+(?:\.0)?")).all():
        values = pc.replace_substring_regex(values, r"\.0$", "")
    distinct = np.array(values.to_numpy(zero_copy_only=False), dtype=object)
    distinct[shortened] = [f"{Decimal(text.replace(',', '.')):f}" for text in distinct[shortened]]
    distinct[missing] = None
    ids: Texts = distinct[column.codes]
    if unique and (repeated := pd.Series(ids, dtype=object).duplicated().to_numpy() & pd.notna(ids)).any():
        original = column.places.first(ids == ids[repeated.argmax()])
        raise column.error(
            f"the id repeats that of {original}. An id names one row: remove duplicate rows, "
            "or, if a patient has several rows, give this column as the patient instead.",
            repeated,
        )
    return ids


def has_look_alikes(ids: Texts) -> bool:
    """Whether some identifiers differ only by case or leading zeros."""
    distinct = pa.array(ids, pa.large_string()).drop_null().unique()
    return len(pc.utf8_ltrim(pc.utf8_lower(distinct), "0").unique()) < len(distinct)


def sides(column: Column) -> Texts:
    """`train` or `test` for each row, or None where it is missing."""
    keys = column.value_keys()
    unknown = np.array([key not in _SIDES and key not in MISSING_WORDS for key in keys])
    if unknown.any():
        raise column.error(
            "`split` must say train or test, or be blank for a row that is left out. "
            f"Without that key, clingate splits by patient.{common_levels(column)}",
            unknown[column.codes],
        )
    side_of_value = [_SIDES.get(key) for key in keys]
    if not {"train", "test"} <= set(side_of_value):
        raise column.error(
            "`split` needs both train and test rows. Without that key, clingate splits by patient."
        )
    return np.array(side_of_value, dtype=object)[column.codes]


def refuse_shared_patients(column: Column, side: Texts, patients: Texts) -> None:
    """Raise an error at the first test row whose patient also has a training row."""
    in_training = side == "train"
    shared = ~in_training & pd.Series(patients, dtype=object).isin(patients[in_training]).to_numpy()
    if shared.any():
        other = column.places.first(in_training & (patients == patients[shared.argmax()]))
        raise column.error(
            f"this test row's patient is also in training, on {other}. Put all of a patient's rows "
            "on one side, or remove `split` and clingate splits by patient.",
            shared,
        )
