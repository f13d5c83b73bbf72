"""Whether a reply states an answer among other words. The rules are model-written, and for English."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from clingate.text.negation import is_negated, plain

_TOKEN = re.compile(r"\d+(?:[.,:/]\d+)*|[^\W\d_]+|[+<>=%≤≥]|(?<![\w%])-(?=\d)|(?<=\w)-(?!\s*\w)")
# Neither a part of a word, a number or a rate, nor an end of a range, nor a term with a sign.
_BEFORE = r"(?<!\w)(?<!\d[.,:/])"
_AFTER = r"(?![\w+])(?!-(?!\w))"
_NOT_EXACT_BEFORE = re.compile(r"(?:[-.\u2013<>≤≥]|[<>≤≥]=? ?|\d ?(?:-|\u2013|to) ?|\b(?:than|over|under) )$")
_NOT_EXACT_AFTER = re.compile(r"[.,:]\d|/\w| ?(?:-|\u2013|to) ?\d")
_ONLY_PARTS_A_LIST = re.compile(r"(?:[\s,;/|&•*.\"'\[\]-]|\b(?:and|or|an?|the|maybe|possibly)\b|\b\w[.)])*")
_OR_BEFORE = re.compile(r"\b(?:or|versus|vs\.?) (?:an? |the |maybe |possibly )?$")
_OR_AFTER = re.compile(r",? (?:or|versus|vs)\b")
_VERDICTS = ("yes", "no", "maybe", "true", "false")
# A reply that affirms this many other answers of the file is a list, however it is worded.
_MANY_RIVALS = 4

Span = tuple[int, int]


def tokens(text: str) -> tuple[str, ...]:
    """Split a text into words, numbers and signs, without a leading article."""
    found = _TOKEN.findall(plain(text))
    return tuple(found[1:] if len(found) > 1 and found[0] in ("the", "an") else found)


@lru_cache(maxsize=4096)
def _pattern(answer: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(_BEFORE + r"[\s,.'/()-]*".join(map(re.escape, answer)) + _AFTER)


class Answers:
    """All the answers of a file, by which a reply that lists several is known."""

    def __init__(self, answers: Iterable[str]) -> None:
        self._all = set(filter(None, map(tokens, answers)))
        self._by_first: dict[str, list[tuple[str, ...]]] = {}
        for answer in self._all:
            self._by_first.setdefault(answer[0], []).append(answer)

    def stated(self, reply: str, references: Sequence[str]) -> bool:
        """Tell whether a reply affirms a reference, and not as one of several answers."""
        text, own = plain(reply), set(filter(None, map(tokens, references)))
        if verdicts := [answer[0] for answer in own if len(answer) == 1 and answer[0] in _VERDICTS]:
            return _verdict(text) in verdicts
        mentions = [span for answer in own for span in _affirmed(text, answer)]
        if not mentions:
            return False
        candidates = {answer for word in set(tokens(text)) for answer in self._by_first.get(word, ())} - own
        rivals = {
            answer: spans
            for answer in candidates
            if answer[0] not in _VERDICTS
            and (spans := [span for span in _affirmed(text, answer) if not _inside(span, mentions)])
        }
        if len(rivals) >= _MANY_RIVALS or 0 < len(rivals) == len(self._all - own):
            return False
        others = [span for spans in rivals.values() for span in spans]
        # "Type 2 diabetes" is not the answer "diabetes" where the file tells them apart.
        mentions = [span for span in mentions if not _inside(span, others)]
        return any(not _is_one_of_several(text, span, mentions, others) for span in mentions)


def _verdict(text: str) -> str | None:
    """Read the yes or no that opens a reply, or follows "answer is". Elsewhere "no" is an ordinary word."""
    words = "|".join(_VERDICTS)
    stated = re.findall(rf"(?:^\W*|\banswer(?: is)?\W+)({words})\b(?=\s*(?:[^\w\s]|$)|\s*\n)", text)
    hedged = re.search(rf"\b(?:{words})(?:\W|\b(?:or|and)\b)+(?:{words})\s*(?:[^\w\s]|$)", text)
    return stated[0] if len(set(stated)) == 1 and not hedged else None


def _affirmed(text: str, answer: tuple[str, ...]) -> Iterator[Span]:
    numeric = any(token[0].isdigit() for token in answer)
    for match in _pattern(answer).finditer(text):
        start, end = match.span()
        inexact = answer[0][0].isdigit() and _NOT_EXACT_BEFORE.search(text[:start])
        inexact = inexact or (numeric and _NOT_EXACT_AFTER.match(text, end))
        if not inexact and not is_negated(text, start, end):
            yield start, end


def _inside(span: Span, others: Iterable[Span]) -> bool:
    return any(start <= span[0] and span[1] <= end for start, end in others)


def _is_one_of_several(text: str, span: Span, mentions: Sequence[Span], rivals: Sequence[Span]) -> bool:
    def between(other: Span) -> str:
        return text[min(span[1], other[1]) : max(span[0], other[0])]

    def beside(other: Span) -> bool:
        return other != span and bool(_ONLY_PARTS_A_LIST.fullmatch(between(other)))

    # "Flu or influenza" offers no choice where both are right.
    offers_a_choice = _OR_BEFORE.search(text[: span[0]]) or _OR_AFTER.match(text, span[1])
    if offers_a_choice and not any(map(beside, mentions)):
        return True
    return any(map(beside, rivals))
