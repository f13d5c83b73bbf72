"""A user's table as read from any format: its columns, their spellings and each row's place in the file."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError, suggest

# In lower case. These hold for numbers and outcomes; in a category `NA` and `None` are levels.
MISSING_WORDS = frozenset(
    {"", ".", "._", "-", "--", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "nan", "null", "none", "\\n"}
    | {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
    | {f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"}
)
# A pattern for the words that say a value is not known. In a category they are levels.
UNKNOWN = r"unk(?:nown)?|missing|pending|not (?:known|recorded|available)|ltfu|lost(?: to follow[ -]?up)?"
# Excel writes TRUE and FALSE in the user's language.
_YES_WORDS = frozenset({"1", "yes", "true", "ja", "wahr", "oui", "vrai", "sí", "verdadero"})
_NO_WORDS = frozenset({"0", "no", "false", "nein", "falsch", "non", "faux", "falso"})

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u200b\u200e\u200f\u2060\ufeff]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")

_DIGITS = re.compile(r"\d+")
_COLUMNS_JUDGED, _ROWS_JUDGED = 60, 200
_WORDS_IN_A_NAME = 8

Mask = NDArray[np.bool_]

_EXACT_INTEGERS = {16: 2**11, 32: 2**24, 64: 2**53}


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """Named columns of cells. `notes` say how the file was understood. Its repr shows no data.

    `labels` are the value labels of Stata and SPSS, by column and then by code. `categories` are the
    columns that the user says hold codes. After a join, and by a column's position, `origins` has the other
    file that it came from, and `disputes` another file that has it too, with the rows in which they disagree.
    `sheet` is the one that it was read from, in a workbook.
    """

    columns: tuple[str, ...]
    cells: tuple[pa.ChunkedArray, ...]
    places: Places
    notes: tuple[str, ...] = ()
    decimal_marks: frozenset[str] = frozenset()
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    categories: frozenset[str] = frozenset()
    origins: Mapping[int, Origin] = field(default_factory=dict)
    disputes: Mapping[int, tuple[str, Mask]] = field(default_factory=dict)
    sheet: str | None = None

    @classmethod
    def of_records(cls, source: str, names: Sequence[str], cells: Sequence[pa.ChunkedArray]) -> Table:
        """A table from a format that has typed columns and no lines."""
        rows = len(cells[0]) if cells else 0
        return cls(column_names(names), tuple(cells), Places(source, "row", np.arange(1, rows + 1)))

    def __len__(self) -> int:
        return len(self.places.numbers)

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        by_key: dict[str, list[int]] = {}
        for at, column in enumerate(self.columns):
            by_key.setdefault(name_key(column), []).append(at)
        return by_key

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any spelling."""
        return name_key(name) in self._positions

    def find(self, name: str) -> str:
        """The column's name as the file spells it. Case, spaces and underscores do not matter."""
        return self.columns[self._position(name)]

    def _position(self, name: str) -> int:
        alike = self._positions.get(name_key(name), [])
        positions = [at for at in alike if self.columns[at] == name] or alike
        if len(positions) > 1:
            raise InputError(
                f"{self.places.source}: columns {positions[0] + 1} and {positions[1] + 1} are both called "
                f"'{name}'. Rename or remove one of them."
            )
        if not positions:
            joined = dict.fromkeys(origin.places.source for origin in self.origins.values())
            others = f", nor has {' or '.join(joined)}" if joined else ""
            hint = " If it is in another table, such as ADSL, join that." if self.has("USUBJID") else ""
            raise InputError(
                f"{self.places.source} has no column '{name}'{others}. {self._other_names(name)}{hint}"
            )
        return positions[0]

    def _other_names(self, name: str) -> str:
        """Offer the names that there are, unless they may be the cells of a first row."""
        if any(map(_is_like_a_cell, self.columns[:_COLUMNS_JUDGED], self.cells)):
            return "Its names look like data, so they are not listed. Give it a header if it has none."
        return suggest(name, self.columns)

    def column(self, name: str) -> Column:
        """The column that `find` finds, unless joined tables disagree on it."""
        column = self.column_at(position := self._position(name))
        if position in self.disputes and (dispute := self.disputes[position])[1].any():
            raise column.error(
                f"{dispute[0]} has this column too, with another value. Correct, rename or remove one of "
                "the two, or join on this column as well.",
                dispute[1],
            )
        return column

    def column_at(self, position: int) -> Column:
        """A column by its position, for when names repeat."""
        name = self.columns[position]
        origin = self.origins.get(position, self)
        column = Column.of(name, self.cells[position], origin.places, origin.decimal_marks)
        return replace(column, labels=self.labels.get(name, {}), is_category=name in self.categories)

    def with_categories(self, names: Iterable[str]) -> Table:
        """The same table, in which these columns hold codes whatever they look like."""
        return replace(self, categories=frozenset(map(self.find, names)))

    def take(self, selected: Mask) -> Table:
        """The selected rows, which keep their places in the file."""
        if selected.all():
            return self
        mask = pa.array(selected)
        cells = tuple(column.filter(mask) for column in self.cells)
        origins = {at: replace(file, places=file.places.take(selected)) for at, file in self.origins.items()}
        disputes = {at: (source, rows[selected]) for at, (source, rows) in self.disputes.items()}
        return replace(
            self, cells=cells, places=self.places.take(selected), origins=origins, disputes=disputes
        )

    def noting(self, *notes: str) -> Table:
        """The same table, with these notes before its others."""
        return replace(self, notes=(*notes, *self.notes))


