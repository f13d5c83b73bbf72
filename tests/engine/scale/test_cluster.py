"""A real scheduler and real worker processes, which share no store with pytest."""

import os
import pickle
from dataclasses import replace

import pytest

from benchmarks.local_cluster import local_cluster
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.engine.cluster.client import Cluster
from clingate.engine.cluster.job import Job, do_job, pack
from clingate.engine.planner import RunSpec
from clingate.measure.shards import Paused, ShardPlan, parallel_map, under_plan
from clingate.store.runs import Store

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scale")]

GUESSER = """

@pytest.fixture(scope="session")
def guesser():
    import hashlib

    return clingate.language_model(lambda prompt: "AB"[hashlib.sha256(prompt.encode()).digest()[0] % 2])
"""
QUIZ = """\
task: language
marks: [text]
data: {file: questions.csv, context: note, options: [a, b], answer: right, sensitivity: open}
shots: 1
trials: 2
perturbations: [casing]
counterfactuals: []
systems:
  model: {fixture: guesser}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its last test kills a worker."""
    with local_cluster(tmp_path_factory.mktemp("cluster"), [(), ("--resources", "GPU=1")]) as address:
        yield address


def permit(project, address):
    project.replace("pyproject.toml", "clingate_suite", f'clingate_clusters = ["{address}"]\nclingate_suite')
    return f"--eval-cluster={address}"


def spec_of(work, key="key", **settings):
    return RunSpec(key, False, "own/case", "model", None, True, work, None, System(dict, settings), range(1))


def test_shards_done_apart_give_what_they_give_in_turn():
    def run():
        squares = parallel_map(lambda n: sum(parallel_map(lambda _: n, range(n))), range(5))
        return parallel_map(lambda n: n + sum(squares), [1]) + parallel_map(lambda n: -n, squares)

    finished = ()
    for _ in range(2):
        results = []
        for wanted in (range(0), range(2), range(2, 5)):
            with under_plan(ShardPlan(finished, wanted)), pytest.raises(Paused) as pause:
                run()
            assert pause.value.shards == 5
            results += pause.value.results
        finished += (results,)
    with under_plan(ShardPlan(finished)):
        assert run() == [31, 0, -1, -4, -9, -16]
    assert run() == [31, 0, -1, -4, -9, -16]


@pytest.mark.parametrize(
    ("difference", "said"),
    [
        (lambda serialized: {"versions": {**serialized.versions, "numpy": "1.0"}}, "this machine has 1.0"),
        (
            lambda serialized: {"files": dict.fromkeys(serialized.files, "other")},
            "copy of weights.bin differs",
        ),
        (lambda _: {"identity": "other"}, "copy of the model differs"),
    ],
)
def test_a_worker_that_differs_refuses(tmp_path, monkeypatch, difference, said):
    monkeypatch.setattr("clingate.engine.cluster.job._Importer.install", lambda *_: None)
    (tmp_path / "weights.bin").write_text("1")
    serialized = pack(spec_of(max, file=tmp_path / "weights.bin"), "now")
    assert (
        said
        in do_job(
            pickle.loads(pickle.dumps(Job(replace(serialized, **difference(serialized)), True)))
        ).failure
    )


def test_gpu_work_goes_to_a_worker_with_a_gpu_and_errors_stay_private(cluster, tmp_path):
    def where(*_):
        import distributed
        import pandas as pd

        return Run(pd.DataFrame({"gpus": [distributed.get_worker().state.total_resources.get("GPU", 0)]}))

    def fail(*_):
        raise ValueError("Quillward")

    client = Cluster(cluster, Store(tmp_path), lambda _: None)
    try:
        assert client.has_gpus
        for key in "abcd":
            client.start(spec_of(where, key, device="cuda"))
        assert [client.next_finished().result().table["gpus"][0] for _ in "abcd"] == [1] * 4
        client.start(spec_of(fail))
        failure = str(client.next_finished().ending)
        assert "raised ValueError" in failure
        assert "Quillward" not in failure
        # A worker's 127.0.0.1 is not this machine's.
        client.start(spec_of(where, model="openai:llama@http://127.0.0.1:1/v1"))
        assert client.next_finished() is None
    finally:
        client.close()


def test_a_long_text_run_is_sharded_and_gives_the_local_values(cluster, fragile):
    rows = (
        f"Case {n} took {'aspirin' if n % 3 else 'insulin'}.,aspirin,insulin,{'A' if n % 3 else 'B'}"
        for n in range(300)
    )
    fragile.write("questions.csv", "\n".join(["note,a,b,right", *rows]))
    fragile.append("fixtures/language_models.py", GUESSER)
    fragile.write("evals/text_own/drugs.yaml", QUIZ)
    fragile.write("thresholds.yaml", "version: 1\ngates: [{metric: accuracy, min: 0.3}]\n")
    remote = fragile.pytest("-m", "text", f"--eval-cluster={cluster}")
    assert remote.status == 0, remote.output
    assert "4 shards in 2 jobs" in remote.output
    assert 0.4 < remote.cell("accuracy")["value"] < 0.6
    values = remote.values
    assert fragile.pytest("-m", "text", "--eval-fresh").values == values


def test_restricted_data_needs_permission(cluster, fragile):
    result = fragile.pytest(f"--eval-cluster={cluster}")
    assert result.status == 4
    assert f'clingate_clusters = ["{cluster}"]' in result.output
    assert not result.trained


def test_what_only_a_worker_read_is_checked_before_its_run_is_reused(cluster, fragile):
    options = (permit(fragile, cluster), "--eval-device=cpu", "-k", "model-auroc")
    by_name = (
        "import importlib, sys; sys.path.append(os.getcwd()); ROWS = importlib.import_module('late').ROWS"
    )
    by_name += " + int(open('EXTRA'.lower()).read())"
    fragile.replace("fixtures/models.py", "from lab.settings import ROWS", by_name)
    values = []
    for rows, extra, trained in ((50, 0, True), (50, 0, False), (50, 50, True), (150, 50, True)):
        fragile.write("late.py", f"ROWS = {rows}")
        fragile.write("extra", str(extra))
        result = fragile.pytest(*options)
        assert bool(result.trained) == trained, result.output
        values.append(result.cell("auroc")["value"])
    assert len(set(values)) == 3


def test_the_values_are_those_of_a_local_run_even_if_a_worker_is_killed(cluster, fragile, undisturbed):
    options = (permit(fragile, cluster), "--eval-device=cpu")
    # The workers first get to know another version of the user's module.
    fragile.write("lab/settings.py", "ROWS = 100\n")
    older = fragile.pytest(*options)
    assert older.status == 0, older.output
    assert older.values != undisturbed.values
    fits = fragile.root / "fits.log"
    assert len(fits.read_text().split()) == 3 + 4
    assert (older.output.count("on the cluster"), older.output.count("scores, computed")) == (3 + 2, 2)
    assert "3 shards in 2 jobs" in older.output
    assert "4 shards in 2 jobs" in older.output

    fits.unlink()
    fragile.write("lab/settings.py", "ROWS = 400\n")
    fragile.write(
        "fault", "open('killed', 'w').write(str(os.getpid())); os.kill(os.getpid(), signal.SIGKILL)"
    )
    result = fragile.pytest(*options)
    assert (result.status, result.values) == (0, undisturbed.values), result.output
    killed = (fragile.root / "killed").read_text()
    assert len(set(fits.read_text().split()) - {killed, str(os.getpid())}) == 1

    assert not fragile.pytest().trained
