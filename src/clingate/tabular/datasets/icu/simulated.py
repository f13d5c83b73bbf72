"""Simulated stand-ins for eICU, HiRID and MIMIC-IV, written in their native layouts."""

from __future__ import annotations

import gzip
import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from filelock import FileLock

from clingate.core.errors import InputError, suggest
from clingate.core.files import private_folder, store_folder, write_text
from clingate.store.code_identity import own_source_digest
from clingate.tabular.datasets.icu import population
from clingate.tabular.datasets.icu.concepts import items_of
from clingate.tabular.datasets.icu.population import ACADEMIC_CENTRE, SIGNS, Block, Site, UnitError, simulate

# Enough that a value converted to a native unit and back is unchanged at the readers' precision.
_DECIMALS = 7
# One stay in five is charted under a concept's other codes.
_MAIN_CODE_CYCLE = 5

_EICU_RACES = {
    "white": "Caucasian",
    "black": "African American",
    "hispanic": "Hispanic",
    "asian": "Asian",
    "other": "Other/Unknown",
}
# One for each hospital.
_REGIONS = ["Midwest"] * 7 + ["South"] * 6 + ["West"] * 4 + ["Northeast"] * 2 + [None]

_MIMIC_RACES = {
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


@dataclass(frozen=True)
class Twin:
    """The simulated stand-in for a credentialed database."""

    database: str
    site: Site
    # Set so that about 6,000 stays pass the database's own exclusions.
    patients: int
    seed: int
    unit_error: UnitError | None = None


_EICU = Twin("eicu", population.COMMUNITY_HOSPITALS, 7000, seed=2)
TWINS = {
    "simulated-mimic-iv": Twin("mimic-iv", ACADEMIC_CENTRE, 7300, seed=1),
    "simulated-eicu": _EICU,
    "simulated-eicu-unit-error": replace(_EICU, unit_error=population.SI_LABS),
    "simulated-hirid": Twin("hirid", population.SWISS_UNIVERSITY_HOSPITAL, 6200, seed=3),
}


def twin_folder(name: str) -> Path:
    """The twin's folder in the store, written unless it is whole and made by this version of the code."""
    twin = TWINS[name]
    parent = private_folder(store_folder() / "simulated")
    folder, manifest = parent / name, parent / f"{name}.json"
    with FileLock(parent / f"{name}.lock", mode=0o600):
        if not (manifest.is_file() and manifest.read_bytes() == _inventory(folder).encode()):
            manifest.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            write_database(
                twin.database,
                private_folder(folder),
                patients=twin.patients,
                seed=twin.seed,
                site=twin.site,
                unit_error=twin.unit_error,
            )
            # Last, so that an interrupted writing is begun again.
            write_text(manifest, _inventory(folder), private=True)
    return folder


def _inventory(folder: Path) -> str:
    code = own_source_digest("tabular/datasets/icu")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return json.dumps([code, [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]])


def write_database(
    layout: str,
    folder: Path,
    *,
    patients: int,
    seed: int = 0,
    site: Site = ACADEMIC_CENTRE,
    unit_error: UnitError | None = None,
) -> None:
    """Write a simulated population to a folder, in a database's native layout.

    The same site, size and seed give the same patients in every layout.
    """
    if layout not in _LAYOUTS:
        raise InputError(f"There is no layout '{layout}'. {suggest(layout, _LAYOUTS)}")
    for name in unit_error or {}:
        if name not in SIGNS:
            raise InputError(f"The simulator has no concept '{name}'. {suggest(name, SIGNS)}")
    begun: set[str] = set()
    for number, block in enumerate(simulate(site, patients, seed)):
        for name, frame in _LAYOUTS[layout](_in_wrong_units(block, unit_error or {}), number).items():
            _write(frame, folder / name, append=name in begun)
            begun.add(name)


def _in_wrong_units(block: Block, unit_error: UnitError) -> Block:
    value = block.measurements["value"]
    for name, (scale, shift) in unit_error.items():
        value = value.mask(block.measurements["concept"] == name, value * scale + shift)
    return replace(block, measurements=block.measurements.assign(value=value))


def _write(frame: pd.DataFrame, path: Path, *, append: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=not append))
    content = text.getvalue().to_pybytes()
    with path.open("ab" if append else "wb") as stream:
        stream.write(gzip.compress(content, compresslevel=1, mtime=0) if path.suffix == ".gz" else content)


def _eicu_tables(block: Block, number: int) -> dict[str, pd.DataFrame]:
    """eICU's layout: minutes from admission, ages as text, wide vitals, many hospitals, blank outcomes."""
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
            "ethnicity": stays["race"].map(_EICU_RACES),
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
    rows = _recorded(block, "eicu")

    def long(table: str, *names: str) -> pd.DataFrame:
        columns = (rows[table][column] for column in ("minute", "item", "value"))
        return pd.DataFrame(
            {"patientunitstayid": _of_stay(stay_id, rows[table])} | dict(zip(names, columns, strict=True))
        )

    def wide(table: str) -> pd.DataFrame:
        vitals = long(table, "observationoffset", "item", "value")
        keys = [item.key for item in items_of("eicu") if item.table == table]
        moment = ["patientunitstayid", "observationoffset"]
        return vitals.pivot(index=moment, columns="item", values="value").reindex(columns=keys).reset_index()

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


