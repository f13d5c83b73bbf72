"""The private lists of --flagged: what they hold, where they may go, and that nothing else holds it."""

import json
import re

import pandas as pd
import pytest
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.text.claims import Checker
from clingate.text.claims.controls import CONTROLS

SOURCE = "Doctor: Your left wrist is sprained.\nPatient: I see.\nDoctor: Take naproxen, 500 milligrams."
SOUND = "Left wrist sprained. Take naproxen 500 mg."
PLANTED = re.compile("Quill|naproxen|wrist|tuba|Zebulon|555|Parkinson")
NOTE = "Zebulon has Parkinson disease. Call +1 555 0100 on Monday."
NAME, EPONYM, PHONE, HALF_PHONE = (0, 7, "name"), (12, 21, "PERSON"), (36, 47, "phone"), (36, 42, "phone")


def visits(wrong=20):
    table = pd.DataFrame({"id": [f"Quill{row:02}" for row in range(60)], "source": SOURCE, "note": SOUND})
    table.loc[60 - wrong :, "note"] = SOUND.replace("500", "5000")
    return table.assign(mrn=range(60))


def notes(table=None, **options):
    columns = {"output": "note", "source": "source", "id": "id", "patient": "mrn"}
    return clingate.check_outputs(visits() if table is None else table, kind="note", **columns, **options)


def annotated(*spans):
    listed = [dict(zip(("start", "end", "type"), span, strict=True)) for span in spans]
    return pd.DataFrame({"id": f"Quill{n}", "patient": n, "text": NOTE, "spans": listed} for n in range(80))


def read(path):
    return pd.read_csv(path, keep_default_na=False)


def advice(card):
    return [notice for notice in card.notices if "`flagged`" in notice and notice in card.advice]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a check. Gives its status, and all that it printed, reported and stored."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))

    def run(line):
        result = CliRunner().invoke(app, ["check", *line.split(), "--out", "out"])
        files = [
            path for path in (*tmp_path.glob("out/**/*"), *tmp_path.glob("store/**/*")) if path.is_file()
        ]
        return result.exit_code, result.output + "".join(path.read_text("latin-1") for path in files)

    return run


