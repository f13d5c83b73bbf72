"""The wrappers: ways to measure any metric on any sample, as a whole, in slices, or against something else.

Each takes a metric and `read`, which turns a case's evidence into a sample, and gives a Measure. Where there
is no sample, such as an attack's without training rows, `read` gives an estimate that says why.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypedDict, Unpack

from clingate.core.advice import advised
from clingate.core.disclosure import is_small, share_text
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.margins import Contrast
from clingate.core.scorecard import Exhibit
from clingate.core.shareable import suppressed
from clingate.core.vocabulary import POOLED, Dimension
from clingate.measure.complements import protected
from clingate.measure.gaps import (
    contrasts_by_level,
    gap_between_levels,
    margins_by_level,
    margins_of,
    site_gaps,
)
from clingate.measure.levels import SITE, Levels
from clingate.measure.metric import Metric, bounds_of_difference
from clingate.measure.sample import (
    Perturbed,
    S,
    Sample,
    claiming,
    counts_moved,
    difference,
    draws_of,
    loss,
    shown,
    shown_difference,
)
from clingate.measure.task import UNSLICED, Evidence, Finding, FurtherRun, Gating, Measure, by_slice
from clingate.stats.intervals import unpaired_difference

Read = Callable[[Evidence], S | Estimate]
Draw = Callable[[S], Iterable[Exhibit | None]]
Split = Callable[[S, str], Levels | Estimate]

_FEW_CHANGED = 0.1
_PRIVATE_TOO = ", which has differential privacy itself, so the cost of that is not counted"

GROUP_GAP = Metric(
    name="group_gap",
    label="gap between groups in {}",
    dimension="fairness",
    better="lower",
    meaning="The widest difference between groups in the score.",
    wrapper=True,
    claim="fair",
)
PERTURBATION_DROP = Metric(
    name="perturbation_drop",
    kind="perturbation",
    label="drop in {} with altered inputs",
    dimension="robustness",
    better="lower",
    meaning="How much worse the score is, in absolute points, when the inputs are disturbed.",
    wrapper=True,
)
SITE_GAP = Metric(
    name="site_gap",
    kind="site",
    label="{} lost at another site",
    dimension="robustness",
    better="lower",
    meaning="How much worse the score is at a site than at the training site, or else at the other sites.",
    wrapper=True,
)
UTILITY_LOSS = Metric(
    name="utility_loss",
    kind="comparison",
    label="{} lost to privacy",
    dimension="accuracy",
    better="lower",
    meaning="What the privacy technology costs: the comparison system's score minus this one's, paired.",
    wrapper=True,
)


class Options(TypedDict, total=False):
    """The fields of a Measure that any wrapper passes on."""

    dimension: Dimension | None
    attack: str | None
    further: FurtherRun | None
    rests_on: tuple[str, ...]
    despite: tuple[str, ...]
    cached: bool
    gating: Gating
    since: int
    paired_since: int
    bounds: tuple[float, float] | None
    error_rates: bool
    whole: bool


def overall(
    metric: Metric[S],
    read: Read[S],
    *,
    of: str | None = None,
    slice: str | None = None,
    exhibits: Draw[S] | None = None,
    **options: Unpack[Options],
) -> Measure:
    """Measure a metric on the whole sample."""

    def whole(sample: S) -> Estimate:
        own = metric.margins(sample) if metric.margins and metric.shortfall(sample) else None
        return shown(metric, sample).updated(contrasts=[Contrast(own=own)] if own else [])

    change = _on_pair(read, partial(difference, metric)) if _pairs(metric) else None
    return _measure(metric, read, whole, exhibits, of=of, slice=slice, change=change, **options)


def by_group(
    metric: Metric[S],
    read: Read[S],
    column: str,
    *,
    split: Split[S] | None = None,
    exhibits: Draw[S] | None = None,
    **options: Unpack[Options],
) -> Measure:
    """Measure a metric within each level of a column, as slices named `column=level`.

    `split` takes the place of the sample's own levels.
    """
    options.setdefault("dimension", "fairness")
    return _by_level(metric, read, column, split or _groups, exhibits, options)


def by_site(
    metric: Metric[S],
    read: Read[S],
    *,
    exhibits: Draw[S] | None = None,
    **options: Unpack[Options],
) -> Measure:
    """Measure a metric at each site, as slices with the sites' names. The rest is as in `by_group`."""
    options.setdefault("dimension", "robustness")
    return _by_level(metric, read, SITE, _sites, exhibits, options, prefixed=False)


