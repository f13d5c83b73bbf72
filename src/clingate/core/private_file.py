"""The files that a user names for lists of rows, which no report may hold."""

from collections.abc import Iterable
from pathlib import Path

from clingate.core.errors import InputError, option
from clingate.core.files import write_text


def refuse_shared_place(path: Path, flag: str, out: Path | None) -> None:
    """Raise if what an option names is in the output folder."""
    if out is not None and path.resolve().is_relative_to(out.resolve()):
        raise InputError(
            f"{option(flag)} is private, so it cannot be in the output folder, which is for sharing."
        )


def clear_private(path: Path, flag: str, inputs: Iterable[object], out: Path | None) -> None:
    """Refuse an unfit place for a list, and empty it, so that no older list stays."""
    refuse_shared_place(path, flag, out)
    if path.exists() and not path.is_file():
        raise InputError(f"{option(flag)} must name a file: {path} is not one.")
    files = (source for source in inputs if isinstance(source, Path) and source.exists())
    if path.exists() and any(map(path.samefile, files)):
        raise InputError(f"{option(flag)} names one of the tables, which it would overwrite.")
    write_private(path, "")


def write_private(path: Path, text: str) -> None:
    """Write a file that only this user can read."""
    try:
        write_text(path.resolve(), text, private=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
