"""Reading a column of dates or times, in whichever one format it has."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.io.table import Column, matches
from clingate.io.values import Reading

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LIKE_A_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}})(?:[ t:]\d.*)?"
)
_DAYS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%d %B %Y"),
    *(f"%d{mark}%b{mark}{year}" for mark in ("", "-", " ") for year in ("%Y", "%y")),
    *(
        mark.join((*order, year))
        for mark in "/.-"
        for order in (("%d", "%m"), ("%m", "%d"))
        for year in ("%Y", "%y")
    ),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", ":%H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = ("ISO8601", *(day + time for time in _TIMES for day in _DAYS))
_ZONED = re.compile(
    r"^(?P<clock>.*?\d(?::\d\d)+(?:\.\d+)?(?: ?[AP]M)?) ?(?:Z|UTC|[A-Z]{2,4}T)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?(?: ?\[[\w/+-]+\])?$",
    re.IGNORECASE,
)


def holds_dates(column: Column) -> bool:
    """Whether most of a column's values look like dates."""
    reading = Reading.of(column.values)
    return bool(2 * matches(reading.text, _LIKE_A_DATE).sum() > (~reading.missing).sum())


def seconds_since_1970(column: Column, remedy: str = "", *, utc: bool = False) -> NDArray[np.float64]:
    """Read dates and times, or NaN. One format must fit the column, and day and month are never guessed."""
    advice = f"Export dates as YYYY-MM-DD. {remedy}".strip()
    reading = Reading.of(column.values)
    seconds = np.full(len(column.values), np.nan)
    if (unlike := ~reading.missing & ~matches(reading.text, _LIKE_A_DATE)).any():
        raise column.error(f"the cell is not a date. {advice}", unlike[column.codes])
    if reading.missing.all():
        return seconds[column.codes]
    texts = pd.Series(column.values.to_pylist(), dtype=object)[~reading.missing]
    zone = texts.str.extract(_ZONED)
    texts = zone["clock"].where(zone["clock"].notna(), texts)
    hours, minutes = (zone[part].astype(float).fillna(0).to_numpy() for part in ("hours", "minutes"))
    offsets = np.where(zone["sign"] == "-", -60, 60) * (60 * hours + minutes)
    tried = [_seconds(texts, form) for form in _FORMATS if _fits(texts[:1], form)]
    whole = [parsed for parsed in tried if not np.isnan(parsed).any()]
    if not whole:
        unread = ~reading.missing
        unread[~reading.missing] = min(map(np.isnan, tried), key=np.count_nonzero, default=True)
        raise column.error(f"the date is impossible, or unlike the others. {advice}", unread[column.codes])
    if any((parsed != whole[0]).any() for parsed in whole):
        raise column.error(f"it is not clear whether the day or the month comes first. {advice}")
    seconds[~reading.missing] = whole[0] - offsets if utc else whole[0]
    return seconds[column.codes]


def _fits(first: pd.Series, form: str) -> bool:
    """Whether the first text has this format. Parsing is slow, so its punctuation is looked for first."""
    marks = set(form).intersection("/.-:,")
    return marks <= set(first.iloc[0]) and not np.isnan(_seconds(first, form)).any()


def _seconds(texts: pd.Series, form: str) -> NDArray[np.float64]:
    moments = pd.to_datetime(texts, format=form, errors="coerce", utc=True).to_numpy("datetime64[s]")
    # Warehouses end an open period in 9999, which is past the range of pandas 2.
    moments[texts.str.startswith("9999-12-31").to_numpy(bool)] = np.datetime64("9999-12-31")
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"), dtype=float)
