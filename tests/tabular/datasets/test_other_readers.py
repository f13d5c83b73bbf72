import io
import tarfile
import zipfile

import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.tabular.datasets.icu.concepts import items_of
from clingate.tabular.datasets.icu.sources import ICU_DEATH, read_extract, to_cohort

EICU_PATIENT = """patientunitstayid,patienthealthsystemstayid,uniquepid,hospitalid,age,gender,ethnicity,\
unitvisitnumber,unitstaytype,hospitaladmitoffset,unitdischargeoffset,unitdischargestatus,\
hospitaldischargestatus
1,10,002-1,5,> 89,Female,Caucasian,1,admit,-100,1440,Alive,Expired
2,10,002-1,5,> 89,Female,Caucasian,2,stepdown/other,-1540,200,Alive,Expired
3,10,002-1,5,> 89,Female,Caucasian,3,readmit,-1740,2000,Expired,Expired
4,11,002-2,6,,Male,,1,admit,0,2000,Alive,Alive
5,12,002-3,6,40,Unknown,Asian,1,admit,0,2000,Alive,
6,13,002-4,6,40,Male,Other/Unknown,1,admit,0,2000,,Alive
"""
EICU = {
    "patient.csv": EICU_PATIENT,
    "hospital.csv": "hospitalid,region\n5,West\n6,\n",
    "lab.csv": "patientunitstayid,labresultoffset,labname,labresult\n"
    "1,-1,BUN,90\n1,0,BUN,20\n1,1440,BUN,80\n",
    "vitalPeriodic.csv": "patientunitstayid,observationoffset,temperature,sao2,heartrate,respiration,"
    "systemicsystolic,systemicdiastolic,systemicmean\n1,5,,97,88,18,,,60\n",
    "vitalAperiodic.csv": "patientunitstayid,observationoffset,noninvasivesystolic,noninvasivediastolic,"
    "noninvasivemean\n1,5,120,70,90\n1,9,120,70,90\n",
    "nurseCharting.csv": "patientunitstayid,nursingchartoffset,nursingchartcelltypevalname,"
    "nursingchartvalue\n"
    "1,5,Temperature (C),38.5\n1,5,Temperature (F),101.3\n1,5,Motor,Unable to score\n1,9,Motor,5\n",
}
HIRID = {
    "general_table.csv": "patientid,admissiontime,sex,age,discharge_status\n"
    "1,2120-01-01 10:00:00,F,65,dead\n2,2120-01-01 10:00:00,M,70,\n3,2120-01-01 10:00:00,M,70,alive\n",
    "observation_tables/csv/part-0.csv": """\
datetime,entertime,patientid,status,stringvalue,type,value,variableid
2120-01-01 11:00:00.250,,1,8,,F,176.8,20000600
2120-01-01 11:00:00,,1,8,,F,10,20005110
2120-01-01 11:00:00,,1,8,,F,10,20004100
2120-01-01 11:00:00,,1,8,,F,34.2,20004300
2120-01-01 11:00:00,,1,8,,F,120,24000548
2120-01-01 11:00:00,,1,8,,F,30,24000605
2120-01-02 10:00:00,,1,8,,,150,200
""",
    "observation_tables/csv/part-1.csv": """\
datetime,entertime,patientid,status,stringvalue,type,value,variableid
2120-01-03 10:00:00,,2,8,,,70,110
2120-01-02 09:59:00,,3,8,,,70,200
2120-01-05 10:00:00,,3,8,,F,90,20000600
""",
}
RECORDS = {
    "set-a/101.txt": "Time,Parameter,Value\n00:00,Age,54\n00:00,Gender,-1\n00:00,ICUType,4\n00:07,HR,-1\n"
    "01:00,,3\n02:00,MAP,60\n23:59,NIMAP,80\n24:00,MAP,200\n",
    "set-a/102.txt": "Time,Parameter,Value\r\n00:00,Age,16\r\n00:00,Gender,1\r\n",
}
OUTCOMES = {"Outcomes-a.txt": "RecordID,Survival,In-hospital_death\n101,3,1\n102,-1,1\n"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, newline="")
    return folder


def stays(database, folder, task=None):
    return read_extract(database, folder, task).table.set_index("stay_id")


def test_eicu_mortality(tmp_path):
    table = stays("eicu", write(tmp_path / "eicu", EICU))
    assert table["site"].to_dict() == {1: "West", 6: "unknown"}
    assert table.loc[1, ["patient_id", "age", "hospital_death", "icu_death"]].tolist() == ["002-1", 90, 1, 0]
    expected = {"urea_nitrogen_max": 20, "mean_bp_mean": 80, "temperature_max": 38.5, "gcs_motor_min": 5}
    assert table.loc[1, list(expected)].to_dict() == expected
    assert pd.isna(table.loc[6, "icu_death"])


def test_implausible_marks_stay_aligned_when_an_outcome_is_unknown(tmp_path):
    patient = EICU_PATIENT.replace("1440,Alive,", "1440,,").replace("2000,,Alive", "2000,Alive,Alive")
    # A return would show that the patient had left alive.
    patient = patient.replace("readmit", "stepdown/other")
    edits = {"patient.csv": patient, "lab.csv": EICU["lab.csv"] + "6,0,BUN,9000\n"}
    cohort = to_cohort(read_extract("eicu", write(tmp_path / "eicu", EICU | edits)), ICU_DEATH)
    assert cohort.rows["id"].to_dict() == {0: "6"}
    assert cohort.implausible["urea_nitrogen"].to_dict() == {0: True}


