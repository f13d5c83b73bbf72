"""What a command does to its output folder and its terminal."""

import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.core.output_folder import SCORECARD_REPORTS

CHECK = "check predictions risks.csv --label died --score risk"


def clingate(line, charset="utf-8"):
    return CliRunner(charset=charset).invoke(app, line.split(), catch_exceptions=False)


def names():
    return {path.name for path in Path("reports").iterdir()}


@pytest.fixture(autouse=True)
def _checked_once(tmp_path, monkeypatch, patients):
    monkeypatch.chdir(tmp_path)
    patients(600).replace({"north": "Łódź 北"}).to_csv("risks.csv", index=False)
    clingate(CHECK)
    assert names() == set(SCORECARD_REPORTS)


@pytest.mark.parametrize("line", ["check predictions risks.csv", "check predictions --out reports --help"])
def test_what_evaluates_nothing_removes_nothing(line):
    assert "risk" in clingate(line).output
    assert names() == set(SCORECARD_REPORTS)


@pytest.mark.parametrize("line", [f"{CHECK} --gruop sex", "check deid", "import nothing here"])
def test_a_mistaken_option_leaves_no_report_in_the_folder_that_is_named(line):
    shutil.copytree("reports", "other")
    assert clingate(f"{line} --out other").exit_code == 2
    assert (list(Path("other").iterdir()), names()) == ([], set(SCORECARD_REPORTS))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("summary.md", CHECK),
        ("summary.md", "report reports"),
        ("comparison.csv", "compare reports reports"),
        ("scorecard.csv", CHECK.replace("risks.csv", "reports/scorecard.csv")),
    ],
)
def test_a_users_file_is_never_replaced(name, line):
    shutil.copy("risks.csv", f"reports/{name}")
    result = clingate(line)
    assert (result.exit_code, f"{name}: The report cannot be written" in result.output) == (2, True)
    assert Path("reports", name).read_bytes() == Path("risks.csv").read_bytes()


def test_an_unwritable_step_summary_costs_no_report(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "absent/step.md")
    result = clingate(CHECK)
    assert (result.exit_code < 2, names()) == (True, set(SCORECARD_REPORTS))
    assert "GITHUB_STEP_SUMMARY cannot be written" in result.output


def test_a_terminal_that_is_not_utf_8_gets_escapes():
    assert r"\u5317" in clingate(f"{CHECK} --site hospital", charset="latin-1").output


def test_reports_name_no_local_folder(tmp_path):
    Path("gates.yaml").write_text("gates: [{metric: auroc, min: 0.5}]")
    risks = tmp_path / "risks.csv"
    line = f"{CHECK} --id mrn --baseline {risks} --thresholds {tmp_path}/gates.yaml"
    assert clingate(line.replace("risks.csv", str(risks), 1)).exit_code == 0
    assert [name for name in names() if tmp_path.name in Path("reports", name).read_text()] == []


def test_git_takes_the_whole_new_suite_and_no_cohort():
    written = {line.removeprefix("wrote suite/") for line in clingate("init suite").output.splitlines()}
    for name in ("cohort.csv", "evals/ADSL.XPT", "a/notes.jsonl", "b.parquet", "c.csv.gz", "data/d"):
        Path("suite", name).parent.mkdir(exist_ok=True)
        Path("suite", name).touch()
    subprocess.run(["git", "init", "-q", "suite"], check=True)
    offered = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd="suite", text=True)
    assert set(offered.split()) == {name for name in written if " " not in name} - {""}
    assert "test -s reports/scorecard.json" in Path("suite/.github/workflows/clingate.yml").read_text()
