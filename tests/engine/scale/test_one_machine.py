"""GPUs and cores shared among xdist's workers, the plan, and the upkeep of the store."""

import json
import os
import threading

import pytest
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.llm.spec import DeviceLease
from clingate.plugin.sharing import shares
from clingate.store.runs import Store

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scale")]

GPUS = ["GPU-aa", "GPU-bb", "GPU-cc", "GPU-dd"]
RECORDER = """
import json, os

def pytest_collection_finish(session):
    with open("workers.log", "a") as log:
        names = ("PYTEST_XDIST_WORKER", "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS")
        print(json.dumps([os.environ.get(name) for name in names]), file=log)
"""


def test_each_worker_owns_a_gpu_and_its_replacement_inherits_it(fragile, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    fragile.append("conftest.py", RECORDER)
    fragile.write("fault", "open('died', 'w').write(os.environ['CUDA_VISIBLE_DEVICES']); os._exit(1)")
    result = fragile.pytest(
        "-n", "auto", "--eval-device=cuda", "-m", "accuracy", CUDA_VISIBLE_DEVICES=",".join(GPUS)
    )
    assert result.status == 1, result.output
    workers = sorted(map(json.loads, (fragile.root / "workers.log").read_text().splitlines()))
    assert [gpu for _, gpu, _ in workers] == [*GPUS, (fragile.root / "died").read_text()]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    assert sum(int(threads) for *_, threads in workers[:4]) == max(cores, 4)


@pytest.mark.parametrize(
    ("parts", "workers", "expected"),
    [("abcd", 2, ["ab", "cd"]), ("abcde", 2, ["ab", "cde"]), ("ab", 3, ["a", "b", "a"]), ("", 2, [(), ()])],
)
def test_shares(parts, workers, expected):
    assert shares(parts, workers) == expected


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [
        ({"device": "cuda"}, {"device": "cuda:0"}, True),
        ({"device": "cuda"}, {"device": "cuda:1"}, False),
        ({"device": "cpu"}, {"device": "cpu"}, False),
        ({"model": "openai:a@http://127.0.0.1:1/v1"}, {"model": "openai:b@http://127.0.0.1:1/v1"}, True),
    ],
)
def test_runs_take_turns_on_a_gpu_or_a_server(tmp_path, monkeypatch, first, second, waits):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", ",".join(GPUS))
    entered = threading.Event()

    def other():
        with DeviceLease(Store(tmp_path)).used_by(second):
            entered.set()

    with DeviceLease(Store(tmp_path)).used_by(first):
        threading.Thread(target=other).start()
        assert entered.wait(0.2 if waits else 30) != waits
    assert entered.wait(30)


def test_the_plan_tells_stored_runs_from_others_and_pruning_keeps_baselines(fragile, monkeypatch):
    def plan(*options):
        result = fragile.run("-m", "clingate.cli", "list", "--plan", *options)
        assert result.status == 0, result.output
        rows = (line.split("  ") for line in result.output.splitlines() if line.startswith("tabular_own"))
        return [[cell.strip() for cell in row if cell][1:] for row in rows]

    assert fragile.pytest("--eval-save-baseline=kept").status == 0
    fits, card = (
        (fragile.root / "fits.log").read_text(),
        (fragile.root / "reports/scorecard.json").read_text(),
    )
    assert plan("--eval-set", "systems.model.seeds=2") == [
        ["first", "its own", "stored"],
        ["model", "its own", "to compute"],
        ["model", "audit", "to compute, if it applies"],
        ["model", "shadow models", "stored"],
    ]
    assert (fragile.root / "fits.log").read_text() == fits
    assert (fragile.root / "reports/scorecard.json").read_text() == card

    root = fragile.root.parent / "store"
    monkeypatch.setenv("CLINGATE_STORE", str(root))
    (root / "notes.txt").write_text("not clingate's")
    unused, *others = sorted(root.glob("runs/*.zip"))
    os.utime(unused, (0, 0))

    def store(*arguments):
        return CliRunner().invoke(app, ["store", *arguments])

    assert ["runs", "3"] in [line.split()[:2] for line in store("size").output.splitlines()]
    with Store().in_use():
        assert store("prune").exit_code == 2
    assert (store("prune", "--dry-run").exit_code, unused.exists()) == (0, True)
    assert (store("prune").exit_code, sorted(root.glob("runs/*.zip"))) == (0, others)
    assert (store("prune", "--older-than=0").exit_code, list(root.glob("runs/*"))) == (0, [])
    assert (root / "notes.txt").exists()
    assert fragile.pytest("--eval-baseline=kept", "-k", "auroc_change").cell("auroc_change")["value"] == 0
