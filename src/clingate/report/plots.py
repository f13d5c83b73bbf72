"""Plots as SVG images that need no script and no other file."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clingate.core.exhibit import Exhibit
from clingate.core.scorecard import Cell
from clingate.report.terminal import plain

# Okabe and Ito's colours, each with a marker of its own so that print in grey loses nothing.
_LOOKS = (
    ("#0072b2", "o"),
    ("#d55e00", "s"),
    ("#009e73", "^"),
    ("#cc79a7", "D"),
    ("#e69f00", "v"),
    ("#56b4e9", "P"),
)
_GUIDE_LINES = ("--", ":", "-.")
_GREY, _RED = "#555555", "#b3261e"
_WIDTH = 4.8
_MARKED_POINTS = 15
_LABEL_LENGTH = 30


def line_plot(exhibits: Sequence[Exhibit]) -> str:
    """Exhibits of one name, on the same axes. Only the first one's intervals are drawn."""
    first, looks, dashes = exhibits[0], cycle(_LOOKS), cycle(_GUIDE_LINES)
    with _axes(3.3, left=0.65) as axes:
        handles, labels = [], []
        for exhibit in exhibits:
            for series in exhibit.series:
                if series.guide and exhibit is not first:
                    continue
                if series.guide:
                    handles += axes.plot(series.x, series.y, next(dashes), color=_GREY, linewidth=1)
                else:
                    colour, marker = next(looks)
                    every, front = max(1, len(series.x) // _MARKED_POINTS * 2), exhibit is first
                    style: dict[str, Any] = {
                        "linewidth": 1.8 if front else 0.9,
                        "zorder": 3 if front else 2,
                        "markersize": 4,
                    }
                    handles += axes.plot(
                        series.x, series.y, color=colour, marker=marker, markevery=every, **style
                    )
                    if series.low and front:
                        axes.vlines(series.x, series.low, series.high, color=colour, linewidth=1)
                labels.append(_label(series.name or exhibit.system or ""))
        if first.log_x:
            ticks = next(series.x for series in first.series if not series.guide)
            axes.set_xscale("log")
            axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.minorticks_off()
        if first.y_min is not None:
            top = max(max(series.y) for exhibit in exhibits for series in exhibit.series)
            axes.set_ylim(first.y_min, top * 1.1)
        axes.set(xlabel=first.x_label, ylabel=first.y_label)
        rising = first.series[0].y[-1] > first.series[0].y[0]
        axes.legend(
            handles, labels, frameon=False, fontsize=8, loc="lower right" if rising else "upper right"
        )
        return _encoded(axes)


def interval_plot(cells: Sequence[Cell]) -> str:
    """A forest plot of cells of one metric that have values, each against its limit."""
    labels = [_label(cell.slice or "all") for cell in cells]
    with _axes(0.7 + 0.24 * max(len(cells), 2), left=0.25 + 0.07 * max(map(len, labels))) as axes:
        for row, cell in enumerate(cells):
            colour, marker = (_RED, "X") if cell.verdict == "fail" else _LOOKS[0]
            if cell.low is not None and cell.high is not None:
                axes.plot([cell.low, cell.high], [row, row], color=colour, linewidth=1.5)
            axes.plot([cell.value or 0], [row], marker, color=colour, markersize=6)
            for _, limit in cell.gate or ():
                if limit is not None:
                    axes.plot([limit, limit], [row - 0.5, row + 0.5], "--", color=_GREY, linewidth=1)
        axes.set_yticks(range(len(cells)), labels)
        axes.locator_params(axis="x", nbins=6)
        axes.set(
            xlabel=cells[0].metric + (f" of {cells[0].of}" if cells[0].of else ""),
            ylim=(len(cells) - 0.5, -0.5),
        )
        return _encoded(axes)


@contextmanager
def _axes(height: float, *, left: float) -> Iterator[Axes]:
    """Margins are fixed, in inches: automatic layout would double the time."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcParams.update({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "clingate"})
        matplotlib.rcParams.update({"text.parse_math": False, "text.usetex": False})
        matplotlib.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(_WIDTH, height))
        figure.subplots_adjust(left / _WIDTH, 0.5 / height, 0.97, 1 - 0.1 / height)
        yield figure.add_subplot()


def _encoded(axes: Axes) -> str:
    """Base 64, for a data address."""
    figure, image = axes.get_figure(), io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return base64.b64encode(image.getvalue()).decode()


def _label(text: str) -> str:
    text = plain(text)
    return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "\u2026"
