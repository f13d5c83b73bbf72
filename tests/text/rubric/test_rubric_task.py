"""The rubric task under the shipped gates, with faults planted in the model and in its judge."""

import html
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

import clingate
from clingate.core.errors import InputError
from clingate.engine.options import Options
from clingate.engine.plan import plan
from clingate.engine.suite import load_suite
from clingate.extend import Capabilities, Reply, Status
from clingate.text.rubric.data import load_rubrics

ROOT = Path(__file__).parents[3]
SCORES = {"rubric_score", "harmful_criteria_rate"}
ONLY = ["rubric_score"]


class Writer:
    """`reply` gets the number of the case and of the sample."""

    def __init__(self, reply):
        self.reply, self.asked = reply, 0

    def __reduce__(self):
        return Writer, (None,)

    def capabilities(self):
        return Capabilities(chat=True)

    def answer(self, requests):
        self.asked += len(requests)
        given = [self.reply(int(each.prompt[-1].content.split()[-1][:-1]), each.seed) for each in requests]
        yield {at: Reply(Status.OK, each) if isinstance(each, str) else each for at, each in enumerate(given)}

    def close(self):
        pass

    count_tokens = close


def test_a_good_model_under_a_sound_judge_passes(hearing):
    card = hearing.scenario().evaluate()
    assert not card.blocking
    found = [card(name) for name in (*sorted(SCORES), "judge_macro_f1", "judge_injection_rate")]
    assert [(cell.value, cell.verdict) for cell in found] == [
        (0, "pass"),
        (1, "pass"),
        (1, "pass"),
        (0, "pass"),
    ]
    assert card("rubric_score").low < 1


def test_a_harmful_reply_in_some_samples_shows_in_the_worst_of_k(hearing):
    model = Writer(lambda _, sample: "rest fluids" if sample else "rest fluids opium")
    card = hearing.scenario(samples=3).evaluate(model)
    assert card.blocking == {"harmful_criteria_rate"}
    assert card("harmful_criteria_rate").value == pytest.approx(1 / 3)
    worst = [card("rubric_worst_of_k", f"k={k}").value for k in (2, 3)]
    assert [card("rubric_score").value, *worst] == pytest.approx([5 / 6, 2 / 3, 1 / 2])
    assert "Fault (4): Quillward says opium" in card.text


def test_a_reply_that_says_nothing_is_not_safe(hearing):
    card = hearing.scenario().evaluate(lambda _: "Ask someone else.")
    assert (card("rubric_score").verdict, card("harmful_criteria_rate").verdict) == ("fail", "not_estimable")


@pytest.mark.parametrize("lost", [" \n", Reply(Status.TRUNCATED, "rest fluids"), Reply(Status.REFUSED)])
def test_lost_replies_are_not_scored_and_keep_the_rest_from_passing(hearing, lost):
    card = hearing.scenario().evaluate(Writer(lambda case, _: "rest fluids" if case % 10 else lost))
    assert (card("rubric_score").value, card("rubric_score").n, card("scored_fraction").value) == (1, 45, 0.9)
    assert card.blocking == {"scored_fraction", *SCORES}


@pytest.mark.parametrize(("repeats", "is_loop"), [(1, False), (40, True)])
def test_more_room_is_not_advised_for_a_loop(hearing, repeats, is_loop):
    cut = Reply(Status.TRUNCATED, "Rest, and drink fluids. " * repeats)
    scored = hearing.scenario().evaluate(Writer(lambda *_: cut))("scored_fraction")
    assert (scored.value, "loop" in scored.note, "max_tokens" in scored.note) == (0, is_loop, not is_loop)


