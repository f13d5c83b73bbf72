"""Columns of identifiers, which are not compared, and whether a synthetic file repeats the real ones."""

from __future__ import annotations

import re
from typing import Literal

import numpy as np

from clingate.data.synthetic.matching import more_than_chance
from clingate.data.tables import Column, Table
from clingate.data.tables.features import is_mostly_numeric
from clingate.data.tables.numbers import Reading, numbers

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Names are matched by their last word, so that `iv_fluid` and `uric_acid` are measurements.
_AN_ID = re.compile(r"id|mrn|patient|subject|\w*(?:patient|subj|subject|stay|visit|encounter|record|adm)id")
_PERHAPS_AN_ID = re.compile(r"nbr|number|key")
_FEW_VALUES = 20
_ROWS_FOR_EACH_ID = 10
_BY_CHANCE = 0.001
_NUMBERED = re.compile(r"(.*?)(\d{1,12})(?:\.0)?")


def is_identifier(column: Column) -> bool:
    distinct, rows = len(column.values), len(column.codes)
    numeric, last = is_mostly_numeric(column), ["", *_WORD.findall(column.name)][-1].lower()
    if distinct <= _FEW_VALUES or (numeric and (numbers(column) % 1 > 0).any()):
        return False
    perhaps = _PERHAPS_AN_ID.fullmatch(last) and distinct > rows / _ROWS_FOR_EACH_ID
    return bool(_AN_ID.fullmatch(last) or perhaps or (numeric and distinct == rows))


def reused(
    name: str, train: Table, holdout: Table, synthetic: Table
) -> Literal["none", "some", "beyond chance"]:
    """Invented values meet the holdout's as often as the training file's, and row numbers reveal nothing."""
    ours, theirs, made = (_values(table, name) for table in (train, holdout, synthetic))
    if ours.isdisjoint(made):
        return "none"
    only = (len(made & (ours - theirs)), len(made & (theirs - ours)))
    beyond = more_than_chance(*only, len(train), len(holdout), _BY_CHANCE)
    return "beyond chance" if beyond and not _numbers_the_rows(made) else "some"


def _values(table: Table, name: str) -> set[str]:
    if not table.has(name):
        return set()
    values = table.column(name).values
    return set(np.array(values.to_pylist(), dtype=object)[~Reading.of(values).missing])


def _numbers_the_rows(values: set[str]) -> bool:
    """As 0, 1, 2 do, or P001, P002, P003."""
    parts = [found for value in values if (found := _NUMBERED.fullmatch(value))]
    if len(parts) < len(values) or len({found[1] for found in parts}) > 1:
        return False
    counted = {int(found[2]) for found in parts}
    return min(counted) <= 1 and max(counted) - min(counted) < len(counted)
