"""Find a database's files in a folder, however the download nested them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from clingate.core.errors import InputError

# Table name -> its file, or its parts. A table that is absent has no entry.
Files = Mapping[str, tuple[Path, ...]]

# The archive comes first: beside it, a plain copy may be one whose unpacking was interrupted.
_SUFFIXES = (".csv.gz", ".csv", ".parquet")
# Deep enough for physionet.org/files/NAME/VERSION inside one more folder.
_NESTING = 5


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


def entries(folder: Path) -> list[Path]:
    """The visible contents of a folder, or nothing if it does not exist."""
    if not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def find_table(root: Path, name: str, folders: Iterable[str] = ()) -> Path | None:
    """A table's file in one of the folders or in the root, whatever the case of its name."""
    for folder in (*folders, "."):
        present = {path.name.lower(): path for path in entries(root / folder)}
        for suffix in _SUFFIXES:
            if found := present.get(name.lower() + suffix):
                return found
    return None


def find_root(path: Path, wanted: str, is_root: Callable[[Path], bool]) -> Path:
    """The one folder at or under `path` that holds the database."""
    if not path.is_dir():
        problem = "is a file" if path.exists() else "does not exist"
        raise NotFoundError(f"{path} {problem}; expected a folder that holds {wanted}.")
    level = [path.absolute()]
    roots: list[Path] = []
    for _ in range(_NESTING + 1):
        found = [folder for folder in level if is_root(folder)]
        roots += found
        level = [sub for folder in level if folder not in found for sub in entries(folder) if _is_open(sub)]
    if not roots:
        raise NotFoundError(f"{path} does not hold {wanted}.")
    if len(roots) > 1:
        names = ", ".join(str(root.relative_to(path.absolute())) for root in roots)
        raise InputError(f"{path} holds more than one copy: {names}. Name, or link to, the one to read.")
    return roots[0]


def _is_open(path: Path) -> bool:
    try:
        next(path.iterdir(), None)
    except OSError:
        return False
    return True


def locate_tables(path: Path, title: str, required: Sequence[str], optional: Sequence[str] = ()) -> Files:
    """The files of a database that has one file for each table, named as `folder/table` or `table`."""

    def find(root: Path, place: str) -> Path | None:
        return find_table(root, Path(place).name, [str(Path(place).parent)])

    wanted = f"{title} (the tables {', '.join(required)})"
    root = find_root(path, wanted, lambda folder: any(find(folder, place) for place in required))
    files = {}
    for place in (*required, *optional):
        if found := find(root, place):
            files[Path(place).name] = (found,)
        elif place in required:
            raise NotFoundError(f"{root} lacks {title}'s table {place} (.csv.gz, .csv or .parquet).")
    return files
