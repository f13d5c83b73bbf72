"""`clingate check table` on a large table, from the start of the process to the report."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import best_seconds

QUASI = {"age": 70, "sex": 2, "race": 6, "zip3": 900, "year": 10}


def run(quick: bool = False) -> list[tuple[str, str]]:
    rows, generator = 10_000 if quick else 1_000_000, np.random.default_rng(0)
    sizes = QUASI | {"diagnosis": 500, "visitor": rows // 2}
    table = pd.DataFrame({name: generator.integers(levels, size=rows) for name, levels in sizes.items()})
    options = ["--secret=diagnosis", *(f"--quasi={name}" for name in QUASI)]
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        table.to_csv(Path(scratch, "table.csv"), index=False)
        for what, more in {"one for each patient": [], "about two for each": ["--patient=visitor"]}.items():
            command = [sys.executable, "-m", "clingate.cli", "check", "table", "table.csv", *options, *more]
            seconds = best_seconds(partial(subprocess.run, command, cwd=scratch, capture_output=True), 1)
            assert Path(scratch, "reports/report.html").exists()
            lines.append((f"{rows:,} rows, {what}", f"{seconds:.1f} s"))
    return lines
