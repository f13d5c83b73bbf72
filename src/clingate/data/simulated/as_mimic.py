"""MIMIC-IV's layout: anchor ages, Fahrenheit, labs that name no stay, outcomes on the admission."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.data.simulated.population import Block
from clingate.data.simulated.recording import admitted, after, of_stay, recorded

_RACES = {
    "white": "WHITE",
    "black": "BLACK/AFRICAN AMERICAN",
    "hispanic": "HISPANIC OR LATINO",
    "asian": "ASIAN - CHINESE",
    "other": "OTHER",
    "unknown": "UNABLE TO OBTAIN",
}
_UNITS = np.array(
    [
        "Medical Intensive Care Unit (MICU)",
        "Coronary Care Unit (CCU)",
        "Surgical Intensive Care Unit (SICU)",
        "Cardiac Vascular Intensive Care Unit (CVICU)",
    ]
)


def tables(block: Block, number: int) -> dict[str, pd.DataFrame]:
    stays = block.stays
    admittime = admitted(stays, 2150)
    intime, dischtime = after(admittime, stays["began"]), after(admittime, stays["admission_minutes"])
    unit = _UNITS[stays["surgical"] * 2 + (stays["patient"] % 3 == 0)]
    icustays = pd.DataFrame(
        {
            "subject_id": 10_000_000 + stays["patient"],
            "hadm_id": 20_000_000 + stays["admission"],
            "stay_id": 30_000_000 + stays["stay"],
            "first_careunit": unit,
            "last_careunit": unit,
            "intime": intime,
            "outtime": after(intime, stays["minutes"]),
            "los": stays["minutes"] / 1440,
        }
    )
    years_since_anchor = stays["patient"] % 4 + stays["years_on"]
    anchor_age = stays["age"] - years_since_anchor
    patients = icustays[["subject_id"]].assign(
        gender=np.where(stays["female"], "F", "M"),
        anchor_age=anchor_age.where(anchor_age <= 89, 91),
        anchor_year=admittime.dt.year - years_since_anchor,
    )
    admissions = icustays[["subject_id", "hadm_id"]].assign(
        admittime=admittime,
        dischtime=dischtime,
        deathtime=dischtime.where(stays["hospital_death"]),
        race=stays["race"].map(_RACES),
        hospital_expire_flag=stays["hospital_death"].astype(int),
    )
    rows = recorded(block, "mimic-iv")

    def events(table: str, *ids: str) -> pd.DataFrame:
        return pd.DataFrame(
            {name: of_stay(icustays[name], rows[table]) for name in ids}
            | {
                "charttime": after(of_stay(intime, rows[table]), rows[table]["minute"]),
                "itemid": rows[table]["item"],
                "valuenum": rows[table]["value"],
            }
        )

    labs = events("labevents", "subject_id", "hadm_id")
    labs["hadm_id"] = labs["hadm_id"].astype("Int64").where(np.arange(len(labs)) % 4 > 0)
    return {
        "hosp/patients.csv.gz": patients.drop_duplicates("subject_id"),
        "hosp/admissions.csv.gz": admissions.drop_duplicates("hadm_id"),
        "hosp/labevents.csv.gz": labs,
        "icu/icustays.csv.gz": icustays,
        "icu/chartevents.csv.gz": events("chartevents", "subject_id", "hadm_id", "stay_id"),
    }
