"""The demo suite from an empty store, and again after editing only a threshold."""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import cost_of

ROOT = Path(__file__).parent.parent


def run(quick: bool = False) -> list[tuple[str, str]]:
    lines = []
    selections = {
        "tabular_dp/mortality": ["--eval-scenario=tabular_dp/mortality"],
        "All tabular scenarios": [],
    }
    for name, selection in list(selections.items())[: 1 if quick else None]:
        with tempfile.TemporaryDirectory() as scratch:
            store, edited = Path(scratch, "store"), Path(scratch, "thresholds.yaml")
            edited.write_text((ROOT / "thresholds.yaml").read_text().replace("min: 0.70", "min: 0.71"))
            pytest = str(Path(sys.executable).with_name("pytest"))
            command = [pytest, "evals", "-m", "tabular", f"--eval-out={scratch}/out", *selection]
            cold, _ = cost_of(command, ROOT, store)
            warm = [cost_of([*command, f"--eval-thresholds={edited}"], ROOT, store)[0] for _ in range(5)]
        lines.append(
            (name, f"{cold:.0f} s from cold; {statistics.median(warm):.1f} s after editing a threshold")
        )
    return lines
