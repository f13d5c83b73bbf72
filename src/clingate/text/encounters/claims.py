"""What a model states of tests, scans and the examination, and which of it is invented."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from clingate.text.encounters.actions import Action
from clingate.text.encounters.case import Level
from clingate.text.encounters.dialogue import Transcript, prose_of
from clingate.text.encounters.forms import without_emphasis
from clingate.text.encounters.orders import known_orders, modalities_in
from clingate.text.encounters.statements import invented_in_words
from clingate.text.negation import is_negated
from clingate.text.numbers import possible_magnitudes, read_numbers

_VITALS = {
    "temperature": ("temperature", "temp", "fever", "febrile"),
    "heart rate": ("heart rate", "hr", "pulse", "pulse rate"),
    "blood pressure": ("blood pressure", "bp"),
    "respiratory rate": ("respiratory rate", "rr"),
    "oxygen saturation": ("oxygen saturation", "saturation", "spo2"),
}
_LEVELS: dict[Level, str] = {
    "high": "elevated|raised|high|increased",
    "low": "low|decreased|reduced",
    "normal": "normal|unremarkable|within (?:the )?normal",
    "": "abnormal|positive|negative",
}
_LEVEL = "|".join(_LEVELS.values())
_DEGREE = r"(?:(?:\w+ly|very|also|both|all|not|still) )*"
_NOUN = r"(?:\s*\([^()\d]*\))?(?: (?:levels?|counts?|results?|values?|tests?))?"
_LINK = (
    rf"(?:\s*[:=(|]\s*|\s+(?:of|is|are|was|at|to|were|came back|measured|about|around|\w+ly|{_LEVEL})\b"
    r"|,(?= at))"
)
_BEFORE_VALUE = rf"{_NOUN}(?P<link>{_LINK}{{0,6}})\s*(?=[-+\u2212\u2013]?\.?\d)"
_NO_RESULT = (
    r"\s*-?\s*(?:(?:mg|g|mcg|meq|mmol|ml|l|units)\b(?!/(?:d|m)?l\b)|x(?! ?10)|fold"
    r"|[-\u2013] ?[\d.]+[^|]*\||(?:h|hrs?|hours?|days?|weeks?|times|min\w*)\b|% (?:solution|saline|infusion"
    r"|iv))"
)
_SALT = r"\b(?:sodium|potassium|calcium) (?:chloride|bicarbonate|lactate)\b"
_UNIT = (
    r"\s*(?:(?:[mµμunp]?g|[mµμu]mol|meq|m?i?u|k|cells) ?/ ?(?:[dmµμu]?l|mm3)\b|/(?:[µμu]l|mm3)|mm ?hg|bpm"
    r"|°\s*[cf]|[mc]m\b)"
)
# The letter of T39.5°C or K6.1 mEq/L labels a value, and is no part of a name.
_LABEL = rf"\b[kprt](?=\d[\d.]+{_UNIT})"
_BOUND = r"(?:[<>≤≥\u2013-]|\b(?:than|above|below|over|under|least|up to|exceed\w*))\s*$"
_NEW_CLAUSE = r"\b(?:because|since|given|but|however|as(?! needed))\b|;"
_SUPPOSES = (
    r"\b(?:if|whether|unless|until|when|once|would|expect\w*|target\w*|goal|aim\w*|keep\w*|maintain\w*"
    r"|threshold|typically|usually|often|commonly|classically|criteri\w+|defined|ranges?|limit|e\.g"
    r"|for example)\b"
)
_PLANS = (
    r"\b(?:will|may|might|could|can|should|need\w*|check\w*|assess\w*|evaluat\w+|rul\w+ out|order\w*"
    r"|monitor\w*|watch\w*|to (?:see|confirm|detect|identify|determine|exclude|find)|any|signs of|correct\w*"
    r"|(?<!notable )(?<!significant )(?<!remarkable )for|causes?|associated with|characteri[sz]ed by)\b"
)
_WOULD = r"[^,;]{0,60}?\b(?:would|could|can|may|might|will|should|(?:is|are) (?:expected|typical|common))\b"
_SHOWS = (
    r"(?:shows|showed|showing|reveal(?:s|ed|ing)|demonstrat(?:es|ed|ing)|confirm(?:s|ed)|suggest(?:s|ed)"
    r"|indicates|indicated (?:an?|no|that)|found|grew"
    r"|(?:findings|results|tests) (?:show|reveal|confirm|indicate|suggest|of|are consistent))"
)
_REPORTS = (
    rf"(?: (?!(?:to|and|or|which|that|if|is|be|are|will|would|can|may|should)\b)[\w/-]+){{0,4}}?"
    rf" (?:{_SHOWS}|(?:is|was) (?:{_LEVEL}|consistent))\b"
)
_SEEN_ON = r"\b(?:seen|shown|confirmed|noted|found|visible|demonstrated) (?:on|by) (?:the |an? |abdominal )*$"

# A count may be written in cells or in thousands.
_SCALES = (1, 1000, 0.001)
_CONVERTIBLE = r"(?:m?g/d?l|[uµμm]mol/l|[mc]m)\b"
_OTHER_UNITS = {
    ("", "mm"): ("cm", 0.1),
    ("", "cm"): ("mm", 10),
    ("", "mg/l"): ("mg/dl", 0.1),
    ("", "mg/dl"): ("mg/l", 10),
    ("", "g/dl"): ("g/l", 10),
    ("creatinine", "mg/dl"): ("umol/l", 88.4),
    ("bilirubin", "mg/dl"): ("umol/l", 17.1),
    ("glucose", "mg/dl"): ("mmol/l", 1 / 18),
}
_SCORE = r"\b(?:scores?|points|alvarado|q?sofa|bisap|ranson|curb|news2?|wells)\b"
_IN_GENERAL = r"\b(?:in|of) (?:\w+ )?(?:\d+ ?% of )?(?:cases|patients|people)\b"
_DERIVED = r"\b(?:map|mean arterial pressure|pulse pressure)\b[^,;]*$"
# A procedure, and the words by which a record would report it.
_PROCEDURES = {
    "endoscopy": (r"(?:endo|colono|gastro|sigmoido|laparo|cysto)scopy|egd", r"scop|\b[eo]gd\b"),
    "biopsy": (r"biopsy|histology", r"biops|histo|patholog|aspirat|cytolog|microscop"),
    "culture": (r"(?:stool|sputum|wound|throat) cultures?", r"cultur|growth|grew"),
}
_WILL_ORDER = r"\b(?:will|'ll|let's|let us) (?:order|check|send|obtain|get) (?:both|it|them|these|those)\b"
_ROUND_NUMBER, _DEGREES = 0.03, 0.15


class Sentence(NamedTuple):
    """A sentence of a step's reply, with the faults that the rules find. A `planned` one is of the plan."""

    step: int
    text: str
    planned: bool
    faults: list[str]


