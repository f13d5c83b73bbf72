"""Which plots a scenario or a failing case gets, the trade-off of privacy and utility among them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from clingate.core.scorecard import REFUTES_ONLY, Cell, Exhibit, Scorecard
from clingate.report import views
from clingate.report.labels import metric_label, with_labels
from clingate.report.plots import interval_plot, line_plot, point_plot
from clingate.report.views import Section, is_calibration_plot, sections

# Privacy against utility: a point for each system of a scenario, from its cells.

# The plainest measures come first. A scenario that has none of them gets one of its own dimension.
_PRIVACY = ("extraction_yield", "phi_false_negative_rate", "reply_leak_rate", "mia_auroc")
_UTILITY = ("auroc", "accuracy", "phi_precision", "held_out_perplexity", "column_shapes")
_BUDGET = "epsilon_spent"
_ROLES = ("candidate", "reference", "control")
_MOST_POINTS = 12


@dataclass(frozen=True)
class Tradeoff:
    """Each point is a system's cell of privacy and its cell of utility. `levels` have only the second."""

    points: Sequence[tuple[Cell, Cell]]
    levels: Sequence[Cell]


def tradeoff(section: Section) -> Tradeoff | None:
    whole = [cell for cell in section.cells if cell.value is not None and not cell.slice and not cell.of]
    by_metric = {
        metric: {cell.system: cell for cell in cells}
        for metric, cells in views.grouped(whole, lambda cell: cell.metric).items()
    }

    def choices(preferred: Sequence[str], dimension: str) -> list[dict[str, Cell]]:
        own = [cell.metric for cell in whole if cell.dimension == dimension and cell.metric != _BUDGET]
        return [by_metric[name] for name in dict.fromkeys([*preferred, *own]) if name in by_metric]

    utilities = choices(_UTILITY, "accuracy")
    privacies = [*choices(_PRIVACY, "privacy"), *([by_metric[_BUDGET]] if _BUDGET in by_metric else [])]
    pairs = [(privacy, utility) for privacy in privacies for utility in utilities]
    pairs = [
        pair for pair in pairs if any(name in pair[0] and name in pair[1] for name in section.candidates)
    ]
    if not pairs:
        return None
    privacy, utility = next((pair for pair in pairs if len(pair[0].keys() & pair[1].keys()) > 1), pairs[0])
    systems = sorted(utility, key=lambda name: _ROLES.index(utility[name].role))
    points = [(privacy[name], utility[name]) for name in systems if name in privacy]
    # A system that has no budget has no place on that axis.
    levels = [utility[name] for name in systems if name not in privacy and points[0][0].metric == _BUDGET]
    return Tradeoff(points[:_MOST_POINTS], levels[:3])


# Which plots a scenario or a failing case gets.

_MOST_SYSTEMS, _MOST_SLICES = 6, 40
_BEST = {
    ("lower", "higher"): "top left",
    ("lower", "lower"): "bottom left",
    ("higher", "higher"): "top right",
    ("higher", "lower"): "bottom right",
}
_MARKS = {"simulated": " (simulated data)", "semi-synthetic": " (semi-synthetic data)"}


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    image: str


def scenario_figures(scorecard: Scorecard, scenario: str) -> Iterator[Figure]:
    for section in sections(scorecard):
        if section.id == scenario:
            yield from general_figures(section)
            yield from privacy_figures(section, scorecard.better)


def general_figures(section: Section) -> Iterator[Figure]:
    """Calibration first. Those on privacy are in its own chapter."""
    exhibits = [each for each in section.exhibits if not is_on_privacy(each, section)]
    yield from _drawn(section, sorted(exhibits, key=lambda each: not is_calibration_plot(each)))
    yield from _by_slice(section, [cell for cell in section.measured if cell.dimension != "privacy"])


def privacy_figures(section: Section, better: Mapping[str, str]) -> Iterator[Figure]:
    if (found := tradeoff(section)) is not None:
        x, y = (cell.metric for cell in found.points[0])
        caption = "A point for each system, with 95% intervals where they exist. Dotted lines are limits."
        caption += " Dashed lines are systems with no guarantee." if found.levels else ""
        if corner := _BEST.get((better.get(x, ""), better.get(y, ""))):
            caption = f"The {corner} is best. {caption}"
        title = "Privacy against utility" + _MARKS.get(section.origin, "")
        yield Figure(
            title, caption, point_plot(found.points, found.levels, (metric_label(x), metric_label(y)))
        )
    yield from _drawn(section, [each for each in section.exhibits if is_on_privacy(each, section)])
    yield from _by_slice(section, [cell for cell in section.measured if cell.dimension == "privacy"])


def is_on_privacy(exhibit: Exhibit, section: Section) -> bool:
    private = (cell for cell in section.cells if cell.dimension == "privacy")
    return exhibit.name.endswith("against epsilon") or any(cell.metric in exhibit.metrics for cell in private)


def case_images(cells: Sequence[Cell], exhibits: Sequence[Exhibit]) -> Iterator[str]:
    """The case's intervals against their limits, then any plot that explains its metric."""
    if valued := [cell for cell in cells if cell.value is not None]:
        yield interval_plot(valued)
    for exhibit in exhibits:
        if exhibit.kind == "plot" and cells[0].metric in exhibit.metrics:
            yield line_plot([exhibit])


def _drawn(section: Section, exhibits: Sequence[Exhibit]) -> Iterator[Figure]:
    roles = {cell.system: cell.role for cell in section.cells}
    plots: dict[str, list[Exhibit]] = {}
    for exhibit in exhibits:
        shown = exhibit.with_controls or roles.get(exhibit.system or "") != "control"
        if exhibit.kind == "plot" and shown and any(each.x and not each.guide for each in exhibit.series):
            plots.setdefault(exhibit.name, []).append(_in_words(exhibit))
    for alike in plots.values():
        alike.sort(key=lambda exhibit: roles.get(exhibit.system or "") != "candidate")
        for start in range(0, len(alike), _MOST_SYSTEMS):
            image = line_plot(alike[start : start + _MOST_SYSTEMS])
            yield Figure(alike[0].title + _MARKS.get(section.origin, ""), alike[0].caption, image)


def _in_words(exhibit: Exhibit) -> Exhibit:
    title = exhibit.title.replace("Reliability diagram", "Calibration").replace("Reliability", "Calibration")
    texts = {"title": title, "y_label": exhibit.y_label}
    return exhibit.model_copy(update={key: with_labels(text, exhibit.metrics) for key, text in texts.items()})


def _by_slice(section: Section, cells: Sequence[Cell]) -> Iterator[Figure]:
    """A score in each group or site. Gaps and drops are drawn against their limits in the tables."""
    valued = (cell for cell in cells if cell.value is not None and cell.low is not None and not cell.of)
    for (system, metric), own in views.grouped(valued, lambda cell: (cell.system, cell.metric)).items():
        sliced = [cell for cell in own if cell.slice]
        is_score = metric in ("auroc", "accuracy", "phi_recall") or any(cell.attack for cell in sliced)
        if is_score and 1 < len(sliced) <= _MOST_SLICES:
            caption = "With 95% intervals."
            caption += " A dashed line is the limit." if any(cell.gate for cell in own) else ""
            caption += f" {REFUTES_ONLY}" if views.attacks(own) else ""
            title = f"{metric_label(metric)} by group: {system}{_MARKS.get(section.origin, '')}"
            yield Figure(title, caption, interval_plot(own, metric_label(metric)))
