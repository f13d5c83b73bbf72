"""`clingate check synthetic` beside the same command of release 0d46668, and on ten times the rows."""

import io
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import clingate
from clingate.core.errors import ClingateError
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.synthetic import leaks
from clingate.tabular.synthetic.data import as_one_table

RELEASE = "0d46668"
_TABLES = ("train", "holdout", "synthetic")


def _released_source(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        raise ClingateError(f"It needs a git clone that has the commit {RELEASE}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    return folder / "release/src"


def _write_tables(folder: Path, rows: int) -> None:
    """Draw each of SUPPORT2's columns within each outcome, as it has too few patients for three tables."""
    real, generator = as_one_table(SUPPORT2.load()), np.random.default_rng(0)
    for name in _TABLES:
        labels = generator.choice(real["label"], rows)
        died, lived = (leaks.shuffled(real[real["label"] == label], rows, generator) for label in (1, 0))
        died.where(died["label"].eq(labels), lived, axis=0).to_csv(folder / f"{name}.csv", index=False)


def _seconds(source: Path, folder: Path) -> np.ndarray:
    """Give the wall time and the processor time of one check, on one thread."""
    files = [word for name in _TABLES for word in (f"--{name}", f"{name}.csv")]
    command = [sys.executable, "-m", "clingate.cli", "check", "synthetic", *files, "--label", "label"]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    environment = {**os.environ, **threads, "PYTHONPATH": str(source)}

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    start = clocks()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if "The report is" not in done.stdout:
        raise ClingateError(f"The check gave no report: {done.stderr[-300:]}")
    return clocks() - start


def _text(seconds: np.ndarray, other: np.ndarray | None = None, of: str = "") -> str:
    times = f"{seconds[0]:.1f} s ({seconds[1]:.1f} s of processor time)"
    return times if other is None else "{}: {:.2f} ({:.2f}) times {}".format(times, *seconds / other, of)


def run(quick: bool = False) -> Iterator[tuple[str, str]]:
    """Yield each time, with what it is of."""
    rows, source = 200 if quick else 5000, Path(clingate.__file__).parents[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_tables(folder, rows)
        now = _seconds(source, folder)
        if quick:
            yield f"{rows:,} rows a table", _text(now)
            return
        released = _seconds(_released_source(folder), folder)
        yield f"{rows:,} rows a table, release {RELEASE}", _text(released)
        yield f"{rows:,} rows a table", _text(now, released, "the release's")
        _write_tables(folder, 10 * rows)
        yield f"{10 * rows:,} rows a table", _text(_seconds(source, folder), now, f"that of {rows:,}")
