"""Reading a database's native tables with DuckDB, offline and with every conversion checked."""

from __future__ import annotations

import csv
import glob
import gzip
import os
import re
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from isal import igzip, isal_zlib

from clingate.core.errors import InputError
from clingate.core.files import private_folder, store_folder
from clingate.io.folders import is_gzip

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DAMAGED = "is cut short or damaged. Download it again."
_BAD_ROW = (
    "not a UTF-8 row with the header's columns. "
    "The file is cut short, damaged or edited; use it as it was published."
)
_MEMORY_LIMIT = "1GB"
# Each thread holds read buffers, which count against the memory limit.
_MOST_THREADS = 8

_SECONDS_BETWEEN_UPDATES = 0.5

_BLOCK = 1 << 20

# An `id` is an integer that is never blank; a `time` becomes seconds since 1970.
Kind = Literal["id", "integer", "number", "time", "text"]
# Gives SQL for a table's rows, which may be good for one query only.
Scan = Callable[[], AbstractContextManager[str]]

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
_LONGEST_TEXT = 1 << 26
_PROSE_ROWS_PER_BATCH = 1000


class Engine:
    """A DuckDB connection whose errors never repeat a row."""

    def __init__(self, connection: DuckDBPyConnection, spill: Path) -> None:
        self.connection = connection
        self.spill = spill
        self._refusals: list[str] = []

    def refusal(self, message: str) -> str:
        """SQL that, when evaluated, makes `query` raise an InputError with this message."""
        self._refusals.append(message)
        return f"error('clingate refusal {len(self._refusals) - 1}')"

    def query(self, sql: str, reading: str) -> pd.DataFrame:
        """Run a query over what errors call `reading`."""
        import duckdb

        try:
            return self.connection.execute(sql).df()
        except duckdb.Error as error:
            message = self._explain(type(error).__name__, str(error), reading)
        except UnicodeDecodeError:
            # The quoted row was not UTF-8, so DuckDB could not even word its error.
            message = f"{reading} is not UTF-8 text. Use the file as it was published."
        # Raised outside the handler, so that the row which DuckDB quotes is not kept as the context.
        raise InputError(message) from None

    def _explain(self, kind: str, text: str, reading: str) -> str:
        if refusal := re.match(r"Invalid Input Error: clingate refusal (\d+)", text):
            return self._refusals[int(refusal[1])]
        if kind == "OutOfMemoryException" or "No space left" in text:
            return f"Ran out of memory or disk space while reading {reading}. Free space in {store_folder()}."
        if line := re.match(r"[\w ]+: CSV Error on Line: (\d+)", text):
            return f"{reading}, line {line[1]}: {_BAD_ROW}"
        if text.startswith("Invalid Input Error: The CSV Parser state machine"):
            return f"{reading} mixes line endings or has a stray quote. Use the file as it was published."
        if kind in ("IOException", "InvalidInputException", "Error"):
            return f"{reading} {DAMAGED}"
        return (
            f"{reading} could not be read (DuckDB raised {kind}; its text may quote a row, so is withheld)."
        )


@contextmanager
def open_engine() -> Iterator[Engine]:
    """Connect to DuckDB, offline and with a private folder to spill into."""
    import duckdb

    with tempfile.TemporaryDirectory(dir=private_folder(store_folder() / "spill")) as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": spill,
            "memory_limit": _MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, _MOST_THREADS),
        }
        with duckdb.connect(config=settings) as connection:
            # A compressed file's size is unknown to the planner, which may then hold it in memory for a
            # join. Without these two, joins stream their left side, as the queries are written.
            connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            connection.execute("SET enable_progress_bar = false")
            yield Engine(connection, Path(spill))


