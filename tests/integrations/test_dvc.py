import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from clingate.engine.options import shipped_suite
from clingate.io.open_data import data_sets

ROW = "reports/scorecard.metrics/tabular_own.death.model.json"
# One process for several of DVC's commands saves a second of imports on each.
DVC = """
import shlex, sys
from dvc.cli import main
for line in sys.argv[1:]:
    print("status", bool(main(shlex.split(line))), flush=True)
"""


@pytest.fixture
def run(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "GIT_"))} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CLINGATE_STORE": str(tmp_path / "empty store"),
        "PYTEST_ADDOPTS": "-v -p no:hypothesispytest -p no:faker -p no:anyio -p no:huggingface_hub",
        # With these DVC sends no analytics, and does not look for a newer release.
        "DVC_NO_ANALYTICS": "1",
        "CI": "1",
        "DVC_SITE_CACHE_DIR": str(tmp_path / "site"),
        **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    }
    return lambda folder, *command: subprocess.check_output(
        command, cwd=folder, env=environment, text=True, stderr=subprocess.STDOUT
    )


def failures(output):
    return [found == "True" for found in re.findall(r"status (True|False)", output)]


def test_a_second_clone_reproduces_the_values_and_fails_if_they_block(project, command, run, tmp_path):
    first, second = project.root, tmp_path / "second"
    (first / "cohort.csv").rename(first / "eval-data/cohort.csv")
    project.replace("evals/tabular_own/death.yaml", "cohort.csv", "eval-data/cohort.csv")
    project.append(".dvcignore", "!/eval-data/cohort.csv\n")
    project.write("eval-data/mimic-iv/patients.csv", "restricted-marker")
    project.replace("dvc.yaml", "-m tabular", "-m accuracy")
    before = project.pytest("-m", "accuracy")
    command("report", before.out, "--dvc")
    run(first, "git", "init")
    setup = (
        "init",
        f"remote add -d local '{tmp_path}/remote'",
        "add eval-data/cohort.csv",
        "commit -f",
        "push",
    )
    output = run(first, sys.executable, "-c", DVC, *setup, "add eval-data/mimic-iv")
    assert failures(output) == [False] * len(setup) + [True], output
    assert not any(
        b"restricted-marker" in p.read_bytes() for p in tmp_path.glob("remote/**/*") if p.is_file()
    )
    run(first, "git", "add", "-A")
    assert not re.search("csv$", run(first, "git", "ls-files"), re.M)
    run(first, "git", "commit", "-m", "Record the evaluation")

    run(tmp_path, "git", "clone", first, second)
    (second / "thresholds.yaml").write_text((first / "thresholds.yaml").read_text().replace("0.7", "0.99"))
    output = run(second, sys.executable, "-c", DVC, "pull", "repro", "metrics diff --json")
    assert failures(output) == [False, True, False], output
    assert ("model: starting" in output, "failed to reproduce 'gate'" in output) == (True, True)

    def values(folder):
        cells = json.loads((folder / "reports/scorecard.json").read_text())["cells"]
        return [
            (c["metric"], c["value"], c["low"], c["high"]) for c in cells if c["dimension"] != "efficiency"
        ]

    assert values(second) == values(first) != []
    changes = json.loads(output.splitlines()[-2])[ROW]
    assert set(changes) == {"decision", "verdict", "blocking", "digest"}
    assert (changes["verdict"]["old"], changes["verdict"]["new"]) == ("pass", "blocks")


def test_only_open_data_is_let_into_dvc():
    allowed = re.findall(r"^!/eval-data/([\w-]+)$", (shipped_suite() / ".dvcignore").read_text(), re.M)
    assert allowed
    assert set(allowed) <= set(data_sets())


def test_metrics_show_the_worst_slice_and_a_digest_of_all_but_timings(command, stored, card, cell):
    def metrics(seconds=1.0, reference=0.8, last=None):
        gap = {"metric": "site_gap", "gate": {"max": 0.1}}
        cells = [
            *(
                cell(**gap, slice=site, value=value)
                for site, value in {"a": 0.01, "b": 0.04, "c": 0.02}.items()
            ),
            cell("training_seconds", dimension="efficiency", value=seconds, gate=None, verdict="reported"),
            cell(system="other", role="reference", value=reference, gate=None, verdict="reported"),
            *([cell(**gap, slice="d", value=None, verdict=last, blocking=True)] if last else []),
        ]
        folder = stored(card(*cells))
        command("report", folder, "--dvc")
        return {path.stem: json.loads(path.read_text()) for path in folder.glob("scorecard.metrics/*")}

    usual = metrics()
    assert usual["tabular_own.death.model"]["site_gap"] == 0.04
    assert metrics(seconds=2.0) == usual
    assert metrics(reference=0.8 + 1e-15)["all"]["digest"] != usual["all"]["digest"]
    for verdict in ("error", "not_estimable"):
        failed = metrics(last=verdict)
        assert failed["tabular_own.death.model"]["site_gap"] == verdict.replace("_", " ")
        assert failed["all"]["verdict"] == "blocked"
