"""Progress on the real terminal, whatever pytest is capturing and whichever worker is busy."""

from __future__ import annotations

import os
from contextlib import suppress


class ProgressLines:
    """Made at configuration, while standard error is not captured. Workers share it with the controller."""

    def __init__(self) -> None:
        self._terminal = os.dup(2)
        self._mid_line = True

    def __call__(self, message: str) -> None:
        start = "\n" if self._mid_line else ""
        with suppress(OSError):
            os.write(self._terminal, f"{start}[clingate] {message}\n".encode())
        self._mid_line = False

    def pytest_may_write(self) -> None:
        self._mid_line = True

    def close(self) -> None:
        os.close(self._terminal)
