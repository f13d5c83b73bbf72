"""The run of a risk model: training it for each seed, and the table of its predictions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.measure import efficiency
from clingate.measure.efficiency import latencies_ms, measured
from clingate.measure.levels import SITE, Levels, levels_of
from clingate.measure.predictions import Predictions
from clingate.measure.shards import parallel_map
from clingate.measure.task import Evidence, Progress
from clingate.privacy.membership import loss_attack
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Model, Trainer

# The table of a risk model's run, and the predictions that metrics read from it.
#
# Columns: `id`, `patient`, `label`, `held_out`, perhaps `site`, `group:NAME` for each group column, `risk:K`
# for the K-th seed, and `risk:K:NAME` under each perturbation. Rows that are not held out are training rows,
# one for each patient, kept for the membership attack.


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


# Training a risk model for each seed, and scoring rows with it.

_LATENCY_CALLS = 30
_MEGABYTE = 1e6
_READY_MADE = (
    "clingate did not train this system. Its scores hold only if it has never seen the test patients."
)
_Scores = TypeVar("_Scores")


@dataclass(frozen=True, repr=False)
class _Training(Generic[_Scores]):
    """What is kept of one model. Only the very first is timed on single rows."""

    scores: _Scores
    device: str
    trained: bool
    guarantee: Guarantee | None
    notes: tuple[str, ...]
    seconds: float
    megabytes: float
    latencies: list[float]


@dataclass(repr=False)
class Trainings:
    """Trains a system, and gathers what its run must record about that."""

    system: System
    seeds: range
    threads: int
    progress: Progress
    _done: list[_Training[Any]] = field(default_factory=list)

    def scored(
        self, splits: Sequence[tuple[Cohort, Cohort]], score: Callable[[int, Model], _Scores]
    ) -> list[list[_Scores]]:
        """By training and test set, then by seed: what `score` makes of the set's place and the model."""

        @lru_cache(maxsize=1)
        def trainer_for(split: int) -> Trainer:
            trainer: Trainer = self.system.factory(splits[split][0], **self.system.settings)
            return trainer

        def train(piece: tuple[int, int]) -> _Training[_Scores]:
            split, index = piece
            fold = f"training set {split + 1} of {len(splits)}, " if len(splits) > 1 else ""
            self.progress(f"{fold}seed {index + 1} of {len(self.seeds)}")
            trainer = trainer_for(split)
            # A fixed number of threads keeps sums in one order, so -n changes no value.
            with threadpool_limits(self.threads):
                with measured() as cost:
                    model = trainer(self.seeds[index])
                scores = score(split, model)
                latencies = _latencies(model, splits[0][1]) if piece == (0, 0) else []
            megabytes = (cost.added_bytes + model.gpu_bytes) / _MEGABYTE
            about = (model.device, model.trained, model.guarantee, tuple(model.notes))
            return _Training(scores, *about, cost.seconds, megabytes, latencies)

        count = len(self.seeds)
        self._done = parallel_map(train, list(itertools.product(range(len(splits)), range(count))))
        return [
            [each.scores for each in self._done[at : at + count]] for at in range(0, len(self._done), count)
        ]

    def run(self, tables: Sequence[pd.DataFrame], facts: dict[str, Any]) -> Run:
        done, last = self._done, self._done[-1]
        costs = {
            efficiency.TRAINING_SECONDS.name: [each.seconds for each in done if each.trained],
            efficiency.PEAK_MEMORY_MB.name: [each.megabytes for each in done if each.trained],
            efficiency.LATENCY_MS.name: done[0].latencies,
        }
        given = [each.guarantee for each in done if each.guarantee is not None]
        weakest = max(given, key=lambda g: g.epsilon) if len(given) == len(done) else None
        table = pd.concat(tables, ignore_index=True)
        notes = tuple(dict.fromkeys(note for each in done for note in each.notes))
        about = (tuple(self.seeds), last.device, weakest, notes if last.trained else (_READY_MADE,))
        return Run(table, {**facts, **costs}, *about)


def _latencies(model: Model, test: Cohort) -> list[float]:
    inputs = by_id(test).iloc[: _LATENCY_CALLS if model.known_rows is None else 0]
    return latencies_ms(model.predict, [inputs.iloc[[i]] for i in range(len(inputs))])


def by_id(cohort: Cohort, inputs: pd.DataFrame | None = None) -> pd.DataFrame:
    return (cohort.inputs if inputs is None else inputs).set_axis(pd.Index(cohort.rows["id"], name="id"))


def risks(model: Model, inputs: pd.DataFrame) -> Floats:
    """The model's predictions, checked: a failure must never become a score."""
    given = model.predict(inputs)
    if isinstance(given, pd.Series) and given.index.is_unique and given.index.isin(inputs.index).all():
        given = given.reindex(inputs.index)
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The system returned something other than numbers.") from None
    if values.shape not in ((len(inputs),), (len(inputs), 1)):
        raise InputError("The system must return one risk for each row: the probability of the event.")
    if np.isnan(values).any():
        raise InputError("The system returned NaN for some rows. Its training may have diverged.")
    if ((values < 0) | (values > 1)).any():
        raise InputError("The system returned values outside 0 to 1. It must give probabilities.")
    return values.reshape(-1)
