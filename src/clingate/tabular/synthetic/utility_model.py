"""The model whose loss measures utility, for each kind of outcome, and the inputs that would flatter it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT, Flow
from clingate.core.errors import option
from clingate.io.table import name_key
from clingate.stats.bootstrap import Bootstrap, Floats
from clingate.stats.survival import EVENT, FollowUp
from clingate.tabular.cohort import Cohort, Feature
from clingate.tabular.datasets.own_cohort import gives_away, separates
from clingate.tabular.models.model import Encoder
from clingate.tabular.outcomes import OutcomeKind

MODELS = {
    "binary": "logistic regression",
    "multiclass": "multinomial regression",
    "regression": "ridge regression",
    "survival": "logistic regression for each horizon, weighted for censoring,",
}
_MOST_LEVELS = 50
_LIKE_FOLLOW_UP = re.compile(
    r"time|days|weeks|months|follow|duration|surv|stay|^(aval|los|fu|tte|os|pfs|end.*)$"
)
# A column with such a name is taken for follow-up if it alone ranks the outcomes this well.
_FOLLOW_UP_AUROC = 0.65


def predictions(
    kind: OutcomeKind[Any],
    features: Sequence[Feature],
    table: pd.DataFrame,
    rows: pd.DataFrame,
    test: pd.DataFrame,
) -> Floats | None:
    """Train on a table's `rows` that have an outcome, and predict for `test`, unless one is lacking."""
    if rows["label"].nunique() < 2 and "time" not in rows:
        return None
    table = table.iloc[rows.index]
    features = tuple(
        replace(feature, levels=tuple(table[feature.name].value_counts().index[:_MOST_LEVELS]) or ("",))
        if feature.kind == "category"
        else feature
        for feature in features
    )
    encoder = Encoder.of(Cohort("", features, rows, table, table[[]], Flow(len(table))))
    inputs, unseen, labels = encoder(table), encoder(test), rows["label"].to_numpy()
    settings = kind.settings
    if settings.name == "regression":
        from sklearn.linear_model import Ridge

        return np.asarray(Ridge().fit(inputs.astype(float), labels).predict(unseen), dtype=float)
    if settings.name == "survival":
        return _risks_by_horizons(inputs, rows, unseen, settings.horizons)
    probabilities = np.zeros((len(test), len(settings.classes) or 2))
    probabilities[:, np.unique(labels)] = _probabilities(inputs, labels, unseen)
    return (
        probabilities / probabilities.sum(axis=1, keepdims=True) if settings.classes else probabilities[:, 1]
    )


def _probabilities(inputs: Any, labels: Any, unseen: Any, weights: Floats | None = None) -> Floats:
    from sklearn.linear_model import LogisticRegression

    return np.asarray(LogisticRegression(max_iter=1000).fit(inputs, labels, weights).predict_proba(unseen))


def _risks_by_horizons(
    inputs: Any, rows: pd.DataFrame, unseen: Any, horizons: Sequence[float]
) -> Floats | None:
    """Regress having had the event by each horizon, which allows for competing events."""
    time, status, risks = rows["time"].to_numpy(float), rows["label"].to_numpy(), []
    for horizon in horizons:
        follow_up = FollowUp(time, status, np.ones(len(time)), Bootstrap.of(np.arange(len(time))), horizon)
        weights, had_event = follow_up.inverse_probabilities(), (status == EVENT) & (time <= horizon)
        if len(set(had_event[weights > 0])) < 2:
            return None
        risks.append(_probabilities(inputs, had_event, unseen, weights)[:, 1].astype(float))
    return np.maximum.accumulate(np.column_stack(risks), axis=1) if len(risks) > 1 else risks[0]


def give_aways(
    kind: OutcomeKind[Any], inputs: pd.DataFrame, rows: pd.DataFrame, follow_up: Collection[str]
) -> Iterator[str]:
    """Warn of inputs that are known only with the outcome. `follow_up` names the times of Cox models."""
    outcomes, declared = kind.dichotomy(rows), set(map(name_key, follow_up))
    flatters = "It is an input of the model of utility, whose score then says little of the other columns."
    for label, column in inputs.iloc[rows.index].items():
        name, values = str(label), column.to_numpy()
        known = column.notna().to_numpy()
        looks_so = (
            values.dtype.kind == "f" and _LIKE_FOLLOW_UP.search(name_key(name)) and known.sum() > SMALL_COUNT
        )
        if name_key(name) in declared or (
            looks_so and separates(values[known], outcomes[known], _FOLLOW_UP_AUROC)
        ):
            remedy = f"Give it as {option('--time')}." if kind.settings.name == "binary" else ""
            yield advised(warning(f"'{name}' seems to be follow-up time. {flatters}"), remedy)
        elif how := gives_away(values, outcomes):
            yield warning(f"'{name}' nearly gives the outcome away by {how}. {flatters}")
