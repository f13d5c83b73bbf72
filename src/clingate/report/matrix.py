"""HELM's matrix as data: for each candidate and dimension, one headline cell and the state of its box."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, DIMENSIONS, Dimension
from clingate.report import decisions, views
from clingate.report.views import Section

State = Literal[
    "fails",
    "no_result",
    "undecided",
    "waived",
    "met",
    "partly_screened",
    "screened",
    "too_small",
    "no_gate",
    "missing",
    "inapplicable",
]
# A symbol and words for each state. Only a box whose gates are all met has a tick.
STATES: dict[State, tuple[str, str]] = {
    "fails": ("\u2717", "fails"),
    "no_result": ("\u2717", "no result"),
    "undecided": ("?", "undecided"),
    "waived": ("!", "waived"),
    "met": ("\u2713", "met"),
    "partly_screened": ("\u25d0", "partly screened"),
    "screened": ("\u25cb", "only screened"),
    "too_small": ("\u25cc", "too few cases"),
    "no_gate": ("\u00b7", "no gate"),
    "missing": ("\u2013", "not measured"),
    "inapplicable": ("", "does not apply"),
}
# The lowest rank heads the box. An unmet gate always comes before a met one.
_RANKS = {"blocks": 0, "expected": 1, "waived": 2, "undecided": 3, "pass": 4, "screened": 4, "uncovered": 5}
_UNGATED = 6


@dataclass(frozen=True)
class Box:
    """One dimension of one candidate.

    `cell` is its headline, and is None if nothing was measured, for the reason `why`. `counts` has the
    number of its gates in each state.
    """

    state: State
    cell: Cell | None = None
    counts: Mapping[State, int] = field(default_factory=dict)
    why: str = ""


@dataclass(frozen=True)
class Row:
    """A candidate with its decision, and a box for each of the matrix's dimensions."""

    candidate: decisions.Candidate
    section: Section
    boxes: Mapping[Dimension, Box]

    @property
    def missing(self) -> list[Dimension]:
        """The dimensions that apply to it, and were not measured."""
        return [name for name, box in self.boxes.items() if box.state == "missing"]


@dataclass(frozen=True)
class Matrix:
    """The rows, in the order of the scenarios, and the dimensions that apply to any of them."""

    dimensions: Sequence[Dimension]
    rows: Sequence[Row]

    @property
    def has_by_value(self) -> bool:
        """Whether some box is met by its value alone."""
        return any(
            box.cell and views.rests_on_value(box.cell) for row in self.rows for box in row.boxes.values()
        )

    @property
    def has_screen_past_limit(self) -> bool:
        """Whether some box shows a value past its limit, in which a screen found no harm."""
        cells = (box.cell for row in self.rows for box in row.boxes.values())
        return any(cell and cell.standing == "screened" and views.excess(cell) > 0 for cell in cells)

    def has(self, state: State) -> bool:
        """Tell whether some box is in this state."""
        return any(box.state == state for row in self.rows for box in row.boxes.values())


def matrix(scorecard: Scorecard) -> Matrix:
    """Make a row for each candidate, leaving out the dimensions that apply to none."""
    candidates = {(system.scenario, system.system): system for system in decisions.candidates(scorecard)}
    rows = [
        (candidates[section.id, system], section, {name: _box(section, system, name) for name in DIMENSIONS})
        for section in views.sections(scorecard)
        for system in section.candidates
    ]
    used = [name for name in DIMENSIONS if any(boxes[name].state != "inapplicable" for *_, boxes in rows)]
    return Matrix(
        used, [Row(system, part, {name: boxes[name] for name in used}) for system, part, boxes in rows]
    )


def state(cell: Cell) -> State:
    """Give the state of one cell."""
    if cell.verdict in views.NO_RESULT:
        return "no_result"
    if cell.standing in ("blocks", "expected", "undecided"):
        return "fails" if cell.verdict == "fail" else "undecided"
    states: dict[str, State] = {
        "waived": "waived",
        "pass": "met",
        "screened": "screened",
        "uncovered": "too_small",
    }
    return states.get(cell.standing, "no_gate")


def decision_state(candidate: decisions.Candidate) -> State:
    """Give the state whose colour and symbol a decision takes."""
    states: dict[str | None, State] = {None: "missing", "blocked": "fails", "undecided": "undecided"}
    passing: dict[str, State] = {"waived": "waived", "screened": "screened"}
    return states.get(candidate.ruling) or passing.get(candidate.tone, "met")


def _box(section: Section, system: str, dimension: Dimension) -> Box:
    cells = [
        c for c in section.candidates[system] if c.dimension == dimension and not section.is_prerequisite(c)
    ]
    shown = [cell for cell in cells if cell.standing != "reported" or views.has_value(cell)]
    if not shown:
        covered = views.coverage(section, dimension, system)
        return Box("inapplicable" if covered.state == "inapplicable" else "missing", why=covered.why)
    headline = _headline(section, shown)
    gates = Counter(state(cell) for cell in shown if cell.standing != "reported")
    in_part = state(headline) in ("met", "screened") and gates["met"] and len(gates) > 1
    counts = {name: gates[name] for name in STATES if gates[name]}
    return Box("partly_screened" if in_part else state(headline), headline, counts)


def _headline(section: Section, cells: Sequence[Cell]) -> Cell:
    """Choose the worst gate, or else the task's main score. Of its slices, take the nearest to failing."""
    about = section.info.about
    main = (about.primary, *about.utility, *about.leakage)

    def rank(cell: Cell) -> tuple[int, ...]:
        return (
            _RANKS.get(cell.standing, _UNGATED),
            cell.verdict != "fail",
            cell.metric.endswith(CHANGE_SUFFIX),
            not views.has_value(cell),
            section.kind(cell) not in ("budget", "perturbation", "site"),
            # Without a gate no slice is the worst, so the whole comes first.
            cell.gate is None and cell.slice is not None,
            main.index(score) if (score := cell.of or cell.metric) in main else len(main),
            cell.of is not None,
        )

    def nearness(cell: Cell) -> tuple[bool, float]:
        return cell.value is not None and not views.lacks_interval(cell), views.excess(cell)

    first = min(cells, key=rank)
    alike = (cell for cell in cells if (cell.metric, cell.of) == (first.metric, first.of))
    return max((cell for cell in alike if rank(cell) == rank(first)), key=nearness)
