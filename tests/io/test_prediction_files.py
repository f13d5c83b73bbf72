import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.core.disclosure import Flow
from clingate.tabular.models.prediction_file import (
    PredictionColumns,
    describe_columns,
    pair_with_baseline,
    read_predictions,
)

PLAIN = PredictionColumns(score="risk", label="died")
FULL = replace(PLAIN, id="stay", patient="patient", groups=("SEX",), site="region")
SCORES_ONLY = PredictionColumns(score="risk", id="stay")
ADAM = PredictionColumns(score="risk", label="CNSR", event="0", patient="USUBJID")


@pytest.mark.parametrize(
    "name", ["t.csv", "t.tsv.gz", "t.parquet", "t.xlsx", "t.jsonl", "t.xpt", "t.dta", "t.sav"]
)
def test_every_format_gives_the_same_rows(save, frame, name):
    found = read_predictions(save(frame, name), FULL)
    for role, source in {"score": "risk", "label": "died", "id": "stay", "patient": "patient"}.items():
        assert found.rows[role].tolist() == frame[source].tolist()
    assert found.rows["site"].tolist() == frame["region"].tolist()
    assert found.groups["SEX"].tolist() == frame["sex"].tolist()
    assert found.rows["label"].dtype == np.int8
    assert "SECRET" not in repr(found)


@pytest.mark.parametrize("name", ["t.dta", "t.sav"])
@pytest.mark.parametrize(("event", "code"), [("yes", 2), ("2", 2), ("1", 1), ("No", 1)])
def test_a_labelled_value_is_named_by_its_label_or_its_code(save, frame, name, event, code):
    coded = frame.assign(died=frame["died"] + 1, sex=np.where(frame["sex"] == "F", 1, 2))
    labels = {"died": {1: "No", 2: "Yes"}, "sex": {1: "F", 2: "M"}}
    path = save(coded, name, variable_value_labels=labels)
    found = read_predictions(path, replace(FULL, event=event))
    assert found.rows["label"].tolist() == (coded["died"] == code).tolist()
    assert found.groups["SEX"].tolist() == frame["sex"].tolist()
    women = read_predictions(path, replace(FULL, event=event, where=(("sex", "f"),)))
    assert women.flow.kept == (frame["sex"] == "F").sum()


def test_one_of_many_codes_can_be_the_event(save, frame, tmp_path, refusal):
    coded = frame.assign(died=np.where(frame["died"], 20, 1 + frame.index % 7))
    keys = {"label": "died", "score": "risk", "event": 20, "sensitivity": "open"}
    assert "`categories`" in refusal(clingate.check_predictions, coded, **keys)
    card = clingate.check_predictions(coded, categories="died", **keys)
    auroc = next(cell.value for cell in card.cells if cell.metric == "auroc")
    assert auroc == pytest.approx(roc_auc_score(frame["died"], frame["risk"]))
    options = [
        f"--{key}={value}" for key, value in {**keys, "category": "died", "out": tmp_path / "out"}.items()
    ]
    result = CliRunner().invoke(app, ["check", "predictions", str(save(coded)), *options])
    assert "count as no event" in " ".join(result.output.split())


def test_exclusions_are_counted_and_filtered_rows_are_not_judged(write):
    text = "who,died,risk,saffl\na,1,0.1,Y\nb,7,junk,N\nc,,0.2,y\nd,0,.,Y\n,0,0.3,Y\nf,0,0.4,Y\n"
    found = read_predictions(write(text), replace(PLAIN, patient="who", where=(("SAFFL", "Y"),)))
    reasons = ("filter on SAFFL", "missing label", "missing score", "missing patient")
    assert found.flow == Flow(6, tuple((reason, 1) for reason in reasons))
    assert found.rows["patient"].tolist() == ["a", "f"]
    assert found.rows.index.equals(pd.RangeIndex(2))


def test_the_patient_falls_back_to_the_id_and_then_the_row(save, frame):
    path = save(frame)
    assert read_predictions(path, SCORES_ONLY).rows["patient"].tolist() == frame["stay"].tolist()
    found = read_predictions(path, PLAIN)
    assert found.rows["patient"].is_unique
    assert any(note.startswith("Warning:") and "--patient" in note for note in found.notes)


def test_an_empty_group_gets_a_warning(save, frame):
    found = read_predictions(save(frame.assign(sex="")), FULL)
    assert found.groups["SEX"].isna().all()
    assert found.notes[-1] == "Warning: the column 'SEX' has no values."


def test_patients_that_look_alike_get_a_warning(write):
    found = read_predictions(write("who,died,risk\n007,1,0.1\n7,0,0.2\n"), replace(PLAIN, patient="who"))
    assert "leading zeros" in found.notes[-1]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"id": "patient"}, "line 3, column 'patient': the id repeats that of line 2"),
        ({"groups": ("stay",)}, "too many different values"),
        ({"patient": "patient", "site": "patient"}, "too many different values"),
        ({"where": (("sex", "X"),)}, "Its values are 'F', 'M'"),
        ({"where": (("stay", "X"),)}, "no row has the value"),
        ({"score": "DIED"}, "the same column"),
        ({"label": "stay"}, "third value"),
        ({"score": "stay"}, "not a number"),
        ({"sheet": "Data"}, "not a workbook"),
    ],
)
def test_wrong_columns_are_refused(save, frame, refusal, change, expected):
    assert expected in refusal(read_predictions, save(frame), replace(PLAIN, **change))


