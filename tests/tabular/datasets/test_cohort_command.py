import re
import stat
import sys

import pandas as pd
import pytest

from clingate.tabular.datasets.icu.population import SI_LABS
from clingate.tabular.datasets.icu.simulated import write_database
from clingate.tabular.datasets.icu.sql import bytes_read


def counts(result):
    return dict(re.findall(r"^(.+?)  +(.+)$", result.stdout, re.MULTILINE))


def test_writes_the_table_and_hides_small_counts(clingate, write_mimic, tmp_path):
    out = tmp_path / "new/cohort.parquet"
    result = clingate("cohort", "mimic-iv", write_mimic(), "--out", out)
    assert result.exit_code == 0, result.output
    table = pd.read_parquet(out)
    assert (
        " ".join(table.columns[:9])
        == "patient_id stay_id site age sex race hospital_death icu_death heart_rate_min"
    )
    assert table["temperature_max"][0] == 39
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert counts(result)["Rows kept"] == "1 to 10"
    assert counts(result)["Excluded: not the patient's first ICU stay"] == "1 to 10 (2 to 20 left)"
    assert counts(result)["Hospital deaths"] == "hidden"


def test_declared_open_data_shows_every_count(clingate, write_mimic, tmp_path):
    options = ("--out", tmp_path / "c.parquet", "--sensitivity", "open", "--task", "readmission")
    shown = counts(clingate("cohort", "mimic-iv", write_mimic(), *options))
    assert shown["Excluded: died in the ICU"] == "1 (3 left)"
    assert shown["Readmitted"] == "1 (1 before exclusions)"


def test_warns_of_units_and_hides_a_small_number_of_ward_deaths(clingate, tmp_path):
    write_database("eicu", tmp_path / "eicu", patients=200, unit_error=SI_LABS)
    result = clingate("cohort", "eicu", tmp_path / "eicu", "--out", tmp_path / "c.parquet")
    assert re.search(r"^Warning: .* creatinine values", result.stdout, re.MULTILINE)
    hospital, icu = pd.read_parquet(tmp_path / "c.parquet")[["hospital_death", "icu_death"]].sum()
    assert 0 < hospital - icu <= 10 < icu
    assert (counts(result)["Hospital deaths"], counts(result)["ICU deaths"]) == (str(hospital), "hidden")


def test_draws_progress_on_a_terminal(clingate, write_mimic, tmp_path, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    result = clingate("cohort", "mimic-iv", write_mimic(), "--out", tmp_path / "c.parquet")
    assert "Reading chartevents.csv.gz" in result.stderr


@pytest.mark.parametrize(
    ("source", "folder", "options", "message"),
    [
        ("mimic", "mimic", [], "Did you mean 'mimic-iv'?"),
        ("mimic-iv", "nowhere", [], "does not exist"),
        ("eicu", "mimic", [], "does not hold eICU"),
        ("hirid", "mimic", ["--task", "readmission", "--sensitivity", "open"], "hirid has no task"),
        ("mimic-iv", "mimic", ["--out", "c.csv"], "ends in .parquet"),
        ("mimic-iv", "mimic", ["--out", "c.parquet/d.parquet"], "c.parquet: "),
        ("mimic-iv", "mimic", [], "line 3"),
    ],
)
def test_bad_input_is_one_message(
    clingate, write_mimic, tmp_path, monkeypatch, source, folder, options, message
):
    write_mimic(chartevents=("220045,80,80", "220045"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.parquet").write_text("earlier")
    result = clingate("cohort", source, folder, "--out", "c.parquet", *options)
    assert result.exit_code == 2
    (line,) = result.output.splitlines()
    assert message in line
    assert (tmp_path / "c.parquet").read_text() == "earlier"
    assert not list(tmp_path.glob(".*.part"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a file's position")
def test_progress_counts_earlier_parts_and_the_position_in_this_one(tmp_path):
    parts = [tmp_path / "part-0.csv", tmp_path / "part-1.csv"]
    for part in parts:
        part.write_bytes(bytes(100))
    assert bytes_read(parts) is None
    with parts[1].open("rb", buffering=0) as stream:
        stream.read(30)
        assert bytes_read(parts) == 130
