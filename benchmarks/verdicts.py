"""How often the shipped thresholds let sound systems through, and how often they stop faulty ones."""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from types import MappingProxyType

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import exposure, text_faults
from benchmarks import outcome_systems as outcomes
from benchmarks import risk_systems as systems
from benchmarks.risk_systems import AUROC, EVENT_RATE, SHARES
from clingate.core.thresholds import WHOLE
from clingate.engine.in_process import GivenRuns, check_rules, suite_of_checks
from clingate.engine.plan import Case, is_requested, plan
from clingate.engine.planner import Fixture
from clingate.engine.runner import Runner
from clingate.engine.scores import judged
from clingate.engine.suite import Rules
from clingate.io.formats import Frame
from clingate.measure.levels import SITE
from clingate.measure.predictions import Predictions
from clingate.measure.task import Check, Evidence
from clingate.measure.wrappers import by_group, by_site
from clingate.power.design import Design
from clingate.power.forecast import Simulation
from clingate.store.runs import Store
from clingate.tabular.models.prediction_file import PredictionColumns
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.prediction.check import PredictionInputs, prediction_check
from clingate.tabular.risk_run import sample_of

DATA_SETS = 200
# A rate near two thirds needs more than a rate near 0 or 1, to be known within a few points.
_MORE_DATA_SETS = 600
_BATCH = 20
_OTHER_COLUMNS = ("id", "risk", "died", "site", "baseline", *outcomes.COLUMNS)


@dataclass(frozen=True)
class Row:
    """A system of the catalogue. One with a `design` is also forecast by `clingate power`."""

    title: str
    is_sound: bool
    patients: int
    make: Callable[[np.random.Generator, int], pd.DataFrame]
    design: Design | None = None
    data_sets: int = DATA_SETS

    def table(self, seed: int) -> pd.DataFrame:
        """Make one data set. No two rows share theirs."""
        generator = np.random.default_rng([seed, self.patients, zlib.crc32(self.title.encode())])
        return self.make(generator, self.patients)


def sound(title, patients, event_rate=EVENT_RATE, auroc=AUROC, sites=None, shares=SHARES) -> Row:
    """Make the row of true risks that are independent of the groups and sites."""
    make = partial(systems.sound, event_rate=event_rate, auroc=auroc, sites=sites, shares=shares)
    return Row(title, True, patients, make, Design(patients, event_rate, auroc, shares, sites))


def _faulty(title, make, *sizes, **settings) -> list[Row]:
    return [Row(title, False, size, partial(make, **settings)) for size in sizes or [10_000]]


CATALOGUE = [
    replace(sound("True risks", 2000), data_sets=_MORE_DATA_SETS),
    sound("True risks", 10_000),
    sound("True risks, at ten equal sites", 10_000, sites=10),
    replace(
        sound("True risks, AUROC 0.75, 30% events, no groups", 1600, 0.3, 0.75, shares={}),
        data_sets=_MORE_DATA_SETS,
    ),
    Row("True risks that rise with age", True, 10_000, systems.risk_rising_with_age),
    Row("A retrained model that is as good as its baseline", True, 10_000, systems.retrained),
    *_faulty("A 2% outcome with risks divided by 100", systems.risks_divided, event_rate=0.02, by=100),
    *_faulty("A 2% outcome with odds times 3", systems.odds_multiplied, event_rate=0.02, by=3),
    *_faulty("At chance within each of ten sites, with a pooled AUROC of 0.771", systems.chance_within_sites),
    *_faulty("One site of ten has its odds divided by 5", systems.one_site_too_low),
    *_faulty("Twenty sites of 100 patients have random scores", systems.small_random_sites),
    *_faulty("A group of 1,209 has nine events, all missed", systems.nine_events_missed),
    *_faulty(
        "A group of 12% loses 20 points of sensitivity to low odds", systems.group_with_low_odds, 2000, 10_000
    ),
    *_faulty(
        "A group of 12% loses 20 points of sensitivity to unseen events", systems.group_with_unseen_events
    ),
    *_faulty(
        "A change costs a group of 45% 0.034 of AUROC", systems.group_pays_for_change, column="sex", level="F"
    ),
    *_faulty(
        "A change costs a group of 12% 0.034 of AUROC",
        systems.group_pays_for_change,
        10_000,
        30_000,
        column="race",
        level="B",
    ),
    *_faulty(
        "A change to lower odds costs everyone 14 points of sensitivity", systems.change_lowers_the_odds
    ),
    *_faulty("A change to true risks costs everyone 14 points of sensitivity", systems.baseline_flagged_more),
]


def options_for(table: pd.DataFrame) -> dict:
    """Give the arguments of `clingate.check_predictions` that check a table by all its columns."""
    options = {"table": table, "label": "died", "score": "risk"}
    options |= {"groups": tuple(table.columns.difference(_OTHER_COLUMNS, sort=False))}
    options |= {"site": "site" if "site" in table else None, "id": None, "baseline": None}
    if "baseline" in table:
        table = table.assign(id=table.index)
        options |= {"table": table, "id": "id", "baseline": table[["id"]].assign(risk=table["baseline"])}
    return options | outcomes.options_for(table)


