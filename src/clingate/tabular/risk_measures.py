"""The measures that the tasks with a risk model share: which metrics go through which wrappers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from clingate.core.estimate import Estimate, unavailable
from clingate.core.scorecard import Exhibit
from clingate.measure import efficiency, wrappers
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, Predictions, RiskMetric
from clingate.measure.task import Evidence, Gating, Measure
from clingate.measure.wrappers import Read
from clingate.privacy import metrics as privacy
from clingate.stats.intervals import mean_of, median_of
from clingate.tabular import fairness
from clingate.tabular.outcomes import binary
from clingate.tabular.risk_run import attack_by_loss

SITE_METRICS = (AUROC, binary.ECE, binary.CALIBRATION_SLOPE, binary.CALIBRATION_INTERCEPT)
METRICS: tuple[Metric, ...] = (
    *(*binary.metrics(), wrappers.UTILITY_LOSS, wrappers.PERTURBATION_DROP, wrappers.SITE_GAP),
    *(fairness.DEMOGRAPHIC_PARITY_GAP, fairness.EQUALIZED_ODDS_GAP),
    *(privacy.EPSILON_SPENT, privacy.MIA_AUROC, privacy.MIA_TPR),
    *(efficiency.TRAINING_SECONDS, efficiency.LATENCY_MS, efficiency.PEAK_MEMORY_MB),
)
# Every breakdown of each of these would crowd the matrix, so they get those that a gate asks for.
_ON_REQUEST = (
    *(*SITE_METRICS, binary.AUPRC, binary.F1, binary.SENSITIVITY, binary.SPECIFICITY),
    *(binary.NET_BENEFIT, binary.BRIER),
)
_CURVES = {binary.ECE: binary.reliability_diagram, binary.NET_BENEFIT: binary.decision_curve}


def risk_metrics(own_metrics: Iterable[Metric]) -> dict[RiskMetric, Gating]:
    """List the metrics of predicted risks, with the suite's own, and how the breakdowns of each are gated."""
    metrics = (*binary.metrics(), *(metric for metric in own_metrics if isinstance(metric, RiskMetric)))
    return {metric: "on request" if metric in _ON_REQUEST else "explicit" for metric in metrics}


def whole(metric: RiskMetric, read: Read[Predictions]) -> Measure:
    """Measure a metric over all the test rows, with its plot if it has one."""
    curve = _CURVES.get(metric)
    return wrappers.overall(metric, read, exhibits=lambda sample: [curve(sample)] if curve else [])


def overall(read: Read[Predictions], own_metrics: Iterable[Metric] = ()) -> Iterator[Measure]:
    """Measure every metric over all the test rows."""
    return (whole(metric, read) for metric in risk_metrics(own_metrics))


def by_groups(read: Read[Predictions], columns: Iterable[str]) -> Iterator[Measure]:
    """Measure parity, equalized odds and each level's AUROC, for each group column."""
    for column in dict.fromkeys(columns):
        yield from fairness.parity_and_odds(read, column)
        yield wrappers.by_group(AUROC, read, column)


def by_site(read: Read[Predictions]) -> Iterator[Measure]:
    """Measure discrimination and calibration at each site, and the AUROC that each loses to the others."""
    yield wrappers.site_gap(AUROC, read)
    yield from (wrappers.by_site(metric, read, paired=False) for metric in SITE_METRICS)


def breakdowns(
    read: Read[Predictions],
    own_metrics: Iterable[Metric],
    *,
    groups: Sequence[str] = (),
    sites: bool = False,
    perturbations: Sequence[str] = (),
    compare_to: str | None = None,
) -> Iterator[Measure]:
    """Put every metric through every wrapper that the scenario allows, beyond the standard measures."""
    for metric, gating in risk_metrics(own_metrics).items():
        yield from wrappers.breakdowns(
            metric,
            read,
            groups=groups,
            sites=sites,
            perturbations=perturbations,
            compare_to=compare_to,
            gating=gating,
        )


def budget() -> Measure:
    """Measure the epsilon that training spent."""
    return Measure(metric=privacy.EPSILON_SPENT, compute=lambda e: privacy.epsilon_spent(e.run.guarantee))


def membership() -> Iterator[Measure]:
    """Measure the loss attack on membership."""

    def attacked(score: Callable[[Predictions], Estimate]) -> Callable[[Evidence], Estimate]:
        def compute(evidence: Evidence) -> Estimate:
            if isinstance(attack := attack_by_loss(evidence), Estimate):
                return attack
            return score(attack).noting(evidence.run.facts.get("membership_note", ""))

        return compute

    def curve(evidence: Evidence) -> Iterator[Exhibit | None]:
        if not isinstance(attack := attack_by_loss(evidence), Estimate):
            yield privacy.attack_roc(attack, "loss", (privacy.MIA_AUROC.name, privacy.MIA_TPR.name))

    yield Measure(
        metric=privacy.MIA_AUROC, compute=attacked(privacy.mia_auroc), exhibits=curve, attack="loss"
    )
    yield Measure(metric=privacy.MIA_TPR, compute=attacked(privacy.mia_tpr), attack="loss")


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
