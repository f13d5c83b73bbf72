"""The decision on each candidate, and on the whole evaluation, in the words that every report shares."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from clingate.core.decisions import decisions
from clingate.core.scorecard import Cell, Scorecard, cell_name, decision_words, expectation
from clingate.core.vocabulary import Dimension, Ruling
from clingate.report import screens, views
from clingate.report.labels import counted

# The standings of gates that had to be shown, or of screens that found harm.
_JUDGED = ("blocks", "expected", "waived", "undecided", "pass")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Candidate:
    """A system that is up for release. Its `ruling` is None if too few of its cases ran to give one.

    `why` is the reason for its mark of `expect: blocked`, if it has one.
    """

    scenario: str
    system: str
    ruling: Ruling | None
    why: str
    cells: Sequence[Cell]

    @property
    def decision(self) -> str:
        """The decision in words, as in `blocked, as expected`."""
        return decision_words(self.ruling, self.cells)

    @property
    def tone(self) -> str:
        """The standing whose colour and symbol the decision takes."""
        standings = {cell.standing for cell in self.cells}
        if self.ruling is None:
            return "undecided"
        if self.ruling in ("blocked", "undecided"):
            return "expected" if expectation(self.cells) else "blocks"
        if standings & {"waived", "undecided"}:
            return "waived"
        return "pass" if "pass" in standings else "screened"

    @property
    def evidence(self) -> str:
        """What was shown, what was only screened, and whom the gates did not cover."""
        start = ""
        if self.ruling is None:
            start = "Only some of its cases or items ran. "
        elif self.ruling == "undecided" and not any(cell.blocking or cell.expected for cell in self.cells):
            start = "The evaluation is at fault, or a control or a reference blocks. "
        return " ".join([start + evidence(self.cells), *screens.not_covered(self.cells)])

    def shortfalls(self, name: Callable[[Cell], str] | None = None) -> Iterator[tuple[str, bool]]:
        """Name the metrics that are unmet as expected: all on safety and privacy, and a few of the rest.

        Each sentence comes with whether it tells of a failure of safety or privacy.
        """

        def names(cells: Sequence[Cell]) -> list[str]:
            wholes = (cell.model_copy(update={"slice": None}) for cell in cells)
            return [*dict.fromkeys(name(c) if name else cell_name(c.metric, c.of, None) for c in wholes)]

        def kind(cell: Cell) -> tuple[bool, str]:
            return cell.verdict == "fail", cell.dimension if cell.dimension in views.GRAVE else ""

        kinds = views.grouped((cell for cell in self.cells if cell.standing == "expected"), kind)
        for fails, dimension in sorted(kinds, reverse=True):
            metrics = names(kinds[fails, dimension])
            start = ("Fails" if fails else "Not shown to be met") + (f" on {dimension}" if dimension else "")
            most = len(metrics) if dimension else _MOST_NAMED
            yield f"{start}: {views.listed(metrics, most)}.", fails and bool(dimension)


def candidates(scorecard: Scorecard) -> list[Candidate]:
    """List the candidates with their decisions, the worst first."""
    of_system = views.grouped(views.candidates(scorecard.cells), views.place_of)
    # A scorecard from before there were decisions has the cells that they follow from.
    decided = scorecard.decisions or decisions(
        scorecard.cells, () if scorecard.complete else of_system, faulty=bool(scorecard.problems)
    )
    rulings = {(ruling.scenario, ruling.system): ruling.decision for ruling in decided}
    marks = {(info.id, s.name): s.expected for info in scorecard.scenarios for s in info.systems}
    listed = [
        Candidate(*place, rulings.get(place), expectation(cells) or marks.get(place, ""), cells)
        for place, cells in of_system.items()
    ]
    return sorted(listed, key=lambda candidate: list(views.STANDINGS).index(candidate.tone))


def evidence(cells: Sequence[Cell]) -> str:
    """Count the gates that were met, and apart from them the screens that found no harm."""
    counts: Counter[str] = Counter(cell.standing for cell in cells)
    gates = sum(counts[standing] for standing in _JUDGED)
    parts = [f"{counts['pass']:,} of {counted(gates, 'gate')} met"]
    if counts["screened"]:
        parts.append(f"{counted(counts['screened'], 'screen')} found no harm")
    if counts["uncovered"]:
        parts.append(f"{counted(counts['uncovered'], 'screen')} had too few cases")
    return "; ".join(parts) + "."


def headline(scorecard: Scorecard) -> str:
    """State the decision on the whole evaluation in a line."""
    return ". ".join(filter(None, [_what_blocks(scorecard), release(scorecard)]))


def release(scorecard: Scorecard) -> str:
    """Say whether data may be released. It is empty for a model, and where the candidates' answers differ."""
    noun, systems = views.released(scorecard), candidates(scorecard)
    rulings = {system.ruling for system in systems}
    if not noun or not systems:
        return ""
    subject = f"This {noun}" if len(systems) == 1 else f"These {noun}s"
    if rulings <= {"blocked", "undecided"}:
        return f"{subject} may not be released" + ("" if "blocked" in rulings else " on this evidence")
    if scorecard.blocked or not rulings <= {"passes", "passes_with_waivers"}:
        return ""
    cells = [cell for system in systems for cell in system.cells]
    privacy = {cell.standing for cell in cells if cell.dimension == "privacy"}
    if privacy <= {"reported"}:
        return f"No gate judged whether {subject.lower()} may be released without exposing anyone"
    is_open = any(cell.standing in ("waived", "undecided") for cell in cells)
    terms = " if you accept the gates that are not met" if is_open else ""
    doubt = f", though privacy was {'in part ' * ('pass' in privacy)}only screened"
    return f"{subject} may be released{terms}{doubt if 'screened' in privacy else ''}"


