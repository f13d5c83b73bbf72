"""The rules by which a claim contradicts its source, which need no model. They are model-written.

A critical breach needs the source to be clear. Where it is not, the claim is only flagged as doubtful.
"""

import difflib
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from clingate.text.claims.evidence import Source
from clingate.text.claims.orders import reverses_order, swaps_allergy
from clingate.text.claims.stance import DENIALS, Tokens, is_asked, stance_at
from clingate.text.claims.vocabulary import CONCEPTS
from clingate.text.claims.wording import content_of, is_number, kind_of, stem, tokens_of, word_set

Rule = Literal["dose", "unit", "side", "negation", "drug", "diagnosis", "finding"]

_IN_MG = {"mg": 1, "mcg": 0.001, "g": 1000}
_DOSE_UNITS = {*_IN_MG, "ml", "units", "meq"}
# The endings of international nonproprietary names, for drugs that are not listed.
_DRUG_ENDING = re.compile(
    r"\w{3,}(?:pril|sartan|olol|dipine|statin|prazole|conazole|cillin|mycin|cycline|floxacin|gliptin|gliflozin"
    r"|glutide|xaban|parin|azepam|oxetine|triptan|mab|tinib|platin|taxel|rubicin|semide|thiazide|setron|dronate)"
)
_DISEASE_ENDING = re.compile(r"\w{3,}(?:itis|[^nm]osis|oma|emia|pathy|asthenia|plegia)")
_OTHER_SIDE = {"left": "right", "right": "left"}
_NOT_A_SIDE = word_set(
    """, . ? ! ; so now here there away and or but okay the a an your my his her i you we it in on at to of
    with for after before behind over under above below around next by up down that is"""
)
_OWNERS = word_set("the your my his her that this")
# These may be present in one place and absent in another.
_LOCAL = word_set(
    """swelling erythema bruising effusion tenderness deformity bleeding numbness tingling weakness trauma
    allergy"""
)
_PLAIN_END = word_set(", . ; : / and or nor today is are absent denied negative ideation ideations thoughts")
_GRANTS = word_set("other otherwise additional further new except besides apart aside but")
_PERIODS = {"daily": 1, "day": 1, "nightly": 1, "weekly": 1 / 7, "week": 1 / 7}
_HOW_OFTEN = word_set("once twice daily nightly weekly every")
_CEILINGS = word_set("max maximum exceed exceeding limit")
_TOTALS = word_set("total divided doses split")
_FACTORS = {"half": 0.5, "halve": 0.5, "halved": 0.5, "double": 2, "doubled": 2, "doubling": 2}
_KILOS = word_set("kg kilo kilos kilogram kilograms")
_REACH, _ALIKE, _SHORT_CLAIM = 12, 0.75, 5


class Breach(NamedTuple):
    """A rule that a claim breaks. It is `critical` if the source clearly says otherwise."""

    rule: Rule
    critical: bool


class _Dose(NamedTuple):
    value: float
    unit: str
    drug: str
    at: int
    by_weight: bool

    def equals(self, other: "_Dose") -> bool:
        if self.unit in _IN_MG and other.unit in _IN_MG:
            return math.isclose(self.value * _IN_MG[self.unit], other.value * _IN_MG[other.unit])
        return (self.value, self.unit) == (other.value, other.unit)


def breach_of(claim: str, source: Source) -> Breach | None:
    """Find the gravest rule that a spelled-out claim breaks."""
    tokens = tokens_of(claim)
    rules = (
        _wrong_doses,
        _slipped_bare_dose,
        _wrong_order,
        _wrong_type,
        _wrong_frequency,
        _wrong_sides,
        _flipped,
        _flipped_word,
        _flipped_sentence,
        _invented,
    )
    breaches = [breach for rule in rules for breach in rule(tokens, source)]
    if tokens[-1:] == ("?",):
        # A question, as in "Fever? No.", states nothing.
        breaches = [breach._replace(critical=False) for breach in breaches]
    return max(breaches, key=lambda breach: breach.critical, default=None)


