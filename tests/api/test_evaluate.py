import pytest
from sklearn.linear_model import LogisticRegression

import clingate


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


def test_usage_errors_name_the_keyword(project, tmp_path):
    with pytest.raises(
        clingate.InputError, match=r"^profile=: Unknown profile 'dem'. Did you mean 'demo'\?$"
    ):
        clingate.evaluate(project.root, profile="dem")
    with pytest.raises(clingate.InputError, match="There is no suite in"):
        clingate.evaluate(tmp_path)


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