def _what_blocks(scorecard: Scorecard) -> str:
    systems = candidates(scorecard)
    rulings = Counter(system.ruling for system in systems)
    is_undecided = rulings["undecided"] and not rulings["blocked"] and not scorecard.problems
    stopped = "Undecided" if is_undecided else "Blocked"
    if scorecard.blocked:
        return stopped + _by_decision(rulings)
    extent = "" if scorecard.complete else " in this partial evaluation"
    if any(system.tone == "expected" for system in systems):
        line = f"{stopped} as expected{extent}{_by_decision(rulings)}"
        if grave := grave_failures(scorecard, "expected"):
            line += f", with failures of {' and '.join(grave)}"
    else:
        open_points = ("waived", "undecided", "uncovered", "screened")
        tally = views.tally(cell for cell in scorecard.cells if cell.standing in open_points)
        line = f"Nothing blocks{extent}" + (f", with {tally}" if tally else "")
    if grave := grave_failures(scorecard, "waived"):
        line += f". Gates on {' and '.join(grave)} fail, and are waived"
    if unknown := sum(system.ruling is None for system in systems):
        line += f". {counted(unknown, 'system has', 'systems have')} no decision"
    return line


def _by_decision(rulings: Counter[Ruling | None]) -> str:
    """Count several systems by their decision, to end a headline."""
    if rulings.total() < 2:
        return ""
    passing = rulings["passes"] + rulings["passes_with_waivers"]
    stopped: tuple[Ruling, ...] = ("undecided", "blocked")
    others = [f"{counted(rulings[name], 'is', 'are')} {name}" for name in stopped if rulings[name]]
    if passing:
        return ": " + views.listed([f"{passing:,} of {rulings.total():,} systems may ship", *others])
    none = "neither system" if rulings.total() == 2 else f"none of the {rulings.total():,} systems"
    return f": {none} may ship" + (f" ({', '.join(others)})" if len(rulings) > 1 and others else "")


def tone(scorecard: Scorecard) -> str:
    """Return the standing whose colour the verdict takes: green only if all ran and every system passes."""
    if scorecard.blocked:
        return "blocks"
    worst = next((system.tone for system in candidates(scorecard)), "undecided")
    return "reported" if worst == "pass" and not scorecard.complete else worst


def grave_failures(scorecard: Scorecard, standing: str) -> dict[Dimension, int]:
    """Count the gates of one standing on safety and on privacy that fail."""
    counts = Counter(c.dimension for c in scorecard.cells if c.verdict == "fail" and c.standing == standing)
    return {dimension: counts[dimension] for dimension in views.GRAVE if counts[dimension]}
