"""People's labels of a candidate's outputs in a suite: --eval-review and --eval-labels.

They are added after a run is stored, so that giving them calls no system again and changes no output.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from clingate.core.about import warning
from clingate.core.errors import InputError, option
from clingate.core.run import Run
from clingate.engine.options import Options
from clingate.engine.plan import Case
from clingate.measure.task import Task


def wants_review(case: Case, task: Task[Any, Any], options: Options) -> bool:
    """Say whether a case's run may be sampled or labelled in this evaluation."""
    return options.reviewed and task.review is not None and case.system.entry.role == "candidate"


def reviewed(case: Case, task: Task[Any, Any], content: object, run: Run, options: Options) -> Run:
    """Add the labels in the system's file, if it has one, and write its next sample if that is asked for."""
    assert task.review is not None
    name = f"{case.scenario.replace('/', '.')}.{case.system.name}"
    labels = options.labels and _file_of(name, options.labels)
    labelled = task.review(content, run, labels, options.review and options.review / f"{name}.csv")
    if labelled is not None and options.labels and labels is None:
        absent = warning(f"the folder of labels has no file {name}.csv, so no label was used.")
        return replace(labelled, notes=(*labelled.notes, absent))
    return labelled or run


def _file_of(name: str, folder: Path) -> Path | None:
    files = [path for path in folder.iterdir() if path.stem == name]
    if len(files) > 1:
        raise InputError(f"{option('--eval-labels')} has several files named {name}. Keep the labelled one.")
    return files[0] if files else None
