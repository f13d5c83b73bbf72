"""Which levels of a group or site column are large enough to measure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.measure.predictions import Predictions

MISSING = "(missing)"
GROUP_SIZE = 100
MOST_LEVELS = 500
_MOST_NAMED = 12


@dataclass(frozen=True, repr=False, eq=False)
class Levels:
    """The row numbers of each level with more than GROUP_SIZE patients, and a sentence on the rest.

    `counts_shown` is false where a restricted level's counts, or subtracting them from the totals,
    would give a count of 1 to 10.
    """

    column: str
    rows: Mapping[str, NDArray[np.intp]]
    left_out: str
    counts_shown: bool

    def masked(self, estimate: Estimate) -> Estimate:
        return estimate if self.counts_shown else estimate.uncounted()

    def too_few(self, wanted: str) -> Estimate:
        reason = f"It needs {wanted} of {self.column} with more than {GROUP_SIZE} patients."
        return undefined(reason).noting(self.left_out)


def levels_of(predictions: Predictions, column: str, values: pd.Series) -> Levels:
    """Split the rows by level. Missing values are a level of their own."""
    codes, names = pd.factorize(values.astype(object).where(values.notna(), MISSING), sort=True)
    stride = int(predictions.patients.max(initial=0)) + 1
    patients = np.bincount(pd.unique(codes * stride + predictions.patients) // stride, minlength=len(names))
    usable = np.flatnonzero(patients > GROUP_SIZE)
    if len(usable) > MOST_LEVELS:
        raise InputError(f"The column '{column}' has more than {MOST_LEVELS} large levels. Band it first.")
    rows = {str(names[int(code)]): np.flatnonzero(codes == code) for code in usable}

    rest = np.flatnonzero(patients[codes] <= GROUP_SIZE)
    parts = [predictions.take(part) for part in (*rows.values(), rest)]
    counts = [(part.patient_count, int(part.positive.sum()), int((~part.positive).sum())) for part in parts]
    small = any(is_small(*part) for part in counts) or is_small(
        predictions.patient_count - sum(part[0] for part in counts[:-1])
    )

    # A rare level's name could identify its patients, or be a stray identifier.
    nameable = patients > (SMALL_COUNT if predictions.restricted else 0)
    named = [str(name) for name in names[nameable & (patients <= GROUP_SIZE)][:_MOST_NAMED]]
    if len(named) < len(names) - len(usable):
        named.append("levels too rare or too many to name")
    left_out = f"Left out, with {GROUP_SIZE} patients or fewer: {', '.join(named)}." if named else ""
    return Levels(column, rows, left_out, not (predictions.restricted and small))


SITE = "site"
