"""Equivalence classes: the patients who cannot be told apart by their quasi-identifiers.

A run's table has a row for each class, with its `patients` and, given a secret, its `secrets` (how many
different ones) and whether it `discloses` one. `facts["without"]` has the number of classes that would be
left without each quasi-identifier.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from clingate.core.run import Run
from clingate.tabular.reidentification.data import Codes, Released

# An attacker would have guessed a value that so many patients have.
_USUAL_SHARE = 2 / 3
METHOD = (
    "The attacker knows that a patient is in the table, and knows their quasi-identifiers. A missing value "
    "is a value of its own, and matches no other."
)


def class_run(released: Released) -> Run:
    """Sort the patients into classes, and describe each class."""
    patients, quasi = released.patients, released.quasi
    classes = classes_of(patients, quasi.values())
    table = pd.DataFrame({"patients": np.bincount(classes)})
    if released.secret is not None:
        table = table.join(_secrets(classes, patients, released.secret))
    without = {
        name: int(classes_of(patients, (quasi[other] for other in quasi if other != name)).max()) + 1
        for name in quasi
    }
    return Run(table, {"without": without}, device="")


def classes_of(patients: Codes, columns: Iterable[Codes]) -> Codes:
    """Number each patient's class. Rows are linked by patient, so all of a patient's values define it."""
    of_row = np.zeros(len(patients), np.intp)
    for codes in columns:
        of_row = _paired(of_row, codes)
    stride = int(of_row.max()) + 1
    patient, values = np.divmod(np.unique(patients * stride + of_row), stride)
    if len(patient) == patients.max() + 1:
        return np.asarray(values)
    starts = np.flatnonzero(np.diff(patient)) + 1
    sets = pd.Series([part.tobytes() for part in np.split(values, starts)], dtype=object)
    return np.asarray(pd.factorize(sets)[0])


def _paired(first: Codes, second: Codes) -> Codes:
    return np.asarray(pd.factorize(first * (int(second.max()) + 1) + second)[0])


def _secrets(classes: Codes, patients: Codes, secret: Codes) -> pd.DataFrame:
    """Count each class's secrets, and find the classes whose patients all share an unusual one.

    A missing secret hides nothing, so such patients are left out if they are under half of their class. In a
    column of one value and blanks, a blank means "no".
    """
    held = pd.DataFrame({"patient": patients, "secret": secret}).drop_duplicates()
    held = held.assign(group=classes[held["patient"]])
    unusual = np.bincount(held["secret"]) < _USUAL_SHARE * len(classes)
    cells = held.value_counts(["group", "secret"]).reset_index()
    is_flag = held.loc[held["secret"] > 0, "secret"].nunique() == 1
    sizes, known = np.bincount(classes), held[(held["secret"] > 0) | is_flag]
    with_secret = np.bincount(known.drop_duplicates("patient")["group"], minlength=len(sizes))
    everyone = (cells["count"] == with_secret[cells["group"]]) & (2 * cells["count"] > sizes[cells["group"]])
    telling = everyone & (cells["secret"] > 0) & unusual[cells["secret"]]
    secrets = np.bincount(known.drop_duplicates(["group", "secret"])["group"], minlength=len(sizes))
    return pd.DataFrame({"secrets": secrets.clip(1), "discloses": telling.groupby(cells["group"]).any()})
