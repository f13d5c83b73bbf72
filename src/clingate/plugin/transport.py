"""How a case's result travels on a test report, and how it reads there."""

from __future__ import annotations

from collections.abc import Sequence

import pytest

from clingate.engine.scores import CaseResult
from clingate.report.views import severity

_PROPERTIES = ("value", "low", "high", "n", "verdict")


def attach(report: pytest.TestReport, result: CaseResult) -> None:
    """Put a result on a report. It is JSON in serial runs too, as xdist sends only built-in types."""
    worst = min(result.cells, key=severity)
    vars(report).update(clingate_outcome=result.model_dump_json(), clingate_standing=worst.standing)


def result_on(report: object) -> CaseResult | None:
    """Return the result that was attached to a report, if any."""
    content = getattr(report, "clingate_outcome", None)
    return None if content is None else CaseResult.model_validate_json(content)


def standing_on(report: object) -> str | None:
    """Return the standing of the worst cell on a report, without parsing its result."""
    return getattr(report, "clingate_standing", None)


def failure_text(result: CaseResult) -> str:
    """Give a line for each blocking cell, with the command that reruns it."""
    blocking = [cell for cell in result.cells if cell.blocking]
    return "\n".join(f"{cell.reason.rstrip('.')}; rerun with: {cell.rerun}" for cell in blocking)


def junit_properties(result: CaseResult, earlier: Sequence[tuple[str, object]]) -> list[tuple[str, object]]:
    """Return a test's `earlier` JUnit properties, with the numbers and verdicts of this result."""
    properties: dict[str, object] = {}
    for cell in result.cells:
        suffix = f"[{cell.slice}]" if len(result.cells) > 1 else ""
        values = {name: getattr(cell, name) for name in _PROPERTIES}
        values |= {"blocking": str(cell.blocking).lower(), "waived": cell.waiver and "true"}
        properties |= {name + suffix: value for name, value in values.items() if value is not None}
    replaced = (*_PROPERTIES, "blocking", "waived")
    return [*(pair for pair in earlier if pair[0].partition("[")[0] not in replaced), *properties.items()]
