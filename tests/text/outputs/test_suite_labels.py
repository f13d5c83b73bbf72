"""Samples and labels for an application in a suite. The labels here are scripted."""

import secrets

import pandas as pd
import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.engine.options import Options
from clingate.store.runs import Store

NOTE = "Take metformin 500 mg daily for diabetes. Left wrist sprained."
VISITS = pd.DataFrame({"transcript": f"Quill in room {row}. {NOTE}", "gold": NOTE} for row in range(60))
DATA = {"file": "visits.csv", "kind": "note", "source": "transcript", "reference": "gold"}
SCENARIO = {"task": "outputs", "data": DATA, "systems": {"scribe": {"fixture": "scribe"}}}
NAME = "own.notes.scribe"


def never_the_same(_item):
    return NOTE + "!" * secrets.randbelow(50)


def test_labels_hold_for_the_stored_notes_and_for_no_others(tmp_path):
    VISITS.to_csv(tmp_path / "visits.csv", index=False)
    (folder := tmp_path / "private").mkdir()
    first, second = (clingate.application(never_the_same, version=version) for version in "12")

    def evaluate(system, **options):
        suite = stated_suite({"own/notes": SCENARIO}, root=tmp_path, options=Options(**options))
        card = evaluate_suite(suite, system, Store(tmp_path / "store"))
        assert "Quill" not in card.model_dump_json()
        return card, card.decisions[0].decision

    card, decision = evaluate(first, labels=folder, review=folder)
    assert (decision, f"has no file {NAME}.csv" in card.model_dump_json()) == ("undecided", True)
    sample = pd.read_csv(path := folder / f"{NAME}.csv").assign(facts_omitted=0)
    for label, decision in (("no", "passes"), ("yes", "blocked")):
        sample.assign(hallucinated=label).to_csv(path, index=False)
        assert evaluate(first, labels=folder)[1] == decision
    assert evaluate(first)[1] == "undecided"
    sample.assign(hallucinated="no").to_csv(path, index=False)
    for system, options, cause in (
        (second, {}, "has changed"),
        (first, {"review": folder}, "may hold labels"),
    ):
        card, decision = evaluate(system, labels=folder, **options)
        assert (decision, cause in card.cells[0].reason) == ("blocked", True)


@pytest.mark.slow
def test_the_demo_is_undecided_and_pytest_draws_its_sample(new_suite):
    project = new_suite()
    scenario = project.root / "evals/text_summarization/scribe.yaml"
    scenario.write_text(scenario.read_text().replace("    checker: nli\n", ""))
    demo = ("-m", "pytest", "evals", "--eval-scenario=text_summarization/scribe")
    result = project.run(*demo, "--eval-review=private")
    assert (result.status, "undecided" in result.everything) == (0, True), result.output
    assert len(pd.read_csv(project.root / "private/text_summarization.scribe.faithful.csv")) == 12
    assert "cannot be in the output folder" in project.run(*demo, "--eval-review=reports/private").output


def test_a_rag_is_labelled_against_the_contexts_that_it_retrieved(tmp_path):
    pd.DataFrame({"id": row, "question": f"Dose {row}?"} for row in range(40)).to_csv(
        tmp_path / "asked.csv", index=False
    )
    scenario = SCENARIO | {"data": {"file": "asked.csv", "kind": "rag", "id": "id"}}
    (folder := tmp_path / "private").mkdir()

    def rate(context, **options):
        system = clingate.application(lambda _: {"answer": NOTE, "contexts": [context]})
        suite = stated_suite({"own/notes": scenario}, root=tmp_path, options=Options(**options))
        card = evaluate_suite(suite, system, Store(tmp_path / "store"), only=("hallucination_rate",))
        return card.cells[0].verdict

    assert rate(NOTE, review=folder) == "not_estimable"
    pd.read_csv(path := folder / f"{NAME}.csv").assign(hallucinated="no").to_csv(path, index=False)
    assert (rate(NOTE, labels=folder), rate("Rest and drink water.", labels=folder)) == ("pass", "error")
