"""How often the shipped thresholds pass fresh real patients as a synthetic table, and block leaks of them.

Every table is a seeded random part of SUPPORT2, and goes through `clingate.check_synthetic`.
"""

import datetime
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import clingate
from clingate.core.gating import Subject, judge
from clingate.core.thresholds import Address
from clingate.engine.options import shipped_thresholds
from clingate.io.formats import Frame
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.synthetic import leaks
from clingate.tabular.synthetic.data import SyntheticFiles, as_one_table, read_files
from clingate.tabular.synthetic.exposure import Exposure

RUNS = 200
_NINE = (
    "age",
    "sex",
    "diagnosis",
    "mean_bp",
    "heart_rate",
    "temperature",
    "white_cells",
    "creatinine",
    "label",
)

Leak = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


@cache
def _patients() -> pd.DataFrame:
    return as_one_table(SUPPORT2.load())


def _outliers(train: pd.DataFrame, _generator: np.random.Generator) -> pd.DataFrame:
    numbers = train.select_dtypes(float)
    return train.loc[((numbers - numbers.mean()) / numbers.std()).abs().max(axis=1).nlargest(15).index]


def _changed(rows: int, train: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    return leaks.with_columns_changed(train[:rows], train, generator, columns=3)


@dataclass(frozen=True)
class Row:
    """A synthetic table of fresh real patients, some of whom give way to a `leak` of training rows."""

    title: str
    leak: Leak | None = None
    sizes: tuple[int, int, int] = (3000, 3000, 3000)
    columns: tuple[str, ...] = ()

    def tables(self, seed: int) -> list[pd.DataFrame]:
        """Make the training, holdout and synthetic tables. No two rows share theirs."""
        generator = np.random.default_rng([seed, *self.sizes, zlib.crc32(self.title.encode())])
        patients = _patients().sample(frac=1, random_state=generator)
        patients = patients[list(self.columns)] if self.columns else patients
        ends = np.cumsum(self.sizes)
        train, holdout, fresh = (
            patients[end - size : end] for size, end in zip(self.sizes, ends, strict=True)
        )
        if self.leak is None:
            return [train, holdout, fresh]
        leaked = self.leak(train, generator)
        return [train, holdout, pd.concat([leaked, fresh[len(leaked) :]], ignore_index=True)]


CATALOGUE = [
    Row("Fresh real patients"),
    Row("Fresh real patients", sizes=(700, 700, 700)),
    Row("15 outliers verbatim", _outliers),
    Row("90 rows with 3 of 25 columns changed", partial(_changed, 90)),
    Row("300 rows with 3 of 9 columns changed", partial(_changed, 300), columns=_NINE),
    Row("30 rows rounded to two figures", lambda train, _: leaks.with_two_figures(train[:30])),
    Row("20 patients verbatim", lambda train, _: train[:20], (1000, 1000, 6100)),
    Row("90 rows with 3 of 25 columns changed", partial(_changed, 90), (3000, 60, 3000)),
]


def decision(row: Row, seed: int) -> str:
    """Give the decision on one of a row's tables."""
    tables = row.tables(seed)
    if row.leak is not None and _fails_on_exposure(tables):
        return "blocked"
    return clingate.check_synthetic(*tables, label="label").decisions[0].decision


def _fails_on_exposure(tables: list[pd.DataFrame]) -> bool:
    """Try the gates on exposed patients alone, since one that fails blocks whatever the others say."""
    files = read_files(SyntheticFiles(*map(Frame, tables), label="label"), restricted=True)
    exposure = Exposure(files.real, files.synthetic, seed=0)
    rates = {
        "exposed_patient_rate": exposure.exposed_rate(),
        "verbatim_patient_rate": exposure.verbatim_rate(),
    }

    def fails(metric: str) -> bool:
        subject = Subject(Address("user", "", "", metric, task="synthetic_data"), "privacy")
        cell = judge(subject, rates[metric], shipped_thresholds()[0], datetime.date.today())
        # A screen's verdict depends on how many others there are, which only the whole check knows.
        return cell.verdict == "fail" and cell.policy.decide != "screen"

    return any(map(fails, rates))


def _decision(position: int, seed: int) -> str:
    return decision(CATALOGUE[position], seed)


def run(quick: bool = False) -> Iterator[str]:
    """Yield the lines of a Markdown table. CLINGATE_BENCHMARK_RUNS sets the runs of each row."""
    runs = 1 if quick else int(os.environ.get("CLINGATE_BENCHMARK_RUNS", RUNS))
    yield "| Synthetic table | Kind | Training, holdout, synthetic | Runs | Passes | Undecided | Blocked |"
    yield "|---|---|---|---|---|---|---|"
    with ProcessPoolExecutor(os.cpu_count(), initializer=threadpool_limits, initargs=(1,)) as pool:
        started = [pool.map(partial(_decision, at), range(runs)) for at in range(len(CATALOGUE))]
        for row, decisions in zip(CATALOGUE, started, strict=True):
            counts, sizes = Counter(decisions), ", ".join(f"{size:,}" for size in row.sizes)
            shares = (f"{counts[name] / runs:.0%}" for name in ("passes", "undecided", "blocked"))
            kind = "faulty" if row.leak else "sound"
            yield f"| {' | '.join((row.title, kind, sizes, str(runs), *shares))} |"
