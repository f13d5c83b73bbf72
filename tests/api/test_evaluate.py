import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import clingate
from clingate.core.errors import ClingateError

pytestmark = pytest.mark.slow


def test_a_suite_is_evaluated_again_after_an_edit_and_writes_only_when_asked(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = set(project.root.rglob("*"))
    clingate.evaluate(str(project.root), set={"perturbations": []}).assert_ships()
    assert set(project.root.rglob("*")) == files
    assert list(tmp_path.iterdir()) == []

    project.append(
        "conftest.py",
        """
        import clingate, pytest
        from sklearn.dummy import DummyClassifier

        @pytest.fixture(scope="session")
        def constant():
            return clingate.classifier(DummyClassifier())
        """,
    )
    project.replace("evals/tabular_own/death.yaml", "fixture: logistic, C: 1", "fixture: constant")
    card = clingate.evaluate(project.root, scenarios="tabular_own/*", out="out")
    with pytest.raises(AssertionError, match=r"tabular_own/death, model: auroc"):
        card.assert_ships()
    assert clingate.read_scorecard("out/scorecard.json").cells == card.cells


def test_cases_are_selected_in_the_folder_of_scenarios(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project.root.parent)
    project.append("conftest.py", "\nopen('cohort.csv').close()  # Paths start from the suite's root.\n")
    project.write("strict.yaml", "gates: [{metric: auroc, min: 0.99}]")
    selection = {"marks": "tabular and accuracy", "keywords": "auroc"}
    card = clingate.evaluate("project/evals", **selection, thresholds="project/strict.yaml")
    assert [(cell.metric, cell.verdict) for cell in card.cells] == [("auroc", "fail")]
    assert (card.blocked, card.complete, card.problems) == (True, False, ())
    assert card.cells[0].rerun.endswith(" --eval-thresholds=strict.yaml")
    assert str(project.root) not in card.to_json()


USAGE_ERRORS = {
    "profile": ({"profile": "dem"}, "`profile`: Unknown profile 'dem'. Did you mean 'demo'?"),
    "scenarios": ({"scenarios": "--eval-set"}, "scenarios='--eval-set': No scenario matches. Choose from: "),
    "set": ({"set": {"systems.model.fixture": "absent"}}, """set='systems.model.fixture="absent"': """),
    "marks": ({"marks": "privacy and"}, "`marks` is not a valid expression: privacy and: "),
}


@pytest.mark.parametrize("keyword", USAGE_ERRORS)
def test_usage_errors_name_the_keyword(project, keyword):
    keywords, message = USAGE_ERRORS[keyword]
    with pytest.raises(clingate.InputError) as raised:
        clingate.evaluate(project.root, **keywords)
    assert str(raised.value).startswith(message)
    assert "\n" not in str(raised.value)


def test_what_is_not_a_working_suite_raises_and_leaves_no_older_report(project, tmp_path):
    (tmp_path / "report.html").write_text("<title>clingate: Nothing blocks</title>")
    with pytest.raises(clingate.InputError, match="There is no suite in"):
        clingate.evaluate(tmp_path, out=tmp_path)
    assert not (tmp_path / "report.html").exists()
    with pytest.raises(clingate.InputError, match="only part of a suite"):
        clingate.evaluate(project.root / "evals/tabular_own")
    project.append("evals/test_tabular.py", "\nimport absent_module\n")
    with pytest.raises(ClingateError, match="No module named 'absent_module'"):
        clingate.evaluate(project.root)


def test_paths_may_be_strings(evaluate, patients, tmp_path, monkeypatch):
    table = patients(600)
    table[["mrn", "age", "died"]].to_csv(tmp_path / "cohort.csv", index=False)
    table[["mrn", "risk"]].to_csv(tmp_path / "risks.csv", index=False)
    scenario = {
        "task": "risk_prediction",
        "data": {"file": "cohort.csv", "label": "died", "id": "mrn"},
        "test_fraction": 1,
        "perturbations": [],
        "systems": {"model": {"fixture": "saved"}},
    }
    saved = clingate.predictions("risks.csv", id="mrn", score="risk", root=str(tmp_path))
    card = evaluate(scenario, saved, only=["auroc"])
    assert card.cells[0].value == pytest.approx(roc_auc_score(table["died"], table["risk"]))

    clingate.write_reports(card, str(tmp_path / "out"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("CLINGATE_MLFLOW_SECONDS", "600")
    tracked = clingate.log_to_mlflow(clingate.read_scorecard("out/scorecard.json"), "out")
    assert list(tmp_path.glob(f"mlruns/*/{tracked.run}/artifacts/**/report.html")), tracked.message


def test_a_scenario_is_evaluated_in_this_process(evaluate, patients, tmp_path):
    patients(600)[["age", "pulse", "died"]].to_csv(tmp_path / "cohort.csv", index=False)
    scenario = {
        "task": "risk_prediction",
        "data": {"file": "cohort.csv", "label": "died"},
        "perturbations": [],
        "systems": {"model": {"fixture": "logistic"}, "other": {"fixture": "absent"}},
    }
    systems = {"logistic": clingate.classifier(LogisticRegression())}
    card = evaluate(scenario, systems, gates="gates: [{metric: auroc, min: 0.55}]", only=["auroc"])
    assert {cell.system: cell.verdict for cell in card.cells} == {"model": "pass", "other": "error"}
    assert card.blocked
    assert not card.complete
