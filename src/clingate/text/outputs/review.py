"""The random sample of notes that clinicians label: writing it, and reading it back."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.core.errors import InputError, option
from clingate.core.private_file import refuse_shared_place, write_private
from clingate.core.run import Run
from clingate.core.safe_csv import csv_text
from clingate.io.formats import Source
from clingate.io.table import Table
from clingate.text.claims.labelled import HALLUCINATED, OMITTED, TURN
from clingate.text.claims.split import claims_of
from clingate.text.outputs.data import Inputs, read_texts, texts
from clingate.text.outputs.metrics import OK

PATIENTS_DRAWN = 100
_SEED = "clingate review"
_KEY, _HALLUCINATED, _OMITTED = "key", "hallucinated", "facts_omitted"
_YES, _NO = ("yes", "y", "true"), ("no", "n", "false", "none")


def require_notes(kind: str, name: str) -> None:
    """Refuse an option for labels with any other kind of output."""
    if kind not in ("note", "rag"):
        raise InputError(f"{name} is for the kind 'note' or 'rag', not '{kind}'.")


def refuse_unfit_place(path: Path, out: Path | None) -> None:
    """Refuse a place where the sample would be shared, or could not be read back."""
    refuse_shared_place(path, "--review", out)
    if path.suffix.lower() != ".csv" or (path.exists() and not path.is_file()):
        raise InputError(f"{option('--review')} must name a .csv file.")


def write_review(path: Path, inputs: Inputs, run: Run) -> None:
    """Write the labelled patients' notes and those of the next ones, with nothing that the checker found."""
    notes = _in_random_order(inputs, run).join(run.table.reindex(columns=[HALLUCINATED, OMITTED]))
    done = notes[TURN][notes[HALLUCINATED].notna() | notes[OMITTED].notna()]
    drawn = notes[(notes[TURN] < done.nunique() + PATIENTS_DRAWN) | notes[TURN].isin(done)]
    rows = [
        {
            _KEY: f"{note['key']}-{note['reference_key']}",
            "patient_number": note[TURN] + 1,
            _HALLUCINATED: {0: "no", 1: "yes"}.get(note[HALLUCINATED], ""),
            _OMITTED: "" if pd.isna(note[OMITTED]) else round(note[OMITTED] * note["facts"]),
            "output": note["output"],
            "reference_facts": "\n".join(
                f"{number}. {fact}" for number, fact in enumerate(claims_of(note["reference"]), 1)
            ),
            "source": note["source"],
        }
        for _, note in drawn.iterrows()
    ]
    columns = [_KEY, "patient_number", _HALLUCINATED, _OMITTED, "output", "reference_facts", "source"]
    if inputs.spec.reference is None:
        columns = [name for name in columns if name not in (_OMITTED, "reference_facts")]
    # Without the mark, Excel does not read the file as UTF-8.
    text = "\ufeff" + csv_text(columns, rows)
    if path.exists() and path.read_bytes().replace(b"\r", b"") not in (b"", text.replace("\r", "").encode()):
        raise InputError(f"{option('--review')} would overwrite a file that may hold labels. Name a new one.")
    write_private(path, text)


def with_labels(source: Source, inputs: Inputs, run: Run) -> Run:
    """Add people's labels to a run, and refuse those of any text that it does not have."""
    notes, table = _in_random_order(inputs, run), read_texts(source, [_KEY, _HALLUCINATED], None)
    keys = [key.strip().lower().partition("-") for key in texts(table, _KEY)]
    rows = pd.Series(notes.index, notes["key"]).reindex([key for key, _, _ in keys])
    theirs = notes.reindex(rows.to_numpy()).reset_index(drop=True)
    facts = theirs["facts"].to_numpy(float)

    hallucinated = _read(table, _HALLUCINATED, "yes or no", lambda word, _: _count(word, 1), facts)
    omitted = np.full(len(table), np.nan)
    if inputs.spec.reference is not None and table.has(_OMITTED):
        omitted = _read(table, _OMITTED, "how many of the reference's facts are left out", _share, facts)
    other_reference = (theirs["reference_key"] != [key for _, _, key in keys]).to_numpy()
    stale = (rows.isna().to_numpy() & ~np.isnan(hallucinated)) | (other_reference & ~np.isnan(omitted))
    if stale.any():
        raise table.column(_KEY).error(
            "the label is of a text that is not among those checked: the output, its source, its reference "
            "or its patient has changed since the review. Draw a new sample.",
            stale,
        )
    if np.isnan(hallucinated).all() and np.isnan(omitted).all():
        raise table.column(_HALLUCINATED).error("no row has a label. Write yes or no in this column.")
    columns = {TURN: notes[TURN].astype(float)}
    for column, heading, labels in (
        (HALLUCINATED, _HALLUCINATED, hallucinated),
        (OMITTED, _OMITTED, omitted),
    ):
        by_note = pd.Series(labels).groupby(rows.to_numpy())
        if (disputed := (by_note.transform("nunique") > 1).to_numpy()).any():
            raise table.column(heading).error("the note has labels that differ. Settle on one.", disputed)
        columns[column] = by_note.first().rename(int)
    return replace(run, table=run.table.assign(**columns))


def _read(
    table: Table, heading: str, wanted: str, parse: Callable[[str, float], float | None], facts: np.ndarray
) -> np.ndarray:
    """Read a column of labels, with NaN for a blank. `parse` gives None for what it cannot read."""
    words = (cell.strip().lower().rstrip(".") for cell in texts(table, heading))
    labels = [parse(word, most) if word else np.nan for word, most in zip(words, facts, strict=True)]
    if (unreadable := np.array([label is None for label in labels], bool)).any():
        raise table.column(heading).error(f"the label must say {wanted}, or be blank.", unreadable)
    return np.array(labels, float)


def _count(word: str, most: float) -> float | None:
    if word in _NO or (word in _YES and most == 1):
        return float(word in _YES)
    number = re.fullmatch(r"([0-9]{1,6})(?:[.,]0+)?", word)
    return float(number[1]) if number and int(number[1]) <= most else None


def _share(word: str, facts: float) -> float | None:
    if np.isnan(facts):
        # The note is unknown, which is refused next.
        return 0
    if not facts:
        return np.nan
    count = _count(word, facts)
    return None if count is None else count / facts


def _in_random_order(inputs: Inputs, run: Run) -> pd.DataFrame:
    """List the scored notes by patient, in an order that no output, score or order of rows can change."""
    notes = inputs.items[["unit", "source", "reference"]].assign(output=run.table["output"])
    notes = notes[run.table["status"] == OK]
    patients = notes["source" if inputs.spec.patient is None else "unit"]
    digests = pd.Series(map(_digest, patients, notes["source"], notes["output"]), notes.index, dtype=object)
    repeats = digests.groupby(digests).cumcount()
    # A letter keeps a spreadsheet from taking a key for a number.
    return notes.assign(
        key=[f"k{_digest(digest, str(repeat))}" for digest, repeat in zip(digests, repeats, strict=True)],
        reference_key=[_digest(reference)[:6] for reference in notes["reference"]],
        facts=run.table.get("reference_claims", 0),
        **{TURN: pd.factorize(patients.map(_digest), sort=True)[0]},
    ).sort_values([TURN, "key"])


def _digest(*parts: str) -> str:
    """Hash texts, whatever their spacing."""
    return hashlib.sha256(json.dumps([_SEED, *map(str.split, parts)]).encode()).hexdigest()[:16]
