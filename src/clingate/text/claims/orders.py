"""Whether a text starts a drug, stops it, or names it as an allergy. The rules are model-written."""

from collections.abc import Iterator
from itertools import dropwhile

from clingate.text.claims.evidence import Source
from clingate.text.claims.stance import DENIALS, Tokens, stance_at
from clingate.text.claims.wording import kind_of, word_set

_STOPS = word_set("stop stopping discontinue discontinuing hold holding cease")
_GOES_ON = word_set("continue continuing start starting begin restart resume keep")
_TAKES = _GOES_ON | word_set("take taking prescribe")
_BETWEEN = word_set("the your his her their that on with taking using : all")
# Speech has many ways to end a drug, or to go on with one. Any of them nearby leaves the source unclear.
_MAY_STOP = word_set(
    """stopped discontinued held off switch switching switched instead change changing changed quit avoid wean
    taper replace skip pause rid away until finish finished done enough out drop place cut through"""
)
_MAY_GO_ON = _GOES_ON | word_set("continued started restarted resumed back again until then stay after if")
_UNSURE = DENIALS | word_set("if unless until when once after before may can could should whether to ? then")
_REACTS = word_set(
    "allergy reaction rash hives anaphylaxis intolerant intolerance tolerate nausea itching sick"
)
_REACH = 25


def reverses_order(tokens: Tokens, drug: str, source: Source) -> bool:
    """Whether a claim stops a drug that the source goes on with, or goes on with one that it stops."""
    if drug not in source.places or _UNSURE.intersection(tokens):
        return False
    ours, last = _verb(tokens, tokens.index(drug)), source.places[drug][-1]
    if ours in _STOPS:
        taken = any(_verb(source.tokens, at) in _TAKES for at in source.places[drug])
        return taken and not _may_be_stopped(drug, source)
    if ours in _GOES_ON and _verb(source.tokens, last) in _STOPS:
        return (DENIALS | _MAY_GO_ON).isdisjoint(_sentence(source.tokens, last))
    return False


def swaps_allergy(tokens: Tokens, drug: str, source: Source) -> bool:
    """Whether a claim has an allergy to a drug that the source only gives, or gives one that is only that."""
    if drug not in source.places or _UNSURE.difference({"to"}).intersection(tokens):
        return False
    if _is_allergen(tokens, at := tokens.index(drug)):
        places = (p for p in source.places[drug] if DENIALS.isdisjoint(_sentence(source.tokens, p)))
        taken = any(_verb(source.tokens, place) in _TAKES for place in places)
        return taken and all(map(_REACTS.isdisjoint, _windows(source, drug)))
    return _verb(tokens, at) in _GOES_ON and all(_is_allergen(source.tokens, p) for p in source.places[drug])


def _may_be_stopped(drug: str, source: Source) -> bool:
    tokens, places = source.tokens, source.places[drug]
    # "Stop the water pill" may be of this drug, however far from its name.
    unnamed = any(
        kind_of(next(dropwhile(_BETWEEN.__contains__, tokens[at + 1 : at + 5]), ".")) != "drug"
        for word in _STOPS
        for at in source.places.get(word, ())
    )
    beside = any((_STOPS | DENIALS).intersection(_sentence(tokens, at)) for at in places)
    return unnamed or beside or any(map(_MAY_STOP.intersection, _windows(source, drug)))


def _verb(tokens: Tokens, at: int) -> str:
    """Give the word that governs a drug, as "stop" does in "stop taking your aspirin"."""
    return next(dropwhile(_BETWEEN.__contains__, tokens[max(0, at - 4) : at][::-1]), "")


def _is_allergen(tokens: Tokens, at: int) -> bool:
    before = tuple(tokens[max(0, at - 2) : at])
    return before in (("allergy", "to"), ("allergy", ":")) and stance_at(tokens, at - 2) == "affirmed"


def _windows(source: Source, drug: str) -> Iterator[Tokens]:
    return (source.tokens[max(0, at - _REACH) : at + _REACH] for at in source.places[drug])


def _sentence(tokens: Tokens, at: int) -> Tokens:
    start, end = max(0, at - _REACH), min(len(tokens), at + _REACH)
    stops = [place for place in range(start, end) if tokens[place] == "."]
    start = max((stop for stop in stops if stop < at), default=start)
    return tokens[start : min((stop for stop in stops if stop > at), default=end)]
