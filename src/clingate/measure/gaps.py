"""Comparing a metric between the levels of a column: the widest gap, and each site against the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from clingate.core.estimate import Estimate, undefined
from clingate.core.margins import Contrast, Margins
from clingate.core.scorecard import NO_INTERVAL
from clingate.core.vocabulary import POOLED
from clingate.measure.complements import protected
from clingate.measure.levels import Levels
from clingate.measure.metric import Metric
from clingate.measure.sample import S, estimate, masked, undirected
from clingate.stats import intervals, margins
from clingate.stats.binomial import widest_gap
from clingate.stats.bootstrap import Draws


def gap_between_levels(metrics: Sequence[Metric[S]], sample: S, levels: Levels) -> Estimate:
    """Estimate the widest difference between two levels, in whichever of the metrics it is widest.

    Its interval is over the levels with enough cases. Its contrasts, for a screen, are over all of them.
    """
    counts_shown, levels = levels.counts_shown, protected(metrics, sample, levels)
    gap, parts = _gap_with_interval(metrics, sample, levels), _parts(sample, levels)
    # Its n is that of the whole less the pool.
    if not counts_shown or (POOLED in levels.uncounted and POOLED not in levels.rows):
        gap = gap.uncounted()
    by_metric = {metric: margins_by_level(metric, parts) for metric in metrics}
    by_metric = {metric: found for metric, found in by_metric.items() if len(found) > 1}
    if not by_metric:
        return gap
    if gap.value is None and len(by_metric) == len(metrics):
        widest = max(np.ptp([level.value for level in found.values()]) for found in by_metric.values())
        gap = gap.updated(value=widest, method=NO_INTERVAL, untrusted=True, withheld=sample.restricted)
    contrasts = [part for metric, found in by_metric.items() for part in _shortfalls(metric, found)]
    screened = [name for name in parts if all(name in by_metric.get(metric, ()) for metric in metrics)]
    # A sentence may give the size of a contrast only where the gap is shown in full.
    gap = gap.updated(step=gap.step or 0.01) if any(map(levels.hides, levels.spare)) else gap
    return gap.updated(contrasts=contrasts, unscreened=levels.share_outside(screened))


def margins_by_level(metric: Metric[S], parts: Mapping[str, S]) -> dict[str, Margins]:
    """Give the margins of a metric in each level that has any."""

    def of(part: S) -> Margins | None:
        if metric.margins is not None:
            return metric.margins(part)
        if metric.rates is not None:
            return margins.over_seeds(
                [margins.of_rate(rate) if rate.rows else None for rate in metric.rates(part)]
            )
        return margins_of(estimate(metric, part))

    return {name: found for name, part in parts.items() if (found := of(part)) is not None}


def margins_of(result: Estimate) -> Margins | None:
    """Give the margins that an estimate's interval implies, if it has one."""
    if result.value is None or result.low is None or result.high is None:
        return None
    return Margins.of_interval(result.value, result.low, result.high, result.n or 1)


def contrasts_by_level(by_level: Mapping[str, Margins]) -> dict[str, Contrast]:
    """Set each level's value against the weighted mean of the others'."""
    if len(by_level) < 2:
        return {name: Contrast(own=own) for name, own in by_level.items()}
    pairs = zip(by_level.items(), margins.of_the_rest(list(by_level.values())), strict=True)
    return {name: Contrast(own=own, rest=own.minus(rest)) for (name, own), rest in pairs}


def _shortfalls(metric: Metric[S], by_level: Mapping[str, Margins]) -> Iterator[Contrast]:
    """Give how much worse each level is than the rest, or how far it is either way if neither is better."""
    for (name, own), rest in zip(by_level.items(), margins.of_the_rest(list(by_level.values())), strict=True):
        below = rest.minus(own).model_copy(update={"weight": own.weight})
        for way, gap in (("lower", below), ("higher", own.minus(rest))):
            if way != metric.better:
                subject = f"the {_label(metric)} for {name} is {way} than for the rest"
                yield Contrast(own=gap, rest=gap, subject=subject)


def _parts(sample: S, levels: Levels) -> dict[str, S]:
    return {name: sample.take(rows) for name, rows in levels.every.items()}


