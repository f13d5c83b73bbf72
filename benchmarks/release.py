"""Timing a command beside the same command of release 0d46668, like for like."""

import compileall
import io
import os
import resource
import statistics
import subprocess
import tarfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clingate.core.errors import ClingateError

RELEASE = "0d46668"
ROOT = Path(__file__).parents[1]
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Seconds(NamedTuple):
    """The wall time of a command, and the processor time of all its processes."""

    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of processor time)"

    def against(self, other: "Seconds") -> str:
        """Give this time, and how many times faster it is than `other` by each clock."""
        return f"{self}: {other.wall / self.wall:.2f} ({other.cpu / self.cpu:.2f}) times faster"


def released(folder: Path) -> Path:
    """Unpack the release into `folder`, compile it, and return its root."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise ClingateError(f"It needs a git clone that has the commit {RELEASE}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    return compiled(folder / "release")


def compiled(root: Path = ROOT) -> Path:
    """Compile a checkout's source to bytecode, as pip does on installing, and return its root."""
    compileall.compile_dir(root / "src", quiet=1)
    return root


def seconds_of(
    command: Sequence[str], root: Path, folder: Path, store: Path, statuses: tuple[int, ...] = (0,)
) -> Seconds:
    """Time a command in `folder`, on one thread, with the clingate of the checkout at `root`."""
    environment = os.environ | _ONE_THREAD | {"PYTHONPATH": str(root / "src"), "CLINGATE_STORE": str(store)}
    start = _clocks()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    end = _clocks()
    # Python also ends with status 1 on a crash.
    if done.returncode not in statuses or "Traceback" in done.stderr:
        raise ClingateError(f"It ended with status {done.returncode}: {(done.stdout + done.stderr)[-500:]}")
    return Seconds(end.wall - start.wall, end.cpu - start.cpu)


def medians(sides: Mapping[str, Callable[[], Seconds]], repeats: int) -> dict[str, Seconds]:
    """Run the sides in turn, so that a busy spell slows them alike, and give each one's median times."""
    rounds = [{name: run() for name, run in sides.items()} for _ in range(repeats)]
    by_side = {name: zip(*(times[name] for times in rounds), strict=True) for name in sides}
    return {name: Seconds(*map(statistics.median, clocks)) for name, clocks in by_side.items()}


def _clocks() -> Seconds:
    return Seconds(time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
