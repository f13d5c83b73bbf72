"""The result of comparing evaluations, and its leaderboard, page and table. All of it is safe to share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clingate.core import sentences
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, Limits
from clingate.core.files import write_text
from clingate.core.output_folder import own_files, refuse_to_overwrite, remove_reports
from clingate.core.safe_csv import csv_text
from clingate.core.scorecard import REFUTES_ONLY, Cell, Exhibit, Scorecard, Series
from clingate.core.vocabulary import Better, Dimension
from clingate.report import decisions, matrix, plots, views
from clingate.report.audience import for_reviewers
from clingate.report.labels import Labels
from clingate.report.plots import line_plot, template
from clingate.report.terminal import aligned, plain

# Of the first side against the second.
Result = Literal["win", "tie", "loss"]


@dataclass(frozen=True)
class Difference:
    """`first` minus `second`. `unpaired` says why the two could not be paired item by item."""

    first: str
    second: str
    estimate: Estimate
    result: Result
    unpaired: str = ""

    @property
    def text(self) -> str:
        """The difference with its interval."""
        estimate = self.estimate
        if estimate.value is None:
            return "withheld" if estimate.withheld else "none"
        # Zero decides the result, so a number that is not zero must not look like it.
        zero = None if self.result == "tie" else Limits(min=0)
        ends = sentences.interval(estimate.low, estimate.high, zero)
        return sentences.measured_value(estimate, zero) + (f" ({ends})" if ends else "")

    @property
    def result_text(self) -> str:
        """Which side is better, if either is."""
        winner = {"win": self.first, "loss": self.second}.get(self.result)
        return "tie" if winner is None else f"{winner} is better"

    @property
    def basis(self) -> str:
        """How the interval was made, or why it is unpaired."""
        return f"unpaired: {self.unpaired}" if self.unpaired else self.estimate.method


@dataclass(frozen=True, eq=False)
class Column:
    """One metric on one set of items. Entrants with a reason under `left_out` have no `win_rates`."""

    scenario: str
    name: str
    dimension: Dimension
    better: Better
    cells: Mapping[str, Cell]
    left_out: Mapping[str, str]
    differences: Sequence[Difference]
    win_rates: Mapping[str, float]


@dataclass(frozen=True)
class Place:
    """An entrant's place in a dimension. `rank` is one more than the number of entrants that beat it."""

    entrant: str
    rank: int
    win_rate: float
    tied_with: Sequence[str]


@dataclass(frozen=True)
class Ranking:
    """One dimension. `counted` are those of its `columns` that every placed entrant has."""

    dimension: Dimension
    places: Sequence[Place]
    unranked: Mapping[str, str]
    columns: Sequence[Column]
    counted: Sequence[Column]

    @property
    def all_tied(self) -> bool:
        """Whether every placed entrant ties with every other."""
        return all(len(place.tied_with) == len(self.places) - 1 for place in self.places)

    @property
    def differences(self) -> Iterator[Difference]:
        """The differences of all its columns."""
        return (difference for column in self.columns for difference in column.differences)

    @property
    def unranked_lines(self) -> Iterator[str]:
        """A sentence for each reason that entrants have no rank."""
        for why, names in views.grouped(self.unranked, lambda name: self.unranked[name]).items():
            yield f"Not ranked on {self.dimension}: {', '.join(names)}. {why}"

    def standing(self, entrant: str) -> str:
        """Write an entrant's rank with its mean win rate."""
        place = next((place for place in self.places if place.entrant == entrant), None)
        if place is None:
            return "not ranked"
        is_shared = sum(other.rank == place.rank for other in self.places) > 1
        rank = "tie" if self.all_tied else f"{'=' * is_shared}{place.rank}"
        return f"{rank} ({place.win_rate:.2f})"


@dataclass(frozen=True)
class Correlation:
    """Spearman's correlation between the entrants' win rates in two dimensions."""

    first: Dimension
    second: Dimension
    value: float
    entrants: int


@dataclass(frozen=True)
class Board:
    """The scenarios that the same entrants ran on the same items."""

    entrants: Sequence[str]
    scenarios: Sequence[str]
    rankings: Sequence[Ranking]
    correlations: Sequence[Correlation]

    @property
    def conclusion(self) -> str:
        """Who leads in each dimension, in a sentence or a few."""
        ranked = [ranking for ranking in self.rankings if ranking.places]
        if not ranked:
            return "Nothing could be ranked."
        is_whole = all(len(ranking.places) == len(self.entrants) for ranking in ranked)
        if is_whole and all(pair.result == "tie" for ranking in ranked for pair in ranking.differences):
            return "A tie: no ranked metric separates them."
        leads = []
        for ranking in ranked:
            first = [place.entrant for place in ranking.places if place.rank == 1]
            lead = f"{' and '.join(first)} lead{'s' * (len(first) == 1)}" if first else "no clear leader"
            among = "" if len(ranking.places) == len(self.entrants) else " among those ranked"
            leads.append(f"{ranking.dimension.capitalize()}: {'a tie' if ranking.all_tied else lead}{among}.")
        return " ".join(leads)


