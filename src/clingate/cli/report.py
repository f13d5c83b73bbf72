"""`clingate report` and `clingate compare`: views of stored scorecards."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.console import BLOCKED, refusing_bad_input, suite_here
from clingate.core.errors import InputError
from clingate.core.files import file_digest
from clingate.core.output_folder import SCORECARD_REPORTS, holding, refuse_to_overwrite

if TYPE_CHECKING:
    from clingate.core.scorecard import Scorecard

_SCORECARD = "scorecard.json"


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="An output folder, with scorecard.json.")],
    quarto: Annotated[
        bool, typer.Option("--quarto", help="Write a Quarto project in DIR/quarto; render HTML and Word.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write the rows behind each AUROC, for R. They are private."),
    ] = None,
    dvc: Annotated[bool, typer.Option("--dvc", help="Write DVC's metrics in DIR/scorecard.metrics.")] = False,
    mlflow: Annotated[
        bool, typer.Option("--mlflow", help="Log the evaluation to MLflow, at MLFLOW_TRACKING_URI.")
    ] = False,
) -> None:
    """Write the reports of a stored scorecard again. Exit 0: nothing blocks. 1: it blocks. 2: bad input."""
    from clingate.core.local_paths import without_paths
    from clingate.engine.upgrade import read_scorecard
    from clingate.report.decisions import headline

    if folder.name == _SCORECARD and folder.is_file():
        folder = folder.parent
    with refusing_bad_input(), holding(folder), _naming_write_errors(folder):
        scorecard = read_scorecard(folder / _SCORECARD)
        if export is not None:
            _export(scorecard, folder, export.expanduser())
        scorecard = without_paths(scorecard)
        _rewrite(scorecard, folder)
        if dvc:
            from clingate.report.tracking import write_dvc_metrics

            _say(f"DVC's metrics are in {write_dvc_metrics(scorecard, folder)}")
        if quarto:
            _quarto(scorecard, folder)
        if mlflow:
            _log(scorecard, folder)
    _say(f"{headline(scorecard)}.")
    raise typer.Exit(BLOCKED if scorecard.blocked else 0)


def _rewrite(scorecard: Scorecard, folder: Path) -> None:
    """Replace the reports, but not the scorecard: it may be the only copy, or have a later release's keys."""
    from clingate.report.output import write_reports

    refuse_to_overwrite(folder, (name for name in SCORECARD_REPORTS if name != _SCORECARD))
    # The evaluation has already posted its summary.
    os.environ.pop("GITHUB_STEP_SUMMARY", None)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        write_reports(scorecard, Path(scratch), digest=file_digest(folder / _SCORECARD))
        for written in Path(scratch).iterdir():
            if written.name != _SCORECARD:
                written.replace(folder / written.name)
    _say(f"The report is {folder / 'report.html'}")


def _export(scorecard: Scorecard, folder: Path, path: Path) -> None:
    from clingate.store.runs import Store
    from clingate.tabular.export import export_rows, refuse_shared_place

    with _naming_write_errors(path):
        refuse_shared_place(path, folder)
        for notice in export_rows(scorecard, Store(), path):
            _say(notice)
    _say(f"{path} holds row-level data. Guard it as you do the data, and keep it out of git.")


def _quarto(scorecard: Scorecard, folder: Path) -> None:
    from clingate.report.quarto import render, write_project

    project = write_project(scorecard, folder)
    _say(f"The Quarto project is {project}")
    for rendered in (documents := render(project)):
        _say(f"Rendered {rendered}")
    if not documents:
        _say("Quarto is not installed, so nothing was rendered. Where it is, run `quarto render` in it.")


def _log(scorecard: Scorecard, folder: Path) -> None:
    from clingate.report.tracking import log_to_mlflow

    tracked = log_to_mlflow(scorecard, folder)
    if tracked.run is None:
        raise InputError(tracked.message)
    _say(tracked.message)


@contextmanager
def _naming_write_errors(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{place}: It cannot be written: {error.strerror}.") from None


def _say(line: str) -> None:
    from clingate.report.terminal import plain

    typer.echo(plain(line))


def compare(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Output folders of evaluations, checks or imports.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The output folder.")] = Path("reports"),
) -> None:
    """Rank evaluations in each dimension. Exit 0: they were compared. 2: bad input, or nothing to compare."""
    from clingate.engine.comparing.comparison import compared
    from clingate.engine.comparing.entries import StoredRuns, read_evaluations
    from clingate.report.comparison import PAGE, clear_comparison, leaderboard, write_comparison
    from clingate.store.runs import Store

    with refusing_bad_input():
        clear_comparison(out)
        comparison = compared(read_evaluations(folders), StoredRuns(Store(), suite_here))
        write_comparison(comparison, out)
    typer.echo(leaderboard(comparison))
    typer.echo(f"The comparison is {out / PAGE}")
