"""Plots and gauges as SVG images that need no script and no other file.

They are drawn from a template because matplotlib took a quarter of the time of a stored evaluation.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import accumulate, chain, cycle

import jinja2

from clingate.core.scorecard import NO_INTERVAL, Cell, Exhibit, cell_name
from clingate.report import views
from clingate.report.labels import slice_label
from clingate.report.terminal import plain

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("clingate.report"),
    # Compiling the templates takes longer than rendering them. The cache holds their code, and no data.
    # Another version of Jinja, installed in the same place or beside it, cannot run that code.
    bytecode_cache=jinja2.FileSystemBytecodeCache(pattern=f"clingate-{version('jinja2')}-%s.cache"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def template(name: str) -> jinja2.Template:
    """Load a template of the reports. Everything that it is given is escaped."""
    return _ENVIRONMENT.get_template(name)


_MARGIN = 0.05
_MOST_TICKS = 7


@dataclass(frozen=True)
class Axis:
    """A scale that puts the values from `low` to `high` at the positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float, *, log: bool = False) -> Axis:
        """Make an axis that holds all the values, with a margin."""
        scaled = [math.log(value) if log else value for value in values]
        low, high = min(scaled), max(scaled)
        margin = _MARGIN * (high - low if high - low > 1e-9 else max(abs(high), 0.1))
        low, high = low - margin, high + margin
        return cls(math.exp(low), math.exp(high), start, end, log) if log else cls(low, high, start, end)

    def __call__(self, value: float) -> float:
        if self.log:
            share = math.log(value / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """List positions and labels, at a step of 1, 2 or 5 times a power of ten, or at each power."""
        if self.log:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [(self(10.0**power), f"{10.0**power:g}") for power in powers]
        least = (self.high - self.low) / _MOST_TICKS
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(decade * multiple for multiple in (1, 2, 5, 10) if decade * multiple >= least)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self(multiple * step), f"{multiple * step:,.{decimals}f}") for multiple in multiples]


# Room at each end of a gauge, in hundredths of its width, so that both sides of a limit can be seen.
_INSET = 9
# A gauge spans at least this share of its limit, so that a value next to the limit is drawn next to it.
_LEAST_SPAN = 0.2


@dataclass(frozen=True)
class Gauge:
    """An interval against its limit, in hundredths of the width. `allowed` is the span that meets it."""

    value: float
    ends: tuple[float, float]
    allowed: tuple[float, float]
    limits: tuple[float, ...]


def gauge_scale(cells: Iterable[Cell]) -> Axis | None:
    """Make one scale for the gauges of these cells, so that they can be compared."""
    drawn = [cell for cell in cells if _printed(cell)]
    limits = [limit for cell in drawn for limit in _limits(cell)]
    if not limits:
        return None
    numbers = [*limits, *(number for cell in drawn for number in _printed(cell))]
    # Without an interval or a zero to give the scale, every value would be drawn as far from its maximum.
    numbers += [0 for cell in drawn if cell.low is None and cell.gate and cell.gate.min is None]
    middle, reach = (min(numbers) + max(numbers)) / 2, _LEAST_SPAN * max(map(abs, limits)) / 2
    return Axis.over([*numbers, middle - reach, middle + reach], _INSET, 100 - _INSET)


def gauge(cell: Cell, scale: Axis | None = None) -> Gauge | None:
    """Lay out a drawing of a gated value that is small enough to stand beside its number."""
    numbers = _printed(cell)
    x = (scale or gauge_scale([cell])) if numbers else None
    if cell.gate is None or x is None:
        return None
    least, most = cell.gate.min, cell.gate.max
    return Gauge(
        value=x(numbers[0]),
        ends=(x(numbers[1]), x(numbers[2])),
        allowed=(0 if least is None else x(least), 100 if most is None else x(most)),
        limits=tuple(map(x, _limits(cell))),
    )


def _printed(cell: Cell) -> tuple[float, ...]:
    """Give a gated value and its ends as they are printed, so that a drawing tells no more than its text."""
    # A dot alone would pass for an exact value.
    if cell.gate is None or cell.value is None or cell.method == NO_INTERVAL:
        return ()
    value = views.value_text(cell)
    ends = interval.split(" to ") if (interval := views.interval_text(cell)) else (value, value)
    return tuple(float(text.replace(",", "")) for text in (value, *ends))


