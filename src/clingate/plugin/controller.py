"""Gathering case results into the scorecard, the exit status and pytest.html."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import pytest

from clingate.core.errors import ClingateError, InputError
from clingate.core.files import write_text
from clingate.core.local_paths import without_paths
from clingate.core.scorecard import Scorecard
from clingate.engine.assembly import suite_scorecard, why_not_a_baseline
from clingate.engine.baseline import Baseline, save_baseline
from clingate.engine.plan import Case, every_case
from clingate.engine.rule_checks import refuse_idle_rules
from clingate.engine.scores import CaseResult, unjudged
from clingate.engine.suite import Suite
from clingate.plugin import arguments
from clingate.plugin.collection import Selected
from clingate.plugin.worker import attach, failure_text, result_on, standing_on
from clingate.report import views
from clingate.report.figures import case_images
from clingate.report.output import summary_fragment
from clingate.report.terminal import after_details, details, plain
from clingate.store.runs import Store

EVALUATION_KEY = "clingate_evaluation"
# For a test that did not fail, its outcome by the standing of its worst cell: a word, a letter and a warning.
_STATUSES = {
    "expected": ("blocked as expected", "x", True),
    "waived": ("waived", "w", True),
    "undecided": ("undecided", "?", True),
    "uncovered": ("not covered", "?", True),
    "screened": ("screened", ".", False),
    "reported": ("reported", ".", False),
}
_ENDINGS = {
    pytest.ExitCode.INTERRUPTED: "The evaluation was interrupted.",
    pytest.ExitCode.NO_TESTS_COLLECTED: "No case was selected.",
}


@dataclass(eq=False)
class Controller:
    """The plugin of the one process that reports. It sees every test report, a worker's too."""

    config: pytest.Config
    suite: Suite
    cases: Sequence[Case]
    store: Store
    out: Path
    baseline: Baseline | None
    save_as: Path | None
    scorecard: Scorecard | None = None
    _results: dict[str, CaseResult] = field(default_factory=dict)
    usage_error: str | None = None
    _other_failures: list[str] = field(default_factory=list)
    _session: pytest.Session | None = None
    _saved: str = ""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Keep the session, so that a usage error can stop it."""
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Tell an xdist worker which evaluation it belongs to."""
        node.workerinput[EVALUATION_KEY] = self.store.evaluation

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        """Give an error cell to the case whose worker died."""
        # xdist invents a phase for this report, which pytest-html and JUnit would pass over.
        report.when = "teardown"
        nodes = Selected.read(self.store).case_of_node
        node = next((node for node in nodes if crashitem == node or crashitem.startswith(f"{node}@")), None)
        if node is not None:
            result = self._without_result(nodes[node], "error", "The worker that ran this case died.", node)
            report.nodeid, report.longrepr = node, failure_text(result)
            attach(report, result)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """Count a failure to collect as a problem."""
        if report.failed:
            self._other_failures.append(f"pytest could not collect {report.nodeid or 'the suite'}.")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Keep the case's result, and count any other failure as a problem."""
        result = result_on(report)
        if report.failed and (result is None or not result.blocks):
            self._other_failures.append(f"The test {report.nodeid} failed.")
        if result is None:
            return
        # xdist runs a crashed case again; its failure stands.
        if result.case not in self._results or self._results[result.case].has_result:
            self._results[result.case] = result
        if result.usage_error and self.usage_error is None:
            self.usage_error = result.usage_error
            scheduler: Any = self.config.pluginmanager.getplugin("dsession") or self._session
            scheduler.shouldstop = "a scenario cannot be run as written"

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        """Show a passed test as waived, screened or the like, if its gate was not met outright."""
        status = _STATUSES.get(standing_on(report) or "")
        if status is None or not report.passed:
            return None
        word, letter, warns = status
        return word, letter, (word.upper(), {"yellow": warns})

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """Assemble the scorecard, hand it to the suite's plugins, and set the exit status."""
        selected = Selected.read(self.store)
        self.usage_error = self.usage_error or selected.usage_error
        for node, case_id in selected.case_of_node.items():
            if case_id not in self._results:
                reason = "The case was selected and never ran."
                self._results[case_id] = self._without_result(case_id, "not_run", reason, node)
        try:
            refuse_idle_rules(self.suite, every_case(self.suite), self._results)
        except InputError as error:
            self.usage_error = self.usage_error or str(error)
        scorecard = suite_scorecard(
            self.suite,
            self.cases,
            self._results,
            selection=arguments.selection(self.config),
            problems=list(self._problems(selected, exitstatus)),
            baseline=self.baseline,
        )
        if self.save_as is not None:
            scorecard = self._saved_as_baseline(scorecard, self.save_as)
        scorecard = without_paths(scorecard, self.suite.root)
        try:
            self.config.hook.pytest_clingate_report(scorecard=scorecard, folder=self.out, config=self.config)
        except ClingateError as error:
            scorecard = scorecard.with_problem(str(error))
        self.scorecard = scorecard
        if self.usage_error:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif scorecard.blocked and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """End the output with the usage error, or else with the suite's own summary.

        They say why cases failed, so pytest's section and line for each such case are left to -v.
        """
        summary, verbose = self.config.hook.pytest_clingate_summary, self.config.option.verbose > 0
        with pytest.MonkeyPatch.context() as patch:
            if not verbose and (self.usage_error or (self.scorecard and summary.get_hookimpls())):
                for outcome in {"failed", "error"} & set(terminalreporter.stats):
                    reports = terminalreporter.stats[outcome]
                    patch.setitem(terminalreporter.stats, outcome, [r for r in reports if not _is_told(r)])
            yield
        if self.usage_error:
            terminalreporter.write_line(f"ERROR: {self.usage_error}", red=True)
        elif self.scorecard is not None:
            if verbose:
                terminalreporter.section("every cell")
                terminalreporter.write_line(details(self.scorecard, colour=terminalreporter.hasmarkup))
            # The last notice, if a baseline was saved, gets a line that no cut can take.
            notices = self.scorecard.notices[: -1 if self._saved else None]
            shown = self.scorecard.model_copy(update={"notices": notices})
            with after_details(verbose):
                summary(scorecard=shown, terminal=terminalreporter)
            for line in self._whereabouts():
                terminalreporter.write_line(plain(without_paths(line, self.config.invocation_params.dir)))

    def _whereabouts(self) -> Iterator[str]:
        """Say where the baseline and the report were written."""
        if self._saved:
            yield self._saved
        if (report := self.out / "report.html").is_file():
            yield f"The report is {report}"

    def _without_result(self, case_id: str, verdict: Any, reason: str, node: str) -> CaseResult:
        case = next(case for case in self.cases if case.id == case_id)
        return unjudged(case, verdict, reason, arguments.rerun_command(self.config, node))

    def _problems(self, selected: Selected, status: int) -> Iterator[str]:
        yield from filter(None, [self.usage_error, *self._other_failures])
        for scenario in selected.uncollected:
            yield f"No test collects the scenario {scenario}. Add it to a `scenarios` mark."
        explained = self.usage_error or (
            status == pytest.ExitCode.TESTS_FAILED
            and (self._other_failures or any(result.blocks for result in self._results.values()))
        )
        if status != pytest.ExitCode.OK and not explained:
            yield _ENDINGS.get(status, f"pytest ended with status {int(status)}.")  # type: ignore[call-overload]

    def _saved_as_baseline(self, scorecard: Scorecard, path: Path) -> Scorecard:
        refusal = why_not_a_baseline(self.suite, self.cases, self._results)
        if refusal is None:
            try:
                save_baseline(path, scorecard, self.suite.rules.thresholds, self.store, self.baseline)
            except ClingateError as error:
                refusal = str(error)
        if refusal is not None:
            return scorecard.with_problem(f"The evaluation was not saved as a baseline. {refusal}")
        extent = "a complete" if scorecard.complete else "a partial"
        self._saved = f"Saved as {extent} baseline in {path}. It holds row-level data."
        notes = {"notices": (*scorecard.notices, self._saved), "advice": (*scorecard.advice, self._saved)}
        return scorecard.model_copy(update=notes)


