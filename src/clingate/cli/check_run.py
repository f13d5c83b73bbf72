"""What every `clingate check` and `clingate import` share: options, output and exit status."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from clingate.cli.console import BLOCKED, refusing_bad_input
from clingate.cli.data import Declared
from clingate.core.output_folder import clear_reports

if TYPE_CHECKING:
    from clingate.core.scorecard import Scorecard
    from clingate.measure.task import Check


def column_option(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="COL", help=text)
    return option


def _cleared(out: Path) -> Path:
    with refusing_bad_input():
        clear_reports(out)
    return out


EventOption = Annotated[str | None, typer.Option(metavar="VALUE", help="The label's value for an event.")]
SensitivityOption = Annotated[Declared, typer.Option(help="Restricted data has counts of 1 to 10 hidden.")]
ThresholdsOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the shipped ones.")]
# Eager, so that a mistake in another option leaves no older report either.
OutOption = Annotated[
    Path, typer.Option(metavar="DIR", help="The output folder.", callback=_cleared, is_eager=True)
]


def run_check(read: Callable[[], Check], sensitivity: Declared, thresholds: Path | None, out: Path) -> None:
    """Evaluate the check that `read` states, saying what was read before any metric is computed."""
    from clingate import api

    with refusing_bad_input():
        scorecard = api.run_check(lambda: _announced(read()), sensitivity.value, thresholds, out)
    conclude(scorecard, out)


def conclude(scorecard: Scorecard, out: Path) -> NoReturn:
    from clingate.report.terminal import score_matrix

    typer.echo(score_matrix(scorecard, colour=sys.stdout.isatty()))
    typer.echo(f"The report is {out / 'report.html'}")
    raise typer.Exit(BLOCKED if scorecard.blocked else 0)


def _announced(check: Check) -> Check:
    from clingate.report.terminal import plain

    data = check.dataset
    width = max(len(label) for label, _ in data.facts)
    notes = [note for note in data.notes if not note.startswith("Warning")]
    if check.sensitivity == "restricted" and any(re.search(r"\d to \d", text) for _, text in data.facts):
        notes.append(
            "Counts of 1 to 10 are hidden. For data that is not restricted, pass --sensitivity open."
        )
    for line in [*(f"{label:<{width}}  {text}" for label, text in data.facts), *notes, ""]:
        typer.echo(plain(line))
    return check
