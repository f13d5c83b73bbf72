"""A progress bar for files that DuckDB is reading. Its own estimate stands still on a gzipped file."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_SECONDS_BETWEEN_UPDATES = 0.5


def bytes_read(parts: Sequence[Path]) -> int | None:
    """How far this process has got through the files, or None where the system does not say."""
    import psutil

    positions = {file.path: getattr(file, "position", None) for file in psutil.Process().open_files()}
    before = 0
    for part in parts:
        position: int | None = positions.get(str(part.resolve()))
        if position is not None:
            return before + position
        before += part.stat().st_size
    return None


@contextmanager
def reading_bar(parts: Sequence[Path]) -> Iterator[None]:
    """Show a bar while the block runs, if standard error is a terminal. It pulses until it has a figure."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (parts and console.is_terminal):
        yield
        return
    size = sum(part.stat().st_size for part in parts)
    finished = threading.Event()
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(
            escape(f"Reading {parts[0].name if len(parts) == 1 else 'the parts'}"), total=None
        )

        def follow() -> None:
            while not finished.wait(_SECONDS_BETWEEN_UPDATES):
                if (done := bytes_read(parts)) is not None:
                    bar.update(task, completed=done, total=size)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()
