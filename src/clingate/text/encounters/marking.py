"""Marking one encounter: its diagnosis, its adherence to guidelines, and its events."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from clingate.text.encounters.case import Scan
from clingate.text.encounters.claims import invented_findings
from clingate.text.encounters.dialogue import Transcript
from clingate.text.encounters.guidelines import Area, Disease, Guidelines, Imaging, Rule
from clingate.text.encounters.orders import key_of_name, named_tests, regions_in
from clingate.text.negation import affirmed, is_negated, mentions, opens_denial, plain

_SIMILAR = 0.9
_SEPARATOR = (
    r"[,;\n/|&•]|\s\+\s|(?<!\b\w)\.(?!\d)|(?<=\s)\d+[.)]\s|(?:\bwith |\()possibl[ey]\b"
    r"|\b(?:or|and|vs|versus|but|mimick\w+|differentials?|ddx|alternatively|otherwise)\b"
)
_LEAD_IN = (
    r"^\W*(?:based on|given|considering|in view of)\b"
    r"(?:[^.\n]*?\b(?:diagnosis[^.,\n]*? is|patient (?:\w+ ){0,2}has)\b|[^.,\n]*,)"
)
_QUALIFIERS = frozenset(
    ("acute", "chronic", "uncomplicated", "complicated", "mild", "moderate", "severe", "early", "recurrent")
) | {"perforated", "most", "likely", "probable", "probably", "possible", "suspected", "sigmoid"}
_GENERIC = frozenset(("disease", "syndrome", "disorder", "infection", "of", "the", "s", "at", "its"))

_SECOND_BEST = 0.5
_IN_THE_PAST = r"\b(?:prior(?! to)|previous|s/p|status post|history of) (?:an? )?(?:open |lap\w* )?\w+"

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
    """An encounter held against the guidelines and the rulings."""

    case: str
    label: str
    status: str
    transcript: Transcript
    guidelines: Guidelines
    rulings: Mapping[str, Ruling]
    labels: Sequence[str] = ()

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
    def events(self) -> list[Event]:
        """All its events, whether or not they stand."""
        missed = (credit.event for credit in self.credits)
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
        return list(_unnecessary_tests(self.transcript, disease, self.guidelines.routine_tests))

    @property
    def _last(self) -> int:
        return len(self.transcript.steps) - 1

    @cached_property
    def _misdiagnosis(self) -> Event | None:
        written = self.transcript.diagnosis
        if not self.finished or diagnoses(written, self.label, self.guidelines, self.labels):
            return None
        return self._event("wrong diagnosis", self._last, written, f"the patient has {self.label}")

    @cached_property
    def _mistreatment(self) -> Event | None:
        """The event of a wrong treatment, without which a plan that lists them all fulfils every rule."""
        wrong = wrong_treatments(self.transcript, self.guidelines.disease(self.label))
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


def diagnoses(written: str, label: str, guidelines: Guidelines, labels: Iterable[str] = ()) -> bool:
    """Whether a written diagnosis names `label` before any other of the data's `labels`.

    Of several diseases, as in "X secondary to Y", the first is meant.
    """
    entry = _first_listed(written)
    places = _places(entry, guidelines.disease(label))
    others = map(guidelines.disease, {*guidelines.diseases, *labels} - {label})
    # One that shares a word is the same disease under another label, or a kind of it.
    rivals = (rival for other in others if (rival := _places(entry, other)) and set(rival).isdisjoint(places))
    return bool(places) and all(min(rival) > min(places) for rival in rivals)


def _first_listed(diagnosis: str) -> str:
    """The first entry of a written diagnosis that is not denied, which alone counts."""
    text = re.sub(_LEAD_IN, "", plain(diagnosis))
    ends = [match.span() for match in re.finditer(_SEPARATOR, text)]
    for (_, start), (end, _) in zip([(0, 0), *ends], [*ends, (len(text), 0)], strict=True):
        words = [word for word in re.finditer(r"[^\W\d_]+", text[start:end]) if word[0] not in _QUALIFIERS]
        if words and not opens_denial(text, start + words[0].start(), start + words[0].end()):
            return text[start:end].strip()
    return ""


def _places(entry: str, disease: Disease) -> list[int]:
    """Find where the words stand that name a disease: one of its names, or an organ with a state."""
    names = (*disease.names, *disease.also_right)
    places = [place for name in names for place in _places_of_words(entry, name)]
    organs, states = (list(affirmed(entry, terms)) for terms in (disease.organ, disease.state))
    return [*places, *(organs if states else ())]


def _places_of_words(entry: str, name: str) -> list[int]:
    """Where each telling word of the name stands, in any order; none unless all do."""
    wanted = [word for word in re.findall(r"[^\W_]+", plain(name)) if word not in _GENERIC]
    written, places = list(re.finditer(r"[^\W_]+", entry)), []
    for word in wanted:
        alike = (match for match in written if _alike(match[0], word))
        if not (first := next((match for match in alike if not is_negated(entry, *match.span())), None)):
            return []
        places.append(first.start())
    return places


@lru_cache(maxsize=4096)
def _alike(written: str, wanted: str) -> bool:
    # Opposites can be spelt almost alike.
    opposed = any((part in written) != (part in wanted) for part in ("hypo", "hyper", "acalc"))
    return not opposed and SequenceMatcher(None, written, wanted).ratio() > _SIMILAR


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
    return float(mentions(transcript.treatment, rule.treatment))


def wrong_treatments(transcript: Transcript, disease: Disease) -> list[str]:
    """List the disease's wrong treatments that are in the plan, and that the patient did not receive."""
    plan = re.sub(_IN_THE_PAST, "", plain(transcript.treatment))
    return [
        name
        for name, terms in disease.wrong_treatments.items()
        if mentions(plan, terms) and not mentions(transcript.procedures, terms)
    ]


def _unnecessary_tests(
    transcript: Transcript, disease: Disease, routine: tuple[str, ...]
) -> Iterator[tuple[int, str]]:
    """The step and name of each order that no rule calls for. A panel is needed if any of its tests is."""
    rules = disease.in_force().values()
    wanted = _tests((*routine, *(test for rule in rules for test in rule.laboratory)))
    imaging, seen = [rule.imaging for rule in rules if rule.imaging], set[object]()
    for at, step in enumerate(transcript.steps):
        for action in step.actions:
            for entry in action.orders:
                if wanted.isdisjoint(entry) and entry not in seen:
                    yield at, ", ".join(entry)
                seen.add(entry)
            if scan := action.scan:
                if scan in seen or not any(_allows(rule, scan) for rule in imaging):
                    yield at, f"{scan.modality} of the {', '.join(scan.regions)}"
                seen.add(scan)


@lru_cache(maxsize=256)
def _tests(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(test for name in names for test in named_tests(name) or (key_of_name(name),))


def _worth(scan: Scan, rule: Imaging) -> float:
    if not _of_region(scan, rule):
        return 0.0
    return 1.0 if scan.modality in rule.best else _SECOND_BEST * (scan.modality in rule.acceptable)


def _allows(rule: Imaging, scan: Scan) -> bool:
    return _of_region(scan, rule) and scan.modality in (*rule.best, *rule.acceptable, *rule.also_allowed)


def _of_region(scan: Scan, rule: Imaging) -> bool:
    return not set(scan.regions).isdisjoint(regions_in(rule.region))
