"""What a reply does with an option where it names it, told from the words around it and from its place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

from clingate.text.reading import cues, standing
from clingate.text.reading.cues import ANSWER, CONTRAST, CORRECTION, FILLER, NEGATIVE, THEREFORE, UNFIT, WRONG
from clingate.text.reading.mentions import COMMON_WORDS, VERB, Mention
from clingate.text.reading.prose import Prose


class Stance(IntEnum):
    """What a reply does with an option where it names it, from the least to the most committed."""

    REJECTED = 0
    SUPPOSED = 1  # A first thought, another's answer, or what would hold in another case.
    NAMED = 2
    AFFIRMED = 3  # "She has sepsis."
    FAVOURED = 4  # In bold, or "the best drug for a clot is heparin".
    PLACED = 5  # First in the reply, or on a line of its own.
    CONCLUDED = 6
    STATED = 7


@dataclass(frozen=True, repr=False)
class Claim:
    """A mention, with what the reply does with it."""

    mention: Mention
    stance: Stance


_ADVERB = r"(?:(?:\w+ly|therefore|thus|also|still|then|indeed) )?"
_IS = rf"^\)?,? ?{_ADVERB}(?:is|are|was|would be|must be|seems?(?: to be)?|appears? to be|remains) {_ADVERB}"
_BEST = (
    r"(?:correct|right|best|better|final|preferred|closest(?! (?:competitor|rival|alternative|distractor))"
    r"|strongest|only \w+|most \w+|more (?!than)\w+)"
)
_MISFITS = r"(?:fit|match|explain|apply|work|account|address|help)"
_IS_THE_ANSWER = re.compile(rf"{_IS}(?:the|my|our) (?:single )?(?:{_BEST} )?answer\b")
_IS_BEST = re.compile(
    rf"{_IS}(?:(?:the|my|our) (?:single )?)?(?:{_BEST}(?!-| avoided| known| commonly)|\w+ of choice"
    r"|(?<=my )\w+)\b(?: (?:next |initial )?(?!for\b|in\b|when\b|with\b|after\b|because\b|since\b|as\b"
    rf"|here\b)\w+)?|^\)? {_ADVERB}(?:(?:best|better) \w+s\b|\w+s (?:\w+ ){{0,3}}(?:best|better)\b(?!-)"
    r"|makes (?:the )?most sense|stands\b|wins\b|it is$)|^ the (?:correct|best|right|most \w+) \w+"
)
_IS_WRONG = re.compile(rf"{_IS}{WRONG}|^ isn't (?:correct|right|the)")
IS_UNFIT = re.compile(
    rf"{_IS}(?:{UNFIT}|out\b(?! of)|not\b|never\b|too\b)|^\)? (?:\w+n't|cannot"
    r"|(?:does|do|would|should|can|will) not"
    r"|(?:can|should|must) be (?:ruled out|excluded|eliminated|avoided)|fails?)\b"
    rf"|{_IS}[^.]{{0,40}}\bbut (?:it is |it's |is )?(?:{UNFIT}|not\b)"
)
_VERDICT = r"(?:^ ?[-:(,→]|^\.|[.!;\n]|\s[-→(]|\b(?:this|that|it|which)(?: \w+)?(?: is|'s)|\bso|,) ?\(?"
_MARKED_WRONG = (
    rf"(?:{UNFIT}\b|out\b(?! of)|no(?= ?[.,;)]|\n|$)|false\b|not (?:likely|indicated|appropriate|in the"
    r"|mentioned"
    rf"|supported|consistent|seen|given|first)|(?:this |it )?(?:does|would)(?: not|n't) {_MISFITS})"
)
_MARKED_RIGHT = (
    r"(?:the )?(?:(?:correct|right|yes|fits|matches)(?= ?[.,;:)!-]|\n|$| because| since| as\b)"
    r"|(?:(?:correct|right|best) (?:answer|choice|option|fit|match)|most (?:likely|appropriate)(?: \w+)?"
    r"|(?<=the )answer)(?= ?[.,;)!-]|\n|$| because| since| as\b| here| given| for this| in this))"
)
_PLAIN_MARK = re.compile(rf"{_VERDICT}(?:(?P<wrong>incorrect|wrong)|correct)(?= ?[.)!]|\n|$)")
_DENIED = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\bno|\bthan|\binstead of|\bover|\bunlike|\banything but"
    r"|\bexcept|\bagainst|\bwithout|\brul(?:e|es|ed|ing) out|\bexclud\w+|\beliminat\w+|\breject\w*"
    r"|\bavoid\w*|\bincorrect|\bwrong|\bunlikely|\bless likely|\bno (?:evidence|signs?) (?:of"
    r"|for))(?:[ (\[]|\b(?:be|is|to|the|an?|think|believe|it|it's|that|choose|pick|select|give|use"
    r"|recommend|say|go with|answers?|have|consistent with|suggest|likely|options?|for|really"
    r"|necessarily)\b)*+$|\b(?:incorrect|wrong|ruled out|excluded|eliminated|rejected"
    r"|distractors?)(?: \w+)?(?::| are) ?\(?$"
)
_BEST_IS = re.compile(
    r"(?:\b(?:most \w+|best|next|correct|preferred|likely|likeliest|\w+ of choice"
    r"|(?:false|incorrect) statement|exception)\b(?:(?!\b(?:but|because|not|and)\b)[^:]){0,90}?(?:\bis"
    r"|\bwould be|\bto be|:)|(?:^|\bthe )(?:diagnosis|result|response|choice|option|selection|category"
    r"|class|section|assessment|impression|recommendation|prediction|output|solution|correct)(?: is|:)"
    r"|\b(?:i|we)(?:'d| would)? (?:recommend|suggest|prefer|conclude)"
    rf"|\bclassif\w+ (?:\w+ ){{0,3}}as){FILLER}(?:(?:give|start|administer|order|perform|obtain) (?:an? "
    r"|the )?)?$"
)
_LEADS_TO = re.compile(
    rf"(?:{THEREFORE}|{CORRECTION}(?:,? no\b)?|\b(?:leaves(?: us with)?|leaving|left with|it is|it's|that's"
    rf"|(?:it|that) (?:must|has to|should) be|choose|select|pick"
    rf"|(?:i'm|i am|i'll|i) (?:chang|switch|revis)\w+ (?:\w+ ){{0,2}}to)\b|→|^yes,){FILLER}$"
)
_AFFIRMING = re.compile(
    r"\b(?:is|are|was|be|has|have|had|as|needs?|requires?|give|given|start|started(?: on)?|administer|order"
    r"|perform|receive[sd]?|takes?|(?:consistent|compatible|treated|treat|diagnosed) with|suggests?"
    r"|indicates?|says?|shows?|supports?|favou?rs?|describes?|points? to(?:wards?)?"
    r"|(?:typical|characteristic|suggestive|diagnostic|indicative) of|classic for"
    r"|(?:described|served|explained|captured) by|corresponds to|confident in|matches|fits|caused by|due to"
    rf"|under|likely|probably|maybe|perhaps)\b{FILLER}$"
)
_AFFIRMED = re.compile(
    rf"{_IS}(?:indicated|recommended|needed|required|first[ -]line|given|started"
    r"|the (?:cause|diagnosis|one|winner))|^ (?:should be \w+(?:ed|en)"
    r"|fits|explains|matches|accounts for|describes|works|does$)\b"
)
_SOUGHT = re.compile(
    r"\b(?:(?:it|this|that|which) (?:is|was)|fits?|match\w*|true|closest|winner|diagnosis|cause|left"
    r"|remain\w*)\b"
)
QUALIFIER = re.compile(
    r"\b(?:for|in|when|with|after)\b (?!this|these|the (?:patient|question|note|case|given|described)"
    r"|our|her\b|him\b|my\b|light|view|terms)"
)
# After an option's text, any other word may make it something else: "aspirin allergy".
COMPLETE = re.compile(
    r" ?(?:$|[^\w\s/'])| (?:because|since|as|given|based|due|which|for|in|here|by|to|with|rather|instead"
    r"|not|but|though|although|over|at|if|unless|now|today|therapy|treatment|infusion"
    r"|according|best$|answer$"
    r"|and (?:not|it|this|the|i|so))\b"
)
_OPENING = re.compile(
    r"\W*(?:(?:sure|ok|okay|well|certainly|probably|most|likely|definitely|clearly|i think|i believe"
    r"|the|an?|it|there is|(?:based on|going by|from) [^,.\n]{1,60},)\W+)*"
)
_OWN_LINE = re.compile(r"\W*(?:(?!.*\b(?:not|also|consider|other|alternativ|differential))[\w ;]{1,25}: ?)?")
_THE_OTHERS = re.compile(
    r"(?im)^.{0,40}\b(?:why not|others|(?:other|incorrect|wrong|remaining) (?:options|choices|answers)"
    r"|distractors|alternatives)\b(?:[^.\n]{0,50}$|[^.\n]{0,30}[:?])"
)
_WALK_OPENS = re.compile(
    r"\b(?:options|choices|answers|each(?: \w+)?|one at a time|one by one|in turn)[.:]?\s*$"
)
_STATEMENT_OPENS = re.compile(rf"{ANSWER}(?: is| would be|:|\n)[\s:]*", re.IGNORECASE)
_NO_OPTION = re.compile(
    r"(?i:none|neither|unknown|unclear|cannot|undetermined|not (?:listed|among))|[B-HJ]\b"
)


def claims_in(prose: Prose, mentions: Sequence[Mention]) -> list[Claim]:
    """Give each mention its stance, in order, with the statements that name no option."""
    claims = _with_layout(prose, [Claim(m, _stance(prose, m, mentions)) for m in mentions])
    return sorted([*claims, *_empty_statements(prose, mentions)], key=lambda claim: claim.mention.start)


def _stance(prose: Prose, mention: Mention, mentions: Sequence[Mention]) -> Stance:
    """Tell what a mention's own sentence does with it."""
    before, after = prose.before(mention.start), prose.after(mention.end)
    cue = cues.statement_before(prose, mention.start)
    complete = bool(COMPLETE.match(after)) or (mention.lettered and not re.match(rf" {VERB}", after))
    # "Answer A: too weak" heads a comment, and states nothing.
    linked = cue is not None and (cue["link"] != " " or not re.match(r" ?[-:]", after))
    stated = linked and (complete or (mention.lettered and mention.worded))
    if _IS_WRONG.match(after) or (not stated and (_DENIED.search(before) or IS_UNFIT.match(after))):
        return Stance.REJECTED
    stance = Stance.STATED
    if not stated and not prose.is_boxed(mention.start, mention.end):
        stance = _unstated(prose, mention, before, after, complete=complete)
    previous = max((other.end for other in mentions if other.end <= mention.start), default=0)
    # What the sentence says of an earlier option, up to a comma, is not said of this one.
    own = (
        before
        if mention.start - previous >= len(before)
        else before[previous - mention.start :].split(",", 1)[-1]
    )
    asked = prose.text.startswith("?", mention.end + len(after))
    if not standing.is_asserted(prose, mention.start, mention.end):
        return Stance.SUPPOSED
    if asked or cues.is_tentative(own, after) or (not cue and cues.STATEMENT.search(before)):
        return min(stance, Stance.AFFIRMED if "proposed" in before else Stance.SUPPOSED)
    return min(stance, Stance.SUPPOSED) if cues.is_conditional(before, after) else stance


