"""Discrimination, and performance at the cut-off."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.core.estimate import Estimate
from clingate.metrics.predictions import UNIT_INTERVAL, Predictions, RiskMetric
from clingate.stats import ranking
from clingate.stats.binomial import clustered_rate, proportion
from clingate.stats.bootstrap import Draws, as_draws, ratio
from clingate.stats.levels import Floats

# With fewer, percentile intervals for AUROC cover the truth too rarely.
LEAST_FOR_RANKING = 50
LEAST_FOR_RATES = 10


def _mean(predictions: Predictions, values: NDArray[Any], among: NDArray[Any]) -> Draws:
    return as_draws(ratio(*predictions.bootstrap.sums(values, among)))


def _f1(predictions: Predictions, scores: Floats) -> Draws:
    flagged = scores >= predictions.cutoff
    return _mean(
        predictions, 2 * (flagged & predictions.positive), flagged.astype(int) + predictions.positive
    )


def net_benefit_per_row(positive: NDArray[np.bool_], scores: Floats, cutoff: float) -> Floats:
    return np.where(scores >= cutoff, np.where(positive, 1.0, -cutoff / (1 - cutoff)), 0.0)


def _net_benefit(predictions: Predictions, scores: Floats) -> Draws:
    benefit = net_benefit_per_row(predictions.positive, scores, predictions.cutoff)
    return _mean(predictions, benefit, np.ones(len(scores)))


def _class_accuracy(name: str, meaning: str, *, of_events: bool) -> RiskMetric:
    def among(predictions: Predictions) -> NDArray[np.bool_]:
        return np.asarray(predictions.positive == of_events)

    def correct(predictions: Predictions, scores: Floats) -> NDArray[np.bool_]:
        return np.asarray(among(predictions) & ((scores >= predictions.cutoff) == of_events))

    def interval(predictions: Predictions, scores: Floats) -> Estimate:
        rows = among(predictions)
        return proportion(clustered_rate(correct(predictions, scores)[rows], predictions.patients[rows]))

    return RiskMetric(
        name=name,
        dimension="accuracy",
        better="higher",
        meaning=meaning,
        least=LEAST_FOR_RATES,
        bounds=UNIT_INTERVAL,
        uses_cutoff=True,
        resample=lambda predictions, scores: _mean(
            predictions, correct(predictions, scores), among(predictions)
        ),
        interval=interval,
    )


AUROC = RiskMetric(
    name="auroc",
    dimension="accuracy",
    better="higher",
    meaning="How often a patient with the event is given a higher risk than one without. Chance is 0.5.",
    least=LEAST_FOR_RANKING,
    bounds=UNIT_INTERVAL,
    resample=lambda predictions, scores: ranking.auroc(predictions.positive, scores, predictions.bootstrap),
)
AUPRC = RiskMetric(
    name="auprc",
    dimension="accuracy",
    better="higher",
    meaning="Average precision over all cut-offs. Chance is the event rate.",
    least=LEAST_FOR_RANKING,
    bounds=UNIT_INTERVAL,
    resample=lambda predictions, scores: ranking.average_precision(
        predictions.positive, scores, predictions.bootstrap
    ),
)
F1 = RiskMetric(
    name="f1",
    dimension="accuracy",
    better="higher",
    meaning="The harmonic mean of precision and sensitivity at the cut-off.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    uses_cutoff=True,
    resample=_f1,
)
SENSITIVITY = _class_accuracy("sensitivity", "The share of events that are flagged.", of_events=True)
SPECIFICITY = _class_accuracy("specificity", "The share of non-events that are not flagged.", of_events=False)
NET_BENEFIT = RiskMetric(
    name="net_benefit",
    dimension="accuracy",
    better="higher",
    meaning="True flags per patient, less false flags weighted by the odds of the cut-off.",
    least=LEAST_FOR_RATES,
    uses_cutoff=True,
    resample=_net_benefit,
)
