"""pytest.html: the matrix on top, verdict columns, and a plot for each failing case.

pytest-html escapes none of what is added here.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import pytest

from clingate.core.files import write_text
from clingate.plugin.controller import Controller
from clingate.plugin.transport import outcome_on
from clingate.report import views
from clingate.report.figures import case_images
from clingate.report.output import summary_fragment


@dataclass(eq=False)
class HtmlReport:
    controller: Controller

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # pytest-html writes in place, so a kill or a full disk would leave half a page.
        for plugin in session.config.pluginmanager.get_plugins():
            if type(plugin).__module__.startswith("pytest_html") and hasattr(plugin, "_write_report"):
                vars(plugin)["_write_report"] = partial(
                    self._write_whole, vars(plugin)["_report_path"], session
                )

    def _write_whole(self, path: Path, session: pytest.Session, page: str) -> None:
        try:
            write_text(path, page)
        except OSError as error:
            sys.stderr.write(f"ERROR: {path}: The report cannot be written: {error.strerror}.\n")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_report_title(self, report: Any) -> None:
        report.title = "clingate cases"

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if self.controller.scorecard is not None:
            prefix.append(summary_fragment(self.controller.scorecard))

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        cells[2:2] = [
            '<th class="sortable" data-column-type="verdict">Verdict</th>',
            "<th>Value (95% interval)</th>",
        ]

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        outcome = outcome_on(report)
        found = outcome.cells if outcome else ()
        verdicts = ", ".join(dict.fromkeys(cell.status for cell in found))
        values = (
            escape((f"{cell.slice}: " if len(found) > 1 else "") + views.estimate_text(cell))
            for cell in found
        )
        cells[2:2] = [f'<td class="col-verdict">{escape(verdicts)}</td>', f"<td>{'<br>'.join(values)}</td>"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and (outcome := outcome_on(report)):
            from pytest_html import extras

            images = [
                extras.svg(image, name="Plot") for image in case_images(outcome.cells, outcome.exhibits)
            ]
            vars(report)["extras"] = [*getattr(report, "extras", []), *images]
