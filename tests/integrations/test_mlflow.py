import re
import socket

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from clingate.core.output_folder import REPORTS
from clingate.report import tracking_client as tracking_values
from clingate.report.tracking import log_to_mlflow

PASSWORD = "planted-password"
FEW_CASES = ("-k", "auroc and not mia and not perturbation")
# MLflow's number for that status of a run.
FAILED = 4


@pytest.fixture
def listener():
    """A port of this machine that refuses connections until `listen`, and from then on never answers."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server, f"http://user:{PASSWORD}@127.0.0.1:{server.getsockname()[1]}"


def test_an_evaluation_is_logged_with_its_reports(project):
    project.replace("thresholds.yaml", "min: 0.7", "min: 0.99")
    project.write("reports/private.csv", "not a report")
    # A folder needs no migrations, which take a new database several seconds.
    tracking = {"MLFLOW_TRACKING_URI": (project.root / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    result = project.pytest(*FEW_CASES, **tracking, CLINGATE_MLFLOW_SECONDS="300")
    assert (result.status, "Logged to MLflow" in result.output) == (1, True), result.output
    (run,) = (path.parent for path in project.root.glob("mlruns/*/*/metrics"))
    metrics, params, tags = (
        {
            path.relative_to(run / kind).as_posix(): path.read_text()
            for path in (run / kind).rglob("*")
            if path.is_file()
        }
        for kind in ("metrics", "params", "tags")
    )
    metrics = {name: float(line.split()[1]) for name, line in metrics.items()}
    assert yaml.safe_load((run / "meta.yaml").read_text())["status"] == FAILED
    auroc, key = result.cell("auroc"), "tabular_own/death/model/auroc"
    logged = [metrics[key + end] for end in (".value", ".low", ".high", ".min")]
    assert logged == [auroc["value"], auroc["low"], auroc["high"], 0.99]
    assert metrics[f"{key}/sex/F.value"] == result.cell("auroc", slice="sex=F")["value"]
    assert (tags["verdict"], tags[f"{key}.verdict"]) == ("blocked", "fail")
    assert (params["profile"], params["tabular_own/death/model/settings/C"]) == ("default", "1")
    artifacts = {path.name: path.read_bytes() for path in project.root.glob("mlruns/**/artifacts/*")}
    assert artifacts == {name: (result.out / name).read_bytes() for name in REPORTS}


def test_a_server_that_is_down_changes_nothing_and_shows_no_password(project, listener):
    result = project.pytest(*FEW_CASES, MLFLOW_TRACKING_URI=listener[1], CLINGATE_MLFLOW_SECONDS="300")
    assert (result.status, result.card["blocked"]) == (0, False)
    assert "Not logged to MLflow. The client reported ConnectionRefusedError" in result.output
    assert all((result.out / name).is_file() for name in REPORTS)
    assert PASSWORD not in result.everything


def test_a_server_that_hangs_is_given_up(listener, card, cell, tmp_path, monkeypatch):
    server, address = listener
    server.listen()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")
    monkeypatch.setenv("CLINGATE_MLFLOW_SECONDS", "0.5")
    assert "had not finished after 0.5 s" in log_to_mlflow(card(cell()), tmp_path).message


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_bad_deadline_is_named(seconds, card, cell, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setenv("CLINGATE_MLFLOW_SECONDS", seconds)
    tracked = log_to_mlflow(card(cell()), tmp_path)
    assert (tracked.run, "CLINGATE_MLFLOW_SECONDS must be" in tracked.message) == (None, True)


def test_logging_that_was_asked_for_and_failed_is_an_error(command, stored, card, cell, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    result = command("report", stored(card(cell())), "--mlflow")
    assert (result.exit_code, "MLFLOW_TRACKING_URI is not set" in result.output) == (2, True)


def test_a_cell_without_a_value_has_a_verdict_and_no_metric(card, cell):
    scorecard = card(cell(value=None, low=None, high=None, verdict="error", blocking=True))
    assert tracking_values.metrics(scorecard) == {"blocked": 1, "blocking_cells": 1}
    assert list(tracking_values.verdicts(scorecard).values()) == ["error"]


@given(st.lists(st.text("ab=<>./ []é_", min_size=1, max_size=6), unique=True))
@example(["age=<65", "age=>65", "a=b", "a/b", "../a", "a", "a.low", "a.value=b", "a" * 300, "a" * 301])
def test_every_slice_gets_a_legal_name_of_its_own(card, cell, slices):
    names = tracking_values.metrics(card(*(cell(slice=name, gate=None) for name in slices)))
    assert len(names) == 2 + 3 * len(slices)
    for name in names:
        assert re.fullmatch(r"[\w./ -]{1,250}", name)
        assert not {"", ".", ".."} & set(name.split("/"))
        assert not any(other.startswith(f"{name}/") for other in names)