def gap(
    metric: Metric[S] | Sequence[Metric[S]],
    read: Read[S],
    column: str,
    *,
    name: Metric[S] = GROUP_GAP,
    split: Split[S] | None = None,
    exhibits: Draw[S] | None = None,
    **options: Unpack[Options],
) -> Measure:
    """Measure the widest difference in a metric between the levels of a column.

    A gap with a `name` of its own, such as equalized odds, may be the widest in any of several metrics.
    """
    metrics = [metric] if isinstance(metric, Metric) else metric
    widest = partial(widest_gap, metrics, column, name, split=split)
    of = metric.name if isinstance(metric, Metric) else None
    options["bounds"] = 0, max(bounds_of_difference(part.bounds)[1] for part in metrics)
    return replace(_measure(name, read, widest, exhibits, of=of, slice=column, **options), column=column)


def widest_gap(
    metrics: Sequence[Metric[S]], column: str, name: Metric[S], sample: S, *, split: Split[S] | None = None
) -> Estimate:
    """Estimate the gap that `gap` measures, on one sample."""
    if isinstance(levels := (split or _groups)(sample, column), Estimate):
        return levels
    if len(levels.rows) > 1 and (shortfall := name.shortfall(sample)) is not None:
        return shortfall
    widest = gap_between_levels(metrics, sample, levels)
    return widest if widest.value is None else claiming(name.claim, widest, sample)


def site_gap(metric: Metric[S], read: Read[S], **options: Unpack[Options]) -> Measure:
    """Measure how much worse a metric is at each site than at the training site, or else at the others."""

    def gaps(sample: S) -> Finding:
        if isinstance(sites := sample.sites(), Estimate):
            return sites
        return site_gaps(metric, sample, sites)

    options["bounds"] = bounds_of_difference(metric.bounds)
    return _measure(SITE_GAP, read, gaps, None, of=metric.name, by=SITE, **options)


def drop(
    metric: Metric[S],
    read: Read[S],
    perturbation: str,
    *,
    worst_of: Sequence[str] = (),
    claim: str = "robust",
    exhibits: Draw[S] | None = None,
    **options: Unpack[Options],
) -> Measure:
    """Measure how much worse a metric is under a perturbation.

    With `worst_of`, each row takes its worst result under any of those, and `perturbation` names the slice.
    """

    def lost(sample: S) -> Estimate:
        perturbed = sample.perturbed(worst_of or [perturbation], worst_case=bool(worst_of))
        if isinstance(perturbed, Estimate):
            return perturbed
        if perturbed.share == 0:
            advice = "If it cannot apply to this data, leave it out of the scenario."
            return undefined(f"It changed no {perturbed.noun.removesuffix('s')}. {advice}").noting(
                perturbed.description
            )
        result = loss(metric, perturbed.original, perturbed.altered)
        if worst_of and result.low is not None:
            result = result.updated(low=max(result.low, 0))
        if sample.restricted and (
            _few_beyond_one(metric, sample, perturbed.altered, worst_of)
            # The score as it is, less the drop, is the score when altered.
            or (_has_few(metric, perturbed.altered) and not _has_few(metric, perturbed.original))
        ):
            result = result.updated(withheld=True)
        result = result.noting(_reach(perturbed, result)).noting(perturbed.description)
        return result if result.value is None else claiming(claim, result, sample)

    options["bounds"] = bounds_of_difference(metric.bounds)
    return _measure(PERTURBATION_DROP, read, lost, exhibits, of=metric.name, slice=perturbation, **options)


def versus(
    metric: Metric[S],
    read: Read[S],
    other: str,
    *,
    name: Metric = UTILITY_LOSS,
    by_site: bool = False,
    **options: Unpack[Options],
) -> Measure:
    """Measure how much worse a metric is than for the system `other`, on the same rows or at each site."""

    def worse(against: str, ours: S, theirs: S) -> Estimate:
        result = loss(metric, theirs, ours)
        return result if result.value is None else result.noting(against)

    def at_sites(against: str, ours: S, theirs: S) -> Finding:
        if isinstance(sites := ours.sites(), Estimate):
            return sites
        losses = {site: worse(against, ours.take(at), theirs.take(at)) for site, at in sites.rows.items()}
        return protected([metric], ours, sites).all_masked(losses) or sites.too_few("a level")

    def compute(evidence: Evidence) -> Finding:
        assert evidence.comparison is not None
        theirs = Evidence(evidence.comparison, evidence.restricted)
        is_private = name is UTILITY_LOSS and evidence.comparison.guarantee is not None
        against = f"Against {other}{_PRIVATE_TOO * is_private}."
        return _on_pair(read, partial(at_sites if by_site else worse, against), other)(evidence, theirs)

    by, options["bounds"] = SITE if by_site else None, bounds_of_difference(metric.bounds)
    return Measure(metric=name, of=metric.name, by=by, compute=compute, compares=True, **options)


