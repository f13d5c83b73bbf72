"""What pytest and the checks print while they run, and how they end."""

import io
import os
import re
import subprocess
import sys
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from clingate.engine.progress import ProgressLine
from clingate.plugin import progress

DOTS = re.compile(r"^evals/\S+ [.F]+", re.MULTILINE)


def test_failed_gates_are_left_to_the_summary_unless_verbose(project):
    project.replace("thresholds.yaml", "min: 0.7", "min: 0.99")
    brief, full = project.pytest(verbose=False), project.pytest()
    assert (brief.status, "model: blocked." in brief.output, "1 failed" in brief.output) == (1, True, True)
    assert [words in brief.output for words in ("FAILURES", "rerun with", "every cell =", "%]")] == [
        False
    ] * 4
    assert [words in full.output for words in ("FAILURES", "rerun with", "every cell =", "%]")] == [True] * 4
    assert ("-v lists" in brief.output, "-v lists" in full.output) == (True, False)


def test_an_error_keeps_its_cause_and_an_ordinary_test_its_looks(project):
    project.replace("evals/tabular_own/death.yaml", "label: died", "label: dide")
    project.write("evals/test_mine.py", "def test_mine():\n    assert 1 + 1 == 3\n")
    output = project.pytest(verbose=False).output
    assert " ".join(output.split()).count("Did you mean 'died'?") == 1
    assert ("assert (1 + 1) == 3" in output, bool(DOTS.search(output))) == (True, True)
    assert "FAILED evals/test_mine.py::test_mine" in output


def test_without_the_summary_plugin_pytest_shows_the_failures(project):
    project.replace("thresholds.yaml", "min: 0.7", "min: 0.99")
    project.replace("conftest.py", '"plugins.score_matrix",', "")
    assert "rerun with" in project.pytest(verbose=False).output


def test_a_log_gets_a_line_each_time_the_wait_doubles():
    log, now = io.StringIO(), [0.0]
    line = ProgressLine(log, lambda: now[0])
    for done in range(600):
        now[0] = float(done)
        line.count(done, 600)
        line.show("auroc")
    lines = log.getvalue().splitlines()
    assert (len(lines), lines[2]) == (5, "[120 of 600 cases, about 8 min left] auroc")


@pytest.mark.skipif(sys.platform == "win32", reason="It has no pty")
@pytest.mark.parametrize(
    "command",
    [
        "pytest evals",
        "pytest evals -n 1",
        "clingate.cli check predictions cohort.csv --label died --score age --ranking",
    ],
)
def test_a_terminal_gets_one_line_that_is_rewritten_and_then_erased(project, command):
    ours, theirs = os.openpty()
    variables = {name: value for name, value in os.environ.items() if not re.match("PYTEST_|CI$", name)}
    streams = {"stdout": theirs, "stderr": theirs, "env": variables | {"TERM": "xterm"}}
    with subprocess.Popen([sys.executable, "-m", *command.split()], cwd=project.root, **streams):
        os.close(theirs)
        output = b""
        # Linux ends a terminal's output with an error.
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                output += chunk
    drawn = output.decode().split("\r\x1b[K")
    counted = [index for index, text in enumerate(drawn) if re.match(r"\[\d+ of \d+ cases", text)]
    assert len(counted) > 1
    assert not any("\n" in text for text in drawn[counted[0] : counted[-1] + 1])
    assert "May ship" in drawn[counted[-1] + 1]


def test_the_time_left_sets_the_first_case_of_each_system_apart(monkeypatch):
    cases = [
        SimpleNamespace(id=f"{system}{number}", scenario="s", system=SimpleNamespace(name=system))
        for system in "ab"
        for number in range(3)
    ]
    selected, now = progress.Selected(case_of_node={case.id: case.id for case in cases}), [0.0]
    monkeypatch.setattr(progress.Selected, "read", lambda _store: selected)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    plugins = SimpleNamespace(get_plugin=lambda _name: SimpleNamespace())
    config = SimpleNamespace(option=None, pluginmanager=plugins)
    with closing(progress.ProgressLines(config, None, cases)) as lines:
        lines.pytest_collection_finish(SimpleNamespace(items=cases))
        for case, seconds in (("a0", 10), ("a1", 1)):
            lines.pytest_runtest_logstart(case)
            now[0] += seconds
            lines.pytest_runtest_logfinish(case)
        assert lines._share_done() == 11 / (2 * 10 + 4 * 1)
