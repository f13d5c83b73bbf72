"""Looking at the runs of many cases before any is scored: for --eval-plan, and for --eval-cluster."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field

import pytest

from clingate.core.errors import ClingateError
from clingate.engine.cluster.client import Cluster, Dispatcher
from clingate.engine.plan import Case
from clingate.engine.runner import Runner, run_statuses
from clingate.plugin.arguments import CLUSTERS_KEY
from clingate.plugin.collection import case_of, fixture_functions, fixtures_of
from clingate.report.terminal import aligned


@dataclass(eq=False)
class PlanPrinter:
    """Stands in for the worker, and lists which runs are stored. It runs no system and writes no report."""

    runner: Runner
    _states: dict[tuple[str, str, str], str] = field(default_factory=dict)
    _unplanned: bool = False

    @pytest.fixture
    def score(self, request: pytest.FixtureRequest) -> None:
        """Note the state of the case's runs, and skip the test."""
        case: Case = request.param
        try:
            for status in run_statuses(self.runner, case, fixtures_of(request, self.runner.store, case)):
                spec = status.spec
                state = status.state if spec.keep else "to compute, every time"
                self._states[spec.scenario, spec.name, spec.further or "its own"] = state
        except (ClingateError, pytest.skip.Exception) as error:
            self._unplanned = True
            cause = str(error) if isinstance(error, ClingateError) else "A fixture skips it."
            run = (case.scenario, case.system.name, "its own")
            self._states.setdefault(run, f"cannot be planned: {cause}")
        pytest.skip("only planning")

    @pytest.fixture
    def gate(self) -> None:
        """Stand in for the `gate` fixture, which no test reaches."""

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Drop the tests that are not cases."""
        items[:] = filter(case_of, items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Print nothing for the skipped tests."""
        return None if report.failed else ("", "", "")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """End with a usage error if some run could not be planned."""
        if self._unplanned:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Print the table of runs."""
        yield
        rows = [(*run, state) for run, state in self._states.items()]
        stored = sum(state == "stored" for state in self._states.values())
        for line in aligned(("Scenario", "System", "Run", "State"), rows):
            terminalreporter.write_line(line)
        terminalreporter.write_line(f"\n{stored} of {len(rows)} runs are stored. Nothing was evaluated.")


def refusal_to_send(cases: Iterable[Case], address: str, permitted: Iterable[str]) -> str | None:
    """Say why the cases may not be sent, if so. Even a local scheduler may have workers anywhere."""
    restricted = next((case for case in cases if case.restricted), None)
    if restricted is None or address in permitted:
        return None
    return (
        f"The data of {restricted.scenario} is restricted, so nothing was sent to the cluster. If the data's "
        f'agreement allows it, add {CLUSTERS_KEY} = ["{address}"] to the pytest settings in pyproject.toml.'
    )


@dataclass(eq=False)
class LookAhead:
    """Sends the runs of all the selected cases to the cluster, when the first of them is scored."""

    runner: Runner
    cluster: Cluster
    _sent: set[str] = field(default_factory=set)

    def __call__(self, request: pytest.FixtureRequest) -> None:
        if request.node.nodeid in self._sent:
            return
        items = [item for item in request.session.items if self._can_plan(item, request.node)]
        self._sent |= {item.nodeid for item in items}
        cases = [case for case in map(case_of, items) if case]
        strictest = max(cases, key=lambda case: case.restricted)
        fixtures = fixtures_of(request, self.runner.store, strictest)
        Dispatcher(self.runner, fixtures, self.cluster, passed_over=(pytest.skip.Exception,)).compute(cases)

    def _can_plan(self, item: pytest.Item, running: pytest.Item) -> bool:
        """Tell whether the running test, through which fixtures are got, would get the item's own."""
        case = case_of(item)
        if case is None or item.nodeid in self._sent:
            return False
        if item.parent is running.parent:
            return True
        names = {entry.fixture for entry in self.runner.planner.scenario(case).spec.systems.values()}
        return all([*fixture_functions(item, name)] == [*fixture_functions(running, name)] for name in names)
