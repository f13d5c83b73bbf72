"""PhysioNet/CinC Challenge 2012: one small text file for each stay, in archives or unpacked."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from clingate.core.errors import InputError
from clingate.io.folders import Files, NotFoundError, entries, find_root, members
from clingate.tabular.datasets.icu import concepts
from clingate.tabular.datasets.icu.extract import DAY, Events, Extract, Measured, Selection, Task, summarise
from clingate.tabular.datasets.icu.sql import DAMAGED, Engine, Kind, Table, open_table

_SETS = ("a", "b", "c")
_RECORD_NAME = re.compile(r"(\d+)\.txt")
_EVENTS = Events("records", "stay_id", "minute", 60, ("parameter", "value"))
_UNITS = {1: "coronary care", 2: "cardiac surgery recovery", 3: "medical", 4: "surgical"}
_SEXES = {0: "female", 1: "male"}
_MISSING = -1


def locate(path: Path) -> Files:
    """Find the outcomes and the records of each set that is present."""

    def present(folder: Path) -> list[str]:
        names = {entry.name.partition(".")[0] for entry in entries(folder)}
        return [letter for letter in _SETS if names & {f"Outcomes-{letter}", f"set-{letter}"}]

    wanted = "Challenge 2012 (set-a and Outcomes-a.txt)"
    root = find_root(path, wanted, lambda folder: bool(present(folder)))
    files: dict[str, tuple[Path, ...]] = {}
    for letter in present(root):
        outcomes, name = root / f"Outcomes-{letter}.txt", f"set-{letter}"
        archives = [root / (name + suffix) for suffix in (".tar.gz", ".zip")]
        records = [archive for archive in archives if archive.is_file()][:1] or [
            entry for entry in entries(root / name) if _RECORD_NAME.fullmatch(entry.name)
        ]
        if not (records and outcomes.is_file()):
            raise NotFoundError(f"{root} lacks {outcomes.name if records else name + '.tar.gz'}.")
        files |= {outcomes.stem: (outcomes,), name: tuple(records)}
    return files


def read(engine: Engine, files: Files, task: Task) -> Extract:
    """Extract the adults whose hospital outcome is known."""
    letters = [letter for letter in _SETS if f"set-{letter}" in files]
    sets = [_read_set(engine, files[f"Outcomes-{letter}"], files[f"set-{letter}"]) for letter in letters]
    stays = pd.concat([outcomes for outcomes, _ in sets], ignore_index=True)
    label = str(files[f"Outcomes-{letters[0]}"][0].parent)
    if stays["stay_id"].duplicated().any():
        raise InputError(f"{label}: a RecordID is in more than one set.")
    engine.connection.register("lines", pa.concat_tables([lines for _, lines in sets]))
    relation = f"(SELECT *, hours * 60 + minutes AS minute FROM lines WHERE value <> {_MISSING})"
    columns = {name: name for name in ("stay_id", "minute", "parameter", "value")}
    records = Table(engine, label, [lambda: nullcontext(relation)], columns)
    described = records.query(
        """SELECT stay_id, max(value) FILTER (parameter = 'Age') AS age,
                   max(value) FILTER (parameter = 'Gender') AS sex,
                   max(value) FILTER (parameter = 'ICUType') AS site
            FROM source GROUP BY stay_id"""
    )
    stays = stays.merge(described, on="stay_id", how="left")
    stays = stays.assign(
        patient_id=stays["stay_id"],
        sex=stays["sex"].map(_SEXES),
        site=stays["site"].map(_UNITS).astype("string").fillna("unknown"),
        start=0.0,
        length=DAY,
    )
    selection = Selection(stays, label)
    selection.keep_adults()
    selection.drop_first_day_deaths(selection.stays["died"])
    selection.keep(selection.stays["hospital_death"].notna(), "hospital outcome unknown")
    summary = summarise(records, "challenge-2012", _EVENTS, selection.stays)
    note = f"Challenge 2012 (sets read: {', '.join(letters)}) holds only stays of 48 hours or more."
    return selection.with_measurements(Measured.of_table("challenge-2012", _EVENTS, summary), note)


def _read_set(
    engine: Engine, outcomes: Sequence[Path], parts: Sequence[Path]
) -> tuple[pd.DataFrame, pa.Table]:
    """One set's outcomes, and every line of its records."""
    table = open_table(engine, outcomes)
    optional: dict[str, Kind] = {"Survival": "number"} if "survival" in table.columns else {}
    rows = table.read({"RecordID": "id", "In-hospital_death": "number", **optional}, key="RecordID")
    died = concepts.zero_or_one(rows["In-hospital_death"], table.label)
    place = parts[0].parent if parts[0].suffix == ".txt" else parts[0]
    records = {
        int(match[1]): content
        for name, content in _contents(parts)
        if (match := _RECORD_NAME.fullmatch(name))
    }
    if set(records) != set(rows["RecordID"]):
        raise InputError(f"{place} and {table.label} do not list the same stays. One of them {DAMAGED}")
    days = rows.reindex(columns=["Survival"])["Survival"]
    seconds_to_death = days.where((died == 1) & (days != _MISSING)) * DAY
    stays = pd.DataFrame({"stay_id": rows["RecordID"], "hospital_death": died, "died": seconds_to_death})
    return stays, _lines(records, place)


def _contents(parts: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
    for part in parts:
        if part.suffix == ".txt":
            yield part.name, part.read_bytes()
        else:
            records = members(part, lambda place: place.suffix == ".txt", str(part))
            yield from ((place.name, content) for place, content in records)


def _lines(records: dict[int, bytes], place: Path) -> pa.Table:
    """All records as one table, parsed in one go by putting each stay's id before its lines."""
    fault = InputError(
        f"{place}: a record is not the header Time,Parameter,Value and lines like 00:07,HR,73."
    )
    text = []
    for stay_id, content in records.items():
        header, newline, body = content.strip().partition(b"\n")
        if header.strip() != b"Time,Parameter,Value" or not body:
            raise fault
        text.append((newline + body).replace(b"\n", b"\n%d," % stay_id).replace(b":", b","))
    types = dict.fromkeys(("stay_id", "hours", "minutes"), pa.int64())
    types |= {"parameter": pa.string(), "value": pa.float64()}
    try:
        return pyarrow.csv.read_csv(
            io.BytesIO(b"".join(text)),
            read_options=pyarrow.csv.ReadOptions(column_names=list(types)),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )
    except pa.ArrowInvalid:
        raise fault from None
