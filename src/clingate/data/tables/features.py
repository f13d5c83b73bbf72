"""A column as a model input: a number or a category, never a number misread as a category."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.data.cohort import Feature
from clingate.data.tables.categories import Texts, categories, nearly_unique
from clingate.data.tables.column import Column, matches
from clingate.data.tables.numbers import Reading, numbers
from clingate.data.tables.places import Mask
from clingate.data.tables.spelling import MISSING_WORDS, tidy, value_key

_FEW_CODES = 10


def is_empty(column: Column) -> bool:
    return bool(Reading.of(column.values).missing.all())


def read_feature(
    name: str,
    column: Column,
    *,
    is_lab: bool,
    usual: tuple[float, float] | None,
    levels: Sequence[str] | None,
) -> tuple[Feature, NDArray[Any]]:
    """The feature's description and values. What the user declared decides its kind; else the cells do."""
    if levels is not None:
        return Feature(name, "category", levels=tuple(levels)), _declared_levels(column, levels)
    if (with_units := _with_units(column)).sum() > max(_FEW_CODES, len(column.values) / 2):
        raise column.error(
            "the number has a unit in its cell. Keep only the number; if the column holds codes, "
            "list them under `levels`.",
            with_units[column.codes],
        )
    if is_lab or usual is not None or is_mostly_numeric(column):
        remedy = "Correct it or leave it blank; if the column holds codes, list them under `levels`."
        return Feature(name, "lab" if is_lab else "number", usual), numbers(column, remedy=remedy)
    if nearly_unique(column):
        raise column.error(
            "nearly every row has its own text, as in an identifier, a date or free text, so it cannot be "
            "a feature. List it under `exclude`, or give it as `id` or `patient`."
        )
    return Feature(name, "category"), categories(column)


def _with_units(column: Column) -> Mask:
    return matches(column.values, r"[$€£] ?-?[\d.,]+|-?[\d.,]+(?: [^\d\s]+|[^\d\s.,%]{2,})")


def is_mostly_numeric(column: Column) -> bool:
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


def _declared_levels(column: Column, levels: Sequence[str]) -> Texts:
    # YAML turns `yes` into true, so the looser match is needed too.
    loose = {value_key(level): level for level in levels}
    exact = {tidy(level).casefold(): level for level in levels}
    values = [tidy(value).casefold() for value in column.values.to_pylist()]
    found = [exact.get(value, loose.get(value_key(value))) for value in values]
    unknown = [
        level is None and value not in MISSING_WORDS for level, value in zip(found, values, strict=True)
    ]
    if any(unknown):
        raise column.error(
            "the value is not among those listed under `levels`. Add it there, or correct the cell.",
            np.array(unknown)[column.codes],
        )
    return np.array(found, dtype=object)[column.codes]
