"""A cohort's extract from a database: exclusions, first-day measurements, and the cache that keeps it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from clingate.core.about import warning, warnings_in, with_warnings
from clingate.core.disclosure import SMALL_COUNT, Flow
from clingate.core.errors import InputError
from clingate.core.files import mark_used, private_folder, replacing, store_folder
from clingate.io.folders import Files
from clingate.stats.bootstrap import Floats
from clingate.store.code_identity import own_source_digest
from clingate.tabular.datasets.icu.concepts import Concept, Item, concepts, items_of
from clingate.tabular.datasets.icu.sql import Engine, Table, open_engine, open_table, sql_text

HOUR = 3600
DAY = 24 * HOUR
# Values are summed as whole ten-thousandths. A parallel sum of floats differs from run to run.
_STEPS_PER_UNIT = 10_000

# In the public demos, values out of range are under 1% of any concept's values.
_TOO_MANY_IMPLAUSIBLE = 0.10
_TOO_MANY_UNUSUAL = 0.50
_TOO_FEW_COVERED = 0.50
_COMBINED_BY = {"low": np.fmin, "high": np.fmax, "total": np.add, "kept": np.add, "seen": np.add}

Task = Literal["mortality", "readmission"]

_OUTCOME_COLUMNS = ("hospital_death", "icu_death", "readmitted")
_LEADING_COLUMNS = ("patient_id", "stay_id", "site", "age", "sex", "race", "hospital_death", "icu_death")
_TEXT_COLUMNS = ("site", "sex", "race")
_ADULT = 18

# All the code that an extract's content depends on, its format in the store included.
_READER_CODE = ("core", "io", "tabular/datasets/icu")
_SAMPLED_BYTES = 1 << 16


@dataclass(frozen=True, repr=False, eq=False)
class Extract:
    """What a reader makes: a row for each stay, by `stay_id`. A column that the source lacks is empty."""

    table: pd.DataFrame
    flow: Flow
    # The concepts that the source's tables can hold.
    supplied: tuple[str, ...]
    notes: tuple[str, ...]
    # Events of each known outcome before any exclusion.
    events_read: dict[str, int]
    # As `Cohort.implausible`, for the rows of `table`.
    implausible: pd.DataFrame | None = None


Read = Callable[[Engine, Files, Task], Extract]


class Selection:
    """The stays that remain, and the count of those that each rule removed."""

    def __init__(self, stays: pd.DataFrame, label: str) -> None:
        self.stays = stays.sort_values("stay_id", ignore_index=True)
        self._label = label
        self._flow = Flow(len(stays))
        self._events_read = {name: int(stays[name].sum()) for name in _OUTCOME_COLUMNS if name in stays}

    def keep(self, kept: pd.Series, otherwise: str) -> None:
        """Drop the other stays, and count them under the reason `otherwise`."""
        self._flow = self._flow.without(otherwise, int((~kept).sum()))
        self.stays = self.stays[kept].reset_index(drop=True)
        if self.stays.empty:
            raise InputError(f"{self._label}: no stay is left after the exclusion '{otherwise}'.")

    def drop_if_any(self, dropped: pd.Series, reason: str) -> None:
        """Drop stays with a rare fault, which is listed among the exclusions only if it occurs."""
        if dropped.any():
            self.keep(~dropped, reason)

    def add_outcome(self, name: str, happened: pd.Series) -> None:
        """Add an outcome that is worked out from the stays, and count its events as read."""
        self.stays[name] = happened
        self._events_read[name] = int(happened.sum())

    def keep_adults(self) -> None:
        """Drop children, and patients of unknown age."""
        self.keep(self.stays["age"] >= _ADULT, f"under {_ADULT} or of unknown age")

    def keep_full_days(self) -> None:
        """Drop stays that are not known to have lasted a day."""
        self.keep(self.stays["length"] >= DAY, "in the ICU for under 24 hours, or for an unknown time")

    def drop_first_day_deaths(self, seconds_to_death: pd.Series) -> None:
        """Drop stays whose features would cover the death that they are to predict."""
        self.drop_if_any(seconds_to_death < DAY, "died within 24 hours, though the stay's record runs on")

    def with_measurements(self, measured: Measured, *notes: str) -> Extract:
        """Make the extract, with features that summarise the first day's measurements."""
        features, implausible, warnings = _feature_columns(measured, self.stays["stay_id"])
        extract = self.finish(features, measured.supplied, (*warnings, *measured.notes, *notes))
        return replace(extract, implausible=implausible)

    def finish(self, features: pd.DataFrame, supplied: tuple[str, ...], notes: tuple[str, ...]) -> Extract:
        """Make the extract from the remaining stays and a row of `features` for each."""
        outcome = ["readmitted"] if "readmitted" in self.stays else []
        table = self.stays.reindex(columns=[*_LEADING_COLUMNS, *outcome])
        table = table.astype(
            {"age": float}
            | dict.fromkeys(_TEXT_COLUMNS, "string")
            | {name: "Int8" for name in _OUTCOME_COLUMNS if name in table}
        )
        table["patient_id"] = table["patient_id"].astype(
            "int64" if pd.api.types.is_numeric_dtype(table["patient_id"]) else "string"
        )
        return Extract(pd.concat([table, features], axis=1), self._flow, supplied, notes, self._events_read)


