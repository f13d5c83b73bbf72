"""The published demos, against figures and computations that owe nothing to the readers."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from clingate.tabular.datasets.icu.sources import SOURCES, is_open_data, read_extract

pytestmark = pytest.mark.usefixtures("real_data")


def assert_summarises(table, concept, values):
    expected = values.groupby(level=0).agg(["min", "max", "mean"]).reindex(table["stay_id"])
    assert expected.notna().any(axis=None)
    np.testing.assert_allclose(table[[f"{concept}_{name}" for name in expected]], expected, atol=1e-4)


def by_level(cohort, column):
    return {level: (len(labels), labels.sum()) for level, labels in cohort.rows["label"].groupby(column)}


def test_mimic_demo(real_data, clingate, tmp_path):
    folder = real_data / "mimic-iv-demo"
    result = clingate("cohort", "mimic-iv", folder, "--out", tmp_path / "c.parquet")
    assert "7 (20 before exclusions)" in result.stdout
    assert "6 (12 before exclusions)" in result.stdout
    assert "Warning" not in result.stdout
    table = pd.read_parquet(tmp_path / "c.parquet")
    assert (len(table), table["hospital_death"].sum(), table["icu_death"].sum()) == (85, 7, 6)
    assert (round(table["age"].mean(), 2), (table["sex"] == "female").sum()) == (61.88, 39)
    for column, expected in {
        "creatinine_max": (85, 1.5494),
        "sodium_max": (85, 139.4588),
        "urea_nitrogen_max": (85, 25.5412),
        "lactate_max": (56, 3.0286),
        "bilirubin_max": (36, 1.6389),
        "heart_rate_max": (85, 108.3176),
    }.items():
        assert (table[column].count(), round(table[column].mean(), 4)) == expected

    stays = pd.read_csv(folder / "icu/icustays.csv.gz", parse_dates=["intime"])
    chart = pd.read_csv(
        folder / "icu/chartevents.csv.gz", usecols=["stay_id", "charttime", "itemid", "valuenum"]
    )
    rows = chart[chart["itemid"].isin([223761, 223762])].merge(stays, on="stay_id").set_index("stay_id")
    hours = (pd.to_datetime(rows["charttime"]) - rows["intime"]) / pd.Timedelta(hours=1)
    celsius = rows["valuenum"].where(rows["itemid"] == 223762, (rows["valuenum"] - 32) / 1.8)
    assert_summarises(table, "temperature", celsius[(hours >= 0) & (hours < 24) & celsius.between(32, 42)])


def test_mimic_demo_readmission():
    cohort = SOURCES["mimic-iv-demo:readmission"].load()
    # Nine return within 72 hours, two of them within the hour.
    assert (len(cohort), cohort.labels.sum()) == (128, 7)


def test_eicu_demo(real_data):
    cohort = SOURCES["eicu-demo"].load()
    assert [rows for _, rows in cohort.flow.excluded] == [8, 401, 694, 18]
    assert (len(cohort), cohort.labels.sum(), cohort.rows["patient"].nunique()) == (1399, 121, 1238)
    assert SOURCES["eicu-demo:icu_death"].load().labels.sum() == 66
    assert by_level(cohort, cohort.groups["race"])["black"] == (130, 5)
    assert by_level(cohort, cohort.rows["site"]) == {
        "Midwest": (442, 32),
        "Northeast": (92, 13),
        "South": (440, 34),
        "West": (302, 27),
        "unknown": (123, 15),
    }
    labs = pd.read_csv(real_data / "eicu-demo/lab.csv.gz", index_col="patientunitstayid")
    glucose = labs.query("labname in ['glucose', 'bedside glucose'] and 0 <= labresultoffset < 1440")[
        "labresult"
    ]
    assert_summarises(
        read_extract("eicu", real_data / "eicu-demo").table, "glucose", glucose[glucose <= 1000]
    )


@pytest.mark.parametrize(
    ("name", "stays", "events"),
    [("eicu-demo:readmission", 1991, 56), ("eicu-demo-hourly", 1372, 119), ("diabetes-130", 69_987, 6285)],
)
def test_sizes(name, stays, events):
    cohort = SOURCES[name].load()
    assert (len(cohort), cohort.labels.sum()) == (stays, events)
    assert not any(note.startswith("Warning: about") for note in cohort.notes)
    if name == "diabetes-130":
        assert by_level(cohort, cohort.rows["site"])["emergency room"] == (37_271, 3452)
        assert by_level(cohort, cohort.groups["race"])["black"] == (12_627, 1095)
        assert cohort.inputs["A1Cresult"].value_counts().idxmax() == "None"


def test_challenge(real_data):
    extract = read_extract("challenge-2012", real_data / "challenge-2012")
    assert (extract.flow.read, extract.events_read) == (8000, {"hospital_death": 1122})
    assert not any(note.startswith("Warning") for note in extract.notes)
    with tarfile.open(real_data / "challenge-2012/set-a.tar.gz") as archive:
        members = [member for member in archive if member.isfile()][:50]
        records = {int(member.name[-10:-4]): pd.read_csv(archive.extractfile(member)) for member in members}
    rows = pd.concat(records).query("Parameter in ['MAP', 'NIMAP'] and Time < '24:00' and 0 <= Value <= 250")
    assert_summarises(extract.table[extract.table["stay_id"].isin(records)], "mean_bp", rows["Value"])


def test_yaib(real_data):
    folder = real_data / "yaib-demo/mortality24/eicu_demo"
    extract = read_extract("yaib", folder)
    assert (extract.flow.read, extract.events_read) == (1367, {"icu_death": 70})
    hourly = pd.read_parquet(folder / "dyn.parquet").set_index("stay_id")
    assert_summarises(extract.table, "heart_rate", hourly.loc[hourly["time"] < pd.Timedelta(days=1), "hr"])


def test_the_demos_are_recognised_as_open(real_data):
    for reader, folder in {
        "eicu": "eicu-demo",
        "challenge-2012": "challenge-2012",
        "diabetes-130": "diabetes-130",
        "yaib": "yaib-demo/mortality24/mimic_demo",
    }.items():
        assert is_open_data(reader, real_data / folder)