def _gap_with_interval(metrics: Sequence[Metric[S]], sample: S, levels: Levels) -> Estimate:
    if len(levels.rows) < 2:
        return levels.too_few("two levels")
    parts = {name: sample.take(rows) for name, rows in levels.rows.items()}
    usable = {
        metric: {name: part for name, part in parts.items() if metric.shortfall(part) is None}
        for metric in metrics
    }
    notes = [levels.left_out]
    for metric, large in usable.items():
        if thin := [name for name in parts if name not in large]:
            notes.append(f"Left out of the {_label(metric)}, with too few cases: {', '.join(thin)}.")
    left_out = " ".join(filter(None, notes))
    if any(len(large) < 2 for large in usable.values()):
        reason = f"It needs two levels of {levels.column} with enough cases."
        return undefined(reason).omitting(left_out).updated(uncovered=1)

    of_rates = all(metric.rates for metric in metrics)
    gap, values, fewest = _gap_in_rates(usable) if of_rates else _gap_in_estimates(usable)
    if gap.value is None:
        return gap
    used = sample.take(np.concatenate(list(levels.rows.values())))
    gap = masked(used.counted(gap), used)
    for name in filter(levels.hides, fewest):
        of_counts = name in levels.withheld or (levels.restates_counts and not levels.is_counted(name))
        gap = gap.blurred(fewest[name] if of_counts else len(levels.rows[name]))
    # With the gap withheld, knowing its two ends would narrow down the small count.
    if not (sample.restricted and gap.withheld):
        gap = gap.noting(_widest_pair(values))
    covered = [name for name in parts if all(name in large for large in usable.values())]
    gap = gap if levels.spare else gap.noting(levels.pooled)
    return gap.omitting(left_out).updated(uncovered=levels.share_outside(covered))


def site_gaps(metric: Metric[S], sample: S, sites: Levels) -> dict[str, Estimate]:
    """Estimate how much worse a metric is at each site than at its reference, or else at the other sites."""
    sites = protected([metric], sample, sites)
    parts = {name: sample.take(rows) for name, rows in sites.rows.items()}
    if sites.references is not None:
        internal = {name: sample.take(rows) for name, rows in sites.references.items()}
        gaps = {name: _gap_to_reference(metric, internal[name], part) for name, part in parts.items()}
        against = "Against held-out patients of the sites trained on."
        return sites.all_masked(
            {name: _placed(gap.noting(against), name, sites) for name, gap in gaps.items()}
        )
    gaps = {name: estimate(metric, part) for name, part in parts.items() if metric.shortfall(part)}
    measured = [name for name in parts if name not in gaps]
    if len(measured) < 2:
        return {sites.column: sites.too_few("two levels, each with enough cases,")}
    against = "Against the other sites" + (" that have enough cases." if gaps else ".")
    sizes = [len(sites.rows[name]) for name in measured]
    by_seed = zip(*(metric.draws(parts[name]) for name in measured), strict=True) if metric.draws else ()
    means = [intervals.means_of_the_others(seed, sizes) for seed in by_seed]
    site_of_row = np.full(len(sample), -1, np.int16)
    for at, name in enumerate(measured):
        site_of_row[sites.rows[name]] = at
    for at, name in enumerate(measured):
        others = [other for other in measured if other != name]
        if metric.draws is None:
            elsewhere = sample.take(np.concatenate([sites.rows[other] for other in others]))
            gap = _gap_to_reference(metric, elsewhere, parts[name])
        else:
            # Rows are taken several times faster in their own order.
            elsewhere = sample.take(np.flatnonzero((site_of_row >= 0) & (site_of_row != at)))
            gap = _gap_in_draws(metric, [seed[at] for seed in means], elsewhere, parts[name])
        # The mean of the others is weighted by their sizes, and its digits would give a hidden one's.
        if any(map(sites.hides, others)):
            gap = gap.blurred_by_outcome() if sites.restates_counts else gap.blurred(len(sites.rows[name]))
        gaps[name] = gap.noting(against)
    return sites.all_masked(
        {name: _placed(gaps[name].omitting(sites.left_out), name, sites) for name in parts}
    )


