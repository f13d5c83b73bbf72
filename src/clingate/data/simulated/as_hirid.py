"""HiRID's layout: SI units, numbered parts, ages in steps of five, no discharge time, no patient link."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.data.simulated.population import Block
from clingate.data.simulated.recording import admitted, after, of_stay, recorded


def tables(block: Block, number: int, form: str = "parquet") -> dict[str, pd.DataFrame]:
    stays = block.stays
    general = pd.DataFrame(
        {
            "patientid": 1 + stays["stay"],
            "admissiontime": after(admitted(stays, 2110), stays["began"]),
            "sex": np.where(stays["female"], "F", "M"),
            "age": (stays["age"] // 5 * 5).clip(upper=90),
            "discharge_status": np.where(stays["icu_death"], "dead", "alive"),
        }
    )
    rows = recorded(block, "hirid")["observations"]
    observations = pd.DataFrame(
        {
            "datetime": after(of_stay(general["admissiontime"], rows), rows["minute"]),
            "patientid": of_stay(general["patientid"], rows),
            "value": rows["value"],
            "variableid": rows["item"],
        }
    )
    return {
        "reference_data/general_table.csv": general,
        "raw_stage/observation_tables/observation_tables_index.csv": general[["patientid"]].assign(
            part=number
        ),
        f"raw_stage/observation_tables/{form}/part-{number}.{form}": observations,
    }
