"""A small version of the simulations in benchmarks/coverage.py."""

from functools import cache, partial

import pytest

from benchmarks import coverage
from clingate.core.estimate import Limits
from clingate.measure.predictions import Predictions

DATA_SETS = 200


@pytest.fixture(scope="module", autouse=True)
def _cheaply():
    """Each study is simulated once, with a fifth of the resamples."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coverage, "simulate", cache(coverage.simulate))
        patch.setattr(Predictions, "of", partial(Predictions.of, replicates=400))
        yield


@pytest.mark.parametrize("name", coverage.STUDIES)
def test_intervals_hold_the_truth(name):
    # Three standard errors of 200 data sets below 95%. The full simulation is held to 93%.
    assert coverage.coverage(coverage.STUDIES[name], DATA_SETS) >= 0.905


def test_a_planted_gap_fails_its_gate():
    assert coverage.share_failing(coverage.planted_gap, Limits(max=0.1), DATA_SETS) >= 0.95


def test_no_gap_almost_never_fails():
    assert coverage.share_failing(coverage.no_odds_gap, Limits(max=0.1), DATA_SETS) <= 0.01
