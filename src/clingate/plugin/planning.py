"""--eval-plan: which runs are stored and which would be computed. No system is run and no report written."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, field

import pytest

from clingate.core.errors import ClingateError
from clingate.engine.plan import Case
from clingate.engine.run_status import needs
from clingate.engine.runner import Runner
from clingate.plugin.collection import case_of, fixtures_of
from clingate.report.terminal import aligned


@dataclass(eq=False)
class PlanPrinter:
    runner: Runner
    _states: dict[tuple[str, str, str], str] = field(default_factory=dict)
    _unplanned: bool = False

    @pytest.fixture
    def score(self, request: pytest.FixtureRequest) -> None:
        case: Case = request.param
        try:
            for need in needs(self.runner, case, fixtures_of(request, self.runner.store, case)):
                order = need.order
                state = need.state if order.keep else "to compute, every time"
                self._states[order.scenario, order.name, order.further or "its own"] = state
        except (ClingateError, pytest.skip.Exception) as error:
            self._unplanned = True
            cause = str(error) if isinstance(error, ClingateError) else "A fixture skips it."
            self._states.setdefault(
                (case.scenario, case.system.name, "its own"), f"cannot be planned: {cause}"
            )
        pytest.skip("only planning")

    @pytest.fixture
    def gate(self) -> None:
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = filter(case_of, items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        return None if report.failed else ("", "", "")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._unplanned:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        rows = [(*run, state) for run, state in self._states.items()]
        stored = sum(state == "stored" for state in self._states.values())
        for line in aligned(("Scenario", "System", "Run", "State"), rows):
            terminalreporter.write_line(line)
        terminalreporter.write_line(f"\n{stored} of {len(rows)} runs are stored. Nothing was evaluated.")
