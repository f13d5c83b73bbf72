"""Whether a sentence, or the answer to a question, affirms or denies something. The rules are model-written.

Unlike `text.negation`, this reads speech without punctuation, and says when it cannot tell.
"""

from collections.abc import Sequence
from itertools import dropwhile, pairwise, takewhile
from typing import Literal

from clingate.text.claims.wording import kind_of, word_set

Stance = Literal["affirmed", "denied", "unclear"]
Tokens = Sequence[str]

DENIALS = word_set("no not never without deny denies denied denying negative negatives nor neither nil none")
_ENDS = word_set(". ; ? ! but however although though except whereas")
_SUBJECTS = word_set("i you he she we it there they who which")
_AFFIRMS = word_set("reports endorses endorse positive complains admits presents states notes")
# What is only possible, past, feared or someone else's is neither affirmed nor denied.
_CONDITIONS = word_set(
    """if unless whether sure unsure case should mother father sister brother family wife husband son daughter
    grandmother grandfather parents initially previously"""
)
# These reach only as far as the next subject.
_HEDGES = _CONDITIONS | word_set(
    """would could may might can will risk watch monitor prevent avoid possible possibly concern concerned
    concerning worried worry rule evaluate assess check look looking return call develop develops screen
    screening test used former quit stop stopped suspect suspected versus vs differential help helps reduce
    discussed ask asked effects cause causes unlikely less aware suspicion doubt exclude"""
)
# A denial reaches over these to what it denies.
_TRANSPARENT = word_set(
    """, / : or and nor any a an the of for to have has had having been feel feeling felt noticed notice see
    seen hear appreciate experience experienced experiencing evidence sign signs history known recent other
    real really significant obvious acute associated symptoms like get getting report reports endorse show
    shows reveal current currently drug medication"""
)
_OVER = word_set("resolved resolves gone away better improved free stopped subsided unlikely ruled excluded")
_ABSENT = word_set("absent denied negative none no not nil")
_LINKS = word_set(": is are was were has have been")
_JOINS = word_set(", / and or")
_ASKS = word_set("any anything")
_AUXILIARIES = word_set("do does did have has are is was were")
_YES = word_set("yes yeah yep yup definitely absolutely slightly sometimes")
_NO = word_set("no nope none never not nothing nah")
_FILLERS = word_set(", . oh well okay so i have do am m did ve")
_QUALIFIES = word_set(
    "but just only except little sometimes maybe although though occasionally yes yeah some"
)
_REACH = 14


def stance_at(tokens: Tokens, at: int) -> Stance:
    """Say how a statement stands to its token at this place."""
    before = _clause(tokens[:at][::-1])
    after = _clause(tokens[at + 1 : at + 6])
    own = next((place for place, token in enumerate(before) if token in _SUBJECTS), _REACH)
    if (
        _CONDITIONS.intersection(before[:_REACH])
        or _HEDGES.intersection(before[: own + 2])
        or _OVER.intersection(after)
    ):
        return "unclear"
    verdict = next((place for place, token in enumerate(after) if token not in _LINKS), None)
    if verdict is not None and after[verdict] in _ABSENT:
        # In "fever no cough" and "fever is not high" it is something else that is denied.
        closes = set(after[verdict + 1 : verdict + 2]) <= {",", "present", "seen", "noted", "reported"}
        if closes or verdict:
            return "denied" if closes else "unclear"
    # In "fever / chills / cough denied" the verdict follows a list.
    listed = list(takewhile(lambda token: token in _JOINS or kind_of(token) == "finding", tokens[at + 1 :]))
    closing = [token for token in _clause(tokens[at + 1 + len(listed) :]) if token not in _LINKS]
    if listed and listed[-1] not in _JOINS and closing in (["denied"], ["absent"], ["negative"]):
        return "unclear" if "," in listed or DENIALS.intersection(before) else "denied"
    cue = next((place for place, token in enumerate(before) if token in DENIALS), None)
    if cue is None:
        return "unclear" if _ABSENT.intersection(after[:4]) - {"no"} else "affirmed"
    between = before[:cue]
    opaque = [token for token in between if token not in _TRANSPARENT and not kind_of(token)]
    if _SUBJECTS.intersection(opaque) or _AFFIRMS.intersection(opaque):
        return "affirmed" if cue > 4 or "," in between else "unclear"
    if "," in between and not before[cue].startswith(("den", "neg")):
        # "No fever, cough for a week" may be a list or two statements.
        in_list = {"or", "nor"}.intersection([*between, *_clause(tokens[at + 1 :])])
        return "denied" if in_list and not opaque and between[-1] != "," else "unclear"
    return "unclear" if opaque else "denied"


def is_asked(tokens: Tokens, at: int) -> bool:
    """Whether the token at this place is part of a question, with or without a question mark."""
    before = tokens[max(0, at - _REACH) : at]
    if "?" in tokens[at:]:
        return True
    inverted = any(
        (first in _AUXILIARIES and second in ("you", "it", "there", "that", "he", "she"))
        or (first in ("how", "what") and second in ("about", "s", "is", "are"))
        for first, second in pairwise(before)
    )
    return inverted or (bool(_ASKS.intersection(before)) and stance_at(tokens, at) != "denied")


def answered(question: Tokens, answer: Tokens) -> Stance:
    """Say how an answer stands to what a question names. A yes to several things affirms none of them."""
    opening = next((token for token in answer if token not in _FILLERS), "")
    if _CONDITIONS.intersection(question):
        return "unclear"
    if opening in _NO and not (_QUALIFIES | {"know", "sure"}).intersection(answer[:_REACH]):
        return "denied"
    named = sum(kind_of(token) in ("finding", "diagnosis") for token in question)
    is_plain = named == 1 and not (DENIALS | {"or"}).intersection(question)
    return "affirmed" if opening in _YES and is_plain and not _NO.intersection(answer[:6]) else "unclear"


def names_a_drug(answer: Tokens) -> bool:
    """Whether an answer is first of all a drug's name, as "Yes, penicillin." is."""
    words = [*dropwhile((_FILLERS | _YES | {"just", "only", "to"}).__contains__, answer), "."]
    return kind_of(words[0]) == "drug" and words[1] in (".", ",", "and", "gives", "makes")


def _clause(tokens: Tokens) -> Tokens:
    return tokens[: next((place for place, token in enumerate(tokens) if token in _ENDS), len(tokens))]
