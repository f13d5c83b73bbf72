"""The words of the report's first page: which systems may ship, and on what evidence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from clingate.core.scorecard import Scorecard
from clingate.report import decisions, matrix, screens, views
from clingate.report.decisions import Candidate
from clingate.report.labels import Labels, counted
from clingate.report.matrix import State
from clingate.report.views import Section, grouped, listed

_RISK_STAYS = "A waiver does not remove the risk."
# The heading of the systems in each state, from the best. {} is "ship" or "be released".
_GROUPS: dict[State, str] = {
    "met": "May {}",
    "screened": "May {}, on screens alone",
    "waived": "May {} if you accept unmet gates",
    "missing": "No decision: evaluated only in part",
    "undecided": "Undecided: may not {} yet",
    "fails": "Blocked: may not {}",
}
_PASSING: tuple[State, ...] = ("met", "screened", "waived")


@dataclass(frozen=True, eq=False)
class FirstPage:
    """The sentences and lists of the first page."""

    card: Scorecard
    sections: Sequence[Section]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The candidates with their decisions, the worst first."""
        return decisions.candidates(self.card)

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of cells of each standing."""
        return Counter(cell.standing for cell in self.card.cells)

    @property
    def title(self) -> str:
        """What was evaluated."""
        if len(self.sections) == 1 and self.sections[0].info.title:
            return self.sections[0].title
        noun = views.released(self.card)
        return f"Release of a {noun}" if noun else "Model evaluation"

    @property
    def _verb(self) -> str:
        return "be released" if views.released(self.card) else "ship"

    @property
    def question(self) -> str:
        """The question that the page answers."""
        noun = views.released(self.card)
        if len(self.candidates) > 1:
            return f"Which {noun or 'system'}s may {self._verb}?"
        return f"May this {noun} be released?" if noun else "May this ship?"

    @cached_property
    def groups(self) -> list[tuple[State, str, list[Candidate]]]:
        """The candidates by their decision, each group with its heading."""
        alike = grouped(self.candidates, matrix.decision_state)
        return [
            (name, words.format(self._verb), alike[name]) for name, words in _GROUPS.items() if name in alike
        ]

    def in_order(self, rows: Sequence[matrix.Row]) -> list[matrix.Row]:
        """Put the matrix's rows in the order of the decisions above it."""
        return sorted(rows, key=lambda row: list(_GROUPS).index(matrix.decision_state(row.candidate)))

    @property
    def state(self) -> State:
        """The state of the worst system. It is met only if all ran and pass, and nothing is in doubt."""
        worst = self.groups[-1][0] if self.groups else "missing"
        if self.card.problems or (self.card.blocked and worst in _PASSING):
            return "fails"
        if worst == "met" and self._doubts:
            return "partly_screened"
        return "no_gate" if worst == "met" and not self.card.complete else worst

    @cached_property
    def _doubts(self) -> list[str]:
        """What keeps a yes from being a plain one, as clauses."""
        cells = views.candidates(self.card.cells)
        is_screened = any(cell.standing == "screened" and cell.dimension == "privacy" for cell in cells)
        doubts = ["privacy was only screened"] if is_screened else []
        # A released table cannot be taken back, and its gates see only the columns that were named.
        if views.released(self.card) and views.warnings(self.card):
            doubts.append("the cautions below limit what that means")
        return doubts

    @property
    def answer(self) -> str:
        """Whether this may ship, or how many systems may."""
        if self.card.problems:
            return "No: the evaluation itself is at fault."
        if len(self.candidates) > 1:
            return self._of_several()
        if not self.candidates or self.candidates[0].ruling is None:
            return "Not known: this evaluation is partial."
        unmet = Counter(matrix.state(c) for c in self.candidates[0].cells if c.blocking or c.expected)
        if unmet["no_result"]:
            return "No: its evaluation did not finish."
        if unmet:
            forms: dict[State, tuple[str, str]] = {
                "fails": ("gate fails", "gates fail"),
                "undecided": ("gate is undecided", "gates are undecided"),
            }
            counts = listed([counted(unmet[name], *words) for name, words in forms.items() if unmet[name]])
            return f"{'No' if unmet['fails'] else 'Not on this evidence'}: {counts}."
        if self.card.blocked:
            return "Not on this evidence: a control or a reference blocks."
        open_points = [
            counted(self.counts[s], f"{s} gate") for s in ("waived", "undecided") if self.counts[s]
        ]
        if open_points:
            grave = decisions.grave_failures(self.card, "waived")
            end = f", with failures of {' and '.join(grave)}" if grave else ""
            return f"Only if you accept {' and '.join(open_points)}{end}."
        if self._doubts:
            return f"Yes, but {', and '.join(self._doubts)}."
        if self.counts["screened"] or self.counts["uncovered"]:
            return f"Yes, though {'some' if self.counts['pass'] else 'all'} gates were only screened."
        return "Yes: every gate is met."

    def _of_several(self) -> str:
        sizes = Counter({name: len(systems) for name, _, systems in self.groups})
        passing, total = sum(sizes[name] for name in _PASSING), len(self.candidates)
        if sizes["missing"] == total:
            return "Not known: this evaluation is partial."
        noun = views.released(self.card) or "system"
        ends = {0: f"None of the {total:,} {noun}s", total: f"All {total:,} {noun}s"}
        ends = {0: f"Neither {noun}", 2: f"Both {noun}s"} if total == 2 else ends
        terms = f", {sizes['waived']:,} with unmet gates" if sizes["waived"] else ""
        return ends.get(passing, f"{passing:,} of {total:,} {noun}s") + f" may {self._verb}{terms}."

    @property
    def proviso(self) -> str:
        """What the answer leaves unsaid of a release of data: that its privacy was not shown."""
        privacy = {c.standing for system in self.candidates for c in system.cells if c.dimension == "privacy"}
        is_answered = len(self.candidates) == 1 and self.state != "waived"
        is_unshown = privacy <= {"reported"} or ("screened" in privacy and not is_answered)
        return decisions.release(self.card) if is_unshown and self.state not in ("fails", "undecided") else ""

    @property
    def checklist_title(self) -> str:
        """What the checklist is called."""
        return "Release checklist" if views.released(self.card) else "Validation checklist"

    @property
    def alarm(self) -> str:
        """Sentences on the failures of safety or privacy that do not set the exit code."""
        endings = {
            "expected": ("fails, as expected.", "fail, as expected."),
            "waived": (f"fails, and is waived. {_RISK_STAYS}", f"fail, and are waived. {_RISK_STAYS}"),
        }
        alarms = []
        for standing, (one, many) in endings.items():
            if grave := decisions.grave_failures(self.card, standing):
                gates = " and ".join(counted(count, f"{name} gate") for name, count in grave.items())
                alarms.append(f"{gates} {one if sum(grave.values()) == 1 else many}")
        return " ".join(alarms)

    @property
    def tally(self) -> str:
        """How many gates were met, screened or lost to errors, and how many planted faults they caught."""
        text = decisions.evidence([cell for cell in self.card.cells if cell.verdict not in views.NO_RESULT])
        text = text if any(cell.policy for cell in self.card.cells) else ""
        if lost := sum(cell.verdict in views.NO_RESULT for cell in self.card.cells):
            text += f" {counted(lost, 'test')} gave no result."
        # A control that gave no result was planted too, and was not caught.
        judged = (c for c in self.card.cells if c.role == "control" and (c.control or c.blocking))
        planted = [{cell.control for cell in cells} for cells in grouped(judged, views.place_of).values()]
        caught = sum("caught" in outcomes and "missed" not in outcomes for outcomes in planted)
        if planted:
            text += f" The gates caught {caught} of {counted(len(planted), 'fault')} planted to test them."
        return text.strip()

    @property
    def data(self) -> Iterator[tuple[str, str]]:
        """Each kind of data, and what is of that kind."""
        for origin, words in views.ORIGINS.items():
            known = [s.info.data for s in self.sections if s.origin == origin and s.info.data]
            titles = [
                data.title + (" (restricted)" if data.sensitivity == "restricted" != origin else "")
                for data in known
            ]
            if titles:
                first, *others = dict.fromkeys(titles)
                yield words, first + (f" and {counted(len(others), 'other set')}" if others else "")

    @property
    def extent(self) -> str:
        """Whether everything ran, and against which baseline."""
        card = self.card
        against = f" Compared with the baseline {card.baseline}." if card.baseline else ""
        if card.complete:
            return f"Complete.{against}"
        scenarios = len(card.scenarios) + len(card.left_out)
        parts = [f"{len(card.scenarios):,} of {scenarios:,} scenarios"] if card.left_out else []
        is_broken = any(cell.verdict in views.NO_RESULT for cell in card.cells)
        cause = "some tests gave no result" if is_broken else "only some tests were run"
        return f"Partial: {'; '.join([*parts, *card.selection]) or cause}.{against}"

    @property
    def warning(self) -> str:
        """A sentence on made-up data, if any was used."""
        unreal = sum(section.origin in ("simulated", "written") for section in self.sections)
        if not unreal:
            return ""
        some = counted(unreal, "scenario uses", "scenarios use")
        which = "This evaluation uses" if unreal == len(self.sections) else some
        return f"{which} made-up data, which cannot show how a system does on real patients."

    @cached_property
    def cautions(self) -> dict[str, list[str]]:
        """What limits the meaning of the results, each with the scenarios and systems that it is said of."""
        said: list[tuple[str, str]] = [(notice, "") for notice in self.card.notices]
        several, labels = len(self.sections) > 1, Labels(self.card)
        for section in self.sections:
            title = section.title if several else ""
            said += [(note, title) for note in (section.info.data.warnings if section.info.data else ())]
            notes = [
                (note, system.name)
                for system in section.info.systems
                for note in (system.notes if system.role == "candidate" else system.warnings)
            ]
            notes += [
                (note, system)
                for system, cells in section.candidates.items()
                for note in screens.not_covered(cells, labels.phrase)
            ]
            for note, pairs in grouped(notes, lambda pair: pair[0]).items():
                systems = listed([system for _, system in pairs], 8)
                is_plain = not several and list(section.candidates) == [systems]
                said.append((note, "" if is_plain else ", ".join(filter(None, [title, systems]))))
        alike = grouped(said, lambda pair: pair[0])
        return {note: [place for _, place in pairs if place] for note, pairs in alike.items()}
