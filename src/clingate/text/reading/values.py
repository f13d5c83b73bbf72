"""Which number, date or gestational age a reply finally gives.

Operands, reference ranges and denied values are set aside. The last statement of the answer wins. With none,
the value that is most plainly given as the result does, unless the reply goes on to another.
"""

from __future__ import annotations

import calendar
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from clingate.text.numbers import read_numbers
from clingate.text.reading import cues
from clingate.text.reading.cues import ANSWER, CONTRAST, CORRECTION, FILLER, THEREFORE
from clingate.text.reading.prose import BULLET, How, Prose, Reading, prose_of, to_the_next_question
from clingate.text.reading.questions import Asked, asked_in
from clingate.text.reading.units import Unit, unit_at, unit_named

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
_ABOUT = r"(?:about|approximately|approx\.?|roughly|around|[≈~]) ?"
_JOINER = re.compile(
    r"(?: ?(?P<sign>[-/:]) ?|,(?=\S)| to | and |, |[,.]? ?\(?(?P<or>or|versus|vs\.?) "
    r"|,? \(?(?=possibly|maybe|perhaps))(?:(?:possibly|maybe|perhaps|even|else"
    rf"|alternatively),? )*(?P<about>{_ABOUT})?",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"(?:[<>≤≥]=?|\b(?:than|least|at most|over|under|above|below|up to|exceeds?"
    r"|exceeding)(?: or equal to)?) ?$"
)
_BOUND_AFTER = re.compile(
    r"\+(?! ?[\d(])| (?:or|and) (?:more|less|higher|lower|greater|above|below|over|fewer)\b"
)
_OPERATOR = r"[\u00d7÷^√]|\+ | x |/"
_DENIED = re.compile(
    rf"(?:\bnot|n't(?: be)?|\brather than|\binstead of|\bnot be|\bnot equal to) (?:{_ABOUT})?$"
)
_WRONG = re.compile(
    r" (?:is|was|would be) (?:\w+ly )?(?:wrong|incorrect|an error|a mistake|not (?:right|correct))"
)
_NOT_A_QUANTITY = re.compile(
    r"(?:\b(?:step|stage|type|grade|class|phase|tier|category|table|figure|version|lead|bed|criterion"
    r"|document|passage|source|out of|maximum of|possible|aged)|[±#\[]|\+/-) ?$"
)
_REFERENCE = re.compile(
    r"\b(?:normal|normally|reference|threshold|cut-?off|maximum|minimum|max|target|goal|limit|usual|typical"
    r"|typically|baseline|confidence|ci)\b"
)
_LINK = re.compile(
    r"(?:(?P<firm>\b(?:is|are|was|be|equals?|scores|totals|meets|at)|[:=≈]| -)|(?P<worked>→"
    r"|\b(?:gives?|giving|yields?|yielding|get|got|obtain|(?<=i )(?:calculate|compute)|end up with"
    r"|arrive at|(?:brings?|takes?|raises?|reduces?|lowers?) \w+ (?:\w+ )?to|(?:comes?|works?) (?:out )?to"
    r"|round(?:s|ed|ing)?(?: \w+){0,4}? to|results? in|resulting in|becomes|makes?)(?: us)?)"
    rf"|\bof){FILLER}$"
)
_TOTAL = re.compile(
    r"\b(?:total|result|sum|answer)\W*(?:(?:is|of|would|be|comes|to|therefore|thus|about|approximately)\W*)*$"
    r"|\b(?:total|final|overall)\b.*\b(?:score|points)\b|\bfinal\b"
)
_CLAUSE = re.compile(r",? (?:and|but|so|while|whereas|which|since|because) |(?<=\d)[^,\d]{0,15}, (?!is\b)")
_PREPOSITION = re.compile(r"\b(?:for|with|using|based on|given|from|giving)\b")
_ALTERNATIVE = re.compile(
    rf"\b(?:alternatively|(?:could|might|may) (?:\w+ )?be|possibly|perhaps|maybe|or|and)\b{FILLER}$"
    r"|\b(?:alternatively|alternative|equally)\b"
)
_STATEMENT_OPENS = re.compile(rf"{ANSWER}(?: is| would be|:|\n)", re.IGNORECASE)
# The weight of a value that stands first or alone, and of one that is called the total or the result.
_PROMINENT = 3


