"""The same histories, in hours from hospital admission, written in the layouts of eICU and MIMIC-IV."""

from dataclasses import dataclass

import pandas as pd
import pytest

from clingate.tabular.datasets.icu.sources import ICU_DEATH, read_extract, to_cohort


@dataclass
class Stay:
    began: float
    ended: float | None
    step_down: bool = False
    # The hour of each heart rate, and its value.
    rates: tuple[tuple[float, int], ...] = ()


@dataclass
class Admission:
    stays: list[Stay]
    died: float | None = None


def unit_stays(admissions):
    """Stay 21 is the second admission's first listed. Admission 9 keeps a cohort from being empty."""
    numbered = dict(enumerate(admissions, start=1)) | {9: Admission([Stay(0, 48, rates=((1, 80),))])}
    for number, admission in numbered.items():
        for position, stay in enumerate(admission.stays, start=1):
            yield number, admission, 10 * number + position, stay


def eicu_tables(admissions):
    patient, vitals = [], []
    for number, admission, stay_id, stay in unit_stays(admissions):
        died = admission.died is not None
        died_here = died and stay.ended is not None and admission.died <= stay.ended
        patient.append(
            {
                "patientunitstayid": stay_id,
                "patienthealthsystemstayid": number,
                "uniquepid": f"p{number}",
                "hospitalid": 1,
                "age": 60,
                "gender": "Male",
                "ethnicity": "Asian",
                "unitvisitnumber": stay_id,
                "unitstaytype": "stepdown/other" if stay.step_down else "admit",
                "hospitaladmitoffset": round(-60 * stay.began),
                "hospitaldischargeoffset": round(60 * ((admission.died or 900) - stay.began)),
                "unitdischargeoffset": stay.ended and round(60 * (stay.ended - stay.began)),
                "unitdischargestatus": "Expired" if died_here else "Alive",
                "hospitaldischargestatus": "Expired" if died else "Alive",
            }
        )
        vitals += [(stay_id, 60 * (hour - stay.began), rate) for hour, rate in stay.rates]
    others = ["temperature", "sao2", "respiration", "systemicsystolic", "systemicdiastolic", "systemicmean"]
    rates = pd.DataFrame(vitals, columns=["patientunitstayid", "observationoffset", "heartrate"])
    return {"patient": pd.DataFrame(patient), "vitalPeriodic": rates.assign(**dict.fromkeys(others))}


def mimic_tables(admissions):
    def at(hour):
        return pd.Timestamp("2150-03-01") + pd.Timedelta(hours=hour) if hour is not None else None

    rows, chart = [], []
    for number, admission, stay_id, stay in unit_stays(admissions):
        unit = "Neuro Stepdown" if stay.step_down else "MICU"
        rows.append(
            {"subject_id": number, "hadm_id": number, "stay_id": stay_id, "gender": "M", "race": "ASIAN"}
            | {"anchor_age": 60, "anchor_year": 2150, "first_careunit": unit, "last_careunit": unit}
            | {"intime": at(stay.began), "outtime": at(stay.ended), "deathtime": at(admission.died)}
            | {"hospital_expire_flag": int(admission.died is not None)}
        )
        chart += [(stay_id, at(hour), 220045, rate) for hour, rate in stay.rates]
    stays = pd.DataFrame(rows)
    return {
        "icu/icustays": stays,
        "hosp/patients": stays.drop_duplicates("subject_id"),
        "hosp/admissions": stays.drop_duplicates("hadm_id"),
        "icu/chartevents": pd.DataFrame(chart, columns=["stay_id", "charttime", "itemid", "valuenum"]),
    }


LAYOUTS = {"eicu": eicu_tables, "mimic-iv": mimic_tables}
in_both = pytest.mark.parametrize("database", LAYOUTS)


@pytest.fixture
def read(tmp_path):
    """Reads the admissions. `edits` sets a cell of the first row of each table that has its column."""

    def read(database, task, *admissions, **edits):
        for name, table in LAYOUTS[database](admissions).items():
            table = table.astype(object)
            for column in set(edits) & set(table):
                table.loc[0, column] = edits[column]
            path = tmp_path / database / f"{name}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(path, index=False)
        return read_extract(database, tmp_path / database, task)

    return read


def column(extract, name):
    values = extract.table.set_index("stay_id")[name].drop(91)
    return {stay_id: None if pd.isna(value) else value for stay_id, value in values.items()}


