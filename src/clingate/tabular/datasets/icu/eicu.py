"""The eICU Collaborative Research Database."""

from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError
from clingate.io.folders import Files, locate_tables
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.extract import Events, Extract, Selection, Task, measure, returned_in_time
from clingate.tabular.datasets.icu.sql import Engine, Table, open_table

_MINUTE = 60
_STAY = "patientunitstayid"
_ADMISSION = "patienthealthsystemstayid"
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
    """Extract the first ICU stay of each adult's hospital admission."""
    selection = (select_for_mortality if task == "mortality" else _select_for_readmission)(engine, files)
    notes = [] if "hospital" in files else ["The table hospital is absent. Left empty: site."]
    return selection.with_measurements(measure(engine, "eicu", files, _EVENTS, selection.stays), *notes)


def select_for_mortality(engine: Engine, files: Files) -> Selection:
    """Select adults' first ICU stays of an admission that lasted a day and have a known outcome."""
    selection = Selection(_stays(engine, files), str(files["patient"][0]))
    selection.keep_adults()
    selection.keep(selection.stays["unitvisitnumber"] == 1, "not the admission's first ICU stay")
    selection.keep_full_days()
    selection.keep(selection.stays["hospital_death"].notna(), "hospital outcome unknown")
    return selection


def _select_for_readmission(engine: Engine, files: Files) -> Selection:
    selection = Selection(_stays(engine, files), str(files["patient"][0]))
    selection.keep_adults()
    step_down = selection.stays["unitstaytype"].astype("string").str.lower().isin(["stepdown/other"])
    selection.keep(~step_down, "in a step-down unit")
    stays = selection.stays
    # Each stay has a clock of its own, on which the hospital admission is at this offset.
    began = -stays["hospitaladmitoffset"] * _MINUTE
    stays["readmitted"] = returned_in_time(stays, _ADMISSION, began)
    in_order = stays.assign(began=began).sort_values(["began", "stay_id"])
    selection.keep(~in_order[_ADMISSION].duplicated().sort_index(), "not the admission's first ICU stay")
    selection.keep(selection.stays["icu_death"] == 0, "died in the ICU, or outcome unknown")
    return selection


def _stays(engine: Engine, files: Files) -> pd.DataFrame:
    patient = open_table(engine, files["patient"])
    stays = patient.read(
        {
            _STAY: "id",
            _ADMISSION: "id",
            "uniquepid": "text",
            "hospitalid": "id",
            "age": "text",
            "gender": "text",
            "ethnicity": "text",
            "unitvisitnumber": "integer",
            "unitstaytype": "text",
            "hospitaladmitoffset": "integer",
            "unitdischargeoffset": "integer",
            "unitdischargestatus": "text",
            "hospitaldischargestatus": "text",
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
    return stays.assign(
        stay_id=stays[_STAY],
        patient_id=stays["uniquepid"],
        age=_age(stays["age"], patient),
        sex=concepts.sex(stays["gender"], patient.label),
        race=concepts.race(stays["ethnicity"]),
        start=0.0,
        length=stays["unitdischargeoffset"] * _MINUTE,
        hospital_death=concepts.decode(stays["hospitaldischargestatus"], _DIED, patient.label),
        icu_death=concepts.decode(stays["unitdischargestatus"], _DIED, patient.label),
    )


def _age(written: pd.Series, patient: Table) -> pd.Series:
    text = written.astype("string").str.replace(r"^>\s*89$", "90", regex=True)
    years = pd.to_numeric(text, errors="coerce").astype(float)
    if (years.isna() & written.notna()).any():
        raise InputError(
            f"{patient.label}: the column 'age' has a value that is neither a number nor '> 89'."
        )
    return years
