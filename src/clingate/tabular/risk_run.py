"""The run of a risk model: training it for each seed, and the table of its predictions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.measure import efficiency
from clingate.measure.efficiency import latencies_ms, measured
from clingate.measure.levels import SITE
from clingate.measure.predictions import Predictions
from clingate.measure.sample import Perturbed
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


_GROUP = "group:"


def risk_column(seed_index: int, perturbation: str | None = None) -> str:
    return f"risk:{seed_index}" + (f":{perturbation}" if perturbation else "")


def risk_rows(
    rows: pd.DataFrame, groups: pd.DataFrame, risks: Mapping[str, Floats], *, held_out: bool
) -> pd.DataFrame:
    kept = rows[[name for name in ("id", "patient", "label", SITE) if name in rows]]
    return pd.concat([kept, groups.add_prefix(_GROUP)], axis=1).assign(held_out=held_out, **risks)


def held_out_rows(run: Run) -> pd.DataFrame:
    """Give the held-out rows of a run's table."""
    table = run.table
    return table if table["held_out"].all() else table[table["held_out"]].reset_index(drop=True)


def attacked_rows(run: Run) -> pd.DataFrame:
    """Give the rows that a membership attack scores: one for each training patient and each test patient."""
    return run.table[~run.table.duplicated(["held_out", "patient"])]


def risks_in(run: Run, rows: pd.DataFrame, perturbation: str | None = None) -> Floats:
    """Give the predicted risks of some of a run's rows, for each seed."""
    seeds = range(max(1, len(run.seeds)))
    return np.stack([rows[risk_column(index, perturbation)].to_numpy(dtype=float) for index in seeds])


def predictions_at(cutoff: float | None) -> Callable[[Evidence], Predictions]:
    """Make the reader of a run's test predictions. Without a `cutoff`, the event rate is used."""
    return lambda evidence: predictions_in(evidence.run, cutoff, evidence.restricted)


@lru_cache(maxsize=4)
def predictions_in(run: Run, cutoff: float | None, restricted: bool) -> Predictions:
    """Read a run's test predictions. They are kept, so that its metrics share their draws."""
    test = held_out_rows(run)

    def perturb(original: Predictions, name: str) -> Perturbed[Predictions] | Estimate:
        if (applied := run.facts["perturbations"].get(name)) is None:
            return unavailable("Stored predictions cannot be made again for altered inputs.")
        if applied["refused"]:
            raise InputError(
                f"The system cannot score the inputs under '{name}'. {applied['refused']} Make it handle "
                "them, or leave this out of the scenario's `perturbations`."
            )
        altered = original.rescored(risks_in(run, test, name))
        return Perturbed(original, altered, applied["changed"], len(test), description=applied["description"])

    cutoff = run.facts["event_rate"] if cutoff is None else cutoff
    predictions = Predictions.of(
        test["label"], risks_in(run, test), test["patient"], cutoff=cutoff, restricted=restricted
    )
    return replace(
        predictions, ids=test["id"].to_numpy(), groups=_groups(test), site=test.get(SITE), perturb=perturb
    )


def attack_by_loss(evidence: Evidence) -> Predictions | Estimate:
    """Read the scores of the loss attack on a run, which needs its training rows."""
    if evidence.run.table["held_out"].all():
        return unavailable("The system's training rows are not known.")
    return _attack_by_loss(evidence.run, evidence.restricted)


@lru_cache(maxsize=4)
def _attack_by_loss(run: Run, restricted: bool) -> Predictions:
    rows = attacked_rows(run)
    attack = loss_attack(~rows["held_out"].to_numpy(), rows["label"].to_numpy() == 1, risks_in(run, rows))
    return replace(attack, restricted=restricted, groups=_groups(rows))


def _groups(rows: pd.DataFrame) -> dict[str, pd.Series]:
    return {name.removeprefix(_GROUP): rows[name] for name in rows.columns if name.startswith(_GROUP)}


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
