"""One form for what speech, prose and ward shorthand write differently. The lists are model-written."""

import re
from functools import lru_cache

from clingate.text.claims.vocabulary import CONCEPTS, Kind
from clingate.text.negation import plain
from clingate.text.numbers import stated_numbers


def word_set(text: str) -> frozenset[str]:
    """Make a set of the words of a text."""
    return frozenset(text.split())


_UNDER_20 = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_UNDER_20.split())}
_VALUES |= {word: 20 + 10 * at for at, word in enumerate(_TENS.split())}
_SCALES = {"hundred": 100, "thousand": 1000}
_NUMBER_WORD = rf"(?:{'|'.join([*_VALUES, *_SCALES])})\b"
_JOIN = r"(?:(?:(?<=hundred)|(?<=thousand)) and |[ -])"
_SPOKEN = re.compile(rf"\b(?:a (?=hundred|thousand))?{_NUMBER_WORD}(?:{_JOIN}{_NUMBER_WORD})*", re.I)
# Elsewhere a lone "one" is a pronoun, as in "the left one".
_COUNTED = re.compile(
    r"[ -](?:point|\. |and a|to |or t|out of|over|plus|milli|micro|gram|mg"
    r"|unit|tab|pill|pack|puff|time|hour|day|week|month|year)",
    re.I,
)
# "Two fifty milligram tablets" are not 250 mg.
_TABLETS = re.compile(r"[ -](?:milligram|mg) (?:tablet|pill|capsule)s", re.I)

