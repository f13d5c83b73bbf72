"""The search of count_search.py, on seeded studies with nested and crossed columns.

It must recover counts from the same studies as open data, and none from them as restricted data.
Set CLINGATE_SEARCH_SEEDS to search more studies of each task.
"""

import json
import os

import numpy as np
import pandas as pd
import pytest
from blind_search import junit_beyond, numbers_beyond, small_counts
from count_search import recovered_counts
from count_studies import (
    RISK_GATES,
    check_risks,
    cross_site,
    deid,
    imported,
    json_fields,
    language,
    multiclass,
    names,
    outputs,
    own_rag,
    predictions,
    regression,
    risk_study,
    sets,
    survival,
    weighted,
    written_notes,
)
from recipe_suites import evaluate_suite, stated_suite
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.store.runs import Store

SEEDS = int(os.environ.get("CLINGATE_SEARCH_SEEDS", "1"))
DRAWN = [predictions, survival, regression, multiclass, weighted, cross_site]
DRAWN += [language, outputs, sets, json_fields, written_notes, own_rag, deid, names, imported]
each_task = pytest.mark.parametrize("task", DRAWN)


@each_task
def test_the_search_recovers_counts_where_nothing_is_masked(task, tmp_path):
    assert recovered_counts(*task(tmp_path, 0, "open"))


@each_task
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_search_recovers_no_count_of_restricted_data(task, seed, tmp_path):
    study, card = task(tmp_path, seed, "restricted")
    assert recovered_counts(study, card) | small_counts(card) == {}


def test_a_region_less_a_site_that_was_left_out_gives_no_count(tmp_path):
    assert recovered_counts(*cross_site(tmp_path, 2, "restricted")) == {}


def test_a_field_that_a_few_references_lack_does_not_give_how_many():
    right = [{"drug": "a", "dose": 1} if at >= 4 else {"drug": "a"} for at in range(200)]
    said = [
        record | ({"drug": "b", "dose": 2} if at % 4 == 3 and at > 4 else {})
        for at, record in enumerate(right)
    ]
    rows = pd.DataFrame({"right": map(json.dumps, right), "said": map(json.dumps, said)})
    for sensitivity, found in (("open", True), ("restricted", False)):
        card = clingate.check_outputs(
            rows, kind="json", output="said", reference="right", sensitivity=sensitivity
        )
        assert bool(counts := small_counts(json.loads(card.to_json()))) == found, counts


def test_a_site_that_lacks_a_few_values_does_not_give_how_many(tmp_path):
    rows = patients(900, 300).assign(age=np.random.default_rng(0).normal(65, 10, 900))
    rows[::2].to_csv(tmp_path / "home.csv", index=False)
    rows.assign(age=rows["age"].mask(rows.index < 6) + 15)[1::2].to_csv(tmp_path / "away.csv", index=False)
    home, away = ({"file": name, "label": "died", "features": ["age"]} for name in ("home.csv", "away.csv"))
    scenario = {"task": "cross_site", "data": {"train": home, "test": {"away": away}}}
    suite = stated_suite(
        {"own/sites": scenario | {"systems": {"model": {"fixture": "model"}}}}, root=tmp_path
    )
    model, store = clingate.classifier(LogisticRegression()), Store(tmp_path / "store")
    (cell,) = evaluate_suite(suite, model, store, only=["out_of_range_share"]).cells
    assert (cell.n, cell.rounded_to, cell.value > 0.05) == (None, 0.02, True)


def test_a_rare_trait_of_names_is_not_named():
    origins = ["common"] * 120 + ["quillward"] * 3
    spans = [[{"start": 0, "end": 3, "type": "name", "origin": origin}] for origin in origins]
    gold = pd.DataFrame({"id": map(str, range(len(spans))), "text": "Ann came", "spans": spans})
    for sensitivity, named in (("open", True), ("restricted", False)):
        card = clingate.check_deid(gold=gold, pred=gold, sensitivity=sensitivity)
        assert ("quillward" in card.to_json()) == named


def patients(size, deaths, **levels):
    """Patients of whom a model finds three fifths of the deaths and flags a third of the rest."""
    died = np.arange(size) < deaths
    flagged = np.where(died, np.arange(size) % 5 < 3, np.arange(size) % 3 == 0)
    risk = 0.5 * flagged + np.random.default_rng(size).uniform(0.01, 0.49, size)
    return pd.DataFrame({"died": died * 1, "risk": risk, **levels})


