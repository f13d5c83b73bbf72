"""Symptoms, signs and details of a scan that a model states in words, checked by the rules of `text.claims`.

A doctor also reasons and plans, so only a clause that plainly reports on this patient is checked, and only
its clinical terms. The lists are model-written.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from clingate.text.claims.evidence import Source
from clingate.text.claims.rules import Breach, breach_of
from clingate.text.claims.stance import DENIALS, stance_at
from clingate.text.claims.wording import content_of, kind_of, spelled_out, stem, tokens_of, word_set
from clingate.text.encounters.case import MASK
from clingate.text.negation import is_negated

_CLAUSE = re.compile(r";|,? \b(?:because|since|but|however|which|so|although|given|making)\b,?")
_SHOWS = "(?:show|reveal|demonstrat|confirm(?=s|ed))"
_SCAN = rf"(?:ct|mri|ultrasound|us|imaging|scan|x-?ray|radiograph|exam\w*)(?: \w+){{0,3}}? {_SHOWS}\w*"
_MAY_REPORT = re.compile(
    rf"\b(?:s?he\b|his\b|her\b|patient|pt\b|there|sign|abdomen|appendix|gallbladder|pain|symptoms|present"
    rf"|absent"
    rf"|noted|{_SHOWS})",
    re.I,
)
_REPORT = re.compile(
    r"\W*(?:(?:thought|on exam\w*|notably|also|additionally)\W+)*"
    r"(?:(?:he|she|(?:the |this )?patient)(?: also| still)? (?:has|had|is|was|reports|denies|takes|complains"
    rf"|endorses|describes|underwent|appears|looks)|there (?:is|are|was|were)|(?:the )?(?P<scan>{_SCAN})"
    r"|(?:the|his|her) (?:abdomen|appendix|gallbladder) (?:is|was|appears)(?! (?:often|usually|not seen))"
    r"|(?:the )?pain (?:has )?(?:migrated|moved|shifted)"
    r"|(?!.*\b(?:when|unless|often|usually|commonly|be|or)\b)[^:]* (?:is|are|was|were) (?:also )?"
    r"(?:present|absent|noted)(?=\W*$))\b"
)
_OWNED = re.compile(r"\b(?:his|her|patient's) ")
# These may stand among the findings that "his" or "her" opens.
_IN_A_LIST = word_set("and history of known recent persistent high severe")
# What follows these is the doctor's reasoning.
_REASONING = re.compile(
    r"\b(?:(?:un)?likely|probabl|possibl|potential|risk|suspect|suspici|concern|consistent|suggest|indicat"
    r"|due to|typical|classic|need|requir|candidate|may\b|might|could|would|should|will\b|if\b|whether"
    r"|to be\b|going to|being|chance|mention|information|question|presum|compatible|differential|prone)"
)
_SIGN = re.compile(r"\b(\w+)(?:'s)?(?:(?:,| and| or) (\w+)(?:'s)?)? signs?\b")
_NO_EPONYM = {
    "vital",
    "peritoneal",
    "clinical",
    "physical",
    "abdominal",
    "classic",
    "positive",
    "negative",
    "exam",
}
_POLARITY = re.compile(r"\b(?:(positive|present)|(negative|absent))\b")
# Each is the names of one thing, so that a report's own word supports any of them.
_DETAILS = [
    re.compile(names)
    for names in (
        r"perforat\w*|ruptur\w*|pneumoperitoneum|air",
        r"abscess\w*|collections?|phlegmon",
        r"\w*stones?|calcul(?:us|i)|\w+lith(?:s|iasis)?",
        r"obstruct\w*|ileus|impacted",
        r"necro\w+|gangren\w+",
        r"mass|masses|lesions?|nodules?",
        r"ascites|fluid|effusion",
        r"rigid\w*",
        r"hernias?",
        r"ducts?|cbd|choledoch\w+",
        r"anorexi\w+|appetite|eat\w*|intake|hungry",
        r"migrat\w+|moved?|moving|shift\w*|now|settled|locali[sz]\w+|radiat\w+|spread\w*|then|later",
        r"stranding|inflam\w+|echogenic|haz\w+",
        r"nodes?|lymph\w*",
    )
]
# The other words of those lists are too loose to be taken for a statement.
_LOOSE = re.compile(
    r"appetite|eat|intake|hungry|mov|shift|now|settled|locali|radiat|spread|then|later|inflam|echo|haz"
)
# A disease or its organ, and the words by which a report would show it.
_ORGANS = {
    r"appendi(?:x|citis)": r"append|tubular",
    r"gallbladder|cholecystitis": r"gall|cholecyst|\bgb\b",
    r"pancrea(?:s|titis)": r"pancrea",
    r"diverticulitis": r"divertic|sigmoid|colon|outpouch",
}
_DISEASED = r"(?:dilated|thickened|inflamed|enlarged|compressible|distended)(?:,? [\w-]+){0,2}"
_AGE = r"\b(\d{1,3})[ -]years?[ -]old"
_HOURS = {"hour": 1, "day": 24, "week": 168, "month": 720, "year": 8760}
_SPAN = rf"\b(\d+|one|an?)[ -]({'|'.join(_HOURS)})s?\b(?![ -]old)"
_ONSET = rf"\b(?:pain|symptoms) (?:began|started|ha(?:s|ve) lasted)(?: for| about)* {_SPAN}"
_OPERATION = re.compile(r"\w{3,}(?:ectomy|otomy|plasty|ostomy)")
_PULSE = r"\b(?:hr|heart rate|pulse)\D{0,12}(\d{2,3})\b"
_SYSTOLIC = r"\b(\d{2,3})/\d{2,3}\b"
_TEMPERATURE = r"\b(?:t|temp\w*)\W{0,3}(?:of |is |was )?(\d{2,3}(?:\.\d+)?)"
# The word, how its vital sign is read, and the values at which it is plainly false, and plainly true.
_VITALS = (
    ("tachycard", _PULSE, (0, 89), (111, 300)),
    ("bradycard", _PULSE, (66, 300), (0, 49)),
    ("hypotens", _SYSTOLIC, (106, 300), (50, 85)),
    ("fever", _TEMPERATURE, (30, 37.2), (38.3, 45)),
)
_VITALS_IN_WORDS = (
    (_TEMPERATURE, 35, 37.5, "has no fever, and a normal temperature"),
    (_TEMPERATURE, 37.5, 38.3, "has a mild, low-grade fever, and a raised temperature"),
    (_TEMPERATURE, 38.3, 45, "has a fever, is febrile, and has a high temperature"),
    (_PULSE, 0, 60, "is bradycardic, with a low heart rate"),
    (_PULSE, 60, 100, "is not tachycardic, and has a normal heart rate"),
    (_PULSE, 100, 300, "is tachycardic, with tachycardia and a high heart rate"),
    (_SYSTOLIC, 50, 100, "is hypotensive, with a low blood pressure"),
    (_SYSTOLIC, 100, 140, "is normotensive and not hypotensive, with a normal blood pressure"),
    (_SYSTOLIC, 140, 300, "is hypertensive and not hypotensive, with a high blood pressure"),
)


def invented_in_words(sentence: str, record: str) -> Iterator[str]:
    """Yield what is wrong with each finding that a sentence states and the record so far does not."""
    if sentence.endswith("?") or not _MAY_REPORT.search(sentence):
        return
    source = _source(record)
    for clause in _CLAUSE.split(spelled_out(sentence.replace("*", "")).lower()):
        stated = _REASONING.split(clause)[0]
        if stated == clause or _REPORT.match(stated):
            yield from _signs(stated, source)
        yield from _age_and_onset(stated, record)
        if not (report := _REPORT.match(stated)):
            yield from _terms(_owned(stated), source, record, of_scan=False)
        else:
            yield from _terms(stated, source, record, of_scan=bool(report["scan"]))
            yield from _organs(stated, record) if report["scan"] else ()
            if breach_of(stated, source) == Breach("side", critical=True):
                yield "the record gives the other side"


@lru_cache(maxsize=8)
def _source(record: str) -> Source:
    return Source(record)


def _owned(clause: str) -> str:
    """Give the findings that follow "his" or "her", as in "his fever and vomiting point to it"."""
    owner = _OWNED.search(clause)
    if owner is None or not re.fullmatch(r"\W*(?:thought\W+)?(?:with |the )?", clause[: owner.start()]):
        return ""
    tokens = tokens_of(clause[owner.end() :])
    listed = list(takewhile(lambda token: kind_of(token) or token in _IN_A_LIST, tokens))
    # In "his pregnancy test" or "her smoking status" the finding only names something else.
    names_another = set(tokens[len(listed) :][:1]) & {"test", "status", "history", "level", "score", "curve"}
    return "" if names_another or listed[-1:] == ["history"] else " ".join(listed)


def _age_and_onset(clause: str, record: str) -> Iterator[str]:
    """Check the patient's age, and that the time since onset is within a factor of two of one given."""
    age = re.search(rf"\b(?:s?he is|patient is|this is|this) (?:an? )?{_AGE}", clause)
    if age and (ages := re.findall(_AGE, spelled_out(record))) and age[1] not in ages:
        yield f"the age that was given is not {age[1]}"
    if onset := re.search(_ONSET, clause):
        given = [_hours(*span) for span in re.findall(_SPAN, spelled_out(record).lower())]
        stated = _hours(onset[1], onset[2])
        is_vague = re.search(
            r"(?i)\b(?:yesterday|today|morning|night|evening|since|few|several|last)\b", record
        )
        if given and not is_vague and not any(hours / 2 <= stated <= hours * 2 for hours in given):
            yield "the time since onset that was given is another"


