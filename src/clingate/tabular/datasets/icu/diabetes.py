"""Diabetes 130-US Hospitals: readmission to hospital within 30 days."""

from pathlib import Path

from clingate.io.folders import Files, locate_tables
from clingate.tabular.cohort import Feature
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.extract import Extract, Selection, Task
from clingate.tabular.datasets.icu.sql import Engine, Kind, open_table

_DOSE_CHANGES = ("No", "Down", "Steady", "Up")
FEATURES = (
    Feature("time_in_hospital", "number", (1, 14)),
    Feature("num_lab_procedures", "number", (1, 100)),
    Feature("num_procedures", "number", (0, 6)),
    Feature("num_medications", "number", (1, 50)),
    Feature("number_outpatient", "number", (0, 5)),
    Feature("number_emergency", "number", (0, 5)),
    Feature("number_inpatient", "number", (0, 5)),
    Feature("number_diagnoses", "number", (1, 9)),
    # `None` is a level: the test was not done.
    Feature("max_glu_serum", "category", levels=("None", "Norm", ">200", ">300")),
    Feature("A1Cresult", "category", levels=("None", "Norm", ">7", ">8")),
    Feature("insulin", "category", levels=_DOSE_CHANGES),
    Feature("metformin", "category", levels=_DOSE_CHANGES),
    Feature("change", "category", levels=("No", "Ch")),
    Feature("diabetesMed", "category", levels=("No", "Yes")),
    Feature("admission_type_id", "category", levels=tuple(str(code) for code in range(1, 9))),
    Feature("discharge_disposition_id", "category", levels=tuple(str(code) for code in range(1, 31))),
)
_DIED_OR_HOSPICE = ("11", "13", "14", "19", "20", "21")
_ADMISSION_SOURCES = {
    1: "physician referral",
    2: "clinic referral",
    4: "transfer from a hospital",
    5: "transfer from a nursing facility",
    6: "transfer from another facility",
    7: "emergency room",
    17: "not recorded",
}
_MID_DECADE = {f"[{start}-{start + 10})": start + 5 for start in range(0, 100, 10)}


def locate(path: Path) -> Files:
    """Find the table of encounters."""
    return locate_tables(path, "Diabetes 130", ["diabetic_data"])


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract each patient's first encounter that did not end in death or a hospice."""
    table = open_table(engine, files["diabetic_data"])
    kinds: dict[str, Kind] = {"encounter_id": "id", "patient_nbr": "id", "admission_source_id": "integer"}
    kinds |= dict.fromkeys(("age", "gender", "race", "readmitted"), "text")
    kinds |= {feature.name: "text" if feature.levels else "number" for feature in FEATURES}
    stays = table.read(kinds, key="encounter_id")
    for feature in FEATURES:
        if feature.levels:
            levels = {level.lower(): level for level in feature.levels}
            stays[feature.name] = concepts.decode(stays[feature.name], levels, table.label).astype("string")
    stays = stays.assign(
        stay_id=stays["encounter_id"],
        patient_id=stays["patient_nbr"],
        site=stays["admission_source_id"].map(_ADMISSION_SOURCES).astype("string").fillna("other"),
        age=concepts.decode(stays["age"], _MID_DECADE, table.label),
        sex=concepts.sex(stays["gender"], table.label),
        race=concepts.race(stays["race"]),
        readmitted=concepts.decode(stays["readmitted"], {"<30": 1, ">30": 0, "no": 0}, table.label),
    )
    selection = Selection(stays, table.label)
    died_or_hospice = selection.stays["discharge_disposition_id"].isin(_DIED_OR_HOSPICE)
    selection.keep(~died_or_hospice, "died or went to a hospice")
    selection.keep(selection.stays[["sex", "readmitted"]].notna().all(axis=1), "sex or outcome unknown")
    selection.keep(~selection.stays["patient_id"].duplicated(), "not the patient's first encounter")
    note = "Age is the middle of a decade, so the age bands in fact begin at 40, 60 and 80."
    return selection.finish(selection.stays[[feature.name for feature in FEATURES]], (), (note,))
