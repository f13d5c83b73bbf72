"""One native table, CSV or Parquet, as SQL whose every conversion is checked."""

from __future__ import annotations

import csv
import glob
import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clingate.core.errors import InputError
from clingate.data.icu import inflate
from clingate.data.icu.engine import DAMAGED, Engine, sql_text
from clingate.data.icu.progress import reading_bar

# An `id` is an integer that is never blank; a `time` becomes seconds since 1970.
Kind = Literal["id", "integer", "number", "time", "text"]

_EXPECTED = {
    "id": "a whole number",
    "integer": "a whole number",
    "number": "a number",
    "time": "a time written as YYYY-MM-DD HH:MM:SS",
}
# DuckDB reads 01/02/20 as a day in the year 1.
_EARLIEST_TIME = "TIMESTAMP '1800-01-01'"
_LONGEST_HEADER = 1 << 16
# An eighth of DuckDB's own, so that no thread waits long for a pipe to fill one.
_READ_BUFFER = 1 << 22


@dataclass(frozen=True)
class Table:
    engine: Engine
    label: str
    # Gives SQL for the rows, which may be good for one query only.
    scan: Callable[[], AbstractContextManager[str]]
    # Lower-case column name -> its SQL name.
    columns: Mapping[str, str]
    parts: Sequence[Path] = ()

    def raw(self, name: str) -> str:
        if name.lower() not in self.columns:
            hint = " It must be comma-separated, with the header first." if len(self.columns) < 2 else ""
            raise InputError(f"{self.label} lacks the column '{name}'.{hint}")
        return self.columns[name.lower()]

    def typed(self, name: str, kind: Kind) -> str:
        """SQL for a column. A value of another kind stops the query, and is not taken as missing."""
        raw = self.raw(name)
        if kind == "text":
            return f"nullif(trim(CAST({raw} AS VARCHAR)), '')"
        refusal = self.engine.refusal(
            f"{self.label}: a value in the column '{name}' is not {_EXPECTED[kind]}. "
            "Use the file as it was published."
        )
        if kind == "time":
            time = f"TRY_CAST({raw} AS TIMESTAMP)"
            value = f"CASE WHEN {time} >= {_EARLIEST_TIME} THEN epoch({time}) END"
        else:
            value = f"TRY_CAST({raw} AS {'DOUBLE' if kind == 'number' else 'BIGINT'})"
        otherwise = refusal if kind == "id" else f"CASE WHEN {raw} IS NOT NULL THEN {refusal} END"
        return f"coalesce({value}, {otherwise})"

    def query(self, sql: str) -> pd.DataFrame:
        """Run a query that reads this table once, under the name `source`."""
        with reading_bar(self.parts), self.scan() as relation:
            return self.engine.query(f"WITH source AS (FROM {relation}) FROM ({sql})", self.label)

    def read(self, kinds: Mapping[str, Kind], *, key: str | None = None) -> pd.DataFrame:
        """The named columns of a table small enough for memory, in the order of its unique `key`."""
        selected = ", ".join(f'{self.typed(name, kind)} AS "{name}"' for name, kind in kinds.items())
        frame = self.query(f"SELECT {selected} FROM source")
        if frame.empty:
            raise InputError(f"{self.label} has no rows.")
        frame = frame.astype({name: float for name, kind in kinds.items() if kind == "integer"})
        if key is None:
            return frame
        if frame[key].duplicated().any():
            raise InputError(f"{self.label}: a value of '{key}' occurs twice. Each must have one row.")
        return frame.sort_values(key, ignore_index=True)


def open_table(engine: Engine, parts: Sequence[Path]) -> Table:
    """A table from its file, or from several parts with the same columns."""
    label = str(parts[0] if len(parts) == 1 else parts[0].parent / "part-*")
    names = _column_names(parts[0])
    for part in parts[1:]:
        if _column_names(part) != names:
            raise InputError(f"{part} does not have the same columns as {parts[0].name}.")
    lowered = [name.strip().lower() for name in names]
    lowered = [name or f" {position}" for position, name in enumerate(lowered)]
    if len(set(lowered)) < len(lowered):
        raise InputError(f"{label}: the first line must be the header, and name each column once.")
    if parts[0].suffix.lower() == ".parquet":
        sql_names = ['"' + name.replace('"', '""') + '"' for name in names]
        columns = dict(zip(lowered, sql_names, strict=True))
        return Table(engine, label, lambda: nullcontext(f"read_parquet({_sql_paths(parts)})"), columns, parts)
    sql_names = [f"c{position}" for position in range(len(names))]
    scan = partial(_scan_csv, engine, parts, sql_names)
    return Table(engine, label, scan, dict(zip(lowered, sql_names, strict=True)), parts)


@contextmanager
def _scan_csv(engine: Engine, parts: Sequence[Path], names: Sequence[str]) -> Iterator[str]:
    if not _is_gzip(parts[0]):
        yield _read_csv(parts, names, "none")
    elif len(parts) == 1 and inflate.pipes_have_paths():
        # DuckDB gives a lone file threads by its size, so a pipe gets one. Two files get them all.
        empty = engine.spill / "empty.csv"
        empty.touch()
        with inflate.inflating(parts[0]) as pipe:
            yield _read_csv([pipe, empty], names, "none")
    else:
        # DuckDB ignores the checksum, and before version 2 ends a table quietly where it breaks off.
        for part in parts:
            inflate.verify(part)
        yield _read_csv(parts, names, "gzip")


def _read_csv(paths: Sequence[Path | str], names: Sequence[str], compression: str) -> str:
    # All text, so that only the rows that pass a filter are converted.
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({_sql_paths(paths)}, columns = {{{types}}}, header = true, auto_detect = false, "
        f"buffer_size = {_READ_BUFFER}, "
        f"""delim = ',', quote = '"', escape = '"', compression = '{compression}')"""
    )


def _sql_paths(paths: Sequence[Path | str]) -> str:
    # DuckDB takes every path for a pattern, and folders named `key=value` for columns.
    return f"[{', '.join(sql_text(glob.escape(str(path))) for path in paths)}], hive_partitioning = false"


def _is_gzip(path: Path) -> bool:
    # By content, as some browsers unpack a download and keep its name.
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def _column_names(path: Path) -> list[str]:
    opener = gzip.open if _is_gzip(path) else open
    try:
        if path.suffix.lower() == ".parquet":
            return list(pq.read_schema(path).names)
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            header = stream.readline(_LONGEST_HEADER)
    except (OSError, EOFError, zlib.error, pa.ArrowException):
        raise InputError(f"{path} {DAMAGED}") from None
    if not header:
        raise InputError(f"{path} is empty. Download it again.")
    if "\0" in header:
        raise InputError(f"{path} is not UTF-8 text. Use the file as it was published.")
    return next(csv.reader([header]))
