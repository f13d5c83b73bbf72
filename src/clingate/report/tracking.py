"""Handing an evaluation to a tracker: MLflow, or DVC."""

import hashlib
import importlib.util
import json
import math
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from clingate.core.errors import InputError, missing_extra
from clingate.core.files import write_text
from clingate.core.output_folder import DVC_METRICS, own_files, remove_reports
from clingate.core.scorecard import NO_INTERVAL, Cell, Scorecard, cell_name
from clingate.report import decisions, views

# MLflow's client runs in a process of its own. That can be stopped whatever it is waiting for, and its
# output, which may quote a password in the tracking address, is never shown.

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
    """What came of logging. `run` is MLflow's id, or None if it broke off. `message` is safe to show."""

    run: str | None
    message: str


def log_to_mlflow(scorecard: Scorecard, folder: str | Path) -> Tracked:
    """Log settings, metrics, verdicts and reports to MLFLOW_TRACKING_URI. No fault of the tracker raises.

    Parameters
    ----------
    scorecard, folder
        The evaluation, and the folder that holds its reports.

    Examples
    --------
    >>> print(clingate.log_to_mlflow(card, "reports").message)
    """
    try:
        run = _logged(scorecard, Path(folder))
    except InputError as error:
        again = shlex.join(["clingate", "report", str(folder), "--mlflow"])
        advice = f"The reports and the verdict stand. To try again: {again}"
        return Tracked(None, f"Not logged to MLflow. {error} {advice}")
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


# A scorecard as DVC's metrics.
#
# DVC passes over lists, and shows a file as a row and each key as a column. So the evaluation and each
# candidate get one small file.

FOLDER = "scorecard.metrics"
FORMAT = 1
_LONGEST_NAME = 200


def write_dvc_metrics(scorecard: Scorecard, folder: Path) -> Path:
    """Write DVC's metrics in a folder under `folder`, and return it."""
    target = folder / FOLDER
    target.mkdir(exist_ok=True)
    remove_reports(own_files(folder, [DVC_METRICS]))
    for name, values in _files(scorecard):
        write_text(target / f"{name}.json", json.dumps(values, indent=1) + "\n")
    return target


def _files(scorecard: Scorecard) -> Iterator[tuple[str, dict[str, Any]]]:
    overall = "clear" if scorecard.complete else "clear in part"
    if scorecard.blocked or any(cell.expected for cell in scorecard.cells):
        overall = "blocked" if scorecard.blocked else "blocked as expected"
    yield "all", {"verdict": overall, **_summary(scorecard, scorecard.cells), "format": FORMAT}
    of_system = views.grouped(scorecard.cells, views.place_of)
    for candidate in decisions.candidates(scorecard):
        names = candidate.scenario, candidate.system
        name, cells = quote(".".join(names).replace("/", "."), safe="="), of_system[names]
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}_{_digest(names)}"
        gated = views.grouped((cell for cell in cells if cell.gate or views.is_breach(cell)), _column)
        values = {metric: _worst_value(members) for metric, members in gated.items()}
        if uncovered := max(cell.uncovered or 0 for cell in cells):
            values["uncovered"] = uncovered
        verdicts = {"decision": candidate.decision, "verdict": min(cells, key=views.severity).standing}
        yield name, {**verdicts, **_summary(scorecard, cells), **values}


def _column(cell: Cell) -> str:
    """Name a gated metric. Its screens stand apart, or a small group's value would pass for the whole's."""
    is_screen = cell.policy and cell.policy.decide == "screen"
    return cell_name(cell.metric, cell.of, None) + (" screened" if is_screen else "")


def _summary(scorecard: Scorecard, cells: Sequence[Cell]) -> dict[str, Any]:
    """Count what blocks, and digest every value, interval and verdict but the costs that vary."""
    repeatable = [
        (cell.scenario, cell.system, cell.name, cell.value, cell.low, cell.high, cell.status)
        for cell in cells
        if cell.dimension != "efficiency" or scorecard.metric(cell.metric).kind in ("exact", "repeatable")
    ]
    return {"blocking": sum(cell.blocking for cell in cells), "digest": _digest(repeatable)}


def _worst_value(cells: Sequence[Cell]) -> float | str:
    """Pick the slice nearest its limit, or most past it. A good slice never hides one with no value."""
    worst = min(cells, key=lambda cell: (views.severity(cell), cell.value is not None))
    if worst.value is None:
        return "withheld" if worst.withheld else worst.status
    ranked = [cell for cell in cells if cell.verdict == "fail" or not views.lacks_interval(cell)]
    values = [(c.gate.excess(c.value), c.value) for c in ranked if c.gate and c.value is not None]
    return max(values)[1] if values else NO_INTERVAL


def _digest(values: object) -> str:
    # With a letter in front, no table takes it for a number.
    return "h" + hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]
