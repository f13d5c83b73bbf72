"""The real rows that synthetic ones are judged against."""

from __future__ import annotations

from dataclasses import dataclass, replace

import pandas as pd

from clingate.core.errors import InputError
from clingate.data.cohort import Cohort, Feature
from clingate.data.synthetic.schema import Kind, Schema, is_discrete, table_of

LEAST_ROWS = 50
_MOST_LEVELS_NAMED = 20


@dataclass(frozen=True, repr=False, eq=False)
class RealRows:
    """`train` is what the synthesizer saw and `holdout` what it did not, both as `schema` reads them.

    `groups` is aligned with `holdout`. `features` are the inputs of the model that measures utility, and
    `secret` is the column that the inference attack guesses.
    """

    schema: Schema
    train: pd.DataFrame
    holdout: pd.DataFrame
    train_patients: pd.Series
    holdout_patients: pd.Series
    groups: pd.DataFrame
    features: tuple[Feature, ...]
    secret: str
    restricted: bool

    @property
    def first_rows(self) -> pd.DataFrame:
        """One training row for each patient, for the counts that decide what may be shown."""
        return self.train[~self.train_patients.duplicated()]

    def may_show_values(self, name: str) -> bool:
        """A category of many levels may be an identifier that repeats, and was not declared."""
        column = self.train[name]
        return not (self.restricted and is_discrete(column) and column.nunique() > _MOST_LEVELS_NAMED)


def require_rows(rows: int, source: str) -> None:
    if rows < LEAST_ROWS:
        raise InputError(f"{source} has fewer than {LEAST_ROWS} rows, too few to compare.")


def as_one_table(cohort: Cohort) -> pd.DataFrame:
    """The inputs, and last the outcome as 0 or 1, under the name `label` unless an input has it."""
    name = "label"
    while name in map(str.lower, cohort.inputs.columns):
        name = f"outcome_{name}"
    return cohort.inputs.assign(**{name: cohort.labels.astype(int)})


def real_rows_of(train: Cohort, holdout: Cohort, secret: str | None, *, restricted: bool) -> RealRows:
    frame = as_one_table(train)
    label = frame.columns[-1]
    features = [feature for feature in train.features if frame[feature.name].nunique(dropna=False) > 1]
    if not features:
        raise InputError("Every feature is constant in the training rows.")
    kinds: dict[str, Kind] = {f.name: "category" if f.kind == "category" else "number" for f in features}
    table = table_of(frame, "The training set")
    schema = Schema.of(table, {**kinds, label: "outcome"})
    return RealRows(
        schema,
        schema.read(table),
        schema.read(table_of(as_one_table(holdout), "The holdout")),
        train.rows["patient"],
        holdout.rows["patient"],
        holdout.groups,
        tuple(replace(feature, levels=None) for feature in features),
        secret or label,
        restricted,
    )
