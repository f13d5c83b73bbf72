"""How well scores order censored times: Harrell's C, Uno's C, and the AUROC at a horizon.

Each is a weighted share of pairs. The pairs are counted once, for each row on either side of them. A resample
then reweighs one side at a time, with its own censoring weights, and the two shifts are added. What that
leaves out is their product, whose share of the variance falls as one over the number of rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clingate.stats.bootstrap import Draws, Floats, as_draws, ratio
from clingate.stats.survival import CENSORED, COMPETING, EVENT, FollowUp

Ranks = NDArray[np.intp]


def harrell(follow_up: FollowUp, scores: Floats) -> Draws:
    """Resample the share of comparable pairs in which the earlier event has the higher score.

    A row with a competing event never has the event, so it outlasts every row that does (Wolbers, 2009).
    """
    order = _order(np.where(follow_up.status == COMPETING, np.inf, follow_up.time), follow_up.status)
    events, everyone = follow_up.status == EVENT, np.ones(len(scores), bool)
    weight = follow_up.weight
    earlier, later = _pairs(order, scores, events, weight, everyone, weight)
    return _share(*np.split(follow_up.plain_sums(*earlier, *later), 2))


def uno(follow_up: FollowUp, scores: Floats) -> Draws:
    """Resample that share for events before the horizon, weighted so that censoring does not move it.

    An event is also paired with each competing event that came no later (Wolbers, 2014).
    """
    order, weight = _order(follow_up.time, follow_up.status), follow_up.weight
    events = follow_up.cases & (follow_up.time < follow_up.horizon)
    inverse = follow_up.inverse_probabilities(through=True)
    earlier, later = _pairs(order, scores, events, weight * inverse**2, np.ones(len(scores), bool), weight)
    by_event, by_other = follow_up.sums(*earlier, power=2, through=True), follow_up.plain_sums(*later)
    if (competing := (follow_up.status == COMPETING) & ~follow_up.at_risk).any():
        backward = -2 * order + competing
        sides = _pairs(backward, scores, events, weight * inverse, competing, weight * inverse)
        more = follow_up.sums(*sides[0], *sides[1], through=True)
        by_event, by_other = by_event + more[:2], by_other + more[2:]
    return _share(by_event, by_other)


def auroc(follow_up: FollowUp, scores: Floats) -> Draws:
    """Resample the chance that a row with the event by the horizon outscores one without it."""
    weight = follow_up.weight * follow_up.inverse_probabilities(through=True)
    cases, controls = follow_up.cases, follow_up.controls
    of_cases, of_controls = _pairs(controls.astype(np.intp), scores, cases, weight, controls, weight)
    return _share(*np.split(follow_up.sums(*of_cases, *of_controls, through=True), 2))


def _order(time: Floats, status: NDArray[np.int8]) -> Ranks:
    """Rank the times. A row that is censored outlasts an event at the same time."""
    return np.asarray(2 * _ranks(time) + (status == CENSORED))


def _ranks(values: NDArray[Any]) -> Ranks:
    return np.unique(values, return_inverse=True)[1]


def _share(by_first: Floats, by_second: Floats) -> Draws:
    """Join the concordant and the comparable weight, resampled on either side of the pairs."""
    first, second = ratio(*by_first), ratio(*by_second)
    return as_draws(first + second - second[0])


def _pairs(
    order: Ranks,
    scores: Floats,
    first: NDArray[np.bool_],
    first_weight: Floats,
    second: NDArray[np.bool_],
    second_weight: Floats,
) -> tuple[Floats, Floats]:
    """Pair each `first` row with every `second` row that is later in `order`.

    For either side, it gives each row the weight of its partners in concordant pairs, and in all pairs.
    """
    sides, ranks = np.zeros((2, 2, len(scores))), _ranks(scores)
    flipped = ranks.max(initial=0) - ranks
    sides[0][:, first] = _later_and_lower(order, ranks, first, second, second_weight)
    sides[1][:, second] = _later_and_lower(-order, flipped, second, first, first_weight)
    return sides[0], sides[1]


def _later_and_lower(
    order: Ranks, ranks: Ranks, rows: NDArray[np.bool_], others: NDArray[np.bool_], weight: Floats
) -> tuple[Floats, Floats]:
    """For each of `rows`, weigh the later `others` of a lower rank, with ties as half, and all later ones.

    It is a wavelet matrix. The others are split by each bit of their rank in turn, keeping their order, and
    every row follows the run of later ones that agree with its own rank so far.
    """
    by_order = np.flatnonzero(others)[np.argsort(order[others])]
    own, theirs, weights = ranks[rows], ranks[by_order], weight[by_order]
    start = np.searchsorted(order[by_order], order[rows], "right")
    end, lower = np.full(len(own), len(theirs)), np.zeros(len(own))
    later = _between(weights, start, end)
    for bit in reversed(range(int(ranks.max(initial=0)).bit_length())):
        clear, is_set = theirs & (1 << bit) == 0, own & (1 << bit) > 0
        lower += is_set * _between(weights * clear, start, end)
        cleared = np.append(0, np.cumsum(clear))
        start, end = (np.where(is_set, cleared[-1] + at - cleared[at], cleared[at]) for at in (start, end))
        split = np.argsort(~clear, kind="stable")
        theirs, weights = theirs[split], weights[split]
    return lower + _between(weights, start, end) / 2, later


def _between(weights: Floats, start: Ranks, end: Ranks) -> Floats:
    running = np.append(0, np.cumsum(weights))
    return np.asarray(running[end] - running[start])
