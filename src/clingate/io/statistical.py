"""Reading the files of SAS, Stata and SPSS, with their dates and value labels."""

import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from clingate.core.errors import InputError
from clingate.io import rows
from clingate.io.table import Table, column_names

# Each format's name, how its files start, and pyreadstat's reader.
FORMATS = {
    "SAS XPT": (rb"HEADER RECORD\*{7}LIB", "read_xport"),
    "SAS7BDAT": (rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta"),
    "SPSS": (rb"\$FL[23]", "read_sav"),
}

_DAY = 86_400_000
# By family: the display formats that mark a date, the day of its zero, and its unit in milliseconds.
_DATES = {
    "SAS": (
        (r"DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]+|NLDATM[A-Z]*|(?:[BE]|IS)8601(?:D[TNZX]|LX)", "1960", 1000),
        (r"(?:NL)?DATE|W(?:EEK|ORD)DAT[EX]|(?:MMDDYY|DDMMYY|YYMMDD)[A-Z]?|(?:[BE]|IS)8601DA", "1960", _DAY),
    ),
    "Stata": ((r"%-?tc.*", "1960", 1), (r"%-?t?d.*", "1960", _DAY)),
    "SPSS": ((r"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR", "1582-10-14", 1000),),
}
_MOST_DAYS = 3_100_000

_RECORD_BYTES = 80
_MEMBER_HEADER = b"HEADER RECORD*******MEMB"
_ROWS_HEADER = b"HEADER RECORD*******OBS"


def statistical_format(head: bytes) -> str | None:
    """The name of the format whose files start with these bytes, if it is one of these."""
    return next((name for name, (start, _) in FORMATS.items() if re.match(start, head)), None)


def read_statistical(path: Path, format_name: str) -> Table:
    """Read the codes that the file stores. Their labels are kept beside them."""
    import pyreadstat

    # A transport file does not state its encoding, and SAS cuts long text inside a character.
    for encoding in (None, "WINDOWS-1252"):
        with suppress(UnicodeDecodeError, pyreadstat.ReadstatError):
            table = _read(path, format_name, encoding)
            return table.noting("The file's text was read as cp1252.") if encoding else table
    return _read(path, format_name, "ISO-8859-1").noting("The file's text was read as Latin-1.")


def _read(path: Path, format_name: str, encoding: str | None) -> Table:
    import pyreadstat

    reader, source = getattr(pyreadstat, FORMATS[format_name][1]), str(path)
    # The library's warnings may quote the file.
    with warnings.catch_warnings(action="ignore"):
        _, stated = reader(source, metadataonly=True, encoding=encoding)
        rows.check_shape(source, stated.number_rows or 0, stated.number_columns)
        # Its own conversion fails the whole file for one date that is out of range.
        frame, metadata = reader(
            source, encoding=encoding, row_limit=rows.MAX_ROWS + 1, disable_datetime_conversion=True
        )
    rows.check_shape(source, *frame.shape)
    if format_name == "SAS XPT":
        _check_transport(path, sum(metadata.variable_storage_width.values()))
    if len(frame) < (stated.number_rows or 0):
        raise _cut_short(path)
    formats = metadata.original_variable_types
    cells = [_cells(frame[name], format_name, formats.get(name) or "") for name in frame.columns]
    labels = {
        heading: {_code(code): label for code, label in metadata.variable_value_labels.get(name, {}).items()}
        for name, heading in zip(frame.columns, column_names(list(frame.columns)), strict=True)
    }
    return replace(Table.of_records(source, list(frame.columns), cells), labels=labels)


def _cells(column: pd.Series, format_name: str, display: str) -> pa.ChunkedArray:
    """Dates as timestamps. A column with a date that no calendar has stays as numbers."""
    cells = pa.array(column, from_pandas=True)
    for pattern, zero, unit in _DATES["SAS" if format_name.startswith("SAS") else format_name]:
        if re.fullmatch(rf"(?:{pattern})[\d.]*", display, re.IGNORECASE) and cells.type != pa.string():
            elapsed = np.round(column.to_numpy(dtype=float, na_value=np.nan) * unit)
            if not (np.abs(elapsed) > _MOST_DAYS * _DAY).any():
                cells = pa.array(np.datetime64(zero, "ms") + elapsed.astype("timedelta64[ms]"))
    return pa.chunked_array([cells])


def _code(value: Any) -> str:
    return str(value).removesuffix(".0").strip()


def _check_transport(path: Path, row_bytes: int) -> None:
    """The library reads a cut file as far as it goes, and a second data set as rows of the first."""
    data = path.read_bytes()
    if data.count(_MEMBER_HEADER) > 1:
        raise InputError(f"{path} holds several data sets. Export each to a file of its own, and join those.")
    # Whole rows are followed only by padding.
    spare = (len(data) - data.index(_ROWS_HEADER) - _RECORD_BYTES) % row_bytes
    if len(data) % _RECORD_BYTES or data[len(data) - spare :].strip(b" \0"):
        raise _cut_short(path)


def _cut_short(path: Path) -> InputError:
    return InputError(f"{path} is cut short: it ends before its last row does. Copy or export it again.")
