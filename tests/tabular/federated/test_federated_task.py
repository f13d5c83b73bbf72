"""The task, from a scenario file to cells, in this process so that torch is imported once."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score

import clingate
from clingate.core.errors import InputError
from clingate.store.runs import Store

ROOT = Path(__file__).parents[3]
SCENARIO = {
    "task": "federated_learning",
    "data": {
        "file": "cohort.csv",
        "label": "died",
        "patient": "mrn",
        "site": "hospital",
        "exclude": ["risk"],
    },
    "groups": ["sex"],
    "systems": {
        "model": {"fixture": "net", "compare_to": "pooled"},
        "pooled": {"fixture": "net", "strategy": "centralized", "role": "reference"},
        "alone": {"fixture": "net", "strategy": "alone", "role": "reference", "compare_to": "model"},
        "memoriser": {"fixture": "trees", "role": "control", "caught_by": "mia_auroc"},
    },
}
FIXTURES = {
    "net": clingate.federated(seeds=1, rounds=10, learning_rate=0.5),
    "trees": clingate.classifier(ExtraTreesClassifier(20)),
}


@dataclass
class Evaluated:
    card: clingate.Scorecard
    store: Store

    @property
    def data(self):
        return self.card.scenarios[0].data

    def system(self, name):
        return next(system for system in self.card.scenarios[0].systems if system.name == name)

    def cell(self, system, metric, slice=None, of=None):
        wanted = (system, metric, slice)
        (cell,) = (
            c for c in self.card.cells if (c.system, c.metric, c.slice) == wanted and of in (None, c.of)
        )
        return cell

    def table(self, system):
        return self.store.find(self.system(system).run).table


@pytest.fixture
def own(evaluate, tmp_path):
    """Evaluates SCENARIO on a table, with these settings for the model."""

    def run(table, data=(), only=None, **settings):
        scenario = copy.deepcopy(SCENARIO)
        scenario["data"].update(data)
        scenario["systems"]["model"].update(settings)
        table.to_csv(tmp_path / "cohort.csv", index=False)
        return Evaluated(
            evaluate(scenario, FIXTURES, id="fl_own/death", only=only), Store(tmp_path / "store")
        )

    return run


@pytest.fixture
def shipped(evaluate, tmp_path):
    """Evaluates FedAvg and centralized training in a shipped scenario."""

    def run(name, system, only, **options):
        scenario = yaml.safe_load((ROOT / f"evals/fl_icupred/{name}.yaml").read_text())
        scenario["systems"] = {key: scenario["systems"][key] for key in ("fedavg", "centralized")}
        card = evaluate(scenario, system, id=f"fl_icupred/{name}", only=only, **options)
        return Evaluated(card, Store(tmp_path / "store"))

    return run


def test_an_own_table_is_compared_with_pooled_training_and_with_sites_alone(own, patients):
    result = own(patients())
    verdicts = [result.cell("model", name).verdict for name in ("auroc", "utility_loss", "mia_auroc")]
    assert verdicts == ["pass"] * 3
    assert result.cell("memoriser", "mia_auroc").control == "caught"

    model, pooled, alone = (result.table(name) for name in ("model", "pooled", "alone"))
    north, test = model["held_out"] & (model["site"] == "north"), model["held_out"]

    def score(metric, table, rows):
        return metric(table["label"][rows], table["risk:0"][rows])

    def attack(table):
        return roc_auc_score(~test, np.where(table["label"], table["risk:0"], 1 - table["risk:0"]))

    gaps = {
        ("model", "north", "auroc"): score(roc_auc_score, pooled, north) - score(roc_auc_score, model, north),
        ("alone", "north", "auroc"): score(roc_auc_score, model, north) - score(roc_auc_score, alone, north),
        ("model", None, "brier"): score(brier_score_loss, model, test)
        - score(brier_score_loss, pooled, test),
        ("model", None, "mia_auroc"): attack(model) - attack(pooled),
        ("model", "sex", "equalized_odds_gap"): result.cell("model", "equalized_odds_gap", "sex").value
        - result.cell("pooled", "equalized_odds_gap", "sex").value,
    }
    for (system, part, of), expected in gaps.items():
        assert result.cell(system, "comparison_gap", part, of).value == pytest.approx(expected, abs=1e-7)

    ((curve, mark),) = (
        e.series for e in result.card.exhibits if (e.name, e.system) == ("convergence", "model")
    )
    assert (curve.y[-1], mark.y[0]) == pytest.approx([score(roc_auc_score, t, test) for t in (model, pooled)])
    assert min(curve.y[int(result.cell("model", "rounds_to_converge").value) - 1 :]) >= mark.y[0] - 0.01
    assert result.cell("pooled", "megabytes_exchanged").unavailable
    assert "pooled rows" in result.system("model").notes[0]


def test_a_stalled_federation_fails_and_gets_no_round_count(own, patients):
    result = own(
        patients(),
        only={"auroc", "utility_loss", "rounds_to_converge"},
        learning_rate=1e-4,
        drop_out={"south": 1},
    )
    assert [result.cell("model", name).verdict for name in ("auroc", "utility_loss")] == ["fail"] * 2
    assert result.cell("model", "rounds_to_converge").value is None
    assert "did not converge" in result.cell("model", "rounds_to_converge").reason
    assert any("south dropped out" in note for note in result.system("model").notes)


def test_a_site_that_codes_the_outcome_backwards_is_caught(own, patients):
    table = patients(5000)
    table.loc[:799, "hospital"], table.loc[:799, "died"] = "east", 1 - table["died"][:800]
    result = own(table, only={"auroc", "site_gap", "worst_site"})
    assert result.cell("model", "site_gap", "east").verdict == "fail"
    assert result.cell("model", "worst_site").high < 0.5
    assert result.cell("alone", "auroc", "east").value > 0.7


def test_a_patient_at_two_sites_is_on_one_side_of_the_split(own, patients):
    table = patients(500)
    twice = pd.concat([table.assign(hospital=name) for name in ("a", "b")])
    result = own(twice, only={"auroc"})
    rows, facts = result.table("model"), dict(result.data.facts)
    assert set(rows["patient"][rows["held_out"]]).isdisjoint(rows["patient"][~rows["held_out"]])
    assert facts["Training set, at all sites"].startswith("600 rows, 300 patients")
    assert facts["Test set, at all sites"].startswith("400 rows, 200 patients")


def test_a_tiny_site_is_counted_out_and_never_named(own, patients):
    table = patients(1000)
    table.loc[:7, "hospital"], table.loc[8:30, "hospital"] = "St Rarity", None
    result = own(table)
    facts = dict(result.data.facts)
    assert facts["Excluded: at a site with 10 training patients or fewer"] == "1 to 10"
    assert (facts["Excluded: no site"], facts["Sites"]) == ("23", "2: north, south")
    shared = result.card.model_dump_json()
    assert "north" in shared
    assert "Rarity" not in shared
    assert "P000" not in shared


def test_a_table_without_sites_is_refused(own, patients):
    table = patients(200).assign(hospital="north")
    with pytest.raises(InputError, match="needs `site`"):
        own(table, {"site": None})
    cell = own(table, only={"auroc"}).cell("model", "auroc")
    assert (cell.verdict, "needs two sites" in cell.reason) == ("error", True)


def test_on_diabetes_130_fedavg_is_near_centralized(real_data, shipped):
    result = shipped("readmission", clingate.federated(seeds=1), {"auroc", "utility_loss"}, profile="open")
    assert result.cell("centralized", "auroc").value == pytest.approx(0.64, abs=0.01)
    assert result.cell("fedavg", "utility_loss").high < 0.02
    assert "artificial" in result.data.notes[0]


@pytest.mark.parametrize(("name", "source"), [("readmission", "eicu"), ("readmission_mimic", "mimic-iv")])
def test_the_credentialed_scenarios_run_on_the_public_demos(
    real_data, shipped, tmp_path, monkeypatch, name, source
):
    (tmp_path / source).symlink_to(real_data / f"{source}-demo")
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    # MIMIC-IV's demo has seven readmissions, and training needs some of them.
    overrides = ("test_fraction=0.2", "systems.fedavg.rounds=2")
    system, only = (
        clingate.federated(seeds=1, rounds=2),
        {"auroc", "megabytes_exchanged", "rounds_to_converge"},
    )
    result = shipped(name, system, only, profile="credentialed", overrides=overrides)
    assert result.cell("fedavg", "megabytes_exchanged").value > 0
    # Both demos have too few readmissions for an AUROC, and no waiver reaches this profile.
    auroc = result.cell("fedavg", "auroc")
    assert (auroc.verdict, auroc.blocking) == ("not_estimable", True)
    assert result.cell("fedavg", "rounds_to_converge").value is None
