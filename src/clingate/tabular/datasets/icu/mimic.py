"""MIMIC-IV 2.2 and 3.x."""

from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError
from clingate.io.folders import Files, locate_tables
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.extract import Events, Extract, Selection, Task, measure, returned_in_time
from clingate.tabular.datasets.icu.sql import Engine, open_table

_EVENTS = (
    Events("chartevents", "stay_id", "charttime", pair=("itemid", "valuenum")),
    # Labs name no stay, and a quarter of them no admission either.
    Events("labevents", "subject_id", "charttime", pair=("itemid", "valuenum")),
)


def locate(path: Path) -> Files:
    """Find the tables of stays, patients and admissions, and those of measurements that are there."""
    required = ("icu/icustays", "hosp/patients", "hosp/admissions")
    return locate_tables(path, "MIMIC-IV", required, ("icu/chartevents", "hosp/labevents"))


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract each adult's first stay for mortality, or every stay left alive for readmission."""
    stays = _stays(engine, files)
    if task == "readmission":
        stays["readmitted"] = returned_in_time(stays, "hadm_id", stays["start"])
    selection = Selection(stays, str(files["icustays"][0]))
    selection.keep_adults()
    if task == "mortality":
        in_order = selection.stays.sort_values(["start", "stay_id"])
        selection.keep(~in_order["subject_id"].duplicated().sort_index(), "not the patient's first ICU stay")
        selection.keep_full_days()
        selection.keep(selection.stays["hospital_death"].notna(), "hospital outcome unknown")
    else:
        selection.keep(selection.stays["length"].notna(), "time of leaving the ICU unknown")
        selection.keep(~selection.stays["icu_death"], "died in the ICU")
    return selection.with_measurements(measure(engine, "mimic-iv", files, _EVENTS, selection.stays))


def _stays(engine: Engine, files: Files) -> pd.DataFrame:
    icustays, patients, admissions = (
        open_table(engine, files[name]) for name in ("icustays", "patients", "admissions")
    )
    stays = icustays.read(
        {
            "stay_id": "id",
            "subject_id": "id",
            "hadm_id": "id",
            "first_careunit": "text",
            "intime": "time",
            "outtime": "time",
        },
        key="stay_id",
    )
    if stays["intime"].isna().any():
        raise InputError(f"{icustays.label}: the column 'intime' has a blank. Every stay needs one.")
    people = patients.read(
        {"subject_id": "id", "gender": "text", "anchor_age": "number", "anchor_year": "integer"},
        key="subject_id",
    )
    visits = admissions.read(
        {"hadm_id": "id", "deathtime": "time", "race": "text", "hospital_expire_flag": "number"},
        key="hadm_id",
    )
    for table, rows, key in ((patients, people, "subject_id"), (admissions, visits, "hadm_id")):
        if not stays[key].isin(rows[key]).all():
            raise InputError(
                f"{table.label} lacks a '{key}' that icustays has. It is cut short or of another version."
            )
        stays = stays.merge(rows, on=key)
    # The anchor age is the patient's age in the anchor year, not at this stay.
    years_on = pd.to_datetime(stays["intime"].astype("int64"), unit="s").dt.year - stays["anchor_year"]
    return stays.assign(
        patient_id=stays["subject_id"],
        site=stays["first_careunit"].fillna("unknown"),
        age=stays["anchor_age"] + years_on,
        sex=concepts.sex(stays["gender"], patients.label),
        race=concepts.race(stays["race"]),
        start=stays["intime"],
        length=stays["outtime"] - stays["intime"],
        hospital_death=concepts.zero_or_one(stays["hospital_expire_flag"], admissions.label),
        icu_death=stays["deathtime"] <= stays["outtime"],
    )
