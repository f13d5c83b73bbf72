"""`clingate check predictions` as a whole command: beside the release, beside a script, and as it grows."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import clingate
from benchmarks.processes import cost_of
from benchmarks.release import RELEASE, ROOT, Seconds, compiled, medians, released, seconds_of
from clingate.core.errors import ClingateError
from clingate.stats.bootstrap import REPLICATES

_CHECK = [
    sys.executable,
    "-m",
    "clingate.cli",
    "check",
    "predictions",
    "risks.csv",
    "--label=died",
    "--score=risk",
]
_GROUPS = ("sex", "age_band")
_BY_GROUP = [f"--group={column}" for column in _GROUPS]
_SITES = 200
# Two sets of 2,000 resamples differ by about 2% of an interval's width at each end.
_MOST_APART = 0.1


def _write(folder: Path, rows: int) -> None:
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
        "site": generator.choice([f"H{number:03}" for number in range(_SITES)], rows),
    }
    pd.DataFrame(columns).to_csv(folder / "risks.csv", index=False)


def _check(root: Path, folder: Path, out: str, *options: str) -> Callable[[], Seconds]:
    """Make a function that times the check of the checkout at `root`, from an empty store."""

    def timed() -> Seconds:
        with tempfile.TemporaryDirectory() as store:
            return seconds_of(
                [*_CHECK, *_BY_GROUP, *options, f"--out={out}"], root, folder, Path(store), (0, 1)
            )

    return timed


def _cells(folder: Path) -> str:
    return f"{len(json.loads((folder / 'scorecard.json').read_text())['cells']):,} cells"


def _beside_the_release(folder: Path) -> Iterator[tuple[str, str]]:
    roots = {"release": released(folder), "now": compiled()}
    for rows, sites, repeats in ((10_000, False, 7), (100_000, True, 3)):
        _write(folder, rows)
        options = ["--site=site"] if sites else []
        times = medians(
            {side: _check(root, folder, f"of-{side}", *options) for side, root in roots.items()}, repeats
        )
        work = f"{rows:,} rows, two groups" + (f", {_SITES} sites" if sites else "")
        yield f"{work}, release {RELEASE}, {_cells(folder / 'of-release')}", str(times["release"])
        yield f"{work}, {_cells(folder / 'of-now')}", times["now"].against(times["release"])


def _beside_the_peer(folder: Path, rows: int, repeats: int) -> Iterator[tuple[str, str]]:
    """Time both on rows that are so few that the check too resamples single patients."""
    _write(folder, rows)
    peer = [
        sys.executable,
        str(ROOT / "benchmarks/predictions_peer.py"),
        "risks.csv",
        str(REPLICATES),
        *_GROUPS,
    ]
    sides = {
        "peer": lambda: seconds_of(peer, ROOT, folder, folder),
        "now": _check(compiled(), folder, "of-now"),
    }
    times = medians(sides, repeats)
    yield f"{rows:,} rows, two groups, by scikit-learn, scipy and fairlearn", str(times["peer"])
    yield "The same by the check, with its gates and report", times["now"].against(times["peer"])
    yield "How well they agree", _agreement(folder)


def _agreement(folder: Path) -> str:
    """Compare every cell with the peer's, and refuse a timing of two different results."""
    cells = clingate.read_scorecard(folder / "of-now/scorecard.json").cells
    peer = json.loads((folder / "peer.json").read_text())
    ours = np.array([(cell.value, cell.low, cell.high) for cell in cells], float)
    apart = abs(ours - [peer[cell.name] for cell in cells])
    # A percentile interval of the calibration error has a bias that the check's allows for.
    alike = [cell.metric != "ece" for cell in cells]
    values, ends = apart[:, 0].max(), (apart[:, 1:].max(axis=1) / (ours[:, 2] - ours[:, 1]))[alike].max()
    found = (
        f"{len(cells)} values within {values:.0e}; interval ends, but for ece, within {ends:.0%} of the width"
    )
    if not (values < 1e-4 and ends < _MOST_APART):
        raise ClingateError(f"The check and the peer disagree: {found}.")
    return found


def _growth(folder: Path, rows: int) -> Iterator[tuple[str, str]]:
    command, times = [*_CHECK, *_BY_GROUP, "--group=region", "--id=id", "--patient=patient"], []
    for size in (rows, 10 * rows):
        _write(folder, size)
        seconds, megabytes = cost_of(command, folder, folder / f"store-{size}", (0, 1))
        times.append(seconds)
        yield f"{size:,} rows, three groups, repeat patients", f"{seconds:.1f} s, peak {megabytes:,.0f} MB"
    yield "Time for ten times the rows", f"{times[1] / times[0]:.1f} times"


def run(quick: bool = False) -> Iterator[tuple[str, str]]:
    """Yield each time, with what it is of. A ratio is by the wall clock, and then by processor time."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not quick:
            yield from _beside_the_release(folder)
        yield from _beside_the_peer(folder, *((3000, 1) if quick else (10_000, 3)))
        yield from _growth(folder, 5000 if quick else 100_000)
