"""How often the shipped gates on utility and fidelity let a sound synthetic table through, and a faulty one.

The attacks are left out. ACTG 175 is the copy that lifelines ships.
"""

import importlib.util
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from clingate.core.scorecard import Cell, DataInfo, SystemInfo
from clingate.engine.in_process import check_rules, suite_of_checks
from clingate.engine.plan import is_requested, plan
from clingate.engine.scores import Score, judged, measure
from clingate.io.formats import Frame
from clingate.measure.task import Evidence
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.outcomes.settings import OutcomeSettings
from clingate.tabular.synthetic import cart
from clingate.tabular.synthetic.check import synthetic_check
from clingate.tabular.synthetic.data import SyntheticFiles, as_one_table
from clingate.tabular.synthetic.run import assess
from clingate.tabular.synthetic.system import shuffler

RUNS = 100
COX = "cox: days, cens == 1 ~ treat + age + cd40"
_BASELINE = ["age", "wtkg", "karnof", "race", "gender", "symptom", "preanti", "cd40", "cd80"]
_OPTIONS = {
    "SUPPORT2": {"label": "label", "groups": ("sex",), "analyses": ("logistic: label ~ age + sex",)},
    "ACTG 175": {"analyses": (COX,)},
    "ACTG 175, survival": {
        "label": "cens",
        "event": "1",
        "outcome": OutcomeSettings(time="days", horizons=(730,)),
        "analyses": (COX,),
    },
}
# From the training rows, fresh patients and a seed to the synthetic table.
Make = Callable[[pd.DataFrame, pd.DataFrame, int], pd.DataFrame]


@cache
def patients(data: str) -> pd.DataFrame:
    """Give a data set's table, with its outcome last."""
    if data == "SUPPORT2":
        return as_one_table(SUPPORT2.load())
    folder = Path(importlib.util.find_spec("lifelines").origin).parent
    return pd.read_csv(folder / "datasets/ACTG175.csv")[["treat", *_BASELINE, "days", "cens"]]


def _fresh(_train, fresh, _seed):
    return fresh


def _cart(train, _fresh, seed, rows=None):
    return cart.synthesize(train, rows or len(train), seed)


def _reversed(train, fresh, seed, rows=None):
    return _cart(train, fresh, seed, rows).assign(treat=lambda table: 1 - table["treat"])


def _shuffled(make, columns, train, fresh, seed):
    table = make(train, fresh, seed).reset_index(drop=True)
    table[columns] = table[columns].sample(frac=1, random_state=seed).to_numpy()
    return table


def _unrelated(_train, fresh, seed):
    return shuffler(fresh, len(fresh), seed)


@dataclass(frozen=True)
class Row:
    """A way to make a synthetic table from so many training `rows`. With `only`, that metric alone counts."""

    title: str
    is_sound: bool
    data: str
    rows: int
    make: Make
    only: str = ""

    def files(self, seed: int) -> SyntheticFiles:
        """Draw the tables. Where the training rows are all that there are, there is no holdout."""
        generator = np.random.default_rng([seed, self.rows, zlib.crc32(self.title.encode())])
        table = patients(self.data).sample(frac=1, random_state=generator)
        train, holdout, fresh = (table[at * self.rows : (at + 1) * self.rows] for at in range(3))
        tables = Frame(train), Frame(holdout) if len(holdout) else None, Frame(self.make(train, fresh, seed))
        return SyntheticFiles(*tables, **_OPTIONS[self.data])


_TRIAL = partial(Row, data="ACTG 175", rows=2139, only="estimate_shift")
CATALOGUE = [
    _TRIAL("CART", True, make=_cart),
    _TRIAL("CART, 20,000 rows", True, make=partial(_cart, rows=20_000)),
    _TRIAL("CART with the effect reversed", False, make=_reversed),
    _TRIAL("CART with the effect reversed, 100 rows", False, make=partial(_reversed, rows=100)),
    _TRIAL("CART with the effect erased", False, make=partial(_shuffled, _cart, ["treat"])),
    *(Row("Fresh real patients", True, "SUPPORT2", rows, _fresh) for rows in (3000, 700)),
    Row("Fresh real patients", True, "ACTG 175, survival", 700, _fresh),
    Row("CART", True, "SUPPORT2", 3000, _cart),
    *(
        Row("The outcome shuffled", False, "SUPPORT2", rows, partial(_shuffled, _fresh, ["label"]))
        for rows in (3000, 700)
    ),
    Row(
        "The outcome shuffled", False, "ACTG 175, survival", 700, partial(_shuffled, _fresh, ["days", "cens"])
    ),
    Row("Every column shuffled", False, "SUPPORT2", 700, _unrelated),
]


def gated_cells(files: SyntheticFiles, only: str = "") -> Iterator[Cell]:
    """Give the gated cells of a check, as the engine does, but for those on privacy."""
    check, rules = synthetic_check(files, "restricted"), check_rules(None)
    content, (train, table) = check.dataset.content, check.dataset.content.as_given
    run = assess(
        content.real, [content.real.schema.read(table)], range(1), lambda _step: None, ["similarity"]
    )
    run = content.questions.answered(run, content.real, train, [table], lambda _step: None, files.patient)
    evidence, about = Evidence(run, True), DataInfo(title="", sensitivity="restricted", digest="")
    for case in plan(suite_of_checks([check], rules)):
        wanted = case.dimension != "privacy" and only in ("", case.metric.name)
        if wanted and case.system.entry.role == "candidate" and is_requested(case, rules.thresholds):
            bare = replace(case, measure=replace(case.measure, exhibits=None))
            score = Score(case, measure(bare, evidence), about, SystemInfo(name="", role="candidate"))
            yield from (cell for cell in judged(score, rules.thresholds).cells if cell.policy)


def _stops(position: int, seed: int) -> dict[str, str]:
    row = CATALOGUE[position]
    cells = gated_cells(row.files(seed), row.only)
    return {
        cell.metric: cell.verdict
        for cell in sorted(cells, key=lambda c: c.verdict == "fail")
        if cell.blocking
    }


def run(quick: bool = False) -> Iterator[str]:
    """Yield the lines of a Markdown table. CLINGATE_BENCHMARK_RUNS sets the runs of each row."""
    runs = 1 if quick else int(os.environ.get("CLINGATE_BENCHMARK_RUNS", RUNS))
    yield "| Synthetic table | Kind | Data | Training rows | Runs | Let through | Failed | Stopped by |"
    yield "|---|---|---|---|---|---|---|---|"
    with ProcessPoolExecutor(os.cpu_count(), initializer=threadpool_limits, initargs=(1,)) as pool:
        started = [pool.map(partial(_stops, at), range(runs)) for at in range(len(CATALOGUE))]
        for row, stops in zip(CATALOGUE, map(list, started), strict=True):
            shares = np.mean([(not stop, "fail" in stop.values()) for stop in stops], axis=0)
            by = ", ".join(
                f"`{name}` {count}"
                for name, count in Counter(n for stop in stops for n in stop).most_common()
            )
            start = (row.title, "sound" if row.is_sound else "faulty", row.data, f"{row.rows:,}", str(runs))
            yield f"| {' | '.join((*start, *(f'{share:.0%}' for share in shares), by))} |"
