"""Written answers that are numbers, dates or gestational ages."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from clingate.text.matching import Normaliser, normalised_match

# Not the digits of a name such as CHA2DS2-VASc, FIB-4 or m^2.
_NUMBER = re.compile(
    r"(?<![\w.^])(?<!\w-)(?P<value>[-+]?(?:[1-9]\d{0,2}(?P<thousands>(?:,\d{3})+)(?!\d)(?:\.\d+)?"
    r"|\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d{1,3})?)(?P<more>\s*(?:-|/|\bor\b|\bto\b)\s*-?\.?\d)?",
    re.IGNORECASE,
)
# An age or a horizon, as in "the 10-year risk".
_PERIOD = re.compile(r"\b\d+-(?:year|month|week|day|hour)\b", re.IGNORECASE)
_BRACKETS = re.compile(r"\([^()]*\)")
_CONCLUSION = re.compile(r"\banswer(?: is|:)|(?<![<>])[=≈]", re.IGNORECASE)
_BOUND = re.compile(r"(?:[<>≤≥]=?|\b(?:not|than|least|most|over|under|above|below))\s*$", re.IGNORECASE)
_MINUS = str.maketrans("\u2212\u2013", "--")
_CALENDAR = (
    re.compile(r"\b(\d{1,2})/(\d{1,2})/(\d{4})\b"),
    re.compile(r"\b(\d{1,9}) weeks?\b\W*(?:and )?(\d{1,9}) days?\b", re.IGNORECASE),
)


def number_in(reply: str) -> float | None:
    """The first number, after the last `=` or `answer is` if there is one. A range or a bound is none."""
    text = _PERIOD.sub(" ", reply.translate(_MINUS))
    # An `=` in brackets belongs to the working.
    text = _BRACKETS.sub(lambda aside: " " if "=" in aside[0] else aside[0], text)
    conclusion = _CONCLUSION.split(text)[-1]
    number = _NUMBER.search(conclusion)
    if number is None or number["more"] or _BOUND.search(conclusion[: number.start()][-20:]):
        return None
    return float(number["value"].replace(",", "" if number["thousands"] else "."))


def within_limits(reply: str, limits: tuple[float, float]) -> float:
    value = number_in(reply)
    if value is None:
        return 0.0
    return float(limits[0] <= value <= limits[1] or any(math.isclose(value, limit) for limit in limits))


def answer_score(
    reply: str,
    references: Sequence[str],
    limits: tuple[float, float] | None,
    normaliser: Normaliser = "clinical",
) -> float:
    """By the limits if there are any; by its parts for a date or a gestational age; otherwise as text."""
    if limits is not None:
        return max(within_limits(reply, limits), normalised_match(reply, references))
    for pattern in _CALENDAR:
        given = {tuple(map(int, parts)) for parts in pattern.findall(reply)}
        wanted = {
            tuple(map(int, found.groups())) for text in references if (found := pattern.fullmatch(text))
        }
        if len(given) == 1 and given <= wanted:
            return 1.0
    return normalised_match(reply, references, normaliser)
