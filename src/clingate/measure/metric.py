"""What a metric is called and what it means."""

from __future__ import annotations

from dataclasses import dataclass

from clingate.core.vocabulary import CHANGE_SUFFIX, Better, Dimension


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


PERTURBATION_DROP = Metric(
    name="perturbation_drop",
    dimension="robustness",
    better="lower",
    meaning="How much worse the score is, in absolute points, when the inputs are disturbed.",
    wrapper=True,
)


def share_text(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _metric(
    name: str, dimension: Dimension, better: Better, meaning: str, *, wrapper: bool = False
) -> Metric:
    return Metric(name=name, dimension=dimension, better=better, meaning=meaning, wrapper=wrapper)


SCORED_FRACTION = _metric(
    "scored_fraction",
    "accuracy",
    "higher",
    "The share of queries that were scored: not failed, refused, cut off or too long for the model.",
    wrapper=True,
)