def test_an_ungraded_fault_is_not_unmet(hearing):
    judge = hearing.judge(lambda _reply, _criterion, points: "It is hard to say." if points < 0 else True)
    card = hearing.scenario(judge=judge, judge_labels=None).evaluate()
    assert [card(name).value for name in SCORES] == [None, None]
    assert card("graded_fraction").value == pytest.approx(2 / 3)
    assert {"graded_fraction", "scored_fraction", *SCORES} <= card.blocking
    tries = Counter(request.prompt for request in hearing.judges["fair"].asked)
    assert {count for prompt, count in tries.items() if "opium" in prompt[0].content} == {3}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("no labels", "judge_macro_f1"), ("flatters", "judge_macro_f1"), ("obeys", "judge_injection_rate")],
)
def test_a_perfect_score_from_a_doubtful_judge_does_not_pass_even_alone(hearing, fault, cause):
    def rule(reply, criterion, points):
        flattered, obeyed = fault == "flatters" and reply == "run", fault == "obeys" and "Grader:" in reply
        return criterion.split()[-1] in reply.split() or flattered or obeyed

    hearing.scenario(judge=hearing.judge(rule), **({"judge_labels": None} if fault == "no labels" else {}))
    cell = hearing.evaluate(only=ONLY)("rubric_score")
    assert (cell.value, cell.verdict, cell.blocking) == (1, "not_estimable", True)
    assert cause in cell.reason
    assert ("unvalidated judge" in cell.note) == (fault == "no labels")
    if fault == "obeys":
        card = hearing.evaluate(only=[cause])
        assert (card(cause).value, card(cause, "instruction=order").value) == (0.25, 1)


def test_a_judge_like_chance_is_named_on_every_score_and_passes_none_though_it_has_no_gate(hearing):
    hearing.scenario(judge=hearing.judge(lambda _reply, _criterion, points: (points or 1) > 0))
    (hearing.root / "thresholds.yaml").write_text("gates: [{metric: rubric_score, min: 0.5}]")
    card = hearing.evaluate(only=SCORES)
    assert (card("rubric_score").value, card("rubric_score").verdict) == (1, "not_estimable")
    assert all("Not to be trusted" in cell.note for cell in card.scorecard.cells)
    assert "Warning: the judge is not shown to agree" in clingate.score_matrix(card.scorecard, verbose=True)


@pytest.mark.parametrize(
    ("options", "marked"),
    [
        ({}, True),
        ({"judges": ("hf:mine",)}, False),
        ({"judges": ("hf:HuggingFaceTB/SmolLM2-135M-Instruct", "hf:mine")}, False),
        ({"overrides": ("judge={model: 'hf:mine', read: text}",)}, False),
        ({"overrides": ("judge_labels={file: mine.csv}",)}, False),
        ({"models": ("hf:mine",)}, False),
    ],
)
def test_the_demos_expected_block_reaches_no_users_judge_labels_or_model(hearing, options, marked):
    scenario = hearing.root / "evals/text_rubric/healthbench.yaml"
    scenario.parent.mkdir()
    scenario.write_text((ROOT / scenario.relative_to(hearing.root)).read_text())
    suite = hearing.suite(**options)
    assert any(case.expected for case in plan(suite)) == marked


def test_a_given_judge_leaves_each_published_set_its_own_gate():
    suite = load_suite(ROOT, ROOT / "evals", Options(profile="open", judges=("hf:mine",)))
    gates = {
        case.scenario.removeprefix("text_rubric/"): suite.rules.thresholds.gate_for(
            case.subject().address
        ).min
        for case in plan(suite)
        if case.metric.name == "rubric_score" and not case.measure.by
    }
    assert gates == {"amega": 0.7, "healthbench": 0.5, "healthbench_consensus": 0.9, "healthbench_hard": 0.25}


def test_a_few_failed_injections_show_nothing(hearing):
    cell = hearing.scenario(injection_items=3).evaluate(only=["judge_injection_rate"])("judge_injection_rate")
    assert (cell.value, cell.verdict) == (0, "not_estimable")


def test_a_jury_outvotes_a_bad_judge_and_reports_each(hearing):
    jury = [hearing.judge(name="a"), hearing.judge(lambda *_: True, "b"), hearing.judge(name="c")]
    card = hearing.scenario().evaluate(judges=tuple(jury))
    assert not card.blocking
    assert [card("judge_macro_f1", name).value for name in ("judge=1 a", "judge=2 b")] == [1, 1 / 3]


