import gzip
import traceback

import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.tabular.datasets.icu.sources import read_extract
from clingate.tabular.datasets.icu.sql import open_engine


def stays(folder, task=None):
    return read_extract("mimic-iv", folder, task).table.set_index("stay_id")


def test_cohort_window_units_and_outcomes(write_mimic):
    table = stays(write_mimic())
    assert table.index.tolist() == [9001, 9004]
    first = table.loc[9001]
    assert first[["age", "sex", "race", "site"]].tolist() == [63, "female", "black", "MICU"]
    assert first[["hospital_death", "icu_death"]].tolist() == [1, 0]
    assert first[["heart_rate_min", "heart_rate_max", "heart_rate_mean"]].tolist() == [80, 100, 90]
    assert first[["temperature_min", "temperature_max"]].tolist() == [36, 39]
    assert first["creatinine_max"] == 1.5
    assert table.loc[9004, ["race", "heart_rate_max"]].isna().all()


@pytest.mark.parametrize(("last_temperature", "marked"), [("36,36", False), ("3,3", True)])
def test_implausible_means_more_than_half_of_the_first_days_values(write_mimic, last_temperature, marked):
    # One of the two heart rates in the first day is dropped, as is one temperature of three, or two.
    folder = write_mimic(chartevents=("36,36", last_temperature))
    chart = folder / "icu/chartevents.csv.gz"
    text = gzip.decompress(chart.read_bytes()).replace(b"80,80", b"800,800").replace(b"190,190", b"900,900")
    chart.write_bytes(gzip.compress(text))
    extract = read_extract("mimic-iv", folder)
    assert extract.implausible[["heart_rate", "temperature"]].to_dict("list") == {
        "heart_rate": [False, False],
        "temperature": [marked, False],
    }
    assert not set(extract.implausible) & set(extract.table)


@pytest.mark.parametrize(
    ("left_icu", "readmitted"),
    [("01-04 22:59:00", 1), ("01-02 00:00:00", 1), ("01-01 23:59:00", 0)],
)
def test_a_readmission_is_a_return_after_1_to_72_hours(write_mimic, left_icu, readmitted):
    table = stays(write_mimic(icustays=("01-03 00:00:00", left_icu)), "readmission")
    assert table["readmitted"].to_dict() == {9001: readmitted, 9003: 0, 9004: 0}


def test_labs_after_a_short_stay_are_not_its_features(write_mimic):
    assert pd.isna(stays(write_mimic(), "readmission").loc[9003, "creatinine_max"])


@pytest.mark.parametrize("folder", ["it's [a] *?", "stay_id=5/physionet.org/files/mimiciv/3.1"])
def test_odd_and_nested_folders(write_mimic, tmp_path, folder):
    write_mimic(f"download/{folder}")
    assert stays(tmp_path / "download").loc[9001, "heart_rate_max"] == 100


def test_a_path_is_not_a_pattern(write_mimic):
    write_mimic("copy1", chartevents=("100,100", "150,150"))
    assert stays(write_mimic("copy?")).loc[9001, "heart_rate_max"] == 100


def test_unpacked_parquet_and_misnamed_files_read_alike(write_mimic):
    expected, folder = stays(write_mimic()), write_mimic("other")
    chart, patients, labs = (folder / name for name in ("icu/chartevents", "hosp/patients", "hosp/labevents"))
    pd.read_csv(f"{chart}.csv.gz", parse_dates=["charttime"]).to_parquet(f"{chart}.parquet")
    text = gzip.decompress(patients.with_suffix(".csv.gz").read_bytes()).decode()
    patients.with_name("PATIENTS.csv").write_text(text.upper(), encoding="utf-8-sig", newline="\r\n")
    labs.with_suffix(".csv.gz").write_bytes(gzip.decompress(labs.with_suffix(".csv.gz").read_bytes()))
    for table in (chart, patients):
        table.with_suffix(".csv.gz").unlink()
    pd.testing.assert_frame_equal(stays(folder), expected)


def test_two_versions_are_not_chosen_between(write_mimic, tmp_path):
    write_mimic("both/2.2")
    write_mimic("both/3.1")
    with pytest.raises(InputError, match=r"more than one copy: 2\.2, 3\.1"):
        stays(tmp_path / "both")


def test_a_missing_optional_table_leaves_its_concepts_empty(write_mimic):
    extract = read_extract("mimic-iv", write_mimic(labevents=None))
    assert extract.table["creatinine_max"].isna().all()
    assert "creatinine" not in extract.supplied
    assert any("labevents is absent" in note and "creatinine" in note for note in extract.notes)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"admissions": None}, "lacks MIMIC-IV's table hosp/admissions"),
        ({"chartevents": None, "labevents": None}, "needs one of chartevents, labevents"),
        ({"patients": ("anchor_year", "year")}, "patients.csv.gz lacks the column 'anchor_year'"),
        ({"patients": (",", ";")}, "must be comma-separated"),
        ({"patients": ("7003,M,91,2150\n", "")}, "lacks a 'subject_id' that icustays has"),
        ({"patients": ("50,2150\n", "50,2150\r\n")}, "mixes line endings|line 3"),
        ({"patients": ("7002,M", "7001,M")}, "'subject_id' occurs twice"),
        ({"patients": ("7001,F", "7001,2")}, "'gender' has a value that is none of"),
        ({"admissions": ("VERDEAN,1", "VERDEAN,2")}, "other than 0 and 1"),
        ({"icustays": ("2153-01-01 00:00:00", "01/01/53 00:00")}, "'intime' is not a time"),
        ({"icustays": (",9003,", ",,")}, "'stay_id' is not a whole number"),
        ({"chartevents": ("80,80", '80,"80,5"')}, "'valuenum' is not a number"),
        ({"chartevents": ("220045,80,80", "220045")}, "chartevents.csv.gz, line 3"),
        ({"patients": (",2150", ",2250")}, "no stay is left after the exclusion 'under 18"),
    ],
)
def test_bad_input_is_named_and_never_quoted(write_mimic, tmp_path, edits, message):
    with pytest.raises(InputError, match=message) as raised:
        stays(write_mimic(**edits))
    chain, error = "", raised.value
    while error:
        chain += "".join(traceback.format_exception_only(error)).replace(str(tmp_path), "")
        error = error.__context__
    assert not any(identifier in chain for identifier in ("7001", "8001", "9001"))


@pytest.mark.parametrize("cut", ["trailer", "middle", "end of a line", "everything"])
def test_a_truncated_archive_is_an_error(write_mimic, cut):
    path = write_mimic() / "icu/chartevents.csv.gz"
    lines = (f"7001,9001,2153-01-01 00:00:00,220045,{number},80\n" for number in range(30_000))
    with gzip.open(path, "wb") as stream:
        stream.write("".join(["subject_id,stay_id,charttime,itemid,value,valuenum\n", *lines]).encode())
        stream.flush()
        after_a_line = stream.fileobj.tell()
        stream.write(b"7001,9001,2153-01-01 00:00:00,220045,1,80\n")
    kept = {"trailer": -4, "middle": after_a_line // 2, "end of a line": after_a_line, "everything": 0}[cut]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"chartevents\.csv\.gz.*(cut short|empty)"):
        stays(path.parents[1])


def test_duckdb_stays_offline_and_spills_privately(store):
    with open_engine() as engine:
        settings = dict(engine.connection.execute("SELECT name, value FROM duckdb_settings()").fetchall())
    assert settings["autoinstall_known_extensions"] == settings["autoload_known_extensions"] == "false"
    assert settings["temp_directory"].startswith(str(store))
    assert list((store / "spill").iterdir()) == []
