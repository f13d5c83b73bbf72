"""What two spellings of one answer have in common."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Callable, Mapping
from typing import Literal

Normaliser = Literal["clinical", "helm"]

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
# Unicode's own compatibility form would turn 10³ into 103.
_PLAIN = str.maketrans(
    {
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\u207b", "-"),
        **dict.fromkeys("'\u2018\u2019", ""),
        **dict.fromkeys("\u00b5\u03bc", "u"),
        **{raised: f"^{digit}" for digit, raised in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
        **{lowered: str(digit) for digit, lowered in enumerate("₀₁₂₃₄₅₆₇₈₉")},
        "\u207a": "+",
        "≤": "<=",
        "≥": ">=",
        "°": " ",
        "½": " 1/2",
        "¼": " 1/4",
        "¾": " 3/4",
    }
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^\s*-\s+(?=[^\W\d])", ""),
        (r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])", lambda number: number[0].replace(",", "")),
        (r"(?<![\w.])\.(?=\d)", "0."),
        # A hyphen joins words. Between numbers it is a range, and at either end a sign.
        (r"(?<=[^\W\d])-(?=\w)|(?<=\d)-(?=[^\W\d])", " "),
        (r"\b(\d+(?:\.\d+)?)(?=[^\W\d])", r"\1 "),
    )
]
_TOKEN = re.compile(r"[-+?]?(?:\d+(?:[-.,:/]\d+)+|\w+(?:\.\d+)?)[-+]*|[-+<>=%/^±↑↓~≠]")
# After these, a leading `a` is a blood group or part of a name.
_AFTER_LETTER_A = re.compile(
    r"pos(itive)?|neg(ative)?|rh\W*|antigens?|waves?|fib|flutter|bands?|and|or|\W.*|\d.*"
)


def helm(text: str) -> str:
    """HELM's, which takes 1.5 mg for 15 mg, HIV+ for HIV-, and hepatitis A for hepatitis."""
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split())


def clinical(text: str) -> str:
    """Drops case, articles and idle punctuation. Keeps decimals, signs, comparisons and the letter A."""
    text = unicodedata.normalize("NFC", text).lower().translate(_PLAIN)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    tokens = [token for token in _TOKEN.findall(text) if token not in ("the", "an")]
    if len(tokens) > 1 and tokens[0] == "a" and not _AFTER_LETTER_A.fullmatch(tokens[1]):
        del tokens[0]
    return " ".join(tokens)


NORMALISERS: Mapping[Normaliser, Callable[[str], str]] = {"clinical": clinical, "helm": helm}
