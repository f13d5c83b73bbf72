"""summary.md: short enough to be a comment on a pull request."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence

from clingate.core import wording
from clingate.core.metric import CHANGE_SUFFIX
from clingate.core.scorecard import Cell, Scorecard
from clingate.report import views
from clingate.report.terminal import plain

_MOST_LINES = 15
_MOST_ROWS = 40


def summary(scorecard: Scorecard) -> str:
    tally = views.tally(scorecard.cells)
    parts = [
        f"## clingate: {views.headline(scorecard)}",
        _text(f"{views.scope(scorecard)} Cells: {tally or 'none'}."),
    ]
    blocks = [f"{finding.where}: {finding.first.reason}" for finding in views.findings(scorecard, "blocks")]
    reruns = [cell.rerun for cell in scorecard.cells if cell.blocking and cell.rerun]
    parts += _section("What blocks", [*scorecard.problems, *blocks])
    if reruns:
        parts.append(f"To rerun the first:\n\n    {plain(reruns[0])}")
    parts += _section("Loosened since the baseline", scorecard.loosened)
    parts += _gates(scorecard)
    parts += _section("Notes", views.caveats(scorecard))
    return "\n\n".join(parts) + "\n"


def _gates(scorecard: Scorecard) -> Iterator[str]:
    """With a baseline, each gated metric's change stands beside it; otherwise the gates stand alone."""
    gated = [cell for cell in scorecard.cells if cell.policy]
    watched = {(cell.scenario, cell.system, cell.metric + CHANGE_SUFFIX) for cell in gated}
    changes = [
        cell
        for cell in scorecard.cells
        if cell.metric.endswith(CHANGE_SUFFIX)
        and (cell.policy or (cell.slice is None and (cell.scenario, cell.system, cell.metric) in watched))
        and not cell.unavailable
    ]
    simulated = views.simulated(scorecard)

    def row(cell: Cell, *before: float | None) -> list[str]:
        return [
            cell.scenario + (" (simulated)" if cell.scenario in simulated else ""),
            *(cell.system, cell.name),
            *("" if value is None else wording.number(value) for value in before),
            *(views.value_text(cell), views.interval_text(cell), views.limit_text(cell)),
            f"{views.STANDINGS[cell.standing][0]} {cell.status}",
        ]

    start, end = ("Scenario", "System", "Metric"), ("95% interval", "Limit", "Verdict")
    if changes:
        rows = [row(cell, cell.before, cell.after) for cell in sorted(changes, key=views.severity)]
        yield _table((*start, "Baseline", "Candidate", "Change", *end), rows)
    if levels := [cell for cell in gated if not cell.metric.endswith(CHANGE_SUFFIX)]:
        yield _table((*start, "Value", *end), [row(cell) for cell in sorted(levels, key=views.severity)])


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [" | ".join(map(_text, row)) for row in (header, ["---"] * len(header), *rows[:_MOST_ROWS])]
    more = f"\n\n{len(rows) - _MOST_ROWS} more rows are in report.html." if len(rows) > _MOST_ROWS else ""
    return "\n".join(f"| {line} |" for line in lines) + more


def _section(title: str, lines: Sequence[str]) -> list[str]:
    shown = [f"- {_text(line)}" for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"- {len(lines) - _MOST_LINES} more are in report.html.")
    return [f"### {title}", "\n".join(shown)] if lines else []


def _text(text: str) -> str:
    # An underscore inside a word is never emphasis, so metric names stay readable as plain text.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain(text))
    # A zero-width space keeps a name from becoming a mention or a link.
    return re.sub(r"(@|://|www\.)", "\\1&#8203;", html.escape(escaped, quote=False))
