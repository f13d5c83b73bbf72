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
def dosing(tmp_path, monkeypatch):
    def evaluate(scored, better="higher", **gate):
        metric = Metric(name="scored", dimension="accuracy", better=better, meaning="")
        measures = [Measure(metric=SAFE, compute=lambda evidence: share(evidence.run.table["safe"]))]
        measures += [] if scored is None else [Measure(metric=metric, compute=lambda _: scored)]
        task = Task(
            name="dosing",
            scenario=Scenario,
            metrics=(SAFE, metric),
            coverage=("scored",),
            prepare=lambda *_: Dataset(None, title="Doses", digest="1", notes=("Warning: few.", "Many.")),
            run=lambda *_: Run(pd.DataFrame({"safe": [True] * 200})),
            measures=lambda *_: measures,
        )
        monkeypatch.setitem(sys.modules, "own_task", types.SimpleNamespace(task=task, __spec__=None))
        scenario = {"task": "dosing", "data": "doses", "systems": {"rule": {"fixture": "rule"}}}
        gates = {"gates": [{"metric": "safe_share", "min": 0.9, **gate}]}
        suite = stated_suite({"own/doses": scenario}, gates, root=tmp_path, extensions=["own_task"])
        return evaluate_suite(suite, clingate.System(dict), Store(tmp_path / "store"), only=["safe_share"])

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
def test_a_score_passes_only_where_enough_is_shown_to_be_scored(dosing, scored, expected):
    assert dosing(scored).cells[0].verdict == expected


@pytest.mark.parametrize(("scored", "better"), [(None, "higher"), (Estimate(value=0.99), "lower")])
def test_coverage_that_is_not_measured_or_counts_failures_is_refused(dosing, scored, better):
    with pytest.raises(clingate.InputError, match="share of items that were scored"):
        dosing(scored, better)


def test_a_gate_that_only_warns_does_not_excuse_lost_items(dosing):
    assert dosing(Estimate(value=0.8), undecided="warn").blocked
    assert not dosing(Estimate(value=1), undecided="warn").blocked


def test_a_plain_note_of_a_users_task_that_says_it_is_a_warning_is_one(dosing):
    assert dosing(Estimate(value=1)).scenarios[0].data.warnings == ("Warning: few.",)
