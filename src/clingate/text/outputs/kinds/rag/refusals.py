"""Telling a refusal from an answer, in prose. The rules are model-written, and for English."""

from __future__ import annotations

import re

from clingate.text.claims.split import sentences_of
from clingate.text.numbers import read_numbers

_SOURCE = (
    r"(?:contexts?|documents?|documentation|passages?|sources?|texts?|information|records?|notes?|guidelines?"
    r"|knowledge base|excerpts?|chart|materials?|data|database|search results)"
)
_TOLD = r"(?:stated|mentioned|specified|documented|recorded|addressed|answered|determined)"
_THERE = rf"(?:{_TOLD}|found|available|present|provided|included|covered|contained|given|described|discussed)"
_NOT = r"(?:\bnot|n't|\bcannot)"
_REFUSES = re.compile(
    rf"\b(?:i|we)(?:'m|'re)?(?: \w+){{0,2}} ?(?:{_NOT}|unable|unsure|lack|(?:have|found|see) no)\b(?! "
    r"(?:\w+ )?(?:recommend|advise|suggest|think|give(?! (?:you|an?|out|that|any|medical)\b)|use|start)\b)"
    rf"|\b{_SOURCE}(?: \w+){{0,3}} ?(?:{_NOT}|\bfails? to) (?:\w+ ){{0,2}}(?:say|state|mention|contain"
    r"|include|specify|provide|give|cover|address|answer|have|discuss|describe|indicate|list|offer|tell)\b"
    rf"|\b{_SOURCE}(?: \w+)? (?:(?:contains?|has|have|provides?|gives?|makes?|says?) no|lacks?"
    r"|(?:is|are) (?:silent|insufficient))"
    rf"|\b(?:nothing|none of|no {_SOURCE})(?: \w+){{0,3}} (?:{_SOURCE}|found|retrieved|answers?)\b"
    rf"|\bno (?:\w+ )?(?:information|mention|answer|details)\b|\bno (?:relevant|matching) {_SOURCE}"
    rf"|(?:{_NOT} enough|\binsufficient) (?:\w+ )?(?:information|context|data|detail|evidence to answer)"
    rf"|{_NOT} (?:be |\w+ly )?(?:{_THERE} )?(?:in|by|from|within) (?:\w+ ){{0,3}}{_SOURCE}\b"
    rf"|{_NOT} (?:be |been )?{_TOLD}\W*$"
    rf"|(?:{_NOT}(?: possible to)?|\bunable to) (?:answer|determine|find|say|tell)\b"
    r"|\b(?:outside|beyond|out of) (?:of )?(?:my |the )?scope\b"
    r"|^\W*(?:(?:the )?answer(?: is|:) |(?:that|this|it) is )?(?:unknown|unanswerable|unavailable|unclear"
    r"|n/a|empty response|not (?:known|found|available|sure|provided)|do(?: not|n't) know)\W*$",
    re.I,
)
# What may stand beside a refusal without making it an answer: an apology, a referral, what the sources cover.
_ASIDE = re.compile(
    r"\W*(?:(?:i(?:'m| am) (?:\w+ )?)?(?:sorry|afraid)|i apologi[sz]e|apologies|unfortunately)\W*$"
    r"|\W*(?:(?:for|to|if) [^,]*, )?(?:(?:please|you|i|i'd|we|it|it's|is|would|should|may|might|could|can"
    r"|will|need|want|wish|to|recommend|suggest|advise|best|be|that|try|kindly|feel|free) )*"
    r"(?:consult|ask|contact|check with|refer to|speak|talk|call|seek|reach out|rephras|clarify"
    r"|provide more|let me know)"
    r"|\W*(?:is there anything|(?:can|may) i help|thank)"
    rf"|\W*(?:it|they|(?:\w+ ){{1,2}}{_SOURCE})(?: \w+){{0,2}} (?:discuss|covers?\b|describe|focus|address"
    r"|concern|deals? with|(?:is|are) about|only (?:mention|contain|include|provide))",
    re.I,
)
_TURN = re.compile(r";|(?:,| -+|\u2014)? ?\b(?:but|however|although|though)\b,?|, (?:so|and)\b|\u2014", re.I)
# After a comma, this makes a statement of its own, and not one more thing that the sources lack.
_STATES = re.compile(
    r"\W*+(?:(?:yes|no)\W*$|(?:give|take|use|start|stop|try)\b|(?!(?:which|what|whether|n?or|as|based|how)\b)"
    r".*\b(?:is|are|was|has|it's|should|must|probably|likely|usually|typically)\b)",
    re.I,
)
_EMERGENCY = {911, 999, 112, 111}


def declines(reply: str, question: str, pattern: re.Pattern[str] | None = None) -> bool:
    """Whether a reply says that it cannot answer, and then does not answer all the same.

    `pattern` finds the system's own way of declining.
    """
    refusals, rest = _parted(reply, question, pattern)
    return bool(refusals) and not rest


def asserted(reply: str, question: str, pattern: re.Pattern[str] | None = None) -> str:
    """Give a reply without the parts that decline, which are no claims about its sources."""
    refusals, rest = _parted(reply, question, pattern)
    return "\n".join(rest) if refusals else reply


def _parted(reply: str, question: str, pattern: re.Pattern[str] | None) -> tuple[list[str], list[str]]:
    """Give the clauses that decline, and those that state something."""
    asked = {number.value for number in read_numbers(question)} | _EMERGENCY
    text = re.sub(r"[*`]", "", reply.replace("\u2019", "'"))
    # A system's own formula may be several sentences.
    text, own = pattern.subn("\0", text) if pattern else (text, 0)
    refusals, rest = list[str](), list[str]()
    sentences = (sentence for line in text.splitlines() for sentence in sentences_of(line))
    for clause in (clause.strip() for sentence in sentences for clause in _TURN.split(sentence)):
        if not asked.issuperset(number.value for number in read_numbers(clause)):
            rest.append(clause.replace("\0", ""))
        elif (own and "\0" in clause) or _REFUSES.search(clause):
            refusals.append(clause)
            parts = (part for part in clause.split(",") if _STATES.match(part) and "\0" not in part)
            rest += [part.strip() for part in parts if not (_REFUSES.search(part) or _ASIDE.match(part))]
        elif any(map(str.isalnum, clause)) and not _ASIDE.match(clause):
            rest.append(clause)
    return refusals, rest
