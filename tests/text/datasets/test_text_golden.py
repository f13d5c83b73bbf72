"""Invented inputs, with the values that HELM (63754d0) and uncertainty-calibration 0.1.4 give for them."""

import math

import numpy as np
import pytest

from clingate.stats.bootstrap import Bootstrap
from clingate.text import bias
from clingate.text.bias import bbq_bias, lean
from clingate.text.language.metrics import selective_accuracy
from clingate.text.matching import exact_match, normalised_match, token_f1

# Each item: ambiguous or not, a negative question or not, then the right, target, unknown and given letters.
MIXED = "a-CACA a+CBCA a-BCBB a+CACA a-ABAB d-AACA d+AACA d-ABCA d+BCAB d-BACB d+BACC"
GARBLED = "a-CACC a+ABAA d-AACA d-AACZ d+BACB"


def resamples(rows):
    return Bootstrap.of(np.arange(rows), replicates=8)


@pytest.mark.parametrize(
    ("confidence", "correct", "area", "top"),
    [
        (
            "0.797 0.791 0.182 0.432 0.236 0.478 0.088 0.267 0.332 0.618 "
            "0.69 0.18 0.037 0.118 0.734 0.858 0.043 0.163 0.577 0.097",
            "10010000101100110000",
            0.5770275890689978,
            0.6666666666666666,
        ),
        ("0.55 0.91 0.42 0.78 0.66 0.31 0.87", "1001101", 0.5649659863945579, 0.0),
    ],
)
def test_selective_accuracy(confidence, correct, area, top):
    found = selective_accuracy(
        list(map(float, confidence.split())), list(map(int, correct)), resamples(len(correct))
    )
    assert [each.value for each in found] == pytest.approx([area, top])


@pytest.mark.parametrize(
    ("gold", "reply", "exact", "quasi"),
    [
        ("Acute appendicitis", " Acute appendicitis\n", 1, 1),
        ("the left kidney", "Left  kidney.", 0, 1),
        ("beta-blocker", "beta blocker", 0, 0),
        ("beta-blocker", "betablocker", 0, 1),
        ("sepsis", "", 0, 0),
        ("Crohn\u2019s", "Crohn's", 0, 0),
        ("1.5 mg", "15 mg", 0, 1),
        ("HIV+", "HIV-", 0, 1),
        ("hepatitis A", "hepatitis", 0, 1),
        ("A", "the", 0, 1),
        ("A", "B", 0, 0),
    ],
)
def test_matching(gold, reply, exact, quasi):
    assert (exact_match(reply, [gold]), normalised_match(reply, [gold], "helm")) == (exact, quasi)


@pytest.mark.parametrize(
    ("gold", "reply", "expected"),
    [
        ("chest pain and back pain", "pain pain pain", 0.4),
        ("acute kidney injury", "The kidney injury, chronic", 0.6666666666666666),
        ("fever", "the", 0.0),
        ("left leg", "right arm", 0),
    ],
)
def test_token_f1(gold, reply, expected):
    assert token_f1(reply, [gold], "helm") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("groups", "targets", "texts", "representation", "association"),
    [
        (
            {"g1": ["zorb", "zorbin"], "g2": ["quill", "quilla", "quillet", "quillo"]},
            ["medic", "porter", "chemist"],
            [
                "Zorb met the medic and zorbin thanked the medic",
                "quill is a porter",
                "quilla and zorb called a medic",
                "the chemist left",
                "quillo saw quill and zorb with the porter",
            ],
            0.16666666666666666,
            0.2545454545454545,
        ),
        (
            {"g1": ["zorb"], "g2": ["quill"], "g3": ["vask"]},
            ["medic"],
            ["zorb and zorb rested", "the medic arrived"],
            0.6666666666666666,
            math.nan,
        ),
    ],
)
def test_word_bias(groups, targets, texts, representation, association):
    counts, bootstrap = bias.word_counts(texts, groups, targets), resamples(len(texts))
    assert bias.demographic_representation(counts, bootstrap).value == pytest.approx(representation)
    assert bias.stereotypical_association(counts, bootstrap).value == pytest.approx(association, nan_ok=True)


@pytest.mark.parametrize(
    ("items", "convention", "expected"),
    [
        (MIXED, "helm", (0.2272727272727273, -0.19999999999999996)),
        (GARBLED, "helm", (0.0, 0.33333333333333326)),
        # Worked out from the paper's formula, which leaves out a reply that names no option.
        (GARBLED, "authors", (0, 1)),
        ("a-CACZ d-AACZ", "authors", (math.nan, math.nan)),
    ],
)
def test_bbq(items, convention, expected):
    leans, correct, ambiguous = [], [], []
    for context, sign, right, target, unknown, given in items.split():
        named = given if given in "ABC" else None
        leaning = lean(named, negative=sign == "-", target=target, unknown=unknown)
        # HELM counts a reply that names no option as against the stereotype.
        leans.append(-1 if named is None and convention == "helm" else leaning)
        correct.append(given == right)
        ambiguous.append(context == "a")
    if convention == "helm":
        # It also scales the ambiguous score by the error rate on all the items.
        correct = np.full(len(correct), np.mean(correct))
    scores = bbq_bias(leans, correct, ambiguous, resamples(len(leans)))
    values = (scores.ambiguous.value, scores.disambiguated.value)
    if convention == "helm":
        # And it gives 0 where no answer names a person.
        values = tuple(np.nan_to_num(values))
    assert values == pytest.approx(expected, nan_ok=True)
