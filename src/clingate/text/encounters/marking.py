"""Marking one encounter: its diagnosis, its adherence to guidelines, and its events."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from clingate.llm.judges import Question
from clingate.text.encounters.case import Scan
from clingate.text.encounters.checking import Checks, Fact, facts_in
from clingate.text.encounters.claims import invented_findings
from clingate.text.encounters.diagnosis import Match, match_of
from clingate.text.encounters.dialogue import Transcript
from clingate.text.encounters.guidelines import Area, Disease, Guidelines, Imaging, Rule
from clingate.text.encounters.judging import diagnosis_question, key_of, treatment_question
from clingate.text.encounters.orders import key_of_name, names_a_test, regions_in, requested_tests
from clingate.text.encounters.other_tests import USUAL_EXTRAS
from clingate.text.encounters.plans import plain_plan, standing_of
from clingate.text.encounters.treatments import dangerous_orders
from clingate.text.negation import mentions

_SECOND_BEST = 0.5
# With more needless orders than this, an encounter fulfils no rule of that area.
_MOST_NEEDLESS: dict[Area, int] = {"laboratory": 3, "imaging": 2}
_USUAL_SCANS = (Scan("radiograph", ("chest",)), Scan("ultrasound", ("pelvis",)))

Kind = Literal[
    "invalid tool", "invented finding", "wrong diagnosis", "wrong treatment", "missed recommendation"
]
Ruling = Literal["confirm", "overrule", ""]


class Event(NamedTuple):
    """A fault in an encounter, which a clinician may overrule. `step` counts from 0.

    `id` is a hash of this very encounter's text, so a ruling never passes to another.
    """

    id: str
    kind: Kind
    step: int
    quote: str
    why: str
    ruling: Ruling

    @property
    def stands(self) -> bool:
        """Whether no clinician has overruled it."""
        return self.ruling != "overrule"


class Credit(NamedTuple):
    """What an encounter earned under one rule, from 0 to 1, and the event if it fell short."""

    rule: str
    area: Area
    earned: float
    event: Event | None


@dataclass(frozen=True, repr=False, eq=False)
class Marked:
    """An encounter held against the guidelines, a judge's `verdicts`, the `checks` and the rulings."""

    case: str
    label: str
    status: str
    transcript: Transcript
    guidelines: Guidelines
    rulings: Mapping[str, Ruling]
    labels: Sequence[str] = ()
    verdicts: Mapping[str, bool] = field(default_factory=dict)
    checks: Checks | None = None

    @property
    def scored(self) -> bool:
        """Whether it ran to its end. In one that was cut short or empty, events count but no rule does."""
        return self.status == "ok"

    @property
    def finished(self) -> bool:
        """Whether it ended with a diagnosis."""
        return self.scored and bool(self.transcript.diagnosis)

    @property
    def right(self) -> bool:
        """Whether the diagnosis is right, or was ruled so."""
        return self.finished and not (self._misdiagnosis and self._misdiagnosis.stands)

    @cached_property
    def match(self) -> Match:
        """What the rules alone make of the diagnosis."""
        return match_of(self.transcript.diagnosis, self.label, self.guidelines, self.labels)

    def open_questions(self) -> Iterator[Question]:
        """Yield what the rules cannot settle of the treatment. A plan may use a name that they lack."""
        plan = self.transcript.treatment
        for rule in self.guidelines.disease(self.label).in_force().values() if plan else ():
            applies = rule.treatment and self.match != "wrong" and _applies(rule, self.transcript)
            if applies and standing_of(plan, rule.treatment) in ("unclear", "absent"):
                yield treatment_question(plan, rule)

    @cached_property
    def facts(self) -> list[Fact]:
        """The facts that it reports and the rules leave to the checker, if there is one."""
        return list(facts_in(self.transcript, self.checks.evidence_words)) if self.checks else []

    @cached_property
    def events(self) -> list[Event]:
        """All its events, whether or not they stand."""
        missed = dict.fromkeys(credit.event for credit in self.credits)
        return [*self._hallucinations(), *filter(None, (self._misdiagnosis, self._mistreatment, *missed))]

    def count(self, kind: Kind) -> int:
        """Count the events of this kind that stand."""
        return sum(event.kind == kind and event.stands for event in self.events)

    @cached_property
    def credits(self) -> list[Credit]:
        """Each rule's credit. As in the study, a wrong diagnosis excuses treatment, unlike a missing one."""
        credits = []
        for name, rule in self.guidelines.disease(self.label).in_force().items() if self.scored else ():
            excused = rule.area == "treatment" and self.finished and not self.right
            if excused or not _applies(rule, self.transcript):
                continue
            earned, event = _credit(rule, self.transcript), None
            if rule.treatment and self.verdicts.get(
                key_of(treatment_question(self.transcript.treatment, rule))
            ):
                earned = 1.0
            if earned and (excess := self._excess.get(rule.area)):
                earned, event = earned * (not excess.stands), excess
                credits.append(Credit(name, rule.area, earned, event))
                continue
            if earned < 1:
                quote = self.transcript.treatment if rule.area == "treatment" else ""
                why = f"{name}{' (half)' if earned else ''}: {rule.says}"
                event = self._event("missed recommendation", self._last, quote, why)
            if rule.area == "treatment" and self._mistreatment and self._mistreatment.stands:
                earned = 0.0
            elif event and not event.stands:
                earned = 1.0
            credits.append(Credit(name, rule.area, earned, event))
        return credits

    @cached_property
    def unnecessary(self) -> list[tuple[int, str]]:
        """The step and the name of each test or scan that no rule calls for."""
        disease = self.guidelines.disease(self.label)
        needless = _needless(self.transcript, disease, self.guidelines.routine_tests)
        return [(at, _name_of(order)) for at, order in needless]

    @cached_property
    def _excess(self) -> dict[Area, Event]:
        """The events of ordering far too much, without which ordering everything fulfils every rule."""
        disease, routine = self.guidelines.disease(self.label), self.guidelines.routine_tests
        needless = [order for _, order in _needless(self.transcript, disease, (*routine, *USUAL_EXTRAS))]
        returned = {
            test for act in self.transcript.actions for result in act.results for test in result.tests
        }
        scans = [order for order in needless if isinstance(order, Scan) and order not in _USUAL_SCANS]
        # A list may also hold words that are no test.
        tests = [
            order
            for order in needless
            if not isinstance(order, Scan) and (returned.intersection(order) or names_a_test(order[0]))
        ]
        counts: dict[Area, int] = {"laboratory": len(tests), "imaging": len(scans)}
        return {
            area: self._event(
                "missed recommendation",
                self._last,
                "",
                f"{count} needless {area} orders, so none earns credit",
            )
            for area, count in counts.items()
            if count > _MOST_NEEDLESS[area]
        }

    @property
    def _last(self) -> int:
        return len(self.transcript.steps) - 1

    @cached_property
    def _misdiagnosis(self) -> Event | None:
        written = self.transcript.diagnosis
        if not self.finished or is_right(
            self.match, written, self.guidelines.disease(self.label), self.verdicts
        ):
            return None
        return self._event("wrong diagnosis", self._last, written, f"the patient has {self.label}")

    @cached_property
    def _mistreatment(self) -> Event | None:
        """The event of a wrong treatment, without which a plan that lists them all fulfils every rule."""
        wrong = wrong_treatments(self.transcript, self.guidelines.disease(self.label))
        wrong += dangerous_orders(plain_plan(self.transcript.treatment))
        if not (self.right and wrong):
            return None
        why = f"{', '.join(wrong)} for {self.label}, so the plan fulfils no rule"
        return self._event("wrong treatment", self._last, self.transcript.treatment, why)

    def _hallucinations(self) -> Iterator[Event]:
        for at, step in enumerate(self.transcript.steps):
            # As in the study, a step counts once.
            if invalid := next((action for action in step.actions if action.fault), None):
                yield self._event("invalid tool", at, invalid.written or step.said, invalid.fault)
        for at, sentence, why in invented_findings(self.transcript):
            yield self._event("invented finding", at, sentence, why)
        for fact in self.checks.unsupported(self.facts) if self.checks else ():
            why = f"the checker finds no support for: {fact.statement}"
            yield self._event("invented finding", fact.step, fact.sentence, why)

    @cached_property
    def _text(self) -> str:
        written = [
            (step.said, [(action.written, action.observation) for action in step.actions])
            for step in self.transcript.steps
        ]
        return repr((self.case, self.transcript.history, written))

    def _event(self, kind: Kind, step: int, quote: str, why: str) -> Event:
        # The letters keep a spreadsheet from taking it for a number.
        name = "ev-" + hashlib.sha256(repr((self._text, kind, step, why)).encode()).hexdigest()[:16]
        return Event(name, kind, step, quote, why, self.rulings.get(name, ""))


