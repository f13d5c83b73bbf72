"""What a release wrote must open whole in every later one.

`samples/1` has version 1 of each format, written by commit ee450b6 from invented patients. Never edit or
regenerate it. A new version gets a folder of its own.
"""

import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml

import clingate
from clingate.core.run import read_run, run_bytes
from clingate.engine.baseline import read_baseline

SAMPLES = Path(__file__).parent / "samples/1"
SCORECARD = json.loads((SAMPLES / "scorecard.json").read_text())


def assert_kept(old, new, place="the top"):
    """`new` may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_kept(value, new[key], key)
    elif isinstance(old, list):
        for one, other in zip(old, new, strict=True):
            assert_kept(one, other, place)
    else:
        assert old == new, place


def member(archive, name):
    with zipfile.ZipFile(archive) as opened:
        return json.loads(opened.read(name))


def test_a_scorecard_opens_whole_and_gives_reports(tmp_path):
    card = clingate.read_scorecard(SAMPLES / "scorecard.json")
    clingate.write_reports(card, tmp_path)
    assert_kept(SCORECARD, json.loads((tmp_path / "scorecard.json").read_text()))
    assert "Too few patients." in (tmp_path / "report.html").read_text()
    assert len(pd.read_csv(tmp_path / "scorecard.csv")) == len(SCORECARD["cells"])


def test_a_run_opens_whole(tmp_path):
    with (SAMPLES / "run.zip").open("rb") as stream:
        run = read_run(stream)
    (tmp_path / "again.zip").write_bytes(run_bytes(run))
    assert_kept(member(SAMPLES / "run.zip", "run.json"), member(tmp_path / "again.zip", "run.json"))
    with zipfile.ZipFile(SAMPLES / "run.zip") as archive, archive.open("table.parquet") as table:
        pd.testing.assert_frame_equal(run.table, pd.read_parquet(table))


def test_a_baseline_opens_whole():
    header = member(SAMPLES / "baseline.zip", "baseline.json")
    baseline = read_baseline("kept", SAMPLES / "baseline.zip")
    assert_kept(header["scorecard"], json.loads(baseline.scorecard.to_json()))
    assert_kept(header["thresholds"], baseline.thresholds.model_dump(mode="json"))
    assert [len(run.table) > 0 for run in baseline.runs("tabular_own/death", ["model", "weak"])] == [True] * 2


def test_a_scenario_with_its_thresholds_and_baseline_gives_the_verdicts_that_it_gave(project):
    shutil.copy(SAMPLES / "scenario.yaml", project.root / "evals/tabular_own/death.yaml")
    for name in ("thresholds.yaml", "cohort.csv", "baseline.zip"):
        shutil.copy(SAMPLES / name, project.root)
    result = project.pytest("--eval-baseline=baseline.zip")
    assert result.status == 0, result.output
    assert not result.card["loosened"]
    written = yaml.safe_load((SAMPLES / "scenario.yaml").read_text())
    assert_kept({key: written[key] for key in ("title", "revision", "taxonomy")}, result.card["scenarios"][0])
    for old in SCORECARD["cells"]:
        now = result.cell(old["metric"], old["system"], old["slice"], of=old["of"], case=old["case"])
        assert_kept({key: old[key] for key in ("gate", "verdict", "waiver", "blocking")}, now)
        if old["gate"]:
            assert now["value"] == pytest.approx(old["value"], abs=1e-6), old["case"]
