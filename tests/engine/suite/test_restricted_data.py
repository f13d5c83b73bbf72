"""A marker planted in restricted data reaches no output."""

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

MARKER = "ZQX-Jane-Roe"
SCENARIO = "evals/tabular_own/death.yaml"
INDISCREET = """

def blurt(rows):
    import ctypes, logging, os, sys, threading, warnings

    text = f"{rows.index[:9]} {rows['sex'].unique()}"
    assert "-Jane-" in text
    print(text)
    print(text, file=sys.stderr)
    os.write(1, text.encode())
    ctypes.CDLL(None).printf(b"%s", text.encode())
    logging.getLogger("model").error(text)
    warnings.warn(text)
    thread = threading.Thread(target=float, args=[text])
    thread.start()
    thread.join()
    return text


@pytest.fixture(scope="session")
def chatty():
    seen = []

    def predict(rows):
        seen.append(blurt(rows))
        return rows["age"] / 200

    yield clingate.classifier(predict)
    import warnings

    print(seen)
    warnings.warn(str(seen))
    raise ValueError(seen)


@pytest.fixture(scope="session")
def raising():
    def predict(rows):
        try:
            raise KeyError(blurt(rows))
        except KeyError as error:
            raise ValueError(f"bad row {error}") from error

    return clingate.classifier(predict)


@pytest.fixture(scope="session")
def broken():
    pytest.fail(open("cohort.csv").read()[:500])
"""


@pytest.fixture
def planted(project):
    table = pd.read_csv(project.root / "cohort.csv")
    table["mrn"] = MARKER + table["mrn"]
    table.loc[:9, "sex"] = f"{MARKER} rare"
    table.to_csv(project.root / "cohort.csv", index=False)
    project.append("fixtures/models.py", INDISCREET)
    systems = "".join(f"  {name}: {{fixture: {name}}}\n" for name in ("chatty", "raising", "broken"))
    project.write(SCENARIO, (project.root / SCENARIO).read_text() + systems)
    return project


@pytest.mark.parametrize(
    "options",
    [["-s", "-l", "--full-trace", "--log-cli-level=DEBUG", "-vv"], ["-n", "2", "-l", "-rA"]],
    ids=["uncaptured", "workers"],
)
def test_nothing_that_a_system_prints_logs_or_raises_is_passed_on(planted, options):
    result = planted.pytest(
        *options, "--junitxml=reports/junit.xml", "-o", "junit_logging=all", "--log-file=reports/log.txt"
    )
    assert result.status == 1
    assert result.cell("auroc", "chatty")["value"] > 0.6
    assert "raised ValueError at models.py:" in result.cell("auroc", "raising")["reason"]
    assert MARKER.lower() not in result.everything.lower()
    (log,) = (planted.root.parent / "store/logs").iterdir()
    assert "bad row" in log.read_text()
    assert MARKER in log.read_text()


def test_the_same_faults_are_shown_for_data_declared_open(planted):
    planted.replace(SCENARIO, "id: mrn", "id: mrn, sensitivity: open")
    assert MARKER in planted.pytest("-k", "raising-auroc").everything


def test_row_level_files_cannot_go_into_the_output_folder(project):
    for result in (
        project.pytest(CLINGATE_STORE="reports/store"),
        project.pytest("--eval-save-baseline", "reports/main.zip"),
    ):
        assert result.status == 4
        assert "cannot be inside the output folder" in result.output


def test_no_report_holds_a_local_path(planted):
    top = planted.root.parent
    (top / "gates.yaml").write_text((planted.root / "thresholds.yaml").read_text())
    planted.write("evals/test_other.py", "def test_other():\n    print(__file__)\n    open(__file__ + 'x')\n")
    options = (f"--eval-thresholds={top}/gates.yaml", f"--eval-set=data.file={planted.root}/cohort.csv")
    failed = planted.pytest(*options, "--junitxml=reports/junit.xml", GITHUB_STEP_SUMMARY="reports/step.md")
    assert "$CLINGATE_STORE/logs/" in failed.cell("auroc", "raising")["reason"]
    assert failed.card["overrides"] == ["data.file=cohort.csv"]
    assert [path.name for path in failed.out.iterdir() if top.name in path.read_text()] == []

    planted.write(SCENARIO, (planted.root / SCENARIO).read_text().partition("  chatty")[0])
    saved = planted.pytest("-k", "not test_other", f"--eval-save-baseline={top}/main.zip")
    assert "baseline in .../main.zip" in saved.card["notices"][-1]
    assert [path.name for path in saved.out.iterdir() if top.name in path.read_text()] == []