def _hirid_tables(block: Block, number: int, form: str = "parquet") -> dict[str, pd.DataFrame]:
    """HiRID's layout: SI units, numbered parts, ages in steps of five, no discharge time or patient link."""
    stays = block.stays
    general = pd.DataFrame(
        {
            "patientid": 1 + stays["stay"],
            "admissiontime": _after(_admitted(stays, 2110), stays["began"]),
            "sex": np.where(stays["female"], "F", "M"),
            "age": (stays["age"] // 5 * 5).clip(upper=90),
            "discharge_status": np.where(stays["icu_death"], "dead", "alive"),
        }
    )
    rows = _recorded(block, "hirid")["observations"]
    observations = pd.DataFrame(
        {
            "datetime": _after(_of_stay(general["admissiontime"], rows), rows["minute"]),
            "patientid": _of_stay(general["patientid"], rows),
            "value": rows["value"],
            "variableid": rows["item"],
        }
    )
    folder = "raw_stage/observation_tables"
    return {
        "reference_data/general_table.csv": general,
        f"{folder}/observation_tables_index.csv": general[["patientid"]].assign(part=number),
        f"{folder}/{form}/part-{number}.{form}": observations,
    }


def _mimic_tables(block: Block, number: int) -> dict[str, pd.DataFrame]:
    """MIMIC-IV's layout: anchor ages, Fahrenheit, labs that name no stay, outcomes on the admission."""
    stays = block.stays
    admittime = _admitted(stays, 2150)
    intime, dischtime = _after(admittime, stays["began"]), _after(admittime, stays["admission_minutes"])
    unit = _UNITS[stays["surgical"] * 2 + (stays["patient"] % 3 == 0)]
    icustays = pd.DataFrame(
        {
            "subject_id": 10_000_000 + stays["patient"],
            "hadm_id": 20_000_000 + stays["admission"],
            "stay_id": 30_000_000 + stays["stay"],
            "first_careunit": unit,
            "last_careunit": unit,
            "intime": intime,
            "outtime": _after(intime, stays["minutes"]),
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
        race=stays["race"].map(_MIMIC_RACES),
        hospital_expire_flag=stays["hospital_death"].astype(int),
    )
    rows = _recorded(block, "mimic-iv")

    def events(table: str, *ids: str) -> pd.DataFrame:
        return pd.DataFrame(
            {name: _of_stay(icustays[name], rows[table]) for name in ids}
            | {
                "charttime": _after(_of_stay(intime, rows[table]), rows[table]["minute"]),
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


_LAYOUTS: Mapping[str, Callable[[Block, int], dict[str, pd.DataFrame]]] = {
    "mimic-iv": _mimic_tables,
    "eicu": _eicu_tables,
    "hirid": _hirid_tables,
    "hirid-csv": partial(_hirid_tables, form="csv"),
}


def _recorded(block: Block, database: str) -> dict[str, pd.DataFrame]:
    """For each native table, rows of `stay` (a position in the block), `minute`, `item` and `value`."""
    items = items_of(database)
    tables: dict[str, list[pd.DataFrame]] = {item.table: [] for item in items}
    for concept, rows in block.measurements.groupby("concept", observed=True):
        options = [item for item in items if item.concept == concept]
        turn, place = np.divmod(rows["stay"].to_numpy(), _MAIN_CODE_CYCLE)
        choice = np.where(place == 0, turn % len(options), 0)
        for position, item in enumerate(options):
            chosen = rows[choice == position]
            value = (chosen["value"] / item.scale - item.shift).round(_DECIMALS)
            tables[item.table].append(chosen[["stay", "minute"]].assign(item=item.key, value=value))
    return {table: pd.concat(parts).sort_index().reset_index(drop=True) for table, parts in tables.items()}


def _of_stay(column: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """A column of the stays, repeated for each row of measurements."""
    return column.iloc[rows["stay"].to_numpy()].reset_index(drop=True)


def _after(start: pd.Series, minutes: pd.Series) -> pd.Series:
    return start + minutes.to_numpy(dtype="int64").astype("timedelta64[m]")


def _admitted(stays: pd.DataFrame, first_year: int) -> pd.Series:
    """When each stay's hospital admission began. Years differ by patient, as in a de-identified export."""
    years = first_year + stays["patient"] % 8 + stays["years_on"]
    new_year = (years.to_numpy() - 1970).astype("datetime64[Y]").astype("datetime64[s]")
    return _after(pd.Series(new_year), stays["day_of_year"] * 1440)