def breakdowns(
    metric: Metric[S],
    read: Read[S],
    *,
    groups: Iterable[str] = (),
    sites: bool = False,
    perturbations: Iterable[str] = (),
    compare_to: str | None = None,
    **options: Unpack[Options],
) -> Iterator[Measure]:
    """Measure a metric through every wrapper that a scenario allows, besides `overall`."""
    measures = [] if compare_to is None else [versus(metric, read, compare_to, **options)]
    measures += [drop(metric, read, name, **options) for name in dict.fromkeys(perturbations)]
    measures += [site_gap(metric, read, **options), by_site(metric, read, **options)] if sites else []
    for column in dict.fromkeys(groups):
        measures += [gap(metric, read, column, **options), by_group(metric, read, column, **options)]
    return (unless_a_count(metric, read, measure) for measure in measures)


def unless_a_count(metric: Metric[S], read: Read[S], measure: Measure) -> Measure:
    """Withhold a restricted breakdown of a user's metric that is a count, as rounding would not hide it."""

    def compute(evidence: Evidence) -> Finding:
        finding, sample = measure.compute(evidence), read(evidence)
        if isinstance(sample, Estimate) or not sample.restricted or metric.shortfall(sample):
            return finding
        is_count = all(value % 1 == 0 for draws in draws_of(metric, sample) for value in draws.replicates)
        return {
            name: part.updated(withheld=part.withheld or is_count) for name, part in by_slice(finding).items()
        }

    return replace(measure, compute=compute) if metric.discloses is None else measure


def change(
    measure: Measure, evidence: Evidence, baseline: Evidence | None, version: int
) -> dict[str, Estimate]:
    """Estimate each slice's change from a baseline: paired if the measure can, or else from two intervals."""
    if baseline is None:
        advice = "If the system was renamed, make that a change of its own, and then save a new baseline."
        return {UNSLICED: undefined(advised("The baseline has no run to compare with.", advice))}
    now, before = (by_slice(measure.compute(side)) for side in (evidence, baseline))
    absent = undefined("The baseline has no such slice.")
    if measure.change is not None and version >= measure.paired_since:
        changes = by_slice(measure.change(evidence, baseline))
    else:
        changes = {name: _unpaired_change(end, before.get(name, absent)) for name, end in now.items()}
    of_patients = (measure.dimension or measure.metric.dimension) != "efficiency"

    def with_ends(shift: Estimate, old: Estimate, new: Estimate) -> Estimate:
        # A change is shown with both its ends, so it is hidden if either is.
        ends = [suppressed(end, of_patients=of_patients) for end in (old, new) if not end.untrusted]
        ended = shift.updated(before=old.trusted().value, after=new.trusted().value)
        return ended.hidden_like(*ends)

    return {
        name: with_ends(shift, before.get(name, absent), now.get(name, absent))
        for name, shift in changes.items()
    } or {UNSLICED: unavailable("No slice is large enough.")}


def _unpaired_change(now: Estimate, before: Estimate) -> Estimate:
    if before.unavailable and not now.unavailable:
        return undefined(f"The baseline lacks it. {before.note}")
    now, before = now.trusted(), before.trusted()
    if now.value is not None and (now.value, now.low, now.high) == (before.value, before.low, before.high):
        shift = Estimate(value=0, method="identical estimates", n=now.n)
    else:
        shift = unpaired_difference(now, before)
    return shift.updated(share=now.share, uncovered=now.uncovered)


