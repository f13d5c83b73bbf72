"""A labelled table of patients, as every tabular task receives it, and its split by patient."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.core.scenario import DataSource
from clingate.tabular.outcomes import OutcomeKind
from clingate.tabular.outcomes.binary import BINARY
from clingate.tabular.overlap import patient_on_both_sides, splits_copies


@dataclass(frozen=True)
class Feature:
    """One model input, described from public knowledge and never from the rows.

    `usual` is the range in which most ill patients' values lie. It sets the scale for a model, so a
    private model spends no budget on learning one. Without `usual` or `levels` they are learnt
    from the training rows, and a privacy statement says so.
    """

    name: str
    kind: Literal["lab", "vital", "number", "category"]
    usual: tuple[float, float] | None = None
    log: bool = False
    levels: tuple[str, ...] | None = None
    # Features that summarise one measurement (its minimum, maximum and mean) are perturbed together.
    concept: str | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Cohort:
    """Row-aligned inputs, outcomes and identifiers. Its repr shows no data.

    `rows` has the text columns `id` (unique) and `patient`, the outcome's columns as its `kind` says, and
    optionally `weight`, `site` and `split` (`train` or `test`). In `inputs` numbers are floats and
    categories are text; `groups` is all text. Missing values are NaN or None.

    Where a source drops values outside a plausible range, `implausible` has a boolean column for each
    `Feature.concept`: true if more than half of the stay's first-day values of it were dropped.

    `rows_are_patients` is true where no column names the patient, so each row is only assumed to be one.
    `likely_patients` then has any columns that seem to, until the cohort is split.

    `label_range` is the usual range of an outcome that is a number, from public knowledge.
    """

    outcome: str
    features: tuple[Feature, ...]
    rows: pd.DataFrame
    inputs: pd.DataFrame
    groups: pd.DataFrame
    flow: Flow
    notes: tuple[str, ...] = ()
    implausible: pd.DataFrame | None = None
    rows_are_patients: bool = False
    likely_patients: pd.DataFrame | None = None
    kind: OutcomeKind[Any] = BINARY
    label_range: tuple[float, float] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def labels(self) -> NDArray[Any]:
        """Each row's `label`, which is 0 or 1 for a binary outcome."""
        return self.rows["label"].to_numpy(dtype=self.kind.label_type)

    def take(self, selected: NDArray[np.bool_]) -> Cohort:
        """The same cohort with only the selected rows."""
        rows, inputs, groups = (
            frame.loc[selected].reset_index(drop=True) for frame in (self.rows, self.inputs, self.groups)
        )
        implausible = self.implausible
        if implausible is not None:
            implausible = implausible.loc[selected].reset_index(drop=True)
        return replace(
            self, rows=rows, inputs=inputs, groups=groups, implausible=implausible, likely_patients=None
        )

    def records(self) -> pd.DataFrame:
        """Give each row's inputs, and last its outcome, indexed by patient."""
        return self.inputs.assign(**{"\0": self.labels}).set_index(self.rows["patient"])

    def digest(self) -> str:
        """A hash of the content, the same on any machine and for any file format."""
        content = repr((self.outcome, self.features, table_digest(self.rows, self.inputs, self.groups)))
        return hashlib.sha256(content.encode()).hexdigest()


CohortSource = DataSource[[], Cohort]


def held_out(cohort: Cohort, strata: NDArray[np.integer], fraction: float, seed: int) -> NDArray[np.bool_]:
    """Choose the test rows: those that the cohort declares, or else a random share of its patients.

    The share is drawn within strata, where a patient's is the highest of their rows' `strata`. It does not
    depend on the order of the rows. A split that evidently has a patient on both sides is refused.
    """
    declared = "split" in cohort.rows
    in_test = (
        np.asarray(cohort.rows["split"] == "test") if declared else _drawn(cohort, strata, fraction, seed)
    )
    if cohort.rows_are_patients and in_test.any() and not in_test.all():
        _refuse_undeclared_patients(cohort, in_test)
    return in_test


def _refuse_undeclared_patients(cohort: Cohort, in_test: NDArray[np.bool_]) -> None:
    likely, sites, declared = cohort.likely_patients, cohort.rows.get("site"), "split" in cohort.rows
    if likely is not None and (name := patient_on_both_sides(likely, sites, in_test, may_restart=declared)):
        raise InputError(
            f"Some values of '{name}' are in both training and test rows, which flatters every score. "
            "Name the column of patients as `patient`, and keep each patient on one side of any `split`."
        )
    if splits_copies(cohort.inputs, cohort.kind.dichotomy(cohort.rows), in_test):
        raise InputError(
            "The table repeats rows, and some are in both training and test, which flatters every score. "
            "Remove the copies, or name the column of patients as `patient`."
        )


def _drawn(cohort: Cohort, strata: NDArray[np.integer], fraction: float, seed: int) -> NDArray[np.bool_]:
    patient_of_row, patients = pd.factorize(cohort.rows["patient"], sort=True)
    of_patient = pd.Series(strata).groupby(patient_of_row).max().to_numpy()
    generator, chosen = np.random.default_rng(seed), np.zeros(len(patients), dtype=bool)
    for stratum in np.unique(of_patient)[::-1]:
        members = generator.permutation(np.flatnonzero(of_patient == stratum))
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


def table_digest(*frames: pd.DataFrame) -> str:
    """A hash of the names and values of some columns. Kept baselines rely on it never changing."""
    digest = hashlib.sha256()
    for frame in frames:
        for name, column in frame.items():
            digest.update(f"\0{name}\0".encode())
            digest.update(_column_bytes(column))
    return digest.hexdigest()


def _column_bytes(column: pd.Series) -> bytes:
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype="<f8", na_value=np.nan)
        # NaN has many bit patterns, and zero has two.
        return np.where(np.isnan(values), np.nan, values + 0.0).tobytes()
    return "\0".join(column.astype(object).where(column.notna(), "\1").tolist()).encode()