_PART = "|".join(name for concept in CONCEPTS.values() if concept.kind == "part" for name in concept.names)
_FINDING = "|".join(
    name for concept in CONCEPTS.values() if concept.kind == "finding" for name in concept.names
)
_SIDED = rf"(?=\.? (?i:(?:[a-z]+ ){{0,2}}(?:{_PART}|side|sided)s?)\b)"
# Transcripts spell an acronym out, as in "H I V". Two letters, or an unknown word, may be something else.
_ACRONYMS = {
    name.upper()
    for concept in CONCEPTS.values()
    for name in concept.names
    if concept.kind == "diagnosis" and name.isalpha() and 3 <= len(name) <= 5
}
_LETTER_BY_LETTER = re.compile(rf"\b(?:{'|'.join(sorted(map(' '.join, _ACRONYMS), reverse=True))})\b")
_SHORTHAND = {
    r"(?<=\d) (?:point|\.) (\d)(?: (\d)\b)?": r".\1\2",
    r"(?i)\bpoint (\d+)(?= ?(?:mg|milli|micro|mcg))": r"0.\1",
    r"(?i)\b(\d+) and a half\b": r"\1.5",
    r"(?i)\bhalf (?:of )?a (?=milligram|gram|microgram)": "0.5 ",
    r"(?i)\b(gon|wan) na\b": r"\1na",
    r"(?i)\bca ?n't|\bcannot\b": "can not",
    r"(?i)\bwo ?n't": "will not",
    r"(?i) ?n't\b": " not",
    r"(?i)\b(?:mm-hmm|uh-huh)\b": "okay",
    r"(?i)\b(?:u+[hm]+|hm+)\b(?!-)(?: ?,)? ?": "",
    r"(?<=\d) -(?=[a-z])": "-",
    rf"(?<!\d)(?<!\d )(?<![\w/])(?:\(R\)|R|[Rr]t|RT){_SIDED}": "right",
    rf"(?<!\d)(?<!\d )(?<![\w/])(?:\(L\)|L|[Ll]t|LT){_SIDED}": "left",
    **{
        rf"\b{side[0].upper()}{short}\b": f"{side} {full}"
        for side in ("left", "right")
        for short, full in {
            "LE": "lower extremity",
            "UE": "upper extremity",
            "LQ": "lower quadrant",
            "UQ": "upper quadrant",
            "LL": "lower lobe",
            "UL": "upper lobe",
        }.items()
    },
    rf"(?i)(?<![^ ,;:])-(?=(?:{_FINDING}|cp|sob|n/v|ha|loc)s?\b)": "no ",
    r"(?i)\bb/l\b|\bbilat\b": "bilateral",
    r"(?i)\bw/o\b": "without",
    r"(?i)\bw/(?!\w\b) ?": "with ",
    r"(?i)\bc/o\b": "complains of",
    r"(?i)\bh/o\b": "history of",
    r"(?i)\bs/p\b": "after",
    r"(?i)\br/o\b": "rule out",
    r"(?i)\bf/u\b": "follow up",
    r"(?i)\bn/v/d\b": "nausea, vomiting or diarrhea",
    r"(?i)\bn[/&]v\b": "nausea or vomiting",
    r"(?i)\bf/c\b": "fever or chills",
    r"(?i)\bn/t\b": "numbness or tingling",
    r"(?i)(?<=\d)[ -]?(?:y/o|y\.o\.|yo\b)": " year old",
    r"(?i)(?<!\w)(?:-ve\b|\(-\)|neg\b)": "negative ",
    r"(?i)(?<!\w)(?:\+ve\b|\(\+\)|pos\b)": "positive ",
    r"(?<!\w)[Øø∅] ?": "no ",
    r"(?i)\bt([12])dm\b|\bdm([12])\b": r"type \1\2 diabetes",
    # A record may have a dose's amount and its unit as two fields.
    r"(?i)(?<=\d),? (?:\w+ )?units?: (?=(?:mg|mcg|g|ml|units?|iu|meq)\b)": " ",
    r"(?i)\bnkd?a\b": "no known allergies",
    r"(?<=[Dd]enies )SI\b(?! joint| pain)": "suicidal ideation",
    r"(?i)\bafebrile\b": "no fever",
    r"(?i)\bnon-?(tender|smoker)\b": r"not \1",
    r"\b[Pp]t\b": "patient",
    r"(?i)\bp?m?hx\b|\bpmh\b": "history",
    r"(?i)\bdx\b": "diagnosis",
    r"(?i)\bsx\b": "symptoms",
    r"(?i)\btx\b": "treatment",
    r"(?i)\babd\b": "abdominal",
    r"(?i)\babx\b": "antibiotics",
    r"(?i)\bsob\b": "shortness of breath",
    r"\bDOE\b|\bSOBOE\b": "dyspnea on exertion",
    r"\bCP\b": "chest pain",
    r"\bHA\b": "headache",
    r"\bLOC\b": "loss of consciousness",
    r"\bCXR\b": "chest x-ray",
    r"(?i)\bwnl\b": "normal",
    r"(?i)\bp\.?r\.?n\b": "as needed",
    r"\b(?:PO|po|p\.o)\b": "by mouth",
    r"(?i)\bq\.?d\b(?!\.s)|(?<=g )od\b": "once daily",
    r"(?i)\bb\.?i\.?d\b|\bbd\b": "twice daily",
    r"(?i)\bt\.?i\.?d\b|\btds\b": "3 times daily",
    r"(?i)\bq\.?i\.?d\b|\bqds\b": "4 times daily",
    r"(?i)\bqhs\b|\bnocte\b": "at night",
    r"(?i)\bq\.? ?(\d+(?:-\d+)?) ?h(?:rs?|ours?)?\b": r"every \1 hours",
    r"(?i)\bwks?\b": "weeks",
    r"(?i)\byrs?\b": "years",
    r"[µμ]g\b": "mcg",
    r" +([,.?!])(?!\d)": r"\1",
    r"\s+": " ",
}
_REWRITES = [(re.compile(pattern), written) for pattern, written in _SHORTHAND.items()]
_UNITS = {
    name: names.split()[0]
    for names in (
        "mg mgs milligram milligrams",
        "mcg ug microgram micrograms mics",
        "g gm gram grams",
        "ml mls cc milliliter milliliters millilitre millilitres",
        "units unit iu u",
        "meq milliequivalent milliequivalents",
    )
    for name in names.split()
}
_TOKEN = re.compile(r"[^\W\d_][^\W_]*|[.,;:?!()/]")
_STOP_WORDS = word_set(
    """a an the and or but if of to in on at by for from with as into about over than then so that this these
    those it its is are was were be been being am has have had having do does did will would can could may
    might should shall i me my we us our you your he him his she her they them their there here who which what
    when where how why also any some all very just well not no nor none without yes yeah okay ok oh patient
    patients report reports reported state states stated note notes noted deny denies denied endorse endorses
    present presents presented complains history today currently current known significant past s t d m re ve
    ll mr mrs ms year years old negative positive otherwise however approximately include includes including
    such other due per up out get got like know one"""
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|ly|ies|es|s|e|y)$")
_STEM_LETTERS = 7


