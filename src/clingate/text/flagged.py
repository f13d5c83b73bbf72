"""The private file of --flagged, in which a check lists what it found at fault, text and all."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from clingate.core.advice import for_engineers
from clingate.core.errors import option
from clingate.core.private_file import write_private
from clingate.text.review import spreadsheet_text


def write_flagged(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the list. With no rows it still has its header, unlike that of a check which did not finish."""
    write_private(path, spreadsheet_text(columns, (dict(zip(columns, row, strict=True)) for row in rows)))


def flagged_advice(path: Path | None, what: str, *, restricted: bool) -> tuple[str, ...]:
    """Name the option to a user who has no other way to see `what` was found."""
    if path is not None or not restricted:
        return ()
    return (for_engineers(f"{option('--flagged FILE')} lists {what} in a private file."),)
