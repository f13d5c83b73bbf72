"""Too little evidence never looks like a result."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clingate.core.estimate import Estimate, Limits
from clingate.core.run import Run
from clingate.core.scorecard import Guarantee
from clingate.measure import sample as samples
from clingate.measure import wrappers
from clingate.measure.gaps import gap_between_levels, site_gaps
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import Perturbed, estimate
from clingate.measure.task import Evidence
from clingate.stats.binomial import share
from clingate.stats.bootstrap import Draws, as_draws
from clingate.stats.intervals import difference, from_draws, unpaired_difference
from clingate.stats.item_means import Units, from_trials
from clingate.tabular import fairness
from clingate.tabular.outcomes import binary_metrics
from clingate.tabular.outcomes.binary_metrics import risk_metric
from clingate.tabular.outcomes.binary_plots import decision_curve, reliability_diagram


def sample(rows, seed=0, **options):
    generator = np.random.default_rng(seed)
    risks = generator.beta(2, 3, rows)
    return Predictions.of(generator.random(rows) < risks, risks, cutoff=0.4, **options)


@pytest.mark.parametrize("metric", binary_metrics.metrics(), ids=lambda metric: metric.name)
def test_one_outcome_is_not_estimable(metric):
    result = estimate(metric, Predictions.of(np.zeros(500), np.linspace(0.1, 0.9, 500)))
    assert (result.value, result.note) == (None, "Only one outcome occurs.")


def test_events_are_counted_in_patients_not_rows():
    patients = np.r_[np.repeat(np.arange(20), 10), np.arange(20, 320)]
    assert estimate(AUROC, Predictions.of(patients < 20, np.linspace(0, 1, 500), patients)).value is None


def test_a_faultless_sample_keeps_an_interval():
    labels = np.arange(200) < 100
    perfect = Predictions.of(labels, np.where(labels, 0.9, 0.1))
    for metric in (AUROC, binary_metrics.AUPRC, binary_metrics.F1, binary_metrics.SENSITIVITY):
        result = estimate(metric, perfect)
        assert (result.value, result.low) == pytest.approx((1, 0.025 ** (1 / 100)))
    assert estimate(binary_metrics.CALIBRATION_SLOPE, perfect).value is None


def test_a_constant_model_is_at_chance_and_has_no_slope():
    constant = Predictions.of(np.arange(400) % 4 == 0, np.full(400, 0.25))
    assert estimate(AUROC, constant).value == 0.5
    assert estimate(binary_metrics.ECE, constant).value == pytest.approx(0)
    assert estimate(binary_metrics.CALIBRATION_SLOPE, constant).value is None


def test_no_miss_among_few_patients_is_bounded_by_patients():
    result = share(np.ones(1000, dtype=bool), np.repeat(np.arange(20), 50))
    assert result.low == pytest.approx(0.025 ** (1 / 20))


def test_undefined_resamples_are_disclosed_and_too_many_undo_the_estimate():
    def with_undefined(count):
        return from_draws([Draws(0.5, np.r_[np.full(count, np.nan), np.linspace(0, 1, 2000 - count)])], "")

    assert "5 of 2,000 resamples" in with_undefined(5).note
    assert with_undefined(21).value is None


def test_nan_is_never_a_value():
    assert Limits(max=1).verdict(Estimate(value=float("nan"))) == "not_estimable"
    assert Limits(max=1).verdict(Estimate(value=0, low=0, high=float("inf"))) == "not_estimable"


@pytest.mark.parametrize("others", [[0.5], [0.4, 0.5, 0.6]])
def test_unequal_numbers_of_seeds_add_their_variances(others):
    ours = [0.70, 0.72, 0.74, 0.76, 0.78]
    values = [
        each.value for each in difference(*([Draws(v, np.zeros(9)) for v in side] for side in (ours, others)))
    ]
    expected = np.var(ours, ddof=1) / 5 + (np.var(others, ddof=1) / 3 if len(others) > 1 else 0)
    assert np.mean(values) == pytest.approx(0.24)
    assert np.var(values, ddof=1) / len(values) == pytest.approx(expected)


def test_a_paired_change_in_sensitivity_keeps_a_width():
    predictions = sample(600)
    change = samples.difference(
        binary_metrics.SENSITIVITY, predictions, predictions.rescored(predictions.scores)
    )
    assert change.low < change.value == 0 < change.high


def test_the_projected_amount_of_data_does_decide():
    small = estimate(AUROC, sample(1000))
    limits = Limits(min=small.value - 0.02)
    factor = limits.data_needed(small)
    assert limits.verdict(small) == "inconclusive"
    larger = estimate(AUROC, sample(int(1000 * factor)))
    assert 0.005 < larger.value - larger.low < 0.02


def test_small_groups_are_left_out_by_name_and_missing_is_a_group():
    predictions = sample(1000)
    groups = pd.Series(["a"] * 600 + [None] * 300 + ["b"] * 100)
    levels = predictions.split_by("kind", groups)
    assert list(levels.rows) == ["(missing)", "a"]
    assert "100 patients or fewer: b." in gap_between_levels(fairness.ODDS_RATES, predictions, levels).note


def test_one_usable_group_is_not_estimable():
    predictions = sample(1000)
    levels = predictions.split_by("kind", pd.Series(["a"] * 900 + ["b"] * 100))
    gap = gap_between_levels(fairness.PARITY_RATES, predictions, levels)
    assert (gap.low, Limits(max=1).verdict(gap)) == (None, "not_estimable")


def test_a_group_with_few_events_has_no_interval_for_sensitivity():
    labels = np.r_[np.arange(500) < 200, np.arange(500) < 9]
    predictions = Predictions.of(labels, np.random.default_rng(0).random(1000))
    result = gap_between_levels(
        fairness.ODDS_RATES, predictions, predictions.split_by("kind", pd.Series(np.repeat(["a", "b"], 500)))
    )
    assert (result.low, Limits(max=1).verdict(result)) == (None, "not_estimable")
    assert "Left out of the sensitivity, with too few cases: b." in result.note


def test_a_perturbation_that_alters_nothing_is_not_estimable():
    predictions = sample(600)
    unaltered = replace(predictions, perturb=lambda same, _name: Perturbed(same, same, 0, len(same)))
    assert wrappers.drop(AUROC, lambda _: unaltered, "noise").compute(None).value is None


def test_a_site_gap_is_the_other_sites_minus_the_site():
    predictions = sample(3000)
    sites = pd.Series(np.repeat(["good", "scrambled"], 1500))
    scores = predictions.scores.copy()
    scores[0, 1500:] = np.random.default_rng(1).permutation(scores[0, 1500:])
    predictions = predictions.rescored(scores)
    gaps = site_gaps(AUROC, predictions, predictions.split_by("site", sites))
    good, bad = (estimate(AUROC, predictions.take(np.flatnonzero(sites == name))).value for name in gaps)
    assert gaps["scrambled"].value == pytest.approx(good - bad) == -gaps["good"].value
    assert Limits(max=0.05).verdict(gaps["scrambled"]) == "fail"


def test_a_users_metric_that_ignores_its_weights_has_no_result():
    def metric(score):
        return risk_metric("mean_risk", score, dimension="calibration", better="neither", meaning="")

    predictions = sample(300, replicates=50)
    assert estimate(metric(lambda _, risks, weights: np.average(risks, weights=weights)), predictions).low
    assert estimate(metric(lambda _, risks, weights: risks.mean()), predictions).value is None


def test_restricted_counts_cannot_be_had_by_subtraction():
    kinds = pd.Series(["a"] * 500 + ["b"] * 500 + ["Jane Roe"] * 5)
    predictions = replace(sample(1005, restricted=True), groups={"kind": kinds})
    levels = predictions.levels("kind")
    assert "Jane Roe" not in levels.left_out
    by_kind = wrappers.by_group(AUROC, lambda _: predictions, "kind").compute(None)
    assert [part.n for part in by_kind.values()] == [500, None]
    assert gap_between_levels(fairness.ODDS_RATES, predictions, levels).n is None
    assert [row[1] for row in next(fairness.rates_table(predictions, "kind")).rows] == ["500", "withheld"]


def test_restricted_plots_show_no_bin_with_few_events():
    predictions = sample(400, restricted=True)
    order = np.argsort(predictions.scores[0])
    cuts = decision_curve(predictions).series[-1].x
    parts = np.split(predictions.positive[order], np.searchsorted(predictions.scores[0][order], cuts))
    assert all(min(part.sum(), (~part).sum()) > 10 for part in parts)
    assert reliability_diagram(predictions).series[-1].y == pytest.approx([part.mean() for part in parts])
    assert len(parts) < len(reliability_diagram(sample(400)).series[-1].y)


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_off_splits_no_small_count_from_a_restricted_bin(seed):
    predictions = sample(800, seed, restricted=True)
    scores = predictions.scores[0]
    part = np.searchsorted(np.sort([*decision_curve(predictions).series[-1].x, predictions.cutoff]), scores)
    counts = np.bincount(2 * part + predictions.positive)
    assert not ((counts > 0) & (counts <= 10)).any()


def test_risks_of_exactly_zero_are_noted_on_the_slope():
    predictions = sample(2000)
    rounded = predictions.rescored(predictions.scores.round(1))
    assert "exactly 0 or 1" in estimate(binary_metrics.CALIBRATION_SLOPE, rounded).note
    assert estimate(binary_metrics.CALIBRATION_SLOPE, predictions).note == ""


@pytest.mark.parametrize(("items", "thin"), [(29, True), (30, False)])
def test_an_unbounded_statistic_of_few_items_is_thin_and_so_is_its_change(items, thin):
    units, values = Units.of(range(items)), np.arange(items, dtype=float)
    used = np.ones((1, items), dtype=bool)
    found = from_trials(lambda *_: as_draws(units.bootstrap.sums(values)[0]), used, units, (0, np.inf))
    assert (found.thin, found.low is None, unpaired_difference(found, found).thin) == (thin,) * 3


def test_a_site_gap_says_when_it_leaves_out_sites_with_few_events():
    predictions = sample(3000)
    sites = pd.Series(np.repeat(["a", "b"], 1500))
    sparse = sites.mask(~predictions.positive & (sites.index < 600), "c")
    notes = [
        site_gaps(AUROC, predictions, predictions.split_by("site", s))["b"].note for s in (sites, sparse)
    ]
    assert ["that have enough cases" in note for note in notes] == [False, True]


def test_a_loss_to_privacy_says_when_its_comparison_is_private_too():
    predictions = sample(1000)
    measure = wrappers.versus(AUROC, lambda _: predictions, "pooled")
    guarantee = Guarantee(epsilon=1, claimed=1, delta=1e-5, accountant="PRV", unit="one patient")
    runs = [Run(pd.DataFrame(), guarantee=promise) for promise in (None, guarantee)]
    notes = [measure.compute(Evidence(runs[1], False, comparison=run)).note for run in runs]
    assert ["has differential privacy itself" in note for note in notes] == [False, True]
