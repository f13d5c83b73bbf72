"""The run of a predictive model: training it for each seed, the table of its predictions, and reading that.

The table has `id`, `patient`, the outcome's columns, `held_out`, perhaps `site`, `group:NAME` for each group
column, `risk:K` for the K-th seed, and `risk:K:NAME` under each perturbation. Where a model has several
outputs, each name ends in `#J` for the J-th. Rows that are not held out are training rows, one for each
patient, kept for the membership attack.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.measure import efficiency
from clingate.measure.levels import SITE, Levels
from clingate.measure.pairing import by_items
from clingate.measure.predictions import Predictions
from clingate.measure.sample import Perturbed
from clingate.measure.shards import parallel_map
from clingate.measure.task import Dataset, Evidence, Progress
from clingate.privacy.membership import loss_attack
from clingate.stats.bootstrap import Floats
from clingate.tabular.characteristics import characteristics
from clingate.tabular.cohort import Cohort, CohortSource, table_digest
from clingate.tabular.models.model import Model, Trainer
from clingate.tabular.outcomes import OutcomeKind, S, output_columns, outputs_in
from clingate.tabular.outcomes.settings import WEIGHT
from clingate.tabular.perturb import NO_LAB

_GROUP = "group:"
_LATENCY_CALLS = 30
_MEGABYTE = 1e6
_READY_MADE = (
    "clingate did not train this system. Its scores hold only if it has never seen the test patients."
)
_Scores = TypeVar("_Scores")


@dataclass(frozen=True, repr=False, eq=False)
class Split:
    """Training and test rows that share no patient, their kind of outcome, and the threads to train with."""

    train: Cohort
    test: Cohort
    kind: OutcomeKind[Any]
    threads: int

    def dataset(
        self,
        source: CohortSource,
        settings: object,
        *,
        names: tuple[str, str] = ("Training set", "Test set"),
        facts: Iterable[tuple[str, str]] = (),
        notes: Iterable[str] = (),
    ) -> Dataset[Self]:
        """Describe the split, whose two sides reports call `names`. `settings` is what else changes a run."""
        train, test, restricted = self.train, self.test, source.sensitivity == "restricted"
        groups = table_digest(train.groups, test.groups)
        development, of = (train, "the training set") if len(train) else (test, "the test set")
        # A cut-off is applied to a run's predictions, and does not change them.
        outcome = replace(self.kind.settings, cutoff=None)
        return Dataset(
            content=self,
            title=source.title,
            credit=source.credit,
            digest=table_digest(train.rows, train.inputs, test.rows, test.inputs),
            key=repr((train.features, groups, train.rows_are_patients, self.threads, settings, outcome)),
            facts=(
                ("Outcome", train.outcome),
                *train.flow.lines(restricted=restricted),
                *facts,
                (names[0], train.kind.size(train.rows, restricted=restricted)),
                (names[1], test.kind.size(test.rows, restricted=restricted)),
                *self.kind.stated(development.rows, of=of, restricted=restricted),
            ),
            notes=tuple(notes),
            pairing=by_items(lambda: outcomes_of(self.kind, test.rows).set_index("id"), is_held_out),
            exhibits=characteristics(
                {names[1]: described(test), names[0]: described(train)}, restricted=restricted
            ),
        )


def outcomes_of(kind: OutcomeKind[Any], rows: pd.DataFrame) -> pd.DataFrame:
    """Give what must be the same of a test row in a baseline: its id, patient, outcome and weight."""
    return rows[[name for name in ("id", "patient", *kind.columns, WEIGHT) if name in rows]]


def is_held_out(table: pd.DataFrame) -> pd.Series:
    """Mark the test rows of a run's table."""
    return table["held_out"]


def described(cohort: Cohort) -> pd.DataFrame:
    """Give a cohort's groups, site and inputs, indexed by patient, for the table of characteristics."""
    variables = pd.concat([cohort.groups, cohort.rows.filter([SITE]), cohort.inputs], axis=1)
    return variables.loc[:, ~variables.columns.duplicated()].set_axis(pd.Index(cohort.rows["patient"]))