@dataclass(frozen=True, repr=False)
class _Value:
    """A span that gives a value. It is `vague` if it is a range, a bound or a choice of several."""

    start: int
    end: int
    value: Any
    unit: Unit | None = None
    rounding: float = 0
    vague: bool = False
    fits: bool = True

    def agrees_with(self, other: _Value) -> bool:
        """Whether the two are the same, but for rounding."""
        if self.vague or other.vague or self.fits != other.fits:
            return False
        if not isinstance(self.value, float):
            return bool(self.value == other.value)
        return bool(abs(self.value - other.value) < max(self.rounding, other.rounding, 1e-12))


@dataclass(frozen=True, repr=False)
class _Result:
    """A value that may be the answer. `weight` says how plainly it is given as one."""

    value: _Value
    how: How
    weight: float
    worked_out: bool = False
    concluded: bool = False
    aside: bool = False


@to_the_next_question
def read_number(reply: str, question: str = "", unit: str = "") -> Reading[float]:
    """Read the number that a reply finally gives, in the `unit` named or else the one that is asked for.

    A number in a unit that converts is converted, and one with no unit is taken as it stands.

    Examples
    --------
    >>> read_number("At 70 kg, the dose is **0.35 g** (usual range 0.2-0.4 g).", unit="mg").value
    350.0
    """
    prose, asked = prose_of(reply), asked_in(question)
    wanted = unit_named(unit or asked.unit)
    return _final(prose, [_converted(value, wanted) for value in _numbers(prose.text)], asked, wanted)


def states_unit(reply: str, unit: str) -> bool:
    """Whether some number of a reply has a unit that converts to this one."""
    wanted = unit_named(unit)
    return any(value.unit and _converted(value, wanted).fits for value in _numbers(prose_of(reply).text))


@to_the_next_question
def read_date(reply: str, question: str = "") -> Reading[tuple[int, int, int]]:
    """Read the date that a reply finally gives, as year, month and day. 03/09/2014 is in March."""
    prose = prose_of(reply)
    return _final(prose, sorted(_dates(prose.text), key=lambda date: date.start), asked_in(question))


@to_the_next_question
def read_gestation(reply: str, question: str = "") -> Reading[tuple[int, int]]:
    """Read the gestational age that a reply finally gives, as weeks and days."""
    prose, ages = prose_of(reply), []
    for match in _GESTATION.finditer(prose.text):
        weeks, days = int(match[1] or match[4]), int(match[2] or match[3] or match[5] or 0)
        vague = bool(re.search(r"\d ?(?:-|to|or) ?$", prose.before(match.start())))
        ages.append(_Value(*match.span(), (weeks, days), vague=vague))
    return _final(prose, ages, asked_in(question))


def _dates(text: str) -> Iterator[_Value]:
    for match in (match for form in _DATES for match in form.finditer(text)):
        month, day = _MONTHS.get(match["month"].lower()) or int(match["month"]), int(match["day"])
        date = (int(match["year"]), *((day, month) if month > len(_MONTHS) else (month, day)))
        vague = bool(re.search(r"\b\d{1,2} ?(?:-|to|or) ?$", text[max(match.start() - 8, 0) : match.start()]))
        yield _Value(*match.span(), date, vague=vague and match.re is _DATES[-1])


def _numbers(text: str) -> Iterator[_Value]:
    dates = {place for date in _dates(text) for place in range(date.start, date.end)}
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
        yield _Value(start, reached, value, unit, rounding)


def _converted(value: _Value, wanted: Unit | None) -> _Value:
    if wanted is None or value.unit is None:
        return value
    if (factor := value.unit.factor(wanted)) is None:
        return replace(value, fits=False)
    # Twelve digits drop the noise that the factor brings.
    return replace(value, value=float(f"{value.value * factor:.12g}"), rounding=value.rounding * factor)


def _joined(prose: Prose, values: Sequence[_Value], wanted: Unit | None) -> list[_Value]:
    """Make one value of a range, of alternatives, and of a value that is given again in other terms."""
    joined: list[_Value] = []
    for value in values:
        last = joined[-1] if joined else None
        gap = prose.text[last.end : value.start] if last else ""
        joiner = _JOINER.fullmatch(gap)
        if last is None or not (joiner or re.fullmatch(rf" \((?:{_ABOUT}|= )?", gap)):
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


