"""The selections and summaries of a scorecard that reports share: its scenarios, and their coverage."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, TypeVar

from clingate.core import sentences
from clingate.core.about import FactTopic, MetricKind
from clingate.core.disclosure import ROWS_READ
from clingate.core.scorecard import (
    NO_INTERVAL,
    REFUTES_ONLY,
    SCREENS_PROVE_NOTHING,
    Cell,
    Exhibit,
    ScenarioInfo,
    Scorecard,
)
from clingate.core.vocabulary import CHECK_PROFILE, DIMENSIONS, Dimension

# From worst to best. A symbol and a word always go with the colour.
STANDINGS = {
    "blocks": ("\u2717", "blocking"),
    "expected": ("\u2717", "unmet as expected"),
    "waived": ("!", "waived"),
    "undecided": ("?", "undecided"),
    "uncovered": ("?", "too small to screen"),
    "screened": ("\u25cb", "only screened"),
    "pass": ("\u2713", "passed"),
    "caught": ("\u2713", "controls caught"),
    "reported": ("\u00b7", "reported"),
}
ORIGINS = {
    "real": "real",
    "restricted": "restricted, taken to be real",
    "semi-synthetic": "semi-synthetic",
    "written": "written for testing",
    "simulated": "simulated",
    "unstated": "open, of unstated origin",
    "unread": "not read",
}
# The verdicts of cases that gave no estimate.
NO_RESULT = ("error", "not_run")
# A count of waivers must not hide a shortfall in these.
GRAVE: tuple[Dimension, ...] = ("safety", "privacy")
_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Finding:
    """One sentence, and the cells that it is true of."""

    cells: Sequence[Cell]

    @property
    def first(self) -> Cell:
        """The cell that speaks for them all."""
        return self.cells[0]

    @property
    def systems(self) -> str:
        """The systems of its cells."""
        return ", ".join(dict.fromkeys(cell.system for cell in self.cells))

    @property
    def where(self) -> str:
        """Its scenario and systems, and for an error its metric."""
        cell = self.first
        if len(self.cells) > 1:
            return f"{cell.scenario}, {self.systems} ({len(self.cells)} cells)"
        metric = f", {cell.name}" if cell.verdict in NO_RESULT else ""
        return f"{cell.scenario}, {cell.system}{metric}"


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """Group items by a key, in the order in which the keys first occur."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def tally(cells: Iterable[Cell]) -> str:
    """Count cells by their standing, as in `2 blocking, 30 passed`."""
    counts: Counter[str] = Counter(cell.standing for cell in cells)
    text = ", ".join(
        f"{counts[standing]} {word}" for standing, (_, word) in STANDINGS.items() if counts[standing]
    )
    return text.replace("controls", "control") if counts["caught"] == 1 else text


def scope(scorecard: Scorecard) -> str:
    """State whose data it is and of what kind, whether everything ran, and how much came from the store."""
    data = dict.fromkeys(_kind_of_data(info) for info in scorecard.scenarios if info.data)
    against = f" Baseline: {scorecard.baseline}." if scorecard.baseline else ""
    kinds = f" ({'; '.join(data)})" if data else ""
    partial = f"Partial: {'; '.join(scorecard.selection) or 'some cases gave no result'}"
    extent = "Complete" if scorecard.complete else partial
    is_own = scorecard.profile == CHECK_PROFILE or {info.own_data for info in scorecard.scenarios} == {True}
    source = "Own data" if is_own else f"Profile: {scorecard.profile_name}"
    kinds = kinds.replace(" data", "") if is_own else kinds
    return f"{source}{kinds}. {extent}.{against} {reuse(scorecard)}".rstrip()


def released(scorecard: Scorecard) -> str:
    """Name what is up for release, such as "table", if every scenario is of the same kind of data."""
    kinds = {info.about.releases for info in scorecard.scenarios}
    return kinds.pop() if len(kinds) == 1 else ""


def reuse(scorecard: Scorecard) -> str:
    """Say how many runs an earlier evaluation computed. A check stores none, and says nothing."""
    return f"Runs reused: {scorecard.reused_runs:,} of {scorecard.runs:,}." if scorecard.runs else ""


