"""Which number, date or gestational age a reply finally gives.

Operands, reference ranges and values that are not asserted are set aside. The last statement of the answer
wins. With none, the value that is most plainly given as the result does, if no rival is left standing.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clingate.text.reading import cues, standing
from clingate.text.reading.cues import ANSWER, CONTRAST, CORRECTION, FILLER, THEREFORE
from clingate.text.reading.prose import BULLET, How, Prose, Reading, prose_of, to_the_next_question
from clingate.text.reading.quantities import (
    ABOUT,
    Value,
    converted,
    dates_in,
    gestations_in,
    is_operand,
    merged,
    numbers_in,
)
from clingate.text.reading.questions import Asked, asked_in, stem
from clingate.text.reading.units import Unit, unit_named

_BOUND = re.compile(
    r"(?:[<>≤≥]=?|\b(?:than|least|at most|over|under|above|below|(?<!it )(?<!total )(?<!score )up to|exceeds?"
    r"|exceeding)(?: or equal to)?) ?$"
)
_BOUND_AFTER = re.compile(
    r"\+(?! ?[\d(])| (?:or|and) (?:more|less|higher|lower|greater|above|below|over|fewer)\b"
)
_OFFSET = re.compile(
    r"\b(increased|decreased|reduced|raised|lowered|dropped|fell|rose) (?:by|from) $"
    r"|\b(?:days?|weeks?|months?) (after|before) $"
)
_DENIED = re.compile(
    r"(?:\bnot|n't|\bnever|\bnowhere|\bunlikely|\brather than|\binstead of"
    r"|\b(?:far|gone|up|down) from)(?: (?:to|be|equal|near"
    rf"|use|report|get|reach|say|think|it|it's|is|\w+ly))* (?:{ABOUT})?$"
)
# The subject of a remark, unless the remark is that it is the result.
_IS_TALKED_OF = re.compile(r" (?:is|was) (?!(?:(?<=is )(?:the|her|his|my)|right|correct|\w+ed)\b(?! on))")
_STEP = re.compile(
    rf"{THEREFORE}|=|\b(?:multipl|divid|add|subtract|adjust|correct|convert|round|appl|includ|total|final)"
)
_GENERIC = re.compile(
    r"\b(?:it|that|this|one|hers|his|mine|ours|whole|i|we|result|value|answer|figure|total|score)\b"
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
    r"|typically|baseline|confidence|ci|criterion|difference|margin|average|median|default"
    r"|at (?:best|worst))\b"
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
# How far a value is named by its place, its working or a word such as "it". A word of the question counts 1.
_GENERIC_NAME = 0.25


@dataclass(frozen=True, repr=False)
class _Result:
    """A value that may be the answer. `weight` says how plainly it is given as one, and `named` as what."""

    value: Value
    how: How
    weight: float
    worked_out: bool = False
    concluded: bool = False
    aside: bool = False
    named: float = 0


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
    return _final(prose, [converted(value, wanted) for value in numbers_in(prose.text)], asked, wanted)


def states_unit(reply: str, unit: str) -> bool:
    """Whether some number of a reply has a unit that converts to this one."""
    wanted = unit_named(unit)
    return any(value.unit and converted(value, wanted).fits for value in numbers_in(prose_of(reply).text))


@to_the_next_question
def read_date(reply: str, question: str = "") -> Reading[tuple[int, int, int]]:
    """Read the date that a reply finally gives, as year, month and day. 03/09/2014 is in March."""
    prose = prose_of(reply)
    return _final(prose, sorted(dates_in(prose.text), key=lambda date: date.start), asked_in(question))


@to_the_next_question
def read_gestation(reply: str, question: str = "") -> Reading[tuple[int, int]]:
    """Read the gestational age that a reply finally gives, as weeks and days."""
    prose = prose_of(reply)
    return _final(prose, list(gestations_in(prose)), asked_in(question))


def _result(
    prose: Prose, value: Value, asked: Asked, wanted: Unit | None, operand_end: int
) -> _Result | None:
    """Weigh a value as the answer, or give None if it cannot be. The last operand before it ends there."""
    before, after = prose.before(value.start), prose.after(value.end)
    if _DENIED.search(before) or _WRONG.match(after) or cues.is_tentative(_CLAUSE.split(before)[-1], after):
        return None
    # A change, or a time before or after, is the answer only to a question with that word.
    offset = _OFFSET.search(before)
    if offset and stem(offset[1] or offset[2]) not in map(stem, asked.words):
        return None
    asks = re.match(r"\?\s+\w", prose.text[value.end : value.end + 4])
    if asks or not standing.is_asserted(prose, value.start, value.end):
        return None
    # A number in the name of what is asked for, as in "CURB 65 score".
    if prose.text[value.start : value.end] in asked.words and set(after.split()[:1]) & asked.words:
        return None
    # "A score of 4 means..." is said of anyone.
    if re.match(
        r"\W*(?:to \w+ |(?:\w+one|people|patients|those) with )?an? [^,:]* of $", before
    ) and not re.match(r" (?:is|was) (?:obtained|calculated)", after):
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
    reference = _REFERENCE.search(_subject(label, asked))
    is_reference = reference is not None and reference[0] not in asked.words and not before.endswith(" at ")
    bracketed = before.count("(") > before.count(")")
    # "The usual dose is 5 mg", with nothing else, answers a question about the dose.
    if prose.sentence(0, 0)[1] >= len(prose.text) - 1 and re.match(r"the (?:usual|average|median) ", label):
        is_reference = not (asked.overlap(label) and re.fullmatch(r"[\w\[\] ]*", after))
    if is_reference and (bracketed or value.vague or not computed):
        return None
    ordinal = _NOT_A_QUANTITY.search(before) or re.match(r" (?:old|of age)\b", after)
    year = re.match(r"(?:19|20)\d\d [A-Z]", prose.text[value.start : value.end + 2])
    loose = value.vague and not (link and (link["firm"] or link["worked"]))
    if conditional or is_reference or bracketed or ordinal or year or (loose and before):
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
    named = naming + _GENERIC_NAME * bool(placed or computed or worked or (link and _GENERIC.search(label)))
    how = How.PLACED if placed or bold else How.INFERRED
    return _Result(
        value, how, max(weight, 0), computed or worked, concluded and "would" not in before, named=named
    )


def _subject(label: str, asked: Asked) -> str:
    """Cut a label down to its subject: "the score", in "by the usual rule, the score is"."""
    clause = re.sub(r", [^,]*, is\b", " is", label).rpartition(", ")[2]
    opening, _, last = clause.rpartition(" the ")
    return last if asked.overlap(last) and not re.search(r"\b(?:of|for|in|on)$", opening) else clause


def _is_stated(prose: Prose, start: int, end: int) -> bool:
    return prose.is_boxed(start, end) or cues.statement_before(prose, start) is not None


def _is_placed(prose: Prose, start: int, end: int, before: str, after: str) -> bool:
    """Whether a value opens the reply as its answer, or has a line to itself."""
    if not re.fullmatch(rf"\W*(?:{ABOUT})?", before) or before.startswith((BULLET, "=")):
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
    return clause if link and (link["firm"] or link["worked"]) else _PREPOSITION.split(clause)[-1][-70:]


def _final(prose: Prose, values: Sequence[Value], asked: Asked, wanted: Unit | None = None) -> Reading[Any]:
    operands, results = list[Value](), list[_Result]()
    for value in merged(prose, values, wanted):
        if is_operand(prose, value):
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
    if final.value.vague or _has_alternative(prose, final, results):
        return Reading(How.SEVERAL)
    if _is_undone(prose, final, results, values, inputs, asked):
        return Reading(How.SEVERAL if len(results) > 1 else How.NONE)
    bare = not re.search(r"\w", prose.text[: final.value.start] + prose.text[final.value.end :])
    return Reading(How.BARE if bare else final.how, final.value.value)


def _chosen(prose: Prose, results: Sequence[_Result], inputs: Sequence[Value]) -> _Result | How:
    """Choose among the results of a reply, or of the part of it that follows a correction."""
    stated: list[_Result] = []
    for result in (result for result in results if result.how is How.STATED):
        span = result.value.start, result.value.end
        if stated and cues.is_of_another_case(prose, stated[-1].value.end, *span):
            results = [other for other in results if other is not result]
        else:
            stated.append(result)
    main = [result for result in results if not result.aside] or [
        result for result in results if result.value.vague or prose.before(result.value.start).endswith("(")
    ]
    # "Final answer: her clearance is 25" leaves only what follows to choose from.
    for cue in _STATEMENT_OPENS.finditer(prose.text, stated[-1].value.end if stated else 0):
        following = [result for result in main if result.value.start >= cue.end()]
        if following and not cues.is_disowned(prose.before(cue.start())):
            main, stated = (
                (following, []) if not stated or cue[0].lower().startswith("final") else (main, stated)
            )
    if len(stated) > 1:
        *_, first, last = (result.value for result in stated)
        if not first.agrees_with(last) and not standing.displaces(prose, first.end, last.start, last.end):
            return How.SEVERAL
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
    prose: Prose, best: _Result, results: Sequence[_Result], inputs: Sequence[Value]
) -> _Result | How:
    """Check a result against the last that the reply goes on to work out."""
    later = [
        result
        for result in results
        if result.value.start > best.value.start
        and not standing.is_supposed(prose, result.value.start, result.value.end)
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


def _same_kind(one: Value, other: Value) -> bool:
    if one.unit is None or other.unit is None:
        # A score is often followed by the risk that it gives.
        return one.fits and not (one.unit and ("percent", 1) in one.unit.kinds)
    return one.unit.kinds == other.unit.kinds


def _is_undone(
    prose: Prose,
    final: _Result,
    results: Sequence[_Result],
    values: Sequence[Value],
    inputs: Sequence[Value],
    asked: Asked,
) -> bool:
    """Whether a reply takes its result back, or leaves a rival standing."""
    own = [r for r in results if r.value.start >= final.value.start and r.value.agrees_with(final.value)]
    names = {*asked.words, asked.initials}
    plain = any(
        standing.is_plain(prose, r.value.start, r.value.end, names) for r in own if r.named or r is final
    )
    last = [final, *(result for result in own if result.named)][-1].value
    rivals = [
        result
        for result in results
        if result.value.fits
        and not (result.aside or result.value.vague or result.value.agrees_with(final.value))
        and (
            result.value.unit == final.value.unit or (result.named and _same_kind(result.value, final.value))
        )
    ]
    later = [rival for rival in rivals if rival.value.start > last.start]
    firm = final.how is How.STATED or final.named > 0
    others = (value for value in values if value.start >= last.end and value.unit == last.unit)
    following = next((value.start for value in others if not value.agrees_with(last)), None)
    if standing.is_withdrawn(prose, last.start, last.end, following, plain=plain, firm=firm):
        return True
    if not plain and _IS_TALKED_OF.match(prose.after(last.end)):
        return True
    # With nothing to say what a value is, only a sentence that denies nothing gives it.
    sentence = prose.before(last.start) + prose.after(last.end)
    if asked.words and not (plain or firm) and re.search(cues.NEGATIVE, sentence):
        return True
    if plain or _moves_on(prose, final, rivals, names):
        rivals = later
    open_ = [
        rival
        for rival in rivals
        # An earlier value that is less fully named is an input.
        if (rival in later or rival.named == _GENERIC_NAME or rival.named >= final.named)
        and not standing.is_dismissed(prose, rival.value.start, rival.value.end)
        and not any(rival.value.value == part.value for part in inputs)
    ]
    return any(_stands(prose, rival, final, plain=plain, alone=len(open_) == 1) for rival in open_)


def _moves_on(prose: Prose, final: _Result, rivals: Sequence[_Result], names: set[str]) -> bool:
    """Whether a reply leaves its earlier values behind when it gives this one."""
    start, end = final.value.start, final.value.end
    before = prose.before(start)
    if final.how is How.STATED or any(turn < start for turn in cues.corrections(prose)):
        return True
    if final.named and _STEP.search(before):
        return True
    # A result that was plainly given is not overtaken by just any other that is worked out.
    if any(r.named >= 1 and standing.is_plain(prose, r.value.start, r.value.end, names) for r in rivals):
        return bool(re.search(r"\b(?:but|however)\b", before))
    return final.worked_out or final.concluded or standing.is_turned_to(prose, start, end)


def _stands(prose: Prose, rival: _Result, final: _Result, *, plain: bool, alone: bool) -> bool:
    """Whether another value may be of the same quantity. Inputs and parts come several at a time."""
    value = rival.value
    before, after = prose.before(value.start), prose.after(value.end)
    closes = bool(re.match(r"$|,| - | \(| because| since| instead| here", after))
    beside = prose.sentence(value.start, value.end) == prose.sentence(final.value.start, final.value.end)
    if (beside and before.endswith(" of ")) or (
        before.startswith(BULLET) and rival.named < max(final.named, 1)
    ):
        return False
    of_another = not beside and before.endswith((" of ", " is ", " was "))
    if not plain:
        return rival.named >= 1 or (closes and (rival.named > 0 or (alone and not of_another)))
    if rival.named >= (final.named if final.named >= 1 else 2):
        return True
    if standing.is_turned_to(prose, value.start, value.end) and (closes or rival.named > 0):
        return True
    # However a reply words a correction, it goes on to put forward one other value in the same unit.
    alike = value.unit is not None or prose.is_bold(value.start, value.end)
    forward = closes or re.match(r" (?:is|seems) (?:better|right|correct|more)", after)
    goes_on = re.search(rf"(?:\bit(?:'s| is){FILLER}|\b(?:which|then)\b.*: )$", before)
    of_another = of_another or beside or before.endswith("= ")
    return bool(goes_on or (alone and alike and forward and not of_another))


def _has_alternative(prose: Prose, final: _Result, results: Sequence[_Result]) -> bool:
    """Whether the reply offers another value beside its result."""
    value = final.value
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
