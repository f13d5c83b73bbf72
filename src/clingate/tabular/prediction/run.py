"""The further runs that attacks on a risk model need: shadow models, and training with canaries.

The table of shadow models has `id`, and `included:K` and `confidence:K` for the K-th model, with one row for
each patient. That of an audit has `included` and `score`, with one row for each canary.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.measure.shards import parallel_map
from clingate.measure.task import Progress
from clingate.privacy.membership import Shadows, random_halves
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import AuditableTrainer, Model, Trainer, first_rows
from clingate.tabular.risk_run import Split, by_id, predict

FULL_SHADOW_MODELS = 64
# Past the seeds of the models under attack, whose starting weights an attacker does not know.
_SHADOW_SEEDS = 1000


def shadow_run(models: int, split: Split, system: System, seeds: range, progress: Progress) -> Run:
    """Train the system on random halves of all the patients, whichever side of the split they are on."""
    everyone = _joined(split.train, split.test)
    patient_of_row, patients = pd.factorize(everyone.rows["patient"])
    attacked = first_rows(everyone)
    halves = random_halves(len(patients), models, seeds[0])

    def shadow(index: int) -> tuple[str, Floats]:
        progress(f"{index + 1} of {models}")
        trainer = system.factory(everyone.take(halves[index][patient_of_row]), **system.settings)
        model, confidence = _confidence_of(trainer, seeds[0] + _SHADOW_SEEDS + index, attacked, split)
        return model.device, confidence

    shadows = parallel_map(shadow, range(models))
    columns: dict[str, object] = {"id": attacked.rows["id"]}
    for index, (_, confidence) in enumerate(shadows):
        columns |= {f"included:{index}": halves[index], f"confidence:{index}": confidence}
    cut = (
        f"LiRA and RMIA had a cut budget of {models} shadow models. The full one is {FULL_SHADOW_MODELS}, "
        "and may find more."
    )
    notes = (cut,) if models < FULL_SHADOW_MODELS else ()
    return Run(pd.DataFrame(columns), {"models": models}, device=shadows[0][0], notes=notes)


def shadows_of(run: Run, ids: pd.Series) -> Shadows:
    """The shadow models' results for these rows, in their order."""
    table = run.table.set_index("id").loc[ids]
    included, confidence = (table.filter(like=name).to_numpy().T for name in ("included:", "confidence:"))
    return Shadows(included, confidence)


def audit_run(canaries: int, split: Split, system: System, seeds: range, progress: Progress) -> Run:
    """Train once with canaries: gradients where the trainer lets the auditor in, and otherwise rows."""
    train, seed = split.train, seeds[0]
    included = coin_tosses(min(canaries, train.rows["patient"].nunique()), seed)
    trainer = system.factory(train, **system.settings)
    form, scores = "gradient", None
    if isinstance(trainer, AuditableTrainer):
        with threadpool_limits(split.threads):
            model, scores = trainer.audit(included, seed)
    if scores is None:
        progress("with input canaries")
        form, planted = "input", _input_canaries(train, len(included), seed)
        # A model that met no canary shows how easy each one is to guess anyway.
        _, before = _confidence_of(trainer, seed, planted, split)
        trainer = system.factory(_joined(train, planted.take(included)), **system.settings)
        model, after = _confidence_of(trainer, seed, planted, split)
        scores = after - before
    if not np.isfinite(scores).all():
        raise InputError("The audit's scores are not finite. The training may have diverged.")
    table = pd.DataFrame({"included": included, "score": scores})
    return Run(table, {"canaries": f"{form} canaries"}, (seed,), model.device, model.guarantee)


def coin_tosses(canaries: int, seed: int) -> NDArray[np.bool_]:
    """Choose the canaries to include. The bound needs each choice to be independent of all else."""
    return np.random.default_rng([seed, 3]).random(canaries) < 0.5


def _input_canaries(train: Cohort, count: int, seed: int) -> Cohort:
    """Invent rows that only memory can predict: each column is drawn alone, and the outcome at random."""
    generator = np.random.default_rng([seed, 4])

    def scrambled(frame: pd.DataFrame) -> pd.DataFrame:
        columns = {
            name: column.iloc[generator.integers(len(frame), size=count)].reset_index(drop=True)
            for name, column in frame.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(count))

    names = [f"<canary {number}>" for number in range(count)]
    outcomes = train.kind.canary_outcomes(count, generator)
    return replace(
        train,
        rows=scrambled(train.rows).assign(id=names, patient=names, **outcomes),
        inputs=scrambled(train.inputs),
        groups=scrambled(train.groups),
        implausible=None,
    )


def _confidence_of(trainer: Trainer, seed: int, patients: Cohort, split: Split) -> tuple[Model, Floats]:
    with threadpool_limits(split.threads):
        model = trainer(seed)
        return model, split.kind.confidence(patients.rows, predict(split.kind, model, by_id(patients)))


def _joined(first: Cohort, second: Cohort) -> Cohort:
    rows, inputs, groups = (
        pd.concat([getattr(first, name), getattr(second, name)], ignore_index=True)
        for name in ("rows", "inputs", "groups")
    )
    return replace(first, rows=rows, inputs=inputs, groups=groups, implausible=None)
