"""Comparing systems: who beats whom, the leaderboards, and the frontier of privacy and utility."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import mean

import pandas as pd

from clingate.core.about import MetricKind
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, DIMENSIONS, IMPORTED_PREFIX, Better, Dimension
from clingate.engine.comparing.entries import (
    CellKey,
    Contest,
    Entry,
    Pairing,
    StoredRuns,
    cohorts,
    contests,
    key_of,
    not_compared,
)
from clingate.engine.registry import load_registry
from clingate.measure.metric import LEAST_SCORED, Metric
from clingate.report.comparison import (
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
from clingate.report.views import is_breach, lacks_interval

# Two trainings to one budget stop a little short of it, and not at the same point.
_SAME_WITHIN = 0.01
_POINTS: dict[Result, float] = {"win": 1, "tie": 0.5, "loss": 0}
# With two entrants every correlation is 1 or -1.
_LEAST_TO_CORRELATE = 3
# The kinds that are the same on any machine, and need no interval.
EXACT: tuple[MetricKind, ...] = ("budget", "exact", "price")
_OF_THE_JUDGE: tuple[MetricKind, ...] = ("judge_agreement", "judge_check")
# These are measured against another system of the same evaluation, or say how well it was measured.
_NO_MERIT: tuple[MetricKind, ...] = ("comparison", "audit", "coverage", *_OF_THE_JUDGE)
NO_RESULT = "It gave no result."
SHOWS_NOTHING = "Its value shows nothing, as its own report explains."


def compared(evaluations: Mapping[str, Scorecard], stored: StoredRuns) -> Comparison:
    """Compare evaluations, or raise InputError if no two of their systems can meet."""
    kinds = {c.metric: card.metric(c.metric).kind for card in evaluations.values() for c in card.cells}
    referee, all_cohorts = Referee(Pairing(stored), load_registry().metrics, kinds), cohorts(evaluations)
    reasons = list(not_compared(evaluations, all_cohorts))
    fields: dict[tuple[str, ...], list[Contest]] = {}
    for contest in (contest for cohort in all_cohorts for contest in contests(cohort)):
        fields.setdefault(tuple(contest.entries), []).append(contest)
    boards = []
    for entrants, matched in fields.items():
        ranked = rankings(entrants, [column for contest in matched for column in referee.columns(contest)])
        titles = [contest.title for contest in matched]
        boards.append(Board(entrants, titles, ranked, list(correlations(ranked))))
    frontiers = list(filter(None, (frontier(cohort, referee) for cohort in all_cohorts)))
    if not boards and (len(evaluations) > 1 or not frontiers):
        raise InputError(" ".join(["No two candidates ran one scenario on the same items.", *reasons]))
    return Comparison(evaluations, boards, frontiers, reasons)


@dataclass(frozen=True, repr=False, eq=False)
class Referee:
    """Who beats whom on each metric."""

    pairing: Pairing
    metrics: Mapping[str, Metric]
    kinds: Mapping[str, MetricKind]

    def has_no_guarantee(self, entry: Entry, key: CellKey) -> bool:
        """Tell whether this is an infinite epsilon. As a missing one, it would tie with a private system."""
        return self.kinds[key[0]] == "budget" and key[1:] == (None, None) and entry.system.guarantee is None

    def columns(self, contest: Contest) -> Iterator[Column]:
        """Compare a contest's entries on each metric that ranks systems."""
        listed: dict[CellKey, tuple[Cell, Better]] = {}
        for entry in contest.entries.values():
            for key, cell in entry.cells.items():
                if is_column(entry, cell, self.metrics) and not cell.unavailable:
                    listed.setdefault(key, (cell, better_of(entry, cell, self.metrics)))
        return (self._column(contest, key, *sample) for key, sample in listed.items())

    def obstacle(self, entry: Entry, key: CellKey, better: Better) -> str | None:
        """Say why an entry cannot be ranked on a metric, if it cannot."""
        cell = entry.cells.get(key)
        if self.has_no_guarantee(entry, key) and (cell is None or cell.unavailable or is_breach(cell)):
            return None
        if (reason := obstacle(entry, cell, better)) or cell is None:
            return reason
        # A model that guesses is perfectly robust and fair.
        can_be_vacuous = cell.dimension not in ("accuracy", "calibration")
        is_unchecked = can_be_vacuous and cell.verdict in ("fail", "reported")
        return SHOWS_NOTHING if is_unchecked and self.pairing.is_vacuous(entry, key) else None

    def difference(self, sides: Mapping[str, Entry], key: CellKey, better: Better) -> Difference:
        """Compare two entries. A side wins only if the whole interval of the difference favours it."""
        names, (first, second) = list(sides), sides.values()
        if self.kinds[key[0]] in EXACT:
            one, other = (
                math.inf if self.has_no_guarantee(entry, key) else entry.cells[key].value or 0
                for entry in (first, second)
            )
            gap = one - other
            method = "counted, not sampled" if math.isfinite(gap) else "no guarantee counts as infinite"
            estimate, unpaired = Estimate(value=gap, method=method), ""
            low = high = 0 if math.isclose(one, other, rel_tol=_SAME_WITHIN) else gap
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
        if self.kinds[key[0]] == "budget" and not same_terms([entries[name] for name in ranked]):
            left_out |= dict.fromkeys(ranked, "The guarantees differ in delta or in what they protect.")
            ranked = []
        pairs = ({name: entries[name] for name in pair} for pair in combinations(ranked, 2))
        differences = [self.difference(pair, key, better) for pair in pairs]
        cells = {name: entry.cells[key] for name, entry in entries.items() if key in entry.cells}
        rates = win_rates(differences, ranked)
        return Column(contest.title, like.name, like.dimension, better, cells, left_out, differences, rates)


