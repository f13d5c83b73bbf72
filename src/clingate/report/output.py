"""Writing the output folder, with its report.html, summary.md and scorecard.csv."""

from __future__ import annotations

import hashlib
import html
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from clingate.core import sentences
from clingate.core.errors import InputError
from clingate.core.files import write_text
from clingate.core.local_paths import without_paths
from clingate.core.output_folder import clear_reports, holding, refuse_to_overwrite
from clingate.core.safe_csv import csv_text
from clingate.core.scorecard import REFUTES_ONLY, SCREENS_PROVE_NOTHING, Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, DIMENSIONS
from clingate.report import decisions, figures, labels, privacy, screens, views
from clingate.report.checklist import checklist, guidelines
from clingate.report.first_page import FirstPage
from clingate.report.plots import gauge, template
from clingate.report.terminal import plain
from clingate.report.views import Section, anchor, coverage, sections

# Small enough for any mail server.
MOST_BYTES = 5_000_000
_SYSTEMS_PER_TABLE, _SHORT_LIST = 5, 10
# Each level leaves out more of what scorecard.json and scorecard.csv also hold. No unmet gate ever goes.
_FULL, _NO_ASIDES, _GATES_ONLY = range(3)


def write_reports(scorecard: Scorecard, folder: str | Path, *, digest: str = "") -> None:
    """Write report.html, summary.md, scorecard.csv and scorecard.json: all of them, or none.

    The summary also goes to GITHUB_STEP_SUMMARY where that is set. Local paths are left out, and a file
    that clingate did not write is never replaced.

    Parameters
    ----------
    scorecard, folder
        The evaluation, and where its reports go.
    digest
        The SHA-256 by which the report names its scorecard. Give it if an earlier file is to be kept.

    Examples
    --------
    >>> clingate.write_reports(clingate.read_scorecard("kept/scorecard.json"), "reports")
    """
    scorecard, folder = without_paths(scorecard), Path(folder)
    contents = {
        "report.html": reviewer_report(scorecard, digest),
        "summary.md": summary(scorecard),
        "scorecard.csv": cells_csv(scorecard),
        "scorecard.json": scorecard.to_json(),
    }
    with holding(folder):
        try:
            refuse_to_overwrite(folder, contents)
            _write_all(folder, contents)
        except InputError:
            clear_reports(folder)
            raise
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(step_summary).open("a", encoding="utf-8") as stream:
                stream.write(contents["summary.md"] + "\n")
        except OSError as error:
            sys.stderr.write(f"clingate: GITHUB_STEP_SUMMARY cannot be written: {error.strerror}.\n")


