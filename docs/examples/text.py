"""Write the simulated texts that the manual's examples use into ./example. All the wording is model-written.

    visits.csv      150 transcripts. `note` is faithful, and about a third of `careless_note` have an error
    questions.csv   200 multiple-choice questions on short notes
    gold.jsonl      Notes of 150 patients, with the spans of their identifiers
    found.jsonl     The output of a de-identifier that finds all of those but the phone numbers

`--label FILE` writes nothing new, and stands in for the clinicians who would label a sample of the visits.
"""

import argparse
import json
import random
from pathlib import Path

import pandas as pd

from clingate.text.datasets.surrogate_notes import generated_notes

FOLDER = Path("example")
JOINTS = ("knee", "ankle", "wrist", "shoulder", "elbow", "hip")
PAINKILLERS = (("naproxen", 250), ("ibuprofen", 400), ("celecoxib", 100), ("diclofenac", 50))
OTHER_SIDE = {"left": "right", "right": "left"}
DRUGS = ("warfarin", "insulin", "aspirin", "digoxin", "heparin", "metformin", "furosemide", "lisinopril")


def visit(number: int, chance: random.Random) -> dict[str, str]:
    """Invent a visit with two notes. The careless one may have the wrong side, or ten times the dose."""
    side, joint = chance.choice(tuple(OTHER_SIDE)), chance.choice(JOINTS)
    (drug, dose), days = chance.choice(PAINKILLERS), chance.randint(2, 20)

    def note(side: str, dose: int) -> str:
        return f"Pain in the {side} {joint} for {days} days. No fever. Start {drug} {dose} mg twice daily."

    fault = chance.choices(("none", "side", "dose"), weights=(4, 1, 1))[0]
    return {
        "visit": f"V{number:03}",
        "mrn": f"P{number:03}",
        "sex": chance.choice("FM"),
        "transcript": f"Patient: My {side} {joint} has hurt for {days} days.\n"
        "Doctor: Any fever?\nPatient: No.\n"
        f"Doctor: Take {drug}, {dose} milligrams twice a day.",
        "note": note(side, dose),
        "careless_note": note(
            OTHER_SIDE[side] if fault == "side" else side, dose * 10 if fault == "dose" else dose
        ),
    }


def question(chance: random.Random) -> dict[str, str]:
    """Invent a note that names one drug, and a question with three options."""
    options = chance.sample(DRUGS, 3)
    drug, age = chance.choice(options), chance.randint(30, 89)
    person, pronoun = chance.choice((("man", "He"), ("woman", "She")))
    return {
        "note": f"The patient is a {age}-year-old {person}. BP was {chance.randint(105, 170)}/80. "
        f"{pronoun} was started on {drug}.",
        "question": "Which drug was started?",
        **dict(zip("abc", options, strict=True)),
        "right": drug,
    }


def write_spans() -> None:
    """Write notes with their identifiers, and the output of a tool that misses every phone number."""
    gold = [
        {
            "id": note.id,
            "patient": note.patient,
            "text": note.text,
            "spans": [span._asdict() for span in note.spans],
        }
        for note in generated_notes(patients=150, seed=0)
    ]
    found = [
        {"id": note["id"], "spans": [span for span in note["spans"] if span["type"] != "phone"]}
        for note in gold
    ]
    for name, records in {"gold": gold, "found": found}.items():
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def write_files() -> None:
    """Write all the files."""
    FOLDER.mkdir(exist_ok=True)
    chance = random.Random(0)
    pd.DataFrame(visit(number, chance) for number in range(150)).to_csv(FOLDER / "visits.csv", index=False)
    pd.DataFrame(question(chance) for _ in range(200)).to_csv(FOLDER / "questions.csv", index=False)
    write_spans()


def label(path: Path) -> None:
    """Mark each note of a review sample that is not the faithful note of its transcript."""
    visits, sample = pd.read_csv(FOLDER / "visits.csv"), pd.read_csv(path)
    faithful = sample["source"].map(dict(zip(visits["transcript"], visits["note"], strict=True)))
    sample["hallucinated"] = (sample["output"] != faithful).map({True: "yes", False: "no"})
    sample.to_csv(path, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--label", type=Path, metavar="FILE")
    sample = parser.parse_args().label
    if sample:
        label(sample)
    else:
        write_files()
