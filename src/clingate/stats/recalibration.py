"""The logistic recalibration of predicted risks: calibration slope and intercept."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio
from clingate.stats.levels import Floats

# Risks of exactly 0 or 1 have no log-odds.
RISK_FLOOR = 1e-6
_NEWTON_STEPS = 100


def slope(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Draws:
    """The coefficient of the predicted log-odds in a logistic regression of the outcome."""
    x = _log_odds(scores)
    x = x - x.mean()
    separated = x[positive].min() >= x[~positive].max() or x[positive].max() <= x[~positive].min()
    if separated:
        return as_draws(np.full(bootstrap.replicates + 1, np.nan))
    intercept, coefficient = _fit(np.column_stack([np.ones_like(x), x]), positive, np.zeros_like(x))
    fitted = special.expit(intercept + coefficient * x)
    residual, weight = positive - fitted, fitted * (1 - fitted)
    # One Newton step from the observed fit stands in for each resample's refit.
    g0, g1, h00, h01, h11 = bootstrap.sums(residual, residual * x, weight, weight * x, weight * x * x)
    return as_draws(coefficient + ratio(h00 * g1 - h01 * g0, h00 * h11 - h01**2))


def intercept(positive: NDArray[np.bool_], scores: Floats, bootstrap: Bootstrap) -> Draws:
    """Calibration in the large: the shift in log-odds that makes the mean risk right."""
    x = _log_odds(scores)
    (shift,) = _fit(np.ones((len(x), 1)), positive, x)
    fitted = special.expit(shift + x)
    gradient, curvature = bootstrap.sums(positive - fitted, fitted * (1 - fitted))
    return as_draws(shift + ratio(gradient, curvature))


def _log_odds(scores: Floats) -> Floats:
    return np.asarray(special.logit(np.clip(scores, RISK_FLOOR, 1 - RISK_FLOOR)))


def _fit(design: Floats, positive: NDArray[np.bool_], offset: Floats) -> Floats:
    """Maximum likelihood by damped Newton steps; NaN where it does not converge."""
    coefficients = np.zeros(design.shape[1])
    reach = np.abs(design).mean(axis=0)
    for _ in range(_NEWTON_STEPS):
        fitted = special.expit(offset + design @ coefficients)
        curvature = (design.T * (fitted * (1 - fitted))) @ design
        try:
            step = np.linalg.solve(curvature, design.T @ (positive - fitted))
        except np.linalg.LinAlgError:
            break
        # Move the typical log-odds by at most 1, lest a flat likelihood throw the fit far off.
        moved = float(np.abs(step) @ reach)
        coefficients += step / max(1.0, moved)
        if moved < 1e-9:
            return coefficients
    return np.full(design.shape[1], np.nan)
