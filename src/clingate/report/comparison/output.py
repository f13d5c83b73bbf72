"""Writing comparison.html and comparison.csv."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator, Mapping
from pathlib import Path

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.core.files import write_text
from clingate.core.scorecard import Cell, Exhibit, Series
from clingate.report import views
from clingate.report.comparison import terminal
from clingate.report.comparison.records import Board, Column, Comparison, Frontier, Point
from clingate.report.output import inert
from clingate.report.plots import line_plot, template

# comparison.csv: one tidy row for each rank, score, difference, frontier point and correlation.

COMPARISON_FORMAT = 1
_COLUMNS = (
    *("format", "kind", "scenario", "dimension", "metric", "entrant", "against", "value", "low", "high"),
    *("rank", "win_rate", "result", "unpaired", "method", "note"),
)
_Row = Mapping[str, object]


def comparison_csv(comparison: Comparison) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    for row in _rows(comparison):
        writer.writerow({name: inert(value) for name, value in {**row, "format": COMPARISON_FORMAT}.items()})
    return text.getvalue()


def _rows(comparison: Comparison) -> Iterator[_Row]:
    for board in comparison.boards:
        yield from _board(board)
    for frontier in comparison.frontiers:
        for point in frontier.points:
            row: _Row = {"kind": "frontier", "scenario": frontier.scenario, "entrant": point.name}
            row = {**row, "result": terminal.frontier_text(point)}
            yield {**row, "dimension": "accuracy", "metric": frontier.utility, **_numbers(point.utility)}
            privacy = _numbers(point.privacy) if point.privacy else {"note": terminal.privacy_text(point)}
            yield {**row, "dimension": "privacy", "metric": frontier.privacy, **privacy}
    yield from ({"kind": "not_compared", "note": reason} for reason in comparison.not_compared)
    yield from ({"kind": "note", "note": caveat} for caveat in terminal.caveats(comparison))


def _board(board: Board) -> Iterator[_Row]:
    scenarios = "; ".join(board.scenarios)
    for ranking in board.rankings:
        row: _Row = {"kind": "rank", "scenario": scenarios, "dimension": ranking.dimension}
        for place in ranking.places:
            tie = {"result": "tie", "against": "; ".join(place.tied_with)} if place.tied_with else {}
            yield {**row, "entrant": place.entrant, "rank": place.rank, "win_rate": place.win_rate, **tie}
        for name, why in ranking.unranked.items():
            yield {**row, "entrant": name, "result": "not ranked", "note": why}
        for column in ranking.columns:
            yield from _column(column)
    for each in board.correlations:
        pair = {"dimension": each.first, "against": each.second, "value": each.value}
        yield {"kind": "correlation", "scenario": scenarios, "method": f"Spearman of {each.entrants}", **pair}


def _column(column: Column) -> Iterator[_Row]:
    row: _Row = {"scenario": column.scenario, "dimension": column.dimension, "metric": column.name}
    for name, cell in column.cells.items():
        own = {"entrant": name, "win_rate": column.win_rates.get(name), "note": column.left_out.get(name)}
        yield {**row, "kind": "score", **own, **_numbers(cell)}
    for each in column.differences:
        sides = {"entrant": each.first, "against": each.second, "result": each.result}
        remarks = {"unpaired": each.unpaired, "note": "withheld" * each.estimate.withheld}
        yield {**row, "kind": "difference", **sides, **remarks, **_numbers(each.estimate)}


def _numbers(source: Cell | Estimate) -> _Row:
    return {name: getattr(source, name) for name in ("value", "low", "high", "method")}


PAGE, TABLE = "comparison.html", "comparison.csv"


def clear_comparison(folder: Path) -> None:
    """Done first, so that an older leaderboard never outlives a failure."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: The output folder is a file.")
    try:
        for name in (PAGE, TABLE):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename}: The older file cannot be removed: {error.strerror}.") from None


def write_comparison(comparison: Comparison, folder: Path) -> None:
    contents = {PAGE: _page(comparison), TABLE: comparison_csv(comparison)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            write_text(folder / name, content)
    except OSError as error:
        raise InputError(f"{folder}: The comparison cannot be written: {error.strerror}.") from None


def _page(comparison: Comparison) -> str:
    source = (Path(__file__).parent / "templates" / PAGE).read_text(encoding="utf-8")
    page = template("style.css").environment.from_string(source)
    return page.render(comparison=comparison, say=terminal, views=views, plot=_plot)


def _plot(frontier: Frontier) -> str | None:
    """The frontier as a line, the beaten systems as points, and the best with no guarantee as a level."""
    placed = [point for point in frontier.points if point.privacy]
    if len({point.privacy.value for point in placed if point.privacy}) < 2:
        return None
    best = [point for point in placed if not point.beaten_by]
    series = [_series("frontier", best), *(_series(each.name, [each]) for each in placed if each.beaten_by)]
    across = [position for each in series for position in each.x]
    if levels := [
        each.utility.value or 0 for each in frontier.points if not each.privacy and not each.beaten_by
    ]:
        ends = (min(across), max(across))
        series.append(Series(name="no guarantee", x=ends, y=(max(levels),) * 2, guide=True))
    plot = Exhibit(
        name="",
        kind="plot",
        title="",
        series=tuple(series),
        x_label=frontier.privacy,
        y_label=frontier.utility,
    )
    return line_plot([plot])


def _series(name: str, points: list[Point]) -> Series:
    y, low, high = (tuple(getattr(each.utility, end) for each in points) for end in ("value", "low", "high"))
    x = tuple(each.privacy.value or 0 for each in points if each.privacy)
    return Series(name=name, x=x, y=y, low=low, high=high)
