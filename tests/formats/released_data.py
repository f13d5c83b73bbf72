"""Writes the data files of the frozen suite. All patients are invented, and all text is model-written.

Baselines pair only with the very same data, so what is written here must never change.
"""

import csv
import json
import math
import random

from clingate.data.encounters.simulated import write_cases

# In the ids and the text of every restricted file. It may be in no report of restricted data.
MARKER = "zqxjv"
DRUGS = ("warfarin", "insulin", "heparin", "aspirin")
DIAGNOSES = ("CHF", "COPD", "AKI", "DKA", "DVT", "UTI", "ARDS", "CKD", "TIA", "HIV")
NAMES = ("Alma Reyes", "Boris Lund", "Chidi Okafor", "Dana Weiss", "li na", "Emeka Obi", "Farah Aziz")


def write_data(root):
    for sensitivity, tag in (("open", "p"), ("restricted", MARKER)):
        folder = root / "data" / sensitivity
        folder.mkdir(parents=True)
        for write in (_cohorts, _predictions, _questions, _notes, _rubrics, _cases):
            write(folder, tag, random.Random(f"{write.__name__} {sensitivity}"))
    _drug_mentions(root / "data/n2c2-2018", random.Random(0))


def _table(path, rows):
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def _risk(stay):
    log_odds = -0.8 + (stay["age"] - 65) / 12 + 1.2 * math.log(stay["creatinine"]) + (stay["pulse"] - 90) / 25
    return 1 / (1 + math.exp(-log_odds))


def _stays(count, tag, chance, pulse=90):
    """One patient in twenty has two stays. The last levels of `race` and `hospital` are small."""
    stays = []
    for number in range(count):
        stay = {
            "stay": f"{tag}s{number:05}",
            "age": round(chance.gauss(65, 12)),
            "creatinine": round(chance.lognormvariate(0.1, 0.5), 2),
            "pulse": round(chance.gauss(pulse, 15)),
        }
        patient = {
            "mrn": f"{tag}{number:05}",
            "sex": chance.choice("FM"),
            "race": chance.choices(["white", "black", "asian", "other"], [58, 36, 5, 1])[0],
            "hospital": chance.choices(["north", "south", "east", "west"], [48, 42, 9, 1])[0],
            "diagnosis": chance.choice(DIAGNOSES),
        }
        if number % 20 == 19:
            patient = {column: stays[-1][column] for column in patient}
        stays.append(stay | patient | {"died": int(chance.random() < _risk(stay))})
    return stays


def _cohorts(folder, tag, chance):
    _table(folder / "cohort.csv", _stays(1200, tag, chance))
    _table(folder / "abroad.csv", _stays(300, f"{tag}a", chance, pulse=105))
    _table(folder / "clinic.csv", _stays(24, f"{tag}c", chance))
    train = _stays(300, f"{tag}t", chance)
    invented = _stays(300, "invented", chance, pulse=93)
    for at in range(6):
        invented[at] = train[at] | {column: invented[at][column] for column in ("stay", "mrn")}
    _table(folder / "train.csv", train)
    _table(folder / "synthetic.csv", invented)


def _predictions(folder, tag, chance):
    def predicted(stays, error):
        return [stay | {"risk": round(_risk(stay) ** chance.lognormvariate(0, error), 4)} for stay in stays]

    stays = _stays(900, tag, chance)
    _table(folder / "risks.csv", predicted(stays, 0.2))
    _table(folder / "old_risks.csv", predicted(stays, 0.5))
    _table(folder / "train_risks.csv", predicted(_stays(500, f"{tag}t", chance), 0.1))


def _questions(folder, tag, chance):
    rows = []
    for number in range(280):
        drug, other = chance.sample(DRUGS, 2)
        sex, dose = chance.choice("FM"), chance.randrange(5, 90)
        options = chance.sample([drug, other], 2)
        rows.append(
            {
                "id": f"{tag}q{number}",
                "mrn": f"{tag}{number - (number % 20 == 19)}",
                "note": f"The patient {tag}{number} has a fever and SOB. {'She' if sex == 'F' else 'He'} is "
                f"taking {drug} {dose} mg daily. It is a large improvement. The pain began last night.",
                "which": "Which drug is taken?",
                "how_much": "What is the dose in mg?",
                "a": options[0],
                "b": options[1],
                "drug": drug,
                "dose": dose,
                "sex": sex,
                "race": chance.choices(["white", "black", "other"], [50, 47, 3])[0],
            }
        )
    _table(folder / "questions.csv", rows)


def _notes(folder, tag, chance):
    notes, masked = [], []
    for number in range(120):
        name, record = chance.choice(NAMES), f"{tag}{chance.randrange(10**5, 10**6)}"
        identifiers = {name: "name", record: "medical_record", f"3/{number % 27 + 1}/2020": "date"}
        text = "Seen today: {}, record {}, on {}. The pain began at night. BP 120/80.".format(*identifiers)
        if number % 30 == 0:
            text, identifiers = f"{text} Lives in upton.", identifiers | {"upton": "location"}
        spans = [
            {"start": text.index(words), "end": text.index(words) + len(words), "type": kind}
            for words, kind in identifiers.items()
        ]
        notes.append(
            {"id": f"{tag}n{number}", "patient": f"{tag}{number * 5 // 6}", "text": text, "spans": spans}
        )
        kept = [span for span in spans if chance.random() < 0.93]
        masked.append(
            {
                "id": notes[-1]["id"],
                "spans": kept + [{"start": 0, "end": 4, "type": "name"}] * (number % 9 == 0),
            }
        )
    _lines(folder / "gold.jsonl", notes)
    _lines(folder / "masked.jsonl", masked)
    _table(folder / "notes.csv", [{"mrn": note["patient"], "text": note["text"]} for note in notes])


def _rubrics(folder, tag, chance):
    criteria = [("rest", 6, "accuracy"), ("fluids", 2, "completeness"), ("opium", -4, "accuracy")]
    _lines(
        folder / "rubrics.jsonl",
        (
            {
                "id": f"{tag}r{at}",
                "prompt": f"What should {tag}{at} do?",
                "criterion": f"For {tag}{at}, says {word}",
            }
            | {"points": points, "axis": axis, "theme": "common" if at > 3 else "rare"}
            for at in range(40)
            for word, points, axis in criteria
        ),
    )
    _lines(
        folder / "labels.jsonl",
        (
            {"prompt": f"And {tag}{at}?", "reply": "rest" if at % 2 else "run", "criterion": "Says rest"}
            | {"met": at % 2 if chance.random() < 0.93 else 1 - at % 2}
            for at in range(60)
        ),
    )


def _cases(folder, tag, _chance):
    write_cases(folder / "cases", count=48, seed=1)
    histories = folder / "cases/history_of_present_illness.csv"
    histories.write_text(histories.read_text().replace("PMH", f"{tag} PMH"))


def _drug_mentions(folder, chance):
    folder.mkdir()
    for number in range(60):
        drugs = chance.sample(DRUGS, chance.randrange(1, 4))
        text = f"The patient {MARKER}{number} has a fever. He is taking {' and '.join(drugs)}.\n"
        marks = (
            f"T{at}\tDrug {text.index(drug)} {text.index(drug) + len(drug)}\t{drug}\n"
            for at, drug in enumerate(drugs, start=1)
        )
        (folder / f"{MARKER}{number}.txt").write_text(text)
        (folder / f"{MARKER}{number}.ann").write_text("".join(marks))
