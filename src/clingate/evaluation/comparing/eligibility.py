"""Which metrics rank systems, and which cells can be trusted to."""

from __future__ import annotations

from collections.abc import Mapping

from clingate.core.metric import CHANGE_SUFFIX, Metric
from clingate.core.scorecard import Cell
from clingate.core.vocabulary import IMPORTED_PREFIX, Better
from clingate.evaluation.comparing.entries import CellKey, Entry
from clingate.metrics.language import SCORED_FRACTION
from clingate.metrics.privacy import EPSILON_SPENT
from clingate.metrics.rubric import GRADED_FRACTION, JUDGE_INJECTION_RATE, JUDGE_MACRO_F1
from clingate.tasks.imported.measures import LEAST_SCORED

# Accounted or counted, and so the same on any machine.
EXACT = (EPSILON_SPENT.name, "megabytes_exchanged", "cost_per_query")
_COVERAGE = (SCORED_FRACTION.name, GRADED_FRACTION.name)
_OF_THE_JUDGE = (JUDGE_MACRO_F1.name, JUDGE_INJECTION_RATE.name)
# These are measured against another system of the same evaluation, or say how well it was measured.
_NO_MERIT = ("utility_loss", "comparison_gap", "epsilon_lower_bound", *_COVERAGE, *_OF_THE_JUDGE)
NO_RESULT = "It gave no result."
SHOWS_NOTHING = "Its value shows nothing, as its own report explains."


def is_column(entry: Entry, cell: Cell, metrics: Mapping[str, Metric]) -> bool:
    """A group's own score is left out: it would count a better model as a fairer one."""
    if cell.metric.endswith(CHANGE_SUFFIX) or cell.metric in _NO_MERIT:
        return False
    if cell.slice is None:
        return True
    if entry.scenario.id.startswith(IMPORTED_PREFIX) or cell.metric not in metrics:
        return (cell.metric, cell.of, None) not in entry.cells
    return metrics[cell.metric].wrapper


def better_of(entry: Entry, cell: Cell, metrics: Mapping[str, Metric]) -> Better:
    """Scorecards of earlier releases do not say."""
    known = metrics[cell.metric].better if cell.metric in metrics else "neither"
    return entry.scorecard.better.get(cell.metric, known)


def obstacle(entry: Entry, cell: Cell | None, better: Better) -> str | None:
    """Why the cell cannot be ranked, if it cannot."""
    if cell is None or (cell.unavailable and cell.value is None):
        return "It was not measured."
    if cell.verdict in ("error", "not_run"):
        return NO_RESULT
    if cell.value is None:
        return "Its value is withheld." if cell.withheld else "It could not be estimated."
    if cell.dimension == "efficiency" and cell.metric not in EXACT:
        return "Timings and memory depend on the machine and the day."
    if _was_cut_short(entry, cell):
        return "Too many of its items were not scored."
    if any(c.metric in _OF_THE_JUDGE and c.policy and c.verdict != "pass" for c in entry.cells.values()):
        return "Its judge did not pass its gates."
    if better == "neither":
        return "Neither higher nor lower is known to be better."
    if cell.low is None and cell.metric not in EXACT:
        return "It has no interval."
    return SHOWS_NOTHING if cell.verdict == "not_estimable" else None


def has_no_guarantee(entry: Entry, key: CellKey) -> bool:
    """That is an infinite epsilon, not a missing one. Otherwise it would tie with a private system."""
    return key == (EPSILON_SPENT.name, None, None) and entry.system.guarantee is None


def _was_cut_short(entry: Entry, cell: Cell) -> bool:
    """A model that fails on the hard items would otherwise gain by it."""
    for (metric, _, slice_), counted in entry.cells.items():
        applies = slice_ != "perturbed" or cell.dimension in ("robustness", "fairness")
        if metric not in _COVERAGE or not applies or counted.unavailable:
            continue
        if counted.verdict != "pass" if counted.value is None else counted.value < LEAST_SCORED:
            return True
    return False
