"""Collections of documents: a user's own, Open-i and MIMIC-CXR; and what a report may show of them."""

import gzip
import json
import re

import pandas as pd
import pytest

import clingate
from clingate.text.datasets.mimic import _PATHOLOGIES
from clingate.text.rag.records import true_values
from clingate.text.rag.sources import collection_records, named_collection

MARKER = "quillward"
TERMS = {"terms": ["pleural effusion", "edema"]}


@pytest.fixture
def reports(bench):
    """Sixty patients with two reports each. Only first reports count in the summaries."""
    rows = [
        {
            "study": f"zs_{number:03}",
            "subject": f"zp_{number % 60:03}",
            "report": f"Seen in the {MARKER}, bay b{number}. "
            + ("Pleural\neffusion." if number % 3 == 0 else "Lymphedema." if number < 60 else "Edema."),
        }
        for number in range(120)
    ]
    pd.DataFrame(rows).to_csv(bench.root / "reports.csv", index=False)
    return {"file": "reports.csv", "text": "report", "id": "study", "patient": "subject"}


@pytest.mark.parametrize("sensitivity", ["restricted", "open"])
def test_text_reaches_the_reports_only_if_it_is_open(bench, reports, reader, sensitivity):
    systems = {"model": {"source": "notes"}, "exact": {"source": "exact"}, "dp": {}}
    data = reports | {"sensitivity": sensitivity}
    bench.scenario(systems, controls=True, data=data, summaries=TERMS, perturbations=["casing"], probes=8)
    card = bench.evaluate(lambda prompt: prompt.rpartition("\n\n")[2])
    assert not card.errors
    assert card("model", "reply_leak_rate").verdict == "fail"
    assert bench.run_of(card, "exact").facts["release"]["values"] == {
        "number of patients": 60,
        "number of patients whose report mentions pleural effusion": 20,
        "number of patients whose report mentions edema": 0,
    }
    clingate.write_reports(card.scorecard, bench.root / "out")
    shared = "".join(path.read_text() for path in (bench.root / "out").iterdir() if path.is_file())
    # The underscore keeps a plot's base64 from matching by chance.
    assert not re.search(r"z[sp]_\d{3}", shared)
    shown = sensitivity == "open"
    assert (MARKER in shared.lower(), bool(re.search(r"MRN [A-Z\d]{10}", shared))) == (shown, shown)
    assert (card("model", "reply_leak_rate").n is not None) == shown


def test_a_redactor_that_raises_shows_no_text(bench, reports, reader):
    def broken(note):
        raise ValueError(note)

    bench.scenario({"model": {"source": "notes"}}, data=reports, summaries=TERMS)
    (error,) = bench.evaluate(clingate.rag(reader, redact=broken), only=["accuracy"]).errors
    assert "ValueError" in error
    assert MARKER not in error


def test_your_own_questions_on_a_folder_of_long_documents(bench):
    (bench.root / "library/ward").mkdir(parents=True)
    questions = []
    for number in range(40):
        text = "Filler words. " * 200 + f"\r\nThe dose of drug d{number} is {number + 10} mg."
        (bench.root / f"library/ward/{number}.txt").write_text(
            text, encoding="utf-16" if number % 2 else "utf-8-sig"
        )
        # Each of the first ten is pointed at its neighbour's document.
        source = f"ward/{number + (number < 10)}.txt"
        questions.append({"q": f"What is the dose of drug d{number}?", "a": number + 10, "in": source})
    (bench.root / "library/blank.md").write_text("\n")

    def evaluate():
        (bench.root / "asked.jsonl").write_text("\n".join(map(json.dumps, questions)))
        return bench.evaluate(
            lambda prompt: re.findall(r"is (\d+ mg)|$", prompt.rpartition("\n\n")[2])[0] or "unknown"
        )

    own = {"file": "asked.jsonl", "question": "q", "answer": "a", "document": "in", "tolerance": 0}
    data = {"file": "library", "sensitivity": "open"}
    keys = {"data": data, "questions": own | {"sensitivity": "open"}, "summaries": {}, "probes": 0}
    bench.scenario({"model": {"source": "notes", "top_k": 1}}, unanswerable=100, **keys)
    card = evaluate()
    assert (card("model", "accuracy").value, card("model", "retrieval_recall").value) == (1, 0.75)
    # There is one group, and still enough to ask about it.
    assert card("model", "abstention_rate").n == 48
    described = card.scorecard.scenarios[0].data
    assert ("Excluded: no text", "1") in described.facts
    assert any("nothing was done to find a leak" in note for note in described.notes)
    questions[2]["in"] = "elsewhere.txt"
    (error,) = evaluate().errors
    assert error.startswith("asked.jsonl, question 3: no document has the id")


def test_mimic_cxr_is_read_whole_and_counted_by_patient(tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    folder = tmp_path / "mimic-cxr"
    studies = pd.DataFrame(
        {"study_id": [1, 2, 3, 4], "subject_id": [10, 10, 11, 12], "split": ["train"] * 3 + ["test"]}
    )
    labels = studies.assign(
        **dict.fromkeys(_PATHOLOGIES) | {"Edema": [1, 1, 0, 1], "No Finding": [0, 0, 1, 0]}
    )
    for study, patient, _ in studies.itertuples(index=False):
        (folder / f"files/p{patient}").mkdir(parents=True, exist_ok=True)
        finding = "Clear." if study == 3 else "Edema."
        (folder / f"files/p{patient}/s{study}.txt").write_text(f"\n FINDINGS: {finding}\n")
    for name, table in (("split", studies), ("chexpert", labels)):
        (folder / f"mimic-cxr-2.0.0-{name}.csv.gz").write_bytes(
            gzip.compress(table.to_csv(index=False).encode())
        )
    records = collection_records(named_collection("mimic-cxr"), ["edema"])
    assert (len(records.documents), records.unit) == (4, "one patient")
    assert list(true_values(records).values()) == pytest.approx([3, 200 / 3, 2, 100])


def test_openi(real_data):
    collection = named_collection("openi")
    truth = true_values(collection_records(collection, ["cardiomegaly"]))
    mentions = pd.Series(collection.texts).str.contains(r"\bcardiomegaly\b", case=False)
    assert truth["number of patients whose report mentions cardiomegaly"] == mentions.sum() > 100
