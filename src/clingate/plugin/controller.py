"""Gathering outcomes into the scorecard, and making the exit status agree with it."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from clingate.core.errors import ClingateError
from clingate.core.scorecard import Scorecard
from clingate.engine.assembly import suite_scorecard, why_not_a_baseline
from clingate.engine.baseline import Baseline, save_baseline
from clingate.engine.plan import Case
from clingate.engine.scores import CaseResult, unjudged
from clingate.engine.suite import Suite
from clingate.plugin import arguments
from clingate.plugin.collection import Selected
from clingate.plugin.transport import attach, failure_text, outcome_on, standing_on
from clingate.store.runs import Store

EVALUATION_KEY = "clingate_evaluation"
_STATUSES = {"waived": ("waived", "w"), "undecided": ("undecided", "?"), "reported": ("reported", ".")}
_ENDINGS = {
    pytest.ExitCode.INTERRUPTED: "The evaluation was interrupted.",
    pytest.ExitCode.NO_TESTS_COLLECTED: "No case was selected.",
}


@dataclass(eq=False)
class Controller:
    config: pytest.Config
    suite: Suite
    cases: Sequence[Case]
    store: Store
    out: Path
    baseline: Baseline | None
    save_as: Path | None
    scorecard: Scorecard | None = None
    _outcomes: dict[str, CaseResult] = field(default_factory=dict)
    mistake: str | None = None
    _other_failures: list[str] = field(default_factory=list)
    _session: pytest.Session | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[EVALUATION_KEY] = self.store.evaluation

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        # xdist invents a phase for this report, which pytest-html and JUnit would pass over.
        report.when = "teardown"
        nodes = Selected.read(self.store).case_of_node
        node = next((node for node in nodes if crashitem == node or crashitem.startswith(f"{node}@")), None)
        if node is not None:
            outcome = self._without_result(nodes[node], "error", "The worker that ran this case died.", node)
            report.nodeid, report.longrepr = node, failure_text(outcome)
            attach(report, outcome)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._other_failures.append(f"pytest could not collect {report.nodeid or 'the suite'}.")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = outcome_on(report)
        if outcome is None or (report.failed and not outcome.blocks):
            if report.failed:
                self._other_failures.append(f"The test {report.nodeid} failed.")
            if outcome is None:
                return
        # xdist runs a crashed case again; its failure stands.
        if outcome.case not in self._outcomes or self._outcomes[outcome.case].has_result:
            self._outcomes[outcome.case] = outcome
        if outcome.usage_error and self.mistake is None:
            self.mistake = outcome.usage_error
            scheduler: Any = self.config.pluginmanager.getplugin("dsession") or self._session
            scheduler.shouldstop = "a scenario cannot be run as written"

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        status = _STATUSES.get(standing_on(report) or "")
        if status is None or not report.passed:
            return None
        return *status, (status[0].upper(), {"yellow": status[0] != "reported"})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        selected = Selected.read(self.store)
        self.mistake = self.mistake or selected.mistake
        for node, case_id in selected.case_of_node.items():
            if case_id not in self._outcomes:
                self._outcomes[case_id] = self._without_result(
                    case_id, "not_run", "The case was selected and never ran.", node
                )
        scorecard = suite_scorecard(
            self.suite,
            self.cases,
            self._outcomes,
            selection=arguments.selection(self.config),
            problems=list(self._problems(selected, exitstatus)),
            baseline=self.baseline,
        )
        if self.save_as is not None:
            scorecard = self._kept(scorecard, self.save_as)
        try:
            self.config.hook.pytest_clingate_report(scorecard=scorecard, folder=self.out, config=self.config)
        except ClingateError as error:
            scorecard = scorecard.with_problem(str(error))
        self.scorecard = scorecard
        if self.mistake:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif scorecard.blocked and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if self.mistake:
            terminalreporter.write_line(f"ERROR: {self.mistake}", red=True)
        elif self.scorecard is not None:
            self.config.hook.pytest_clingate_summary(scorecard=self.scorecard, terminal=terminalreporter)

    def _without_result(self, case_id: str, verdict: Any, reason: str, node: str) -> CaseResult:
        case = next(case for case in self.cases if case.id == case_id)
        return unjudged(case, verdict, reason, arguments.rerun_command(self.config, node))

    def _problems(self, selected: Selected, status: int) -> Iterator[str]:
        yield from filter(None, [self.mistake, *self._other_failures])
        for scenario in selected.uncollected:
            yield f"No test collects the scenario {scenario}. Add it to a `scenarios` mark."
        explained = self.mistake or (
            status == pytest.ExitCode.TESTS_FAILED
            and (self._other_failures or any(outcome.blocks for outcome in self._outcomes.values()))
        )
        if status != pytest.ExitCode.OK and not explained:
            yield _ENDINGS.get(status, f"pytest ended with status {int(status)}.")  # type: ignore[call-overload]

    def _kept(self, scorecard: Scorecard, path: Path) -> Scorecard:
        refusal = why_not_a_baseline(self.suite, self.cases, self._outcomes)
        if refusal is None:
            try:
                save_baseline(path, scorecard, self.suite.rules.thresholds, self.store)
            except ClingateError as error:
                refusal = str(error)
        if refusal is not None:
            return scorecard.with_problem(f"The evaluation was not saved as a baseline. {refusal}")
        extent = "a complete" if scorecard.complete else "a partial"
        notice = f"Saved as {extent} baseline in {path}. It holds row-level data."
        return scorecard.model_copy(update={"notices": (*scorecard.notices, notice)})
