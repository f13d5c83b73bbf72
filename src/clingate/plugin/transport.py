"""How an outcome travels on a test report, and how it reads there."""

from __future__ import annotations

from collections.abc import Sequence

import pytest

from clingate.engine.scores import CaseResult
from clingate.report.views import severity

_PROPERTIES = ("value", "low", "high", "n", "verdict")


def attach(report: pytest.TestReport, outcome: CaseResult) -> None:
    """As JSON in serial runs too: xdist can send only built-in types, and both must behave alike."""
    worst = min(outcome.cells, key=severity)
    vars(report).update(clingate_outcome=outcome.model_dump_json(), clingate_standing=worst.standing)


def outcome_on(report: object) -> CaseResult | None:
    content = getattr(report, "clingate_outcome", None)
    return None if content is None else CaseResult.model_validate_json(content)


def standing_on(report: object) -> str | None:
    return getattr(report, "clingate_standing", None)


def failure_text(outcome: CaseResult) -> str:
    blocking = [cell for cell in outcome.cells if cell.blocking]
    return "\n".join(f"{cell.reason.rstrip('.')}; rerun with: {cell.rerun}" for cell in blocking)


def junit_properties(outcome: CaseResult, earlier: Sequence[tuple[str, object]]) -> list[tuple[str, object]]:
    properties: dict[str, object] = {}
    for cell in outcome.cells:
        suffix = f"[{cell.slice}]" if len(outcome.cells) > 1 else ""
        found = {name: getattr(cell, name) for name in _PROPERTIES}
        found |= {"blocking": str(cell.blocking).lower(), "waived": cell.waiver and "true"}
        properties |= {name + suffix: value for name, value in found.items() if value is not None}
    own = (*_PROPERTIES, "blocking", "waived")
    return [*(pair for pair in earlier if pair[0].partition("[")[0] not in own), *properties.items()]
