"""A suite run as its users run it."""

import shlex
import xml.etree.ElementTree as ET

import pytest

pytestmark = pytest.mark.slow

SCENARIO = "evals/tabular_own/death.yaml"
OTHERS = """\
  twin: {fixture: logistic, C: 1, role: reference}
  strong: {fixture: logistic, C: 0.001, role: reference, compare_to: model}
  memoriser: {fixture: memoriser, n_estimators: 20, role: control, caught_by: mia_auroc}
"""
OWN_FIXTURE = """

@pytest.fixture(scope="session")
def own():
    return clingate.classifier(LogisticRegression(C=2))
"""


def with_others(project):
    project.write(SCENARIO, (project.root / SCENARIO).read_text() + OTHERS)


def test_a_green_suite_writes_every_report(project):
    result = project.pytest("-m", "tabular", "--junitxml=reports/junit.xml", GITHUB_STEP_SUMMARY="step.md")
    assert result.status == 0, result.output
    assert {path.name for path in result.out.iterdir()} >= {
        "scorecard.json",
        "scorecard.csv",
        "summary.md",
        "report.html",
        "pytest.html",
    }
    assert (result.card["schema"], result.card["complete"], result.card["blocked"]) == (1, True, False)
    cell = result.cell("auroc")
    assert (cell["verdict"], cell["gate"], cell["n"]) == ("pass", {"min": 0.7}, 1600)
    assert f"{cell['low']:.3f} to {cell['high']:.3f}" in result.output.partition("score matrix")[2]
    assert "Score matrix" in (result.out / "pytest.html").read_text()
    assert (project.root / "step.md").read_text().startswith("## clingate: Nothing blocks")

    case = ET.parse(result.out / "junit.xml").find(
        ".//testcase[@name='test_gate[tabular_own.death-model-auroc]']"
    )
    properties = {each.get("name"): each.get("value") for each in case.iter("property")}
    assert [properties[name] for name in ("value", "low", "high", "verdict")] == [
        str(cell[name]) for name in ("value", "low", "high", "verdict")
    ]


def test_workers_share_runs_and_agree_with_a_serial_run(project):
    with_others(project)
    parallel = project.pytest("-n", "2", "--dist", "load")
    assert parallel.status == 0, parallel.output
    # `twin` has the settings of `model`, so one run serves both.
    assert len(parallel.trained) == 3
    assert parallel.cell("mia_auroc", "memoriser")["control"] == "caught"
    found = parallel.values
    serial = project.pytest("--eval-fresh")
    assert len(serial.trained) == 3
    assert serial.values == found


def test_only_what_changed_is_computed_again(project):
    with_others(project)
    project.append("fixtures/models.py", OWN_FIXTURE)
    project.replace(SCENARIO, "twin: {fixture: logistic, C: 1,", "twin: {fixture: own,")
    assert project.pytest().trained == ["memoriser", "model", "strong", "twin"]

    project.replace("thresholds.yaml", "min: 0.7", "min: 0.95")
    stricter = project.pytest()
    assert (stricter.status, stricter.trained, stricter.cell("auroc")["verdict"]) == (1, [], "fail")

    project.replace("fixtures/models.py", "C=2", "C=3")
    assert project.pytest("--eval-set", "systems.strong.C=0.002").trained == ["strong", "twin"]

    project.replace("cohort.csv", ",F,", ",M,")
    assert project.pytest("-k", "model-auroc").trained == ["model"]


def test_a_failure_reads_as_a_sentence_whose_command_repeats_it(project):
    project.replace("thresholds.yaml", "min: 0.7", "min: 0.95")
    result = project.pytest("--eval-set", "systems.model.C=0.5")
    cell = result.cell("auroc")
    assert f"below the minimum of 0.95 (basis: convention); rerun with: {cell['rerun']}\n" in result.output
    assert (result.out / "pytest.html").read_text().count("data:image/svg+xml") == 1

    again = project.run("-m", *shlex.split(cell["rerun"]))
    assert (again.status, again.trained, again.cell("auroc")["value"]) == (1, [], cell["value"])
    assert (len(again.cells()), again.card["complete"]) == (1, False)
    assert [each["metric"] for each in project.pytest("--lf").cells()] == ["auroc"]