def test_planted_errors_are_in_the_file_and_nowhere_else(command, tmp_path):
    visits().to_csv("visits.csv")
    line = "outputs visits.csv --kind note --output note --source source --id id --patient mrn"
    assert "--flagged FILE lists the flagged claims" in command(line)[1]
    assert "--flagged" not in (tmp_path / "out/report.html").read_text()
    status, shared = command(f"{line} --flagged list.csv -v")
    assert (status, PLANTED.search(shared), "--flagged FILE" in shared) == (1, None, False)
    listed = read("list.csv")
    assert listed["item"].tolist() == [f"Quill{row}" for row in range(40, 60)]
    assert listed.iloc[0, 1:5].tolist() == ["unsupported", "yes", "dose", "Take naproxen 5000 mg."]
    assert "500 milligrams" in listed["evidence"][0]
    assert (tmp_path / "list.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("sensitivity", ["restricted", "open"])
def test_the_file_has_every_claim_the_critical_first_and_changes_no_report(
    tmp_path, monkeypatch, sensitivity
):
    half = len(CONTROLS) // 2

    def scores(_checker, pairs, *_):
        return [1.0] * half + [0.0] * half + [float("tuba" not in claim) for _, claim in pairs[2 * half :]]

    monkeypatch.setattr(Checker, "scores", scores)
    table = visits(wrong=1).assign(reference="Left wrist sprained.")
    table.loc[0, "note"] += "".join(f" Plays tuba number {n}." for n in range(250))
    table.loc[1, "reference"] += " Sold a tuba."
    table.loc[2, "note"] = ""
    options = {"reference": "reference", "checker": "nli", "sensitivity": sensitivity, "baseline": visits()}
    plain, listing = notes(table, **options), notes(table, flagged=tmp_path / "list.csv", **options)
    assert read(tmp_path / "list.csv")[["item", "finding", "critical"]].to_numpy().tolist() == [
        ["Quill59", "unsupported", "yes"],
        *[["Quill00", "unsupported", "no"]] * 250,
        ["Quill01", "omitted", "no"],
    ]
    assert (listing.cells, listing.exhibits) == (plain.cells, plain.exhibits)


def test_the_notes_that_keep_a_rate_from_passing_are_listed(tmp_path):
    table = visits(wrong=1)
    table.loc[:2, "note"] = "Noncontributory."
    notes(table, flagged=tmp_path / "list.csv")
    assert read(tmp_path / "list.csv")[["item", "finding", "claim"]].to_numpy().tolist()[1:] == [
        [f"Quill0{row}", "trivial", "Noncontributory."] for row in range(3)
    ]


def test_the_list_is_not_given_the_name_of_another_format(tmp_path):
    with pytest.raises(clingate.InputError, match="writes a CSV file"):
        notes(flagged=tmp_path / "list.xlsx")
    assert not (tmp_path / "list.xlsx").exists()


def test_a_rags_claims_are_listed_if_its_contexts_are_given(tmp_path):
    table = pd.DataFrame({"question": ["Dose?", "How much?"], "answer": ["Take naproxen 50 mg.", SOUND]})
    card = clingate.check_outputs(table.assign(contexts=SOUND), kind="rag", flagged=tmp_path / "list.csv")
    assert read(tmp_path / "list.csv")[["item", "rule"]].to_numpy().tolist() == [["row #1", "dose"]]
    assert (PLANTED.search(card.model_dump_json()), advice(card)) == (None, [])
    card = clingate.check_outputs(table, kind="rag", flagged=tmp_path / "list.csv")
    assert read(tmp_path / "list.csv").empty
    assert advice(card) == ["No claim could be checked, so `flagged` lists none."]


def test_misses_and_false_alarms_are_in_the_file_and_nowhere_else(command, tmp_path):
    annotated(NAME, PHONE).to_json("gold.jsonl", orient="records", lines=True)
    annotated(NAME, EPONYM, HALF_PHONE).to_json("pred.jsonl", orient="records", lines=True)
    line = "deid --gold gold.jsonl --pred pred.jsonl"
    assert "--flagged FILE lists the misses" in command(line)[1]
    status, shared = command(f"{line} --flagged list.csv -v")
    assert (status, re.search("Quill|Zebulon|555 0100|Parkinson", shared)) == (1, None)
    listed, masked = read("list.csv"), "******* has ********* disease. Call ****** 0100 on Monday."
    assert listed["finding"].tolist() == ["missed"] * 80 + ["false alarm"] * 80
    assert listed.iloc[0].tolist() == ["Quill0", "missed", "phone", "'+1 555 0100", 36, 47, NOTE, masked]
    assert listed.iloc[-1, :6].tolist() == ["Quill79", "false alarm", "PERSON", "Parkinson", 12, 21]
    assert (tmp_path / "list.csv").stat().st_mode & 0o777 == 0o600


def test_released_text_is_listed_too_but_no_ignored_type(tmp_path):
    gold = annotated(NAME, PHONE)
    released = gold[["id"]].assign(released=NOTE.replace("Parkinson", "[NAME]"))
    clingate.check_deid(gold, released, ignore="phone", flagged=tmp_path / "list.csv")
    listed = read(tmp_path / "list.csv")[["finding", "text"]].drop_duplicates()
    assert listed.to_numpy().tolist() == [["missed", "Zebulon"], ["false alarm", "Parkinson"]]


def test_only_a_blocked_check_of_restricted_data_names_the_option():
    gold = annotated(NAME, PHONE)
    cards = [notes(), notes(visits(wrong=0)), notes(sensitivity="open"), clingate.check_deid(gold, gold)]
    assert [len(advice(card)) for card in cards] == [1, 0, 0, 0]


def test_no_older_list_stays(tmp_path):
    notes(flagged=(path := tmp_path / "list.csv"))
    with pytest.raises(clingate.InputError):
        notes(flagged=path, match="contains")
    assert path.read_text() == ""
    notes(visits(wrong=0), flagged=path)
    assert read(path).empty


def test_it_is_never_taken_for_the_review_sample(tmp_path):
    sample, path = tmp_path / "sample.csv", tmp_path / "list.csv"
    card = notes(review=sample, flagged=path)
    assert "Keep the flagged claims from those who label the sample." in card.notices
    drawn = sample.read_bytes()
    notes(review=tmp_path / "alone.csv")
    assert (tmp_path / "alone.csv").read_bytes() == drawn
    for options in ({"flagged": sample}, {"review": path}, {"labels": path}):
        with pytest.raises(clingate.InputError, match=r"overwrite|key"):
            notes(**options)
    assert (sample.read_bytes(), len(read(path))) == (drawn, 20)


def test_unfit_places_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visits().to_csv("visits.csv")
    for options, message in (
        ({"flagged": "out/list.csv", "out": "out"}, "cannot be in the output folder"),
        ({"flagged": "visits.csv", "table": "visits.csv"}, "would overwrite"),
        ({"flagged": "a.csv", "review": "a.csv"}, "the same file"),
        ({"flagged": "a.csv", "worse": "./a.csv", "baseline": visits()}, "the same file"),
        ({"flagged": "."}, "must name a file"),
    ):
        with pytest.raises(clingate.InputError, match=message):
            notes(**options)
    assert len(read("visits.csv")) == 60
    with pytest.raises(clingate.InputError, match="is for the kind 'note' or 'rag'"):
        clingate.check_outputs(visits(), kind="answer", output="note", reference="source", flagged="a.csv")
    (tmp_path / "pred").mkdir()
    (tmp_path / "pred/spans.jsonl").write_text(json.dumps({"id": "Quill0", "spans": []}))
    for options, message in (
        ({"flagged": "pred/list.csv"}, "a folder that is being checked"),
        ({"flagged": "out/list.csv", "out": "out"}, "cannot be in the output folder"),
    ):
        with pytest.raises(clingate.InputError, match=message):
            clingate.check_deid(annotated(NAME)[:1], "pred", **options)
