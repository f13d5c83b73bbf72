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
    assert "8 (20 before exclusions)" in result.stdout
    assert "7 (12 before exclusions)" in result.stdout
    assert "Warning" not in result.stdout
    table = pd.read_parquet(tmp_path / "c.parquet")
    assert (len(table), table["hospital_death"].sum(), table["icu_death"].sum()) == (85, 8, 7)
    people = pd.read_csv(folder / "hosp/patients.csv.gz", index_col="subject_id").loc[table["patient_id"]]
    assert (table["sex"] == "female").tolist() == (people["gender"] == "F").tolist()

    stays = pd.read_csv(folder / "icu/icustays.csv.gz", parse_dates=["intime"])
    intime = stays.set_index("stay_id").loc[table["stay_id"], "intime"]
    ages = people["anchor_age"].to_numpy() + intime.dt.year.to_numpy() - people["anchor_year"].to_numpy()
    assert table["age"].tolist() == ages.tolist()
    labs = pd.read_csv(
        folder / "hosp/labevents.csv.gz", usecols=["subject_id", "charttime", "itemid", "valuenum"]
    )
    labs = labs.merge(stays, on="subject_id").set_index("stay_id")
    hours = (pd.to_datetime(labs["charttime"]) - labs["intime"]) / pd.Timedelta(hours=1)
    labs = labs[(hours >= 0) & (hours < 24)]
    codes = {
        "creatinine": 50912,
        "sodium": 50983,
        "urea_nitrogen": 51006,
        "lactate": 50813,
        "bilirubin": 50885,
    }
    for concept, code in codes.items():
        assert_summarises(table, concept, labs.loc[labs["itemid"] == code, "valuenum"])

    chart = pd.read_csv(
        folder / "icu/chartevents.csv.gz", usecols=["subject_id", "charttime", "itemid", "valuenum"]
    )
    # By patient, so that a first day is followed through a transfer.
    rows = chart[chart["itemid"].isin([223761, 223762])].merge(stays, on="subject_id").set_index("stay_id")
    hours = (pd.to_datetime(rows["charttime"]) - rows["intime"]) / pd.Timedelta(hours=1)
    celsius = rows["valuenum"].where(rows["itemid"] == 223762, (rows["valuenum"] - 32) / 1.8)
    assert_summarises(table, "temperature", celsius[(hours >= 0) & (hours < 24) & celsius.between(32, 42)])


def test_mimic_demo_readmission():
    cohort = SOURCES["mimic-iv-demo:readmission"].load()
    # Nine return within 72 hours, two of them within the hour. Two stays are in step-down units.
    assert (len(cohort), cohort.labels.sum()) == (124, 7)


def first_spells(folder, longest_transfer):
    """Each adult admission's first unbroken day or more of intensive care, by walking through its rows."""
    stays = pd.read_csv(folder / "patient.csv.gz", dtype={"age": str})
    adult = pd.to_numeric(stays["age"].replace("> 89", "90")) >= 18
    stays = stays[
        adult & (stays["unitstaytype"] != "stepdown/other") & stays["hospitaldischargestatus"].notna()
    ]
    spells = {}
    for stay in stays.sort_values("unitvisitnumber").itertuples():
        began = -stay.hospitaladmitoffset
        spell = spells.get(stay.patienthealthsystemstayid)
        if spell is None:
            spell = spells[stay.patienthealthsystemstayid] = {"id": stay.patientunitstayid, "began": began}
        elif began - spell["ended"] > longest_transfer:
            continue
        spell["ended"] = began + stay.unitdischargeoffset
        spell["icu_death"] = int(stay.unitdischargestatus == "Expired")
        spell["hospital_death"] = int(stay.hospitaldischargestatus == "Expired")
    table = pd.DataFrame(spells.values()).query("ended - began >= 1440")
    return table.set_index("id").sort_index()[["hospital_death", "icu_death"]]


def test_eicu_demo(real_data):
    unmerged = first_spells(real_data / "eicu-demo", longest_transfer=-np.inf)
    assert (len(unmerged), *unmerged.sum()) == (1405, 124, 69)
    expected = first_spells(real_data / "eicu-demo", longest_transfer=60)
    assert (len(expected), *expected.sum()) == (1416, 124, 71)
    table = read_extract("eicu", real_data / "eicu-demo").table
    assert table.set_index("stay_id")[list(expected)].to_dict("index") == expected.to_dict("index")

    stays = pd.read_csv(real_data / "eicu-demo/patient.csv.gz", index_col="patientunitstayid")
    regions = pd.read_csv(real_data / "eicu-demo/hospital.csv.gz", index_col="hospitalid")["region"]
    first = stays.loc[table["stay_id"]]
    assert table["site"].tolist() == first["hospitalid"].map(regions).fillna("unknown").tolist()
    assert (table["race"] == "black").sum() == (first["ethnicity"] == "African American").sum()
    labs = pd.read_csv(real_data / "eicu-demo/lab.csv.gz").join(stays, on="patientunitstayid")
    labs = labs[labs["labname"].isin(["glucose", "bedside glucose"]) & (labs["labresult"] <= 1000)]
    labs = labs[labs["unitstaytype"] != "stepdown/other"].merge(
        first.reset_index(), on="patienthealthsystemstayid", suffixes=("", "_first")
    )
    began = labs["hospitaladmitoffset_first"] - labs["hospitaladmitoffset"]
    labs = labs[(began < 1440) & (began + labs["labresultoffset"]).between(0, 1439)]
    assert_summarises(table, "glucose", labs.set_index("patientunitstayid_first")["labresult"])


@pytest.mark.parametrize(
    ("name", "stays", "events"),
    [("eicu-demo:readmission", 1990, 56), ("eicu-demo-hourly", 1390, 122), ("diabetes-130", 69_987, 6285)],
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
