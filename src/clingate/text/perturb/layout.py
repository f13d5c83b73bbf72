"""Changes of format, and of order where it carries no meaning, that leave the words alone."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from clingate.text.perturb.rewrite import Edit, Guarded, any_of

_WRAP_COLUMNS = 50
# The second form is that of transcripts, which set punctuation apart and have no capitals.
_SENTENCE_GAP = re.compile(r"(?<=[.?!]) +(?=[A-Z])|(?<= [.?!]) (?=[a-z])")
_NOT_AN_END = re.compile(r"(?:\b(?:[A-Za-z]|Dr|Mrs?|Ms|St|vs|No|Fig|al|approx)|(?:^|[.:\n] ?)\d\d?)\.$")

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


def reformat(guarded: Guarded, rng: random.Random) -> list[Edit]:
    """Space the text and break its lines in another layout, drawn from those that would change it."""
    layouts = [_sentence_lines, _bullets, _wrapped, _one_line, _uneven_spaces]
    rng.shuffle(layouts)
    for layout in layouts:
        if edits := [edit for edit in layout(guarded, rng) if guarded.is_free(edit.start, edit.end)]:
            return edits
    return []


def _sentence_gaps(guarded: Guarded) -> list[Span]:
    """The spaces between the sentences of each line."""
    text = guarded.text
    return [
        gap.span()
        for gap in _SENTENCE_GAP.finditer(text)
        if not _NOT_AN_END.search(text, max(gap.start() - 7, 0), gap.start()) and guarded.is_free(*gap.span())
    ]


def _sentence_lines(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    return (Edit(start, end, "\n") for start, end in _sentence_gaps(guarded))


def _bullets(guarded: Guarded, _: random.Random) -> Iterator[Edit]:
    # A dash before a number would read as a minus sign.
    return (Edit(start, end, "\n* ") for start, end in _sentence_gaps(guarded))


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
    return (Edit(*gap.span(), " | ") for gap in re.finditer(r"\s+", guarded.text) if "\n" in gap[0])


def _uneven_spaces(guarded: Guarded, rng: random.Random) -> Iterator[Edit]:
    for gap in re.finditer(r"(?<=\S) (?=\S)", guarded.text):
        if (width := rng.randint(1, 3)) > 1:
            yield Edit(gap.start(), gap.end(), " " * width)


def reorder(guarded: Guarded, rng: random.Random) -> Iterator[Edit]:
    """Shuffle neighbouring headed lines, and neighbouring sentences that stand alone."""
    text = guarded.text
    lines = [line.span() for line in re.finditer(r"[^\r\n]+", text)]
    moved = [edit for run in _headed_runs(guarded, lines) for edit in _shuffled(text, run, rng)]
    yield from moved
    gaps, taken = _sentence_gaps(guarded), {edit.start for edit in moved}
    for start, end in lines:
        if start not in taken:
            bounds = [start, *(edge for gap in gaps if start < gap[0] < end for edge in gap), end]
            for run in _free_runs(text, list(zip(bounds[::2], bounds[1::2], strict=True))):
                yield from _shuffled(text, run, rng)


def reorder_options(options: tuple[str, ...], rng: random.Random) -> tuple[str, ...]:
    """Put the options in another order, unless one refers to the others."""
    if any(map(_CROSS_REFERENCE.search, options)):
        return options
    return tuple(options[at] for at in _another_order(len(options), rng))


def _another_order(count: int, rng: random.Random) -> list[int]:
    order = list(range(count))
    while count > 1 and order == sorted(order):
        rng.shuffle(order)
    return order


def _shuffled(text: str, run: Sequence[Span], rng: random.Random) -> Iterator[Edit]:
    for slot, source in zip(run, (run[at] for at in _another_order(len(run), rng)), strict=True):
        if slot != source:
            yield Edit(*slot, text[slice(*source)], origin=source[0])


def _runs(spans: Sequence[Span], movable: Sequence[bool]) -> list[list[Span]]:
    grouped = groupby(zip(spans, movable, strict=True), key=lambda pair: pair[1])
    return [[span for span, _ in run] for can_move, run in grouped if can_move]


def _headed_runs(guarded: Guarded, lines: Sequence[Span]) -> list[list[Span]]:
    """A heading that recurs is a speaker or a series. A line that runs on is not a whole section."""
    text = guarded.text
    headings = [match[1] if (match := _HEADED.match(text, *line)) else None for line in lines]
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
