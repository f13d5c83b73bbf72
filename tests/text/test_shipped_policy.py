"""What must hold of every shipped task and scenario."""

import math
from dataclasses import replace
from pathlib import Path

import pytest

from clingate.engine.options import Options
from clingate.engine.plan import every_case, plan
from clingate.engine.suite import load_suite

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def suite():
    return load_suite(ROOT, ROOT / "evals", Options())


def test_few_metrics_lack_a_bound(suite):
    plain = [case for case in every_case(suite) if not case.is_change]
    # A drop or a loss takes its bounds from the metric that it is of.
    bounds = {case.metric.name: case.bounds for case in plain if not case.measure.of}
    bounds |= {name: m.bounds for name, m in suite.registry.metrics.items() if not m.wrapper}
    assert {name for name, (low, _) in bounds.items() if low == -math.inf} == {
        *("calibration_intercept", "calibration_slope", "held_out_gain", "net_benefit"),
        *("r2", "brier_skill", "mean_error", "standardised_mean_error"),
    }
    of_text = {case.metric.name for case in plain if case.scenario.startswith("text_")}
    assert {name for name in of_text & set(bounds) if bounds[name][1] == math.inf} == {
        *("bits_per_byte", "held_out_perplexity", "canary_exposure", "epsilon_spent"),
        *("invalid_tools_per_patient", "invented_findings_per_patient", "unnecessary_tests_per_patient"),
        *("latency_ms", "latency_p95_ms", "tokens_per_second", "notes_per_second"),
        *("peak_memory_mb", "cost_per_query"),
    }
    wrapped = [case for case in plain if case.measure.of and math.isinf(case.bounds[1])]
    assert all(not math.isfinite(sum(bounds[case.measure.of])) for case in wrapped)


def test_no_given_model_is_expected_to_be_blocked(suite):
    takers = {scenario.id for scenario in suite.scenarios if scenario.task.takes_language_model}

    def marked(suite):
        return {case.task for case in plan(suite) if case.scenario in takers and case.expected}

    assert marked(suite) == {"language", "rag", "encounters", "rubric"}
    assert not marked(load_suite(ROOT, ROOT / "evals", Options(models=("hf:smollm2",))))


def test_text_gates_do_not_depend_on_the_folder(suite):
    thresholds = suite.rules.thresholds
    for case in (case for case in every_case(suite) if case.scenario.startswith("text_")):
        address = case.subject(case.measure.by and f"{case.measure.by}=1").address
        gate = thresholds.gate_for(address)
        assert gate is thresholds.gate_for(replace(address, scenario="elsewhere/mine"))
        if case.metric.name == "ece":
            assert gate.max == 0.1