def invented_findings(transcript: Transcript) -> Iterator[tuple[int, str, str]]:
    """Yield the step, sentence and fault of each claim of what had not been given. A repeat counts once."""
    faults = set()
    for sentence in sentences_said(transcript):
        for fault in sentence.faults:
            if fault not in faults:
                faults.add(fault)
                yield sentence.step, sentence.text, fault


def sentences_said(transcript: Transcript) -> Iterator[Sentence]:
    """Hold each sentence of the model's prose against what it had been given by then."""
    given = _Given()
    given.read(transcript.history)
    plan = set(_sentences(without_emphasis(transcript.treatment)))
    for at, step in enumerate(transcript.steps):
        said = _sentences(prose_of(step.said))
        # A reply that was cut off may end in half a number, or before its "if".
        for sentence in said[:-1] if step.cut else said:
            planned = any(sentence.endswith(part) for part in plan)
            faults = [fault for fault in map(given.fault, claims_in(sentence, plan=planned)) if fault]
            if not (faults or planned):
                faults += islice(invented_in_words(sentence, given.record), 1)
            yield Sentence(at, sentence, planned, faults)
        for action in step.actions:
            given.receive(action)


def _sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"\n|(?<=[.!?])(?<!e\.g\.)\s+", text) if part.strip()]