def sql_text(text: str) -> str:
    """Quote text as an SQL literal."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Table:
    """One native table, CSV or Parquet, as SQL whose every conversion is checked."""

    engine: Engine
    label: str
    # The fastest first.
    scans: Sequence[Scan]
    # Lower-case column name -> its SQL name.
    columns: Mapping[str, str]
    parts: Sequence[Path] = ()

    def raw(self, name: str) -> str:
        """SQL for a column as it is stored, or an error if the table lacks it."""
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
        """Run a query that reads this table once, under the name `source`.

        Only the last way of scanning may refuse the table.
        """
        sql = f"FROM ({sql})"
        *faster, surest = self.scans
        with _progress_bar(self.parts):
            for scan in faster:
                with scan() as relation, suppress(InputError):
                    return self.engine.query(f"WITH source AS (FROM {relation}) {sql}", self.label)
            with surest() as relation:
                return self.engine.query(f"WITH source AS (FROM {relation}) {sql}", self.label)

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


def open_table(engine: Engine, parts: Sequence[Path], *, prose: bool = False) -> Table:
    """A table from its file, or from several parts with the same columns.

    DuckDB's threads each guess where a CSV row begins, and a line of a quoted text can pass for one. So a
    table that they refuse is read again by one thread. That one keeps every text with a quote in memory, so
    a table of `prose`, such as notes, is parsed by Python.
    """
    label = str(parts[0] if len(parts) == 1 else parts[0].parent / "part-*")
    names = _column_names(parts[0])
    for part in parts[1:]:
        if _column_names(part) != names:
            raise InputError(f"{part} does not have the same columns as {parts[0].name}.")
    lowered = [name.strip().lower() or f" {position}" for position, name in enumerate(names)]
    if len(set(lowered)) < len(lowered):
        raise InputError(f"{label}: the first line must be the header, and name each column once.")
    if parts[0].suffix.lower() == ".parquet":
        sql_names = ['"' + name.replace('"', '""') + '"' for name in names]
        columns = dict(zip(lowered, sql_names, strict=True))
        return Table(
            engine, label, [lambda: nullcontext(f"read_parquet({_sql_paths(parts)})")], columns, parts
        )
    sql_names = [f"c{position}" for position in range(len(names))]
    scans: Sequence[Scan] = (
        [partial(_scan_prose, engine, parts, sql_names)]
        if prose
        else [partial(_scan_csv, engine, parts, sql_names, parallel=parallel) for parallel in (True, False)]
    )
    return Table(engine, label, scans, dict(zip(lowered, sql_names, strict=True)), parts)


@contextmanager
def _scan_csv(
    engine: Engine, parts: Sequence[Path], names: Sequence[str], *, parallel: bool
) -> Iterator[str]:
    read = partial(_read_csv, names=names, parallel=parallel)
    if not is_gzip(parts[0]):
        yield read(parts, compression="none")
    elif len(parts) == 1 and pipes_have_paths():
        # DuckDB gives a lone file threads by its size, so a pipe gets one. Two files get them all.
        empty = engine.spill / "empty.csv"
        empty.touch()
        with _inflating(parts[0]) as pipe:
            yield read([pipe, empty], compression="none")
    else:
        # DuckDB ignores the checksum, and before version 2 ends a table quietly where it breaks off.
        for part in parts:
            for _ in _inflated_blocks(part):
                pass
        yield read(parts, compression="gzip")


@contextmanager
def _scan_prose(engine: Engine, parts: Sequence[Path], names: Sequence[str]) -> Iterator[str]:
    """Stream rows to DuckDB. To it a faulty file just ends, and the error is raised on leaving."""
    schema = pa.schema([(name, pa.string()) for name in names])
    faults: list[Exception] = []

    def batches() -> Iterator[pa.RecordBatch]:
        rows = (row for part in parts for row in _csv_rows(part))
        try:
            while batch := list(islice(rows, _PROSE_ROWS_PER_BATCH)):
                columns = [[cell or None for cell in column] for column in zip(*batch, strict=True)]
                yield pa.record_batch(columns, schema)
        except (InputError, OSError) as fault:
            faults.append(fault)

    engine.connection.register("prose", pa.RecordBatchReader.from_batches(schema, batches()))
    yield "prose"
    if faults:
        raise faults[0]


def _csv_rows(path: Path) -> Iterator[list[str]]:
    """The rows after the header."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_TEXT))
    opener: Callable[..., TextIO] = igzip.open if is_gzip(path) else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as stream:
        rows = csv.reader(stream, strict=True)
        try:
            width = len(next(rows))
            for row in filter(None, rows):
                if len(row) != width:
                    raise csv.Error
                yield row
            return
        except csv.Error:
            message = f"{path}, line {rows.line_num}: {_BAD_ROW}"
        except UnicodeDecodeError:
            message = f"{path} is not UTF-8 text. Use the file as it was published."
        except (gzip.BadGzipFile, EOFError, isal_zlib.error):  # type: ignore[misc]
            message = f"{path} {DAMAGED}"
    # Raised outside the handler, as a decoding error holds the text.
    raise InputError(message)


