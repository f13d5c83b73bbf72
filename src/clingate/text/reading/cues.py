"""The words by which a reply states an answer, only supposes one, or takes one back.

Each pattern is for text in lower case. One that ends in `$` is tried on what comes before a possible answer.
"""

import re

from clingate.text.reading.prose import Prose

# What may stand between a cue and its answer.
FILLER = (
    r"(?:[\s:=,(\[→•≈~-]|\b(?:is|be|would|should|must|will|has|seems?|appears?|to|remains|still|therefore"
    r"|thus|then|clearly|definitely|certainly|probably|most|likely|actually|really|indeed|here|now|simply"
    r"|just|in fact|of course|instead|the|an?|either|both|between|option|choice|letter|that|i think"
    r"|i believe|about|approximately|approx|roughly|around|exactly|equal|only)\b\.?)*+"
)
_CHOICE = r"(?:option|choice|response|selection|letter|one|pick|guess)"
ANSWER = (
    r"(?:\b(?:(?:final|correct|best|right|short)[ _])?(?:answer|ans\.?|verdict|conclusion|classification"
    rf"|label|decision)|\b(?:correct|best|right|my|final|selected|chosen|closest|better) {_CHOICE}"
    r"|\bfinal (?:result|value|diagnosis|score)|\bbottom line|^final|(?<=\n)final)(?![\w'])"
)
STATEMENT = re.compile(
    rf"{ANSWER}(?: (?:to|for|in|among|from|of|based on|given) [^.:\n]{{1,70}}?(?=\bis\b|\bwould\b|:|\bto\b)"
    rf"| ?\([^()\n]{{1,40}}\)|, [^.,:\n]{{1,50}},)?(?P<link>{FILLER})$|\b(?:(?:i|we)(?:'d|'ll|'m| would"
    r"| will| am| must| have to)? (?:\w+ly |still |therefore |now )?(?:choose|chose|pick|select|say|answer"
    r"|opt for|go for|vote for|favou?r|(?<=now )prefer|meant?|lean(?:ing)? to(?:wards?)?)"
    r"|(?:go|going|stick|sticking|stay|staying) with|settled? on|answer \w+ly"
    r"|(?:supports?|favou?rs?|suggests?|gives?|to|for|with) (?:an?|the|my) (?:final )?answer of"
    rf"|(?:switch|chang)(?:e|ing)? to|make that)\b{FILLER}$"
)
# Before a statement, these make it someone else's, an earlier one, or a denial.
_DISOWNED = re.compile(
    r"\b(?:incorrect|wrong|each|every|tempting|common|second|next|alternative|other|another|initial"
    r"|previous|original|earlier|first|proposed|possible|plausible|runner-up|backup|classic|usual|your"
    r"|worst|least|obvious|naive)[ -](?:(?!is )\w+ )?$|(?:\bnot|n't|\bnever|\bcannot|\bdoubt|\bunlikely"
    r"|\bwrong to|\bmistake to) (?:(?!but|so\b)\w+ ){0,4}$|\b(?:some|many|one|you|others|students"
    r"|people)\b(?: \w+){0,3} (?:say|said|think|thought|argued?|assumed?|believed?|suggest(?:ed)?|expect"
    r"|conclude|claim(?:ed)?)(?: that)?(?: the)? $|\b(?:some|many|one|you|others|students|people) (?:might"
    r"|may|could|would|often) $|\b(?:some|many|others|students|people) $"
)
THEREFORE = (
    r"\b(?:therefore|thus|hence|so|overall|consequently|accordingly|ultimately|finally|altogether"
    r"|in (?:conclusion|summary|short|the end)|to (?:conclude|summari[sz]e)|on balance|taken together"
    r"|all things considered)\b"
)
CONTRAST = r"\b(?:but|however|yet|instead|nevertheless|nonetheless|that said)\b"
CORRECTION = (
    r"(?:(?:^|(?<=[.!?\n,;:(-]))[ •]*(?:(?:but|oh|ah|okay|ok|no|hmm+),? )*(?:wait(?= ?[,.:;!-]"
    r"| (?:no|i|let|that|actually)\b|\n)|actually|hmm+|hold on|(?:wh)?oops|sorry|nope"
    r"|(?:correction|erratum|edit|update|revision)(?= ?[-:,.]|\n)"
    r"|re-?(?:check|read|calculat|comput|examin|consider|think)ing)"
    r"|(?:^|(?<=[.!?\n])) ?no(?=[,:] | - )|\bbut actually|\bno,? wait|\bor rather|\b(?:scratch|strike) that"
    r"|\bcome to think of it"
    r"|\bmake that|\b(?:on|upon|after) (?:second thoughts?|reflection|review|re-?\w+ing|reconsideration"
    r"|correcting|(?:closer|further) \w+)|\bmy (?:mistake|error|bad|apologies)|\blooking (?:again"
    r"|more closely)|\bi (?:meant|was wrong|was too \w+|should have|now (?:think|believe|see|reali[sz]e)"
    r"|mis\w+|made an? (?:\w+ )?(?:mistake|error)|forgot|overlooked|take that back)"
    r"|\b(?:let me|i need to|i should|i must) (?:correct|revise|redo|fix|re-?(?:check|calculate|consider"
    r"|think|evaluate|read))|\bchang(?:e|ed|ing) my)\b"
)
_CORRECTION = re.compile(CORRECTION, re.IGNORECASE)
WRONG = r"(?:incorrect|wrong|not (?:correct|right|it\b|the (?:\w+ )?(?:answer|choice|option)))"
UNFIT = (
    rf"(?:{WRONG}|unlikely|less \w+|ruled out|excluded|eliminated|contraindicated|inappropriate|irrelevant"
    r"|unnecessary|insufficient|ineffective|inconsistent|a distractor)"
)
NEGATIVE = (
    rf"\b(?:not|no|never|cannot|{UNFIT}|harmful|dangerous|mistaken?|worst|trap|pitfall|least|weakest|little"
    r"|poor|(?:rul\w+(?: \w+)?|is|are) out|fails?|nothing|nobody|hardly|doubts?|unsure|whether)\b|n't\b"
)
_TENTATIVE = (
    r"\bat first\b|\bfirst (?:glance|sight|thought|instinct|impression|guess|pass)|\btempt(?:ing|ed)\b"
    r"|\b(?:initially|originally),? (?:i|it|thought|seem|look|got|lean)|\bi (?:initially|originally|first)\b"
    r"|\b(?:initial|previous|earlier|original) (?:answer|thought|guess|estimate|calculation|impression)"
    r"|\bon the (?:surface|face of it)|\bnaively"
)
_CONDITION = (
    r"(?<!even )(?<!as )\b(?:if|unless)\b(?! (?:i|we|you) (?!were|was|had (?!to)|instead|only|just|ignor)"
    r"|\W*(?:forced"
    r"|pressed))|\bonly (?:if|when)\b|^ only (?:in|on|for|under)\b|\botherwise,|^otherwise|^(?:had|were) "
)
_ELSEWHERE = re.compile(
    r"(?:^|\b(?:but|however|whereas|while|answer),? )\W*(?:in|for|with|without|using|under|when"
    r"|among) (?!this|these|her\b|his\b|our|all|that|fact|light|view|the (?:patient|question|end|correct"
    r"|right))"
)
_REASON = r"\b(?:because|since|as|which|given|due to)\b"


