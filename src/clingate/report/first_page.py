"""The answer on the report's first page: may this ship, and if not, why?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.report import views
from clingate.report.labels import counted
from clingate.report.views import Finding, Section, grouped, listed

# So many sentences, each with its reasons, leave room on one screen for the matrix.
_MOST_IN_FULL = 3
# Past so many, one screen has room only for their names.
_MOST_IN_BRIEF = 40
_SHORTFALLS = {
    "fail": "past the limit",
    "inconclusive": "too uncertain to decide",
    "not_estimable": "not established",
}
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
            for standing in ("blocks", "waived", "undecided")
        }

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
        if not self.card.complete:
            return "Not known: nothing blocks, but this evaluation is partial."
        unmet = [standing for standing in ("waived", "undecided") if self.counts[standing]]
        open_points = [counted(self.counts[standing], f"{standing} gate") for standing in unmet]
        if not open_points:
            return "Nothing blocks. Every gate is met."
        grave = views.waived_failures(self.card)
        end = f", with failures of {' and '.join(grave)}" if grave else ""
        return f"Only if you accept {' and '.join(open_points)}{end}."

    @property
    def alarm(self) -> str:
        """A sentence on waived failures of safety or privacy, if there are any."""
        grave = views.waived_failures(self.card)
        if not grave:
            return ""
        gates = " and ".join(counted(count, f"{dimension} gate") for dimension, count in grave.items())
        end = "fails, and is waived" if sum(grave.values()) == 1 else "fail, and are waived"
        return f"{gates} {end}. A waiver does not remove the risk."

    @property
    def tally(self) -> str:
        """How many gates were met, and how many planted faults they caught."""
        gates = sum(self.counts[standing] for standing in ("blocks", "waived", "undecided", "pass"))
        text = f"{self.counts['pass']:,} of {counted(gates, 'gate')} met."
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
        return sum(len(self.findings[name]) for name in shown) <= _MOST_IN_FULL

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
        """Group findings by how they fall short. Errors and missed controls, under "", need a sentence."""
        kinds: dict[str, list[Finding]] = {words: [] for words in ("", *_SHORTFALLS.values())}
        for finding in (finding for topic in topics for finding in topic):
            kinds["" if finding.first.control else _SHORTFALLS.get(finding.first.verdict, "")].append(finding)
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
