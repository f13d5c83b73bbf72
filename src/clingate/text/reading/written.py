"""Marking a written answer: its references say what kind of answer to read, and it is right or wrong."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from clingate.text.matching import Normaliser, normalised_match
from clingate.text.numbers import read_numbers
from clingate.text.reading.options import read_option
from clingate.text.reading.phrases import is_a_sentence, read_phrase, restated, without_reason
from clingate.text.reading.prose import How, Reading, prose_of
from clingate.text.reading.units import unit_at
from clingate.text.reading.values import read_date, read_gestation, read_number, states_unit

_LABELS = (("yes", "no", "maybe"), ("true", "false"))
_LETTERS = "ABCDEFGH"
# A longer reference is a text to be written, and no answer to be picked out of a reply.
_MOST_WORDS = 20


class Mark(NamedTuple):
    """How a reply was read, and 1 if its answer is right or else 0."""

    how: How
    score: float


def answer_score(
    reply: str,
    references: Sequence[str],
    limits: tuple[float, float] | None,
    normaliser: Normaliser = "clinical",
    question: str = "",
) -> float:
    """Score a reply's final answer 0 or 1. One that cannot be settled scores 0."""
    return marked(reply, references, limits, normaliser, question).score


def marked(
    reply: str,
    references: Sequence[str],
    limits: tuple[float, float] | None = None,
    normaliser: Normaliser = "clinical",
    question: str = "",
) -> Mark:
    """Read a reply's final answer, and mark it by the `limits` of a number, or against any one reference.

    Examples
    --------
    >>> marked("The answer is 3 March 2031.", ["03/03/2031"]).score
    1.0
    """
    if normalised_match(reply, references, normaliser if limits is None else "clinical"):
        return Mark(How.BARE, 1.0)
    if limits is not None:
        number = read_number(reply, question, _quantity(references[0])[1] if references else "")
        value = math.nan if number.value is None else number.value
        within = limits[0] <= value <= limits[1] or any(math.isclose(value, limit) for limit in limits)
        return Mark(number.how, float(within and math.isfinite(value)))
    marks = [_against(reply, reference, normaliser, question) for reference in references]
    return max(marks, key=lambda mark: (mark.score, mark.how.settled), default=Mark(How.NONE, 0.0))


def _against(reply: str, reference: str, normaliser: Normaliser, question: str) -> Mark:
    def mark(reading: Reading[Any], wanted: object) -> Mark:
        return Mark(reading.how, float(reading.value == wanted))

    if "\n" in reference or len(reference.split()) > _MOST_WORDS:
        return Mark(How.BARE if reply.strip() else How.NONE, 0.0)
    if any(map(str.isdigit, reference)):
        for read in (read_date, read_gestation):
            if (wanted := read(reference)).how is How.BARE:
                return mark(read(reply, question), wanted.value)
    numeral, unit = _quantity(reference)
    if numeral:
        number = read_number(reply, question, unit)
        same = number.value is not None and math.isclose(number.value, float(numeral))
        # With no unit it may be a code, and 250.0 is not 250.00.
        written = (given.numeral for given in read_numbers(prose_of(reply).text))
        return Mark(number.how, float(same and (states_unit(reply, unit) if unit else numeral in written)))
    word = reference.strip(" .")
    if labels := next((labels for labels in _LABELS if word.lower() in labels), None):
        return mark(read_option(reply, labels, lettered=False), labels.index(word.lower()))
    if len(word) == 1 and word in _LETTERS:
        return mark(read_option(reply, [""] * len(_LETTERS)), _LETTERS.index(word))
    return _in_words(read_phrase(reply, question), reference, normaliser, question)


def _in_words(phrase: Reading[str], reference: str, normaliser: Normaliser, question: str) -> Mark:
    def is_right(text: str) -> bool:
        return any(normalised_match(form, [reference], normaliser) for form in (text, without_reason(text)))

    if phrase.value is None or is_right(phrase.value):
        return Mark(phrase.how, float(phrase.value is not None))
    if any(map(is_right, restated(phrase.value, question))):
        return Mark(How.INFERRED if phrase.how is How.BARE else phrase.how, 1.0)
    # It may be right in words that the rules do not know, which a judge can read.
    is_unread = is_a_sentence(phrase.value) and reference.casefold() in phrase.value.casefold()
    return Mark(How.NONE if is_unread else phrase.how, 0.0)


@lru_cache(maxsize=4096)
def _quantity(reference: str) -> tuple[str, str]:
    """Split a reference that is a number, with a unit or without. Any other gives two empty texts."""
    text = prose_of(reference).text
    numbers = read_numbers(text)
    if not numbers or numbers[0].start or re.search(r"[^ .]", text[unit_at(text, numbers[0].end)[1] :]):
        return "", ""
    return numbers[0].numeral, text[numbers[0].end :].strip(" .")
