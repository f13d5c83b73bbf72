"""What clingate may remove from an output folder, and what it takes out of a shared text."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clingate.core.errors import InputError
from clingate.core.local_paths import without_paths
from clingate.core.output_folder import clear_reports, fresh_folder, holding
from clingate.core.scorecard import Decision

# How the first release began each file.
RELEASED = {
    "scorecard.json": '{\n "schema": 1,\n "complete": true,\n "blocked": false',
    "scorecard.csv": "scenario,data,system,role,dimension,metric,of,slice\r\n",
    "summary.md": "## clingate: Nothing blocks\n",
    "report.html": '<!DOCTYPE html>\n<html lang="en">\n<head>\n<title>clingate: Nothing blocks</title>',
    "pytest.html": '<!DOCTYPE html>\n<html>\n<head>\n<title id="head-title">clingate cases</title>',
    "junit.xml": '<testsuites><testcase><properties><property name="blocking" value="false" />',
    "scorecard.metrics/all.json": '{\n "verdict": "clear",\n "blocking": 0,\n "digest": "h0"}',
}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def left(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_released_reports_go_and_a_users_files_of_the_same_names_stay(tmp_path):
    fill(tmp_path, RELEASED)
    clear_reports(tmp_path)
    assert left(tmp_path) == {}
    own = dict.fromkeys((*RELEASED, "quarto/benchmark.html", "quarto/plots/plot-1.svg"), "Notes on clingate")
    fill(tmp_path, own)
    clear_reports(tmp_path)
    assert left(tmp_path) == own


def test_a_file_in_the_way_is_refused_and_the_older_reports_still_go(tmp_path):
    fill(tmp_path, RELEASED | {"summary.md": "Mine"})
    with pytest.raises(InputError, match=r"summary\.md: .* Move it"), fresh_folder(tmp_path):
        pass
    assert left(tmp_path) == {"summary.md": "Mine"}


def test_a_report_that_cannot_be_removed_is_emptied_and_the_others_go(tmp_path, monkeypatch):
    real_unlink = Path.unlink

    def unlink(path, missing_ok):
        if path.name == "scorecard.json":
            raise PermissionError(13, "Permission denied")
        real_unlink(path)

    fill(tmp_path, RELEASED)
    monkeypatch.setattr(Path, "unlink", unlink)
    with pytest.raises(InputError, match=r"scorecard\.json: The older report cannot be removed"):
        clear_reports(tmp_path)
    assert left(tmp_path) == {"scorecard.json": ""}


def test_a_folder_serves_one_evaluation_at_a_time(tmp_path):
    def evaluate():
        with fresh_folder(tmp_path / "link"):
            pass

    (tmp_path / "link").symlink_to(out := tmp_path / "out")
    fill(out, RELEASED)
    with ThreadPoolExecutor() as other:
        with holding(out), holding(out), pytest.raises(InputError, match="Another evaluation"):
            other.submit(evaluate).result()
        assert set(left(out)) == set(RELEASED)
        other.submit(evaluate).result()
    assert left(out) == {}


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("{top}/my suite/evals/a.yaml:7: No.", "evals/a.yaml:7: No."),
        ("It is in {top}/store/logs/a.log", "It is in $CLINGATE_STORE/logs/a.log"),
        ("Not '{top}/Jo Roe/a b.csv' and/or {top}/c.", "Not '.../a b.csv' and/or .../c."),
        ("--eval-model=hf:{top}/models/small", "--eval-model=hf:.../small"),
        ("file://{top}/a.html, /absent/jo/a.csv", ".../a.html, .../a.csv"),
        ("../../home/jo/a.yaml ~/study/a.csv", ".../a.yaml .../a.csv"),
        (r"C:\Users\Jo Roe\a.csv is absent", ".../a.csv is absent"),
        ("caf\udce9.csv", "caf?.csv"),
        *((same, same) for same in ("5 mg /kg/day, 1 / 2", "https://a.org/usr/b.html", "*/usr/a ../a.zip")),
    ],
)
def test_local_paths_are_shortened_and_other_text_is_not(text, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))
    for name in ("my suite", "Jo Roe"):
        (tmp_path / name).mkdir()
    assert without_paths(text.format(top=tmp_path), tmp_path / "my suite") == shared
    assert without_paths(shared) == shared


def test_the_names_by_which_cells_are_matched_stay_apart():
    decision = Decision(scenario="own/death", system="/a/b/model.pt", decision="blocked")
    assert without_paths(decision) == decision
