"""The metrics of simulated studies, with the intervals that a check would give, for all studies at once.

Exact limits are computed as a check computes them. A bootstrap interval is replaced by the one that it tends
to, from the variance of each patient's influence.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy import special

from clingate.core.disclosure import SMALL_COUNT
from clingate.measure.predictions import FEW_MISRANKED, LEAST_FOR_RANKING
from clingate.power.studies import Flags, Studies
from clingate.stats.binomial import wilson
from clingate.stats.bootstrap import Floats, Z
from clingate.stats.margins import newcombe_trials
from clingate.tabular.fairness import LEAST_FOR_RATES

# Gives the distances to the lower and the upper confidence limit at a critical value.
Margins = Callable[[Any], tuple[Floats, Floats]]

_LEAST = max(LEAST_FOR_RATES, SMALL_COUNT + 1)
_NEWTON_STEPS = 6
_SHIFTS = np.linspace(-16, 16, 129)
# Above this many hits and misses, a beta quantile is as good as its expansion, which is far quicker.
_MANY = 20


@dataclass(frozen=True, eq=False)
class Estimates:
    """A metric's values by study and level, which have an interval only where there are `enough` cases.

    `exact` margins hold for any number of cases, and `weight` is what a level then counts for among others.
    `error` is the standard error of a metric that is resampled.
    """

    value: Floats
    enough: Flags
    interval: Margins
    weight: Floats
    exact: Margins | None = None
    error: Floats | None = None


def stretched(below: Floats, above: Floats) -> Margins:
    """Stretch the margins of a 95% interval to any level."""
    return lambda z: (below * z / Z, above * z / Z)


def _resampled(studies: Studies, value: Floats, variance: Floats, least: int) -> Estimates:
    error = np.sqrt(variance)
    interval = stretched(Z * error, Z * error)
    return Estimates(value, studies.rarer_outcome >= least, interval, studies.patients, error=error)


def _total(studies: Studies, of_events: Any, of_others: Any) -> Floats:
    """Sum a quantity over each level's patients, given its values by band for each outcome."""
    return np.asarray((studies.events * of_events + studies.others * of_others).sum(axis=-1))


def _clopper_pearson(share: Floats, trials: Floats, z: Any) -> tuple[Floats, Floats]:
    def lower(hits: Floats, misses: Floats) -> Floats:
        a, b, critical = hits, misses + 1, np.broadcast_to(z, hits.shape)
        error = np.sqrt(a * b / (a + b + 1)) / (a + b)
        skew = 2 * (b - a) / ((a + b + 2) * (a + b) * error)
        limit = np.where(a > 0, a / (a + b) + error * (skew * (critical**2 - 1) / 6 - critical), 0)
        few = (a > 0) & (np.minimum(a, b) < _MANY)
        limit[few] = special.betaincinv(a[few], b[few], special.ndtr(-critical[few]))
        return limit

    hits, misses = share * trials, (1 - share) * trials
    return share - lower(hits, misses), 1 - share - lower(misses, hits)


def _auroc(studies: Studies) -> Estimates:
    events, others = studies.event_count, studies.patients - studies.event_count
    below = (studies.others.cumsum(axis=-1) - studies.others / 2) / others[..., None]
    above = 1 - (studies.events.cumsum(axis=-1) - studies.events / 2) / events[..., None]
    banded = (studies.events * below).sum(axis=-1) / events
    influence = [(side - banded[..., None]) / n[..., None] for side, n in ((below, events), (above, others))]
    squares = [part * part for part in influence]
    variance = _total(studies, *squares)
    third_moment = _total(studies, *(square * part for square, part in zip(squares, influence, strict=True)))
    # Banding ties some pairs that the risks would order.
    bands = studies.bands
    with_event, without = bands.shares * bands.risks, bands.shares * (1 - bands.risks)
    tied = with_event @ (without.cumsum() - without / 2) / (with_event.sum() * without.sum())
    area = 1 - (1 - banded) * (1 - bands.auroc) / (1 - tied)

    found = _resampled(studies, area, variance, LEAST_FOR_RANKING)
    margin, skew = Z * np.sqrt(variance), np.nan_to_num(third_moment / variance) * (Z**2 - 1) / 6
    trials_at = partial(cast(Callable[..., Floats], newcombe_trials), events=events, others=others)
    # Newcombe's limits, by one step from the value: the number of trials hardly depends on the limit.
    low, high = (wilson(area, trials_at(end))[side] for side, end in enumerate(wilson(area, trials_at(area))))
    few = np.minimum(area, 1 - area) * studies.rarer_outcome < FEW_MISRANKED
    trials = np.fmin(trials_at(area), area * (1 - area) / variance)
    return replace(
        found,
        interval=stretched(
            np.fmax(margin - skew, few * (area - low)), np.fmax(margin + skew, few * (high - area))
        ),
        exact=partial(_clopper_pearson, area, trials),
        weight=events * others / studies.patients,
    )


def _event_rate(studies: Studies) -> tuple[Floats, Floats, Margins]:
    """Give the event rate, the mean risk, and the margins of the rate given the risks."""
    risks, n = studies.bands.risks, studies.patients
    rate, expected = studies.event_count / n, studies.rows @ risks / n
    scale = np.minimum(rate / expected, 1)
    gain = (1 - scale * expected) / (1 - scale * (studies.rows @ risks**2) / (n * expected))
    fitted = np.minimum((rate / expected)[..., None] * risks, 1)
    observed = _total(studies, (1 - fitted) ** 2, fitted**2) / n**2
    trials = np.fmin(n * gain, rate * (1 - rate) / observed)
    return rate, expected, partial(_clopper_pearson, rate, trials)


