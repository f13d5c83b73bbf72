"""The levels of a group: those of a column, the bands of a number, or a crossing of those."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.core.vocabulary import group_terms
from clingate.io.clinical import compared_with
from clingate.io.table import Column, Table
from clingate.io.values import Texts, categories


def terms_in(table: Table, group: str) -> list[tuple[str, tuple[str, ...]]]:
    """List a group's columns, each with its cut points. A column that has the whole name is itself."""
    return [(group, ())] if table.has(group) else group_terms(group)


def bands(column: Column, cuts: Sequence[str]) -> Texts:
    """Name each row's band, which holds its lower cut point, or give None where the number is missing."""
    points = [float(cut) for cut in cuts]
    if any(low >= high for low, high in pairwise(points)):
        raise InputError(f"The cut points of '{column.name}' must rise, as in {column.name}:40,65,80.")
    middle = (f"{low} to under {high}" for low, high in pairwise(cuts))
    names = np.array([f"under {cuts[0]}", *middle, f"{cuts[-1]} and over", None], dtype=object)
    numbers = compared_with(column, points)
    levels: Texts = names[np.where(np.isnan(numbers), -1, np.digitize(numbers, points))]
    return levels


def crossed(parts: Sequence[Texts]) -> Texts:
    """Name each row's combination of levels, or give None where one of them is missing."""
    levels = parts[0].copy()
    for part in parts[1:]:
        known = pd.notna(levels) & pd.notna(part)
        levels[known] += " & " + part[known]
        levels[~known] = None
    return levels


def group_levels(table: Table, group: str) -> Texts:
    """Give each row's level of a group, which may be crossed or banded."""
    terms = [(table.column(name), cuts) for name, cuts in terms_in(table, group)]
    return crossed([bands(column, cuts) if cuts else categories(column.labelled()) for column, cuts in terms])
