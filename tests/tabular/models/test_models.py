import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import clingate
from clingate.core.errors import InputError, MissingExtraError
from clingate.tabular.cohort import Feature, held_out, limited
from clingate.tabular.datasets.support2 import SUPPORT2
from clingate.tabular.models.model import Encoder, Model
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.perturb import PERTURBATIONS, perturb, strongest_lab
from clingate.tabular.risk_run import by_id, predict


def predicted(system, cohort):
    return predict(Binary(), system.factory(cohort, **system.settings)(0), by_id(cohort))


def test_a_fitted_model_is_used_as_it_is_with_columns_matched_by_name(cohort):
    columns = ["pulse", "age"]
    model = LogisticRegression().fit(cohort.inputs[columns][:100], cohort.labels[:100])
    assert np.array_equal(
        predicted(clingate.classifier(model), cohort), model.predict_proba(cohort.inputs[columns])[:, 1]
    )


def test_a_scenario_reaches_a_pipelines_parameters_and_leaves_the_fixture_untouched(cohort):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    system = clingate.classifier(pipeline)
    assert predicted(system.configured({"logisticregression__C": 1e-8}), cohort).std() < 0.001
    assert predicted(system, cohort).std() > 0.1
    assert not hasattr(pipeline[-1], "coef_")
    with pytest.raises(InputError, match="logisticregression__C"):
        system.configured({"logisticregression__C": -1})


def test_a_function_is_stored_only_with_a_version():
    assert not clingate.classifier(np.tanh).stored
    assert clingate.classifier(np.tanh, version="2").stored
    assert not clingate.classifier(SimpleNamespace(predict_proba=np.tanh)).stored


def test_a_reordered_series_is_matched_by_row(cohort):
    system = clingate.classifier(lambda rows: (rows["age"] / 200).sort_values())
    assert np.array_equal(predicted(system, cohort), cohort.inputs["age"] / 200)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ([0.1, np.nan], "NaN"),
        ([0.1, 1.7], "outside 0 to 1"),
        ([0.1], "one risk for each row"),
        ([[0.1, 0.9]] * 2, "one risk"),
        (["a", "b"], "numbers"),
    ],
)
def test_bad_output_is_an_error_and_never_a_score(output, message):
    with pytest.raises(InputError, match=message):
        predict(Binary(), Model(lambda _: output), pd.DataFrame({"x": [1, 2]}))


def test_models_that_give_no_matchable_risk_are_refused(cohort):
    ages = cohort.inputs[["age"]]
    for model, message in (
        (LinearSVC(), "no predict_proba"),
        (LogisticRegression().fit(ages.to_numpy(), cohort.labels), "without column names"),
        (LogisticRegression().fit(ages, cohort.labels + 1), "not 0 and 1"),
    ):
        with pytest.raises(InputError, match=message):
            predicted(clingate.classifier(model), cohort)


def test_a_missing_extra_gives_the_install_command(cohort, monkeypatch):
    monkeypatch.setitem(sys.modules, "opacus", None)
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[opacus\]'"):
        predicted(clingate.network(epsilon=1), cohort)


def test_support2_has_its_published_counts_and_a_scale_that_ignores_the_rows():
    cohort = SUPPORT2.load()
    assert (len(cohort), cohort.labels.sum()) == (9105, 2463)
    assert cohort.groups["age_band"].value_counts().to_dict() == {
        "under 45": 1357,
        "45-64": 3235,
        "65-79": 3467,
        "80 and over": 1046,
    }
    assert cohort.groups["race"].isna().sum() == 42
    few = Encoder.of(cohort.take(np.arange(9105) < 5))
    assert few.learnt == ()
    assert np.array_equal(few(cohort.inputs), Encoder.of(cohort)(cohort.inputs))


def test_a_split_keeps_each_patient_on_one_side(cohort):
    repeated = replace(
        cohort, rows=cohort.rows.assign(patient=[str(row % 400) for row in range(len(cohort))])
    )
    in_test = held_out(repeated, repeated.labels, 0.4, seed=0)
    assert repeated.rows["patient"][in_test].nunique() == 160
    assert not set(repeated.rows["patient"][in_test]) & set(repeated.rows["patient"][~in_test])
    assert limited(repeated, 30, seed=0).rows["patient"].value_counts().tolist() == [3] * 10


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_a_perturbation_repeats_and_reports_what_it_changed(cohort, name):
    before = cohort.inputs.copy()
    altered = perturb(name, cohort, strongest_lab(cohort), seed=0)
    assert altered.inputs.equals(perturb(name, cohort, "creatinine", seed=0).inputs)
    assert cohort.inputs.equals(before)
    numbers = ["age", "creatinine", "pulse"]
    differs = ~np.isclose(altered.inputs[numbers], before[numbers])
    assert altered.changed == pytest.approx(differs.any(axis=1).mean(), abs=0.002)
    assert altered.changed > 0.2
    assert differs.any(axis=0).tolist() == [not name.startswith("lab"), True, not name.startswith("lab")]


def test_the_encoder_keeps_the_order_of_features_and_leaves_its_inputs_alone():
    features = (
        Feature("dose", "number", usual=(1, 100), log=True),
        Feature("sex", "category", levels=("F", "M")),
        Feature("excess", "number", usual=(-2, 2), log=True),
    )
    inputs = pd.DataFrame({"excess": [1.0, np.nan, 99], "sex": ["M", None, "F"], "dose": [100.0, 1, 0]})
    expected = np.array([[2, 0, 0, 1, 1, 0], [-2, 0, 0, 0, 0, 1], [-4, 0, 1, 0, 4, 0]])
    before = inputs.copy()
    assert Encoder(features, ())(inputs) == pytest.approx(expected)
    assert Encoder(features[1:2], ())(inputs) == pytest.approx(expected[:, 2:4])
    assert Encoder(features, ())(inputs.convert_dtypes()) == pytest.approx(expected)
    assert inputs.equals(before)
