"""report.html, and the summary that heads pytest.html."""

from __future__ import annotations

from collections.abc import Sequence

from clingate.core.scorecard import REFUTES_ONLY, Cell, Scorecard
from clingate.core.vocabulary import DIMENSIONS
from clingate.report import views
from clingate.report.figures import scenario_figures
from clingate.report.templating import template

_SYSTEMS_PER_TABLE = 4


def reviewer_report(scorecard: Scorecard) -> str:
    return _render("report.html", scorecard)


def summary_fragment(scorecard: Scorecard) -> str:
    return _render("fragment.html", scorecard)


def _side_by_side(cells: Sequence[Cell]) -> list[tuple[list[str], dict[str, dict[str, Cell]]]]:
    """Tables of the ungated systems: those with the same metrics together, and few enough to print."""
    systems = views.grouped((cell for cell in cells if cell.role != "candidate"), views.system_of)
    alike: dict[frozenset[str], list[str]] = {}
    for system, own in systems.items():
        alike.setdefault(frozenset(cell.metric for cell in own), []).append(system)
    tables = []
    for names in alike.values():
        for start in range(0, len(names), _SYSTEMS_PER_TABLE):
            columns = names[start : start + _SYSTEMS_PER_TABLE]
            members = sorted(
                (cell for name in columns for cell in systems[name]),
                key=lambda c: DIMENSIONS.index(c.dimension),
            )
            rows = views.grouped(members, lambda cell: cell.name).items()
            shown = {
                name: {c.system: c for c in row} for name, row in rows if not all(c.unavailable for c in row)
            }
            tables.append((columns, shown))
    return tables


def _render(name: str, scorecard: Scorecard) -> str:
    helpers = {"views": views, "figures": scenario_figures, "side_by_side": _side_by_side}
    return template(name).render(card=scorecard, DIMENSIONS=DIMENSIONS, REFUTES_ONLY=REFUTES_ONLY, **helpers)
