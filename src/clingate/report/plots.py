"""Plots and gauges as SVG images that need no script and no other file.

They are drawn from a template because matplotlib took a quarter of the time of a stored evaluation.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle

import jinja2

from clingate.core.scorecard import NO_INTERVAL, Cell, Exhibit, cell_name
from clingate.report.labels import slice_label
from clingate.report.terminal import plain

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("clingate.report"),
    # Compiling the templates takes longer than rendering them. The cache holds their code, and no data.
    bytecode_cache=jinja2.FileSystemBytecodeCache(),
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


_GAUGE_WIDTH = 150
# Room at each end, so that both sides of a limit can be seen.
_INSET = 16


@dataclass(frozen=True)
class Gauge:
    """An interval against its limit, as positions from the left. `allowed` is the span that meets it."""

    value: float
    ends: tuple[float, float]
    allowed: tuple[float, float]
    limits: tuple[tuple[float, str], ...]


def gauge(cell: Cell) -> Gauge | None:
    """Lay out a drawing of a gated value that is small enough to stand beside a sentence."""
    # A dot alone would pass for an exact value.
    if cell.gate is None or cell.value is None or cell.method == NO_INTERVAL:
        return None
    least, most = cell.gate.min, cell.gate.max
    limits = _limits(cell)
    low, high = (cell.value if end is None else end for end in (cell.low, cell.high))
    x = Axis.over([cell.value, low, high, *limits], _INSET, _GAUGE_WIDTH - _INSET)
    return Gauge(
        value=x(cell.value),
        ends=(x(low), x(high)),
        allowed=(0 if least is None else x(least), _GAUGE_WIDTH if most is None else x(most)),
        limits=tuple((x(limit), f"{limit:g}") for limit in limits),
    )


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


def point_plot(points: Sequence[tuple[Cell, Cell]], levels: Sequence[Cell], titles: tuple[str, str]) -> str:
    """Draw a marker for each pair of cells, with intervals and limits. `levels` are horizontal lines."""
    across, up = ([point[side] for point in points] for side in (0, 1))
    top = 10 + _ROW_HEIGHT * math.ceil((len(points) + len(levels)) / _LEGEND_COLUMNS)
    x = Axis.over([*_numbers(across), *_limits(across[0])], 62, _RIGHT)
    y = Axis.over([*_numbers([*up, *levels]), *_limits(up[0])], top + _PLOT_HEIGHT, top)
    strokes = [_Stroke([(x(at), y.start), (x(at), y.end)], dashes=_DASHES[1]) for at in _limits(across[0])]
    strokes += [_Stroke([(x.start, y(at)), (x.end, y(at))], dashes=_DASHES[1]) for at in _limits(up[0])]
    named = []
    for position, (first, second) in enumerate(points):
        # Past six, each colour takes another marker.
        colour, marker = _LOOKS[position % 6][0], _LOOKS[(position + position // 6) % 6][1]
        at, height = x(first.value or 0), y(second.value or 0)
        point = _Stroke([(x(end), height) for end in _numbers([first])], colour, marker, [(at, height)])
        strokes += [point, _Stroke([(at, y(end)) for end in _numbers([second])], colour)]
        named.append((point, first.system))
    for cell, dashes in zip(levels, (_DASHES[0], _DASHES[2], "14 4"), strict=False):
        strokes.append(_Stroke([(end, y(cell.value or 0)) for end in (x.start, x.end)], dashes=dashes))
        named.append((strokes[-1], cell.system))
    return _image(x, y, x.ticks(), y.ticks(), titles, strokes[::-1], named)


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
) -> str:
    """Render the SVG in base 64, for a data address. The `named` strokes make the legend."""
    top, bottom = sorted((y.start, y.end))
    legend = []
    for position, (stroke, name) in enumerate(named):
        row, column = divmod(position, _LEGEND_COLUMNS)
        legend.append((12 + 148 * column, 12 + _ROW_HEIGHT * row, stroke, _label(name, 19)))
    svg = template("plot.svg").render(
        left=x.start,
        right=x.end,
        top=top,
        bottom=bottom,
        width=_WIDTH,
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
