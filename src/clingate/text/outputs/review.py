"""The review of a file's or an application's outputs: where the sample may go, and what is in it."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from clingate.core.errors import InputError, option
from clingate.core.private_file import refuse_shared_place
from clingate.core.run import Run
from clingate.io.formats import Source
from clingate.text.claims.review import with_note_labels, write_notes
from clingate.text.outputs.data import Inputs
from clingate.text.outputs.metrics import OK


def require_notes(kind: str, name: str) -> None:
    """Refuse an option for labels or claims with any other kind of output."""
    if kind not in ("note", "rag"):
        raise InputError(f"{name} is for the kind 'note' or 'rag', not '{kind}'.")


def refuse_unfit_place(path: Path, out: Path | None) -> None:
    """Refuse a place where the sample would be shared, or could not be read back."""
    refuse_shared_place(path, "--review", out)
    if path.suffix.lower() != ".csv" or (path.exists() and not path.is_file()):
        raise InputError(f"{option('--review')} must name a .csv file.")


def write_review(path: Path, inputs: Inputs, run: Run) -> None:
    """Write the sample that people are to label."""
    write_notes(path, _notes(inputs, run), run)


def with_labels(source: Source, inputs: Inputs, run: Run) -> Run:
    """Add people's labels to a run, and refuse those of any text that it does not have."""
    return with_note_labels(source, _notes(inputs, run), run)


def _notes(inputs: Inputs, run: Run) -> pd.DataFrame:
    patients = inputs.items["source" if inputs.spec.patient is None else "unit"]
    notes = inputs.items[["source", "reference"]].assign(patient=patients, output=run.table["output"])
    return notes[run.table["status"] == OK]
