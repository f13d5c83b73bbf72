"""HiRID 1.1.1, from its raw stage in CSV or Parquet."""

from __future__ import annotations

import re
from pathlib import Path

from clingate.core.disclosure import SMALL_COUNT
from clingate.core.errors import InputError
from clingate.io.folders import Files, NotFoundError, entries, find_root, find_table
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.extract import Events, Extract, Measured, Selection, Task, summarise
from clingate.tabular.datasets.icu.sql import Engine, open_table

_EVENTS = Events("observations", "patientid", "datetime", pair=("variableid", "value"))
_REFERENCE_FOLDERS = ("reference_data", "reference_data/reference_data")
_OBSERVATION_FOLDERS = ("observation_tables", "raw_stage/observation_tables")
_PART = re.compile(r"part-(\d+)\.(parquet|csv|csv\.gz)")
_TOO_MANY_UNOBSERVED = 0.10
_UNPACK = "Unpack reference_data.tar.gz and raw_stage/observation_tables_parquet.tar.gz there, in full."


def locate(path: Path) -> Files:
    """Find the general table, the parts of the observations, and their index if it is there."""

    def is_root(folder: Path) -> bool:
        marks = (*_OBSERVATION_FOLDERS, "reference_data", "reference_data.tar.gz")
        return any((folder / mark).exists() for mark in marks) or bool(find_table(folder, "general_table"))

    root = find_root(path, "HiRID (general_table and observation_tables)", is_root)
    general = find_table(root, "general_table", _REFERENCE_FOLDERS)
    if general is None:
        raise NotFoundError(f"{root} lacks HiRID's table general_table. {_UNPACK}")
    for folder in _OBSERVATION_FOLDERS:
        for form in ("parquet", "csv"):
            if parts := _parts(root / folder / form):
                index = find_table(root / folder, "observation_tables_index")
                files = {"general_table": (general,), "observations": parts}
                return files | ({"index": (index,)} if index else {})
    raise NotFoundError(f"{root} lacks HiRID's table observation_tables. {_UNPACK}")


def _parts(folder: Path) -> tuple[Path, ...]:
    """The parts, which are numbered from 0. Of a part that is there twice, the compressed one is read."""
    parts = {int(match[1]): path for path in entries(folder) if (match := _PART.fullmatch(path.name))}
    for number in range(len(parts)):
        if number not in parts:
            raise InputError(f"{folder} lacks part-{number}. {_UNPACK}")
    return tuple(parts[number] for number in range(len(parts)))


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract the adults who were monitored for at least a day."""
    general = open_table(engine, files["general_table"])
    stays = general.read(
        {
            "patientid": "id",
            "admissiontime": "time",
            "sex": "text",
            "age": "number",
            "discharge_status": "text",
        },
        key="patientid",
    )
    died = concepts.decode(stays["discharge_status"], {"alive": 0, "dead": 1}, general.label)
    stays = stays.assign(
        stay_id=stays["patientid"],
        patient_id=stays["patientid"],
        sex=concepts.sex(stays["sex"], general.label),
        start=stays["admissiontime"],
        length=float("nan"),
        icu_death=died == 1,
    )
    folder = files["observations"][0].parent
    if "index" in files:
        last_part = open_table(engine, files["index"]).read({"part": "id"})["part"].max()
        if last_part >= len(files["observations"]):
            raise InputError(f"{folder} lacks part-{last_part}, which its index lists. {_UNPACK}")
    summary = summarise(open_table(engine, files["observations"]), "hirid", _EVENTS, stays, whole_stay=True)
    unobserved = ~stays["stay_id"].isin(summary["stay_id"])
    if unobserved.sum() > SMALL_COUNT and unobserved.mean() > _TOO_MANY_UNOBSERVED:
        raise InputError(f"{folder} has no observation for over a tenth of the admissions. {_UNPACK}")

    # No discharge time is recorded, so a stay ends when its monitoring does.
    monitored = summary[summary["concept"].isin(["heart_rate", "mean_bp"])]
    stays["length"] = stays["stay_id"].map(monitored.groupby("stay_id")["last"].max())
    selection = Selection(stays, general.label)
    selection.keep_adults()
    selection.keep_full_days()
    notes = ["HiRID gives each admission a new patient id, so repeat stays cannot be kept together."]
    if died.isna().any():
        notes.append("A blank discharge status counts as alive, as in the HiRID benchmark.")
    return selection.with_measurements(Measured.of_table("hirid", _EVENTS, summary), *notes)