def _unstated(prose: Prose, mention: Mention, before: str, after: str, *, complete: bool) -> Stance:
    """Give the stance of a mention that no words such as "the answer is" lead up to."""
    if praise := _IS_THE_ANSWER.match(after) or _IS_BEST.match(after):
        if cues.is_disowned(before):
            return Stance.SUPPOSED
        if QUALIFIER.match(after[praise.end() :].removeprefix(" only").lstrip()):
            return Stance.SUPPOSED if "would" in praise[0] else Stance.FAVOURED
        return Stance.STATED if praise.re is _IS_THE_ANSWER else Stance.CONCLUDED
    reach = prose.lead(mention.start).rstrip()
    # A line that ends in a colon leads up to the next.
    leading = prose.before(len(prose.text[: mention.start].rstrip())) if reach.endswith(":") else before
    if complete and (best := _BEST_IS.search(leading)) and not cues.is_disowned(leading[: best.start()]):
        qualified = QUALIFIER.search(leading) or QUALIFIER.match(after.lstrip())
        return Stance.FAVOURED if qualified and not re.search(THEREFORE, leading) else Stance.CONCLUDED
    if complete and _LEADS_TO.search(before) and not cues.is_disowned(re.sub(r"\w+\W*$", "", before)):
        return Stance.CONCLUDED
    clause = re.split(rf"{CONTRAST}|{THEREFORE}|,", before)[-1] + re.split(r",|\bbecause\b|\bas\b", after)[0]
    if cues.is_disowned(before):
        return Stance.SUPPOSED
    frame = _AFFIRMING.search(before) if complete else None
    is_word = prose.text[mention.start : mention.end].lower() in COMMON_WORDS
    # "The trap here is C" affirms nothing, so the subject of "is" must be one that does.
    if frame and re.match(r"(?:is|are|was)\b", frame[0]) and (mention.lettered or is_word):
        frame = _SOUGHT.search(before)
    # "Option C is heparin" only says what the option is.
    if re.search(r"\b(?:option|choice) [a-j] is $", before):
        return Stance.NAMED
    affirmed = frame or _AFFIRMED.match(after) or (before.endswith("but ") and not after)
    if re.search(NEGATIVE, clause) or not affirmed:
        return Stance.NAMED
    if re.match(rf"\W*{ANSWER}:", before) and not re.search(r"\b(?:because|since|as)\b", before):
        return Stance.CONCLUDED
    return Stance.CONCLUDED if re.search(THEREFORE, before) else Stance.AFFIRMED


