"""Running a suite under pytest in a new process, which imports the suite's files as they are now."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from clingate.core.errors import InputError
from clingate.core.files import data_folder, store_folder
from clingate.core.scorecard import Scorecard
from clingate.engine.upgrade import read_scorecard
from clingate.store.runs import RunFailedError

# pytest's exit statuses: passed, failed and nothing selected; and a usage error.
_EVALUATED, _USAGE_ERROR = (0, 1, 5), 4
_LINES_SHOWN = 20
_SETTINGS_FILES = ("pyproject.toml", "pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")
# A suite's plugins publish its reports where these say.
_PUBLISHING = ("GITHUB_STEP_SUMMARY", "MLFLOW_TRACKING_URI")
# pytest's own complaint about an expression.
_WRONG_EXPRESSION = "Wrong expression passed to '{}'"


def suite_root(folder: Path) -> Path:
    """Find the nearest folder, from this one upwards, whose pytest settings declare a suite."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the suite's pyproject.toml.")
    for root in (folder.resolve(), *folder.resolve().parents):
        settings = (root / name for name in _SETTINGS_FILES)
        if any(path.is_file() and b"clingate_suite" in path.read_bytes() for path in settings):
            return root
    raise InputError(f"There is no suite in {folder}. The command `clingate init DIR` writes one.")


def run_pytest(root: Path, folder: Path, options: Sequence[str], out: Path | None) -> Scorecard:
    """Run pytest in `root` with these options, on the suite in `folder`. Without `out`, no report is kept."""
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
            *("-p", "clingate.plugin", "-p", "clingate.plugin.handover"),
            *(f"--clingate-handover={handover}", f"--clingate-within={folder}"),
            f"--eval-out={out.absolute() if out else Path(scratch, 'reports')}",
            *options,
        ]
        finished = subprocess.run(
            command,
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        scorecard = read_scorecard(handover) if handover.exists() else None
    status, output = finished.returncode, finished.stdout
    if status == _USAGE_ERROR:
        raise InputError(scorecard.problems[0] if scorecard else _usage_error(_ending(output)))
    if scorecard is None or status not in _EVALUATED:
        # The cause comes before the matrix, which would fill the lines that are shown.
        cause = _ending(output.partition("= score matrix =")[0].rstrip("="))
        raise RunFailedError(f"pytest could not evaluate the suite, and ended with status {status}.\n{cause}")
    if status and not scorecard.blocked:
        return scorecard.with_problem(f"pytest ended with status {status}.")
    return scorecard


def _ending(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-_LINES_SHOWN:])


def _usage_error(output: str) -> str:
    message = output.rpartition("ERROR: ")[2].partition("\n\n")[0]
    for flag, keyword in (("-m", "marks"), ("-k", "keywords")):
        if message.startswith(opening := _WRONG_EXPRESSION.format(flag)):
            return f"`{keyword}` is not a valid expression{message.removeprefix(opening)}"
    return message
