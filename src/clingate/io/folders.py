"""Finding files in folders and archives, however a download nested them. Nothing is unpacked to disk.

The names in a credentialed download can be patients' numbers, so no message about documents gives the name
of anything below the top folder but an archive.
"""

from __future__ import annotations

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

from clingate.core.errors import InputError
from clingate.core.files import data_folder

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
MAX_UNPACKED_BYTES = 2 * 2**30

Wanted = Callable[[PurePosixPath], bool]
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)

# Table name -> its file, or its parts. A table that is absent has no entry.
Files = Mapping[str, tuple[Path, ...]]

# The archive comes first: beside it, a plain copy may be one whose unpacking was interrupted.
_TABLE_SUFFIXES = (".csv.gz", ".csv", ".parquet")
# Deep enough for physionet.org/files/NAME/VERSION inside one more folder.
_NESTING = 5

_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")


class NotFoundError(InputError):
    """The data is not there, as opposed to being there and faulty."""


@contextmanager
def naming_file_errors() -> Iterator[None]:
    """Report a file that cannot be read or written as bad input."""
    try:
        yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise InputError(f"{place}{error.strerror or 'a file could not be read or written'}.") from None


def locate(file: str, root: Path) -> Path:
    """The path that a scenario's `file` means, from `root`, with `~` and variables expanded."""

    def expand(match: re.Match[str]) -> str:
        if match[1] == "CLINGATE_DATA":
            return str(data_folder())
        if match[1] not in os.environ and not (root / file).exists():
            raise InputError(
                f"`file` uses the variable {match[1]}, which is not set. Set it, or give the path."
            )
        return os.environ.get(match[1], match[0])

    # Unlike Path.expanduser, this leaves a name such as ~cohort.csv alone.
    return root / os.path.expanduser(_VARIABLE.sub(expand, file))  # noqa: PTH111


def download_folder(name: str, publisher: str) -> Path:
    """The folder of a credentialed download, or an error that says where to put it."""
    folder = data_folder() / name
    if not folder.is_dir():
        raise InputError(
            f"{folder} does not exist. Put your download from {publisher}, or a link to it, "
            f"at CLINGATE_DATA/{name}."
        )
    return folder


def locate_tables(path: Path, title: str, required: Sequence[str], optional: Sequence[str] = ()) -> Files:
    """The files of a database that has one file for each table, named as `folder/table` or `table`."""

    def find(root: Path, place: str) -> Path | None:
        return find_table(root, Path(place).name, [str(Path(place).parent)])

    wanted = f"{title} (the tables {', '.join(required)})"
    root = find_root(path, wanted, lambda folder: any(find(folder, place) for place in required))
    files = {}
    for place in (*required, *optional):
        if table := find(root, place):
            files[Path(place).name] = (table,)
        elif place in required:
            raise NotFoundError(f"{root} lacks {title}'s table {place} (.csv.gz, .csv or .parquet).")
    return files


def find_root(path: Path, wanted: str, is_root: Callable[[Path], bool]) -> Path:
    """The one folder at or under `path` that holds the database."""
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise NotFoundError(f"{path} {problem}; expected a folder that holds {wanted}.")
    level = [path.absolute()]
    roots: list[Path] = []
    for _ in range(_NESTING + 1):
        matching = [folder for folder in level if is_root(folder)]
        roots += matching
        level = [
            sub for folder in level if folder not in matching for sub in entries(folder) if _can_list(sub)
        ]
    if not roots:
        raise NotFoundError(f"{path} does not hold {wanted}.")
    if len(roots) > 1:
        names = ", ".join(str(root.relative_to(path.absolute())) for root in roots)
        raise InputError(f"{path} holds more than one copy: {names}. Name, or link to, the one to read.")
    return roots[0]


def find_table(root: Path, name: str, folders: Iterable[str] = ()) -> Path | None:
    """A table's file in one of the folders or in the root, whatever the case of its name."""
    for folder in (*folders, "."):
        present = {path.name.lower(): path for path in entries(root / folder)}
        for suffix in _TABLE_SUFFIXES:
            if table := present.get(name.lower() + suffix):
                return table
    return None