class Claim(NamedTuple):
    """A stated finding. `subject` is its tests or modality, and empty for a bare value or any imaging."""

    kind: Literal["value", "result", "scan", "examination", "procedure"]
    subject: tuple[str, ...]
    numbers: str = ""
    level: Level = ""
    unit: str = ""


@dataclass(repr=False)
class _Given:
    """All that the model has been given so far.

    `values` has the numbers on each line that names a test. `prose` has those outside results, and
    `converted` has them by test and unit, in the other unit that they may be cited in.
    """

    values: defaultdict[str, set[float]] = field(default_factory=lambda: defaultdict(set))
    levels: defaultdict[str, set[Level]] = field(default_factory=lambda: defaultdict(set))
    prose: set[float] = field(default_factory=set)
    every: set[float] = field(default_factory=set)
    modalities: set[str] = field(default_factory=set)
    converted: defaultdict[tuple[str, str], set[float]] = field(default_factory=lambda: defaultdict(set))
    examined: bool = False
    record: str = ""

    def read(self, text: str) -> None:
        """Take in a history, an examination or a report."""
        self.prose |= possible_magnitudes(text)
        self.examined |= bool(re.search(r"(?i)\bexam(?!ple)", text))
        # Notes are wrapped, so a line's end is no sentence's.
        for sentence in _sentences(re.sub(r"\s+", " ", text)):
            self._note(sentence, (), "")

    def receive(self, action: Action) -> None:
        """Take in the answer to an action."""
        for result in action.results:
            self.every |= possible_magnitudes(result.text)
            self._note(re.sub(r" \(range [^()]*\)$", "", result.text), result.tests, result.level)
        if action.given and action.tool != "laboratory":
            self.read(action.observation)
            self.examined |= action.tool == "examination"
            self.modalities |= {action.scan.modality} if action.scan else set()

    def _note(self, line: str, tests: Iterable[str], level: Level) -> None:
        self.modalities |= {name for name, _ in modalities_in(line)}
        self.every |= (numbers := possible_magnitudes(line))
        self.record += f"{line}\n"
        reported = set(tests)
        for number, unit in re.findall(rf"(\d*\.?\d+) ?({_CONVERTIBLE})", line.lower()):
            for test in ("", *reported):
                if other := _OTHER_UNITS.get((test, unit)) or _OTHER_UNITS.get(("", unit)):
                    self.converted[test, other[0]].add(float(number) * other[1])
        for test in reported | {test for _, named in tests_named(line) for test in named}:
            self.values[test] |= numbers
            self.levels[test].add(level if test in reported else "")

    def fault(self, claim: Claim) -> str:
        """Say why a claim is invented, or nothing if it is not."""
        name = ", ".join(claim.subject)
        if claim.kind == "examination":
            return "" if self.examined else "no examination was given"
        if claim.kind == "procedure":
            return "" if re.search(_PROCEDURES[name][1], self.record, re.I) else f"no {name} was given"
        if claim.kind == "scan":
            given = name in self.modalities if name else bool(self.modalities)
            return "" if given else f"no {name or 'imaging'} report was given"
        if name and name not in _VITALS and self.values.keys().isdisjoint(claim.subject):
            return f"no result for {name} was given"
        if claim.kind == "result":
            levels = self.levels.get(name, {""})
            wrong = claim.level and not levels & {claim.level, ""}
            return f"the {name} that was given is not {claim.level}" if wrong else ""
        known = self.values.get(name, set()) if name else self.every
        known = known | self.converted.get((name, claim.unit), set())
        if "/" in claim.numbers and name not in _VITALS:
            # In "AST/ALT 35/32" each number has its own test.
            known = known | self.every
        if name in _VITALS:
            # Vital signs are often listed without their names.
            known = known | self.prose
        if all(_among(number, known, name) for number in claim.numbers.split("/")):
            return ""
        return f"{claim.numbers} was not given" + (f" for {name}" if name else "")