@dataclass(frozen=True, repr=False)
class Training(Generic[_Scores]):
    """What is kept of one model. Only the very first is timed on single rows."""

    scores: _Scores
    device: str
    trained: bool
    guarantee: Guarantee | None
    notes: tuple[str, ...]
    seconds: float
    megabytes: float
    latencies: list[float]


def train_and_score(
    system: System,
    splits: Sequence[Split],
    seeds: range,
    progress: Progress,
    score: Callable[[int, Model], _Scores],
) -> list[Training[_Scores]]:
    """Train a system on each split in turn, for each seed. `score` gets the split's index and the model."""

    @lru_cache(maxsize=1)
    def trainer_for(split: int) -> Trainer:
        trainer: Trainer = system.factory(splits[split].train, **system.settings)
        return trainer

    def train(shard: tuple[int, int]) -> Training[_Scores]:
        split, index = shard
        fold = f"training set {split + 1} of {len(splits)}, " if len(splits) > 1 else ""
        progress(f"{fold}seed {index + 1} of {len(seeds)}")
        trainer = trainer_for(split)
        # A fixed number of threads keeps sums in one order, so -n changes no value.
        with threadpool_limits(splits[split].threads):
            with efficiency.measured() as cost:
                model = trainer(seeds[index])
            scores = score(split, model)
            latencies = _latencies(model, splits[0].test) if shard == (0, 0) else []
        megabytes = (cost.added_bytes + model.gpu_bytes) / _MEGABYTE
        about = (model.device, model.trained, model.guarantee, tuple(model.notes))
        return Training(scores, *about, cost.seconds, megabytes, latencies)

    return parallel_map(train, list(itertools.product(range(len(splits)), range(len(seeds)))))


def _latencies(model: Model, test: Cohort) -> list[float]:
    inputs = by_id(test).iloc[: _LATENCY_CALLS if model.known_rows is None else 0]
    return efficiency.latencies_ms(model.predict, [inputs.iloc[[i]] for i in range(len(inputs))])


def by_id(cohort: Cohort, inputs: pd.DataFrame | None = None) -> pd.DataFrame:
    """Index a cohort's inputs, or an altered copy of them, by row id, as a model takes them."""
    return (cohort.inputs if inputs is None else inputs).set_axis(pd.Index(cohort.rows["id"], name="id"))


