"""The size of the store, and pruning it. Baselines and DP releases are never removed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from clingate.core.errors import InputError
from clingate.core.run import DamagedRunError, read_run
from clingate.store.runs import Store

_DAY_SECONDS = 86_400
# Only these are pruned: CLINGATE_STORE may name a folder that holds other things too.
_REMADE = ("runs", "scores", "replies/v1", "cohorts", "digests", "logs")
_LEFT_BY_KILLED = ("scratch", "spill")


@dataclass(frozen=True)
class Size:
    """How much one part of the store holds."""

    part: str
    entries: int
    bytes: int


def sizes(store: Store) -> list[Size]:
    """Measure each part of the store."""
    parts = ("baselines", "simulated", *_REMADE, *_LEFT_BY_KILLED)
    return [_size(part, list(_entries(store, part))) for part in parts]


def prune(store: Store, days: float, *, dry_run: bool = False) -> list[Size]:
    """Remove what has not been used for `days`, and what killed evaluations left behind."""
    oldest, removed = time.time() - days * _DAY_SECONDS, []
    try:
        with store.unused():
            for part in (*_REMADE, *_LEFT_BY_KILLED):
                # A command that reads a database has files here, and does not mark the store as in use.
                limit = time.time() if part == "scratch" else oldest
                old = [entry for entry in _entries(store, part) if _last_used(entry) <= limit]
                if part == "runs":
                    old = [entry for entry in old if not _is_dp_release(entry)]
                removed.append(_size(part, old))
                for entry in () if dry_run else old:
                    _remove(entry)
    except OSError as error:
        raise InputError(f"{error.filename}: It cannot be removed: {error.strerror}.") from None
    return removed


def _is_dp_release(entry: Path) -> bool:
    """Whether a stored run is a release of noisy statistics, which would cost its budget to draw again."""
    if not entry.is_file():
        return False
    try:
        with entry.open("rb") as stream:
            run = read_run(stream)
    except DamagedRunError:
        return False
    return run.guarantee is not None and list(run.table) == ["title"]


def _entries(store: Store, part: str) -> Iterator[Path]:
    folder = store.root / part
    entries = folder.iterdir() if folder.is_dir() else ()
    return (entry for entry in entries if entry.suffix != ".lock")


def _files(entry: Path) -> list[Path]:
    return [entry, *entry.rglob("*")] if entry.is_dir() and not entry.is_symlink() else [entry]


def _last_used(entry: Path) -> float:
    return max(path.lstat().st_mtime for path in _files(entry))


def _size(part: str, entries: list[Path]) -> Size:
    total = 0
    for path in (path for entry in entries for path in _files(entry)):
        with suppress(FileNotFoundError):
            total += 0 if path.is_dir() else path.lstat().st_size
    return Size(part.partition("/")[0], len(entries), total)


def _remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink()
    entry.with_suffix(".lock").unlink(missing_ok=True)
