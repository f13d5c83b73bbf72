"""A user's own tables: sites, a declared split, and a file of predictions as a system."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import clingate
from clingate.core.errors import InputError
from clingate.measure.task import Context, Evidence
from clingate.tabular.cross_site.data import out_of_range
from clingate.tabular.cross_site.metrics import measures
from clingate.tabular.cross_site.task import CROSS_SITE
from clingate.tabular.outcomes.binary import Binary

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
    assert result.cell("perturbation_drop", slice="noise", of="auroc")["unavailable"]
    assert [cell["slice"] for cell in result.cells(metric="site_gap")] == ["north", "south"]
    assert "Warning" in next(line for line in result.output.splitlines() if "'leak'" in line)

    table[["mrn", "risk"]][:-1].to_csv(project.root / "risks.csv", index=False)
    assert "has no prediction for some test rows" in project.pytest().cell("auroc")["reason"]

    table[["risk"]].assign(mrn=np.arange(1, 4001)).to_csv(project.root / "risks.csv", index=False)
    project.replace(SCENARIO, "id: mrn, split", "exclude: [mrn], split")
    assert "The cohort needs `id`" in project.pytest("-k", "auroc").cell("auroc")["reason"]


@pytest.fixture
def prepare(tmp_path, patients):
    """Prepares a cross-site study of home.csv and away.csv, which a test may write again."""
    patients().to_csv(tmp_path / "home.csv", index=False)
    patients(seed=1).to_csv(tmp_path / "away.csv", index=False)
    table = {"label": "died", "features": ["age", "pulse", "sex"]}

    def run(home=(), away=(), **keys):
        sites = {
            "train": {**table, "file": "home.csv", **dict(home)},
            "test": {"away": {**table, "file": "away.csv", **dict(away)}},
        }
        scenario = CROSS_SITE.scenario(task="cross_site", data=sites | keys, systems={"m": {"fixture": "m"}})
        return CROSS_SITE.prepare(scenario, Context("demo", tmp_path))

    return run


def test_a_site_that_holds_training_patients_is_refused(prepare, patients, tmp_path):
    patients()[:2000].to_csv(tmp_path / "copy.csv", index=False)
    for away in ({"file": "home.csv", "where": {"hospital": "north"}}, {"file": "copy.csv"}):
        with pytest.raises(InputError, match="has patients of the training site"):
            prepare(away=away)
    apart = prepare({"where": {"hospital": "south"}}, {"file": "home.csv", "where": {"hospital": "north"}})
    assert ("Rows read (away)", "4,000") in apart.facts
    assert "also occur" not in str(prepare().notes)
    assert "also occur" in str(prepare({"id": "mrn"}, {"id": "mrn"}).notes)


def test_sites_must_agree_on_the_event_or_declare_one_outcome(prepare):
    with pytest.raises(InputError, match="give each table of your own that `outcome`"):
        prepare({"event": "1"}, {"event": "0"})
    assert ("Outcome", "death") in prepare({"outcome": "death"}, {"event": "1", "outcome": "Death"}).facts


def test_a_recoded_category_is_out_of_range(prepare, patients, tmp_path):
    def strange():
        (fold,) = prepare().content.folds
        return out_of_range(fold.train, fold.tests["away"], restricted=False)

    assert strange()["value"] < 0.05
    patients(seed=1).replace({"F": "woman", "M": "man"}).to_csv(tmp_path / "away.csv", index=False)
    assert (strange()["value"], strange()["note"]) == (1, "The highest share is for sex.")


@pytest.mark.parametrize(("tiny_site", "shown"), [(0, True), (4, False)])
def test_a_small_site_cannot_be_had_by_subtraction(prepare, patients, tmp_path, tiny_site, shown):
    table = patients()
    table.loc[table.index < tiny_site, "hospital"] = "east"
    table.to_csv(tmp_path / "home.csv", index=False)
    dataset = prepare({"site": "hospital"}, leave_out_sites=True)
    assert ("rows" in dict(dataset.facts)["Left out in turn: north"]) == shown
    run = CROSS_SITE.run(dataset.content, clingate.classifier(LogisticRegression()), range(1), lambda _: None)
    by_site = [measure.compute(Evidence(run, True)) for measure in measures(Binary(), None, ()) if measure.by]
    assert {found["north"].n is not None for found in by_site} == {shown}
