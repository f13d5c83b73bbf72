"""The shared code takes its metrics and its strata from the kind of outcome."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.tabular.cohort import held_out
from clingate.tabular.outcomes import binary_metrics

SCENARIO = """\
task: risk_prediction
data: {file: cohort.csv, label: died, id: mrn, site: hospital, exclude: [risk]}
groups: [sex]
perturbations: [noise]
systems:
  model: {fixture: logistic, C: 0.001, compare_to: plain}
  plain: {fixture: logistic, role: reference}
"""


def test_a_metric_that_is_added_to_the_binary_module_gets_every_breakdown(
    evaluate, patients, tmp_path, monkeypatch
):
    mean_risk = clingate.risk_metric(
        "mean_risk",
        lambda _labels, risks, weights: weights @ risks / weights.sum(),
        dimension="calibration",
        better="lower",
        meaning="The mean predicted risk.",
    )
    monkeypatch.setattr(binary_metrics, "MEAN_RISK", mean_risk, raising=False)
    patients(1500).to_csv(tmp_path / "cohort.csv", index=False)
    wrappers = {"utility_loss", "perturbation_drop", "site_gap", "group_gap"}
    card = evaluate(SCENARIO, clingate.classifier(LogisticRegression()), only={"mean_risk", *wrappers})
    cells = [cell for cell in card.cells if "mean_risk" in (cell.metric, cell.of) and cell.value is not None]
    assert {cell.metric for cell in cells} == {"mean_risk", *wrappers}
    assert {cell.slice for cell in cells if not cell.of} == {None, "north", "south", "sex=F", "sex=M"}


def test_a_split_keeps_its_share_within_any_number_of_strata(cohort):
    strata = np.repeat([0, 1, 2], [2000, 390, 10])
    in_test = held_out(cohort, strata, 0.3, seed=0)
    assert [in_test[strata == stratum].mean() for stratum in range(3)] == pytest.approx([0.3] * 3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"outcome": "binery"}, "`outcome` cannot be 'binery'. Did you mean 'binary'"),
        ({"horizon": 365}, "`horizon` does not fit a binary outcome"),
        ({"competing": 2}, "`competing` does not fit a binary outcome"),
        ({"outcome": "binary", "time": "age"}, "`time` does not fit a binary outcome"),
    ],
)
def test_a_setting_that_does_not_fit_the_kind_is_refused(patients, keywords, message):
    with pytest.raises(clingate.InputError, match=message):
        clingate.check_predictions(patients(50), label="died", score="risk", **keywords)


@pytest.mark.parametrize(("outcome", "verdict"), [("binary", "fail"), ("[survival, none]", "pass")])
def test_a_gate_covers_only_the_kinds_of_outcome_that_it_names(patients, tmp_path, outcome, verdict):
    gates = (
        f"[{{metric: auroc, min: 0.5}}, {{metric: auroc, outcome: {outcome}, min: 0.999, optional: true}}]"
    )
    (thresholds := tmp_path / "gates.yaml").write_text(f"version: 2\ngates: {gates}")
    card = clingate.check_predictions(patients(600), label="died", score="risk", thresholds=thresholds)
    assert [cell.verdict for cell in card.cells if cell.metric == "auroc"] == [verdict]
