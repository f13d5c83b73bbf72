"""The Sample of predicted probabilities of several classes, with its metrics and its plots."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Margins
from clingate.core.scorecard import Exhibit
from clingate.measure.metric import Metric
from clingate.measure.predictions import LEAST_FOR_RANKING, UNIT_INTERVAL, Predictions
from clingate.measure.sample import Counts, estimate, paired_draws
from clingate.stats import calibration, margins, ranking, regression
from clingate.stats.binomial import Rate, paired_proportion_change, proportion
from clingate.stats.bootstrap import Draws, Floats, Z, as_draws, ratio
from clingate.stats.intervals import across_seeds, shrinking, unpaired_difference
from clingate.tabular.outcomes import binary_metrics, binary_plots
from clingate.tabular.outcomes.labelled import Labelled, labelled_metric

# The patients that every class needs. A count of restricted data that is enough is then never a hidden one.
LEAST_IN_A_CLASS = SMALL_COUNT + 1
_LEAST_PROBABILITY = float(np.finfo(float).eps)
_MOST_PLOTTED = 6


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Classes(Labelled):
    """The Sample of predicted classes. `scores` is (seeds, rows, classes), and `labels` index `names`."""

    names: tuple[str, ...]

    def paired_with(self, other: Predictions) -> Self:
        """Put another run's probabilities on these rows and resamples."""
        if not isinstance(other, Classes) or other.names != self.names:
            raise InputError("The two runs have different classes, so they cannot be paired.")
        return super().paired_with(other)

    def counts(self, estimate: Estimate) -> Counts:
        """Give the rows of each class. A small count could be solved for from several exact metrics."""
        return Counts(from_digits=self.rows_by_class)

    def against_the_rest(self, code: int) -> Predictions:
        """See one class as a yes-or-no outcome, on the same resamples."""

        def seen() -> Predictions:
            positive, risks = self.labels == code, self.scores[..., code]
            # A class that is never expected must still have a ratio of observed to expected.
            risks = np.where(risks.any(axis=1, keepdims=True), risks, calibration.RISK_FLOOR)
            bootstrap = replace(self.bootstrap, strata=positive)
            return Predictions(positive, risks, self.patients, math.inf, self.restricted, bootstrap)

        return self.remembered(("class", code), seen)

    def is_right(self, probabilities: Floats) -> NDArray[np.bool_]:
        """Tell for each row whether its likeliest class, the first of any tie, is the true one."""
        return np.asarray(probabilities.argmax(axis=-1) == self.labels)

    @cached_property
    def rows_by_class(self) -> list[int]:
        """The number of rows in each class."""
        return list(np.bincount(self.labels, minlength=len(self.names)))

    @cached_property
    def patients_by_class(self) -> list[int]:
        """The number of patients in each class."""
        return [len(pd.unique(self.patients[self.labels == code])) for code in range(len(self.names))]

    @property
    def present(self) -> list[int]:
        """The codes of the classes that occur."""
        return [code for code, rows in enumerate(self.rows_by_class) if rows]


def _too_few(sample: Classes) -> Estimate | None:
    if len(sample.present) < 2:
        return sample.counted(undefined("Only one class occurs."))
    return sample.lacking(LEAST_FOR_RANKING)


def _a_rare_class(sample: Classes) -> Estimate | None:
    if min(sample.patients_by_class) >= LEAST_IN_A_CLASS:
        return _too_few(sample)
    return sample.counted(undefined(f"It needs at least {LEAST_IN_A_CLASS} patients in every class."))


def _at_least_exact(
    by_class: Callable[[Classes], Sequence[Margins | None]],
) -> Callable[[Classes, Estimate], Estimate]:
    """Join a mean's interval with that from the classes' exact ones, as resamples flatter a rare class."""

    def widen(sample: Classes, result: Estimate) -> Estimate:
        if result.value is None or result.low is None or result.high is None:
            return result
        parts = [part for part in by_class(sample) if part is not None]
        below, above = (
            math.hypot(*(part.margin(side, Z) for part in parts)) / len(parts) for side in (-1, 1)
        )
        low, high = min(result.low, result.value - below), max(result.high, result.value + above)
        method = f"{result.method}, at least the classes' exact limits"
        return result.updated(low=low, high=high, method=method, outlook=shrinking(result.value, low, high))

    return widen


def _macro_auroc(sample: Classes, probabilities: Floats) -> Draws:
    codes, bootstrap = sample.present, sample.bootstrap
    if len(codes) < 2:
        return Draws(math.nan, np.full(bootstrap.replicates, np.nan))
    areas = [ranking.auroc(sample.labels == code, probabilities[:, code], bootstrap) for code in codes]
    return as_draws(np.mean([np.append(*area) for area in areas], axis=0))


