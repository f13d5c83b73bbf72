"""Statistics of censored times, against scikit-survival, lifelines and slow versions from the papers."""

import warnings
from functools import cache

import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

from clingate.stats import concordance, survival, survival_risks
from clingate.stats.bootstrap import Bootstrap
from clingate.stats.survival import FollowUp, cumulative_incidence, kaplan_meier

lifelines = pytest.importorskip("lifelines")
sksurv_metrics = pytest.importorskip("sksurv.metrics")
nonparametric = pytest.importorskip("sksurv.nonparametric")
Surv = pytest.importorskip("sksurv.util").Surv


def followed(time, status, horizon=np.inf, weight=None, replicates=0, patients=None):
    patients = np.arange(len(time)) if patients is None else patients
    weight = np.ones(len(time)) if weight is None else weight
    bootstrap = Bootstrap.of(patients, replicates=replicates)
    return FollowUp(np.asarray(time, float), np.asarray(status, np.int8), weight, bootstrap, horizon)


@cache
def published(name):
    """A public cohort, with risks from one of its columns, which has many ties."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        table = pytest.importorskip("SurvSet.data").SurvLoader().load_dataset(name)["df"]
    marker = np.log1p(table[{"rott2": "num_nodes", "GBSG2": "num_pnodes", "flchain": "num_age"}[name]])
    marker = ((marker - marker.mean()) / marker.std()).to_numpy(float)
    return table["time"].to_numpy(float), table["event"].to_numpy(int), special.expit(0.7 * marker - 0.8)


def simulated(rows=150, seed=0):
    """Tied times and risks, with competing events."""
    generator = np.random.default_rng(seed)
    marker = generator.normal(size=rows).round(1)
    times = generator.exponential([np.full(rows, 14.0), 9 * np.exp(-marker), np.full(rows, 20.0)])
    return np.ceil(times.min(axis=0)), times.argmin(axis=0), special.expit(marker - 0.5)


@pytest.mark.parametrize("coarse", [False, True], ids=["as published", "in 40 steps"])
@pytest.mark.parametrize("name", ["rott2", "GBSG2", "flchain"])
def test_values_equal_the_libraries(name, coarse):
    time, event, risks = published(name)
    time = np.ceil(40 * time / time.max()) if coarse else time
    horizon = float(np.quantile(time, 0.5, method="lower"))
    follow_up, outcome = followed(time, event, horizon), Surv.from_arrays(event == 1, time)
    observed = 1 - lifelines.KaplanMeierFitter().fit(time, event).predict(horizon)
    pairs = [
        (concordance.harrell, sksurv_metrics.concordance_index_censored(event == 1, time, risks)[0]),
        (concordance.harrell, lifelines.utils.concordance_index(time, -risks, event)),
        (concordance.uno, sksurv_metrics.concordance_index_ipcw(outcome, outcome, risks, horizon)[0]),
        (survival_risks.brier, sksurv_metrics.brier_score(outcome, outcome, 1 - risks, horizon)[1][0]),
        (survival_risks.observed_to_expected, observed / risks.mean()),
    ]
    # scikit-survival refuses an event at the last time, though it is after the horizon.
    early = Surv.from_arrays((event == 1) & (time < time.max()), time)
    pairs += [
        (concordance.auroc, sksurv_metrics.cumulative_dynamic_auc(outcome, early, risks, horizon)[0][0])
    ]
    assert [ours(follow_up, risks).value for ours, _ in pairs] == pytest.approx(
        [x for _, x in pairs], abs=1e-9
    )
    assert kaplan_meier(time, event, horizon) == pytest.approx(1 - observed)


@pytest.mark.parametrize("name", ["rott2", "GBSG2", "flchain"])
def test_competing_risks_equal_the_libraries(name):
    time, event, risks = published(name)
    status = event * np.random.default_rng(0).choice([1, 2], len(time), p=[0.7, 0.3])
    times, curves = nonparametric.cumulative_incidence_competing_risks(status, time)
    assert cumulative_incidence(time, status, times) == pytest.approx(curves[1])
    horizon = float(np.median(time))
    follow_up = followed(time, status, horizon)
    assert follow_up.incidence[0] == pytest.approx(curves[1][times <= horizon][-1])
    with warnings.catch_warnings(action="ignore"):
        # lifelines breaks ties at random, so it is close and not equal.
        fitted = lifelines.AalenJohansenFitter(calculate_variance=False, seed=0).fit(time + 1, status, 1)
    assert follow_up.incidence[0] == pytest.approx(fitted.predict(horizon + 1.001), abs=1e-3)
    never = np.where(status == 2, 2 * time.max(), time)
    expected = lifelines.utils.concordance_index(never, -risks, status == 1)
    assert concordance.harrell(follow_up, risks).value == pytest.approx(expected)


def slow(time, status, risks, weight, horizon, cutoff=0.4):
    """Every statistic from its definition, with a loop over times and a matrix of all pairs."""

    def uncensored(until, side):
        chance = 1.0
        for t in np.unique(time[(status == 0) & (time <= until if side == "through" else time < until)]):
            lost = weight[(time == t) & (status == 0)].sum()
            chance *= 1 - lost / max(lost + weight[time > t].sum(), 1e-300)
        return chance

    def incidence(rows):
        free, total = 1.0, 0.0
        for t in np.unique(time[rows & (time <= horizon) & (weight > 0)]):
            at_risk, now = weight[rows & (time >= t)].sum(), rows & (time == t)
            total += free * weight[now & (status == 1)].sum() / at_risk
            free *= 1 - weight[now & (status > 0)].sum() / at_risk
        return total

    def inverse(side):
        chances = [uncensored(horizon, "through") if t > horizon else uncensored(t, side) for t in time]
        return np.where((status == 0) & (time <= horizon), 0, 1 / np.array(chances))

    def share(pairs):
        pairs = pairs * np.outer(weight, weight)
        return (pairs * (1 + np.sign(np.subtract.outer(risks, risks))) / 2).sum() / pairs.sum()

    case, u, everyone = (status == 1) & (time <= horizon), inverse("through"), np.ones(len(time), bool)
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (status == 0))
    rival, early = (status == 2) & (time <= time[:, None]), (case & (time < horizon))[:, None]
    flagged, mean = risks >= cutoff, np.average(risks, weights=weight)
    hit = incidence(flagged)
    model = LogisticRegression(C=1e12, tol=1e-10)
    model.fit(special.logit(risks)[:, None], case, weight * inverse("before"))
    return {
        concordance.harrell: share((status == 1)[:, None] * (outlasts | rival)),
        concordance.uno: share(early * (outlasts * u[:, None] ** 2 + rival * np.outer(u, u))),
        concordance.auroc: share(np.outer(case * u, ~case * u)),
        survival_risks.brier: np.average(u * (risks - case) ** 2, weights=weight),
        survival_risks.observed_to_expected: incidence(everyone) / mean,
        survival_risks.slope: model.coef_[0, 0],
        benefit: np.average(flagged, weights=weight) * (hit - (1 - hit) * cutoff / (1 - cutoff)),
    }


def benefit(follow_up, risks):
    return survival_risks.net_benefit(follow_up, risks, 0.4)


@pytest.mark.parametrize("seed", range(3))
def test_weights_ties_and_competing_events_follow_the_definitions(seed):
    time, status, risks = simulated(seed=seed)
    weight = np.random.default_rng(seed).uniform(0.2, 3, len(time))
    follow_up = followed(time, status, 6, weight)
    for statistic, expected in slow(time, status, risks, weight, 6).items():
        assert statistic(follow_up, risks).value == pytest.approx(expected, abs=1e-5), statistic.__name__
    shift = survival_risks.intercept(follow_up, risks).value
    mean = np.average(special.expit(special.logit(risks) + shift), weights=weight)
    assert mean == pytest.approx(cumulative_incidence(time, status, 6, weight))


def test_each_resample_is_close_to_starting_again_on_its_patients():
    time, status, risks = simulated(600)
    patients = np.arange(600) // 2
    follow_up = followed(time, status, 6, replicates=12, patients=patients)
    drawn = list(follow_up.bootstrap.panels())[1][patients].T.astype(float)
    again = [slow(time, status, risks, weight, 6) for weight in drawn]
    exact = (survival_risks.brier, survival_risks.observed_to_expected, benefit)
    for statistic in again[0]:
        expected = np.array([values[statistic] for values in again])
        error = statistic(follow_up, risks).replicates - expected
        assert np.sqrt(np.mean(error**2)) < (1e-3 if statistic in exact else 0.2) * expected.std()


def test_a_level_has_its_own_censoring_weights():
    time, status, risks = simulated()
    rows = np.flatnonzero((status > 0) | (np.arange(len(time)) % 3 == 0))
    level, alone = followed(time, status, 6).take(rows), followed(time[rows], status[rows], 6)
    assert survival_risks.brier(level, risks[rows]).value == survival_risks.brier(alone, risks[rows]).value


def test_curves_that_are_too_large_to_keep_give_the_same_sums(monkeypatch):
    time, status, risks = simulated()
    kept = concordance.uno(followed(time, status, 6, replicates=40), risks)
    monkeypatch.setattr(survival, "_MOST_KEPT", 0)
    assert (
        concordance.uno(followed(time, status, 6, replicates=40), risks).replicates == kept.replicates
    ).all()


def test_the_calibration_error_takes_each_bin_from_its_own_curve():
    time, event, _ = published("GBSG2")
    risks = np.random.default_rng(0).uniform(0.2, 0.6, len(time))
    gaps = [
        len(rows)
        * abs(
            1 - lifelines.KaplanMeierFitter().fit(time[rows], event[rows]).predict(1500) - risks[rows].mean()
        )
        for rows in np.array_split(np.argsort(risks), 10)
    ]
    found = survival_risks.calibration_error(followed(time, event, 1500, replicates=200), risks)
    assert found.value == pytest.approx(sum(gaps) / len(time))
    assert found.low < found.value < found.high


def test_no_comparable_pair_is_undefined():
    assert np.isnan(concordance.harrell(followed([1, 2, 3], [0, 0, 1]), np.array([0.1, 0.2, 0.3])).value)