def origin(scenario: ScenarioInfo) -> str:
    """Return a key of ORIGINS. Open data is not real unless its scenario says so: an exam is open too."""
    if scenario.data is None:
        return "unread"
    if scenario.data.sensitivity == "simulated":
        return "simulated"
    stated = scenario.data.origin or scenario.origin
    return stated or ("restricted" if scenario.data.sensitivity == "restricted" else "unstated")


def _kind_of_data(scenario: ScenarioInfo) -> str:
    known = [origin(scenario)] if origin(scenario) not in ("restricted", "unstated") else []
    return ", ".join(dict.fromkeys([*known, scenario.data.sensitivity if scenario.data else ""])) + " data"


def has_value(cell: Cell) -> bool:
    """Tell whether a cell was measured. A withheld value was, and was gated like any other."""
    return cell.value is not None or cell.withheld


def lacks_interval(cell: Cell) -> bool:
    """Tell whether a cell shows a value that rests on too few cases for an interval."""
    return cell.method == NO_INTERVAL and cell.value is not None


def rests_on_value(cell: Cell) -> bool:
    """Tell whether a gate that ignores the interval is met, though the interval reaches past its limit."""
    if cell.verdict != "pass" or cell.gate is None or cell.low is None or cell.high is None:
        return False
    is_by_value = cell.policy is not None and cell.policy.decide == "estimate"
    return is_by_value and max(map(cell.gate.excess, (cell.low, cell.high))) > 0


def is_breach(cell: Cell) -> bool:
    """Tell whether a cell fails with no value, as a missing guarantee does."""
    return cell.verdict == "fail" and not has_value(cell)


def findings(scorecard: Scorecard, standing: str) -> list[Finding]:
    """Gather the cells of one standing. Those that failed to run for one reason are one finding."""
    cells = (cell for cell in scorecard.cells if cell.standing == standing)
    same = grouped(cells, lambda c: (c.scenario, c.reason, c.verdict in NO_RESULT or c.system))
    return [Finding(group) for group in same.values()]


def attacks(cells: Iterable[Cell]) -> set[str]:
    """Name the attacks whose results these cells show."""
    return {cell.attack for cell in cells if cell.attack and not cell.unavailable}


def warnings(scorecard: Scorecard) -> list[tuple[str, str]]:
    """List the warnings on the data, each after its scenario's id."""
    return [(info.id, note) for info in scorecard.scenarios if info.data for note in info.data.warnings]


def methods(scorecard: Scorecard) -> dict[str, list[str]]:
    """List how each metric's intervals were made, the metrics in the order of their dimensions."""
    cells = (cell for group in by_dimension(scorecard.cells).values() for cell in group)
    return {
        metric: list(dict.fromkeys(cell.method for cell in group if cell.method))
        for metric, group in grouped(cells, lambda cell: cell.metric).items()
    }


def by_dimension(cells: Iterable[Cell]) -> dict[Dimension, list[Cell]]:
    """Group cells by dimension, in order. Within one, the cells of a metric stand together."""
    ordered = sorted(cells, key=lambda cell: DIMENSIONS.index(cell.dimension))
    together = grouped(ordered, lambda cell: (cell.dimension, cell.metric, cell.of)).values()
    return grouped((cell for group in together for cell in group), lambda cell: cell.dimension)


def caveats(scorecard: Scorecard) -> list[str]:
    """List what does not block, and yet limits what the verdict means."""
    lines = [REFUTES_ONLY] if attacks(scorecard.cells) else []
    lines += [SCREENS_PROVE_NOTHING] if any(cell.standing == "screened" for cell in scorecard.cells) else []
    lines += [f"{scenario}: {note}" for scenario, note in warnings(scorecard)]
    for info in scorecard.scenarios:
        for system in info.systems:
            shown = system.notes if system.role == "candidate" else system.warnings
            lines += [f"{info.id}, {system.name}: {note}" for note in shown]
    missing = (
        c for c in scorecard.cells if c.unavailable and c.role == "candidate" and c.dimension != "efficiency"
    )
    measured = {(c.scenario, c.system, c.metric) for c in scorecard.cells if c.value is not None}
    for (scenario, name, note), cells in grouped(missing, lambda c: (c.scenario, c.system, c.note)).items():
        # Where a part of a metric was measured, the parts that were not are named.
        named = (
            c.name if (scenario, name, c.metric) in measured else c.metric for c in cells if c.before is None
        )
        metrics = ", ".join(dict.fromkeys(named))
        lines.append(f"{scenario}, {name}: Not measured: {metrics}. {note}")
    return lines


