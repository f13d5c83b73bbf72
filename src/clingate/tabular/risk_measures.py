"""The measures of a risk model, each tied to the part of a run that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable
from clingate.core.scorecard import Exhibit
from clingate.measure import efficiency
from clingate.measure.levels import SITE, Levels
from clingate.measure.metric import PERTURBATION_DROP, Metric
from clingate.measure.predictions import AUROC, Predictions, RiskMetric
from clingate.measure.task import Evidence, Finding, Measure
from clingate.privacy import metrics
from clingate.stats.intervals import mean_of, median_of
from clingate.tabular import fairness, robustness
from clingate.tabular import fairness as exposure
from clingate.tabular.outcomes import binary
from clingate.tabular.outcomes.binary import decision_curve, reliability_diagram
from clingate.tabular.risk_run import Reader
from clingate.tabular.robustness import UTILITY_LOSS, paired_difference

PLAIN_METRICS = (
    *(AUROC, binary.AUPRC, binary.F1, binary.SENSITIVITY, binary.SPECIFICITY, binary.NET_BENEFIT),
    *(binary.BRIER, binary.ECE, binary.CALIBRATION_SLOPE, binary.CALIBRATION_INTERCEPT),
)
SITE_METRICS = (AUROC, binary.ECE, binary.CALIBRATION_SLOPE, binary.CALIBRATION_INTERCEPT)
METRICS: tuple[Metric, ...] = (
    *(*PLAIN_METRICS, UTILITY_LOSS, PERTURBATION_DROP, robustness.SITE_GAP),
    *(fairness.DEMOGRAPHIC_PARITY_GAP, fairness.EQUALIZED_ODDS_GAP),
    *(metrics.EPSILON_SPENT, metrics.MIA_AUROC, metrics.MIA_TPR),
    *(efficiency.TRAINING_SECONDS, efficiency.LATENCY_MS, efficiency.PEAK_MEMORY_MB),
)
_CURVES: dict[str, Callable[[Predictions], Exhibit | None]] = {
    binary.ECE.name: reliability_diagram,
    binary.NET_BENEFIT.name: decision_curve,
}
_NOT_TRAINED = "clingate did not train this system."


def overall(read: Reader, own_metrics: Iterable[Metric] = ()) -> Iterator[Measure]:
    own = (metric for metric in own_metrics if isinstance(metric, RiskMetric))
    return (plain(read, metric) for metric in (*PLAIN_METRICS, *own))


def plain(read: Reader, metric: RiskMetric) -> Measure:
    curve = _CURVES.get(metric.name)
    return Measure(
        metric=metric,
        compute=lambda e: metric.estimate(read(e).predictions),
        change=lambda e, old: paired_difference(metric, read(e).predictions, read(e).paired_with(read(old))),
        exhibits=lambda e: [curve(read(e).predictions)] if curve else [],
    )


def utility_loss(read: Reader, other: str) -> Measure:
    def compute(evidence: Evidence) -> Estimate:
        own = read(evidence)
        theirs = own.paired_with(read(evidence, evidence.comparison))
        return paired_difference(AUROC, theirs, own.predictions).noting(f"Against {other}.")

    return Measure(metric=UTILITY_LOSS, of=AUROC.name, compute=compute, compares=True)


def by_group(read: Reader, column: str) -> Iterator[Measure]:
    def over_levels(compute: Callable[[Predictions, Levels], Finding]) -> Callable[[Evidence], Finding]:
        def computed(evidence: Evidence) -> Finding:
            levels = read(evidence).group(column)
            if levels is None:
                return unavailable(f"The data has no column for {column}.")
            return compute(read(evidence).predictions, levels)

        return computed

    def rates(evidence: Evidence) -> list[Exhibit]:
        levels = read(evidence).group(column)
        return [] if levels is None else [fairness.rates_table(read(evidence).predictions, levels)]

    def change(evidence: Evidence, old: Evidence) -> Finding:
        before = read(evidence).paired_with(read(old))
        return over_levels(lambda now, levels: fairness.change_by_level(AUROC, now, before, levels))(evidence)

    parity, odds = over_levels(fairness.demographic_parity_gap), over_levels(fairness.equalized_odds_gap)
    yield Measure(metric=fairness.DEMOGRAPHIC_PARITY_GAP, slice=column, compute=parity)
    yield Measure(metric=fairness.EQUALIZED_ODDS_GAP, slice=column, compute=odds, exhibits=rates)
    within = over_levels(lambda predictions, levels: fairness.by_level(AUROC, predictions, levels))
    yield Measure(metric=AUROC, by=column, dimension="fairness", compute=within, change=change)


def by_site(read: Reader) -> Iterator[Measure]:
    def sites(evidence: Evidence) -> tuple[Predictions, Levels]:
        levels = read(evidence).sites()
        assert levels is not None
        return read(evidence).predictions, levels

    def within(metric: RiskMetric) -> Measure:
        def compute(evidence: Evidence) -> Finding:
            found = fairness.by_level(metric, *sites(evidence))
            return {name.removeprefix(f"{SITE}="): estimate for name, estimate in found.items()}

        return Measure(metric=metric, by=SITE, dimension="robustness", compute=compute)

    yield Measure(
        metric=robustness.SITE_GAP,
        of=AUROC.name,
        by=SITE,
        compute=lambda e: robustness.site_gaps(AUROC, *sites(e)),
    )
    yield from map(within, SITE_METRICS)


def under_perturbations(read: Reader, names: Sequence[str]) -> Iterator[Measure]:
    def measure(name: str) -> Measure:
        def compute(evidence: Evidence) -> Estimate:
            applied = evidence.run.facts["perturbations"].get(name)
            if applied is None:
                return unavailable("Stored predictions cannot be made again for altered inputs.")
            if applied["refused"]:
                raise InputError(
                    f"The system cannot score the inputs under '{name}'. {applied['refused']} Make it handle "
                    "them, or leave this out of the scenario's `perturbations`."
                )
            results = read(evidence)
            drop = robustness.perturbation_drop(
                AUROC, results.predictions, results.perturbed(name), applied["changed"]
            )
            return drop.noting(applied["description"]) if applied["changed"] else drop

        return Measure(metric=PERTURBATION_DROP, of=AUROC.name, slice=name, compute=compute)

    return map(measure, names)


def budget() -> Measure:
    return Measure(metric=metrics.EPSILON_SPENT, compute=lambda e: metrics.epsilon_spent(e.run.guarantee))


def membership(read: Reader) -> Iterator[Measure]:
    def attacked(score: Callable[[Predictions], Estimate]) -> Callable[[Evidence], Estimate]:
        def compute(evidence: Evidence) -> Estimate:
            attack = read(evidence).attack
            if attack is None:
                return unavailable("The system's training rows are not known.")
            return score(attack).noting(evidence.run.facts.get("membership_note", ""))

        return compute

    def curve(evidence: Evidence) -> Iterator[Exhibit | None]:
        if (attack := read(evidence).attack) is not None:
            yield exposure.attack_roc(attack, "loss", (metrics.MIA_AUROC.name, metrics.MIA_TPR.name))

    yield Measure(
        metric=metrics.MIA_AUROC, compute=attacked(metrics.mia_auroc), exhibits=curve, attack="loss"
    )
    yield Measure(metric=metrics.MIA_TPR, compute=attacked(metrics.mia_tpr), attack="loss")


def costs() -> Iterator[Measure]:
    def measure(metric: Metric, summary: Callable[[Sequence[float]], Estimate]) -> Measure:
        def compute(evidence: Evidence) -> Estimate:
            samples = evidence.run.facts[metric.name]
            return summary(samples) if samples else unavailable(_NOT_TRAINED)

        return Measure(metric=metric, compute=compute)

    yield measure(efficiency.TRAINING_SECONDS, lambda seconds: mean_of(seconds, (0, float("inf"))))
    yield measure(efficiency.LATENCY_MS, median_of)
    yield measure(efficiency.PEAK_MEMORY_MB, lambda peaks: Estimate(value=max(peaks), method="sampled peak"))
