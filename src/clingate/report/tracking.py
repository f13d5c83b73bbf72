"""Logging an evaluation to MLflow, so that no fault of the tracker can reach the evaluation.

MLflow's client runs in a process of its own. That can be stopped whatever it is waiting for, and its
output, which may quote a password in the tracking address, is never shown.
"""

from __future__ import annotations

import importlib.util
import math
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from clingate.core.errors import InputError, missing_extra
from clingate.core.scorecard import Scorecard

_ADDRESS, _DEADLINE = "MLFLOW_TRACKING_URI", "CLINGATE_MLFLOW_SECONDS"
_SECONDS = 60
_LONGEST_SECONDS = 86_400
# MLflow's own defaults would try a dead server for minutes. The user's settings come first.
_CLIENT_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
# The last line of tracking_client's output: a run's id, or the name of a fault.
_ANSWER = re.compile(rb"^(logged|failed) ([\w-]{1,64})\s*\Z", re.MULTILINE)


@dataclass(frozen=True)
class Tracked:
    """`run` is the id of the MLflow run, or None if it was not logged in full. `message` is safe to show."""

    run: str | None
    message: str


def log_to_mlflow(scorecard: Scorecard, folder: str | Path) -> Tracked:
    """Log settings, metrics, verdicts and the reports in `folder` to MLFLOW_TRACKING_URI. Never raises."""
    try:
        run = _logged(scorecard, Path(folder))
    except InputError as error:
        again = shlex.join(["clingate", "report", str(folder), "--mlflow"])
        return Tracked(
            None, f"Not logged to MLflow. {error} The reports and the verdict stand. To try again: {again}"
        )
    return Tracked(run, f"Logged to MLflow as run {run}.")


def _logged(scorecard: Scorecard, folder: Path) -> str:
    if not os.environ.get(_ADDRESS):
        raise InputError(f"{_ADDRESS} is not set.")
    if importlib.util.find_spec("mlflow") is None:
        raise InputError(str(missing_extra("MLflow", "mlflow")))
    seconds = _seconds()
    try:
        output = subprocess.run(
            # With -P, a folder of the user's named mlflow is not mistaken for the library.
            [sys.executable, "-P", "-m", "clingate.report.tracking_client", str(folder)],
            input=scorecard.to_json().encode(),
            env=_CLIENT_SETTINGS | dict(os.environ),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=seconds,
        ).stdout
    except subprocess.TimeoutExpired:
        raise InputError(f"It had not finished after {seconds:g} s; {_DEADLINE} sets the limit.") from None
    except KeyboardInterrupt:
        raise InputError("It was interrupted.") from None
    except OSError as error:
        raise InputError(f"Its client cannot be started: {error.strerror}.") from None
    answer = _ANSWER.search(output)
    if answer is None:
        raise InputError("Its client ended without an answer.")
    if answer[1] == b"failed":
        raise InputError(f"The client reported {answer[2].decode()}. Check the server and {_ADDRESS}.")
    return answer[2].decode()


def _seconds() -> float:
    try:
        seconds = float(os.environ.get(_DEADLINE) or _SECONDS)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InputError(f"{_DEADLINE} must be a number of seconds above 0.")
    return min(seconds, _LONGEST_SECONDS)