# Okabe and Ito's colours, each with a marker of its own so that print in grey loses nothing.
_LOOKS = (
    *(("#0072b2", "circle"), ("#d55e00", "square"), ("#009e73", "up")),
    *(("#cc79a7", "diamond"), ("#e69f00", "down"), ("#56b4e9", "plus")),
)
_FAILING = ("#b3261e", "cross")
_DASHES = ("6 4", "2 3", "8 3 2 3")
_GREY = "#555555"
_WIDTH, _RIGHT, _PLOT_HEIGHT, _BELOW = 460, 448, 250, 46
_ROW_HEIGHT, _LEGEND_COLUMNS, _LETTER_WIDTH = 22, 3, 7
_MARKED_POINTS = 12
# Where a plot that names its points in the margin starts the names, and the room for each.
_NAMES_FROM, _NAME_HEIGHT, _NAMED_WIDTH = 420, 15, 560
_Point = tuple[float, float]


@dataclass(frozen=True)
class _Stroke:
    """A line through `points`, with a marker at each of `marks`."""

    points: Sequence[_Point]
    colour: str = _GREY
    marker: str = ""
    marks: Sequence[_Point] = ()
    dashes: str = "none"
    width: float = 1.2
    opacity: float = 1
    hollow: bool = False


def line_plot(exhibits: Sequence[Exhibit]) -> str:
    """Draw exhibits of one name on the same axes, with only the first one's intervals and guides."""
    first, looks, dashes = exhibits[0], cycle(_LOOKS), cycle(_DASHES)
    if first.x_names:
        return _forest_plot(exhibits)
    drawn = [
        (exhibit, series)
        for exhibit in exhibits
        for series in exhibit.series
        if exhibit is first or not series.guide
    ]
    data = [series for _, series in drawn if not series.guide]
    top = 10 + _ROW_HEIGHT * math.ceil(len(drawn) / _LEGEND_COLUMNS)
    levels = [series.y[0] for series in first.series if series.guide and len(set(series.y)) == 1]
    heights = [value for series in data for value in (*series.y, *series.low, *series.high)] + levels
    if first.y_min is not None:
        heights = [first.y_min, *(height for height in heights if height > first.y_min)]
    widths = [value for series in data for value in series.x]
    if first.log_y:
        # The guides span the range that could be measured, which a curve may not fill.
        widths += [value for series in first.series for value in series.x]
        heights += [value for series in first.series for value in series.y]
    x = Axis.over(widths, 74 if first.log_y else 62, _RIGHT, log=first.log_x)
    y = Axis.over(heights, top + _PLOT_HEIGHT, top, log=first.log_y)

    strokes: list[_Stroke] = []
    named = []
    for exhibit, series in drawn:
        points = list(zip(map(x, series.x), map(y, series.y), strict=True))
        if series.guide:
            stroke = _Stroke(points, dashes=next(dashes))
        else:
            marks = points[:: math.ceil(len(points) / _MARKED_POINTS)]
            stroke = _Stroke(points, *next(looks), marks, width=2.2 if exhibit is first else 1)
        strokes.append(stroke)
        if exhibit is first:
            bars = zip(series.x, series.low, series.high, strict=False)
            strokes += [_Stroke([(x(at), y(low)), (x(at), y(high))], stroke.colour) for at, low, high in bars]
        named.append((stroke, series.name or exhibit.system or ""))
    at_points = first.log_x and not first.log_y
    x_ticks = [(x(value), f"{value:g}") for value in data[0].x] if at_points else x.ticks()
    return _image(x, y, x_ticks, y.ticks(), (first.x_label, first.y_label), strokes[::-1], named)


def _forest_plot(exhibits: Sequence[Exhibit]) -> str:
    """Draw a row for each name, with every series' estimate and interval. Guides are vertical lines."""
    first = exhibits[0]
    # Exhibits of several systems each repeat the series that they are compared with.
    drawn = {
        series: series.name or exhibit.system or ""
        for exhibit in exhibits
        for series in exhibit.series
        if not series.guide
    }
    guides = [series.y[0] for series in first.series if series.guide]
    labels = [_label(name, 30) for name in first.x_names]
    numbers = [*guides, *(value for series in drawn for value in (*series.y, *series.low, *series.high))]
    log = first.log_y and min(numbers) > 0
    x = Axis.over(numbers, 24 + _LETTER_WIDTH * max(map(len, labels)), _RIGHT, log=log)
    top = 10 + _ROW_HEIGHT * math.ceil(len(drawn) / _LEGEND_COLUMNS)
    y = Axis(-0.5, len(labels) - 0.5, top, top + len(labels) * (_ROW_HEIGHT + 8 * len(drawn)))
    strokes = [_Stroke([(x(at), y.start), (x(at), y.end)], dashes=_DASHES[0]) for at in guides]
    named = []
    for position, ((series, name), look) in enumerate(zip(drawn.items(), cycle(_LOOKS), strict=False)):
        heights = [y(row) + 10 * position - 5 * (len(drawn) - 1) for row in series.x]
        for height, value, low, high in zip(heights, series.y, series.low, series.high, strict=True):
            strokes.append(
                _Stroke([(x(low), height), (x(high), height)], *look, [(x(value), height)], width=2)
            )
        named.append((_Stroke([], *look, width=2), name))
    y_ticks = [(y(row), label) for row, label in enumerate(labels)]
    return _image(x, y, _ratio_ticks(x) if log else x.ticks(), y_ticks, (first.y_label, ""), strokes, named)


