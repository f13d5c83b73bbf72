"""Finding measurements that another site records in other units.

A model's AUROC often survives such a fault, so it has a gate of its own.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.estimate import undefined
from clingate.data.cohort import Cohort
from clingate.metrics.groups import GROUP_SIZE
from clingate.perturb.tabular import measurement_of
from clingate.stats.binomial import share

_CENTRAL = (0.005, 0.995)


def out_of_range(train: Cohort, other: Cohort) -> dict[str, Any]:
    """An Estimate, as JSON values, for the measurement with the highest share of strange rows at `other`.

    A row is strange if the reader dropped its values as implausible, or if all that summarise the
    measurement lie outside the central 99% of the training rows.
    """
    measured: dict[str, list[str]] = {}
    for feature in train.features:
        if feature.kind != "category" and train.inputs[feature.name].nunique() > SMALL_COUNT:
            measured.setdefault(measurement_of(feature), []).append(feature.name)
    found = []
    for name, columns in measured.items():
        low, high = train.inputs[columns].quantile(list(_CENTRAL)).to_numpy()
        values = other.inputs[columns].to_numpy(dtype=float)
        dropped = np.zeros(len(other), dtype=bool)
        if other.implausible is not None and name in other.implausible:
            dropped = other.implausible[name].to_numpy(dtype=bool)
        recorded = dropped | ~np.isnan(values).all(axis=1)
        strange = dropped | ~((values >= low) & (values <= high)).any(axis=1)
        if recorded.sum() > GROUP_SIZE:
            estimate = share(strange[recorded], other.rows["patient"].to_numpy()[recorded])
            found.append(estimate.noting(f"The highest share is for {name}."))
    none = undefined(f"No measurement is recorded in more than {GROUP_SIZE} rows.")
    return max(found, key=lambda estimate: estimate.value or 0, default=none).model_dump(mode="json")
