"""`clingate check deid`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from clingate.cli.check_run import OutOption, SensitivityOption, ThresholdsOption, run_check
from clingate.cli.cohort import Declared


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
    from clingate.tasks.deid.check import deid_check

    run_check(lambda: deid_check(gold, pred, ignore or (), sensitivity.value), sensitivity, thresholds, out)
