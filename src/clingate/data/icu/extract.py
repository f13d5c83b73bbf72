"""What every reader produces, and the bookkeeping of exclusions that leads to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.flow import Flow
from clingate.data.icu.features import feature_columns
from clingate.data.icu.measurements import DAY, HOUR, Measured

Task = Literal["mortality", "readmission"]

OUTCOME_COLUMNS = ("hospital_death", "icu_death", "readmitted")
_LEADING_COLUMNS = ("patient_id", "stay_id", "site", "age", "sex", "race", "hospital_death", "icu_death")
_TEXT_COLUMNS = ("site", "sex", "race")
_ADULT = 18
WARD_DEATHS = "A patient who died on the ward without returning to the ICU counts as not readmitted."


@dataclass(frozen=True, repr=False, eq=False)
class Extract:
    """One row for each stay, in the order of `stay_id`. A column that the source lacks is empty."""

    table: pd.DataFrame
    flow: Flow
    # The concepts that the source's tables can hold.
    supplied: tuple[str, ...]
    notes: tuple[str, ...]
    # Events of each known outcome before any exclusion.
    events_read: dict[str, int]
    # As `Cohort.implausible`, for the rows of `table`.
    implausible: pd.DataFrame | None = None


class Selection:
    """The stays that remain, and the count of those that each rule removed."""

    def __init__(self, stays: pd.DataFrame, label: str) -> None:
        self.stays = stays.sort_values("stay_id", ignore_index=True)
        self._label = label
        self._flow = Flow(len(stays))
        self._events_read = {name: int(stays[name].sum()) for name in OUTCOME_COLUMNS if name in stays}

    def keep(self, kept: pd.Series, otherwise: str) -> None:
        self._flow = self._flow.without(otherwise, int((~kept).sum()))
        self.stays = self.stays[kept].reset_index(drop=True)
        if self.stays.empty:
            raise InputError(f"{self._label}: no stay is left after the exclusion '{otherwise}'.")

    def keep_adults(self) -> None:
        self.keep(self.stays["age"] >= _ADULT, f"under {_ADULT} or of unknown age")

    def keep_full_days(self) -> None:
        self.keep(self.stays["length"] >= DAY, "in the ICU for under 24 hours, or for an unknown time")

    def with_measurements(self, measured: Measured, *notes: str) -> Extract:
        features, implausible, warnings = feature_columns(measured, self.stays["stay_id"])
        extract = self.finish(features, measured.supplied, (*warnings, *measured.notes, *notes))
        return replace(extract, implausible=implausible)

    def finish(self, features: pd.DataFrame, supplied: tuple[str, ...], notes: tuple[str, ...]) -> Extract:
        outcome = ["readmitted"] if "readmitted" in self.stays else []
        table = self.stays.reindex(columns=[*_LEADING_COLUMNS, *outcome])
        table = table.astype(
            {"age": float}
            | dict.fromkeys(_TEXT_COLUMNS, "string")
            | {name: "Int8" for name in OUTCOME_COLUMNS if name in table}
        )
        table["patient_id"] = table["patient_id"].astype(
            "int64" if pd.api.types.is_numeric_dtype(table["patient_id"]) else "string"
        )
        return Extract(pd.concat([table, features], axis=1), self._flow, supplied, notes, self._events_read)


def returned_in_time(stays: pd.DataFrame, admission: str, began: pd.Series) -> pd.Series:
    """Whether the admission's next ICU stay began 1 to 72 hours after this one; sooner is a transfer."""
    ordered = stays.assign(began=began).sort_values(["began", "stay_id"])
    gap = ordered.groupby(admission)["began"].shift(-1) - (ordered["began"] + ordered["length"])
    return ((gap > HOUR) & (gap <= 72 * HOUR)).reindex(stays.index)
