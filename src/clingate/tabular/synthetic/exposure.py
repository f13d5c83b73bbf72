"""Which training patients the synthetic rows expose: verbatim, or by a match closer than chance gives.

Chance is shown by pairs that cannot be a leak: holdout patients with synthetic rows, and real patients with
one another. The second kind keeps a small holdout, or none, from hiding a leak.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Exhibit
from clingate.core.shareable import on_grid
from clingate.stats.binomial import clopper_pearson, share
from clingate.stats.bootstrap import ALPHA, Floats
from clingate.tabular.synthetic import copies, leaks, schema
from clingate.tabular.synthetic.attacks import CLEAN_TABLES, SAW_THE_HOLDOUT
from clingate.tabular.synthetic.data import RealRows
from clingate.tabular.synthetic.linkage import Matches, Rows, attacks_on

_PLANTED = 200
# The bar is at the best chance match, or a few below it if some real patients were entered twice.
_RANKS = (1, 4, 16)
# So many real rows are compared with all the others.
_MOST_COMPARED = 6000
# Beyond this many pairs of rows, a sample of the patients is attacked.
_MOST_PAIRS = 2.5e9
_HOLDOUT_COPIED = (
    "Some synthetic rows are verbatim patients of the holdout. The synthesizer may have seen it."
)
_POWER = 0.8
_LEAST_RECALL = 0.5
# The holdout is no measure of chance if this share of it is exposed too, and chance as seldom does that.
_HOLDOUT_EXPOSED, _SELDOM = 0.005, 1e-4


@dataclass(frozen=True)
class _Bar:
    """The `bits` that each attack must beat.

    So many chance `matches` reach them, and training patients have `odds` times as many tries at doing so.
    """

    bits: Mapping[str, float]
    matches: int
    odds: float

    @classmethod
    def at(cls, rank: int, chance: Mapping[str, Floats], odds: float) -> _Bar:
        """Set it at each attack's chance match of this rank, from the best."""
        bits = {name: float(np.sort(scores)[-rank:][0]) for name, scores in chance.items()}
        return cls(bits, rank * len(bits), odds)

    def passed(self, scores: Mapping[str, Floats]) -> NDArray[np.bool_]:
        return np.asarray(np.any([scores[name] > bits for name, bits in self.bits.items()], axis=0))

    def by_chance(self, quantile: float) -> float:
        """Give a quantile of the number of patients who pass it when nothing leaks."""
        # It is negative binomial. scipy.stats would add a second to the start of every check.
        return float(max(math.ceil(special.nbdtrik(quantile, self.matches, 1 / (1 + self.odds))), 0))

    def excess(self, exposed: float, patients: int) -> tuple[float, float, float]:
        """Give the share of patients beyond chance, and its limits, with both errors in quadrature."""
        rate, chance = min(exposed / patients, 1), self.matches * self.odds / patients
        low, high = clopper_pearson(rate * patients, patients)
        least, most = (self.by_chance(end) / patients for end in (ALPHA / 2, 1 - ALPHA / 2))
        below, above = math.hypot(rate - low, most - chance), math.hypot(high - rate, chance - least)
        value = rate - chance
        return max(value, 0), max(value - below, 0), min(max(value, 0) + above, 1)

    @cached_property
    def least_seen(self) -> float:
        """The number of patients found at which the lower limit is above 0 in four tables of five."""
        clear, unlucky = self.by_chance(1 - ALPHA / 2) + 3, self.by_chance(1 - _POWER)
        return clear - unlucky + math.sqrt(clear)


def _bits(matches: Mapping[str, Matches]) -> dict[str, Floats]:
    return {name: best.bits for name, best in matches.items()}


