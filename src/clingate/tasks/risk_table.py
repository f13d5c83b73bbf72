"""The table of a risk model's run, and the predictions that metrics read from it.

Columns: `id`, `patient`, `label`, `held_out`, perhaps `site`, `group:NAME` for each group column,
`risk:K` for the K-th seed, and `risk:K:NAME` under each perturbation. Rows that are not held out are
training rows, one for each patient, kept for the membership attack.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from clingate.attacks.loss import loss_attack
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.metrics.groups import Levels, levels_of
from clingate.metrics.predictions import Predictions
from clingate.stats.levels import Floats
from clingate.tasks.task import Evidence

SITE = "site"


def risk_column(seed_index: int, perturbation: str | None = None) -> str:
    return f"risk:{seed_index}" + (f":{perturbation}" if perturbation else "")


def risk_rows(
    rows: pd.DataFrame, groups: pd.DataFrame, risks: Mapping[str, Floats], *, held_out: bool
) -> pd.DataFrame:
    kept = rows[[name for name in ("id", "patient", "label", SITE) if name in rows]]
    return pd.concat([kept, groups.add_prefix("group:")], axis=1).assign(held_out=held_out, **risks)


@dataclass(frozen=True, repr=False, eq=False)
class RiskResults:
    """A view of a run that keeps what several metrics share. Without a `cutoff`, the event rate is used."""

    run: Run
    cutoff: float | None
    restricted: bool
    _levels: dict[str, Levels] = field(default_factory=dict)

    @cached_property
    def test(self) -> pd.DataFrame:
        table = self.run.table
        return table if table["held_out"].all() else table[table["held_out"]].reset_index(drop=True)

    @cached_property
    def predictions(self) -> Predictions:
        cutoff = self.run.facts["event_rate"] if self.cutoff is None else self.cutoff
        labels, patients = self.test["label"], self.test["patient"]
        return Predictions.of(
            labels, self.risks(self.test), patients, cutoff=cutoff, restricted=self.restricted
        )

    @cached_property
    def attacked_rows(self) -> pd.DataFrame:
        table = self.run.table
        return table[~table.duplicated(["held_out", "patient"])]

    @cached_property
    def attack(self) -> Predictions | None:
        if self.run.table["held_out"].all():
            return None
        rows = self.attacked_rows
        found = loss_attack(~rows["held_out"].to_numpy(), rows["label"].to_numpy() == 1, self.risks(rows))
        return replace(found, restricted=self.restricted)

    def risks(self, rows: pd.DataFrame, perturbation: str | None = None) -> Floats:
        seeds = range(max(1, len(self.run.seeds)))
        return np.stack([rows[risk_column(index, perturbation)].to_numpy(dtype=float) for index in seeds])

    def perturbed(self, name: str) -> Predictions:
        return self.predictions.rescored(self.risks(self.test, name))

    def group(self, name: str) -> Levels | None:
        return self._levels_in(f"group:{name}", name)

    def sites(self) -> Levels | None:
        return self._levels_in(SITE, SITE)

    def paired_with(self, other: RiskResults) -> Predictions:
        """The other run's predictions, under this one's resamples and cut-off."""
        same = len(self.test) == len(other.test) and all(
            np.array_equal(self.test[name], other.test[name]) for name in ("id", "label")
        )
        if not same:
            raise InputError("The two runs are of different patients, so they cannot be paired.")
        return self.predictions.rescored(other.risks(other.test))

    def _levels_in(self, column: str, name: str) -> Levels | None:
        if column in self.test and column not in self._levels:
            self._levels[column] = levels_of(self.predictions, name, self.test[column])
        return self._levels.get(column)


@dataclass(frozen=True)
class Reader:
    """Turns evidence into results at one cut-off. `part` picks out the part of a run that is meant."""

    cutoff: float | None
    part: Callable[[Run], Run] = lambda run: run

    def __call__(self, evidence: Evidence, run: Run | None = None) -> RiskResults:
        return _results(self.part(run or evidence.run), self.cutoff, evidence.restricted)


_results = lru_cache(maxsize=4)(RiskResults)
