"""Numbers as people write them: either decimal mark, thousands separators, percent signs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clingate.data.tables.column import Column, matches, to_mask
from clingate.data.tables.places import Mask
from clingate.data.tables.spelling import MISSING_WORDS


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '\x{{2019}}]\d{{3}})+)"
    return rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d{{1,3}}| ?%)?"


_WITH_POINT = _number_pattern(".", ",")
_WITH_COMMA = _number_pattern(",", ".")


@dataclass(frozen=True, repr=False, eq=False)
class Reading:
    """What each distinct value of a column could be."""

    text: pa.Array
    missing: Mask
    with_point: Mask
    with_comma: Mask

    @classmethod
    def of(cls, values: pa.Array) -> Reading:
        if not to_mask(pc.string_is_ascii(values)).all():
            values = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "\u2212", "-")
        text = pc.ascii_lower(values)
        missing = to_mask(pc.is_in(text, pa.array(sorted(MISSING_WORDS), text.type)))
        return cls(text, missing, matches(text, _WITH_POINT), matches(text, _WITH_COMMA))

    @property
    def numeric(self) -> Mask:
        return self.with_point | self.with_comma

    @property
    def unreadable(self) -> Mask:
        return ~(self.missing | self.numeric)


def decimal_marks_in(cells: Iterable[str]) -> frozenset[str]:
    """The decimal marks of those cells that can be read in only one way."""
    reading = Reading.of(pa.array([cell.strip() for cell in cells], pa.string()))
    only = {".": reading.with_point & ~reading.with_comma, ",": reading.with_comma & ~reading.with_point}
    return frozenset(mark for mark, found in only.items() if found.any())


def has_percent_signs(column: Column) -> bool:
    return bool(to_mask(pc.ends_with(column.values, "%")).any())


def numbers(column: Column, *, remedy: str = "Correct it, or leave it blank.") -> NDArray[np.float64]:
    """The column as finite floats, NaN where missing. `45%` is 0.45."""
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
    else:
        remedy = "Correct it; log-odds and points must first be turned into probabilities."
    raise column.error(f"the score is not a probability from 0 to 1. {remedy}", outside)


def _decimal_mark(column: Column, reading: Reading) -> str:
    point, comma = reading.with_point & ~reading.with_comma, reading.with_comma & ~reading.with_point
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
