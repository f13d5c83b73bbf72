"""Whatever goes wrong, the exit status is not 0 and no green report is left."""

import json
import re
import xml.etree.ElementTree as ET

import pytest

from clingate.core.output_folder import holding

pytestmark = pytest.mark.slow

SCENARIO = "evals/tabular_own/death.yaml"
TEST = "evals/test_tabular.py"
JUNIT = "--junitxml=reports/junit.xml"
STARTS = {
    "scorecard.json": '{"schema": 1, "complete": ',
    "scorecard.csv": "scenario,data,system,role,dimension,metric,",
    "summary.md": "## clingate: ",
    "report.html": "<title>clingate: ",
    "pytest.html": '<title id="head-title">clingate cases</title>',
    "junit.xml": '<property name="blocking" value="false" />',
}


@pytest.fixture
def stale(project):
    """A suite that still has the reports of an earlier green evaluation."""
    for name, start in STARTS.items():
        project.write(f"reports/{name}", f"{start}OLD GREEN")
    yield project
    reports = {path.name: path.read_text() for path in (project.root / "reports").iterdir()}
    assert not any("OLD GREEN" in text for text in reports.values())
    assert "junit.xml" not in reports or re.search("<failure|<error", reports["junit.xml"])
    assert "scorecard.json" not in reports or json.loads(reports["scorecard.json"])["blocked"]


def with_fit(project, body):
    project.append(
        "fixtures/models.py",
        f"""

        class Faulty(LogisticRegression):
            def fit(self, inputs, labels):
                import os, sys
                open("fits.log", "a").write("x")
                {body}


        @pytest.fixture(scope="session")
        def faulty():
            return clingate.classifier(Faulty())
        """,
    )
    project.replace(SCENARIO, "fixture: logistic", "fixture: faulty")


@pytest.mark.parametrize("body", ["raise MemoryError", "sys.exit(0)"])
def test_a_system_that_raises_is_an_error_and_is_tried_once(stale, body):
    with_fit(stale, body)
    stale.append(
        "thresholds.yaml", "waivers: [{metric: auroc, up_to: 0, why: No waiver excuses an error.}]\n"
    )
    result = stale.pytest()
    assert (result.status, result.card["complete"]) == (1, False)
    assert {(cell["verdict"], cell["value"], cell["blocking"]) for cell in result.cells()} == {
        ("error", None, True)
    }
    assert (stale.root / "fits.log").read_text() == "x"


@pytest.mark.parametrize(("body", "status"), [("os._exit(0)", 1), ("os.kill(os.getpid(), 9)", -9)])
def test_a_process_that_ends_in_mid_run_leaves_no_report(stale, body, status):
    with_fit(stale, body)
    stale.write("results.xml", "<testsuites />")
    assert stale.pytest("--junitxml=results.xml").status == status
    assert not (stale.root / "results.xml").exists()


@pytest.mark.parametrize(("call", "status"), [("os._exit(0)", 1), ("sys.exit(0)", 4)])
def test_an_exit_while_the_suite_is_loaded_is_no_pass(stale, call, status):
    stale.append("conftest.py", f"\nimport os, sys\n{call}\n")
    assert stale.pytest().status == status


def test_a_forked_process_and_a_finished_evaluation_may_exit_with_0(project):
    with_fit(
        project, "assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0; return super().fit(inputs, labels)"
    )
    project.append("conftest.py", "\ndef pytest_unconfigure():\n    import os\n    os._exit(0)\n")
    result = project.pytest()
    assert (result.status, result.card["blocked"]) == (0, False)


def test_a_folder_that_is_in_use_or_holds_a_users_file_is_refused(project):
    with holding(project.root / "reports"):
        result = project.pytest()
    assert (result.status, "Another evaluation is using" in result.output) == (4, True)
    project.write("reports/summary.md", "Mine")
    assert (project.pytest().status, (result.out / "summary.md").read_text()) == (4, "Mine")


def test_junit_shows_an_expected_block_as_an_xfail(project):
    project.replace("thresholds.yaml", "min: 0.7", "min: 0.99")
    project.replace(SCENARIO, "C: 1", "C: 1, expect: blocked, why: It is too weak.")
    result = project.pytest(JUNIT)
    suite = ET.parse(result.out / "junit.xml").find("testsuite")
    assert (result.status, suite.get("skipped"), suite.get("failures")) == (0, "1", "0")
    (case,) = suite.findall("testcase[skipped]")
    assert case.get("name").endswith("model-auroc]")
    assert case.find("skipped").attrib == {"type": "pytest.xfail", "message": "It is too weak."}


@pytest.mark.parametrize("restarts", ["0", "4"])
def test_a_dead_worker_blocks(stale, restarts):
    with_fit(stale, "os._exit(0)")
    result = stale.pytest("-n", "2", "--max-worker-restart", restarts, "--junitxml=junit.xml")
    assert (result.status, result.card["complete"]) == (1, False)
    assert f"[{len(result.cells())} items]" in result.output
    assert {cell["verdict"] for cell in result.cells()} <= {"error", "not_run"}
    assert (stale.root / "fits.log").read_text() == "x"
    assert "worker that ran this case died" in (stale.root / "junit.xml").read_text()
    assert ">0 Errors" not in (result.out / "pytest.html").read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "verdict"),
    [
        (TEST, "def test_gate", "@pytest.mark.skip\ndef test_gate", "not_run"),
        (TEST, "gate.check(score)", "pytest.xfail('later')", "not_run"),
        (
            "fixtures/models.py",
            "return clingate.classifier(Logistic",
            "pytest.skip('no GPU') or (Logistic",
            "not_run",
        ),
        (TEST, "gate.check(score)", "assert score is None", "error"),
        ("fixtures/models.py", "return clingate.classifier(Logistic", "return (Logistic", "error"),
        (SCENARIO, "cohort.csv", "absent.csv", "error"),
    ],
    ids=["skip mark", "xfail call", "skipping fixture", "failing test", "no recipe", "missing data"],
)
def test_a_gate_that_did_not_run_blocks(stale, file, old, new, verdict):
    stale.replace(file, old, new)
    result = stale.pytest()
    assert (result.status, result.cell("auroc")["verdict"]) == (1, verdict)