def spelled_out(text: str) -> str:
    """Write spoken numbers as digits and shorthand as words, and drop the fillers of speech."""
    text = _SPOKEN.sub(_digits, text.replace("\u2019", "'"))
    text = _LETTER_BY_LETTER.sub(lambda letters: letters[0].replace(" ", ""), text)
    for pattern, written in _REWRITES:
        text = pattern.sub(written, text)
    return text.strip()


def _digits(spoken: re.Match[str]) -> str:
    """Read a run of number words, in which "one twenty" is 120 and "two three" is two numbers."""
    words = [word for word in re.split("[ -]", spoken[0].lower()) if word not in ("a", "and")]
    if words == ["one"] and not _COUNTED.match(spoken.string, spoken.end()):
        return spoken[0]
    counts_tablets, numbers = _TABLETS.match(spoken.string, spoken.end()), [0]
    for at, word in enumerate(words):
        last, value = numbers[-1], _VALUES.get(word, 0)
        if word in _SCALES:
            below = last % 1000
            numbers[-1] = last - below + (below or 1) * _SCALES[word]
        elif not at or (last and last % 100 == 0) or (last % 100 >= 20 and last % 10 == 0 and value < 10):
            numbers[-1] += value
        elif 0 < last < 10 <= value and not counts_tablets:
            numbers[-1] = 100 * last + value
        else:
            numbers.append(value)
    return " ".join(map(str, numbers))


def _singular(word: str) -> str:
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") if len(word) > 3 else word


_NAMES = {
    tuple(map(_singular, name.split())): first
    for first, concept in CONCEPTS.items()
    for name in concept.names
}
_LONGEST_NAME = max(map(len, _NAMES))


@lru_cache(maxsize=1 << 14)
def tokens_of(text: str) -> tuple[str, ...]:
    """Split spelled-out text into words, numbers and stops. A known concept is one token, its first name."""
    # Without the space, 20mg/5ml would be read as a code.
    text, words, end = re.sub(r"(?<=\d)(?=(?:mg|mcg|ml|g|u|units?)\b)", " ", plain(text)), list[str](), 0
    for number in stated_numbers(text):
        words += [*_TOKEN.findall(text[end : number.start]), f"{abs(number.value):.12g}"]
        end = number.end
    words += _TOKEN.findall(text[end:])
    singular, tokens, at = tuple(map(_singular, words)), list[str](), 0
    while at < len(words):
        size = next((size for size in range(_LONGEST_NAME, 0, -1) if singular[at : at + size] in _NAMES), 1)
        tokens.append(_NAMES.get(singular[at : at + size]) or _UNITS.get(words[at], words[at]))
        at += size
    return tuple(tokens)


def kind_of(token: str) -> Kind | None:
    """Say what kind of concept a token is, if it is one."""
    return CONCEPTS[token].kind if token in CONCEPTS else None


def is_number(token: str) -> bool:
    """Whether a token is a number."""
    return token[0] in "0123456789"


@lru_cache(maxsize=1 << 16)
def stem(token: str) -> str:
    """Cut a token to what its inflections share."""
    return token if token in CONCEPTS or is_number(token) else _ENDING.sub("", token)[:_STEM_LETTERS]


def content_of(tokens: tuple[str, ...]) -> frozenset[str]:
    """Give the stems of the tokens that carry meaning."""
    return frozenset(stem(token) for token in tokens if token[0].isalnum() and token not in _STOP_WORDS)