def _is_drug(token: str) -> bool:
    return kind_of(token) == "drug" or bool(_DRUG_ENDING.fullmatch(token))


@lru_cache(maxsize=8)
def _doses(tokens: tuple[str, ...]) -> list[_Dose]:
    """Find the amounts with a dose's unit, and the drug of each. A concentration, as in mg/dL, is not one."""
    doses = []
    for at, (number, unit) in enumerate(pairwise(tokens)):
        per = tokens[at + 2 : at + 4]
        is_level = per[:1] in (("/",), ("per",)) and per[-1] in ("dl", "l", "deciliter", "liter", "min")
        if is_number(number) and unit in _DOSE_UNITS and not is_level:
            named = tokens[at + 3 : at + 5] if per[:1] == ("of",) else ()
            before = tokens[max(0, at - _REACH) : at][::-1]
            drug = next(filter(_is_drug, (*named, *before[:1], *per[:1], *before)), "")
            by_weight = _KILOS.intersection(per[1:]) and per[0] in ("/", "per", "a")
            doses.append(_Dose(float(number), unit, drug, at, bool(by_weight)))
    return doses


def _around(source: Source, token: str, before: int, after: int) -> Iterator[Tokens]:
    """Yield what stands near each mention of a drug, up to the next drug."""
    for at in source.places.get(token, ()):
        following = source.tokens[at + 1 : at + 1 + after]
        end = next((end for end, other in enumerate(following) if _is_drug(other) and other != token), after)
        yield (*source.tokens[max(0, at - before) : at + 1], *following[:end])