def entries(folder: Path) -> list[Path]:
    """The visible contents of a folder, or nothing if it does not exist."""
    if not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if _visible(path.name))


def _can_list(path: Path) -> bool:
    try:
        next(path.iterdir(), None)
    except OSError:
        return False
    return True


def documents(folder: Path, wanted: Wanted) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Each wanted file's path from the folder, with an archive as one more folder, and its content."""
    for path in walk(folder):
        place = PurePosixPath(path.relative_to(folder).as_posix())
        if is_archive(path):
            yield from _archived(path, place, wanted, f"{folder}: the archive {path.name}")
        elif wanted(place):
            try:
                yield place, path.read_bytes()
            except OSError as error:
                _refuse(folder, error)


def walk(folder: Path, *, skipping: str = "") -> Iterator[Path]:
    """The visible files in a fixed order. `skipping` is a pattern for the names of folders to pass over."""
    entered = set()
    for place, folders, files in os.walk(folder, onerror=partial(_refuse, folder), followlinks=True):
        if (real := Path(place).resolve()) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(name for name in folders if _visible(name) and not re.fullmatch(skipping, name))
        yield from (Path(place, name) for name in sorted(filter(_visible, files)))


def is_of_test_split(place: PurePosixPath) -> bool:
    """Whether a path has a word that starts with `test`, which `latest` does not."""
    return re.search(r"(?<![a-z])test", str(place).lower()) is not None


def _archived(
    path: Path, place: PurePosixPath, wanted: Wanted, label: str
) -> Iterator[tuple[PurePosixPath, bytes]]:
    def is_read(name: PurePosixPath) -> bool:
        return wanted(place / name) and all(map(_visible, name.parts))

    return ((place / name, content) for name, content in members(path, is_read, label))


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _refuse(folder: Path, error: OSError) -> None:
    raise InputError(f"Something in {folder} cannot be read: {error.strerror}.") from None


def is_archive(path: Path) -> bool:
    """Whether the file is named as a zip or tar archive."""
    return path.name.lower().endswith(_ARCHIVE_SUFFIXES)


def is_gzip(path: Path) -> bool:
    """Whether a file is gzipped, by its content, as some browsers unpack a download and keep its name."""
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def members(path: Path, wanted: Wanted, label: str) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Each wanted file's path and content. Damage may show only at the end.

    Messages start with `label`, and never name a member.
    """
    size = 0
    try:
        for member in _zipped(path) if path.suffix.lower() == ".zip" else _tarred(path):
            # Windows's rules know both kinds of slash, and drives.
            if (place := PureWindowsPath(member.name)).anchor or ".." in place.parts:
                raise InputError(f"{label} holds a path that leads out of it. Pack it again.")
            if not wanted(name := PurePosixPath(member.name)):
                continue
            if member.read is None:
                raise InputError(f"{label} holds a link in place of a file. Pack the files themselves.")
            if (size := size + member.size) > MAX_UNPACKED_BYTES:
                raise InputError(f"{label} unpacks to over {MAX_UNPACKED_BYTES / 2**30:g} GiB. Unpack it.")
            yield name, member.read()
    except PermissionError as error:
        raise InputError(f"{label} cannot be read: {error.strerror}.") from None
    except _DAMAGE:
        raise InputError(f"{label} is cut short or damaged. Download it again.") from None


class _Member(NamedTuple):
    """A file in an archive. `read` is None for a link or a device."""

    name: str
    size: int
    read: Callable[[], bytes] | None


def _zipped(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if not info.filename.endswith("/"):
                yield _Member(info.filename, info.file_size, partial(archive.read, info))


def _tarred(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for info in archive:
            if not info.isdir():
                stream = archive.extractfile(info) if info.isfile() else None
                yield _Member(info.name, info.size, stream.read if stream else None)
        # tarfile takes a cut or damaged header for the end, and stops before gzip's checksum.
        # A whole archive ends in blocks of zeros.
        assert archive.fileobj is not None
        archive.fileobj.seek(archive.offset)
        while rest := archive.fileobj.read(2**20):
            if rest.strip(b"\0"):
                raise tarfile.ReadError
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise tarfile.ReadError
