"""`clingate check predictions`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from clingate.core.errors import InputError

if TYPE_CHECKING:
    from clingate.tasks.check import Check


def predictions(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, Parquet, Excel, JSON Lines, XPT or SAS7BDAT.")],
    label: Annotated[str | None, column_option("The outcome. Without it, the columns are listed.")] = None,
    score: Annotated[str | None, column_option("The predicted probability of the event.")] = None,
    event: EventOption = None,
    id: Annotated[str | None, column_option("Names each row; needed for --baseline.")] = None,
    patient: Annotated[str | None, column_option("Names the patient, where rows repeat.")] = None,
    group: Annotated[list[str] | None, column_option("A column to check fairness by. Repeatable.")] = None,
    site: Annotated[str | None, column_option("The hospital or centre.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="Keep only these rows. Repeatable.")
    ] = None,
    cutoff: Annotated[
        float | None, typer.Option(metavar="P", help="Flag risks from here up. Default: the event rate.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An earlier model's predictions for the same rows.")
    ] = None,
    train: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Predictions for the training rows.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    out: OutOption = Path("reports"),
) -> None:
    """Gate a file of predicted risks. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.data.predictions import PredictionColumns, row_filter
    from clingate.tasks.prediction_check import PredictionInputs, prediction_check

    def read() -> Check:
        if label is None or score is None:
            raise _suggestion(file, sheet, label, score)
        filters = tuple(map(row_filter, where or ()))
        columns = PredictionColumns(
            score, label, event, id, patient, tuple(group or ()), site, filters, sheet
        )
        inputs = PredictionInputs(file, columns, cutoff, baseline, train)
        return prediction_check(inputs, sensitivity.value)

    run_check(read, sensitivity, thresholds, out)


def _suggestion(file: Path, sheet: str | None, label: str | None, score: str | None) -> InputError:
    """List the columns, and return the error that proposes a command."""
    from clingate.data.predictions import describe_columns
    from clingate.report.terminal import plain

    guess = describe_columns(file, sheet=sheet)
    width = max(len(name) for name, _ in guess.columns)
    typer.echo(f"The columns of {file}:")
    for name, kind in guess.columns:
        typer.echo(plain(f"  {name:<{width}}  {kind}"))
    options = [
        *(
            ("--sheet", sheet),
            ("--label", label or guess.label or "COL"),
            ("--event", "VALUE" if guess.needs_event else None),
        ),
        *(("--score", score or guess.score or "COL"), ("--id", guess.id), ("--patient", guess.patient)),
        *(("--group", name) for name in guess.groups),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    command = plain(shlex.join(["clingate", "check", "predictions", str(file), *words]))
    return InputError(f"Name the outcome with --label and the prediction with --score. Perhaps:\n  {command}")
