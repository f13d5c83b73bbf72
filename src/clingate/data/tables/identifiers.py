"""Columns that name a row or a patient. They are text, so leading zeros and case are kept."""

from __future__ import annotations

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clingate.data.tables.categories import Texts
from clingate.data.tables.column import Column, matches

_MISSING = r"|\.|NA|N/A|n/a|#N/A|<NA>|NaN|nan|NULL|null|None"
_SCIENTIFIC = r"\d(?:[.,]\d+)?[eE]\+"


def identifiers(column: Column, *, unique: bool = False) -> Texts:
    """Each row's identifier, or None where it is missing."""
    values = column.values
    # Spreadsheets round numbers of twelve digits or more. R's 1e+05 has lost nothing.
    rounded = matches(values, _SCIENTIFIC + r"0*(?:1[1-9]|[2-9]\d)")
    if rounded.any():
        raise column.error(
            "the identifier is in scientific notation, so it has lost its last digits. "
            "Export the column again as text.",
            rounded[column.codes],
        )
    missing, shortened = matches(values, _MISSING), matches(values, _SCIENTIFIC + r"(?:0?\d|10)")
    if (missing | shortened | matches(values, r"\d+(?:\.0)?")).all():
        values = pc.replace_substring_regex(values, r"\.0$", "")
    distinct = np.array(values.to_numpy(zero_copy_only=False), dtype=object)
    distinct[shortened] = [f"{Decimal(text.replace(',', '.')):f}" for text in distinct[shortened]]
    distinct[missing] = None
    found: Texts = distinct[column.codes]
    if unique:
        _refuse_duplicates(column, found)
    return found


def has_look_alikes(found: Texts) -> bool:
    """Whether some identifiers differ only by case or leading zeros."""
    distinct = pa.array(found, pa.large_string()).drop_null().unique()
    return len(pc.utf8_ltrim(pc.utf8_lower(distinct), "0").unique()) < len(distinct)


def _refuse_duplicates(column: Column, found: Texts) -> None:
    repeated = pd.Series(found, dtype=object).duplicated().to_numpy() & pd.notna(found)
    if repeated.any():
        original = column.places.first(found == found[repeated.argmax()])
        raise column.error(
            f"the id repeats that of {original}. An id names one row: remove duplicate rows, "
            "or, if a patient has several rows, give this column as the patient instead.",
            repeated,
        )
