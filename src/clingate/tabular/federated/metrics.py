"""The metrics of federated learning, and the measures of its runs.

The table is that of a risk run, with `site`. Where the system was federated, the facts `round_aurocs`,
`round_bytes` and `round_seconds` have a list for each seed, with a number for each round.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scorecard import Exhibit, Series
from clingate.core.vocabulary import POOLED
from clingate.measure.complements import protected
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, LEAST_FOR_RANKING, Predictions
from clingate.measure.sample import difference, draws_of, estimate
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import versus, widest_gap
from clingate.privacy.metrics import MIA_AUROC
from clingate.stats.bootstrap import Floats, Z
from clingate.stats.intervals import bonferroni_z
from clingate.tabular import fairness, risk_measures
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.outcomes.binary_metrics import BRIER, ECE
from clingate.tabular.risk_measures import COMPARISON_GAP
from clingate.tabular.risk_run import attack_by_loss

_TOLERANCE = 0.01
_MEGABYTE = 1e6
_NOT_FEDERATED = "The system was not trained in rounds."

ROUNDS_TO_CONVERGE = Metric(
    name="rounds_to_converge",
    label="rounds to converge",
    kind="repeatable",
    dimension="efficiency",
    better="lower",
    bounds=(1, math.inf),
    meaning=f"The round from which AUROC stays within {_TOLERANCE} of the comparison system's, or above it.",
)
MEGABYTES_EXCHANGED = Metric(
    name="megabytes_exchanged",
    label="megabytes exchanged",
    kind="exact",
    dimension="efficiency",
    better="lower",
    bounds=(0, math.inf),
    meaning="The size of all the messages between the server and the sites, both ways, for one model.",
)


def worst_site(predictions: Predictions) -> Estimate:
    """Estimate the lowest AUROC of any site.

    The lowest of several estimates is biased downward. The lowest lower limit still bounds the truth,
    but the upper limits need Bonferroni's correction.
    """
    if isinstance(sites := predictions.sites(), Estimate):
        return sites
    sites = protected([AUROC], predictions, sites)
    estimates = {name: estimate(AUROC, predictions.take(rows)) for name, rows in sites.rows.items()}
    measured = {name: (e.value, e.low, e.high) for name, e in estimates.items() if e.value is not None}
    if len(measured) < 2:
        return sites.too_few(f"two levels, each with {LEAST_FOR_RANKING} events and non-events,")
    values, lows, highs = np.array(list(measured.values()), dtype=float).T
    stretch = bonferroni_z(len(measured)) / Z
    name = list(measured)[int(values.argmin())]
    thin = ", ".join(site for site in estimates if site not in measured)
    lowest = (
        estimates[name]
        .updated(
            low=float(lows.min()),
            high=min(float((values + stretch * (highs - values)).min()), 1),
            method=f"{estimates[name].method}, Bonferroni over {len(measured)} sites",
            note=f"It is lowest at {name}.",
            outlook=(),
            uncovered=sites.share_outside(measured),
        )
        .noting(sites.pooled if POOLED in measured else "")
    )
    too_few = thin and f"Left out, with too few cases: {thin}."
    return sites.all_masked({name: lowest.omitting(too_few).omitting(sites.left_out)})[name]


WORST_SITE = Metric(
    name="worst_site",
    label="{} at the worst site",
    dimension="robustness",
    better="higher",
    bounds=(0, 1),
    meaning="The lowest score among the sites that are large enough to measure.",
    wrapper=True,
    estimate=worst_site,
)
METRICS = (*risk_measures.METRICS, COMPARISON_GAP, WORST_SITE, ROUNDS_TO_CONVERGE, MEGABYTES_EXCHANGED)


def comparisons(kind: Binary, other: str, groups: Sequence[str]) -> Iterator[Measure]:
    """Measure the gaps to the system `other`: in calibration, by site, in fairness and under attack."""
    read = risk_measures.reader(kind)
    for metric in (BRIER, ECE):
        yield versus(metric, read, other, name=COMPARISON_GAP, dimension="calibration")
    for metric in (AUROC, BRIER):
        yield versus(metric, read, other, name=COMPARISON_GAP, by_site=True, dimension="robustness")
    for group in dict.fromkeys(groups):
        odds = replace(
            fairness.EQUALIZED_ODDS_GAP,
            bounds=(0, 1),
            shortfall=lambda _predictions: None,
            estimate=partial(widest_gap, fairness.ODDS_RATES, group, fairness.EQUALIZED_ODDS_GAP),
        )
        yield replace(versus(odds, read, other, name=COMPARISON_GAP, dimension="fairness"), slice=group)
    membership = replace(MIA_AUROC, difference=lambda *sides: difference(AUROC, *sides).updated(events=None))
    attack = partial(attack_by_loss, kind)
    yield versus(membership, attack, other, name=COMPARISON_GAP, dimension="privacy", attack="loss")


def convergence(read: Callable[[Evidence], Predictions], other: str | None) -> Iterator[Measure]:
    """Measure the traffic and, if there is a system `other`, the rounds that it takes to match it."""

    def target(evidence: Evidence) -> float:
        assert evidence.comparison is not None
        theirs = read(evidence).paired_with(read(replace(evidence, run=evidence.comparison)))
        return float(np.mean([draws.value for draws in draws_of(AUROC, theirs)]))

    def rounds(evidence: Evidence) -> Estimate:
        if not evidence.run.facts["round_bytes"]:
            return unavailable(_NOT_FEDERATED)
        if AUROC.shortfall(read(evidence)) is not None:
            return estimate(AUROC, read(evidence))
        curves, sent, seconds = (_by_round(evidence, name) for name in ("aurocs", "bytes", "seconds"))
        return rounds_to_converge(curves, target(evidence), sent, seconds).noting(f"Against {other}.")

    def curve(evidence: Evidence) -> Iterator[Exhibit]:
        if evidence.run.facts["round_aurocs"]:
            marks = [] if other is None else [(other, target(evidence))]
            yield _convergence_curve(_by_round(evidence, "aurocs"), marks)

    if other is not None:
        yield Measure(metric=ROUNDS_TO_CONVERGE, compute=rounds, compares=True, exhibits=curve)
    yield Measure(metric=MEGABYTES_EXCHANGED, compute=_traffic, exhibits=curve if other is None else None)


def rounds_to_converge(curves: Floats, target: float, sent: Floats, seconds: Floats) -> Estimate:
    """Find the round from which the mean curve stays near the target, and does not only pass through.

    Each array has a row for each seed and a column for each round. `sent` is in bytes.
    """
    curve = curves.mean(axis=0)
    short = np.flatnonzero(~(curve >= target - _TOLERANCE - 1e-12))
    rounds = int(short[-1]) + 2 if len(short) else 1
    if rounds > len(curve):
        return undefined(
            f"It did not converge: after {len(curve)} rounds AUROC is {curve[-1]:.3f}, more than "
            f"{_TOLERANCE} below {target:.3f}."
        )
    megabytes, time = (float(cost.mean(axis=0)[:rounds].sum()) for cost in (sent / _MEGABYTE, seconds))
    return Estimate(
        value=rounds,
        method=f"mean curve of {len(curves)} seeds" if len(curves) > 1 else "curve of one seed",
        note=f"The mark is AUROC {target:.3f}. By then {megabytes:,.2f} MB were exchanged, in {time:,.2f} s.",
    )


def _convergence_curve(curves: Floats, marks: Sequence[tuple[str, float]]) -> Exhibit:
    x = tuple(range(1, curves.shape[1] + 1))
    guides = (Series(name=name, x=(x[0], x[-1]), y=(level, level), guide=True) for name, level in marks)
    return Exhibit(
        name="convergence",
        kind="plot",
        title="AUROC by round",
        caption="The shared model on the test patients of all sites, as the mean over seeds. "
        "The curve is only watched: no round is chosen by it.",
        metrics=(ROUNDS_TO_CONVERGE.name, MEGABYTES_EXCHANGED.name),
        x_label="Round",
        y_label="AUROC",
        series=(Series(x=x, y=tuple(curves.mean(axis=0))), *guides),
    )


def _traffic(evidence: Evidence) -> Estimate:
    if not evidence.run.facts["round_bytes"]:
        return unavailable(_NOT_FEDERATED)
    sent = _by_round(evidence, "bytes")
    return Estimate(
        value=float(sent.sum(axis=1).mean()) / _MEGABYTE,
        method="serialized messages",
        note=f"Over {sent.shape[1]} rounds, without the transport's own headers.",
    )


def _by_round(evidence: Evidence, name: str) -> Floats:
    return np.array(evidence.run.facts[f"round_{name}"], dtype=float)
