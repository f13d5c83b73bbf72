"""Size limits, far above real use, so that a wrong file is refused before it fills the memory."""

from __future__ import annotations

from clingate.core.errors import InputError

MAX_FILE_BYTES = 2 * 2**30
MAX_UNPACKED_BYTES = 2 * 2**30
MAX_COLUMNS = 10_000
MAX_ROWS = 20_000_000
MAX_CELLS = 250_000_000


def check_bytes(source: str, size: int, *, unpacked: bool = False) -> None:
    limit = MAX_UNPACKED_BYTES if unpacked else MAX_FILE_BYTES
    if size > limit:
        raise _too_large(source, f"{limit / 2**30:g} GiB{' once decompressed' if unpacked else ''}")


def check_shape(source: str, rows: int, columns: int) -> None:
    for size, limit, unit in (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise _too_large(source, f"{limit:,} {unit}")


def _too_large(source: str, limit: str) -> InputError:
    return InputError(
        f"{source} is past the limit of {limit}. Save only the rows and columns that are needed."
    )