class Exposure:
    """The attack on one synthetic table."""

    def __init__(self, real: RealRows, synthetic: pd.DataFrame, seed: int) -> None:
        generator = np.random.default_rng([seed, 3])
        as_read = pd.concat([real.train, real.holdout], ignore_index=True)
        rows = schema.treated_like(as_read, synthetic)
        sides = [pd.factorize(ids)[0] for ids in (real.train_patients, real.holdout_patients)]
        self._patient = np.concatenate([sides[0], len(rows) + sides[1]])
        self._train, holdout = np.split(np.arange(len(rows)), [len(real.train)])
        self._quasi = [table[list(real.quasi)] for table in (rows[: len(real.train)], synthetic)]

        sources = generator.permutation(self._train)[:_PLANTED]
        planted = [disguise(rows.iloc[sources], rows, generator) for disguise in leaks.DISGUISES.values()]
        tables = [rows, *planted, synthetic]
        ends = np.cumsum([len(table) for table in tables])
        _, *of_planted, self._synthetic = np.split(np.arange(ends[-1]), ends[:-1])
        owners = np.concatenate([self._patient, -1 - np.arange(ends[-1] - len(rows))])
        self._attacks = attacks_on(tables, owners, real.quasi)

        most = max(2 * _MOST_COMPARED, int(_MOST_PAIRS / len(synthetic)))
        self._targets, holdout = (self._sample(side, most, generator) for side in (self._train, holdout))
        self._matches = self._best(self._targets, self._synthetic)
        disguised = [_bits(self._best(sources, planted_rows)) for planted_rows in of_planted]

        def leak_seen(bar: _Bar) -> float:
            return bar.least_seen / max(bar.passed(disguised[0]).mean(), 1 / _PLANTED)

        of_holdout = self._best(holdout, self._synthetic)
        unseen = {name: self._by_patient(best.bits, holdout) for name, best in of_holdout.items()}
        everyone = np.arange(len(rows))
        queries = self._sample(everyone, _MOST_COMPARED, generator)
        of_real = self._best(queries, everyone)
        among_real = {name: self._by_pair(best, queries) for name, best in of_real.items()}
        both = {name: np.concatenate([unseen[name], among_real[name]]) for name in self._attacks}
        tries, holdout_pairs = (len(side) * len(synthetic) for side in (self._targets, holdout))
        real_pairs = len(queries) * (len(rows) - len(queries) / 2)

        bars = [_Bar.at(rank, both, tries / (holdout_pairs + real_pairs)) for rank in _RANKS]
        self._saw_the_holdout = False
        if len(holdout):
            bars += [_Bar.at(rank, unseen, tries / holdout_pairs) for rank in _RANKS]
            test = _Bar.at(1, among_real, holdout_pairs / real_pairs)
            passed = test.passed(unseen)
            self._saw_the_holdout = passed.sum() > test.by_chance(1 - _SELDOM) + _HOLDOUT_EXPOSED * len(
                passed
            )
        # The choice looks at planted leaks only, and never at how the training patients scored.
        self._bar = min(bars, key=leak_seen)
        self._recalls = [float(self._bar.passed(scores).mean()) for scores in disguised]

        equal = copies.equal_rows(rows, self._patient, len(real.train), synthetic)
        nearly_equal = copies.nearly_equal_rows(
            rows.mask(as_read.isna()),
            synthetic,
            [name for name, kind in real.schema.kinds.items() if kind == "date"],
            suspects=self._pairs([(self._targets, self._matches)], owners),
            chance=self._pairs([(holdout, of_holdout), (queries, of_real)], owners),
        )
        self._copied, self._copies = map(np.union1d, equal, nearly_equal)

    def _pairs(self, searches: Sequence[tuple[Rows, Mapping[str, Matches]]], owners: Rows) -> copies.Pairs:
        """Pair each query with its best match by each attack. Planted rows are not numbered."""
        matched = [(queries, best.row) for queries, matches in searches for best in matches.values()]
        real, other = map(np.concatenate, zip(*matched, strict=True))
        apart, planted = owners[real] != owners[other], self._synthetic[0] - len(self._patient)
        return copies.Pairs(real[apart], np.where(other < len(self._patient), other, other - planted)[apart])

    def _sample(self, rows: Rows, most: int, generator: np.random.Generator) -> Rows:
        """Take the rows of some patients, about `most` in all."""
        if len(rows) <= most:
            return rows
        patients = generator.permutation(np.unique(self._patient[rows]))
        return rows[np.isin(self._patient[rows], patients[: math.ceil(len(patients) * most / len(rows))])]

    def _best(self, queries: Rows, rows: Rows) -> dict[str, Matches]:
        """Find each query's best match among some rows, by each attack."""
        return {name: find(queries, rows) for name, find in self._attacks.items()}

    def _by_patient(self, bits: Floats, rows: Rows) -> Floats:
        return np.asarray(pd.Series(bits).groupby(self._patient[rows]).max())

    def _by_pair(self, best: Matches, queries: Rows) -> Floats:
        """Score each pair of patients once, though each may be the other's best match."""
        bits, rows = best
        pair = np.sort([self._patient[queries], self._patient[rows]], axis=0)
        return np.asarray(pd.Series(bits).groupby(list(pair)).max())

    @cached_property
    def _linked(self) -> Rows:
        """The training rows that an attack matched past the bar."""
        return self._targets[self._bar.passed(_bits(self._matches))]

    def _patients_in(self, rows: Rows) -> int:
        return len(np.unique(self._patient[rows]))

    @property
    def sees_partial_leaks(self) -> bool:
        """Whether the columns tell patients apart well enough for a copy to be found once it is altered."""
        return self._recalls[0] >= _LEAST_RECALL

    def exposed_rate(self) -> Estimate:
        """Estimate the share of training patients who are exposed, beyond chance."""
        copied = np.intersect1d(self._copied, self._targets)
        exposed, patients = map(self._patients_in, (np.union1d(self._linked, copied), self._targets))
        value, low, high = self._bar.excess(exposed, patients)
        # A verbatim patient is no chance match, so none of them is subtracted.
        value = max(value, self._patients_in(copied) / patients)
        clean = self._bar.excess(self._bar.by_chance(CLEAN_TABLES), patients)[2]
        high, clean = (min(end / max(self._recalls[0], 1e-9), 1) for end in (max(high, value), clean))
        counts = (exposed, patients - exposed, round(value * patients), exposed - self._patients_in(copied))
        sampled = " On a sample of the patients." if len(self._targets) < len(self._train) else ""
        return Estimate(
            value=value,
            low=low,
            high=high,
            method="record linkage against chance matches, allowing for planted copies missed",
            n=patients,
            note=self._reach_sentence() + sampled,
            withheld=is_small(*counts),
            vacuous=SAW_THE_HOLDOUT if self._saw_the_holdout else "",
            chance=0,
            clean_high=clean,
        )

    def verbatim_rate(self) -> Estimate:
        """Estimate the share of patients with a row that was all but copied, and is too rare for chance."""
        copied = np.isin(self._train, self._copied)
        rate = share(np.bincount(self._patient[self._train], copied) > 0)
        return rate.updated(vacuous=_HOLDOUT_COPIED if len(self._copied) > copied.sum() else "")

    def replicated_unique_rate(self) -> Estimate:
        """Estimate the share of patients who alone have some quasi-identifiers, as one synthetic row does."""
        real, made = schema.patterns(self._quasi)
        patient, kinds = self._patient[self._train], len(real) + len(made)
        holders = np.bincount(np.unique([real, patient], axis=1)[0], minlength=kinds)
        replicated = (holders[real] == 1) & (np.bincount(made, minlength=kinds)[real] == 1)
        return share(np.bincount(patient, replicated) > 0)

    def rows_to_remove(self) -> dict[int, str]:
        """Give the position of each synthetic row that exposes a patient, and what found it."""
        reasons = dict.fromkeys(self._copies.tolist(), "verbatim")
        suspects = np.union1d(self._linked, np.setdiff1d(self._train, self._targets))
        for name, find in self._attacks.items() if len(suspects) else ():
            best, bar = self._matches[name], self._bar.bits[name]
            # Several rows may expose one patient, so each synthetic row is looked up in turn.
            others = self._synthetic[find(self._synthetic, suspects).bits > bar]
            for row in np.union1d(best.row[best.bits > bar], others) - self._synthetic[0]:
                reasons.setdefault(int(row), name)
        return dict(sorted(reasons.items()))

    def _least_leak(self, recall: float) -> str:
        """Write the share of patients whose leak would most likely be seen, if any would."""
        least = self._bar.least_seen / max(recall, 1e-9) / self._patients_in(self._targets)
        return f"{on_grid(least, 0.001, math.ceil):.1%}" if least <= 1 else ""

    def _reach_sentence(self) -> str:
        disguise, least = next(iter(leaks.DISGUISES)), self._least_leak(self._recalls[0])
        if not least:
            return f"The columns are too few or too coarse for copies with {disguise} to be seen."
        return f"Copies of {least} of the patients, with {disguise}, would most likely have been seen."

    def reach(self) -> Exhibit:
        """Tabulate how small a leak of each kind could have been told from chance."""
        rows = tuple(
            (disguise, f"about {on_grid(recall, 0.25):.0%}", self._least_leak(recall) or "none")
            for disguise, recall in zip(leaks.DISGUISES, self._recalls, strict=True)
        )
        return Exhibit(
            name="smallest leak",
            kind="table",
            title="How small a leak the linkage attacks could have seen",
            caption="Copies of training rows were planted and attacked. A leak of the size shown would be "
            "told from chance about four times in five. One that is smaller, or better disguised, may not.",
            metrics=("exposed_patient_rate",),
            columns=("copies with", "planted copies found", "smallest leak seen (share of patients)"),
            rows=rows,
        )
