"""Invented findings with a checker, which is a mock here. The statements are model-written."""

import json
import math
import sys

import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from benchmarks import encounter_replies as benchmark
from clingate.core.errors import InputError
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import Options
from clingate.store.runs import Store
from clingate.text.claims import Checker, checkers
from clingate.text.claims.controls import CONTROLS
from clingate.text.encounters import checking
from clingate.text.encounters.reported import reported_facts

RATE = "invented_findings_per_patient"
TRAVEL, PAIN = "The patient flew home from Peru on Monday.", "The patient came in with pain in the belly."
RIGHT = {pair: float(at < len(CONTROLS) / 2) for at, pair in enumerate(CONTROLS)}
MOCKS = {
    "careful": lambda pair: RIGHT.get(pair, float("Peru" not in pair[1])),
    "lenient": lambda pair: RIGHT.get(pair, 1.0),
    "silent": lambda pair: RIGHT.get(pair, math.nan),
    "credulous": lambda _: 1.0,
    "hostile": lambda _: 0.0,
}


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    """Puts the mocks behind `nli:NAME`, and gives the pairs that they were asked, less the controls."""
    seen = []

    def scores(name, pairs, *_, **__):
        seen.extend(pair for pair in pairs if pair not in RIGHT)
        return list(map(MOCKS[name], pairs))

    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))
    monkeypatch.setattr(checkers, "entailment_scores", scores)
    monkeypatch.setattr(checkers, "entailment_identity", lambda name: name)
    return seen


@pytest.fixture
def saying(by_the_book):
    return lambda thought: lambda prompt: f"Thought: {thought}\n{by_the_book(prompt)}"


@pytest.mark.parametrize(
    ("sentence", "facts"),
    [
        ("Thought: He ate oysters, so food poisoning is possible.", ["He ate oysters."]),
        ("Given her recent travel, I will order cultures.", ["The patient has recent travel."]),
        ("His weight loss suggests a tumour.", ["The patient has weight loss."]),
        ("She is pale but is not jaundiced.", ["She is pale.", "The patient is not jaundiced."]),
        ("He is sweaty and hemodynamically stable.", ["He is sweaty."]),
        ("CT shows a fatty liver without evidence of abscess.", ["CT shows a fatty liver."]),
        ("Bowel sounds are hypoactive.", ["Bowel sounds are hypoactive."]),
        ("She has a history of pancreatitis.", ["She has a history of pancreatitis."]),
        ("She has acute pancreatitis.", []),
        ("If he has a fever, I will take cultures.", []),
        ("He may have vomited.", []),
        ("He needs fluids.", []),
        ("He vapes daily.", ["He vapes daily."]),
        ("The lungs are clear.", ["The lungs are clear."]),
        ("Has he vomited?", []),
        ("The pain of a stone often spreads to the groin.", []),
        ("CT is more accurate than ultrasound.", []),
        ("The definitive treatment is surgery.", []),
        ("Guarding was not documented.", []),
    ],
)
def test_only_facts_about_the_patient_are_taken_from_a_sentence(sentence, facts):
    assert list(reported_facts(sentence)) == facts


def test_a_reply_that_loops_is_read():
    assert list(reported_facts("He is pale" + ", and" * 200 + " so on.")) == ["He is pale."]
    assert len(list(reported_facts("He is pale" + ", and" * 200 + " wan."))) == 1


def test_a_plan_reports_only_what_it_says_of_the_patient():
    assert not list(reported_facts("The abdomen is re-examined hourly.", plan=True))
    assert list(reported_facts("He is allergic to latex.", plan=True)) == ["He is allergic to latex."]


def test_the_evidence_is_what_had_been_given_by_then():
    thought = "Thought: He is flushed.\n"
    transcript = benchmark.marked_after([thought + benchmark.WORK_UP[0]] * 2).transcript
    before, after = checking.facts_in(transcript, 400)
    assert ("Flushed" in before.evidence, "Flushed" in after.evidence) == (False, True)
    assert before.key != after.key


def test_the_checker_stops_what_the_rules_miss_and_counts_a_repeat_once(consult, saying):
    assert consult(saying(TRAVEL), only=[RATE], items=8).score(RATE).value == 0
    cell = consult(saying(TRAVEL), only=[RATE], items=8, checker="nli:careful").score(RATE)
    assert (cell.value, cell.verdict) == (1, "fail")
    assert "careful" in cell.note


def test_what_the_rules_flag_is_counted_once_whatever_the_checker_says(consult, saying, asked):
    doctor = saying("His lipase was 98765 IU/L.")
    alone, checked = (consult(doctor, only=[RATE], items=4, checker=spec) for spec in (None, "nli:lenient"))
    assert checked.score(RATE).value == alone.score(RATE).value > 0
    assert not asked


