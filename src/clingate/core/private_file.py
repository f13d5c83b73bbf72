"""The files that a user names for lists of rows, which no report may hold."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from clingate.core.errors import InputError, option
from clingate.core.files import write_text

# The check clears this list, and the engine writes it.
WORSE_COLUMNS = ("item", "score before", "score now", "output before", "output now", "reference")


def refuse_shared_place(path: Path, flag: str, out: Path | None) -> None:
    """Raise if what an option names is in the output folder."""
    if out is not None and path.resolve().is_relative_to(out.resolve()):
        raise InputError(
            f"{option(flag)} is private, so it cannot be in the output folder, which is for sharing."
        )


def clear_private(
    path: Path, flag: str, columns: Sequence[str], inputs: Sequence[object], out: Path | None
) -> None:
    """Refuse an unfit place for a list, and empty it, so that no older list stays.

    It replaces only a list with the same `columns`, and so never a table or people's labels.
    """
    refuse_shared_place(path, flag, out)
    sources = [source.resolve() for source in inputs if isinstance(source, Path)]
    # Such a folder may hold the texts that are to be released.
    if any(source.is_dir() and path.resolve().is_relative_to(source) for source in sources):
        raise InputError(f"{option(flag)} cannot be in a folder that is being checked.")
    if path.exists() and not path.is_file():
        raise InputError(f"{option(flag)} must name a file: {path} is not one.")
    if path.exists() and (path.resolve() in sources or not _is_list(path, columns)):
        raise InputError(
            f"{option(flag)} would overwrite {path}, which is not an earlier list. Name another file."
        )
    if path.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"{option(flag)} writes a CSV file, so end its name with .csv.")
    write_private(path, "")


def _is_list(path: Path, columns: Sequence[str]) -> bool:
    header = ",".join(columns)
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.readline(len(header) + 1) in ("", f"{header}\n")
    return False


def write_private(path: Path, text: str) -> None:
    """Write a file that only this user can read."""
    try:
        write_text(path.resolve(), text, private=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