def _placed(gap: Estimate, site: str, sites: Levels) -> Estimate:
    gap = gap.noting(sites.pooled) if site == POOLED else gap
    return gap.updated(share=sites.share(site), uncovered=sites.share_outside(sites.rows))


def _gap_to_reference(metric: Metric[S], reference: S, site: S) -> Estimate:
    """Estimate how much worse a metric is at a site than on other rows of the same sample."""
    if metric.shortfall(site) is not None:
        return estimate(metric, site)
    if (shortfall := metric.shortfall(reference)) is not None:
        return undefined(f"The training site has too few test patients. {shortfall.note}")
    if metric.draws is not None:
        return _gap_in_draws(metric, metric.draws(reference), reference, site)
    ends = (estimate(metric, reference), estimate(metric, site))
    gap = intervals.unpaired_difference(*(ends[::-1] if metric.better == "lower" else ends))
    return masked(site.counted(undirected(metric, gap)), site, metric=metric)


def _gap_in_draws(metric: Metric[S], reference_draws: Sequence[Draws], reference: S, site: S) -> Estimate:
    assert metric.draws is not None
    ends = (reference_draws, metric.draws(site))
    draws = intervals.difference(*(ends[::-1] if metric.better == "lower" else ends))
    imbalance = min(reference.bootstrap.imbalance, site.bootstrap.imbalance)
    gap = undirected(metric, intervals.from_draws(draws, site.bootstrap.method, imbalance=imbalance))
    return masked(site.counted(gap), site, metric=metric)


_Values = dict[str, dict[str, float]]
_Gap = tuple[Estimate, _Values, dict[str, int]]


def _gap_in_rates(usable: Mapping[Metric[S], Mapping[str, S]]) -> _Gap:
    """The gap, each metric's value in each level, and the fewest rows behind a value of each level."""
    rates = {
        _label(metric): {name: metric.rates(part) for name, part in parts.items()}
        for metric, parts in usable.items()
        if metric.rates
    }
    every = [by_seed for family in rates.values() for by_seed in family.values()]
    if not all(rate.rows for by_seed in every for rate in by_seed):
        return undefined("In some trial, no item of one group was scored."), {}, {}
    gaps = [
        widest_gap(*([by_seed[seed] for by_seed in family.values()] for family in rates.values()))
        for seed in range(len(every[0]))
    ]
    values = {
        label: {name: float(np.mean([rate.value for rate in by_seed])) for name, by_seed in family.items()}
        for label, family in rates.items()
    }
    sizes = ((name, by_seed[0].rows) for family in rates.values() for name, by_seed in family.items())
    return intervals.across_seeds(gaps, (0, 1)), values, _least_by_level(sizes)


def _gap_in_estimates(usable: Mapping[Metric[S], Mapping[str, S]]) -> _Gap:
    """As `_gap_in_rates`, for metrics that are no proportions."""
    estimates = {
        _label(metric): {name: estimate(metric, part) for name, part in parts.items()}
        for metric, parts in usable.items()
    }
    every = [part for family in estimates.values() for part in family.values()]
    if (lacking := next((part for part in every if part.low is None), None)) is not None:
        return undefined(f"One group has no interval. {lacking.note}".strip()), {}, {}
    gap = intervals.widest_gap_of_estimates(*(list(family.values()) for family in estimates.values()))
    values = {
        label: {n: part.value or 0 for n, part in family.items()} for label, family in estimates.items()
    }
    sizes = (
        (name, (part.n or 0) if part.events is None else min(part.events, (part.n or 0) - part.events))
        for family in estimates.values()
        for name, part in family.items()
    )
    return gap.hidden_like(*every), values, _least_by_level(sizes)


def _least_by_level(sizes: Iterable[tuple[str, int]]) -> dict[str, int]:
    return dict(sorted(sizes, key=lambda size: -size[1]))


def _widest_pair(values: _Values) -> str:
    label = max(values, key=lambda label: np.ptp(list(values[label].values())))
    ranked = sorted(values[label], key=values[label].__getitem__)
    return f"The {label} is highest for {ranked[-1]} and lowest for {ranked[0]}."


def _label(metric: Metric[S]) -> str:
    return metric.label or metric.name
