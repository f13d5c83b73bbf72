"""Exact confidence limits far into the tails, which hold however few the events are.

Each takes Clopper-Pearson's limits for a proportion of an effective number of trials.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.core.margins import Z_95, Z_STEPS, Margins
from clingate.stats.binomial import Rate, clustered_rate, wilson
from clingate.stats.bootstrap import Draws, Floats
from clingate.stats.calibration import log_odds
from clingate.stats.clusters import Imbalance, Weights, effective_patients, weights_of
from clingate.stats.intervals import mean_draws

_TAILS = special.ndtr(-np.array(Z_STEPS))
_SHIFTS = np.linspace(-16, 16, 33)
_WILSON_STEPS = 12


def of_rate(rate: Rate) -> Margins:
    """Give the margins of a proportion."""
    limits = _limits(rate.value, _in_the_tails(rate.effective_rows, rate.imbalance))
    return Margins.of_limits(rate.value, *limits, weight=rate.rows)


def of_auroc(
    positive: NDArray[np.bool_], scores: Floats, patients: NDArray[np.intp], weights: Weights = None
) -> Margins | None:
    """Give the margins of an AUROC, by Newcombe's variance or DeLong's, whichever is larger."""
    sides = (positive, ~positive)
    events, others = (effective_patients(patients[side], weights_of(weights, side)) for side in sides)
    if not (events and others):
        return None
    placements = [_share_below(scores[side], scores[~side], weights_of(weights, ~side)) for side in sides]
    area = float(np.clip(np.average(placements[0], weights=weights_of(weights, positive)), 0, 1))
    variance = np.zeros(len(Z_STEPS))
    worth = []
    for part, side, count in zip(placements, sides, (events, others), strict=True):
        imbalance = Imbalance.of(*(sampled := (patients[side], weights_of(weights, side))))
        variance += imbalance.variance_of_mean(part, *sampled) * _stretches(imbalance) ** 2
        worth.append(min(count, imbalance.equal_patients))
    trials = np.full(len(Z_STEPS), newcombe_trials(area, events, others))
    if variance[0] > 1e-15:
        delong = area * (1 - area) / variance
        # As for a rate, Student's tails go no further than if each patient's rows all agreed.
        trials = np.minimum(trials, np.maximum(delong, min(delong[0], newcombe_trials(area, *worth))))
    return Margins.of_limits(area, *_limits(area, trials), weight=events * others / (events + others))


def newcombe_trials(area: float, events: float, others: float) -> float:
    """Count the trials in which a proportion would vary as much as this AUROC does (Newcombe, 2006)."""
    spread = (1 - area) / (2 - area) + area / (1 + area)
    return events * others / (1 + ((events + others) / 2 - 1) * spread)


def newcombe_interval(area: float, events: float, others: float) -> tuple[float, float]:
    """Give Newcombe's 95% score interval: the true AUROCs from which this one is within chance."""
    low = high = area
    # It is Wilson's interval, with the trials that each end implies. Those change little from step to step.
    for _ in range(_WILSON_STEPS):
        lows, highs = wilson(area, [newcombe_trials(end, events, others) for end in (low, high)])
        low, high = float(lows[0]), float(highs[1])
    return low, high


def of_observed_to_expected(
    positive: NDArray[np.bool_], scores: Floats, patients: NDArray[np.intp], weights: Weights = None
) -> Margins | None:
    """Give the margins of the observed events over the expected ones."""
    expected = float(np.average(scores, weights=weights))
    if not expected:
        return None
    rate, lows, highs = _event_rate(positive, scores, patients, weights)
    return Margins.of_limits(rate / expected, [*lows / expected], [*highs / expected], float(scores.sum()))


def of_intercept(
    positive: NDArray[np.bool_], scores: Floats, patients: NDArray[np.intp], weights: Weights = None
) -> Margins | None:
    """Give the margins of the calibration intercept: the shifts that give the limits of the event rate."""
    if positive.all() or not positive.any():
        return None
    rate, lows, highs = _event_rate(positive, scores, patients, weights)
    against = np.exp(-log_odds(scores))
    # On this scale the mean risk is nearly straight in the shift.
    curve = special.logit(
        [np.average(1 / (1 + against * fall), weights=weights) for fall in np.exp(-_SHIFTS)]
    )
    value, lows, highs = (np.interp(special.logit(rates), curve, _SHIFTS) for rates in (rate, lows, highs))
    return Margins.of_limits(float(value), [*lows], [*highs], weight=len(scores) * rate * (1 - rate))