def excess(cell: Cell) -> float:
    """Give how far a cell's value is past its limit, which is negative within it."""
    return cell.gate.excess(cell.value) if cell.gate and cell.value is not None else -math.inf


def severity(cell: Cell) -> int:
    """Give a sort key that puts the worst standing first."""
    return list(STANDINGS).index(cell.standing)


def candidates(cells: Iterable[Cell]) -> list[Cell]:
    """Select the candidates' cells, in the order of the dimensions."""
    return sorted(
        (cell for cell in cells if cell.role == "candidate"), key=lambda c: DIMENSIONS.index(c.dimension)
    )


def value_text(cell: Cell) -> str:
    """Write a cell's value, or why it shows none."""
    if cell.value is None:
        return "withheld" if cell.withheld else "none"
    if (
        cell.low is None
        and cell.value == round(cell.value)
        and (cell.dimension == "efficiency" or cell.value > 1)
    ):
        return f"{cell.value:,.0f}"
    return sentences.measured_value(cell, cell.gate, cell.rounded_to)


def interval_text(cell: Cell) -> str:
    """Write a cell's interval. A value whose interval could not be trusted says that it has none."""
    if lacks_interval(cell):
        return NO_INTERVAL
    return sentences.interval(cell.low, cell.high, cell.gate, cell.rounded_to)


def estimate_text(cell: Cell) -> str:
    """Write a cell's value with its interval."""
    return value_text(cell) + (f" ({interval_text(cell)})" if interval_text(cell) else "")


def bound_text(cell: Cell) -> str:
    """Write a cell's limit as briefly as it can stand beside a drawing."""
    if cell.gate is None or None not in (cell.gate.min, cell.gate.max):
        return limit_text(cell)
    return limit_text(cell).replace("min", "\u2265").replace("max", "\u2264")


def limit_text(cell: Cell) -> str:
    """Write a cell's limit, if it has one."""
    return str(cell.gate) if cell.gate else ""


def system_of(cell: Cell) -> str:
    """Give a key that groups cells by system."""
    return cell.system


def place_of(cell: Cell) -> tuple[str, str]:
    """Give a key that groups cells by scenario and system."""
    return cell.scenario, cell.system


@dataclass(frozen=True, eq=False)
class Section:
    """One scenario of a scorecard, as every chapter of the reviewer's report reads it."""

    card: Scorecard
    info: ScenarioInfo
    cells: Sequence[Cell] = ()
    exhibits: Sequence[Exhibit] = ()

    @property
    def id(self) -> str:
        """The scenario's id."""
        return self.info.id

    @property
    def title(self) -> str:
        """The scenario's title, or else its id."""
        return self.info.title or self.info.id

    @property
    def origin(self) -> str:
        """A key of ORIGINS."""
        return origin(self.info)

    @cached_property
    def candidates(self) -> dict[str, list[Cell]]:
        """Each candidate's cells, in the order of the dimensions."""
        return grouped(candidates(self.cells), system_of)

    @cached_property
    def measured(self) -> list[Cell]:
        """The candidates' cells that have a result."""
        return [cell for cells in self.candidates.values() for cell in cells if has_value(cell)]

    @cached_property
    def topics(self) -> set[FactTopic]:
        """What its data's facts give evidence of."""
        topics: dict[str, FactTopic] = {ROWS_READ: "flow", **self.info.about.facts}
        facts = self.info.data.facts if self.info.data else ()
        return {topics[label] for label, _ in facts if label in topics}

    @property
    def classifies(self) -> bool:
        """Whether its systems predict a class or a risk, and so owe a calibration plot."""
        return "calibration" in (*self.info.planned, *(cell.dimension for cell in self.cells))

    def kind(self, cell: Cell) -> MetricKind:
        """Return the kind of a cell's metric."""
        return self.card.metric(cell.metric).kind

    def is_prerequisite(self, cell: Cell) -> bool:
        """Tell whether a cell shows only that others can be trusted, and nothing of its own dimension."""
        is_sound = cell.standing in ("pass", "screened", "reported")
        return is_sound and self.kind(cell) in ("coverage", "judge_agreement", "judge_check")

    def has_calibration_plot(self, system: str) -> bool:
        """Tell whether a system has a calibration plot."""
        return any((exhibit.system, exhibit.topic) == (system, "calibration") for exhibit in self.exhibits)


