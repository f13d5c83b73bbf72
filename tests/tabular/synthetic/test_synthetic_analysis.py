"""The user's analysis of real and synthetic rows, on ACTG 175, against lifelines and statsmodels."""

import datetime
import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clingate.core.errors import InputError
from clingate.core.gating import Subject, judge
from clingate.core.thresholds import Address
from clingate.engine.options import shipped_thresholds
from clingate.tabular.synthetic.analysis import compare
from clingate.tabular.synthetic.design import Design
from clingate.tabular.synthetic.fits import _cox_from, fit
from clingate.tabular.synthetic.formula import Analysis
from clingate.tabular.synthetic.schema import table_of

COX = "cox: days, cens ~ treat + age"


@pytest.fixture(scope="module")
def trial():
    rows = pd.read_csv(Path(importlib.util.find_spec("lifelines").origin).parent / "datasets/ACTG175.csv")
    names = np.array(["none", "zdv+ddi", "zdv+zal", "ddi"])
    return rows.iloc[:, 1:].assign(**{"study arm": names[rows["arms"]], "patient's weight": rows["wtkg"]})


def read(text, real, *others, patients=None):
    tables = [table_of(frame, "rows") for frame in (real, *others)]
    design = Design.of(Analysis.parse(text), tables[0], {})
    ids = [np.arange(len(table)) if patients is None else patients for table in tables]
    return design, *map(design.rows, tables, ids)


def compared(text, real, *synthetic, restricted=False):
    design, rows, *others = read(text, real, *synthetic)
    estimates, exhibits, _ = compare(design, rows, others, restricted=restricted)
    address = Address("user", "s", "m", "estimate_shift", slice=text, wrapper=True, task="synthetic_data")
    subject = Subject(address, "accuracy", restricted=restricted, screens=4)
    cell = judge(subject, estimates["estimate_shift"], shipped_thresholds()[0], datetime.date.today())
    return cell, estimates["interval_overlap"], exhibits


def test_cox_estimates_are_those_of_lifelines(trial):
    from lifelines import CoxPHFitter

    text = (
        "cox: Surv(days, cens == 1) ~ C(study arm, ref=none) * hemo + log(patient's weight) + strata(strat)"
    )
    design, rows = read(text, trial)
    formula = "C(arms, levels=[0, 3, 1, 2]) * hemo + np.log(wtkg)"
    theirs = (
        CoxPHFitter()
        .fit(
            trial,
            "days",
            "cens",
            strata="strat",
            formula=formula,
            fit_options={"precision": 1e-10, "r_precision": 1e-14},
        )
        .summary
    )
    ours, order = fit(design, rows), [0, 1, 2, 3, 5, 6, 7, 4]
    assert ours.estimates == pytest.approx(theirs["coef"].to_numpy()[order], abs=1e-5)
    assert ours.errors == pytest.approx(theirs["se(coef)"].to_numpy()[order], abs=1e-5)
    assert next(design.coefficients(rows))[1] == "study arm: ddi vs none"


def test_repeat_patients_get_robust_errors(trial):
    from lifelines import CoxPHFitter

    # lifelines' robust errors hold only without ties.
    rows = trial[:200].assign(days=trial["days"][:200] + np.arange(200) / 1000, patient=np.arange(200) // 3)
    theirs = CoxPHFitter().fit(
        rows[["days", "cens", "treat", "age", "patient"]], "days", "cens", cluster_col="patient"
    )
    ours = fit(*read(COX, rows, patients=rows["patient"].to_numpy()))
    assert ours.errors == pytest.approx(theirs.standard_errors_.to_numpy(), rel=1e-3)
    for text in ("logistic: cens ~ treat", "linear: cd420 ~ treat"):
        repeated = fit(*read(text, pd.concat([trial] * 4), patients=np.tile(trial.index, 4)))
        assert repeated.errors == pytest.approx(fit(*read(text, trial)).errors, rel=0.08)


def test_logistic_and_linear_estimates_are_those_of_statsmodels_formulas(trial):
    from statsmodels.formula.api import logit, ols

    for text, theirs in {
        "logistic: cens == 0 ~ C(arms) + cd496": logit("I(1 - cens) ~ C(arms) + cd496", trial).fit(
            disp=False
        ),
        'linear: cd420 ~ treat + "cd40" + treat:`cd40`': ols("cd420 ~ treat * cd40", trial).fit(),
    }.items():
        assert np.transpose(fit(*read(text, trial)).ends) == pytest.approx(theirs.conf_int().to_numpy()[1:])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("days ~ treat", "must start with"),
        ("cox: days ~ treat", "a comma and the event"),
        ("linear: age ~", "nothing in place of a name"),
        ("linear: age ~ open(x)", "no function 'open'"),
        ("linear: age ~ 'treat", "not closed"),
        ("linear: age ~ treat + strata(race)", "only in a Cox model"),
        ("linear: age ~ traet", "Did you mean 'treat'"),
        ("linear: age ~ age", "also among its terms"),
        ("linear: study arm ~ age", "must hold numbers"),
        ("linear: age ~ study arm:cd40", "main effects"),
        ("linear: age ~ C(arms, ref=7)", "one reference level"),
        ("linear: age ~ C(cd40)", "2 to 50 levels"),
        ("logistic: arms ~ age", "which value of 'arms' is the event"),
        ("logistic: arms == 9 ~ age", "no real row has '9'"),
        ("cox: days, CNSR ~ age", "which value of 'CNSR' is the event"),
    ],
)
def test_a_mistaken_analysis_is_refused(trial, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, trial.assign(CNSR=1 - trial["cens"]))


