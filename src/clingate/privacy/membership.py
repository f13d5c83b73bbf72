"""Membership attacks on a model's scores: the loss attack, LiRA and RMIA."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.measure.predictions import Predictions
from clingate.stats.bootstrap import Floats

# The loss attack on membership: a model tends to be surer of the patients that it was trained on.


def loss_attack(member: NDArray[np.bool_], positive: NDArray[np.bool_], risks: Floats) -> Predictions:
    """Score each patient by the probability given to their true outcome, which ranks as the loss does.

    There must be one row for each patient. `risks` has one row for each seed.
    """
    return Predictions.of(member, np.where(positive, risks, 1 - risks))


# LiRA and RMIA: membership attacks that learn from shadow models how hard each patient is to predict.

# Trees give risks of exactly 0 and 1.
_NEAREST = 1e-12
_LEAST_VARIANCE = 1e-6
# A patient's own variance counts as much as the pooled one once it rests on this many degrees of freedom.
_POOLED_WEIGHT = 32
_SLOPES = np.linspace(0, 1, 11)


@dataclass(frozen=True, repr=False, eq=False)
class Shadows:
    """A row for each shadow model and a column for each patient. `included` is as `random_halves` gives."""

    included: NDArray[np.bool_]
    confidence: Floats


def random_halves(patients: int, models: int, seed: int) -> NDArray[np.bool_]:
    """Who each model trains on. Models come in complementary pairs, so everyone is in exactly half."""
    generator = np.random.default_rng([seed, 2])
    halves = [generator.permutation(patients) < patients // 2 for _ in range(models // 2)]
    return np.array([side for half in halves for side in (half, ~half)])


def confidence(positive: NDArray[np.bool_], risks: Floats) -> Floats:
    """The log odds that a model gives to each patient's true outcome."""
    log_odds = special.logit(np.clip(risks, _NEAREST, 1 - _NEAREST))
    return np.asarray(np.where(positive, log_odds, -log_odds))


def lira(target: Floats, shadows: Shadows) -> Floats:
    """The log likelihood ratio of the target's confidence, between models with and without the patient."""

    def log_density(side: NDArray[np.bool_]) -> Floats:
        seen = shadows.confidence.T[side.T].reshape(side.shape[1], -1)
        own, freedom = seen.var(axis=1, ddof=1), seen.shape[1] - 1
        variance = (freedom * own + _POOLED_WEIGHT * own.mean()) / (freedom + _POOLED_WEIGHT)
        variance = np.maximum(variance, _LEAST_VARIANCE)
        return np.asarray(-((target - np.median(seen, axis=1)) ** 2 / variance + np.log(variance)) / 2)

    return np.asarray(log_density(shadows.included) - log_density(~shadows.included))


def rmia(target: Floats, shadows: Shadows) -> Floats:
    """Offline RMIA. Its slope is tuned by attacking the first shadow model with the other pairs."""
    others = Shadows(shadows.included[2:], shadows.confidence[2:])
    practice = [_dominated(shadows.confidence[0], others, slope) for slope in _SLOPES]
    slope = _SLOPES[np.argmax([scores[shadows.included[0]].mean() for scores in practice])]
    return np.array([_dominated(each, shadows, slope) for each in target])


def _dominated(target: Floats, shadows: Shadows, slope: float) -> Floats:
    """The share of all the patients whose likelihood ratio is below each one's own."""
    unseen = special.expit(shadows.confidence).mean(axis=0, where=~shadows.included)
    ratio = special.expit(target) / ((1 + slope) / 2 * unseen + (1 - slope) / 2)
    return np.asarray(np.searchsorted(np.sort(ratio), ratio) / len(ratio))
