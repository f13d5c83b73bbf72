"""The metrics of a binary outcome: discrimination, calibration, their curves, and users' own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Exhibit, Series
from clingate.core.vocabulary import Better, Dimension
from clingate.measure.predictions import LEAST_FOR_RANKING, UNIT_INTERVAL, Predictions, RiskMetric
from clingate.stats import calibration, ranking
from clingate.stats.binomial import clopper_pearson, clustered_rate, proportion
from clingate.stats.bootstrap import Draws, Floats, as_draws, ratio
from clingate.stats.calibration import calibration_error, equal_mass_bins

# Discrimination, and performance at the cut-off.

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


# Whether predicted risks can be taken at face value.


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
    resample=lambda predictions, scores: calibration.slope(
        predictions.positive, scores, predictions.bootstrap
    ),
)
CALIBRATION_INTERCEPT = RiskMetric(
    name="calibration_intercept",
    dimension="calibration",
    better="neither",
    meaning="Ideally 0. Below 0 the risks are too high overall; above 0, too low.",
    least=LEAST_FOR_RANKING,
    resample=lambda predictions, scores: calibration.intercept(
        predictions.positive, scores, predictions.bootstrap
    ),
)


# The reliability diagram and the decision curve.

_THRESHOLDS = np.arange(1, 41) / 50
_LEAST_POINTS = 2


def reliability_diagram(predictions: Predictions) -> Exhibit | None:
    """Observed against predicted risk for the first seed, in the bins of the calibration error."""
    scores = predictions.scores[0]
    bin_of_row = _shareable_bins(predictions)
    if bin_of_row is None:
        return None
    members = [bin_of_row == index for index in range(int(bin_of_row.max()) + 1)]
    rates = [clustered_rate(predictions.positive[rows], predictions.patients[rows]) for rows in members]
    low, high = zip(
        *(clopper_pearson(r.value * r.effective_rows, r.effective_rows) for r in rates), strict=True
    )
    predicted = tuple(float(scores[rows].mean()) for rows in members)
    merged = " Bins are merged so that none holds 1 to 10 events." if predictions.restricted else ""
    return Exhibit(
        name="reliability",
        kind="plot",
        title="Reliability diagram",
        caption="Patients in equal groups by predicted risk, with 95% intervals, for the first seed. "
        f"Points off the diagonal are risks that cannot be taken at face value.{merged}",
        metrics=("ece", "brier", "calibration_slope", "calibration_intercept"),
        x_label="Predicted risk",
        y_label="Observed event rate",
        series=(
            Series(name="perfect calibration", x=(0, 1), y=(0, 1), guide=True),
            Series(x=predicted, y=tuple(rate.value for rate in rates), low=low, high=high),
        ),
    )


def decision_curve(predictions: Predictions) -> Exhibit | None:
    """Net benefit over a range of cut-offs for the first seed, against flagging all or none."""
    positive, scores = predictions.positive, predictions.scores[0]
    bin_of_row = _shareable_bins(predictions)
    if bin_of_row is None:
        return None
    thresholds = _THRESHOLDS
    if predictions.restricted:
        # Cut only between the diagram's bins, so that the two plots give no finer counts together.
        thresholds = np.array(
            [
                (scores[bin_of_row < index].max() + scores[bin_of_row >= index].min()) / 2
                for index in range(1, int(bin_of_row.max()) + 1)
            ]
        )
    if len(thresholds) < _LEAST_POINTS:
        return None
    rate, span = float(positive.mean()), (0.0, float(_THRESHOLDS[-1]))
    benefit = tuple(float(net_benefit_per_row(positive, scores, cut).mean()) for cut in thresholds)
    flag_all = rate - (1 - rate) * _THRESHOLDS / (1 - _THRESHOLDS)
    return Exhibit(
        name="decision curve",
        kind="plot",
        title="Decision curve",
        caption="A model helps at the cut-offs where its line is above both dashed ones. First seed.",
        metrics=("net_benefit",),
        x_label="Cut-off",
        y_label="Net benefit",
        y_min=-rate / 5,
        series=(
            Series(name="flag everyone", x=tuple(_THRESHOLDS), y=tuple(flag_all), guide=True),
            Series(name="flag no one", x=span, y=(0, 0), guide=True),
            Series(x=tuple(thresholds), y=benefit),
        ),
    )


def _shareable_bins(predictions: Predictions) -> NDArray[np.intp] | None:
    """Equal-mass bins, merged for restricted data until no count is small; None if that cannot be."""
    if predictions.rarer_outcome == 0:
        return None
    bin_of_row = equal_mass_bins(predictions.scores[0])
    scores = predictions.scores[0]
    # The counts at the cut-off split the bin that holds it, unless they are themselves withheld.
    flagged = (scores >= predictions.cutoff) & (not is_small(*predictions.confusion(scores)))
    while predictions.restricted:
        part_of_row, last = 2 * bin_of_row + flagged, int(bin_of_row.max())
        events, rows = np.bincount(part_of_row, predictions.positive), np.bincount(part_of_row)
        small = [part for part, (k, n) in enumerate(zip(events, rows, strict=True)) if is_small(k, n - k)]
        if not small:
            break
        if last == 0:
            return None
        index, is_flagged = divmod(small[0], 2)
        # A part below the cut-off can only grow downward.
        downward = index == last or (not is_flagged and flagged[bin_of_row == index].any())
        bin_of_row = bin_of_row - (bin_of_row > index - downward)
    return bin_of_row


# A user's own metric of predicted risks.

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
