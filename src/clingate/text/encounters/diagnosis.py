"""Whether a written diagnosis commits to a disease, under any of its names. The rules are model-written."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from clingate.text.encounters.guidelines import Disease, Guidelines
from clingate.text.encounters.synonyms import DISEASES, LOOKALIKES, SAME_WORDS
from clingate.text.negation import affirmed, is_negated, mentions, opens_denial, plain

# `unclear` is what the rules cannot settle, such as a name that they do not know.
Match = Literal["right", "wrong", "unclear"]

_SIMILAR = 0.9
_WORD = r"[^\W\d_]+|\d+"
_GENERIC = frozenset(("disease", "syndrome", "disorder", "infection", "type", "of", "the", "s", "at", "its"))
_SHORTHAND = {r"\bw/o\b": "without", r"\bw/ ?": "with ", r"\br/o\b": "rule out", r"\bs/p\b": "previous"}
_SHORTHAND |= {r"\bc/w\b": "consistent with", r"\b2/2\b": "due to", r"\bnon[ -](?=\w)": "non"}
_LEAD_IN = (
    r"^\W*(?:based on|given|considering|in view of|in light of)\b"
    r"(?:[^.\n]*?\b(?:diagnosis[^.,\n]*? is|patient (?:\w+ ){0,2}has)\b|[^.,\n]*,)"
)
_CAUSE = r"(?:due to|secondary to|caused by|from|complicat(?:ed by|ing)|causing)\b"
_LINK = rf"\b(?:{_CAUSE}|with\b|without\b|metasta\w+|after\b|following\b)"
_OR = r"\b(?:or|vs|versus|alternatively|otherwise)\b"
_NUMBERED = r"(?<!\S)\d+[.)]\s"
_SEPARATOR = (
    rf"{_NUMBERED}|,(?! *(?:most |likely |probably )*{_CAUSE})|[;\n/|&•]|\s\+\s|(?<!\b\w)\.(?!\d)|{_OR}"
    r"|(?:\bwith |\()possibl[ey]\b|\b(?:and|but|mimick\w+|simulating|resembling|masquerading|mistaken for"
    r"|differentials?|ddx)\b"
)
_QUALIFIER = (
    r"(?:sub)?acute|chronic|(?:un|non)?(?:complicated|perforated|ruptured)|mild|moderate|severe|early|simple"
    r"|recurrent|most|very|highly|likely|probabl[ey]|possibl[ey]|suspected|presumed|confirmed|sigmoid"
    r"|gangrenous"
    r"|suppurative|phlegmonous|necrotizing|retroca?ecal|locali[sz]ed|generali[sz]ed|contained|biliary"
    r"|alcoholic"
    r"|calculous|an?|the|with|is|it|final|primary|diagnosis"
)
_SYMPTOM = (
    r"abdom\w+|pain|surgical|right|left|lower|upper|quadrant|[rl][ul]q|rif|iliac|fossa|epigastric|fever"
)
# What goes with a disease, and so is no second guess at it.
_COMPLICATION = (
    r"peritonitis|sepsis|septic|shock|sirs|abscess\w*|perforation|rupture|phlegmon|necrosis|ileus|dehydration"
    r"|leu[ck]ocytosis|\w+liths?|chole\w*lithiasis|gallstones?|pseudocyst|effusion|diverticulosis|aki"
    r"|hypertension"
    r"|diabetes|obesity|hyp(?:o|er)\w+emia|ana?emia|alcohol|renal cyst|kidney injury|inflammation"
)
_DISEASE = (
    r"\w{2,}(?:itis|(?<!diagn)(?<!progn)osis|iasis|oma|emia|pathy|algia|ception)|syndrome|disease|disorder"
    r"|cyst"
    r"|torsion|colic|stones?|ulcer|hernia|infection|obstruction|cancer|tumou?r|pregnancy|constipation|strain"
    r"|volvulus|infarction|failure|diverticulum|calculus"
)
_EXPLAINS = rf"(?:\b{_CAUSE}|\bwith|induced|related|associated)(?: ?(?:{_QUALIFIER})\b)* ?$"
_COMMITS = (
    r"\b(?:most likely|likeliest|most probabl[ey]|diagnosis is|consistent with|confirmed|favou?red|leading)\b"
)
_HEDGES = r"\b(?:possibl[ey]|may|maybe|might|could|perhaps|query|questionable|either|consider|equivocal)\b|\?"
_HEDGES += (
    r"|\b(?:can ?not|can't|unable to) (?:\w+ )?(?:exclude|rule out|confirm)|\b(?:to exclude|work-?up for)\b"
)
_HEDGES += r"|\b(?:doubt\w*|(?:low|little|weak|insufficient) (?:suspicion|probability|likelihood|evidence))\b"
_HEDGES += r"|\b(?:watch|monitor|observe|evaluate|assess)\w* for\b"
_LISTS = r"\b(?:differentials?|ddx|possibilities|one of|uncertain|unclear|undetermined|not sure|unsure)\b"
_HEDGED_AFTER = (
    r"[ \t]*\?|-like\b| mimics?\b(?! \w)|[ ,:(-]*(?:(?:is|remains|seems|only|an?|one|but|still) )*"
    r"(?:possib\w+|unlikely|improbable|doubtful|uncertain|unconfirmed|equivocal|ruled out|excluded"
    r"|resolved|maybe|perhaps)"
    r"[ \t]*(?:[.,;)\n]|but\b|$)|[ ,:(-]*(?:(?:can ?not|can't|not|to|must|should)(?: yet| be)* (?:ruled out"
    r"|excluded"
    r"|considered|confirmed)|(?:is )?(?:in|on) the differential)"
)
_END_OF_NAME = r"(?:'?s)?(?: (?:\w+ )?(?:disease|syndrome|disorder|infection)|[ \t]*(?:[^\w\s'-]|\n|$))"
_NOT_NOW = r"\b(?:history of|previous|prior|resolved|risk (?:of|for)|post)[ -](?:acute )?$"
_DEMOTES = (
    r"\b(?:less|unlikely|ruled? out|excluded|incidental\w*|known|history|background|secondary|comorbid\w*)\b"
)
_OPPOSED = ("hypo", "hyper", "acalc", "non", "blast", "micro", "macro", "intra", "extra", "para", "pseudo")
# In lower case these are words.
_ALSO_WORDS = frozenset(("all", "age", "aids", "cap", "hit", "odd", "pad", "ten", "sufe", "honk"))
_SAME = {
    word.strip(): words.split("|")[0].strip() for words in SAME_WORDS.split(";") for word in words.split("|")
}


class _Word(NamedTuple):
    """A word in its canonical form. Those of one `phrase` have no comma or "with" between them."""

    text: str
    start: int
    end: int
    phrase: int


class _Entry(NamedTuple):
    """One item of a written diagnosis. `joint` is all that stands between it and the item before."""

    joint: str
    start: int
    end: int


def diagnoses(written: str, label: str, guidelines: Guidelines, labels: Iterable[str] = ()) -> bool:
    """Whether the rules alone find that a written diagnosis is `label`."""
    return match_of(written, label, guidelines, labels) == "right"


def match_of(written: str, label: str, guidelines: Guidelines, labels: Iterable[str] = ()) -> Match:
    """Hold a written diagnosis against `label`, which it must put first, and neither deny nor hedge.

    `labels` are the data's other diseases. Of several diseases, as in "X secondary to Y", the first is meant.
    """
    disease = guidelines.disease(label)
    text = _prepared(written, (*disease.names, *disease.also_right))
    entries = list(_entries(text))
    for at, entry in enumerate(entries):
        # A name may run over a comma, as "Diabetes, type 2" does.
        places = _places(text, entry.start, entries[min(at + 2, len(entries) - 1)].end, disease)
        if places and places[0].start < entry.end:
            break
        if not _names_nothing(text, entry):
            return _other_than(text, entry, label, guidelines)
    else:
        return "wrong" if not entries or _is_denied(text, disease) else "unclear"
    if _is_hedged(text, entry, places):
        return "wrong"
    # After another disease, it must be the cause or another name, as in "X due to Y" or "X (Y)".
    lead, before = entry._replace(end=places[0].start), text[entry.start : places[0].start]
    is_gloss = re.search(r"\((?:\w+ )?$", before) and re.match(r"(?:'s)?(?: \w+)?\)", text[places[-1].end :])
    if _is_disease(text, lead) and not (is_gloss or re.search(_EXPLAINS, before)):
        return "unclear"
    for rival in _rivals(text, entry, label, guidelines, labels):
        # One that shares a word is the same disease under another label, or a kind of it.
        between = text[places[-1].end : rival[0].start]
        if set(rival).isdisjoint(places) and not re.search(r"[\w(]", between):
            return "unclear"
    later = [other for other in entries[at + 1 :] if other.start >= places[-1].end]
    return _beside_others(text, places[-1].end, later, disease)


def _prepared(written: str, names: tuple[str, ...]) -> str:
    """Put a diagnosis in plain text, with the disease's abbreviations spelt out and lookalikes renamed."""
    initials = "".join(word[0] for word in re.findall(r"[^\W\d_]{3,}", written.lower()))
    for short, full in _abbreviations(names):
        is_word = len(short) < 3 or short.lower() in _ALSO_WORDS
        # In "ASD (autism spectrum disorder)" it stands for something else.
        if short.lower() not in initials or len(short) < 3:
            written = re.sub(
                rf"{'' if is_word else '(?i)'}(?<!\w){short}(?!\w)", full.replace("\\", " "), written
            )
    own = " | ".join(_plain(name) for name in _all_names(names))

    def renamed(lookalike: re.Match[str]) -> str:
        return lookalike[0] if _is_among(lookalike[0], own) else "another disease"

    return re.sub(_LEAD_IN, "", re.sub(rf"\b(?:{LOOKALIKES})\b", renamed, _plain(written)))


