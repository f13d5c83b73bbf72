"""Which plots a scenario or a failing case gets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clingate.core.exhibit import Exhibit
from clingate.core.scorecard import REFUTES_ONLY, Cell, Scorecard
from clingate.report import views
from clingate.report.plots import interval_plot, line_plot

_MOST_SYSTEMS = 6


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    image: str


def scenario_figures(scorecard: Scorecard, scenario: str) -> Iterator[Figure]:
    cells = [cell for cell in scorecard.cells if cell.scenario == scenario]
    roles = {cell.system: cell.role for cell in cells}
    mark = " (simulated data)" if scenario in views.simulated(scorecard) else ""
    plots: dict[str, list[Exhibit]] = {}
    for exhibit in scorecard.exhibits:
        if (
            exhibit.scenario == scenario
            and exhibit.kind == "plot"
            and (exhibit.with_controls or roles.get(exhibit.system or "") != "control")
        ):
            plots.setdefault(exhibit.name, []).append(exhibit)
    for exhibits in plots.values():
        exhibits.sort(key=lambda exhibit: roles.get(exhibit.system or "") != "candidate")
        for start in range(0, len(exhibits), _MOST_SYSTEMS):
            yield Figure(
                exhibits[0].title + mark,
                exhibits[0].caption,
                line_plot(exhibits[start : start + _MOST_SYSTEMS]),
            )

    drawn = [cell for cell in views.candidates(cells) if cell.value is not None]
    for (system, metric), own in views.grouped(drawn, lambda cell: (cell.system, cell.metric)).items():
        if any(cell.slice and (cell.gate or cell.attack or metric == "auroc") for cell in own):
            caption = "With 95% intervals."
            caption += " A dashed line is the limit." if any(cell.gate for cell in own) else ""
            caption += f" {REFUTES_ONLY}" if views.attacks(own) else ""
            yield Figure(f"{metric} of {system}, by slice{mark}", caption, interval_plot(own))


def case_images(cells: Sequence[Cell], exhibits: Sequence[Exhibit]) -> Iterator[str]:
    """The case's intervals against their limits, then any plot that explains its metric."""
    if valued := [cell for cell in cells if cell.value is not None]:
        yield interval_plot(valued)
    for exhibit in exhibits:
        if exhibit.kind == "plot" and cells[0].metric in exhibit.metrics:
            yield line_plot([exhibit])