def _ratio_ticks(axis: Axis) -> list[tuple[float, str]]:
    """Mark a logarithmic axis, which for ratios seldom spans a power of ten."""
    if axis.high / axis.low > 1000:
        return axis.ticks()[:: math.ceil(math.log10(axis.high / axis.low) / _MOST_TICKS)]
    powers = range(math.floor(math.log10(axis.low)), math.ceil(math.log10(axis.high)) + 1)
    values = [multiple * 10.0**power for power in powers for multiple in (1, 2, 5)]
    if axis.high / axis.low < 5:
        values = [float(label.replace(",", "")) for _, label in replace(axis, log=False).ticks()]
    return [(axis(value), f"{value:g}") for value in values if axis.low <= value <= axis.high]


@dataclass(frozen=True)
class Point:
    """A system's cells of privacy and of utility. The points of one `group` share a colour and a shape."""

    privacy: Cell
    utility: Cell
    group: str = ""


def point_plot(points: Sequence[Point], levels: Sequence[Cell], titles: tuple[str, str]) -> str:
    """Draw each point with its intervals, and name it in the margin. `levels` are horizontal lines."""
    across, up = [point.privacy for point in points], [point.utility for point in points]
    groups = list(dict.fromkeys(point.group for point in points))
    limits = [_shared_limits(cells) for cells in (across, up)]
    top = 12 + (_ROW_HEIGHT * len(groups) if len(groups) > 1 else 0)
    height = max(_PLOT_HEIGHT + 40, _NAME_HEIGHT * (len(points) + len(levels)))
    x = Axis.over([*_numbers(across), *limits[0]], 62, _NAMES_FROM - 22)
    y = Axis.over([*_numbers([*up, *levels]), *limits[1]], top + height, top)
    strokes, markers, names = [], [], []
    for point in points:
        colour, marker = _LOOKS[groups.index(point.group) % len(_LOOKS)]
        at = x(point.privacy.value or 0), y(point.utility.value or 0)
        colour = _GREY if point.utility.role == "control" else colour
        bars = (
            [(x(end), at[1]) for end in _numbers([point.privacy])],
            [(at[0], y(end)) for end in _numbers([point.utility])],
        )
        is_candidate = point.utility.role == "candidate"
        strokes += [_Stroke(bar, colour, width=1.6, opacity=0.8 if is_candidate else 0.3) for bar in bars]
        markers.append(_Stroke([], colour, marker, [at], hollow=not is_candidate))
        names.append((at, _label(point.utility.system, 20), colour, is_candidate))
    for cell in levels:
        strokes.append(_Stroke([(end, y(cell.value or 0)) for end in (x.start, x.end)], dashes=_DASHES[2]))
        names.append(((x.end, y(cell.value or 0)), _label(cell.system, 20), _GREY, False))
    strokes += [_Stroke([(x(at), y.start), (x(at), y.end)], dashes=_DASHES[0]) for at in limits[0]]
    strokes += [_Stroke([(x.start, y(at)), (x.end, y(at))], dashes=_DASHES[0]) for at in limits[1]]
    names.sort(key=lambda name: name[0][1])
    rows = _spread([at[1] for at, *_ in names], y.start)
    legend = [(_Stroke([], *_LOOKS[n % len(_LOOKS)], width=0), group) for n, group in enumerate(groups)]
    strokes += sorted(markers, key=lambda marker: not marker.hollow)
    margin = [(row, *name) for row, name in zip(rows, names, strict=True)]
    return _image(x, y, x.ticks(), y.ticks(), titles, strokes, legend if len(groups) > 1 else [], margin)


def _shared_limits(cells: Sequence[Cell]) -> set[float]:
    """Give the limits that every candidate has. A line that bound only some would misjudge the rest."""
    return set.intersection(*(set(_limits(cell)) for cell in cells if cell.role == "candidate"))


