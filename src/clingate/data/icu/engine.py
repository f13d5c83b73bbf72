"""A DuckDB connection that stays offline, spills privately and never repeats a row in an error."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.files import private_folder, store_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DAMAGED = "is cut short or damaged. Download it again."
_MEMORY_LIMIT = "1GB"
# Each thread holds read buffers, which count against the memory limit.
_MOST_THREADS = 8


def sql_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Engine:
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
            return (
                f"{reading}, line {line[1]}: not a UTF-8 row with the header's columns. "
                "The file is cut short, damaged or edited; use it as it was published."
            )
        if text.startswith("Invalid Input Error: The CSV Parser state machine"):
            return f"{reading} mixes line endings or has a stray quote. Use the file as it was published."
        if kind in ("IOException", "InvalidInputException", "Error"):
            return f"{reading} {DAMAGED}"
        return (
            f"{reading} could not be read (DuckDB raised {kind}; its text may quote a row, so is withheld)."
        )


@contextmanager
def open_engine() -> Iterator[Engine]:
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
