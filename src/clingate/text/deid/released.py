"""Working out, from the redacted or surrogate text that a tool releases, which parts of a note are gone.

The note's ordinary words are lined up with the released ones. What stands between two of them took the place
of any identifiers there, so a word is judged by where it is as well as by what it is.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from clingate.text.datasets.notes import UNTYPED
from clingate.text.deid.alignment import Word, anchors, words_of
from clingate.text.deid.remains import TITLES, Identifier, Stretch
from clingate.text.items import Span

# A stand-in for n words has at most 2 n and this many more. Anything longer is other text.
_LONGER_BY = 4
# A UUID, or hexadecimal digits that are too many or too mixed to be a date such as 03feb1951.
_HASH = re.compile(
    r"(?i)(?<![a-z\d])(?:[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}|(?=\d*[a-f])[a-f\d]{16,}"
    r"|(?=(?:\d+[a-f]+){2}|(?:[a-f]+\d+){2})[a-f\d]{8,})(?![a-z\d])"
)
_BASE64, _MIXED = re.compile(r"[A-Za-z\d+/]{16,}"), 0.45


class _Gap(NamedTuple):
    """The positions of the note's words between two that were kept, and what was released in their place.

    It is a `stand_in` if it is about as long as the identifiers that it replaces, and replaces little else.
    """

    positions: range
    released: Stretch
    stand_in: bool


def gone_from(note: str, gold: Sequence[Span], released: str) -> list[Span]:
    """Give the spans of a note that a released text no longer shows, as if a detector had masked them."""
    released = _ungarbled(released) if _ungarbled(note) == note else released
    everywhere = Stretch("", [word.text for word in words_of(released)])
    released = _without_hashes(released, note)
    before, after = words_of(note), words_of(released)
    starts, ends = [word.start for word in before], [word.end for word in before]
    covered = [range(bisect_right(ends, span.start), bisect_left(starts, span.end)) for span in gold]
    marked = {at for positions in covered for at in positions}
    ordinary = [at for at in range(len(before)) if at not in marked]
    kept = dict(anchors([word.text for word in before], ordinary, [word.text for word in after]))
    gaps = list(_gaps(before, after, released, kept, marked))

    lost = [before[at] for at in ordinary if at not in kept]
    spare = Counter(word for gap in gaps for word in gap.released.words)
    # An ordinary word that was only moved is kept, and is no sign of an identifier that is spelled like it.
    moved = {text for text, count in Counter(word.text for word in lost).items() if spare[text] <= count}
    gone = []
    for word in lost:
        spare[word.text] -= 1
        if spare[word.text] < 0:
            gone.append(Span(word.start, word.end, UNTYPED))

    other_text = _together([gap for gap in gaps if not gap.stand_in], moved)
    # A tool that writes tags invents no names, though it may number its tags.
    beside_tags = _together([gap for gap in gaps if gap.stand_in and "" in gap.released.words], moved)
    titled = {
        word.text
        for at, (title, word) in enumerate(pairwise(before), 1)
        if at in kept and title.text in TITLES and note[word.start].isupper()
    }
    gap_at = {at: gap.released for gap in gaps for at in gap.positions}
    identifiers = [
        Identifier.of(note, span, "".join(before[at].text for at in positions))
        for span, positions in zip(gold, covered, strict=True)
    ]
    kind_at = {at: one.kind for one, positions in zip(identifiers, covered, strict=True) for at in positions}
    # A surrogate is of the kind that it replaces, so a date where a name stood is not there by chance.
    out_of_place = {
        kind: _together([gap for gap in gaps if kind not in map(kind_at.get, gap.positions)], moved)
        for kind in ("date", "location")
    }

    def left_of(identifier: Identifier, positions: range) -> Iterator[Word]:
        if not positions or (identifier.is_unique and everywhere.has(identifier.whole)):
            yield from identifier.parts
            return
        yield from identifier.left_in(gap_at[positions[0]])
        yield from identifier.left_in(other_text)
        if identifier.kind in out_of_place and identifier.is_whole_in(out_of_place[identifier.kind]):
            yield from identifier.parts
        if identifier.kind == "name":
            yield from identifier.words_left(beside_tags)
            yield from (word for word in identifier.telling_words if word.text in titled)

    def value(identifier: Identifier, part: Word) -> tuple[str, str]:
        return "" if identifier.kind == "name" else identifier.whole, part.text

    # What shows in one place is not hidden by being masked in another.
    pairs = zip(identifiers, covered, strict=True)
    left = {value(identifier, part) for identifier, at in pairs for part in left_of(identifier, at)}
    hidden = bytearray(len(note))
    for start, end, _ in gold:
        hidden[start:end] = b"\1" * (end - start)
    for identifier in identifiers:
        for part in (part for part in identifier.parts if value(identifier, part) in left):
            hidden[part.start : part.end] = bytes(part.end - part.start)
    return sorted([*gone, *_runs(hidden)])


def _without_hashes(released: str, note: str) -> str:
    """Put a mask in the place of each hash that the tool made, as its pieces would match ages by chance."""
    known = note.casefold()

    def masked(found: re.Match[str]) -> str:
        text = found[0]
        # In base64, the case changes or a digit comes at most places. In names and numbers, at few.
        is_random = found.re is _HASH or len(re.findall(r"[a-z]+|[A-Z]+|\d+", text)) > _MIXED * len(text)
        return "xxxx" if is_random and text.casefold() not in known else text

    return _HASH.sub(masked, _BASE64.sub(masked, released))


def _ungarbled(text: str) -> str:
    """Undo the reading of UTF-8 as a Western code page, which alters a name and does not hide it."""
    for encoding in ("cp1252", "latin-1"):
        with suppress(UnicodeError):
            return text.encode(encoding).decode()
    return text


def _gaps(
    before: Sequence[Word], after: Sequence[Word], released: str, kept: dict[int, int], marked: set[int]
) -> Iterator[_Gap]:
    for (last_at, last_to), (at, to) in pairwise([(-1, -1), *kept.items(), (len(before), len(after))]):
        positions, words = range(last_at + 1, at), [word.text for word in after[last_to + 1 : to]]
        if not positions and not words:
            continue
        start, end = after[last_to].end if last_to >= 0 else 0, after[to].start if to < len(after) else None
        stretch = Stretch.of(released[start:end], words, [before[place].text for place in positions])
        replaced = len(marked.intersection(positions))
        is_short = max(len(words), len(positions)) <= 2 * replaced + _LONGER_BY
        yield _Gap(positions, stretch, bool(replaced) and is_short)


def _together(gaps: Sequence[_Gap], moved: set[str]) -> Stretch:
    words = ["" if word in moved else word for gap in gaps for word in (*gap.released.words, "")]
    return Stretch(" | ".join(gap.released.text for gap in gaps), words)


def _runs(mask: bytearray) -> Iterator[Span]:
    return (Span(*run.span(), UNTYPED) for run in re.finditer(b"\1+", mask))
