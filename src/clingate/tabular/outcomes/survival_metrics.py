"""The metrics of a time to an event. Those at a horizon keep the names and scales of a binary outcome's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Margins
from clingate.measure.metric import Metric
from clingate.measure.predictions import FEW_MISRANKED, LEAST_FOR_RANKING
from clingate.measure.sample import estimate
from clingate.stats import concordance, survival_risks
from clingate.stats.bootstrap import Draws, Floats, Z
from clingate.stats.clusters import Imbalance
from clingate.stats.intervals import across_seeds, from_draws, shrinking, unpaired_difference
from clingate.stats.margins import over_seeds
from clingate.stats.survival import FollowUp
from clingate.tabular.outcomes import binary_metrics
from clingate.tabular.outcomes.survival_sample import LEAST_AT_RISK, Followed

# A percentile interval of a weighted mean needs more events than an exact one does.
_LEAST_FOR_MEANS = 30
_LEAST_FOR_RATES = SMALL_COUNT + 1
_NOTABLE_EXCESS = 0.02

_Resample = Callable[[Followed, Floats], Draws]
_Margins = Callable[[Followed, Floats], Margins | None]


def _metric(
    like: Metric,
    meaning: str,
    resample: _Resample | None,
    *,
    least: int = LEAST_FOR_RANKING,
    at_horizon: bool = True,
    margins: _Margins | None = None,
    interval: Callable[[Followed, Floats], Estimate] | None = None,
    mend: Callable[[Followed, Estimate, Margins | None], Estimate] = lambda _sample, result, _margins: result,
    discloses: Callable[[Followed], Iterable[float]] = lambda _sample: (),
) -> Metric[Followed]:
    """Define a metric, named and bounded `like` another, by what it does with one seed's scores.

    `least` is the number of patients needed with the event and, `at_horizon`, without it. `interval` gives
    an estimate where the draws would not, and `mend` widens or annotates one.
    """

    def shortfall(sample: Followed) -> Estimate | None:
        follow_up = sample.follow_up
        if not at_horizon:
            sides, reason = [sample.positive], f"It needs at least {least} patients with the event."
        elif not sample.reaches_horizon:
            too_few = f"Fewer than {LEAST_AT_RISK} patients are still at risk at {follow_up.horizon:g}."
            return sample.counted(undefined(f"{too_few} Choose an earlier horizon."))
        else:
            sides = [follow_up.cases, follow_up.controls]
            reason = f"It needs at least {least} patients with the event by {follow_up.horizon:g}, "
            reason += f"and {least} known to be without it then."
        return sample.counted(undefined(reason)) if min(map(sample.patients_among, sides)) < least else None

    def all_margins(sample: Followed) -> Margins | None:
        if margins is None or (at_horizon and not sample.reaches_horizon):
            return None
        return sample.remembered(margins, lambda: over_seeds([margins(sample, s) for s in sample.scores]))

    def draws(sample: Followed) -> list[Draws]:
        assert resample is not None
        return [_drawn(resample, sample, scores, at_horizon=at_horizon) for scores in sample.scores]

    def estimated(sample: Followed) -> Estimate:
        if interval is not None:
            result = across_seeds([interval(sample, scores) for scores in sample.scores], like.bounds)
        else:
            result = from_draws(
                draws(sample), sample.bootstrap.method, like.bounds, sample.bootstrap.imbalance
            )
        return mend(sample, sample.counted(result), all_margins(sample))

    def point(sample: Followed) -> float:
        if at_horizon and not sample.reaches_horizon:
            return math.nan
        observed = replace(sample, follow_up=sample.follow_up.observed_only())
        if resample is None:
            assert interval is not None
            return float(np.array([interval(observed, s).value for s in sample.scores], float).mean())
        return float(np.mean([resample(observed, scores).value for scores in sample.scores]))

    return Metric(
        **{key: getattr(like, key) for key in ("name", "label", "short_label", "dimension", "better")},
        meaning=meaning,
        bounds=like.bounds,
        since=like.since,
        draws=draws if resample else None,
        estimate=estimated,
        margins=all_margins if margins else None,
        point=point,
        shortfall=shortfall,
        discloses=discloses,
    )


def _drawn(resample: _Resample, sample: Followed, scores: Floats, *, at_horizon: bool = True) -> Draws:
    """Resample once for a metric's interval, its margins and its differences.

    The resamples are spread as Student's t is, for the events or for those at risk if they are fewer.
    Unequal sampling weights discount that number, as in Kish's.
    """

    def expanded() -> Draws:
        follow_up, (value, replicates) = sample.follow_up, resample(sample, scores)
        sides = [follow_up.cases if at_horizon else sample.positive]
        sides += [follow_up.at_risk] if at_horizon and follow_up.lost.any() else []
        worth = follow_up.weight.mean() ** 2 / np.mean(follow_up.weight**2)
        count = max(worth * min(map(sample.patients_among, sides)), LEAST_AT_RISK)
        # Their contributions have long tails, which halves what they say of the variance.
        stretch = Imbalance(freedom=count / 2).stretch() * math.sqrt(count / (count - 1))
        return Draws(value, value + (replicates - value) * stretch)

    return sample.remembered((resample, hash(scores.tobytes())), expanded)


def _of_follow_up(statistic: Callable[[FollowUp, Floats], Draws]) -> _Resample:
    return lambda sample, scores: statistic(sample.follow_up, scores)


def _share_of_pairs(
    like: Metric, meaning: str, statistic: Callable[[FollowUp, Floats], Draws], *, at_horizon: bool = True
) -> Metric[Followed]:
    resample = _of_follow_up(statistic)

    def margins(sample: Followed, scores: Floats) -> Margins | None:
        follow_up = sample.follow_up
        everyone = np.ones(len(sample), bool)
        sides = (follow_up.cases, follow_up.controls) if at_horizon else (sample.positive, everyone)
        share = _drawn(resample, sample, scores, at_horizon=at_horizon)
        return survival_risks.margins_of_share(follow_up, share, *sides)

    def mend(sample: Followed, result: Estimate, exact: Margins | None) -> Estimate:
        """Widen an interval where few pairs are misranked, as the resamples then flatter it."""
        share, low, high = result.value, result.low, result.high
        if exact is None or share is None or low is None or high is None:
            return result
        if min(share, 1 - share) * exact.weight >= 2 * FEW_MISRANKED:
            return result
        low, high = min(low, share - exact.margin(-1, Z)), max(high, share + exact.margin(1, Z))
        low, high, method = max(low, 0), min(high, 1), f"{result.method}, at least Newcombe's"
        return result.updated(low=low, high=high, method=method, outlook=shrinking(share, low, high))

    return _metric(like, meaning, resample, at_horizon=at_horizon, margins=margins, mend=mend)


def _concordance(name: str, label: str, short_label: str) -> Metric:
    return replace(binary_metrics.AUROC, name=name, label=label, short_label=short_label, since=2)


def _in_the_large(
    like: Metric,
    meaning: str,
    statistic: Callable[[FollowUp, Floats], Draws],
    limits: Callable[[FollowUp, Floats, Draws], Margins | None],
) -> Metric[Followed]:
    """Define a metric that sets the mean risk against the cumulative incidence, by the limits of that."""
    resample = _of_follow_up(statistic)

    def margins(sample: Followed, risks: Floats) -> Margins | None:
        return limits(sample.follow_up, risks, _drawn(resample, sample, risks))

    def interval(sample: Followed, risks: Floats) -> Estimate:
        if (exact := margins(sample, risks)) is None:
            return undefined("Every predicted risk is 0, or the observed risk is 0 or 1.")
        value, low, high = exact.value, exact.value - exact.margin(-1, Z), exact.value + exact.margin(1, Z)
        method = f"Clopper-Pearson for the observed risk, with the variance of a {sample.bootstrap.method}"
        method = sample.bootstrap.imbalance.named(method)
        return Estimate(value=value, low=low, high=high, method=method, outlook=shrinking(value, low, high))

    return _metric(
        like,
        meaning,
        resample,
        least=_LEAST_FOR_RATES,
        margins=margins,
        interval=interval,
        discloses=Followed.outcome_counts,
    )


def _noting_coarse_times(sample: Followed, result: Estimate, _margins: Margins | None) -> Estimate:
    follow_up = sample.follow_up
    excess = np.average(follow_up.inverse_probabilities(through=True), weights=follow_up.weight) - 1
    if excess < _NOTABLE_EXCESS or result.value is None:
        return result
    return result.noting(
        "Many events share their time with a censoring, which overstates it. Use finer times."
    )


def _ece_difference(first: Followed, second: Followed) -> Estimate:
    """Combine the two intervals, since the draws of a binned error are biased."""
    if np.array_equal(first.scores, second.scores):
        return first.counted(Estimate(value=0, low=0, high=0, method="identical predictions"))
    return unpaired_difference(estimate(ECE, first), estimate(ECE, second))


C_INDEX = _share_of_pairs(
    _concordance("c_index", "concordance (Harrell's C)", "Harrell's C"),
    "How often, of two patients, the one with the earlier event has the higher risk. Chance is 0.5.",
    concordance.harrell,
    at_horizon=False,
)
UNO_C_INDEX = _share_of_pairs(
    _concordance("uno_c_index", "concordance up to the horizon (Uno's C)", "Uno's C"),
    "Concordance for the events before the horizon, weighted so that censoring does not move it.",
    concordance.uno,
)
AUROC = _share_of_pairs(
    binary_metrics.AUROC,
    "How often a patient with the event by the horizon has a higher risk than one without. Chance is 0.5.",
    concordance.auroc,
)
NET_BENEFIT = _metric(
    binary_metrics.NET_BENEFIT,
    "True flags per patient by the horizon, less false flags weighted by the odds of the cut-off.",
    lambda sample, risks: survival_risks.net_benefit(sample.follow_up, risks, sample.cutoff),
    least=_LEAST_FOR_MEANS,
    discloses=lambda sample: sample.dichotomised.confusion_counts(),
)
BRIER = _metric(
    binary_metrics.BRIER,
    "The mean squared difference between predicted risk and outcome at the horizon, weighted for censoring.",
    _of_follow_up(survival_risks.brier),
    least=_LEAST_FOR_MEANS,
    mend=_noting_coarse_times,
)
ECE: Metric[Followed] = replace(
    _metric(
        binary_metrics.ECE,
        "The mean gap between predicted and observed risk by the horizon, over ten equal groups of patients.",
        None,
        least=_LEAST_FOR_RATES,
        interval=lambda sample, risks: survival_risks.calibration_error(sample.follow_up, risks),
    ),
    difference=_ece_difference,
)
CALIBRATION_SLOPE = _metric(
    binary_metrics.CALIBRATION_SLOPE,
    "Ideally 1. Below 1 the risks by the horizon are too extreme; above 1, too timid.",
    _of_follow_up(survival_risks.slope),
)
CALIBRATION_INTERCEPT = _in_the_large(
    binary_metrics.CALIBRATION_INTERCEPT,
    "Ideally 0. Below 0 the risks by the horizon are too high overall; above 0, too low.",
    survival_risks.intercept,
    survival_risks.margins_of_intercept,
)
OBSERVED_TO_EXPECTED = _in_the_large(
    binary_metrics.OBSERVED_TO_EXPECTED,
    "Ideally 1. Above 1 the observed risk by the horizon is more than the mean predicted one; below 1, less.",
    survival_risks.observed_to_expected,
    survival_risks.margins_of_ratio,
)

OF_RANKING = (C_INDEX, UNO_C_INDEX, AUROC)
OF_RISKS = (NET_BENEFIT, BRIER, ECE, CALIBRATION_SLOPE, CALIBRATION_INTERCEPT, OBSERVED_TO_EXPECTED)
