"""Which inputs differ most between the training site and another."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.data.cohort import Cohort
from clingate.perturb.tabular import measurement_of

COLUMNS = ("site", "feature", "shift in standard deviations", "missing in training", "missing at the site")
CAPTION = (
    "A shift is the site's mean minus the training mean, in pooled standard deviations. Features are "
    "ranked by the larger of that and the same measure for being missing."
)
_SHOWN = 5


def most_shifted(site: str, train: Cohort, other: Cohort, *, restricted: bool) -> list[list[str]]:
    """Rows of a table. Of the features that summarise one measurement, only the most shifted is listed."""
    found: dict[str, tuple[float, list[str]]] = {}
    for feature in train.features:
        if feature.kind == "category":
            continue
        ours, theirs = train.inputs[feature.name], other.inputs[feature.name]
        comparable = min(ours.count(), theirs.count()) > SMALL_COUNT
        shift = _standardised(ours.dropna(), theirs.dropna()) if comparable else 0.0
        size = max(abs(shift), abs(_standardised(ours.isna().astype(float), theirs.isna().astype(float))))
        row = [site, feature.name, f"{shift:+.2f}" if comparable else "too few values"]
        row += [_missing(column, restricted) for column in (ours, theirs)]
        found[measurement_of(feature)] = max(found.get(measurement_of(feature), (-1.0, [])), (size, row))
    return [row for _, row in sorted(found.values(), reverse=True)[:_SHOWN]]


def _standardised(first: pd.Series, second: pd.Series) -> float:
    difference = float(second.mean() - first.mean())
    spread = float(np.sqrt((np.var(first) + np.var(second)) / 2))
    return difference / spread if spread else float(np.copysign(np.inf, difference)) if difference else 0.0


def _missing(column: pd.Series, restricted: bool) -> str:
    missing = int(column.isna().sum())
    if restricted and is_small(missing, len(column) - missing):
        return "few" if 2 * missing < len(column) else "nearly all"
    return f"{missing / len(column):.0%}"
