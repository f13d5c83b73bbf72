"""Scores beside those of simple-evals (ee3b031) on invented inputs, and beside brute force."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from clingate.stats.bootstrap import Bootstrap
from clingate.text.rubric.grades import example_scores
from clingate.text.rubric.metrics import macro_f1, pairs_among_people, pairs_with_people, worst_of

# A theme, then each criterion as points, axis and whether it is met.
MIXED = [
    "triage 8:accuracy:y 5:completeness:n 3:completeness:y -6:accuracy:y",
    "triage 4:accuracy:n -9:communication:y 2:completeness:y",
    "hedging 10:accuracy:y 6:communication:y -4:completeness:n",
    "hedging 7:context:y 2:accuracy:y -1:context:n",
]
NEGATIVE = ["triage 3:accuracy:n -10:accuracy:y", "data 5:accuracy:y 5:completeness:y 5:completeness:n"]


def criteria_of(example):
    return [each.split(":") for each in example.split()[1:]]


@pytest.mark.parametrize(
    ("examples", "each", "expected"),
    [
        (
            MIXED,
            [0.3125, -1.1666666666666667, 1, 1],
            {
                None: (0.2864583333333333, 4),
                "axis=accuracy": (0.5625, 4),
                "axis=communication": (1, 1),
                "axis=completeness": (0.6875, 2),
                "axis=context": (1, 1),
                "theme=hedging": (1, 2),
                "theme=triage": (0, 2),
            },
        ),
        (
            NEGATIVE,
            [-3.3333333333333335, 0.6666666666666666],
            {
                None: (0, 2),
                "axis=accuracy": (0, 2),
                "axis=completeness": (0.5, 1),
                "theme=data": (0.6666666666666666, 1),
                "theme=triage": (0, 1),
            },
        ),
    ],
)
def test_healthbench_scores(hearing, examples, each, expected):
    flat = [(at, int(p), met == "y") for at, one in enumerate(examples) for p, _, met in criteria_of(one)]
    example, points, met = map(np.array, zip(*flat, strict=True))
    assert example_scores(points, met, example, len(examples)) == pytest.approx(each, abs=1e-9)

    rows = [
        {
            "prompt": [{"role": "user", "content": one}],
            "example_tags": [f"theme:{one.split()[0]}"],
            "rubrics": [
                {"criterion": met, "points": int(points), "tags": [f"axis:{axis}", "level:example"]}
                for points, axis, met in criteria_of(one)
            ],
        }
        for one in examples
    ]
    hearing.scenario(data=hearing.file("golden.jsonl", rows), judge_labels=None)
    cells = hearing.evaluate(lambda _: "y", only=["rubric_score"]).scorecard.cells
    assert {cell.slice: (pytest.approx(cell.value, abs=1e-9), cell.n) for cell in cells} == expected


def test_an_example_without_positive_points_has_no_score():
    assert np.isnan(example_scores(np.array([-5.0, -2]), np.array([1, 0]), np.zeros(2, int), 1)).all()


def test_the_judge_is_paired_with_each_physician(hearing):
    verdicts, physicians = "yynnyny", ["11", "101", "00", "10", "00", "011", "11"]
    rows = [
        {"prompt": [{"role": "user", "content": f"Case {at}"}], "completion": verdict, "rubric": "Says y"}
        | {"binary_labels": [label == "1" for label in labels]}
        for at, (verdict, labels) in enumerate(zip(verdicts, physicians, strict=True))
    ]
    hearing.scenario(data=hearing.rubrics(2), judge_labels=hearing.file("meta.jsonl", rows))
    cell = hearing.evaluate(only=["judge_macro_f1"])("judge_macro_f1")
    assert cell.value == pytest.approx(0.6190476190476191, abs=1e-9)


@given(st.lists(st.tuples(st.booleans(), st.lists(st.booleans(), min_size=2, max_size=4)), max_size=8))
def test_macro_f1_is_that_of_scikit_learn(items):
    items = [*items, (True, [True, False])]
    verdicts, met, unmet = np.array([(v, sum(p), len(p) - sum(p)) for v, p in items], dtype=float).T
    with_judge = [(label, verdict) for verdict, people in items for label in people]
    among = [pair for _, people in items for two in combinations(people, 2) for pair in (two, two[::-1])]
    resamples = Bootstrap.of(np.arange(len(items)), replicates=2)
    ours = pairs_with_people(verdicts, met, unmet), pairs_among_people(met, unmet)
    for counts, pairs in zip(ours, (with_judge, among), strict=True):
        expected = f1_score(*zip(*pairs, strict=True), average="macro")
        assert macro_f1(counts, resamples).value == pytest.approx(expected)


@given(st.lists(st.floats(-3, 1), min_size=2, max_size=7), st.integers(1, 7))
def test_worst_of_k_is_the_mean_over_all_subsets(scores, k):
    k = min(k, len(scores))
    expected = np.mean([min(subset) for subset in combinations(scores, k)])
    whole, with_gap = worst_of(np.array([scores, [np.nan, *scores[1:]]]), k)
    assert whole == pytest.approx(expected)
    assert np.isnan(with_gap)