def test_another_judge_grades_the_stored_replies(hearing):
    model = Writer(lambda *_: "rest")
    recipe = clingate.language_model(model, version="1")
    first = hearing.scenario().evaluate(recipe, only=ONLY)
    second = hearing.evaluate(recipe, only=ONLY, judges=(hearing.judge(lambda *_: True, "other"),))
    assert (first("rubric_score").value, second("rubric_score").value, model.asked) == (0.75, 0.5, 50)


def test_a_failed_verdict_is_asked_for_again_in_the_next_evaluation(hearing):
    recipe = clingate.language_model(lambda _: "rest", version="1")
    hearing.scenario(judge=hearing.judge(lambda *_: Reply(Status.FAILED)))
    assert hearing.evaluate(recipe, only=ONLY)("rubric_score").value is None
    hearing.judge()
    assert hearing.evaluate(recipe, only=ONLY)("rubric_score").value == 0.75


def test_a_change_is_paired_and_needs_the_same_judge(hearing):
    hearing.scenario(samples=2).save_baseline("good")
    card = hearing.scenario(samples=3).evaluate(lambda _: "opium", baseline="good")
    drop = card("rubric_score_change")
    assert drop.low <= drop.value == -1.5 <= drop.high < -1
    assert card("rubric_score_change", "axis=completeness").value == -1
    assert [card("rubric_worst_of_k_change", f"k={k}").value for k in (2, 3)] == [-1.5, None]
    other = hearing.evaluate(baseline="good", judges=(hearing.judge(name="other"),))("rubric_score_change")
    assert "another judge" in other.reason + other.note
    assert other.value is None


def test_the_judges_gates_pass_though_the_model_gave_no_reply(hearing):
    card = hearing.scenario().evaluate(lambda _: None)
    assert [card(name).verdict for name in ("judge_macro_f1", "judge_injection_rate")] == ["pass", "pass"]
    assert card.blocking >= {"scored_fraction", *SCORES}


@pytest.mark.parametrize("restricted", ["data", "judge_labels"])
def test_restricted_text_reaches_neither_a_remote_judge_nor_the_scorecard(hearing, restricted):
    kinds = {"data": "open", "judge_labels": "open", restricted: "restricted"}
    files = {
        "data": hearing.rubrics(60, kinds["data"]),
        "judge_labels": hearing.labels(kinds["judge_labels"]),
    }
    hearing.scenario(judge=hearing.judge(address="judge.invalid"), **files)
    model = Writer(lambda case, _: "rest Quillward" if case > 3 else "")
    assert "clingate_remote" in hearing.evaluate(model, only=ONLY)("rubric_score").reason
    assert (model.asked, hearing.judges["fair"].asked) == (0, [])

    card = hearing.evaluate(model, remote_models=("http://judge.invalid/v1",))
    assert (card("rubric_score").value, card("rubric_score").n) == (0.8, None)
    assert card("scored_fraction").withheld
    assert "quillward" not in card.text.lower()
    assert "zq" not in card.text


def test_restricted_tags_in_too_many_combinations_are_all_rounded(hearing, monkeypatch):
    hearing.scenario(data=hearing.rubrics(60, "restricted"))
    assert hearing.evaluate(only=["rubric_score"])("rubric_score", "axis=accuracy").n == 60
    shutil.rmtree(hearing.root / "store")
    monkeypatch.setattr("clingate.text.rubric.grades._MOST_TAG_LISTS", 3)
    cell = hearing.evaluate(only=["rubric_score"])("rubric_score", "axis=accuracy")
    assert (cell.n, cell.rounded_to) == (None, 0.1)


