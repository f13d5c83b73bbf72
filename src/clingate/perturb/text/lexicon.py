"""Replacing listed words and phrases, keeping the capital letter and the article right."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from clingate.perturb.text.rewrite import Edit

if TYPE_CHECKING:
    from clingate.perturb.text.protection import Guarded

_FIRST_WORD = re.compile(r"(?:\(\?<[!=][^)]*\))*([A-Za-z']+)")
_ARTICLE = re.compile(r"(?<![\w-])(?:an?|An|(?<![a-z,] )A) $")
_VOWEL_SOUND = re.compile(r"(?!u[rs][aeiu]|uni|eu|one)[aeiou]", re.IGNORECASE)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(text: str) -> str:
    """A pattern for any of the patterns between the spaces. An underscore stands for a space."""
    return "|".join(text.split()).replace("_", " ")


class Lexicon:
    """Each key is a pattern that starts with a whole word, after any look-behinds; the first that fits wins.

    A value is one or more replacements, between bars. A key in lower case fits its capitalised form
    too, and any other fits only as written. Nothing inside a hyphenated word is replaced.
    """

    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = entries

    def edits(self, guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
        text, done = guarded.text, 0
        for word in guarded.words:
            if word.start() < done:
                continue
            for pattern, replacements in self._by_first_word.get(word[0], ()):
                if (found := pattern.match(text, word.start())) and guarded.is_free(*found.span()):
                    yield from _replace(guarded, found, chance.choice(replacements), done)
                    done = found.end()
                    break

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[re.Pattern[str], list[str]]]]:
        index = defaultdict(list)
        for key, value in self._entries.items():
            first = _FIRST_WORD.match(key)
            assert first, key
            before, word, after = key[: first.start(1)], first[1], key[first.end(1) :]
            for form in dict.fromkeys([word, word.capitalize() if word.islower() else word]):
                pattern = re.compile(rf"(?<![-/]){before}{form}{after}(?![\w/]|-\w|['\u2019]\w)")
                index[form].append((pattern, value.split("|")))
        return dict(index)


def _replace(guarded: Guarded, found: re.Match[str], new: str, earliest: int) -> Iterator[Edit]:
    old, before = found[0], guarded.text[max(found.start() - 8, 0) : found.start()]
    starts_sentence = not before.strip() or before.endswith((". ", "? ", "\n"))
    is_acronym = old[:2].isalpha() and (old[:2].isupper() or len(old) == 2)
    if old[0].isupper() and (starts_sentence or not is_acronym):
        new = new[0].upper() + new[1:]
    if article := _ARTICLE.search(before):
        fitting = article[0][0] + ("n" if _VOWEL_SOUND.match(new) else "")
        start = found.start() - len(article[0])
        if fitting != article[0].strip() and start >= earliest and guarded.is_free(start, found.start()):
            yield Edit(start, found.start() - 1, fitting)
    yield Edit(found.start(), found.end(), new)
