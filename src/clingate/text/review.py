"""A random sample of outputs for people to label: drawing it, reading it back, and the rate that it gives.

A label is filed under a hash of the very texts that were shown, so it cannot stand in for other outputs.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.core.private_file import write_private
from clingate.core.safe_csv import csv_text
from clingate.io.table import Table
from clingate.stats.bootstrap import Floats
from clingate.stats.prediction_powered import corrected_rate
from clingate.text.datasets.own_items import cells, text_column

PATIENTS_DRAWN = 100
# In a run with labels, the column with the place of each output's patient in the random order.
TURN = "review_turn"
KEY, PATIENT_NUMBER = "key", "patient_number"
_SEED = "clingate review"
_YES, _NO = ("yes", "y", "true"), ("no", "n", "false", "none")

_SKIPPED = (
    "The labels are not a random sample, as rows were skipped or removed. Label every row from the top of "
    "the review file, and stop only where a patient ends."
)
_MORE = "Its n counts what was labelled, so more test data means more labels, which another review draws."


def digest(*parts: str) -> str:
    """Hash texts, whatever their spacing."""
    return hashlib.sha256(json.dumps([_SEED, *map(str.split, parts)]).encode()).hexdigest()[:16]


def keyed(rows: pd.DataFrame, patients: pd.Series, shown: Sequence[str]) -> pd.DataFrame:
    """Give rows a key made of their `shown` texts, and their patient's turn, which no output can change."""
    hashes = pd.Series(map(digest, patients, *(rows[name] for name in shown)), rows.index, dtype=object)
    repeats = hashes.groupby(hashes).cumcount().astype(str)
    # A letter keeps a spreadsheet from taking a key for a number.
    keys = [f"k{key}" for key in map(digest, hashes, repeats)]
    turns = pd.factorize(patients.map(digest), sort=True)[0]
    return rows.join(pd.DataFrame({KEY: keys, TURN: turns}, rows.index))


def digest_of_all(rows: pd.DataFrame) -> str:
    """Hash what a sample is drawn from, lest faulty outputs be removed or unlabelled ones replaced."""
    return digest(*sorted(rows[KEY]))[:6]


def next_sample(rows: pd.DataFrame, labelled: pd.Series) -> pd.DataFrame:
    """Keep the rows of the patients who have labels, and those of the next ones in turn."""
    done = rows[TURN][labelled]
    drawn = rows[(rows[TURN] < done.nunique() + PATIENTS_DRAWN) | rows[TURN].isin(done)]
    return drawn.assign(**{PATIENT_NUMBER: drawn[TURN] + 1}).sort_values(TURN, kind="stable")


def spreadsheet_text(columns: Sequence[str], rows: Iterable[Mapping[Any, object]]) -> str:
    """Write rows of any text as CSV for people to open."""
    # Without the mark, Excel does not read the file as UTF-8.
    return ("\ufeff" + csv_text(columns, rows)).encode(errors="replace").decode()


def write_sample(path: Path, columns: Sequence[str], rows: Iterable[Mapping[Any, object]]) -> None:
    """Write a sample to a private file, and never over a different one."""
    text = spreadsheet_text(columns, rows)
    if path.exists() and path.read_bytes().replace(b"\r", b"") not in (b"", text.replace("\r", "").encode()):
        raise InputError("The review would overwrite a file that may hold labels. Name a new place for it.")
    write_private(path, text)


def yes_or_no(label: float) -> str:
    """Write a label as people do."""
    return {0.0: "no", 1.0: "yes"}.get(label, "")


def keys_in(table: Table) -> list[str]:
    """Read the keys of a labelled sample."""
    return [key.strip().lower() for key in cells(text_column(table, KEY))]


def read_labels(table: Table, heading: str, wanted: str, parse: Callable[[str, int], float | None]) -> Floats:
    """Read a column of labels, with NaN for a blank. `parse` gets each and its row, and may give None."""
    words = (cell.strip().lower().rstrip(".") for cell in cells(text_column(table, heading)))
    labels = [parse(word, row) if word else np.nan for row, word in enumerate(words)]
    if (unreadable := np.array([label is None for label in labels], bool)).any():
        raise table.column(heading).error(f"the label must say {wanted}, or be blank.", unreadable)
    return np.array(labels, float)


def read_yes_or_no(table: Table, heading: str) -> Floats:
    """Read a column of labels as 1 and 0."""
    return read_labels(table, heading, "yes or no", lambda word, _: count_in(word, 1))


def count_in(word: str, most: float) -> float | None:
    """Read a count of at most `most`. "No" is 0, and "yes" will do where it can mean only 1."""
    if word in _NO or (word in _YES and most == 1):
        return float(word in _YES)
    number = re.fullmatch(r"([0-9]{1,6})(?:[.,]0+)?", word)
    return float(number[1]) if number and int(number[1]) <= most else None


def require_current(table: Table, heading: str, stale: NDArray[np.bool_], *labels: Floats) -> None:
    """Refuse labels that are `stale`, and a file with none."""
    if stale.any():
        raise table.column(KEY).error(
            "the label is not of the texts that were checked: an output, what it was held against or its "
            "patient has changed since the review. Draw a new sample.",
            stale,
        )
    if np.isnan(labels).all():
        raise table.column(heading).error("no row has a label. Write yes or no in this column.")


def settled(table: Table, heading: str, labels: Floats, rows: pd.Series) -> pd.Series:
    """Give the label of each of a run's `rows`, and refuse any on which people differ."""
    by_row = pd.Series(labels).groupby(rows.to_numpy())
    if (disputed := (by_row.transform("nunique") > 1).to_numpy()).any():
        raise table.column(heading).error("the row has labels that differ. Settle on one.", disputed)
    return by_row.first().rename(int)


def in_turn(labels: Floats, turns: Floats, counted: NDArray[np.bool_]) -> tuple[Floats, bool]:
    """Give the labels of the patients before the first blank, and whether any label comes after those."""
    before = turns < turns[counted & np.isnan(labels)].min(initial=np.inf)
    return np.where(before, labels, np.nan), bool((~before & ~np.isnan(labels)).any())


def rate_by_labels(
    labels: Floats,
    scores: Floats,
    patients: NDArray[np.intp],
    *,
    skipped: bool,
    weights: Floats | None = None,
) -> Estimate:
    """Estimate the mean label with a model's help. If rows were `skipped`, it decides nothing."""
    if np.isnan(labels).all():
        return undefined(_SKIPPED if skipped else "Nothing that it counts has been labelled yet.")
    # Any score will do for an output without a verdict, if it is the same with a label and without.
    rate = corrected_rate(labels, np.nan_to_num(scores, nan=0.5), patients, weights)
    return rate.updated(untrusted=True, vacuous=_SKIPPED, note=_SKIPPED) if skipped else rate.noting(_MORE)
