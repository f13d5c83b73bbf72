"""Write a simulated population to a folder, in a database's native layout."""

from __future__ import annotations

import gzip
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from clingate.core.errors import InputError, suggest
from clingate.data.simulated import as_eicu, as_hirid, as_mimic
from clingate.data.simulated.physiology import SIGNS
from clingate.data.simulated.population import Block, simulate
from clingate.data.simulated.sites import ACADEMIC_CENTRE, Site, UnitError

LAYOUTS: Mapping[str, Callable[[Block, int], dict[str, pd.DataFrame]]] = {
    "mimic-iv": as_mimic.tables,
    "eicu": as_eicu.tables,
    "hirid": as_hirid.tables,
    "hirid-csv": partial(as_hirid.tables, form="csv"),
}


def write_database(
    layout: str,
    folder: Path,
    *,
    patients: int,
    seed: int = 0,
    site: Site = ACADEMIC_CENTRE,
    unit_error: UnitError | None = None,
) -> None:
    """The same site, size and seed give the same patients in every layout."""
    if layout not in LAYOUTS:
        raise InputError(f"There is no layout '{layout}'. {suggest(layout, LAYOUTS)}")
    for name in unit_error or {}:
        if name not in SIGNS:
            raise InputError(f"The simulator has no concept '{name}'. {suggest(name, SIGNS)}")
    begun: set[str] = set()
    for number, block in enumerate(simulate(site, patients, seed)):
        for name, frame in LAYOUTS[layout](_in_wrong_units(block, unit_error or {}), number).items():
            _write(frame, folder / name, append=name in begun)
            begun.add(name)


def _in_wrong_units(block: Block, unit_error: UnitError) -> Block:
    value = block.measurements["value"]
    for name, (scale, shift) in unit_error.items():
        value = value.mask(block.measurements["concept"] == name, value * scale + shift)
    return replace(block, measurements=block.measurements.assign(value=value))


def _write(frame: pd.DataFrame, path: Path, *, append: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=not append))
    content = text.getvalue().to_pybytes()
    with path.open("ab" if append else "wb") as stream:
        stream.write(gzip.compress(content, compresslevel=1, mtime=0) if path.suffix == ".gz" else content)
