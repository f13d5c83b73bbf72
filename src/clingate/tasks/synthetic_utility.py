"""Train on synthetic rows, test on real ones: the model, and its rows of the run's table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from clingate.core.flow import Flow
from clingate.data.cohort import Cohort
from clingate.data.synthetic.real_rows import RealRows
from clingate.stats.levels import Floats
from clingate.systems.sklearn import classifier
from clingate.tasks.risk_table import risk_rows
from clingate.tasks.risk_training import risks

_MOST_LEVELS = 50


def holdout_risks(real: RealRows, table: pd.DataFrame) -> Floats | None:
    """A logistic regression's risks for the labelled holdout rows. None if `table` lacks an outcome."""
    from sklearn.linear_model import LogisticRegression

    table = table[table[real.schema.label].notna()]
    labels = (table[real.schema.label] == "1").astype(np.int8)
    if labels.nunique() < 2:
        return None
    features = tuple(
        replace(feature, levels=tuple(table[feature.name].value_counts().index[:_MOST_LEVELS]) or ("",))
        if feature.kind == "category"
        else feature
        for feature in real.features
    )
    train = Cohort("", features, labels.to_frame("label"), table, table[[]], Flow(len(table)))
    recipe = classifier(LogisticRegression(max_iter=1000))
    return risks(recipe.factory(train, **recipe.settings)(0), real.holdout[_labelled(real)])


def utility_rows(real: RealRows, found: Mapping[str, Floats]) -> pd.DataFrame:
    labels = (real.holdout[real.schema.label] == "1").astype(np.int8)
    rows = pd.DataFrame({"id": labels.index.astype(str), "patient": real.holdout_patients, "label": labels})
    return risk_rows(rows[_labelled(real)], real.groups[_labelled(real)], found, held_out=True)


def _labelled(real: RealRows) -> pd.Series:
    return real.holdout[real.schema.label].notna()
