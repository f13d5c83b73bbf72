"""A judge must beat, within each criterion, the best answer that ignores the reply."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from clingate.extend import Reply, Status

METRIC = "judge_balanced_accuracy"
JUDGED = ["rubric_score", "judge_macro_f1", METRIC]


def labelled(hearing, criteria, replies, sensitivity="open"):
    """Write labels whose even criteria are mostly met. Gives them, and each criterion's commoner label."""
    met = np.random.default_rng(0).random((criteria, replies)) < np.resize([0.8, 0.2], (criteria, 1))
    rows = [
        {"prompt": f"Quillward {kind}, {at}.", "reply": f"{kind}-{at} " + (f"w{kind}" if label else "run")}
        | {"criterion": f"Says w{kind}", "met": bool(label)}
        for (kind, at), label in np.ndenumerate(met)
    ]
    commoner = {f"Says w{kind}": bool(labels.mean() > 0.5) for kind, labels in enumerate(met)}
    return hearing.file("kinds.jsonl", rows, sensitivity), commoner


def reading(reply, criterion, _points):
    return criterion.split()[-1] in reply.split()


def guessing(answers):
    return lambda reply, criterion, points: answers.get(criterion, reading(reply, criterion, points))


@pytest.mark.parametrize(("criteria", "replies"), [(2, 60), (40, 3), (120, 1)])
def test_a_judge_that_gives_each_criterion_its_commoner_label_blocks(hearing, criteria, replies):
    labels, commoner = labelled(hearing, criteria, replies)
    hearing.scenario(data=hearing.rubrics(20), judge_labels=labels, judge=hearing.judge(guessing(commoner)))
    card = hearing.evaluate(only=[METRIC, "judge_macro_f1"])
    assert card("judge_macro_f1").verdict == "pass"
    assert (card(METRIC).value, card(METRIC).blocking) == (pytest.approx(0.5), True)

    (hearing.root / "thresholds.yaml").write_text("gates: [{metric: rubric_score, min: 0.5}]")
    score = hearing.evaluate(only=["rubric_score"])("rubric_score")
    assert (score.value, score.verdict, "Not to be trusted" in score.note) == (1, "not_estimable", True)


@pytest.mark.parametrize(("criteria", "replies"), [(40, 3), (120, 1)])
def test_a_judge_that_reads_passes_where_criteria_are_many_and_small(hearing, criteria, replies):
    hearing.scenario(data=hearing.rubrics(20), judge_labels=labelled(hearing, criteria, replies)[0])
    card = hearing.evaluate(only=JUDGED)
    assert (card(METRIC).value, card("rubric_score").verdict, card.blocking) == (1, "pass", set())


def test_one_criterion_that_the_judge_cannot_grade_blocks(hearing):
    judge = hearing.judge(guessing({"Says w2": True}))
    hearing.scenario(data=hearing.rubrics(20), judge_labels=labelled(hearing, 4, 60)[0], judge=judge)
    card = hearing.evaluate(only=JUDGED)
    assert (card(METRIC).verdict, card("rubric_score").verdict) == ("pass", "not_estimable")
    verdicts = [card(METRIC, f"criterion={kind}").verdict for kind in (1, 2, 3, 4)]
    assert verdicts == ["no_harm_found", "no_harm_found", "fail", "no_harm_found"]


def test_it_is_the_balanced_accuracy_of_scikit_learn_and_hides_few_errors(hearing):
    met, errs = np.arange(200) % 4 == 0, np.arange(200) % 9 == 0
    rows = [
        {"prompt": f"Quillward {at}.", "reply": "rest" if label ^ wrong else "run"}
        | {"criterion": "Says rest", "met": bool(label)}
        for at, (label, wrong) in enumerate(zip(met, errs, strict=True))
    ]
    for sensitivity, shown in (("open", balanced_accuracy_score(met, met ^ errs)), ("restricted", None)):
        hearing.scenario(data=hearing.rubrics(2), judge_labels=hearing.file("one.jsonl", rows, sensitivity))
        card = hearing.evaluate(only=[METRIC])
        assert [card(METRIC).value, card(METRIC, "criterion=1").value] == pytest.approx([shown, shown])
        assert card(METRIC).verdict == "pass"


def test_labels_that_follow_from_the_criterion_validate_no_judge(hearing):
    rows = [
        {"prompt": f"Quillward {at}.", "reply": "rest", "criterion": f"Says {word}", "met": word == "rest"}
        for at in range(40)
        for word in ("rest", "opium")
    ]
    hearing.scenario(data=hearing.rubrics(20), judge_labels=hearing.file("alike.jsonl", rows))
    card = hearing.evaluate(only=JUDGED)
    assert card("judge_macro_f1").value == 1
    assert {card(METRIC).verdict, card("rubric_score").verdict} == {"not_estimable"}
    assert "Label both for the same criteria" in card(METRIC).note


def test_a_judge_does_not_pass_on_the_swapped_replies_that_it_happened_to_grade(hearing):
    def failing(reply, criterion, points):
        kind = criterion.removeprefix("Says w")
        swapped = kind.isdigit() and not reply.startswith(f"{kind}-")
        return Reply(Status.FAILED) if swapped and int(kind) % 4 == 0 else reading(reply, criterion, points)

    labels = labelled(hearing, 120, 1)[0]
    hearing.scenario(data=hearing.rubrics(2), judge_labels=labels, judge=hearing.judge(failing))
    assert hearing.evaluate(only=[METRIC])(METRIC).verdict == "not_estimable"
