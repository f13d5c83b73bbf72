"""Which plots a scenario or a failing case gets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clingate.core.scorecard import REFUTES_ONLY, Cell, Exhibit
from clingate.core.vocabulary import SITE_COLUMN
from clingate.report import views
from clingate.report.labels import Labels
from clingate.report.plots import interval_plot, line_plot, ranked_plot
from clingate.report.views import Section

_MOST_SYSTEMS, _MOST_SLICES = 6, 40
MARKS = {"simulated": " (simulated data)", "semi-synthetic": " (semi-synthetic data)"}


@dataclass(frozen=True)
class Figure:
    """A plot with its words. `image` is an SVG in base 64."""

    title: str
    caption: str
    image: str


def general_figures(section: Section) -> Iterator[Figure]:
    """Draw a scenario's plots, calibration first. Those on privacy are in a chapter of their own."""
    exhibits = [exhibit for exhibit in section.exhibits if not is_on_privacy(exhibit, section)]
    yield from _drawn(section, sorted(exhibits, key=lambda exhibit: exhibit.topic != "calibration"))
    yield from _by_slice(section, [cell for cell in section.measured if cell.dimension != "privacy"])


def privacy_figures(section: Section) -> Iterator[Figure]:
    """Draw a scenario's plots of attacks."""
    exhibits = (exhibit for exhibit in section.exhibits if exhibit.topic != "budget")
    yield from _drawn(section, [exhibit for exhibit in exhibits if is_on_privacy(exhibit, section)])
    yield from _by_slice(section, [cell for cell in section.measured if cell.dimension == "privacy"])


def budget_figures(section: Section) -> Iterator[Figure]:
    """Draw a scenario's curves against the privacy budget."""
    return _drawn(section, [exhibit for exhibit in section.exhibits if exhibit.topic == "budget"])


def case_images(cells: Sequence[Cell], exhibits: Sequence[Exhibit]) -> Iterator[str]:
    """Draw a case's intervals against their limits, then any plot that explains its metric."""
    if valued := [cell for cell in cells if cell.value is not None and not views.lacks_interval(cell)]:
        yield interval_plot(valued)
    for exhibit in exhibits:
        if exhibit.kind == "plot" and cells[0].metric in exhibit.metrics:
            yield line_plot([exhibit])


def is_on_privacy(exhibit: Exhibit, section: Section) -> bool:
    """Tell whether an exhibit belongs in the chapter on privacy."""
    private = (cell for cell in section.cells if cell.dimension == "privacy")
    return exhibit.topic == "budget" or any(cell.metric in exhibit.metrics for cell in private)


def _drawn(section: Section, exhibits: Sequence[Exhibit]) -> Iterator[Figure]:
    roles = {cell.system: cell.role for cell in section.cells}
    plots: dict[tuple[str, str | None], list[Exhibit]] = {}
    for exhibit in exhibits:
        shown = exhibit.with_controls or roles.get(exhibit.system or "") != "control"
        if exhibit.kind == "plot" and shown and any(line.x and not line.guide for line in exhibit.series):
            # Where each system has several named lines, a shared legend could not tell the systems apart.
            named = sum(bool(line.name) and not line.guide for line in exhibit.series)
            owner = exhibit.system if named > 1 and not exhibit.x_names and len(roles) > 1 else None
            plots.setdefault((exhibit.name, owner), []).append(_labelled(exhibit, Labels(section.card)))
    for (_, owner), alike in plots.items():
        alike.sort(key=lambda exhibit: roles.get(exhibit.system or "") != "candidate")
        for start in range(0, len(alike), _MOST_SYSTEMS):
            image = line_plot(alike[start : start + _MOST_SYSTEMS])
            title = f"{alike[0].title}: {owner}" if owner else alike[0].title
            yield Figure(title + MARKS.get(section.origin, ""), alike[0].caption, image)


def _labelled(exhibit: Exhibit, labels: Labels) -> Exhibit:
    title, y_label = (labels.in_text(text, exhibit.metrics) for text in (exhibit.title, exhibit.y_label))
    if exhibit.topic == "calibration":
        # Clinicians know a reliability diagram as a calibration plot.
        title = title.removesuffix(" diagram").replace("Reliability", "Calibration", 1)
    return exhibit.model_copy(update={"title": title, "y_label": y_label})


def _by_slice(section: Section, cells: Sequence[Cell]) -> Iterator[Figure]:
    """Draw the main score and the attacks by group or site. Gaps and drops are drawn in the tables."""
    valued = (cell for cell in cells if cell.value is not None and cell.low is not None and not cell.of)
    for (system, metric), rows in views.grouped(valued, lambda cell: (cell.system, cell.metric)).items():
        sliced = [cell for cell in rows if cell.slice]
        is_score = metric == section.info.about.primary or any(cell.attack for cell in sliced)
        if is_score and len(sliced) > 1:
            caption = "With 95% intervals."
            if any(views.lacks_interval(c) for c in cells if (c.system, c.metric) == (system, metric)):
                caption += " Those with too few cases for one are only in the table."
            caption += " A dashed line is the limit." if any(cell.gate for cell in rows) else ""
            caption += f" {REFUTES_ONLY}" if views.attacks(rows) else ""
            label = Labels(section.card).metric(metric)
            by = " and ".join(sorted({"site" if c.column == SITE_COLUMN else "group" for c in sliced}))
            title = f"{label} by {by}: {system}{MARKS.get(section.origin, '')}"
            if len(sliced) <= _MOST_SLICES:
                yield Figure(title, caption, interval_plot(rows, label))
            else:
                yield Figure(
                    title,
                    f"All {len(sliced):,}, from the lowest. A cross marks one that fails. {caption}",
                    ranked_plot(sliced, label),
                )
