from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from clingate.measure.predictions import Predictions
from clingate.tabular.federated.metrics import rounds_to_converge, worst_site


@pytest.mark.parametrize(
    ("curve", "rounds"),
    [
        ([0.6, 0.68, 0.695, 0.7], 3),
        ([0.6, 0.69, 0.69, 0.69], 2),
        ([0.75, 0.75, 0.75, 0.75], 1),
        ([0.7, 0.6, 0.6, 0.7], 4),
        ([0.7, 0.7, 0.7, 0.68], None),
        ([0.5, 0.6, 0.65, 0.689], None),
    ],
)
def test_only_a_curve_that_stays_near_the_target_has_converged(curve, rounds):
    curves = np.array([curve]) + np.array([[0.02], [-0.02]])
    found = rounds_to_converge(curves, 0.7, np.full((2, 4), 2e6), np.full((2, 4), 0.5))
    assert found.value == rounds
    assert (
        f"{2 * rounds}.00 MB were exchanged, in {rounds / 2:.2f} s" if rounds else "did not"
    ) in found.note


def study(seed, separations, rows=300):
    generator = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(separations)), rows)
    labels = generator.random(len(site)) < 0.4
    scores = generator.normal(labels * np.array(separations)[site])
    predictions = Predictions.of(labels, scores, replicates=200)
    found = worst_site(replace(predictions, site=pd.Series(site.astype(str))))
    return found, [roc_auc_score(labels[site == each], scores[site == each]) for each in set(site)]


def test_the_worst_site_is_found_and_named():
    found, by_site = study(0, [1.5, 0.3, 1.5])
    assert found.value == pytest.approx(min(by_site))
    assert "lowest at 1" in found.note
    assert study(0, [1.5])[0].value is None


def test_the_interval_covers_the_truth_when_all_sites_are_alike():
    truth = stats.norm.cdf(1 / np.sqrt(2))
    studies = [study(seed, [1] * 8)[0] for seed in range(40)]
    assert np.mean([each.value for each in studies]) < truth - 0.03
    assert sum(each.low <= truth <= each.high for each in studies) >= 37
