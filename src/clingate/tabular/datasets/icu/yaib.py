"""YAIB's hourly cohort files: sta, dyn and outc."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clingate.core.errors import InputError
from clingate.io.folders import Files, locate_tables
from clingate.tabular.datasets.icu import concepts, eicu
from clingate.tabular.datasets.icu.extract import DAY, HOUR, Events, Extract, Selection, Task, measure
from clingate.tabular.datasets.icu.sql import Engine, open_table

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_BINNED = "Values are binned by hour, so minima and maxima are milder than in the native tables."


def locate(path: Path) -> Files:
    """Find the static, dynamic and outcome tables."""
    return locate_tables(path, "a YAIB cohort", ("sta", "dyn", "outc"))


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract the adults whose ICU outcome is known."""
    static, outcomes = open_table(engine, files["sta"]), open_table(engine, files["outc"])
    if "time" in outcomes.columns:
        raise InputError(
            f"{outcomes.label} has a label for every hour, so it is not a mortality cohort. "
            "Name a folder under mortality24."
        )
    stays = static.read({"stay_id": "id", "age": "number", "sex": "text"}, key="stay_id")
    labels = outcomes.read({"stay_id": "id", "label": "number"}, key="stay_id").set_index("stay_id")["label"]
    stays = stays.assign(
        patient_id=stays["stay_id"],
        sex=concepts.sex(stays["sex"], static.label),
        start=0.0,
        length=DAY,
        icu_death=stays["stay_id"].map(concepts.zero_or_one(labels, outcomes.label)),
    )
    selection = Selection(stays, static.label)
    selection.keep_adults()
    selection.keep(selection.stays["icu_death"].notna(), "ICU outcome unknown")
    unlinked = "YAIB's files name no patient, so repeat stays cannot be kept together."
    return _with_hourly_values(engine, files, selection, selection.stays, unlinked)


def read_with_eicu_outcomes(engine: Engine, files: Files, task: Task) -> Extract:
    """eICU's own mortality cohort, with the measurements of YAIB's copy of the same stays."""
    episodes = eicu.select(engine, files, "mortality")
    hourly = open_table(engine, files["sta"]).read({"stay_id": "id"})["stay_id"]
    stays = episodes.unit_stays()
    covered = stays.loc[stays["stay_id"].isin(hourly), "episode"]
    episodes.keep(episodes.stays["stay_id"].isin(covered), "not in the hourly files")
    return _with_hourly_values(engine, files, episodes, episodes.unit_stays(), *episodes.outcome_notes())


def _with_hourly_values(
    engine: Engine, files: Files, selection: Selection, stays: pd.DataFrame, *notes: str
) -> Extract:
    open_table(engine, files["dyn"]).raw("time")
    events = Events("dyn", "stay_id", "time", _tick(files["dyn"][0]))
    measured = measure(engine, "yaib", files, [events], stays)
    return selection.with_measurements(measured, _BINNED, *notes)


def _tick(path: Path) -> float:
    """Seconds in one unit of `time`. DuckDB sees a Parquet duration as a bare integer; numbers are hours."""
    if path.suffix.lower() == ".parquet":
        for field in pq.read_schema(path):
            if field.name.lower() == "time" and pa.types.is_duration(field.type):
                return _SECONDS[field.type.unit]
    return HOUR