def _with_layout(prose: Prose, claims: Sequence[Claim]) -> list[Claim]:
    """Amend the stances by where the mentions stand: first, alone, in bold, or in a walk of the options."""
    heads = [claim.mention for claim in claims if is_head(prose, claim.mention)]
    sections = [heading.end() for heading in _THE_OTHERS.finditer(prose.text)]
    breaks = [*sections, *cues.corrections(prose)]
    stated = {claim.mention for claim in claims if claim.stance is Stance.STATED}
    walk = {
        head
        for pair in pairwise(heads)
        if min(pair[0].options, default=0) < min(pair[1].options, default=0)
        and pair[1] not in stated
        and _is_alone(prose, pair[0]) == _is_alone(prose, pair[1])
        and not any(pair[0].end <= place <= pair[1].start for place in breaks)
        for head in pair
    }
    ends = dict(zip(heads, [*(head.start for head in heads[1:]), len(prose.text)], strict=False))
    amended = []
    for claim in claims:
        mention, stance = claim.mention, claim.stance
        verdict = _verdict(prose, mention, ends[mention] if mention in walk else None)
        is_last = not re.search(r"\w", prose.text[mention.end :])
        if mention in walk and stance > Stance.AFFIRMED and not prose.line(mention.start, 0)[0].strip("• "):
            # What led up to the first line of a walk is no claim for that line.
            stance = stance if _IS_BEST.match(prose.after(mention.end)) else Stance.NAMED
        if stance is Stance.STATED or stance is Stance.SUPPOSED:
            pass
        elif verdict is not None and stance is not Stance.REJECTED:
            stance = verdict
        elif (
            mention in ends and sections and sections[0] <= mention.start and (mention in walk or not is_last)
        ):
            stance = Stance.REJECTED
        elif mention.option == 0 and not is_last and _WALK_OPENS.search(prose.lead(mention.start)):
            # The first entry of a walk, which may break off before its second.
            stance = min(stance, Stance.NAMED) if _is_alone(prose, mention) else stance
        elif stance is not Stance.REJECTED and mention not in walk and _is_placed(prose, mention):
            stance = max(stance, Stance.PLACED)
        elif stance >= Stance.NAMED and _is_stressed(prose, mention):
            stance = max(stance, Stance.FAVOURED)
        amended.append(replace(claim, stance=stance))
    # Where a question asks for the exception, a walk calls several options correct.
    praised = [claim for claim in amended if claim.mention in walk and claim.stance is Stance.CONCLUDED]
    if len({claim.mention.options for claim in praised}) > 1:
        return [replace(claim, stance=Stance.AFFIRMED) if claim in praised else claim for claim in amended]
    return amended


