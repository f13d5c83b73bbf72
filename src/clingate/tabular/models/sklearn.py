"""Systems made of an estimator or a fitter, a model that is already fitted, or a plain function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clingate.core.errors import InputError
from clingate.core.scenario import SettingError, Settings, System
from clingate.tabular.cohort import Cohort
from clingate.tabular.models import survival
from clingate.tabular.models.model import Encoder, Model, Trainer, require_both_outcomes
from clingate.tabular.models.outputs import in_order, positions
from clingate.tabular.outcomes.settings import OutcomeSettings

_METHODS = ("predict_proba", "decision_function", "predict", "predict_survival_function")
# A column is redundant if the earlier ones leave less than this share of it unexplained.
_REDUNDANT = 1e-5


def classifier(model: Any, *, seeds: int = 1, encode: bool = True, version: str | None = None) -> System:
    """Make a system of an estimator, a fitted model or a function, for any kind of outcome.

    Parameters
    ----------
    model
        A classifier or regressor of scikit-learn, an estimator of scikit-survival, a fitter of lifelines, or
        a function from a DataFrame to predictions. An unfitted one is trained on the scenario's training
        rows, and a scenario can override an estimator's parameters. A fitted model or a function is
        evaluated as it is, on the cohort's own columns.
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
    if callable(model) and not hasattr(model, "predict_proba"):
        return System(partial(_of_function, model, version), stored=version is not None)
    if not any(hasattr(model, method) for method in _METHODS) and not survival.is_lifelines(model):
        raise InputError(f"{type(model).__name__} has no predict_proba or predict, so it gives no risks.")
    if _is_fitted(model):
        stored = version is not None or hasattr(model, "get_params")
        return System(partial(_ready_made, model, version), stored=stored)
    if survival.is_lifelines(model):
        return System(partial(_train, model, encode, version), seeds=seeds)
    factory, check = partial(_train, model, encode, version), partial(_checked, model)
    return System(factory, model.get_params(), seeds, check)


def _is_fitted(model: Any) -> bool:
    if survival.is_lifelines(model):
        return hasattr(model, "durations")
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if not hasattr(model, "fit") or not hasattr(model, "get_params"):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    except AttributeError:  # It follows the interface without inheriting from BaseEstimator.
        return bool(_learnt(model))
    # scikit-survival's support vector machines start with such attributes, set to None.
    learnt = _learnt(model.steps[-1][1] if hasattr(model, "steps") else model)
    return not learnt or any(value is not None for value in learnt)


def _learnt(model: Any) -> list[Any]:
    attributes = getattr(model, "__dict__", {})
    return [value for name, value in attributes.items() if name.endswith("_") and not name.startswith("__")]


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


def _require_fit_for(model: Any, settings: OutcomeSettings) -> None:
    """Refuse a model of another kind of outcome, whose numbers would mean something else."""
    name, kind = type(model).__name__, settings.name
    if survival.is_survival_model(model) != (kind == "survival"):
        if kind != "survival":
            raise InputError(f"{name} predicts time to an event, and the outcome is {kind}. Give `time`.")
        raise InputError(
            f"{name} is no survival model. Use one of scikit-survival or lifelines, or pass a function that "
            "returns the risk by the horizon."
        )
    scores = any(hasattr(model, method) for method in ("predict_proba", "decision_function"))
    if kind == "regression" and scores:
        raise InputError(f"{name} is a classifier, and the outcome is a number. Use a regressor.")
    if kind in ("binary", "multiclass") and not hasattr(model, "predict_proba"):
        can_rank = scores and kind == "binary"
        if not (can_rank and settings.ranking):
            remedy = " To measure its scores as a ranking, set `ranking: true`." if can_rank else ""
            raise InputError(f"{name} has no predict_proba, so it gives no risks.{remedy}")


