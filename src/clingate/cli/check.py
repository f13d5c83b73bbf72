"""`clingate check`: gate results that were made elsewhere."""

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
from clingate.cli.data import Declared
from clingate.core.errors import InputError

if TYPE_CHECKING:
    from clingate.measure.task import Check

# `clingate check predictions`.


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
    from clingate.tabular.models.prediction_file import PredictionColumns, row_filter
    from clingate.tabular.prediction.check import PredictionInputs, prediction_check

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
    from clingate.report.terminal import plain
    from clingate.tabular.models.prediction_file import describe_columns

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


# `clingate check synthetic`.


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
    from clingate.tabular.synthetic.check import synthetic_check
    from clingate.tabular.synthetic.data import SyntheticFiles

    files = SyntheticFiles(
        train, holdout, synthetic, label, event, patient, secret, tuple(group or ()), tuple(exclude or ())
    )
    run_check(lambda: synthetic_check(files, sensitivity.value), sensitivity, thresholds, out)


# `clingate check deid`.


def deid(
    gold: Annotated[
        Path,
        typer.Option(
            metavar="PATH", help="The true spans: i2b2 XML, BRAT or JSON Lines. A file or a folder."
        ),
    ],
    pred: Annotated[Path, typer.Option(metavar="PATH", help="The tool's spans, in any of those formats.")],
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="TYPE", help="A type of gold span to leave unscored. Repeatable."),
    ] = None,
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    out: OutOption = Path("reports"),
) -> None:
    """Gate a de-identification tool's output. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.text.deid.check import deid_check

    run_check(lambda: deid_check(gold, pred, ignore or (), sensitivity.value), sensitivity, thresholds, out)


app = typer.Typer(help="Gate results that were made elsewhere.", no_args_is_help=True)
app.command()(predictions)
app.command()(synthetic)
app.command()(deid)
