"""The interval that `clingate.extend.mean` gives a user's task."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clingate import InputError
from clingate.extend import mean, share


def test_the_interval_of_normal_values_is_about_students():
    values = np.random.default_rng(0).normal(1e6, 3, 400)
    estimate, student = mean(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate.value == pytest.approx(values.mean())
    assert estimate.low <= student.low + 1e-6 and student.high - 1e-6 <= estimate.high  # noqa: PT018
    assert estimate.high - estimate.low == pytest.approx(student.high - student.low, rel=0.06)


def test_the_interval_of_skewed_values_is_the_bootstrap_t():
    generator = np.random.default_rng(1)
    values = generator.lognormal(0, 1, 200)
    resamples = generator.choice(values, (20_000, 200))
    pivots = (resamples.mean(axis=1) - values.mean()) / stats.sem(resamples, axis=1, ddof=0)
    reach = -np.quantile(pivots, 0.025) * stats.sem(values, ddof=0)
    assert mean(values).high - values.mean() == pytest.approx(reach, rel=0.08)


def test_repeating_each_patients_row_adds_no_certainty():
    values = np.random.default_rng(2).normal(5, 2, 100)
    once, repeated = mean(values), mean(pd.Series(values).repeat(5), np.repeat(np.arange(100), 5).astype(str))
    assert (repeated.n, repeated.patients) == (500, 100)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high), rel=1e-4)


@pytest.mark.parametrize(
    "values", [np.arange(29) * 1.5, np.full(500, 7.1), np.zeros(500)], ids=["few", "constant", "zero"]
)
def test_too_little_evidence_gives_no_interval(values):
    estimate = mean(values)
    assert (estimate.value, estimate.low, estimate.thin) == (pytest.approx(values.mean()), None, True)


def test_yes_or_no_values_are_a_share():
    hits = np.arange(200) < 60
    assert (mean(hits).low, mean(hits).high) == (share(hits).low, share(hits).high)


def test_two_values_with_a_small_count_are_withheld():
    assert mean(np.r_[np.full(4, 9.0), np.full(96, 2.0)]).withheld
    assert not mean(np.r_[np.full(40, 9.0), np.full(60, 2.0)]).withheld


@pytest.mark.parametrize(
    ("values", "patients"),
    [
        ([1.5, None], None),
        ([1.5, np.inf], None),
        ([1.5, "high"], None),
        ([1.5, 2], ["a"]),
        ([1.5, 2], ["a", None]),
    ],
)
def test_a_missing_value_or_patient_is_refused(values, patients):
    with pytest.raises(InputError, match="none missing"):
        mean(values, patients)
