"""The one reader of a reply's final answer: an option or a label, a number, a date, or a few words.

It is a set of pure functions. The rules are model-written, and for English. A reply that they cannot settle
has no value, and is never guessed at.
"""

from clingate.text.reading.options import read_option
from clingate.text.reading.phrases import read_phrase
from clingate.text.reading.prose import How, Reading
from clingate.text.reading.values import read_date, read_gestation, read_number
from clingate.text.reading.written import answer_score, marked

__all__ = [
    "How",
    "Reading",
    "answer_score",
    "marked",
    "read_date",
    "read_gestation",
    "read_number",
    "read_option",
    "read_phrase",
]
