"""Fitting an analysis to one table with statsmodels, and refusing a fit that cannot be trusted."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from clingate.stats.bootstrap import ALPHA, Floats, Z
from clingate.tabular.synthetic.design import Design, Rows

# At a maximum, Newton's next step is nil. Where a term separates the outcomes it stays near 1 for ever.
_LAST_STEP = 1e-4
_ITERATIONS = 20
_FEWEST_PATIENTS = 10
# In standard deviations.
_FAR_OUT = 6
_GROUPS = 20

_Fitter = Callable[[Floats, Rows, bool], tuple[Floats, Floats, float]]


class FitError(Exception):
    """Why an analysis cannot be fitted to some rows, as a clause that shows no data."""


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The coefficients without the intercept, their standard errors, and the critical value of 95%.

    `jackknifed` has other standard errors, or 0, for the terms whose outliers make the model's own too small.
    """

    estimates: Floats
    errors: Floats
    critical: float = Z
    clustered: bool = False
    jackknifed: Floats | float = 0.0

    @property
    def spread(self) -> Floats:
        """How much each coefficient would differ in other patients, as a standard error."""
        return np.asarray(np.maximum(self.errors, self.jackknifed))

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """The lower and the upper ends of the 95% intervals."""
        return self.estimates - self.critical * self.errors, self.estimates + self.critical * self.errors


def fit(design: Design, rows: Rows) -> Fit:
    """Fit the analysis, with cluster-robust errors where patients have several rows, or raise FitError."""
    _check(design, rows)
    matrix = np.column_stack([column for _, _, column in design.coefficients(rows)])
    if not np.isfinite(matrix).all() or not np.isfinite(rows.outcome).all():
        raise FitError("a value has no logarithm")
    # On one scale, the search converges and one tolerance fits every column.
    scales = matrix.std(axis=0)
    matrix = (matrix - matrix.mean(axis=0)) / np.where(np.ptp(matrix, axis=0) > 0, scales, np.inf)
    if len(matrix) <= matrix.shape[1] + 1 or np.linalg.matrix_rank(matrix.T @ matrix) < matrix.shape[1]:
        raise FitError("a term is constant, or follows from the others")
    clustered = bool(rows.patients.max() + 1 < len(matrix))
    fitter = {"cox": _cox, "logistic": _logistic, "linear": _linear}[design.analysis.family]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        estimates, covariance, critical = fitter(matrix, rows, clustered)
        skewed = _has_outliers(matrix) & [term == 0 for term, _, _ in design.coefficients(rows)]
        jackknifed = skewed * _jackknife(fitter, matrix, rows, estimates) if skewed.any() else 0.0
    variances = np.diag(covariance)
    if not (np.isfinite(variances) & (variances > 0)).all():
        raise FitError("its standard errors are undefined")
    return Fit(estimates / scales, np.sqrt(variances) / scales, critical, clustered, jackknifed / scales)


def _has_outliers(matrix: Floats) -> NDArray[np.bool_]:
    """Mark the standardised columns of measurements that have a value far out, as a creatinine does."""
    return np.array([np.abs(column).max() > _FAR_OUT and len(np.unique(column)) > 2 for column in matrix.T])


def _jackknife(fitter: _Fitter, matrix: Floats, rows: Rows, start: Floats) -> Floats:
    """Give standard errors from fits that each leave out a group of patients."""
    groups, estimates = np.random.default_rng(0).permutation(rows.patients.max() + 1) % _GROUPS, []
    for group in range(_GROUPS):
        at = groups[rows.patients] != group
        time = None if rows.time is None else rows.time[at]
        kept = replace(rows, outcome=rows.outcome[at], time=time, strata=rows.strata[at])
        # Without its only patients, a rare level of another term cannot be fitted.
        with suppress(FitError):
            inputs = matrix[at]
            again = fitter(inputs, kept, False)[0] if time is None else _cox_from(start, inputs, kept)
            estimates.append(again)
    return np.asarray(np.std(estimates or np.zeros((1, matrix.shape[1])), axis=0) * np.sqrt(_GROUPS - 1))


def _check(design: Design, rows: Rows) -> None:
    if rows.patients.max(initial=0) + 1 < _FEWEST_PATIENTS:
        raise FitError("too few patients have every value that it needs")
    for variable, values in rows.values.items():
        known = {key for key, _ in variable.levels}
        if known and (present := set(values)) != known:
            fault = "is absent" if known - present else "is not among the real ones"
            raise FitError(f"a level of '{variable.column}' {fault}")
    if np.ptp(rows.outcome) == 0 and (design.analysis.family != "cox" or not rows.outcome[0]):
        raise FitError("the outcome does not vary")
    if rows.time is not None and (rows.time < 0).any():
        raise FitError("some times are negative")


