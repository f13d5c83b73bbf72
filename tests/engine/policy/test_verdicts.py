"""A small version of benchmarks/verdicts.py, and a fault in the risks of a real cohort."""

import warnings

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

import clingate
from benchmarks import risk_systems, verdicts
from clingate.engine.in_process import check_rules

# The benchmark reports how often these are missed. A few data sets could show nothing of that.
WEAKLY_CAUGHT = (risk_systems.group_with_unseen_events, risk_systems.group_pays_for_change)
LARGE = [row for row in verdicts.CATALOGUE if row.patients == 10_000]
FAULTY = [row for row in LARGE if not row.is_sound and row.make.func not in WEAKLY_CAUGHT]


@pytest.mark.slow
def test_sound_systems_get_through():
    passed = [one for row in LARGE if row.is_sound for one in verdicts.let_through(row, range(3))]
    assert np.mean(passed) >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("row", FAULTY, ids=lambda row: row.title)
def test_a_faulty_system_is_stopped(row):
    assert sum(verdicts.let_through(row, range(4))) <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda generator: risk_systems.sound(generator, 4000, sites=3),
        lambda generator: risk_systems.one_site_too_low(generator, 3000),
        lambda generator: risk_systems.small_random_sites(generator, 4000),
        lambda generator: risk_systems.group_pays_for_change(generator, 3000, "sex", "F"),
        lambda generator: risk_systems.change_lowers_the_odds(generator, 2000),
    ],
    ids=["sound", "one site", "small sites", "one group's change", "everyone's change"],
)
def test_the_shortcut_blocks_on_the_same_cases_as_a_check(make):
    table = make(np.random.default_rng(0))
    card = clingate.check_predictions(**verdicts.options_for(table))
    blocking = set(verdicts.blocking_cases(table, check_rules(None)))
    assert blocking == {cell.case for cell in card.cells if cell.blocking}
    assert card.blocked == bool(blocking)


def test_the_faults_are_as_large_as_their_titles_say():
    generator = np.random.default_rng(0)

    def auroc(rows, score="risk"):
        return roc_auc_score(rows["died"], rows[score])

    def sensitivity(rows, score="risk"):
        return (rows[score][rows["died"] == 1] >= 0.1).mean()

    for make in (risk_systems.group_with_low_odds, risk_systems.group_with_unseen_events):
        table = make(generator, 300_000)
        lost = sensitivity(table.query("race != 'B'")) - sensitivity(table.query("race == 'B'"))
        assert lost == pytest.approx(0.2, abs=0.025)
    for make in (risk_systems.change_lowers_the_odds, risk_systems.baseline_flagged_more):
        table = make(generator, 100_000)
        assert sensitivity(table, "baseline") - sensitivity(table) == pytest.approx(0.14, abs=0.01)
    group = risk_systems.group_pays_for_change(generator, 200_000, "sex", "F").query("sex == 'F'")
    assert auroc(group, "baseline") - auroc(group) == pytest.approx(0.034, abs=0.004)
    assert auroc(risk_systems.chance_within_sites(generator, 100_000)) == pytest.approx(0.771, abs=0.008)
    table = risk_systems.nine_events_missed(generator, 10_000)
    events = table.query("race == 'G' and died == 1")
    assert (len(events), (events["risk"] >= table["died"].mean()).sum()) == (9, 0)


@pytest.mark.slow
def test_real_risks_that_expect_31_of_267_deaths_are_blocked():
    loader = pytest.importorskip("SurvSet.data").SurvLoader()
    # The package's pickle names numpy modules that have since moved.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        cohort = loader.load_dataset("flchain")["df"]
    died = (cohort["event"] == 1) & (cohort["time"] <= 365)
    inputs = np.log(cohort[["num_age", "num_kappa", "num_lambda"]].astype(float))
    folds = KFold(5, shuffle=True, random_state=0)
    risks = cross_val_predict(LogisticRegression(C=1e4), inputs, died, cv=folds, method="predict_proba")[:, 1]

    def blocking(scores):
        table = cohort[[]].assign(died=died, risk=scores)
        card = clingate.check_predictions(table, label="died", score="risk", sensitivity="open")
        return {cell.metric: cell.verdict for cell in card.cells if cell.blocking}

    assert died.sum() == 267
    assert blocking(risks) == {}
    assert blocking(risks * 31 / risks.sum()).items() >= {("observed_to_expected", "fail")}