def _are_apart(prose: Prose, first: _Value, second: _Value, gap: str) -> bool:
    """Whether two neighbours are separate values, as in "age 65-74: 1 point" and "at 70 kg, 25 is right"."""
    if gap == ", ":
        return first.unit != second.unit or not re.match(r"$|, | or ", prose.after(second.end))
    return gap == ": " or (gap == " and " and first.unit not in (None, second.unit))


def _is_out_of(prose: Prose, score: _Value, most: _Value, wanted: Unit | None) -> bool:
    scored = re.search(r"\b(?:score|gcs|total|points|criteria)\b", prose.text.lower())
    counted = bool(scored) or (wanted is not None and not wanted.kinds)
    whole = isinstance(most.value, float) and most.value.is_integer() and score.value <= most.value
    return counted and whole and not score.vague and not re.match(r" ?[=≈]", prose.after(most.end))


def _is_operand(prose: Prose, value: _Value) -> bool:
    before, after = prose.before(value.start), prose.after(value.end)
    if re.match(r"[)\]]*\s*[=≈]\s*[-(]?\d", prose.text[value.end : value.end + 12]):
        return True
    if re.match(rf"[)\]]* ?(?:{_OPERATOR}) ?[\w(\[]", after) and not re.match(r"/[a-z]", after):
        return True
    if re.search(rf"(?:{_OPERATOR}) ?[(\[]*$", before):
        return True
    subtracted = re.match(r"[)\]]* ?- ?[\w(]", after) or re.search(r"[\w)] ?- ?\(*$", before)
    return bool(subtracted and re.match(r"[^a-z:,]*[=≈]", re.sub(r"\b[a-z]+\b", "", after, count=2)))


def _result(
    prose: Prose, value: _Value, asked: Asked, wanted: Unit | None, operand_end: int
) -> _Result | None:
    """Weigh a value as the answer, or give None if it cannot be. The last operand before it ends there."""
    before, after = prose.before(value.start), prose.after(value.end)
    if _DENIED.search(before) or _WRONG.match(after) or cues.is_tentative(_CLAUSE.split(before)[-1], after):
        return None
    if re.match(r"\?\s+\w", prose.text[value.end : value.end + 4]):
        return None
    if bound := _BOUND.search(before):
        before = before[: bound.start()]
    value = replace(value, vague=value.vague or bool(bound or _BOUND_AFTER.match(after)))
    start = value.start - len(bound[0] if bound else "")
    conditional = cues.is_conditional(before, after)
    if not conditional and _is_stated(prose, start, value.end):
        return _Result(value, How.STATED, math.inf)
    link = _LINK.search(before)
    computed = bool(re.search(r"[=≈] ?$", before)) and operand_end > 0
    computed = computed and bool(
        re.fullmatch(r"[^\d\n,:]{0,30}\n*[=≈] ?", prose.text[operand_end:start][:60])
    )
    label = _label(prose, start, before, link, computed=computed)
    reference = _REFERENCE.search(label)
    is_reference = reference is not None and reference[0] not in asked.words and not before.endswith(" at ")
    bracketed = before.count("(") > before.count(")")
    if is_reference and (bracketed or value.vague):
        return None
    named = _NOT_A_QUANTITY.search(before) or re.match(r" (?:old|of age)\b", after)
    year = re.match(r"(?:19|20)\d\d [A-Z]", prose.text[value.start : value.end + 2])
    loose = value.vague and not (link and (link["firm"] or link["worked"]))
    if conditional or is_reference or bracketed or named or year or (loose and before):
        return _Result(value, How.INFERRED, 0, aside=True)
    placed = _is_placed(prose, start, value.end, before, after)
    total = bool(_TOTAL.search(label))
    naming: float = asked.overlap(label) + (
        "score" not in asked.words and bool(re.search(r"\bscores?\b", label))
    )
    naming += 0.5 * bool(re.search(r"\b(?:estimated|calculated|corrected|adjusted|due)\b", label))
    worked = bool(link and link["worked"])
    concluded = bool(link) and bool(worked or total or re.search(THEREFORE, before))
    concluded = concluded or bool(re.search(rf"(?:{THEREFORE}|{CORRECTION}|\bi meant?\b){FILLER}$", before))
    bold = prose.is_bold(value.start, value.end)
    weight: float = (
        _PROMINENT * (placed or total)
        # An entry of a list is more often a part than the whole.
        + naming * (0.5 if before.startswith(BULLET) and not computed else 1)
        + (bold + concluded + (value.unit is not None and wanted is not None and value.unit == wanted))
        + 0.5 * (computed + bool(link and link["firm"]) - bool(re.search(r"\bwould\b", before + after)))
        - 2 * (wanted is not None and not wanted.kinds and value.unit is not None and bool(value.unit.kinds))
    )
    how = How.PLACED if placed or bold else How.INFERRED
    return _Result(value, how, max(weight, 0), computed or worked, concluded and "would" not in before)