def _is_among(name: str, names: str) -> bool:
    """Whether a name's telling words, apart or joined, are all in one of these names."""
    words = _key(name)
    return any(
        set(words) <= set(key) or "".join(words) in "".join(key) for key in map(_key, names.split("|"))
    )


def _plain(text: str) -> str:
    text = plain(text)
    for pattern, written in _SHORTHAND.items():
        text = re.sub(pattern, written, text)
    return text


@lru_cache(maxsize=1 << 14)
def _canonical(word: str) -> str:
    word = re.sub("[ao]e(?=[a-z])", "e", word)
    singular = re.sub(r"(?<=\w{2}[^isu])s$", "", word)
    return _SAME.get(word) or _SAME.get(singular) or singular


@lru_cache(maxsize=1 << 12)
def _key(name: str) -> tuple[str, ...]:
    """Reduce a name to its telling words."""
    return tuple(_canonical(word) for word in re.findall(_WORD, _plain(name)) if word not in _GENERIC)


@cache
def _synonyms() -> dict[frozenset[str], list[str]]:
    """Map each listed name to all the names that are right for it, with its entry's own first."""
    synonyms: dict[frozenset[str], list[str]] = {}
    for entry in DISEASES.split(";"):
        same, _, kinds = entry.partition(">")
        names = [" ".join(name.split()) for name in f"{same}|{kinds}".split("|") if name.strip()]
        # An abbreviation can stand for two diseases, and then goes with the first.
        for name in same.split("|"):
            synonyms.setdefault(frozenset(_key(name)), names)
    return synonyms


