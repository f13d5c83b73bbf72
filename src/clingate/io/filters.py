"""Filters on a table's rows: a value, a list of values, or a range of numbers or dates."""

from __future__ import annotations

import csv
import datetime
import math
import operator
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PlainValidator

from clingate.core.errors import InputError, option
from clingate.core.record import config_error
from clingate.io.clinical import compared_with
from clingate.io.dates import holds_dates, seconds_since_1970
from clingate.io.table import Column, Mask, Table

FORMS = "Write COL=VALUE, as in ITTFL=Y, or COL!=VALUE, COL>=65, 18<=COL<65 or COL in (A, B)."
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIST = re.compile(r"([^=]+?)\s+(not\s+)?in\s*[(\[](.*)[)\]]\s*", re.IGNORECASE)
_BARE_LIST = re.compile(r"([^=<>]+)\s(?<!\snot\s)(not\s+)?in\s+([^=<>]+)", re.IGNORECASE)
_BETWEEN = re.compile(r"([^=<>]+)<(=?)([^=<>]+)(<=?)([^=<>]+)")
_COMPARISON = re.compile(r"([^=]+)([<>]=|[<>](?!=))([^=<>]+)")
_UNEQUAL = re.compile(r"([^=]+)!=(.*)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class OneOf:
    """The rows that hold one of some values or, if `negated`, all the others."""

    values: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class Range:
    """The rows within some bounds, each an operator and a number or an ISO date."""

    bounds: tuple[tuple[str, str], ...]


# A column's name, and what it must hold. Plain text is one value, whatever signs it has.
Filter = tuple[str, str | OneOf | Range]


def row_filter(text: str) -> Filter:
    """Parse a filter as it is typed. Nothing in it is evaluated."""
    if (parsed := _parsed(text)) is None:
        raise InputError(f"{option('--where', text)}: {FORMS} Write a date as 2024-01-31.")
    return parsed


def _parsed(text: str) -> Filter | None:
    if match := _LIST.fullmatch(text) or _BARE_LIST.fullmatch(text):
        quote = "'" if match[3].lstrip().startswith("'") else '"'
        listed = next(csv.reader([" ".join(match[3].split())], quotechar=quote, skipinitialspace=True))
        values = tuple(filter(None, map(str.strip, listed)))
        return (match[1].strip(), OneOf(values, bool(match[2]))) if values else None
    if match := _UNEQUAL.fullmatch(text):
        return match[1].strip(), OneOf((match[2].strip(),), negated=True)
    if match := _BETWEEN.fullmatch(text):
        return _range(match[3], (f">{match[2]}", match[1]), (match[4], match[5]))
    if (match := _COMPARISON.fullmatch(text)) and (ranged := _range(match[1], (match[2], match[3]))):
        return ranged
    column, equals, value = text.partition("=")
    return (column, value) if equals and column.strip() else None


def _range(column: str, *bounds: tuple[str, str]) -> Filter | None:
    trimmed = tuple((sign, bound.strip()) for sign, bound in bounds)
    kinds = {type(_bound(bound)) for _, bound in trimmed}
    return (column.strip(), Range(trimmed)) if kinds in ({float}, {np.datetime64}) else None


def _bound(text: str) -> float | np.datetime64 | None:
    try:
        if _DAY.fullmatch(text):
            return np.datetime64(text, "D")
        if _DAY.match(text):
            return np.datetime64(datetime.datetime.fromisoformat(text).replace(tzinfo=None), "s")
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def filters_of(given: object) -> tuple[Filter, ...]:
    """Read filters that are written out, or given as a value or a list of values for each column."""

    def text(value: object) -> str:
        if value is None or (isinstance(value, Iterable) and not isinstance(value, str)):
            raise InputError('A filter needs a value or a list of values. Write a range as ["AGE>=65"].')
        return str(value).lower() if isinstance(value, bool) else str(value)

    def wanted(value: object) -> str | OneOf:
        return OneOf(tuple(map(text, value))) if isinstance(value, list | tuple) else text(value)

    if isinstance(given, Mapping):
        return tuple((text(column), wanted(value)) for column, value in given.items())
    several = isinstance(given, Iterable) and not isinstance(given, str | pd.Series | pd.DataFrame)
    listed: Any = given if several else () if given is None else [given]
    return tuple(row_filter(text(written)) for written in listed)


def _validated(given: object) -> tuple[Filter, ...]:
    try:
        return filters_of(given)
    except InputError as error:
        raise config_error(str(error).removeprefix("--where ")) from None


# The `where` key of a scenario.
Filters = Annotated[tuple[Filter, ...], PlainValidator(_validated)]


def as_meant(table: Table, where: Filter) -> Filter:
    """Read `<dose>=5` as a value of the column `<dose>`, if the table has one of that name."""
    name, wanted = where
    if isinstance(wanted, str):
        return where
    for sign, value in wanted.bounds if isinstance(wanted, Range) else [("!=", wanted.values[0])]:
        if len(sign) == 2 and not table.has(name) and table.has(name + sign[0]):
            return name + sign[0], value
    return where


def values_of(wanted: str | OneOf | Range) -> tuple[str, ...]:
    """The values that a filter names. A range has none."""
    return (wanted,) if isinstance(wanted, str) else wanted.values if isinstance(wanted, OneOf) else ()


def rows_with(column: Column, wanted: str | OneOf | Range) -> Mask:
    """The rows that meet a filter. A value is found in any of its spellings, and a blank is in no range."""
    if isinstance(wanted, Range):
        return np.asarray(np.all([_within(column, *bound) for bound in wanted.bounds], axis=0))
    values = values_of(wanted)
    held: Mask = pd.Index(column.value_keys()).isin(list(map(column.key_of, values)))[column.codes]
    if all(_DAY.fullmatch(value) for value in values) and holds_dates(column):
        # A day is found in any one format, and at any hour. Dates that cannot be read still match as text.
        with suppress(InputError, ValueError):
            days = np.floor(seconds_since_1970(column)).astype("datetime64[s]").astype("datetime64[D]")
            held = held | np.isin(days, np.array(values, "datetime64[D]"))
    return ~held if isinstance(wanted, OneOf) and wanted.negated else held


def _within(column: Column, sign: str, text: str) -> Mask:
    bound: Any = _bound(text)
    cells: NDArray[Any]
    if isinstance(bound, np.datetime64):
        # A bound that is a day takes in the whole of it.
        cells = np.floor(seconds_since_1970(column)).astype("datetime64[s]").astype(bound.dtype)
    else:
        cells = compared_with(column, [float(text)])
    return np.asarray(_ORDERS[sign](cells, bound))


def written(where: Filter) -> str:
    """Write a filter out."""
    name, wanted = where
    if isinstance(wanted, Range):
        return " and ".join(f"{name} {sign} {bound}" for sign, bound in wanted.bounds)
    if isinstance(wanted, OneOf):
        return f"{name} {'not in' if wanted.negated else 'in'} ({', '.join(wanted.values)})"
    return f"{name} = {wanted}"
