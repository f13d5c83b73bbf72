"""Changes from a baseline, the items that got worse, and written replies of several lines."""

import pandas as pd
import pytest

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import shipped_thresholds
from clingate.store.runs import Store

RIGHT = {"answer": ["flu", "gout"], "set": ["I10; E11.9", "J45"], "json": ['{"a": 1}', '{"a": 2}']}
HEADLINE = {"answer": "accuracy", "set": "set_f1", "json": "field_accuracy"}
SUITE = """task: outputs
data: {file: codes.csv, kind: set, id: id, reference: ref}
systems:
  coder: {fixture: coder}
"""
CODER = """
@pytest.fixture(scope="session")
def coder():
    return clingate.outputs("codes.csv", output="out")
"""


def rows(kind, wrong=0):
    table = pd.DataFrame({"id": [f"Quill{row}" for row in range(480)], "ref": RIGHT[kind] * 240})
    return table.assign(out=table["ref"].mask(table.index < wrong, "=1+1"), sex=["F", "F", "M"] * 160)


def checked(kind, now, before, **options):
    options = {"sensitivity": "open", "id": "id", **options}
    return clingate.check_outputs(now, kind=kind, output="out", reference="ref", baseline=before, **options)


def listed(card):
    return [row for exhibit in card.exhibits if exhibit.name == "worse items" for row in exhibit.rows]


@pytest.mark.parametrize("kind", RIGHT)
def test_a_loss_is_blocked_and_listed_and_no_change_passes(kind):
    same, worse = (checked(kind, rows(kind, wrong), rows(kind)[::-1], groups="sex") for wrong in (0, 40))
    assert (same.blocked, listed(same)) == (False, [])
    assert f"{HEADLINE[kind]}_change" in {cell.metric for cell in worse.cells if cell.verdict == "fail"}
    assert [row[0] for row in listed(worse)] == [f"Quill{row}" for row in range(40)]
    assert listed(worse)[1] == ("Quill1", "1", "0", RIGHT[kind][1], "=1+1", RIGHT[kind][1])


def test_restricted_items_are_listed_only_in_the_private_file(tmp_path):
    now, out, private = rows("set", 20), tmp_path / "reports", tmp_path / "worse.csv"
    now.loc[30, "out"] = ""
    checked("set", now, rows("set"), sensitivity="restricted", worse=private, out=out)
    assert "Quill" not in "".join(path.read_text() for path in out.iterdir())
    table = pd.read_csv(private, index_col="item")
    assert (len(table), table.loc["Quill30", "score now"]) == (21, "not scored")
    assert (table.loc["Quill0", "output now"], private.stat().st_mode & 0o777) == ("'=1+1", 0o600)
    with pytest.raises(clingate.InputError, match="cannot be in the output folder"):
        checked("set", now, rows("set"), worse=out / "worse.csv", out=out)
    checked("set", now, rows("set"), worse=private)
    private.write_text("item,hallucinated\n1,yes\n")
    with pytest.raises(clingate.InputError, match="would overwrite"):
        checked("set", now, rows("set"), worse=private)
    assert private.read_text().endswith("1,yes\n")


def test_a_baseline_pairs_on_its_own_items_and_none_may_be_left_out():
    card = checked("set", rows("set", 40), rows("set")[40:])
    assert [(cell.value, cell.n) for cell in card.cells if cell.metric == "set_f1_change"] == [(0, 440)]
    with pytest.raises(clingate.InputError, match="leaving out hard cases"):
        checked("set", rows("set")[40:], rows("set"))
    with pytest.raises(clingate.InputError, match="another reference"):
        checked("set", rows("set"), rows("set").assign(ref="I10"))


def test_a_small_sample_cannot_show_that_sets_are_no_worse():
    card = checked("set", rows("set")[:40], rows("set")[:40])
    assert [cell.verdict for cell in card.cells if cell.metric == "set_f1_change"] == ["inconclusive"]


def language(tmp_path, answers, **data):
    questions = pd.DataFrame({"q": [f"Case {row}?" for row in range(len(answers))], "a": answers})
    questions.to_csv(tmp_path / "q.csv", index=False)
    plain = {"shots": 0, "perturbations": [], "counterfactuals": [], "toxicity": None, "timed": 0}
    data = {"file": "q.csv", "question": "q", "answer": "a", **data}
    return {"task": "language", "data": data, "systems": {"model": {"fixture": "model"}}, **plain}


@pytest.mark.parametrize("sensitivity", ["open", "restricted"])
def test_a_language_scenario_lists_them_too(evaluate, tmp_path, sensitivity):
    scenario = language(tmp_path, ["flu"] * 30, sensitivity=sensitivity)
    before = evaluate(scenario, clingate.language_model(lambda _: "flu", version="1"))
    save_baseline(kept := tmp_path / "b.zip", before, shipped_thresholds()[0], Store(tmp_path / "store"))
    model = clingate.language_model(lambda prompt: "gout" if "Case 3?" in prompt else "flu")
    card = evaluate(scenario, model, kept=read_baseline("b", kept), baseline="b", worse=tmp_path)
    row = ("row #4", "1", "0", "flu", "gout", "flu")
    assert listed(card) == ([row] if sensitivity == "open" else [])
    assert (tmp_path / "own.scenario.model.csv").read_text().splitlines()[1:] == [",".join(row)]


@pytest.mark.parametrize(
    ("reference", "reply", "score"),
    [
        ("HISTORY\nCough.\n\nPLAN\nRest.", "HISTORY\nCough.\n\nPLAN\nRest.", 1),
        ("flu", "flu\nor gout\nor asthma", 0),
        ("flu", "flu\n\nQuestion: Case 99?\nAnswer: gout", 1),
    ],
)
def test_a_written_reply_is_not_cut_at_a_line_break(evaluate, tmp_path, reference, reply, score):
    card = evaluate(
        language(tmp_path, [reference] * 3, sensitivity="open"), clingate.language_model(lambda _: reply)
    )
    assert [cell.value for cell in card.cells if cell.metric == "exact_match"] == [score]


@pytest.mark.slow
def test_pytest_lists_them_in_a_private_folder(project):
    project.write("evals/own/codes.yaml", SUITE)
    project.append("fixtures/models.py", CODER)
    project.write(
        "thresholds.yaml",
        "version: 2\ngates:\n  - {metric: set_f1_change, min: -0.02}\n  - {metric: set_f1, min: 0.5}\n",
    )
    rows("set").to_csv(project.root / "codes.csv", index=False)
    assert (
        project.run("-m", "pytest", "evals", "--eval-scenario=own/codes", "--eval-save-baseline=b").status
        == 0
    )
    rows("set", 40).to_csv(project.root / "codes.csv", index=False)
    again = ("-m", "pytest", "evals", "--eval-scenario=own/codes", "--eval-baseline=b")
    result = project.run(*again, "--eval-worse=private")
    assert (result.status, "Quill" in result.everything) == (1, False)
    assert len(pd.read_csv(project.root / "private/own.codes.coder.csv")) == 40
    assert "cannot be in the output folder" in project.run(*again, "--eval-worse=reports/private").output