def is_column(entry: Entry, cell: Cell, metrics: Mapping[str, Metric]) -> bool:
    """Tell whether a cell ranks systems. A group's score would count a better model as a fairer one."""
    if cell.metric.endswith(CHANGE_SUFFIX) or entry.kind(cell.metric) in _NO_MERIT:
        return False
    if cell.slice is None:
        return True
    if entry.scenario.id.startswith(IMPORTED_PREFIX) or cell.metric not in metrics:
        return (cell.metric, cell.of, None) not in entry.cells
    return metrics[cell.metric].wrapper


def better_of(entry: Entry, cell: Cell, metrics: Mapping[str, Metric]) -> Better:
    """Return a metric's direction, from the registry if an early scorecard does not say."""
    known = metrics[cell.metric].better if cell.metric in metrics else "neither"
    return entry.scorecard.better.get(cell.metric, known)


def obstacle(entry: Entry, cell: Cell | None, better: Better) -> str | None:
    """Say why the cell cannot be ranked, if it cannot."""
    if cell is None or (cell.unavailable and cell.value is None):
        return "It was not measured."
    if cell.verdict in ("error", "not_run"):
        return NO_RESULT
    if cell.value is None:
        return "Its value is withheld." if cell.withheld else "It could not be estimated."
    is_exact = entry.kind(cell.metric) in EXACT
    if cell.dimension == "efficiency" and not is_exact:
        return "Timings and memory depend on the machine and the day."
    if _was_cut_short(entry, cell):
        return "Too many of its items were not scored."
    unmet = [c for c in entry.cells.values() if c.policy and c.verdict not in ("pass", "no_harm_found")]
    if any(entry.kind(gated.metric) in _OF_THE_JUDGE for gated in unmet):
        return "Its judge did not pass its gates."
    if better == "neither":
        return "Neither higher nor lower is known to be better."
    if lacks_interval(cell) or (cell.low is None and not is_exact):
        return "It has no interval."
    return SHOWS_NOTHING if cell.verdict == "not_estimable" else None


def _was_cut_short(entry: Entry, cell: Cell) -> bool:
    """Tell whether too few items were scored, so that a model could gain by failing on the hard ones."""
    for (metric, _, slice_), counted in entry.cells.items():
        applies = slice_ != "perturbed" or cell.dimension in ("robustness", "fairness")
        if entry.kind(metric) != "coverage" or not applies or counted.unavailable:
            continue
        if counted.verdict != "pass" if counted.value is None else counted.value < LEAST_SCORED:
            return True
    return False


def same_terms(entries: Sequence[Entry]) -> bool:
    """Tell whether epsilons mean the same: they need one delta and one protected unit."""
    guarantees = (entry.system.guarantee for entry in entries)
    return len({(guarantee.unit, guarantee.delta) for guarantee in guarantees if guarantee}) < 2


def points(differences: Sequence[Difference], entrant: str, rival: str) -> list[float]:
    """List 1 for each win over the rival, a half for each tie, and 0 for each loss."""
    return [
        _POINTS[pair.result] if pair.first == entrant else 1 - _POINTS[pair.result]
        for pair in differences
        if {pair.first, pair.second} == {entrant, rival}
    ]


