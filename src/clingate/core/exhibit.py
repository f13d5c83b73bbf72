"""The data behind a plot or a table of a report, already safe to share."""

from __future__ import annotations

from typing import Literal

from clingate.core.record import Record


class Series(Record):
    """Points, with a 95% interval on `y` where `low` and `high` are given. A `guide` is a dashed line.

    A series with no `name` takes that of the exhibit's system.
    """

    name: str = ""
    x: tuple[float, ...]
    y: tuple[float, ...]
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    guide: bool = False


class Exhibit(Record):
    """A plot (`series`) or a table (`columns` and `rows`).

    A report draws the plots of one scenario that share a `name` on the same axes. `metrics` lists
    the metrics that the exhibit explains. The plots of controls are drawn only `with_controls`.
    """

    name: str
    kind: Literal["plot", "table"]
    title: str
    caption: str = ""
    scenario: str = ""
    system: str | None = None
    metrics: tuple[str, ...] = ()
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    with_controls: bool = False
    y_min: float | None = None
    series: tuple[Series, ...] = ()
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
