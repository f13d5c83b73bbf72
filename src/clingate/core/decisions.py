"""From a system's cells to the decision on it."""

from collections.abc import Collection, Iterator, Sequence

from clingate.core.scorecard import Cell, Decision
from clingate.core.vocabulary import Ruling

Place = tuple[str, str]


def decisions(cells: Sequence[Cell], unfinished: Collection[Place], *, faulty: bool) -> Iterator[Decision]:
    """Decide on each candidate, by scenario and system.

    One that is `unfinished` has a decision only if what did run already stops it. Nothing passes in an
    evaluation that is itself `faulty`, or beside a control or a reference that blocks.
    """
    of_system: dict[Place, list[Cell]] = {}
    for cell in cells:
        if cell.role == "candidate":
            of_system.setdefault((cell.scenario, cell.system), []).append(cell)
    doubted = {cell.scenario for cell in cells if cell.blocking and cell.role != "candidate"}
    for (scenario, system), own in of_system.items():
        ruling = _ruling(own)
        if ruling in ("passes", "passes_with_waivers"):
            if faulty or scenario in doubted:
                ruling = "undecided"
            elif (scenario, system) in unfinished or not any(cell.policy for cell in own):
                continue
        yield Decision(scenario=scenario, system=system, decision=ruling)


def _ruling(cells: Sequence[Cell]) -> Ruling:
    unmet = {cell.verdict for cell in cells if cell.blocking or cell.expected}
    if unmet:
        return "blocked" if unmet & {"fail", "error"} else "undecided"
    return "passes_with_waivers" if any(cell.waiver for cell in cells) else "passes"