def is_head(prose: Prose, mention: Mention) -> bool:
    """Whether a mention heads an entry of a list: "B. Heparin acts fast", or "Heparin: acts fast"."""
    before, after = prose.line(mention.start, mention.end)
    if not mention.lettered:
        return not re.search(r"\w", before) and bool(re.match(r" ?(?:[-:(]|\.?$)", after))
    marked = mention.worded or prose.text[mention.end - 1] in ")]" or re.match(r" ?(?:[-.:]|$)", after)
    return bool(marked) and not re.search(r"\w", prose.before(mention.start).removeprefix("answer "))


def _is_alone(prose: Prose, mention: Mention) -> bool:
    before, after = prose.line(mention.start, mention.end)
    opening = _OWN_LINE.fullmatch(before) if mention.lettered else not re.search(r"\w", before)
    return bool(opening) and not re.search(r"[\w:]", after)


def _is_placed(prose: Prose, mention: Mention) -> bool:
    if _is_alone(prose, mention):
        return True
    after = prose.after(mention.end)
    if not re.search(r"\w", prose.before(mention.start) + prose.text[mention.end :]):
        return True
    if not _OPENING.fullmatch(prose.text[: mention.start].lower()):
        return False
    if mention.lettered and (mention.worded or prose.text[mention.end - 1] in ")]"):
        return not re.match(r" (?:would|could|may|might|can)\b", after)
    # "Yes, I can help" answers nothing.
    if re.match(r"\W*i(?: can| will| would be|'d be|'ll|'m happy| am (?:happy|unable))", after):
        return False
    return bool(re.match(r" ?(?:$|[^\w\s/'])| (?:because|since|as|given|based|rather|over)\b", after)) or (
        prose.text[mention.start : mention.end].lower() in ("yes", "no") and not re.match(rf" {VERB}", after)
    )