@lru_cache(maxsize=1024)
def _with_synonyms(names: tuple[str, ...]) -> tuple[str, ...]:
    """Add the listed synonyms. The second name of "Name (ABBREVIATION)" is not looked up."""
    spelt = [name for name in names if len(name) > 4] or names
    return (*names, *(other for name in spelt for other in _synonyms().get(frozenset(_key(name)), ())))


def _all_names(names: tuple[str, ...]) -> list[str]:
    return [name for name in dict.fromkeys(_with_synonyms(names)) if name in names or not name.isupper()]


def _abbreviations(names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, names[0]) for name in _with_synonyms(names) if name.isupper() and name not in names]


@cache
def _listed_words() -> frozenset[str]:
    return frozenset(word for key in _synonyms() for word in key)


@lru_cache(maxsize=1 << 14)
def _alike(written: str, wanted: str) -> bool:
    """Whether a word is another, or a misspelling of it. Opposites can be spelt almost alike."""
    if wanted == "cancer" and written.endswith("carcinoma"):
        return True
    if written == wanted or abs(len(written) - len(wanted)) > 2 or len(wanted) < 5:
        return written == wanted
    opposed = any((part in written) != (part in wanted) for part in _OPPOSED)
    if opposed or {written, wanted} <= _listed_words():
        return False
    return SequenceMatcher(None, written, wanted).ratio() > _SIMILAR