def _read_csv(paths: Sequence[Path | str], *, names: Sequence[str], compression: str, parallel: bool) -> str:
    # All text, so that only the rows that pass a filter are converted.
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({_sql_paths(paths)}, columns = {{{types}}}, header = true, auto_detect = false, "
        f"buffer_size = {_READ_BUFFER}, parallel = {parallel}, "
        f"""delim = ',', quote = '"', escape = '"', compression = '{compression}')"""
    )


def _sql_paths(paths: Sequence[Path | str]) -> str:
    # DuckDB takes every path for a pattern, and folders named `key=value` for columns.
    return f"[{', '.join(sql_text(glob.escape(str(path))) for path in paths)}], hive_partitioning = false"


def _column_names(path: Path) -> list[str]:
    opener = gzip.open if is_gzip(path) else open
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


def pipes_have_paths() -> bool:
    """Whether DuckDB can be given a pipe by its path on this system."""
    return sys.platform in ("linux", "darwin") and Path("/dev/fd").is_dir()


@contextmanager
def _inflating(path: Path) -> Iterator[str]:
    """The path of a pipe that a thread fills with the file's content.

    To its reader, a damaged file just ends. The error is raised on leaving, in place of any that it caused.
    """
    abandoned = threading.Event()
    reading, writing = os.pipe()
    if sys.platform == "linux":
        import fcntl

        # With the usual 64 kB, the two ends spend much of their time waking each other.
        with suppress(OSError):
            fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _BLOCK)

    def fill() -> None:
        with os.fdopen(writing, "wb") as pipe:
            for block in _inflated_blocks(path):
                if abandoned.is_set():
                    return
                pipe.write(block)

    with ThreadPoolExecutor(1) as pool, os.fdopen(reading, "rb", buffering=0) as rest:
        filling = pool.submit(fill)
        try:
            yield f"/dev/fd/{reading}"
        except BaseException:
            abandoned.set()
            raise
        finally:
            # Closing this end would not free a blocked writer, as a failed query may keep its own open.
            while rest.read(_BLOCK):
                pass
            filling.result()


def _inflated_blocks(path: Path) -> Iterator[bytes]:
    """Inflate a gzip file with ISA-L, which is several times faster than DuckDB and verifies the checksum."""
    try:
        with igzip.open(path) as stream:  # type: ignore[no-untyped-call]
            while block := stream.read(_BLOCK):
                yield block
    except (gzip.BadGzipFile, EOFError, isal_zlib.error):  # type: ignore[misc]
        raise InputError(f"{path} {DAMAGED}") from None


@contextmanager
def _progress_bar(parts: Sequence[Path]) -> Iterator[None]:
    """Show a bar while the block runs, if standard error is a terminal. It pulses until it has a figure.

    DuckDB's own estimate stands still on a gzipped file.
    """
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (parts and console.is_terminal):
        yield
        return
    size = sum(part.stat().st_size for part in parts)
    finished = threading.Event()
    with Progress(console=console, transient=True) as bar:
        name = parts[0].name if len(parts) == 1 else "the parts"
        task = bar.add_task(escape(f"Reading {name}"), total=None)

        def follow() -> None:
            while not finished.wait(_SECONDS_BETWEEN_UPDATES):
                if (done := bytes_read(parts)) is not None:
                    bar.update(task, completed=done, total=size)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()


def bytes_read(parts: Sequence[Path]) -> int | None:
    """How far this process has got through the files, or None where the system does not say."""
    import psutil

    positions = {file.path: getattr(file, "position", None) for file in psutil.Process().open_files()}
    before = 0
    for part in parts:
        position: int | None = positions.get(str(part.resolve()))
        if position is not None:
            return before + position
        before += part.stat().st_size
    return None