@in_both
def test_the_first_stay_is_the_earliest_in_intensive_care(read, database):
    extract = read(
        database,
        "mortality",
        Admission([Stay(100, 150), Stay(5, 50)]),
        Admission([Stay(0, 30, step_down=True), Stay(30, 70)], died=70),
        Admission([Stay(0, 90, step_down=True)]),
        Admission([Stay(0, 10), Stay(20, 90)]),
    )
    assert column(extract, "hospital_death") == {12: 0, 22: 1}


@in_both
def test_direct_transfers_make_one_episode(read, database):
    extract = read(
        database,
        "mortality",
        Admission([Stay(0, 10), Stay(11, 20), Stay(20, 40)], died=40),
        Admission([Stay(0, 30), Stay(31.5, 60)], died=60),
        Admission([Stay(0, 20), Stay(2, 3), Stay(19, 30)]),
        Admission([Stay(0, 30), Stay(30, None)]),
    )
    assert column(extract, "icu_death") == {11: 1, 21: 0, 31: 0, 41: 0}
    assert ("a direct transfer, merged into the stay before it", 5) in extract.flow.excluded
    assert extract.flow.kept == len(extract.table)


@in_both
def test_the_first_day_is_followed_through_a_transfer(read, database):
    first = Stay(5, 10, rates=((4, 30), (6, 60)))
    second = Stay(10, 50, rates=((11, 70), (28.5, 110), (29, 200)))
    extract = read(database, "mortality", Admission([first, second]))
    assert [column(extract, f"heart_rate_{name}")[11] for name in ("min", "max", "mean")] == [60, 110, 80]


@in_both
def test_readmission_is_counted_from_the_end_of_an_episode(read, database):
    extract = read(
        database,
        "readmission",
        Admission([Stay(0, 30), Stay(30, 130), Stay(150, 200)], died=200),
        Admission([Stay(0, 30), Stay(30, 60)], died=60),
        Admission([Stay(0, 30), Stay(31, 60)]),
        Admission([Stay(0, 30), Stay(40, 60, step_down=True)]),
        Admission([Stay(0, 30), Stay(30, 40, step_down=True), Stay(40, 60)], died=60),
        Admission([Stay(0, 30), Stay(30, None)]),
        Admission([Stay(0, 30), Stay(50, 60)], died=30),
    )
    assert column(extract, "readmitted") == {11: 1, 31: 0, 41: 0, 51: 1}


@in_both
def test_a_death_in_the_first_day_is_not_predicted_from_that_day(read, database):
    extract = read(
        database,
        "mortality",
        Admission([Stay(10, 60)], died=22),
        Admission([Stay(10, 60)], died=34),
        Admission([Stay(0, 12), Stay(12, 50)], died=12),
    )
    assert column(extract, "icu_death") == {21: 1}
    assert ("died within 24 hours, though the stay's record runs on", 2) in extract.flow.excluded


def test_a_death_with_no_time_is_not_survival_of_the_icu(read):
    extract = read("mimic-iv", "mortality", Admission([Stay(0, 50)], died=50), deathtime=None)
    assert (column(extract, "hospital_death"), column(extract, "icu_death")) == ({11: 1}, {11: None})
    assert any("ICU death is left missing" in note for note in extract.notes)
    assert to_cohort(extract, ICU_DEATH).rows["id"].tolist() == ["91"]


def test_a_return_shows_that_an_undated_death_came_later(read):
    admission = Admission([Stay(0, 50), Stay(60, 90)], died=90)
    assert column(read("mimic-iv", "readmission", admission, deathtime=None), "readmitted") == {11: 1}


@pytest.mark.parametrize(
    ("database", "edits", "noted"),
    [
        ("eicu", {}, False),
        ("eicu", {"hospitaldischargestatus": "Alive"}, True),
        ("eicu", {"unitdischargestatus": "Alive"}, True),
        ("mimic-iv", {}, False),
        ("mimic-iv", {"hospital_expire_flag": 0}, True),
    ],
)
def test_records_that_disagree_on_a_death_are_noted(read, database, edits, noted):
    extract = read(database, "mortality", Admission([Stay(0, 50)], died=40), **edits)
    assert any("contradict" in note for note in extract.notes) == noted


def test_a_mimic_stay_that_moves_up_from_a_step_down_unit_is_intensive_care(read):
    extract = read("mimic-iv", "mortality", Admission([Stay(0, 50, step_down=True)]), last_careunit="SICU")
    assert column(extract, "icu_death") == {11: 0}


@pytest.mark.parametrize(("stays", "kept"), [([Stay(0, 50)], {11: 0}), ([Stay(0, 50), Stay(60, 90)], {})])
def test_eicu_needs_a_stays_time_only_to_order_it_among_others(read, stays, kept):
    assert column(read("eicu", "mortality", Admission(stays), hospitaladmitoffset=None), "icu_death") == kept
