"""Statistics of calibration: the binned error, and the logistic slope and intercept."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from clingate.core.estimate import Estimate
from clingate.stats.bootstrap import ALPHA, Bootstrap, Draws, Floats, Z, as_draws, ratio
from clingate.stats.clusters import Weights

BINS = 10
# Above this variance, a bin's count of events is drawn from the normal distribution.
_NORMAL_VARIANCE = 25.0
# Risks of exactly 0 or 1 have no log-odds.
RISK_FLOOR = 1e-6
_NEWTON_STEPS = 100
_FEW_ROWS = 200


def equal_mass_bins(scores: Floats, bins: int = BINS, weights: Weights = None) -> NDArray[np.intp]:
    """Number each score's bin from 0, with none empty. Tied scores stay together."""
    if weights is None:
        runs = np.array_split(np.sort(scores), min(bins, len(scores)))
    else:
        order = np.argsort(scores)
        below = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        runs = np.split(scores[order], np.flatnonzero(np.diff(np.floor(below * bins))) + 1)
    edges = np.unique([(lower[-1] + upper[0]) / 2 for lower, upper in pairwise(runs)])
    position = np.searchsorted(edges, scores)
    return np.asarray(np.cumsum(np.bincount(position) > 0)[position] - 1, dtype=np.intp)


def calibration_error(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Estimate:
    """Estimate the binned calibration error, with an interval that allows for its upward bias.

    It has no projection, since that bias makes a sound model seem to lie near any limit.
    """
    bin_of_row = equal_mass_bins(scores, weights=bootstrap.weights)
    shape = (int(bin_of_row.max()) + 1, bootstrap.units)
    by_unit = sparse.coo_array(
        (bootstrap.weighted(positive - scores), (bin_of_row, bootstrap.unit_of_row)), shape
    ).toarray()
    sums = bootstrap.weigh(np.vstack([by_unit, bootstrap.by_unit(np.ones(len(scores)))]))
    excess = sums[:-1] / np.maximum(sums[-1], 1e-300)
    observed, resampled = excess[:, :1], excess[:, 1:]
    value = float(np.abs(observed).sum())

    stretch = bootstrap.imbalance.stretch()
    noise = (resampled - observed) * stretch
    chances = [np.abs(noise).sum(axis=0)]
    # Where rows were sampled by their outcome, even true risks do not say how often those rows have it.
    if bootstrap.weights is None:
        chances.append(_if_calibrated(scores, bin_of_row, bootstrap))
    by_chance = max(float(np.quantile(errors, 1 - ALPHA / 2)) for errors in chances)
    margin = Z * stretch * float(np.std((np.where(observed < 0, -1, 1) * resampled).sum(axis=0), ddof=1))

    return Estimate(
        value=value,
        low=max(0.0, value - by_chance),
        high=min(1.0, value + margin),
        method=bootstrap.imbalance.named(f"{BINS} equal-mass bins, bias-aware {bootstrap.method}"),
    )


def _if_calibrated(scores: Floats, bin_of_row: NDArray[np.intp], bootstrap: Bootstrap) -> Floats:
    """The errors that chance alone gives, were each outcome drawn with the predicted risk."""
    generator = np.random.default_rng([bootstrap.seed, 2])
    errors = np.zeros(bootstrap.replicates)
    for index in range(int(bin_of_row.max()) + 1):
        risks = scores[bin_of_row == index]
        variance = float(np.sum(risks * (1 - risks)))
        if variance > _NORMAL_VARIANCE:
            errors += np.abs(generator.normal(0, math.sqrt(variance), len(errors)))
        else:
            events = np.searchsorted(_event_count_cdf(risks), generator.random(len(errors)))
            errors += np.abs(events - risks.sum())
    return errors / len(scores)


def _event_count_cdf(risks: Floats) -> Floats:
    """The Poisson-binomial distribution, by multiplying the rows' generating polynomials in pairs."""
    if len(risks) <= _FEW_ROWS:
        # So few are multiplied sooner all at once, at the roots of unity.
        roots = np.exp(-2j * np.pi * np.fft.rfftfreq(len(risks) + 1))
        spectrum = np.prod(1 + np.outer(risks, roots - 1), axis=0)
        return np.cumsum(np.clip(np.fft.irfft(spectrum, len(risks) + 1), 0, None))
    polynomials = np.stack([1 - risks, risks], axis=1)
    while len(polynomials) > 1:
        if len(polynomials) % 2:
            polynomials = np.vstack([polynomials, np.eye(1, polynomials.shape[1])])
        size = 2 * polynomials.shape[1] - 1
        spectra = np.fft.rfft(polynomials, 2 * (size - 1))
        polynomials = np.fft.irfft(spectra[::2] * spectra[1::2], 2 * (size - 1))[:, :size]
    return np.cumsum(np.clip(polynomials[0], 0, None))


def slope(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Draws:
    """Resample the coefficient of the predicted log-odds in a logistic regression of the outcome."""
    x = log_odds(scores)
    x = x - x.mean()
    separated = x[positive].min() >= x[~positive].max() or x[positive].max() <= x[~positive].min()
    if separated:
        return as_draws(np.full(bootstrap.replicates + 1, np.nan))
    design, sampling = np.column_stack([np.ones_like(x), x]), bootstrap.weighted(np.ones_like(x))
    intercept, coefficient = fit_logistic(design, positive, np.zeros_like(x), sampling)
    fitted = special.expit(intercept + coefficient * x)
    residual, weight = positive - fitted, fitted * (1 - fitted)
    # One Newton step from the observed fit stands in for each resample's refit.
    g0, g1, h00, h01, h11 = bootstrap.sums(residual, residual * x, weight, weight * x, weight * x * x)
    return as_draws(coefficient + ratio(h00 * g1 - h01 * g0, h00 * h11 - h01**2))


def intercept(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Draws:
    """Resample calibration in the large: the shift in log-odds that makes the mean risk right."""
    x = log_odds(scores)
    (shift,) = fit_logistic(np.ones((len(x), 1)), positive, x, bootstrap.weighted(np.ones_like(x)))
    fitted = special.expit(shift + x)
    gradient, curvature = bootstrap.sums(positive - fitted, fitted * (1 - fitted))
    return as_draws(shift + ratio(gradient, curvature))


def log_odds(scores: Floats) -> Floats:
    """Give the log odds of risks, kept away from 0 and 1."""
    return np.asarray(special.logit(np.clip(scores, RISK_FLOOR, 1 - RISK_FLOOR)))


def fit_logistic(
    design: Floats, positive: NDArray[np.bool_], offset: Floats, weight: Floats | float = 1.0
) -> Floats:
    """Find the coefficients of greatest likelihood by damped Newton steps, or NaN if they do not converge."""
    coefficients = np.zeros(design.shape[1])
    reach = np.abs(design).mean(axis=0)
    for _ in range(_NEWTON_STEPS):
        fitted = special.expit(offset + design @ coefficients)
        curvature = (design.T * (weight * fitted * (1 - fitted))) @ design
        try:
            step = np.linalg.solve(curvature, design.T @ (weight * (positive - fitted)))
        except np.linalg.LinAlgError:
            break
        # Move the typical log-odds by at most 1, lest a flat likelihood throw the fit far off.
        moved = float(np.abs(step) @ reach)
        coefficients += step / max(1.0, moved)
        if moved < 1e-9:
            return coefficients
    return np.full(design.shape[1], np.nan)
