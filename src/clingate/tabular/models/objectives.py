"""What a network is trained to do for each kind of outcome.

Every loss is a sum over rows, each of which depends on no other, as DP-SGD needs. Cox's loss is not.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from clingate.core.advice import advised
from clingate.core.errors import InputError
from clingate.tabular.cohort import Cohort

INTERVALS = 8
# A regression's outputs are spread as logits are, so that the same learning rate and clip suit both.
_SPREAD = 2.0
_LEARNT_SCALE = advised(
    "The outcome's mean and spread were learnt from the training rows, which epsilon does not cover.",
    "Declare its usual range under `ranges`.",
)


class Objective(ABC):
    """The loss of a module's outputs, and the predictions that they stand for.

    `needs` says in words what the module must return. `examples` are invented outcomes, the last of which is
    a canary's. `learnt` tells a privacy statement of anything that was taken from the training rows.
    """

    outputs: int = 1
    needs: str
    examples: pd.DataFrame
    learnt: str = ""

    @abstractmethod
    def _encoded(self, rows: pd.DataFrame) -> NDArray[np.floating]: ...

    @abstractmethod
    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give one loss for each row."""

    @abstractmethod
    def predictions(self, outputs: Tensor) -> Tensor:
        """Turn outputs into what a model of this kind predicts."""

    def targets(self, rows: pd.DataFrame) -> Tensor:
        """Encode the outcomes of a cohort's rows for `losses`."""
        return torch.from_numpy(self._encoded(rows).astype(np.float32))

    def mean_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give the loss of a batch."""
        return self.losses(outputs, targets).mean()

    def gradient(self, outputs: Tensor, targets: Tensor, *, of_mean: bool = False) -> Tensor:
        """Give the gradient of the losses' sum, or of their mean, for a module's outputs."""
        with torch.enable_grad():
            shaped = self.shaped(outputs.detach(), len(targets)).requires_grad_()
            loss = self.mean_loss(shaped, targets) if of_mean else self.losses(shaped, targets).sum()
        return torch.autograd.grad(loss, shaped)[0]

    def shaped(self, outputs: Tensor, rows: int) -> Tensor:
        """Check a module's outputs. Another shape could broadcast across rows, and void the guarantee."""
        if self.outputs == 1 and outputs.numel() == rows:
            return outputs.reshape(rows)
        if outputs.shape != (rows, self.outputs):
            hint = " `build` gets that number if it takes a second argument." if self.outputs > 1 else ""
            raise InputError(f"The module must return {self.needs}.{hint}")
        return outputs


class Logistic(Objective):
    """One logit, for a binary outcome."""

    needs = "one logit for each row"
    examples = pd.DataFrame({"label": [0, 1]})

    def _encoded(self, rows: pd.DataFrame) -> NDArray[np.floating]:
        return rows["label"].to_numpy(dtype=float)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give the log loss."""
        return nn.functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")

    def mean_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give torch's own mean, whose gradient rounds differently. Kept baselines rest on it."""
        return nn.functional.binary_cross_entropy_with_logits(outputs, targets)

    def gradient(self, outputs: Tensor, targets: Tensor, *, of_mean: bool = False) -> Tensor:
        """Give the risk less the outcome."""
        errors = self.shaped(outputs, len(targets)).sigmoid() - targets
        return errors / len(targets) if of_mean else errors

    def predictions(self, outputs: Tensor) -> Tensor:
        """Give the risk."""
        return torch.sigmoid(outputs)


class Softmax(Objective):
    """One logit for each class."""

    def __init__(self, classes: int) -> None:
        self.outputs = classes
        self.needs = f"{classes} logits for each row, one for each class"
        self.examples = pd.DataFrame({"label": range(classes)})

    def _encoded(self, rows: pd.DataFrame) -> NDArray[np.floating]:
        return np.asarray(np.eye(self.outputs)[rows["label"].to_numpy(dtype=int)])

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give the log loss."""
        return -(targets * outputs.log_softmax(1)).sum(1)

    def predictions(self, outputs: Tensor) -> Tensor:
        """Give each class's probability."""
        return outputs.softmax(1)


