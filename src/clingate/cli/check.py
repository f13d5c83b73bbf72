"""`clingate check`: gate results that were made elsewhere."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.cohort import Declared
from clingate.cli.errors import BLOCKED, refusing_bad_input
from clingate.core.errors import InputError
from clingate.core.output_folder import clear_reports

if TYPE_CHECKING:
    from clingate.core.scorecard import DataInfo

app = typer.Typer(help="Gate results that were made elsewhere.", no_args_is_help=True)


def _column(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COL", help=text)
    return option


def _cleared(out: Path) -> Path:
    with refusing_bad_input():
        clear_reports(out)
    return out


@app.command()
def predictions(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, Parquet, Excel, JSON Lines, XPT or SAS7BDAT.")],
    label: Annotated[str | None, _column("The outcome. Without it, the columns are listed.")] = None,
    score: Annotated[str | None, _column("The predicted probability of the event.")] = None,
    event: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The label's value for an event.")
    ] = None,
    id: Annotated[str | None, _column("Names each row; needed for --baseline.")] = None,
    patient: Annotated[str | None, _column("Names the patient, where rows repeat.")] = None,
    group: Annotated[list[str] | None, _column("A column to check fairness by. Repeatable.")] = None,
    site: Annotated[str | None, _column("The hospital or centre.")] = None,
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
    sensitivity: Annotated[
        Declared, typer.Option(help="Restricted data has counts of 1 to 10 hidden.")
    ] = Declared.restricted,
    thresholds: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the shipped ones.")
    ] = None,
    # Eager, so that a mistake in another option leaves no older report either.
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The output folder.", callback=_cleared, is_eager=True)
    ] = Path("reports"),
) -> None:
    """Gate a file of predicted risks. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.core.store import Store
    from clingate.data.predictions import PredictionColumns
    from clingate.evaluation.check import check_predictions
    from clingate.evaluation.containment import shielded
    from clingate.report.output import write_reports
    from clingate.report.terminal import score_matrix
    from clingate.tasks.prediction_check import PredictionInputs

    with refusing_bad_input(), shielded(Store(), "The check", restricted=sensitivity == Declared.restricted):
        if label is None or score is None:
            raise _suggestion(file, sheet, label, score)
        if cutoff is not None and not 0 < cutoff < 1:
            raise InputError("--cutoff must be a probability above 0 and below 1.")
        filters = tuple(map(_filter, where or ()))
        columns = PredictionColumns(
            score, label, event, id, patient, tuple(group or ()), site, filters, sheet
        )
        inputs = PredictionInputs(file, columns, cutoff, baseline, train)
        scorecard = check_predictions(inputs, sensitivity.value, thresholds, _announce)
        write_reports(scorecard, out)
    typer.echo(score_matrix(scorecard, colour=sys.stdout.isatty()))
    typer.echo(f"The report is {out / 'report.html'}")
    raise typer.Exit(BLOCKED if scorecard.blocked else 0)


def _filter(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    if not equals or not column.strip():
        raise InputError(f"--where {text}: Write COL=VALUE, as in ITTFL=Y.")
    return column, value


def _announce(data: DataInfo) -> None:
    from clingate.report.terminal import plain

    width = max(len(label) for label, _ in data.facts)
    notes = [note for note in data.notes if not note.startswith("Warning")]
    if data.sensitivity == "restricted" and any(" to " in text for _, text in data.facts):
        notes.append(
            "Counts of 1 to 10 are hidden. For data that is not restricted, pass --sensitivity open."
        )
    for line in [*(f"{label:<{width}}  {text}" for label, text in data.facts), *notes, ""]:
        typer.echo(plain(line))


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