def predict(kind: OutcomeKind[Any], model: Model, inputs: pd.DataFrame) -> Floats:
    """Get a model's predictions and check them, since a failure must never become a score."""
    output = model.predict(inputs)
    if isinstance(output, pd.Series) and output.index.is_unique and output.index.isin(inputs.index).all():
        output = output.reindex(inputs.index)
    try:
        numbers = np.asarray(output, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The system returned something other than numbers.") from None
    if np.isnan(predicted := kind.predict(numbers, len(inputs))).any():
        raise InputError("The system returned NaN for some rows. Its training may have diverged.")
    return predicted


def risk_column(seed_index: int, perturbation: str | None = None) -> str:
    """Name the column of one seed's predictions."""
    return f"risk:{seed_index}" + (f":{perturbation}" if perturbation else "")


def risk_columns(by_seed: Iterable[Floats | None], perturbation: str | None = None) -> dict[str, Floats]:
    """Give each seed's predictions under their column's name, leaving out a seed that has none."""
    columns: dict[str, Floats] = {}
    for index, risks in enumerate(by_seed):
        if risks is not None:
            columns |= output_columns(risk_column(index, perturbation), risks)
    return columns


def risk_rows(
    kind: OutcomeKind[Any],
    rows: pd.DataFrame,
    groups: pd.DataFrame,
    risks: Mapping[str, Floats],
    *,
    held_out: bool = True,
) -> pd.DataFrame:
    """Make the part of a run's table that holds these rows."""
    kept = rows[[name for name in ("id", "patient", *kind.columns, WEIGHT, SITE) if name in rows]]
    return pd.concat([kept, groups.add_prefix(_GROUP)], axis=1).assign(held_out=held_out, **risks)


def run_of(
    trainings: Sequence[Training[Any]],
    seeds: range,
    tables: Sequence[pd.DataFrame],
    facts: dict[str, Any],
    hints: Iterable[str] = (),
) -> Run:
    """Join the parts of a table into a run, with the trainings' costs, notes and weakest guarantee."""
    trained, last = [training for training in trainings if training.trained], trainings[-1]
    costs = {
        efficiency.TRAINING_SECONDS.name: [training.seconds for training in trained],
        efficiency.PEAK_MEMORY_MB.name: [training.megabytes for training in trained],
        efficiency.LATENCY_MS.name: trainings[0].latencies,
    }
    guarantees = [training.guarantee for training in trainings if training.guarantee is not None]
    weakest = max(guarantees, key=lambda g: g.epsilon) if len(guarantees) == len(trainings) else None
    notes = tuple(dict.fromkeys(note for training in trainings for note in training.notes))
    notes = (*(() if last.trained else (_READY_MADE,)), *notes, *hints)
    return Run(pd.concat(tables, ignore_index=True), facts | costs, tuple(seeds), last.device, weakest, notes)


def sample_of(kind: OutcomeKind[S], run: Run, restricted: bool, sites: Levels | None = None) -> S:
    """Read a run's test predictions. `sites` takes the place of its site column."""
    sample: S = _cached_sample(kind, run, restricted, sites)
    return sample


@lru_cache(maxsize=4)
def _cached_sample(kind: OutcomeKind[Any], run: Run, restricted: bool, sites: Levels | None) -> Any:
    """Build the sample once, so that a run's metrics share their draws."""
    test = held_out_rows(run)

    def perturb(original: S, name: str) -> Perturbed[S] | Estimate:
        if (applied := run.facts["perturbations"].get(name)) is None:
            stored = "Stored predictions cannot be made again for altered inputs."
            return unavailable(NO_LAB if name in run.facts.get("not_perturbed", {}) else stored)
        if applied["refused"]:
            raise InputError(
                f"The system cannot score the inputs under '{name}'. {applied['refused']} Make it handle "
                "them, or leave this out of the scenario's `perturbations`."
            )
        altered = original.rescored(risks_in(run, test, name))
        return Perturbed(original, altered, applied["changed"], len(test), description=applied["description"])

    predicted, groups, site = risks_in(run, test), _groups(test), sites or test.get(SITE)
    return kind.sample(
        test, predicted, run.facts, restricted=restricted, groups=groups, site=site, perturb=perturb
    )


def attack_by_loss(kind: OutcomeKind[Any], evidence: Evidence) -> Predictions | Estimate:
    """Read the scores of the loss attack on a run, which needs its training rows."""
    if evidence.run.table["held_out"].all():
        return unavailable("The system's training rows are not known.")
    return _cached_attack(kind, evidence.run, evidence.restricted)


@lru_cache(maxsize=4)
def _cached_attack(kind: OutcomeKind[Any], run: Run, restricted: bool) -> Predictions:
    rows = attacked_rows(run)
    attack = loss_attack(~rows["held_out"].to_numpy(), kind.loss(rows, risks_in(run, rows)))
    return replace(attack, restricted=restricted, groups=_groups(rows))


def held_out_rows(run: Run) -> pd.DataFrame:
    """Give the held-out rows of a run's table."""
    table = run.table
    return table if table["held_out"].all() else table[table["held_out"]].reset_index(drop=True)


def attacked_rows(run: Run) -> pd.DataFrame:
    """Give the rows that a membership attack scores: one for each training patient and each test patient."""
    return run.table[~run.table.duplicated(["held_out", "patient"])]


def risks_in(run: Run, rows: pd.DataFrame, perturbation: str | None = None) -> Floats:
    """Give the predictions for some of a run's rows, for each seed."""
    seeds = range(max(1, len(run.seeds)))
    return np.stack([outputs_in(rows, risk_column(index, perturbation)) for index in seeds])


def _groups(rows: pd.DataFrame) -> dict[str, pd.Series]:
    return {name.removeprefix(_GROUP): rows[name] for name in rows.columns if name.startswith(_GROUP)}
