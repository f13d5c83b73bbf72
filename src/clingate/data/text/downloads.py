"""The files of a credentialed download, in its archives or unpacked, however it is nested.

Their names can be patients' numbers, so no message gives the name of anything below the top folder
but an archive.
"""

from __future__ import annotations

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from clingate.core.errors import InputError
from clingate.core.files import data_folder
from clingate.data.icu.engine import DAMAGED

Wanted = Callable[[PurePosixPath], bool]
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


def download_folder(name: str, publisher: str) -> Path:
    folder = data_folder() / name
    if not folder.is_dir():
        raise InputError(
            f"{folder} does not exist. Put your download from {publisher}, or a link to it, "
            f"at CLINGATE_DATA/{name}."
        )
    return folder


def walk(folder: Path, *, skipping: str = "") -> Iterator[Path]:
    """The visible files in a fixed order. `skipping` is a pattern for the names of folders to pass over."""
    entered = set()
    for place, folders, files in os.walk(folder, onerror=_refuse(folder), followlinks=True):
        if (real := Path(place).resolve()) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if _visible(name) and not re.fullmatch(skipping, name))
        yield from (Path(place, name) for name in sorted(filter(_visible, files)))


def documents(folder: Path, wanted: Wanted) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Each wanted file's path from the folder, with an archive as one more folder, and its content."""
    for path in walk(folder):
        place = PurePosixPath(path.relative_to(folder).as_posix())
        if path.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")):
            try:
                yield from _members(path, place, wanted)
            except _DAMAGE:
                raise InputError(f"{folder}: the archive {path.name} {DAMAGED}") from None
        elif wanted(place):
            try:
                yield place, path.read_bytes()
            except OSError as error:
                _refuse(folder)(error)


def _members(path: Path, place: PurePosixPath, wanted: Wanted) -> Iterator[tuple[PurePosixPath, bytes]]:
    def is_read(name: str) -> bool:
        return wanted(place / name) and all(map(_visible, PurePosixPath(name).parts))

    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            yield from ((place / name, zipped.read(name)) for name in filter(is_read, zipped.namelist()))
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and is_read(member.name) and (stream := archive.extractfile(member)):
                yield place / member.name, stream.read()


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _refuse(folder: Path) -> Callable[[OSError], None]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Something in {folder} cannot be read: {error.strerror}.") from None

    return refuse
