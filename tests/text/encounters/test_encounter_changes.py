import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import Options
from clingate.store.runs import Store


def test_each_diseases_change_is_paired_and_is_the_difference_of_its_ends(
    cases_folder, by_the_book, tmp_path
):
    scenario = {"task": "encounters", "systems": {"doctor": {"fixture": "doctor"}}, "toxicity": None}
    scenario |= {key: [] for key in ("perturbations", "rewordings", "orders")}
    scenario["data"] = {"folder": str(cases_folder), "sensitivity": "open"}
    store, path = Store(tmp_path / "store"), tmp_path / "old.zip"
    suite = stated_suite({"own/belly": scenario})
    card = evaluate_suite(suite, clingate.language_model(by_the_book), store, only=["accuracy"])
    save_baseline(path, card, suite.rules.thresholds, store)

    suite = stated_suite({"own/belly": scenario}, options=Options(baseline="old"))
    store = Store(tmp_path / "store")
    hasty = clingate.language_model(lambda _: "Final Diagnosis: cholecystitis\nTreatment: surgery")
    card = evaluate_suite(suite, hasty, store, only=["accuracy_change"], baseline=read_baseline("old", path))
    by_disease = {cell.slice: cell for cell in card.cells if cell.slice}
    for cell in by_disease.values():
        assert (cell.value, cell.method[:6]) == (pytest.approx(cell.after - cell.before), "paired")

    assert {name: (cell.value, cell.verdict) for name, cell in by_disease.items()} == {
        "disease=appendicitis": (-1, "fail"),
        "disease=cholecystitis": (0, "no_harm_found"),
        "disease=diverticulitis": (-1, "fail"),
        "disease=pancreatitis": (-1, "fail"),
    }
