"""The four tabular scenarios that release 0d46668 had, from an empty store and fully stored, beside it.

Today's files for them ask for more systems, attacks and epochs, so today's code also runs the release's own.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.release import RELEASE, ROOT, Seconds, compiled, medians, released, seconds_of

SCENARIOS = (
    "tabular_dp/cross_site",
    "tabular_dp/mortality",
    "tabular_synthetic/fidelity",
    "fl_icupred/readmission",
)
REPEATS = 5


def _evaluation(code: Path, suite: Path, scratch: Path, scenarios: tuple[str, ...]) -> Seconds:
    pytest = str(Path(sys.executable).with_name("pytest"))
    selection = [f"--eval-scenario={scenario}" for scenario in scenarios]
    command = [pytest, "evals", "-m", "tabular", f"--eval-out={scratch / 'out'}", *selection]
    return seconds_of(command, code, suite, scratch / "store")


def run(quick: bool = False) -> Iterator[tuple[str, str]]:
    scenarios = SCENARIOS[:1] if quick else SCENARIOS
    with tempfile.TemporaryDirectory() as scratch:
        old, new = released(Path(scratch)), compiled()
        places = {RELEASE: (old, old), "today's files": (new, ROOT), "the release's files": (new, old)}
        sides = {
            name: partial(_evaluation, code, suite, Path(scratch, str(number)), scenarios)
            for number, (name, (code, suite)) in enumerate(places.items())
        }
        # The first round fills each side's store.
        for state, repeats in (("From cold", 1), ("Fully stored", 1 if quick else REPEATS)):
            times = medians(sides, repeats)
            release = times.pop(RELEASE)
            yield f"{state}, release {RELEASE}", str(release)
            yield from ((f"{state}, now, on {name}", now.against(release)) for name, now in times.items())
