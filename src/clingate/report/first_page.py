"""The answer on the report's first page: may this ship, and if not, why?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.report import decisions, screens, views
from clingate.report.labels import counted
from clingate.report.views import Finding, Section, grouped, listed

# So many sentences, each with its reasons, leave room on one screen for the matrix.
_MOST_IN_FULL = 3
# Past so many, the decisions are given by name alone, so that the blocking gates stay on the first screen.
_MOST_BESIDE_DECISIONS = 12
# So many rows of screens fit on the first page.
_MOST_SCREENS = 8
# Past so many, one screen has room only for their names.
_MOST_IN_BRIEF = 40
_SHORTFALLS = {
    "fail": "past the limit",
    "inconclusive": "too uncertain to decide",
    "not_estimable": "not established",
}
_RISK_STAYS = "A waiver does not remove the risk."
# Findings on one metric of one system, which share a limit and a waiver.
Topic = list[Finding]


@dataclass(frozen=True, eq=False)
class FirstPage:
    """The sentences and lists of the first page."""

    card: Scorecard
    sections: Sequence[Section]

    @cached_property
    def findings(self) -> dict[str, list[Finding]]:
        """The unmet gates by standing: safety and privacy first, and failures before what is not shown."""

        def urgency(finding: Finding) -> tuple[bool, bool]:
            return finding.first.dimension not in views.GRAVE, finding.first.verdict != "fail"

        return {
            standing: sorted(views.findings(self.card, standing), key=urgency)
            for standing in ("blocks", "waived", "undecided", "expected")
        }

    @cached_property
    def candidates(self) -> list[decisions.Candidate]:
        """The candidates with their decisions, the worst first."""
        return decisions.candidates(self.card)

    @property
    def is_crowded(self) -> bool:
        """Whether a row for each decision would push a blocking gate off the first screen."""
        blocking, rows = len(self.findings["blocks"]), len(self.candidates)
        return blocking > 0 and rows > 1 and blocking + 2 * rows > _MOST_BESIDE_DECISIONS

    @property
    def by_decision(self) -> list[list[decisions.Candidate]]:
        """The candidates, grouped by their decision."""
        return [*grouped(self.candidates, lambda candidate: (candidate.decision, candidate.tone)).values()]

    @cached_property
    def screened(self) -> list[screens.Screen]:
        """The screens that found no harm."""
        return screens.screens(self.card.cells)

    @property
    def screens_fit(self) -> bool:
        """Whether the table of screens fits on the first page."""
        return len(self.screened) <= _MOST_SCREENS

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of cells of each standing."""
        return Counter(cell.standing for cell in self.card.cells)

    @property
    def answer(self) -> str:
        """Whether this may ship."""
        if self.card.blocked:
            if gates := self.counts["blocks"]:
                return f"No: {counted(gates, 'gate blocks', 'gates block')}."
            return "No: the evaluation itself is at fault."
        systems = counted(len(self.candidates), "system")
        if unfit := sum(candidate.tone == "expected" for candidate in self.candidates):
            if unfit == len(self.candidates):
                return f"No: {counted(unfit, 'system is', 'systems are')} blocked, as expected."
            return f"Not all: {unfit:,} of {systems} {'is' if unfit == 1 else 'are'} blocked, as expected."
        unknown = sum(candidate.ruling is None for candidate in self.candidates)
        if unknown or not self.candidates:
            which = f" for {unknown:,} of {systems}" if unknown < len(self.candidates) else ""
            return f"Not known{which}: nothing blocks, but this evaluation is partial."
        unmet = [standing for standing in ("waived", "undecided") if self.counts[standing]]
        if open_points := [counted(self.counts[standing], f"{standing} gate") for standing in unmet]:
            grave = decisions.grave_failures(self.card, "waived")
            end = f", with failures of {' and '.join(grave)}" if grave else ""
            return f"Only if you accept {' and '.join(open_points)}{end}."
        start = "Nothing blocks." if self.card.complete else f"Nothing blocks the {systems} evaluated."
        if self.counts["screened"] or self.counts["uncovered"]:
            return f"{start} {'Some' if self.counts['pass'] else 'All'} gates were only screened."
        return f"{start} Every gate is met." if self.card.complete else start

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
        """How many gates were met or only screened, and how many planted faults they caught."""
        text = decisions.evidence(self.card.cells)
        # A control that gave no result was planted too, and was not caught.
        judged = (c for c in self.card.cells if c.role == "control" and (c.control or c.blocking))
        planted = [{cell.control for cell in cells} for cells in grouped(judged, views.place_of).values()]
        caught = sum("caught" in outcomes and "missed" not in outcomes for outcomes in planted)
        if planted:
            text += f" The gates caught {caught} of {counted(len(planted), 'fault')} planted to test them."
        return text

    def in_full(self, standing: str) -> bool:
        """Tell whether these findings fit on the page whole, after those that matter more."""
        order = list(self.findings)
        shown = order[: order.index(standing) + 1]
        return standing != "expected" and sum(len(self.findings[name]) for name in shown) <= _MOST_IN_FULL

    def topics(self, standing: str) -> dict[tuple[str, str], list[Topic]]:
        """Group these findings by scenario and system, and then by metric."""
        places = grouped(self.findings[standing], lambda finding: (finding.first.scenario, finding.systems))
        return {
            place: [*grouped(findings, lambda f: (f.first.metric, f.first.policy, f.first.waiver)).values()]
            for place, findings in places.items()
        }

    def by_name_only(self, standing: str) -> bool:
        """Tell whether these findings are so many that only their names fit."""
        return len(self.findings[standing]) > _MOST_IN_BRIEF

    @staticmethod
    def by_shortfall(topics: Sequence[Topic]) -> dict[str, list[Finding]]:
        """Group findings by how they fall short. Those under "", such as errors, need a sentence."""
        kinds: dict[str, list[Finding]] = {words: [] for words in ("", *_SHORTFALLS.values())}
        for finding in (finding for topic in topics for finding in topic):
            cell = finding.first
            is_plain = not (cell.control or views.is_breach(cell))
            kinds[_SHORTFALLS.get(cell.verdict, "") if is_plain else ""].append(finding)
        return {words: findings for words, findings in kinds.items() if findings}

    def summary(self, standing: str) -> str:
        """Count the kinds of shortfall among these findings."""
        cells = [cell for finding in self.findings[standing] for cell in finding.cells]
        verdicts: Counter[str] = Counter(cell.verdict for cell in cells)
        kinds = [
            f"{counted(verdicts[name], 'is', 'are')} {words}"
            for name, words in _SHORTFALLS.items()
            if verdicts[name]
        ]
        return f"Of these, {listed(kinds)}."

    def grave(self, standing: str) -> dict[tuple[str, str], list[Cell]]:
        """Group the shortfalls in safety and privacy by scenario and system. The page names them all."""
        cells = (finding.first for finding in self.findings[standing])
        return grouped((cell for cell in cells if cell.dimension in views.GRAVE), views.place_of)

    @property
    def systems(self) -> str:
        """The candidates, and how many other systems are shown."""
        names = list(dict.fromkeys(name for section in self.sections for name in section.candidates))
        others = {views.place_of(cell) for cell in self.card.cells if cell.role == "reference"}
        scenarios = counted(len(self.sections), "scenario")
        text = f"{listed(names, 12)}, in {scenarios}." if names else "No candidate."
        return text + (f" Shown for comparison, and not gated: {len(others):,} more." if others else "")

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
        against = f" Compared with the baseline {self.card.baseline}." if self.card.baseline else ""
        if self.card.profile == CHECK_PROFILE:
            return f"A complete check of the files that were given.{against}"
        if self.card.complete:
            return f"Complete: every test of the {self.card.profile} profile's candidates ran.{against}"
        narrowed = f" ({'; '.join(self.card.selection)})" if self.card.selection else ""
        return f"Partial: only some of the {self.card.profile} profile gave results{narrowed}.{against}"

    @property
    def warning(self) -> str:
        """A sentence on made-up data, if any was used."""
        unreal = sum(section.origin in ("simulated", "written") for section in self.sections)
        if not unreal:
            return ""
        some = counted(unreal, "scenario uses", "scenarios use")
        which = "This evaluation uses" if unreal == len(self.sections) else some
        return f"{which} made-up data, which cannot show how a system does on real patients."
