"""Training a risk model for each seed, and scoring rows with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from clingate.core.errors import InputError
from clingate.core.guarantee import Guarantee
from clingate.core.run import Run
from clingate.core.system import System
from clingate.data.cohort import Cohort
from clingate.metrics import efficiency
from clingate.stats.levels import Floats
from clingate.systems.model import Model
from clingate.tasks.cost import latencies_ms, measured
from clingate.tasks.task import Progress

_LATENCY_CALLS = 30
_MEGABYTE = 1e6
_READY_MADE = (
    "clingate did not train this system. Its scores hold only if it has never seen the test patients."
)


@dataclass(repr=False)
class Trainings:
    """Trains a system, and gathers what its run must record about that."""

    system: System
    seeds: range
    threads: int
    progress: Progress
    seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    guarantees: list[Guarantee | None] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    device: str = "cpu"
    trained: bool = True

    def models(self, train: Cohort, test: Cohort) -> Iterator[tuple[int, Model]]:
        """Each seed's position and model. The caller's predictions run under the same limit on threads."""
        trainer = self.system.factory(train, **self.system.settings)
        # A fixed number of threads keeps sums in one order, so -n changes no value.
        with threadpool_limits(self.threads):
            for index, seed in enumerate(self.seeds):
                self.progress(f"seed {index + 1} of {len(self.seeds)}")
                with measured() as cost:
                    model = trainer(seed)
                self.device, self.trained = model.device, model.trained
                self.guarantees.append(model.guarantee)
                self.notes += model.notes
                if model.trained:
                    self.seconds.append(cost.seconds)
                    self.megabytes.append((cost.added_bytes + model.gpu_bytes) / _MEGABYTE)
                yield index, model
                if not self.latencies and model.known_rows is None:
                    inputs = by_id(test).iloc[:_LATENCY_CALLS]
                    self.latencies = latencies_ms(
                        model.predict, [inputs.iloc[[i]] for i in range(len(inputs))]
                    )

    def run(self, tables: Sequence[pd.DataFrame], facts: dict[str, Any]) -> Run:
        costs = {
            efficiency.TRAINING_SECONDS.name: self.seconds,
            efficiency.PEAK_MEMORY_MB.name: self.megabytes,
            efficiency.LATENCY_MS.name: self.latencies,
        }
        given = [guarantee for guarantee in self.guarantees if guarantee is not None]
        weakest = max(given, key=lambda g: g.epsilon) if len(given) == len(self.guarantees) else None
        table = pd.concat(tables, ignore_index=True)
        notes = tuple(dict.fromkeys(self.notes)) if self.trained else (_READY_MADE,)
        return Run(table, {**facts, **costs}, tuple(self.seeds), self.device, weakest, notes)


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