class LeastSquares(Objective):
    """One number, for an outcome with about this `centre` and standard deviation."""

    needs = "one number for each row"

    def __init__(self, centre: float, deviation: float, learnt: str = "") -> None:
        self._centre, self._unit, self.learnt = centre, deviation / _SPREAD, learnt
        self.examples = pd.DataFrame({"label": centre + deviation * np.array([-3.0, 3.0])})

    def _encoded(self, rows: pd.DataFrame) -> NDArray[np.floating]:
        return np.asarray((rows["label"] - self._centre) / self._unit)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give half the squared error, in standard deviations."""
        return ((outputs - targets) / _SPREAD).square() / 2

    def predictions(self, outputs: Tensor) -> Tensor:
        """Give the expected outcome, in its own unit."""
        return self._centre + self._unit * outputs


class Hazards(Objective):
    """Discrete-time hazards of the event and of any competing one.

    The first output for each is added to its logit in every interval, and the rest are those logits in turn.
    Without the shared one, each interval would learn who is at risk from its own few events.
    The intervals divide the time up to the last horizon equally, and are cut again at any earlier horizon.
    """

    def __init__(self, horizons: Sequence[float], *, competing: bool) -> None:
        equal = np.linspace(0, max(horizons), INTERVALS + 1)[1:]
        apart = ~np.isclose(equal[:, None], horizons).any(axis=1)
        self._ends = np.union1d(equal[apart], horizons)
        self._widths = np.diff(self._ends, prepend=0)
        self._reported = np.searchsorted(self._ends, horizons).tolist()
        self._causes = 2 if competing else 1
        self.outputs = (1 + len(self._ends)) * self._causes
        self.needs = f"{self.outputs} logits for each row, for its hazards"
        self.examples = pd.DataFrame({"label": [0, self._causes, 1], "time": equal[[-1, -1, 0]]})

    def _encoded(self, rows: pd.DataFrame) -> NDArray[np.floating]:
        """Weigh, for each row and interval, getting through it and each way of not doing so."""
        time, label = rows["time"].to_numpy(dtype=float), rows["label"].to_numpy(dtype=int)
        weights = np.zeros((len(rows), len(self._ends), 1 + self._causes))
        # A patient who is censored within an interval counts for the part that was seen, as in a life table.
        weights[:, :, 0] = np.clip(1 - (self._ends - time[:, None]) / self._widths, 0, 1)
        ended = np.flatnonzero((label > 0) & (time <= self._ends[-1]))
        last = np.searchsorted(self._ends, time[ended])
        weights[ended, last, 0], weights[ended, last, label[ended]] = 0, 1
        return weights

    def _log_hazards(self, outputs: Tensor) -> Tensor:
        by_cause = outputs.reshape(len(outputs), 1 + len(self._ends), self._causes)
        # An untrained module then gives a moderate risk by the horizon, and not a half in every interval.
        logits = by_cause[:, :1] + by_cause[:, 1:] - math.log(self.outputs)
        return nn.functional.pad(logits, (1, 0)).log_softmax(2)

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Give half of minus the log likelihood. In full, its gradients outgrow the usual clip."""
        return -(targets * self._log_hazards(outputs)).sum((1, 2)) / 2

    def predictions(self, outputs: Tensor) -> Tensor:
        """Give the cumulative incidence of the event by each horizon."""
        log_hazards = self._log_hazards(outputs)
        reached = nn.functional.pad(log_hazards[:, :-1, 0].cumsum(1), (1, 0))
        incidence = (reached + log_hazards[:, :, 1]).exp().cumsum(1).clamp(max=1)
        return incidence[:, self._reported].squeeze(1)


LOGISTIC = Logistic()


def objective_of(train: Cohort) -> Objective:
    """Choose the objective from what was declared of the outcome. Only a missing scale is learnt."""
    settings = train.kind.settings
    if settings.name == "survival":
        if not settings.horizons:
            raise InputError("A network needs a `horizon`, which sets the intervals of its hazards.")
        horizons = settings.horizons[-1:] if settings.ranking else settings.horizons
        return Hazards(horizons, competing=bool(settings.competing))
    if settings.name == "multiclass":
        return Softmax(len(settings.classes))
    if settings.name != "regression":
        return LOGISTIC
    if train.label_range is None:
        return LeastSquares(train.labels.mean(), train.labels.std(), _LEARNT_SCALE)
    low, high = train.label_range
    # A usual range is about two standard deviations on either side.
    return LeastSquares((low + high) / 2, (high - low) / 4)