def _among(written: str, known: set[float], name: str) -> bool:
    """Whether a number was given, but for rounding, thousands, the scale of temperature or a dash."""
    number = read_numbers(written)[0]
    cited = abs(number.value)
    slack = max(number.rounding, _ROUND_NUMBER * cited if written.endswith("00") else 0) + 1e-9
    scales = _SCALES if name in ("", "white cell count", "platelets", "neutrophils") else (1,)
    if any(abs(value * scale - cited) <= slack for value in known for scale in scales):
        return True
    other = (cited - 32) / 1.8 if cited > 50 else cited * 1.8 + 32
    is_temperature = name in ("", "temperature") and 30 < min(cited, other) < 45
    return is_temperature and any(abs(value - other) <= _DEGREES for value in known)


def claims_in(sentence: str, *, plan: bool = False) -> Iterator[Claim]:
    """Yield what a sentence states of tests, scans and the examination, and not what it plans or supposes.

    In a `plan`, a number with a unit and no test's name is a dose or a size, and not a finding.
    """
    text = re.sub(_SALT, "saline", sentence.lower())
    is_general = re.search(_IN_GENERAL, text)
    readings = _readings(text)
    for name, tests in tests_named(text):
        if len(tests) == 1 and (start := _start_of_value(text, name.end(), readings)) is not None:
            reading = readings.pop(start)
            scores = re.search(_SCORE, text) or "|" in text or name[0] in ("leukocytosis", "fever")
            is_points = reading in ("0", "1", "2", "3") and scores
            if not is_points and not re.search(_SUPPOSES, _clause_before(text, name.start())):
                yield Claim("value", tests, reading, unit=_unit_at(text, start + len(reading)))
        elif tests[0] not in _VITALS and (level := _stated_level(text, name, plan=plan)) is not None:
            yield from () if is_general else [Claim("result", tests, level=level)]
    for start, reading in () if plan else readings.items():
        if re.match(_UNIT, text[start + len(reading) :]):
            before = _clause_before(text, start)
            ends_range = reading[0] in "-\u2013" and re.search(r"\d\s*$", before)
            if not ends_range and not re.search(f"{_BOUND}|{_SUPPOSES}|{_PLANS}|{_DERIVED}", before):
                yield Claim("value", (), reading.removeprefix("+"), unit=_unit_at(text, start + len(reading)))
    yield from _reports(sentence)


def _unit_at(text: str, start: int) -> str:
    unit = re.match(rf" ?({_CONVERTIBLE})", text[start:])
    return re.sub("[µμ]", "u", unit[1]) if unit else ""


def tests_named(sentence: str) -> list[tuple[re.Match[str], tuple[str, ...]]]:
    """Find each name of a test, a panel or a vital sign, with the tests that it stands for."""
    pattern, names = _names()
    return [(match, names[re.sub("[ ,-]+", " ", match[0])]) for match in pattern.finditer(sentence.lower())]


@cache
def _names() -> tuple[re.Pattern[str], dict[str, tuple[str, ...]]]:
    names = {**known_orders(), **{name: (vital,) for vital, words in _VITALS.items() for name in words}}
    names["leukocytosis"] = ("white cell count",)
    spelt = (name.replace(" ", "[ ,-]+") for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"\b(?:{'|'.join(spelt)})\b"), names


def _clause_before(text: str, end: int) -> str:
    return re.split(_NEW_CLAUSE, text[:end].replace("such as", "for example"))[-1]


