"""Predictive values, observed over expected events, and the margins that screens use."""

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn import metrics as sklearn

from benchmarks.coverage import unequal_clusters
from clingate.core.margins import Z_95, Z_STEPS, Margins
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import estimate, shown
from clingate.stats import margins
from clingate.stats.binomial import Rate
from clingate.tabular.outcomes import binary_metrics

CUTOFF = 0.3
WITH_MARGINS = (
    AUROC,
    binary_metrics.SENSITIVITY,
    binary_metrics.OBSERVED_TO_EXPECTED,
    binary_metrics.CALIBRATION_INTERCEPT,
)


def tied(seed, rows=400, *, repeats=False):
    """Risks in steps of 0.1, so that many tie with one another and with the cut-off."""
    generator = np.random.default_rng(seed)
    risks = generator.beta(2, 4, rows).round(1).clip(0.1, 0.9)
    patients = generator.integers(rows // 2, size=rows) if repeats else None
    return Predictions.of(generator.random(rows) < risks**1.2, risks, patients, cutoff=CUTOFF, replicates=50)


def limits(found, z):
    return found.value - found.margin(-1, z), found.value + found.margin(1, z)


def exact(hits, trials, z=Z_95):
    return tuple(stats.binomtest(int(hits), int(trials)).proportion_ci(1 - 2 * special.ndtr(-z)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("metric", "label"), [(binary_metrics.PPV, True), (binary_metrics.NPV, False)], ids=["ppv", "npv"]
)
def test_a_predictive_value_is_scikit_learns_with_scipys_interval(metric, label, seed):
    sample = tied(seed)
    flagged = sample.scores[0] >= CUTOFF
    result, outcomes = estimate(metric, sample), sample.positive[flagged == label]
    assert result.value == pytest.approx(sklearn.precision_score(sample.positive, flagged, pos_label=label))
    assert (result.low, result.high) == pytest.approx(exact((outcomes == label).sum(), len(outcomes)))


@pytest.mark.parametrize(
    "metric",
    [binary_metrics.PPV, binary_metrics.NPV, binary_metrics.OBSERVED_TO_EXPECTED],
    ids=lambda m: m.name,
)
def test_copies_of_a_patients_row_add_no_certainty(metric):
    once = tied(0)
    rows = np.repeat(np.arange(len(once)), 4)
    results = [estimate(metric, sample) for sample in (once, once.take(rows))]
    assert (results[1].low, results[1].value, results[1].high) == pytest.approx(
        (results[0].low, results[0].value, results[0].high)
    )


@pytest.mark.parametrize(
    "metric",
    [binary_metrics.PPV, binary_metrics.NPV, binary_metrics.OBSERVED_TO_EXPECTED],
    ids=lambda m: m.name,
)
def test_several_seeds_give_their_mean_and_a_wider_interval(metric):
    sample = tied(1, repeats=True)
    scores = sample.scores * np.array([[0.7], [1], [1.1]])
    singles = [estimate(metric, sample.rescored(seed[None])) for seed in scores]
    together = estimate(metric, sample.rescored(scores))
    assert together.value == pytest.approx(np.mean([single.value for single in singles]))
    assert together.high - together.low > np.mean([single.high - single.low for single in singles])
    assert metric.margins(sample.rescored(scores)).value == pytest.approx(together.value)


def test_risks_of_zero_flag_no_one_and_expect_nothing():
    sample = Predictions.of(np.arange(200) < 40, np.zeros(200))
    assert estimate(binary_metrics.PPV, sample).note == "No row is flagged."
    assert estimate(binary_metrics.NPV, sample).value == 0.8
    assert estimate(binary_metrics.OBSERVED_TO_EXPECTED, sample).value is None
    assert binary_metrics.OBSERVED_TO_EXPECTED.margins(sample) is None
    assert estimate(binary_metrics.NPV, sample.rescored(np.ones((1, 200)))).note == "Every row is flagged."


@pytest.mark.parametrize("seed", range(4))
def test_observed_over_expected_is_the_ratio_of_the_sums_with_the_poisson_binomial_width(seed):
    generator = np.random.default_rng(seed)
    risks = generator.beta(0.5, 1.5, 5000)
    labels = generator.random(5000) < risks
    result = estimate(binary_metrics.OBSERVED_TO_EXPECTED, Predictions.of(labels, risks))
    assert result.value == pytest.approx(labels.sum() / risks.sum())
    error = np.sqrt(np.sum(risks * (1 - risks))) / risks.sum()
    assert result.high - result.low == pytest.approx(2 * Z_95 * error, rel=0.06)


@pytest.mark.parametrize("events", [0, 1, 3, 40])
@pytest.mark.parametrize("z", [Z_95, 3, 4])
def test_with_one_risk_for_all_the_margins_are_scipys_exact_limits(events, z):
    labels, risks, patients = np.arange(100) < events, np.full(100, 0.2), np.arange(100)
    expected = np.array(exact(events, 100, z))
    assert limits(margins.of_rate(Rate(events, 100, 100)), z) == pytest.approx(expected, abs=1e-9)
    ratio = margins.of_observed_to_expected(labels, risks, patients)
    assert limits(ratio, z) == pytest.approx(expected / 0.2, abs=1e-8)
    if events:
        shifts = special.logit(expected) - special.logit(0.2)
        assert limits(margins.of_intercept(labels, risks, patients), z) == pytest.approx(shifts, abs=1e-5)


def test_with_no_event_the_ratio_is_shown_and_bounded_and_the_rest_have_no_margins():
    sample = Predictions.of(np.zeros(100), np.linspace(0.1, 0.5, 100))
    ratio = shown(binary_metrics.OBSERVED_TO_EXPECTED, sample)
    assert (ratio.value, ratio.untrusted) == (0, True)
    assert binary_metrics.OBSERVED_TO_EXPECTED.margins(sample).is_beyond(0.667, -1, 3)
    assert [metric.name for metric in WITH_MARGINS if metric.margins(sample)] == ["observed_to_expected"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("rows", "repeats"), [(20, False), (400, False), (400, True)])
def test_the_values_of_margins_equal_their_references(rows, repeats, seed):
    sample = tied(seed, rows, repeats=repeats)
    labels, risks = sample.positive, sample.scores[0]
    shift = optimize.brentq(lambda x: special.expit(special.logit(risks) + x).sum() - labels.sum(), -9, 9)
    assert AUROC.margins(sample).value == pytest.approx(sklearn.roc_auc_score(labels, risks))
    assert binary_metrics.CALIBRATION_INTERCEPT.margins(sample).value == pytest.approx(shift, abs=0.01)
    for found in (metric.margins(sample) for metric in WITH_MARGINS):
        assert (np.diff([found.below, found.above]) >= 0).all()


def test_the_margins_of_an_auroc_agree_with_scipys_bootstrap():
    sample = tied(0, 2000)
    sides = (sample.scores[0][sample.positive], sample.scores[0][~sample.positive])
    resampled = stats.bootstrap(
        sides,
        lambda x, y, axis: stats.mannwhitneyu(x, y, axis=axis).statistic / (len(sides[0]) * len(sides[1])),
        n_resamples=500,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    assert limits(AUROC.margins(sample), Z_95) == pytest.approx(resampled.confidence_interval, abs=0.006)


@pytest.mark.parametrize(("area", "events", "others"), [(0.97, 50, 450), (0.999, 60, 60), (0.04, 900, 70)])
def test_newcombes_interval_solves_his_equation(area, events, others):
    def excess(truth):
        spread = ((events + others) / 2 - 1) * ((1 - truth) / (2 - truth) + truth / (1 + truth))
        return abs(area - truth) - Z_95 * np.sqrt(truth * (1 - truth) * (1 + spread) / (events * others))

    ends = optimize.brentq(excess, 0, area), optimize.brentq(excess, area, 1)
    assert margins.newcombe_interval(area, events, others) == pytest.approx(ends, abs=1e-9)


def test_the_rest_is_the_weighted_mean_of_the_other_levels():
    levels = [
        Margins.of_interval(v, v - 0.1, v + 0.2, weight) for v, weight in [(0.9, 5), (0.2, 1), (0.6, 3)]
    ]
    rest = margins.of_the_rest(levels)[0]
    assert limits(rest, Z_95) == pytest.approx(0.5 + np.hypot(0.25, 0.75) * np.array([-0.1, 0.2]))
    assert len(rest.below) == len(Z_STEPS)


def few_events(events, generator):
    """True risks with 10% events and classes 1 SD apart."""
    labels = generator.random(10 * events) < 0.1
    risks = special.expit(labels + generator.normal(size=len(labels)) - 0.5 + special.logit(0.1))
    return Predictions.of(labels, risks, cutoff=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "simulate",
    [
        *(lambda g, events=events: few_events(events, g) for events in (3, 10, 50)),
        lambda g: unequal_clusters(g, 150),
    ],
    ids=["3 events", "10 events", "50 events", "lognormal rows"],
)
def test_the_limits_hold_far_into_the_tails(simulate):
    generator, data_sets = np.random.default_rng(0), 1500
    truths = (special.ndtr(1 / np.sqrt(2)), special.ndtr(0.5), 1, 0)
    misses = np.zeros((len(truths), 2))
    for _ in range(data_sets):
        sample = simulate(generator)
        for row, metric, truth in zip(misses, WITH_MARGINS, truths, strict=True):
            if found := metric.margins(sample):
                row += [found.is_beyond(truth, side, 3) for side in (-1, 1)]
    assert misses.max() <= stats.binom.isf(0.001, data_sets, special.ndtr(-3))
