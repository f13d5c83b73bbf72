"""The sample of notes that clinicians label for hallucinations and omissions, whatever wrote the notes.

`notes` has the `patient`, `source`, `reference` and `output` of each, with the index of its row in the run.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.core.run import Run
from clingate.io.formats import Source, read_table
from clingate.text import review
from clingate.text.claims.labelled import HALLUCINATED, OF_OTHER_OUTPUTS, OMITTED
from clingate.text.claims.split import claims_of
from clingate.text.review import KEY, PATIENT_NUMBER, TURN

_HALLUCINATED, _OMITTED, _FACTS = "hallucinated", "facts_omitted", "reference_facts"


def write_notes(path: Path, notes: pd.DataFrame, run: Run) -> None:
    """Write the labelled patients' notes and those of the next ones, with nothing that the checker found."""
    notes = _keyed(notes, run).join(run.table.reindex(columns=[HALLUCINATED, OMITTED]))
    drawn = review.next_sample(notes, notes[HALLUCINATED].notna() | notes[OMITTED].notna())
    drawn_from = review.digest_of_all(notes)
    rows = [
        {
            KEY: f"{note[KEY]}-{note['reference_key']}-{drawn_from}",
            PATIENT_NUMBER: note[PATIENT_NUMBER],
            _HALLUCINATED: review.yes_or_no(note[HALLUCINATED]),
            _OMITTED: "" if pd.isna(note[OMITTED]) else round(note[OMITTED] * note["facts"]),
            "output": note["output"],
            _FACTS: "\n".join(f"{at}. {fact}" for at, fact in enumerate(claims_of(note["reference"]), 1)),
            "source": note["source"],
        }
        for _, note in drawn.iterrows()
    ]
    columns = [KEY, PATIENT_NUMBER, _HALLUCINATED, _OMITTED, "output", _FACTS, "source"]
    unused = () if notes["reference"].any() else (_OMITTED, _FACTS)
    review.write_sample(path, [name for name in columns if name not in unused], rows)


def with_note_labels(source: Source, notes: pd.DataFrame, run: Run) -> Run:
    """Add people's labels to a run, and refuse those of any text that it does not have."""
    notes, table = _keyed(notes, run), read_table(source, expect=[KEY, _HALLUCINATED])
    keys = [[*key.split("-"), "", ""][:3] for key in review.keys_in(table)]
    rows = pd.Series(notes.index, notes[KEY]).reindex([key for key, _, _ in keys])
    theirs = notes.reindex(rows.to_numpy()).reset_index(drop=True)

    hallucinated, omitted = review.read_yes_or_no(table, _HALLUCINATED), np.full(len(table), np.nan)
    if notes["reference"].any() and table.has(_OMITTED):
        wanted, facts = "how many of the reference's facts are left out", theirs["facts"].to_numpy(float)
        omitted = review.read_labels(table, _OMITTED, wanted, lambda word, row: _share(word, facts[row]))
    other_reference = (theirs["reference_key"] != [key for _, key, _ in keys]).to_numpy()
    stale = (rows.isna().to_numpy() & ~np.isnan(hallucinated)) | (other_reference & ~np.isnan(omitted))
    review.require_current(table, _HALLUCINATED, stale, hallucinated, omitted)
    drawn_from = {key for _, _, key in keys if key}
    columns = {
        OF_OTHER_OUTPUTS: pd.Series(float(drawn_from != {review.digest_of_all(notes)}), run.table.index),
        TURN: notes[TURN].astype(float),
        HALLUCINATED: review.settled(table, _HALLUCINATED, hallucinated, rows),
        OMITTED: review.settled(table, _OMITTED, omitted, rows),
    }
    return replace(run, table=run.table.assign(**columns))


def _share(word: str, facts: float) -> float | None:
    if np.isnan(facts):
        # The note is unknown, which is refused next.
        return 0
    if not facts:
        return np.nan
    count = review.count_in(word, facts)
    return None if count is None else count / facts


def _keyed(notes: pd.DataFrame, run: Run) -> pd.DataFrame:
    notes = review.keyed(notes, notes["patient"], ("source", "output"))
    references = [review.digest(reference)[:6] for reference in notes["reference"]]
    facts = run.table["reference_claims"][notes.index] if "reference_claims" in run.table else 0
    return notes.assign(reference_key=references, facts=facts).sort_values([TURN, KEY])