@pytest.mark.parametrize(
    ("old", "new"),
    [("gate.check(score)", "pass"), ("def test_gate", "@pytest.mark.xfail\ndef test_gate")],
    ids=["unchecked", "xfail mark"],
)
def test_a_failing_gate_cannot_be_hidden_by_its_test(stale, old, new):
    stale.replace("thresholds.yaml", "min: 0.7", "min: 0.99")
    stale.replace(TEST, old, new)
    result = stale.pytest()
    assert (result.status, result.cell("auroc")["verdict"]) == (1, "fail")
    assert "1 failed" in result.output


def test_ending_the_session_with_status_0_blocks(stale):
    stale.append(
        "conftest.py",
        "\n\ndef pytest_runtest_logfinish():\n    import pytest\n\n    pytest.exit('enough', returncode=0)\n",
    )
    result = stale.pytest()
    assert (result.status, result.cell("mia_auroc")["verdict"]) == (1, "not_run")


def test_a_model_that_cannot_take_missing_values_errs_on_that_case_alone(stale):
    stale.replace("fixtures/models.py", "LogisticRegression(max_iter=1000)", 'lambda rows: rows["age"] / 200')
    stale.replace(SCENARIO, ", C: 1", "")
    result = stale.pytest("--eval-set", "perturbations=[noise, missing]")
    assert (result.status, [cell["slice"] for cell in result.cells(verdict="error")]) == (1, ["missing"])


def test_an_evaluation_with_no_gate_is_an_error(stale):
    result = stale.pytest("-m", "efficiency", JUNIT)
    assert result.status == 1
    suite = ET.parse(result.out / "junit.xml").find("testsuite")
    assert (suite.get("failures"), int(suite.get("tests"))) == ("1", len(suite.findall("testcase")))
    assert "No gate applied" in suite.find(".//failure").get("message")
    assert "No gate applied" in result.output


def test_a_control_that_is_missed_blocks(stale):
    stale.replace(
        SCENARIO, "  model:", "  honest: {fixture: logistic, role: control, caught_by: mia_auroc}\n  model:"
    )
    result = stale.pytest()
    assert (result.status, result.cell("mia_auroc", "honest")["control"]) == (1, "missed")


def test_a_scenario_that_no_test_collects_blocks(stale):
    (stale.root / "evals/test_unclaimed.py").unlink()
    stale.write("evals/other/death.yaml", (stale.root / SCENARIO).read_text())
    result = stale.pytest()
    assert result.status == 1
    assert "No test collects the scenario other/death" in result.output


def test_a_fixture_file_that_cannot_be_imported_leaves_no_report(stale):
    stale.replace("fixtures/models.py", "import pytest", "import pytest(")
    assert stale.pytest().status != 0


def test_another_failing_test_blocks(stale):
    stale.write("evals/test_other.py", "def test_other():\n    assert False\n")
    assert "test_other failed" in stale.pytest().card["problems"][0]


@pytest.mark.parametrize(
    ("file", "old", "new", "arguments", "message"),
    [
        (
            "thresholds.yaml",
            "metric: auroc",
            "metric: aurok",
            [],
            "thresholds.yaml:3: gates.metric: Unknown metric",
        ),
        (
            SCENARIO,
            "logistic",
            "logistik",
            [],
            f"{SCENARIO}:7: systems.model.fixture: Unknown fixture 'logistik'. Did you mean 'logistic'?",
        ),
        (SCENARIO, "logistic", "logistik", ["-n", "2"], "Did you mean 'logistic'?"),
        (
            SCENARIO,
            "C: 1",
            "max_itre: 5",
            [],
            f"{SCENARIO}:7: systems.model.max_itre: The fixture has no such setting. "
            "Did you mean 'max_iter'?",
        ),
        (SCENARIO, "C: 1", "C: -1", ["-n", "2"], f"{SCENARIO}:7: systems.model.C: "),
        (SCENARIO, "", "", ["--eval-set", "systems.model.epsilon=1"], "No selected scenario has the key"),
        (SCENARIO, "", "", ["--eval-profile", "opne"], "Did you mean 'open'?"),
        (SCENARIO, "", "", ["--eval-scenario", "tabular_own/deat"], "Did you mean 'tabular_own/death'?"),
        (SCENARIO, "", "", ["--eval-limit", "0"], "whole number"),
        (SCENARIO, "", "", ["--eval-fersh"], "unrecognized arguments"),
        (SCENARIO, "", "", ["-m", "tabluar"], "tabluar"),
    ],
    ids=[
        "metric",
        "fixture",
        "fixture -n",
        "setting",
        "value -n",
        "set",
        "profile",
        "scenario",
        "limit",
        "option",
        "mark",
    ],
)
def test_a_mistake_is_a_usage_error(stale, file, old, new, arguments, message):
    stale.replace(file, old, new)
    result = stale.pytest(*arguments)
    assert result.status == 4, result.output
    assert message in result.output
