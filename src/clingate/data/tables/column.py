"""One column of a table, held as its distinct values so that each is interpreted only once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.data.tables.places import Mask, Places

_EXACT_INTEGERS = {16: 2**11, 32: 2**24, 64: 2**53}


@dataclass(frozen=True, repr=False, eq=False)
class Column:
    """Row `i` holds `values[codes[i]]`: trimmed text, which is empty for a blank cell.

    `decimal_marks` are those that the rest of the file uses, which settles what `1,234` means.
    """

    name: str
    values: pa.Array
    codes: NDArray[np.int32]
    places: Places
    decimal_marks: frozenset[str]

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray, places: Places, decimal_marks: frozenset[str]) -> Column:
        try:
            text = pc.utf8_trim_whitespace(_as_text(cells).fill_null(""))
        except pa.ArrowException:
            raise InputError(
                f"{places.source}, column '{name}': it holds lists, records or bytes. "
                "Save one number or word in each cell."
            ) from None
        encoded = text.combine_chunks().dictionary_encode()
        return cls(name, encoded.dictionary, encoded.indices.to_numpy(), places, decimal_marks)

    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each distinct value."""
        return np.bincount(self.codes, minlength=len(self.values))

    def error(self, message: str, rows: Mask | None = None) -> InputError:
        """An error about the column, or about the first of some of its rows."""
        if rows is None:
            return InputError(f"{self.places.source}, column '{self.name}': {message}")
        count = int(rows.sum())
        extent = f" This applies to {count:,} rows." if count > SMALL_COUNT else ""
        place = self.places.first(rows)
        return InputError(f"{self.places.source}, {place}, column '{self.name}': {message}{extent}")


def matches(values: pa.Array, pattern: str) -> Mask:
    """Which of the texts match the pattern from end to end."""
    return to_mask(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def to_mask(flags: Any) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Typed cells as a CSV would hold them, so that every format gives the same result."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    text = cells.cast(pa.large_string())
    if pa.types.is_floating(cells.type):
        numbers = cells.cast(pa.float64())
        exact = pc.less(pc.abs(numbers), float(_EXACT_INTEGERS[cells.type.bit_width]))
        whole = pc.and_(exact, pc.equal(pc.floor(numbers), numbers))
        digits = pc.if_else(whole, numbers, 0.0).cast(pa.int64()).cast(pa.large_string())
        return pc.if_else(pc.is_nan(numbers), None, pc.if_else(whole, digits, text))
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    return text
