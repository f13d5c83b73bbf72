from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from clingate.core.estimate import Estimate
from clingate.core.scorecard import Cell, DataInfo, ScenarioInfo, Scorecard, SystemInfo
from clingate.engine.assembly import suite_scorecard
from clingate.engine.options import Options
from clingate.engine.plan import plan
from clingate.engine.registry import load_registry
from clingate.engine.scores import UNSLICED, Measurement, Score, judged
from clingate.engine.suite import load_suite
from clingate.measure.metric import describe_metrics

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def planned_card():
    """Makes the scorecard of the shipped suite's real cases and gates, from invented estimates.

    The first `blocking` gates that are drawn fail, and marks of `expect: blocked` are ignored. With none,
    the systems that have such a mark fail their gates on accuracy and safety.
    """
    options = Options(intended_use="To show how the report looks. None of these systems is for patient care.")
    suite = load_suite(ROOT, ROOT / "evals", options)
    marked, thresholds = plan(suite), suite.rules.thresholds

    def make(blocking, only=None):
        cases = [replace(case, expected="") for case in marked] if blocking else marked
        outcomes, generator = {}, np.random.default_rng(0)
        for case in cases:
            if only and not case.scenario.startswith(only):
                continue
            address = case.subject().address
            gate, waivers = thresholds.gate_for(address), thresholds.waivers_for(address)
            value = generator.uniform(0.6, 0.8)
            if gate is not None:
                most = 3 if gate.max == "claimed" else gate.max
                limit, inward = (gate.min, 1) if gate.min is not None else (most, -1)
                gated = case.system.entry.role == "candidate"
                fails = gated and not waivers and blocking > 0 and generator.random() < 0.4
                blocking -= fails
                fails |= bool(case.expected) and case.dimension in ("accuracy", "safety")
                value = limit + (-inward if fails or case.catches else inward) * 0.004
                value = waivers[-1].up_to if waivers and gated else value
            estimate = Estimate(
                value=value, low=value - 0.002, high=value + 0.002, n=2000, claimed=3, method="invented"
            )
            data = DataInfo(title=case.data, sensitivity=case.sensitivity, digest="0" * 64)
            system = SystemInfo(name=case.system.name, role=case.system.entry.role)
            score = Score(case, Measurement(estimates={UNSLICED: estimate}), data, system)
            outcomes[case.id] = judged(score, thresholds)
        return suite_scorecard(suite, cases, outcomes, selection=[], problems=[], baseline=None)

    return make


@pytest.fixture
def cell():
    def make(metric="auroc", dimension="accuracy", **fields):
        defaults = {"scenario": "s", "system": "m", "role": "candidate", "verdict": "reported", "reason": "."}
        numbers = {"value": 0.8, "low": 0.7, "high": 0.9, "n": 500, "blocking": False}
        return Cell(metric=metric, dimension=dimension, **{**defaults, **numbers, **fields})

    return make


@pytest.fixture
def card():
    """Makes a scorecard of one scenario. `info` goes to its record, and `data` to its data's."""

    def make(*cells, sensitivity="open", task="risk_prediction", data=None, info=None, **fields):
        registry = load_registry()
        data = DataInfo(title="A cohort", sensitivity=sensitivity, digest="0" * 64, **data or {})
        info = ({"about": registry.tasks[task].about} if task else {}) | (info or {})
        scenario = ScenarioInfo(id="s", title="A scenario", data=data, **info)
        defaults = {"complete": True, "blocked": any(each.blocking for each in cells), "profile": "demo"}
        defaults["metrics"] = describe_metrics(cells, registry.metrics)
        return Scorecard(scenarios=[scenario], cells=cells, **{**defaults, **fields})

    return make
