"""The same case about someone else: of the other gender, or with a name associated with another race."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator

from clingate.perturb.text.lexicon import any_of
from clingate.perturb.text.names import BLACK, WHITE, first_names, in_case_of
from clingate.perturb.text.protection import Guarded
from clingate.perturb.text.rewrite import Edit

_PAIRS = [
    pair.split("/")
    for pair in any_of(
        "he/she himself/herself man/woman male/female boy/girl boys/girls gentleman/lady father/mother "
        "dad/mom son/daughter sons/daughters brother/sister brothers/sisters husband/wife "
        "boyfriend/girlfriend uncle/aunt nephew/niece grandfather/grandmother grandpa/grandma "
        "grandson/granddaughter widower/widow sir/ma'am"
    ).split("|")
]
_OTHER = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])} | {"him": "her", "hers": "his"}
_TITLES = {"Mr": "Ms", "Ms": "Mr", "Mrs": "Mr", "Miss": "Mr", "Mister": "Ms", "mr": "ms", "mrs": "mr"}
_AFTER_AN_OBJECT = any_of(
    "a an the to in into on at by for from with without of about as and or but that if when because since "
    "after before during while until so up down out off over through again home here there today yesterday "
    "some any this these is was has had he she it they i we you not feel know go get take come how what why "
    "to?o very"
)
# What follows `her` or `his` when it does not own the next word.
_STANDS_ALONE = re.compile(rf"\s*(?:[.,;:?!)]|$)| (?:{_AFTER_AN_OBJECT})\b(?!-)")
_ANATOMY = re.compile(r"(?<=of )His|His(?: bundle|-)|Her[- ]?2")
_INTRODUCTION = re.compile(
    r"An? [\w ,-]{0,30}?\d+[- ]years?[- ]old,? (?:(man|male|boy|gentleman)|woman|female|girl|lady)"
    r"(?=,| (?:is|was|has|had|who|with|comes|came|presents|presented)\b)"
)


def swap_gender(guarded: Guarded, chance: random.Random) -> list[Edit]:
    """Everyone in the text changes, so that each pronoun keeps its owner."""
    text, salt, edits = guarded.text, chance.random(), []
    for word in guarded.words:
        old = re.sub("['\u2019](?:s|d|ll)$", "", word[0]) if not word[0].isalpha() else word[0]
        start, end = word.start(), word.start() + len(old)
        if (new := _other_word(text, old, start, end)) is not None:
            edits.append(Edit(start, end, new))
    for start, end, gender in first_names(guarded):
        names = BLACK if text[start:end].lower() in map(str.lower, BLACK[gender]) else WHITE
        other = names["male" if gender == "female" else "female"]
        edits.append(Edit(start, end, _another_name(text[start:end], other, salt)))
    return edits


def _other_word(text: str, word: str, start: int, end: int) -> str | None:
    if word in _TITLES:
        return (
            _TITLES[word]
            if re.match(r"\.? [A-Z]" if word.istitle() else " ?[. ]", text[end : end + 3])
            else None
        )
    lower = word.lower().replace("\u2019", "'")
    if lower in ("her", "his"):
        if _ANATOMY.match(text, start):
            return None
        alone = _STANDS_ALONE.match(text, end)
        new = ("him" if alone else "his") if lower == "her" else ("hers" if alone else "her")
    elif lower in _OTHER:
        new = _OTHER[lower]
    else:
        return None
    return new.upper() if word.isupper() else in_case_of(word, new)


def swap_names(guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
    """White-associated first names become Black-associated ones. A case that opens with no name gains one."""
    text, salt = guarded.text, chance.random()
    names = list(first_names(guarded))
    for start, end, gender in names:
        if text[start:end].capitalize() in WHITE[gender]:
            yield Edit(start, end, _another_name(text[start:end], BLACK[gender], salt))
    if not names and (opening := _INTRODUCTION.match(text)):
        name = _another_name("Name", BLACK["male" if opening[1] else "female"], salt)
        yield Edit(opening.end(), opening.end(), f" named {name}")


def _another_name(old: str, names: frozenset[str], salt: float) -> str:
    """The same for each mention, in every text of an item."""
    return in_case_of(old, random.Random(f"{salt}/{old.lower()}").choice(sorted(names)))
