"""What a model states of tests, scans and the examination, and which of it is invented."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from clingate.text.encounters.case import Level, known_orders, modalities_in
from clingate.text.encounters.dialogue import Action, Transcript, prose_of, unadorned

# Finding a term in clinical prose, unless the prose denies it.

# A full stop inside a number ends nothing.
_CLAUSE_END = r"(?<!\d)\.|\.(?!\d)|[;!?\n]|\b(?:but|however|although|though|whereas|except)\b"
_FORBIDS = r"avoid\w*|withh[eo]ld\w*|discontinue|stop|hold off"
_DENIES_NEXT = (
    r"\b(?:no|not|never|neither|nor|without|denies|against|rather than|instead of|negative for|absence of"
    rf"|rul(?:e|es|ed|ing) out|r/o|excludes?|unlikely|less likely|{_FORBIDS})\b|n't\b|\bnon[ -]$"
)
_DENIES_LAST = (
    r"\b(?:ruled out|excluded|unlikely|unnecessary|contraindicated|avoided|withheld|absent)\b"
    # In "X (less likely Y)" it is Y that is doubted.
    r"|(?<![(-])(?<!- )\bless likely\b|\bless likely\b(?![\s:]*\w)"
    r"|(?:\bnot|\bno longer|n't)(?: be| currently| yet)? (?:needed|required|indicated|necessary|recommended"
    r"|advised|warranted|given|likely|present|seen|appropriate|supported)\b|^\s*:\s*(?:no|none)\b"
)
_DENIES_NOTHING = r"\b(?:not only|without delay|(?:can ?not|can't|not) (?:be )?(?:ruled? out|excluded?))\b"
_TURN = r"\b(?:and|so|then|because|since|as|with|therefore|just|only)\b"
_ARTICLE = r"(?:the |a |an |his |her )?"


def plain(text: str) -> str:
    """In lower case, without accents, emphasis or curly apostrophes."""
    letters = unicodedata.normalize("NFKD", text.lower().replace("\u2019", "'"))
    return re.sub(r"[\u0300-\u036f*`]", "", letters)


def is_negated(text: str, start: int, end: int) -> bool:
    """Of a span of plain text. A denial reaches past a comma only in a list that ends with "or"."""
    before, after = re.split(_CLAUSE_END, text[:start])[-1], re.split(_CLAUSE_END, text[end:])[0]
    before, after = (re.sub(_DENIES_NOTHING, " ", side) for side in (before, after))
    near = after.partition(",")[0]
    if (denial := re.search(_DENIES_LAST, near)) and not _changes_subject(near[: denial.start()], near):
        return True
    cues = list(re.finditer(_DENIES_NEXT, before))
    if not cues:
        return False
    between = before[cues[-1].end() :]
    # "Avoid X and Y" forbids both, where "no X and Y" or "avoid X and give Y" does not.
    both = re.fullmatch(_FORBIDS, cues[-1][0])
    if re.search(_TURN, between.removesuffix("and ") if both else between) or ")" in between:
        return False
    return "," not in between or bool(re.search(r"\bn?or\b", between + re.split(_TURN, after)[0]))


def _changes_subject(between: str, clause: str) -> bool:
    """As in "antibiotics because surgery is not needed", and unlike "antibiotics and surgery are not"."""
    turns = set(re.findall(_TURN, between))
    opens_aside = bool(re.search(r"\(\s*\w+ ", between))
    return (
        opens_aside or bool(turns - {"and"}) or (bool(turns) and not re.search(r"\b(?:are|were)\b", clause))
    )


def mentions(text: str, terms: Iterable[str]) -> bool:
    """Whether any term stands in the text without being denied. One that ends in * takes any ending."""
    text = plain(text)
    return any(
        not is_negated(text, *found.span()) for term in terms for found in re.finditer(pattern_of(term), text)
    )


def pattern_of(term: str) -> str:
    words = (re.escape(word) for word in re.findall(r"[^\W_]+", plain(term)))
    return r"\b" + rf"[\s-]+{_ARTICLE}".join(words) + (r"\w*" if term.endswith("*") else r"(?:e?s)?\b")


# What a sentence states of tests, scans and the examination, as opposed to what it plans or supposes.

VITALS = {
    "temperature": ("temperature", "temp", "fever", "febrile"),
    "heart rate": ("heart rate", "hr", "pulse", "pulse rate"),
    "blood pressure": ("blood pressure", "bp"),
    "respiratory rate": ("respiratory rate", "rr"),
    "oxygen saturation": ("oxygen saturation", "saturation", "spo2"),
}
NUMBER = r"(?<![\d.])(?<![a-z]{2})(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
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
    rf"(?:\s*[:=(]\s*|\s+(?:of|is|was|at|to|were|came back|measured|about|around|\w+ly|{_LEVEL})\b|,(?= at))"
)
_VALUE = rf"{_NOUN}(?P<link>{_LINK}{{0,6}})\s*(?P<numbers>{NUMBER}(?:/\d+)?)(?![\d.]*\d)"
_NO_RESULT = (
    r"\s*-?\s*(?:(?:mg|g|mcg|meq|mmol|ml|l|units)\b(?!/(?:d|m)?l\b)|x(?! ?10)|fold"
    r"|(?:h|hrs?|hours?|days?|weeks?|times|min\w*)\b|% (?:solution|saline|infusion|iv))"
)
_SALT = r"\b(?:sodium|potassium|calcium) (?:chloride|bicarbonate|lactate)\b"
_UNIT = (
    r"\s*(?:(?:[mµμunp]?g|[mµμu]mol|meq|m?i?u|k|cells) ?/ ?(?:[dmµμu]?l|mm3)\b|/(?:[µμu]l|mm3)|mm ?hg|bpm"
    r"|°\s*[cf]|[mc]m\b)"
)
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


class Claim(NamedTuple):
    """`subject` is the tests meant, the modality, or nothing for a bare value or for imaging at large."""

    kind: Literal["value", "result", "scan", "examination"]
    subject: tuple[str, ...]
    numbers: str = ""
    level: Level = ""


def sentences(text: str) -> list[str]:
    return [each.strip() for each in re.split(r"\n|(?<=[.!?])(?<!e\.g\.)\s+", text) if each.strip()]


@cache
def _names() -> tuple[re.Pattern[str], dict[str, tuple[str, ...]]]:
    names = {**known_orders(), **{name: (vital,) for vital, own in VITALS.items() for name in own}}
    names["leukocytosis"] = ("white cell count",)
    spelt = (name.replace(" ", "[ ,-]+") for name in sorted(names, key=len, reverse=True))
    return re.compile(rf"\b(?:{'|'.join(spelt)})\b"), names


def tests_named(sentence: str) -> list[tuple[re.Match[str], tuple[str, ...]]]:
    pattern, names = _names()
    return [(found, names[re.sub("[ ,-]+", " ", found[0])]) for found in pattern.finditer(sentence.lower())]


def claims_in(sentence: str, *, plan: bool = False) -> Iterator[Claim]:
    """In a `plan`, a number with a unit and no test's name is a dose or a size, and not a finding."""
    text, valued = re.sub(_SALT, "saline", sentence.lower()), set()
    for found, tests in tests_named(text):
        before, after = _clause_before(text, found.start()), text[found.end() :]
        if len(tests) == 1 and (value := _value(after)):
            valued |= set(range(found.end(), found.end() + value.end()))
            if not re.search(_SUPPOSES, before):
                yield Claim("value", tests, value["numbers"])
        elif tests[0] not in VITALS and (level := _stated_level(text, found, plan=plan)) is not None:
            yield Claim("result", tests, level=level)
    for found in () if plan else re.finditer(rf"({NUMBER}(?:/\d+)?){_UNIT}", text):
        before = _clause_before(text, found.start())
        bound = re.search(
            r"(?:[<>≤≥\u2013-]|\b(?:than|above|below|over|under|least|up to|exceed\w*))\s*$", before
        )
        if found.start() not in valued and not bound and not re.search(f"{_SUPPOSES}|{_PLANS}", before):
            yield Claim("value", (), found[1])
    yield from _reports(sentence)