def _spread(heights: Sequence[float], bottom: float) -> list[float]:
    """Move sorted heights apart until each has room for a name, and none is below `bottom`."""
    rows = list(accumulate(heights, lambda above, height: max(height, above + _NAME_HEIGHT)))
    rows[-1] = min(rows[-1], bottom)
    return list(accumulate(rows[::-1], lambda below, row: min(row, below - _NAME_HEIGHT)))[::-1]


def ranked_plot(cells: Sequence[Cell], title: str) -> str:
    """Draw too many slices to name as upright intervals, from the lowest value to the highest."""
    ranked = sorted(cells, key=lambda cell: cell.value or 0)
    limits = {limit for cell in cells for limit in _limits(cell)}
    x = Axis(0, len(ranked) + 1, 62, _RIGHT)
    y = Axis.over([*_numbers(cells), *limits], 10 + _PLOT_HEIGHT, 10)
    strokes = []
    for rank, cell in enumerate(ranked, 1):
        ends = [(x(rank), y(end)) for end in _numbers([cell])]
        colour, marker = _FAILING if cell.verdict == "fail" else (_LOOKS[0][0], "dot")
        strokes.append(_Stroke(ends, colour, marker, [(x(rank), y(cell.value or 0))], opacity=0.35))
    strokes += [_Stroke([(x.start, y(at)), (x.end, y(at))], dashes=_DASHES[0]) for at in limits]
    return _image(x, y, x.ticks(), y.ticks(), ("Rank", title), strokes, [])


def interval_plot(cells: Sequence[Cell], title: str = "") -> str:
    """Draw a forest plot of cells of one metric that have values, each against its limit."""
    labels = [_label(slice_label(cell.slice or "all"), 30) for cell in cells]
    limits = list(map(_limits, cells))
    left = 24 + _LETTER_WIDTH * max(map(len, labels))
    x = Axis.over([*_numbers(cells), *chain.from_iterable(limits)], left, _RIGHT)
    y = Axis(-0.5, len(cells) - 0.5, 6, 6 + _ROW_HEIGHT * max(len(cells), 2))
    strokes = []
    for row, cell in enumerate(cells):
        strokes += [
            _Stroke([(x(at), y(row - 0.5)), (x(at), y(row + 0.5))], dashes=_DASHES[0]) for at in limits[row]
        ]
        ends = [(x(end), y(row)) for end in (cell.low, cell.high) if end is not None]
        marks = [] if cell.value is None else [(x(cell.value), y(row))]
        strokes.append(_Stroke(ends, *(_FAILING if cell.verdict == "fail" else _LOOKS[0]), marks, width=2))
    title = title or cell_name(cells[0].metric, cells[0].of, None)
    y_ticks = [(y(row), label) for row, label in enumerate(labels)]
    return _image(x, y, x.ticks(), y_ticks, (title, ""), strokes, [])


def _numbers(cells: Sequence[Cell]) -> list[float]:
    return [number for cell in cells for number in (cell.low, cell.value, cell.high) if number is not None]


def _limits(cell: Cell) -> list[float]:
    return [limit for _, limit in cell.gate or () if limit is not None]


def _image(
    x: Axis,
    y: Axis,
    x_ticks: Sequence[tuple[float, str]],
    y_ticks: Sequence[tuple[float, str]],
    titles: tuple[str, str],
    strokes: Sequence[_Stroke],
    named: Sequence[tuple[_Stroke, str]],
    margin: Sequence[tuple[float, _Point, str, str, bool]] = (),
) -> str:
    """Render the SVG in base 64, for a data address. The `named` strokes make the legend.

    A name in the `margin` has its height, its point, its text and colour, and whether it is bold.
    """
    top, bottom = sorted((y.start, y.end))
    legend = []
    for position, (stroke, name) in enumerate(named):
        row, column = divmod(position, 1 if margin else _LEGEND_COLUMNS)
        legend.append((12 + 148 * column, 12 + _ROW_HEIGHT * row, stroke, _label(name, 70 if margin else 19)))
    svg = template("plot.svg").render(
        left=x.start,
        right=x.end,
        top=top,
        bottom=bottom,
        width=_NAMED_WIDTH if margin else _WIDTH,
        margin=margin,
        names_from=_NAMES_FROM,
        height=bottom + _BELOW,
        x_ticks=x_ticks,
        y_ticks=y_ticks,
        titles=[plain(title) for title in titles],
        strokes=strokes,
        legend=legend,
    )
    return base64.b64encode(svg.encode()).decode()


def _label(text: str, longest: int) -> str:
    text = plain(text)
    return text if len(text) <= longest else text[: longest - 1] + "\u2026"