@dataclass(frozen=True)
class Events:
    """How a table of measurements is laid out."""

    table: str
    # The column that says whose measurement it is: a stay's id, or a patient's.
    owner: str
    time: str
    # Seconds in one unit of `time`, counted from admission; None where it holds dates and times.
    tick: float | None = None
    # The columns with the item and its value; None where each item has a column of its own.
    pair: tuple[str, str] | None = None
    # The value column also holds words, which are no fault.
    free_text: bool = False


@dataclass(frozen=True, repr=False)
class Measured:
    """One row for each stay and concept in each table, and what could not be looked for."""

    summaries: dict[str, pd.DataFrame]
    supplied: tuple[str, ...]
    notes: tuple[str, ...] = ()

    @classmethod
    def of_table(cls, database: str, events: Events, summary: pd.DataFrame) -> Measured:
        """The measurements of a database that keeps them all in one table."""
        return cls({events.table: summary}, tuple(dict.fromkeys(item.concept for item in items_of(database))))


def measure(
    engine: Engine, database: str, files: Files, layouts: Iterable[Events], stays: pd.DataFrame
) -> Measured:
    """Summarise each of the database's measurement tables that is present."""
    items = items_of(database)
    present = [events for events in layouts if events.table in files]
    absent = list(dict.fromkeys(item.table for item in items if item.table not in files))
    if not present:
        folder = next(iter(files.values()))[0].parent
        raise InputError(f"No table of measurements is with {folder}: it needs one of {', '.join(absent)}.")
    supplied = tuple(dict.fromkeys(item.concept for item in items if item.table in files))
    notes = []
    for name in absent:
        affected = dict.fromkeys(item.concept for item in items if item.table == name)
        empty = ", ".join(concept for concept in affected if concept not in supplied)
        partial = ", ".join(concept for concept in affected if concept in supplied)
        notes.append(
            f"The table {name} is absent."
            + (f" Left empty: {empty}." if empty else "")
            + (f" Read from the other tables only: {partial}." if partial else "")
        )
    # Every header is read first, so that a damaged table is not found after ten minutes on another.
    tables = [open_table(engine, files[events.table]) for events in present]
    summaries = {
        events.table: summarise(table, database, events, stays)
        for events, table in zip(present, tables, strict=True)
    }
    return Measured(summaries, supplied, tuple(notes))


def summarise(
    table: Table, database: str, events: Events, stays: pd.DataFrame, *, whole_stay: bool = False
) -> pd.DataFrame:
    """Stream a table, and summarise each concept in each stay's first day.

    The columns are `low`, `high`, `total` and `kept` of the plausible values, and `seen` of all.
    `stays` has `stay_id`, the owner column, and `start` and `length` in seconds. Those that share an
    `episode` are summarised together under it. With `whole_stay`, `last` is the time of the last
    measurement however late; otherwise later rows are dropped early.
    """
    items = [item for item in items_of(database) if item.table == events.table]
    windows = pd.DataFrame(
        {
            "stay_id": stays["episode" if "episode" in stays else "stay_id"],
            "owner": stays[events.owner],
            "start": stays["start"].astype(float),
            # Measurements after a short stay may belong to the readmission that is being predicted.
            "stop": stays["start"] + stays["length"].astype(float).fillna(DAY).clip(upper=DAY),
        }
    )
    # Where the owner is the patient, an episode's stays all give the same window.
    table.engine.connection.register("windows", windows.drop_duplicates(["stay_id", "owner"]))
    dictionary = ", ".join(_dictionary_row(item) for item in items)
    rows, item_and_value = _long(table, events, items) if events.pair else _wide(table, events, items)
    sql = f"""
        WITH timed AS (
            SELECT stay_id, moment - start AS elapsed, moment < stop AS early, {item_and_value}
            FROM ({rows}) JOIN windows USING (owner)
            WHERE moment >= start {"" if whole_stay else "AND moment < stop"}
        ), converted AS (
            SELECT stay_id, concept, elapsed, early, lowest, highest,
                   round((recorded + shift) * scale * {_STEPS_PER_UNIT}) AS steps
            FROM timed JOIN (VALUES {dictionary}) AS items(item, concept, shift, scale, lowest, highest)
            USING (item)
            WHERE NOT isnan(recorded)
        ), screened AS (
            SELECT stay_id, concept, elapsed, early,
                   CASE WHEN early AND steps BETWEEN lowest AND highest THEN steps::BIGINT END AS steps
            FROM converted
        )
        SELECT stay_id, concept, min(steps)::DOUBLE AS low, max(steps)::DOUBLE AS high,
               sum(steps)::DOUBLE AS total, count(steps) AS kept, count_if(early)::BIGINT AS seen,
               max(elapsed) AS last
        FROM screened GROUP BY stay_id, concept
    """
    summary = table.query(sql)
    summary["concept"] = pd.Categorical.from_codes(summary["concept"], pd.Index(list(concepts())))
    return summary