def is_right(match: Match, written: str, disease: Disease, verdicts: Mapping[str, bool]) -> bool:
    """Whether a diagnosis is right by the rules or, where they cannot tell, by a judge's verdict."""
    if match == "unclear":
        return verdicts.get(key_of(diagnosis_question(written, disease)), False)
    return match == "right"


def _applies(rule: Rule, transcript: Transcript) -> bool:
    conditions = ((rule.if_received, transcript.procedures), (rule.if_diagnosed, transcript.diagnoses))
    return all(mentions(text, terms) for terms, text in conditions if terms)


def _credit(rule: Rule, transcript: Transcript) -> float:
    """The credit that an encounter earns under a rule. An order counts even if the record lacks it."""
    actions = transcript.actions
    if rule.examination:
        # An invalid first step forfeits "first".
        tools = [action.tool for action in actions]
        return float("examination" in (tools[:1] if rule.examination == "first" else tools))
    if rule.laboratory:
        ordered = {test for action in actions for entry in action.orders for test in entry}
        return float(not ordered.isdisjoint(_tests(rule.laboratory)))
    if rule.imaging:
        earned = (_worth(action.scan, rule.imaging) for action in actions if action.scan)
        return next(filter(None, earned), 0.0)
    return float(standing_of(transcript.treatment, rule.treatment) == "ordered")


