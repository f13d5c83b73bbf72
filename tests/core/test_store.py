import stat
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from clingate.core.run import Run
from clingate.store.runs import RunFailedError, Store


class Counted:
    def __init__(self, error=None):
        self.calls, self.error = 0, error

    def __call__(self):
        self.calls += 1
        if self.error:
            raise self.error
        return Run(pd.DataFrame({"risk": [0.25] * 500}), {"rate": 0.1})


def test_a_run_is_computed_once_across_workers_and_evaluations(tmp_path):
    compute = Counted()
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: Store(tmp_path).run("key", compute), range(8)))
    assert compute.calls == 1
    assert all(run.facts == {"rate": 0.1} and run.table["risk"].sum() == 125 for run in runs)


def test_fresh_ignores_earlier_evaluations_but_not_its_own(tmp_path):
    compute, store = Counted(), Store(tmp_path)
    Store(tmp_path).run("key", compute)
    store.run("key", compute, fresh=True)
    store.run("key", compute, fresh=True)
    assert compute.calls == 2


def test_a_failure_is_not_repeated_within_an_evaluation_nor_kept_after_it(tmp_path):
    compute, store = Counted(RunFailedError("Out of memory.")), Store(tmp_path)
    for each in (store, store, Store(tmp_path)):
        with pytest.raises(RunFailedError, match="Out of memory"):
            each.run("key", compute)
    assert compute.calls == 2


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"0.1", b"0.9"), lambda b: b""]
)
def test_a_damaged_run_is_computed_again(tmp_path, damage):
    compute = Counted()
    Store(tmp_path).run("key", compute)
    path = tmp_path / "runs/key.zip"
    path.write_bytes(damage(path.read_bytes()))
    assert Store(tmp_path).run("key", compute).facts == {"rate": 0.1}
    assert compute.calls == 2


def test_the_store_is_private_and_an_unkept_run_leaves_nothing(tmp_path):
    store = Store(tmp_path / "store")
    store.run("kept", Counted())
    store.run("passing", Counted(), keep=False)
    store.clear_scratch()
    assert [path.name for path in store.root.rglob("*.zip")] == ["kept.zip"]
    assert all(
        stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in (store.root, *store.root.rglob("*"))
    )
