"""Writing summary.md, which is short enough to be a comment on a pull request."""

import html
import re
from collections.abc import Iterator, Sequence

from clingate.core import sentences
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX
from clingate.report import decisions, matrix, screens, views
from clingate.report.labels import Labels
from clingate.report.terminal import plain

_MOST_LINES = 15
_MOST_ROWS = 40


def summary(scorecard: Scorecard) -> str:
    """Write summary.md."""
    parts = [
        f"## clingate: {decisions.headline(scorecard)}",
        _text(views.scope(scorecard)),
    ]
    parts += _section("Decisions", [*map(_decision, decisions.candidates(scorecard))], most=None)
    parts += _matrix(scorecard)
    blocks = [f"{finding.where}: {finding.first.reason}" for finding in views.findings(scorecard, "blocks")]
    reruns = [cell.rerun for cell in scorecard.cells if cell.blocking and cell.rerun]
    parts += _section("What blocks", [*scorecard.problems, *blocks])
    if reruns:
        parts.append(f"To rerun the first:\n\n    {plain(reruns[0])}")
    parts += _section("Loosened since the baseline", scorecard.loosened)
    parts += _section("Notices", scorecard.notices, most=None)
    parts += _gates(scorecard)
    parts += _section("Notes", views.caveats(scorecard))
    return "\n\n".join(parts) + "\n"


def _decision(candidate: decisions.Candidate) -> str:
    why = [f"Expected to be blocked: {candidate.why}"] if candidate.why else []
    start = f"{matrix.STATES[matrix.decision_state(candidate)][0]} {candidate.scenario}, {candidate.system}"
    shortfalls = (text for text, _ in candidate.shortfalls())
    return " ".join([f"{start}: {candidate.decision}.", candidate.evidence, *shortfalls, *why])


def _matrix(scorecard: Scorecard) -> Iterator[str]:
    """Tabulate each box's headline score, with its interval and its limit."""
    scores, labels = matrix.matrix(scorecard), Labels(scorecard)

    def lines(box: matrix.Box) -> list[str]:
        symbol, words = matrix.STATES[box.state]
        if box.cell is None:
            return [words if symbol else "n/a"]
        value = views.estimate_text(box.cell) if views.has_value(box.cell) else "no value"
        words += " on the value" * views.rests_on_value(box.cell)
        state = ", ".join(filter(None, [words, views.bound_text(box.cell)]))
        return [labels.brief(box.cell), f"{symbol} {value}", state]

    if scores.rows:
        rows = [
            [[row.candidate.system, row.section.title], *map(lines, row.boxes.values())]
            for row in scores.rows
        ]
        yield "### Score matrix"
        yield _table(["System", *(name.capitalize() for name in scores.dimensions)], rows)


def _gates(scorecard: Scorecard) -> Iterator[str]:
    """Tabulate the gates. With a baseline, each gated metric's change comes first."""
    gated = [cell for cell in scorecard.cells if cell.policy]
    watched = {(cell.scenario, cell.system, cell.metric + CHANGE_SUFFIX) for cell in gated}
    changes = [
        cell
        for cell in scorecard.cells
        if cell.metric.endswith(CHANGE_SUFFIX)
        and (cell.policy or (cell.slice is None and (cell.scenario, cell.system, cell.metric) in watched))
        and not cell.unavailable
    ]
    simulated = {info.id for info in scorecard.scenarios if views.origin(info) == "simulated"}

    def rows(cells: Sequence[Cell], *, with_ends: bool) -> Iterator[list[str]]:
        for cell, (name, value, interval, limit, verdict) in screens.rows(sorted(cells, key=views.severity)):
            # A row of several slices has no one baseline.
            ends = (cell.before, cell.after) if name == cell.name else (None, None)
            yield [
                cell.scenario + (" (simulated)" if cell.scenario in simulated else ""),
                *(cell.system, name),
                *(
                    "" if end is None else sentences.number(end, step=cell.rounded_to)
                    for end in ends
                    if with_ends
                ),
                *(value, interval, limit, f"{views.STANDINGS[cell.standing][0]} {verdict}"),
            ]

    start, end = ("Scenario", "System", "Metric"), ("95% interval", "Limit", "Verdict")
    if changes:
        yield "### Changes from the baseline"
        yield _table((*start, "Baseline", "Candidate", "Change", *end), [*rows(changes, with_ends=True)])
    if levels := [cell for cell in gated if not cell.metric.endswith(CHANGE_SUFFIX)]:
        yield "<details><summary>Every gate</summary>"
        yield _table((*start, "Value", *end), [*rows(levels, with_ends=False)])
        yield "</details>"


def _table(header: Sequence[str], rows: Sequence[Sequence[str | list[str]]]) -> str:
    def entry(text: str | list[str]) -> str:
        return _text(text) if isinstance(text, str) else "<br>".join(map(_text, text))

    lines = [" | ".join(map(entry, row)) for row in (header, ["---"] * len(header), *rows[:_MOST_ROWS])]
    more = f"\n\n{len(rows) - _MOST_ROWS} more rows are in report.html." if len(rows) > _MOST_ROWS else ""
    return "\n".join(f"| {line} |" for line in lines) + more


def _section(title: str, lines: Sequence[str], most: int | None = _MOST_LINES) -> list[str]:
    shown = [f"- {_text(line)}" for line in lines[:most]]
    if len(lines) > len(shown):
        shown.append(f"- {len(lines) - len(shown)} more are in report.html.")
    return [f"### {title}", "\n".join(shown)] if lines else []


def _text(text: str) -> str:
    # An underscore inside a word is never emphasis, so metric names stay readable as plain text.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain(text))
    # A zero-width space keeps a name from becoming a mention or a link.
    return re.sub(r"(@|://|www\.)", "\\1&#8203;", html.escape(escaped, quote=False))