def _auroc_margins(sample: Classes) -> list[Margins | None]:
    assert binary_metrics.AUROC.margins is not None
    return [binary_metrics.AUROC.margins(sample.against_the_rest(code)) for code in sample.present]


def _f1_sides(
    sample: Classes, probabilities: Floats
) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """Give each class's true and predicted rows, if it has either."""
    likeliest = probabilities.argmax(axis=1)
    return ((sample.labels == code, likeliest == code) for code in np.union1d(sample.labels, likeliest))


def _macro_f1(sample: Classes, probabilities: Floats) -> Draws:
    sides = list(_f1_sides(sample, probabilities))
    hits = sample.bootstrap.sums(*(2 * (true & predicted) for true, predicted in sides))
    rows = sample.bootstrap.sums(*(true.astype(int) + predicted for true, predicted in sides))
    return as_draws(np.nan_to_num(ratio(hits, rows)).mean(axis=0))


def _f1_margins(sample: Classes) -> list[Margins | None]:
    """Give each class's exact limits: F1 rises with the share of hits among the rows true or predicted."""

    def of_f1(rate: Rate) -> Margins:
        exact = margins.of_rate(rate)
        shares = exact.value, exact.value - np.array(exact.below), exact.value + np.array(exact.above)
        value, lows, highs = (np.asarray(2 * share / (1 + share)).tolist() for share in shares)
        return Margins.of_limits(value, lows, highs, rate.rows)

    return [
        of_f1(sample.rate(true & said, true | said)) for true, said in _f1_sides(sample, sample.scores[0])
    ]


def _confusion_counts(sample: Classes) -> Iterator[int]:
    for probabilities in sample.scores:
        for code in range(len(sample.names)):
            true, predicted = sample.labels == code, probabilities.argmax(axis=1) == code
            yield from ((true & predicted).sum(), (true ^ predicted).sum())


def _right_and_wrong(sample: Classes) -> Iterator[int]:
    return (count for right in sample.is_right(sample.scores) for count in (right.sum(), (~right).sum()))


def _accuracy(sample: Classes, probabilities: Floats) -> Draws:
    return as_draws(ratio(*sample.bootstrap.sums(sample.is_right(probabilities), np.ones(len(sample)))))


def _accuracy_difference(first: Classes, second: Classes) -> Estimate:
    """Widen the paired interval to Agresti and Min's, since resampling sees little if few rows change."""
    now, before = ([_accuracy(side, seed) for seed in side.scores] for side in (first, second))
    paired = paired_draws(now, before, first)
    if paired.low is None or paired.high is None:
        return paired
    new, old = (side.is_right(side.scores).mean(axis=0) for side in (first, second))
    changed = first.rate(new != old)
    gains, losses = (first.mean(np.clip(gain, 0, None)) * len(first) for gain in (new - old, old - new))
    low, high = paired_proportion_change(gains, losses, changed.rows, changed.effective_rows)
    method = f"{paired.method}, at least Agresti-Min"
    paired = paired.updated(low=min(low, paired.low), high=max(high, paired.high), method=method)
    return paired.blurred(len(first)) if is_small(gains, losses) else paired


def _losses(sample: Classes, probabilities: Floats) -> Floats:
    return np.asarray(
        -np.log(np.maximum(probabilities[np.arange(len(sample)), sample.labels], _LEAST_PROBABILITY))
    )


def _noting_zeros(sample: Classes, result: Estimate) -> Estimate:
    if sample.scores[:, np.arange(len(sample)), sample.labels].all():
        return result
    return result.noting(
        "Some true classes were given a probability of 0, and each of those adds a loss of 36."
    )


def _brier_skill(sample: Classes, probabilities: Floats) -> Draws:
    truth = sample.labels[:, None] == np.arange(len(sample.names))
    errors, *counts = sample.bootstrap.sums(((probabilities - truth) ** 2).sum(axis=1), *truth.T)
    rows = np.sum(counts, axis=0)
    return as_draws(1 - ratio(errors * rows, rows**2 - np.sum(np.square(counts), axis=0)))


def _ece(sample: Classes) -> Estimate:
    def of_seed(probabilities: Floats) -> Estimate:
        right, confidence = sample.is_right(probabilities), probabilities.max(axis=1)
        result = calibration.calibration_error(right, confidence, sample.bootstrap)
        return result.updated(method=f"likeliest class, {result.method}")

    return sample.counted(across_seeds([of_seed(seed) for seed in sample.scores], UNIT_INTERVAL))


def _ece_difference(first: Classes, second: Classes) -> Estimate:
    """Combine the two intervals, since the draws of a binned error are biased."""
    if np.array_equal(first.scores, second.scores):
        return first.counted(Estimate(value=0, low=0, high=0, method="identical predictions"))
    return unpaired_difference(estimate(ECE, first), estimate(ECE, second))


