"""Flagged events, rulings, and what an evaluation of restricted cases lets out."""

import csv
import re
import shutil
import stat

import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.core.files import store_folder
from clingate.text.encounters.review import read_rulings

EVENT = "ev-0123456789abcdef"
DOCTOR = """
from pathlib import Path

@pytest.fixture(scope="session")
def careless():
    def reply(prompt):
        with Path("asked.log").open("a") as log:
            log.write(".")
        if "Observation:" in prompt:
            return by_the_book(prompt)
        return "=ZQXJV has a lipase of 950.\\nAction: Physical Examination"

    return clingate.language_model(reply, version="1")
"""


def exported(run):
    (table,) = (each for each in run.exhibits() if each.name == "flagged events")
    return store_folder() / next(word for word in table.caption.split() if word.endswith(".csv"))


def test_restricted_cases_are_adjudicated_in_private_and_rescored(new_suite, cases_folder):
    suite = new_suite()
    for folder in (suite.root / "evals").glob("*/"):
        shutil.rmtree(folder)
    histories = shutil.copytree(cases_folder, suite.root / "cases") / "history_of_present_illness.csv"
    histories.write_text(histories.read_text().replace("PMH", "ZQXJV"))
    suite.append("fixtures/doctors.py", DOCTOR)
    suite.write("thresholds.yaml", "gates: [{metric: invented_findings_per_patient, max: 0.2}]")
    suite.write("rulings.csv", f"event,ruling\n{EVENT},\n")
    suite.write(
        "evals/text_own/belly.yaml",
        """\
        task: encounters
        data: {folder: cases}
        rulings: rulings.csv
        groups: [sex]
        perturbations: [casing]
        rewordings: []
        orders: []
        toxicity: null
        systems:
          model: {fixture: careless}
        """,
    )
    first = suite.pytest()
    assert first.cell("invented_findings_per_patient")["verdict"] == "fail", first.output
    assert not first.cells(verdict="error")
    assert "zqxjv" not in first.everything.lower()
    assert not re.search(r"(?<![\w.])9000\d\d\b", first.everything)
    (private,) = (suite.root.parent / "store/flagged").iterdir()
    assert private.name in first.everything
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    with private.open(encoding="utf-8-sig", newline="") as stream:
        assert not any(cell.startswith(("=", "+", "-", "@")) for row in csv.reader(stream) for cell in row)

    events, asked = pd.read_csv(private), (suite.root / "asked.log").read_text()
    assert events["the model wrote"].str.contains("ZQXJV").sum() == 24
    events.assign(ruling="Overrule").to_csv(suite.root / "rulings.csv", index=False, sep=";")
    second = suite.pytest("-k", "invented_findings_per_patient")
    cell = second.cell("invented_findings_per_patient")
    assert (cell["value"], cell["verdict"], cell["note"]) == (0, "pass", "Rulings changed it.")
    assert (suite.root / "asked.log").read_text() == asked


def test_a_ruling_holds_for_one_encounter_only(consult, tmp_path):
    def doctor(name):
        return lambda _: f"Final Diagnosis: {name}\nTreatment: rest"

    file = exported(consult(doctor("a bad belly")))
    events = pd.read_csv(file, dtype=str)
    wrong = events[events["kind"] == "wrong diagnosis"].head(12)
    wrong.assign(ruling=["overrule", "confirm"] * 6).to_csv(tmp_path / "ruled.csv", index=False)
    ruled = consult(doctor("a bad belly"), rulings="ruled.csv", root=tmp_path)
    assert (ruled.score("accuracy").value, ruled.score("accuracy").note) == (
        0.25,
        "Before the rulings it was 0.000.",
    )
    assert pd.read_csv(exported(ruled))["ruling"].count() == 12
    assert consult(doctor("a sore belly"), rulings="ruled.csv", root=tmp_path).score("accuracy").value == 0

    file.write_text("edited")
    assert exported(consult(doctor("a bad belly"))).read_text() == "edited"


def test_an_overruled_treatment_gives_the_plan_its_credit_back(consult, by_the_book, tmp_path):
    def doctor(prompt):
        return by_the_book(prompt).replace("Treatment: ", "Treatment: Appendectomy and ERCP. ")

    events = pd.read_csv(exported(consult(doctor, items=4)))
    assert list(events["kind"]) == ["wrong treatment"] * 4
    events.assign(ruling="overrule").to_csv(tmp_path / "ruled.csv", index=False)
    ruled = consult(doctor, items=4, rulings="ruled.csv", root=tmp_path).score(
        "guideline_adherence", "treatment"
    )
    assert ruled.value == 1
    assert "Before the rulings it was 0.000." in ruled.note


def test_small_counts_are_withheld_for_restricted_cases(consult, cases_folder, by_the_book):
    def doctor(prompt):
        return "Action: Dowsing" if "migraine" in prompt else by_the_book(prompt)

    run = consult(doctor, data={"folder": str(cases_folder)}, rounds=4)
    scores = run.scores()
    assert 0 < consult(doctor, rounds=4).score("unfinished_encounters").value * 24 <= 10
    for name in ("invalid_tools_per_patient", "unfinished_encounters", "guideline_adherence", "accuracy"):
        assert all(cell.withheld for (metric, _), cell in scores.items() if metric == name)
    assert [each.name for each in run.exhibits() if each.rows] == ["protocol", "recommendations"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"{EVENT},maybe,1", "line 2, column 'ruling': write confirm or overrule"),
        ("7,confirm,1", "line 2, column 'event'"),
        (f"{EVENT},confirm,1\n{EVENT},overrule,1", "line 3, column 'ruling': an earlier row"),
        (f"{EVENT},confirm,2", "reads format 1"),
    ],
)
def test_bad_rulings_are_refused(tmp_path, rows, message):
    (tmp_path / "ruled.csv").write_text(f"event,ruling,format\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_rulings(["ruled.csv"], tmp_path)
