"""Finding measurements that another site records in other units or with other codes.

A model's AUROC often survives such a fault, so it has a gate of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.estimate import undefined
from clingate.data.cohort import Cohort, Feature
from clingate.metrics.groups import GROUP_SIZE
from clingate.perturb.tabular import measurement_of
from clingate.stats.binomial import share

_CENTRAL = (0.005, 0.995)


_Mask = NDArray[np.bool_]


def out_of_range(train: Cohort, other: Cohort) -> dict[str, Any]:
    """An Estimate, as JSON values, for the measurement with the highest share of strange rows at `other`."""
    patients = other.rows["patient"].to_numpy()
    found = [
        share(strange[recorded], patients[recorded]).noting(f"The highest share is for {name}.")
        for name, recorded, strange in (*_outside_range(train, other), *_unseen_codes(train, other))
        if recorded.sum() > GROUP_SIZE
    ]
    none = undefined(f"No measurement is recorded in more than {GROUP_SIZE} rows.")
    return max(found, key=lambda estimate: estimate.value or 0, default=none).model_dump(mode="json")


def _is_coded(train: Cohort, feature: Feature) -> bool:
    return feature.kind == "category" or train.inputs[feature.name].nunique() <= SMALL_COUNT


def _outside_range(train: Cohort, other: Cohort) -> Iterator[tuple[str, _Mask, _Mask]]:
    """Rows whose values the reader dropped as implausible, or lie outside the central 99% of training."""
    measured: dict[str, list[str]] = {}
    for feature in train.features:
        if not _is_coded(train, feature):
            measured.setdefault(measurement_of(feature), []).append(feature.name)
    for name, columns in measured.items():
        low, high = train.inputs[columns].quantile(list(_CENTRAL)).to_numpy()
        values = other.inputs[columns].to_numpy(dtype=float)
        dropped = np.zeros(len(other), dtype=bool)
        if other.implausible is not None and name in other.implausible:
            dropped = other.implausible[name].to_numpy(dtype=bool)
        recorded = dropped | ~np.isnan(values).all(axis=1)
        yield name, recorded, dropped | ~((values >= low) & (values <= high)).any(axis=1)


def _unseen_codes(train: Cohort, other: Cohort) -> Iterator[tuple[str, _Mask, _Mask]]:
    for feature in train.features:
        seen, values = train.inputs[feature.name].dropna(), other.inputs[feature.name]
        # A lab with a handful of values in training is rarely measured there, and not coded.
        if _is_coded(train, feature) and len(seen) > GROUP_SIZE:
            yield feature.name, values.notna().to_numpy(), ~values.isin(seen).to_numpy()
