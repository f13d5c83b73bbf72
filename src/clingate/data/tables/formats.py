"""Opening a table. The format is told from the content, since extensions are often wrong."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from clingate.core.errors import InputError
from clingate.data.tables import limits
from clingate.data.tables.delimited import read_delimited
from clingate.data.tables.encoding import to_utf8
from clingate.data.tables.excel import read_excel
from clingate.data.tables.frame import Frame, Source
from clingate.data.tables.header import no_rows
from clingate.data.tables.json_lines import read_json_lines
from clingate.data.tables.parquet import read_parquet
from clingate.data.tables.sas import read_sas7bdat, read_xpt
from clingate.data.tables.table import Table

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_XPT = b"HEADER RECORD*******LIB"
_SAS7BDAT = bytes(12) + b"\xc2\xea\x81\x60"
_OTHER_FORMATS = {
    b"**COMPRESSED**": "a SAS CPORT file",
    b"%PDF": "a PDF",
    b"<!doctype html": "a web page",
    b"<!DOCTYPE html": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"version https://git-lfs": "a Git LFS pointer",
}
_CHUNK_BYTES = 16 * 2**20


def read_table(path: Source, *, expect: Sequence[str] = (), sheet: str | None = None) -> Table:
    """Read a table of any supported format, or a DataFrame.

    `expect` are names that the caller will ask for; they help to find the header and the sheet.
    """
    if isinstance(path, Frame):
        if sheet is not None:
            raise _no_sheets(path)
        if not len(path.table):
            raise InputError(f"{path} has no rows.")
        return path.table
    head = _head(path)
    kind, read = _reader(path, head, expect, sheet)
    if sheet is not None and not head.startswith(_WORKBOOKS):
        raise _no_sheets(path)
    try:
        table = read()
    except (InputError, MemoryError, ImportError):
        raise
    except Exception:
        # The libraries' messages quote cells.
        raise InputError(
            f"{path} could not be read as {kind}. It may be cut short, damaged or locked by a password: "
            "copy or export it again."
        ) from None
    if not len(table):
        raise no_rows(table.places.source)
    return table


def _no_sheets(source: Source) -> InputError:
    return InputError(f"{source} is not a workbook, so it has no sheets. Do not name one.")


def _head(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the file that holds the table.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the table to a file first.")
        limits.check_bytes(str(path), path.stat().st_size)
        with path.open("rb") as stream:
            return stream.read(64)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be opened: {error.strerror}. Check its permissions, or close it elsewhere."
        ) from None


def _reader(
    path: Path, head: bytes, expect: Sequence[str], sheet: str | None
) -> tuple[str, Callable[[], Table]]:
    if head.startswith(_WORKBOOKS):
        return "a workbook (if it is a zip archive, unpack it)", partial(read_excel, path, expect, sheet)
    if head.startswith(_PARQUET) and not head[4:5].decode("latin-1").isprintable():
        return "Parquet", partial(read_parquet, path)
    if head.startswith(_XPT):
        return "SAS XPT", partial(read_xpt, path)
    if head.startswith(_SAS7BDAT):
        return "SAS7BDAT", partial(read_sas7bdat, path)
    for start, name in _OTHER_FORMATS.items():
        if head.lstrip().startswith(start):
            raise InputError(f"{path} is {name}, not a table that clingate reads. Export the table as CSV.")
    if head.startswith(_GZIP):
        return "gzipped text", lambda: _read_text(str(path), _gunzip(path), expect)
    return "text", lambda: _read_text(str(path), path.read_bytes(), expect)


def _gunzip(path: Path) -> bytes:
    # Measuring first costs a second pass, but a file past the limit then takes no memory.
    with gzip.open(path) as stream:
        size = 0
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            limits.check_bytes(str(path), size, unpacked=True)
        stream.rewind()
        data = stream.read()
    if data.startswith((_GZIP, _PARQUET + b"\x15", _XPT, _SAS7BDAT, *_WORKBOOKS)):
        raise InputError(f"{path}: only text is read through gzip. Decompress the file first.")
    return data


def _read_text(source: str, data: bytes, expect: Sequence[str]) -> Table:
    data, notes = to_utf8(source, data)
    is_json = b"".join(data[:256].split()).startswith((b'{"', b"[{", b'["', b"[["))
    is_json = is_json or source.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return (read_json_lines if is_json else read_delimited)(source, data, expect).noting(*notes)
