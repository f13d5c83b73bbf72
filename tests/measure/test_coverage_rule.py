"""A user's task that names its `coverage` passes nothing on the items that are left."""

import sys
import types

import pandas as pd
import pytest
from recipe_suites import evaluate_suite, stated_suite

import clingate
from clingate.extend import Dataset, Estimate, Measure, Metric, Run, Scenario, Task, share, unavailable
from clingate.store.runs import Store

SAFE = Metric(name="safe_share", dimension="safety", better="higher", meaning="")


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    def evaluate(scored, better="higher"):
        metric = Metric(name="scored", dimension="accuracy", better=better, meaning="")
        measures = [Measure(metric=SAFE, compute=lambda evidence: share(evidence.run.table["safe"]))]
        measures += [] if scored is None else [Measure(metric=metric, compute=lambda _: scored)]
        task = Task(
            name="dosing",
            scenario=Scenario,
            metrics=(SAFE, metric),
            coverage=("scored",),
            prepare=lambda *_: Dataset(None, title="Doses", digest="1"),
            run=lambda *_: Run(pd.DataFrame({"safe": [True] * 200})),
            measures=lambda *_: measures,
        )
        monkeypatch.setitem(sys.modules, "own_task", types.SimpleNamespace(task=task, __spec__=None))
        scenario = {"task": "dosing", "data": "doses", "systems": {"rule": {"fixture": "rule"}}}
        gates = {"gates": [{"metric": "safe_share", "min": 0.9}]}
        suite = stated_suite({"own/doses": scenario}, gates, root=tmp_path, extensions=["own_task"])
        card = evaluate_suite(suite, clingate.System(dict), Store(tmp_path / "store"), only=["safe_share"])
        return card.cells[0].verdict

    return evaluate


@pytest.mark.parametrize(
    ("scored", "expected"),
    [
        (Estimate(value=0.99), "pass"),
        (Estimate(value=0.9), "not_estimable"),
        (Estimate(value=10), "not_estimable"),
        (unavailable("It was not counted."), "not_estimable"),
    ],
    ids=["nearly all", "too few", "a percentage", "unknown"],
)
def test_a_score_passes_only_where_enough_is_shown_to_be_scored(verdict, scored, expected):
    assert verdict(scored) == expected


@pytest.mark.parametrize(("scored", "better"), [(None, "higher"), (Estimate(value=0.99), "lower")])
def test_coverage_that_is_not_measured_or_counts_failures_is_refused(verdict, scored, better):
    with pytest.raises(clingate.InputError, match="share of items that were scored"):
        verdict(scored, better)