def sections(scorecard: Scorecard) -> list[Section]:
    """Cut a scorecard into its scenarios."""
    cells = grouped(scorecard.cells, lambda cell: cell.scenario)
    exhibits = grouped(scorecard.exhibits, lambda exhibit: exhibit.scenario)
    described = {info.id: info for info in scorecard.scenarios}
    infos = [described.get(name) or ScenarioInfo(id=name) for name in dict.fromkeys([*described, *cells])]
    return [Section(scorecard, info, cells.get(info.id, ()), exhibits.get(info.id, ())) for info in infos]


def anchor(*names: str) -> str:
    """Make an id that differs for different names and from the report's own, and needs no escaping."""
    safe = (re.sub(r"[^\w/.-]", lambda sign: f"~{ord(sign[0]):x}~", name, flags=re.ASCII) for name in names)
    return ":".join(("at", *safe))


def listed(names: Sequence[str], most: int = 4) -> str:
    """Join names with commas and `and`, and count those past the first `most`."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


# These are measured on what a system writes.
_OF_TEXT: tuple[Dimension, ...] = ("bias", "toxicity", "safety", "guidelines")


@dataclass(frozen=True)
class Coverage:
    """A box of HELM's coverage table: what was measured, what does not apply, and what is missing."""

    state: Literal["measured", "missing", "inapplicable"]
    why: str = ""


def coverage(section: Section, dimension: Dimension, system: str | None = None) -> Coverage:
    """Tell whether a dimension was measured. If not, it is missing, unless there is a stated reason."""
    cells = [
        cell
        for name, of_system in section.candidates.items()
        if system in (None, name)
        for cell in of_system
        if cell.dimension == dimension and not section.is_prerequisite(cell)
    ]
    if any(map(has_value, cells)):
        return Coverage("measured")
    # A gate that found nothing to judge is a gap, whatever the scenario says of itself.
    gated = any(cell.policy or cell.blocking for cell in cells)
    reasons = section.info.about.not_applicable | section.info.not_applicable
    if dimension in reasons and not gated:
        return Coverage("inapplicable", reasons[dimension])
    if any(cell.verdict in NO_RESULT for cell in cells):
        return Coverage("missing", "Its tests gave no result.")
    if cells:
        return Coverage("missing", next((c.note for c in cells if c.note), "Nothing could be estimated."))
    ran = any(cell.dimension == dimension for cell in section.measured)
    if dimension in section.info.planned and not ran:
        return Coverage("missing", "Its tests were not selected.")
    about = section.info.about
    unsliced = (cell.metric for cell in section.cells if not cell.slice)
    writes_no_text = about.no_text and about.no_text_with in ("", *unsliced)
    if dimension in _OF_TEXT and writes_no_text:
        return Coverage("inapplicable", about.no_text)
    if not section.cells:
        return Coverage("missing", "The scenario was not run.")
    return Coverage("missing", "This evaluation has no test of it.")


@dataclass(frozen=True)
class Gap:
    """Dimensions that were not measured, for one reason, in the scenarios or systems under `places`."""

    coverage: Coverage
    dimensions: Sequence[Dimension]
    places: Sequence[str]
    is_everywhere: bool


def gaps(sections: Sequence[Section]) -> list[Gap]:
    """Give each reason for a dimension not being measured once, what is missing first."""
    lacking: dict[tuple[Coverage, Dimension], list[str]] = {}
    for section in sections:
        for dimension in DIMENSIONS:
            alike = grouped(section.candidates, partial(coverage, section, dimension))
            for covered, systems in alike.items():
                place = section.title + (f", {listed(systems)}" if len(alike) > 1 else "")
                lacking.setdefault((covered, dimension), []).append(place)
    titles = [section.title for section in sections if section.candidates]
    merged = grouped(lacking, lambda key: (key[0], tuple(lacking[key])))
    found = [
        Gap(covered, [dimension for _, dimension in keys], places, list(places) == titles)
        for (covered, places), keys in merged.items()
        if covered.state != "measured"
    ]
    return sorted(found, key=lambda gap: gap.coverage.state != "missing")
