"""Training and test rows that share no patient."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.data.cohort import Cohort


def held_out(cohort: Cohort, fraction: float, seed: int) -> NDArray[np.bool_]:
    """The rows that the cohort declares as test rows; otherwise a random share of its patients.

    The share is drawn within patients who had the event and within those who did not, and it does not
    depend on the order of the rows.
    """
    if "split" in cohort.rows:
        return np.asarray(cohort.rows["split"] == "test")
    patient_of_row, patients = pd.factorize(cohort.rows["patient"], sort=True)
    had_event = np.bincount(patient_of_row, cohort.labels, len(patients)) > 0
    generator, chosen = np.random.default_rng(seed), np.zeros(len(patients), dtype=bool)
    for stratum in (had_event, ~had_event):
        members = generator.permutation(np.flatnonzero(stratum))
        chosen[members[: round(fraction * len(members))]] = True
    return chosen[patient_of_row]


def limited(cohort: Cohort, limit: int | None, seed: int) -> Cohort:
    """At most `limit` rows, taken patient by patient in a random order."""
    if limit is None or len(cohort) <= limit:
        return cohort
    patient_of_row, patients = pd.factorize(cohort.rows["patient"], sort=True)
    turn = np.random.default_rng([seed, 1]).permutation(len(patients))[patient_of_row]
    kept = np.zeros(len(cohort), dtype=bool)
    kept[np.argsort(turn, kind="stable")[:limit]] = True
    return cohort.take(kept)
