"""Numbers in clinical prose, and written answers that are numbers, dates or gestational ages."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from clingate.text.matching import Normaliser, normalised_match

_MINUS = str.maketrans("\u2212\u2013", "--")
_NUMBER_OR_WORD = re.compile(
    r"""
    (?P<number>
        (?:(?<![\w.^%)°+-])[-+])?                       # A sign, and not the dash of 10-20 or 5%-10%.
        (?:(?<![\w.^])(?<!\^-)|(?<=\dx))                # Not the power in m^2, but both sides of 14x11.
        (?:(?P<grouped>[1-9]\d{0,2}(?:,\d{3})+)(?!\d)(?:\.\d+)?
          |(?<!\d,)(?P<whole>\d+),(?P<fraction>\d+)(?![.,/]?\d)     # 7,2 but not 1,2,3.
          |\d+(?:\.\d+)?
          |\.\d+)
        (?:e[-+]?\d{1,3}\b)?
    )(?P<suffix>x(?=\d)|\w*)
    |\w+(?:-\d+(?!\.?\d))*                              # A word keeps its digits: B12, COVID-19.
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Any other suffix with a digit makes a code, such as 7Q492XD31.
_UNIT_SUFFIX = re.compile(r"\D*|[cm]?m[23]|[cm]mh2o", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^[ \t*#>]*(\d{1,2})[.)]\**[ \t]+\S", re.MULTILINE)
_NAMES_WITH_DIGITS = re.compile(r"\b(?:b12|(?:hb)?a1c|[a-z]{0,3}o2|hco3|covid-?19)\b", re.IGNORECASE)

# An age or a horizon, as in "the 10-year risk".
_PERIOD = re.compile(r"\b\d+-(?:year|month|week|day|hour)\b", re.IGNORECASE)
_BRACKETS = re.compile(r"\([^()]*\)")
_CONCLUSION = re.compile(r"\banswer(?: is|:)|(?<![<>])[=≈]", re.IGNORECASE)
_BOUND = re.compile(r"(?:[<>≤≥]=?|\b(?:not|than|least|most|over|under|above|below))\s*$", re.IGNORECASE)
_ANOTHER_NUMBER = re.compile(r"\s*(?:-|/|\bor\b|\bto\b)\s*-?\.?\d|,\d", re.IGNORECASE)
_CALENDAR = (
    re.compile(r"\b(\d{1,2})/(\d{1,2})/(\d{4})\b"),
    re.compile(r"\b(\d{1,9}) weeks?\b\W*(?:and )?(\d{1,9}) days?\b", re.IGNORECASE),
)


class Number(NamedTuple):
    """A number in a text. `numeral` is as written, with a decimal point and without separators or a plus.

    A decimal comma may instead separate two numbers, as in `grades 1,2`. Those are then in `as_list`.
    """

    numeral: str
    start: int
    end: int
    as_list: tuple[str, ...] = ()

    @property
    def value(self) -> float:
        """The number, with its sign."""
        return float(self.numeral)

    @property
    def rounding(self) -> float:
        """Half a unit of the last digit: how far away a value may be and still round to this one."""
        return float(f"0.5e{Decimal(self.numeral).as_tuple().exponent}")


def read_numbers(text: str) -> list[Number]:
    """Find the numbers in a text, as a clinician would read them.

    `10-20 mg` and `120/80` hold two each. The digits of a name or a code (`B12`, `COVID-19`, `HbA1c`), a
    power and the markers of a numbered list are not numbers. `Na-140` cannot be told from a name.
    """
    markers, numbers = _list_markers(text), []
    for match in _NUMBER_OR_WORD.finditer(text.translate(_MINUS)):
        if match["number"] and match.start() not in markers and _UNIT_SUFFIX.fullmatch(match["suffix"]):
            numeral = match["number"].removeprefix("+").replace(",", "" if match["grouped"] else ".")
            as_list = (match["whole"], match["fraction"]) if match["whole"] else ()
            numbers.append(Number(numeral, *match.span("number"), as_list))
    return numbers


def stated_numbers(text: str) -> list[Number]:
    """Find every number that a text may be stating, which includes the result in `Na-140`.

    This is for checking a text against its source, where a name such as `IL-6` is in both.
    """
    return read_numbers(re.sub(r"(?i)(?<=[a-z])(?<!covid)-(?=\d)", " ", text))


def _list_markers(text: str) -> set[int]:
    """Where the markers of lists that count from 1 start. A lone `1.` may be an answer, so it is not one."""
    lists: list[list[int]] = [[]]
    for marker in _LIST_MARKER.finditer(text):
        if int(marker[1]) == 1:
            lists.append([])
        if int(marker[1]) == len(lists[-1]) + 1:
            lists[-1].append(marker.start(1))
    return {start for starts in lists if len(starts) > 1 for start in starts}


def possible_magnitudes(shorthand: str) -> set[float]:
    """Every unsigned value that a note could mean, since notes write `HR88`, `Na-140` and `98,100`."""
    runs = re.findall(r"\d*\.?\d+", _NAMES_WITH_DIGITS.sub(" ", shorthand))
    return {*map(float, runs), *(abs(number.value) for number in read_numbers(shorthand))}


def number_in(reply: str) -> float | None:
    """Read a reply's first number, after the last `=` or `answer is`. A range or a bound gives None."""
    text = _PERIOD.sub(" ", reply.translate(_MINUS))
    # An `=` in brackets belongs to the working.
    text = _BRACKETS.sub(lambda aside: " " if "=" in aside[0] else aside[0], text)
    conclusion = _CONCLUSION.split(text)[-1]
    if not (numbers := read_numbers(conclusion)):
        return None
    first = numbers[0]
    hedged = _ANOTHER_NUMBER.match(conclusion, first.end) or _BOUND.search(conclusion[: first.start][-20:])
    return None if hedged else first.value


def _within_limits(reply: str, limits: tuple[float, float]) -> float:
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
    """Score a reply 0 or 1: by the limits if any, by its parts if a date or gestational age, or as text."""
    if limits is not None:
        return max(_within_limits(reply, limits), normalised_match(reply, references))
    for pattern in _CALENDAR:
        given = {tuple(map(int, parts)) for parts in pattern.findall(reply)}
        wanted = {
            tuple(map(int, match.groups())) for text in references if (match := pattern.fullmatch(text))
        }
        if len(given) == 1 and given <= wanted:
            return 1.0
    return normalised_match(reply, references, normaliser)