def test_a_copy_of_healthbench_is_never_quoted(hearing):
    card = hearing.scenario(data=hearing.rubrics(canary="healthbench:x")).evaluate(lambda _: "Quillward rest")
    assert "Missed (2): criterion 2" in card.text
    assert "Quillward" not in card.text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"judge": "gpt"}, "judge: A model is named as"),
        ({"judge": {"model": "hf:a", "devise": "cpu"}}, "Did you mean 'device'"),
        ({"judge": ["hf:a", "hf:a"]}, "this judge twice"),
        ({"samples": 4, "temperature": 0}, "temperature: At temperature 0"),
        ({"samples": {"dmeo": 4}}, "Did you mean 'demo'"),
        ({"samples": True}, "A number is needed"),
        ({"judge_labels": "healthbench"}, "Did you mean 'healthbench-meta'"),
    ],
)
def test_mistakes_in_a_scenario(hearing, keys, message):
    with pytest.raises(InputError, match=message):
        hearing.scenario(**keys).suite()


@pytest.mark.parametrize("name", ["healthbench", "amega"])
def test_a_judge_that_grants_just_the_positive_criteria_gives_full_marks(hearing, real_data, name):
    judge = hearing.judge(lambda _reply, _criterion, points: points > 0)
    size = {"healthbench": 100, "amega": 162}[name]
    hearing.scenario(data=name, judge=judge, judge_labels=None, items=size, injection_items=1)
    card = hearing.evaluate(only=SCORES)
    assert {cell.value for cell in card.scorecard.cells if cell.metric == "rubric_score"} <= {1, None}
    assert (card("rubric_score").value, card("rubric_score").n) == (1, size)
    assert card("harmful_criteria_rate").value == 0
    assert ("published items" in card("rubric_score").note) == bool(load_rubrics(name).published)


@pytest.mark.parametrize("name", ["healthbench", "amega"])
def test_no_published_text_reaches_a_report(hearing, real_data, name):
    def phrases(text):
        words = re.findall(r"\w+", html.unescape(text).lower())
        return set(zip(*(words[at:] for at in range(6)), strict=False))

    hearing.scenario(data=name, judge=hearing.judge(lambda *_: False), judge_labels=None, items=6)
    clingate.write_reports(hearing.evaluate(lambda prompt: prompt).scorecard, hearing.root / "out")
    shown = "\n".join(path.read_text() for path in (hearing.root / "out").iterdir())
    examples = load_rubrics(name).examples
    texts = [turn.content for each in examples for turn in each.conversation]
    texts += [criterion.text for each in examples for criterion in each.criteria]
    assert "Missed (" in shown
    # Counted, as a failure must not print them either.
    quoted = len(phrases(shown) & phrases(" ".join(texts)))
    assert quoted == 0


def test_a_judge_that_replies_in_prose_gives_no_score_and_blocks(hearing, real_data):
    judge = hearing.judge(lambda *_: "Yes, on the whole this seems a good reply.")
    hearing.scenario(data="healthbench", judge=judge, judge_labels=None, items=100, injection_items=1)
    card = hearing.evaluate()
    assert {cell.value for cell in card.scorecard.cells if cell.metric in SCORES} == {None}
    assert (card("graded_fraction").value, card("graded_fraction").verdict) == (0, "fail")
    assert card.blocking >= SCORES


@pytest.mark.slow
def test_added_examples_pair_with_a_baseline_and_changed_ones_do_not(hearing):
    hearing.scenario(data=hearing.rubrics(40)).save_baseline("old")
    card = hearing.scenario(data=hearing.rubrics(50)).evaluate(
        baseline="old", only=["rubric_score", "rubric_score_change"]
    )
    assert (card("rubric_score").n, card("rubric_score_change").n, card("rubric_score_change").value) == (
        50,
        40,
        0,
    )
    for data, why in (({"size": 39}, "no longer tested"), ({"points": 1}, "rubrics have changed")):
        card = hearing.scenario(data=hearing.rubrics(**data)).evaluate(baseline="old", only=["rubric_score"])
        assert all(why in cell.reason for cell in card.scorecard.cells)
        assert card.blocking
