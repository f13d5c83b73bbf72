"""The plots of predicted risks of a binary outcome: the reliability diagram and the decision curve."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import is_small
from clingate.core.scorecard import Exhibit, Series
from clingate.measure.predictions import (
    Predictions,
)
from clingate.stats import calibration
from clingate.stats.binomial import (
    clopper_pearson,
)
from clingate.tabular.outcomes.binary_metrics import (
    benefits,
)

_THRESHOLDS = np.arange(1, 41) / 50
_LEAST_POINTS = 2


def reliability_diagram(predictions: Predictions) -> Exhibit | None:
    """Plot observed against predicted risk for the first seed, in the bins of the calibration error."""
    scores = predictions.scores[0]
    bin_of_row = _shareable_bins(predictions)
    if bin_of_row is None:
        return None
    members = [bin_of_row == index for index in range(int(bin_of_row.max()) + 1)]
    rates = [predictions.rate(predictions.positive, rows) for rows in members]
    intervals = [clopper_pearson(rate.value * rate.effective_rows, rate.effective_rows) for rate in rates]
    low, high = zip(*intervals, strict=True)
    rare = predictions.has_rare_score
    predicted = tuple(
        float(np.median(scores[rows])) if rare else predictions.mean(scores, rows) for rows in members
    )
    merged = " Bins are merged so that none holds 1 to 10 events." if predictions.restricted else ""
    merged += " Each is drawn at its median risk." if rare else ""
    return Exhibit(
        name="reliability",
        kind="plot",
        topic="calibration",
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
    """Plot net benefit over a range of cut-offs for the first seed, against flagging all or none."""
    positive, scores = predictions.positive, predictions.scores[0]
    bin_of_row = _shareable_bins(predictions)
    if bin_of_row is None:
        return None
    thresholds = _THRESHOLDS
    if predictions.restricted:
        # Cut only between the diagram's bins, so that the two plots give no finer counts together.
        lower_bins = [bin_of_row < index for index in range(1, int(bin_of_row.max()) + 1)]
        thresholds = np.array([(scores[below].max() + scores[~below].min()) / 2 for below in lower_bins])
    if len(thresholds) < _LEAST_POINTS:
        return None
    rate, span = predictions.mean(positive), (0.0, float(_THRESHOLDS[-1]))
    benefit = tuple(predictions.mean(benefits(positive, scores, cut)) for cut in thresholds)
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
    """Give equal-mass bins, merged for restricted data until no count is small, or None if that fails."""
    if predictions.rarer_outcome == 0:
        return None
    scores = predictions.scores[0]
    bin_of_row = calibration.equal_mass_bins(scores, weights=predictions.weights)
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