@dataclass(frozen=True)
class Point:
    """A system in a plot of privacy against utility. With no `privacy` cell, it has no guarantee."""

    name: str
    utility: Cell
    privacy: Cell | None
    beaten_by: Sequence[str] = ()

    @property
    def privacy_text(self) -> str:
        """Its value of privacy with the interval."""
        return "no guarantee" if self.privacy is None else views.estimate_text(self.privacy)

    @property
    def standing(self) -> str:
        """Whether it is on the frontier, or who beats it."""
        return f"beaten by {', '.join(self.beaten_by)}" if self.beaten_by else "on the frontier"


@dataclass(frozen=True)
class Frontier:
    """The systems of a scenario on two named metrics. Those that none has beaten make the frontier."""

    scenario: str
    utility: str
    privacy: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Comparison:
    """All that `clingate compare` found. `not_compared` says why some evaluations could not meet."""

    evaluations: Mapping[str, Scorecard]
    boards: Sequence[Board]
    frontiers: Sequence[Frontier]
    not_compared: Sequence[str]


# What the terminal, the page and the CSV of a comparison all say.

METHOD = (
    "A side wins on a metric only if the whole 95% interval of the difference favours it. Otherwise they "
    "tie, which does not show that they are equal. There is no overall score, and a rank is no release "
    "decision."
)


def caveats(comparison: Comparison) -> list[str]:
    """List what limits the comparison: unpaired differences, and attacks."""
    rankings = [ranking for board in comparison.boards for ranking in board.rankings]
    differences = [pair for ranking in rankings for pair in ranking.differences]
    lines = [
        f"Unpaired, because {why}: {sum(pair.unpaired == why for pair in differences)} of {len(differences)} "
        "differences. Their intervals are wider, so ties are more likely."
        for why in dict.fromkeys(pair.unpaired for pair in differences if pair.unpaired)
    ]
    cells = [cell for ranking in rankings for column in ranking.columns for cell in column.cells.values()]
    cells += [
        point.privacy for frontier in comparison.frontiers for point in frontier.points if point.privacy
    ]
    return [*lines, *([REFUTES_ONLY] if views.attacks(cells) else [])]


# The leaderboard in a terminal.

_MOST_DIFFERENCES = 20


def leaderboard(comparison: Comparison) -> str:
    """Write a comparison for a terminal."""
    return "\n".join(map(plain, _lines(comparison)))


