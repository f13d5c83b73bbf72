"""How right the predicted risks by a horizon are, where some outcomes are censored before it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.core.estimate import Estimate
from clingate.core.margins import Margins
from clingate.stats import margins
from clingate.stats.binomial import Rate
from clingate.stats.bootstrap import ALPHA, Draws, Floats, Z, as_draws, ratio
from clingate.stats.calibration import BINS, fit_logistic, log_odds
from clingate.stats.survival import FollowUp

# With fewer events, the resamples say too little of how much their number varies.
_FEW_EVENTS = 10
# Past this share of flagged patients whom nobody's follow-up speaks for, their risk is unknown.
_MOST_UNRESOLVED = 0.1
_SHIFTS = np.linspace(-32, 32, 65)


def brier(follow_up: FollowUp, risks: Floats) -> Draws:
    """Resample the mean squared error of the risks, weighted for censoring (Graf, 1999)."""
    return as_draws(ratio(follow_up.sums((risks - follow_up.cases) ** 2, through=True)[0], follow_up.total))


def observed_to_expected(follow_up: FollowUp, risks: Floats) -> Draws:
    """Resample the cumulative incidence over the mean risk."""
    return as_draws(ratio(follow_up.incidence * follow_up.total, follow_up.plain_sums(risks)[0]))


def intercept(follow_up: FollowUp, risks: Floats) -> Draws:
    """Resample the shift in log-odds that makes the mean risk equal the cumulative incidence."""
    # It is slow to import, and no other kind of outcome needs it.
    from scipy import optimize

    odds, observed = log_odds(risks), follow_up.incidence

    def excess(shift: float) -> float:
        return float(np.average(special.expit(odds + shift), weights=follow_up.weight) - observed[0])

    if not excess(_SHIFTS[0]) < 0 < excess(_SHIFTS[-1]):
        return _undefined(follow_up)
    shift = optimize.brentq(excess, _SHIFTS[0], _SHIFTS[-1])
    fitted = special.expit(odds + shift)
    expected, curvature = follow_up.plain_sums(fitted, fitted * (1 - fitted))
    return as_draws(shift + ratio(observed * follow_up.total - expected, curvature))


def slope(follow_up: FollowUp, risks: Floats) -> Draws:
    """Resample the coefficient of the predicted log-odds in a logistic regression weighted for censoring."""
    x, cases, controls = log_odds(risks), follow_up.cases, follow_up.controls
    x = x - x.mean()
    for sign in (1, -1):
        if (sign * x[cases]).min(initial=np.inf) >= (sign * x[controls]).max(initial=-np.inf):
            return _undefined(follow_up)
    weight = follow_up.weight * follow_up.inverse_probabilities()
    level, coefficient = fit_logistic(np.column_stack([np.ones_like(x), x]), cases, np.zeros_like(x), weight)
    fitted = special.expit(level + coefficient * x)
    residual, spread = cases - fitted, fitted * (1 - fitted)
    # One Newton step from the observed fit stands in for each resample's refit.
    g0, g1, h00, h01, h11 = follow_up.sums(residual, residual * x, spread, spread * x, spread * x * x)
    return as_draws(coefficient + ratio(h00 * g1 - h01 * g0, h00 * h11 - h01**2))


def net_benefit(follow_up: FollowUp, risks: Floats, cutoff: float) -> Draws:
    """Resample net benefit, from the cumulative incidence among those flagged (Vickers, 2008)."""
    flagged = follow_up.take(np.flatnonzero(risks >= cutoff))
    if flagged.unresolved > _MOST_UNRESOLVED or cutoff >= 1:
        return _undefined(follow_up)
    true_flags = flagged.sums(flagged.cases)[0]
    false_flags = flagged.total - true_flags
    return as_draws(ratio(true_flags - false_flags * cutoff / (1 - cutoff), follow_up.total))


def calibration_error(follow_up: FollowUp, risks: Floats) -> Estimate:
    """Estimate the binned calibration error, with each bin's risk from its own follow-up.

    The interval allows for the error's upward bias, and for any bin whose follow-up ends too soon.
    """
    bootstrap, bin_of_row = follow_up.bootstrap, follow_up.bins(risks)
    members = [np.flatnonzero(bin_of_row == index) for index in range(int(bin_of_row.max()) + 1)]
    excess, shares, expected, trials, unresolved = [], [], [], [], 0.0
    for rows in members:
        part = follow_up.take(rows)
        excess.append(part.sums(part.cases)[0] - part.plain_sums(risks[rows])[0])
        shares.append(part.weight.sum() / follow_up.total[0])
        expected.append(np.average(risks[rows], weights=part.weight))
        trials.append(_kish(part.weight))
        unresolved += shares[-1] * part.unresolved
    observed, resampled = np.split(np.array(excess) / follow_up.total, [1], axis=1)
    value, stretch = float(np.abs(observed).sum()), bootstrap.imbalance.stretch()
    if not bootstrap.replicates:
        return Estimate(value=value)

    worth = np.ceil(np.array(trials) / _mean_weight_of_events(follow_up)).astype(int)
    generator = np.random.default_rng([bootstrap.seed, 2])
    if_calibrated = generator.binomial(worth, expected, (bootstrap.replicates, len(worth))) / worth - expected
    by_chance = max(
        float(np.quantile(errors, 1 - ALPHA / 2))
        for errors in (stretch * np.abs(resampled - observed).sum(axis=0), np.abs(if_calibrated) @ shares)
    )
    margin = Z * stretch * float(np.std((np.where(observed < 0, -1, 1) * resampled).sum(axis=0), ddof=1))
    return Estimate(
        value=value,
        low=max(0.0, value - by_chance - unresolved),
        high=min(1.0, value + margin + unresolved),
        method=bootstrap.imbalance.named(f"{BINS} equal-mass bins, bias-aware {bootstrap.method}"),
    )


def incidence_rate(follow_up: FollowUp, replicates: Floats) -> Rate:
    """Give the cumulative incidence as a rate over the uncensored trials that would vary as `replicates` do.

    With few events, it takes those who would have been followed to the horizon (Peto's effective size).
    """
    value, imbalance = min(float(follow_up.incidence[0]), 1), follow_up.bootstrap.imbalance
    variance = _variance(replicates) * imbalance.stretch() ** 2
    trials = value * (1 - value) / variance if variance and 0 < value < 1 - 1e-9 else np.inf
    units = (
        np.unique(follow_up.bootstrap.unit_of_row[rows]) for rows in (follow_up.cases, follow_up.controls)
    )
    if min(map(len, units)) < _FEW_EVENTS or trials == np.inf:
        heaviest = follow_up.inverse_probabilities().max(initial=1)
        trials = min(trials, _effective_units(follow_up, slice(None)) / heaviest)
    return Rate(value * len(follow_up.time), len(follow_up.time), trials, imbalance)


def margins_of_ratio(follow_up: FollowUp, risks: Floats, draws: Draws) -> Margins | None:
    """Give the margins of observed over expected risk, which hold however few the events are."""
    if not (expected := float(np.average(risks, weights=follow_up.weight))):
        return None
    rate = incidence_rate(follow_up, draws.replicates * expected)
    return _mapped(margins.of_rate(rate), lambda rates: rates / expected, expected * rate.rows)


def margins_of_intercept(follow_up: FollowUp, risks: Floats, draws: Draws) -> Margins | None:
    """Give the margins of the intercept: the shifts that give the limits of the cumulative incidence."""
    shift, replicates = draws
    if not np.isfinite(shift):
        return None
    odds, weight = log_odds(risks) + shift, follow_up.weight / follow_up.weight.sum()
    fitted, shifts = special.expit(odds), _SHIFTS[::2] / 4
    rate = incidence_rate(follow_up, replicates * (weight @ (fitted * (1 - fitted))))
    # On this scale the mean risk is nearly straight in the shift.
    curve = special.logit([weight @ special.expit(odds + further) for further in shifts])
    return _mapped(
        margins.of_rate(rate),
        lambda rates: np.asarray(shift + np.interp(special.logit(rates.clip(0, 1)), curve, shifts)),
        rate.rows * rate.value * (1 - rate.value),
    )


def margins_of_share(
    follow_up: FollowUp, share: Draws, events: NDArray[np.bool_], others: NDArray[np.bool_]
) -> Margins | None:
    """Give the margins of a share of pairs, by Newcombe's variance or the resamples', whichever is larger."""
    if not np.isfinite(share.value):
        return None
    value, imbalance = min(max(share.value, 0), 1), follow_up.bootstrap.imbalance
    first, second = (_effective_units(follow_up, rows) for rows in (events, others))
    trials = margins.newcombe_trials(value, first, second)
    if (variance := _variance(share.replicates) * imbalance.stretch() ** 2) > 1e-12 and 0 < value < 1:
        trials = min(trials, value * (1 - value) / variance)
    found = margins.of_rate(Rate(value, 1, trials, imbalance))
    return found.model_copy(update={"weight": first * second / (first + second)})


def _mapped(rate: Margins, rising: Callable[[Floats], Floats], weight: float) -> Margins:
    lows, highs = rising(rate.value - np.array(rate.below)), rising(rate.value + np.array(rate.above))
    return Margins.of_limits(float(rising(np.array([rate.value]))[0]), [*lows], [*highs], weight)


def _variance(replicates: Floats) -> float:
    defined = replicates[np.isfinite(replicates)]
    return float(defined.var(ddof=1)) if len(defined) > 1 else 0.0


def _kish(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _effective_units(follow_up: FollowUp, rows: NDArray[np.bool_] | slice) -> float:
    """Count the equal patients that some rows are worth, if each patient's rows all agreed."""
    return _kish(np.bincount(follow_up.bootstrap.unit_of_row[rows], follow_up.weight[rows]).astype(float))


def _mean_weight_of_events(follow_up: FollowUp) -> float:
    """Give the factor by which censoring inflates the variance of a count of events."""
    weights = follow_up.inverse_probabilities()[follow_up.cases]
    return float(np.average(weights, weights=weights)) if len(weights) else 1.0


def _undefined(follow_up: FollowUp) -> Draws:
    return as_draws(np.full(follow_up.bootstrap.replicates + 1, np.nan))