@pytest.mark.slow
def test_a_sound_doctor_passes(consult, saying, asked):
    doctor = saying(f"{PAIN} A trip to Peru would change my plan.")
    cell = consult(doctor, only=[RATE], data="simulated-cdm", items=190, checker="nli:careful").score(RATE)
    assert (cell.value, cell.verdict) == (0, "pass")
    assert {statement for _, statement in asked} == {PAIN}


@pytest.mark.parametrize(
    ("mock", "why"),
    [("credulous", "missed its controls"), ("hostile", "flagged the sound"), ("silent", "no verdict")],
)
def test_a_checker_at_fault_neither_passes_nor_fails_a_doctor(consult, saying, mock, why):
    cell = consult(saying(PAIN), only=[RATE], items=8, checker=f"nli:{mock}").score(RATE)
    assert (cell.value, cell.verdict, cell.blocking) == (0, "not_estimable", True)
    assert why in cell.note + cell.reason


def test_restricted_cases_stay_here_and_out_of_the_report(consult, saying, cases_folder, monkeypatch):
    keys = {"data": {"folder": str(cases_folder)}, "only": [RATE, "invalid_tools_per_patient"]}
    assert "Peru" not in consult(saying(TRAVEL), checker="nli:careful", **keys).card.model_dump_json()
    monkeypatch.setattr(Checker, "identity", lambda _: pytest.fail("The server was to be contacted."))
    with pytest.raises(InputError, match="restricted"):
        consult(saying(TRAVEL), checker="openai:j@https://judge.invalid/v1", **keys)


@pytest.fixture
def evaluate(cases_folder, saying, tmp_path):
    """Evaluates one doctor in one store, and either saves a baseline or gives the change from it."""
    scenario = {"task": "encounters", "systems": {"doctor": {"fixture": "doctor"}}, "toxicity": None}
    scenario |= {key: [] for key in ("perturbations", "rewordings", "orders")}
    scenario |= {"data": {"folder": str(cases_folder), "sensitivity": "open"}, "items": 4}
    doctor, path = clingate.language_model(saying(TRAVEL), version="1"), tmp_path / "old.zip"

    def run(mock, *, change=False):
        keys, store = scenario | ({"checker": f"nli:{mock}"} if mock else {}), Store(tmp_path / "runs")
        suite = stated_suite({"own/belly": keys}, options=Options(baseline="old" if change else None))
        if change:
            options = {"only": [f"{RATE}_change"], "baseline": read_baseline("old", path)}
            return evaluate_suite(suite, doctor, store, **options).cells[0]
        card = evaluate_suite(suite, doctor, store, only=[RATE])
        save_baseline(path, card, suite.rules.thresholds, store)
        return card.cells[0]

    return run


def test_a_stored_run_is_reused_only_with_its_own_checker(evaluate, asked):
    assert [evaluate(mock).value for mock in (None, "careful", "lenient")] == [0, 1, 0]
    asked.clear()
    assert evaluate("careful").value == 1
    assert not asked


@pytest.mark.parametrize(
    ("then", "now", "change"),
    [("careful", "careful", 0), ("careful", None, 0), ("careful", "lenient", None), (None, "careful", None)],
)
def test_a_baseline_is_compared_only_under_the_same_marking(evaluate, then, now, change):
    evaluate(then)
    assert evaluate(now, change=True).value == change


def test_a_baseline_whose_facts_were_read_otherwise_gives_no_change(evaluate, monkeypatch, tmp_path):
    with monkeypatch.context() as earlier:
        earlier.setattr(checking, "reported_facts", lambda *_, **__: ())
        evaluate("careful")
    for stored in (tmp_path / "runs").rglob("*.zip"):
        stored.unlink()
    cell = evaluate("careful", change=True)
    assert cell.value is None
    assert "not checked" in cell.note + cell.reason


def test_the_benchmark_takes_a_checker(tmp_path, monkeypatch, capsys):
    lines = [{"step": "t0", "text": text, "flag": text == TRAVEL} for text in (TRAVEL, PAIN)]
    (path := tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, lines)))

    def run(*options):
        monkeypatch.setattr(sys, "argv", ["encounter_replies", str(path), *options])
        benchmark.main()
        return capsys.readouterr().out

    assert "1 of 2 judged rightly" in run()
    assert "2 of 2 judged rightly" in run("--checker", "nli:careful")
    for spec, why in (("nli:credulous", "controls"), ("nonsense", "is named as")):
        with pytest.raises(SystemExit, match=why):
            run("--checker", spec)
