"""The engine finds features by name, so an evaluation imports only those that it needs."""

import pytest
from recipe_suites import stated_suite

from clingate import InputError
from clingate.engine.options import shipped_suite
from clingate.engine.registry import load_registry
from clingate.engine.suite import load_rules

LOADED = """
import sys
from pathlib import Path

import clingate
from clingate.engine.options import Options
from clingate.engine.suite import load_suite

clingate.check_predictions("cohort.csv", label="died", score="risk")
load_suite(Path(), Path("evals"), Options())
print(*(name for name in sys.modules if name.startswith("clingate.t") and name.endswith(".task")))
"""


def test_a_check_and_a_suite_of_one_task_import_no_other_feature(project, patients):
    patients(200).to_csv(project.root / "cohort.csv", index=False)
    assert project.run("-c", LOADED).output == "clingate.tabular.prediction.task\n"


def test_each_task_is_found_under_its_own_name_and_the_shipped_gates_name_real_metrics():
    registry = load_registry()
    assert [task.name for task in registry.tasks.values()] == registry.task_names
    assert load_rules(shipped_suite() / "thresholds.yaml", registry).thresholds.gates


def test_a_gate_may_name_the_metric_of_a_task_that_the_suite_lacks():
    scenarios = {
        "own/case": {
            "task": "risk_prediction",
            "data": {"file": "a.csv", "label": "died"},
            "systems": {"m": {"fixture": "m"}},
        }
    }
    assert stated_suite(scenarios, "gates: [{metric: phi_recall, min: 0.9}]").rules.thresholds.gates
    with pytest.raises(InputError, match="Did you mean 'phi_recall'"):
        stated_suite(scenarios, "gates: [{metric: phi_recal, min: 0.9}]")
