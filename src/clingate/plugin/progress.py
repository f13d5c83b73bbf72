"""Progress under pytest: one line in place of the rows of dots, or with -v a line for each step."""

import os
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

import pytest

from clingate.engine.plan import Case
from clingate.engine.progress import ProgressLine
from clingate.plugin.collection import Selected
from clingate.store.runs import Store


class ProgressLines:
    """Prints progress on the real terminal, whatever pytest is capturing.

    It must be made at configuration, while standard error is not captured. Its hooks are the controller's.
    Where ordinary tests are selected too, pytest's dots stay as they are.
    """

    def __init__(self, config: pytest.Config, store: Store, cases: Sequence[Case]) -> None:
        self._config, self._store = config, store
        self._systems = {case.id: (case.scenario, case.system.name) for case in cases}
        self._terminal = os.fdopen(os.dup(2), "w", encoding="utf-8", errors="replace")
        self._verbose = getattr(config.option, "verbose", 0) > 0
        self._mid_line = True
        self._line: ProgressLine | None = None
        self._cases: dict[str, str] = {}
        self._openers: set[str] = set()
        self._started: dict[str, float] = {}
        self._ended: set[str] = set()
        # The seconds that each took, by whether it is an opener.
        self._seconds: dict[bool, list[float]] = {True: [], False: []}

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
            self._started[self._case(nodeid)] = time.monotonic()
            self._line.count(len(self._ended), len(self._cases), self._share_done())
            self._line.show(", ".join(self._started))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Count the case that has ended."""
        case = self._case(nodeid)
        if (start := self._started.pop(case, None)) is not None and case not in self._ended:
            self._ended.add(case)
            self._seconds[case in self._openers].append(time.monotonic() - start)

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
            self._openers = set(
                {self._systems[case]: case for case in reversed(self._cases.values())}.values()
            )

    def _case(self, nodeid: str) -> str:
        # Some versions of xdist add the group's name to the id.
        return self._cases.get(nodeid.partition("@")[0], nodeid)

    def _share_done(self) -> float:
        """Project the share of the work that is done. A system's first case pays for its run, so is apart."""
        done = whole = 0.0
        for opens, cases in ((True, len(self._openers)), (False, len(self._cases) - len(self._openers))):
            if seconds := self._seconds[opens]:
                done += sum(seconds)
                whole += sum(seconds) / len(seconds) * max(cases, len(seconds))
        return done and done / whole