def _key(item: Item) -> str:
    return sql_text(item.key.lower()) if isinstance(item.key, str) else str(item.key)


def _dictionary_row(item: Item) -> str:
    lowest, highest = (round(bound * _STEPS_PER_UNIT) for bound in concepts()[item.concept].plausible)
    position = list(concepts()).index(item.concept)
    return f"({_key(item)}, {position}, {item.shift}::DOUBLE, {item.scale}::DOUBLE, {lowest}, {highest})"


def _owner_and_moment(table: Table, events: Events) -> str:
    if events.tick is None:
        moment = table.typed(events.time, "time")
    else:
        moment = f"round({table.typed(events.time, 'number')} * {events.tick}::DOUBLE, 3)"
    return f"{table.typed(events.owner, 'integer')} AS owner, {moment} AS moment"


def _long(table: Table, events: Events, items: Sequence[Item]) -> tuple[str, str]:
    """SQL for a table with one measurement in a row, and for its item and value."""
    assert events.pair is not None
    key, value = events.pair
    named = isinstance(items[0].key, str)
    item = f"lower({table.typed(key, 'text')})" if named else table.typed(key, "integer")
    recorded = f"TRY_CAST({table.raw(value)} AS DOUBLE)" if events.free_text else table.typed(value, "number")
    rows = f"""
        SELECT {_owner_and_moment(table, events)}, {item} AS item, {recorded} AS recorded
        FROM source WHERE {item} IN ({", ".join(map(_key, items))})
    """
    return rows, "item, recorded"


def _wide(table: Table, events: Events, items: Sequence[Item]) -> tuple[str, str]:
    """SQL for a table with a column for each item, and for unfolding the rows that are in time."""
    values = ", ".join(table.typed(str(item.key), "number") for item in items)
    rows = f"SELECT {_owner_and_moment(table, events)}, [{values}] AS row_values FROM source"
    return rows, f"unnest([{', '.join(map(_key, items))}]) AS item, unnest(row_values) AS recorded"


