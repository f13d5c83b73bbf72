"""Comparing systems: who beats whom, the leaderboards, and the frontier of privacy and utility."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import mean

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import DIMENSIONS, Better, Dimension
from clingate.engine.comparing.entries import (
    EXACT,
    NO_RESULT,
    SHOWS_NOTHING,
    CellKey,
    Contest,
    Entry,
    Pairing,
    StoredRuns,
    better_of,
    cohorts,
    contests,
    has_no_guarantee,
    is_column,
    key_of,
    not_compared,
    obstacle,
)
from clingate.engine.registry import load_registry
from clingate.measure.metric import Metric
from clingate.privacy.metrics import EPSILON_SPENT
from clingate.report.comparison.records import (
    Board,
    Column,
    Comparison,
    Correlation,
    Difference,
    Frontier,
    Place,
    Point,
    Ranking,
    Result,
)

# Who beats whom on each metric.

# Two trainings to one budget stop a little short of it, and not at the same point.
_SAME_WITHIN = 0.01
_POINTS: dict[Result, float] = {"win": 1, "tie": 0.5, "loss": 0}


@dataclass(frozen=True, repr=False, eq=False)
class Referee:
    pairing: Pairing
    metrics: Mapping[str, Metric]

    def columns(self, contest: Contest) -> Iterator[Column]:
        listed: dict[CellKey, tuple[Cell, Better]] = {}
        for entry in contest.entries.values():
            for key, cell in entry.cells.items():
                if is_column(entry, cell, self.metrics) and not cell.unavailable:
                    listed.setdefault(key, (cell, better_of(entry, cell, self.metrics)))
        return (self._column(contest, key, *found) for key, found in listed.items())

    def obstacle(self, entry: Entry, key: CellKey, better: Better) -> str | None:
        cell = entry.cells.get(key)
        if has_no_guarantee(entry, key) and (cell is None or cell.unavailable):
            return None
        if (found := obstacle(entry, cell, better)) or cell is None:
            return found
        # A model that guesses is perfectly robust and fair.
        is_unchecked = cell.verdict in ("fail", "reported") and cell.dimension not in (
            "accuracy",
            "calibration",
        )
        return SHOWS_NOTHING if is_unchecked and self.pairing.is_vacuous(entry, key) else None

    def difference(self, sides: Mapping[str, Entry], key: CellKey, better: Better) -> Difference:
        """A side wins only if the whole interval of the difference favours it."""
        names, (first, second) = list(sides), sides.values()
        if key[0] in EXACT:
            one, other = (
                math.inf if has_no_guarantee(entry, key) else entry.cells[key].value or 0
                for entry in (first, second)
            )
            method = (
                "counted, not sampled" if math.isfinite(one - other) else "no guarantee counts as infinite"
            )
            estimate, unpaired = Estimate(value=one - other, method=method), ""
            low = high = 0 if math.isclose(one, other, rel_tol=_SAME_WITHIN) else one - other
        else:
            estimate, unpaired = self.pairing.difference(first, second, key)
            low, high = estimate.low or 0, estimate.high or 0
        result: Result = "tie" if low <= 0 <= high else "win" if (low > 0) == (better == "higher") else "loss"
        if estimate.withheld:
            estimate = Estimate(method=estimate.method, withheld=True)
        return Difference(names[0], names[1], estimate, result, unpaired)

    def _column(self, contest: Contest, key: CellKey, like: Cell, better: Better) -> Column:
        entries = contest.entries
        left_out = {name: why for name in entries if (why := self.obstacle(entries[name], key, better))}
        ranked = [name for name in entries if name not in left_out]
        if key[0] == EPSILON_SPENT.name and not same_terms([entries[name] for name in ranked]):
            left_out |= dict.fromkeys(ranked, "The guarantees differ in delta or in what they protect.")
            ranked = []
        pairs = ({name: entries[name] for name in pair} for pair in combinations(ranked, 2))
        differences = [self.difference(pair, key, better) for pair in pairs]
        cells = {name: entry.cells[key] for name, entry in entries.items() if key in entry.cells}
        rates = win_rates(differences, ranked)
        return Column(contest.title, like.name, like.dimension, better, cells, left_out, differences, rates)


def same_terms(entries: Sequence[Entry]) -> bool:
    """Epsilons mean the same only for the same delta and the same protected unit."""
    guarantees = (entry.system.guarantee for entry in entries)
    return len({(each.unit, each.delta) for each in guarantees if each}) < 2


def points(differences: Sequence[Difference], entrant: str, rival: str) -> list[float]:
    """1 for each win over the rival, and a half for each tie."""
    return [
        _POINTS[each.result] if each.first == entrant else 1 - _POINTS[each.result]
        for each in differences
        if {each.first, each.second} == {entrant, rival}
    ]


def win_rates(differences: Sequence[Difference], entrants: Sequence[str]) -> dict[str, float]:
    """HELM's: the share of the rivals beaten, with a tie as a half, averaged over the columns."""
    earned = {
        name: [point for rival in entrants if rival != name for point in points(differences, name, rival)]
        for name in entrants
    }
    return {name: sum(own) / len(own) for name, own in earned.items() if own}


# The systems that no other beats on both privacy and utility. References and sweep points take part.

# Where a scenario has none of these, its first gated metric of the dimension is used.
_PREFERRED = (EPSILON_SPENT.name, "auroc", "accuracy")


