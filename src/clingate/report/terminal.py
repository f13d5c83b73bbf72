"""A scorecard as text: the last screen, and the details that -v puts before it."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from clingate.core.scorecard import Cell, Scorecard
from clingate.report import decisions, screens, views
from clingate.report.last_screen import last_screen

_COLOURS = {
    "blocks": "1;31",
    "expected": "31",
    "uncovered": "33",
    "waived": "33",
    "undecided": "33",
    "pass": "32",
    "caught": "32",
}
_HEADLINE_METRICS = 3
# The width of a log, and the least and the most that the last screen takes of a terminal's.
_WIDTH, _NARROWEST, _WIDEST = 100, 60, 120
_Line = tuple[str, str]
_AFTER_DETAILS = ContextVar("after_details", default=False)


def score_matrix(scorecard: Scorecard, *, colour: bool = False, verbose: bool = False) -> str:
    """Write a scorecard for a terminal: on one screen, the matrix and each system's decision.

    Parameters
    ----------
    scorecard
        The evaluation.
    colour
        Whether to colour the lines by their standing.
    verbose
        Whether to start with every cell, finding and note.

    Examples
    --------
    >>> print(clingate.score_matrix(clingate.read_scorecard("reports/scorecard.json")))
    """
    width = min(max(shutil.get_terminal_size((_WIDTH, 0)).columns, _NARROWEST), _WIDEST)
    screen = _painted(last_screen(scorecard, width, after_details=verbose or _AFTER_DETAILS.get()), colour)
    return f"{details(scorecard, colour=colour)}\n\n{screen}" if verbose else screen


def details(scorecard: Scorecard, *, colour: bool = False) -> str:
    """Write each scenario's cells, then every note and finding, then the evidence on each system."""
    return _painted(_lines(scorecard), colour)


@contextmanager
def after_details(printed: bool) -> Iterator[None]:
    """Tell `score_matrix`, which a suite's own plugin calls, whether the details are already printed."""
    token = _AFTER_DETAILS.set(printed)
    try:
        yield
    finally:
        _AFTER_DETAILS.reset(token)


def _painted(texts: Iterable[_Line], colour: bool) -> str:
    lines = []
    for text, standing in texts:
        text = plain(text).rstrip()
        lines.append(f"\x1b[{_COLOURS[standing]}m{text}\x1b[0m" if colour and standing in _COLOURS else text)
    return "\n".join(lines)


def plain(text: str) -> str:
    """Blank the control characters that users' text may hold, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _lines(scorecard: Scorecard) -> Iterator[_Line]:
    data = {
        info.id: f": {info.data.title} ({info.data.sensitivity})" for info in scorecard.scenarios if info.data
    }
    scenarios = views.grouped(scorecard.cells, lambda cell: cell.scenario)
    for scenario, cells in scenarios.items():
        measured = [cell for cell in cells if cell.verdict not in views.NO_RESULT]
        if not measured:
            continue
        yield scenario + data.get(scenario, ""), ""
        yield from _others(measured)
        for system, of_system in views.grouped(views.candidates(measured), views.system_of).items():
            yield from _candidate(system, of_system, with_slices=len(scenarios) == 1)
        yield "", ""

    yield from ((f"Note: {caveat}", "") for caveat in views.caveats(scorecard))
    yield from ((f"Loosened since the baseline: {change}", "waived") for change in scorecard.loosened)
    yield from _findings(scorecard, "undecided")
    yield from _findings(scorecard, "waived")
    yield from ((f"Note: {notice}", "") for notice in scorecard.notices)
    yield from _findings(scorecard, "blocks")
    yield from ((f"BLOCKS {problem}", "blocks") for problem in scorecard.problems)
    yield f"{views.scope(scorecard)} Cells: {views.tally(scorecard.cells) or 'none'}.", ""
    yield "", ""
    # The worst come last, where a reader of the log looks first.
    for candidate in reversed(decisions.candidates(scorecard)):
        yield from _decision(candidate)


def _findings(scorecard: Scorecard, standing: str) -> Iterator[_Line]:
    for finding in views.findings(scorecard, standing):
        yield f"{standing.upper()} {finding.where}: {finding.first.reason}", standing


def _decision(candidate: decisions.Candidate) -> Iterator[_Line]:
    place = f"{candidate.scenario}, {candidate.system}"
    yield f"{place}: {candidate.decision}. {candidate.evidence}", candidate.tone
    if candidate.why:
        yield f"    Expected to be blocked: {candidate.why}", ""
    yield from ((f"    {text}", "expected" if grave else "") for text, grave in candidate.shortfalls())


def _candidate(system: str, cells: Sequence[Cell], *, with_slices: bool) -> Iterator[_Line]:
    """Tabulate a candidate. The ungated slices of several scenarios would fill many screens."""
    measured = [cell for cell in cells if not cell.unavailable or cell.policy]
    shown = [cell for cell in measured if with_slices or cell.policy or cell.slice is None]
    rows = [(row, cell.standing) for cell, row in screens.rows(shown)]
    yield from _table((f"{system} (candidate)", "value", "95% interval", "limit", "verdict"), rows)
    if hidden := len(measured) - len(shown):
        yield f"The report has {hidden} more slices, such as groups, and none is gated.", ""


def _others(cells: Sequence[Cell]) -> Iterator[_Line]:
    """Tabulate references and controls on the first gated metric of each dimension with an interval."""
    others = views.grouped((cell for cell in cells if cell.role != "candidate"), views.system_of)
    shared = {cell.name for of_system in others.values() for cell in of_system if cell.low is not None}
    leading = [cell for cell in cells if cell.name in shared and cell.gate and cell.slice is None]
    leading = leading or [cell for of_system in others.values() for cell in of_system if cell.name in shared]
    by_dimension = views.grouped(leading, lambda cell: cell.dimension)
    names = [group[0].name for group in by_dimension.values()][:_HEADLINE_METRICS]
    rows: list[tuple[Sequence[str], str]] = []
    for system, of_system in others.items():
        shown = {cell.name: views.estimate_text(cell) for cell in of_system}
        control = next((cell for cell in of_system if cell.control), None)
        label = f"{system} (control {control.control})" if control else system
        values = [shown.get(name, "") for name in names]
        if control:
            rows.append(((label, *values, f"{control.name} {views.value_text(control)}"), control.standing))
        elif any(values):
            rows.append(((label, *values, ""), ""))
    if rows:
        yield from _table(("not gated", *names, "control's gate" if any(s for _, s in rows) else ""), rows)


def _table(header: Sequence[str], rows: Sequence[tuple[Sequence[str], str]]) -> Iterator[_Line]:
    yield "", ""
    lines = aligned(header, [row for row, _ in rows])
    yield from zip(lines, ["", "", *(standing for _, standing in rows)], strict=True)


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out the header, a rule and the rows in columns."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return [
        plain("  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True))).rstrip()
        for row in (header, ["-" * width for width in widths], *rows)
    ]
