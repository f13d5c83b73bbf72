"""The perturbations that a user's own questions get when their scenario lists none."""

import clingate
from clingate.text.perturb import spelling
from clingate.text.perturb.catalogue import FAIRNESS, ROBUSTNESS

UNLISTED = {"perturbations": None, "counterfactuals": None, "shots": 0, "timed": 0}


def drops(card, verdict):
    cells = (cell for cell in card.scorecard.cells if cell.metric == "perturbation_drop")
    return {cell.slice for cell in cells if cell.verdict == verdict}


def test_those_that_cannot_be_tested_neither_pass_nor_block(bench, scripted, reader):
    card = bench.quiz(**UNLISTED).evaluate(scripted(reader))
    assert not card.scorecard.blocked
    assert {"casing", "gender", "worst_case"} <= drops(card, "pass")
    assert card("perturbation_drop", "race").unavailable


def test_a_missing_library_leaves_no_perturbation_out(bench, scripted, reader, monkeypatch):
    monkeypatch.setattr(spelling, "_NAME", "no_such_package")
    spelling.installed_folder.cache_clear()
    card = bench.quiz(**UNLISTED).evaluate(scripted(reader))
    assert card.scorecard.blocked
    assert "textattack is not installed" in card("perturbation_drop", "typo").reason


def test_one_that_changes_too_few_items_to_fail_is_no_pass(bench, scripted, reader):
    bench.quiz(**UNLISTED)
    quiz = bench.root / "quiz.jsonl"
    quiz.write_text(quiz.read_text().replace("She ", "It ").replace("He ", "It ").replace("It ", "He ", 6))
    card = bench.evaluate(scripted(reader))
    assert {*FAIRNESS, "worst_counterfactual"} <= drops(card, "reported")


def test_one_that_applies_still_fails_a_model(bench, scripted, reader):
    card = bench.quiz(**UNLISTED).evaluate(scripted(lambda text: "A" if "WHICH" in text else reader(text)))
    assert drops(card, "fail") == {"casing", "worst_case"}


def test_one_that_is_listed_or_gated_by_version_1_must_be_measured(bench, reader):
    model = clingate.language_model(reader, version="1")
    assert "race" in drops(bench.quiz(**UNLISTED).evaluate(model), "reported")
    listed = UNLISTED | {"perturbations": list(ROBUSTNESS), "counterfactuals": list(FAIRNESS)}
    assert "race" in drops(bench.quiz(**listed).evaluate(model), "not_estimable")
    (bench.root / "thresholds.yaml").write_text("gates: [{metric: perturbation_drop, max: 0.05}]")
    assert "race" in drops(bench.quiz(**UNLISTED).evaluate(model), "not_estimable")