def _write_all(folder: Path, contents: Mapping[str, str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            write_text(folder / name, content)
    except OSError as error:
        raise InputError(
            f"{error.filename or folder}: The report cannot be written: {error.strerror}."
        ) from None


def reviewer_report(scorecard: Scorecard, digest: str = "") -> str:
    """Render report.html, abridged if it would be too large to send."""
    digest = digest or hashlib.sha256(scorecard.to_json().encode()).hexdigest()
    for level in (_FULL, _NO_ASIDES, _GATES_ONLY):
        shown = {"asides": level < _NO_ASIDES, "ungated": level < _GATES_ONLY}
        page = _render("report.html", scorecard, digest=digest, linked=True, **shown)
        if len(page.encode()) < MOST_BYTES:
            break
    return page


def summary_fragment(scorecard: Scorecard) -> str:
    """Render the summary that heads pytest.html."""
    return _render("fragment.html", scorecard, linked=False, asides=True)


def _side_by_side(cells: Sequence[Cell]) -> list[tuple[list[str], list[dict[str, Cell]]]]:
    """Make tables of the ungated systems, each with its columns and rows. Long lists go with long ones."""
    # A control's own gate is told in a sentence.
    others = (
        c for c in cells if c.role != "candidate" and not c.control and (views.has_value(c) or c.blocking)
    )
    systems = views.grouped(others, views.system_of)
    names = sorted(systems, key=lambda name: len(systems[name]) <= _SHORT_LIST)
    split = sum(len(group) > _SHORT_LIST for group in systems.values())
    tables = []
    for alike in (names[:split], names[split:]):
        for start in range(0, len(alike), _SYSTEMS_PER_TABLE):
            columns = alike[start : start + _SYSTEMS_PER_TABLE]
            members = [cell for name in columns for cell in systems[name]]
            ordered = (cell for group in views.by_dimension(members).values() for cell in group)
            rows = views.grouped(ordered, lambda cell: cell.name).values()
            tables.append((columns, [{cell.system: cell for cell in row} for row in rows]))
    return tables


def _render(name: str, scorecard: Scorecard, **settings: object) -> str:
    chapters = sections(scorecard)
    return template(name).render(
        card=scorecard,
        sections=chapters,
        section_of={section.id: section for section in chapters},
        left_out=[Section(scorecard, info) for info in scorecard.left_out],
        page=FirstPage(scorecard, chapters),
        checklist=checklist(scorecard, chapters),
        guidelines=guidelines(chapters),
        views=views,
        decisions=decisions,
        screens=screens,
        labels=labels.Labels(scorecard),
        words=labels,
        figures=figures,
        privacy=privacy,
        anchor=anchor,
        coverage=coverage,
        gauge=gauge,
        side_by_side=_side_by_side,
        DIMENSIONS=DIMENSIONS,
        REFUTES_ONLY=REFUTES_ONLY,
        SCREENS_PROVE_NOTHING=SCREENS_PROVE_NOTHING,
        **settings,
    )


# summary.md: short enough to be a comment on a pull request.

_MOST_LINES = 15
_MOST_ROWS = 40


def summary(scorecard: Scorecard) -> str:
    """Write summary.md."""
    tally = views.tally(scorecard.cells)
    parts = [
        f"## clingate: {decisions.headline(scorecard)}",
        _text(f"{views.scope(scorecard)} Cells: {tally or 'none'}."),
    ]
    parts += _section("Decisions", [*map(_decision, decisions.candidates(scorecard))], most=None)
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
    start = f"{views.STANDINGS[candidate.tone][0]} {candidate.scenario}, {candidate.system}"
    shortfalls = (text for text, _ in candidate.shortfalls())
    return " ".join([f"{start}: {candidate.decision}.", candidate.evidence, *shortfalls, *why])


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
                *("" if end is None else sentences.number(end) for end in ends if with_ends),
                *(value, interval, limit, f"{views.STANDINGS[cell.standing][0]} {verdict}"),
            ]

    start, end = ("Scenario", "System", "Metric"), ("95% interval", "Limit", "Verdict")
    if changes:
        yield _table((*start, "Baseline", "Candidate", "Change", *end), [*rows(changes, with_ends=True)])
    if levels := [cell for cell in gated if not cell.metric.endswith(CHANGE_SUFFIX)]:
        yield _table((*start, "Value", *end), [*rows(levels, with_ends=False)])


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [" | ".join(map(_text, row)) for row in (header, ["---"] * len(header), *rows[:_MOST_ROWS])]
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


# scorecard.csv: one tidy row for each cell.

_COLUMNS = (
    *("scenario", "data", "system", "role", "dimension", "metric", "of", "slice", "value", "low", "high"),
    *("method", "n", "events", "patients", "min", "max", "basis", "verdict", "waived", "blocking", "reason"),
    *("note", "origin", "decide", "uncovered", "detectable_min", "detectable_max", "expected", "decision"),
)


def cells_csv(scorecard: Scorecard) -> str:
    """Write scorecard.csv."""
    kinds = {
        info.id: {"data": info.data.sensitivity, "origin": views.origin(info)}
        for info in scorecard.scenarios
        if info.data
    }
    rulings = {(system.scenario, system.system): system.ruling for system in decisions.candidates(scorecard)}
    rows = []
    for cell in scorecard.cells:
        row = {**dict(cell), **dict(cell.gate or ()), **dict(cell.policy or ())}
        row |= {f"detectable_{side}": edge for side, edge in cell.detectable or ()}
        row["decision"] = rulings.get(views.place_of(cell))
        if views.attacks([cell]):
            row["note"] = f"{cell.note} {REFUTES_ONLY}".strip()
        rows.append({**row, **kinds.get(cell.scenario, {}), "waived": cell.waiver is not None})
    return csv_text(_COLUMNS, rows)