def statement_before(prose: Prose, start: int) -> re.Match[str] | None:
    """Find the words, such as "the answer is", by which a reply gives what follows as its own answer."""
    lead = prose.lead(start)
    cue = STATEMENT.search(lead)
    return None if cue is None or is_disowned(lead[: cue.start()]) else cue


def is_disowned(before: str) -> bool:
    """Whether these words deny the statement that follows them, or give it as another's."""
    return bool(_DISOWNED.search(before[-80:]))


def is_tentative(before: str, after: str) -> bool:
    """Whether a possible answer, between these parts of its sentence, is given as a first thought."""
    own = re.split(rf"{CONTRAST}|\bthen\b|{THEREFORE}|{CORRECTION}", before)[-1]
    following = re.split(rf"{CONTRAST}|{_REASON}|\b(?:though|although|while|not)\b", after)[0]
    return bool(
        re.search(_TENTATIVE, own)
        or re.search(rf"{_TENTATIVE}|^ (?:earlier|initially|originally)\b", following[:40])
    )


def is_conditional(before: str, after: str) -> bool:
    """Whether a possible answer, between these parts of its sentence, holds only on some condition."""
    own = re.split(rf"{CONTRAST}|(?<!if )\bso\b", before)[-1]
    following = re.split(rf"{CONTRAST}|{_REASON}|[(:]|, (?!if|unless)| - ", after)[0]
    return bool(re.search(_CONDITION, own) or re.search(_CONDITION, following))


def is_of_another_case(prose: Prose, earlier_end: int, start: int, end: int) -> bool:
    """Whether a statement that follows an answer only says what would be right in other circumstances."""
    before = prose.before(start)
    if _CORRECTION.search(prose.text, earlier_end, start) or re.search(
        rf"{THEREFORE}|\b(?:final|i|my)\b", before
    ):
        return False
    return bool(
        _ELSEWHERE.search(before) or ("would" in before and _ELSEWHERE.search(prose.after(end).lstrip()))
    )


def is_left_open(after: str) -> bool:
    """Whether what follows an answer in its sentence withdraws the commitment: "C, or maybe not"."""
    return bool(re.match(r"\W*or (?:(?:maybe|perhaps|possibly) )?(?:not|something|another|none|i)\b", after))


def corrections(prose: Prose) -> list[int]:
    """Give the offset of each place at which a reply turns back on itself."""
    return [match.start() for match in _CORRECTION.finditer(prose.text)]
