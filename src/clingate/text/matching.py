"""How well a reply matches the best of its references: exactly, by tokens, by mentions and by ROUGE."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio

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

_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+", re.MULTILINE)
_LEAD_IN = re.compile(r"(?i)^\W*(?:answer|list|(?:the|here)\b[^:;\n]*\b(?:are|is)\b[^:;\n]*)\**:\** +")


def exact_match(reply: str, references: Sequence[str]) -> float:
    """Score 1 if the reply is a reference, but for surrounding spaces. An empty reply scores 0."""
    return float(bool(reply.strip()) and reply.strip() in map(str.strip, references))


def normalised_match(reply: str, references: Sequence[str], normaliser: Normaliser = "clinical") -> float:
    """Score 1 if the normalised reply is a normalised reference. With `helm`, this is quasi-exact match."""
    normalise = _NORMALISERS[normaliser]
    normal = normalise(reply)
    # HELM lets two texts match by both vanishing, as `A` and `the` do.
    if not reply.strip() or (not normal and normaliser != "helm"):
        return exact_match(reply, references)
    return float(normal in map(normalise, references))


def token_f1(reply: str, references: Sequence[str], normaliser: Normaliser = "clinical") -> float:
    """Score the F1 of the reply's words. They are taken as a set, so repeating one gains nothing."""
    normalise = _NORMALISERS[normaliser]
    given = set(normalise(reply).split())
    wanted = (set(normalise(reference).split()) for reference in references)
    return max((_f1(len(given & gold), len(given), len(gold)) for gold in wanted), default=0.0)


def _f1(matched: int, predicted: int, gold: int) -> float:
    return 2 * matched / (predicted + gold) if matched else 0.0


def _helm(text: str) -> str:
    """Normalise as HELM does, which takes 1.5 mg for 15 mg, HIV+ for HIV-, and hepatitis A for hepatitis."""
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split())


def _clinical(text: str) -> str:
    """Drop case, articles and idle punctuation. Keep decimals, signs, comparisons and the letter A."""
    text = unicodedata.normalize("NFC", text).lower().translate(_PLAIN)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    tokens = [token for token in _TOKEN.findall(text) if token not in ("the", "an")]
    if len(tokens) > 1 and tokens[0] == "a" and not _AFTER_LETTER_A.fullmatch(tokens[1]):
        del tokens[0]
    return " ".join(tokens)


_NORMALISERS: Mapping[Normaliser, Callable[[str], str]] = {"clinical": _clinical, "helm": _helm}


class Counts(NamedTuple):
    """How many distinct mentions are in both a reply and its references, in the reply, and in them."""

    matched: int
    predicted: int
    gold: int


def mention_counts(reply: str, references: Sequence[str], normaliser: Normaliser = "clinical") -> Counts:
    """Count the distinct mentions of an extraction. A reply gives their words, not their offsets."""
    normalise = _NORMALISERS[normaliser]
    given, gold = ({normalise(text) for text in texts} - {""} for texts in (_entries(reply), references))
    return Counts(len(given & gold), len(given), len(gold))


def _entries(reply: str) -> list[str]:
    """The entries between semicolons or on lines of their own. `none` is the empty list."""
    entries = [entry.strip() for entry in re.split(r"[;\n]", _BULLET.sub("", _LEAD_IN.sub("", reply)))]
    return [
        entry for entry in entries if entry.lower().strip(". ") not in ("", "none") and not _leads_in(entry)
    ]


def _leads_in(entry: str) -> bool:
    """Whether a line only introduces the list, as "Here are the drugs:" does."""
    return entry.rstrip("*").endswith(":")


def span_f1(matched: ArrayLike, predicted: ArrayLike, gold: ArrayLike, bootstrap: Bootstrap) -> Draws:
    """Pool the rows' counts of mentions into one F1, which is undefined if there is no mention at all."""
    return as_draws(ratio(*bootstrap.sums(np.multiply(matched, 2), np.add(predicted, gold))))


class Rouge(NamedTuple):
    """ROUGE F1 scores with stemming, as the rouge-score package computes them."""

    rouge_1: float
    rouge_2: float
    rouge_l: float


def rouge(reply: str, references: Sequence[str]) -> Rouge:
    """Score a summary, taking each score against the reference that suits it best."""
    given = _stems(reply)
    scores = [
        (_ngram_f1(given, gold, 1), _ngram_f1(given, gold, 2), _subsequence_f1(given, gold))
        for gold in map(_stems, references)
    ]
    return Rouge(*map(max, zip(*scores, strict=True))) if scores else Rouge(0.0, 0.0, 0.0)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(maxsize=1 << 16)(PorterStemmer().stem)


def _stems(text: str) -> list[str]:
    return [_stemmer()(word) if len(word) > 3 else word for word in re.findall("[a-z0-9]+", text.lower())]


def _ngram_f1(given: list[str], gold: list[str], n: int) -> float:
    ours, theirs = (Counter(zip(*(words[at:] for at in range(n)), strict=False)) for words in (given, gold))
    return _f1((ours & theirs).total(), ours.total(), theirs.total())


def _subsequence_f1(given: list[str], gold: list[str]) -> float:
    """F1 of the longest common subsequence. A row of the usual table is held in one integer's bits."""
    places: dict[str, int] = {}
    for at, word in enumerate(gold):
        places[word] = places.get(word, 0) | 1 << at
    row = full = (1 << len(gold)) - 1
    for word in given:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & full
    return _f1(len(gold) - row.bit_count(), len(given), len(gold))
