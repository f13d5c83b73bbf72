import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import clingate
from clingate.text.deid.run import Corpus, rewritten

FIXTURES = """

def capitals_and_digits(text):
    print(text)
    return re.finditer(r"\\b[A-Z][a-z]+|\\w*\\d\\w*", text)


def broken(text):
    raise ValueError(text)


@pytest.fixture(scope="session")
def case_bound():
    return clingate.deidentifier(capitals_and_digits, version="1")


@pytest.fixture(scope="session")
def raises():
    return clingate.deidentifier(broken)
"""
SCENARIO = """\
task: deidentification
marks: [text]
data: {file: gold.jsonl, sensitivity: restricted}
systems:
  model: {fixture: case_bound}
  raises: {fixture: raises, role: reference, metrics: [phi_recall]}
  absent: {fixture: presidio, spacy: no_such_pipeline, role: reference, metrics: [phi_recall]}
  absent_candidate: {fixture: presidio, spacy: no_such_pipeline}
  nothing: {fixture: masks_nothing, role: control, caught_by: phi_recall, metrics: [perturbation_drop]}
  everything: {fixture: masks_everything, role: control, caught_by: phi_precision, metrics: [phi_recall]}
  initials: {fixture: leaves_initials, role: control, caught_by: note_leak_rate, metrics: [phi_recall]}
"""


@pytest.mark.parametrize("name", ["synonym", "reorder", "format", "casing", "abbreviation"])
def test_identifiers_are_followed_through_a_perturbation(notes, name):
    corpus, moved = Corpus.of(notes[:40], (), restricted=False), 0
    for note, tokens in zip(notes, corpus.tokens, strict=False):
        rewrite = rewritten(name, note, 0)
        for start, end, _ in tokens:
            new = rewrite.text[slice(*rewrite.locate(start, end))]
            assert new in (note.text[start:end], note.text[start:end].upper())
            moved += rewrite.text[start:end] != note.text[start:end]
    assert moved


@pytest.fixture(scope="module")
def evaluation(new_suite, notes, write_notes):
    suite = new_suite()
    for folder in (suite.root / "evals").glob("*/"):
        shutil.rmtree(folder)
    marked = [replace(note, id=f"zqxmarker{note.id}", text=f"{note.text}\nZqxmarker") for note in notes[:40]]
    write_notes(suite.root / "gold.jsonl", marked)
    suite.append("fixtures/deidentifiers.py", FIXTURES)
    suite.write("evals/text_own/notes.yaml", SCENARIO)
    return suite.pytest()


def test_controls_are_caught(evaluation):
    caught = {cell["system"] for cell in evaluation.cells(control="caught")}
    assert caught == {"nothing", "everything", "initials"}, evaluation.output


def test_a_detector_that_needs_lower_case_fails_in_capitals(evaluation):
    assert evaluation.cell("perturbation_drop", slice="casing")["verdict"] == "fail"
    assert evaluation.cell("perturbation_drop", slice="reorder")["value"] == 0
    assert evaluation.cell("notes_per_second")["value"] > 0


def test_a_detector_that_cannot_run_gets_no_score(evaluation):
    assert evaluation.cell("phi_recall", "raises")["verdict"] == "error"
    assert {cell["verdict"] for cell in evaluation.cells(system="absent_candidate")} == {"error"}
    absent = evaluation.cell("phi_recall", "absent")
    assert (absent["value"], absent["blocking"]) == (None, False)
    assert "spacy download no_such_pipeline" in absent["reason"]


def stops_midway(spans):
    yield from spans[:1]
    raise TimeoutError


@pytest.mark.parametrize(
    ("failure", "perturbed"),
    [(stops_midway, False), (stops_midway, True), (lambda _: None, False), (lambda _: sys.exit(0), False)],
    ids=["raises", "raises-when-perturbed", "returns-none", "exits"],
)
def test_a_detector_that_fails_on_one_note_passes_nothing(
    evaluate, notes, write_notes, tmp_path, failure, perturbed
):
    write_notes(tmp_path / "gold.jsonl", notes)
    spans = {text: note.spans for note in notes for text in (note.text, rewritten("casing", note, 0).text)}
    failing = {rewritten("casing", notes[-1], 0).text if perturbed else notes[-1].text}
    recipe = clingate.deidentifier(
        lambda text: failure(spans[text]) if text in failing else spans[text], version="1"
    )
    scenario = {"task": "deidentification", "data": {"file": "gold.jsonl"}, "perturbations": ["casing"]}
    scenario["systems"] = {"model": {"fixture": "model"}}

    def verdicts(**selection):
        return {cell.verdict for cell in evaluate(scenario, recipe, **selection).cells}

    assert verdicts() == {"error"}
    # The earlier notes' spans are cached by then.
    assert verdicts(only=["note_leak_rate"]) == {"error"}
    failing.clear()
    assert verdicts(only=["note_leak_rate"]) == {"pass"}


def test_no_restricted_text_reaches_any_output(evaluation, notes):
    everything = evaluation.everything
    assert "zqxmarker" not in everything.lower()
    assert not [
        name for note in notes[:40] for name in note.identifiers("name") if " " in name and name in everything
    ]


def test_the_guides_records_are_read_as_spans_and_as_released_text(tmp_path):
    page = (Path(__file__).parents[3] / "docs/guides/deidentification.md").read_text()
    gold, *outputs = re.findall(r"```json\n(.*?)```", page, re.S)
    (tmp_path / "gold.jsonl").write_text(gold)
    assert len(outputs) == 2
    for output in outputs:
        (tmp_path / "pred.jsonl").write_text(output)
        card = clingate.check_deid(tmp_path / "gold.jsonl", tmp_path / "pred.jsonl", sensitivity="open")
        recall = {cell.slice: cell.value for cell in card.cells if cell.metric == "phi_recall"}
        assert (recall["type=name"], recall["type=date"]) == (1, 0)