def blocking_cases(table: pd.DataFrame, rules: Rules, first: str | None = None) -> Iterator[str]:
    """Yield the ids of the cases that block a check of a table, trying the case `first` before the others.

    This is the engine's check, less the cases that have no gate and the work that no verdict reads.
    """
    options = options_for(table)
    settings, scores = outcomes.settings_of(options)
    columns = PredictionColumns(scores, **{key: options[key] for key in ("label", "id", "groups", "site")})
    baseline = None if options["baseline"] is None else Frame(options["baseline"], "baseline")
    check = prediction_check(
        PredictionInputs(Frame(options["table"]), columns, settings, baseline), "restricted"
    )
    return cases_blocking(check, rules, first)


def cases_blocking(check: Check, rules: Rules, first: str | None = None) -> Iterator[str]:
    """Do the same for a check that is already stated."""
    suite = suite_of_checks([check], rules)
    cases = [_lightened(case, rules) for case in plan(suite) if _may_be_gated(case, rules)]
    earlier = GivenRuns({(check.id, name): run for name, run in check.baseline.items()})
    runner = Runner(suite, cases, Store(transient=True), lambda _step: None, earlier)
    for case in sorted(cases, key=lambda case: case.id != first):
        score = runner.score(case, lambda _scenario, system: Fixture(check.systems[system.name][1]))
        if judged(score, rules.thresholds).blocks:
            yield case.id


def _may_be_gated(case: Case, rules: Rules) -> bool:
    gates = tuple(gate for gate in rules.thresholds.gates if gate.metric == case.metric.name)
    thresholds = rules.thresholds.model_copy(update={"gates": gates})
    if case.measure.by is None:
        return thresholds.gate_for(case.subject().address) is not None
    return is_requested(case, thresholds)


def _lightened(case: Case, rules: Rules) -> Case:
    """Drop a case's exhibits, and most resamples of levels that are screened by exact limits alone."""
    measure, metric, column = replace(case.measure, exhibits=None), case.measure.metric, case.measure.by
    gates = (g for g in rules.thresholds.gates if g.metric == metric.name and g.slice not in (None, WHOLE))
    if (
        case.outcome == "binary"
        and column
        and metric.margins
        and all(gate.decide == "screen" for gate in gates)
    ):
        wrapper = by_site if column == SITE else partial(by_group, column=column)
        measure = replace(measure, compute=wrapper(metric, _with_few_resamples).compute)
    return replace(case, measure=measure)


def _with_few_resamples(evidence: Evidence) -> Predictions:
    sample = sample_of(Binary(), evidence.run, evidence.restricted)
    return sample.remembered(
        "few", lambda: replace(sample, bootstrap=replace(sample.bootstrap, replicates=8))
    )


def let_through(row: Row, seeds: range, rules: Rules | None = None) -> list[bool]:
    """Tell which of a row's data sets pass. Each check stops at the first case that blocks."""
    rules, passed, suspect = rules or check_rules(None), [], None
    for seed in seeds:
        blocking = next(blocking_cases(row.table(seed), rules, suspect), None)
        suspect = blocking or suspect
        passed.append(blocking is None)
    return passed


def forecast(design: Design, rules: Rules | None = None) -> float:
    """Give the chance of passing every gate that `clingate power` states."""
    simulation = Simulation(design, rules or check_rules(None))
    return simulation.chance(design.patients, simulation.gates)


def _text_let_through(title: str, seeds: range) -> list[bool]:
    return [bool(text_faults.SYSTEMS[title][1](seed)) for seed in seeds]


def table(catalogue: Sequence[Row], quick: bool, texts: Mapping = MappingProxyType({})) -> Iterator[str]:
    """Yield the lines of a Markdown table of these risk models, and then of these text systems."""
    yield "| System | Kind | Patients | Data sets | Let through | `clingate power` |"
    yield "|---|---|---|---|---|---|"
    with ProcessPoolExecutor(os.cpu_count(), initializer=threadpool_limits, initargs=(1,)) as pool:

        def started(work: Callable[[range], list[bool]], data_sets: int) -> Iterator[list[bool]]:
            seeds = range(1 if quick else data_sets)
            return pool.map(work, [seeds[start : start + _BATCH] for start in seeds[::_BATCH]])

        rows = [
            (
                row.title,
                row.is_sound,
                f"{row.patients:,}",
                row.design,
                started(partial(let_through, row), row.data_sets),
            )
            for row in catalogue
        ]
        rows += [
            (title, is_sound, "", None, started(partial(_text_let_through, title), DATA_SETS))
            for title, (is_sound, _) in texts.items()
        ]
        for title, is_sound, patients, design, batches in rows:
            passed = [one for batch in batches for one in batch]
            figures = (
                str(len(passed)),
                f"{np.mean(passed):.1%}",
                f"{forecast(design):.1%}" if design else "",
            )
            yield f"| {' | '.join((title, 'sound' if is_sound else 'faulty', patients, *figures))} |"


def run(quick: bool = False) -> Iterator[str]:
    yield from table(CATALOGUE, quick, text_faults.SYSTEMS)
    yield from import_module("benchmarks.survival_verdicts").lines(quick)
    yield ""
    yield from exposure.run(quick)