def _is_stated(prose: Prose, start: int, end: int) -> bool:
    return prose.is_boxed(start, end) or cues.statement_before(prose, start) is not None


def _is_placed(prose: Prose, start: int, end: int, before: str, after: str) -> bool:
    """Whether a value opens the reply as its answer, or has a line to itself."""
    if not re.fullmatch(rf"\W*(?:{_ABOUT})?", before) or before.startswith((BULLET, "=")):
        return False
    on_line, rest = prose.line(start, end)
    if not re.search(r"\w", rest) and on_line.strip() == before.strip():
        return True
    return len(prose.text[:start].strip()) == len(before.strip()) and not re.match(r" (?:is|was)\b", after)


def _label(prose: Prose, start: int, before: str, link: re.Match[str] | None, *, computed: bool) -> str:
    """Give the words that say what a value is: the subject of its clause, or the left of its equation."""
    if computed or before.startswith(("=", "≈")):
        lines = (line for line in reversed(prose.lead(start).splitlines()) if not line.startswith(("=", "≈")))
        whole = next(lines, "") if before.startswith(("=", "≈")) else before
        return re.split(r"[=≈]|(?<![\w-])\d", whole)[0]
    if not before.strip() and (lead := prose.lead(start).rstrip()).endswith((":", " is")):
        return lead.rpartition("\n")[2]
    clause = _CLAUSE.split(before)[-1].rpartition("(" if before.count("(") > before.count(")") else "\n")[2]
    return clause if link and (link["firm"] or link["worked"]) else _PREPOSITION.split(clause)[-1][-40:]


def _final(prose: Prose, values: Sequence[_Value], asked: Asked, wanted: Unit | None = None) -> Reading[Any]:
    operands, results = list[_Value](), list[_Result]()
    for value in _joined(prose, values, wanted):
        if _is_operand(prose, value):
            operands.append(value)
        elif result := _result(prose, value, asked, wanted, operands[-1].end if operands else 0):
            results.append(result)
    inputs = [value for value in values if any(part.start <= value.start < part.end for part in operands)]
    turns = cues.corrections(prose)
    final = _chosen(prose, results, inputs)
    for turn in turns:
        earlier = [result for result in results if result.value.start < turn]
        later = _chosen(prose, [r for r in results[len(earlier) :] if not r.aside and r.value.fits], inputs)
        if not earlier or (isinstance(final, _Result) and final.value.start >= turn) or later is How.NONE:
            continue
        if isinstance(later, How) or later.concluded or later.worked_out or later.weight >= 1.5:
            final = later
        elif isinstance(final, How) or not later.value.agrees_with(final.value):
            pronoun = re.search(rf"\b(?:it|that|this)(?:'s)?\b{FILLER}$", prose.before(later.value.start))
            final = later if pronoun else How.SEVERAL
    if isinstance(final, How):
        return Reading(final)
    if not final.value.fits:
        return Reading(How.OTHER_UNIT)
    if final.value.vague or _is_undone(prose, final, results, turns):
        return Reading(How.SEVERAL)
    if cues.REFUSAL.search(prose.text.lower(), 0 if final.weight < 2 else final.value.end) and (
        final.weight < 2 or _STATEMENT_OPENS.search(prose.text, final.value.end)
    ):
        return Reading(How.NONE)
    bare = not re.search(r"\w", prose.text[: final.value.start] + prose.text[final.value.end :])
    return Reading(How.BARE if bare else final.how, final.value.value)