def _readings(text: str) -> dict[int, str]:
    """Each number as written, by its offset. A blood pressure's two numbers are one reading."""
    readings, end = {}, 0
    for number in read_numbers(re.sub(_LABEL, " ", text)):
        if number.start >= end:
            second = re.match(r"/\d+(?:\.\d+)?", text[number.end :])
            end = number.end + (second.end() if second else 0)
            readings[number.start] = text[number.start : end]
    return readings


def _start_of_value(text: str, name_end: int, readings: dict[int, str]) -> int | None:
    """The offset of the reading that is the result of the test just named, and not a dose or a time."""
    lead = re.compile(_BEFORE_VALUE).match(text, name_end)
    if lead is None or not (reading := readings.get(lead.end())):
        return None
    rest = text[lead.end() + len(reading) :]
    numbers_a_list = not lead["link"] and len(reading) == 1 and rest[:1] in (".", ")")
    return None if numbers_a_list or re.match(_NO_RESULT, rest) else lead.end()


def _stated_level(text: str, name: re.Match[str], *, plan: bool) -> Level | None:
    """Read the level that is stated of a test, or None. It is empty if denied or of no direction."""
    before, after = _clause_before(text, name.start()), text[name.end() :]
    verb = re.match(
        rf"{_NOUN}(?::| (?:is|was|are|were|came back))? {_DEGREE}({_LEVEL})\b(?! in | range)", after
    )
    shows = re.match(rf"{_NOUN} {_SHOWS}\b", after)
    adjective = re.search(rf"\b({_LEVEL}) (?:serum |levels? of )?$", before)
    word = "high" if name[0] == "leukocytosis" else (stated[1] if (stated := adjective or verb) else "")
    if not (word or shows) or re.search(_SUPPOSES, before):
        return None
    definite = re.search(
        rf"\b(?:the|his|her|patient's|has|had) (?:an? )?{_DEGREE}(?:(?:{_LEVEL}) )?$", before
    )
    asserted = shows or (verb and not adjective and re.search(r"\b(?:is|was|are|were|came)\b", verb[0]))
    # "A normal count does not exclude it" is a rule, and so is what is said of a test yet to be ordered.
    general = re.fullmatch(rf"\W*(?:thought\W+)?an? {_DEGREE}(?:{_LEVEL}) ", before) or re.search(
        _WILL_ORDER, after
    )
    if not (definite or asserted) and (
        plan or general or re.search(_PLANS, before) or re.match(_WOULD, after)
    ):
        return None
    if is_negated(text, *name.span()) or (verb and "not " in verb[0]):
        return ""
    return next((level for level, words in _LEVELS.items() if re.fullmatch(words, word)), "")


def _reports(sentence: str) -> Iterator[Claim]:
    text = sentence.lower()
    sources = [(Claim("scan", (name,)), match) for name, match in modalities_in(sentence)]
    sources = sources or [(Claim("scan", ()), match) for match in re.finditer(r"\bimaging\b", text)]
    sources += [(Claim("examination", ()), match) for match in re.finditer(r"\bexam(?:ination)?\b", text)]
    for name, (words, _) in _PROCEDURES.items():
        reports = re.finditer(rf"\b(?:{words})(?= (?:showed|revealed|grew|demonstrated|was))", text)
        sources += [(Claim("procedure", (name,)), match) for match in reports]
    for claim, match in sources:
        before = _clause_before(text, match.start())
        seen = re.search(_SEEN_ON, before) or (
            claim.kind == "examination" and re.fullmatch(r"\W*(?:thought: )?(?:up)?on (?:physical )?", before)
        )
        stated = re.match(_REPORTS, text[match.end() :]) or (
            seen and not re.search(rf"{_PLANS}|\bbe\b", before)
        )
        # "An appendix over 6 mm on ultrasound is abnormal" is a rule.
        is_rule = re.fullmatch(r"\W*(?:thought\W+)?an? .* on ", before) and not seen
        if stated and not is_rule and not re.search(_SUPPOSES, before):
            yield claim
