"""Running a suite under pytest in a new process, which imports the suite's files as they are now."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from clingate.core.errors import InputError
from clingate.core.files import data_folder, store_folder
from clingate.core.scorecard import Scorecard, read_scorecard
from clingate.store.runs import RunFailedError

_USAGE_ERROR = 4
_LINES_SHOWN = 20
# A suite's plugins publish its reports where these say.
_PUBLISHING = ("GITHUB_STEP_SUMMARY", "MLFLOW_TRACKING_URI")


def run_pytest(folder: Path, options: Sequence[str], out: Path | None) -> Scorecard:
    """Evaluate the suite in `folder` with pytest's `options`. Without `out`, no report is kept."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the suite's pyproject.toml.")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("PYTEST_") and (out or name not in _PUBLISHING)
    }
    # The two folders may be relative to this process's directory.
    environment |= {"CLINGATE_STORE": str(store_folder()), "CLINGATE_DATA": str(data_folder())}
    with tempfile.TemporaryDirectory(prefix="clingate-") as scratch:
        handover = Path(scratch, "scorecard.json")
        command = [
            *(sys.executable, "-B", "-X", "utf8", "-m", "pytest", "-q", "--color=no", "-pno:cacheprovider"),
            *("-p", "clingate.plugin", "-p", "clingate.plugin.handover", f"--clingate-handover={handover}"),
            f"--eval-out={out.absolute() if out else Path(scratch, 'reports')}",
            *options,
        ]
        finished = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        scorecard = read_scorecard(handover) if handover.exists() else None
    if scorecard is not None and finished.returncode != _USAGE_ERROR:
        return scorecard
    ending = "\n".join(finished.stdout.strip().splitlines()[-_LINES_SHOWN:])
    if finished.returncode == _USAGE_ERROR:
        raise InputError(scorecard.problems[0] if scorecard else ending.rpartition("ERROR: ")[2])
    raise RunFailedError(f"pytest ended with status {finished.returncode} and no scorecard.\n{ending}")
