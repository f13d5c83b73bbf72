"""Fitting and running the models of scikit-survival and lifelines, without importing either."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.stats.bootstrap import Floats
from clingate.tabular.outcomes.settings import OutcomeSettings

# scikit-survival gives each row's whole curve, which for many rows would fill the memory.
_CURVES_AT_ONCE = 1024
_TIME, _EVENT = "<time>", "<event>"
_TOO_LATE = (
    "The horizon is later than any follow-up that the model was fitted on, so it has no risk for that time. "
    "Check that `horizon` and the model have the same unit of time."
)
_IGNORES_COMPETING = (
    "The risks are one minus the model's survival function. That counts competing events as censoring, and "
    "so overstates the chance of the event."
)


def is_lifelines(model: Any) -> bool:
    """Tell whether a model is one of lifelines' fitters."""
    return any(kind.__module__.startswith("lifelines.") for kind in type(model).__mro__)


def is_survival_model(model: Any) -> bool:
    """Tell whether a model predicts time to an event, or is a pipeline or a search around one that does."""
    if is_lifelines(model) or hasattr(model, "predict_survival_function"):
        return True
    parts = [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]
    return any(kind.__name__ == "SurvivalAnalysisMixin" for part in parts for kind in type(part).__mro__)


def caveats(settings: OutcomeSettings) -> tuple[str, ...]:
    """Say what a reader must know of such a model's risks."""
    return (_IGNORES_COMPETING,) if settings.competing and not settings.ranking else ()


def fit_scikit_survival(estimator: Any, inputs: pd.DataFrame, rows: pd.DataFrame) -> None:
    """Fit an estimator in place. A competing event censors."""
    outcomes = np.empty(len(rows), dtype=[("event", bool), ("time", float)])
    outcomes["event"], outcomes["time"] = rows["label"] == 1, rows["time"]
    estimator.fit(_with_categories(inputs), outcomes)


def fitted_lifelines(fitter: Any, inputs: pd.DataFrame, rows: pd.DataFrame) -> Any:
    """Fit a copy of a fitter. A competing event censors."""
    fitter, time = copy.deepcopy(fitter), rows["time"].to_numpy(dtype=float)
    # Its parametric models refuse a time of zero.
    time = np.where(time > 0, time, time[time > 0].min(initial=1) / 2)
    table = inputs.assign(**{_TIME: time, _EVENT: rows["label"].to_numpy() == 1})
    covariates = inputs.drop(columns=getattr(fitter, "strata", None) or [])
    has_text = len(covariates.select_dtypes(exclude="number").columns) > 0
    formula = " + ".join(f"`{name}`" for name in covariates) if has_text else None
    fitter.fit(table, _TIME, _EVENT, formula=formula)
    return fitter


def lifelines_columns(fitter: Any) -> list[str]:
    """List the columns that a fitted lifelines model reads."""
    terms = fitter.regressors.mappings.values()
    names = [name for term in terms for name in getattr(term, "required_variables", term or ())]
    strata = getattr(fitter, "strata", None) or []
    names += [strata] if isinstance(strata, str) else strata
    return sorted({str(name) for name in names} - {"Intercept"})


def survival_risks(model: Any, inputs: pd.DataFrame, settings: OutcomeSettings) -> Floats:
    """Give each row's risk by each horizon or, for a ranking, one score that rises with the risk."""
    horizons = list(settings.horizons)
    if is_lifelines(model):
        if settings.ranking:
            horizons = horizons[-1:] or [float(np.median(model.durations))]
        risks = 1 - _lifelines_survival(model, inputs.reset_index(drop=True), horizons)
    else:
        estimator, values = _innermost(model, _with_categories(inputs))
        if settings.ranking:
            # Some predict the time of the event, which falls as the risk rises.
            sign = 1 if getattr(estimator, "_predict_risk_score", True) else -1
            return np.asarray(sign * estimator.predict(values), dtype=float)
        risks = 1 - np.array([_survival_at(curve, horizons) for curve in _curves(estimator, values)])
    return np.asarray(risks[:, 0] if len(horizons) == 1 else risks)


def _lifelines_survival(fitter: Any, inputs: pd.DataFrame, horizons: list[float]) -> Floats:
    is_parametric = any(kind.__name__ == "ParametricRegressionFitter" for kind in type(fitter).__mro__)
    has_steps = not is_parametric and getattr(fitter, "baseline_estimation_method", "breslow") == "breslow"
    if has_steps and horizons[-1] > fitter.durations.max():
        raise InputError(_TOO_LATE)
    # A formula would drop the row, or read a missing category as the reference level.
    if inputs.isna().any(axis=None):
        raise InputError("A lifelines model cannot take a missing value.")
    curves = fitter.predict_survival_function(inputs, times=horizons)
    # A stratified model gives its rows stratum by stratum, and an additive one gives every time.
    at_horizons = curves.reindex(horizons, method="ffill", fill_value=1.0)
    return np.asarray(at_horizons[inputs.index].to_numpy(dtype=float).T)


def _with_categories(inputs: pd.DataFrame) -> pd.DataFrame:
    """Mark text as categorical, which is how scikit-survival's encoder and kernels find it."""
    return inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))


def _innermost(model: Any, inputs: Any) -> tuple[Any, Any]:
    """Go through searches, scorers and pipelines, which hide some of the final estimator's methods."""
    if hasattr(model, "best_estimator_"):
        return _innermost(model.best_estimator_, inputs)
    if type(model).__module__ == "sksurv.metrics":
        return _innermost(model.estimator_, inputs)
    if hasattr(model, "steps"):
        return _innermost(model[-1], model[:-1].transform(inputs) if len(model) > 1 else inputs)
    return model, inputs


def _curves(estimator: Any, inputs: Any) -> Iterator[Any]:
    for start in range(0, inputs.shape[0], _CURVES_AT_ONCE):
        part = inputs[start : start + _CURVES_AT_ONCE]
        try:
            yield from estimator.predict_survival_function(part)
        except (AttributeError, NotImplementedError, ValueError):
            # This raises in its turn if the fault is in the inputs.
            estimator.predict(part)
            raise InputError(
                f"This {type(estimator).__name__} has no survival function, so its scores only rank the "
                "patients. Set `ranking: true` in the scenario, which leaves out calibration."
            ) from None


def _survival_at(curve: Any, horizons: list[float]) -> Floats:
    if horizons[-1] > curve.domain[1]:
        raise InputError(_TOO_LATE)
    steps = np.searchsorted(curve.x, horizons, side="right")
    return np.where(steps > 0, curve.a * curve.y[steps - 1] + curve.b, 1.0)
