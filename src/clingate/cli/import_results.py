"""`clingate import`."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from clingate.cli.check_run import OutOption, SensitivityOption, ThresholdsOption, conclude
from clingate.cli.console import refusing_bad_input
from clingate.cli.data import Declared


class Tool(StrEnum):
    helm = "helm"
    lm_eval = "lm-eval"
    inspect = "inspect"


def import_results(
    tool: Annotated[Tool, typer.Argument(help="The tool that made the results.")],
    path: Annotated[Path, typer.Argument(help="A run's folder, results file or log, or a folder of them.")],
    baseline: Annotated[
        str | None,
        typer.Option(metavar="PATH|NAME", help="Earlier output of the same tool, or a saved baseline."),
    ] = None,
    save_baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keep these results, under a name or as a .zip file.")
    ] = None,
    sensitivity: SensitivityOption = Declared.restricted,
    thresholds: ThresholdsOption = None,
    out: OutOption = Path("reports"),
) -> None:
    """Gate results of HELM, lm-eval or Inspect. Exit 0: nothing blocks. 1: a gate blocks. 2: bad input."""
    from clingate.api import run_import
    from clingate.imported.task import ImportRequest

    request = ImportRequest(tool.value, path, sensitivity.value, thresholds, baseline, save_baseline)
    with refusing_bad_input():
        scorecard = run_import(request, out)
    conclude(scorecard, out)
