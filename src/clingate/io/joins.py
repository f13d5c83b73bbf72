"""Adding the columns of another table by a key, without ever multiplying a row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clingate.core.disclosure import count_text
from clingate.core.errors import InputError, option
from clingate.io.filters import Filter, as_meant, rows_with
from clingate.io.formats import Source, read_table
from clingate.io.table import MISSING_WORDS, Column, Mask, Origin, Table, name_key, tidy, to_mask, value_key
from clingate.io.values import Texts, categories, common_levels, identifiers

PARAMETER = "PARAMCD"
_PADDED_NUMBER = re.compile(r"0*(\d+?)(?:[.,]0+)?")


@dataclass(frozen=True)
class Join:
    """A table to join, and its keys. A key is a column of both tables, or `OURS=THEIRS`.

    One that `chooses` is meant to match only some rows, as a filter does.
    """

    source: Source
    on: tuple[str, ...]
    sheet: str | None = None
    chooses: bool = False

    @property
    def keys(self) -> list[tuple[str, str]]:
        """Each key's name in the first table and in this one."""
        return [(key.partition("=")[0].strip(), key.rpartition("=")[2].strip()) for key in self.on]


@dataclass(frozen=True, repr=False, eq=False)
class Joined:
    """A table with another's columns, which are blank in the rows that are not `matched`, for `reason`.

    The rows of the `other` table that are `unused` match none.
    """

    table: Table
    matched: Mask
    reason: str
    notes: tuple[str, ...]
    other: Table
    unused: Mask


def joins_of(sources: Sequence[Source], on: Sequence[str]) -> tuple[Join, ...]:
    """Give each table its keys. One `on` serves them all, and `A,B` is a key of two columns."""
    if len(sources) == 1 and on:
        on = [",".join(on)]
    if bool(sources) != bool(on) or len(on) not in (1, len(sources)):
        raise InputError(
            f"{option('--join')} and {option('--on')} go together. Name one key for all the joined tables, "
            "or one for each, in their order."
        )
    keys = on if len(on) == len(sources) else [on[0]] * len(sources)
    return tuple(Join(source, tuple(key.split(","))) for source, key in zip(sources, keys, strict=True))


def joined(table: Table, join: Join, where: Sequence[Filter], one_parameter: str) -> Joined:
    """Give each row the cells of its one partner. Where keys repeat, the filters choose among the rows."""
    keys, name = join.keys, join.source.name
    other = read_table(join.source, expect=[theirs for _, theirs in keys], sheet=join.sheet)
    if table.has(PARAMETER) and other.has(PARAMETER):
        keys.append((PARAMETER, PARAMETER))
    ours, theirs, respelt = _row_keys(table, other, keys)
    used, reason = np.isin(theirs, ours[ours >= 0]), f"no row in {name}"
    eligible = rows_meeting(other, where if pd.Index(theirs[used]).has_duplicates else ())
    reason += "" if eligible.all() else " that meets the filters"
    candidates = np.flatnonzero(used & eligible)
    if not len(candidates):
        raise other.column(keys[0][1]).error(
            f"no row matches one of {table.places.source}. Check the key and the filters."
        )
    if (repeated := pd.Index(theirs[candidates]).duplicated()).any():
        rows = np.isin(np.arange(len(other)), candidates[repeated])
        raise _multiplied(other, keys[0][1], rows, eligible, one_parameter)

    position = pd.Index(theirs[candidates]).get_indexer(pd.Index(ours))
    notes = [f"{note} ({name})" if type(note) is str else note for note in other.notes]
    if respelt:
        notes.append(f"The keys of {name} were matched without their leading zeros and spare spaces.")
    if unused := int((eligible & ~used).sum()):
        notes.append(
            f"Rows of {name} that match none, and are unused: {count_text(unused, restricted=True)}."
        )
    key_names = {name_key(theirs) for _, theirs in keys}
    widened = _widened(table, other, candidates[position], position >= 0, key_names)
    return Joined(widened, position >= 0, reason, tuple(notes), other, ~used)


def rows_meeting(table: Table, where: Sequence[Filter]) -> Mask:
    """Mark the rows that meet those of the filters whose columns a table has."""
    filters = (as_meant(table, condition) for condition in where)
    met = [rows_with(table.column(column), wanted) for column, wanted in filters if table.has(column)]
    return np.asarray(np.all([np.ones(len(table), bool), *met], axis=0))


