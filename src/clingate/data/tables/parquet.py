"""Parquet."""

from __future__ import annotations

from pathlib import Path

from clingate.data.tables import limits
from clingate.data.tables.table import Table


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        file = pq.ParquetFile(stream)
        metadata = file.metadata
        limits.check_shape(str(path), metadata.num_rows, metadata.num_columns)
        unpacked = sum(metadata.row_group(at).total_byte_size for at in range(metadata.num_row_groups))
        limits.check_bytes(str(path), unpacked, unpacked=True)
        content = file.read()
    return Table.of_records(str(path), content.column_names, content.columns)