def _linear(matrix: Floats, rows: Rows, clustered: bool) -> tuple[Floats, Floats, float]:
    from statsmodels.regression.linear_model import OLS

    model = OLS(rows.outcome, _with_intercept(matrix))
    result = model.fit(cov_type="cluster", cov_kwds={"groups": rows.patients}) if clustered else model.fit()
    if result.ssr <= 1e-20 * result.centered_tss:
        raise FitError("the terms give the outcome exactly")
    freedom = rows.patients.max() if clustered else result.df_resid
    return result.params[1:], result.cov_params()[1:, 1:], float(special.stdtrit(freedom, 1 - ALPHA / 2))


def _logistic(matrix: Floats, rows: Rows, clustered: bool) -> tuple[Floats, Floats, float]:
    from statsmodels.discrete.discrete_model import Logit

    robust = {"cov_type": "cluster", "cov_kwds": {"groups": rows.patients}} if clustered else {}
    result = _maximised(Logit(rows.outcome, _with_intercept(matrix)), **robust)
    return result.params[1:], result.cov_params()[1:, 1:], Z


def _cox(matrix: Floats, rows: Rows, clustered: bool) -> tuple[Floats, Floats, float]:
    from statsmodels.duration.hazard_regression import PHReg

    result = _maximised(PHReg(rows.time, matrix, status=rows.outcome, strata=rows.strata, ties="efron"))
    covariance = np.asarray(result.cov_params())
    if clustered:
        influence = pd.DataFrame(_score_residuals(matrix, rows, result.params) @ covariance)
        by_patient = influence.groupby(rows.patients).sum().to_numpy()
        covariance = by_patient.T @ by_patient
    return result.params, covariance, Z


def _cox_from(start: Floats, matrix: Floats, rows: Rows) -> Floats:
    """Refit a Cox model from nearby estimates, with Breslow's ties. statsmodels is too slow for it."""
    from scipy import optimize

    found = optimize.root(lambda estimates: _score_residuals(matrix, rows, estimates).sum(axis=0), start)
    if not found.success:
        raise FitError("the fit does not converge")
    return np.asarray(found.x)


def _with_intercept(matrix: Floats) -> Floats:
    return np.column_stack([np.ones(len(matrix)), matrix])


def _maximised(model: Any, **settings: Any) -> Any:
    """Maximise a likelihood by Newton's method. If that overshoots, BFGS finds it a start."""
    for cautious in (False, True):
        try:
            start = model.fit(method="bfgs", disp=False).params if cautious else None
            result = model.fit(
                start_params=start, method="newton", maxiter=_ITERATIONS, disp=False, **settings
            )
            inverse = np.linalg.inv(-model.hessian(result.params))
        except (np.linalg.LinAlgError, ValueError):
            continue
        # Far along a separating direction, the score underflows before the variance does.
        if (np.abs(inverse @ model.score(result.params)) < _LAST_STEP).all() and np.diag(inverse).max() < 1e4:
            return result
    raise FitError("the fit does not converge, as when a term or a rare level separates the outcomes")


def _score_residuals(matrix: Floats, rows: Rows, estimates: Floats) -> Floats:
    """Give each row's part in a Cox model's score.

    statsmodels' own take quadratic time, and are NaN for a row that is censored before the first event.
    """
    assert rows.time is not None
    residuals = np.zeros_like(matrix)
    for at in pd.Series(rows.strata).groupby(rows.strata).indices.values():
        inputs, events, risks = matrix[at], rows.outcome[at], np.exp(matrix[at] @ estimates)
        step = np.unique(rows.time[at], return_inverse=True)[1]
        weighted = (risks, *(risks * inputs.T))
        at_risk, *sums = (np.bincount(step, column)[::-1].cumsum()[::-1] for column in weighted)
        means, hazard = np.column_stack(sums) / at_risk[:, None], np.bincount(step, events) / at_risk
        expected = inputs * hazard.cumsum()[step, None] - (means * hazard[:, None]).cumsum(axis=0)[step]
        residuals[at] = events[:, None] * (inputs - means[step]) - risks[:, None] * expected
    return residuals