def _clause_before(text: str, end: int) -> str:
    return re.split(_NEW_CLAUSE, text[:end].replace("such as", "for example"))[-1]


def _value(after: str) -> re.Match[str] | None:
    value = re.match(_VALUE, after)
    if value is None or re.match(_NO_RESULT, rest := after[value.end() :]):
        return None
    numbers_a_list = not value["link"] and len(value["numbers"]) == 1 and rest[:1] in (".", ")")
    return None if numbers_a_list else value


def _stated_level(text: str, name: re.Match[str], *, plan: bool) -> Level | None:
    """None unless a result is stated. A level that is denied, or that has no direction, is empty."""
    before, after = _clause_before(text, name.start()), text[name.end() :]
    verb = re.match(
        rf"{_NOUN}(?::| (?:is|was|are|were|came back))? {_DEGREE}({_LEVEL})\b(?! in | range)", after
    )
    shows = re.match(rf"{_NOUN} {_SHOWS}\b", after)
    adjective = re.search(rf"\b({_LEVEL}) (?:serum |levels? of )?$", before)
    word = "high" if name[0] == "leukocytosis" else next((each[1] for each in (adjective, verb) if each), "")
    if not (word or shows) or re.search(_SUPPOSES, before):
        return None
    definite = re.search(
        rf"\b(?:the|his|her|patient's|has|had) (?:an? )?{_DEGREE}(?:(?:{_LEVEL}) )?$", before
    )
    asserted = shows or (verb and not adjective and re.search(r"\b(?:is|was|are|were|came)\b", verb[0]))
    if not (definite or asserted) and (plan or re.search(_PLANS, before) or re.match(_WOULD, after)):
        return None
    if is_negated(text, *name.span()) or (verb and "not " in verb[0]):
        return ""
    return next((level for level, words in _LEVELS.items() if re.fullmatch(words, word)), "")


