"""Intervals are widened where resampling falls short, and nowhere else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from benchmarks.coverage import lognormal_patients, unequal_clusters
from clingate.core.estimate import Limits
from clingate.core.sentences import data_needed
from clingate.measure.gaps import gap_between_levels, site_gaps
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import difference, estimate
from clingate.stats.binomial import clustered_rate, share
from clingate.stats.clusters import BALANCED, Imbalance
from clingate.stats.item_means import Units, mean_difference, mean_score
from clingate.stats.margins import newcombe_interval
from clingate.tabular import fairness
from clingate.tabular.outcomes import binary_metrics

WIDENED = "widened for unequal clusters"


def rows_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def binormal(area, events, others):
    labels = np.arange(events + others) < events
    scores = np.sqrt(2) * special.ndtri(area) * labels + np.random.default_rng(0).normal(size=len(labels))
    return Predictions.of(labels, special.expit(scores))


def percentiles(sample):
    return tuple(np.quantile(AUROC.draws(sample)[0].replicates, [0.025, 0.975]))


@pytest.mark.parametrize("area", [0.97, 0.03])
def test_an_auroc_with_few_misranked_pairs_spans_newcombes_interval_too(area):
    sample = binormal(area, 50, 450)
    result = estimate(AUROC, sample)
    ends = (*percentiles(sample), *newcombe_interval(result.value, 50, 450))
    assert (result.low, result.high) == pytest.approx((min(ends), max(ends)))
    assert result.method == "patient bootstrap, at least Newcombe's"


@pytest.mark.parametrize(("area", "events", "others"), [(0.85, 200, 1800), (0.75, 50, 50), (0.97, 500, 500)])
def test_any_other_auroc_keeps_its_percentile_interval(area, events, others):
    sample = binormal(area, events, others)
    result = estimate(AUROC, sample)
    assert (result.low, result.high) == pytest.approx(percentiles(sample), abs=1e-15)
    assert result.method == "patient bootstrap"


@pytest.mark.parametrize(
    ("sizes", "matters"),
    [
        ([], False),
        ([1] * 60, False),
        ([20] * 10, False),
        ([1, 2, 3, 4, 5] * 12, False),
        ([1] * 55 + [2, 2, 3, 3, 5], False),
        ([1] * 5000 + [30] * 200, False),
        ([1] * 200 + [15], True),
        ([1] * 50 + [10] * 8 + [100], True),
    ],
)
def test_only_very_unequal_patients_matter(sizes, matters):
    assert Imbalance.of(rows_of(np.array(sizes, int))).matters == matters


def test_the_allowance_is_students_with_the_jackknifes_variance():
    generator = np.random.default_rng(0)
    patients = lognormal_patients(generator, 60)
    values, imbalance = generator.normal(size=len(patients)), Imbalance.of(patients)
    left_out = np.array([values[patients != patient].mean() for patient in range(60)])
    assert imbalance.variance_of_mean(values, patients) == pytest.approx(
        np.sum((left_out - values.mean()) ** 2)
    )
    assert 3 * imbalance.stretch(3) == pytest.approx(stats.t.isf(stats.norm.sf(3), imbalance.freedom))


@pytest.mark.parametrize("metric", binary_metrics.metrics(), ids=lambda metric: metric.name)
def test_unequal_patients_widen_every_interval_and_change_no_value(metric, monkeypatch):
    def estimated():
        sample = unequal_clusters(np.random.default_rng(0))
        # Outcomes that vary within a patient, so that no rate is already down to Kish's count.
        labels = np.random.default_rng(1).random(len(sample)) < sample.scores[0]
        return estimate(
            metric, Predictions.of(labels, sample.scores, sample.patients, cutoff=0.3, replicates=200)
        )

    widened = estimated()
    monkeypatch.setattr(Imbalance, "of", lambda *_: BALANCED)
    plain = estimated()
    assert widened.value == plain.value
    assert widened.low <= plain.low < plain.high < widened.high
    assert widened.method == f"{plain.method}, {WIDENED}"


def test_changes_gaps_and_item_scores_name_the_widening():
    sample = unequal_clusters(np.random.default_rng(0), 800)
    halves, units = sample.split_by("half", pd.Series(sample.patients % 2)), Units.of(sample.patients)
    other = sample.rescored(np.random.default_rng(1).random((1, len(sample))))
    results = [
        *(difference(metric, sample, other) for metric in (AUROC, binary_metrics.SENSITIVITY)),
        gap_between_levels(fairness.ODDS_RATES, sample, halves),
        *site_gaps(AUROC, sample, halves).values(),
        mean_score(sample.scores, units),
        mean_difference(sample.scores - other.scores, units),
    ]
    assert all(WIDENED in result.method for result in results)


def test_a_slice_without_the_large_patient_is_not_widened_but_its_gap_from_the_rest_is():
    generator = np.random.default_rng(0)
    patients = rows_of([1] * 1200 + [300])
    risks = generator.random(len(patients))
    sample = Predictions.of(generator.random(len(risks)) < risks, risks, patients, replicates=200)
    sites = sample.split_by("site", pd.Series(np.where(patients < 600, "even", "uneven")))
    assert WIDENED not in estimate(AUROC, sample.take(sites.rows["even"])).method
    for compared in (sites, replace(sites, references=dict.fromkeys(sites.rows, sites.rows["uneven"]))):
        assert WIDENED in site_gaps(AUROC, sample, compared)["even"].method


def test_one_patient_with_most_of_the_rows_does_not_decide_a_rate():
    patients = rows_of([1] * 100 + [900])
    hits = (patients == 100) | (patients % 2 == 0)
    assert clustered_rate(hits, patients).effective_rows == pytest.approx(1000**2 / (100 + 900**2))
    assert share(hits, patients).low < 0.5


def test_no_miss_among_unequal_patients_is_still_bounded_by_their_number():
    patients = rows_of([1] * 99 + [900])
    assert share(np.ones(len(patients), bool), patients).low == pytest.approx(0.025 ** (1 / 100))


def test_a_projection_states_its_assumption_and_a_gap_has_none():
    sample = binormal(0.8, 200, 400)
    auroc = estimate(AUROC, sample)
    assert "if the value measured is the true one" in data_needed(auroc, Limits(min=auroc.value - 0.02))
    halves = sample.split_by("half", pd.Series(np.arange(600) % 2))
    for metrics in (fairness.ODDS_RATES, [AUROC]):
        sentence = data_needed(gap_between_levels(metrics, sample, halves), Limits(max=0.05))
        assert "clingate power" in sentence
        assert "times" not in sentence
