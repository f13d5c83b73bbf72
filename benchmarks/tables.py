"""Reading a wide CSV, whose time must be linear in its cells."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import best_seconds
from clingate.io.formats import read_table

ROWS = 600


def run(quick: bool = False) -> list[tuple[str, str]]:
    lines, times = [], []
    for columns in (90, 900) if quick else (900, 9_000):
        cells = np.random.default_rng(0).random((ROWS, columns))
        header = ",".join(["died", "risk", *(f"gene_{number}" for number in range(columns - 2))])
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "wide.csv")
            np.savetxt(path, cells, fmt="%.4f", delimiter=",", header=header, comments="")
            times.append(best_seconds(partial(read_table, path, expect=["died", "risk"]), repeats=2))
        lines.append((f"{ROWS} rows of {columns:,} columns", f"{times[-1]:.2f} s"))
    return [*lines, ("Time for ten times the columns", f"{times[1] / times[0]:.1f} times")]