def _lines(comparison: Comparison) -> Iterator[str]:
    for name, card in comparison.evaluations.items():
        yield f"{name}: {decisions.headline(card)}. {views.scope(card)}"
        yield from (f"    {c.scenario}, {c.system}: {c.decision}." for c in decisions.candidates(card))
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
            *(ranking.standing(name) for name in board.entrants),
        )
        for ranking in board.rankings
    ]
    yield from aligned(("rank (mean win rate)", "metrics", *board.entrants), rows)
    yield from (line for ranking in board.rankings for line in ranking.unranked_lines)

    decided = [
        (
            f"{column.scenario} {column.name}" if len(board.scenarios) > 1 else column.name,
            f"{difference.first} - {difference.second}",
            difference.text,
            difference.result_text + (" (unpaired)" if difference.unpaired else ""),
        )
        for ranking in board.rankings
        for column in ranking.columns
        for difference in column.differences
        if difference.result != "tie"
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
    yield from ("", board.conclusion)


def _frontier(frontier: Frontier) -> Iterator[str]:
    rows = [
        (point.name, point.privacy_text, views.estimate_text(point.utility), point.standing)
        for point in frontier.points
    ]
    yield from ("", f"{frontier.scenario}: privacy against utility", "")
    yield from aligned(("system", frontier.privacy, frontier.utility, "standing"), rows)


# comparison.csv: one tidy row for each rank, score, difference, frontier point and correlation.

COMPARISON_FORMAT = 1
_COLUMNS = (
    *("format", "kind", "scenario", "dimension", "metric", "entrant", "against", "value", "low", "high"),
    *("rank", "win_rate", "result", "unpaired", "method", "note"),
)
_Row = Mapping[str, object]


def _rows(comparison: Comparison) -> Iterator[_Row]:
    for board in comparison.boards:
        yield from _board_rows(board)
    for frontier in comparison.frontiers:
        for point in frontier.points:
            row: _Row = {"kind": "frontier", "scenario": frontier.scenario, "entrant": point.name}
            row = {**row, "result": point.standing}
            yield {**row, "dimension": "accuracy", "metric": frontier.utility, **_numbers(point.utility)}
            privacy = _numbers(point.privacy) if point.privacy else {"note": point.privacy_text}
            yield {**row, "dimension": "privacy", "metric": frontier.privacy, **privacy}
    yield from ({"kind": "not_compared", "note": reason} for reason in comparison.not_compared)
    yield from ({"kind": "note", "note": caveat} for caveat in caveats(comparison))


def _board_rows(board: Board) -> Iterator[_Row]:
    scenarios = "; ".join(board.scenarios)
    for ranking in board.rankings:
        row: _Row = {"kind": "rank", "scenario": scenarios, "dimension": ranking.dimension}
        for place in ranking.places:
            tie = {"result": "tie", "against": "; ".join(place.tied_with)} if place.tied_with else {}
            yield {**row, "entrant": place.entrant, "rank": place.rank, "win_rate": place.win_rate, **tie}
        for name, why in ranking.unranked.items():
            yield {**row, "entrant": name, "result": "not ranked", "note": why}
        for column in ranking.columns:
            yield from _column_rows(column)
    for correlation in board.correlations:
        pair = {"dimension": correlation.first, "against": correlation.second, "value": correlation.value}
        method = f"Spearman of {correlation.entrants}"
        yield {"kind": "correlation", "scenario": scenarios, "method": method, **pair}


def _column_rows(column: Column) -> Iterator[_Row]:
    row: _Row = {"scenario": column.scenario, "dimension": column.dimension, "metric": column.name}
    for name, cell in column.cells.items():
        entrant = {"entrant": name, "win_rate": column.win_rates.get(name), "note": column.left_out.get(name)}
        yield {**row, "kind": "score", **entrant, **_numbers(cell)}
    for difference in column.differences:
        sides = {"entrant": difference.first, "against": difference.second, "result": difference.result}
        remarks = {"unpaired": difference.unpaired, "note": "withheld" * difference.estimate.withheld}
        yield {**row, "kind": "difference", **sides, **remarks, **_numbers(difference.estimate)}


def _numbers(source: Cell | Estimate) -> _Row:
    return {name: getattr(source, name) for name in ("value", "low", "high", "method")}


# The output folder.

PAGE, TABLE = "comparison.html", "comparison.csv"


def clear_comparison(folder: Path) -> None:
    """Remove an older comparison. It is done first, so that none outlives a failure."""
    remove_reports(own_files(folder, (PAGE, TABLE)))
    refuse_to_overwrite(folder, (PAGE, TABLE))


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """Write comparison.html and comparison.csv."""
    cards = list(comparison.evaluations.values())
    scenarios = tuple(info for card in cards for info in card.scenarios)
    metrics = {name: info for card in cards for name, info in card.metrics.items()}
    page = template(PAGE).render(
        labels=Labels(cards[0].model_copy(update={"scenarios": scenarios, "metrics": metrics})),
        titles={info.id: info.title for info in scenarios if info.title},
        for_reviewers=for_reviewers,
        asides=True,
        matrix=matrix,
        plots=plots,
        comparison=comparison,
        caveats=caveats(comparison),
        views=views,
        decisions=decisions,
        plot=_plot,
        METHOD=METHOD,
    )
    rows = ({**row, "format": COMPARISON_FORMAT} for row in _rows(comparison))
    contents = {PAGE: page, TABLE: csv_text(_COLUMNS, rows)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            write_text(folder / name, content)
    except OSError as error:
        raise InputError(f"{folder}: The comparison cannot be written: {error.strerror}.") from None


def _plot(frontier: Frontier, labels: Labels) -> str | None:
    """Draw the frontier as a line, beaten systems as points, and the best with no guarantee as a level."""
    placed = [point for point in frontier.points if point.privacy]
    if len({point.privacy.value for point in placed if point.privacy}) < 2:
        return None
    best = [point for point in placed if not point.beaten_by]
    series = [_series("frontier", best)]
    series += [_series(point.name, [point]) for point in placed if point.beaten_by]
    across = [position for line in series for position in line.x]
    unguaranteed = [point for point in frontier.points if not point.privacy and not point.beaten_by]
    if levels := [point.utility.value or 0 for point in unguaranteed]:
        ends = (min(across), max(across))
        series.append(Series(name="no guarantee", x=ends, y=(max(levels),) * 2, guide=True))
    x_label, y_label = labels.metric(frontier.privacy), labels.metric(frontier.utility)
    plot = Exhibit(name="", kind="plot", title="", series=tuple(series), x_label=x_label, y_label=y_label)
    return line_plot([plot])


def _series(name: str, points: list[Point]) -> Series:
    y, low, high = (
        tuple(getattr(point.utility, end) for point in points) for end in ("value", "low", "high")
    )
    x = tuple(point.privacy.value or 0 for point in points if point.privacy)
    return Series(name=name, x=x, y=y, low=low, high=high)