def _is_told(report: pytest.TestReport) -> bool:
    """Tell whether a failed report says no more than its cells do. One with a traceback says more."""
    result = result_on(report)
    return result is not None and report.longrepr == failure_text(result)


def write_whole(path: Path, session: pytest.Session, text: str) -> None:
    """Write one of pytest's own reports atomically, or else fail the session."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)
    except OSError as error:
        sys.stderr.write(f"ERROR: {path}: The report cannot be written: {error.strerror}.\n")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@dataclass(eq=False)
class HtmlReport:
    """Adds the matrix, verdicts and plots to pytest.html. pytest-html escapes none of it."""

    controller: Controller
    _cleaned: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Make pytest-html write atomically, so that a kill or a full disk leaves no half page."""
        for plugin in session.config.pluginmanager.get_plugins():
            if type(plugin).__module__.startswith("pytest_html") and hasattr(plugin, "_write_report"):
                path = vars(plugin)["_report_path"]
                vars(plugin)["_write_report"] = partial(write_whole, path, session)

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_report_title(self, report: Any) -> None:
        """Set the page's title, and take local paths out of its table of the environment."""
        report.title = "clingate cases"
        report.set_data("environment", without_paths(report.data["environment"]))

    @pytest.hookimpl(optionalhook=True, trylast=True)
    def pytest_html_results_table_html(self, data: list[str]) -> None:
        """Take local paths out of a case's traceback and output."""
        # Most cases have the same text, which says that there was no output.
        if (texts := tuple(data)) not in self._cleaned:
            self._cleaned[texts] = without_paths(texts, self.controller.suite.root)
        data[:] = self._cleaned[texts]

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        """Put the score matrix on top."""
        if self.controller.scorecard is not None:
            prefix.append(summary_fragment(without_paths(self.controller.scorecard)))

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        """Add the columns of the verdict and the value."""
        cells[2:2] = [
            '<th class="sortable" data-column-type="verdict">Verdict</th>',
            "<th>Value (95% interval)</th>",
        ]

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        """Fill in a case's verdicts and values."""
        result = result_on(report)
        case_cells = result.cells if result else ()
        verdicts = ", ".join(dict.fromkeys(cell.status for cell in case_cells))
        values = (
            escape((f"{cell.slice}: " if len(case_cells) > 1 else "") + views.estimate_text(cell))
            for cell in case_cells
        )
        cells[2:2] = [f'<td class="col-verdict">{escape(verdicts)}</td>', f"<td>{'<br>'.join(values)}</td>"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Attach plots to a failing case."""
        if report.failed and (result := result_on(report)):
            from pytest_html import extras

            images = [extras.svg(image, name="Plot") for image in case_images(result.cells, result.exhibits)]
            vars(report)["extras"] = [*getattr(report, "extras", []), *images]
