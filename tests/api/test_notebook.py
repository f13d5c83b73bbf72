"""The examples of docs/topics/python.md, as the cells of a notebook in a real kernel."""

import re
import runpy
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
PAGE = DOCS / "topics/python.md"
# What a check could spoil for the cells that follow it: a kernel owns the streams, the signals and a loop.
BEFORE = """
import asyncio, logging, signal, sys, warnings
def state():
    return sys.stdout, sys.stderr, signal.getsignal(signal.SIGINT), logging.root.manager.disable
before = state()
assert asyncio.get_running_loop().is_running()
"""
BLOCKED = "clingate.check_deid(gold, detected).assert_ships()"
MISTAKE = "clingate.check_predictions(risks, label='dead', score='risk')"
AFTER = """
assert state() == before
print("printed")
warnings.warn("warned")
logging.error("logged")
"""


def test_the_guide_runs_in_a_notebook(project, tmp_path, monkeypatch):
    folder = tmp_path / "notebooks"
    folder.mkdir()
    project.root.rename(folder / "my-suite")
    monkeypatch.chdir(folder)
    runpy.run_path(str(DOCS / "examples/tables.py"), run_name="__main__")
    for name in ("CLINGATE_STORE", "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    # Under pytest, a kernel would leave its file descriptors alone.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    files = set(folder.rglob("*"))

    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    cells = [nbformat.v4.new_code_cell(source) for source in (BEFORE, *examples, BLOCKED, MISTAKE, AFTER)]
    for cell in cells[-3:-1]:
        cell.metadata.tags = ["raises-exception"]
    kernel = AsyncKernelManager(kernel_name="python3", ip="127.0.0.1")
    kernel.kernel_spec.argv[0] = sys.executable
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, km=kernel, startup_timeout=600).execute(cwd=str(folder), cleanup_kc=True)

    _, *cards, frame, blocked, mistake, after = (cell.outputs for cell in notebook.cells)
    for (shown,), metric in zip(cards, ("AUROC", "privacy", "identifier", "AUROC"), strict=True):
        assert re.search(rf"(May this|may ship).*<table.*{metric}", shown.data["text/html"], re.S)
    assert "mia_auroc" in frame[0].data["text/html"]
    assert (blocked[0].ename, blocked[0].evalue[:7]) == ("AssertionError", "Blocked")
    assert (mistake[0].ename, mistake[0].evalue[-20:]) == ("InputError", "Did you mean 'died'?")
    assert "S1000" not in nbformat.writes(notebook)
    streams = "".join(output.text for output in after)
    assert all(word in streams for word in ("printed", "warned", "logged"))
    assert set(folder.rglob("*")) == files
