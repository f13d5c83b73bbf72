"""What a computation read from outside, and whether all of that is still as it was.

A record maps "KIND NAME" to a hash. It holds local paths, so it stays in the store.
"""

import hashlib
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from clingate.core.files import file_digest, private_folder, store_folder, write_text
from clingate.store.code_identity import library_digest

Reads = Mapping[str, str]

UNTRACKED = "untracked"
NETWORK = f"{UNTRACKED} a network connection"
SERVER = f"{UNTRACKED} a server with no `revision`, which is asked again on a sample"
# These differ between shells, and between pytest's workers.
INCIDENTAL = re.compile(r"(PYTEST|LOKY|KMP|CLINGATE)_.*|.*_THREADS|_|(OLD)?PWD|SHLVL|COLUMNS|LINES")
_SECRET = re.compile(r"(API|ACCESS|PRIVATE)_?KEY|(^|_)(TOKEN|SECRET|PASSWORD|PASSWD)($|_)", re.IGNORECASE)
_LARGE_BYTES = 1 << 24
_UNKNOWN = "unknown"


class _Looking(threading.local):
    now = False


LOOKING = _Looking()


@contextmanager
def unrecorded() -> Iterator[None]:
    """Keep what this thread reads within the block out of any record."""
    before, LOOKING.now = LOOKING.now, True
    try:
        yield
    finally:
        LOOKING.now = before


def state_of(read: str) -> str:
    """Hash the present state of something that was read."""
    kind, _, name = read.partition(" ")
    if kind not in _STATES:
        return _UNKNOWN
    with unrecorded():
        try:
            state = _STATES[kind](name)
        except (OSError, ValueError) as error:
            state = type(error).__name__
    return _UNKNOWN if state is None else hashlib.sha256(ascii((read, state)).encode()).hexdigest()


def unchanged(reads: Reads) -> bool:
    """Tell whether everything in a record could be tracked, and is as it was."""
    return _UNKNOWN not in reads.values() and all(state_of(read) == state for read, state in reads.items())


def merged(*records: Reads) -> dict[str, str]:
    """Join records. What two of them saw in different states never counts as unchanged."""
    reads: dict[str, str] = {}
    for record in records:
        for read, state in record.items():
            reads[read] = state if reads.get(read, state) == state else _UNKNOWN
    return reads


def untracked_in(reads: Reads) -> list[str]:
    """Name what a computation used that cannot be tracked, in words that hold no path."""
    return sorted(read.partition(" ")[2] for read in reads if read.startswith(UNTRACKED))


def remembered_digest(path: Path) -> str:
    """Hash a file, and a large one only once for each change time, which no program can set back."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return file_digest(path)
    stamp = (str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    note = private_folder(store_folder() / "digests") / hashlib.sha256(repr(stamp).encode()).hexdigest()
    if not note.is_file():
        write_text(note, file_digest(path), private=True)
    return note.read_text(encoding="utf-8")


def _content(name: str) -> str | None:
    mode = Path(name).stat().st_mode
    if stat.S_ISDIR(mode):
        return "a folder"
    # To read a pipe would empty it.
    return remembered_digest(Path(name)) if stat.S_ISREG(mode) else None


def _variable(name: str) -> object:
    # Not even the hash of a credential is kept, and renewing one changes no result.
    return name in os.environ if _SECRET.search(name) else [os.environ.get(name)]


_STATES: dict[str, Callable[[str], object]] = {
    "file": _content,
    "folder": lambda name: sorted({entry.name for entry in Path(name).iterdir()} - {"__pycache__"}),
    "exists": lambda name: stat.S_IFMT(Path(name).stat().st_mode),
    "cwd": lambda _: str(Path.cwd()),
    "variable": _variable,
    "variables": lambda _: sorted(name for name in os.environ if not INCIDENTAL.fullmatch(name)),
    "library": library_digest,
}
