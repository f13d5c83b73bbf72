import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, WeibullAFTFitter
from outcome_cohorts import CLASSES, HORIZON, class_probabilities, cohort_of, invented, severity, true_risk
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge
from sksurv.preprocessing import OneHotEncoder
from sksurv.svm import FastSurvivalSVM
from sksurv.util import Surv

import clingate
from clingate.core.errors import InputError
from clingate.tabular.risk_run import by_id, predict

TABLE = invented(400)
NUMBERS = TABLE[["creatinine", "age"]]
SURVIVAL = Surv.from_arrays(TABLE["ended"] == 1, TABLE["years"])


@pytest.fixture
def model_of(tmp_path):
    def make(model, outcome, *, encode=True, **settings):
        cohort = cohort_of(TABLE, tmp_path, outcome, **settings)
        system = clingate.classifier(model, encode=encode)
        return cohort, system.factory(cohort, **system.settings)(0)

    return make


@pytest.fixture
def predicted(model_of):
    def run(*arguments, **settings):
        cohort, model = model_of(*arguments, **settings)
        return predict(cohort.kind, model, by_id(cohort))

    return run


def test_a_regressor_is_trained_or_used_as_it_is(predicted):
    fitted = LinearRegression().fit(NUMBERS, TABLE["stay"])
    assert np.array_equal(predicted(fitted, "regression"), fitted.predict(NUMBERS))
    assert np.abs(predicted(LinearRegression(), "regression") - 200 - 30 * severity(TABLE)).mean() < 3


def test_classes_are_matched_by_name(predicted):
    fitted = LogisticRegression(max_iter=500).fit(NUMBERS, TABLE["discharge"])
    expected = pd.DataFrame(fitted.predict_proba(NUMBERS), columns=fitted.classes_)[CLASSES]
    assert np.allclose(predicted(fitted, "multiclass"), expected)
    assert np.abs(predicted(LogisticRegression(), "multiclass") - expected).mean(axis=None) < 0.03

    def reordered(rows):
        return class_probabilities(rows).sort_index(axis=1).iloc[::-1]

    assert np.allclose(predicted(reordered, "multiclass"), class_probabilities(TABLE))
    weighted = LogisticRegression(class_weight={"died": 1, "home": 1, "rehab": 100})
    assert predicted(weighted, "multiclass")[:, CLASSES.index("rehab")].mean() > 0.9


def test_a_class_that_training_lacks_gets_no_probability(tmp_path):
    cohort, system = cohort_of(TABLE, tmp_path, "multiclass"), clingate.classifier(LogisticRegression())
    model = system.factory(cohort.take(cohort.labels != 1), **system.settings)(0)
    assert model.predict(cohort.inputs).any(axis=0).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("model", "encode"),
    [
        (CoxPHSurvivalAnalysis(), True),
        (make_pipeline(OneHotEncoder(), CoxPHSurvivalAnalysis()), False),
        (GridSearchCV(CoxPHSurvivalAnalysis(), {"alpha": [0.1]}, cv=2), True),
        (CoxPHFitter(), True),
        (CoxPHFitter(strata="sex"), False),
        (WeibullAFTFitter(), False),
    ],
)
def test_an_unfitted_survival_model_is_trained(predicted, model, encode):
    risks = predicted(model, "survival", encode=encode, horizons=(HORIZON, 2))
    assert np.abs(risks - np.c_[true_risk(TABLE, 2), true_risk(TABLE)]).mean() < 0.06
    assert not hasattr(model, "durations")


def test_a_fitted_survival_model_gives_its_own_risks(predicted):
    ours = CoxPHSurvivalAnalysis().fit(NUMBERS, SURVIVAL)
    expected = [1 - curve(HORIZON) for curve in ours.predict_survival_function(NUMBERS)]
    assert np.allclose(predicted(ours, "survival"), expected)
    stratified = CoxPHFitter().fit(TABLE, "years", "ended", formula="age + I(creatinine**2)", strata="sex")
    expected = 1 - stratified.predict_survival_function(TABLE, times=[HORIZON]).iloc[0].sort_index()
    assert np.allclose(predicted(stratified, "survival"), expected)


def test_a_cox_model_that_ignores_competing_events_is_scored_with_a_note(model_of):
    relapses = NUMBERS.assign(years=TABLE["years"], relapsed=TABLE["cause"] == "relapse")
    for fitter in (CoxPHFitter().fit(relapses, "years", "relapsed"), CoxPHFitter()):
        cohort, model = model_of(fitter, "competing")
        assert model.predict(cohort.inputs).mean() > true_risk(TABLE, competing=True).mean()
        assert "competing events as censoring" in model.notes[0]


@pytest.mark.parametrize("model", [FastSurvivalSVM(max_iter=100), CoxnetSurvivalAnalysis(), IPCRidge()])
def test_a_model_with_only_a_score_is_a_ranking(predicted, model):
    with pytest.raises(InputError, match="Set `ranking: true`"):
        predicted(model, "survival")
    assert np.corrcoef(predicted(model, "survival", ranking=True), severity(TABLE))[0, 1] > 0.5


def test_a_binary_classifier_with_only_a_score_is_a_ranking(predicted):
    assert roc_auc_score(TABLE["died"], predicted(LinearSVC(), "binary", ranking=True)) > 0.7


@pytest.mark.parametrize(
    ("model", "outcome", "settings", "message"),
    [
        (LogisticRegression(), "survival", {}, "no survival model"),
        (LogisticRegression(), "regression", {}, "is a classifier"),
        (LinearRegression(), "multiclass", {}, "no predict_proba"),
        (make_pipeline(FastSurvivalSVM()), "regression", {}, "predicts time to an event"),
        (CoxPHFitter(), "binary", {}, "predicts time to an event"),
        (CoxPHFitter(), "survival", {"horizons": (2 * TABLE["years"].max(),)}, "same unit of time"),
        (CoxPHSurvivalAnalysis(), "survival", {"horizons": (2 * TABLE["years"].max(),)}, "same unit of time"),
        (CoxPHFitter().fit(TABLE[["stay", "years"]], "years"), "survival", {}, "cohort lacks: stay"),
        (LogisticRegression().fit(NUMBERS / 100, np.arange(400) % 3), "multiclass", {}, "classes are not"),
        (lambda rows: class_probabilities(rows).to_numpy(), "multiclass", {}, "columns have no names"),
    ],
)
def test_a_model_that_does_not_fit_the_outcome_is_refused(predicted, model, outcome, settings, message):
    with pytest.raises(InputError, match=message):
        predicted(model, outcome, **settings)


def test_neither_survival_library_is_imported():
    code = (
        "import sys, clingate; clingate.classifier(abs); assert not {'lifelines', 'sksurv'} & {*sys.modules}"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