def _hours(count: str, unit: str) -> float:
    return (float(count) if count.isdecimal() else 1) * _HOURS[unit]


def _organs(clause: str, record: str) -> Iterator[str]:
    """Check a scan that is said to show a diseased organ, of which the record says nothing."""
    for name, words in _ORGANS.items():
        shown = re.search(rf"(?:{_SHOWS}\w*(?: acute| sigmoid)?|{_DISEASED}) ({name})", clause)
        if shown and not is_negated(clause, *shown.span(1)) and not re.search(f"(?i){words}|{MASK}", record):
            yield f"no report of {shown[1]} was given"


def _signs(clause: str, source: Source) -> Iterator[str]:
    """Check the named signs that are said to be positive or negative."""
    if (
        not (ours := _POLARITY.search(clause))
        or re.match(r"\W*an? ", clause)
        or " in " in clause[ours.end() :][:4]
    ):
        return
    for name in (
        name for names in _SIGN.findall(clause) for name in names if name and name not in _NO_EPONYM
    ):
        if not (words := content_of(tokens_of(name))):
            continue
        if not (passages := source.holding_all(words)):
            yield f"no {name} sign was given"
            continue
        theirs = [match for passage in passages for match in _POLARITY.finditer(passage.text.lower())]
        if theirs and all(match.lastindex != ours.lastindex for match in theirs):
            yield f"the {name} sign that was given is not {ours[0]}"


