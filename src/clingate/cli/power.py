"""`clingate power`: the chance that a sound model passes its gates, before the study is made."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clingate.cli.console import refusing_bad_input, show_table, suite_folder_here, suite_here
from clingate.core.errors import InputError

if TYPE_CHECKING:
    from clingate.core.thresholds import Gate
    from clingate.power.forecast import Outlook


def power(
    patients: Annotated[int, typer.Option(metavar="N", help="The number of test patients.")],
    event_rate: Annotated[str, typer.Option(metavar="P", help="The share with the event: 0.1 or 10%.")],
    auroc: Annotated[float, typer.Option(metavar="A", help="The model's true AUROC.")],
    group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SHARE,SHARE,...",
            help="A group column and the share of each level, as in sex=0.45,0.55. Repeatable.",
        ),
    ] = None,
    sites: Annotated[
        int | None, typer.Option(metavar="N", help="The number of sites, of equal size.")
    ] = None,
    risk_factor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A group's name, or site, whose error rates are only reported. Repeatable."
        ),
    ] = None,
    cutoff: Annotated[
        float | None,
        typer.Option(metavar="P", help="The risk from which a patient is flagged. Default: the event rate."),
    ] = None,
    thresholds: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The gates. Default: those of the suite in this folder, or else the shipped ones.",
        ),
    ] = None,
) -> None:
    """Forecast the chance that a sound risk model passes its gates, and the size that makes it 80%."""
    from clingate.engine.in_process import check_rules
    from clingate.engine.options import Options
    from clingate.power.design import MOST_PATIENTS, Design, event_rate_in, groups_in
    from clingate.power.forecast import Simulation

    with refusing_bad_input():
        rate, groups = event_rate_in(event_rate), groups_in(group or ())
        design = Design(patients, rate, auroc, groups, sites, tuple(risk_factor or ()), cutoff)
        suite = suite_here(Options(thresholds=thresholds)) if suite_folder_here() else None
        rules = suite.rules if suite else check_rules(thresholds)
        forecast = Simulation(design, rules, suite.registry.own_metrics if suite else ()).forecast()
        source = "the shipped thresholds" if rules.shipped else rules.document.name
        unforeseen = "; ".join(dict.fromkeys(map(_name, forecast.unforeseen)))
        if forecast.overall is None:
            others = f" These cannot: {unforeseen}." if unforeseen else ""
            raise InputError(f"{source}: It has no gate that can be foreseen for this study.{others}")

    def figures(outlook: Outlook) -> tuple[str, str, str]:
        chance, size = f"{outlook.chance:.0%}", outlook.patients
        if size is None:
            return chance, "" if outlook.ample else "no size", ""
        return chance, f"{size:,}", f"{round(size * rate):,}"

    _say(
        f"A model with true risks and an AUROC of {auroc:g}, on {patients:,} patients with about "
        f"{round(patients * rate):,} events, under {source}:"
    )
    typer.echo()
    rows = [(_name(gate), _limits(gate), *figures(outlook)) for gate, outlook in forecast.gates.items()]
    header = ("Gate", "Limit", "Chance", "Patients for 80%", "Events")
    show_table(header, [*rows, ("All of these", "", *figures(forecast.overall))])
    if forecast.overall.patients is None and not forecast.overall.ample:
        _say(f"No size would make it 80%: even {MOST_PATIENTS:,} patients would not meet every limit.")
    if any(outlook.ample and gate.decide == "screen" for gate, outlook in forecast.gates.items()):
        _say("A screen needs no least size to be passed, but a small study lets it miss real harm.")
    if unforeseen:
        _say(f"Not foreseen, as they need more than these options tell: {unforeseen}.")
    if rules.thresholds.waivers:
        _say("Waivers are not counted.")


def _name(gate: Gate) -> str:
    return gate.model_copy(update={"task": ("*",)}).describe()


def _limits(gate: Gate) -> str:
    limits = ", ".join(
        f"{side} {edge:g}" for side, edge in (("min", gate.min), ("max", gate.max)) if edge is not None
    )
    return limits if gate.decide == "interval" else f"{limits} ({gate.decide})"


def _say(text: str) -> None:
    from clingate.report.terminal import plain

    typer.echo(textwrap.fill(plain(text), 100, break_long_words=False, break_on_hyphens=False))
