"""A comparison as text, in the wording that its page and its CSV share."""

from __future__ import annotations

from collections.abc import Iterator

from clingate.core import gating
from clingate.core.estimate import Limits
from clingate.core.scorecard import REFUTES_ONLY, Scorecard
from clingate.report import views
from clingate.report.comparison.records import Board, Column, Comparison, Difference, Frontier, Point, Ranking
from clingate.report.terminal import aligned, plain

# What the terminal, the page and the CSV of a comparison all say.

METHOD = (
    "A side wins on a metric only if the whole 95% interval of the difference favours it. Otherwise they "
    "tie, which does not show that they are equal. There is no overall score, and a rank is no release "
    "decision."
)
NO_CORRELATION = "Correlations need three entrants, and two dimensions in which they are not all tied."


def status(scorecard: Scorecard) -> str:
    return f"{views.headline(scorecard)}. {views.scope(scorecard)}"


def all_tied(ranking: Ranking) -> bool:
    return all(len(place.tied_with) == len(ranking.places) - 1 for place in ranking.places)


def standing(ranking: Ranking, entrant: str) -> str:
    place = next((each for each in ranking.places if each.entrant == entrant), None)
    if place is None:
        return "not ranked"
    is_shared = sum(other.rank == place.rank for other in ranking.places) > 1
    rank = "tie" if all_tied(ranking) else f"{'=' * is_shared}{place.rank}"
    return f"{rank} ({place.win_rate:.2f})"


def conclusion(board: Board) -> str:
    ranked = [each for each in board.rankings if each.places]
    if not ranked:
        return "Nothing could be ranked."
    is_whole = all(len(each.places) == len(board.entrants) for each in ranked)
    if is_whole and all(each.result == "tie" for ranking in ranked for each in differences(ranking)):
        return "A tie: no ranked metric separates them."
    leads = []
    for ranking in ranked:
        first = [place.entrant for place in ranking.places if place.rank == 1]
        lead = f"{' and '.join(first)} lead{'s' * (len(first) == 1)}" if first else "no clear leader"
        among = "" if len(ranking.places) == len(board.entrants) else " among those ranked"
        leads.append(f"{ranking.dimension.capitalize()}: {'a tie' if all_tied(ranking) else lead}{among}.")
    return " ".join(leads)


def differences(ranking: Ranking) -> Iterator[Difference]:
    return (each for column in ranking.columns for each in column.differences)


def difference_text(difference: Difference) -> str:
    estimate = difference.estimate
    if estimate.value is None:
        return "withheld" if estimate.withheld else "none"
    # Zero decides the result, so a number that is not zero must not look like it.
    zero = None if difference.result == "tie" else Limits(min=0)
    ends = gating.interval(estimate.low, estimate.high, zero)
    return gating.number(estimate.value, zero) + (f" ({ends})" if ends else "")


def result_text(difference: Difference) -> str:
    winner = {"win": difference.first, "loss": difference.second}.get(difference.result)
    return "tie" if winner is None else f"{winner} is better"


def basis(difference: Difference) -> str:
    return f"unpaired: {difference.unpaired}" if difference.unpaired else difference.estimate.method


def cell_text(column: Column, entrant: str) -> str:
    cell = column.cells.get(entrant)
    return "none" if cell is None else views.estimate_text(cell)


def privacy_text(point: Point) -> str:
    return "no guarantee" if point.privacy is None else views.estimate_text(point.privacy)


def frontier_text(point: Point) -> str:
    return f"beaten by {', '.join(point.beaten_by)}" if point.beaten_by else "on the frontier"


def unranked(ranking: Ranking) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for name, why in ranking.unranked.items():
        reasons.setdefault(why, []).append(name)
    return (f"Not ranked on {ranking.dimension}: {', '.join(names)}. {why}" for why, names in reasons.items())


def caveats(comparison: Comparison) -> list[str]:
    rankings = [ranking for board in comparison.boards for ranking in board.rankings]
    every = [each for ranking in rankings for each in differences(ranking)]
    lines = [
        f"Unpaired, because {why}: {sum(each.unpaired == why for each in every)} of {len(every)} "
        "differences. Their intervals are wider, so ties are more likely."
        for why in dict.fromkeys(each.unpaired for each in every if each.unpaired)
    ]
    cells = [cell for ranking in rankings for column in ranking.columns for cell in column.cells.values()]
    cells += [point.privacy for each in comparison.frontiers for point in each.points if point.privacy]
    return [*lines, *([REFUTES_ONLY] if views.attacks(cells) else [])]


# A comparison as text.

_MOST_DIFFERENCES = 20


def leaderboard(comparison: Comparison) -> str:
    return "\n".join(map(plain, _lines(comparison)))


def _lines(comparison: Comparison) -> Iterator[str]:
    yield from (f"{name}: {status(card)}" for name, card in comparison.evaluations.items())
    for board in comparison.boards:
        yield from _board(board)
    for frontier in comparison.frontiers:
        yield from _frontier(frontier)
    yield ""
    yield from (f"Not compared: {reason}" for reason in comparison.not_compared)
    yield from (f"Note: {caveat}" for caveat in (*caveats(comparison), METHOD))


def _board(board: Board) -> Iterator[str]:
    yield from ("", "; ".join(board.scenarios), "")
    rows = [
        (
            ranking.dimension,
            f"{len(ranking.counted)} of {len(ranking.columns)}",
            *(standing(ranking, name) for name in board.entrants),
        )
        for ranking in board.rankings
    ]
    yield from aligned(("rank (mean win rate)", "metrics", *board.entrants), rows)
    yield from (line for ranking in board.rankings for line in unranked(ranking))

    decided = [
        (
            f"{column.scenario} {column.name}" if len(board.scenarios) > 1 else column.name,
            f"{each.first} - {each.second}",
            difference_text(each),
            result_text(each) + (" (unpaired)" if each.unpaired else ""),
        )
        for ranking in board.rankings
        for column in ranking.columns
        for each in column.differences
        if each.result != "tie"
    ]
    if decided:
        header = ("not a tie", "of", "difference (95% interval)", "result")
        yield from ("", *aligned(header, decided[:_MOST_DIFFERENCES]))
    if len(decided) > _MOST_DIFFERENCES:
        yield f"The report has {len(decided) - _MOST_DIFFERENCES} more."
    if board.correlations:
        pairs = [
            (f"{c.first} and {c.second}", f"{c.value:+.2f}", str(c.entrants)) for c in board.correlations
        ]
        yield from ("", *aligned(("correlation of win rates", "Spearman", "entrants"), pairs))
    yield from ("", conclusion(board))


def _frontier(frontier: Frontier) -> Iterator[str]:
    rows = [
        (
            each.name,
            privacy_text(each),
            views.estimate_text(each.utility),
            frontier_text(each),
        )
        for each in frontier.points
    ]
    yield from ("", f"{frontier.scenario}: privacy against utility", "")
    yield from aligned(("system", frontier.privacy, frontier.utility, "standing"), rows)
