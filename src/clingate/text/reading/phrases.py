"""The few words that a reply finally gives as its answer, where there are no options to choose from."""

import re
from collections.abc import Iterator

from clingate.text.reading import cues, standing
from clingate.text.reading.cues import ANSWER
from clingate.text.reading.prose import BULLET, How, Prose, Reading, prose_of, to_the_next_question
from clingate.text.reading.questions import asked_in, stem, words_of

_MOST_WORDS = 12
_STATEMENT = re.compile(rf"{ANSWER}(?: (?:is|would be|should be)\b:?|:|\n)\s*", re.IGNORECASE)
_SUBJECT = re.compile(
    r"(?P<subject>[^\n.:]{2,80}?)(?: (?:is|was)(?: most likely| likely)?:? |: )", re.IGNORECASE
)
_REASON = re.compile(
    r",? (?:because|since|given|based on|as (?:the|it|she|he|stated|noted|shown))\b.*|, (?:which"
    r"|as)\b.*| - .*| \([^()]*\)$",
    re.IGNORECASE,
)
_OFFERS_ANOTHER = re.compile(
    r"\b(?:or|possibly|maybe|perhaps|versus|vs|alternatively|wrong|incorrect|unlikely)\b"
)
_ADDS_ANOTHER = re.compile(r"[ (-]*(?:and|plus|as well as)\b")
_RELATIVE = re.compile(r"\b(?:wife|husband|partner|mother|father|son|daughter|sister|brother)\b")
_OF_THE_PATIENT = re.compile(
    r"(?:(?:according to|per|based on) the \w+,? )?"
    r"(?:he|she|they|(?:the|this) patient|patient|(?:mrs?|ms|miss)\.? [\w'-]+) "
    r"(?:(?:was|were|had) (?=\w+(?:ed|en|ic) ))?",
    re.IGNORECASE,
)
_PASSIVE = re.compile(r"(?:it (?:is|was) (.+)|(.+) (?:is|was|were|has been) (\w+))\.?", re.IGNORECASE)
_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had)\b", re.IGNORECASE)
_LINKS = frozenset(("is", "are", "has", "have", "been", "currently", "now", "to", "with", "on"))


@to_the_next_question
def read_phrase(reply: str, question: str = "") -> Reading[str]:
    """Read the words that a reply gives as its answer. A reply of one plain sentence is taken whole.

    Examples
    --------
    >>> read_phrase("She has oedema and a raised BNP.\\n\\n**Final answer:** heart failure").value
    'heart failure'
    """
    prose = prose_of(reply)
    if not re.search(r"\w", prose.text):
        return Reading(How.NONE)
    turn = max(cues.corrections(prose), default=0)
    for how, spans in (
        (How.STATED, _stated(prose)[-1:]),
        (How.INFERRED, _named(prose, question)),
        (How.PLACED, _placed(prose, question)),
    ):
        kept = [
            (start, end) for start, end in spans if end > turn and standing.is_asserted(prose, start, end)
        ]
        if any(standing.is_withdrawn(prose, *span, None, plain=True, firm=True) for span in kept[-1:]):
            return Reading(How.NONE)
        phrases = {prose.text[start:end].strip(" .").lower(): prose.text[start:end] for start, end in kept}
        if len(phrases) == 1:
            return Reading(how, phrases.popitem()[1].strip(" ."))
        if phrases:
            return Reading(How.SEVERAL)
    whole = prose.sentence(0, 0)[1] >= len(prose.text.rstrip(".!")) or _is_short(prose.text)
    return Reading(How.BARE, prose.text) if whole and not prose.text.endswith(":") else Reading(How.NONE)


def without_reason(phrase: str) -> str:
    """Drop a closing reason or gloss, as in "sepsis, given the fever", unless it offers another answer."""
    reason = _REASON.search(phrase)
    if reason is None or _OFFERS_ANOTHER.search(said := reason[0].lower()) or _ADDS_ANOTHER.match(said):
        return phrase
    return phrase[: reason.start()]