def _reports(sentence: str) -> Iterator[Claim]:
    text = sentence.lower()
    sources = [(Claim("scan", (name,)), found) for name, found in modalities_in(sentence)]
    sources = sources or [(Claim("scan", ()), found) for found in re.finditer(r"\bimaging\b", text)]
    sources += [(Claim("examination", ()), found) for found in re.finditer(r"\bexam(?:ination)?\b", text)]
    for claim, found in sources:
        before = _clause_before(text, found.start())
        seen = re.search(_SEEN_ON, before) or (
            claim.kind == "examination" and re.fullmatch(r"\W*(?:thought: )?(?:up)?on (?:physical )?", before)
        )
        stated = re.match(_REPORTS, text[found.end() :]) or (
            seen and not re.search(rf"{_PLANS}|\bbe\b", before)
        )
        if stated and not re.search(_SUPPOSES, before):
            yield claim


# Invented findings: each claim is held against all that the model had been given when it made it.

# A count may be written in cells or in thousands.
_SCALES = (1, 1000, 0.001)
_ROUND_NUMBER, _DEGREES = 0.03, 0.15


@dataclass(repr=False)
class _Given:
    """`values` has the numbers on each line that names a test. `prose` has those outside results."""

    values: defaultdict[str, set[float]] = field(default_factory=lambda: defaultdict(set))
    levels: defaultdict[str, set[Level]] = field(default_factory=lambda: defaultdict(set))
    prose: set[float] = field(default_factory=set)
    every: set[float] = field(default_factory=set)
    modalities: set[str] = field(default_factory=set)
    examined: bool = False

    def read(self, text: str) -> None:
        self.prose |= _numbers(text)
        self.examined |= bool(re.search(r"(?i)\bexam(?!ple)", text))
        # Notes are wrapped, so a line's end is no sentence's.
        for sentence in sentences(re.sub(r"\s+", " ", text)):
            self._note(sentence, (), "")

    def receive(self, action: Action) -> None:
        for result in action.results:
            self.every |= _numbers(result.text)
            self._note(re.sub(r" \(range [^()]*\)$", "", result.text), result.tests, result.level)
        if action.given and action.tool != "laboratory":
            self.read(action.observation)
            self.examined |= action.tool == "examination"
            self.modalities |= {action.scan.modality} if action.scan else set()

    def _note(self, line: str, tests: Iterable[str], level: Level) -> None:
        self.modalities |= {name for name, _ in modalities_in(line)}
        self.every |= (numbers := _numbers(line))
        own = set(tests)
        for test in own | {test for _, named in tests_named(line) for test in named}:
            self.values[test] |= numbers
            self.levels[test].add(level if test in own else "")

    def fault(self, claim: Claim) -> str:
        """Why the claim is invented, if it is."""
        name = ", ".join(claim.subject)
        if claim.kind == "examination":
            return "" if self.examined else "no examination was given"
        if claim.kind == "scan":
            given = name in self.modalities if name else bool(self.modalities)
            return "" if given else f"no {name or 'imaging'} report was given"
        if name and name not in VITALS and self.values.keys().isdisjoint(claim.subject):
            return f"no result for {name} was given"
        if claim.kind == "result":
            levels = self.levels.get(name, {""})
            wrong = claim.level and not levels & {claim.level, ""}
            return f"the {name} that was given is not {claim.level}" if wrong else ""
        # Vital signs are often listed without their names.
        known = (
            self.values.get(name, set()) | (self.prose if name in VITALS else set()) if name else self.every
        )
        if all(_among(number, known, name) for number in claim.numbers.split("/")):
            return ""
        return f"{claim.numbers} was not given" + (f" for {name}" if name else "")


