"""Writing the output folder, with its report.html, summary.md and scorecard.csv."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from clingate.core.errors import InputError
from clingate.core.files import write_text
from clingate.core.local_paths import without_paths
from clingate.core.output_folder import clear_reports, holding, refuse_to_overwrite
from clingate.core.safe_csv import csv_text
from clingate.core.scorecard import REFUTES_ONLY, SCREENS_PROVE_NOTHING, Scorecard
from clingate.core.vocabulary import DIMENSIONS
from clingate.report import decisions, figures, labels, matrix, plots, privacy, results, screens, views
from clingate.report.audience import for_reviewers
from clingate.report.checklist import checklist, guidelines
from clingate.report.findings import findings
from clingate.report.first_page import FirstPage
from clingate.report.plots import template
from clingate.report.summary import summary
from clingate.report.tradeoffs import panels
from clingate.report.views import anchor, coverage, sections

# Small enough for any mail server.
MOST_BYTES = 5_000_000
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
    stored = scorecard.to_json()
    contents = {
        "report.html": reviewer_report(scorecard, digest or hashlib.sha256(stored.encode()).hexdigest()),
        "summary.md": summary(scorecard),
        "scorecard.csv": cells_csv(scorecard),
        "scorecard.json": stored,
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
    scorecard = for_reviewers(scorecard)
    for level in (_FULL, _NO_ASIDES, _GATES_ONLY):
        shown = {"asides": level < _NO_ASIDES, "ungated": level < _GATES_ONLY}
        page = _render("report.html", scorecard, digest=digest, **shown)
        if len(page.encode()) < MOST_BYTES:
            break
    return page


def summary_fragment(scorecard: Scorecard) -> str:
    """Render the first page for engineers, with their instructions: in pytest.html, or in a notebook."""
    return _render("fragment.html", scorecard, asides=True, ungated=True)


def _render(name: str, scorecard: Scorecard, **settings: object) -> str:
    chapters = sections(scorecard)
    return template(name).render(
        card=scorecard,
        for_engineers=name == "fragment.html",
        sections=chapters,
        section_of={section.id: section for section in chapters},
        page=FirstPage(scorecard, chapters),
        scores=matrix.matrix(scorecard),
        findings=findings(scorecard),
        checklist=checklist(scorecard, chapters),
        guidelines=list(guidelines(chapters)),
        panels=list(panels(chapters)),
        labels=labels.Labels(scorecard),
        words=labels,
        views=views,
        matrix=matrix,
        decisions=decisions,
        screens=screens,
        figures=figures,
        plots=plots,
        privacy=privacy,
        results=results,
        anchor=anchor,
        coverage=coverage,
        DIMENSIONS=DIMENSIONS,
        REFUTES_ONLY=REFUTES_ONLY,
        SCREENS_PROVE_NOTHING=SCREENS_PROVE_NOTHING,
        **settings,
    )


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
