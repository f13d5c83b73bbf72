import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.core.errors import InputError
from clingate.imported.data import Score
from clingate.imported.inspect_logs import read_inspect
from clingate.imported.lm_eval import read_lm_eval
from clingate.imported.metrics import mean_estimate
from clingate.stats.item_means import Units

MARKER = "Zebulon-Quarrymarker"
GOOD = [1] * 360 + [0] * 40


def test_a_gate_passes_and_fails(lm_eval_output, imported):
    folder = lm_eval_output("model", {"exam": GOOD})
    for limit, verdict, status in ((0.8, "pass", 0), (0.95, "fail", 1), (0.9, "inconclusive", 1)):
        result = imported("lm-eval", folder, gates=[{"metric": "acc", "min": limit}])
        assert (result.cells["exam", "acc", None]["verdict"], result.status) == (verdict, status)


def test_nothing_is_green_without_a_gate_on_a_score(lm_eval_output, imported):
    folder = lm_eval_output("model", {"exam": GOOD})
    for gates, remedy in (
        (None, "Pass --thresholds"),
        ([{"metric": "auroc", "min": 0.7}], "Add to gates.yaml"),
    ):
        result = imported("lm-eval", folder, gates=gates, sensitivity=None)
        (problem,) = result.card["problems"]
        assert (result.status, remedy in problem, "{metric: acc," in problem) == (1, True, True)
        assert "withheld" not in result.output


def test_a_gate_covers_every_filter_and_a_score_that_is_no_mean_cannot_pass(samples, imported):
    gates = [{"metric": "exact_match", "min": 0.01}, {"metric": "word_perplexity", "max": 1000}]
    cells = imported("lm-eval", samples / "lm-eval", gates=gates).cells
    assert cells["ward_written", "exact_match", "strict-match"]["verdict"] == "pass"
    assert cells["ward_written", "exact_match", "flexible-extract"]["verdict"] == "pass"
    assert cells["ward_text", "word_perplexity", None]["verdict"] == "not_estimable"


def test_errors_and_empty_replies_block_a_passing_mean(samples, imported, lm_eval_output):
    result = imported(
        "inspect", next(samples.glob("*/*_errored_*")), gates=[{"metric": "accuracy", "min": 0}]
    )
    assert result.cells["errored", "scored_fraction", None]["value"] == 9 / 12
    assert (result.cells["errored", "accuracy", "match"]["verdict"], result.status) == ("not_estimable", 1)
    silent = imported(
        "lm-eval", lm_eval_output("m", {"exam": GOOD}, text=""), gates=[{"metric": "acc", "min": 0}]
    )
    assert (silent.cells["exam", "scored_fraction", None]["value"], silent.status) == (0, 1)


@pytest.mark.parametrize(("least", "verdict", "status"), [(0.7, "pass", 0), (0.8, "not_estimable", 1)])
def test_a_score_rests_on_the_gate_on_scored_fraction(samples, imported, least, verdict, status):
    gates = [{"metric": "accuracy", "min": 0}, {"metric": "scored_fraction", "min": least}]
    result = imported("inspect", next(samples.glob("*/*_errored_*")), gates=gates)
    assert (result.cells["errored", "accuracy", "match"]["verdict"], result.status) == (verdict, status)


@pytest.mark.parametrize("fault", [{"resps": [["", ""]], "acc": 1}, {"acc": "nan"}, {}])
def test_lm_eval_items_without_a_reply_or_a_score_are_lost(lm_eval_output, fault):
    folder = lm_eval_output("model", {"exam": [1] * 20})
    (path,) = folder.glob("samples_*")
    first = {"doc_id": 0, "doc": {}, "resps": [["yes"]]} | fault
    path.write_text("\n".join([json.dumps(first), *path.read_text().splitlines()[1:]]))
    assert [each.failed for each in read_lm_eval(folder)] == [1]


def test_a_baseline_is_paired_by_item(lm_eval_output, imported):
    """Thirty more wrong answers in 1,000 are within the two intervals, and plain when paired."""
    old = lm_eval_output("old", {"exam": [1] * 530 + [0] * 470})
    new = lm_eval_output("new", {"exam": [1] * 500 + [0] * 500}, order=-1)
    gates = [{"metric": "acc", "min": 0.1}, {"metric": "acc_change", "min": -0.01}]
    assert imported("lm-eval", old, "--save-baseline", "v1", gates=gates).status == 0
    for baseline in (old, "v1"):
        change = imported("lm-eval", new, "--baseline", baseline, gates=gates).cells[
            "exam", "acc_change", None
        ]
        assert (change["value"], change["before"], change["after"]) == pytest.approx((-0.03, 0.53, 0.5))
        assert change["verdict"] == "fail"
    looser = imported("lm-eval", old, "--baseline", "v1", gates=[gates[1], {"metric": "acc", "min": 0}])
    assert (looser.status, len(looser.card["loosened"])) == (0, 1)


