"""One definition of a metric gets every wrapper, and older thresholds keep their meaning."""

import sys
import types

import numpy as np
import pandas as pd
import pytest
from recipe_suites import evaluate_suite, stated_suite
from scipy import special

import clingate
from clingate.store.runs import Store

SCENARIO = {
    "task": "risk_prediction",
    "data": {
        "file": "cohort.csv",
        "label": "died",
        "id": "mrn",
        "site": "hospital",
        "features": ["age", "creatinine", "pulse", "sex"],
        "labs": ["creatinine"],
        "sensitivity": "open",
    },
    "test_fraction": 1,
    "groups": ["sex"],
    "perturbations": ["noise"],
    "systems": {"model": {"fixture": "model"}},
}
OE_RATIO = clingate.risk_metric(
    "oe_ratio",
    lambda labels, risks, weights: (weights @ labels) / (weights @ risks),
    label="observed over expected",
    dimension="calibration",
    better="neither",
    meaning="Observed events over expected ones.",
)


def risks(rows, women=1.0):
    logit = (
        -1 + (rows["age"] - 65) / 12 + 1.2 * np.log(rows["creatinine"].clip(0.1)) + (rows["pulse"] - 90) / 25
    )
    return special.expit(logit) * np.where(rows["sex"] == "F", women, 1)


@pytest.fixture
def cohort(patients, tmp_path):
    table = patients(3000)
    table.drop(columns="risk").to_csv(tmp_path / "cohort.csv", index=False)
    return table


@pytest.fixture
def gate(cohort, tmp_path, monkeypatch):
    def evaluate(*gates, women=1.0, sensitivity="open", metric=OE_RATIO):
        monkeypatch.setitem(sys.modules, "own_metrics", types.SimpleNamespace(metric=metric, __spec__=None))
        scenario = SCENARIO | {"data": SCENARIO["data"] | {"sensitivity": sensitivity}}
        thresholds = {"gates": [{"metric": "auroc", "min": 0.6}, *gates]}
        suite = stated_suite({"own/risk": scenario}, thresholds, root=tmp_path, extensions=["own_metrics"])
        model = clingate.classifier(lambda rows: risks(rows, women))
        card = evaluate_suite(suite, model, Store(tmp_path / "store"))
        return card, {cell.name: cell for cell in card.cells}

    return evaluate


def test_a_users_metric_is_measured_by_group_by_site_and_under_perturbation(gate, cohort):
    _, cells = gate(women=0.5)
    predicted = cohort.assign(risk=risks(cohort, 0.5))

    def ratio(rows):
        return rows["died"].sum() / rows["risk"].sum()

    by_level = {name: ratio(rows) for key in ("sex", "hospital") for name, rows in predicted.groupby(key)}
    expected = {
        "oe_ratio": ratio(predicted),
        "oe_ratio [sex=F]": by_level["F"],
        "oe_ratio [sex=M]": by_level["M"],
        "oe_ratio [north]": by_level["north"],
        "group_gap of oe_ratio [sex]": by_level["F"] - by_level["M"],
        "site_gap of oe_ratio [south]": abs(by_level["north"] - by_level["south"]),
    }
    assert {name: cells[name].value for name in expected} == pytest.approx(expected)
    drop = cells["perturbation_drop of oe_ratio [noise]"]
    assert 0 <= drop.low <= drop.value <= drop.high < 0.1


@pytest.mark.parametrize(
    "rule",
    [
        {"metric": "oe_ratio", "slice": "sex=*", "min": 0.8, "max": 1.25},
        {"metric": "group_gap", "of": "oe_ratio", "max": 0.3},
        {"metric": "ece", "slice": "sex=*", "max": 0.08},
        {"metric": "sensitivity", "slice": "*", "min": 0.6},
        {"metric": "group_gap", "of": "calibration_intercept", "max": 0.6},
    ],
    ids=["by group", "gap", "built in, by group", "built in, every slice", "built in, gap"],
)
def test_a_gate_on_a_breakdown_stops_a_planted_fault_and_passes_a_sound_model(gate, rule):
    assert not gate(rule)[0].blocked
    faulty, _ = gate(rule, women=0.5)
    assert {(cell.metric, cell.verdict) for cell in faulty.cells if cell.blocking} == {
        (rule["metric"], "fail")
    }


