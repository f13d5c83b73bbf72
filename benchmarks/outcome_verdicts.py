"""How often the shipped thresholds let through models of measurements, of classes and of weighted samples."""

from collections.abc import Iterator

from benchmarks import outcome_systems as systems
from benchmarks.verdicts import Row, table

# One data set takes up to five seconds.
_DATA_SETS = 40
CATALOGUE = [
    Row(title, is_sound, size, make, data_sets=_DATA_SETS)
    for is_sound, rows in ((True, systems.SOUND), (False, systems.FAULTY))
    for title, size, make in rows
]


def run(quick: bool = False) -> Iterator[str]:
    return table(CATALOGUE, quick)
