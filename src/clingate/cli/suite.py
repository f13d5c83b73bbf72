"""`clingate init` and `clingate list`: writing a suite, and showing its scenarios, metrics and gates."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.console import BAD_INPUT, refusing_bad_input, show_table, suite_folder_here, suite_here
from clingate.cli.options import CheckOptions, PredictionOptions, value_option, with_option_groups
from clingate.core.errors import InputError
from clingate.core.vocabulary import PROFILES

if TYPE_CHECKING:
    from clingate.core.thresholds import Gate
    from clingate.engine.suite import SuiteScenario

_TEXT_EXTRAS = "clingate[text]"
# Its own dependencies clash with transformers.
_TEXTATTACK = "pip install --no-deps textattack==0.3.11"


@with_option_groups
def init(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The suite's folder. It is made if it does not exist.")
    ],
    *,
    file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Your own table. The other options describe it."),
    ] = None,
    exclude: Annotated[
        list[str] | None, value_option("COL", "With no --score: a column not to train on. Repeatable.")
    ] = None,
    table: PredictionOptions,
    common: CheckOptions,
) -> None:
    """Write a suite and its GitHub workflow: for your own table, or else the demo. No file is overwritten.

    With --score, the suite gates those predictions. With only --label, it trains a simple model to replace.
    """
    from clingate.cli.starter.files import DEMO_EXTRAS, demo_files, write_suite

    with refusing_bad_input():
        if file is not None:
            from clingate.cli.starter.own_table import init_from

            return init_from(folder, file, table, common, exclude or ())
        if exclude or table != PredictionOptions() or common != CheckOptions():
            raise InputError("Those options describe a table of your own. Name it with --from FILE.")
        write_suite(folder, demo_files())
    typer.echo(f"\nWith {DEMO_EXTRAS} installed, run this in {folder}:\n\n  pytest evals -m tabular")
    typer.echo(f"\nWith {_TEXT_EXTRAS} installed, and `{_TEXTATTACK}`:\n\n  pytest evals -m text")
    return None


def list_suite(
    plan: Annotated[bool, typer.Option("--plan", help="Show which runs are stored, and which not.")] = False,
    options: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PYTEST_OPTIONS", help="With --plan: pytest's options, such as -m or --eval-model."
        ),
    ] = None,
) -> None:
    """Show the scenarios, metrics and gates of this suite, or of the shipped one. Nothing is run."""
    with refusing_bad_input():
        if options and not plan:
            raise InputError(f"'{options[0]}' is not an option of `list`. pytest's options need --plan.")
        if plan:
            raise typer.Exit(_planned(options or []))
    _describe()


def _planned(options: Sequence[str]) -> int:
    """List the runs through pytest, which alone can call the fixtures whose recipes name them."""
    import pytest

    folder = suite_folder_here()
    if folder is None:
        raise InputError("There is no suite here. `clingate init DIR` writes one.")
    status = pytest.main([str(folder), "--eval-plan", "-qq", "-p", "no:cacheprovider", *options])
    return BAD_INPUT if status else 0


def _describe() -> None:
    from clingate.engine.options import Options
    from clingate.engine.plan import every_case
    from clingate.engine.rule_checks import refuse_idle_rules, rule_notices

    with refusing_bad_input():
        suite = suite_here(Options())
        cases = every_case(suite)
        refuse_idle_rules(suite, cases, {})
    if suite_folder_here() is None:
        typer.echo("There is no suite here, so this is the shipped one. `clingate init DIR` copies it.\n")
    show_table(("Scenario", "Task", "Profiles", "Systems"), map(_scenario_row, suite.scenarios))
    metrics = [(m.name, m.dimension, m.better, m.meaning) for m in suite.registry.metrics.values()]
    show_table(("Metric", "Dimension", "Better", "Meaning"), metrics)
    thresholds = suite.rules.thresholds
    show_table(("Gate", "Limit", "Decided on", "Basis"), map(_gate_row, thresholds.gates))
    if waivers := [(w.describe(), f"{w.up_to:g}", str(w.until or "")) for w in thresholds.waivers]:
        show_table(("Waiver", "Up to", "Until"), waivers)
    for line in rule_notices(suite, cases, {}):
        typer.echo(line)


def _scenario_row(scenario: "SuiteScenario") -> tuple[str, ...]:
    entries = scenario.spec.systems.items()
    systems = [name + ("" if entry.role == "candidate" else f" ({entry.role})") for name, entry in entries]
    data = scenario.spec.data
    # One source that serves every profile, as a user's own table does, belongs to none of them.
    is_same = len(data) == len(PROFILES) and all(source == data[PROFILES[0]] for source in data.values())
    return scenario.id, scenario.task.name, "any" if is_same else ", ".join(data), ", ".join(systems)


def _gate_row(gate: "Gate") -> tuple[str, ...]:
    limits = [f"{side} {edge}" for side, edge in (("min", gate.min), ("max", gate.max)) if edge is not None]
    return gate.describe(), ", ".join(limits), gate.decide, gate.basis or ""