def frontier(cohort: Sequence[Entry], referee: Referee) -> Frontier | None:
    privacy, utility = _axis(cohort, "privacy", referee), _axis(cohort, "accuracy", referee)
    if privacy is None or utility is None:
        return None
    axes = {key_of(privacy[0]): privacy[1], key_of(utility[0]): utility[1]}
    # A reference is often the same run as another system, and is then not shown again.
    entries: list[Entry] = []
    for entry in sorted(cohort, key=lambda each: each.system.role != "candidate"):
        is_repeat = entry.system.role != "candidate" and any(
            e.system.run == entry.system.run for e in entries
        )
        if not is_repeat and not any(referee.obstacle(entry, key, better) for key, better in axes.items()):
            entries.append(entry)
    if len(entries) < 2:
        return None

    def beats(one: Entry, other: Entry) -> bool:
        """No worse in value on either axis, and shown to be better on one."""
        merits = {key: [_merit(entry, key, better) for entry in (one, other)] for key, better in axes.items()}
        if any(own < theirs for own, theirs in merits.values()) or not same_terms([one, other]):
            return False
        sides = {"one": one, "other": other}
        return any(
            own > theirs and (math.isinf(theirs) or referee.difference(sides, key, axes[key]).result == "win")
            for key, (own, theirs) in merits.items()
        )

    (private, direction), (useful, _) = axes.items()
    entries.sort(key=lambda entry: -_merit(entry, private, direction))
    points = [
        Point(
            entry.name,
            entry.cells[useful],
            None if math.isinf(_merit(entry, private, direction)) else entry.cells[private],
            [other.name for other in entries if other is not entry and beats(other, entry)],
        )
        for entry in entries
    ]
    return Frontier(cohort[0].scenario.id, utility[0].name, privacy[0].name, points)


def _axis(cohort: Iterable[Entry], dimension: Dimension, referee: Referee) -> tuple[Cell, Better] | None:
    usable = []
    for entry in cohort:
        for cell in entry.cells.values():
            if cell.dimension == dimension and cell.slice is None and is_column(entry, cell, referee.metrics):
                better = better_of(entry, cell, referee.metrics)
                usable += [] if obstacle(entry, cell, better) else [(cell, better)]
    return min(usable, key=lambda each: (each[0].metric not in _PREFERRED, not each[0].gate), default=None)


def _merit(entry: Entry, key: CellKey, better: Better) -> float:
    """Higher is better. No guarantee is an infinite epsilon."""
    cell = entry.cells.get(key)
    if cell is None or cell.value is None:
        return -math.inf
    return cell.value if better == "higher" else -cell.value


# From columns to a leaderboard for each dimension. Nothing is summed over dimensions.

# With two entrants every correlation is 1 or -1.
_LEAST_TO_CORRELATE = 3


def rankings(entrants: Sequence[str], columns: Sequence[Column]) -> list[Ranking]:
    by_dimension = {name: [each for each in columns if each.dimension == name] for name in DIMENSIONS}
    return [_ranking(name, entrants, own) for name, own in by_dimension.items() if own]


def _ranking(dimension: Dimension, entrants: Sequence[str], columns: Sequence[Column]) -> Ranking:
    """Only on the columns that all the placed entrants have, so that none gains by lacking a hard one."""
    unranked = {}
    for name in entrants:
        reasons = [column.left_out[name] for column in columns if name in column.left_out]
        if NO_RESULT in reasons:
            unranked[name] = "Some of its cases gave no result."
        elif len(reasons) == len(columns):
            unranked[name] = " ".join(dict.fromkeys(reasons))
    placed = [name for name in entrants if name not in unranked]
    counted = [column for column in columns if not set(placed) & set(column.left_out)]
    if len(placed) < 2 or not counted:
        alone = "No other entrant can be ranked." if len(placed) < 2 else "No metric is common to them."
        return Ranking(dimension, (), unranked | dict.fromkeys(placed, alone), columns, ())

    differences = [each for column in counted for each in column.differences]
    rates, places = win_rates(differences, placed), []
    for name in placed:
        shares = {rival: mean(points(differences, name, rival)) for rival in placed if rival != name}
        rank = 1 + sum(share < 0.5 for share in shares.values())
        places.append(Place(name, rank, rates[name], [rival for rival in shares if shares[rival] == 0.5]))
    return Ranking(dimension, sorted(places, key=lambda p: (p.rank, -p.win_rate)), unranked, columns, counted)


def correlations(found: Sequence[Ranking]) -> Iterator[Correlation]:
    """Spearman's, between the entrants' win rates in two dimensions."""
    rates = {each.dimension: {place.entrant: place.win_rate for place in each.places} for each in found}
    for first, second in combinations(rates, 2):
        both = pd.DataFrame({name: pd.Series(rates[name], dtype=float) for name in (first, second)}).dropna()
        if len(both) >= _LEAST_TO_CORRELATE and (both.nunique() > 1).all():
            ranks = both.rank()
            yield Correlation(first, second, float(ranks[first].corr(ranks[second])), len(both))


# Putting a comparison together.


def compared(evaluations: Mapping[str, Scorecard], stored: StoredRuns) -> Comparison:
    referee, found = Referee(Pairing(stored), load_registry().metrics), cohorts(evaluations)
    reasons = list(not_compared(evaluations, found))
    fields: dict[tuple[str, ...], list[Contest]] = {}
    for contest in (contest for cohort in found for contest in contests(cohort)):
        fields.setdefault(tuple(contest.entries), []).append(contest)
    boards = []
    for entrants, own in fields.items():
        ranked = rankings(entrants, [column for contest in own for column in referee.columns(contest)])
        boards.append(Board(entrants, [contest.title for contest in own], ranked, list(correlations(ranked))))
    frontiers = [each for cohort in found if (each := frontier(cohort, referee))]
    if not boards and (len(evaluations) > 1 or not frontiers):
        raise InputError(" ".join(["No two candidates ran one scenario on the same items.", *reasons]))
    return Comparison(evaluations, boards, frontiers, reasons)
