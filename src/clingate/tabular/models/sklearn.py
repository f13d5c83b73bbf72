"""Systems made of a scikit-learn estimator, a model that is already fitted, or a plain function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clingate.core.errors import InputError
from clingate.core.scenario import SettingError, Settings, System
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Encoder, Model, Trainer, require_both_outcomes


def classifier(model: Any, *, seeds: int = 1, encode: bool = True, version: str | None = None) -> System:
    """Make a system of a scikit-learn estimator, a fitted model or a function.

    Parameters
    ----------
    model
        An unfitted estimator is trained on the scenario's training rows, and a scenario can override its
        parameters. A fitted model, or a function from a DataFrame to risks, is evaluated as it is on the
        cohort's own columns.
    seeds
        How many times to train an unfitted estimator.
    encode
        Whether it gets a scaled matrix with no missing values, or else the cohort's own columns.
    version
        A function, or an object that is not an estimator, may depend on anything. It is run afresh every
        time unless you give it a version, and change that when its behaviour changes.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> system = clingate.classifier(LogisticRegression(C=0.1))
    """
    if hasattr(model, "named_parameters"):
        raise InputError("For a torch module use clingate.network, or wrap it in a function of a DataFrame.")
    if isinstance(model, type):
        raise InputError(f"Pass an instance, as in clingate.classifier({model.__name__}()).")
    if not hasattr(model, "predict_proba"):
        if not callable(model):
            raise InputError(f"{type(model).__name__} has no predict_proba, so it gives no risks.")
        return System(partial(_ready_made, model, version), stored=version is not None)
    if _is_fitted(model):
        stored = version is not None or hasattr(model, "get_params")
        return System(partial(_ready_made, partial(_by_name, model), version), stored=stored)
    factory, check = partial(_train, model, encode, version), partial(_checked, model)
    return System(factory, model.get_params(), seeds, check)


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    except AttributeError:  # It follows the interface without inheriting from BaseEstimator.
        return any(name.endswith("_") and not name.startswith("__") for name in vars(model))
    return True


def _configured(estimator: Any, parameters: Settings) -> Any:
    from sklearn.base import clone

    return clone(estimator).set_params(**clone(dict(parameters), safe=False))


def _checked(estimator: Any, parameters: Settings) -> Settings:
    defaults = estimator.get_params()
    for name, value in parameters.items():
        if value is defaults[name]:
            continue
        changed = _configured(estimator, {name: value})
        owner = changed.get_params()[name.rpartition("__")[0]] if "__" in name else changed
        try:
            if hasattr(owner, "_parameter_constraints"):
                owner._validate_params()
        except ValueError as error:
            raise SettingError(name, str(error)) from None
    return parameters


def _train(
    estimator: Any, encode: bool, _version: str | None, train: Cohort, /, **parameters: Any
) -> Trainer:
    require_both_outcomes(train)
    prepare: Callable[[pd.DataFrame], Any] = Encoder.of(train) if encode else pd.DataFrame.copy

    def fit(seed: int) -> Model:
        fitted = _configured(estimator, parameters)
        # A random_state of the user's own is kept for the first seed, and still varies between seeds.
        states = {name: value for name, value in parameters.items() if name.endswith("random_state")}
        fitted.set_params(
            **{name: seed + (old if isinstance(old, int) else 0) for name, old in states.items()}
        )
        fitted.fit(prepare(train.inputs), train.labels)
        return Model(lambda inputs: _event_risk(fitted, prepare(inputs)))

    return fit


def _ready_made(
    predict: Callable[[pd.DataFrame], ArrayLike], _version: str | None, _train: Cohort
) -> Trainer:
    return lambda _seed: Model(lambda inputs: predict(inputs.copy()), trained=False)


def _by_name(model: Any, inputs: pd.DataFrame) -> ArrayLike:
    names = getattr(model, "feature_names_in_", None)
    if names is None and hasattr(model, "n_features_in_"):
        raise InputError(
            "The model was fitted without column names, so its inputs cannot be matched. Fit it on a "
            "DataFrame, or pass a function that puts the columns in its order."
        )
    if names is not None and (absent := [name for name in names if name not in inputs]):
        raise InputError(f"The model needs features that the cohort lacks: {', '.join(absent)}.")
    return _event_risk(model, inputs if names is None else inputs[list(names)])


def _event_risk(model: Any, inputs: Any) -> ArrayLike:
    classes = list(getattr(model, "classes_", (0, 1)))
    if len(classes) != 2 or set(classes) != {0, 1}:
        raise InputError(
            "The model's classes are not 0 and 1. Pass a function that returns the event's risk."
        )
    return np.asarray(model.predict_proba(inputs))[:, classes.index(1)]