def test_selections_are_marked_partial(project):
    project.write("evals/tabular_own/later.yaml", (project.root / SCENARIO).read_text() + "priority: 2\n")
    project.write(
        "evals/tabular_own/elsewhere.yaml",
        "task: risk_prediction\ndata: {credentialed: mimic-iv}\nsystems: {m: {fixture: logistic}}\n",
    )
    result = project.pytest("--eval-priority", "1", "--eval-limit", "900", "-m", "accuracy or fairness")
    assert result.status == 0, result.output
    assert {(cell["scenario"], cell["dimension"]) for cell in result.cells()} == {
        ("tabular_own/death", d) for d in ("accuracy", "fairness")
    }
    assert (result.card["complete"], result.cell("auroc")["n"]) == (False, 900)
    assert "Nothing blocks in this partial evaluation" in result.output
    assert "Not run, having data only for another --eval-profile: tabular_own/elsewhere" in result.output


def test_rules_that_match_nothing_are_listed(project):
    project.write(
        "thresholds.yaml",
        """\
        gates:
          - {metric: auroc, min: 0.7}
          - {metric: auroc, min: 0.6, slice: sex=F}
          - {metric: auroc, min: 0.6, slice: sex=X}
          - {metric: auroc_change, min: -0.02}
          - {metric: ece, max: 0.5, scenario: tabular_own/deaht}
        waivers:
          - {metric: auroc, system: modle, up_to: 0.5, why: A typo.}
        """,
    )
    notices = project.pytest().card["notices"]
    assert [notice.split(":")[1] for notice in notices if "matches no cell" in notice] == ["4", "6", "8"]


def test_neither_collection_nor_a_stored_evaluation_imports_torch(project):
    project.replace(SCENARIO, "fixture: logistic, C: 1", "fixture: mlp, epochs: 3, seeds: 1")
    project.append(
        "conftest.py",
        "import sys\ndef pytest_unconfigure():\n    print('torch loaded:', 'torch' in sys.modules)\n",
    )
    (project.root / "cohort.csv").rename(project.root / "away.csv")
    collected = project.pytest("--collect-only")
    assert (collected.status, "torch loaded: False" in collected.output) == (0, True)
    (project.root / "away.csv").rename(project.root / "cohort.csv")
    assert "torch loaded: True" in project.pytest().output
    assert "torch loaded: False" in project.pytest().output


def test_the_plugin_is_inert_outside_the_suite(project):
    project.write("reports/summary.md", "kept")
    project.write("thresholds.yaml", "not: [valid")
    project.write(
        "unit/test_other.py",
        "import sys\n\ndef test_light():\n    assert 'clingate.engine' not in sys.modules\n",
    )
    # Written as one word, -m gets a new interpreter, which has imported nothing.
    in_a_suite = project.run("-mpytest", "unit")
    for name in ("pyproject.toml", "conftest.py"):
        (project.root / name).unlink()
    for result in (in_a_suite, project.run("-mpytest", "unit")):
        assert result.status == 0, result.output
        assert "score matrix" not in result.output
    assert (project.root / "reports/summary.md").read_text() == "kept"
    assert not (project.root.parent / "store").exists()


def test_the_suite_runs_without_plugin_autoload(project):
    result = project.pytest("-p", "xdist", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert (result.status, result.cell("auroc")["verdict"]) == (0, "pass")


def test_an_own_metric_may_have_the_name_of_one_that_the_suite_does_not_use(project):
    extension = """\
        import clingate
        OWN = clingate.risk_metric("{}", lambda labels, risks, weights: weights @ risks / weights.sum(),
                                   dimension="calibration", better="neither", meaning="The mean risk.")
        """
    project.replace("pyproject.toml", "clingate_suite", 'clingate_extensions = ["own"]\nclingate_suite')
    project.write("own.py", extension.format("note_leak_rate"))
    assert 0.2 < project.pytest("-k", "note_leak_rate or auroc").cell("note_leak_rate")["value"] < 0.5
    project.write("own.py", extension.format("auroc"))
    result = project.pytest()
    assert result.status == 4
    assert "There are two metrics called 'auroc'" in result.output
