"""The measures that the tasks with a predictive model share: which metrics go through which wrappers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from clingate.core.estimate import Estimate, unavailable
from clingate.measure import efficiency, wrappers
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import Read
from clingate.privacy import metrics as privacy
from clingate.stats.intervals import mean_of, median_of
from clingate.tabular import fairness
from clingate.tabular.outcomes import (
    OutcomeKind,
    S,
    binary_metrics,
    class_metrics,
    regression,
    survival_metrics,
)
from clingate.tabular.risk_run import attack_by_loss, sample_of

METRICS: tuple[Metric, ...] = (
    *(*binary_metrics.metrics(), wrappers.UTILITY_LOSS, wrappers.PERTURBATION_DROP, wrappers.SITE_GAP),
    *(survival_metrics.C_INDEX, survival_metrics.UNO_C_INDEX),
    *(*regression.OWN_METRICS, *class_metrics.OWN_METRICS),
    *(fairness.DEMOGRAPHIC_PARITY_GAP, fairness.EQUALIZED_ODDS_GAP, wrappers.GROUP_GAP),
    *(privacy.EPSILON_SPENT, privacy.MIA_AUROC, privacy.MIA_TPR),
    *(efficiency.TRAINING_SECONDS, efficiency.LATENCY_MS, efficiency.PEAK_MEMORY_MB),
)
COMPARISON_GAP = Metric(
    name="comparison_gap",
    label="shortfall in {}",
    kind="comparison",
    dimension="accuracy",
    better="lower",
    meaning="How much worse a score is than the comparison system's, on the same patients.",
    wrapper=True,
)
BUDGET = Measure(metric=privacy.EPSILON_SPENT, compute=lambda e: privacy.epsilon_spent(e.run.guarantee))


@cache
def reader(kind: OutcomeKind[S]) -> Callable[[Evidence], S]:
    """Make the function that gives the wrappers a run's test predictions."""
    return lambda evidence: sample_of(kind, evidence.run, evidence.restricted)


def overall(kind: OutcomeKind[S], read: Read[S], own_metrics: Iterable[Metric]) -> Iterator[Measure]:
    """Measure every metric over all the test rows, with its plots."""
    for metric in kind.metrics(own_metrics):
        yield wrappers.overall(metric, read, exhibits=partial(kind.plots, metric))
    yield from kind.more_measures(read, tuple(own_metrics))


def breakdowns(
    kind: OutcomeKind[S],
    read: Read[S],
    own_metrics: Iterable[Metric],
    *,
    groups: Sequence[str] = (),
    sites: bool = False,
    perturbations: Sequence[str] = (),
    compare_to: str | None = None,
) -> Iterator[Measure]:
    """Give the standard breakdowns, and then put every metric through every wrapper that applies."""
    settings = (tuple(own_metrics), tuple(groups), sites, tuple(perturbations), compare_to)
    return iter(_shared_breakdowns(kind, read, *settings))


@lru_cache(maxsize=16)
def _shared_breakdowns(*settings: Any) -> tuple[Measure, ...]:
    """Make them once for the systems and profiles of a scenario, since there are hundreds."""
    return tuple(_breakdowns(*settings))


def _breakdowns(
    kind: OutcomeKind[S],
    read: Read[S],
    own_metrics: Sequence[Metric],
    groups: Sequence[str],
    sites: bool,
    perturbations: Sequence[str],
    compare_to: str | None,
) -> Iterator[Measure]:
    of_any = partial(wrappers.breakdowns, read=read, perturbations=perturbations, compare_to=compare_to)
    gatings = kind.metrics(own_metrics)
    # A user's metric may have displaced one of these.
    in_the_large = [metric for metric in kind.in_the_large if metric in gatings]
    yield from of_any(kind.primary)
    for metric in kind.drifting:
        yield from wrappers.breakdowns(metric, read, perturbations=perturbations, gating="explicit")
    if sites:
        yield wrappers.site_gap(kind.primary, read)
        for metric in (kind.primary, *kind.calibration):
            yield wrappers.by_site(metric, read, paired_since=2)
        yield from (wrappers.by_site(metric, read, gating="explicit") for metric in in_the_large)
        yield from kind.between_sites(read, lambda sample, _: sample.sites())
    for column in dict.fromkeys(groups):
        yield from kind.fairness(read, column)
        yield wrappers.by_group(kind.primary, read, column)
        yield from (wrappers.by_group(metric, read, column, gating="explicit") for metric in in_the_large)
    for metric, gating in gatings.items():
        yield from of_any(metric, groups=groups, sites=sites, gating=gating)


def membership(kind: OutcomeKind[Any]) -> Iterator[Measure]:
    """Measure the loss attack on membership."""
    return privacy.attack_measures(
        "loss",
        (privacy.MIA_AUROC, privacy.MIA_TPR),
        partial(attack_by_loss, kind),
        lambda evidence: evidence.run.facts.get("membership_note", ""),
    )


def costs() -> Iterator[Measure]:
    """Measure the time and memory of training, and the latency of one prediction."""

    def measure(metric: Metric, summary: Callable[[Sequence[float]], Estimate]) -> Measure:
        def compute(evidence: Evidence) -> Estimate:
            samples = evidence.run.facts[metric.name]
            return summary(samples) if samples else unavailable("clingate did not train this system.")

        return Measure(metric=metric, compute=compute)

    yield measure(efficiency.TRAINING_SECONDS, lambda seconds: mean_of(seconds, (0, float("inf"))))
    yield measure(efficiency.LATENCY_MS, median_of)
    yield measure(efficiency.PEAK_MEMORY_MB, lambda peaks: Estimate(value=max(peaks), method="sampled peak"))
