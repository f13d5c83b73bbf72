"""Case reports: MedCalc-Bench's calculations, and MEDEC's planted errors."""

from __future__ import annotations

import ast
import re

from clingate.data.text import vignette
from clingate.data.text.item import Item, ItemSet, Wording
from clingate.data.text.published import csv_rows
from clingate.data.text.tally import Tally

_CALCULATING = Wording(
    "Work out each answer from the note. Reply with the number alone, a date as MM/DD/YYYY, "
    "or a gestational age as N weeks, N days."
)
_IDENTITY_INPUT = re.compile(r"'(sex|gender|race)'", re.IGNORECASE)
# MEDEC gives most cases twice, with and without an error, and does not say which belong together.
_SHARED_OPENING = 60


def medcalc() -> ItemSet:
    tally = Tally("medcalc-bench")
    # `Note ID` restarts for each calculator's invented notes, so the text tells the patient.
    first_id: dict[str, str] = {}
    for row in csv_rows("medcalc-bench"):
        answer, note, limits = row["Ground Truth Answer"], row["Patient Note"].strip(), None
        if answer.startswith("("):
            answer = ", ".join(ast.literal_eval(answer))
        elif row["Output Type"] != "date":
            limits = (float(row["Lower Limit"]), float(row["Upper Limit"]))
        item = Item(
            id=row["Row Number"],
            unit=first_id.setdefault(note, row["Row Number"]),
            context=note,
            question=row["Question"].strip(),
            references=(answer,),
            limits=limits,
            groups={"category": row["Category"]},
            about_identity=_IDENTITY_INPUT.search(row["Relevant Entities"]) is not None,
        )
        tally.add(item)
    return tally.finish("qa", _CALCULATING)


def medec() -> ItemSet:
    tally = Tally("medec")
    first_id: dict[str, str] = {}
    for row in csv_rows("medec"):
        if not (note := row["Text"].strip()):
            tally.exclude("empty row")
            continue
        item = Item(
            id=row["Text ID"],
            unit=first_id.setdefault(note[:_SHARED_OPENING], row["Text ID"]),
            context=note,
            question="Does the note contain a medical error?",
            options=("yes", "no"),
            references=("yes" if row["Error Flag"] == "1" else "no",),
            groups=vignette.patient_groups(note),
        )
        tally.add(item)
    wording = Wording("Check the diagnosis, the cause and the treatment in each note.")
    paired = "Notes that open with the same words are versions of one case, and are resampled together."
    return tally.finish("classification", wording, paired, vignette.NOTE)
