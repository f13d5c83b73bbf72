"""A user's own tables: sites, a declared split, and a file of predictions as a system."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

SCENARIO = "evals/tabular_own/death.yaml"


def test_each_site_is_left_out_in_turn_and_a_different_one_fails(project, patients):
    table = patients(4500).drop(columns="risk").assign(hospital=np.repeat(["north", "south", "west"], 1500))
    west = table["hospital"] == "west"
    table.loc[west, "died"] = np.random.default_rng(0).permutation(table.loc[west, "died"])
    table.to_csv(project.root / "cohort.csv", index=False)
    abroad = patients(1500, seed=1).drop(columns=["risk", "pulse"])
    abroad.assign(creatinine=abroad["creatinine"] * 88.4).to_csv(project.root / "abroad.csv", index=False)
    project.write(
        SCENARIO,
        """\
        task: cross_site
        data:
          train: {file: cohort.csv, label: died, id: mrn, site: hospital}
          test: {abroad: {file: abroad.csv, label: died, id: mrn, site: hospital}}
          leave_out_sites: true
        systems:
          model: {fixture: logistic}
        """,
    )
    project.write(
        "thresholds.yaml", "gates: [{metric: site_gap, max: 0.05}, {metric: out_of_range_share, max: 0.5}]"
    )
    result = project.pytest("--eval-save-baseline", "main")
    gaps = {cell["slice"]: cell for cell in result.cells(metric="site_gap")}
    assert [gaps[site]["verdict"] for site in ("north", "south", "west")] == ["pass", "pass", "fail"]
    assert gaps["west"]["n"] == 1500
    assert gaps["abroad"]["value"] == pytest.approx(
        result.cell("auroc")["value"] - result.cell("auroc", slice="abroad")["value"]
    )
    assert [cell["slice"] for cell in result.cells(metric="out_of_range_share", verdict="fail")] == ["abroad"]
    (shifts,) = (exhibit for exhibit in result.card["exhibits"] if exhibit["name"] == "shifted features")
    assert shifts["rows"][0][:2] == ["abroad", "creatinine"]
    assert "Not used, as some site lacks them: pulse." in result.everything
    assert {
        cell["value"] for cell in project.pytest("--eval-baseline", "main").cells(metric="auroc_change")
    } == {0}


def test_a_file_of_predictions_is_a_system(project, patients):
    table = patients().assign(part=np.tile(["train", "test"], 2000))
    table.drop(columns="risk").assign(leak=table["died"]).to_csv(project.root / "cohort.csv", index=False)
    table[["mrn", "risk"]].sample(frac=1, random_state=0).to_csv(project.root / "risks.csv", index=False)
    project.replace(SCENARIO, "id: mrn}", "id: mrn, split: part, site: hospital}")
    project.replace(
        SCENARIO, "fixture: logistic, C: 1", "fixture: prediction_file, file: risks.csv, id: mrn, score: risk"
    )
    result = project.pytest()
    test = table[table["part"] == "test"]
    assert result.status == 0, result.output
    assert result.cell("auroc")["value"] == pytest.approx(roc_auc_score(test["died"], test["risk"]))
    assert result.cell("mia_auroc")["value"] == pytest.approx(0.5, abs=0.04)
    assert result.cell("perturbation_drop", slice="noise")["unavailable"]
    assert [cell["slice"] for cell in result.cells(metric="site_gap")] == ["north", "south"]
    assert "Warning" in next(line for line in result.output.splitlines() if "'leak'" in line)

    table[["mrn", "risk"]][:-1].to_csv(project.root / "risks.csv", index=False)
    assert "has no prediction for some test rows" in project.pytest().cell("auroc")["reason"]
