"""A text with edits, which can say what changed and where each of its parts went."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_LONGEST_WORD = 40


class Edit(NamedTuple):
    """`text` replaces the characters from `start` to `end`. If it was moved, it began at `origin`."""

    start: int
    end: int
    text: str
    origin: int | None = None


class Change(NamedTuple):
    before: str
    after: str


@dataclass(frozen=True, repr=False)
class Rewrite:
    """`edits` are in order and do not overlap. Its repr shows no text."""

    source: str
    edits: tuple[Edit, ...] = ()

    @cached_property
    def text(self) -> str:
        pieces, copied = [], 0
        for edit in self.edits:
            pieces += [self.source[copied : edit.start], edit.text]
            copied = edit.end
        return "".join(pieces) + self.source[copied:]

    @property
    def changes(self) -> tuple[Change, ...]:
        """A change of spacing comes with the words on each side, since alone it would show nothing."""
        return tuple(map(self._change, self.edits))

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Where a span of the source now is. One that cuts into a replaced word takes in all of the new."""
        return self._place(start)[0], self._place(end - 1)[1]

    def _change(self, edit: Edit) -> Change:
        before = self.source[edit.start : edit.end]
        if before.strip():
            return Change(before, edit.text)
        left = re.split(r"\s", self.source[max(edit.start - _LONGEST_WORD, 0) : edit.start])[-1]
        right = re.split(r"\s", self.source[edit.end : edit.end + _LONGEST_WORD])[0]
        return Change(left + before + right, left + edit.text + right)

    def _place(self, position: int) -> tuple[int, int]:
        shift, unmoved = 0, (position, position + 1)
        for edit in self.edits:
            begins, length = edit.start + shift, len(edit.text)
            origin = edit.start if edit.origin is None and length == edit.end - edit.start else edit.origin
            if origin is not None and origin <= position < origin + length:
                return begins + position - origin, begins + position - origin + 1
            if origin is None and edit.start <= position < edit.end:
                return begins, begins + length
            shift += length - (edit.end - edit.start)
            if edit.end <= position:
                unmoved = (position + shift, position + shift + 1)
        return unmoved