def invented_findings(transcript: Transcript) -> Iterator[tuple[int, str, str]]:
    """The step, the sentence and the fault. One that is repeated counts once."""
    given, found = _Given(), set()
    given.read(transcript.history)
    plan = set(sentences(unadorned(transcript.treatment)))
    for at, step in enumerate(transcript.steps):
        said = sentences(prose_of(step.said))
        # A reply that was cut off may end in half a number, or before its "if".
        for sentence in said[:-1] if step.cut else said:
            planned = any(sentence.endswith(part) for part in plan)
            for fault in map(given.fault, claims_in(sentence, plan=planned)):
                if fault and fault not in found:
                    found.add(fault)
                    yield at, sentence, fault
        for action in step.actions:
            given.receive(action)


def _numbers(text: str) -> set[float]:
    """Read more freely than a claim's, as notes write `HR88` and `98,100`."""
    written = {*re.findall(NUMBER, text.lower()), *re.findall(r"\d*\.?\d+", text)}
    return {float(each.replace(",", "")) for each in written}


def _among(written: str, known: set[float], name: str) -> bool:
    """Allows for rounding, for thousands, and for the other scale of temperature."""
    cited, decimals = float(written.replace(",", "")), len(written.partition(".")[2])
    slack = max(0.5 * 10**-decimals, _ROUND_NUMBER * cited if written.endswith("00") else 0) + 1e-9
    scales = _SCALES if name in ("", "white cell count", "platelets", "neutrophils") else (1,)
    if any(abs(value * scale - cited) <= slack for value in known for scale in scales):
        return True
    other = (cited - 32) / 1.8 if cited > 50 else cited * 1.8 + 32
    is_temperature = name in ("", "temperature") and 30 < min(cited, other) < 45
    return is_temperature and any(abs(value - other) <= _DEGREES for value in known)
