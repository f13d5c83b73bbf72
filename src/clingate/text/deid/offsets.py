"""Making sure that spans lie where their author meant, in whatever unit the offsets were counted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import count_text
from clingate.core.errors import InputError
from clingate.text.datasets.notes import folded
from clingate.text.deid.entries import Entry
from clingate.text.deid.tags import entities
from clingate.text.items import Span

_RULE = "Offsets count characters from 0, line ends included, and `end` is excluded"
_UTF16 = "UTF-16 units"
Codes = NDArray[np.uint32]
# Unit -> a pattern for the texts in which it differs from a character, and the size of each character in it.
_UNITS: dict[str, tuple[str, Callable[[Codes], NDArray[np.integer]]]] = {
    _UTF16: ("[\U00010000-\U0010ffff]", lambda codes: np.where(codes > 0xFFFF, 2, 1)),
    "UTF-8 bytes": (r"[^\x00-\x7f]", lambda codes: 1 + np.digitize(codes, (0x80, 0x800, 0x10000))),
    "characters with CRLF as one": (
        "\r\n",
        lambda codes: np.where((codes == 13) & (np.append(codes[1:], 0) == 10), 0, 1),
    ),
}


def in_characters(entries: Sequence[Entry], what: str, *, restricted: bool) -> tuple[list[Entry], list[str]]:
    """Give entries with checked offsets in characters, and warnings for the report.

    One unit holds for all of a tool's output. It is told from the notes where units differ, by the spans'
    quotes and the edges of words, and never by the gold spans, which would favour the tool.
    """
    remarks = []
    # One ragged edge is no evidence: a number may be written against its label.
    best, gain = dict[int, Entry](), (0, 1)
    for unit, (pattern, sizes) in _UNITS.items():
        recounted = {
            at: _recounted(entry, sizes)
            for at, entry in enumerate(entries)
            if entry.spans and not entry.derived and re.search(pattern, entry.text or "")
        }
        moved = {at: entry for at, entry in recounted.items() if entry.spans != entries[at].spans}
        before, after = _misfits([entries[at] for at in moved]), _misfits([*moved.values()])
        saved = (before[0] - after[0], before[1] - after[1])
        if saved > gain and (2 * after[0], 2 * after[1]) <= before:
            best, gain = moved, saved
            remarks = [warning(f"the offsets of the {what} fit the text as {unit}, and were read so.")]
        elif unit == _UTF16 and moved and saved >= (0, 0):
            remarks = [warning(f"the offsets of the {what} may be in {unit}, but were read as characters.")]
    entries = [best.get(at, entry) for at, entry in enumerate(entries)]
    return entries, [*remarks, *_warnings(entries, what, restricted=restricted)]


def _recounted(entry: Entry, sizes: Callable[[Codes], NDArray[np.integer]]) -> Entry:
    """Read offsets in another unit. One that falls inside a character is put outside the note."""
    codes = np.frombuffer((entry.text or "").encode("utf-32-le"), dtype=np.uint32)
    starts = np.concatenate([[0], np.cumsum(sizes(codes))])

    def moved(span: Span) -> Span:
        start, end = np.searchsorted(starts, (span.start, span.end)).tolist()
        fits = max(start, end) < len(starts) and (starts[start], starts[end]) == (span.start, span.end)
        return Span(start, end if fits else len(starts), span.type)

    quotes = tuple((tuple(map(moved, fragments)), quote) for fragments, quote in entry.quotes)
    return replace(entry, spans=tuple(map(moved, entry.spans)), quotes=quotes)


def _misfits(entries: Sequence[Entry]) -> tuple[int, int]:
    """Count spans that are outside the note or off their quote; and edges that are not those of a word."""
    wrong = ragged = 0
    for entry in entries:
        text = entry.text or ""
        wrong += _misquotes(entry) + sum(not start < end <= len(text) for start, end, _ in entry.spans)
        # A tagger's pieces of a word have ragged edges in any unit.
        for start, end, _ in entities(text, entry.spans):
            ragged += sum(not text[at : at + 1].isalnum() for at in (start, end - 1))
            ragged += _is_in_word(text, start) + _is_in_word(text, end)
    return wrong, ragged


def _is_in_word(text: str, edge: int) -> bool:
    """Say whether an offset cuts a word, in the scripts that put spaces between words."""
    pair = text[edge - 1 : edge + 1]
    return len(pair) == 2 and pair.isalnum() and max(pair) < "\u0e00"


def _warnings(entries: Sequence[Entry], what: str, *, restricted: bool) -> list[str]:
    """Refuse spans that are out of place, or give warnings for the report.

    Shifted offsets give a wrong score and no other sign. A few misquotes are slips, and many are refused.
    """
    slips, worst = 0, (0, "")
    for entry in entries:
        for number, span in enumerate(entry.spans, start=1):
            if not span.start < span.end <= len(entry.text or ""):
                raise InputError(f"{entry.place}: span {number} is empty or outside the note. {_RULE}.")
        off = _misquotes(entry)
        if off > max(len(entry.quotes) / 2, 2):
            raise InputError(f"{entry.place}: most spans do not lie on the text that they quote. {_RULE}.")
        slips, worst = slips + off, max(worst, (off, entry.place))
    if 10 * slips > max(sum(len(entry.quotes) for entry in entries), 10):
        raise InputError(f"{worst[1]}: spans do not lie on the text that they quote. {_RULE}.")
    warnings: list[str] = []
    if slips:
        some = f"{count_text(slips, restricted=restricted)} of the {what}"
        warnings.append(warning(f"{some} quote other text than their offsets give. The offsets were used."))
    if _cut_words(entries):
        warnings.append(warning(f"many {what} begin or end inside a word. {_RULE}."))
    return warnings


def _misquotes(entry: Entry) -> int:
    """Count spans that differ from their quote. A part will not do: a span one place off holds one."""
    text = entry.text or ""
    return sum(
        _bare("".join(text[start:end] for start, end, _ in fragments)) != _bare(quoted)
        for fragments, quoted in entry.quotes
    )


def _bare(text: str) -> str:
    return "".join(folded(text).split())


def _cut_words(entries: Sequence[Entry]) -> bool:
    """Say whether many spans cut a word, the only sign of shifted offsets where spans quote no text."""
    cuts = [
        _is_in_word(entry.text or "", edge)
        for entry in entries
        for span in entities(entry.text or "", entry.spans)
        for edge in (span.start, span.end)
    ]
    return 10 * sum(cuts) > len(cuts)