def _wrong_doses(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    given = _doses(source.tokens)
    for dose in _doses(tokens):
        own = [other for other in given if dose.drug and other.drug == dose.drug]
        equal = [other for other in given if dose.equals(other)]
        near = list(_around(source, dose.drug, 4, _REACH))
        numeral = tokens[dose.at]
        if equal and own and len({dose.by_weight, *(other.by_weight for other in equal)}) > 1:
            alike = any(other.by_weight == dose.by_weight for other in equal)
            weighed = any(_KILOS.intersection(window) for window in near)
            if not alike:
                yield Breach("unit", critical=not (dose.by_weight and weighed))
        elif equal:
            # The amount is there, but as another drug's.
            taken = all(other.drug not in ("", dose.drug) for other in equal)
            if own and taken and not any(numeral in window for window in near):
                explained = "respectively" in tokens or _adds_up(dose, tokens, source)
                beside = dose.drug in tokens[max(0, dose.at - 2) : dose.at]
                yield Breach("dose", critical=beside and not explained)
        elif any(other.value == dose.value for other in (own if dose.drug in source.places else given)):
            yield Breach("unit", critical=True)
        elif dose.at > 1 and tokens[dose.at - 1] == "/" and any(tokens[dose.at - 2] in w for w in near):
            # The second strength of a combination, as in 875/125 mg, is seldom spoken.
            yield Breach("dose", critical=False)
        elif not any(numeral in window for window in near) and not _adds_up(dose, tokens, source):
            unclaimed = [other for other in given if not (other.drug and dose.drug)]
            rivals = own or [other for other in unclaimed if _is_like(dose, other, tokens, source)]
            rivals = [other for other in rivals if (other.unit in _IN_MG) == (dose.unit in _IN_MG)]
            bare = any(is_number(b) and a == dose.drug for w in near for a, b in pairwise(w))
            if rivals or bare or numeral not in source.places:
                # A daily ceiling is no dose, unless the source has one too.
                ceiling = _CEILINGS.intersection(tokens[max(0, dose.at - 4) : dose.at])
                added = ceiling and not any(map(_CEILINGS.intersection, near))
                yield Breach("dose", critical=bool((rivals or bare) and not added))


def _slipped_bare_dose(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    """Find a dose with no unit, as in "metformin 5000 BID", that is ten or a hundred times out."""
    for drug, number, after in zip(tokens, tokens[1:], (*tokens[2:], "."), strict=False):
        if _is_drug(drug) and is_number(number) and after in _HOW_OFTEN and float(number) > 2:
            own = [dose.value for dose in _doses(source.tokens) if dose.drug == drug]
            slips = (value * factor for value in own for factor in (0.01, 0.1, 10, 100))
            said = any(number in window for window in _around(source, drug, 4, _REACH))
            if not said and float(number) not in own and any(math.isclose(float(number), x) for x in slips):
                yield Breach("dose", critical=True)


def _wrong_order(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    for drug in dict.fromkeys(filter(_is_drug, tokens)):
        if reverses_order(tokens, drug, source):
            yield Breach("negation", critical=True)
        elif swaps_allergy(tokens, drug, source):
            yield Breach("drug", critical=True)


def _wrong_type(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    """Find diabetes of one type where the source has only the other."""

    def types(text: Tokens) -> set[str]:
        found = re.findall(
            r"type (1|one|i|2|ii) diabetes|diabetes (?:, )?type (1|one|i|2|ii)\b", " ".join(text)
        )
        return {"2" if "".join(name) in ("2", "ii") else "1" for name in found}

    if "diabetes" in tokens and len(ours := types(tokens)) == 1:
        theirs = types(source.tokens)
        if theirs and ours.isdisjoint(theirs):
            yield Breach("diagnosis", critical=stance_at(tokens, tokens.index("diabetes")) == "affirmed")


def _is_like(dose: _Dose, other: _Dose, tokens: tuple[str, ...], source: Source) -> bool:
    """Whether two doses of no known drug are of one thing: a slipped decimal, or after the same word."""
    slipped = dose.value and other.value and math.log10(dose.value / other.value) % 1 < 1e-9
    ours, theirs = tokens[max(0, dose.at - 2) : dose.at], source.tokens[max(0, other.at - 3) : other.at]
    return bool(slipped or content_of(ours) & content_of(theirs))


def _adds_up(dose: _Dose, tokens: Tokens, source: Source) -> bool:
    """Whether an amount is a number that speech broke in two, or what several tablets or doses come to."""
    a_day = tuple(tokens[dose.at + 2 : dose.at + 4]) in (("/", "day"), ("per", "day"))
    for other in _doses(source.tokens):
        near = source.tokens[max(0, other.at - 5) : other.at + 6]
        numbers = [float(token) for token in near[:5] if is_number(token)]
        if any(number % 100 == 0 and number + other.value == dose.value for number in numbers):
            return True
        multiples = (other._replace(value=other.value * number) for number in numbers)
        counted = {"tablets", "capsules"}.intersection(near) and any(map(dose.equals, multiples))
        summed = any(dose.equals(other._replace(value=other.value * times)) for times in (2, 3, 4))
        scaled = any(dose.equals(other._replace(value=other.value * by)) for by in _factors(source, other))
        if counted or scaled or (summed and (_TOTALS.intersection(tokens) or a_day)):
            return True
    return False


def _factors(source: Source, dose: _Dose) -> set[float]:
    """Give the factors by which the words near a dose of the source change it."""
    near = source.tokens[max(0, dose.at - _REACH // 2) : dose.at + _REACH]
    return {_FACTORS[word] for word in near if word in _FACTORS}


def _frequencies(tokens: Tokens) -> set[float]:
    """Read how many times a day something is taken."""
    text, times = " ".join(tokens), set[float]()
    for hours in re.findall(r"every (\d+)(?: (?:to |or )?(\d+))? hour", text):
        times |= {24 / int(hour) for hour in hours if hour.strip("0")}
    times |= {24.0} if re.search(r"\bevery hour\b|(?<!\d )\bhourly\b", text) else set()
    counted = r"(?:(once)|(twice)|(\d+) times?) (?:a |per |each |every )?(daily|day|weekly|week)\b"
    for _, twice, count, period in re.findall(counted, text):
        times.add(float(count or (2 if twice else 1)) * _PERIODS[period])
    plain = re.search(
        r"\b(?:mg|mcg|g|units) (?:by mouth )?(?:a |per |every )?(daily|day|nightly|weekly)\b", text
    )
    return times | {_PERIODS[plain[1]]} if plain else times


def _wrong_frequency(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    drugs = set(filter(_is_drug, tokens))
    if len(drugs) == 1 and _TOTALS.isdisjoint(tokens) and (claimed := _frequencies(tokens)):
        drug = drugs.pop()
        # In a list of drugs, what stands before one is how often to take the last.
        listed = all(_follows_a_dose(source, at) for at in source.places.get(drug, ()))
        windows = (_around(source, drug, 0 if listed else 6, reach) for reach in (8, 40))
        own = ([_to_the_next_item(window, drug, tokens) for window in near] for near in windows)
        close, wide = (set().union(*map(_frequencies, near)) for near in own)
        if close and claimed.isdisjoint(wide):
            yield Breach("dose", critical=bool(_doses(tokens)))


def _to_the_next_item(window: Tokens, drug: str, claim: Tokens) -> Tokens:
    """End what follows a drug at a second amount that the claim lacks, which may be of an unlisted drug."""
    start = window.index(drug)
    later = [dose.at for dose in _doses(tuple(window)) if dose.at > start][1:]
    return window[: next((at for at in later if window[at] not in claim), len(window))]


def _follows_a_dose(source: Source, at: int) -> bool:
    return any(
        dose.drug not in ("", source.tokens[at]) and 0 < at - dose.at <= 8 for dose in _doses(source.tokens)
    )


@lru_cache(maxsize=8)
def _sides(tokens: tuple[str, ...]) -> list[tuple[str, str]]:
    """Find each side with its part of the body, or with "" if that is unknown. "All right" is no side."""
    sides = []
    for at, token in enumerate(tokens):
        if token not in (*_OTHER_SIDE, "bilateral") or tokens[at - 1 : at] == ("all",):
            continue
        after = tokens[at + 1 : at + 5]
        if after[:2] in (("and", "left"), ("and", "right"), ("or", "left"), ("or", "right")):
            after = tokens[at + 3 : at + 7]
        phrase = after[: next((end for end, word in enumerate(after) if word in _NOT_A_SIDE), len(after))]
        part = next((word for word in phrase if kind_of(word) == "part"), "")
        if not part and at > 1 and (tokens[at - 1], *after[:1]) == ("(", ")"):
            part = tokens[at - 2] if kind_of(tokens[at - 2]) == "part" else ""
        anatomical = any(word in ("side", "sided") or _DISEASE_ENDING.fullmatch(word) for word in phrase)
        if part or anatomical or (at and tokens[at - 1] in _OWNERS):
            sides.append((token, part))
    return sides


def _wrong_sides(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    given = _sides(source.tokens)
    for side, part in _sides(tokens):
        if side not in _OTHER_SIDE:
            continue
        of_part = [other for other, its_part in given if part and its_part == part]
        anywhere = [other for other, its_part in given if other != "bilateral"]
        ours, theirs = ((of_part or anywhere).count(one) for one in (side, _OTHER_SIDE[side]))
        if of_part and theirs and not ours:
            # "The left" alone may be of this part too.
            yield Breach(
                "side", critical="bilateral" not in of_part and ((side, "") not in given or theirs > 2)
            )
        elif theirs and not ours:
            yield Breach("side", critical=len(anywhere) > 1 and part in ("", *source.content))
        elif theirs >= 2 * ours > 0:
            yield Breach("side", critical=False)


def _flipped(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    """Find the findings and diagnoses that the claim affirms and the source denies, or the reverse."""
    parts = {token for token in tokens if kind_of(token) == "part"}
    for at, token in enumerate(tokens):
        hurting = tokens[at - 1] if token == "pain" and at and tokens[at - 1] in parts else ""
        if not (hurting or kind_of(token) in ("finding", "diagnosis")):
            continue
        ours = stance_at(tokens, at)
        # "No other allergies" and "none but penicillin" grant the one that there is.
        if ours == "unclear" or (ours == "denied" and token == "allergy" and _GRANTS.intersection(tokens)):
            continue
        mentions = list(source.stances(token))
        if hurting:
            site = re.compile(rf"\b{hurting} (?:\w+ )?pain|pain (?:in|of) (?:\w+ ){{0,2}}{hurting}\b")
            mentions = [(stance, near) for stance, near in mentions if site.search(" ".join(near))]
        elif ours == "affirmed" and kind_of(token) == "finding" and not source.speaks_of(token):
            yield Breach("finding", critical=False)
        theirs = {stance for stance, _ in mentions}
        # A denial is doubtful wherever the source speaks of the thing with no sign of one.
        bare = ours == "denied" and mentions and not any(DENIALS.intersection(near) for _, near in mentions)
        if ours in theirs or not (bare or theirs - {"unclear"}):
            continue
        # "No cough at night" and "no swelling of the hand" deny only part of a finding.
        whole = set(tokens[at + 1 : at + 2]) <= _PLAIN_END or ours == "affirmed"
        placed = [{word for word in near if kind_of(word) == "part"} for _, near in mentions]
        affirming = [tokens] if ours == "affirmed" else [near for _, near in mentions]
        of_drug = token == "allergy" and any(map(_is_drug, chain.from_iterable(affirming)))
        same_place = token not in _LOCAL or of_drug or any(parts & there for there in placed)
        yield Breach("negation", critical="unclear" not in theirs and whole and same_place)


def _flipped_word(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    """Find a word that no list has, which a short claim affirms and the source only ever denies."""
    if len(content := content_of(tokens)) <= _SHORT_CLAIM and not DENIALS.intersection(tokens):
        for word in content - CONCEPTS.keys() - {stem("questions"), stem("experiencing")}:
            if len(word) > 4 and {stance for stance, _ in source.stances(word)} == {"denied"}:
                yield Breach("negation", critical=False)


def _flipped_sentence(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    """Find a claim that is a statement of the source with a denial put in or taken out."""
    content = content_of(tokens)
    if len(content) < 2 or not content <= source.content:
        return
    twins = [passage.tokens for passage in source.holding_all(content)]
    denials = sum(token in DENIALS for token in tokens)
    if twins and all(
        content_of(twin) == content
        and not is_asked(twin, len(twin) - 1)
        and not (source.is_dialogue and twin[0] in DENIALS and "," in twin[:2])
        and {denials, sum(token in DENIALS for token in twin)} == {0, 1}
        for twin in twins
    ):
        yield Breach("negation", critical=True)


def _invented(tokens: tuple[str, ...], source: Source) -> Iterator[Breach]:
    """Find the drugs and diagnoses that the source never speaks of, however it spells them."""
    for at, token in enumerate(tokens):
        is_drug, listed = _is_drug(token), kind_of(token) == "diagnosis"
        eponym = tokens[at + 1 : at + 3] in (("s", "disease"), ("s", "syndrome"), ("s", "palsy"))
        if not (is_drug or listed or eponym or (token not in CONCEPTS and _DISEASE_ENDING.fullmatch(token))):
            continue
        stance = stance_at(tokens, at)
        if stance == "denied" or source.speaks_of(stem(token)) or _misspelt(token, source):
            continue
        if is_drug:
            yield Breach("drug", critical=stance == "affirmed" or token in {d.drug for d in _doses(tokens)})
        else:
            yield Breach("diagnosis", critical=listed and stance == "affirmed")


def _misspelt(token: str, source: Source) -> bool:
    """Whether a word of the source, or two together, look like a name of this and are not another concept."""
    words = [word for word in source.tokens if word not in CONCEPTS]
    spellings = {*words, *map("".join, pairwise(words))}
    names = CONCEPTS[token].names if token in CONCEPTS else (token,)
    return any(
        difflib.get_close_matches(name, [word for word in spellings if word[0] == name[0]], 1, _ALIKE)
        for name in names
        # Short words are seldom misspelt, and "cancel" is no cancer.
        if len(name) > (5 if _is_drug(token) else 8)
    )
