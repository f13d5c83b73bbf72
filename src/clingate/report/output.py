"""Writing the output folder."""

from __future__ import annotations

import os
from pathlib import Path

from clingate.core.errors import InputError
from clingate.core.files import write_text
from clingate.core.output_folder import clear_reports
from clingate.core.scorecard import Scorecard
from clingate.report.html import reviewer_report
from clingate.report.markdown import summary
from clingate.report.spreadsheet import cells_csv


def write_reports(scorecard: Scorecard, folder: str | Path, *, digest: str = "") -> None:
    """Write all the reports or none. The summary also goes to GITHUB_STEP_SUMMARY where that is set.

    The report names its scorecard by SHA-256. Give that `digest` if an earlier file is to be kept.
    """
    folder = Path(folder)
    contents = {
        "report.html": reviewer_report(scorecard, digest),
        "summary.md": summary(scorecard),
        "scorecard.csv": cells_csv(scorecard),
        "scorecard.json": scorecard.to_json(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            write_text(folder / name, content)
        if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(step_summary).open("a", encoding="utf-8") as stream:
                stream.write(contents["summary.md"] + "\n")
    except OSError as error:
        clear_reports(folder)
        raise InputError(
            f"{error.filename or folder}: The report cannot be written: {error.strerror}."
        ) from None
