"""The process that talks to MLflow, and a scorecard as the numbers and texts that MLflow keeps."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clingate.core.output_folder import REPORTS
from clingate.core.scorecard import Cell, Scorecard, cell_name
from clingate.report.decisions import candidates

if TYPE_CHECKING:
    from mlflow import MlflowClient

_CLEAR = "nothing blocks"
_LONGEST_KEY, _LONGEST_TEXT = 240, 500
# Each key of a cell has one of these endings, and no step of its path has. A server that keeps its runs in
# files could not hold both `auroc` and `auroc/race/black`.
_ENDINGS = ("low", "high", "min", "max", "value", "uncovered", "verdict", "decision")
_STEP = r"\w([\w. -]*\w)?" + "".join(rf"(?<!\.{ending})" for ending in _ENDINGS)
_PLAIN = re.compile(rf"{_STEP}(/{_STEP})*")


def _key(*names: str | None) -> str:
    """Join names as a path. MLflow refuses most signs, so an altered name ends in a digest of its own."""
    key = "/".join(_legal(name) for name in names if name)
    return key if len(key) <= _LONGEST_KEY else f"{key[: _LONGEST_KEY - 10]}_{_digest(key)}"


def metrics(scorecard: Scorecard) -> dict[str, float]:
    """Name each number of the scorecard. A withheld value has none."""
    values = {
        "blocked": float(scorecard.blocked),
        "blocking_cells": float(sum(cell.blocking for cell in scorecard.cells)),
    }
    for cell in scorecard.cells:
        if cell.uncovered:
            values[f"{_cell_key(cell)}.uncovered"] = cell.uncovered
        if cell.value is not None:
            limits = {f".{side}": limit for side, limit in cell.gate or ()}
            numbers = {".value": cell.value, ".low": cell.low, ".high": cell.high, **limits}
            values |= {_cell_key(cell) + end: number for end, number in numbers.items() if number is not None}
    return values


def verdicts(scorecard: Scorecard) -> dict[str, str]:
    """Name the verdict of each gated cell."""
    judged = (cell for cell in scorecard.cells if cell.verdict != "reported" or cell.blocking)
    return {f"{_cell_key(cell)}.verdict": cell.status for cell in judged}


def decisions(scorecard: Scorecard) -> dict[str, str]:
    """Name the decision on each candidate."""
    return {f"{_key(*c.scenario.split('/'), c.system)}.decision": c.decision for c in candidates(scorecard)}


def _verdict(scorecard: Scorecard) -> str:
    if scorecard.blocked:
        return "blocked"
    return "blocked as expected" if any(cell.expected for cell in scorecard.cells) else _CLEAR


def headline_tags(scorecard: Scorecard) -> dict[str, str]:
    """Give the tags that describe the whole evaluation."""
    tags = {
        "verdict": _verdict(scorecard),
        "extent": "complete" if scorecard.complete else "partial",
        "problems": " ".join(scorecard.problems),
        "mlflow.source.git.commit": str(scorecard.provenance.get("commit") or "").partition(" ")[0],
    }
    return {key: text[:_LONGEST_TEXT] for key, text in tags.items() if text}


def settings(scorecard: Scorecard) -> dict[str, str]:
    """Give the profile, provenance, data and systems as MLflow's parameters."""
    parameters = {
        "profile": scorecard.profile_name,
        "selection": "; ".join(scorecard.selection),
        "baseline": scorecard.baseline or "",
        **dict(_flattened(scorecard.provenance)),
    }
    for scenario in scorecard.scenarios:
        place = scenario.id.split("/")
        if data := scenario.data:
            about = {"data": data.title, "data_sensitivity": data.sensitivity, "data_digest": data.digest}
            parameters |= dict(_flattened(about, *place))
        for system in scenario.systems:
            about = {"role": system.role, "fixture": system.fixture, "device": system.device}
            about["seeds"] = ", ".join(map(str, system.seeds))
            parameters |= dict(_flattened({**about, "settings": system.settings}, *place, system.name))
    return {key: text[:_LONGEST_TEXT] for key, text in parameters.items() if text}


def _flattened(values: Mapping[str, Any], *path: str) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, *path, name)
        elif value is not None:
            yield _key(*path, name), str(value)


def _cell_key(cell: Cell) -> str:
    return _key(*cell.scenario.split("/"), cell.system, cell_name(cell.metric, cell.of, None), cell.slice)


def _legal(name: str) -> str:
    # `race=black` reads well as two steps of a path.
    path = name.replace("=", "/")
    if _PLAIN.fullmatch(path) and "/" not in name and ".." not in name:
        return path
    return re.sub(r"[^\w-]+", "_", name).strip("_-") + f"_{_digest(name)}"


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]


# The process that talks to MLflow. It reads a scorecard as its input, and answers in one line.

_EXPERIMENT = "clingate"


def log_run(client: MlflowClient, scorecard: Scorecard, folder: Path) -> str:
    """Log one run. It is FINISHED only if no system is blocked, since MLflow shows that as a green tick."""
    from mlflow.entities import Metric, Param, RunTag

    now = int(time.time() * 1000)
    run: str = client.create_run(_experiment(client), tags=headline_tags(scorecard)).info.run_id
    try:
        client.log_batch(
            run,
            metrics=[Metric(key, value, now, 0) for key, value in metrics(scorecard).items()],
            params=[Param(key, value) for key, value in settings(scorecard).items()],
            tags=[RunTag(key, value) for key, value in (decisions(scorecard) | verdicts(scorecard)).items()],
            synchronous=True,
        )
        # By name: whatever else the user keeps in the folder may not be safe to share.
        for path in (folder / name for name in REPORTS):
            if path.is_file():
                client.log_artifact(run, str(path))
    except Exception:
        with suppress(Exception):
            client.set_terminated(run, "KILLED")
        raise
    client.set_terminated(run, "FINISHED" if _verdict(scorecard) == _CLEAR else "FAILED")
    return run


def _experiment(client: MlflowClient) -> str:
    if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return chosen
    from mlflow.exceptions import MlflowException

    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _EXPERIMENT
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            return client.create_experiment(name)
        except MlflowException:
            # Another evaluation may have just made it.
            if (experiment := client.get_experiment_by_name(name)) is None:
                raise
    return str(experiment.experiment_id)


def _fault(error: BaseException) -> str:
    """Name the first cause and no more, as a message may quote the address with its password."""
    while type(error).__name__ != "RestException" and (cause := error.__cause__ or error.__context__):
        error = cause
    return str(getattr(error, "error_code", None) or type(error).__name__)


def _main() -> None:
    scorecard = Scorecard.model_validate_json(sys.stdin.buffer.read())
    try:
        from mlflow import MlflowClient

        answer = f"logged {log_run(MlflowClient(), scorecard, Path(sys.argv[1]))}"
    except Exception as error:
        answer = f"failed {_fault(error)}"
    print(f"\n{answer}", flush=True)
    # Threads that MLflow left behind must not hold up the end, nor write after the answer.
    os._exit(0)


if __name__ == "__main__":
    _main()
