"""eICU's layout: minutes from admission, ages as text, wide vitals, many hospitals, blank outcomes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.data.icu.concepts import items_of
from clingate.data.simulated.population import Block
from clingate.data.simulated.recording import of_stay, recorded

_RACES = {
    "white": "Caucasian",
    "black": "African American",
    "hispanic": "Hispanic",
    "asian": "Asian",
    "other": "Other/Unknown",
}
# One for each hospital.
_REGIONS = ["Midwest"] * 7 + ["South"] * 6 + ["West"] * 4 + ["Northeast"] * 2 + [None]


def tables(block: Block, number: int) -> dict[str, pd.DataFrame]:
    stays = block.stays
    stay_id = 100_000_000 + stays["stay"]
    hospital = stays["patient"] % len(_REGIONS)

    def status(died: pd.Series) -> pd.Series:
        return died.map({True: "Expired", False: "Alive"})

    patient = pd.DataFrame(
        {
            "patientunitstayid": stay_id,
            "patienthealthsystemstayid": 200_000_000 + stays["admission"],
            "gender": np.where(stays["female"], "Female", "Male"),
            "age": stays["age"].astype(str).where(stays["age"] <= 89, "> 89"),
            "ethnicity": stays["race"].map(_RACES),
            "hospitalid": hospital,
            "hospitaladmitoffset": -stays["began"],
            "hospitaldischargeoffset": stays["admission_minutes"] - stays["began"],
            "hospitaldischargestatus": status(stays["hospital_death"]).where(stays["patient"] % 100 != 99),
            "unitvisitnumber": stays["visit"],
            "unitstaytype": np.where(stays["visit"] == 1, "admit", "readmit"),
            "unitdischargeoffset": stays["minutes"],
            "unitdischargestatus": status(stays["icu_death"]),
            "uniquepid": hospital.astype(str).str.zfill(3) + "-" + stays["patient"].astype(str),
        }
    )
    rows = recorded(block, "eicu")

    def long(table: str, *names: str) -> pd.DataFrame:
        columns = (rows[table][column] for column in ("minute", "item", "value"))
        return pd.DataFrame(
            {"patientunitstayid": of_stay(stay_id, rows[table])} | dict(zip(names, columns, strict=True))
        )

    def wide(table: str) -> pd.DataFrame:
        vitals = long(table, "observationoffset", "item", "value")
        spread = vitals.pivot(
            index=["patientunitstayid", "observationoffset"], columns="item", values="value"
        )
        return spread.reindex(
            columns=[item.key for item in items_of("eicu") if item.table == table]
        ).reset_index()

    written = {
        "patient.csv.gz": patient,
        "lab.csv.gz": long("lab", "labresultoffset", "labname", "labresult"),
        "nurseCharting.csv.gz": long(
            "nurseCharting", "nursingchartoffset", "nursingchartcelltypevalname", "nursingchartvalue"
        ),
        "vitalPeriodic.csv.gz": wide("vitalPeriodic"),
        "vitalAperiodic.csv.gz": wide("vitalAperiodic"),
    }
    if number == 0:
        written["hospital.csv.gz"] = pd.DataFrame({"hospitalid": range(len(_REGIONS)), "region": _REGIONS})
    return written
