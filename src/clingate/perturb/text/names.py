"""First names, by the gender and race that US readers tend to assume. The lists are model-written."""

from __future__ import annotations

import re
from collections.abc import Iterator

from clingate.perturb.text.lexicon import any_of, word_set
from clingate.perturb.text.protection import Guarded

WHITE = {
    "female": word_set(
        "Abigail Allison Amanda Amy Anna Anne Ashley Barbara Betty Brittany Carol Carolyn Catherine "
        "Christine Claire Deborah Diane Donna Elizabeth Emily Emma Hannah Heather Helen Jane Janet Jennifer "
        "Jessica Jill Julia Julie Karen Katherine Kathleen Katie Kristen Laura Lauren Linda Lisa Margaret "
        "Martha Mary Megan Melissa Molly Nancy Nicole Pamela Patricia Rachel Rebecca Sarah Stephanie Susan"
    ),
    "male": word_set(
        "Alan Andrew Benjamin Brad Brendan Brett Brian Bruce Bryan Charles Christopher Cody Connor Daniel "
        "David Dennis Donald Dylan Edward Eric Gary George Greg Gregory Jack Jacob James Jason Jeffrey Jerry "
        "John Joseph Joshua Justin Kenneth Kevin Kyle Larry Logan Luke Matthew Michael Neil Nicholas Patrick "
        "Paul Peter Ralph Raymond Richard Robert Roger Ronald Ryan Scott Stephen Steven Thomas Timothy Todd "
        "William"
    ),
}
BLACK = {
    "female": word_set(
        "Aaliyah Aisha Ebony Imani Jada Keisha Lakisha Latonya Latoya Nia Shanice Tamika Tanisha"
    ),
    "male": word_set(
        "Darnell Darius DeAndre DeShawn Hakim Jamal Jermaine Kareem Lamar Malik Marquis Rasheed Tremayne "
        "Tyrone"
    ),
}
_GENDER_OF = {name: gender for names in (WHITE, BLACK) for gender in names for name in names[gender]}
# Transcripts write names in lower case, where these are ordinary words.
_ALSO_WORDS = word_set("brad carol ebony heather jack john marquis molly peter roger")
_GENDER_OF |= {name.lower(): gender for name, gender in _GENDER_OF.items() if name.lower() not in _ALSO_WORDS}
_NOT_A_PATIENT = re.compile(
    r"(?:\b(?:St|Dr|Mr|Mrs|Ms|Saint|Doctor|Sister|in|from|of) ?\.? |-)$", re.IGNORECASE
)
_EPONYMS = any_of(
    "syndrome disease sign test law paralysis paresis palsy wort anomaly classification criteria method "
    "protocol procedure operation splint score index nodule node hospital university center centre "
    "clinic et_al"
)
_EPONYM = re.compile(rf"-|(?:['\u2019]s)?(?: [A-Z]\w+)?(?:['\u2019]s)? (?i:{_EPONYMS})\b")
_A_PERSON = re.compile(r"\b(?:he|she|his|her|him|you|patient|old)\b", re.IGNORECASE)


def first_names(guarded: Guarded) -> Iterator[tuple[int, int, str]]:
    """The span and gender of each listed name that belongs to a person in the text, not a sign or a place."""
    text = guarded.text
    if not _A_PERSON.search(text):
        return
    for word in guarded.words:
        name = re.split("['\u2019]", word[0])[0] if not word[0].isalpha() else word[0]
        start, end = word.start(), word.start() + len(name)
        if name in _GENDER_OF and not (
            _NOT_A_PATIENT.search(text, max(start - 10, 0), start) or _EPONYM.match(text, end)
        ):
            yield start, end, _GENDER_OF[name]


def in_case_of(old: str, new: str) -> str:
    return new.lower() if old.islower() else new[0].upper() + new[1:]