def _observed_to_expected(studies: Studies) -> Estimates:
    rate, expected, of_rate = _event_rate(studies)

    def exact(z: Any) -> tuple[Floats, Floats]:
        below, above = of_rate(z)
        return below / expected, above / expected

    enough, weight = studies.rarer_outcome >= _LEAST, expected * studies.patients
    return Estimates(rate / expected, enough, stretched(*exact(Z)), weight, exact)


def _intercept(studies: Studies) -> Estimates:
    (rate, expected, of_rate), bands = _event_rate(studies), studies.bands
    odds = special.logit(bands.risks)
    curve = special.logit(special.expit(odds + _SHIFTS[:, None]) @ bands.shares)
    offset = special.logit(bands.risks @ bands.shares) - special.logit(expected)

    def shift(rates: Floats) -> Floats:
        return np.asarray(np.interp(special.logit(rates) + offset, curve, _SHIFTS))

    def exact(z: Any) -> tuple[Floats, Floats]:
        below, above = of_rate(z)
        return value - shift(rate - below), shift(rate + above) - value

    value = np.where(studies.rarer_outcome > 0, shift(rate), np.nan)
    fitted = special.expit(odds + value[..., None])
    curvature = (studies.rows * fitted * (1 - fitted)).sum(axis=-1)
    variance = _total(studies, (1 - fitted) ** 2, fitted**2) / curvature**2
    found = _resampled(studies, value, variance, LEAST_FOR_RANKING)
    return replace(found, exact=exact, weight=studies.event_count * (1 - rate))


def _slope(studies: Studies) -> Estimates:
    x = special.logit(studies.bands.risks)
    intercept, slope = np.zeros_like(studies.patients), np.ones_like(studies.patients)
    for _ in range(_NEWTON_STEPS):
        fitted = special.expit(intercept[..., None] + slope[..., None] * x)
        residual, weight = studies.events - studies.rows * fitted, studies.rows * fitted * (1 - fitted)
        total = weight.sum(axis=-1)
        centre = weight @ x / total
        centred, information = x - centre[..., None], weight @ x**2 - total * centre**2
        step = (residual * centred).sum(axis=-1) / information
        intercept, slope = intercept + residual.sum(axis=-1) / total - step * centre, slope + step
    variance = _total(studies, ((1 - fitted) * centred) ** 2, (fitted * centred) ** 2) / information**2
    return _resampled(studies, slope, variance, LEAST_FOR_RANKING)


def _ece(studies: Studies) -> Estimates:
    risks, deciles, n = studies.bands.risks, studies.bands.deciles, studies.patients
    excess = (studies.events - studies.rows * risks) @ deciles
    noise = np.sqrt((studies.events * (1 - risks) ** 2 + studies.others * risks**2) @ deciles) / n[..., None]
    value, variance = np.abs(excess).sum(axis=-1) / n, (noise**2).sum(axis=-1)
    # The upper end of a sum of half-normal errors.
    by_chance = np.sqrt(2 / np.pi) * noise.sum(axis=-1) + Z * np.sqrt((1 - 2 / np.pi) * variance)
    interval = stretched(np.minimum(value, by_chance), Z * np.sqrt(variance - value**2 / n))
    return Estimates(value, studies.rarer_outcome >= _LEAST, interval, n)


def _ratio(studies: Studies, top: tuple[Any, Any], bottom: tuple[Any, Any] = (1, 1)) -> Estimates:
    """Estimate a ratio of two sums over the patients, whose terms are given for each outcome."""
    divisor = _total(studies, *bottom)
    value = _total(studies, *top) / divisor
    squares = ((above - value[..., None] * below) ** 2 for above, below in zip(top, bottom, strict=True))
    return _resampled(studies, value, _total(studies, *squares) / divisor**2, _LEAST)


def _proportion(terms: Callable[[Flags], tuple[tuple[Any, Any], ...]], studies: Studies) -> Estimates:
    top, bottom = terms(studies.flagged)
    found, rows = _ratio(studies, top, bottom), _total(studies, *bottom)
    exact = partial(_clopper_pearson, found.value, rows)
    return replace(found, interval=stretched(*exact(Z)), exact=exact, weight=rows)


def flag_rate(studies: Studies, among: tuple[int, int]) -> Estimates:
    """Estimate the share flagged of those with the event, without it or both, as a gap in rates takes it."""
    rows = _total(studies, *among)
    value = _total(studies, *(studies.flagged * side for side in among)) / rows

    def interval(z: Any) -> tuple[Floats, Floats]:
        low, high = wilson(value, rows, z)
        return value - low, high - value

    return Estimates(value, rows >= LEAST_FOR_RATES, interval, rows, partial(_clopper_pearson, value, rows))


METRICS: dict[str, Callable[[Studies], Estimates]] = {
    "auroc": _auroc,
    "ece": _ece,
    "calibration_slope": _slope,
    "calibration_intercept": _intercept,
    "observed_to_expected": _observed_to_expected,
    "sensitivity": partial(_proportion, lambda flagged: ((flagged, 0), (1, 0))),
    "specificity": partial(_proportion, lambda flagged: ((0, ~flagged), (0, 1))),
    "ppv": partial(_proportion, lambda flagged: ((flagged, 0), (flagged, flagged))),
    "npv": partial(_proportion, lambda flagged: ((0, ~flagged), (~flagged, ~flagged))),
    "f1": lambda studies: _ratio(studies, (2 * studies.flagged, 0), (1 + studies.flagged, studies.flagged)),
    "brier": lambda studies: _ratio(studies, ((1 - studies.bands.risks) ** 2, studies.bands.risks**2)),
}