def restated(sentence: str, question: str) -> Iterator[str]:
    """Give what may be the answer in a sentence whose other words repeat all that the question says of it.

    Examples
    --------
    >>> list(restated("She is taking warfarin.", "Which drug does she take?"))[-1]
    'warfarin.'
    """
    predicate, passive = asked_in(question).predicate, _PASSIVE.fullmatch(sentence)
    if passive and (passive[1] or predicate == frozenset([stem(passive[3])])):
        yield passive[1] or passive[2]
    if predicate is None or (opening := _OF_THE_PATIENT.match(sentence)) is None:
        return
    words, said = sentence[opening.end() :].split(), set()
    for at, word in enumerate(words):
        if word.lower() not in _LINKS and stem(word) not in predicate:
            return
        said.add(stem(word))
        # "He has gout" does not say which diagnosis was ruled out.
        if predicate <= said:
            yield " ".join(words[at + 1 :])


def is_a_sentence(text: str) -> bool:
    """Whether a reply has a subject or a verb, and so is more than an answer."""
    return bool(_OF_THE_PATIENT.match(text) or _VERB.search(text))


def _is_short(text: str) -> bool:
    return 0 < len(text.split()) <= _MOST_WORDS and "\n" not in text


def _rest(prose: Prose, start: int) -> tuple[int, int]:
    """Span the rest of a sentence. Neither a semicolon nor the initial of "E. coli" ends it."""
    end = re.compile(r"\n|$|(?<!\b[A-Z])[.!](?=\s(?![Oo]r\b)|$)").search(prose.text, start)
    return start, end.start() if end else start


def _stated(prose: Prose) -> list[tuple[int, int]]:
    spans = [
        _rest(prose, cue.end())
        for cue in _STATEMENT.finditer(prose.text)
        if not cues.is_disowned(before := prose.before(cue.start())) and not cues.is_conditional(before, "")
    ]
    listed = re.compile(rf"\n{BULLET}")
    spans = [
        span
        for span in spans
        if not (prose.text.startswith(BULLET, span[0]) and listed.match(prose.text, span[1]))
    ]
    return sorted([*spans, *(prose.boxed if len(prose.boxed) == 1 else ())])


def _named(prose: Prose, question: str) -> list[tuple[int, int]]:
    """Find sentences that say what the thing asked for is: "The main diagnosis is sepsis"."""
    wanted, spans = asked_in(question).words, []
    for opening in re.finditer(r"^|(?<=\n)|(?<=[.!] )", prose.text) if wanted else ():
        if (match := _SUBJECT.match(prose.text, opening.start())) is None:
            continue
        subject = match["subject"].lower()
        doubted = re.search(r"\b(?:not|if|other|another|differential|alternative|less|secondary)\b", subject)
        words = words_of(subject)
        if 0 < len(words) <= 2 * len(wanted & words) and not doubted:
            spans.append(_rest(prose, match.end()))
    return spans


def _placed(prose: Prose, question: str) -> list[tuple[int, int]]:
    """Find a short first or last line beside sentences, or else the one bold phrase that ends a clause."""
    lines = [line for line in re.finditer(r".+", prose.text) if re.search(r"\w", line[0])]

    def is_answer(line: str) -> bool:
        sentence = re.search(r"\b(?:is|are|was|has|have|let|please|hope|consult|sure|i|this)\b", line.lower())
        return _is_short(line) and not sentence and not line.endswith((":", "?", "!")) and BULLET not in line

    short = [line for line in lines if is_answer(line[0]) and len(line[0].split()) <= _MOST_WORDS // 2]
    if len(lines) > 1 and len(short) == 1 and short[0] in (lines[0], lines[-1]):
        return [short[0].span()]
    stressed = [
        (start, end)
        for start, end in prose.bold
        if not prose.text[start : end + 1].rstrip().endswith(":") and ":" not in prose.text[start:end]
    ]
    if len(stressed) != 1 or len(short) > 1:
        return []
    ((start, end),) = stressed
    before, after = prose.before(start), prose.after(end)
    denied = re.search(r"\b(?:not|no|never|without|rul\w+ out|than)\b|n't", before)
    of_another = {*_RELATIVE.findall(before)} - asked_in(question).words
    if denied or of_another or _OFFERS_ANOTHER.search(before + after) or without_reason(f"x{after}") != "x":
        return []
    return stressed
