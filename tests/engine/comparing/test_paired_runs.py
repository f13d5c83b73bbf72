"""Comparisons that read the stored runs."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from clingate.cli.app import app


@pytest.fixture
def exam(tmp_path, monkeypatch):
    """Imports a log in which the first `right` of 1,000 answers are right."""
    monkeypatch.setenv("CLINGATE_STORE", str(tmp_path / "store"))

    def make(name, right, sensitivity="open"):
        samples = [
            {"id": at, "input": f"question {at}", "scores": {"match": {"value": "C" if at < right else "I"}}}
            for at in range(1000)
        ]
        metrics = {"accuracy": {"name": "accuracy", "value": right / 1000}}
        log = {
            "status": "success",
            "eval": {"task": "exam", "model": name, "dataset": {}},
            "results": {"scores": [{"name": "match", "scorer": "match", "metrics": metrics}]},
            "samples": samples,
        }
        (path := tmp_path / f"{name}.json").write_text(json.dumps(log))
        options = ["--out", str(tmp_path / name), "--sensitivity", sensitivity]
        assert CliRunner().invoke(app, ["import", "inspect", str(path), *options]).exit_code == 1
        return tmp_path / name

    return make


def test_pairing_finds_what_the_intervals_alone_cannot(exam, compared, tmp_path):
    folders = exam("old", 500), exam("new", 530)
    result = compared(*folders)
    assert result.ranks() == {"new": (1, 1), "old": (2, 0)}
    (paired,) = result.rows("difference")
    assert (float(paired["value"]), paired["unpaired"]) == (pytest.approx(-0.03), "")

    shutil.rmtree(tmp_path / "store")
    result = compared(*folders)
    assert result.ranks() == {"new": (1, 0.5), "old": (1, 0.5)}
    for text in (result.output, *result.files.values()):
        assert "the stored runs are gone" in text


def test_a_difference_of_few_restricted_items_is_withheld(exam, compared):
    (row,) = compared(exam("old", 500, "restricted"), exam("new", 503)).rows("difference")
    assert (row["value"], row["low"], row["note"]) == ("", "", "withheld")


def test_two_evaluations_of_a_suite(project, compared, monkeypatch):
    """So small a C keeps the order of the risks, and makes them all alike."""
    for name, strength in (("fitted", 1), ("timid", 1e-5)):
        chosen = ["-k", "brier or sensitivity", "--eval-set", f"systems.model.C={strength:f}"]
        project.pytest(*chosen, "--eval-set", "cutoff=0.3", "--eval-out", name)
    shutil.copytree(project.root / "fitted", project.root / "copy")
    monkeypatch.setenv("CLINGATE_STORE", str(project.root.parent / "store"))
    monkeypatch.chdir(project.root)

    result = compared("fitted", "timid", "copy")
    assert result.ranks("calibration") == {"fitted": (1, 0.75), "copy": (1, 0.75), "timid": (3, 0)}
    assert "paired patient bootstrap" in {row["method"] for row in result.rows("difference", metric="brier")}
    assert "P00" not in result.output + "".join(result.files.values())
    assert "A tie" in compared("fitted", "copy").output

    # The cut-off of the command line is taken from the scorecards, whatever the scenario now says.
    project.append("evals/tabular_own/death.yaml", "cutoff: 0.6\n")
    assert compared("fitted", "timid").rows("difference", metric="sensitivity")[0]["unpaired"] == ""
    for name in ("fitted", "timid"):
        project.replace(f"{name}/scorecard.json", "cutoff=0.3", "cutoff=0.6")
    (row,) = compared("fitted", "timid").rows("difference", metric="sensitivity")
    assert "one set of settings" in row["unpaired"]
