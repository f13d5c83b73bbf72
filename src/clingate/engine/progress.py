"""One line of progress: what is running, and how long the rest may take."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

_FIRST_PLAIN_SECONDS = 30.0
# A pace is not projected from fewer seconds, or a smaller share of the work.
_SETTLED_SECONDS, _SETTLED_SHARE = 2.0, 0.02
_ERASE = "\r\x1b[K"


class ProgressLine:
    """A line that is rewritten in place on a terminal. A log gets a plain one each time the wait doubles."""

    def __init__(self, stream: TextIO, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream, self._clock = stream, clock
        self._in_place = stream.isatty() and os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
        self._start = self._counted_from = clock()
        self._due = 0.0 if self._in_place else _FIRST_PLAIN_SECONDS
        self._done = self._total = 0
        self._share, self._drawn = 0.0, False

    def count(self, done: int, total: int, share: float | None = None) -> None:
        """Note how many cases have ended, and their `share` of the work if they differ in cost.

        The pace is taken from the first call on.
        """
        if not self._total:
            self._counted_from = self._clock()
        self._done, self._total = done, total
        self._share = done / total if share is None else share

    def show(self, step: str) -> None:
        """Say what is running."""
        elapsed = self._clock() - self._start
        if elapsed < self._due:
            return
        counted = f"{self._done:,} of {self._total:,} cases" if self._total else ""
        status = ", ".join(filter(None, [counted, self._time_left()]))
        text = "".join(filter(str.isprintable, f"[{status}] {step}" if status else step))
        if self._in_place:
            self._drawn = True
            # A line that wraps cannot be erased.
            self._write(_ERASE + text[: (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1])
        else:
            self._due = 2 * elapsed
            self._write(f"{text}\n")

    def clear(self) -> None:
        """Erase the line, so that other output starts at the margin."""
        if self._drawn:
            self._write(_ERASE)
        self._drawn = False

    def _time_left(self) -> str:
        spent = self._clock() - self._counted_from
        if spent < _SETTLED_SECONDS or self._share <= _SETTLED_SHARE:
            return ""
        seconds = spent * (1 - self._share) / self._share
        if seconds >= 90:
            return f"about {seconds / 60:,.0f} min left"
        return f"about {5 * round(seconds / 5) if seconds > 10 else max(1, round(seconds))} s left"

    def _write(self, text: str) -> None:
        with suppress(OSError):
            self._stream.write(text)
            self._stream.flush()
