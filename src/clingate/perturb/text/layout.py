"""Changes of format: the same words, spaced and broken into lines another way."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator

from clingate.perturb.text.protection import Guarded
from clingate.perturb.text.rewrite import Edit

_WRAP_COLUMNS = 50
# The second form is that of transcripts, which set punctuation apart and have no capitals.
_SENTENCE_GAP = re.compile(r"(?<=[.?!]) +(?=[A-Z])|(?<= [.?!]) (?=[a-z])")
_NOT_AN_END = re.compile(r"(?:\b(?:[A-Za-z]|Dr|Mrs?|Ms|St|vs|No|Fig|al|approx)|(?:^|[.:\n] ?)\d\d?)\.$")


def sentence_gaps(guarded: Guarded) -> list[tuple[int, int]]:
    """The spaces between the sentences of each line."""
    text = guarded.text
    return [
        gap.span()
        for gap in _SENTENCE_GAP.finditer(text)
        if not _NOT_AN_END.search(text, max(gap.start() - 7, 0), gap.start()) and guarded.is_free(*gap.span())
    ]


def reformat(guarded: Guarded, chance: random.Random) -> list[Edit]:
    """One layout, drawn from those that would change this text."""
    layouts = [_sentence_lines, _bullets, _wrapped, _one_line, _uneven_spaces]
    chance.shuffle(layouts)
    for layout in layouts:
        if edits := [edit for edit in layout(guarded, chance) if guarded.is_free(edit.start, edit.end)]:
            return edits
    return []


def _sentence_lines(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    return (Edit(start, end, "\n") for start, end in sentence_gaps(guarded))


def _bullets(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    # A dash before a number would read as a minus sign.
    return (Edit(start, end, "\n* ") for start, end in sentence_gaps(guarded))


def _wrapped(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    line_start = 0
    for gap in re.finditer(r"\s+", guarded.text):
        if "\n" in gap[0]:
            line_start = gap.end()
        elif gap.start() - line_start >= _WRAP_COLUMNS and guarded.is_free(*gap.span()):
            line_start = gap.end()
            yield Edit(gap.start(), gap.end(), "\n")


def _one_line(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    # The bar keeps the rows of a table apart.
    return (
        Edit(gap.start(), gap.end(), " | ") for gap in re.finditer(r"\s+", guarded.text) if "\n" in gap[0]
    )


def _uneven_spaces(guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
    for gap in re.finditer(r"(?<=\S) (?=\S)", guarded.text):
        if (width := chance.randint(1, 3)) > 1:
            yield Edit(gap.start(), gap.end(), " " * width)