def test_eicu_readmission_looks_past_a_step_down_unit(tmp_path):
    assert stays("eicu", write(tmp_path / "eicu", EICU), "readmission")["readmitted"].to_dict() == {
        1: 1,
        5: 0,
    }


@pytest.mark.parametrize(("old", "new", "column"), [("> 89", "old", "age"), ("Expired", "Dead", "status")])
def test_eicu_refuses_words_it_does_not_know(tmp_path, old, new, column):
    with pytest.raises(InputError, match=f"{column}' has a value"):
        stays("eicu", write(tmp_path / "eicu", EICU | {"patient.csv": EICU_PATIENT.replace(old, new)}))


def test_hirid_converts_si_units_and_ends_a_stay_with_its_monitoring(tmp_path):
    extract = read_extract("hirid", write(tmp_path / "hirid", HIRID))
    table = extract.table.set_index("stay_id")
    assert table["icu_death"].to_dict() == {1: 1, 2: 0}
    assert any("blank discharge status" in note for note in extract.notes)
    expected = {
        "creatinine_max": 2,
        "glucose_max": 180.16,
        "urea_nitrogen_max": 28,
        "bilirubin_max": 2,
        "hemoglobin_max": 12,
        "albumin_max": 3,
    }
    assert table.loc[1, list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)
    assert table[["hospital_death", "race", "heart_rate_max"]].isna().all(axis=None)


@pytest.mark.parametrize("part", [0, 1])
def test_hirid_half_unpacked_is_an_error(tmp_path, part):
    index = {"observation_tables/observation_tables_index.csv": "patientid,part\n1,0\n2,1\n3,1\n"}
    folder = write(tmp_path / "hirid", HIRID | index)
    (folder / f"observation_tables/csv/part-{part}.csv").unlink()
    with pytest.raises(InputError, match=f"lacks part-{part}"):
        stays("hirid", folder)


def test_hirid_still_packed_says_what_to_unpack(tmp_path):
    with pytest.raises(InputError, match=r"Unpack reference_data\.tar\.gz"):
        stays("hirid", write(tmp_path / "hirid", {"reference_data.tar.gz": ""}))


def challenge(folder, form, records=RECORDS):
    write(folder, OUTCOMES | (records if form == "folder" else {}))
    if form == "zip":
        with zipfile.ZipFile(folder / "set-a.zip", "w") as archive:
            for name, text in records.items():
                archive.writestr(name, text)
    if form == "tar.gz":
        with tarfile.open(folder / "set-a.tar.gz", "w:gz") as archive:
            for name, text in records.items():
                member = tarfile.TarInfo(name)
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
    return folder


@pytest.mark.parametrize("form", ["tar.gz", "zip", "folder"])
def test_challenge(tmp_path, form):
    extract = read_extract("challenge-2012", challenge(tmp_path / "c", form))
    (stay,) = (row for _, row in extract.table.iterrows())
    assert stay[["stay_id", "site", "hospital_death", "mean_bp_mean"]].tolist() == [101, "surgical", 1, 70]
    assert stay[["sex", "heart_rate_min"]].isna().all()
    assert extract.events_read == {"hospital_death": 2}


@pytest.mark.parametrize(("days", "died", "kept"), [(0, 1, False), (1, 1, True), (-1, 1, True), (0, 0, True)])
def test_challenge_leaves_out_a_death_on_the_first_day(tmp_path, days, died, kept):
    folder = challenge(tmp_path / "c", "folder", RECORDS | {"set-a/102.txt": RECORDS["set-a/101.txt"]})
    write(folder, {"Outcomes-a.txt": f"RecordID,Survival,In-hospital_death\n101,3,1\n102,{days},{died}\n"})
    assert (102 in stays("challenge-2012", folder).index) == kept


@pytest.mark.parametrize("form", ["tar.gz", "zip"])
def test_challenge_truncated_archive(tmp_path, form):
    archive = challenge(tmp_path / "c", form) / f"set-a.{form}"
    archive.write_bytes(archive.read_bytes()[:-6])
    with pytest.raises(InputError, match="cut short"):
        stays("challenge-2012", archive.parent)


def test_challenge_missing_record(tmp_path):
    with pytest.raises(InputError, match="do not list the same stays"):
        stays("challenge-2012", challenge(tmp_path / "c", "folder", dict(list(RECORDS.items())[:1])))


@pytest.mark.parametrize("unit", ["s", "ms", "ns", "hours"])
def test_yaib_takes_hours_0_to_23_in_any_time_unit(tmp_path, unit):
    folder = write(
        tmp_path / "yaib", {"sta.csv": "stay_id,age,sex\n1,70,Male\n", "outc.csv": "stay_id,label\n1,1\n"}
    )
    hours = pd.Series(range(25))
    time = hours if unit == "hours" else pd.to_timedelta(hours, unit="h").dt.as_unit(unit)
    empty = {item.key: float("nan") for item in items_of("yaib")}
    pd.DataFrame(empty | {"stay_id": 1, "time": time, "hr": hours + 60.0}).to_parquet(folder / "dyn.parquet")
    assert stays("yaib", folder).loc[1, ["heart_rate_min", "heart_rate_max", "icu_death"]].tolist() == [
        60,
        83,
        1,
    ]
    write(folder, {"outc.csv": "stay_id,time,label\n1,0,1\n"})
    with pytest.raises(InputError, match="not a mortality cohort"):
        stays("yaib", folder)
