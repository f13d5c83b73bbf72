"""Numbers in clinical prose."""

import re
from decimal import Decimal
from typing import NamedTuple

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
    markers, numbers = list_markers(text), []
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


def list_markers(text: str) -> set[int]:
    """Find where the markers of lists that count from 1 start. A lone `1.` may be an answer, so is none."""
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
