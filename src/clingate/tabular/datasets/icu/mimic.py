"""MIMIC-IV 2.2 and 3.x."""

from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError
from clingate.io.folders import Files, locate_tables
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.episodes import Episodes
from clingate.tabular.datasets.icu.extract import Events, Extract, Task, measure
from clingate.tabular.datasets.icu.sql import Engine, Kind, open_table

_EVENTS = (
    Events("chartevents", "stay_id", "charttime", pair=("itemid", "valuenum")),
    # Labs name no stay, and a quarter of them no admission either.
    Events("labevents", "subject_id", "charttime", pair=("itemid", "valuenum")),
)
# icustays also lists the units Neuro Stepdown and Neuro Intermediate.
_STEP_DOWN = "step-?down|intermediate"


def locate(path: Path) -> Files:
    """Find the tables of stays, patients and admissions, and those of measurements that are there."""
    required = ("icu/icustays", "hosp/patients", "hosp/admissions")
    return locate_tables(path, "MIMIC-IV", required, ("icu/chartevents", "hosp/labevents"))


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract each adult's first episode for mortality, or every episode left alive for readmission."""
    episodes = Episodes(_stays(engine, files), str(files["icustays"][0]))
    if task == "mortality":
        episodes.keep_first("subject_id", "not the patient's first ICU stay")
        episodes.keep_for_mortality()
    else:
        episodes.label_readmissions()
        episodes.keep_for_readmission()
    measured = measure(engine, "mimic-iv", files, _EVENTS, episodes.unit_stays())
    return episodes.with_measurements(measured, *episodes.outcome_notes())


def _stays(engine: Engine, files: Files) -> pd.DataFrame:
    icustays, patients, admissions = (
        open_table(engine, files[name]) for name in ("icustays", "patients", "admissions")
    )
    units = ["first_careunit", *({"last_careunit"} & set(icustays.columns))]
    kinds: dict[str, Kind] = {
        "stay_id": "id",
        "subject_id": "id",
        "hadm_id": "id",
        "intime": "time",
        "outtime": "time",
    }
    stays = icustays.read(kinds | dict.fromkeys(units, "text"), key="stay_id")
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
    hospital_death = concepts.zero_or_one(stays["hospital_expire_flag"], admissions.label)
    dated = stays[["deathtime", "outtime"]].notna().all(axis=1)
    step_down = [
        stays[unit].astype("string").str.contains(_STEP_DOWN, case=False, na=False) for unit in units
    ]
    return stays.assign(
        admission=stays["hadm_id"],
        step_down=pd.concat(step_down, axis=1).astype(bool).all(axis=1),
        began=stays["intime"],
        died=stays["deathtime"],
        patient_id=stays["subject_id"],
        site=stays["first_careunit"].fillna("unknown"),
        age=stays["anchor_age"] + years_on,
        sex=concepts.sex(stays["gender"], patients.label),
        race=concepts.race(stays["race"]),
        start=stays["intime"],
        length=stays["outtime"] - stays["intime"],
        hospital_death=hospital_death,
        icu_death=(stays["deathtime"] <= stays["outtime"]).astype(float).where(dated | (hospital_death == 0)),
    )