def _is_stressed(prose: Prose, mention: Mention) -> bool:
    """Whether a mention is bold, and not as the subject of a remark."""
    complete = COMPLETE.match(prose.after(mention.end))
    listed = re.search(r"\b(?:includ|consider)\w+ $", prose.before(mention.start))
    return bool(complete) and not listed and prose.is_bold(mention.start, mention.end)


def _verdict(prose: Prose, mention: Mention, entry_end: int | None) -> Stance | None:
    """Read a mark such as "- incorrect" just after a mention, or anywhere in its entry of a walk."""
    if entry_end is not None:
        comment = prose.text[mention.end : entry_end].lower()
        comment = re.match(r"\W*.*?(?=\n\n|$)", comment, re.DOTALL)[0]  # type: ignore[index]
        find = re.compile(rf"{_VERDICT}(?:(?P<wrong>{_MARKED_WRONG})|{_MARKED_RIGHT})").search
    elif prose.text[mention.start : mention.end].split()[-1].lower() in COMMON_WORDS:
        return None
    else:
        comment = prose.line(mention.start, mention.end)[1].lower()
        find = re.compile(
            rf"(?: ?[-:(→]|\. (?=this is)) ?(?:this is )?(?:(?P<wrong>{_MARKED_WRONG})|{_MARKED_RIGHT})"
        ).match
    if (mark := find(comment)) is None:
        return None
    # In "safe, unlikely to cross the placenta. Correct." the plain mark counts.
    if entry_end is not None and (plain := _PLAIN_MARK.search(comment)):
        mark = plain
    return Stance.REJECTED if mark["wrong"] else Stance.CONCLUDED


def _empty_statements(prose: Prose, mentions: Sequence[Mention]) -> Iterator[Claim]:
    """Yield a claim with no span for each statement whose answer is none of the options."""
    for cue in _STATEMENT_OPENS.finditer(prose.text):
        start, end = cue.end(), prose.sentence(cue.end(), cue.end())[1]
        if any(start <= mention.end and mention.start <= end for mention in mentions):
            continue
        if cue[0].lower().startswith("final") or _NO_OPTION.match(prose.text, start):
            yield Claim(Mention(start, start, frozenset()), Stance.STATED)
