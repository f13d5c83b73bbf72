"""Where clingate keeps things, and how it writes them without leaving half a file."""

import hashlib
import io
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """The folder of downloaded and credentialed data. It may be read-only."""
    return _folder("CLINGATE_DATA", platformdirs.user_data_path("clingate") / "data")


def store_folder() -> Path:
    """The folder of runs, baselines and cached cohorts. It holds row-level data."""
    return _folder("CLINGATE_STORE", platformdirs.user_cache_path("clingate"))


def _folder(variable: str, default: Path) -> Path:
    chosen = os.environ.get(variable)
    return Path(chosen).expanduser().absolute() if chosen else default


def private_folder(path: Path) -> Path:
    """Create a folder, and any missing parents, that only this user can enter."""
    if not path.parent.is_dir():
        private_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    scratch.touch(mode=0o600 if private else 0o666)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, private: bool = False) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path, private=private) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def escape_what_cannot_be_printed() -> None:
    """Make a terminal that lacks a character show its escape, where it would raise an error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def mark_used(path: Path) -> None:
    """Set a file's time to the present, since pruning goes by that time."""
    with suppress(OSError):
        os.utime(path)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