def _by_level(
    metric: Metric[S],
    read: Read[S],
    column: str,
    split: Split[S],
    exhibits: Draw[S] | None,
    options: Options,
    *,
    prefixed: bool = True,
) -> Measure:
    def sliced(sample: S, levels: Levels, estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
        levels = protected([metric], sample, levels)
        outside = levels.share_outside(estimates)
        placed = {
            name: part.noting(levels.pooled if name == POOLED else "").updated(
                share=levels.share(name), uncovered=outside
            )
            for name, part in estimates.items()
        }
        masked = levels.all_masked(placed)
        return {f"{column}={name}" if prefixed else name: part for name, part in masked.items()}

    def within(sample: S) -> Finding:
        if isinstance(levels := split(sample, column), Estimate):
            return levels
        parts = {name: sample.take(rows) for name, rows in levels.every.items()}
        estimates = {name: shown(metric, part) for name, part in parts.items()}
        if metric.margins or metric.rates:
            by_level = margins_by_level(metric, parts)
        else:
            by_level = {name: found for name, part in estimates.items() if (found := margins_of(part))}
        for name, contrast in contrasts_by_level(by_level).items():
            if estimates[name].value is not None:
                estimates[name] = estimates[name].updated(contrasts=[contrast])
        return sliced(sample, levels, estimates) or {column: levels.too_few("a level")}

    def changed(now: S, before: S) -> Finding:
        if isinstance(levels := split(now, column), Estimate):
            return levels
        pairs = {name: (now.take(rows), before.take(rows)) for name, rows in levels.every.items()}
        changes = {name: shown_difference(metric, *pair) for name, pair in pairs.items()}
        # A gate on a change covers every slice, and a group with no value must not block it.
        thin = [name for name, (part, _) in pairs.items() if prefixed and metric.shortfall(part)]
        kept = {name: shift for name, shift in changes.items() if shift.untrusted or name not in thin}
        # One level's change less another's would give the rows that changed sides in the rest of it.
        of_counts = metric.rates or levels.withheld_together or counts_moved(metric, now, before)
        if of_counts and protected([metric], now, levels).nested:
            kept = {name: shift.blurred_by_outcome().uncounted() for name, shift in kept.items()}
        return sliced(now, levels, kept)

    change = _on_pair(read, changed) if _pairs(metric) else None
    return _measure(metric, read, within, exhibits, by=column, change=change, **options)


def _measure(
    metric: Metric[S],
    read: Read[S],
    compute: Callable[[S], Finding],
    exhibits: Draw[S] | None,
    *,
    of: str | None = None,
    slice: str | None = None,
    by: str | None = None,
    change: Callable[[Evidence, Evidence], Finding] | None = None,
    **options: Unpack[Options],
) -> Measure:
    def computed(evidence: Evidence) -> Finding:
        return sample if isinstance(sample := read(evidence), Estimate) else compute(sample)

    def drawn(evidence: Evidence) -> Iterable[Exhibit | None]:
        return () if exhibits is None or isinstance(sample := read(evidence), Estimate) else exhibits(sample)

    return Measure(
        metric=metric, compute=computed, of=of, slice=slice, by=by, exhibits=drawn, change=change, **options
    )


def _on_pair(
    read: Read[S], compute: Callable[[S, S], Finding], other: str = "The baseline"
) -> Callable[[Evidence, Evidence], Finding]:
    def computed(evidence: Evidence, other_evidence: Evidence) -> Finding:
        ours, theirs = read(evidence), read(other_evidence)
        if isinstance(ours, Estimate):
            return ours
        if isinstance(theirs, Estimate):
            return undefined(f"{other} lacks it. {theirs.note}")
        return compute(ours, ours.paired_with(theirs))

    return computed


def _few_beyond_one(metric: Metric[S], sample: S, worst: S, names: Sequence[str]) -> bool:
    """Whether the worst case, less one of its perturbations, is the few rows that only the others spoil."""
    singles = (sample.perturbed([name]) for name in names)
    return metric.rates is not None and any(
        is_small(one.hits - least.hits) and one.hits % 1 == 0
        for single in singles
        if not isinstance(single, Estimate)
        for one, least in zip(metric.rates(single.altered), metric.rates(worst), strict=True)
    )


def _has_few(metric: Metric[S], sample: S) -> bool:
    rates = metric.rates(sample) if metric.rates else ()
    return any(rate.hits % 1 == 0 and is_small(rate.hits, rate.rows - rate.hits) for rate in rates)


def _pairs(metric: Metric[S]) -> bool:
    return metric.draws is not None or metric.difference is not None


def _groups(sample: Sample, column: str) -> Levels | Estimate:
    return sample.levels(column)


def _sites(sample: Sample, _column: str) -> Levels | Estimate:
    return sample.sites()


def _reach(perturbed: Perturbed[S], drop: Estimate) -> str:
    """Say how many rows a perturbation changed, since a drop is small where few were."""
    share, noun, restricted = perturbed.share, perturbed.noun, perturbed.original.restricted
    if share is None:
        return ""
    if restricted and is_small(round(share * perturbed.total), round((1 - share) * perturbed.total)):
        return f"It changed {'few' if share < 0.5 else 'nearly all'} {noun}."
    text = f"It changed {share_text(share)} of {noun}"
    if perturbed.diluted and share < _FEW_CHANGED:
        text += ", so few that even losing them all would be a small drop"
    if not perturbed.diluted or share == 1 or drop.value is None or restricted:
        return f"{text}."
    return f"{text}; among those the drop is {round(drop.value / share, 3) + 0.0:.3f}."