def test_a_reversed_or_erased_effect_fails_and_a_resample_does_not(trial):
    honest = trial.sample(frac=1, replace=True, random_state=0)
    cell, overlap, exhibits = compared(COX, trial, honest)
    assert (cell.verdict, overlap.value > 0.5) == ("no_harm_found", True)
    assert "hazard ratio for treat is 0.53 (0.45 to 0.64) in the real rows" in cell.note
    assert "conclusion is the same" in cell.note
    assert [exhibit.name.split()[0] for exhibit in exhibits] == ["estimates", "forest", "survival"]
    cell, overlap, _ = compared(COX, trial, trial.assign(treat=1 - trial["treat"]))
    assert (cell.verdict, cell.value, overlap.value) == ("fail", pytest.approx(2), 0)
    cell, *_ = compared(COX, trial, trial.assign(treat=honest["treat"].to_numpy()))
    assert (cell.verdict, "conclusion is not the same" in cell.note) == ("fail", True)


def test_the_size_of_the_synthetic_table_hides_nothing_and_fails_nothing(trial):
    text, reversed_ = "logistic: cens ~ treat + age", trial.assign(treat=1 - trial["treat"])
    for rows in (60, 150, 400, 1000):
        assert all(
            compared(text, trial, reversed_.sample(rows, random_state=s))[0].blocking for s in range(3)
        )
    assert "too few to show a lost effect" in compared(text, trial, trial[::20])[0].reason
    fresh = trial.sample(frac=1, replace=True, random_state=1).sample(60_000, replace=True, random_state=0)
    assert compared(text, trial, fresh)[0].verdict == "no_harm_found"
    assert compared(text, trial, trial[::2], trial[1::2], trial[::3])[0].verdict == "no_harm_found"


@pytest.mark.parametrize("family", ["cox: days, cens", "logistic: cens"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda rows: rows[rows["arms"] != 2], "a level of 'study arm' is absent"),
        (
            lambda rows: rows.replace("ddi", "DDI ").replace("zdv+zal", "new"),
            "a level of 'study arm' is absent",
        ),
        (lambda rows: rows.assign(cens=rows["cens"] * (rows["arms"] != 1)), "separates the outcomes"),
        (lambda rows: rows.assign(cens=0), "does not vary"),
        (lambda rows: rows.assign(age=40), "a term is constant"),
        (lambda rows: rows.assign(age=np.nan), "too few patients"),
        (lambda rows: rows.assign(age=rows["age"] - 30), "no logarithm"),
    ],
)
def test_a_fit_that_cannot_be_trusted_blocks(trial, family, fault, cause):
    cell, overlap, _ = compared(f"{family} ~ study arm + log(age)", trial[:300], fault(trial[:300]))
    assert (cell.verdict, cell.blocking, overlap.value) == ("not_estimable", True, None)
    assert cause in cell.note


def test_curves_are_those_of_lifelines_and_coarse_for_restricted_data(trial):
    from lifelines import KaplanMeierFitter

    control = trial[trial["treat"] == 0]
    reference = KaplanMeierFitter().fit(control["days"], control["cens"])
    for restricted, tolerance in ((False, 1e-4), (True, 0.0051)):
        curve = compared(COX, trial, trial, restricted=restricted)[2][-1].series[0]
        assert curve.y == pytest.approx(reference.predict(list(curve.x)).to_numpy(), abs=tolerance)
    for _, rows in trial.groupby(["treat", "cens"]):
        between = pd.cut(rows["days"], [*curve.x, np.inf]).value_counts()
        assert not between.between(1, 10).any()


def test_a_level_with_few_patients_is_gated_and_never_shown(trial):
    rows = trial.assign(ward=np.where(trial.index < 20, "Ebola unit", "general"))
    cell, overlap, exhibits = compared("cox: days, cens ~ ward + treat", rows, rows, restricted=True)
    assert (cell.verdict, cell.withheld, overlap.withheld) == ("no_harm_found", True, True)
    assert "Ebola" not in "".join(part.model_dump_json() for part in (cell, *exhibits))
    assert [row[0] for row in exhibits[0].rows] == ["treat"]


def test_the_errors_of_a_term_with_outliers_are_jackknifed_and_near_its_true_spread():
    def fitted(seed, text="logistic: died ~ lab"):
        draw = np.random.default_rng(seed)
        lab = draw.lognormal(0, 1, 1500)
        table = pd.DataFrame({"lab": lab, "died": draw.random(1500) < np.minimum(lab, 3) / 6})
        return fit(*read(text, table.astype({"died": int})))

    fits = [fitted(seed) for seed in range(60)]
    true = np.std([one.estimates[0] for one in fits])
    assert np.mean([one.errors[0] for one in fits]) < 0.75 * true
    assert np.mean([one.spread[0] for one in fits]) == pytest.approx(true, rel=0.2)
    assert (plain := fitted(0, "logistic: died ~ log(lab)")).spread == plain.errors


def test_a_quick_refit_of_a_cox_model_is_statsmodels_fit_where_no_times_tie(trial):
    untied = trial[:600].assign(days=trial["days"][:600] + np.arange(600) / 1000)
    design, rows = read(COX, untied)
    matrix = np.column_stack([column for _, _, column in design.coefficients(rows)])
    assert _cox_from(np.zeros(2), matrix, rows) == pytest.approx(fit(design, rows).estimates, rel=1e-5)


def test_outliers_do_not_excuse_an_erased_effect():
    draw = np.random.default_rng(0)
    for _ in range(10):
        lab = draw.lognormal(0, 1.5, 1500)
        table = pd.DataFrame({"lab": lab, "y": np.minimum(lab, 9) + draw.normal(size=1500)})
        assert compared("linear: y ~ lab", table, table.assign(lab=draw.permutation(lab)))[0].blocking