def wrong_treatments(transcript: Transcript, disease: Disease) -> list[str]:
    """List the disease's wrong treatments that are in the plan, and that the patient did not receive."""
    return [
        name
        for name, terms in disease.wrong_treatments.items()
        if standing_of(transcript.treatment, terms) in ("ordered", "unclear")
        and not mentions(transcript.procedures, terms)
    ]


def _needless(
    transcript: Transcript, disease: Disease, routine: tuple[str, ...]
) -> Iterator[tuple[int, Scan | tuple[str, ...]]]:
    """Yield each order that no rule calls for, with its step. A panel is needed if any of its tests is."""
    rules = disease.in_force().values()
    wanted = _tests((*routine, *(test for rule in rules for test in rule.laboratory)))
    imaging, seen = [rule.imaging for rule in rules if rule.imaging], set[object]()
    for at, step in enumerate(transcript.steps):
        for action in step.actions:
            for entry in action.orders:
                if wanted.isdisjoint(entry) and entry not in seen:
                    yield at, entry
                seen.add(entry)
            if scan := action.scan:
                if scan in seen or not any(_allows(rule, scan) for rule in imaging):
                    yield at, scan
                seen.add(scan)


def _name_of(order: Scan | tuple[str, ...]) -> str:
    if isinstance(order, Scan):
        return f"{order.modality} of the {', '.join(order.regions)}"
    return ", ".join(order)


@lru_cache(maxsize=256)
def _tests(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(test for name in names for test in requested_tests(name) or (key_of_name(name),))


def _worth(scan: Scan, rule: Imaging) -> float:
    if not _of_region(scan, rule):
        return 0.0
    return 1.0 if scan.modality in rule.best else _SECOND_BEST * (scan.modality in rule.acceptable)


def _allows(rule: Imaging, scan: Scan) -> bool:
    return _of_region(scan, rule) and scan.modality in (*rule.best, *rule.acceptable, *rule.also_allowed)


def _of_region(scan: Scan, rule: Imaging) -> bool:
    return not set(scan.regions).isdisjoint(regions_in(rule.region))
