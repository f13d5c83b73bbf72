"""A metric: what it is called, what it means, and how it is estimated from a sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from clingate.core.about import MetricInfo, MetricKind, plain_label
from clingate.core.estimate import Estimate
from clingate.core.vocabulary import CHANGE_SUFFIX, Better, Dimension

if TYPE_CHECKING:
    from clingate.core.margins import Margins
    from clingate.core.scorecard import Cell
    from clingate.stats.binomial import Rate
    from clingate.stats.bootstrap import Draws

S = TypeVar("S", default=Any)


@dataclass(frozen=True, kw_only=True)
class Metric(Generic[S]):
    """A named quantity, and how to estimate it from a sample of type `S`.

    A metric with `draws` or `estimate` can be given to any wrapper. Tasks that estimate the same quantity in
    their own ways share its description, and their metrics are then equal.

    Parameters
    ----------
    name
        What gates and the scorecard call it.
    dimension
        Its column in the score matrix.
    better
        "higher", "lower", or "neither" for one with an ideal value.
    meaning
        A sentence for a reviewer.
    wrapper
        True for a gap, a drop or a change. A gate with no `slice` covers all its slices.
    label
        Its name in a report, in lower case. In a wrapper's, braces stand for the metric that it wraps.
    short_label
        What stands for those braces, if not its label.
    kind
        What part it plays in reports and comparisons, if it is no plain score. `MetricKind` lists them.
    claim
        What a good value suggests, such as "safe", where a system that does nothing would get one too. The
        metric then passes only on a sample that shows the system to do something.
    bounds
        The least and the greatest value that it can have.
    draws
        Gives its value on the sample and on each resample, for each seed. Differences are then paired.
    estimate
        Gives its estimate, where quantiles of the draws would not make a valid interval.
    difference
        Gives its value on one sample minus that on another of the same rows, likewise.
    rates
        For a proportion, gives its rate under each seed. Gaps between groups then get Newcombe's interval.
    margins
        Gives confidence limits that hold for a sample of any size, by which small groups are screened.
    point
        Gives its value alone, which is shown where a sample is too small for an interval.
    since
        The version of the thresholds that added it. A user's metric of its name displaces one above 1.
    shortfall
        Gives an undefined estimate if a sample is too small for it, and otherwise None.
    discloses
        Gives the counts that its value restates. It is withheld from restricted data if one is small. With
        None they are unknown, and its slices of restricted data are rounded.

    Examples
    --------
    >>> SAFE_SHARE = Metric(name="safe_share", dimension="safety", better="higher", meaning="Safe doses.")
    """

    name: str
    dimension: Dimension
    better: Better
    meaning: str
    wrapper: bool = False
    label: str = ""
    short_label: str = ""
    kind: MetricKind = "score"
    claim: str = field(default="", compare=False)
    bounds: tuple[float, float] = field(default=(-math.inf, math.inf), compare=False)
    draws: Callable[[S], list[Draws]] | None = field(default=None, compare=False, repr=False)
    estimate: Callable[[S], Estimate] | None = field(default=None, compare=False, repr=False)
    difference: Callable[[S, S], Estimate] | None = field(default=None, compare=False, repr=False)
    rates: Callable[[S], list[Rate]] | None = field(default=None, compare=False, repr=False)
    margins: Callable[[S], Margins | None] | None = field(default=None, compare=False, repr=False)
    point: Callable[[S], float] | None = field(default=None, compare=False, repr=False)
    since: int = field(default=1, compare=False, repr=False)
    shortfall: Callable[[S], Estimate | None] = field(default=lambda _: None, compare=False, repr=False)
    discloses: Callable[[S], Iterable[float]] | None = field(default=lambda _: (), compare=False, repr=False)


def change_in(metric: Metric) -> Metric:
    """Describe a metric's change from a baseline."""
    return Metric(
        name=metric.name + CHANGE_SUFFIX,
        dimension=metric.dimension,
        better=metric.better,
        meaning=f"{metric.name} now, minus {metric.name} in the baseline, on the same patients.",
        label=f"change in {metric.label}" if metric.label else "",
        wrapper=True,
        bounds=bounds_of_difference(metric.bounds),
    )


def bounds_of_difference(bounds: tuple[float, float]) -> tuple[float, float]:
    """Give the least and the greatest difference between two values within these bounds."""
    return bounds[0] - bounds[1], bounds[1] - bounds[0]


def describe_metrics(cells: Iterable[Cell], known: Mapping[str, Metric]) -> dict[str, MetricInfo]:
    """Give the label and kind of each metric that these cells measure, wrap or show a change in."""
    described = {}
    for name in dict.fromkeys(name for cell in cells for name in (cell.metric, cell.of) if name):
        base = name.removesuffix(CHANGE_SUFFIX)
        info = MetricInfo(label=plain_label(base))
        if metric := known.get(base):
            label = metric.label or info.label
            info = MetricInfo(label=label, short_label=metric.short_label, kind=metric.kind)
        described[base] = info
        described.setdefault(name, MetricInfo(label=f"change in {info.label}"))
    return described


# Below this share of scored items, the unscored ones could hide a failing score.
LEAST_SCORED = 0.98

SCORED_FRACTION = Metric(
    name="scored_fraction",
    kind="coverage",
    label="share of items scored",
    dimension="accuracy",
    better="higher",
    meaning="The share of items that were scored: not failed, refused, cut off or too long for the model.",
    wrapper=True,
    bounds=(0, 1),
)
