"""A measurement, such as length of stay: the metrics of its predictions, their plot, and its OutcomeKind."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.scorecard import Exhibit, Series
from clingate.io.filters import rows_with
from clingate.io.selection import Selection
from clingate.io.values import numbers
from clingate.measure.metric import Metric
from clingate.measure.sample import Counts
from clingate.measure.task import Gating, Measure
from clingate.measure.wrappers import Read, Split, gap
from clingate.stats import regression
from clingate.stats.bootstrap import Floats
from clingate.stats.calibration import BINS, equal_mass_bins
from clingate.stats.smooth import Smooth
from clingate.tabular.outcomes.binary import CLEARLY
from clingate.tabular.outcomes.labelled import Labelled, labelled_metric, rows_and_patients
from clingate.tabular.outcomes.settings import OutcomeSettings

LEAST_PATIENTS = 50
_STRATA = 5
# Beyond this ratio of typical sizes, predictions are probably in another unit or on another scale.
_OTHER_SCALE = 2.0
# An error below this share of the outcome's standard deviation counts as none in an attack.
_NO_ERROR = 1e-3


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Measurements(Labelled):
    """The Sample of predicted measurements."""

    def counts(self, estimate: Estimate) -> Counts:
        """Give the number of rows with other than the commonest value, which alone would move a mean."""
        return Counts(from_value=[self.unusual])

    @cached_property
    def unusual(self) -> int:
        """The number of rows whose outcome is not the commonest one."""
        return _unusual(self.labels)


def _unusual(values: Floats) -> int:
    return len(values) - int(np.unique(values, return_counts=True)[1].max(initial=0))


def _metric(statistic: Callable[[Floats, Floats], Smooth], **description: Any) -> Metric[Measurements]:
    return labelled_metric(
        Metric(**description),
        lambda sample, predicted: statistic(sample.labels, predicted).draws(sample.bootstrap),
        _shortfall,
        lambda sample, predicted: statistic(sample.labels, predicted).estimate(sample.bootstrap),
    )


def _shortfall(sample: Measurements) -> Estimate | None:
    if (lacking := sample.lacking(LEAST_PATIENTS)) is not None or sample.unusual > SMALL_COUNT:
        return lacking
    return sample.counted(undefined("All the outcomes, or nearly all, are the same."))


R2 = _metric(
    regression.r2,
    name="r2",
    label="variation explained (R²)",
    short_label="R²",
    dimension="accuracy",
    better="higher",
    meaning="The share by which the squared error is below that of always predicting the mean.",
    bounds=(-math.inf, 1),
)
MAE = _metric(
    lambda observed, predicted: regression.mean(np.abs(predicted - observed)),
    name="mae",
    label="mean absolute error",
    dimension="accuracy",
    better="lower",
    meaning="The mean size of the errors, in the outcome's unit.",
    bounds=(0, math.inf),
)
RMSE = _metric(
    regression.rmse,
    name="rmse",
    label="root mean squared error",
    dimension="accuracy",
    better="lower",
    meaning="The typical error, in the outcome's unit, with large ones counting for more.",
    bounds=(0, math.inf),
)
MEAN_ERROR = _metric(
    lambda observed, predicted: regression.mean(predicted - observed),
    name="mean_error",
    label="mean error",
    dimension="calibration",
    better="neither",
    meaning="Ideally 0. The mean prediction less the mean outcome, in the outcome's unit.",
)
STANDARDISED_MEAN_ERROR = _metric(
    regression.standardised_mean_error,
    name="standardised_mean_error",
    label="standardised mean error",
    dimension="calibration",
    better="neither",
    meaning="Ideally 0. The mean prediction less the mean outcome, in standard deviations of the outcome.",
)
CALIBRATION_SLOPE = _metric(
    regression.slope,
    name="calibration_slope",
    label="calibration slope",
    dimension="calibration",
    better="neither",
    meaning="Ideally 1. Below 1 the predictions are too extreme; above 1, too timid.",
)
# The slope has the name of that of risks.
OWN_METRICS = (R2, MAE, RMSE, MEAN_ERROR, STANDARDISED_MEAN_ERROR)


@dataclass(frozen=True)
class Regression:
    """The OutcomeKind of a measurement. A prediction is its expected value, in the same unit."""

    settings: OutcomeSettings

    takes = ("weight",)
    needs = ()
    columns = ("label",)
    label_type = np.float64
    outputs = ()
    primary = R2
    calibration = (CALIBRATION_SLOPE, STANDARDISED_MEAN_ERROR)
    in_the_large = (STANDARDISED_MEAN_ERROR,)
    drifting = (STANDARDISED_MEAN_ERROR,)

    def metrics(self, own_metrics: Iterable[Metric]) -> Mapping[Metric[Measurements], Gating]:
        """List this module's metrics. A suite's own are of risks, and do not fit."""
        return dict.fromkeys((*OWN_METRICS, CALIBRATION_SLOPE), "on request")

    def more_measures(self, read: Read[Measurements], own_metrics: Sequence[Metric]) -> Iterable[Measure]:
        """Measure nothing more."""
        return ()

    def plots(self, metric: Metric[Measurements], sample: Measurements) -> list[Exhibit | None]:
        """Draw the calibration plot for the slope."""
        return [calibration_plot(sample)] if metric == CALIBRATION_SLOPE else []

    def fairness(self, read: Read[Measurements], column: str) -> Iterable[Measure]:
        """Measure the widest gap in absolute error. It has the outcome's unit, so a gate must name it."""
        return [gap(MAE, read, column, gating="explicit")]

    def between_sites(self, read: Read[Measurements], split: Split[Measurements]) -> Iterable[Measure]:
        """Measure nothing more, as there are no error rates."""
        return ()

    def read_outcome(
        self, selection: Selection, label: str, event: str | None, scores: Sequence[str]
    ) -> None:
        """Read the outcome as a number, and refuse times of which some are censored."""
        table, column = selection.table, selection.table.column(label)
        if event is not None:
            raise InputError(f"{selection.options.event} does not fit a regression outcome. Leave it out.")
        values = selection.rows["label"] = numbers(column)
        if len(np.unique(values[~np.isnan(values)])) <= 2:
            raise column.error(
                "it has fewer than three different values, so it is no measurement to predict."
            )
        selection.notes.append(f"The outcome is '{label}'.")
        is_adam_time = table.has("CNSR") and table.has("AVAL") and table.find("AVAL") == column.name
        if is_adam_time and (censored := ~rows_with(table.column("CNSR"), "0") & ~np.isnan(values)).any():
            raise column.error(
                "this time is censored, so the true one is longer. Judge it as a time to an event.", censored
            )

    def read_scores(self, selection: Selection, scores: Sequence[str]) -> Floats:
        """Read the predictions as numbers."""
        return numbers(selection.table.column(*scores))

    def size(self, rows: pd.DataFrame, *, restricted: bool) -> str:
        """State the numbers of rows and patients."""
        return rows_and_patients(rows, restricted=restricted)

    def counts(self, rows: pd.DataFrame) -> tuple[int, ...]:
        """Count nothing, as no outcome is counted."""
        return ()

    def stated(self, rows: pd.DataFrame, *, of: str, restricted: bool) -> Iterable[tuple[str, str]]:
        """State what the predictions are taken for."""
        yield "Predictions", "expected values of a measurement, in its own unit"

    def hints(self, rows: pd.DataFrame, predicted: Floats) -> Iterable[str]:
        """Warn if the predictions fall as the outcome rises, or are of quite another size."""
        observed, first, patients = rows["label"].to_numpy(), predicted[0], rows["patient"].nunique()
        if patients < LEAST_PATIENTS or not (np.ptp(observed) and np.ptp(first)):
            return
        sizes = sorted(float(np.abs(values).mean()) for values in (observed, first))
        if rows["label"].rank().corr(pd.Series(first, rows.index).rank()) < -CLEARLY / math.sqrt(patients):
            yield warning("predictions fall as the outcome rises, so the score seems reversed.")
        elif np.array_equal(observed, first):
            yield warning("every prediction equals its outcome. Check that it is not a copy of that column.")
        elif sizes[1] > _OTHER_SCALE * sizes[0] and abs(first.mean() - observed.mean()) > observed.std() / 2:
            yield warning(
                "the predictions are of quite another size than the outcome. They must be in "
                "the outcome's own unit, and not a logarithm."
            )

    def dichotomy(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Split the outcomes at the median, with ties on the side that leaves both some."""
        values, median = rows["label"].to_numpy(), rows["label"].median()
        return np.asarray(values > median if (values > median).any() else values == median, dtype=np.int8)

    def canary_outcomes(self, count: int, generator: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Leave them to be drawn from the cohort's."""
        return {}

    def strata(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        """Keep apart the fifths of the outcome."""
        return equal_mass_bins(rows["label"].to_numpy(), _STRATA) if len(rows) else np.zeros(0, np.intp)

    def predict(self, output: Floats, rows: int) -> Floats:
        """Require one finite number for each row."""
        if output.shape not in ((rows,), (rows, 1)):
            raise InputError("The system must return one number for each row: the expected outcome.")
        if np.isinf(output).any():
            raise InputError("The system returned infinite values. Its training may have diverged.")
        return output.reshape(-1)

    def facts(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Record nothing."""
        return {}

    def sample(
        self, rows: pd.DataFrame, predicted: Floats, facts: Mapping[str, Any], **fields: Any
    ) -> Measurements:
        """Make the Measurements of these rows."""
        return Measurements.of_rows(rows, predicted, **fields)

    def loss(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the absolute error."""
        return np.asarray(np.abs(predicted - rows["label"].to_numpy()))

    def confidence(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give minus the logarithm of the standardised error, which is about normal, as log odds are."""
        return -np.log(self.loss(rows, predicted) / (float(np.std(rows["label"])) or 1) + _NO_ERROR)


def calibration_plot(sample: Measurements) -> Exhibit | None:
    """Plot the mean outcome against the mean prediction for the first seed, in equal groups of patients."""
    predicted = sample.scores[0]
    for bins in range(min(BINS, len(sample) // LEAST_PATIENTS), 0, -1):
        bin_of_row = equal_mass_bins(predicted, bins, sample.weights)
        parts = [sample.take(np.flatnonzero(bin_of_row == index)) for index in range(bin_of_row.max() + 1)]
        # Tied predictions can leave a small bin, and a mostly constant outcome a mean of few values.
        if not any(
            part.lacking(SMALL_COUNT + 1) or (sample.restricted and is_small(part.unusual)) for part in parts
        ):
            break
    else:
        return None
    means = [regression.mean(part.labels).estimate(part.bootstrap) for part in parts]
    y, low, high = np.array([(mean.value, mean.low, mean.high) for mean in means], dtype=float).T.tolist()
    if np.isnan(y).any():
        return None
    x = tuple(part.mean(part.scores[0]) for part in parts)
    span = (min(*x, *y), max(*x, *y))
    return Exhibit(
        name="reliability",
        kind="plot",
        topic="calibration",
        title="Reliability diagram",
        caption="Patients in equal groups by prediction, with 95% intervals, for the first seed. "
        "Points off the diagonal are predictions that cannot be taken at face value.",
        metrics=(CALIBRATION_SLOPE.name, MEAN_ERROR.name, STANDARDISED_MEAN_ERROR.name),
        x_label="Mean prediction",
        y_label="Mean outcome",
        series=(
            Series(name="perfect calibration", x=span, y=span, guide=True),
            Series(x=x, y=y, low=low, high=high),
        ),
    )
