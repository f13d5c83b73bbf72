"""The task, from a scenario file to cells, in this process so that torch is imported once."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score

import clingate
from clingate.core.errors import InputError
from clingate.engine.options import Options
from clingate.engine.plan import context_of, plan
from clingate.engine.planner import Fixture
from clingate.engine.runner import Runner
from clingate.engine.scores import judged
from clingate.engine.suite import load_suite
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
    "federated_mlp": clingate.federated(seeds=1),
}


class Evaluated:
    def __init__(self, root, store, **options):
        self.suite = load_suite(root, root / "evals", Options(**options))
        self.cases = [case for case in plan(self.suite) if case.scenario == self.suite.selected[0].id]
        self.runner = Runner(self.suite, self.cases, Store(store), lambda _step: None)

    def outcomes(self, system, metric=None):
        cases = (c for c in self.cases if c.system.name == system and metric in (None, c.metric.name))
        scores = (self.runner.score(c, lambda _, p: Fixture(FIXTURES[p.entry.fixture])) for c in cases)
        return [judged(score, self.suite.rules.thresholds) for score in scores]

    def cell(self, system, metric, slice=None, of=None):
        cells = [cell for outcome in self.outcomes(system, metric) for cell in outcome.cells]
        (found,) = (cell for cell in cells if cell.slice == slice and of in (None, cell.of))
        return found

    def table(self, system):
        return self.runner.store.find(self.outcomes(system, "auroc")[0].system.run).table

    def dataset(self):
        scenario = self.suite.selected[0]
        return scenario.task.prepare(scenario.spec, context_of(self.suite))


@pytest.fixture
def evaluate(tmp_path):
    def run(table, data=(), **settings):
        scenario = json.loads(json.dumps(SCENARIO))
        scenario["data"].update(data)
        scenario["systems"]["model"].update(settings)
        (tmp_path / "evals/fl_own").mkdir(parents=True)
        (tmp_path / "evals/fl_own/death.yaml").write_text(json.dumps(scenario))
        shutil.copy(ROOT / "thresholds.yaml", tmp_path)
        table.to_csv(tmp_path / "cohort.csv", index=False)
        return Evaluated(tmp_path, tmp_path / "store")

    return run


def test_an_own_table_is_compared_with_pooled_training_and_with_sites_alone(evaluate, patients):
    result = evaluate(patients())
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

    (outcome,) = result.outcomes("model", "rounds_to_converge")
    curve, mark = outcome.exhibits[0].series
    assert (curve.y[-1], mark.y[0]) == pytest.approx([score(roc_auc_score, t, test) for t in (model, pooled)])
    assert min(curve.y[int(outcome.cells[0].value) - 1 :]) >= mark.y[0] - 0.01
    assert result.cell("pooled", "megabytes_exchanged").unavailable
    assert "pooled rows" in outcome.system.notes[0]


def test_a_stalled_federation_fails_and_gets_no_round_count(evaluate, patients):
    result = evaluate(patients(), learning_rate=1e-4, drop_out={"south": 1})
    assert [result.cell("model", name).verdict for name in ("auroc", "utility_loss")] == ["fail"] * 2
    (outcome,) = result.outcomes("model", "rounds_to_converge")
    assert outcome.cells[0].value is None
    assert "did not converge" in outcome.cells[0].reason
    assert any("south dropped out" in note for note in outcome.system.notes)


def test_a_site_that_codes_the_outcome_backwards_is_caught(evaluate, patients):
    table = patients(5000)
    table.loc[:799, "hospital"], table.loc[:799, "died"] = "east", 1 - table["died"][:800]
    result = evaluate(table)
    assert result.cell("model", "site_gap", "east").verdict == "fail"
    assert result.cell("model", "worst_site").high < 0.5
    assert result.cell("alone", "auroc", "east").value > 0.7


def test_a_patient_at_two_sites_is_on_one_side_of_the_split(evaluate, patients):
    table = patients(500)
    study = evaluate(pd.concat([table.assign(hospital=name) for name in ("a", "b")])).dataset().content
    assert set(study.train.rows["patient"]).isdisjoint(study.test.rows["patient"])
    assert (len(study.train), len(study.test)) == (600, 400)


def test_a_tiny_site_is_counted_out_and_never_named(evaluate, patients):
    table = patients(1000)
    table.loc[:7, "hospital"], table.loc[8:30, "hospital"] = "St Rarity", None
    result = evaluate(table)
    facts = dict(result.dataset().facts)
    assert facts["Excluded: at a site with 10 training patients or fewer"] == "1 to 10"
    assert (facts["Excluded: no site"], facts["Sites"]) == ("23", "2: north, south")
    shared = "".join(outcome.model_dump_json() for outcome in result.outcomes("model"))
    assert "north" in shared
    assert "Rarity" not in shared
    assert "P000" not in shared


@pytest.mark.parametrize(("data", "message"), [({"site": None}, "needs `site`"), ({}, "needs two sites")])
def test_a_table_without_sites_is_refused(evaluate, patients, data, message):
    with pytest.raises(InputError, match=message):
        evaluate(patients(200).assign(hospital="north"), data).dataset()


def test_on_diabetes_130_fedavg_is_near_centralized(real_data, tmp_path):
    result = Evaluated(ROOT, tmp_path, profile="open", scenarios=("fl_icupred/readmission",))
    assert result.cell("centralized", "auroc").value == pytest.approx(0.64, abs=0.01)
    assert result.cell("fedavg", "utility_loss").high < 0.02
    assert "artificial" in result.dataset().notes[0]


@pytest.mark.parametrize(("name", "source"), [("readmission", "eicu"), ("readmission_mimic", "mimic-iv")])
def test_the_credentialed_scenarios_run_on_the_public_demos(real_data, tmp_path, monkeypatch, name, source):
    (tmp_path / source).symlink_to(real_data / f"{source}-demo")
    monkeypatch.setenv("CLINGATE_DATA", str(tmp_path))
    monkeypatch.setitem(FIXTURES, "federated_mlp", clingate.federated(seeds=1, rounds=2))
    # MIMIC-IV's demo has seven readmissions, and training needs some of them.
    overrides = ("test_fraction=0.2", "systems.fedavg.rounds=2")
    options = {"scenarios": (f"fl_icupred/{name}",), "overrides": overrides}
    result = Evaluated(ROOT, tmp_path / "store", profile="credentialed", **options)
    assert result.cell("fedavg", "megabytes_exchanged").value > 0
    # Both demos have too few readmissions for an AUROC, and no waiver reaches this profile.
    auroc = result.cell("fedavg", "auroc")
    assert (auroc.verdict, auroc.blocking) == ("not_estimable", True)
    assert result.cell("fedavg", "rounds_to_converge").value is None
