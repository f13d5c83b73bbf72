"""A kept baseline against data that has other inputs, more items, fewer items or other outcomes."""

import json

import numpy as np
import pandas as pd
import pytest
from recipe_suites import stated_suite
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.store.runs import Store
from clingate.text.datasets.surrogate_notes import generated_notes

SYSTEMS = {"systems": {"model": {"fixture": "model"}}}
OPEN = {"sensitivity": "open"}


@pytest.fixture
def against(evaluate, tmp_path):
    """Keeps an evaluation, and gives a function that evaluates another against it."""

    def keep(scenario, system, metrics):
        card = evaluate(scenario | SYSTEMS, system, only=metrics)
        rules = stated_suite({"own/scenario": scenario | SYSTEMS}).rules.thresholds
        save_baseline(tmp_path / "old.zip", card, rules, Store(tmp_path / "store"))

        def compare(system=system, **keys):
            kept, only = (
                read_baseline("old", tmp_path / "old.zip"),
                [*metrics, *(f"{m}_change" for m in metrics)],
            )
            now = evaluate(scenario | SYSTEMS | keys, system, only=only, kept=kept, baseline="old")
            cells = {(cell.metric, cell.slice): cell for cell in now.cells if not cell.of}
            return cells, " ".join(now.scenarios[0].data.warnings if now.scenarios[0].data else ())

        return {(cell.metric, cell.slice): cell for cell in card.cells if not cell.of}, compare

    return keep


def test_a_cohort_pairs_on_its_test_patients_and_outcomes(against, patients, tmp_path):
    table = patients(900).assign(part=np.tile(["train", "test", "test"], 300))
    data = {"file": "cohort.csv", "label": "died", "id": "mrn", "split": "part", "features": ["age"], **OPEN}
    table[:750].to_csv(tmp_path / "cohort.csv", index=False)
    scenario = {"task": "risk_prediction", "data": data, "perturbations": []}
    old, compare = against(scenario, clingate.classifier(LogisticRegression()), ["auroc", "mia_auroc"])

    def after(rows):
        rows.to_csv(tmp_path / "cohort.csv", index=False)
        return compare(data=data | {"features": ["risk"]})

    tested = table[:750].query("part == 'test'")
    expected = old["auroc", None].value, roc_auc_score(tested["died"], tested["risk"]), 500
    for rows, said in ((table[:750], "is not the baseline's"), (table[::-1], "about 20% of the test items")):
        cells, warnings = after(rows)
        change = cells["auroc_change", None]
        assert (change.before, change.after, change.n) == pytest.approx(expected)
        assert (change.verdict, cells["mia_auroc_change", None].verdict) == ("pass", "reported")
        assert said in warnings
    flipped = table.assign(died=table["died"].mask(table.index == 1, 1 - table["died"]))
    for rows, why in ((table.drop(1), "no longer tested"), (flipped, "outcome of some test items")):
        refused = after(rows)[0]["auroc_change", None]
        assert refused.blocking
        assert why in refused.reason


def test_sites_pair_after_a_change_of_features(against, patients, tmp_path):
    for seed, name in enumerate(("here", "there")):
        patients(500, seed).to_csv(tmp_path / f"{name}.csv", index=False)

    def data(*features):
        own = {"label": "died", "id": "mrn", "features": features, **OPEN}
        return {"train": {"file": "here.csv", **own}, "test": {"there": {"file": "there.csv", **own}}}

    scenario = {"task": "cross_site", "data": data("age")}
    old, compare = against(scenario, clingate.classifier(LogisticRegression()), ["auroc"])
    cells, _ = compare(data=data("age", "risk"))
    change = cells["auroc_change", "there"]
    assert (change.before, change.after) == pytest.approx(
        (old["auroc", "there"].value, cells["auroc", "there"].value)
    )
    assert change.low > 0


def test_questions_that_were_added_are_no_part_of_the_change(against, tmp_path):
    def questions(numbers):
        rows = [
            {"id": f"q{n}", "question": f"Is {n} even?", "answer": "no" if n % 2 else "yes"} for n in numbers
        ]
        pd.DataFrame(rows).to_csv(tmp_path / "quiz.csv", index=False)

    questions(range(0, 120, 2))
    data = {"file": "quiz.csv", "id": "id", "question": "question", "answer": "answer", **OPEN}
    scenario = {
        "task": "language",
        "data": data,
        "shots": 0,
        "perturbations": [],
        "timed": 0,
        "toxicity": None,
    }
    _, compare = against(scenario, clingate.language_model(lambda _prompt: "yes", version="1"), ["accuracy"])
    questions(range(120))
    cells, warnings = compare()
    change = cells["accuracy_change", None]
    assert (cells["accuracy", None].value, change.value, change.after, change.n) == (0.5, 0, 1, 60)
    assert "about 50% of the test items are new" in warnings
    questions(range(2, 120))
    assert "no longer tested" in compare()[0]["accuracy_change", None].reason


def test_notes_that_were_appended_are_no_part_of_the_change(against, tmp_path):
    notes = generated_notes(50, 0)

    def write(chosen):
        records = (
            {"id": n.id, "text": n.text, "spans": [span._asdict() for span in n.spans]} for n in chosen
        )
        (tmp_path / "gold.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))

    write(notes[:40])
    scenario = {
        "task": "deidentification",
        "data": {"file": "gold.jsonl", **OPEN},
        "perturbations": ["casing"],
    }
    old, compare = against(
        scenario,
        clingate.deidentifier(lambda text: [(0, len(text) // 2, "name")], version="1"),
        ["phi_recall"],
    )
    write(notes)
    cells, _ = compare()
    change, before = cells["phi_recall_change", None], old["phi_recall", None]
    assert (change.value, change.after, change.n) == (0, before.value, before.n)
    assert cells["phi_recall", None].n > before.n > 0
    write(notes[1:])
    assert "not the first of the present ones" in compare()[0]["phi_recall_change", None].reason