def test_added_items_are_left_out_of_a_change_and_removed_ones_are_refused(lm_eval_output, imported):
    old, new = lm_eval_output("old", {"exam": GOOD}), lm_eval_output("new", {"exam": GOOD + [1] * 400})
    cells = imported("lm-eval", new, "--baseline", old).cells
    assert (cells["exam", "acc", None]["value"], cells["exam", "acc_change", None]["value"]) == (0.95, 0)
    assert imported("lm-eval", old, "--baseline", new).status == 2


def test_a_baseline_of_other_questions_is_refused(lm_eval_output, imported):
    old, new = (lm_eval_output(text, {"exam": GOOD}, text=text) for text in ("old", "new"))
    result = imported("lm-eval", new, "--baseline", old)
    assert result.status == 2
    assert "has other items of imported/exam" in result.output


def test_results_are_restricted_unless_declared(lm_eval_output, imported, samples):
    tasks = {"few": [1] * 97 + [0] * 3, "many": [1] * 60 + [0] * 40}
    folder = lm_eval_output("model", tasks, text=MARKER, group=157 / 200)
    result = imported("lm-eval", folder, gates=[{"metric": "acc", "min": 0.3}], sensitivity=None)
    values = {task: result.cells[task, "acc", None]["value"] for task in ("all", *tasks)}
    assert (values, result.status) == ({"all": None, "few": None, "many": 0.6}, 0)
    assert "pass --sensitivity open" in result.output
    assert MARKER not in result.output + "".join(result.files.values())

    (path,) = samples.glob("*/*_plain_*")
    content = json.loads(path.read_text())
    group = {"name": MARKER, "group": "grouped", "value": 0.5, "params": {"group_key": "patient"}}
    content["results"]["scores"][0]["metrics"][MARKER] = group
    path.write_text(json.dumps(content))
    assert MARKER in imported("inspect", path).files["report.html"]
    result = imported("inspect", path, sensitivity=None)
    assert MARKER not in result.output + "".join(result.files.values())


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def drop_last_line(path):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    ("tool", "given", "victim", "damage", "message"),
    [
        ("lm-eval", "lm-eval", "lm-eval/samples_ward_text*", lambda path: path.unlink(), "--log_samples"),
        ("lm-eval", "lm-eval", "lm-eval/samples_ward_text*", drop_last_line, "as many items"),
        ("lm-eval", "lm-eval", "lm-eval/results*", cut, "not valid JSON"),
        ("lm-eval", "helm", None, None, "No results_DATE.json"),
        ("inspect", "inspect/*_reduced_*", "inspect/*_reduced_*", cut, "cut short or damaged"),
        ("inspect", "inspect", None, None, "did not finish"),
        ("inspect", "lm-eval/results*", None, None, "not a log of Inspect"),
        ("helm", "helm", "helm/stats.json", lambda path: path.unlink(), "stats.json is missing"),
        ("helm", "helm", "helm/scenario_state.json", lambda path: path.write_text("[]"), "different runs"),
    ],
)
def test_bad_input_is_one_message(samples, imported, tool, given, victim, damage, message):
    if damage:
        damage(next(samples.glob(victim)))
    result = imported(tool, next(samples.glob(given)))
    assert (result.status, result.files, len(result.output.splitlines())) == (2, {}, 1)
    assert message in result.output


def test_a_damaged_eval_log_is_refused_or_reads_the_same(tmp_path, samples):
    (path,) = samples.glob("*/*_errored_*")
    content, (whole,) = path.read_bytes(), read_inspect(path)

    @settings(max_examples=20)
    @given(st.integers(0, len(content) - 1), st.integers(1, 255))
    def check(position, flip):
        (tmp_path / "x.eval").write_bytes(
            content[:position] + bytes([content[position] ^ flip]) + content[position + 1 :]
        )
        try:
            (read,) = read_inspect(tmp_path / "x.eval")
        except InputError:
            return
        assert (read.scores[0].mean, read.failed) == (whole.scores[0].mean, whole.failed)

    check()


def test_a_score_on_its_own_scale_gets_about_students_interval():
    marks = np.random.default_rng(0).integers(1, 6, 20).astype(float)
    estimate = mean_estimate(Score("jury", None, None, marks[None]), Units.of(np.arange(20)))
    expected = stats.ttest_1samp(marks, 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=0.06)


def test_the_guides_example(lm_eval_output, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/topics/importing.md").read_text()
    gates, commands = re.findall(r"```\w+\n(.*?)```", page, re.S)
    (tmp_path / "results").mkdir()
    lm_eval_output("results/old", {"exam": GOOD})
    lm_eval_output("results/new", {"exam": [1] * 380 + [0] * 20})
    (tmp_path / "gates.yaml").write_text(gates)
    monkeypatch.chdir(tmp_path)
    for command in commands.splitlines():
        result = CliRunner().invoke(app, [*command.split()[1:], "-v"])
        assert result.exit_code == 0, result.output
    assert re.search(r"acc_change +0.050", result.output)
