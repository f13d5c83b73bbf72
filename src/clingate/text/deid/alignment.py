"""Lining up the words of a note with those of the text that a de-identifier released for it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# Thai, Lao, Japanese and Chinese have no spaces, so each of their characters is a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_RUN = re.compile(r"\d+|[^\W\d_]+")
_ROWS_AT_ONCE = 1024


class Word(NamedTuple):
    """A run of letters or of digits, without case or accents, and its place in its text."""

    text: str
    start: int
    end: int


def words_of(text: str, offset: int = 0, *, whole_runs: bool = False) -> list[Word]:
    """Split a text into words. With `whole_runs`, scripts without spaces are not split by character."""
    places = (match.span() for match in (_RUN if whole_runs else _WORD).finditer(marks_as_letters(text)))
    words = (Word(_plain(text[start:end]), offset + start, offset + end) for start, end in places)
    return [word for word in words if word.text]


def marks_as_letters(text: str) -> str:
    """Replace combining marks by letters, since to `re` an accent or a Hindi vowel sign ends a word."""
    if text.isascii():
        return text
    return text.translate({ord(sign): "a" for sign in set(text) if unicodedata.category(sign)[0] == "M"})


@lru_cache(maxsize=2**16)
def _plain(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))


def anchors(before: Sequence[str], ordinary: Sequence[int], after: Sequence[str]) -> list[tuple[int, int]]:
    """Pair as many of the `ordinary` positions of `before` as can be, in order, with equal words of `after`.

    Of equal words, each takes the one nearest to where an unchanged text would have it.
    """
    pairs = [(ordinary[at], to) for at, to in common_subsequence([before[at] for at in ordinary], after)]
    seated = [(-1, -1)]
    for at, latest in pairs:
        last_at, last_to = seated[-1]
        equal = (to for to in range(last_to + 1, latest + 1) if after[to] == before[at])
        seated.append((at, min((abs(to - last_to - at + last_at), to) for to in equal)[1]))
    return seated[1:]


def common_subsequence(first: Sequence[str], second: Sequence[str]) -> list[tuple[int, int]]:
    """Give the positions of a longest common subsequence, by the bit-parallel method.

    difflib matches the longest block first, which pairs the wrong copies in a note that repeats itself.
    """
    places, full = defaultdict[str, int](int), (1 << len(second)) - 1
    for at, word in enumerate(second):
        places[word] |= 1 << at

    def rows_from(start: int, row: int) -> list[int]:
        """In each row, a bit is 0 where that word of `second` makes the subsequence longer."""
        rows = [row]
        for word in first[start : start + _ROWS_AT_ONCE]:
            hits = rows[-1] & places[word]
            rows.append(((rows[-1] + hits) | (rows[-1] - hits)) & full)
        return rows

    # Only one row of each block is kept, so that a very long note fits in memory.
    starts, openings = range(0, len(first), _ROWS_AT_ONCE), [full]
    for start in starts[:-1]:
        openings.append(rows_from(start, openings[-1])[-1])
    pairs, at, to = [], len(first), len(second)
    for start in reversed(starts):
        rows = rows_from(start, openings.pop())
        while at > start and to:
            if first[at - 1] == second[to - 1]:
                at, to = at - 1, to - 1
                pairs.append((at, to))
            elif rows[at - start] >> (to - 1) & 1:
                to -= 1
            else:
                at -= 1
    return pairs[::-1]