def test_gates_that_name_no_breakdown_cover_none(gate):
    broad = [{"metric": name, "max": 0.05} for name in ("perturbation_drop", "site_gap", "group_gap")]
    _, cells = gate(*broad, {"metric": "oe_ratio", "max": 9}, {"metric": "ece", "slice": "*", "max": 1})
    gated = {name for name, cell in cells.items() if cell.gate}
    assert gated == {
        *("auroc", "oe_ratio", "ece [north]", "ece [south]", "perturbation_drop of auroc [noise]"),
        *("site_gap of auroc [north]", "site_gap of auroc [south]"),
    }
    assert "brier [sex=F]" not in cells


def test_restricted_slices_of_a_users_metric_are_rounded(gate):
    _, cells = gate(sensitivity="restricted")
    slices = [cell for cell in cells.values() if "oe_ratio" in cell.name and cell.slice]
    assert len(slices) == 8
    assert all(cell.rounded_to for cell in slices)


def test_restricted_slices_of_a_metric_that_is_a_count_are_withheld(gate):
    def missed(labels, risks, weights):
        return weights @ (labels & (risks < 0.05))

    metric = clingate.risk_metric("missed", missed, dimension="safety", better="lower", meaning="")
    _, cells = gate(sensitivity="restricted", metric=metric)
    slices = [cell for cell in cells.values() if "missed" in cell.name and cell.slice]
    assert len(slices) == 8
    assert {cell.value for cell in slices} == {None}
    assert cells["missed [sex=F]"].withheld


def test_a_metric_that_raises_in_a_slice_blocks_only_where_slices_are_gated(gate):
    def of_the_riskiest(labels, risks, weights):
        riskiest = risks >= np.sort(risks)[-2000]
        return np.average(labels[riskiest], weights=weights[riskiest])

    metric = clingate.risk_metric("top", of_the_riskiest, dimension="accuracy", better="higher", meaning="")
    assert not gate({"metric": "top", "min": 0.2}, metric=metric)[0].blocked
    _, cells = gate({"metric": "top", "slice": "sex=*", "min": 0.2}, metric=metric)
    assert (cells["top [sex]"].verdict, cells["top [site]"].verdict) == ("error", "reported")


def test_a_small_count_at_one_site_cannot_be_had_from_the_gaps_of_the_others(tmp_path):
    """Each site's missed events, found events, false flags and cleared patients."""
    counts = {"north": (4, 176, 90, 400), "east": (45, 130, 80, 420), "south": (52, 141, 95, 380)}
    generator = np.random.default_rng(0)
    table = pd.concat(
        pd.DataFrame(
            {
                "hospital": site,
                "died": np.repeat([1, 1, 0, 0], cells),
                "risk": np.repeat([0, 0.5, 0.5, 0], cells) + generator.uniform(0.01, 0.49, sum(cells)),
            }
        )
        for site, cells in counts.items()
    )
    (tmp_path / "gates.yaml").write_text("gates: [{metric: site_gap, of: sensitivity, max: 0.5}]")
    options = {"label": "died", "score": "risk", "site": "hospital", "cutoff": 0.5}
    card = clingate.check_predictions(table, **options, thresholds=tmp_path / "gates.yaml")
    gaps = {cell.slice: cell for cell in card.cells if cell.of == "sensitivity"}
    assert [site for site, cell in gaps.items() if cell.withheld] == ["north", "south"]
    assert gaps["east"].rounded_to == 0.05