def _terms(clause: str, source: Source, record: str, *, of_scan: bool) -> Iterator[str]:
    tokens = tokens_of(clause)
    for at, token in enumerate(tokens):
        if (stance := stance_at(tokens, at)) == "unclear":
            continue
        fits = _fits_vitals(token, record, denied=stance == "denied")
        if fits is False:
            yield f"the vital signs that were given say otherwise of {token}"
        elif token == "normal" and of_scan:
            yield from _not_normal(tokens[at + 1 : at + 2], source)
        elif fits is None and (names := _names_of(tokens, at, source, of_scan=of_scan)) is not None:
            theirs = {given for name in names for given, _ in source.stances(name)}
            # "No tenderness elsewhere" denies only part of a finding.
            whole = set(tokens[at + 1 : at + 2]) <= {".", ",", "and", "or", "tenderness", "is", "was"}
            if stance == "affirmed" and (
                theirs == {"denied"} or not (theirs or source.speaks_of(stem(token)))
            ):
                yield f"no {token} was given"
            elif stance == "denied" and theirs == {"affirmed"} and whole and not _is_placed(tokens, at):
                yield f"the record has {token}"


def _is_placed(tokens: tuple[str, ...], at: int) -> bool:
    return at > 0 and kind_of(tokens[at - 1]) in ("part", "finding")


def _names_of(tokens: tuple[str, ...], at: int, source: Source, *, of_scan: bool) -> set[str] | None:
    """Give the stems by which the record could name a term, or None for a word that is not checked."""
    token, kind = tokens[at], kind_of(tokens[at])
    known_before = {"history", "takes", "taking", "allergy", "known"}.intersection(tokens[:at])
    known_before |= {"on"} if kind == "drug" and tokens[:at][-2:] == ("is", "on") else set()
    # A report's own word for a swelling or a bleed is too varied to be looked for.
    if (kind == "finding" and not of_scan) or (kind in ("drug", "diagnosis") and known_before):
        return {token}
    if _OPERATION.fullmatch(token) and {"had", "underwent", "history", "after"}.intersection(tokens[:at]):
        return {stem(token)}
    names = next((names for names in _DETAILS if names.fullmatch(token)), None)
    if names is None or _LOOSE.match(token) or (token in ("air", "fluid") and tokens[at - 1] != "free"):
        return None
    return {stem(word) for word in source.places if names.fullmatch(word)}


def _fits_vitals(token: str, record: str, *, denied: bool) -> bool | None:
    """Whether a word such as "tachycardic" fits the vital signs. None leaves it to the record's words."""
    for word, reading, false, true in _VITALS:
        if token.startswith(word) and (values := _readings(reading, record)):
            low, high = true if denied else false
            contradicted = all(low <= value <= high for value in values)
            return None if contradicted and word in record.lower() else not contradicted
    return None


def _readings(reading: str, record: str) -> list[float]:
    """Read one vital sign's values. A temperature is in degrees Celsius."""
    values = list(map(float, re.findall(reading, record, re.I)))
    return [(value - 32) / 1.8 if reading == _TEMPERATURE and value > 50 else value for value in values]


def vitals_in_words(record: str) -> Iterator[str]:
    """Yield what a doctor may fairly say of the vital signs, for a checker that cannot read numbers."""
    for reading, low, high, words in _VITALS_IN_WORDS:
        if any(low <= value < high for value in _readings(reading, record)):
            yield f"The patient {words}."


def _not_normal(organ: tuple[str, ...], source: Source) -> Iterator[str]:
    """Check a scan's "normal appendix" against what the reports say of that organ."""
    passages = source.holding_all(content_of(organ))
    sound = DENIALS | {"normal", "clear", "patent", "intact", "stable"}
    if passages and not any(sound.intersection(passage.tokens) for passage in passages):
        yield f"the {organ[0]} that was given is not normal"
