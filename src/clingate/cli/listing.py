"""`clingate list`: a suite's scenarios, metrics and gates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import typer

from clingate.cli.console import BAD_INPUT, refusing_bad_input, show_table, suite_folder_here, suite_here
from clingate.core.errors import InputError


def list_suite(
    plan: Annotated[bool, typer.Option("--plan", help="Show which runs are stored, and which not.")] = False,
    options: Annotated[
        list[str] | None, typer.Argument(help="With --plan: pytest's options, such as -m or --eval-model.")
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
    """Only pytest can call the fixtures whose recipes name the runs."""
    import pytest

    folder = suite_folder_here()
    if folder is None:
        raise InputError("There is no suite here. `clingate init DIR` writes one.")
    status = pytest.main([str(folder), "--eval-plan", "-qq", "-p", "no:cacheprovider", *options])
    return BAD_INPUT if status else 0


def _describe() -> None:
    from clingate.engine.assembly import unused_rules
    from clingate.engine.options import Options
    from clingate.engine.plan import every_case

    with refusing_bad_input():
        suite, is_own = suite_here(Options())
        every_case(suite)
    if not is_own:
        typer.echo("There is no suite here, so this is the shipped one. `clingate init DIR` copies it.\n")
    scenarios = (
        (
            each.id,
            each.task.name,
            ", ".join(each.spec.data),
            ", ".join(
                name + ("" if entry.role == "candidate" else f" ({entry.role})")
                for name, entry in each.spec.systems.items()
            ),
        )
        for each in suite.scenarios
    )
    show_table(("Scenario", "Task", "Profiles", "Systems"), scenarios)
    metrics = suite.registry.metrics.values()
    show_table(
        ("Metric", "Dimension", "Better", "Meaning"),
        ((m.name, m.dimension, m.better, m.meaning) for m in metrics),
    )
    thresholds = suite.rules.thresholds
    gates = (
        (
            gate.describe(),
            ", ".join(
                f"{side} {limit}"
                for side, limit in (("min", gate.min), ("max", gate.max))
                if limit is not None
            ),
            gate.decide,
            gate.basis or "",
        )
        for gate in thresholds.gates
    )
    show_table(("Gate", "Limit", "Decided on", "Basis"), gates)
    if thresholds.waivers:
        show_table(
            ("Waiver", "Up to", "Until"),
            ((w.describe(), f"{w.up_to:g}", str(w.until or "")) for w in thresholds.waivers),
        )
    for line in unused_rules(suite, {}):
        typer.echo(line)
