"""The shipped policy in each tabular task: perturbations, privacy claims, and screens of groups and sites."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.core.errors import InputError
from clingate.core.scenario import System
from clingate.core.scorecard import Guarantee
from clingate.core.vocabulary import POOLED
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.engine.options import shipped_thresholds
from clingate.store.runs import Store
from clingate.tabular.models.model import Model
from clingate.tabular.synthetic import run as synthetic_run

TABLE = {
    "file": "cohort.csv",
    "label": "died",
    "patient": "mrn",
    "site": "hospital",
    "features": ["age", "creatinine", "pulse", "sex"],
}
LOGISTIC = clingate.classifier(LogisticRegression())
COPIER = clingate.synthesizer(lambda rows, _count, _seed: rows)
TRAINED = ["risk_prediction", "cross_site", "federated_learning"]
SCREENED = {"auroc", "observed_to_expected", "calibration_intercept", "equalized_odds_gap"}


@pytest.fixture
def run(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)

    def evaluated(table, only, task="risk_prediction", system=None, *, data=(), entry=(), kept=None, **keys):
        table.to_csv(tmp_path / "cohort.csv", index=False)
        data = TABLE | dict(data)
        scenario = {
            "task": task,
            "data": {"train": data, "leave_out_sites": True} if task == "cross_site" else data,
            "systems": {"any_name": {"fixture": "model", **dict(entry)}},
            **keys,
        }
        system = system or (COPIER if task == "synthetic_data" else LOGISTIC)
        return evaluate(scenario, system, only=only, kept=kept)

    return evaluated


def cell(card, metric, slice=None, of=None):
    (match,) = (c for c in card.cells if (c.metric, c.slice) == (metric, slice) and of in (None, c.of))
    return match


@pytest.mark.slow
def test_only_a_declared_lab_is_perturbed_and_the_rest_stay_as_they_are(run, patients):
    bare, declared, named = (
        run(patients(1500), {"perturbation_drop"}, **keys)
        for keys in ({}, {"data": {"labs": ["creatinine"]}}, {"lab": "pulse"})
    )
    for name in ("lab_drift", "lab_not_ordered"):
        without, by_labs, by_lab = (
            cell(card, "perturbation_drop", name, "auroc") for card in (bare, declared, named)
        )
        assert (without.unavailable, without.blocking, "`labs`" in without.note) == (True, False, True)
        assert "Columns: creatinine." in by_labs.note
        assert "Columns: pulse." in by_lab.note
    for name in ("noise", "missing", "rounding"):
        first, second = (cell(card, "perturbation_drop", name, "auroc") for card in (bare, declared))
        assert first.value == second.value
        assert "Columns: age, creatinine, pulse." in first.note


def test_a_drift_that_keeps_the_ranking_shows_in_calibration(run, patients):
    table = patients()
    risk = special.expit(-1 + 4 * np.log(table["creatinine"]))
    table["died"] = (np.random.default_rng(5).random(len(table)) < risk).astype(int)
    rule = clingate.classifier(lambda rows: special.expit(-1 + 4 * np.log(rows["creatinine"])))
    card = run(table, {"perturbation_drop"}, system=rule, lab="creatinine", perturbations=["lab_drift"])
    ranking, error, odds = (
        cell(card, "perturbation_drop", "lab_drift", of) for of in ("auroc", "ece", "calibration_intercept")
    )
    assert (ranking.value, ranking.verdict) == (pytest.approx(0), "pass")
    assert (odds.value, odds.verdict) == (pytest.approx(4 * np.log(1.2), abs=1e-3), "reported")
    assert (error.low > 0, error.verdict) == (True, "reported")


def claiming(epsilon=None, *, keeps=True, trained=True):
    """Make a system with a setting `epsilon`, and a guarantee of it if it `keeps` its word."""

    def factory(train, epsilon):
        terms = {
            "epsilon": epsilon,
            "claimed": epsilon,
            "delta": 1e-5,
            "accountant": "PRV",
            "unit": "patient",
        }
        guarantee = Guarantee(**terms) if keeps and epsilon else None
        model = Model(lambda rows: rows["age"].fillna(65) / 150, trained=trained, guarantee=guarantee)
        return lambda _seed: model

    return System(factory, {"epsilon": epsilon})


@pytest.mark.parametrize("task", TRAINED)
def test_a_guarantee_that_was_asked_for_or_once_had_cannot_be_lost(run, patients, tmp_path, task):
    table, only = patients(800), {"epsilon_spent"}
    for keeps in (False, True):
        card = run(table, only, task, claiming(keeps=keeps), entry={"epsilon": 3})
        assert (card.blocked, cell(card, "epsilon_spent").verdict) == (not keeps, "pass" if keeps else "fail")
    save_baseline(tmp_path / "old.zip", card, shipped_thresholds()[0], Store(tmp_path / "store"))
    kept = read_baseline("old.zip", tmp_path / "old.zip")
    lost = run(table, only, task, LOGISTIC, kept=kept)
    assert [ruling.decision for ruling in lost.decisions] == ["blocked"]
    assert "the baseline had an epsilon of 3" in cell(lost, "epsilon_spent").reason
    assert not run(table, only, task, claiming(3), kept=kept).blocked
    assert not cell(run(table, only, task, LOGISTIC), "epsilon_spent").blocking


@pytest.mark.parametrize(
    ("system", "rows", "canaries", "verdict", "words"),
    [
        (claiming(1), 2000, 1000, "pass", "proves nothing"),
        (claiming(8), 2000, 1000, "not_estimable", "cannot test the claim of 8"),
        (claiming(4), 200, 1000, "not_estimable", "one for each training patient"),
        (claiming(1, trained=False), 200, 1000, "not_estimable", "cannot train this system again"),
        (claiming(trained=False), 200, 1000, "reported", "cannot train this system again"),
        (claiming(8), 200, 0, "reported", "Add `canaries"),
    ],
)
def test_an_audit_that_cannot_test_the_claim_blocks(run, patients, system, rows, canaries, verdict, words):
    (audit,) = run(patients(rows), {"epsilon_lower_bound"}, system=system, canaries=canaries).cells
    assert (audit.verdict, audit.blocking, words in audit.note) == (verdict, verdict == "not_estimable", True)


def test_a_control_beyond_the_audits_reach_is_missed(evaluate, patients, tmp_path):
    patients(1000).to_csv(tmp_path / "cohort.csv", index=False)
    control = {"fixture": "m", "epsilon": 8, "role": "control", "caught_by": "epsilon_lower_bound"}
    systems = {"model": {"fixture": "m", "epsilon": 1}, "planted": control}
    scenario = {"task": "risk_prediction", "data": TABLE, "canaries": 500, "systems": systems}
    model, planted = evaluate(scenario, claiming(), only={"epsilon_lower_bound"}).cells
    assert (planted.control, planted.blocking) == ("missed", True)
    assert (model.verdict, model.blocking) == ("not_estimable", True)


def with_small_sites(table, *, faulty):
    """Put the first 1,200 patients at sites of 60, where if `faulty` the inputs say nothing."""
    table.loc[:1199, "hospital"] = [f"clinic {row // 60}" for row in range(1200)]
    if faulty:
        table.loc[:1199, "died"] = np.random.default_rng(3).permutation(table["died"][:1200])
    return table


@pytest.mark.parametrize("task", TRAINED)
def test_the_whole_cohorts_calibration_must_be_shown(run, patients, task):
    names = {"ece", "calibration_slope", "calibration_intercept", "observed_to_expected"}
    timid = clingate.classifier(LogisticRegression(C=0.005))
    for system, verdicts in ((LOGISTIC, {"pass"}), (timid, {"fail"})):
        card = run(patients(8000), names, task, system)
        assert {c.metric for c in card.cells if c.slice is None and c.policy} == names
        assert {cell(card, "calibration_slope").verdict} == verdicts


@pytest.mark.parametrize("task", TRAINED)
@pytest.mark.parametrize("faulty", [False, True])
def test_every_group_and_site_is_screened_and_small_sites_are_pooled(run, patients, task, faulty):
    groups = {} if task == "cross_site" else {"groups": ["sex"]}
    card = run(with_small_sites(patients(5000), faulty=faulty), SCREENED, task, **groups)
    screens = {(c.metric, c.slice) for c in card.cells if c.policy and c.policy.decide == "screen"}
    levels = ["north", "south", POOLED, *(["sex=F", "sex=M"] if groups else [])]
    by_level = {(metric, level) for metric in SCREENED - {"equalized_odds_gap"} for level in levels}
    assert screens == by_level | {("equalized_odds_gap", by) for by in ("site", *groups.get("groups", ()))}
    verdict = "fail" if faulty else "no_harm_found"
    assert {cell(card, "auroc", POOLED).verdict, cell(card, "equalized_odds_gap", "site").verdict} == {
        verdict
    }


def test_a_synthetic_table_is_screened_by_its_loss_in_every_group_and_site(run, patients):
    table = with_small_sites(patients(3000), faulty=True)
    card = run(table, {"utility_loss", "auroc"}, "synthetic_data", groups=["sex"])
    screened = {c.slice for c in card.cells if c.of == "auroc" and c.verdict == "no_harm_found"}
    assert screened == {"north", "south", POOLED, "sex=F", "sex=M"}
    assert not any(c.policy for c in card.cells if c.metric == "auroc")


def test_gaps_between_sites_say_what_share_they_leave_out(run, patients):
    table = with_small_sites(patients(4000), faulty=False)
    card = run(table, {"site_gap", "out_of_range_share", "auroc"}, "cross_site")
    assert [cell(card, name, "north").uncovered for name in ("site_gap", "out_of_range_share")] == [0.3, 0.3]
    assert (cell(card, "auroc", POOLED).n, cell(card, "auroc", POOLED).uncovered or 0) == (None, 0)

    table = patients(1000)
    table.loc[:2, "hospital"] = "east"
    assert (
        "up to 1% of the patients"
        in run(table, {"auroc"}, "federated_learning").scenarios[0].data.warnings[0]
    )


@pytest.mark.parametrize("task", TRAINED)
def test_a_risk_factor_is_named_as_its_column_is(run, patients, task):
    keys = {"risk_factors": ["Hospital"]}
    if task != "cross_site":
        keys = {"groups": ["sex"], "risk_factors": ["SEX", "Hospital"]}
    card = run(patients(1500), {"equalized_odds_gap"}, task, **keys)
    assert [("risk factor" in c.note, c.policy) for c in card.cells] == [(True, None)] * len(
        keys["risk_factors"]
    )
    with pytest.raises(InputError, match="'ward' is not a group column"):
        run(patients(300), set(), task, risk_factors=["ward"])


def test_checks_take_risk_factors(patients, monkeypatch, tmp_path):
    monkeypatch.setattr(synthetic_run, "is_installed", lambda _library: False)
    tables = [patients(600, seed).drop(columns=["mrn", "risk"]) for seed in range(3)]
    named = {"label": "died", "groups": ["sex", "hospital"], "risk_factors": ["Sex"]}
    own = tmp_path / "thresholds.yaml"
    own.write_text("{version: 2, gates: [{metric: equalized_odds_gap, max: 0.1, decide: screen}]}")
    synthetic = clingate.check_synthetic(*tables, **named, thresholds=own)
    predictions = clingate.check_predictions(patients(600), score="risk", **named)
    for card in (synthetic, predictions):
        gated = [cell(card, "equalized_odds_gap", by).policy is not None for by in ("sex", "hospital")]
        assert gated == [False, True]
    with pytest.raises(InputError, match="That column is not given as"):
        clingate.check_synthetic(*tables, label="died", risk_factors=["sex"])


@pytest.mark.parametrize(("rare", "shown"), [(0, True), (4, False)])
def test_the_table_of_rates_has_the_pool_unless_it_holds_a_small_count(patients, rare, shown):
    table = patients(2000).assign(race=["a", "b"] * 1000)
    cells = table.groupby([table["died"], table["risk"] > 0.4]).cumcount()
    pool = cells < np.where((table["died"] == 1) & (table["risk"] <= 0.4), rare or 20, 20)
    table.loc[pool, "race"] = pd.Series(["c", "d"] * 1000)
    card = clingate.check_predictions(table, label="died", score="risk", groups=["race"], cutoff=0.4)
    (rates,) = (exhibit for exhibit in card.exhibits if exhibit.name == "rates by race")
    assert rates.caption.startswith("Pooled, with 100 patients or fewer: c, d.")
    pool_row = (POOLED, "80", "40", *["0.500"] * 3) if shown else (POOLED, "64", "24", *["withheld"] * 3)
    assert rates.rows[2] == pool_row
    assert sum("withheld" in row for row in rates.rows) == (0 if shown else 2)