def _chosen(prose: Prose, results: Sequence[_Result], inputs: Sequence[_Value]) -> _Result | How:
    """Choose among the results of a reply, or of the part of it that follows a correction."""
    stated: list[_Result] = []
    for result in (result for result in results if result.how is How.STATED):
        span = result.value.start, result.value.end
        if stated and cues.is_of_another_case(prose, stated[-1].value.end, *span):
            results = [other for other in results if other is not result]
        else:
            stated.append(result)
    main = [result for result in results if not result.aside] or results
    # "Final answer: her clearance is 25" leaves only what follows to choose from.
    for cue in _STATEMENT_OPENS.finditer(prose.text, stated[-1].value.end if stated else 0):
        following = [result for result in main if result.value.start >= cue.end()]
        if following and not cues.is_disowned(prose.before(cue.start())):
            main, stated = (
                (following, []) if not stated or cue[0].lower().startswith("final") else (main, stated)
            )
    if stated:
        return _unless_overtaken(prose, stated[-1], main, inputs)
    fitting = [result for result in main if result.value.fits]
    if not fitting:
        return How.OTHER_UNIT if main else How.NONE
    most = max(result.weight for result in fitting)
    *others, best = (result for result in fitting if result.weight == most)
    if any(not r.value.fits and r.weight >= max(most, 2) and r.value.start > best.value.start for r in main):
        return How.OTHER_UNIT
    rivals = [other for other in others if not other.value.vague and not other.value.agrees_with(best.value)]
    if rivals and not (best.worked_out or best.concluded):
        return How.SEVERAL
    return _unless_overtaken(prose, best, fitting, inputs)


def _unless_overtaken(
    prose: Prose, best: _Result, results: Sequence[_Result], inputs: Sequence[_Value]
) -> _Result | How:
    """Check a result against the last that the reply goes on to work out."""
    later = [
        result
        for result in results
        if result.value.start > best.value.start
        and (result.worked_out or result.concluded or _follows_contrast(prose, result))
        and (result.value.unit in (None, best.value.unit) or _same_kind(result.value, best.value))
    ]
    if not later or any(result.value.agrees_with(best.value) for result in later[-1:]):
        return later[-1] if later and later[-1].worked_out and best.how is not How.STATED else best
    last = later[-1]
    if best.how is How.STATED:
        return (
            How.SEVERAL
            if last.weight >= _PROMINENT or _follows_contrast(prose, last) or _goes_on_from_it(prose, last)
            else best
        )
    used = any(
        best.value.start < part.start < last.value.start and part.value == best.value.value for part in inputs
    )
    return last if used or (last.worked_out and last.concluded) else How.SEVERAL


def _goes_on_from_it(prose: Prose, result: _Result) -> bool:
    return result.worked_out and bool(
        re.search(r"\b(?:it|this|that) (?:\w+ )?to $", prose.before(result.value.start))
    )


def _follows_contrast(prose: Prose, result: _Result) -> bool:
    before = prose.before(result.value.start)
    is_it = re.search(rf"\b(?:it|that)(?:'s)?\b{FILLER}$", before)
    return (
        (result.weight >= 1.5 or bool(is_it)) and bool(re.search(CONTRAST, before)) and "would" not in before
    )


def _same_kind(one: _Value, other: _Value) -> bool:
    if one.unit is None or other.unit is None:
        # A score is often followed by the risk that it gives.
        return one.fits and not (one.unit and ("percent", 1) in one.unit.kinds)
    return one.unit.kinds == other.unit.kinds


def _is_undone(prose: Prose, final: _Result, results: Sequence[_Result], turns: Sequence[int]) -> bool:
    """Whether the reply takes its result back, or offers another beside it."""
    value = final.value
    rest = prose.text[value.end :].lower()
    if cues.is_left_open(rest):
        return True
    if (retraction := cues.RETRACTION.search(rest)) and (
        any(turn >= value.end for turn in turns) or re.search(rf"{CONTRAST}\W*$", rest[: retraction.start()])
    ):
        return True
    sentence = prose.sentence(value.start, value.end)
    for other in (result.value for result in results if not result.value.agrees_with(value)):
        if other is value or other.unit not in (None, value.unit):
            continue
        near = sentence[0] <= other.start < sentence[1]
        later, before = (
            (other, prose.before(other.start))
            if other.start > value.start
            else (value, prose.before(value.start))
        )
        offered = _ALTERNATIVE.search(before)
        if offered is None or (offered[0].startswith("and") and other.unit != value.unit):
            continue
        if near or (later is other and not offered[0].startswith(("and", "or"))):
            return True
    return False
