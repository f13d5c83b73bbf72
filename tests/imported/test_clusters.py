"""The clusters that a log of Inspect declares."""

import json
import zipfile

import numpy as np
import pytest
from scipy import stats

STDERR = {"name": "stderr", "value": 0.1, "params": {"cluster": "patient"}}
GROUPED = {"name": "all", "group": "grouped", "value": 0.1}
GROUPED["params"] = {"metric": {"type": "metric", **STDERR}, "group_key": "ward"}
OPTIONS = [{"name": "inspect_ai/stderr", "options": {"cluster": "patient"}}]
ONE_PATIENT_WRONG = np.arange(200) >= 20


def by_patient(at):
    return {"patient": f"zq{at // 20}", "visit": at // 5}


@pytest.fixture
def log(tmp_path):
    def write(values, metrics=(STDERR,), *, metadata=by_patient, name="log.json", mean="accuracy", **spec):
        samples = [
            {"id": at, "input": f"Question {at}", "metadata": metadata(at)}
            | {"scores": {"choice": {"value": float(value)}}}
            for at, value in enumerate(values)
        ]
        listed = {mean: {"name": mean, "value": float(np.mean(values))}}
        listed |= {f"{metric['name']}{at}": metric for at, metric in enumerate(metrics)}
        header = {
            "status": "success",
            "eval": {"task": "charts", "model": "mock/model", "dataset": {}, **spec},
            "results": {"scores": [{"name": "choice", "scorer": "choice", "metrics": listed}]},
        }
        if name.endswith(".json"):
            (tmp_path / name).write_text(json.dumps(header | {"samples": samples}))
            return tmp_path / name
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("header.json", json.dumps(header))
            for sample in reversed(samples):
                archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "declared",
    [
        {},
        {"name": "log.eval"},
        {"metrics": [STDERR | {"name": "ci_wilson"}]},
        {"metrics": [GROUPED]},
        {"metrics": [], "scorers": [{"name": "choice", "metrics": OPTIONS}]},
        {"metrics": [STDERR | {"params": {"cluster": "visit"}}, STDERR]},
    ],
    ids=["stderr", "archive", "interval", "grouped", "scorer", "nested keys"],
)
def test_ten_patients_are_not_two_hundred_items(imported, log, declared):
    result = imported("inspect", log(ONE_PATIENT_WRONG, **declared))
    cell = result.cells["charts", "accuracy", "choice"]
    assert (cell["low"], cell["high"]) == pytest.approx(tuple(stats.binomtest(9, 10).proportion_ci()))
    assert (cell["patients"], cell["verdict"], result.status) == (10, "inconclusive", 1)
    assert "zq" not in "".join(result.files.values())


def test_items_stay_independent_unless_clusters_are_declared(imported, log):
    result = imported("inspect", log(ONE_PATIENT_WRONG, [STDERR | {"params": {"cluster": None}}]))
    assert result.status == 0
    low = result.cells["charts", "accuracy", "choice"]["low"]
    assert low == pytest.approx(stats.binomtest(180, 200).proportion_ci().low)


def test_crossed_keys_join_the_items_that_share_either(imported, log):
    both = [STDERR, STDERR | {"params": {"cluster": "author"}}]
    path = log(
        ONE_PATIENT_WRONG, both, metadata=lambda at: by_patient(at) | {"author": at // 40 * 2 + at % 2}
    )
    assert imported("inspect", path).cells["charts", "accuracy", "choice"]["patients"] == 5


def test_a_sample_without_its_cluster_is_refused(imported, log):
    result = imported("inspect", log(ONE_PATIENT_WRONG, metadata=lambda at: by_patient(at) if at else {}))
    assert (result.status, "clustered by 'patient'" in result.output) == (2, True)


def test_a_score_on_another_scale_is_resampled_by_cluster(imported, log):
    by_cluster = np.random.default_rng(0).normal(3, 1, 40)
    cell = imported("inspect", log(np.repeat(by_cluster, 20), mean="mean")).cells["charts", "mean", "choice"]
    assert (cell["low"], cell["high"]) == pytest.approx(
        tuple(stats.ttest_1samp(by_cluster, 0).confidence_interval()), abs=0.03
    )


def test_a_change_is_clustered_if_only_the_baseline_declares_it(imported, log):
    old = log(ONE_PATIENT_WRONG, name="old.json")
    result = imported("inspect", log(np.ones(200), []), "--baseline", old)
    cell = result.cells["charts", "accuracy_change", "choice"]
    assert (cell["value"], cell["patients"]) == (pytest.approx(0.1), 10)
    assert cell["low"] < 0


def test_few_clusters_of_restricted_results_are_withheld(imported, log):
    cell = imported("inspect", log(ONE_PATIENT_WRONG), sensitivity=None).cells["charts", "accuracy", "choice"]
    assert (cell["withheld"], cell["low"], cell["patients"]) == (True, None, None)


def test_a_gate_that_no_share_can_fail_is_refused(imported, log, tmp_path):
    (gates := tmp_path / "idle.yaml").write_text("version: 2\ngates: [{metric: accuracy, max: 80}]")
    result = imported("inspect", log(ONE_PATIENT_WRONG), "--thresholds", gates)
    assert (result.status, "cannot fail" in result.output) == (2, True)
