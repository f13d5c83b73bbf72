"""Reading a status and a follow-up time from a user's table, and spotting a horizon in another unit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.disclosure import SMALL_COUNT
from clingate.io.filters import rows_with
from clingate.io.outcome import binary_outcome, outcome_notes
from clingate.io.selection import Selection
from clingate.io.table import MISSING_WORDS, Column, Mask, name_key, value_key
from clingate.io.values import common_levels, numbers
from clingate.stats.bootstrap import Floats
from clingate.stats.survival import CENSORED, COMPETING, EVENT
from clingate.tabular.outcomes.settings import OutcomeSettings

_LOST = re.compile(r"ltfu|lost(?: to follow[ -]?up)?")
# Under these names a 1 often means that there was no event.
_EITHER_WAY = re.compile(r"cnsr|censor|alive|living|survived|survivor|eventfree$")
# The least ratio of two units of time in common use is that of months to weeks.
_ANOTHER_UNIT = 4
_FEW_BLANKS = 0.01


def read_follow_up(
    selection: Selection, settings: OutcomeSettings, label: str, event: str | None, scores: Sequence[str]
) -> None:
    """Add `label` (0 censored, 1 event, 2 competing event) and `time` to the rows, NaN where missing."""
    table, named = selection.table, selection.options.named
    column = table.column(settings.time or "")
    if column.name in map(table.find, (label, *scores)):
        raise column.error(f"it is given as {named('--time')}, so it cannot also be the status or a score.")
    remedy = "Give the time from the start of follow-up as a number; subtract dates first."
    time = numbers(column, remedy=remedy)
    if (negative := time < 0).any():
        raise column.error("a follow-up time cannot be negative. Correct it, or leave it blank.", negative)
    if not (time > 0).any():
        raise column.error("no follow-up time is above 0. Check that this is the right column.")
    status = selection.rows["label"] = _status(selection, table.column(label), event, settings.competing)
    _refuse_blanks_for_censoring(table.column(label), status, column, time, settings.horizons)
    selection.rows["time"] = time
    selection.notes += _check_horizons(selection, column, time, settings.horizons)


def _status(selection: Selection, column: Column, event: str | None, competing: Sequence[str]) -> Floats:
    named, ended = selection.options.named, np.zeros(len(selection.table), bool)
    for value in competing:
        if not (rows := rows_with(column, value)).any():
            raise column.error(f"no row has a value given as {named('--competing')}.{common_levels(column)}")
        ended |= rows
    is_adam = name_key(column.name).endswith("cnsr")
    chosen = event if event is not None else "0" if is_adam else "1"
    if ended.all() or (ended & rows_with(column, chosen)).any():
        raise column.error(
            f"the event cannot also compete with itself. Check {named('--event')} and {named('--competing')}."
        )
    status = np.full(len(ended), float(COMPETING))
    rest = selection.table.take(~ended).column(column.name)
    if is_adam and column.key_of(chosen) == "0" and _is_adam_flag(rest):
        if len(values := set(rest.value_keys()) - MISSING_WORDS) > 1 and "0" not in values:
            raise column.error(f"no row has ADaM's 0 for an event. Name the event with {named('--event')}.")
        status[~ended] = np.where(_rows_of(rest, MISSING_WORDS), np.nan, rows_with(rest, "0") * EVENT)
        meaning = f"The event is '{column.name}' = 0, as in ADaM"
    else:
        status[~ended] = _event_or_censored(selection, rest, event)
        meaning = f"The event is '{column.name}' = {'1, yes or true' if event is None else event}"
        if is_adam and column.key_of(chosen) != "0":
            selection.notes.append(warning(f"in ADaM the event is '{column.name}' = 0, not as given here."))
    rival = f" Competing events are {', '.join(competing)}." if competing else ""
    selection.notes.append(f"{meaning}.{rival} Any other value is censored.")
    return status


def _event_or_censored(selection: Selection, column: Column, event: str | None) -> Floats:
    options, values = selection.options, set(column.value_keys()) - MISSING_WORDS
    if event is None and values == {"1", "2"}:
        raise column.error(
            f"it is not clear which value is the event. Name it with {options.event}. "
            "In R's survival package, 1 is censored and 2 is the event."
        )
    if event is None and values <= {"0", "1"} and _EITHER_WAY.search(name_key(column.name)):
        raise column.error(
            f"it is not clear which value is the event. Name it with {options.event}. "
            "In ADaM, CNSR is 0 for an event."
        )
    if event is None and values == {"0", "1", "2"}:
        raise column.error(
            f"the status has three values. Name the event with {options.event}, and any that rules the event "
            f"out, such as death from another cause, with {options.named('--competing')}."
        )
    swapped = f"Check that it has not changed places with {options.named('--time')}. "
    status = binary_outcome(column, event, option=options.event, category=options.category, numeric=swapped)
    # Without a time, such a patient's outcome is unknown. With one, that is what censored means.
    spelled = [value_key(label) for label in column.labelled().values.to_pylist()]
    lost = np.array([_LOST.fullmatch(key) is not None for key in spelled])[column.codes]
    if outcome_notes(column):
        selection.notes.append(
            advised(
                warning(f"several values of '{column.name}' count as censored."),
                "If one rules the event out, as death does, "
                f"give it as {options.named('--competing')}.{common_levels(column)}",
            )
        )
    return np.where(lost & np.isnan(status), CENSORED, status)


def _refuse_blanks_for_censoring(
    statuses: Column, status: Floats, times: Column, time: Floats, horizons: Sequence[float]
) -> None:
    """Refuse a table in which most of the censored seem to have no time or no status, and would be lost."""
    censored, early = status == CENSORED, time < max(horizons, default=np.inf)
    for column, lost, kept, lack in (
        (times, censored & np.isnan(time), censored & ~np.isnan(time), "time"),
        (statuses, np.isnan(status) & early, censored & early, "status"),
    ):
        if lost.sum() > max(kept.sum(), SMALL_COUNT, _FEW_BLANKS * len(time)):
            raise column.error(
                f"patients who were censored seem to have no {lack}, and leaving them out would overstate "
                "the risk. Give each the status of censoring, and the time when they were last seen.",
                lost,
            )


def _is_adam_flag(column: Column) -> bool:
    """Tell whether a column holds only 0, for the event, and the whole numbers of reasons for censoring."""
    return all(key.isdecimal() or key in MISSING_WORDS for key in column.value_keys())


def _rows_of(column: Column, keys: frozenset[str]) -> Mask:
    return pd.Index(column.value_keys()).isin(keys)[column.codes]


def _check_horizons(
    selection: Selection, column: Column, time: Floats, horizons: Sequence[float]
) -> Iterator[str]:
    """Refuse a horizon far past all follow-up, and warn of one just past it. No patient's time is named."""
    longest, flag = np.nanmax(time), selection.options.named("--horizon")
    for horizon in horizons:
        if horizon > _ANOTHER_UNIT * longest:
            raise column.error(
                f"the horizon of {horizon:g} is over {_ANOTHER_UNIT} times the longest follow-up. "
                f"Give {flag} in the unit of this column."
            )
        if horizon > longest:
            yield warning(f"no patient is followed as far as the horizon of {horizon:g}.")
