"""Paired differences between predictions, and what is lost under perturbation or at another site."""

from __future__ import annotations

import numpy as np

from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, undefined
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric, share_text
from clingate.measure.predictions import Predictions, RiskMetric
from clingate.stats.binomial import clustered_rate, paired_proportion_change
from clingate.stats.intervals import difference, from_draws, mean_draws, unpaired_difference
from clingate.tabular.outcomes.binary import SENSITIVITY, SPECIFICITY

# Paired differences between two sets of predictions for the same rows.

UTILITY_LOSS = Metric(
    name="utility_loss",
    dimension="accuracy",
    better="lower",
    meaning="What the privacy technology costs: the comparison system's score minus this one's, paired.",
    wrapper=True,
)


def paired_difference(metric: RiskMetric, first: Predictions, second: Predictions) -> Estimate:
    """The metric on `first` minus that on `second`. Both must share their rows and resamples."""
    if (shortfall := metric.shortfall(first)) is not None:
        return shortfall
    if metric.resample is None:
        if np.array_equal(first.scores, second.scores):
            return first.counted(Estimate(value=0, low=0, high=0, method="identical predictions"))
        return unpaired_difference(metric.estimate(first), metric.estimate(second))
    draws = difference(metric.draws(first), metric.draws(second))
    estimate = first.counted(from_draws(draws, f"paired {first.bootstrap.method}"))
    if metric in (SENSITIVITY, SPECIFICITY):
        estimate = _at_least_exact(estimate, first, second, of_events=metric is SENSITIVITY)
    estimate = estimate.updated(withheld=any(map(metric.reveals_small_count, (first, second))))
    return first.guarded(second.guarded(estimate))


def _at_least_exact(
    estimate: Estimate, first: Predictions, second: Predictions, *, of_events: bool
) -> Estimate:
    """Resampling sees no uncertainty when few rows change sides, so widen to Agresti and Min's interval."""
    if estimate.low is None or estimate.high is None:
        return estimate
    rows = first.positive == of_events
    new, old = (((side.scores[:, rows] >= side.cutoff) == of_events).mean(axis=0) for side in (first, second))
    changed = clustered_rate(new != old, first.patients[rows])
    gains, losses = (round(float(np.clip(gain, 0, None).sum())) for gain in (new - old, old - new))
    low, high = paired_proportion_change(gains, losses, changed.rows, changed.effective_rows)
    return estimate.updated(
        low=min(low, estimate.low),
        high=max(high, estimate.high),
        method=f"{estimate.method}, at least Agresti-Min",
    )


# What is lost when the inputs are disturbed, or the patients come from elsewhere.

SITE_GAP = Metric(
    name="site_gap",
    dimension="robustness",
    better="lower",
    meaning="How much worse the score is at a site than at the training site, or else at the other sites.",
    wrapper=True,
)
OUT_OF_RANGE_SHARE = Metric(
    name="out_of_range_share",
    dimension="robustness",
    better="lower",
    meaning="For a site's most unusual measurement, the share of values unlike any in training. Near 1 means "
    "other units or codes.",
    wrapper=True,
)


def perturbation_drop(
    metric: RiskMetric, clean: Predictions, perturbed: Predictions, changed: float
) -> Estimate:
    """`changed` is the share of rows that the perturbation altered."""
    if changed == 0:
        return undefined("The perturbation altered no row.")
    ordered = (clean, perturbed) if metric.better == "higher" else (perturbed, clean)
    rows = len(clean.positive)
    few = clean.restricted and is_small(round(changed * rows), round((1 - changed) * rows))
    extent = ("few" if changed < 0.5 else "nearly all") if few else f"{share_text(changed)} of"
    return paired_difference(metric, *ordered).noting(f"It altered {extent} rows.")


def site_gaps(metric: RiskMetric, predictions: Predictions, sites: Levels) -> dict[str, Estimate]:
    """For each site, the mean score of the other sites, weighted by their rows, minus its own."""
    parts = {name: predictions.take(rows) for name, rows in sites.rows.items()}
    gaps = {name: shortfall for name, part in parts.items() if (shortfall := metric.shortfall(part))}
    measured = {name: metric.draws(part) for name, part in parts.items() if name not in gaps}
    if len(measured) < 2:
        return {sites.column: sites.too_few(f"two levels, each with {metric.least} events and non-events,")}
    for name, own in measured.items():
        others = [other for other in measured if other != name]
        sizes = [len(sites.rows[other]) for other in others]
        elsewhere = [
            mean_draws([measured[other][seed] for other in others], sizes) for seed in range(len(own))
        ]
        gap = from_draws(difference(elsewhere, own), predictions.bootstrap.method)
        gaps[name] = parts[name].counted(gap).noting("Against the other sites.")
    return {name: sites.masked(gaps[name]).noting(sites.left_out) for name in parts}


def transfer_gap(metric: RiskMetric, home: Predictions, abroad: Predictions) -> Estimate:
    """The score on held-out patients of the training site, minus the score at another site."""
    if (shortfall := metric.shortfall(abroad)) is not None:
        return shortfall
    if (shortfall := metric.shortfall(home)) is not None:
        return undefined(f"The training site has too few test patients. {shortfall.note}")
    draws = difference(metric.draws(home), metric.draws(abroad))
    return abroad.counted(from_draws(draws, abroad.bootstrap.method))