def of_few_cases(draws: Sequence[Draws], cases: int) -> Margins | None:
    """Give Student's margins for a statistic whose resamples vary mostly with a few cases."""
    value, replicates = mean_draws(draws)
    if not np.isfinite(value) or np.isfinite(replicates).mean() < 0.99:
        return None
    error = np.nanstd(replicates, ddof=1) * np.sqrt(cases / (cases - 1))
    margins = (-special.stdtrit(cases - 1, _TAILS) * error).tolist()
    return Margins(value=value, below=margins, above=margins, weight=cases)


def over_seeds(by_seed: Sequence[Margins | None]) -> Margins | None:
    """Average the margins of several seeds, whose models were tested on the same patients."""
    known = [margins for margins in by_seed if margins is not None]
    if len(known) < len(by_seed):
        return None
    if len(known) == 1:
        return known[0]
    fields = (np.mean([getattr(margins, name) for margins in known], axis=0) for name in Margins.model_fields)
    return Margins(**{name: mean.tolist() for name, mean in zip(Margins.model_fields, fields, strict=True)})


def of_the_rest(levels: Sequence[Margins]) -> list[Margins]:
    """For each of two or more levels, give the weighted mean of the others."""
    weights = np.array([level.weight for level in levels])
    terms = [np.array([getattr(level, name) for level in levels]) for name in ("value", "below", "above")]
    shares = weights * (1 - np.eye(len(levels)))
    shares /= shares.sum(axis=1, keepdims=True)
    values, below, above = shares @ terms[0], *(np.sqrt(shares**2 @ side**2) for side in terms[1:])
    return [
        Margins(value=value, below=lower, above=upper)
        for value, lower, upper in zip(values.tolist(), below.tolist(), above.tolist(), strict=True)
    ]


def _stretches(imbalance: Imbalance) -> Floats:
    return np.array([imbalance.stretch(max(z, Z_95)) for z in Z_STEPS])


def _in_the_tails(trials: float, imbalance: Imbalance) -> Floats:
    """Give the trials at each of Z_STEPS, from those of a 95% interval. Student's tails are longer."""
    further = _stretches(imbalance) / imbalance.stretch()
    return np.array([imbalance.discounted(trials, stretch) for stretch in further])


def _limits(share: float, trials: Floats) -> tuple[list[float], list[float]]:
    hits, misses = share * trials, (1 - share) * trials
    lows = special.betaincinv(hits, misses + 1, _TAILS) if share > 0 else 0 * _TAILS
    highs = 1 - special.betaincinv(misses, hits + 1, _TAILS) if share < 1 else 1 + 0 * _TAILS
    return lows.tolist(), highs.tolist()


def _event_rate(
    positive: NDArray[np.bool_], scores: Floats, patients: NDArray[np.intp], weights: Weights = None
) -> tuple[float, Floats, Floats]:
    """Give the event rate and its limits, given the risks: unequal risks make the count vary less."""
    rate = clustered_rate(positive, patients, weights)
    expected = float(np.average(scores, weights=weights))
    binomial, scale = rate.value * (1 - rate.value), rate.value / max(expected, 1e-300)
    trials, imbalance = rate.effective_rows, rate.imbalance
    if binomial and scores.any():
        risks = scores * min(scale, 1)
        mean, square = (float(np.average(risks**power, weights=weights)) for power in (1, 2))
        gain = (1 - mean) / max(1 - square / mean, 1e-12)
        # Risks that tell less than they claim leave more variance than that.
        observed = imbalance.variance_of_mean(positive - np.minimum(scale * scores, 1), patients, weights)
        trials = min(trials * gain, imbalance.discounted(binomial / observed)) if observed else trials
    lows, highs = _limits(rate.value, _in_the_tails(trials, imbalance))
    return rate.value, np.array(lows), np.array(highs)


def _share_below(scores: Floats, others: Floats, weights: Weights) -> Floats:
    order = np.argsort(others)
    below = np.arange(len(others) + 1) if weights is None else np.append(0, np.cumsum(weights[order]))
    # A search for scores that are in order stays in the processor's cache.
    rising, shares = np.argsort(scores), np.empty(len(scores))
    left, right = (below[np.searchsorted(others[order], scores[rising], side)] for side in ("left", "right"))
    shares[rising] = (left + right) / (2 * below[-1])
    return shares
