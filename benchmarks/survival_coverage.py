"""How often the 95% intervals for a time to an event hold the truth, with half the patients censored.

The risks are true, which fixes every measure of calibration. The other true values are sums over a grid of
hazards and times, and share no code with clingate. Each data set serves all the metrics.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from benchmarks import survival_systems as systems
from benchmarks.survival_systems import END_OF_STUDY, HAZARD, HORIZON, risk_by
from clingate.core.estimate import Estimate
from clingate.measure.sample import difference, estimate
from clingate.tabular.outcomes.survival_metrics import C_INDEX, OF_RANKING, OF_RISKS
from clingate.tabular.outcomes.survival_sample import Followed

DATA_SETS = 1000
# Its first 1,000 data sets leave it unclear on which side of 93% the coverage of `c_index` lies.
_MORE_DATA_SETS = {"200 patients of three rows": 3000}
# A quarter of what a check uses, to save time. Fewer resamples can only make intervals a little worse.
_REPLICATES = 500
_CUTOFF, _CHANGE = 0.3, "change in c_index"
_SEXES = {"sex": {"F": 0.5, "M": 0.5}}
_MARKERS = np.linspace(-6, 6, 1201)


@dataclass(frozen=True)
class Study:
    """Patients with so many `rows` each, a `competing` hazard, and drop-out scaled `by_sex`.

    A `level` is measured alone. If `oversampled`, half the patients of low risk are kept, at double weight.
    """

    patients: int = 600
    horizon: float = HORIZON
    competing: float = 0.0
    by_sex: tuple[float, float] = (1, 1)
    rows: int = 1
    level: str = ""
    oversampled: bool = False

    def truths(self) -> dict[str, float]:
        """Give each metric's value in the population."""
        share, hazard = special.softmax(-(_MARKERS**2) / 2), HAZARD * np.exp(_MARKERS)
        risk, rate = (
            risk_by(self.horizon, hazard, self.competing),
            systems.drop_out_rate(self.competing, self.by_sex),
        )
        factors = [self.by_sex["FM".index(self.level)]] if self.level else self.by_sex

        def concordance(end: float, *, censored: bool) -> float:
            edges = np.append(0, np.geomspace(1e-4, end, 600))[:, None]
            middles = (edges[1:] + edges[:-1]) / 2
            events = share * np.diff(risk_by(edges, hazard, self.competing), axis=0)
            free = np.exp(-(hazard + self.competing) * middles)
            followed = np.mean([np.exp(-rate * censored * f * middles) for f in factors], axis=0)
            rivals = np.mean(
                [risk_by(middles, self.competing, hazard + rate * censored * f) for f in factors], axis=0
            )
            return _ranked(followed * events, share * (followed * free + rivals))

        flagged = risk >= _CUTOFF
        return {
            "c_index": concordance(END_OF_STUDY, censored=True),
            "uno_c_index": concordance(self.horizon, censored=False),
            "auroc": _ranked((share * risk)[None], (share * (1 - risk))[None]),
            "net_benefit": share @ (flagged * (risk - (1 - risk) * _CUTOFF / (1 - _CUTOFF))),
            "brier": share @ (risk * (1 - risk)),
            "ece": 0,
            "calibration_slope": 1,
            "calibration_intercept": 0,
            "observed_to_expected": 1,
            _CHANGE: 0,
        }

    def estimates(self, generator: np.random.Generator) -> dict[str, Estimate]:
        """Estimate every metric on one data set, and the change between two equally noisy models."""
        table = systems.sound(generator, self.patients, self.competing, self.by_sex, _SEXES, rows=self.rows)
        if self.oversampled:
            table = table.assign(weight=np.where(table["hazard"] < HAZARD, 2, 1))
            table = table[generator.random(len(table)) < 1 / table["weight"]]
        risks = risk_by(self.horizon, table["hazard"].to_numpy(), self.competing)
        sample = Followed.of_rows(table, risks[None], (self.horizon,), (_CUTOFF,), replicates=_REPLICATES)
        sample = sample.take(np.flatnonzero(table["sex"] == self.level)) if self.level else sample
        noisy = (sample.scores * generator.lognormal(0, 0.3, len(sample)) for _ in range(2))
        change = difference(C_INDEX, *map(sample.rescored, noisy))
        return {metric.name: estimate(metric, sample) for metric in (*OF_RANKING, *OF_RISKS)} | {
            _CHANGE: change
        }


def _ranked(events: np.ndarray, others: np.ndarray) -> float:
    """The share of pairs in which the event has the higher hazard, from their densities at each time."""
    lower = others.cumsum(axis=1) - others / 2
    return float((events * lower).sum() / (events.sum(axis=1) @ others.sum(axis=1)))


STUDIES = {
    "600 patients": Study(),
    "A competing event": Study(competing=0.1),
    "One sex drops out four times as fast": Study(by_sex=(4, 1)),
    "That sex alone": Study(patients=1200, by_sex=(4, 1), level="F"),
    "200 patients of three rows": Study(patients=200, rows=3),
    "Sampling weights": Study(patients=800, oversampled=True),
    "About 80 events": Study(patients=220),
    "About 35 at risk, with a competing event": Study(patients=700, horizon=7, competing=0.1),
}


def coverage(study: Study, data_sets: int) -> pd.Series:
    """Give the share of each metric's intervals that hold the truth. Having none counts as a miss."""
    generator, truths = np.random.default_rng(0), study.truths()

    def holds(name: str, found: Estimate) -> bool:
        return found.low is not None and found.low <= truths[name] <= found.high

    rows = (
        {name: holds(name, found) for name, found in study.estimates(generator).items()}
        for _ in range(data_sets)
    )
    return pd.DataFrame(rows).mean()


def run(quick: bool = False) -> Iterator[str]:
    """Yield the lines of a Markdown table."""
    for index, (title, study) in enumerate(STUDIES.items()):
        data_sets = 10 if quick else _MORE_DATA_SETS.get(title, DATA_SETS)
        shares = coverage(study, data_sets)
        if not index:
            yield f"| Time to event | Data sets | {' | '.join(shares.index)} |"
            yield "|---" * (len(shares) + 2) + "|"
        yield f"| {title} | {data_sets:,} | {' | '.join(f'{share:.1%}' for share in shares)} |"