def several_parameters(table: Table, one_parameter: str) -> InputError | None:
    """The error for a table that stacks several of ADaM's endpoints, if it does."""
    if not table.has(PARAMETER) or len(set(categories(column := table.column(PARAMETER))) - {None}) < 2:
        return None
    return column.error(
        "the table holds several parameters, so a patient would count once for each. "
        f"Keep one with {one_parameter}.{common_levels(column)}"
    )


def _multiplied(other: Table, key: str, rows: Mask, eligible: Mask, one_parameter: str) -> InputError:
    return several_parameters(other.take(eligible), one_parameter) or other.column(key).error(
        "the key repeats that of an earlier row, so the join would multiply rows. Remove the repeats, "
        "choose among them with a filter, or join on more columns.",
        rows,
    )


def _row_keys(
    table: Table, other: Table, keys: Sequence[tuple[str, str]]
) -> tuple[NDArray[np.intp], NDArray[np.intp], bool]:
    """Number the keys of both tables alike, with -1 where one is missing, and say if any was respelt."""
    numbers, respelt = np.zeros(len(table) + len(other), np.intp), False
    for ours, theirs in keys:
        sides = [identifiers(table.column(ours)), identifiers(other.column(theirs))]
        codes, distinct = pd.factorize(np.concatenate(sides))
        plain = pd.factorize(np.array([_plain(key) for key in distinct], dtype=object))[0]
        # Where one table has both 7 and 007, they are different patients.
        held = [np.unique(side[side >= 0]) for side in np.split(codes, [len(table)])]
        if len(set(plain)) < len(distinct) and all(len(set(plain[side])) == len(side) for side in held):
            codes, respelt = np.where(codes < 0, -1, plain[codes]), True
        missing = (numbers < 0) | (codes < 0)
        numbers = np.where(missing, -1, pd.factorize(numbers * (len(distinct) + 1) + codes)[0])
    return numbers[: len(table)], numbers[len(table) :], respelt


def _plain(key: str) -> str:
    return match[1] if (match := _PADDED_NUMBER.fullmatch(key := tidy(key))) else key


def _widened(table: Table, other: Table, partner: NDArray[np.intp], matched: Mask, keys: set[str]) -> Table:
    """Add the other table's columns. One that both have is kept once, with the rows where they disagree."""
    places = replace(other.places, numbers=other.places.numbers[partner])
    rows = pa.array(partner, mask=~matched)
    aligned = replace(other, cells=tuple(cells.take(rows) for cells in other.cells), places=places)
    new = [at for at, name in enumerate(other.columns) if not table.has(name) and name_key(name) not in keys]
    disputes = dict(table.disputes)
    for at, name in enumerate(other.columns):
        for own, own_name in enumerate(table.columns):
            if name_key(own_name) == name_key(name) and name_key(name) not in keys and own not in disputes:
                differs = _differ(table.column_at(own), aligned.column_at(at)) & matched
                disputes |= {own: (other.places.source, differs)} if differs.any() else {}
    origin = Origin(places, other.decimal_marks)
    return replace(
        table,
        columns=(*table.columns, *(other.columns[at] for at in new)),
        cells=(*table.cells, *(aligned.cells[at] for at in new)),
        labels={name: codes for name, codes in other.labels.items() if not table.has(name)}
        | {**table.labels},
        origins={**table.origins, **{len(table.columns) + at: origin for at in range(len(new))}},
        disputes=disputes,
    )


def _differ(ours: Column, theirs: Column) -> Mask:
    """The rows in which two columns differ by more than their spelling, or a label in place of its code."""
    differs = to_mask(pc.not_equal(ours.values.take(ours.codes), theirs.values.take(theirs.codes)))
    for one, other in ((ours, theirs), (ours.labelled(), theirs.labelled())):
        if differs.any():
            differs = differs & (_meanings(one) != _meanings(other))
    return differs


def _meanings(column: Column) -> Texts:
    def meaning(text: str) -> str:
        try:
            return "" if (key := value_key(text)) in MISSING_WORDS else f"{float(key.replace(',', '.')):.12g}"
        except ValueError:
            return key

    meanings: Texts = np.array([meaning(text) for text in column.values.to_pylist()], object)[column.codes]
    return meanings
