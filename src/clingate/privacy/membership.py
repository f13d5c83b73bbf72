"""Membership attacks on a model's predictions.

The loss attack needs only those. LiRA and RMIA learn from shadow models how hard each patient is to predict.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.measure.predictions import Predictions
from clingate.stats.bootstrap import Floats

# Trees give risks of exactly 0 and 1.
_NEAREST = 1e-12
_LEAST_VARIANCE = 1e-6
# A patient's own variance counts as much as the pooled one once it rests on this many degrees of freedom.
_POOLED_WEIGHT = 32
_SLOPES = np.linspace(0, 1, 11)


@dataclass(frozen=True, repr=False, eq=False)
class Shadows:
    """The shadow models' results: a row for each model and a column for each patient."""

    included: NDArray[np.bool_]
    confidence: Floats


def loss_attack(member: NDArray[np.bool_], losses: Floats) -> Predictions:
    """Score each patient by a low loss, since a model tends to be surer of those that it was trained on.

    `losses` has a row for each seed, and one column for each patient.
    """
    return Predictions.of(member, -losses)


def random_halves(patients: int, models: int, seed: int) -> NDArray[np.bool_]:
    """Choose whom each model trains on. Models come in complementary pairs, so everyone is in half."""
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
        spread, freedom = seen.var(axis=1, ddof=1), seen.shape[1] - 1
        variance = (freedom * spread + _POOLED_WEIGHT * spread.mean()) / (freedom + _POOLED_WEIGHT)
        variance = np.maximum(variance, _LEAST_VARIANCE)
        return np.asarray(-((target - np.median(seen, axis=1)) ** 2 / variance + np.log(variance)) / 2)

    return np.asarray(log_density(shadows.included) - log_density(~shadows.included))


def rmia(target: Floats, shadows: Shadows) -> Floats:
    """Offline RMIA. Its slope is tuned by attacking the first shadow model with the other pairs."""
    others = Shadows(shadows.included[2:], shadows.confidence[2:])
    practice = [_dominated(shadows.confidence[0], others, slope) for slope in _SLOPES]
    slope = _SLOPES[np.argmax([scores[shadows.included[0]].mean() for scores in practice])]
    return np.array([_dominated(of_seed, shadows, slope) for of_seed in target])


def _dominated(target: Floats, shadows: Shadows, slope: float) -> Floats:
    """The share of all the patients whose likelihood ratio is below each one's own."""
    unseen = special.expit(shadows.confidence).mean(axis=0, where=~shadows.included)
    ratio = special.expit(target) / ((1 + slope) / 2 * unseen + (1 - slope) / 2)
    return np.asarray(np.searchsorted(np.sort(ratio), ratio) / len(ratio))
