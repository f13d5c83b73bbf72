"""The selections and summaries of a scorecard that several reports share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from clingate.core import wording
from clingate.core.scorecard import REFUTES_ONLY, Cell, Scorecard
from clingate.core.vocabulary import DIMENSIONS, Dimension

# From worst to best. A symbol and a word always go with the colour.
STANDINGS = {
    "blocks": ("\u2717", "blocking"),
    "waived": ("!", "waived"),
    "undecided": ("?", "undecided"),
    "pass": ("\u2713", "passed"),
    "caught": ("\u2713", "controls caught"),
    "reported": ("\u00b7", "reported"),
}
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Finding:
    """One sentence, and the cells that it is true of."""

    cells: Sequence[Cell]

    @property
    def first(self) -> Cell:
        return self.cells[0]

    @property
    def where(self) -> str:
        cell, systems = self.first, list(dict.fromkeys(cell.system for cell in self.cells))
        if len(self.cells) > 1:
            return f"{cell.scenario}, {', '.join(systems)} ({len(self.cells)} cells)"
        return f"{cell.scenario}, {cell.system}" + (
            f", {cell.name}" if cell.verdict in ("error", "not_run") else ""
        )


@dataclass(frozen=True)
class MatrixEntry:
    """One dimension of one candidate, shown by its worst cell."""

    worst: Cell
    tally: str


def grouped(cells: Iterable[Cell], key: Callable[[Cell], _Key]) -> dict[_Key, list[Cell]]:
    groups: dict[_Key, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return groups


def headline(scorecard: Scorecard) -> str:
    if scorecard.blocked:
        return "Blocked"
    scope = "Nothing blocks" if scorecard.complete else "Nothing blocks in this partial evaluation"
    open_points = tally(cell for cell in scorecard.cells if cell.standing in ("waived", "undecided"))
    return f"{scope}, with {open_points}" if open_points else scope


def tally(cells: Iterable[Cell]) -> str:
    counts: Counter[str] = Counter(cell.standing for cell in cells)
    text = ", ".join(
        f"{counts[standing]} {word}" for standing, (_, word) in STANDINGS.items() if counts[standing]
    )
    return text.replace("controls", "control") if counts["caught"] == 1 else text


def scope(scorecard: Scorecard) -> str:
    """The profile, the kind of data, and whether everything ran."""
    kinds = {"simulated": "simulated data", "open": "real, open data", "restricted": "restricted data"}
    data = dict.fromkeys(kinds[each.data.sensitivity] for each in scorecard.scenarios if each.data)
    extent = (
        "Complete"
        if scorecard.complete
        else f"Partial: {'; '.join(scorecard.selection) or 'some cases gave no result'}"
    )
    against = f" Baseline: {scorecard.baseline}." if scorecard.baseline else ""
    return (
        f"Profile: {scorecard.profile}" + (f" ({'; '.join(data)})" if data else "") + f". {extent}.{against}"
    )


def findings(scorecard: Scorecard, standing: str) -> list[Finding]:
    """Cells that failed to run for one reason are one finding."""
    cells = (cell for cell in scorecard.cells if cell.standing == standing)
    same = grouped(cells, lambda c: (c.scenario, c.reason, c.verdict in ("error", "not_run") or c.system))
    return [Finding(group) for group in same.values()]


def attacks(cells: Iterable[Cell]) -> set[str]:
    """The attacks whose results these cells show."""
    return {cell.attack for cell in cells if cell.attack and not cell.unavailable}


def caveats(scorecard: Scorecard) -> list[str]:
    """What does not block, and yet limits what the verdict means."""
    lines = [REFUTES_ONLY] if attacks(scorecard.cells) else []
    for scenario in scorecard.scenarios:
        notes = scenario.data.notes if scenario.data else ()
        lines += [f"{scenario.id}: {note}" for note in notes if note.startswith("Warning")]
        for system in (each for each in scenario.systems if each.role == "candidate"):
            lines += [f"{scenario.id}, {system.name}: {note}" for note in system.notes]
    missing = (
        c for c in scorecard.cells if c.unavailable and c.role == "candidate" and c.dimension != "efficiency"
    )
    for (scenario_id, name, note), cells in grouped(
        missing, lambda c: (c.scenario, c.system, c.note)
    ).items():
        metrics = ", ".join(dict.fromkeys(cell.metric for cell in cells if cell.before is None))
        lines.append(f"{scenario_id}, {name}: Not measured: {metrics}. {note}")
    return [*lines, *scorecard.notices]


def matrix(
    scorecard: Scorecard,
) -> tuple[list[Dimension], dict[tuple[str, str], dict[Dimension, MatrixEntry]]]:
    """The dimensions that were measured, and a row for each scenario's candidates."""
    rows = {
        key: {
            dimension: MatrixEntry(
                _worst(members),
                tally(cell for cell in members if cell.standing != "reported") or "no gate",
            )
            for dimension, members in grouped(cells, lambda cell: cell.dimension).items()
        }
        for key, cells in grouped(
            candidates(scorecard.cells), lambda cell: (cell.scenario, cell.system)
        ).items()
    }
    return [dimension for dimension in DIMENSIONS if any(dimension in row for row in rows.values())], rows


def severity(cell: Cell) -> int:
    """A sort key that puts the worst standing first."""
    return list(STANDINGS).index(cell.standing)


def _worst(cells: Sequence[Cell]) -> Cell:
    """Of the first metric with the worst standing, the slice that is nearest its limit or most past it."""
    first = min(cells, key=lambda cell: (severity(cell), cell.value is None))
    rivals = [cell for cell in cells if (cell.metric, cell.standing) == (first.metric, first.standing)]
    return max(rivals, key=lambda c: c.gate.excess(c.value) if c.gate and c.value is not None else -math.inf)


def candidates(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(
        (cell for cell in cells if cell.role == "candidate"), key=lambda c: DIMENSIONS.index(c.dimension)
    )


def simulated(scorecard: Scorecard) -> set[str]:
    return {each.id for each in scorecard.scenarios if each.data and each.data.sensitivity == "simulated"}


def value_text(cell: Cell) -> str:
    if cell.value is None:
        return "withheld" if cell.withheld else "none"
    return wording.number(cell.value, cell.gate)


def interval_text(cell: Cell) -> str:
    return wording.interval(cell.low, cell.high, cell.gate)


def estimate_text(cell: Cell) -> str:
    return value_text(cell) + (f" ({interval_text(cell)})" if cell.low is not None else "")


def limit_text(cell: Cell) -> str:
    return str(cell.gate) if cell.gate else ""


def system_of(cell: Cell) -> str:
    return cell.system
