"""From bootstrap draws and training seeds to an Estimate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np
from scipy import special

from clingate.core.estimate import Estimate, Projection, undefined
from clingate.stats.bootstrap import ALPHA, DATA_FACTORS, Z_POWER, Draws, Z, as_draws
from clingate.stats.clusters import BALANCED, Imbalance

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
_MOST_UNDEFINED = 0.01


def from_draws(
    per_seed: Sequence[Draws], method: str, bounds: Bounds = UNBOUNDED, imbalance: Imbalance = BALANCED
) -> Estimate:
    """Make a percentile interval for one seed, or for several a t interval that adds their variance."""
    values = np.array([draws.value for draws in per_seed])
    if not np.isfinite(values).all():
        return undefined("The metric is undefined on these data.")
    replicates = np.mean([draws.replicates for draws in per_seed], axis=0)
    defined = replicates[np.isfinite(replicates)]
    lost = len(replicates) - len(defined)
    note = f"{lost:,} of {len(replicates):,} resamples were undefined." if lost else ""
    if lost > _MOST_UNDEFINED * len(replicates):
        return undefined(note)

    value, seeds = float(values.mean()), len(values)
    if imbalance.matters:
        defined = value + (defined - value) * imbalance.stretch()
    sampling = float(defined.var(ddof=1))
    training = float(values.var(ddof=1)) / seeds if seeds > 1 else 0.0

    def half_width(variance: float, power: float = 0.0) -> float:
        # Past a million degrees of freedom, t is z.
        share = max(training / variance, 1e-3) if variance else 1.0
        critical = _t((seeds - 1) / share**2) if training else Z
        return (critical + power) * math.sqrt(variance)

    if training:
        half = half_width(training + sampling)
        low, high = value - half, value + half
    else:
        low, high = map(float, np.quantile(defined, [ALPHA / 2, 1 - ALPHA / 2]))
    halves = {factor: half_width(training + sampling / factor, Z_POWER) for factor in DATA_FACTORS}
    return Estimate(
        value=value,
        low=max(min(low, value), bounds[0]),
        high=min(max(high, value), bounds[1]),
        method=_with_seeds(imbalance.named(method), seeds),
        note=note,
        outlook=tuple(Projection(factor, value - half, value + half) for factor, half in halves.items()),
    )


def across_seeds(per_seed: Sequence[Estimate], bounds: Bounds = UNBOUNDED) -> Estimate:
    """Average estimates that have their own kind of interval, widened by the spread between seeds."""
    for estimate in per_seed:
        if estimate.value is None or len(per_seed) == 1:
            return estimate
    values = np.array([estimate.value for estimate in per_seed], dtype=float)
    value = float(values.mean())
    training = _t(len(values) - 1) * float(values.std(ddof=1)) / math.sqrt(len(values))

    def widened(ends: Sequence[tuple[float | None, float | None]]) -> tuple[float, float]:
        low, high = np.mean(np.array(ends, dtype=float), axis=0)
        return (
            max(value - math.hypot(value - low, training), bounds[0]),
            min(value + math.hypot(high - value, training), bounds[1]),
        )

    low, high = widened([(estimate.low, estimate.high) for estimate in per_seed])
    outlook = tuple(
        Projection(steps[0].factor, *widened([(step.low, step.high) for step in steps]))
        for steps in zip(*(estimate.outlook for estimate in per_seed), strict=True)
    )
    method = _with_seeds(per_seed[0].method, len(values))
    mean = per_seed[0].updated(value=value, low=low, high=high, method=method, outlook=outlook)
    return mean.hidden_like(*per_seed)


def difference(first: Sequence[Draws], second: Sequence[Draws]) -> list[Draws]:
    """Subtract `second` from `first`, paired by resample, and by seed where both have the same number."""
    if len(first) == len(second):
        return [_minus(a, b) for a, b in zip(first, second, strict=True)]
    # Otherwise the seeds are independent. Stretch the smaller set so that it carries both variances.
    seeds = min(count for count in (len(first), len(second)) if count > 1)
    variance = sum(
        np.var([draws.value for draws in side], ddof=1) / len(side)
        for side in (first, second)
        if len(side) > 1
    )
    pattern = np.linspace(-1, 1, seeds)
    offsets = pattern / pattern.std(ddof=1) * math.sqrt(variance * seeds)
    mean = _minus(mean_draws(first), mean_draws(second))
    return [Draws(mean.value + offset, mean.replicates) for offset in offsets]


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """Subtract `second` from `first` by their intervals alone, which is wider than pairing would be."""
    if first.value is None or second.value is None:
        return first if first.value is None else second
    value = first.value - second.value
    if first.low is None or first.high is None or second.low is None or second.high is None:
        thin = first.thin or second.thin
        return Estimate(value=value, method="difference", thin=thin).hidden_like(first, second)
    low = value - math.hypot(first.value - first.low, second.high - second.value)
    high = value + math.hypot(first.high - first.value, second.value - second.low)
    method = "intervals combined in quadrature"
    outlook = shrinking(value, low, high)
    combined = first.updated(value=value, low=low, high=high, method=method, note="", outlook=outlook)
    combined = combined.updated(contrasts=())
    return combined.hidden_like(second)


def widest_gap_of_estimates(*families: Sequence[Estimate]) -> Estimate:
    """Estimate the largest range within any family of independent estimates, each with an interval.

    Each pair's interval combines its two in quadrature. The largest of several differences is biased upward,
    so the lower limit has Bonferroni's correction.
    """
    pairs = sum(len(family) * (len(family) - 1) for family in families)
    stretch = bonferroni_z(pairs) / Z
    gaps = [unpaired_difference(*pair) for family in families for pair in permutations(family, 2)]
    values, lows, highs = np.array([(gap.value, gap.low, gap.high) for gap in gaps], dtype=float).T
    value, high = float(values.max()), float(highs.max())
    low = max(float((values - stretch * (values - lows)).max()), 0)
    method = "intervals combined over all pairs of groups"
    return Estimate(value=value, low=low, high=high, method=method)


def bonferroni_z(comparisons: int) -> float:
    """Give the critical value that holds the confidence level over so many comparisons together."""
    return float(special.ndtri(1 - ALPHA / (2 * comparisons)))


def shrinking(value: float, low: float, high: float) -> tuple[Projection, ...]:
    """Project an interval whose width falls with the square root of the data."""
    scales = {factor: (Z + Z_POWER) / Z / math.sqrt(factor) for factor in DATA_FACTORS}
    return tuple(
        Projection(factor, value - (value - low) * scale, value + (high - value) * scale)
        for factor, scale in scales.items()
    )


def median_of(samples: Sequence[float]) -> Estimate:
    """Estimate the median of repeated measurements."""
    return quantile_of(samples, 0.5)


def quantile_of(samples: Sequence[float], level: float) -> Estimate:
    """Estimate a quantile of repeated measurements, between order statistics where there are enough."""
    ordered, n = sorted(samples), len(samples)
    value, name = float(np.quantile(ordered, level)), "median" if level == 0.5 else f"{level:.0%} point"
    below, above = (int(np.sum(special.bdtr(np.arange(n), n, p) <= ALPHA / 2)) for p in (level, 1 - level))
    if not (below and above):
        return Estimate(value=value, method="measured once" if n == 1 else f"{name} of {n}")
    low, high = ordered[below - 1], ordered[n - above]
    return Estimate(value=value, low=low, high=high, method=f"{name} of {n}, order statistics")


def mean_of(samples: Sequence[float], bounds: Bounds = UNBOUNDED) -> Estimate:
    """Average one measurement for each seed, with a t interval where there are several."""
    if len(samples) == 1:
        return Estimate(value=samples[0], method="measured once")
    points = [Estimate(value=sample, low=sample, high=sample, method="t interval") for sample in samples]
    return across_seeds(points, bounds)


def mean_draws(draws: Sequence[Draws], weights: Sequence[float] | None = None) -> Draws:
    """Average several statistics that share their resamples."""
    return Draws(
        float(np.average([part.value for part in draws], weights=weights)),
        np.average([part.replicates for part in draws], axis=0, weights=weights),
    )


def means_of_the_others(draws: Sequence[Draws], weights: Sequence[float]) -> list[Draws]:
    """For each of several statistics that share their resamples, give the weighted mean of the others."""
    terms = np.array([np.append(*part) * weight for part, weight in zip(draws, weights, strict=True)])
    # The total less its own term would be undefined wherever that term is.
    sums = np.zeros_like(terms)
    sums[1:] += np.cumsum(terms[:-1], axis=0)
    sums[:-1] += np.cumsum(terms[:0:-1], axis=0)[::-1]
    return [as_draws(row) for row in sums / np.subtract(sum(weights), weights)[:, None]]


def _minus(first: Draws, second: Draws) -> Draws:
    return Draws(first.value - second.value, first.replicates - second.replicates)


def _t(freedom: float) -> float:
    return float(special.stdtrit(freedom, 1 - ALPHA / 2))


def _with_seeds(method: str, seeds: int) -> str:
    return f"{method}, {seeds} seeds" if seeds > 1 else method
