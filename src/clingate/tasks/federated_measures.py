"""The measures of a federated run.

Its table is that of a risk run, with `site`. Where the system was federated, the facts `round_aurocs`,
`round_bytes` and `round_seconds` have a list for each seed, with a number for each round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from clingate.core.estimate import Estimate, unavailable
from clingate.core.exhibit import Exhibit
from clingate.metrics import fairness, federation, privacy
from clingate.metrics.accuracy import AUROC
from clingate.metrics.calibration import BRIER, ECE
from clingate.metrics.comparison import paired_difference
from clingate.metrics.federation import COMPARISON_GAP, MEGABYTES_EXCHANGED, ROUNDS_TO_CONVERGE, WORST_SITE
from clingate.metrics.groups import Levels
from clingate.metrics.predictions import Predictions, RiskMetric
from clingate.stats.intervals import unpaired_difference
from clingate.stats.levels import Floats
from clingate.tasks import risk_measures
from clingate.tasks.risk_table import SITE, Reader, RiskResults
from clingate.tasks.task import Evidence, Finding, Measure

METRICS = (*risk_measures.METRICS, COMPARISON_GAP, WORST_SITE, ROUNDS_TO_CONVERGE, MEGABYTES_EXCHANGED)
_NOT_FEDERATED = "The system was not trained in rounds."


def worst_site(read: Reader) -> Measure:
    return Measure(
        metric=WORST_SITE,
        of=AUROC.name,
        compute=lambda e: federation.worst_site(read(e).predictions, _sites(read(e))),
    )


def comparisons(read: Reader, other: str, groups: Sequence[str]) -> Iterator[Measure]:
    """Gaps to the system `other`: by site, in calibration, in fairness and under attack."""

    def gap(compute: Callable[[RiskResults, RiskResults], Finding]) -> Callable[[Evidence], Finding]:
        def against(estimate: Estimate) -> Estimate:
            return estimate if estimate.value is None else estimate.noting(f"Against {other}.")

        def computed(evidence: Evidence) -> Finding:
            found = compute(read(evidence), read(evidence, evidence.comparison))
            if isinstance(found, Estimate):
                return against(found)
            return {name: against(estimate) for name, estimate in found.items()}

        return computed

    def measure(of: str, compute: Callable[[RiskResults, RiskResults], Finding], **more: Any) -> Measure:
        return Measure(metric=COMPARISON_GAP, of=of, compute=gap(compute), compares=True, **more)

    for metric in (BRIER, ECE):
        yield measure(metric.name, partial(_overall_gap, metric), dimension="calibration")
    for metric in (AUROC, BRIER):
        yield measure(metric.name, partial(_site_gaps, metric), by=SITE, dimension="robustness")
    for group in groups:
        odds = fairness.EQUALIZED_ODDS_GAP.name
        yield measure(odds, partial(_fairness_gap, group), slice=group, dimension="fairness")
    yield measure(privacy.MIA_AUROC.name, _membership_gap, dimension="privacy", attack="loss")


def convergence(read: Reader, other: str | None) -> Iterator[Measure]:
    def target(evidence: Evidence) -> float:
        theirs = read(evidence).paired_with(read(evidence, evidence.comparison))
        return float(np.mean([draws.value for draws in AUROC.draws(theirs)]))

    def rounds(evidence: Evidence) -> Estimate:
        if not evidence.run.facts["round_bytes"]:
            return unavailable(_NOT_FEDERATED)
        if (shortfall := AUROC.shortfall(read(evidence).predictions)) is not None:
            return shortfall
        curves, sent, seconds = (_by_round(evidence, name) for name in ("aurocs", "bytes", "seconds"))
        return federation.rounds_to_converge(curves, target(evidence), sent, seconds).noting(
            f"Against {other}."
        )

    def curve(evidence: Evidence) -> Iterator[Exhibit]:
        if evidence.run.facts["round_aurocs"]:
            marks = [] if other is None else [(other, target(evidence))]
            yield federation.convergence_curve(_by_round(evidence, "aurocs"), marks)

    if other is not None:
        yield Measure(metric=ROUNDS_TO_CONVERGE, compute=rounds, compares=True, exhibits=curve)
    yield Measure(metric=MEGABYTES_EXCHANGED, compute=_traffic, exhibits=curve if other is None else None)


def _traffic(evidence: Evidence) -> Estimate:
    if not evidence.run.facts["round_bytes"]:
        return unavailable(_NOT_FEDERATED)
    sent = _by_round(evidence, "bytes")
    return Estimate(
        value=float(sent.sum(axis=1).mean()) / federation.MEGABYTE,
        method="serialized messages",
        note=f"Over {sent.shape[1]} rounds, without the transport's own headers.",
    )


def _by_round(evidence: Evidence, name: str) -> Floats:
    return np.array(evidence.run.facts[f"round_{name}"], dtype=float)


def _sites(results: RiskResults) -> Levels:
    levels = results.sites()
    assert levels is not None
    return levels


def _worse_by(metric: RiskMetric, own: Predictions, theirs: Predictions) -> Estimate:
    return paired_difference(metric, *((theirs, own) if metric.better == "higher" else (own, theirs)))


def _overall_gap(metric: RiskMetric, own: RiskResults, other: RiskResults) -> Estimate:
    return _worse_by(metric, own.predictions, own.paired_with(other))


def _site_gaps(metric: RiskMetric, own: RiskResults, other: RiskResults) -> Finding:
    sites, theirs = _sites(own), own.paired_with(other)
    return {
        name: sites.masked(_worse_by(metric, own.predictions.take(rows), theirs.take(rows)))
        for name, rows in sites.rows.items()
    } or sites.too_few("a level")


def _fairness_gap(group: str, own: RiskResults, other: RiskResults) -> Estimate:
    levels = own.group(group)
    if levels is None:
        return unavailable(f"The data has no column for {group}.")
    sides = (own.predictions, own.paired_with(other))
    return unpaired_difference(*(fairness.equalized_odds_gap(side, levels) for side in sides))


def _membership_gap(own: RiskResults, other: RiskResults) -> Estimate:
    if own.attack is None or other.attack is None:
        return unavailable("The training rows of one of the two systems are not known.")
    return paired_difference(AUROC, own.attack, own.attack.rescored(other.attack.scores)).updated(events=None)
