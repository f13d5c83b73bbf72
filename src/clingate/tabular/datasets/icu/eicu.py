"""The eICU Collaborative Research Database."""

from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError
from clingate.io.folders import Files, locate_tables
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.episodes import Episodes
from clingate.tabular.datasets.icu.extract import Events, Extract, Task, measure
from clingate.tabular.datasets.icu.sql import Engine, Kind, Table, open_table

_MINUTE = 60
_STAY = "patientunitstayid"
_ADMISSION = "patienthealthsystemstayid"
_DISCHARGE = "hospitaldischargeoffset"
_EVENTS = (
    Events("lab", _STAY, "labresultoffset", _MINUTE, ("labname", "labresult")),
    Events("vitalPeriodic", _STAY, "observationoffset", _MINUTE),
    Events("vitalAperiodic", _STAY, "observationoffset", _MINUTE),
    Events(
        "nurseCharting",
        _STAY,
        "nursingchartoffset",
        _MINUTE,
        ("nursingchartcelltypevalname", "nursingchartvalue"),
        free_text=True,
    ),
)
_DIED = {"alive": 0, "expired": 1}


def locate(path: Path) -> Files:
    """Find the table of stays, and whichever of the others are there."""
    return locate_tables(path, "eICU", ["patient"], ["hospital", *(events.table for events in _EVENTS)])


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract the first ICU episode of each adult's hospital admission."""
    episodes = select(engine, files, task)
    notes = [] if "hospital" in files else ["The table hospital is absent. Left empty: site."]
    measured = measure(engine, "eicu", files, _EVENTS, episodes.unit_stays())
    return episodes.with_measurements(measured, *episodes.outcome_notes(), *notes)


def select(engine: Engine, files: Files, task: Task) -> Episodes:
    """Select each admission's first episode, if it suits the task.

    `unitvisitnumber` cannot say which is first, as it also counts stays that the database leaves out.
    """
    episodes = Episodes(_stays(engine, files), str(files["patient"][0]))
    if task == "readmission":
        episodes.label_readmissions()
    episodes.keep_first("admission", "not the admission's first ICU stay")
    if task == "mortality":
        episodes.keep_for_mortality()
    else:
        episodes.keep_for_readmission()
    return episodes


def _stays(engine: Engine, files: Files) -> pd.DataFrame:
    patient = open_table(engine, files["patient"])
    optional: dict[str, Kind] = {_DISCHARGE: "integer"} if _DISCHARGE in patient.columns else {}
    stays = patient.read(
        {
            _STAY: "id",
            _ADMISSION: "id",
            "uniquepid": "text",
            "hospitalid": "id",
            "age": "text",
            "gender": "text",
            "ethnicity": "text",
            "unitstaytype": "text",
            "hospitaladmitoffset": "integer",
            "unitdischargeoffset": "integer",
            "unitdischargestatus": "text",
            "hospitaldischargestatus": "text",
            **optional,
        },
        key=_STAY,
    )
    if stays["uniquepid"].isna().any():
        raise InputError(f"{patient.label}: the column 'uniquepid' has a blank. Every stay needs one.")
    if "hospital" in files:
        hospitals = open_table(engine, files["hospital"]).read(
            {"hospitalid": "id", "region": "text"}, key="hospitalid"
        )
        regions = hospitals.set_index("hospitalid")["region"]
        stays["site"] = stays["hospitalid"].map(regions).astype("string").fillna("unknown")
    # Each stay has a clock of its own, on which the hospital admission is at this offset.
    began = -stays["hospitaladmitoffset"] * _MINUTE
    began = began.where(stays[_ADMISSION].duplicated(keep=False), 0)
    hospital_death = concepts.decode(stays["hospitaldischargestatus"], _DIED, patient.label).astype(float)
    discharged = began + stays.get(_DISCHARGE, float("nan")) * _MINUTE
    return stays.assign(
        admission=stays[_ADMISSION],
        step_down=stays["unitstaytype"].astype("string").str.lower().isin(["stepdown/other"]),
        began=began,
        died=discharged.where(hospital_death == 1),
        stay_id=stays[_STAY],
        patient_id=stays["uniquepid"],
        age=_age(stays["age"], patient),
        sex=concepts.sex(stays["gender"], patient.label),
        race=concepts.race(stays["ethnicity"]),
        start=0.0,
        length=stays["unitdischargeoffset"] * _MINUTE,
        hospital_death=hospital_death,
        icu_death=concepts.decode(stays["unitdischargestatus"], _DIED, patient.label).astype(float),
    )


def _age(written: pd.Series, patient: Table) -> pd.Series:
    text = written.astype("string").str.replace(r"^>\s*89$", "90", regex=True)
    years = pd.to_numeric(text, errors="coerce").astype(float)
    if (years.isna() & written.notna()).any():
        raise InputError(
            f"{patient.label}: the column 'age' has a value that is neither a number nor '> 89'."
        )
    return years
