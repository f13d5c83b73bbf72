"""Each metric beside an independent implementation."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn import metrics as sklearn
from sklearn.linear_model import LogisticRegression

from clingate.measure.gaps import gap_between_levels
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import estimate
from clingate.privacy import metrics as privacy
from clingate.privacy.membership import loss_attack
from clingate.stats import ranking
from clingate.stats.binomial import clustered_rate
from clingate.stats.bootstrap import Bootstrap, Draws
from clingate.stats.calibration import _event_count_cdf
from clingate.stats.intervals import means_of_the_others, median_of
from clingate.stats.ranking import tpr_at_fpr
from clingate.tabular import fairness
from clingate.tabular.outcomes import binary, binary_metrics

CUTOFF = 0.3


def row_weights(bootstrap):
    """The observed weights, then those of each resample."""
    return np.hstack(list(bootstrap.panels()))[bootstrap.unit_of_row].T.astype(float)


@pytest.fixture(scope="module")
def predictions():
    generator = np.random.default_rng(1)
    risks = generator.beta(2, 4, 1500).round(2).clip(0.01, 0.99)
    labels = generator.random(1500) < risks**1.3
    return Predictions.of(labels, risks, generator.integers(700, size=1500), cutoff=CUTOFF, replicates=20)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 9)), min_size=2, max_size=60))
def test_every_resample_of_a_ranking_metric_equals_scikit_learn(rows):
    positive, scores, patients = map(np.array, zip(*rows, strict=True))
    bootstrap = Bootstrap.of(pd.factorize(patients)[0], replicates=5)
    areas = np.hstack(ranking.auroc(positive, scores.astype(float), bootstrap))
    precisions = np.hstack(ranking.average_precision(positive, scores.astype(float), bootstrap))
    for weights, area, precision in zip(row_weights(bootstrap), areas, precisions, strict=True):
        if weights[positive].sum() and weights[~positive].sum():
            assert area == pytest.approx(
                sklearn.roc_auc_score(positive, scores, sample_weight=weights), abs=1e-12
            )
            assert precision == pytest.approx(
                sklearn.average_precision_score(positive, scores, sample_weight=weights), abs=1e-6
            )
        else:
            assert np.isnan(area)


def net_benefit(labels, risks, sample_weight):
    (_, false_flags), (_, true_flags) = sklearn.confusion_matrix(
        labels, risks >= CUTOFF, sample_weight=sample_weight
    )
    return (true_flags - false_flags * CUTOFF / (1 - CUTOFF)) / sample_weight.sum()


def slope(labels, risks, sample_weight):
    model = LogisticRegression(C=np.inf, tol=1e-12, solver="newton-cholesky")
    return model.fit(special.logit(risks)[:, None], labels, sample_weight=sample_weight).coef_[0, 0]


def intercept(labels, risks, sample_weight):
    return optimize.brentq(
        lambda shift: sample_weight @ (labels - special.expit(shift + special.logit(risks))), -5, 5
    )


@pytest.mark.parametrize(
    ("metric", "reference", "resample_tolerance"),
    [
        (AUROC, sklearn.roc_auc_score, 1e-6),
        (binary_metrics.AUPRC, sklearn.average_precision_score, 1e-6),
        (binary_metrics.F1, lambda y, p, **w: sklearn.f1_score(y, p >= CUTOFF, **w), 1e-6),
        (binary_metrics.SENSITIVITY, lambda y, p, **w: sklearn.recall_score(y, p >= CUTOFF, **w), 1e-6),
        (binary_metrics.SPECIFICITY, lambda y, p, **w: sklearn.recall_score(~y, p < CUTOFF, **w), 1e-6),
        (binary_metrics.NET_BENEFIT, net_benefit, 1e-6),
        (binary_metrics.BRIER, sklearn.brier_score_loss, 1e-6),
        # A resample takes one Newton step. The standard errors here are about 0.09 and 0.07.
        (binary_metrics.CALIBRATION_SLOPE, slope, 0.02),
        (binary_metrics.CALIBRATION_INTERCEPT, intercept, 0.01),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_value_and_resamples_equal_the_reference(predictions, metric, reference, resample_tolerance):
    weights = row_weights(predictions.bootstrap)
    expected = [
        reference(predictions.positive, predictions.scores[0], sample_weight=each) for each in weights
    ]
    assert estimate(metric, predictions).value == pytest.approx(expected[0], abs=1e-8)
    assert metric.draws(predictions)[0].replicates == pytest.approx(expected[1:], abs=resample_tolerance)


def test_gaps_equal_fairlearn_averaged_over_seeds(predictions):
    generator = np.random.default_rng(2)
    groups = pd.Series(generator.choice(["a", "b", "c", None], 1500))
    seeds = predictions.rescored(np.clip(predictions.scores + generator.normal(0, 0.1, (3, 1500)), 0, 1))
    levels = seeds.split_by("group", groups)
    for ours, theirs in (
        (fairness.PARITY_RATES, fairlearn.demographic_parity_difference),
        (fairness.ODDS_RATES, fairlearn.equalized_odds_difference),
    ):
        expected = [
            theirs(seeds.positive, risks >= CUTOFF, sensitive_features=groups.fillna("none"))
            for risks in seeds.scores
        ]
        assert gap_between_levels(ours, seeds, levels).value == pytest.approx(np.mean(expected), abs=1e-12)


def test_the_loss_attack_equals_a_roc_curve_of_log_loss():
    generator = np.random.default_rng(3)
    member, labels = generator.random((2, 4000)) < 0.5
    risks = special.expit(np.where(labels, 1, -1) * (0.5 + 0.4 * member) + generator.normal(size=4000))
    minus_loss = np.log(np.where(labels, risks, 1 - risks))
    attack = loss_attack(member, binary.Binary().loss(pd.DataFrame({"label": labels}), risks[None]))
    fpr, tpr, _ = sklearn.roc_curve(member, minus_loss, drop_intermediate=False)
    assert privacy.mia_auroc(attack).value == pytest.approx(sklearn.roc_auc_score(member, minus_loss))
    assert privacy.mia_tpr(attack).value == pytest.approx(tpr[fpr <= 0.01].max())


def test_tied_scores_stay_together_at_a_fixed_false_positive_rate():
    estimate = tpr_at_fpr(np.ones(1000), np.r_[np.ones(20), np.zeros(980)], 0.01)
    assert estimate.value == 0
    assert estimate.high > 0


def test_effective_rows_match_the_bootstrap_variance():
    generator = np.random.default_rng(4)
    patients = np.repeat(np.arange(300), 4)
    hit = generator.random(1200) < generator.beta(1, 1, 300)[patients]
    hits, rows = Bootstrap.of(patients).sums(hit, np.ones(1200))
    expected = hit.mean() * (1 - hit.mean()) / np.var(hits / rows)
    assert clustered_rate(hit, patients).effective_rows == pytest.approx(expected, rel=0.08)
    assert expected < 800


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40), st.sampled_from([1, 8]))
def test_the_count_of_events_is_poisson_binomial(risks, copies):
    risks = risks * copies
    expected = stats.poisson_binom(risks).cdf(np.arange(len(risks) + 1))
    assert _event_count_cdf(np.array(risks))[: len(risks) + 1] == pytest.approx(expected, abs=1e-9)


def test_the_median_interval_equals_scipys():
    samples = np.random.default_rng(5).exponential(size=30)
    estimate = median_of(list(samples))
    assert (estimate.low, estimate.high) == tuple(stats.quantile_test(samples).confidence_interval())


def test_blocks_of_patients_give_the_interval_that_single_patients_do():
    generator = np.random.default_rng(6)
    patients = np.repeat(np.arange(6000), 2)
    positive = (generator.random(6000) < 0.2)[patients]
    scores = positive + generator.normal(size=6000)[patients]
    single, blocks = (Bootstrap.of(patients, max_units=units) for units in (6000, 1500))
    assert blocks.pooled
    assert (blocks.unit_of_row[::2] == blocks.unit_of_row[1::2]).all()
    spreads = [ranking.auroc(positive, scores, bootstrap).replicates.std() for bootstrap in (single, blocks)]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.08)


def test_a_small_slice_is_resampled_as_its_rows_are_in_the_whole():
    generator = np.random.default_rng(2)
    whole = Bootstrap.of(np.arange(3000) // 2, replicates=200)
    rows = generator.choice(3000, 80, replace=False)
    scores, part, weights = generator.random(80).round(1), whole.take(rows), row_weights(whole)[:, rows]
    positive = generator.random(80) < scores
    np.testing.assert_array_equal(part.sums(positive)[0], weights @ positive)
    np.testing.assert_allclose(part.sums(scores, positive)[0], weights @ scores, rtol=1e-6)
    areas = [sklearn.roc_auc_score(positive, scores, sample_weight=w) for w in weights[::20]]
    np.testing.assert_allclose(np.hstack(ranking.auroc(positive, scores, part))[::20], areas, atol=1e-12)


def test_a_ranking_is_the_same_in_blocks_of_any_size(predictions, monkeypatch):
    arguments = predictions.positive, predictions.scores[0], predictions.bootstrap
    whole = [np.hstack(metric(*arguments)) for metric in (ranking.auroc, ranking.average_precision)]
    monkeypatch.setattr(ranking, "_BLOCK_SIZE", 1)
    in_blocks = [np.hstack(metric(*arguments)) for metric in (ranking.auroc, ranking.average_precision)]
    np.testing.assert_allclose(in_blocks, whole, atol=1e-14)


def test_the_mean_of_the_others_is_defined_where_only_its_own_draw_is_not():
    draws = [Draws(1, np.array([np.nan, 1])), Draws(2, np.array([2.0, 3])), Draws(5, np.array([5.0, 7]))]
    means = [np.hstack(mean) for mean in means_of_the_others(draws, [1, 1, 2])]
    np.testing.assert_allclose(means, [[4, 4, 17 / 3], [11 / 3, np.nan, 5], [1.5, np.nan, 2]])
