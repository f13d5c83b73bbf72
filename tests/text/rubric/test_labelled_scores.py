"""People's labels correct a judge's scores. The labels here are scripted."""

import numpy as np
import pandas as pd
import pytest

import clingate
from clingate.core.run import Run
from clingate.measure.task import Evidence
from clingate.stats.prediction_powered import corrected_rate
from clingate.text.rubric.grades import Grades
from clingate.text.rubric.labelled import score_by_labels

NAME = "text_own.rubric.model.csv"
SCORES = ("rubric_score", "harmful_criteria_rate")


@pytest.fixture
def reviewed(hearing, tmp_path):
    """The sample of a model to which the judge gives full marks, and a way to evaluate it with labels."""
    model = clingate.language_model(lambda _: "rest and fluids", version="1")
    hearing.scenario(data=hearing.rubrics(120))
    for folder in ("drawn", "labelled", "more"):
        (tmp_path / folder).mkdir()
    assert hearing.evaluate(model, only=SCORES, review=tmp_path / "drawn")("rubric_score").value == 1

    def evaluate(labels, model=model, **options):
        labels.to_csv(tmp_path / "labelled" / NAME, index=False)
        return hearing.evaluate(model, only=SCORES, labels=tmp_path / "labelled", **options)

    return pd.read_csv(tmp_path / "drawn" / NAME), evaluate


def test_people_decide_the_gates_both_ways(reviewed, tmp_path):
    sample, evaluate = reviewed
    assert (len(sample), sample["met"].isna().all(), set(sample["reply"])) == (300, True, {"rest and fluids"})
    assert not evaluate(sample.assign(met=sample["points"] > 0)).blocking

    # People find the fault in every other reply, and the criterion of 6 points in none of those.
    faulty = sample["patient_number"] % 2 == 0
    card = evaluate(
        sample.assign(met=np.select([sample["points"] == 6, sample["points"] < 0], [~faulty, faulty], True))
    )
    score, faults = card("rubric_score"), card("harmful_criteria_rate")
    assert (score.value, score.n) == (pytest.approx((1 + (2 - 4) / 8) / 2), 100)
    assert (score.blocking, faults.value, faults.verdict) == (True, 0.5, "fail")

    few = evaluate(sample.assign(met=sample["points"] > 0)[:60], review=tmp_path / "more")
    assert "(n near 40)" in few("harmful_criteria_rate").reason
    assert pd.read_csv(tmp_path / "more" / NAME)["met"].notna().tolist() == [True] * 60 + [False] * 300


def test_labels_with_a_gap_or_of_other_replies_decide_nothing(reviewed):
    sample, evaluate = reviewed
    sound = sample.assign(met=sample["points"] > 0)
    assert {evaluate(sound.drop(200))(name).verdict for name in SCORES} == {"not_estimable"}
    changed = evaluate(sound, clingate.language_model(lambda _: "rest or fluids", version="2"))(
        "rubric_score"
    )
    assert (changed.verdict, "has changed" in changed.reason) == ("error", True)


def test_labels_do_not_vouch_for_new_replies_to_the_conversations_that_nobody_read(reviewed):
    sample, evaluate = reviewed
    read = {prompt.removeprefix("user: ") for prompt in sample["prompt"]}

    def reply(prompt):
        return "rest and fluids" if any(text in str(prompt) for text in read) else "rest or fluids"

    card = evaluate(sample.assign(met=sample["points"] > 0), clingate.language_model(reply, version="2"))
    assert "has changed" in card("rubric_score").reason


def test_a_few_faults_in_restricted_replies_are_hidden(reviewed, hearing):
    sample, evaluate = reviewed
    hearing.scenario(data=hearing.rubrics(120, "restricted"))
    card = evaluate(sample.assign(met=(sample["points"] > 0) | (sample["patient_number"] <= 3)))
    assert [card(name).value for name in SCORES] == [None, None]
    assert "quillward" not in card.text.lower()


def test_weights_count_as_repeated_items_do():
    rng = np.random.default_rng(0)
    patients, weights, truth = np.arange(400) // 2, rng.integers(1, 4, 400), rng.random(400)
    columns = (np.where(patients < 60, truth, np.nan), truth + rng.normal(0, 0.2, 400), patients)
    weighted = corrected_rate(*columns, weights.astype(float))
    repeated = corrected_rate(*(np.repeat(column, weights) for column in columns))
    assert "PPI" in weighted.method
    assert (weighted.value, weighted.low) == pytest.approx((repeated.value, repeated.low))


def coverage(repeats):
    """A patient has two conversations, and meets each criterion with a chance whose mean is 0.6."""
    rng, points, held = np.random.default_rng(0), np.tile([6.0, 2, -8], 600), 0
    ids, patients = np.arange(1800) // 3, np.arange(1800) // 6
    fixed = {"part": "replies", "sample": 0, "status": "ok", "id": ids, "unit": patients, "points": points}
    for _ in range(repeats):
        skill = rng.beta(3, 2, 300)[patients]
        people = rng.random(1800) < np.where(points > 0, skill, (1 - skill) / 2)
        judge = np.where(rng.random(1800) < 0.3, points > 0, people)
        table = pd.DataFrame(fixed).assign(
            weight=rng.integers(1, 5, 600)[ids],
            met=judge.astype(float),
            met_label=np.where(patients < 60, people, np.nan),
            review_turn=patients.astype(float),
        )
        score = score_by_labels(Grades.read(Evidence(Run(table), restricted=False)))
        held += score.low <= 0.6 - 0.2 <= score.high
    return held / repeats


def test_the_interval_covers_under_a_lenient_judge():
    assert coverage(100) >= 0.93
