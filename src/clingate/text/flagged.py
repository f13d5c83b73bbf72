"""The private file of --flagged, in which a check lists what it found at fault, text and all."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from clingate.core.advice import for_engineers
from clingate.core.errors import InputError, option
from clingate.core.private_file import clear_private, write_private
from clingate.text.review import spreadsheet_text


def clear_flagged(path: Path, columns: Sequence[str], inputs: Sequence[object], out: Path | None) -> None:
    """Refuse an unfit place for the list, and empty it. It replaces only a list with the same `columns`."""
    folders = (source.resolve() for source in inputs if isinstance(source, Path) and source.is_dir())
    # Such a folder may hold the texts that are to be released.
    if any(map(path.resolve().is_relative_to, folders)):
        raise InputError(f"{option('--flagged')} cannot be in a folder that is being checked.")
    if path.is_file() and not _is_list(path, columns):
        raise InputError(
            f"{option('--flagged')} would overwrite {path}, which is not such a list. Name another file."
        )
    clear_private(path, "--flagged", inputs, out)


def _is_list(path: Path, columns: Sequence[str]) -> bool:
    """Tell whether a file is empty or an earlier list, and so is neither an input nor people's labels."""
    header = ",".join(columns)
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.readline(len(header) + 1) in ("", f"{header}\n")
    return False


def write_flagged(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the list. With no rows it still has its header, unlike that of a check which did not finish."""
    write_private(path, spreadsheet_text(columns, (dict(zip(columns, row, strict=True)) for row in rows)))


def flagged_advice(path: Path | None, what: str, *, restricted: bool) -> tuple[str, ...]:
    """Name the option to a user who has no other way to see `what` was found."""
    if path is not None or not restricted:
        return ()
    return (for_engineers(f"{option('--flagged FILE')} lists {what} in a private file."),)
