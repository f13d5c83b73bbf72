"""What the three layouts share: the choice of a native code, and the conversion to its unit."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clingate.data.icu.concepts import items_of
from clingate.data.simulated.population import Block

# Enough that a value converted to a native unit and back is unchanged at the readers' precision.
_DECIMALS = 7
# One stay in five is charted under a concept's other codes.
_MAIN_CODE_CYCLE = 5


def recorded(block: Block, database: str) -> dict[str, pd.DataFrame]:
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


def of_stay(column: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """A column of the stays, repeated for each row of measurements."""
    return column.iloc[rows["stay"].to_numpy()].reset_index(drop=True)


def after(start: pd.Series, minutes: pd.Series) -> pd.Series:
    return start + minutes.to_numpy(dtype="int64").astype("timedelta64[m]")


def admitted(stays: pd.DataFrame, first_year: int) -> pd.Series:
    """When each stay's hospital admission began. Years differ by patient, as in a de-identified export."""
    years = first_year + stays["patient"] % 8 + stays["years_on"]
    new_year = (years.to_numpy() - 1970).astype("datetime64[Y]").astype("datetime64[s]")
    return after(pd.Series(new_year), stays["day_of_year"] * 1440)
