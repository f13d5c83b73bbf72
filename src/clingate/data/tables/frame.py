"""A caller's DataFrame, read as the table that it would be if it were saved."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa

from clingate.core.files import file_digest
from clingate.data.tables import limits
from clingate.data.tables.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class Frame:
    """A DataFrame in the place of a file. `argument` tells it from the others of the same call."""

    data: pd.DataFrame
    argument: str = ""

    @property
    def name(self) -> str:
        return f"DataFrame ({self.argument})" if self.argument else "DataFrame"

    def __str__(self) -> str:
        return f"the {self.name}"

    def columns(self) -> Iterator[tuple[str, pd.Series]]:
        """The named levels of the index, unless a column has the name, and then the columns."""
        for level, name in enumerate(self.data.index.names):
            if name is not None and name not in self.data.columns:
                yield str(name), pd.Series(self.data.index.get_level_values(level))
        yield from ((str(name), column) for name, column in self.data.items())

    @cached_property
    def table(self) -> Table:
        limits.check_shape(str(self), *self.data.shape)
        columns = list(self.columns())
        names = [name for name, _ in columns]
        return Table.of_records(str(self), names, [_cells(column) for _, column in columns])


Source = Path | Frame


def source_digest(source: Source) -> str:
    """The SHA-256 of a file, or of a DataFrame's names and cells."""
    if isinstance(source, Path):
        return file_digest(source)
    content = pa.table(list(source.table.cells), names=list(source.table.columns)).combine_chunks()
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, content.schema) as stream:
        stream.write_table(content)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def same_source(first: Source, second: Source) -> bool:
    if isinstance(first, Frame) and isinstance(second, Frame):
        return first.data is second.data
    return isinstance(first, Path) and isinstance(second, Path) and first.samefile(second)


def _cells(column: pd.Series) -> pa.ChunkedArray:
    """Typed as in Parquet. Mixed values, intervals, periods and durations become text, as in a CSV."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return _cells(pd.Series(column.cat.categories)).take(pa.array(codes, mask=codes < 0))
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        cells = None
    if cells is None or isinstance(cells.type, pa.BaseExtensionType | pa.DurationType):
        texts = [None if blank else str(value) for value, blank in zip(column, column.isna(), strict=True)]
        cells = pa.array(texts, pa.large_string())
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
