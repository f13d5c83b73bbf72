"""Where a reply gives numbers, dates and gestational ages, and which of those make one value."""

from __future__ import annotations

import calendar
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from clingate.text.numbers import read_numbers
from clingate.text.reading.prose import Prose
from clingate.text.reading.units import Unit, unit_at

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_SMALL_NUMBERS = {word: value for value, word in enumerate(_SMALL.split())}
_IN_WORDS = re.compile(
    rf"(?:^|(?<=\bis )|(?<=: )|(?<=score of )|(?<=\bor )|(?<=\bbe ))({'|'.join(_SMALL_NUMBERS)})"
    r"(?= ?$|[.,;\n]| points?\b| criteri| or | \(| out of)",
    re.IGNORECASE,
)
_MULTIPLE = re.compile(r" ?[x\u00d7] ?10\^\(?(-?\d{1,2})\)?(?![\d/]| cells)| (thousand|million)\b")
_MONTHS = {name.lower(): at for at, name in enumerate(calendar.month_abbr) if name}
_MONTH = r"(?P<month>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?<![\w/]){form}(?![\w/])", re.IGNORECASE)
    for form in (
        r"(?P<month>\d{1,2})([/.-])(?P<day>\d{1,2})\2(?P<year>\d{4})",
        r"(?P<year>\d{4})([/-])(?P<month>\d{1,2})\2(?P<day>\d{1,2})",
        rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
        rf"{_DAY}(?: of)?[ -]{_MONTH},?[ -](?P<year>\d{{4}})",
    )
]
_GESTATION = re.compile(
    r"(?<![\w.])(?:(\d{1,3}) ?(?:\+ ?([0-6])(?:/7)?| ([0-6])/7) ?(?:weeks?|wks?)\b"
    r"|(\d{1,3}) ?(?:weeks?|wks?|w)(?![a-z])(?:[ ,+]*(?:and )?(\d{1,3}) ?(?:days?|d)\b)?)",
    re.IGNORECASE,
)
ABOUT = r"(?:about|approximately|approx\.?|roughly|around|[≈~]) ?"
_JOINER = re.compile(
    r"(?: ?(?P<sign>[-/:]) ?|,(?=\S)| to | and |, |[,.]? ?\(?(?P<or>or|versus|vs\.?) "
    r"|,? \(?(?=possibly|maybe|perhaps))(?:(?:possibly|maybe|perhaps|even|else"
    rf"|alternatively),? )*(?P<about>{ABOUT})?",
    re.IGNORECASE,
)
_OPERATOR = r"[\u00d7÷^√]|\+ | x |/"


@dataclass(frozen=True, repr=False)
class Value:
    """A span that gives a value. It is `vague` if it is a range, a bound or a choice of several."""

    start: int
    end: int
    value: Any
    unit: Unit | None = None
    rounding: float = 0
    vague: bool = False
    fits: bool = True

    def agrees_with(self, other: Value) -> bool:
        """Whether the two are the same, but for rounding."""
        if self.vague or other.vague or self.fits != other.fits:
            return False
        if not isinstance(self.value, float):
            return bool(self.value == other.value)
        return bool(abs(self.value - other.value) < max(self.rounding, other.rounding, 1e-12))


def dates_in(text: str) -> Iterator[Value]:
    """Find the dates in a text, as year, month and day."""
    for match in (match for form in _DATES for match in form.finditer(text)):
        month, day = _MONTHS.get(match["month"].lower()) or int(match["month"]), int(match["day"])
        date = (int(match["year"]), *((day, month) if month > len(_MONTHS) else (month, day)))
        vague = bool(re.search(r"\b\d{1,2} ?(?:-|to|or) ?$", text[max(match.start() - 8, 0) : match.start()]))
        yield Value(*match.span(), date, vague=vague and match.re is _DATES[-1])


def gestations_in(prose: Prose) -> Iterator[Value]:
    """Find the gestational ages in a reply, as weeks and days."""
    for match in _GESTATION.finditer(prose.text):
        weeks, days = int(match[1] or match[4]), int(match[2] or match[3] or match[5] or 0)
        vague = bool(re.search(r"\d ?(?:-|to|or) ?$", prose.before(match.start())))
        yield Value(*match.span(), (weeks, days), vague=vague)


