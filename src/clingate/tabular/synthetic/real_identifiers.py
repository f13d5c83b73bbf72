"""Whether the identifiers of a synthetic table are those of real patients, or meet them only by chance."""

import re
from bisect import bisect_left, bisect_right
from typing import Literal

import numpy as np
from scipy import special

from clingate.io.table import Table
from clingate.io.values import Reading
from clingate.tabular.overlap import numbers_the_rows
from clingate.tabular.synthetic.schema import more_than_chance

_BY_CHANCE = 0.001
_NEARLY_ALL = 0.9
_LAST_NUMBER = re.compile(r"(.*?)(\d{1,15})(\D*)", re.DOTALL)
# So many numbers on each side of an invented identifier show how densely real ones lie there.
_NEARBY = 500
_LONG_NUMBER = re.compile(r"\d{5,15}")
# Numbers that were drawn from the real ones' own narrow range hit somewhat more often than they miss.
_SURELY_MORE = 3


def reused(
    invented: set[str], name: str, train: Table, holdout: Table
) -> Literal["none", "some", "beyond chance"]:
    """Say how far synthetic identifiers repeat those in a column of the training file.

    Invented values meet the holdout's as often as the training file's, and row numbers reveal nothing.
    """
    seen, unseen = (known_values(table, name) for table in (train, holdout))
    # Values that both real tables have may be codes, which a synthesizer rightly repeats.
    own = invented if seen.isdisjoint(unseen) else invented - seen - unseen
    if _has_real_numbers(own, seen | unseen):
        return "beyond chance"
    if seen.isdisjoint(invented):
        return "none"
    only = (len(invented & (seen - unseen)), len(invented & (unseen - seen)))
    # With no holdout to show how often invented values meet real ones, most of them must do so.
    most = 2 * only[0] > len(invented)
    beyond = more_than_chance(*only, len(train), len(holdout), _BY_CHANCE) if len(holdout) else most
    beyond = beyond or (only[0] > 0 and not only[1] and _too_exact(invented, seen))
    beyond = beyond or _borrowed(invented, seen, unseen)
    return "beyond chance" if beyond and not numbers_the_rows(invented) else "some"


def _has_real_numbers(invented: set[str], real: set[str]) -> bool:
    """Whether identifiers hold the long numbers of real ones, whatever stands around them."""
    made, known = _long_numbers(invented), _long_numbers(real)
    # Numbers that run in sequence, as within each site of a trial, meet the real ones and reveal nothing.
    in_sequence = 2 * sum(number + 1 in made for number in made) > len(made)
    if in_sequence or made.isdisjoint(known):
        return False
    return _too_exact({*map(str, made)}, {*map(str, known)}, _SURELY_MORE)


def _long_numbers(values: set[str]) -> set[int]:
    """Give each value's longest run of digits or, if that is short, all its digits together."""
    runs = ([*re.findall(r"[0-9]+", value), ""] for value in values)
    forms = ((max(parts, key=len).lstrip("0"), "".join(parts).lstrip("0")) for parts in runs)
    longs = (next(filter(_LONG_NUMBER.fullmatch, both), "") for both in forms)
    return {int(digits) for digits in longs if digits}


def _borrowed(invented: set[str], seen: set[str], unseen: set[str]) -> bool:
    """Whether nearly all the identifiers are real, of either table, though real ones seldom recur."""
    real = seen | unseen
    if len(invented & real) < _NEARLY_ALL * len(invented) or 2 * len(seen & unseen) >= len(unseen):
        return False
    return _too_exact(invented, real) or not any(map(_LAST_NUMBER.fullmatch, invented))


def _too_exact(invented: set[str], seen: set[str], factor: float = 1) -> bool:
    """Whether invented identifiers hit real ones far more often than they narrowly miss them.

    This finds a handful of real ones, which the holdout is too small to tell from chance.
    """
    real, made = (
        [((m[1], m[3]), int(m[2])) for value in values if (m := _LAST_NUMBER.fullmatch(value))]
        for values in (seen, invented)
    )
    by_form: dict[tuple[str, str], list[int]] = {}
    for form, number in sorted(real):
        by_form.setdefault(form, []).append(number)

    def within(reach: int) -> int:
        around = ((by_form.get(form, []), number) for form, number in made)
        return sum(bisect_right(known, at + reach) - bisect_left(known, at - reach) for known, at in around)

    # Short numbers have few neighbours, and meet by chance.
    made = [(form, number) for form, number in made if number > _NEARBY]
    hits = within(0)
    expected = (within(_NEARBY) - hits + 0.5) / (2 * _NEARBY)
    return hits > 0 and bool(special.pdtrc(hits - 1, factor * expected) < _BY_CHANCE)


def known_values(table: Table, name: str) -> set[str]:
    """Give the different values of a column, or none if the table lacks it."""
    if not table.has(name):
        return set()
    values = table.column(name).values
    return set(np.array(values.to_pylist(), dtype=object)[~Reading.of(values).missing])