@dataclass(frozen=True, repr=False, eq=False)
class Column:
    """One column of a table, held as its distinct values so that each is interpreted only once.

    Row `i` holds `values[codes[i]]`: trimmed text, which is empty for a blank cell. `decimal_marks` are
    those that the rest of the file uses, which settles what `1,234` means.
    """

    name: str
    values: pa.Array
    codes: NDArray[np.int32]
    places: Places
    decimal_marks: frozenset[str]
    labels: Mapping[str, str] = field(default_factory=dict)
    is_category: bool = False

    @classmethod
    def of(cls, name: str, cells: pa.ChunkedArray, places: Places, decimal_marks: frozenset[str]) -> Column:
        """Encode cells of any simple type as text."""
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

    def value_keys(self) -> list[str]:
        """The `value_key` of each distinct value."""
        return [value_key(value) for value in self.values.to_pylist()]

    def key_of(self, wanted: str) -> str:
        """The `value_key` of a value that the user names, by its code or by its label."""
        if wanted not in self.labels:
            for code, label in self.labels.items():
                if value_key(label) == value_key(wanted):
                    return value_key(code)
        return value_key(wanted)

    def labelled(self) -> Column:
        """The column with its value labels in place of their codes."""
        if not self.labels:
            return self
        names = [self.labels.get(value) or value for value in self.values.to_pylist()]
        return replace(self, values=pa.array(names, self.values.type), labels={})

    def error(self, message: str, rows: Mask | None = None) -> InputError:
        """An error about the column, or about the first of some of its rows."""
        if rows is None:
            return InputError(f"{self.places.source}, column '{self.name}': {message}")
        count = int(rows.sum())
        extent = f" This applies to {count:,} rows." if count > SMALL_COUNT else ""
        place = self.places.first(rows)
        return InputError(f"{self.places.source}, {place}, column '{self.name}': {message}{extent}")


@dataclass(frozen=True, repr=False, eq=False)
class Places:
    """Where each row of a table sits in its file, so that a message can point at a cell.

    `source` is the file, with its sheet if it has one; `unit` is "line" or "row".
    """

    source: str
    unit: str
    numbers: NDArray[np.int64]

    def first(self, selected: Mask) -> str:
        """The first of the selected rows, as in "line 43"."""
        return f"{self.unit} {self.numbers[selected.argmax()]}"

    def take(self, selected: Mask) -> Places:
        """The places of the selected rows."""
        return replace(self, numbers=self.numbers[selected])


@dataclass(frozen=True, repr=False, eq=False)
class Origin:
    """The file that a joined column came from: each row's place there, and the file's decimal marks."""

    places: Places
    decimal_marks: frozenset[str]


def column_names(header: Sequence[str]) -> tuple[str, ...]:
    """Tidy names, with `column 1` and so on for the columns that have none."""
    return tuple(tidy(name) or f"column {at}" for at, name in enumerate(header, start=1))


def tidy(text: str) -> str:
    """The text without invisible characters and spare spaces, its accents in one Unicode form."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def name_key(name: str) -> str:
    """What the spellings of one column's name have in common."""
    is_plain = name.isascii() and name.isprintable()
    return (name if is_plain else tidy(name)).casefold().replace(" ", "").replace("_", "")


def value_key(value: str) -> str:
    """What the spellings of one outcome or flag have in common: `1`, `1.0` and `Yes` agree."""
    key = unicodedata.normalize("NFKC", tidy(value)).casefold()
    if whole := _WHOLE_NUMBER.fullmatch(key):
        key = whole[1]
    return "1" if key in _YES_WORDS else "0" if key in _NO_WORDS else key


def matches(values: pa.Array, pattern: str) -> Mask:
    """Which of the texts match the pattern from end to end."""
    return to_mask(pc.match_substring_regex(values, f"^(?:{pattern})$"))


def to_mask(flags: Any) -> Mask:
    """Arrow's booleans as NumPy's."""
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=np.bool_)


def _is_like_a_cell(name: str, cells: pa.ChunkedArray) -> bool:
    """Whether a column's name is a number, a date or a passage, or is one of its cells but for the digits."""
    if re.fullmatch(r"[\W_]*\d[\W\d_eET]*Z?", name) or len(name.split()) > _WORDS_IN_A_NAME:
        return True
    shapes = {_DIGITS.sub("0", str(cell)).casefold() for cell in cells[:_ROWS_JUDGED].to_pylist()}
    return _DIGITS.sub("0", name).casefold() in shapes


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
