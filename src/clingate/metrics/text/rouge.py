"""ROUGE F1 with stemming, as the rouge-score package computes it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from clingate.metrics.text.matching import f1


class Rouge(NamedTuple):
    rouge_1: float
    rouge_2: float
    rouge_l: float


def rouge(reply: str, references: Sequence[str]) -> Rouge:
    """Each score against the reference that suits it best."""
    given = _words(reply)
    scores = [
        (_overlap(given, gold, 1), _overlap(given, gold, 2), f1(_common(given, gold), len(given), len(gold)))
        for gold in map(_words, references)
    ]
    return Rouge(*map(max, zip(*scores, strict=True))) if scores else Rouge(0.0, 0.0, 0.0)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(maxsize=1 << 16)(PorterStemmer().stem)


def _words(text: str) -> list[str]:
    return [_stemmer()(word) if len(word) > 3 else word for word in re.findall("[a-z0-9]+", text.lower())]


def _overlap(given: list[str], gold: list[str], size: int) -> float:
    ours, theirs = (
        Counter(zip(*(words[at:] for at in range(size)), strict=False)) for words in (given, gold)
    )
    return f1((ours & theirs).total(), ours.total(), theirs.total())


def _common(given: list[str], gold: list[str]) -> int:
    """The length of the longest common subsequence, with a row of the usual table in one integer's bits."""
    places: dict[str, int] = {}
    for at, word in enumerate(gold):
        places[word] = places.get(word, 0) | 1 << at
    row = full = (1 << len(gold)) - 1
    for word in given:
        matched = row & places.get(word, 0)
        row = ((row + matched) | (row - matched)) & full
    return len(gold) - row.bit_count()
