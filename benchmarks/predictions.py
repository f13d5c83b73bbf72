"""`clingate check predictions` on a large file with three group columns."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from benchmarks.processes import cost_of


def _write(path: Path, rows: int) -> None:
    generator = np.random.default_rng(0)
    risks = special.expit(generator.normal(-1.7, 1.2, rows))
    columns = {
        "id": np.arange(rows),
        "patient": generator.integers(rows * 2 // 3, size=rows),
        "died": (generator.random(rows) < risks).astype(int),
        "risk": risks.round(8),
        "sex": generator.choice(["F", "M"], rows),
        "age_band": generator.choice(["under 45", "45-64", "65-79", "80 and over"], rows),
        "region": generator.choice(["north", "south", "east", "west", "islands", "capital"], rows),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def run(quick: bool = False) -> list[tuple[str, str]]:
    command = [
        sys.executable,
        "-m",
        "clingate.cli",
        "check",
        "predictions",
        "risks.csv",
        "--id=id",
        "--patient=patient",
    ]
    command += ["--label=died", "--score=risk", "--group=sex", "--group=age_band", "--group=region"]
    lines, times = [], []
    for rows in (5_000, 50_000) if quick else (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as scratch:
            _write(Path(scratch, "risks.csv"), rows)
            seconds, megabytes = cost_of(command, Path(scratch), Path(scratch, "store"), (0, 1))
        times.append(seconds)
        lines.append((f"{rows:,} rows", f"{seconds:.1f} s, peak {megabytes:,.0f} MB"))
    return [*lines, ("Time for ten times the rows", f"{times[1] / times[0]:.1f} times")]