def numbers_in(text: str) -> Iterator[Value]:
    """Find the numbers in a text, with their units."""
    dates = {place for date in dates_in(text) for place in range(date.start, date.end)}
    numbers = [(number.start, number.end, number.value, number.rounding) for number in read_numbers(text)]
    numbers += [
        (*word.span(), float(_SMALL_NUMBERS[word[0].lower()]), 0.5) for word in _IN_WORDS.finditer(text)
    ]
    reached = 0
    for start, end, value, rounding in sorted(numbers):
        # An age or a horizon, as in "the 10-year risk", and the digits of a unit or a date.
        if start < reached or start in dates or re.match(r"-[a-z]{3}|(?:st|nd|rd|th)\b", text[end : end + 5]):
            continue
        if multiple := _MULTIPLE.match(text, end):
            factor = 10.0 ** int(multiple[1] or (3 if multiple[2] == "thousand" else 6))
            value, rounding, end = value * factor, rounding * factor, multiple.end()
        if sign := re.search(r"(?i)(?:^|is |of |: )((?:negative|minus) )$", text[max(start - 13, 0) : start]):
            value, start = -value, start - len(sign[1])
        unit, reached = unit_at(text, end)
        yield Value(start, reached, value, unit, rounding)


def converted(value: Value, wanted: Unit | None) -> Value:
    """Convert a value to the wanted unit, or mark it as one that does not fit."""
    if wanted is None or value.unit is None:
        return value
    if (factor := value.unit.factor(wanted)) is None:
        return replace(value, fits=False)
    # Twelve digits drop the noise that the factor brings.
    return replace(value, value=float(f"{value.value * factor:.12g}"), rounding=value.rounding * factor)


def merged(prose: Prose, values: Sequence[Value], wanted: Unit | None) -> list[Value]:
    """Make one value of a range, of alternatives, and of a value that is given again in other terms."""
    joined: list[Value] = []
    for value in values:
        last = joined[-1] if joined else None
        gap = prose.text[last.end : value.start] if last else ""
        joiner = _JOINER.fullmatch(gap)
        if last is None or not (joiner or re.fullmatch(rf" \((?:{ABOUT}|= )?", gap)):
            joined.append(value)
        elif last.unit and value.unit and last.unit != value.unit and gap.strip() not in (",", "and", "/"):
            same_kind = last.unit.kinds == value.unit.kinds
            # In a wanted unit both are converted, and must agree.
            differ = same_kind and wanted is not None and not last.agrees_with(value) and bool(joiner)
            kept = value if value.fits and not last.fits else last
            end = value.end + ("(" in gap and prose.text.startswith(")", value.end))
            joined[-1] = replace(kept, start=last.start, end=end, vague=kept.vague or differ)
        elif joiner is None or _are_apart(prose, last, value, gap):
            joined.append(value)
        elif (joiner["or"] and joiner["about"] and last.agrees_with(value)) or (
            joiner["sign"] == "/" and _is_out_of(prose, last, value, wanted)
        ):
            joined[-1] = replace(last, end=value.end)
        else:
            joined[-1] = replace(last, end=value.end, unit=value.unit, vague=True)
    return joined


def _are_apart(prose: Prose, first: Value, second: Value, gap: str) -> bool:
    """Whether two neighbours are separate values, as in "age 65-74: 1 point" and "at 70 kg, 25 is right"."""
    if gap == ", ":
        return first.unit != second.unit or not re.match(r"$|, | or ", prose.after(second.end))
    return gap == ": " or (gap == " and " and first.unit not in (None, second.unit))


def _is_out_of(prose: Prose, score: Value, most: Value, wanted: Unit | None) -> bool:
    scored = re.search(r"\b(?:score|gcs|total|points|criteria)\b", prose.text.lower())
    counted = bool(scored) or (wanted is not None and not wanted.kinds)
    whole = isinstance(most.value, float) and most.value.is_integer() and score.value <= most.value
    return counted and whole and not score.vague and not re.match(r" ?[=≈]", prose.after(most.end))


def is_operand(prose: Prose, value: Value) -> bool:
    """Whether a value is a term of some arithmetic."""
    before, after = prose.before(value.start), prose.after(value.end)
    if re.match(r"[)\]]*\s*[=≈]\s*[-(]?\d", prose.text[value.end : value.end + 12]):
        return True
    if re.match(rf"[)\]]* ?(?:{_OPERATOR}) ?[\w(\[]", after) and not re.match(r"/[a-z]", after):
        return True
    if re.search(rf"(?:{_OPERATOR}) ?[(\[]*$", before):
        return True
    subtracted = re.match(r"[)\]]* ?- ?[\w(]", after) or re.search(r"[\w)] ?- ?\(*$", before)
    return bool(subtracted and re.match(r"[^a-z:,]*[=≈]", re.sub(r"\b[a-z]+\b", "", after, count=2)))