def test_early_censoring_is_refused_but_a_fixed_horizon_is_not(write, refusal):
    text = "USUBJID,AVAL,CNSR,DIED,risk\na,20,0,1,0.5\nb,30,1,0,0.1\nc,{},1,0,0.2\n"
    for columns in (ADAM, PLAIN):
        assert read_predictions(write(text.format(30)), columns).rows["label"].tolist() == [1, 0, 0]
        message = refusal(read_predictions, write(text.format(5)), columns)
        assert "line 4" in message
        assert "as --time" in message


def test_status_beside_a_time_gets_a_warning(write):
    found = read_predictions(write("time,status,risk\n9,1,0.5\n2,0,0.1\n"), replace(PLAIN, label="status"))
    assert "censored early" in found.notes[-1]


def test_adam_parameters_must_be_filtered_and_a_missing_column_suggests_a_join(write, refusal):
    path = write("USUBJID,PARAMCD,CNSR,risk\na,OS,0,0.5\na,PFS,1,0.5\nb,OS,1,0.1\nb,PFS,1,0.1\n")
    assert "--where PARAMCD=" in refusal(read_predictions, path, ADAM)
    assert read_predictions(path, replace(ADAM, where=(("paramcd", "os"),))).flow.kept == 2
    assert "such as ADSL, join that" in refusal(read_predictions, path, replace(ADAM, groups=("SEX",)))


def test_a_baseline_is_joined_by_id_even_if_it_has_the_filtered_rows(save, frame):
    new = read_predictions(save(frame), replace(FULL, where=(("sex", "F"),)))
    old = frame.assign(risk=frame["risk"] / 2)[["stay", "risk"]].iloc[::-1]
    baseline = read_predictions(save(old, "old.csv"), SCORES_ONLY)
    np.testing.assert_array_equal(baseline.scores[pair_with_baseline(new, baseline)], new.rows["score"] / 2)


@pytest.mark.parametrize(
    ("alter", "expected"),
    [
        (lambda old: pd.concat([old, old.iloc[:1].assign(stay="SECRET")]), "old.csv, line 82"),
        (lambda old: old.assign(stay=old["stay"] + "x"), "other patients"),
        (lambda old: old.assign(died=1 - old["died"]), "the label differs"),
        (lambda old: old.assign(patient=old["patient"] + "x"), "the patient differs"),
    ],
)
def test_a_baseline_of_other_rows_is_refused(save, frame, refusal, alter, expected):
    new, old = read_predictions(save(frame), FULL), read_predictions(save(alter(frame), "old.csv"), FULL)
    assert expected in refusal(pair_with_baseline, new, old)


def test_rows_that_only_the_baseline_could_score_are_refused(save, frame, refusal):
    new = read_predictions(save(frame.assign(risk=frame["risk"].where(frame.index > 0))), FULL)
    old = read_predictions(save(frame, "old.csv"), FULL)
    assert "unmatched rows: 1 to 10" in refusal(pair_with_baseline, new, old)


def test_pairing_names_lost_zeros_and_a_missing_id(write, refusal):
    new = read_predictions(write("stay,risk\n01,0.1\n02,0.2\n"), SCORES_ONLY)
    path = write("stay,risk\n1,0.1\n2,0.2\n", "old.csv")
    assert "leading zeros" in refusal(pair_with_baseline, new, read_predictions(path, SCORES_ONLY))
    assert "--id" in refusal(pair_with_baseline, new, read_predictions(path, PredictionColumns("risk")))


def test_columns_are_described_without_their_values(save, frame):
    guess = describe_columns(save(frame.rename(columns={"stay": "stay_id"})))
    assert (guess.label, guess.score, guess.patient, guess.id) == ("died", "risk", "patient", "stay_id")
    assert guess.groups == ("sex", "region")
    assert dict(guess.columns)["risk"] == "numbers from 0 to 1"
    assert not guess.needs_event
    assert "SECRET" not in repr(guess)
    assert describe_columns(save(frame.assign(died=frame["died"] + 1))).needs_event


@pytest.fixture
def samples():
    data = os.environ.get("CLINGATE_DATA")
    if not data or not (folder := Path(data).parent / "samples" / "predictions").is_dir():
        pytest.skip("CLINGATE_DATA is not set, or has no samples folder beside it")
    return folder


SAMPLE = replace(PLAIN, patient="patient", groups=("sex", "region"))


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("clean.csv", SAMPLE),
        ("semicolon-decimal-comma-cp1252.csv", SAMPLE),
        ("title-rows-percent-yes-no.csv", SAMPLE),
        ("title-rows.xlsx", SAMPLE),
        ("utf16-tabs.txt", SAMPLE),
        ("ambiguous-label-1-2.csv", replace(SAMPLE, event="2")),
        ("adam.xpt", replace(ADAM, groups=("sex",))),
    ],
)
def test_samples_give_the_same_result(samples, name, columns):
    found = read_predictions(samples / name, columns)
    rows = found.rows
    assert (found.flow, rows["patient"].nunique(), rows["label"].sum()) == (Flow(600), 315, 170)
    assert roc_auc_score(rows["label"], rows["score"]) == pytest.approx(0.712510, abs=5e-7)
    levels = {"sex": {"F", "M"}, "region": {"NA", "Zürich", "São Paulo"}}
    assert all(set(found.groups[group]) == levels[group] for group in columns.groups)


def test_samples_that_must_be_refused(samples, refusal):
    message = refusal(read_predictions, samples / "bad-score-out-of-range.csv", SAMPLE)
    assert "line 43, column 'risk'" in message
    assert "--event" in refusal(read_predictions, samples / "ambiguous-label-1-2.csv", SAMPLE)
