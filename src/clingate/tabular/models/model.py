"""What a tabular system gives a task, how its inputs are encoded, and a planted fault to check gates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.errors import InputError
from clingate.core.record import ConfigModel
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.stats.bootstrap import Floats
from clingate.tabular.cohort import Cohort, Feature

# The usual range maps to -2..2, about where a standardised normal variable lies.
_HALF_RANGE = 2.0
_CLIP = 4.0
_FEW_UNUSED = 0.05
_USUAL_QUANTILES = (0.025, 0.975)


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A model that is ready to predict.

    `predict` takes inputs indexed by row id, and gives each row's prediction, or one for each of the
    outcome's classes or horizons. `trained` is false for a model that came ready-made. A model that only
    looks up stored predictions lists the ids that it has in `known_rows`. `gpu_bytes` is the peak during
    training. `notes` go into reports, so they must hold no patient data.
    """

    predict: Callable[[pd.DataFrame], ArrayLike]
    trained: bool = True
    known_rows: pd.Index | None = None
    guarantee: Guarantee | None = None
    device: str = "cpu"
    gpu_bytes: int = 0
    notes: tuple[str, ...] = ()


# A factory takes the training cohort and its settings, does the work that all seeds share, and returns this.
Trainer = Callable[[int], Model]


@dataclass(frozen=True, repr=False, eq=False)
class AuditableTrainer:
    """A trainer that also takes gradient canaries.

    `audit` gets which canaries to include and a seed. It trains once, and scores each canary higher if
    it seems to have been included. There are no scores if the model cannot take such canaries.
    """

    train: Trainer
    audit: Callable[[NDArray[np.bool_], int], tuple[Model, Floats | None]]

    def __call__(self, seed: int) -> Model:
        return self.train(seed)


def first_rows(cohort: Cohort) -> Cohort:
    """One row for each patient: what a private model trains on, and what a membership attack scores."""
    return cohort.take(~cohort.rows["patient"].duplicated().to_numpy())


def later_rows_unused(cohort: Cohort) -> tuple[str, ...]:
    """Warn if training on `first_rows` leaves out many rows, since first visits are unlike later ones."""
    if cohort.rows["patient"].duplicated().mean() <= _FEW_UNUSED:
        return ()
    text = (
        f"DP-SGD trains on each patient's first row in the table, which leaves out over "
        f"{_FEW_UNUSED:.0%} of the rows. If those differ from the rest, the model is biased at any epsilon."
    )
    return (advised(warning(text), "Shuffle the table, or keep one row for each patient."),)


def require_both_outcomes(train: Cohort) -> None:
    """Refuse training rows from which nothing could be learnt."""
    kind, labels = train.kind.settings.name, set(train.labels.tolist())
    if 1 not in labels if kind == "survival" else len(labels) < 2:
        needed = {"binary": "both outcomes", "survival": "an event"}.get(kind, "different outcomes")
        raise InputError(f"The training rows do not have {needed}. Check `test_fraction` and `split`.")


@dataclass(frozen=True, repr=False)
class Encoder:
    """Turns inputs into a matrix of numbers on a common scale.

    A number becomes its scaled value (0 if missing) and a flag for missing, and a category becomes one-hot.
    `learnt` names the features whose range or levels had to be taken from the training rows.
    """

    features: tuple[Feature, ...]
    learnt: tuple[str, ...]

    @classmethod
    def of(cls, train: Cohort) -> Encoder:
        """Make the encoder of a training set's features."""
        learnt = tuple(f.name for f in train.features if f.usual is None and f.levels is None)
        features = (_learn(f, train.inputs[f.name]) if f.name in learnt else f for f in train.features)
        return cls(tuple(features), learnt)

    def __call__(self, inputs: pd.DataFrame) -> NDArray[np.float32]:
        scaled = _scaled([feature for feature in self.features if feature.kind != "category"], inputs)
        missing = np.isnan(scaled)
        scaled[missing] = 0
        columns, numbers = [], zip(scaled, missing, strict=True)
        for feature in self.features:
            if feature.kind == "category":
                codes, values = pd.factorize(inputs[feature.name].to_numpy(dtype=object))
                # A gap has the code -1, and so takes the last place, which is no level.
                values = np.append(values, np.nan)
                columns += [(values == level)[codes] for level in feature.levels or ()]
            else:
                columns += next(numbers)
        return np.ascontiguousarray(np.array(columns, dtype=np.float32).T)


def _scaled(features: Sequence[Feature], inputs: pd.DataFrame) -> NDArray[np.float64]:
    """Give a row of scaled values for each feature. Together, since pandas is slow to hand out a column."""
    values = inputs[[feature.name for feature in features]].to_numpy(float, copy=True, na_value=np.nan).T
    usual = np.array([feature.usual for feature in features], dtype=float).reshape(-1, 2)
    logged = np.array([feature.log for feature in features], dtype=bool) & (usual[:, 0] > 0)
    values[logged] = np.log(np.maximum(values[logged], usual[logged, :1] / 1000))
    usual[logged] = np.log(usual[logged])
    low, high = np.hsplit(usual, 2)
    # In place, since this counts toward a model's memory.
    values -= low
    values /= (high - low) / (2 * _HALF_RANGE)
    values -= _HALF_RANGE
    return np.asarray(values.clip(-_CLIP, _CLIP, out=values))


def _learn(feature: Feature, column: pd.Series) -> Feature:
    present = column.dropna()
    if feature.kind == "category":
        return replace(feature, levels=tuple(sorted(set(present))))
    if present.empty:
        return replace(feature, usual=(-1.0, 1.0))
    low, high = present.quantile(list(_USUAL_QUANTILES))
    if low == high:
        low, high = present.min(), present.max()
    return replace(feature, usual=(low, high) if low < high else (low - 1, low + 1))


def with_shuffled_labels(system: System) -> System:
    """Plant a fault for a control: train a system on outcomes that were shuffled among the patients.

    Parameters
    ----------
    system
        A recipe that clingate trains, such as `classifier` or `network` gives.

    Examples
    --------
    >>> control = clingate.with_shuffled_labels(clingate.network())
    """
    return replace(system, factory=partial(_on_shuffled_labels, system.factory))


def _on_shuffled_labels(factory: Callable[..., Trainer], train: Cohort, /, **settings: Any) -> Trainer:
    order = np.random.default_rng(0).permutation(len(train))
    outcomes = {name: train.rows[name].to_numpy()[order] for name in train.kind.columns}
    return factory(replace(train, rows=train.rows.assign(**outcomes)), **settings)


# Takes the number of inputs, and perhaps that of outputs.
Build = Callable[..., Any]


class Training(ConfigModel):
    """The settings of a network and of its SGD."""

    device: str = "cpu"
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.1
    momentum: float = Field(default=0.0, ge=0, lt=1)
    weight_decay: float = Field(default=0.0, ge=0)
    hidden: tuple[PositiveInt, ...] = (32,)


class PrivateTraining(Training):
    """Those of DP-SGD too."""

    epsilon: PositiveFloat
    clip: PositiveFloat = 6.0
    delta: float | None = Field(default=None, gt=0, lt=1)


class NoiselessTraining(PrivateTraining):
    """A planted fault: the noise is accounted for, and never added."""
