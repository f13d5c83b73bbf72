"""A user's own metric of predicted risks."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from clingate.core.vocabulary import Better, Dimension
from clingate.metrics.accuracy import LEAST_FOR_RANKING
from clingate.metrics.predictions import Predictions, RiskMetric
from clingate.stats.bootstrap import Draws, as_draws
from clingate.stats.levels import Floats

WeightedScore = Callable[[NDArray[np.bool_], Floats, Floats], float]


def risk_metric(
    name: str,
    score: WeightedScore,
    *,
    dimension: Dimension,
    better: Better,
    meaning: str,
    least: int = LEAST_FOR_RANKING,
) -> RiskMetric:
    """A metric that gets a patient-bootstrap interval, a gate and a paired change like any other.

    `score(labels, risks, weights)` must count each row `weights` times, and return NaN where it is
    undefined. `least` is the number of patients needed with the event, and without it.
    """

    def resample(predictions: Predictions, risks: Floats) -> Draws:
        bootstrap = predictions.bootstrap
        weights = (w[bootstrap.unit_of_row].astype(float) for panel in bootstrap.panels() for w in panel.T)
        draws = as_draws(
            np.array([score(predictions.positive.copy(), risks.copy(), w) for w in weights], float)
        )
        if np.ptp(draws.replicates) == 0:
            # Most likely the function ignores its weights, and an interval of no width would pass anything.
            return Draws(draws.value, np.full_like(draws.replicates, np.nan))
        return draws

    return RiskMetric(
        name=name, dimension=dimension, better=better, meaning=meaning, least=least, resample=resample
    )
