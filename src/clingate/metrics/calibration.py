"""Whether predicted risks can be taken at face value."""

from __future__ import annotations

import numpy as np

from clingate.metrics.accuracy import LEAST_FOR_RANKING, LEAST_FOR_RATES
from clingate.metrics.predictions import UNIT_INTERVAL, Predictions, RiskMetric
from clingate.stats import recalibration
from clingate.stats.bootstrap import Draws, as_draws, ratio
from clingate.stats.calibration_error import calibration_error
from clingate.stats.levels import Floats


def _brier(predictions: Predictions, scores: Floats) -> Draws:
    squared = (scores - predictions.positive) ** 2
    return as_draws(ratio(*predictions.bootstrap.sums(squared, np.ones(len(scores)))))


def _certainties(scores: Floats) -> str:
    if not np.isin(scores, (0, 1)).any():
        return ""
    return (
        "Some risks are exactly 0 or 1, which have no log-odds. They weigh heavily, and the interval may "
        "be too narrow."
    )


BRIER = RiskMetric(
    name="brier",
    dimension="calibration",
    better="lower",
    meaning="The mean squared difference between predicted risk and outcome.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    resample=_brier,
)
ECE = RiskMetric(
    name="ece",
    dimension="calibration",
    better="lower",
    meaning="The mean gap between predicted and observed risk, over ten equal groups of patients.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    interval=lambda predictions, scores: calibration_error(
        predictions.positive, scores, predictions.bootstrap
    ),
)
CALIBRATION_SLOPE = RiskMetric(
    name="calibration_slope",
    dimension="calibration",
    better="neither",
    meaning="Ideally 1. Below 1 the risks are too extreme; above 1, too timid.",
    least=LEAST_FOR_RANKING,
    caution=_certainties,
    resample=lambda predictions, scores: recalibration.slope(
        predictions.positive, scores, predictions.bootstrap
    ),
)
CALIBRATION_INTERCEPT = RiskMetric(
    name="calibration_intercept",
    dimension="calibration",
    better="neither",
    meaning="Ideally 0. Below 0 the risks are too high overall; above 0, too low.",
    least=LEAST_FOR_RANKING,
    resample=lambda predictions, scores: recalibration.intercept(
        predictions.positive, scores, predictions.bootstrap
    ),
)
