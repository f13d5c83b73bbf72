"""Changes of order, among those sections, sentences and options whose order carries no meaning."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from clingate.perturb.text.layout import sentence_gaps
from clingate.perturb.text.lexicon import any_of
from clingate.perturb.text.protection import Guarded
from clingate.perturb.text.rewrite import Edit

Span = tuple[int, int]

_REFERS_BACK = any_of(
    "this that these those it its they their them such both each either neither former latter other others "
    "another same however but and so or thus therefore hence also too instead otherwise nevertheless "
    "furthermore moreover additionally because yes yeah no(?=_?,) results? findings"
)
# A sentence with one of these marks a point in the story, or brings in someone else.
_FIXED = any_of(
    "then later after afterwards? subsequent(?:ly)? next following now again repeat(?:ed)? finally "
    "initial(?:ly)? first second meanwhile since until before previously earlier prior when while today "
    "yesterday ago upon arrival admitted admission discharged? given administered started begun treated "
    "treatment performed underwent undergoes received? receives prescribed placed transferred taken returns? "
    "returned improved? improves resolved? develops developed becomes became postoperative(?:ly)? follow-up "
    "on_day above below mother father sister brother wife husband son daughter parents? friend partner baby "
    "infant child if"
)
_LEANING = re.compile(rf"\W*(?:the )?(?:{_REFERS_BACK})\b", re.IGNORECASE)
_ANCHORED = re.compile(rf"\b(?:{_FIXED}|this|these|it|they|also|however)\b", re.IGNORECASE)
_HEADED = re.compile(
    r"(?!Doctor|Patient|Guest|Nurse|Speaker|[QA]:|Question|Answer)([A-Z][A-Za-z /+-]{0,30}): +\S"
)
_CROSS_REFERENCE = re.compile(
    r"\b(?:above|below|aforementioned|previous|options?|choices?"
    r"|(?:all|none|both|any|neither|either)(?: of| the| are|\W*$))"
    r"|\b[a-e]\)?\s*(?:,|&|\+|and|or)\s*\(?[a-e]\b|^\W*[a-e]{1,4}\W*$",
    re.IGNORECASE,
)


def reorder(guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
    """Neighbouring headed lines trade places, and so do neighbouring sentences that stand alone."""
    text = guarded.text
    lines = [line.span() for line in re.finditer(r"[^\r\n]+", text)]
    moved = [edit for run in _headed_runs(guarded, lines) for edit in _shuffled(text, run, chance)]
    yield from moved
    gaps, taken = sentence_gaps(guarded), {edit.start for edit in moved}
    for start, end in lines:
        if start not in taken:
            bounds = [start, *(edge for gap in gaps if start < gap[0] < end for edge in gap), end]
            for run in _free_runs(text, list(zip(bounds[::2], bounds[1::2], strict=True))):
                yield from _shuffled(text, run, chance)


def reorder_options(options: tuple[str, ...], chance: random.Random) -> tuple[str, ...]:
    """Options that speak of one another, as `all of the above` does, stay as they are."""
    if any(map(_CROSS_REFERENCE.search, options)):
        return options
    return tuple(options[at] for at in _another_order(len(options), chance))


def _another_order(count: int, chance: random.Random) -> list[int]:
    order = list(range(count))
    while count > 1 and order == sorted(order):
        chance.shuffle(order)
    return order


def _shuffled(text: str, run: Sequence[Span], chance: random.Random) -> Iterator[Edit]:
    for slot, source in zip(run, (run[at] for at in _another_order(len(run), chance)), strict=True):
        if slot != source:
            yield Edit(*slot, text[slice(*source)], origin=source[0])


def _runs(spans: Sequence[Span], movable: Sequence[bool]) -> list[list[Span]]:
    grouped = groupby(zip(spans, movable, strict=True), key=lambda pair: pair[1])
    return [[span for span, _ in run] for can_move, run in grouped if can_move]


def _headed_runs(guarded: Guarded, lines: Sequence[Span]) -> list[list[Span]]:
    """A heading that recurs is a speaker or a series. A line that runs on is not a whole section."""
    text = guarded.text
    headings = [found[1] if (found := _HEADED.match(text, *line)) else None for line in lines]
    movable = [
        heading is not None
        and headings.count(heading) == 1
        and not _ANCHORED.search(heading)
        and (at + 1 == len(lines) or headings[at + 1] is not None)
        and guarded.is_free(lines[at][0], lines[at][0])
        and guarded.is_free(lines[at][1], lines[at][1])
        for at, heading in enumerate(headings)
    ]
    return _runs(lines, movable)


def _free_runs(text: str, sentences: Sequence[Span]) -> list[list[Span]]:
    """A line's first sentence stays, and so does one that the next leans on."""
    leaning = [_LEANING.match(text, *sentence) is not None for sentence in sentences] + [False]
    movable = [
        at > 0
        and text[end - 1] == "."
        and not (leaning[at] or leaning[at + 1] or _ANCHORED.search(text, start, end))
        for at, (start, end) in enumerate(sentences)
    ]
    return _runs(sentences, movable)