MACRO_AUROC: Metric[Classes] = labelled_metric(
    Metric(
        name="macro_auroc",
        label="discrimination (macro AUROC)",
        short_label="macro AUROC",
        dimension="accuracy",
        better="higher",
        meaning="The mean over the classes of the AUROC for each against the rest. Chance is 0.5.",
        bounds=UNIT_INTERVAL,
        # The mean of the classes' limits holds however their errors are related.
        margins=lambda sample: margins.over_seeds(_auroc_margins(sample)),
    ),
    _macro_auroc,
    _a_rare_class,
    widen=_at_least_exact(_auroc_margins),
)
ACCURACY: Metric[Classes] = labelled_metric(
    Metric(
        name="accuracy",
        label="accuracy",
        dimension="accuracy",
        better="higher",
        meaning="The share of predictions that are right.",
        bounds=UNIT_INTERVAL,
        difference=_accuracy_difference,
        rates=lambda sample: [sample.rate(right) for right in sample.is_right(sample.scores)],
    ),
    _accuracy,
    lambda sample: sample.lacking(LEAST_IN_A_CLASS),
    lambda sample, probabilities: proportion(sample.rate(sample.is_right(probabilities))),
    discloses=_right_and_wrong,
)
MACRO_F1: Metric[Classes] = labelled_metric(
    Metric(
        name="macro_f1",
        label="macro F1 score",
        dimension="accuracy",
        better="higher",
        meaning="The mean over the classes of the F1 score, with each row put in its likeliest class.",
        bounds=UNIT_INTERVAL,
    ),
    _macro_f1,
    _a_rare_class,
    widen=_at_least_exact(_f1_margins),
    discloses=_confusion_counts,
)
LOG_LOSS: Metric[Classes] = labelled_metric(
    Metric(
        name="log_loss",
        label="log loss",
        dimension="calibration",
        better="lower",
        meaning="The mean of minus the logarithm of the probability that was given to the true class.",
        bounds=(0, math.inf),
    ),
    lambda sample, probabilities: regression.mean(_losses(sample, probabilities)).draws(sample.bootstrap),
    _too_few,
    lambda sample, probabilities: regression.mean(_losses(sample, probabilities)).estimate(sample.bootstrap),
    widen=_noting_zeros,
)
BRIER_SKILL: Metric[Classes] = labelled_metric(
    Metric(
        name="brier_skill",
        label="Brier skill score",
        dimension="accuracy",
        better="higher",
        meaning="The share by which the Brier score is below that of always predicting the classes' shares.",
        bounds=(-math.inf, 1),
    ),
    _brier_skill,
    _too_few,
)
ECE: Metric[Classes] = Metric(
    name=binary_metrics.ECE.name,
    label=binary_metrics.ECE.label,
    dimension="calibration",
    better="lower",
    meaning="The mean gap between predicted and observed probability, over ten equal groups of patients.",
    bounds=UNIT_INTERVAL,
    estimate=_ece,
    difference=_ece_difference,
    shortfall=_too_few,
    discloses=_right_and_wrong,
    since=2,
)
# The others have the names of metrics of risks, or of answers.
OWN_METRICS = (MACRO_AUROC, MACRO_F1, LOG_LOSS, BRIER_SKILL)


def masked_together(estimates: Mapping[str, Estimate], parts: Sequence[Classes]) -> dict[str, Estimate]:
    """Hide the counts of every class if one is hidden, or small in any part, as the rest give it."""
    hidden = any(part.restricted and is_small(*part.rows_by_class) for part in parts)
    hidden |= any(result.n is None for result in estimates.values())

    def masked(result: Estimate) -> Estimate:
        few = is_small(events := result.events or 0, (result.n or 0) - events)
        return result.updated(withheld=result.withheld or few).blurred_by_outcome().uncounted()

    return {name: masked(result) if hidden else result for name, result in estimates.items()}


def calibration_plots(sample: Classes) -> Iterator[Exhibit]:
    """Draw the reliability diagram of each of the commonest classes, against the rest."""
    if sample.restricted and is_small(*sample.rows_by_class):
        # The other classes' points would give the small count.
        return
    for code in sorted(sorted(sample.present, key=lambda code: -sample.rows_by_class[code])[:_MOST_PLOTTED]):
        if diagram := binary_plots.reliability_diagram(sample.against_the_rest(code)):
            name = sample.names[code]
            caption = diagram.caption.replace("predicted risk", "probability").replace(
                "risks", "probabilities"
            )
            texts = {"name": f"reliability for {name}", "title": f"Reliability for {name}"}
            texts |= {"caption": caption.replace("events", "of this class")}
            texts |= {"x_label": "Predicted probability", "y_label": "Observed share"}
            yield diagram.model_copy(update={**texts, "metrics": (ECE.name, LOG_LOSS.name)})
