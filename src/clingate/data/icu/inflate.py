"""Inflate gzip files with ISA-L, which is several times faster than DuckDB and verifies the checksum."""

from __future__ import annotations

import gzip
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from isal import igzip, isal_zlib

from clingate.core.errors import InputError
from clingate.data.icu.engine import DAMAGED

_BLOCK = 1 << 20


def pipes_have_paths() -> bool:
    return sys.platform in ("linux", "darwin") and Path("/dev/fd").is_dir()


def verify(path: Path) -> None:
    for _ in _blocks(path):
        pass


@contextmanager
def inflating(path: Path) -> Iterator[str]:
    """The path of a pipe that a thread fills with the file's content.

    To its reader, a damaged file just ends. The error is raised on leaving, in place of any that it caused.
    """
    abandoned = threading.Event()
    reading, writing = os.pipe()
    _widen(writing)

    def fill() -> None:
        with os.fdopen(writing, "wb") as pipe:
            for block in _blocks(path):
                if abandoned.is_set():
                    return
                pipe.write(block)

    with ThreadPoolExecutor(1) as pool, os.fdopen(reading, "rb", buffering=0) as rest:
        filling = pool.submit(fill)
        try:
            yield f"/dev/fd/{reading}"
        except BaseException:
            abandoned.set()
            raise
        finally:
            # Closing this end would not free a blocked writer, as a failed query may keep its own open.
            while rest.read(_BLOCK):
                pass
            filling.result()


def _widen(pipe: int) -> None:
    """With the usual 64 kB, the two ends spend much of their time waking each other."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _BLOCK)


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with igzip.open(path) as stream:  # type: ignore[no-untyped-call]
            while block := stream.read(_BLOCK):
                yield block
    except (gzip.BadGzipFile, EOFError, isal_zlib.error):  # type: ignore[misc]
        raise InputError(f"{path} {DAMAGED}") from None
