"""Invented inputs, with the values that the reference implementations give for them."""

import numpy as np
import pytest

from clingate.stats import ranking
from clingate.stats.binomial import clopper_pearson, clustered_rate, widest_gap, wilson
from clingate.stats.bootstrap import Bootstrap
from clingate.stats.calibration import calibration_error


def numbers(text):
    return np.array(text.split(), dtype=float)


def each_row_a_patient(rows):
    return Bootstrap.of(np.arange(rows), replicates=50)


# From uncertainty-calibration 0.1.4, get_ece_em.
@pytest.mark.parametrize(
    ("risks", "labels", "expected"),
    [
        pytest.param(
            "0.493 0.967 0.628 0.024 0.898 0.53 0.401 0.821 0.206 0.413 0.088 0.127 0.455 0.143 0.75 "
            "0.803 0.383 0.794 0.253 0.451 0.804 0.777 0.726 0.915 0.066 0.841 0.448 0.137 0.265 0.738 "
            "0.244 0.302 0.538 0.304 0.327 0.913 0.403 0.126 0.502 0.038 0.031 0.847 0.268",
            "1 0 1 0 1 1 0 1 0 1 0 1 1 0 0 0 0 1 1 0 0 0 1 1 0 0 0 1 0 0 0 0 1 0 0 0 0 0 1 0 0 0 1",
            0.29827906976744184,
            id="uneven bins",
        ),
        pytest.param(
            "0.0 0.1 0.1 0.15 0.2 0.2 0.3 0.3 0.3 0.3 0.3 0.35 0.5 0.5 0.55 0.7 0.7 0.7 0.75 0.9 0.95 "
            "1.0 1.0 1.0",
            "0 1 0 0 0 0 1 1 0 1 0 0 1 0 1 0 1 0 1 0 1 1 1 0",
            0.2270833333333333,
            id="ties and edges",
        ),
        pytest.param(
            "0.22 0.28 0.61 0.67 0.83 0.94", "0 1 1 0 1 1", 0.3716666666666667, id="fewer rows than bins"
        ),
    ],
)
def test_calibration_error(risks, labels, expected):
    risks = numbers(risks)
    estimate = calibration_error(numbers(labels) == 1, risks, each_row_a_patient(len(risks)))
    assert estimate.value == pytest.approx(expected, abs=1e-9)


# From scikit-learn 1.9.1. Whole weights stand for one resample.
@pytest.mark.parametrize(
    ("labels", "scores", "weights", "expected"),
    [
        ([0, 1, 0, 1, 1, 0, 0, 1, 0, 1], [0.2, 0.2, 0.4, 0.4, 0.4, 0.1, 0.7, 0.7, 0.4, 0.9], 1, 0.68),
        ([1, 0, 1, 0, 0, 1, 0, 1], [3, 3, 2, 1, 2, 5, 4, 1], [2, 1, 0, 3, 1, 1, 2, 1], 0.625),
    ],
)
def test_auroc(labels, scores, weights, expected):
    labels, scores = np.repeat(labels, weights), np.repeat(scores, weights).astype(float)
    assert ranking.auroc(labels == 1, scores, each_row_a_patient(len(labels))).value == pytest.approx(
        expected, abs=1e-9
    )


# From fairlearn 0.15.0.
@pytest.mark.parametrize(
    ("groups", "labels", "flags", "parity", "odds"),
    [
        (
            "aaaaaabbbbbbbb",
            "1 1 1 0 0 0 1 1 1 1 0 0 0 0",
            "1 1 0 1 0 0 1 0 0 0 0 0 0 0",
            0.375,
            0.41666666666666663,
        ),
        (
            "aaaaabbbbbbcccccc",
            "1 1 0 0 0 1 1 1 0 0 0 1 1 0 0 0 0",
            "1 1 1 1 0 1 1 0 0 0 0 1 1 0 1 0 0",
            0.46666666666666673,
            0.6666666666666666,
        ),
    ],
)
def test_group_gaps(groups, labels, flags, parity, odds):
    groups, positive, flagged = np.array(list(groups)), numbers(labels) == 1, numbers(flags) == 1

    def rates(among):
        members = [np.flatnonzero(among & (groups == group)) for group in np.unique(groups)]
        return [clustered_rate(flagged[rows], rows) for rows in members]

    assert widest_gap(rates(True)).value == pytest.approx(parity, abs=1e-9)
    assert widest_gap(rates(positive), rates(~positive)).value == pytest.approx(odds, abs=1e-9)


# From scipy 1.17.1, binomtest.proportion_ci.
@pytest.mark.parametrize(
    ("hits", "trials", "exact", "score"),
    [
        (0, 100, (0.0, 0.03621669264519054), (0.0, 0.03699349820698568)),
        (100, 100, (0.9637833073548094, 1.0), (0.9630065017930143, 1.0)),
        (3, 250, (0.002481558254699233, 0.03466661457477235), (0.0040893198805342975, 0.03468078042701961)),
        (17, 40, (0.270429031268837, 0.5910994195730367), (0.28509392559950375, 0.5780493145800892)),
    ],
)
def test_binomial_intervals(hits, trials, exact, score):
    assert clopper_pearson(hits, trials) == pytest.approx(exact, abs=1e-8)
    assert wilson(hits / trials, trials) == pytest.approx(score, abs=1e-8)
