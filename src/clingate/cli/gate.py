"""What every check does around its evaluation: the output folder, progress, and the terminal's ending."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from clingate.cli.console import BLOCKED, Command, refusing_bad_input
from clingate.cli.options import OUT, CheckOptions, PredictionOptions
from clingate.core.errors import InputError
from clingate.core.output_folder import fresh_folder
from clingate.engine.progress import ProgressLine

if TYPE_CHECKING:
    from clingate.core.scorecard import Scorecard
    from clingate.measure.task import Check, Progress


class Reporting(Command):
    """A command that writes reports. A mistake in its options leaves no older report either."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            # --help also ends with an exception, whose status is 0.
            if getattr(error, "exit_code", 0) and not ctx.resilient_parsing:
                lenient = self.make_context(None, given, resilient_parsing=True, ignore_unknown_options=True)
                with refusing_bad_input(), fresh_folder(Path(lenient.params.get("out") or OUT), ()):
                    pass
            raise


def gate(read: Callable[[Progress], Check], common: CheckOptions) -> NoReturn:
    """Evaluate the check that `read` states, saying what was read before any metric is computed."""
    from clingate.engine.in_process import run_check

    line = ProgressLine(sys.stderr)

    def step(text: str) -> None:
        if common.verbose:
            typer.echo(f"{text.capitalize()} ...", err=True)
        else:
            line.show(text)

    def case(name: str, done: int, total: int) -> None:
        line.count(done, total)
        if not common.verbose:
            line.show(name)

    def announced() -> Check:
        line.show("reading")
        check = read(step)
        line.clear()
        _announce(check)
        return check

    with refusing_bad_input(), fresh_folder(common.out), ExitStack() as stack:
        stack.callback(line.clear)
        scorecard = run_check(
            *(announced, common.sensitivity.value, common.thresholds, common.out),
            strict=common.strict,
            name=common.name,
            intended_use=common.intended_use,
            progress=case,
        )
    conclude(scorecard, common.out, verbose=common.verbose)


def conclude(scorecard: Scorecard, out: Path, *, verbose: bool) -> NoReturn:
    """Print the last screen, and exit with the evaluation's status."""
    from clingate.report.terminal import score_matrix

    typer.echo(score_matrix(scorecard, colour=sys.stdout.isatty(), verbose=verbose))
    typer.echo(f"The report is {out / 'report.html'}")
    raise typer.Exit(BLOCKED if scorecard.blocked else 0)


def _announce(check: Check) -> None:
    """Print what a check read."""
    from clingate.core.about import WarningNote
    from clingate.report.terminal import plain

    data = check.dataset
    width = max(len(label) for label, _ in data.facts)
    notes = [note for note in data.notes if not isinstance(note, WarningNote)]
    if check.sensitivity == "restricted" and any(re.search(r"\d to \d", text) for _, text in data.facts):
        notes.append(
            "Counts of 1 to 10 are hidden. For data that is not restricted, pass --sensitivity open."
        )
    for line in [*(f"{label:<{width}}  {text}" for label, text in data.facts), *notes, ""]:
        typer.echo(plain(line))


def suggestion(command: Sequence[str], file: Path, table: PredictionOptions) -> InputError:
    """List a table's columns, and return the error that proposes how to finish the `command`."""
    from clingate.report.terminal import plain
    from clingate.tabular.models.prediction_file import describe_columns

    guess = describe_columns(file, sheet=table.sheet)
    width = max(len(name) for name, _ in guess.columns)
    typer.echo(f"The columns of {file}:")
    for name, kind in guess.columns:
        typer.echo(plain(f"  {name:<{width}}  {kind}"))
    options = [
        ("--sheet", table.sheet),
        ("--label", table.label or guess.label or "COL"),
        ("--event", "VALUE" if guess.needs_event else None),
        *(("--score", score) for score in table.score or [guess.score or "COL"]),
        ("--id", guess.id),
        ("--patient", guess.patient),
        *(("--group", name) for name in guess.groups),
    ]
    words = [word for option, value in options if value for word in (option, value)]
    proposed = plain(shlex.join(["clingate", *command, str(file), *words]))
    return InputError(
        f"Name the outcome with --label and the prediction with --score. Perhaps:\n  {proposed}"
    )
