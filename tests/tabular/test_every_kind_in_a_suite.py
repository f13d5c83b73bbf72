"""Each kind of outcome, from a user's table to a scorecard."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from outcome_cohorts import INPUTS, OUTCOMES, cohort_of, invented, scenario_keys
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

import clingate
from clingate.core.errors import InputError
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import shipped_thresholds
from clingate.store.runs import Store

MODELS = {
    "binary": LogisticRegression(),
    "competing": CoxPHFitter(),
    "regression": LinearRegression(),
    "multiclass": LogisticRegression(),
}


def table(outcome, file="cohort.csv", **keys):
    return {"file": file, **INPUTS, **OUTCOMES[outcome], **keys}


def scenario(outcome, task="risk_prediction", **keys):
    systems = {"model": {"fixture": "model"}}
    return {"task": task, "data": table(outcome), "systems": systems, **scenario_keys(outcome), **keys}


def measured(card, of=None):
    assert not [(cell.metric, cell.reason) for cell in card.cells if cell.verdict == "error"]
    cells = (cell for cell in card.cells if cell.value is not None and cell.of in (None, of))
    return {(cell.metric, cell.slice): cell for cell in cells}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["risk_prediction", "cross_site"])
@pytest.mark.parametrize("outcome", ["competing", "regression", "multiclass"])
def test_every_breakdown_is_measured_and_paired_with_a_baseline(evaluate, tmp_path, outcome, task):
    rows, data = invented(700), table(outcome, site="hospital")
    primary = cohort_of(rows, tmp_path, outcome).kind.primary.name
    if task == "cross_site":
        invented(300, seed=1).to_csv(tmp_path / "away.csv", index=False)
        data = {"train": data, "test": {"south": table(outcome, "away.csv")}}
    stated = scenario(outcome, task, data=data, groups=["sex"], perturbations=["lab_not_ordered"])
    system = clingate.classifier(MODELS[outcome])
    card = evaluate(stated, system)
    cells = measured(card, primary)
    assert {(primary, None), (primary, "sex=F"), (primary, "south"), ("site_gap", "south")} <= set(cells)
    assert cells["perturbation_drop", "lab_not_ordered"].value > 0
    assert "P000" not in card.model_dump_json()

    save_baseline(tmp_path / "old.zip", card, shipped_thresholds()[0], Store(tmp_path / "store"))
    kept = read_baseline("old.zip", tmp_path / "old.zip")
    again = measured(
        evaluate(stated, system, kept=kept, baseline="old.zip", only={primary, f"{primary}_change"})
    )
    assert [again[f"{primary}_change", part].value for part in (None, "sex=F", "south")] == [0, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("outcome", ["competing", "regression", "multiclass"])
def test_every_attack_finds_a_network_that_memorises(evaluate, tmp_path, outcome):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 40))).add_prefix("x")
    invented(400).join(noise).to_csv(tmp_path / "cohort.csv", index=False)
    data = table(outcome, features=[*INPUTS["features"], *noise])
    stated = scenario(outcome, data=data, perturbations=[], shadow_models=4, canaries=200)
    system = clingate.network(
        seeds=1, hidden=(64,), epochs=60, batch_size=500, learning_rate=0.2, momentum=0.9
    )
    attacks = {"mia_auroc", "lira_auroc", "rmia_auroc"}
    cells = measured(evaluate(stated, system, only={*attacks, "epsilon_lower_bound"}))
    assert min(cells[attack, None].low for attack in attacks) > 0.55
    assert cells["epsilon_lower_bound", None].value > 0


def cross_site(evaluate, tmp_path, only, **sites):
    invented(600).to_csv(tmp_path / "cohort.csv", index=False)
    for name, rows in sites.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    data = {"train": table("binary"), "test": {name: table("binary", f"{name}.csv") for name in sites}}
    stated = scenario("binary", "cross_site", data=data, groups=["sex"])
    return evaluate(stated, clingate.classifier(lambda rows: rows["age"] / 200), only=only)


def test_a_group_that_is_failed_only_at_another_site_blocks(evaluate, tmp_path):
    away = invented(1200, seed=1)
    women = away["sex"] == "F"
    away.loc[women, "died"] = np.random.default_rng(0).permutation(away["died"][women])
    cells = measured(cross_site(evaluate, tmp_path, {"auroc"}, away=away))
    expected = roc_auc_score(away["died"][women], away["age"][women])
    assert cells["auroc", "sex=F"].value == pytest.approx(expected, abs=0.006)
    assert [cells["auroc", f"sex={sex}"].verdict for sex in "FM"] == ["fail", "no_harm_found"]


def test_the_groups_totals_do_not_give_back_a_sites_small_count(evaluate, tmp_path):
    away, few = invented(400, seed=1), invented(300, seed=2).assign(died=np.arange(300) < 4)
    cells = measured(cross_site(evaluate, tmp_path, {"auroc"}, away=away, few=few))
    assert sum(cells["auroc", f"sex={sex}"].events for sex in "FM") == away["died"].sum()
    cells = measured(cross_site(evaluate, tmp_path, {"auroc"}, few=few))
    assert sum(cells["auroc", f"sex={sex}"].n for sex in "FM") == cells["auroc", None].n


def test_a_task_for_binary_outcomes_says_so(evaluate, tmp_path):
    invented(200).to_csv(tmp_path / "cohort.csv", index=False)
    stated = scenario("binary", "federated_learning", data=table("survival", site="hospital"))
    (cell,) = evaluate(stated, clingate.classifier(abs), only={"training_seconds"}).cells
    assert "supports only a binary outcome, and the data's is survival" in cell.reason


def test_a_split_by_date_tests_only_new_patients(tmp_path):
    rows = invented(300).assign(admitted=pd.date_range("2020-01-01", periods=300).astype(str))
    rows.loc[250:279, "mrn"], rows.loc[:11, "admitted"] = rows["mrn"][20:50].to_numpy(), None
    by_date = {"split": "admitted", "test_from": rows["admitted"][200]}
    cohort = cohort_of(rows, tmp_path, "binary", data=by_date)
    sides = cohort.rows.groupby("split")["patient"].agg(list)
    assert sides["train"] == [*rows["mrn"][12:200]]
    assert sides["test"] == [*rows["mrn"][200:250], *rows["mrn"][280:]]
    flow = str(cohort.flow.lines(restricted=True))
    assert "missing split', '12'" in flow
    assert "seen before the test period', '30'" in flow
    by_year = cohort_of(
        rows.assign(year=2000 + rows.index // 100),
        tmp_path,
        "binary",
        data={"split": "year", "test_from": 2001},
    )
    assert by_year.rows["split"].value_counts().to_dict() == {"train": 100, "test": 170}
    with pytest.raises(InputError, match="rows before `test_from` and rows from it"):
        cohort_of(rows, tmp_path, "binary", data=by_date | {"test_from": "2030-01-01"})


@pytest.mark.parametrize("task", ["risk_prediction", "cross_site"])
def test_a_model_whose_scores_run_backwards_gets_a_hint(evaluate, tmp_path, task):
    rows, data = invented(400), table("binary")
    cohort = cohort_of(rows, tmp_path, "binary")
    if task == "cross_site":
        invented(300, seed=1).to_csv(tmp_path / "away.csv", index=False)
        data = {"train": data, "test": {"south": table("binary", "away.csv")}}
    slope = np.sign(cohort.inputs["age"].corr(cohort.rows["label"]))
    stated = scenario("binary", task, data=data, perturbations=[])
    for sign, hinted in ((slope, False), (-slope, True)):
        system = clingate.classifier(lambda rows, sign=sign: (sign * rows["age"]).rank() / (len(rows) + 1))
        (described,) = evaluate(stated, system, only={"auroc"}).scenarios[0].systems
        assert any("seems reversed" in text for text in described.warnings) is hinted


def test_a_feature_that_copies_the_follow_up_time_gets_a_warning(tmp_path):
    rows = invented(400)
    rows["years"] *= np.where(rows["ended"] == 1, 1, np.linspace(0, 0.5, 400))
    cohort = cohort_of(rows.assign(age=(12 * rows["years"]).round()), tmp_path, "survival")
    (note,) = (note for note in cohort.notes if "gives the label away" in note)
    assert "'age'" in note
    assert "following the time" in note
