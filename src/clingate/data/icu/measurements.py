"""Stream a table of measurements, and summarise each concept in each stay's first day."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from clingate.core.errors import InputError
from clingate.data.icu.concepts import Item, concepts, items_of
from clingate.data.icu.engine import Engine, sql_text
from clingate.data.icu.layout import Files
from clingate.data.icu.table import Table, open_table

HOUR = 3600
DAY = 24 * HOUR
# Values are summed as whole ten-thousandths. A parallel sum of floats differs from run to run.
STEPS_PER_UNIT = 10_000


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
    """Per stay and concept: `low`, `high`, `total` and `kept` of the plausible values, and `seen` of all.

    `stays` has `stay_id`, the owner column, and `start` and `length` in seconds. With `whole_stay`,
    `last` is the time of the last measurement however late; otherwise later rows are dropped early.
    """
    items = [item for item in items_of(database) if item.table == events.table]
    windows = pd.DataFrame(
        {
            "stay_id": stays["stay_id"],
            "owner": stays[events.owner],
            "start": stays["start"].astype(float),
            # Measurements after a short stay may belong to the readmission that is being predicted.
            "stop": stays["start"] + stays["length"].astype(float).fillna(DAY).clip(upper=DAY),
        }
    )
    table.engine.connection.register("windows", windows)
    dictionary = ", ".join(_dictionary_row(item) for item in items)
    rows, item_and_value = _long(table, events, items) if events.pair else _wide(table, events, items)
    sql = f"""
        WITH timed AS (
            SELECT stay_id, moment - start AS elapsed, moment < stop AS early, {item_and_value}
            FROM ({rows}) JOIN windows USING (owner)
            WHERE moment >= start {"" if whole_stay else "AND moment < stop"}
        ), converted AS (
            SELECT stay_id, concept, elapsed, early, lowest, highest,
                   round((recorded + shift) * scale * {STEPS_PER_UNIT}) AS steps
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
    lowest, highest = (round(bound * STEPS_PER_UNIT) for bound in concepts()[item.concept].plausible)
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
