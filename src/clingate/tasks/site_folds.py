"""The trainings of a cross-site scenario, each with the patients that it is tested on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.data.cohort import Cohort
from clingate.data.icu.outcomes import HOSPITAL_DEATH, ICU_DEATH
from clingate.data.split import held_out, limited
from clingate.data.tables.selection import ROW_NUMBER
from clingate.metrics.groups import GROUP_SIZE

# The name of the fold that trains on all of the training site, and of a fold's own held-out patients.
HOME = ""


@dataclass(frozen=True, repr=False, eq=False)
class Fold:
    """`tests` holds the held-out patients under HOME, then each other site under its name."""

    name: str
    train: Cohort
    tests: Mapping[str, Cohort]


def on_shared_features(
    home: Cohort, others: Mapping[str, Cohort]
) -> tuple[Cohort, dict[str, Cohort], list[str]]:
    """The cohorts with only the features that all have, and the names of those dropped from `home`."""
    for name, other in others.items():
        if other.outcome.casefold() != home.outcome.casefold():
            remedy = "If they are the same, give each table of your own that `outcome`."
            if {home.outcome, other.outcome} == {HOSPITAL_DEATH.words, ICU_DEATH.words}:
                remedy = "HiRID has only ICU death: add `:icu_death` to the other sources."
            raise InputError(
                f"The training site's outcome is '{home.outcome}', and that of {name} is '{other.outcome}'. "
                f"Different outcomes cannot be compared. {remedy}"
            )
    kinds = [{(f.name, f.kind == "category") for f in other.features} for other in others.values()]
    shared = tuple(f for f in home.features if all((f.name, f.kind == "category") in each for each in kinds))
    if not shared:
        raise InputError("The sites have no feature in common.")

    def narrowed(cohort: Cohort) -> Cohort:
        return replace(cohort, features=shared, inputs=cohort.inputs[[feature.name for feature in shared]])

    dropped = [feature.name for feature in home.features if feature not in shared]
    return narrowed(home), {name: narrowed(other) for name, other in others.items()}, dropped


def shared_patients(home: Cohort, name: str, other: Cohort, *, same_file: bool) -> Iterator[str]:
    """Refuse a site that holds training patients. Two databases may reuse an id, which gets a warning."""
    shared = other.rows["patient"][other.rows["patient"].isin(home.rows["patient"])]
    if shared.empty:
        return
    copied = _records(other)[shared.index].isin(_records(home))
    if same_file or copied.mean() > 0.5:
        raise InputError(
            f"The site {name} has patients of the training site, which would flatter its scores. "
            "Leave them out of one side, or use `leave_out_sites`."
        )
    if not shared.iloc[0].startswith(ROW_NUMBER):
        yield (
            f"Warning: some patient ids of {name} also occur at the training site. If they are the same "
            "patients, its scores are flattered."
        )


def _records(cohort: Cohort) -> pd.Series:
    return pd.util.hash_pandas_object(cohort.inputs.assign(**{"\0": cohort.rows["patient"]}), index=False)


def reveals_small_rest(home: Cohort, sites: list[str]) -> bool:
    """Whether these sites' counts, taken from the cohort's, would leave one of 1 to 10."""
    if not sites:
        return False
    listed = home.rows[home.rows["site"].isin(sites)]
    rows, events = len(home) - len(listed), int(home.labels.sum() - listed["label"].sum())
    patients = home.rows["patient"].nunique() - int(listed.groupby("site")["patient"].nunique().sum())
    return is_small(rows, events, rows - events, patients)


def folds(
    home: Cohort,
    others: Mapping[str, Cohort],
    left_out: list[str],
    fraction: float,
    seed: int,
    limit: int | None,
) -> Iterator[Fold]:
    in_test = held_out(home, fraction, seed)

    def fold(name: str, usable: np.ndarray, abroad: Mapping[str, Cohort]) -> Fold:
        tests = {HOME: home.take(usable & in_test), **abroad}
        if not len(tests[HOME]):
            raise InputError("The split leaves no test rows at the training site.")
        return Fold(
            name,
            home.take(usable & ~in_test),
            {site: limited(test, limit, seed) for site, test in tests.items()},
        )

    yield fold(HOME, np.ones(len(home), dtype=bool), others)
    for site in left_out:
        there = np.asarray(home.rows["site"].isin([site]))
        # A patient who was also seen at the site must not be trained on.
        elsewhere = ~np.asarray(home.rows["patient"].isin(home.rows["patient"][there]))
        yield fold(site, elsewhere, {site: home.take(there)})


def large_sites(home: Cohort) -> tuple[list[str], int]:
    """The sites within a cohort that can be left out in turn, and the number too small for that."""
    if "site" not in home.rows:
        raise InputError("`leave_out_sites` needs training data with a site column.")
    patients = pd.Series(home.rows.groupby("site")["patient"].nunique())
    large = sorted(map(str, patients.index[patients > GROUP_SIZE]))
    if len(large) < 2:
        raise InputError(f"`leave_out_sites` needs two sites with more than {GROUP_SIZE} patients.")
    return large, len(patients) - len(large)
