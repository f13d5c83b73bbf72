"""Make a labelled Cohort of an extract and one of its outcomes."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from clingate.core.errors import InputError
from clingate.data.cohort import Cohort, Feature
from clingate.data.icu import coding, diabetes
from clingate.data.icu.concepts import concepts
from clingate.data.icu.extract import Extract, Task


@dataclass(frozen=True)
class Outcome:
    words: str
    column: str
    task: Task


HOSPITAL_DEATH = Outcome("hospital death", "hospital_death", "mortality")
ICU_DEATH = Outcome("ICU death", "icu_death", "mortality")
ICU_READMISSION = Outcome("ICU readmission within 72 hours", "readmitted", "readmission")
HOSPITAL_READMISSION = Outcome("hospital readmission within 30 days", "readmitted", "readmission")


def to_cohort(extract: Extract, outcome: Outcome) -> Cohort:
    table, flow, implausible = extract.table, extract.flow, extract.implausible
    unknown = table[outcome.column].isna()
    if unknown.all():
        raise InputError(f"The source does not record {outcome.words}.")
    if unknown.any():
        table = table[~unknown].reset_index(drop=True)
        if implausible is not None:
            implausible = implausible[~unknown].reset_index(drop=True)
        flow = flow.without(f"{outcome.words} unknown", int(unknown.sum()))
    features = _features(extract)
    rows = {
        "id": _text(table["stay_id"]),
        "patient": _text(table["patient_id"]),
        "label": table[outcome.column].astype("int8"),
    }
    groups = {"sex": _text(table["sex"]), "age_band": _text(coding.age_band(table["age"]))}
    for columns, name in ((rows, "site"), (groups, "race")):
        if table[name].notna().any():
            columns[name] = _text(table[name])
    # Every reader's numbers are floats already, so they are taken as one block.
    inputs = table[[feature.name for feature in features]].assign(
        **{feature.name: _text(table[feature.name]) for feature in features if feature.levels}
    )
    return Cohort(
        outcome.words,
        features,
        pd.DataFrame(rows),
        inputs,
        pd.DataFrame(groups),
        flow,
        extract.notes,
        implausible,
    )


def _features(extract: Extract) -> tuple[Feature, ...]:
    measured = (
        Feature(column, concept.kind, concept.usual, concept.log, concept=concept.name)
        for concept in concepts().values()
        if concept.name in extract.supplied
        for column in concept.columns
    )
    return (
        Feature("age", "number", (18.0, 95.0)),
        Feature("sex", "category", levels=coding.SEXES),
        *measured,
        *(feature for feature in diabetes.FEATURES if feature.name in extract.table),
    )


def _text(column: pd.Series) -> pd.Series:
    """Python strings and None, which behave alike in pandas 2 and 3."""
    return column.astype("string").astype(object).where(column.notna(), None)
