"""SAS transport files (XPT) and data sets (SAS7BDAT)."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from clingate.core.errors import InputError
from clingate.data.tables import limits
from clingate.data.tables.table import Table

_RECORD_BYTES = 80
_MEMBER_HEADER = b"HEADER RECORD*******MEMB"


def read_xpt(path: Path) -> Table:
    import pyreadstat

    # The library reads a cut file as far as it goes, and a second data set as rows of the first.
    if path.stat().st_size % _RECORD_BYTES:
        raise InputError(f"{path} is cut short or damaged. Copy or export it again.")
    if path.read_bytes().count(_MEMBER_HEADER) > 1:
        raise InputError(
            f"{path} holds several data sets. Joins of several ADaM tables are not supported: "
            "merge what is needed into one data set, and export only that."
        )
    return _read(path, pyreadstat.read_xport)


def read_sas7bdat(path: Path) -> Table:
    import pyreadstat

    return _read(path, pyreadstat.read_sas7bdat)


def _read(path: Path, reader: Callable[..., Any]) -> Table:
    import pyreadstat

    try:
        return _read_as(path, reader, None)
    except (UnicodeDecodeError, pyreadstat.ReadstatError):
        # A transport file does not state its encoding.
        return _read_as(path, reader, "WINDOWS-1252").noting("The file's text was read as cp1252.")


def _read_as(path: Path, reader: Callable[..., Any], encoding: str | None) -> Table:
    with warnings.catch_warnings():
        # The library's warnings may quote the file.
        warnings.simplefilter("ignore")
        _, metadata = reader(str(path), metadataonly=True, encoding=encoding)
        limits.check_shape(str(path), metadata.number_rows or 0, metadata.number_columns)
        frame, _ = reader(str(path), encoding=encoding, row_limit=limits.MAX_ROWS + 1)
    limits.check_shape(str(path), *frame.shape)
    content = pa.Table.from_pandas(frame, preserve_index=False)
    return Table.of_records(str(path), content.column_names, content.columns)
