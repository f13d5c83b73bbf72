"""The parts of a text that no perturbation may touch: doses and other quantities, drugs and negations."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from clingate.perturb.text.protected_words import (
    DOSING,
    DRUG_ENDINGS,
    DRUG_PHRASES,
    DRUGS,
    NEGATING_PHRASES,
    NEGATIONS,
    NUMBER_WORDS,
    UNITS,
)

WORD = re.compile(r"\w+(?:['\u2019]\w+)*")
_NUMBER = rf"\d|\b(?:{NUMBER_WORDS})\b"
_UNIT = rf"(?:{'|'.join(sorted(UNITS))})\b"
_PHRASES = re.compile(
    rf"(?:{_NUMBER})(?:[\d.,/%-]*\d)?(?:[ -]{_UNIT}|\s*[^\W\d]*/\w+)*"
    rf"|\b(?:{DRUG_PHRASES}|{NEGATING_PHRASES})\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 16)
def is_protected(word: str) -> bool:
    lower = word.lower().replace("\u2019", "'")
    return (
        lower in NEGATIONS
        or lower in DOSING
        or lower in DRUGS
        or (lower != "examine" and lower.endswith(DRUG_ENDINGS))
        or lower.endswith("n't")
        or any(map(str.isdigit, word))
    )


class Guarded:
    """A text, with the spans that the caller wants kept besides the protected ones."""

    def __init__(self, text: str, keep: Iterable[tuple[int, int]] = ()) -> None:
        self.text, self._keep = text, tuple(keep)

    def keeping(self, spans: Iterable[tuple[int, int]]) -> Guarded:
        return Guarded(self.text, (*self._keep, *spans))

    def is_free(self, start: int, end: int) -> bool:
        """Whether these characters may be replaced; or, for none, whether text may be put in there."""
        if start == end:
            return not 0 < start < len(self.text) or 0 in self._kept[start - 1 : end + 1]
        return 1 not in self._kept[start:end]

    @cached_property
    def words(self) -> list[re.Match[str]]:
        return list(WORD.finditer(self.text))

    @cached_property
    def _kept(self) -> bytearray:
        kept = bytearray(len(self.text))
        words = (word.span() for word in self.words if is_protected(word[0]))
        for start, end in (*self._keep, *words, *(phrase.span() for phrase in _PHRASES.finditer(self.text))):
            kept[start:end] = b"\1" * len(kept[start:end])
        return kept