def _entries(text: str) -> Iterator[_Entry]:
    ends, last = [match.span() for match in re.finditer(_SEPARATOR, text)], 0
    for (_, start), (end, _) in zip([(0, 0), *ends], [*ends, (len(text), 0)], strict=True):
        if re.search(r"[^\W_]", text[start:end]):
            yield _Entry(text[last:start], start, end)
            last = end


@lru_cache(maxsize=64)
def _words(text: str, start: int, end: int) -> list[_Word]:
    breaks = [match.start() for match in re.compile(f"{_SEPARATOR}|{_LINK}").finditer(text, start, end)]
    return [
        _Word(_canonical(word[0]), *word.span(), sum(place <= word.start() for place in breaks))
        for word in re.compile(_WORD).finditer(text, start, end)
        if word[0] not in _GENERIC
    ]


def _places(text: str, start: int, end: int, disease: Disease, *, denied: bool = False) -> list[_Word]:
    """Find the words of a span that name a disease first: one of its names, or an organ with a state."""
    words = _words(text, start, end)
    free = words if denied else _undenied(text, start, end)
    names = _all_names((*disease.names, *disease.also_right))
    found = []
    for name in names:
        places = _named(_key(name), words, words if "without" in _key(name) else free)
        # The "fifth" of "fifth disease" is not that of "fifth nerve palsy".
        needs_end = places and name not in disease.names and name.split()[-1] in _GENERIC
        found.append([] if needs_end and not re.match(_END_OF_NAME, text[places[-1].end :]) else places)
    if disease.organ and mentions(text[start:end], disease.state):
        organs = {start + at for at in affirmed(text[start:end], disease.organ)}
        found += [[word] for word in words if word.start in organs]
    return min(filter(None, found), key=lambda places: (places[0].start, -len(places)), default=[])


@lru_cache(maxsize=64)
def _undenied(text: str, start: int, end: int) -> list[_Word]:
    return [word for word in _words(text, start, end) if not is_negated(text, word.start, word.end)]


def _named(key: tuple[str, ...], words: Sequence[_Word], free: Sequence[_Word]) -> list[_Word]:
    """Find a name's words, in any order, and joined or apart. They must not belong to different things."""
    places: list[_Word] = []
    wanted = sorted(key, key=lambda word: len(word) == 1)
    for joined in (word for word in free for pair in pairwise(key) if word.text == "".join(pair)):
        wanted = [word for word in wanted if len(word) == 1 or word not in joined.text]
        places.append(joined)
    for word in wanted:
        alike = [[other] for other in free if _alike(other.text, word)]
        alike += [[*pair] for pair in pairwise(free) if pair[0].text + pair[1].text == word]
        if len(word) == 1 and places:
            alike = [one for one in alike if _is_beside(one[0], places, words)]
        if not alike:
            return []
        places += alike[0]
    places.sort(key=lambda word: word.start)
    core = [word for word in places if word.text not in ("perforation", "rupture")]
    if len({word.phrase for word in core}) > 1:
        between = (word for word in words if core[0].start < word.start < core[-1].start)
        if not all(word in places or word.text in ("acute", "chronic") for word in between):
            return []
    return places


def _is_beside(letter: _Word, places: Sequence[_Word], words: Sequence[_Word]) -> bool:
    """Whether a letter or a digit belongs to a name, as in "hemophilia A" and not "a hemophilia"."""
    at = words.index(letter)
    if letter.text == "a":
        return bool(at) and words[at - 1] in places and words[at - 1].phrase == letter.phrase
    return any(word in places for word in words[max(at - 1, 0) : at + 2])


def _telling(text: str, entry: _Entry) -> list[re.Match[str]]:
    words = re.compile(r"[^\W\d_]+").finditer(text, entry.start, entry.end)
    return [word for word in words if not re.fullmatch(_QUALIFIER, word[0])]


