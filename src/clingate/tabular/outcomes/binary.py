"""A binary outcome: the metrics of its predicted risks, their plots, and its OutcomeKind.

Each metric that is defined at the top level of this module is measured in every scenario with such risks.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.about import warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Margins
from clingate.core.scorecard import Exhibit, Series
from clingate.core.vocabulary import Better, Dimension
from clingate.io.selection import Selection
from clingate.io.values import has_percent_signs, numbers, probabilities
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC as AUROC
from clingate.measure.predictions import (
    LEAST_FOR_RANKING,
    UNIT_INTERVAL,
    Predictions,
    RiskMetric,
    binary_metric,
)
from clingate.measure.sample import estimate, paired_draws
from clingate.measure.task import Gating, Measure
from clingate.measure.wrappers import Read, Split
from clingate.privacy.membership import confidence
from clingate.stats import calibration, margins, ranking
from clingate.stats.binomial import (
    Rate,
    clopper_pearson,
    paired_proportion_change,
    proportion,
)
from clingate.stats.bootstrap import Draws, Floats, Z, as_draws, ratio
from clingate.stats.intervals import shrinking, unpaired_difference
from clingate.tabular.fairness import LEAST_FOR_RATES, odds_between_sites, parity_and_odds
from clingate.tabular.outcomes.ranking import ONLY_RANK, left_out
from clingate.tabular.outcomes.settings import WEIGHT, OutcomeSettings

_THRESHOLDS = np.arange(1, 41) / 50
_LEAST_POINTS = 2
# The standard errors by which a score must run the wrong way before a hint says so.
CLEARLY = 3.0


def risk_metric(
    name: str,
    score: Callable[[NDArray[np.bool_], Floats, Floats], float],
    *,
    dimension: Dimension,
    better: Better,
    meaning: str,
    least: int = LEAST_FOR_RANKING,
    label: str = "",
) -> RiskMetric:
    """Define a metric of predicted risks.

    It gets a patient-bootstrap interval, and is measured overall, in each group, at each site, under each
    perturbation, against `compare_to` and against a baseline.

    Parameters
    ----------
    name
        What gates call it.
    score
        `score(labels, risks, weights)` must count each row `weights` times, and give NaN where undefined.
    dimension
        Its column in the score matrix, such as "calibration".
    better
        "higher", "lower", or "neither" for one with an ideal value.
    meaning
        A sentence for a reviewer.
    least
        The number of patients needed with the event, and without it.
    label
        Its name in a report. The default is made from `name`.

    Examples
    --------
    >>> OE_RATIO = clingate.risk_metric(
    ...     "oe_ratio",
    ...     lambda labels, risks, weights: (weights @ labels) / (weights @ risks),
    ...     dimension="calibration",
    ...     better="neither",
    ...     meaning="Observed events over expected ones. Ideally 1.",
    ... )
    """

    def resample(predictions: Predictions, risks: Floats) -> Draws:
        bootstrap = predictions.bootstrap
        counts = (w[bootstrap.unit_of_row].astype(float) for panel in bootstrap.panels() for w in panel.T)
        weights = map(bootstrap.weighted, counts)
        values = [score(predictions.positive.copy(), risks.copy(), w) for w in weights]
        draws = as_draws(np.array(values, float))
        if np.ptp(draws.replicates) == 0:
            # Most likely the function ignores its weights, and an interval of no width would pass anything.
            return Draws(draws.value, np.full_like(draws.replicates, np.nan))
        return draws

    return binary_metric(
        name=name,
        label=label,
        dimension=dimension,
        better=better,
        meaning=meaning,
        least=least,
        resample=resample,
        discloses=None,
    )


def _mean(predictions: Predictions, values: NDArray[Any], among: NDArray[Any] | None = None) -> Draws:
    rows = np.ones(len(values)) if among is None else among
    return as_draws(ratio(*predictions.bootstrap.sums(values, rows)))


def _f1(predictions: Predictions, scores: Floats) -> Draws:
    flagged, positive = scores >= predictions.cutoff, predictions.positive
    return _mean(predictions, 2 * (flagged & positive), flagged.astype(int) + positive)


def _benefits(positive: NDArray[np.bool_], scores: Floats, cutoff: float) -> Floats:
    return np.where(scores >= cutoff, np.where(positive, 1.0, -cutoff / (1 - cutoff)), 0.0)


def _class_accuracy(name: str, meaning: str, *, of_events: bool) -> RiskMetric:
    """Define the share of rows with one outcome that are on the right side of the cut-off."""

    def right(predictions: Predictions, scores: Floats) -> NDArray[np.bool_]:
        return np.asarray((scores >= predictions.cutoff) == of_events)

    def resample(predictions: Predictions, scores: Floats) -> Draws:
        rows = predictions.positive == of_events
        return _mean(predictions, rows & right(predictions, scores), rows)

    def interval(predictions: Predictions, scores: Floats) -> Estimate:
        rows = predictions.positive == of_events
        return proportion(predictions.rate(right(predictions, scores), rows))

    def exact(predictions: Predictions, scores: Floats) -> Margins | None:
        rows = predictions.positive == of_events
        rate = predictions.rate(right(predictions, scores), rows)
        return margins.of_rate(rate) if rate.rows else None

    def difference(first: Predictions, second: Predictions) -> Estimate:
        new_draws, old_draws = ([resample(side, risks) for risks in side.scores] for side in (first, second))
        rows = first.positive == of_events
        paired = first.counted(paired_draws(new_draws, old_draws, first.take(np.flatnonzero(rows))))
        if paired.low is None or paired.high is None:
            return paired
        # Resampling sees no uncertainty when few rows change sides, so widen to Agresti and Min's interval.
        new, old = (right(side, side.scores).mean(axis=0) for side in (first, second))
        changed = first.rate(new != old, rows)
        gains, losses = (
            first.mean(np.clip(gain, 0, None), rows) * changed.rows for gain in (new - old, old - new)
        )
        if first.weights is None:
            gains, losses = (
                round(float(np.clip(gain[rows], 0, None).sum())) for gain in (new - old, old - new)
            )
        low, high = paired_proportion_change(gains, losses, changed.rows, changed.effective_rows)
        method = f"{paired.method}, at least Agresti-Min"
        paired = paired.updated(low=min(low, paired.low), high=max(high, paired.high), method=method)
        return paired.blurred_by_outcome() if is_small(gains, losses) else paired

    return binary_metric(
        name=name,
        label=name,
        dimension="accuracy",
        better="higher",
        meaning=meaning,
        least=LEAST_FOR_RATES,
        bounds=UNIT_INTERVAL,
        resample=resample,
        interval=interval,
        difference=difference,
        margins=exact,
        discloses=Predictions.confusion_counts,
    )


def _predictive_value(name: str, label: str, meaning: str, *, of_flagged: bool) -> RiskMetric:
    """Define the share of the rows on one side of the cut-off whose outcome is as predicted."""

    def rate(predictions: Predictions, scores: Floats) -> Rate:
        rows = (scores >= predictions.cutoff) == of_flagged
        return predictions.rate(predictions.positive == of_flagged, rows)

    def resample(predictions: Predictions, scores: Floats) -> Draws:
        rows = (scores >= predictions.cutoff) == of_flagged
        return _mean(predictions, rows & (predictions.positive == of_flagged), rows)

    def interval(predictions: Predictions, scores: Floats) -> Estimate:
        found = rate(predictions, scores)
        return (
            proportion(found)
            if found.rows
            else undefined(f"{'No' if of_flagged else 'Every'} row is flagged.")
        )

    def exact(predictions: Predictions, scores: Floats) -> Margins | None:
        return margins.of_rate(found) if (found := rate(predictions, scores)).rows else None

    return binary_metric(
        name=name,
        label=label,
        dimension="accuracy",
        better="higher",
        meaning=meaning,
        least=LEAST_FOR_RATES,
        bounds=UNIT_INTERVAL,
        resample=resample,
        interval=interval,
        margins=exact,
        discloses=Predictions.confusion_counts,
        since=2,
    )


def _ratio_margins(predictions: Predictions, scores: Floats) -> Margins | None:
    return margins.of_observed_to_expected(
        predictions.positive, scores, predictions.patients, predictions.weights
    )


def _ratio_interval(predictions: Predictions, scores: Floats) -> Estimate:
    if (exact := _ratio_margins(predictions, scores)) is None:
        return undefined("Every predicted risk is 0, so no event is expected.")
    value, low, high = exact.value, exact.value - exact.margin(-1, Z), exact.value + exact.margin(1, Z)
    imbalance = predictions.rate(predictions.positive).imbalance
    method = imbalance.named("Clopper-Pearson for the events, given the risks")
    return Estimate(value=value, low=low, high=high, method=method, outlook=shrinking(value, low, high))


def _ece_difference(first: Predictions, second: Predictions) -> Estimate:
    """Combine the two intervals, since the draws of a binned error are biased."""
    if np.array_equal(first.scores, second.scores):
        return first.counted(Estimate(value=0, low=0, high=0, method="identical predictions"))
    return unpaired_difference(estimate(ECE, first), estimate(ECE, second))


def _certainties(scores: Floats) -> str:
    if not np.isin(scores, (0, 1)).any():
        return ""
    return (
        "Some risks are exactly 0 or 1, which have no log-odds. They weigh heavily, and the interval may "
        "be too narrow."
    )


def _with_an_unseen_control(predictions: Predictions, result: Estimate) -> Estimate:
    """Lower the limit of a weighted precision, as a sample with few controls often has none at the top."""
    weights, positive = predictions.weights, predictions.positive
    if weights is None or result.low is None or result.value is None:
        return result
    unseen = max(predictions.mean(weights, ~positive) - predictions.mean(weights, positive), 0)
    observed = replace(predictions.bootstrap, replicates=0)
    lowered = [
        ranking.average_precision(positive, scores, observed, unseen).value for scores in predictions.scores
    ]
    return result.updated(low=max(result.low - max(result.value - float(np.mean(lowered)), 0), 0))


AUPRC = binary_metric(
    name="auprc",
    label="average precision (AUPRC)",
    dimension="accuracy",
    better="higher",
    meaning="Average precision over all cut-offs. Chance is the event rate.",
    bounds=UNIT_INTERVAL,
    resample=lambda sample, scores: ranking.average_precision(sample.positive, scores, sample.bootstrap),
    widen=_with_an_unseen_control,
)
F1 = binary_metric(
    name="f1",
    label="F1 score",
    dimension="accuracy",
    better="higher",
    meaning="The harmonic mean of precision and sensitivity at the cut-off.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    resample=_f1,
    discloses=Predictions.confusion_counts,
)
SENSITIVITY = _class_accuracy("sensitivity", "The share of events that are flagged.", of_events=True)
SPECIFICITY = _class_accuracy("specificity", "The share of non-events that are not flagged.", of_events=False)
PPV = _predictive_value(
    "ppv", "positive predictive value", "The share of flagged patients who have the event.", of_flagged=True
)
NPV = _predictive_value(
    "npv",
    "negative predictive value",
    "The share of unflagged patients who do not have it.",
    of_flagged=False,
)
NET_BENEFIT = binary_metric(
    name="net_benefit",
    label="net benefit",
    dimension="accuracy",
    better="higher",
    meaning="True flags per patient, less false flags weighted by the odds of the cut-off.",
    least=LEAST_FOR_RATES,
    bounds=(-math.inf, 1),
    resample=lambda sample, scores: _mean(sample, _benefits(sample.positive, scores, sample.cutoff)),
    discloses=Predictions.confusion_counts,
)
BRIER = binary_metric(
    name="brier",
    label="Brier score",
    dimension="calibration",
    better="lower",
    meaning="The mean squared difference between predicted risk and outcome.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    resample=lambda sample, scores: _mean(sample, (scores - sample.positive) ** 2),
)
ECE: RiskMetric = binary_metric(
    name="ece",
    label="calibration error",
    dimension="calibration",
    better="lower",
    meaning="The mean gap between predicted and observed risk, over ten equal groups of patients.",
    least=LEAST_FOR_RATES,
    bounds=UNIT_INTERVAL,
    interval=lambda sample, scores: calibration.calibration_error(sample.positive, scores, sample.bootstrap),
    difference=_ece_difference,
)
CALIBRATION_SLOPE = binary_metric(
    name="calibration_slope",
    label="calibration slope",
    dimension="calibration",
    better="neither",
    meaning="Ideally 1. Below 1 the risks are too extreme; above 1, too timid.",
    resample=lambda sample, scores: calibration.slope(sample.positive, scores, sample.bootstrap),
    caution=_certainties,
)
CALIBRATION_INTERCEPT = binary_metric(
    name="calibration_intercept",
    label="calibration intercept",
    dimension="calibration",
    better="neither",
    meaning="Ideally 0. Below 0 the risks are too high overall; above 0, too low.",
    resample=lambda sample, scores: calibration.intercept(sample.positive, scores, sample.bootstrap),
    margins=lambda sample, scores: margins.of_intercept(
        sample.positive, scores, sample.patients, sample.weights
    ),
)
OBSERVED_TO_EXPECTED = binary_metric(
    name="observed_to_expected",
    label="observed over expected events",
    dimension="calibration",
    better="neither",
    meaning="Ideally 1. Above 1 there were more events than the risks add up to; below 1, fewer.",
    least=LEAST_FOR_RATES,
    bounds=(0, math.inf),
    resample=lambda sample, scores: _mean(sample, sample.positive, scores),
    interval=_ratio_interval,
    margins=_ratio_margins,
    discloses=lambda sample: (sample.positive.sum(), (~sample.positive).sum()),
    since=2,
)


# Every breakdown of each of these would crowd the matrix, so they get only those that a gate asks for.
_ON_REQUEST = (
    *(AUROC, AUPRC, F1, SENSITIVITY, SPECIFICITY, PPV, NPV, NET_BENEFIT),
    *(BRIER, ECE, CALIBRATION_SLOPE, CALIBRATION_INTERCEPT, OBSERVED_TO_EXPECTED),
)
_OF_AN_ORDER = (AUROC, AUPRC)
_OF_A_CUTOFF = (F1, SENSITIVITY, SPECIFICITY, PPV, NPV)


def metrics() -> tuple[RiskMetric, ...]:
    """List the metrics of this module, in the order of their definitions."""
    return tuple(value for value in globals().values() if isinstance(value, RiskMetric))


@dataclass(frozen=True)
class Binary:
    """The OutcomeKind of a yes-or-no event. Risks are flagged from the cut-off, or else the event rate.

    With `ranking`, scores are any numbers, and only a cut-off that was given flags them.
    """

    settings: OutcomeSettings = field(default_factory=OutcomeSettings)

    takes = ("cutoff", "ranking", "weight")
    needs = ()
    columns = ("label",)
    label_type = np.int8
    outputs = ()
    primary = AUROC

    @property
    def calibration(self) -> tuple[Metric[Predictions], ...]:
        """The metrics of calibration that are measured at every site."""
        return self._allowed(ECE, CALIBRATION_SLOPE, CALIBRATION_INTERCEPT)

    @property
    def in_the_large(self) -> tuple[Metric[Predictions], ...]:
        """Observed over expected events."""
        return self._allowed(OBSERVED_TO_EXPECTED)

    @property
    def drifting(self) -> tuple[Metric[Predictions], ...]:
        """The metrics of calibration that are measured under every perturbation."""
        return self._allowed(ECE, CALIBRATION_INTERCEPT)

    @property
    def _flags(self) -> bool:
        return not self.settings.ranking or self.settings.cutoff is not None

    def _allowed(self, *wanted: Metric[Predictions]) -> tuple[Metric[Predictions], ...]:
        of_ranking = (*_OF_AN_ORDER, *(_OF_A_CUTOFF if self._flags else ()))
        return tuple(metric for metric in wanted if not self.settings.ranking or metric in of_ranking)

    def metrics(self, own_metrics: Iterable[Metric]) -> Mapping[Metric[Predictions], Gating]:
        """List those of this module's metrics, and of the suite's own risk metrics, that the scores allow."""
        own = [metric for metric in own_metrics if isinstance(metric, RiskMetric)]
        taken = {metric.name for metric in own}
        every = (*(metric for metric in metrics() if metric.since == 1 or metric.name not in taken), *own)
        gating: dict[Metric[Predictions], Gating] = {
            metric: "on request" if metric in _ON_REQUEST else "explicit" for metric in self._allowed(*every)
        }
        # These have always had slices by site, which is all that `slice: "*"` has meant for them.
        gating.update(dict.fromkeys(self.calibration, "by name"))
        return gating

    def more_measures(self, read: Read[Predictions], own_metrics: Sequence[Metric]) -> Iterable[Measure]:
        """State that the metrics which the scores do not allow were not measured."""
        return left_out(Binary().metrics(own_metrics), self.metrics(own_metrics))

    def plots(self, metric: Metric[Predictions], sample: Predictions) -> list[Exhibit | None]:
        """Draw the reliability diagram for the calibration error, and the decision curve for net benefit."""
        plots = ((ECE, reliability_diagram), (NET_BENEFIT, decision_curve))
        return [draw(sample) for plotted, draw in plots if plotted == metric]

    def fairness(self, read: Read[Predictions], column: str) -> Iterable[Measure]:
        """Measure demographic parity and equalized odds."""
        return parity_and_odds(read, column) if self._flags else ()

    def between_sites(self, read: Read[Predictions], split: Split[Predictions]) -> Iterable[Measure]:
        """Measure equalized odds."""
        return [odds_between_sites(read, split)] if self._flags else []

    def read_outcome(
        self, selection: Selection, label: str, event: str | None, scores: Sequence[str]
    ) -> None:
        """Read the outcome as 0 or 1."""
        selection.read_label(label, event, score=scores[0] if scores else None)

    def read_scores(self, selection: Selection, scores: Sequence[str]) -> Floats:
        """Read the scores as probabilities, or as any numbers that rank."""
        return (
            numbers(selection.table.column(*scores))
            if self.settings.ranking
            else read_risks(selection, *scores)
        )

    def size(self, rows: pd.DataFrame, *, restricted: bool) -> str:
        """State the numbers of rows, patients and events."""
        return size_text(len(rows), rows["patient"].nunique(), self.counts(rows)[0], restricted=restricted)

    def counts(self, rows: pd.DataFrame) -> tuple[int, ...]:
        """Count the rows with the event, and those without."""
        events = int(rows["label"].sum())
        return events, len(rows) - events

    def stated(self, rows: pd.DataFrame, *, of: str, restricted: bool) -> Iterable[tuple[str, str]]:
        """State the cut-off, and what a ranking leaves out."""
        if self.settings.ranking:
            rest = "" if self._flags else ", nor anything at a cut-off, as none is given"
            yield "Left out", f"{ONLY_RANK}{rest}"
        if self._flags:
            events, rate = self.counts(rows)[0], self.facts(rows)["event_rate"]
            yield (
                "Cut-off",
                cutoff_text(self.settings.cutoff, len(rows), events, of=of, restricted=restricted, rate=rate),
            )

    def hints(self, rows: pd.DataFrame, predicted: Floats) -> Iterable[str]:
        """Warn if patients with the event have the lower scores."""
        if ranks_backwards(self.sample(rows, predicted, self.facts(rows))):
            yield warning(
                "patients with the event have lower scores than those without, so the score seems reversed. "
                "It may be the chance of no event, or the wrong value may be named as the event."
            )

    def dichotomy(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Give the outcome as it is."""
        return rows["label"].to_numpy(dtype=np.int8)

    def canary_outcomes(self, count: int, generator: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Toss a coin for each."""
        return {"label": generator.integers(2, size=count, dtype=np.int8)}

    def strata(self, rows: pd.DataFrame) -> NDArray[np.int8]:
        """Keep the patients who had the event apart from those who did not."""
        return rows["label"].to_numpy(dtype=np.int8)

    def predict(self, output: Floats, rows: int) -> Floats:
        """Require one probability for each row."""
        if output.shape not in ((rows,), (rows, 1)):
            raise InputError("The system must return one risk for each row: the probability of the event.")
        if np.isinf(output).any() or (not self.settings.ranking and ((output < 0) | (output > 1)).any()):
            raise InputError("The system returned values outside 0 to 1. It must give probabilities.")
        return output.reshape(-1)

    def facts(self, rows: pd.DataFrame) -> dict[str, Any]:
        """Give the event rate."""
        return {"event_rate": float(np.average(rows["label"], weights=rows.get(WEIGHT)))}

    def sample(
        self, rows: pd.DataFrame, predicted: Floats, facts: Mapping[str, Any], **fields: Any
    ) -> Predictions:
        """Make the Predictions of these rows, flagged at the cut-off."""
        cutoff = facts["event_rate"] if self.settings.cutoff is None else self.settings.cutoff
        sample = Predictions.of(
            rows["label"], predicted, rows["patient"], cutoff=cutoff, weights=rows.get(WEIGHT)
        )
        return replace(sample, ids=rows["id"].to_numpy(), **fields)

    def loss(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give minus the probability of the true outcome, which ranks as the log loss does."""
        if self.settings.ranking:
            return -self.confidence(rows, predicted)
        return -np.where(rows["label"] == 1, predicted, 1 - predicted)

    def confidence(self, rows: pd.DataFrame, predicted: Floats) -> Floats:
        """Give the log odds of the true outcome. A ranking's standardised scores stand in for them."""
        if self.settings.ranking:
            centred = predicted - predicted.mean(axis=-1, keepdims=True)
            spread = np.maximum(centred.std(axis=-1, keepdims=True), 1e-300)
            return np.asarray(np.where(rows["label"] == 1, centred, -centred) / spread)
        return confidence(rows["label"].to_numpy() == 1, predicted)


BINARY = Binary()


def ranks_backwards(predictions: Predictions) -> bool:
    """Tell whether the first seed's AUROC is far enough below a half that chance does not explain it."""
    area = margins.of_auroc(
        predictions.positive, predictions.scores[0], predictions.patients, predictions.weights
    )
    return area is not None and area.is_beyond(0.5, -1, CLEARLY)


def read_risks(selection: Selection, name: str) -> Floats:
    """Read a column of probabilities, and note it if they are written as percentages."""
    column = selection.table.column(name)
    risks = probabilities(column)
    if has_percent_signs(column):
        selection.notes.append(f"The scores in '{name}' are percentages, and were divided by 100.")
    return risks


def size_text(rows: int, patients: int, events: int, *, restricted: bool) -> str:
    """State the numbers of rows, patients and events, without a small count of restricted data."""
    with_event = f"{count_text(events, restricted=restricted)} events"
    if restricted and is_small(rows - events):
        with_event = "all but 1 to 10 with the event"
    counts = (count_text(count, restricted=restricted) for count in (rows, patients))
    return "{} rows, {} patients, {}".format(*counts, with_event)


def cutoff_text(
    cutoff: float | None, rows: int, events: int, *, of: str, restricted: bool, rate: float | None = None
) -> str:
    """State the cut-off: as given, or the event rate `of` some rows unless that discloses a small count."""
    if cutoff is not None:
        return f"{cutoff:g}, as given"
    hidden = restricted and is_small(events, rows - events)
    rate = events / rows if rate is None else rate
    return f"the event rate of {of}" + ("" if hidden else f", {rate:.4f}")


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
    benefit = tuple(predictions.mean(_benefits(positive, scores, cut)) for cut in thresholds)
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
