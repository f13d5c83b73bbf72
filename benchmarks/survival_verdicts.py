"""The rows of the benchmark of verdicts that have a time to an event, with half the patients censored."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import survival_systems as systems
from benchmarks.risk_systems import SHARES
from benchmarks.verdicts import DATA_SETS, Row, cases_blocking
from clingate.engine.in_process import check_rules
from clingate.io.formats import Frame
from clingate.measure.task import Check
from clingate.tabular.models.prediction_file import PredictionColumns
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.prediction.check import PredictionInputs, prediction_check

_BATCH = 20

CATALOGUE = [
    Row("Time to event: true risks", True, 10_000, systems.sound),
    Row(
        "Time to event: true risks with a competing event, no groups",
        True,
        10_000,
        partial(systems.sound, competing=0.1, shares={}),
    ),
    Row("Time to event: hazards doubled", False, 10_000, partial(systems.hazards_multiplied, by=2)),
    Row(
        "Time to event: hazards doubled in a group of 12%",
        False,
        10_000,
        partial(systems.hazards_multiplied, by=2, race="B"),
    ),
    Row("Time to event: a competing event is ignored", False, 10_000, systems.competing_events_ignored),
    Row("Time to event: a group of 5% is ranked at chance", False, 10_000, systems.group_at_chance),
]


def check_of(table: pd.DataFrame) -> Check:
    """State the check of a table by all its groups."""
    columns = PredictionColumns("risk", "label", groups=tuple(name for name in SHARES if name in table))
    competing = ("2",) if (table["label"] == 2).any() else ()
    outcome = OutcomeSettings(time="time", horizons=(systems.HORIZON,), competing=competing)
    table = table[["risk", "label", "time", *columns.groups]]
    return prediction_check(PredictionInputs(Frame(table), columns, outcome), "restricted")


def let_through(row: Row, seeds: range) -> list[bool]:
    """Tell which of a row's data sets pass. Each check stops at the first case that blocks."""
    rules, passed, suspect = check_rules(None), [], None
    for seed in seeds:
        blocking = next(cases_blocking(check_of(row.table(seed)), rules, suspect), None)
        suspect = blocking or suspect
        passed.append(blocking is None)
    return passed


def lines(quick: bool = False) -> Iterator[str]:
    """Yield a line of the table of verdicts for each row."""
    seeds = range(1 if quick else DATA_SETS)
    batches = [seeds[start : start + _BATCH] for start in seeds[::_BATCH]]
    with ProcessPoolExecutor(os.cpu_count(), initializer=threadpool_limits, initargs=(1,)) as pool:
        for row in CATALOGUE:
            passed = np.concatenate(list(pool.map(partial(let_through, row), batches)))
            kind = "sound" if row.is_sound else "faulty"
            yield f"| {row.title} | {kind} | {row.patients:,} | {len(passed)} | {passed.mean():.1%} |  |"


def run(quick: bool = False) -> Iterator[str]:
    """Yield the lines of a Markdown table."""
    yield "| System | Kind | Patients | Data sets | Let through | `clingate power` |"
    yield "|---|---|---|---|---|---|"
    yield from lines(quick)
