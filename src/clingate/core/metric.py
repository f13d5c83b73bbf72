"""What a metric is called and what it means."""

from __future__ import annotations

from dataclasses import dataclass

from clingate.core.vocabulary import Better, Dimension

CHANGE_SUFFIX = "_change"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A named quantity. A gate with no `slice` covers every slice of a `wrapper`."""

    name: str
    dimension: Dimension
    better: Better
    meaning: str
    wrapper: bool = False


def change_in(metric: Metric) -> Metric:
    return Metric(
        name=metric.name + CHANGE_SUFFIX,
        dimension=metric.dimension,
        better=metric.better,
        meaning=f"{metric.name} now, minus {metric.name} in the baseline, on the same patients.",
        wrapper=True,
    )
