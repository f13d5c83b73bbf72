"""The unmet gates, each told once under its system. Those of one metric in many groups are told together."""

from collections.abc import Sequence
from dataclasses import dataclass

from clingate.core import sentences
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import SITE_COLUMN
from clingate.report import decisions, matrix, views
from clingate.report.decisions import Candidate
from clingate.report.labels import Labels, capitalised
from clingate.report.matrix import State
from clingate.report.views import grouped, listed

_UNMET = ("blocks", "expected", "waived", "undecided")
_LEAST_FOLDED = 3
_MOST_NAMED = 3
_WITHHELD = "Any count behind a value can be the small one, so a leak that is withheld need not be small."
_SEEDS = (
    "The screen tests the average of the models that were trained. "
    "The interval is wider, as it also allows for how much they differ."
)


@dataclass(frozen=True)
class Topic:
    """Unmet gates that share a metric, a limit and a verdict. With a `lead`, they are its rows."""

    cells: Sequence[Cell]
    lead: tuple[str, str] | None = None
    seeds: int = 1

    @property
    def remarks(self) -> list[str]:
        """What a reader needs where the numbers seem to say less than the verdict."""
        failed = [cell for cell in self.cells if cell.verdict == "fail"]
        remarks = [_WITHHELD] if any(cell.withheld and cell.dimension == "privacy" for cell in failed) else []
        return remarks + [_SEEDS] * (self.seeds > 1 and any(map(_is_screened_across_limit, failed)))

    @property
    def state(self) -> State:
        """The state of its cells."""
        return "fails" if self.cells[0].control else matrix.state(self.cells[0])

    @property
    def word(self) -> str:
        """Its state, and whether that stops a release."""
        cell = self.cells[0]
        if cell.standing == "waived":
            return "fails, waived" if cell.verdict == "fail" else "waived"
        return "only warns" if cell.standing == "undecided" else matrix.STATES[self.state][1]


@dataclass(frozen=True)
class Findings:
    """What is unmet in one system. A control or a reference that blocks has no `candidate`."""

    scenario: str
    system: str
    candidate: Candidate | None
    topics: Sequence[Topic]


def findings(scorecard: Scorecard) -> list[Findings]:
    """List the systems that have an unmet gate, or were expected to, the worst first."""
    unmet = grouped((cell for cell in scorecard.cells if cell.standing in _UNMET), views.place_of)
    candidates = {(system.scenario, system.system): system for system in decisions.candidates(scorecard)}
    marked = [place for place, system in candidates.items() if place in unmet or system.why]
    places = dict.fromkeys([*(place for place in unmet if place not in candidates), *marked])
    return [
        Findings(*place, candidates.get(place), _topics(scorecard, unmet.get(place, []), place))
        for place in places
    ]


def _topics(scorecard: Scorecard, cells: Sequence[Cell], place: tuple[str, str]) -> list[Topic]:
    def urgency(cell: Cell) -> tuple[int, bool, bool]:
        return views.severity(cell), cell.verdict != "fail", cell.dimension not in views.GRAVE

    def likeness(cell: Cell) -> tuple[object, ...]:
        terms = (cell.gate, cell.policy, cell.waiver, cell.verdict)
        return cell.dimension, cell.metric, cell.of, *terms, _is_plain(cell)

    labels = Labels(scorecard)
    systems = (system for info in scorecard.scenarios if info.id == place[0] for system in info.systems)
    seeds = next((len(system.seeds) for system in systems if system.name == place[1]), 1)
    lost = grouped((cell for cell in cells if cell.verdict in views.NO_RESULT), lambda cell: cell.verdict)
    topics = [Topic(group[:1], _no_result(labels, group)) for group in lost.values()]
    judged = sorted((cell for cell in cells if cell.verdict not in views.NO_RESULT), key=urgency)
    for alike in grouped(judged, likeness).values():
        first = alike[0]
        if len(alike) < _LEAST_FOLDED or not _is_plain(first) or first.gate is None:
            topics.append(Topic(alike, seeds=seeds))
            continue
        kind = (place, first.dimension, first.metric, first.of)
        total = sum(
            (views.place_of(c), c.dimension, c.metric, c.of) == kind for c in scorecard.cells if c.policy
        )
        verb = "does not meet" if first.verdict == "fail" else "is not shown to meet"
        share = f"{len(alike):,} of" if len(alike) < total else "any of the"
        nouns = {"groups" if "=" in (cell.slice or "") else "results" for cell in alike}
        noun = "sites" if all(cell.column == SITE_COLUMN for cell in alike) else max(nouns)
        rest = f" {verb} {sentences.limit(first.gate)} in {share} {total:,} {noun}."
        worst_first = sorted(alike, key=views.excess, reverse=True)
        topics.append(Topic(worst_first, (labels.whole(first), rest), seeds))
    return topics


def _is_screened_across_limit(cell: Cell) -> bool:
    if cell.gate is None or cell.low is None or cell.high is None or cell.policy is None:
        return False
    ends = Estimate(value=cell.value, low=cell.low, high=cell.high)
    return cell.policy.decide == "screen" and cell.gate.verdict(ends) != "fail"


def _is_plain(cell: Cell) -> bool:
    """Tell whether a cell's numbers say all that its sentence would."""
    if cell.slice is None or cell.control or not views.has_value(cell):
        return False
    # A gap's value leaves out the levels with few cases, which can still refute it.
    is_past = cell.withheld or views.excess(cell) > 0
    return cell.verdict == "inconclusive" or (cell.verdict == "fail" and is_past)


def _no_result(labels: Labels, cells: Sequence[Cell]) -> tuple[str, str]:
    metrics = [*dict.fromkeys(labels.phrase(cell.model_copy(update={"slice": None})) for cell in cells)]
    names = metrics if len(metrics) <= _MOST_NAMED else [*views.by_dimension(cells)]
    cause = "an error stopped the test" if cells[0].verdict == "error" else "the test could not run here"
    return capitalised(
        listed(names, len(names))
    ), f" {'has' if len(names) == 1 else 'have'} no result: {cause}."
