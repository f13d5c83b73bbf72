"""Privacy against utility: one plot for each scenario, or for all those that can be compared."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from clingate.core.scorecard import Cell, Guarantee
from clingate.core.vocabulary import NO_OUTCOME, Dimension
from clingate.report import matrix, views
from clingate.report.figures import MARKS, Figure
from clingate.report.labels import Labels
from clingate.report.plots import Point, point_plot
from clingate.report.views import Section

_MOST_POINTS, _MOST_LEVELS = 16, 3
_ROLES = ("candidate", "reference", "control")
_BEST_CORNER = {
    ("lower", "higher"): "top left",
    ("lower", "lower"): "bottom left",
    ("higher", "higher"): "top right",
    ("higher", "lower"): "bottom right",
}


@dataclass(frozen=True)
class Tradeoff:
    """One scenario's systems. A point has a system's cell of privacy and of utility, a level only utility."""

    section: Section
    points: Sequence[tuple[Cell, Cell]]
    levels: Sequence[Cell]

    def guarantee(self, system: str) -> Guarantee | None:
        """Return a system's guarantee, if it has one."""
        return next((info.guarantee for info in self.section.info.systems if info.name == system), None)

    def unmet(self, system: str) -> str:
        """Give the state of a candidate's worst unmet gate on privacy, which its point may not show."""
        cells = [cell for cell in self.section.candidates.get(system, ()) if cell.dimension == "privacy"]
        states = {"fails" if cell.verdict == "fail" else matrix.state(cell) for cell in cells}
        return next((state for state in ("fails", "no_result", "undecided", "waived") if state in states), "")

    @property
    def method(self) -> str:
        """How its two axes were measured, as far as that may differ from another scenario."""
        about = self.section.info.about
        title, knowledge = about.attacks.get(self.points[0][0].attack or "", ("", ""))
        attack = f"Attack: {title[:1].lower()}{title[1:]}. {knowledge}" if title else ""
        # Only the results for data with an outcome are those of a model.
        is_trained_on = about.releases and self.points[0][1].metric == about.primary
        utility = f" Utility is that of a model trained on the {about.releases}." if is_trained_on else ""
        return (attack + utility).strip()


@dataclass(frozen=True)
class Panel:
    """The scenarios of one plot. Several share their cohort, outcome, held-out patients and both metrics."""

    members: Sequence[Tradeoff]

    @property
    def figure(self) -> Figure:
        """Its plot."""
        section, levels = self.members[0].section, self.members[0].levels
        labels, better = Labels(section.card), section.card.better
        x, y = (cell.metric for cell in self.members[0].points[0])
        points = [Point(*pair, member.section.title) for member in self.members for pair in member.points]
        corner = _BEST_CORNER.get((better.get(x, ""), better.get(y, "")))
        caption = [
            f"The {corner} is best." if corner else "",
            "Lines through a point are 95% intervals, and a dashed line is a limit.",
            "Hollow points are not up for release."
            if any(p.utility.role != "candidate" for p in points)
            else "",
            "A line of dots and dashes is a system with no guarantee." if levels else "",
        ]
        image = point_plot(points, levels, (labels.metric(x), labels.metric(y)))
        return Figure(
            "Privacy against utility" + MARKS.get(section.origin, ""), " ".join(filter(None, caption)), image
        )


def panels(sections: Sequence[Section]) -> Iterator[Panel]:
    """Gather the scenarios into plots, those that share one first."""
    plotted = [_without_controls(own) for own in map(tradeoff, sections) if own]
    for members in sorted(views.grouped(plotted, _comparable).values(), key=len, reverse=True):
        # One system alone has nothing to trade against.
        if sum(len(member.points) + len(member.levels) for member in members) > 1:
            yield Panel(members)


def _comparable(own: Tradeoff) -> Hashable:
    """Give a key that is equal only for scenarios whose points may share their axes.

    The digest of a table with an outcome covers its rows, inputs and outcomes, and which rows are held out.
    """
    info, (privacy, utility) = own.section.info, own.points[0]
    is_measured = privacy.attack and own.section.kind(privacy) != "budget"
    # Other scores, such as one at a horizon, depend on settings that the digest does not cover.
    is_main = utility.metric == info.about.primary and info.about.outcome != NO_OUTCOME
    if info.data is None or not (is_measured and is_main):
        return info.id
    return info.data.digest, info.about.outcome, privacy.metric, utility.metric, utility.n


def _without_controls(own: Tradeoff) -> Tradeoff:
    """Drop the planted leaks, which would crowd the real systems into a corner, if two others remain."""
    real = [pair for pair in own.points if pair[0].role != "control"]
    return replace(own, points=real) if len(real) > 1 else own


def tradeoff(section: Section) -> Tradeoff | None:
    """Choose a metric of privacy and one of utility that a candidate has, and if possible another system."""
    whole = [cell for cell in section.cells if cell.value is not None and not cell.slice and not cell.of]
    whole = [cell for cell in whole if not views.lacks_interval(cell)]
    by_metric = {
        metric: {cell.system: cell for cell in cells}
        for metric, cells in views.grouped(whole, lambda cell: cell.metric).items()
    }

    def choices(preferred: Sequence[str], dimension: Dimension) -> list[dict[str, Cell]]:
        """The task's own choices come first, and the budget last, since it is no measurement."""
        others = sorted(whole, key=lambda cell: section.kind(cell) == "budget")
        names = dict.fromkeys([*preferred, *(cell.metric for cell in others if cell.dimension == dimension)])
        return [by_metric[name] for name in names if name in by_metric]

    pairs = [
        (privacy, utility)
        for privacy in choices(section.info.about.leakage, "privacy")
        for utility in choices(section.info.about.utility, "accuracy")
        if privacy.keys() & utility.keys() & section.candidates.keys()
    ]
    if not pairs:
        return None
    privacy, utility = next((pair for pair in pairs if len(pair[0].keys() & pair[1].keys()) > 1), pairs[0])
    systems = sorted(utility, key=lambda name: _ROLES.index(utility[name].role))
    points = [(privacy[name], utility[name]) for name in systems if name in privacy]
    # A system that has no budget has no place on that axis.
    is_budget = section.kind(points[0][0]) == "budget"
    levels = [utility[name] for name in systems if is_budget and name not in privacy]
    return Tradeoff(section, points[:_MOST_POINTS], levels[:_MOST_LEVELS])
