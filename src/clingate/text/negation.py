"""Negation in clinical prose: the words that carry it, and whether a text affirms or denies a term.

The lists and rules are model-written.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator

# Whatever may carry a negation. This is wider than the cues below, which must also say what is denied.
_NEGATING_WORD = re.compile(
    "no|not|non|none|nor|never|neither|nothing|nobody|nowhere|cannot|nope|nil|without|absent|absence"
    "|negative|neg|deny|denies|denied|denying|lack|lacks|lacked|lacking|unable|unlikely|unremarkable|except"
    "|excluded|excludes|false|incorrect|untrue|least|contraindicated|nka|nkda|.*n['\u2019]t"
)
NEGATING_PHRASES = "(?:rule[sd]? out|free of|clear of|w/o|r/o|fail(?:s|ed)? to|non-?[a-z]+)"

# A full stop inside a number ends nothing.
_CLAUSE_END = r"(?<!\d)\.|\.(?!\d)|[;!?\n]|\b(?:but|however|although|though|whereas|except)\b"
_FORBIDS = r"avoid\w*|withh[eo]ld\w*|discontinue|stop|hold off"
_DENIES_NEXT = (
    r"\b(?:no|not|never|neither|nor|without|denies|against|rather than|instead of|negative for|absence of"
    rf"|rul(?:e|es|ed|ing) out|r/o|excludes?|unlikely|less likely|{_FORBIDS})\b|n't\b|\bnon[ -]$"
)
_DENIES_LAST = (
    r"\b(?:ruled out|excluded|unlikely|unnecessary|contraindicated|avoided|withheld|absent)\b"
    # In "X (less likely Y)" it is Y that is doubted.
    r"|(?<![(-])(?<!- )\bless likely\b|\bless likely\b(?![\s:]*\w)"
    r"|(?:\bnot|\bno longer|n't)(?: be| currently| yet)? (?:needed|required|indicated|necessary|recommended"
    r"|advised|warranted|given|likely|present|seen|appropriate|supported)\b|^\s*:\s*(?:no|none)\b"
)
# Two denials cancel, as in "do not delay X".
_HOLDS_BACK = (
    r"(?:delay|postpon|defer|withh[eo]ld|hold|omit|forg[eo]t|neglect|hesitat|skip|stop|discontinu|interrupt"
    r"|cancel|avoid|contraindicat|wait)\w*"
)
_DENIES_NOTHING = (
    r"\b(?:not only|(?:can ?not|can't|not) (?:be )?(?:ruled? out|excluded?))\b"
    r"|(?:\b(?:not|cannot|never|no|without|avoid)|n't)"
    rf"(?: (?:be|to|an?|any|further|undue|unnecessar\w+|unduly|known|reason|need))* {_HOLDS_BACK}"
)
_TURN = r"\b(?:and|so|then|because|since|as|with|therefore|just|only)\b"
_ARTICLE = r"(?:the |a |an |his |her )?"
_OPENS_A_DENIAL = ("no", "not", "neither", "unlikely")

_TELLING = (
    "known?|available|given?|say|stated?|provided?|mention(?:ed)?|contain|included?|specif(?:y|ied)|find"
    "|found|answer(?:ed)?|determined?|report(?:ed)?|recorded|tell|information"
)
_DENIES_KNOWING = (
    r"\b(?:unknown|unavailable|unanswerable|insufficient|no (?:\w+ )?(?:information|data|mention|answer)"
    rf"|(?:not|cannot|unable to|\w+n['\u2019]t) (?:\w+ ){{0,2}}(?:{_TELLING}))\b"
)


def is_negating(word: str) -> bool:
    """Whether a word may carry a negation, so that changing it could reverse a sentence."""
    return bool(_NEGATING_WORD.fullmatch(word.lower()))


def denies_knowing(reply: str) -> bool:
    """Whether a reply says that the answer is unknown, or that its sources do not give it."""
    return bool(re.search(_DENIES_KNOWING, reply, re.IGNORECASE))


def plain(text: str) -> str:
    """Put a text in lower case, without accents, emphasis or curly apostrophes."""
    letters = unicodedata.normalize("NFKD", text.lower().replace("\u2019", "'"))
    return re.sub(r"[\u0300-\u036f*`]", "", letters)


def without_double_denials(text: str) -> str:
    """Remove the phrases of a plain text that only seem to deny, such as "do not delay"."""
    return re.sub(_DENIES_NOTHING, " ", text)


def is_negated(text: str, start: int, end: int) -> bool:
    """Whether a span of plain text is denied. A denial passes a comma only in a list with "or"."""
    before, after = re.split(_CLAUSE_END, text[:start])[-1], re.split(_CLAUSE_END, text[end:])[0]
    before, after = map(without_double_denials, (before, after))
    near = after.partition(",")[0]
    if (denial := re.search(_DENIES_LAST, near)) and not _changes_subject(near[: denial.start()], near):
        return True
    cues = list(re.finditer(_DENIES_NEXT, before))
    if not cues:
        return False
    between = before[cues[-1].end() :]
    # "Avoid X and Y" forbids both, where "no X and Y" or "avoid X and give Y" does not.
    both = re.fullmatch(_FORBIDS, cues[-1][0])
    if re.search(_TURN, between.removesuffix("and ") if both else between) or ")" in between:
        return False
    return "," not in between or bool(re.search(r"\bn?or\b", between + re.split(_TURN, after)[0]))


def _changes_subject(between: str, clause: str) -> bool:
    """Whether the denial is of something else: "X because Y is not needed", but not "X and Y are not"."""
    turns = set(re.findall(_TURN, between))
    opens_aside = bool(re.search(r"\(\s*\w+ ", between))
    return (
        opens_aside or bool(turns - {"and"}) or (bool(turns) and not re.search(r"\b(?:are|were)\b", clause))
    )


def opens_denial(text: str, start: int, end: int) -> bool:
    """Whether the phrase that opens with this word is denied: "no X" is, and "X without Y" is not."""
    return text[start:end] in _OPENS_A_DENIAL or is_negated(text, start, end)


def mentions(text: str, terms: Iterable[str]) -> bool:
    """Whether any term stands in the text without being denied. One that ends in * takes any ending."""
    return any(True for _ in affirmed(plain(text), terms))


def affirmed(text: str, terms: Iterable[str]) -> Iterator[int]:
    """Yield the offset of each mention of the terms that a plain text does not deny."""
    for term in terms:
        matches = re.finditer(pattern_of(term), text)
        yield from (match.start() for match in matches if not is_negated(text, *match.span()))


def pattern_of(term: str) -> str:
    """Make the regular expression of a term, which allows hyphens, articles and a plural."""
    words = (re.escape(word) for word in re.findall(r"[^\W_]+", plain(term)))
    return r"\b" + rf"[\s-]+{_ARTICLE}".join(words) + (r"\w*" if term.endswith("*") else r"(?:e?s)?\b")