def win_rates(differences: Sequence[Difference], entrants: Sequence[str]) -> dict[str, float]:
    """Give HELM's win rate: the share of rivals beaten, a tie as a half, averaged over the columns."""
    earned = {
        name: [point for rival in entrants if rival != name for point in points(differences, name, rival)]
        for name in entrants
    }
    return {name: sum(scores) / len(scores) for name, scores in earned.items() if scores}


def frontier(cohort: Sequence[Entry], referee: Referee) -> Frontier | None:
    """Find who is beaten on privacy and utility together. References and sweep points take part."""
    privacy, utility = _axis(cohort, "privacy", referee), _axis(cohort, "accuracy", referee)
    if privacy is None or utility is None:
        return None
    axes = {key_of(privacy[0]): privacy[1], key_of(utility[0]): utility[1]}
    # A reference is often the same run as another system, and is then not shown again.
    entries: list[Entry] = []
    for entry in sorted(cohort, key=lambda entry: entry.system.role != "candidate"):
        shown_runs = {shown.system.run for shown in entries}
        is_repeat = entry.system.role != "candidate" and entry.system.run in shown_runs
        if not is_repeat and not any(referee.obstacle(entry, key, better) for key, better in axes.items()):
            entries.append(entry)
    if len(entries) < 2:
        return None

    def beats(one: Entry, other: Entry) -> bool:
        """No worse in value on either axis, and shown to be better on one."""
        merits = {key: [_merit(entry, key, better) for entry in (one, other)] for key, better in axes.items()}
        if any(ours < theirs for ours, theirs in merits.values()) or not same_terms([one, other]):
            return False
        sides = {"one": one, "other": other}
        return any(
            ours > theirs
            and (math.isinf(theirs) or referee.difference(sides, key, axes[key]).result == "win")
            for key, (ours, theirs) in merits.items()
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
    """Choose epsilon or the task's main score, or else the first gated metric of the dimension."""
    usable, preferred = [], set()
    for entry in cohort:
        for cell in entry.cells.values():
            if cell.dimension == dimension and cell.slice is None and is_column(entry, cell, referee.metrics):
                better = better_of(entry, cell, referee.metrics)
                usable += [] if obstacle(entry, cell, better) else [(cell, better)]
                is_main = dimension == "accuracy" and cell.metric == entry.scenario.about.primary
                if is_main or referee.kinds[cell.metric] == "budget":
                    preferred.add(cell.metric)
    return min(usable, key=lambda axis: (axis[0].metric not in preferred, not axis[0].gate), default=None)


def _merit(entry: Entry, key: CellKey, better: Better) -> float:
    """Give a value so that higher is better. No guarantee is an infinite epsilon."""
    cell = entry.cells.get(key)
    if cell is None or cell.value is None:
        return -math.inf
    return cell.value if better == "higher" else -cell.value


def rankings(entrants: Sequence[str], columns: Sequence[Column]) -> list[Ranking]:
    """Rank the entrants in each dimension. Nothing is summed over dimensions."""
    by_dimension = {name: [column for column in columns if column.dimension == name] for name in DIMENSIONS}
    return [_ranking(name, entrants, group) for name, group in by_dimension.items() if group]


def _ranking(dimension: Dimension, entrants: Sequence[str], columns: Sequence[Column]) -> Ranking:
    """Rank on the columns that all placed entrants have, so that none gains by lacking a hard one."""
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

    differences = [difference for column in counted for difference in column.differences]
    rates, places = win_rates(differences, placed), []
    for name in placed:
        shares = {rival: mean(points(differences, name, rival)) for rival in placed if rival != name}
        rank = 1 + sum(share < 0.5 for share in shares.values())
        places.append(Place(name, rank, rates[name], [rival for rival in shares if shares[rival] == 0.5]))
    return Ranking(dimension, sorted(places, key=lambda p: (p.rank, -p.win_rate)), unranked, columns, counted)


def correlations(ranked: Sequence[Ranking]) -> Iterator[Correlation]:
    """Correlate the entrants' win rates in each two dimensions, by Spearman's method."""
    rates = {
        ranking.dimension: {place.entrant: place.win_rate for place in ranking.places} for ranking in ranked
    }
    for first, second in combinations(rates, 2):
        both = pd.DataFrame({name: pd.Series(rates[name], dtype=float) for name in (first, second)}).dropna()
        if len(both) >= _LEAST_TO_CORRELATE and (both.nunique() > 1).all():
            ranks = both.rank()
            yield Correlation(first, second, float(ranks[first].corr(ranks[second])), len(both))