def uncounted(card):
    return {cell["slice"] for cell in card["cells"] if cell["metric"] == "auroc" and cell["n"] is None}


def test_a_region_less_its_large_hospital_does_not_give_its_small_one(tmp_path):
    hospitals = [
        (400, 120, "north"),
        (6, 2, "north"),
        (500, 150, "south"),
        (300, 90, "west"),
        (80, 30, "west"),
    ]
    parts = (patients(n, deaths, region=region, site=f"h{n}") for n, deaths, region in hospitals)
    rows, columns = pd.concat(parts, ignore_index=True), ["region", "site"]
    study = risk_study(rows, columns)
    unmasked, masked = (
        check_risks(tmp_path, rows, columns, kind, *RISK_GATES) for kind in ("open", "restricted")
    )
    assert {6, 2} <= set(recovered_counts(study, unmasked).values())
    assert recovered_counts(study, masked) == {}
    assert [cell["verdict"] for cell in masked["cells"]] == [cell["verdict"] for cell in unmasked["cells"]]
    assert uncounted(masked) == {"h400", "(small levels)"}


def test_one_small_group_hides_one_other_and_the_rest_of_the_table_is_shown(tmp_path):
    races = {"white": (1500, 400), "black": (500, 150), "hispanic": (290, 80), "rare": (7, 3)}
    rows = pd.concat([patients(*counts, race=race) for race, counts in races.items()], ignore_index=True)
    card = check_risks(tmp_path, rows, ["race"], "restricted", *RISK_GATES)
    (table,) = (exhibit["rows"] for exhibit in card["exhibits"] if exhibit["name"] == "rates by race")
    assert [row[:3] + row[4:5] for row in table] == [
        ["black", "500", "150", "0.600"],
        ["hispanic", "withheld", "withheld", "withheld"],
        ["white", "1,500", "400", "0.600"],
    ]
    assert uncounted(card) == {"race=hispanic"}
    exact = {cell["slice"]: cell["value"] for cell in card["cells"] if cell["metric"] == "sensitivity"}
    assert (exact["race=white"], exact["race=hispanic"]) == (0.6, None)


def test_the_plot_of_a_score_that_flags_few_does_not_show_how_many(tmp_path):
    rows = patients(1000, 200).assign(risk=np.isin(range(1000), [0, 1, 2, 3, 500, 501, 502]) * 1)
    for sensitivity, found in (("open", True), ("restricted", False)):
        card = check_risks(tmp_path, rows, [], sensitivity, RISK_GATES[0])
        assert (7 in recovered_counts(risk_study(rows, []), card).values()) == found
    assert "0.007" not in json.dumps(card["exhibits"])


def test_a_change_in_sensitivity_does_not_give_the_few_who_changed_sides(tmp_path):
    rows = patients(600, 200)
    rows["old"] = rows["risk"].mask(rows.index.isin([0, 1, 2]), 0.2)
    for sensitivity, found in (("open", [3]), ("restricted", [])):
        card = check_risks(tmp_path, rows, [], sensitivity, RISK_GATES[0])
        assert list(recovered_counts(risk_study(rows, []), card).values()) == found


def test_every_other_output_holds_only_what_the_scorecard_does(tmp_path):
    """So a search of scorecard.json is a search of them all."""
    predictions(tmp_path, 1, "restricted")
    clingate.write_reports(clingate.read_scorecard(tmp_path / "out/scorecard.json"), tmp_path / "again")
    written = [path for path in (tmp_path / "out").iterdir() if not path.name.startswith(".")]
    assert {".html", ".md", ".csv", ".json"} <= {path.suffix for path in written}
    for path in written:
        assert path.read_bytes() == (tmp_path / "again" / path.name).read_bytes(), path.name


def test_a_number_that_the_scorecard_hides_is_found_in_junit_and_in_the_terminal(tmp_path):
    card = {"cells": [{"case": "a-auroc", "slice": "h0", "value": 0.8126, "n": None}]}
    assert numbers_beyond(card, "auroc is 0.813 (n = 406) or 0.79") == ["0.79", "406"]
    (tmp_path / "junit.xml").write_text(
        '<testsuite><testcase name="test_gate[a-auroc]"><properties><property name="n[h0]" value="406"/>'
        '<property name="value[h0]" value="0.8126"/></properties><failure>of 400</failure></testcase>'
        "</testsuite>"
    )
    assert junit_beyond(card, tmp_path / "junit.xml") == ["a-auroc: n[h0]", "400"]