def _train(
    estimator: Any, encode: bool, _version: str | None, train: Cohort, /, **parameters: Any
) -> Trainer:
    settings = train.kind.settings
    is_lifelines = survival.is_lifelines(estimator)
    _require_fit_for(estimator if is_lifelines else _configured(estimator, parameters), settings)
    require_both_outcomes(train)
    prepare = _encoder(train) if encode else pd.DataFrame.copy

    def fitted_for(seed: int) -> Any:
        if is_lifelines:
            return survival.fitted_lifelines(estimator, prepare(train.inputs), train.rows)
        fitted = _configured(estimator, parameters)
        # A random_state of the user's own is kept for the first seed, and still varies between seeds.
        states = {name: value for name, value in parameters.items() if name.endswith("random_state")}
        fitted.set_params(
            **{name: seed + (old if isinstance(old, int) else 0) for name, old in states.items()},
            **_class_weights_by_code(fitted, settings.classes),
        )
        if settings.name == "survival":
            survival.fit_scikit_survival(fitted, prepare(train.inputs), train.rows)
        else:
            fitted.fit(prepare(train.inputs), train.labels)
        return fitted

    def fit(seed: int) -> Model:
        fitted = fitted_for(seed)

        def predict(inputs: pd.DataFrame) -> ArrayLike:
            if not settings.classes:
                return _predicted(fitted, prepare(inputs), settings)
            # A class that no training row has gets no probability.
            probabilities = np.zeros((len(inputs), len(settings.classes)))
            probabilities[:, fitted.classes_] = fitted.predict_proba(prepare(inputs))
            return probabilities

        return Model(predict, notes=survival.caveats(settings))

    return fit


def _class_weights_by_code(estimator: Any, classes: Sequence[str]) -> dict[str, dict[int, float]]:
    """Translate any `class_weight` that names the classes, since the estimator is fitted on their codes."""
    return {
        name: dict(enumerate(np.take([*weights.values()], positions(weights, classes, "weighted classes"))))
        for name, weights in estimator.get_params().items()
        if classes and name.endswith("class_weight") and isinstance(weights, dict)
    }


def _encoder(train: Cohort) -> Callable[[pd.DataFrame], Any]:
    """Make the encoder. A regression of a number or a time, which may have no penalty, needs full rank."""
    encoder = Encoder.of(train)
    if train.kind.settings.name in ("binary", "multiclass"):
        return encoder
    matrix = encoder(train.inputs).astype(float)
    kept, basis = [], np.full((len(matrix), 1), len(matrix) ** -0.5)
    for index, column in enumerate(matrix.T):
        rest = column - basis @ (column @ basis)
        if (size := np.linalg.norm(rest)) > _REDUNDANT * np.linalg.norm(column):
            kept.append(index)
            basis = np.column_stack([basis, rest / size])
    return lambda inputs: pd.DataFrame(encoder(inputs)[:, kept].astype(float)).add_prefix("x")


def _of_function(function: Callable[[pd.DataFrame], Any], _version: str | None, train: Cohort) -> Trainer:
    model = Model(
        lambda inputs: in_order(function(inputs.copy()), inputs, train.kind.settings), trained=False
    )
    return lambda _seed: model


def _ready_made(fitted: Any, _version: str | None, train: Cohort) -> Trainer:
    settings = train.kind.settings
    _require_fit_for(fitted, settings)

    def predict(inputs: pd.DataFrame) -> ArrayLike:
        return _predicted(fitted, _own_columns(fitted, inputs).copy(), settings)

    return lambda _seed: Model(predict, trained=False, notes=survival.caveats(settings))


def _own_columns(model: Any, inputs: pd.DataFrame) -> pd.DataFrame:
    names: Any
    if survival.is_lifelines(model):
        names = survival.lifelines_columns(model)
    elif (names := getattr(model, "feature_names_in_", None)) is None:
        if not hasattr(model, "n_features_in_"):
            return inputs
        raise InputError(
            "The model was fitted without column names, so its inputs cannot be matched. Fit it on a "
            "DataFrame, or pass a function that puts the columns in its order."
        )
    if absent := [name for name in names if name not in inputs]:
        raise InputError(f"The model needs features that the cohort lacks: {', '.join(absent)}.")
    return inputs[list(names)]


def _predicted(model: Any, inputs: Any, settings: OutcomeSettings) -> ArrayLike:
    if settings.name == "survival":
        return survival.survival_risks(model, inputs, settings)
    if settings.name == "regression":
        return np.asarray(model.predict(inputs))
    if settings.classes:
        order = positions(getattr(model, "classes_", ()), settings.classes, "classes")
        return np.asarray(model.predict_proba(inputs))[:, order]
    classes = list(getattr(model, "classes_", (0, 1)))
    if len(classes) != 2 or set(classes) != {0, 1}:
        raise InputError(
            "The model's classes are not 0 and 1. Pass a function that returns the event's risk."
        )
    if not hasattr(model, "predict_proba"):
        return np.asarray(model.decision_function(inputs) * (1 if classes[1] else -1))
    return np.asarray(model.predict_proba(inputs))[:, classes.index(1)]
