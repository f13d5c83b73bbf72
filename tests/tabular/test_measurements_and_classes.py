"""Regression and multi-class outcomes, sampling weights, and scores that only rank."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn import metrics as reference

import clingate
from benchmarks import outcome_coverage, verdicts
from benchmarks import outcome_systems as systems
from benchmarks.outcome_systems import CLASSES
from clingate.engine.in_process import check_rules
from clingate.measure.predictions import Predictions
from clingate.measure.sample import estimate
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.outcomes.binary_metrics import OBSERVED_TO_EXPECTED
from clingate.tabular.outcomes.class_metrics import Classes
from clingate.tabular.outcomes.kinds import kind_of
from clingate.tabular.outcomes.regression import Measurements
from clingate.tabular.outcomes.settings import OutcomeSettings


def seeded():
    return np.random.default_rng(0)


def check(table, **keywords):
    return clingate.check_predictions(
        table, **({"label": "died", "score": "risk"} | systems.options_for(table) | keywords)
    )


def values(kind, sample, names):
    return {m.name: estimate(m, sample).value for m in kind.metrics(()) if m.name in names}


def whole(card):
    return {cell.metric: cell for cell in card.cells if cell.slice is None}


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weight(request):
    return seeded().lognormal(-3, 1, 900) if request.param else None


def rows_of(labels, weight):
    return pd.DataFrame({"label": labels} | ({} if weight is None else {"weight": weight}))


def test_metrics_of_measurements_equal_scikit_learns(weight):
    table = systems.stays(seeded(), 900)
    y, x, by = table["days"], table["expected"] * 0.8, {"sample_weight": weight}
    error, spread = np.average(x - y, weights=weight), np.sqrt(np.cov(y, aweights=weight, ddof=0))
    expected = {
        "r2": reference.r2_score(y, x, **by),
        "mae": reference.mean_absolute_error(y, x, **by),
        "rmse": reference.root_mean_squared_error(y, x, **by),
        "calibration_slope": linear_model.LinearRegression().fit(x.to_frame(), y, **by).coef_[0],
        "mean_error": error,
        "standardised_mean_error": error / spread,
    }
    sample = Measurements.of_rows(rows_of(y, weight), [x], replicates=20)
    assert values(kind_of(OutcomeSettings("regression")), sample, expected) == pytest.approx(expected)


def test_metrics_of_classes_equal_scikit_learns(weight):
    table, by = systems.destinations(seeded(), 900), {"sample_weight": weight}
    y, probabilities = pd.Index(CLASSES).get_indexer(table["went"]), table[list(CLASSES)].to_numpy()
    expected = {
        "macro_auroc": reference.roc_auc_score(y, probabilities, multi_class="ovr", **by),
        "accuracy": reference.accuracy_score(y, probabilities.argmax(axis=1), **by),
        "macro_f1": reference.f1_score(y, probabilities.argmax(axis=1), average="macro", **by),
        "log_loss": reference.log_loss(y, probabilities, **by),
        "brier_skill": reference.r2_score(np.eye(3)[y], probabilities, multioutput="variance_weighted", **by),
    }
    sample = Classes.of_rows(rows_of(y, weight), [probabilities], replicates=20, names=CLASSES)
    assert values(kind_of(OutcomeSettings("multiclass", classes=CLASSES)), sample, expected) == pytest.approx(
        expected
    )


def test_weighted_metrics_of_risks_equal_scikit_learns():
    table = systems.case_control(seeded(), 8000, spread=1)
    y, risks, by = table["died"], table["risk"], {"sample_weight": table["weight"] / 1000}
    logit = np.log(risks / (1 - risks)).to_frame()
    fitted = linear_model.LogisticRegression(C=1e12, tol=1e-10).fit(logit, y, **by)
    expected = {
        "auroc": reference.roc_auc_score(y, risks, **by),
        "auprc": reference.average_precision_score(y, risks, **by),
        "f1": reference.f1_score(y, risks >= 0.05, **by),
        "sensitivity": reference.recall_score(y, risks >= 0.05, **by),
        "ppv": reference.precision_score(y, risks >= 0.05, **by),
        "brier": reference.brier_score_loss(y, risks, **by),
        "calibration_slope": fitted.coef_[0, 0],
        "observed_to_expected": (y @ table["weight"]) / (risks @ table["weight"]),
    }
    sample = Predictions.of(y, risks, cutoff=0.05, replicates=20, weights=by["sample_weight"])
    assert values(Binary(), sample, expected) == pytest.approx(expected, rel=1e-4)


def test_exact_weighted_intervals_cover_in_a_case_control_sample():
    generator = seeded()
    results = [estimate(OBSERVED_TO_EXPECTED, outcome_coverage.case_control(generator)) for _ in range(200)]
    assert np.mean([result.low <= 1 <= result.high for result in results]) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "patients", "blocked_by"),
    [
        (systems.SOUND[0][2], 4000, None),
        (systems.SOUND[2][2], 4000, None),
        (systems.SOUND[4][2], 20_000, None),
        *zip(
            [make for _, _, make in systems.FAULTY],
            [4000] * 9 + [20_000],
            [
                *("r2", "standardised_mean_error", "calibration_slope", "standardised_mean_error-by-race"),
                *("r2-by-site", "macro_auroc", "ece", "observed_to_expected-by-outcome"),
                *("observed_to_expected-by-site", "observed_to_expected"),
            ],
            strict=True,
        ),
    ],
)
def test_the_shipped_gates_pass_sound_systems_and_stop_each_fault(make, patients, blocked_by):
    case = blocked_by and f"tabular_user.predictions-model-{blocked_by}"
    assert next(verdicts.blocking_cases(make(seeded(), patients), check_rules(None), case), None) == case


def test_a_regression_is_judged_alike_in_any_unit_and_speaks_of_no_events(tmp_path):
    table = systems.stays(seeded(), 600).assign(id=range(600))
    hours = table.assign(days=table["days"] * 24, expected=table["expected"] * 24)
    first, second = (
        check(
            part, groups=["sex"], id="id", baseline=part.assign(expected=part["expected"] * 0.5), out=tmp_path
        )
        for part in (table, hours)
    )
    gated = [[cell.value for cell in card.cells if cell.gate] for card in (first, second)]
    assert gated[0] == pytest.approx(gated[1])
    assert whole(first)["r2_change"].value > 0
    assert not any(cell.events for cell in first.cells)
    assert not [fact for fact in first.scenarios[0].data.facts if "event" in str(fact) or "Cut-off" in fact]
    assert "Calibration" in (tmp_path / "report.html").read_text()


def test_a_rare_class_cannot_be_counted_by_subtraction_and_accuracy_has_no_gate():
    table = systems.destinations(seeded(), 600)
    table = table.drop(table.index[table["went"] == "hospice"][7:])
    card = check(table, groups=["sex"])
    assert "some with 1 to 10 rows" in dict(card.scenarios[0].data.facts)["Evaluated"]
    of_classes = [cell for cell in card.cells if "outcome=" in (cell.slice or "")]
    assert len(of_classes) == 12
    assert {(cell.n, cell.events) for cell in of_classes} == {(None, None)}
    assert not [exhibit for exhibit in card.exhibits if exhibit.kind == "plot"]
    assert whole(card)["macro_auroc"].verdict == "not_estimable"
    assert whole(card)["accuracy"].verdict == "reported"


def test_a_mean_that_rests_on_a_few_patients_is_withheld():
    table = systems.stays(seeded(), 300).assign(days=[1, 2, 3, 4] + [0] * 296)
    card = check(table)
    assert {cell.value for cell in card.cells} == {None}
    assert card.blocked
    assert not [exhibit for exhibit in card.exhibits if exhibit.kind == "plot"]


@pytest.mark.parametrize(
    ("make", "change", "keywords", "message"),
    [
        (systems.stays, {}, {"cutoff": 0.5}, "`cutoff` does not fit a regression"),
        (systems.stays, {}, {"ranking": True}, "`ranking` does not fit a regression"),
        (systems.stays, {}, {"event": 1}, "`event` does not fit a regression"),
        (systems.stays, {"days": [0, 1] * 50}, {}, "fewer than three different values"),
        (systems.stays, {"AVAL": range(100), "CNSR": [0, 1] * 50}, {"label": "AVAL"}, "censored"),
        (systems.stays, {"w": range(100)}, {"weight": "w"}, "weight must be above 0"),
        (systems.stays, {"w": [1, None] * 50}, {"weight": "w"}, "weight must be above 0"),
        (systems.destinations, {}, {"score": "home"}, "each class's column"),
        (systems.destinations, {"went": "ward"}, {}, "none of the classes"),
        (systems.destinations, {"rehab": 0.5}, {}, "do not add up to 1"),
        (systems.destinations, {}, {"score": {"home": "home", "HOME": "rehab"}}, "different values"),
    ],
)
def test_bad_input_gets_one_clear_error(make, change, keywords, message):
    with pytest.raises(clingate.InputError, match=message):
        check(make(seeded(), 100).assign(**change), **keywords)


@pytest.mark.parametrize("cutoff", [None, 7])
def test_a_ranking_gets_what_needs_only_an_order_and_nothing_else_passes(patients, tmp_path, cutoff):
    table = patients(800)
    table["risk"] = (table["risk"] * 40).round() - 5
    with pytest.raises(clingate.InputError, match="ranking"):
        check(table)
    card = check(table, ranking=True, cutoff=cutoff, groups=["sex"])
    cells = whole(card)
    assert cells["auroc"].value == pytest.approx(reference.roc_auc_score(table["died"], table["risk"]))
    recall = (
        None if cutoff is None else pytest.approx(reference.recall_score(table["died"], table["risk"] >= 7))
    )
    assert cells["sensitivity"].value == recall
    for name in ("ece", "brier", "calibration_slope", "observed_to_expected", "net_benefit"):
        assert (cells[name].value, cells[name].unavailable) == (None, True)
        assert cells[name].verdict != "pass"
    assert any("calibration was not tested" in note for note in card.scenarios[0].data.warnings)
    assert not card.blocked
    (gates := tmp_path / "gates.yaml").write_text(
        "version: 2\ngates: [{metric: auroc, min: 0.6}, {metric: ece, max: 0.1}]"
    )
    assert check(table, ranking=True, thresholds=gates).blocked
