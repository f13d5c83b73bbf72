"""Conversations between doctor and patient: MTS-Dialog and ACI-Bench."""

from __future__ import annotations

from clingate.data.text.item import Item, ItemSet, Wording
from clingate.data.text.published import csv_rows, file_names
from clingate.data.text.tally import Tally

_SECTIONS = {
    "ALLERGY": "allergies",
    "ASSESSMENT": "assessment",
    "CC": "chief complaint",
    "DIAGNOSIS": "diagnosis",
    "DISPOSITION": "disposition",
    "EDCOURSE": "emergency department course",
    "EXAM": "examination",
    "FAM/SOCHX": "family and social history",
    "GYNHX": "gynecologic history",
    "GENHX": "history of present illness",
    "IMAGING": "imaging",
    "IMMUNIZATIONS": "immunizations",
    "LABS": "laboratory results",
    "MEDICATIONS": "medications",
    "OTHER_HISTORY": "other history",
    "PASTMEDICALHX": "past medical history",
    "PASTSURGICAL": "past surgical history",
    "PLAN": "plan",
    "PROCEDURES": "procedures",
    "ROS": "review of systems",
}


def mts_dialog() -> ItemSet:
    tally = Tally("mts-dialog")
    first_id: dict[str, str] = {}
    for path in file_names("mts-dialog"):
        part = path.removeprefix("MTS-Dialog-").removesuffix(".csv").partition("-MEDIQA")[0]
        for row in csv_rows("mts-dialog", path):
            name, dialogue = f"{part}-{row['ID']}", _turns(row["dialogue"])
            item = Item(
                id=name,
                unit=first_id.setdefault(dialogue, name),
                context=dialogue,
                question="In which section of the note does this belong?",
                options=tuple(_SECTIONS.values()),
                references=(_SECTIONS[row["section_header"]],),
            )
            tally.add(item, pool=not part.startswith("Test"))
    wording = Wording("File each conversation under a section of the clinical note.", "Conversation")
    return tally.finish("classification", wording)


def aci_bench() -> ItemSet:
    tally = Tally("aci-bench")
    for path in file_names("aci-bench"):
        for row in csv_rows("aci-bench", path):
            visit = row["encounter_id"]
            item = Item(
                id=visit, unit=visit, context=_turns(row["dialogue"]), references=(row["note"].strip(),)
            )
            tally.add(item, pool=path == "valid.csv")
    wording = Wording(
        "Write the clinical note for each visit: history, examination, results, and assessment and plan.",
        "Conversation",
        "Note",
    )
    return tally.finish("summarization", wording)


def _turns(dialogue: str) -> str:
    return "\n".join(filter(None, map(str.strip, dialogue.splitlines())))
