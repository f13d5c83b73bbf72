"""pytest.html: the matrix on top, verdict columns, and a plot for each failing case.

pytest-html escapes none of what is added here.
"""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import Any

import pytest

from clingate.plugin.controller import Controller
from clingate.plugin.transport import outcome_on
from clingate.report import views
from clingate.report.figures import case_images
from clingate.report.html import summary_fragment


@dataclass(eq=False)
class HtmlReport:
    controller: Controller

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
