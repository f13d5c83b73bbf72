"""Columns of levels, such as sex or site."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.data.tables.column import Column
from clingate.data.tables.spelling import MISSING_WORDS, tidy

Texts = NDArray[np.object_]

_LEVELS_NAMED = 8
_FEW_LEVELS = 20
_WHOLE_NUMBER = re.compile(r"(-?\d+)(?:[.,]0{1,2})?")


def categories(column: Column) -> Texts:
    """Each row's level, or None for a blank or SAS's `.`.

    Spellings that differ by case or spaces are one level, written as most rows write it.
    """
    spellings = _without_zero_decimals([tidy(value) for value in column.values.to_pylist()])
    rows: Counter[str] = Counter()
    for spelling, count in zip(spellings, column.counts().tolist(), strict=True):
        rows[spelling] += count
    chosen: dict[str, str | None] = {"": None, ".": None, "true": "true", "false": "false"}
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
    rows = Counter(level for level in categories(column) if level is not None)
    if not rows or len(rows) > _LEVELS_NAMED or min(rows.values()) <= SMALL_COUNT:
        return ""
    return f" Its values are {', '.join(repr(level) for level in sorted(rows))}."


def _without_zero_decimals(spellings: Sequence[str]) -> Sequence[str]:
    """Codes 1.0 and 2.0 as 1 and 2; but beside 250.1, the code 250.0 stays as it is."""
    whole = {
        spelling: _WHOLE_NUMBER.fullmatch(spelling)
        for spelling in spellings
        if spelling.casefold() not in MISSING_WORDS
    }
    digits = {spelling: match[1] for spelling, match in whole.items() if match}
    return (
        [digits.get(spelling, spelling) for spelling in spellings] if len(digits) == len(whole) else spellings
    )
