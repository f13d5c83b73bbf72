import shutil
import threading
from pathlib import Path

import grimp
import pytest
from sklearn.linear_model import LogisticRegression

import clingate
from clingate.engine.registry import load_registry
from clingate.store.code_identity import (
    RUN_CODE,
    code_digest,
    own_source_digest,
    source_digest_for,
    sources_for,
)
from clingate.store.fingerprint import clingate_modules


def test_a_missing_package_is_an_error_even_beside_one_that_exists():
    with pytest.raises(RuntimeError, match="'absent'"):
        own_source_digest("core", "absent")


def test_a_folder_with_only_bytecode_left_is_an_error(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/gone.cpython-311.pyc").write_text("")
    with pytest.raises(RuntimeError, match="no source files"):
        code_digest(tmp_path)


@pytest.mark.parametrize("name", ["module.py", "guidelines.yaml", "nested/demo.csv"])
def test_code_and_data_files_change_the_digest(name, tmp_path):
    (tmp_path / "nested").mkdir()
    (tmp_path / name).write_text("1")
    before = code_digest.__wrapped__(tmp_path)
    (tmp_path / name).write_text("2")
    assert code_digest.__wrapped__(tmp_path) != before


PACKAGE = Path(clingate.__file__).parent


def covered(*things):
    return {path.relative_to(PACKAGE).as_posix() for path in sources_for(RUN_CODE, clingate_modules(*things))}


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("clingate", cache_dir=None)


@pytest.mark.parametrize("name", load_registry().tasks)
def test_a_run_is_keyed_on_all_that_its_task_imports_and_on_no_other_task(imports, name):
    tasks = load_registry().tasks
    files, feature = covered(tasks[name]), tasks[name].prepare.__module__.rpartition(".")[0]
    needed = imports.find_upstream_modules(feature, as_package=True) | imports.find_descendants(feature)
    for module in needed - {"clingate"}:
        path = module.removeprefix("clingate.").replace(".", "/")
        assert {f"{path}.py", f"{path}/__init__.py"} & files, module
    other_tasks = {file for file in files if file.endswith("/task.py")} - {"measure/task.py"}
    assert other_tasks == {feature.removeprefix("clingate.").replace(".", "/") + "/task.py"}


def test_a_run_is_keyed_on_any_feature_that_its_recipe_can_reach():
    def imports_late():
        from clingate import rag

        return rag

    assert "text/rag/run.py" not in covered(clingate.classifier(LogisticRegression()).factory)
    for factory in (clingate.rag, lambda: clingate.rag, imports_late, threading.Lock()):
        assert "text/rag/run.py" in covered(factory)


def test_a_runs_code_changes_with_its_own_feature_and_with_no_other(tmp_path, monkeypatch):
    def digest_after_editing(name):
        # A folder of its own, since a process reads each file once.
        copy = tmp_path / name.replace("/", "-")
        shutil.copytree(PACKAGE / "tabular", copy / "tabular", ignore=shutil.ignore_patterns("__pycache__"))
        (copy / "tabular" / name).write_text("edited")
        monkeypatch.setattr("clingate.store.code_identity._OWN_FOLDER", copy)
        return source_digest_for(["tabular"], modules)

    modules = ["clingate.tabular.prediction.task"]
    before = source_digest_for(["tabular"], modules)
    assert digest_after_editing("federated/task.py") == before
    assert before not in map(digest_after_editing, ["prediction/run.py", "models/torch.py"])
