"""The utility of synthetic rows: a model is trained on them and tested on the holdout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.disclosure import Flow
from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.measure import sample
from clingate.measure.metric import Metric, bounds_of_difference
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import UTILITY_LOSS
from clingate.tabular import risk_measures
from clingate.tabular.cohort import Cohort
from clingate.tabular.models.model import Model
from clingate.tabular.models.sklearn import classifier
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.risk_run import held_out_rows, predict, risk_column, risk_rows, sample_of
from clingate.tabular.synthetic.data import RealRows

_MOST_MODEL_LEVELS = 50
UTILITY_METHOD = (
    "Accuracy, calibration and fairness are those of a logistic regression that is trained on the synthetic "
    "rows and tested on the holdout."
)
LOST_OUTCOME = "The synthetic rows do not have both outcomes, so no model can be trained on them."


def train_and_predict(
    real: RealRows, synthetic: Sequence[pd.DataFrame]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Train on each synthetic table and on the real one, and give the rows and facts of a risk run."""
    labelled, outcomes = real.holdout[real.schema.label].notna(), _labels(real, real.holdout)
    tables = {risk_column(index): table for index, table in enumerate(synthetic)} | {"real": real.train}
    models = {name: _logistic_regression(real, table) for name, table in tables.items()}
    risks = {
        name: predict(Binary(), model, real.holdout[labelled]) for name, model in models.items() if model
    }
    rows = outcomes.assign(id=outcomes.index.astype(str), patient=real.holdout_patients)
    rows = rows if real.sites is None else rows.assign(site=real.sites)
    facts = {**Binary().facts(_labels(real, real.train)), "lost_outcome": len(risks) < len(tables)}
    return risk_rows(Binary(), rows, real.groups[labelled], risks).assign(part="utility"), facts


def _labels(real: RealRows, table: pd.DataFrame) -> pd.DataFrame:
    """Give the outcome as 0 or 1, for the rows that have one."""
    return (table[real.schema.label].dropna() == "1").astype(np.int8).to_frame("label")


def _logistic_regression(real: RealRows, table: pd.DataFrame) -> Model | None:
    """Train the model that measures utility, unless the table lacks an outcome."""
    from sklearn.linear_model import LogisticRegression

    table, rows = table[table[real.schema.label].notna()], _labels(real, table)
    if rows["label"].nunique() < 2:
        return None
    features = tuple(
        replace(feature, levels=tuple(table[feature.name].value_counts().index[:_MOST_MODEL_LEVELS]) or ("",))
        if feature.kind == "category"
        else feature
        for feature in real.features
    )
    train = Cohort("", features, rows, table, table[[]], Flow(len(table)))
    recipe = classifier(LogisticRegression(max_iter=1000))
    model: Model = recipe.factory(train, **recipe.settings)(0)
    return model


def measures(
    groups: Sequence[str], own_metrics: Sequence[Metric] = (), *, sites: bool = False
) -> Iterator[Measure]:
    """Measure the model that was trained on the synthetic rows, as any risk model."""
    kind = Binary()
    yield from risk_measures.overall(kind, _utility, own_metrics)
    yield Measure(metric=UTILITY_LOSS, of=AUROC.name, compute=partial(_loss, AUROC), bounds=(-1, 1))
    yield from risk_measures.breakdowns(kind, _utility, own_metrics, groups=groups)
    for measure in risk_measures.breakdowns(kind, _utility, own_metrics, sites=True) if sites else ():
        # Thresholds of version 1 were written when this task measured no site.
        yield replace(measure, since=2)
    for metric, gating in kind.metrics(own_metrics).items():
        lost, bounds = partial(_loss, metric), bounds_of_difference(metric.bounds)
        yield Measure(metric=UTILITY_LOSS, of=metric.name, compute=lost, gating=gating, bounds=bounds)


@lru_cache(maxsize=4)
def _utility_part(run: Run) -> Run:
    return replace(run, table=run.table[run.table["part"] == "utility"].reset_index(drop=True))


def _utility(evidence: Evidence) -> Predictions | Estimate:
    """Read the predictions of the model that was trained on the synthetic rows."""
    if evidence.run.facts["lost_outcome"]:
        return undefined(LOST_OUTCOME)
    return sample_of(Binary(), _utility_part(evidence.run), evidence.restricted)


def _loss(metric: Metric[Predictions], evidence: Evidence) -> Estimate:
    """Estimate how much worse a metric is than for the same model trained on the real rows."""
    if isinstance(predictions := _utility(evidence), Estimate):
        return predictions
    real = held_out_rows(_utility_part(evidence.run))[["real"]]
    on_real = predictions.rescored(real.to_numpy(dtype=float).T)
    lost = sample.loss(metric, on_real, predictions)
    if lost.value is None or metric is not AUROC:
        return lost
    real_auroc = sample.estimate(AUROC, on_real).value
    return lost.noting(f"Trained on the real rows, the model's AUROC is {real_auroc:.3f}.")