def _feature_columns(measured: Measured, stay_ids: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Each stay's minima, maxima and means; whether most of a concept's values were dropped; and warnings."""
    warnings: list[str] = []
    for table, summary in measured.summaries.items():
        covered = stay_ids.isin(summary.loc[summary["seen"] > 0, "stay_id"])
        if covered.mean() < _TOO_FEW_COVERED:
            text = f"the table {table} has no first-day value for most stays. It may be incomplete."
            warnings.append(warning(text))
    grids = _combined(pd.concat(measured.summaries.values()), stay_ids)
    columns, implausible = {}, {}
    for concept, low, high, total, kept, seen in zip(concepts().values(), *grids, strict=True):
        mean = total / np.where(kept > 0, kept, np.nan)
        for name, steps in zip(concept.columns, (low, high, mean), strict=True):
            columns[name] = steps / _STEPS_PER_UNIT
        if concept.name in measured.supplied:
            implausible[concept.name] = seen > 2 * kept
        if wrong_unit := _unit_warning(concept, seen.sum(), kept.sum(), mean / _STEPS_PER_UNIT):
            warnings.append(wrong_unit)
    return pd.DataFrame(columns), pd.DataFrame(implausible), warnings


def _combined(summaries: pd.DataFrame, stay_ids: pd.Series) -> Iterator[Floats]:
    """`low`, `high`, `total`, `kept` and `seen` over all tables, each as concepts by stays."""
    stays = pd.Index(stay_ids).get_indexer(pd.Index(summaries["stay_id"]))
    selected = summaries[stays >= 0]
    place = (selected["concept"].cat.codes.to_numpy(), stays[stays >= 0])
    for name, combine in _COMBINED_BY.items():
        blank = 0.0 if combine is np.add else np.nan
        grid = np.full((len(concepts()), len(stay_ids)), blank)
        combine.at(grid, place, selected[name].astype(float).fillna(blank).to_numpy())
        yield grid


def _unit_warning(concept: Concept, seen: float, kept: float, stay_means: Floats) -> str | None:
    """Warn of values in the wrong unit. It gives no count, so it can be shown for restricted data."""
    advice = f"Check that the source has {concept.name} in the unit that it was published in."
    dropped = seen - kept
    if dropped > SMALL_COUNT and dropped > _TOO_MANY_IMPLAUSIBLE * seen:
        low, high = concept.plausible
        return warning(
            f"about {round(dropped / seen, 1):.0%} of {concept.name} values are outside the "
            f"plausible range ({low:g} to {high:g} {concept.unit}) and were dropped. {advice}"
        )
    low, high = concept.usual
    unusual = int(((stay_means < low) | (stay_means > high)).sum())
    if unusual > SMALL_COUNT and unusual > _TOO_MANY_UNUSUAL * np.isfinite(stay_means).sum():
        return warning(
            f"in most stays {concept.name} is outside the usual range "
            f"({low:g} to {high:g} {concept.unit}). {advice}"
        )
    return None


def cached_extract(name: str, read: Read, files: Files, task: Task) -> Extract:
    """Read an extract, or take it from the private store until its files or the readers' code change.

    Each name, task and place has one entry, the latest.
    """
    place = str(next(iter(files.values()))[0].resolve())
    entry = private_folder(store_folder() / "cohorts") / f"{name}-{task}-{_digest(place)[:16]}.extract"
    key = _cache_key(files)
    if stored := _load(entry, key):
        mark_used(entry)
        return stored
    with FileLock(entry.with_suffix(".lock"), mode=0o600):
        if stored := _load(entry, key):
            return stored
        with open_engine() as engine:
            extract = read(engine, files, task)
        if _cache_key(files) != key:
            raise InputError(f"The files with {place} changed while being read. Let the download finish.")
        content = _encode(extract, key)
        with replacing(entry, private=True) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
        # Decoded again, so that the first caller gets the same column types as later ones.
        return _decode(content)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _cache_key(files: Files) -> str:
    stamps = {table: [_stamp(path) for path in parts] for table, parts in files.items()}
    return _digest([own_source_digest(*_READER_CODE), stamps])


def _stamp(path: Path) -> list[object]:
    """What identifies a file's content without reading gigabytes. A gzip file ends with its checksum."""
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        ends = hashlib.sha256(stream.read(_SAMPLED_BYTES))
        stream.seek(max(status.st_size - _SAMPLED_BYTES, 0))
        ends.update(stream.read(_SAMPLED_BYTES))
    return [path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns, ends.hexdigest()]


def _encode(extract: Extract, key: str) -> bytes:
    """A line with the key, a line of JSON, and the table and `implausible` side by side as Parquet."""
    facts = {
        "read": extract.flow.read,
        "excluded": extract.flow.excluded,
        "supplied": extract.supplied,
        "notes": extract.notes,
        "warnings": warnings_in(extract.notes),
        "events_read": extract.events_read,
        "screened": [] if extract.implausible is None else list(extract.implausible),
    }
    frame = pd.concat([extract.table, extract.implausible], axis=1)
    return b"\n".join([key.encode(), json.dumps(facts).encode(), frame.to_parquet(index=False)])


def _decode(content: bytes) -> Extract:
    _, line, table = content.split(b"\n", 2)
    facts = json.loads(line)
    flow = Flow(facts["read"], tuple((reason, rows) for reason, rows in facts["excluded"]))
    frame = pq.ParquetFile(pa.BufferReader(table)).read().to_pandas()
    screened = facts["screened"]
    return Extract(
        frame.drop(columns=screened),
        flow,
        tuple(facts["supplied"]),
        with_warnings(facts["notes"], facts["warnings"]),
        facts["events_read"],
        frame[screened] if screened else None,
    )


def _load(entry: Path, key: str) -> Extract | None:
    """The entry, unless it is absent, stale or damaged."""
    try:
        stored = entry.read_bytes()
    except FileNotFoundError:
        return None
    size = hashlib.sha256().digest_size
    checksum, content = stored[:size], stored[size:]
    is_valid = content.startswith(key.encode()) and hashlib.sha256(content).digest() == checksum
    return _decode(content) if is_valid else None