def _is_disease(text: str, entry: _Entry) -> bool:
    """Whether an entry names a disease of its own, and not a complication."""
    rest = re.sub(rf"\b(?:{_COMPLICATION})\b(?: use disorder| mellitus)?", "", text[entry.start : entry.end])
    key = frozenset(word for word in _key(rest) if not re.fullmatch(_QUALIFIER, word))
    return bool(re.search(rf"\b(?:{_DISEASE})\b", rest)) or key in _synonyms()


def _names_nothing(text: str, entry: _Entry) -> bool:
    """Whether an entry is denied, or only leads up to the diagnosis."""
    words = _telling(text, entry)
    if all(re.fullmatch(f"{_SYMPTOM}|{_COMPLICATION}", word[0]) for word in words):
        return not words or not re.match(rf"\W*{_OR}", text[entry.end :])
    leads_up = re.search(_COMMITS, text[entry.end :]) and not _is_disease(text, entry)
    return bool(leads_up) or opens_denial(text, *words[0].span())


def _is_denied(text: str, disease: Disease) -> bool:
    span = (text, 0, len(text), disease)
    return bool(_places(*span, denied=True)) and not _places(*span)


def _rivals(
    text: str, entry: _Entry, label: str, guidelines: Guidelines, labels: Iterable[str]
) -> Iterator[list[_Word]]:
    others = map(guidelines.disease, sorted({*guidelines.diseases, *labels} - {label}))
    return filter(None, (_places(text, entry.start, entry.end, other) for other in others))


def _other_than(text: str, entry: _Entry, label: str, guidelines: Guidelines) -> Match:
    """Judge a diagnosis that opens with something else, which may still be a name that is not listed."""
    is_rival = label in guidelines.diseases and any(_rivals(text, entry, label, guidelines, ()))
    disease = guidelines.disease(label)
    is_later = _is_disease(text, entry) and _places(text, 0, len(text), disease, denied=True)
    return "wrong" if is_rival or is_later or _is_denied(text, disease) else "unclear"


def _is_hedged(text: str, entry: _Entry, places: Sequence[_Word]) -> bool:
    before = text[: places[0].start]
    if re.search(_NOT_NOW, before) or re.match(_HEDGED_AFTER, text[places[-1].end :]):
        return True
    sentence = re.split(r"[.;\n]|\bbut\b", before)[-1]
    if re.search(_COMMITS, text[entry.start : entry.end]) and not re.search(_HEDGES, sentence):
        return False
    # In "possibly perforated appendicitis" it is only the perforation that is in doubt.
    sentence = re.sub(r"\bpossibly (?:perforated|complicated|ruptured|gangrenous)", "", sentence)
    return bool(re.search(_HEDGES, sentence) or re.search(_LISTS, before))


def _beside_others(text: str, end: int, later: Sequence[_Entry], disease: Disease) -> Match:
    """Judge a right diagnosis by the entries that follow it, which may make it one guess of several."""
    others, is_ranked = 0, False
    for entry in later:
        words, since = _telling(text, entry), text[end : entry.start - len(entry.joint)]
        if not words or _places(text, entry.start, entry.end, disease):
            continue
        item, is_other = text[entry.start : entry.end], _is_disease(text, entry)
        is_ranked |= bool(re.search(_NUMBERED, entry.joint))
        # In "X and Y excluded", X is too.
        item += re.split(r"[.;,\n]", text[entry.end :])[0] if text[entry.end :].startswith("and") else ""
        if re.search(_DEMOTES, item) or opens_denial(text, *words[0].span()) or re.search(_CAUSE, since):
            break
        if re.search(_OR, entry.joint) or (is_other and re.search("[/|]", entry.joint)):
            if not re.search(rf"{_LINK}|\(\s*\w[^)]*$", since):
                is_detail = all(re.fullmatch(_COMPLICATION, word[0]) for word in words)
                return "unclear" if is_detail else "wrong"
        elif re.search(r"[a-z]", re.sub(r"and|with|possibl[ey]", "", entry.joint)) or (
            not is_ranked and re.search(r"\.|\n\s*\n", entry.joint)
        ):
            break
        if len(words) > 4 or not (is_other or re.search(_COMPLICATION, item)):
            break
        others += is_other
    if others <= is_ranked or re.search(_COMMITS, text[: later[0].start]):
        return "right"
    return "unclear" if others == 1 or is_ranked else "wrong"
