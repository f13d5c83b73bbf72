"""`clingate check synthetic`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from clingate.cli.check_run import (
    EventOption,
    OutOption,
    SensitivityOption,
    ThresholdsOption,
    column_option,
    run_check,
)
from clingate.cli.cohort import Declared


def _file(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=text)
    return option


def synthetic(
    train: Annotated[Path, _file("The real rows that the synthesizer was trained on.")],
    holdout: Annotated[Path, _file("Real rows of other patients, whom it never saw.")],
    synthetic: Annotated[Path, _file("Its output.")],
    label: Annotated[str | None, column_option("An outcome to predict, which measures utility.")] = None,
    event: EventOption = None,
    group: Annotated[list[str] | None, column_option("A column to check fairness by. Repeatable.")] = None,
    patient: Annotated[str | None, column_option("Names the patient in the two real files.")] = None,
    secret: Annotated[
        str | None,
        column_option("What the inference attack guesses. Default: the label, or the last column."),
    ] = None,
    exclude: Annotated[list[str] | None, column_option("A column to leave unchecked. Repeatable.")] = None,
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    out: OutOption = Path("reports"),
) -> None:
    """Gate a file of synthetic rows. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.data.synthetic.files import SyntheticFiles
    from clingate.tasks.synthetic_check import synthetic_check

    files = SyntheticFiles(
        train, holdout, synthetic, label, event, patient, secret, tuple(group or ()), tuple(exclude or ())
    )
    run_check(lambda: synthetic_check(files, sensitivity.value), sensitivity, thresholds, out)
