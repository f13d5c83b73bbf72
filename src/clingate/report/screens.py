"""Screens that found no harm: how much they could have seen, and whom the gates did not cover."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from clingate.core.scorecard import Cell, cell_name
from clingate.core.vocabulary import SITE_COLUMN
from clingate.report import views
from clingate.report.labels import column_label, slice_label

# A name, a value, an interval, a limit and a verdict.
Row = tuple[str, str, str, str, str]


@dataclass(frozen=True)
class Screen:
    """The cells of one metric and one limit in which a screen found no harm."""

    cells: Sequence[Cell]

    @property
    def whole(self) -> Cell:
        """A cell without its slice, to name the metric and the limit."""
        return self.cells[0].model_copy(update={"slice": None})

    @property
    def name(self) -> str:
        """The name of its cell, or for several their number, as in `score [race: 4 slices]`."""
        first = self.cells[0]
        if len(self.cells) == 1:
            return first.name
        column = f"{first.column}: " if first.column else ""
        return cell_name(first.metric, first.of, f"{column}{len(self.cells):,} slices")

    @property
    def where(self) -> str:
        """The columns that were screened, or else the slices."""
        names = (column_label(c.column) if c.column else slice_label(c.slice or "all") for c in self.cells)
        return views.listed([*dict.fromkeys(names)])

    @property
    def row(self) -> Row:
        """Its row of a table. Several cells give their least and greatest value."""
        first = self.cells[0]
        value, interval = views.value_text(first), views.interval_text(first)
        if len(self.cells) > 1:
            valued = sorted((c for c in self.cells if c.value is not None), key=lambda c: c.value or 0)
            ends = "..".join(map(views.value_text, valued[:1] + valued[-1:]))
            withheld = f"{len(self.cells) - len(valued):,} withheld" if len(valued) < len(self.cells) else ""
            value, interval = ", ".join(filter(None, [ends, withheld])), ""
        seen = f"; would see {self.reach}" if self.reach else ""
        return self.name, value, interval, views.limit_text(first), first.status + seen

    @property
    def reach(self) -> str:
        """The true values that would most likely have been seen even in its least sensitive cell."""
        told = [cell.detectable for cell in self.cells if cell.detectable]
        lows = [limits.min for limits in told if limits.min is not None]
        highs = [limits.max for limits in told if limits.max is not None]
        sides = [f"below {min(lows):g}"] if lows else []
        sides += [f"above {max(highs):g}"] if highs else []
        untold = len(self.cells) - len(told)
        return " or ".join(sides) + (f" (not stated for {untold:,})" if told and untold else "")


def screens(cells: Iterable[Cell], *, by_column: bool = False) -> list[Screen]:
    """Gather the screened cells by system, metric and limit, and perhaps by column."""
    alike = views.grouped(
        (cell for cell in cells if cell.standing == "screened"),
        lambda c: (views.place_of(c), c.metric, c.of, views.limit_text(c), by_column and c.column),
    )
    return [Screen(group) for group in alike.values()]


def rows(cells: Sequence[Cell]) -> Iterator[tuple[Cell, Row]]:
    """Give each cell its row of a table. The screened slices of one column share that of the first."""
    folded = {id(screen.cells[0]): screen for screen in screens(cells, by_column=True)}
    for cell in cells:
        if id(cell) in folded:
            yield cell, folded[id(cell)].row
        elif cell.standing != "screened":
            value, interval = views.value_text(cell), views.interval_text(cell)
            yield cell, (cell.name, value, interval, views.limit_text(cell), cell.status)


def not_covered(cells: Iterable[Cell], name: Callable[[Cell], str] | None = None) -> Iterator[str]:
    """Say which gates of one system left patients out, as their groups or sites have too few cases."""
    alike = views.grouped((cell for cell in cells if cell.uncovered), lambda c: (c.column, c.uncovered or 0))
    for (column, share), group in alike.items():
        wholes = (cell.model_copy(update={"slice": None}) for cell in group)
        gates = views.listed([*dict.fromkeys(name(cell) if name else cell.name for cell in wholes)])
        by = "" if column == SITE_COLUMN else f" by {column_label(column or '')}"
        at, unit = ("in", "group") if by else ("at", "site")
        if share == 1:
            yield f"No {unit}{by} has enough cases to judge {gates}."
        else:
            # The share is rounded up, and this much may be one patient.
            part = "Up to " * (share <= 0.01) + f"{share:.0%}"
            yield f"{part} of the patients are {at} {unit}s{by} with too little data to judge {gates}."
