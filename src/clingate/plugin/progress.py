"""Progress under pytest: one line in place of the rows of dots, or with -v a line for each step."""

import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

import pytest

from clingate.engine.progress import ProgressLine
from clingate.plugin.collection import Selected
from clingate.store.runs import Store


class ProgressLines:
    """Prints progress on the real terminal, whatever pytest is capturing.

    It must be made at configuration, while standard error is not captured. Its hooks are the controller's.
    Where ordinary tests are selected too, pytest's dots stay as they are.
    """

    def __init__(self, config: pytest.Config, store: Store) -> None:
        self._config, self._store = config, store
        self._terminal = os.fdopen(os.dup(2), "w", encoding="utf-8", errors="replace")
        self._verbose = getattr(config.option, "verbose", 0) > 0
        self._mid_line = True
        self._line: ProgressLine | None = None
        self._cases: dict[str, str] = {}
        self._running: dict[str, str] = {}
        self._ended: set[str] = set()

    def __call__(self, message: str) -> None:
        """Report a step of a run."""
        if self._line is not None:
            self._line.show(message)
        elif self._verbose:
            start = "\n" if self._mid_line else ""
            with suppress(OSError):
                os.write(self._terminal.fileno(), f"{start}[clingate] {message}\n".encode())
            self._mid_line = False

    def expect_other_output(self) -> None:
        """Start the next message on a new line, as pytest may have written part of one."""
        self._mid_line = True

    def close(self) -> None:
        """Close the copy of standard error."""
        with suppress(OSError):
            self._terminal.close()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Start the line, in a run with no workers."""
        self._begin(len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        """Start the line, once a worker has collected."""
        self._begin(len(ids))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        """Show the case that starts, and any that other workers are on."""
        if self._line is not None:
            self._running[nodeid] = self._cases.get(nodeid.partition("@")[0], "")
            self._line.count(len(self._ended), len(self._cases))
            self._line.show(", ".join(self._running.values()))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Count the case that has ended."""
        self._running.pop(nodeid, None)
        self._ended.add(nodeid)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        """Keep a report's category, and drop its letter and word, so that pytest prints nothing for it."""
        status = yield
        return status if self._line is None else (status[0], "", "")

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        """Erase the line when the cases end, however they do."""
        try:
            return (yield)
        finally:
            if self._line is not None:
                self._line.clear()
            self._line = None

    def _begin(self, selected: int) -> None:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if self._verbose or reporter is None or self._line is not None:
            return
        self._cases = Selected.read(self._store).case_of_node
        if 0 < selected == len(self._cases):
            reporter.showfspath = False
            self._line = ProgressLine(self._terminal)
