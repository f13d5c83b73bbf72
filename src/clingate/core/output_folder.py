"""The files of an output folder. This module is light, as it is used before a suite is loaded."""

from collections.abc import Sequence
from pathlib import Path

from clingate.core.errors import InputError

PYTEST_REPORT = "pytest.html"
REPORTS = ("scorecard.json", "scorecard.csv", "summary.md", "report.html", PYTEST_REPORT)
# What `clingate report` makes of a scorecard. The rest of the Quarto project is the user's.
_DERIVED = (
    *("scorecard.metrics/*.json", "quarto/benchmark.html", "quarto/benchmark.docx"),
    *("quarto/_results.qmd", "quarto/scorecard.csv", "quarto/plots/plot-*"),
)


def clear_reports(folder: Path, patterns: Sequence[str] = (*REPORTS, *_DERIVED)) -> None:
    """Remove older reports. It is done first, so that an older green report never outlives a failure."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: The output folder is a file.")
    try:
        for path in [path for pattern in patterns for path in folder.glob(pattern)]:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename}: The older report cannot be removed: {error.strerror}.") from None
