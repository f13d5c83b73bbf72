"""Prediction-powered rates, against the truth and against ppi-python."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.label_coverage import Study, coverage, simulated
from clingate.stats.prediction_powered import corrected_rate


@pytest.mark.parametrize(
    "study", [Study(0.1, 100, 400, 4), Study(0.5, 40, 400, 4), Study(0.2, 50, 400, 3, shares=True)]
)
def test_intervals_cover_with_a_biased_checker_and_repeat_patients(study):
    assert coverage(study, 600)[0] >= 0.93


@pytest.mark.slow
def test_independent_items_agree_with_ppi_python():
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    labels, scores, patients = simulated(Study(0.3, 500, 5000, 1), np.random.default_rng(0))
    known, rate = ~np.isnan(labels), corrected_rate(labels, scores, patients)
    theirs = (labels[known], scores[known], scores[~known])
    assert rate.value == pytest.approx(ppi_mean_pointestimate(*theirs).item(), abs=1e-4)
    assert [rate.low, rate.high] == pytest.approx(np.ravel(ppi_mean_ci(*theirs, alpha=0.05)), abs=0.002)


@pytest.mark.parametrize("labelled", [1, 40, 100])
def test_no_positive_label_gives_the_exact_interval_of_the_patients(labelled):
    patients = np.arange(300) // 3
    rate = corrected_rate(np.where(patients < labelled, 0, np.nan), np.linspace(0, 1, 300), patients)
    assert (rate.value, rate.high) == pytest.approx((0, stats.binomtest(0, labelled).proportion_ci().high))


def test_with_every_item_labelled_the_checker_is_ignored_and_the_interval_stays():
    labels = np.tile([1.0, 0, 0, 0], 100)
    rate = corrected_rate(labels, labels, np.arange(400))
    wilson = stats.binomtest(100, 400).proportion_ci(method="wilson")
    assert (rate.value, rate.low, rate.high) == pytest.approx((0.25, *wilson), abs=0.001)
