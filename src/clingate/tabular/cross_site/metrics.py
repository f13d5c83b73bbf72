"""The measures of a cross-site run.

Its table is that of a risk run, with `fold` (the site left out of training, if any) and `site` (where
the row is from, if not the training site). `pooled` marks the first fold's held-out rows of sites that were
too small to leave out, and `broken_down` the rows in which groups and perturbations are measured.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.core.vocabulary import POOLED
from clingate.measure import wrappers
from clingate.measure.levels import SITE, Levels
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Finding, Measure
from clingate.tabular import risk_measures
from clingate.tabular.cross_site.data import INTERNAL
from clingate.tabular.outcomes import OutcomeKind, S
from clingate.tabular.risk_run import held_out_rows, sample_of

_POOLED = "Pooled: the held-out patients of the sites that are too small to leave out of training."

OUT_OF_RANGE_SHARE = Metric(
    name="out_of_range_share",
    label="share of values out of range",
    dimension="robustness",
    better="lower",
    bounds=(0, 1),
    meaning="For a site's most unusual measurement, the share of values unlike any in training. Near 1 means "
    "other units or codes.",
    wrapper=True,
)
METRICS = (*risk_measures.METRICS, OUT_OF_RANGE_SHARE)


def measures(
    kind: OutcomeKind[S],
    compare_to: str | None,
    own_metrics: Sequence[Metric],
    groups: Sequence[str] = (),
    perturbations: Sequence[str] = (),
) -> Iterator[Measure]:
    """Measure a model on held-out patients of its own site, and at each external one."""

    def internal(evidence: Evidence) -> S:
        return sample_of(kind, internal_part(evidence.run), evidence.restricted)

    def everywhere(evidence: Evidence) -> S:
        return sample_of(
            kind, evidence.run, evidence.restricted, _external_sites(evidence.run, evidence.restricted)
        )

    def elsewhere(evidence: Evidence) -> S | Estimate:
        if (part := _broken_down_part(evidence.run)) is None:
            return unavailable("Its scenario had no groups or perturbations.")
        return sample_of(kind, part, evidence.restricted, _sites_within(part))

    for metric in (kind.primary, *kind.calibration[:1]):
        yield wrappers.overall(metric, internal, exhibits=partial(kind.plots, metric))
    yield from wrappers.breakdowns(kind.primary, internal, compare_to=compare_to)
    yield replace(wrappers.site_gap(kind.primary, everywhere), exhibits=_shifts)
    yield Measure(metric=OUT_OF_RANGE_SHARE, by=SITE, compute=_out_of_range)
    for metric in (kind.primary, *kind.calibration):
        yield wrappers.by_site(metric, everywhere, exhibits=partial(_plots_by_site, kind, metric))
    gatings = kind.metrics(own_metrics)
    for metric in (metric for metric in kind.in_the_large if metric in gatings):
        yield wrappers.overall(metric, internal)
        yield wrappers.by_site(metric, everywhere, gating="explicit")
    yield from kind.between_sites(everywhere, _with_training_site)
    yield from kind.more_measures(internal, own_metrics)
    yield risk_measures.BUDGET
    for metric, gating in gatings.items():
        yield wrappers.overall(metric, internal, gating=gating)
        yield from wrappers.breakdowns(metric, internal, compare_to=compare_to, gating=gating)
        yield from wrappers.breakdowns(metric, everywhere, sites=True, gating=gating)
    yield from risk_measures.breakdowns(
        kind, elsewhere, own_metrics, groups=groups, perturbations=perturbations
    )


@lru_cache(maxsize=4)
def internal_part(run: Run) -> Run:
    """Keep the rows of the model that was trained on every training site, and tested there."""
    return replace(run, table=run.table[(run.table["fold"] == INTERNAL) & (run.table[SITE] == INTERNAL)])


@lru_cache(maxsize=4)
def _broken_down_part(run: Run) -> Run | None:
    # The run of an older baseline has no such rows.
    rows = np.flatnonzero(run.table.get("broken_down", False))
    # A group that none of these sites has is then reported as not measured.
    return replace(run, table=run.table.iloc[rows].dropna(axis=1, how="all")) if len(rows) else None


@lru_cache(maxsize=4)
def _sites_within(pool: Run) -> Levels:
    """Split the pool of other sites by site. Each one's size is stated, whatever its groups give away."""
    indices = held_out_rows(pool).groupby(SITE).indices
    return Levels(SITE, {str(site): np.asarray(rows) for site, rows in indices.items()}, published=True)


@lru_cache(maxsize=4)
def _external_sites(run: Run, restricted: bool) -> Levels:
    """Find each external site's test rows, which are held against the internal rows of the same fold.

    Sites too small to leave out have no such gap. Their held-out patients are pooled, for the screens.
    """
    test = held_out_rows(run)
    indices = test.groupby(["fold", SITE], sort=False).indices
    pairs = [
        (fold, site) for fold, site in test[["fold", SITE]].drop_duplicates().to_numpy() if site != INTERNAL
    ]
    rows = {site: np.asarray(indices[fold, site]) for fold, site in pairs}
    patients = {site: int(test["patient"].iloc[at].nunique()) for site, at in rows.items()}
    # The run of an older baseline has no pool.
    pool, small = np.flatnonzero(test.get("pooled", False)), run.facts.get("at_small_sites", 0)
    patients[POOLED] = SMALL_COUNT if restricted and is_small(small) else small
    measured = test["patient"].iloc[pool].nunique() > (SMALL_COUNT if restricted else 0)
    return Levels(
        SITE,
        rows,
        uncounted=(*run.facts["uncounted"], *([POOLED] if restricted and measured else [])),
        spare={POOLED: pool} if measured else {},
        patients=patients,
        total=sum(patients.values()),
        pooled=_POOLED if measured else "",
        references={site: np.asarray(indices[fold, INTERNAL]) for fold, site in pairs},
    )


def _with_training_site(sample: S, _column: str) -> Levels | Estimate:
    """Give the external sites, and beside them the held-out patients of the first fold's training site."""
    if isinstance(sites := sample.sites(), Estimate) or not sites.references:
        return sites
    internal = np.setdiff1d(next(iter(sites.references.values())), sites.spare.get(POOLED, []))
    rows = {"the training site": internal, **sites.rows}
    return Levels(SITE, rows, counts_shown=not sites.uncounted, spare=sites.spare)


def _out_of_range(evidence: Evidence) -> Finding:
    sites = _external_sites(evidence.run, evidence.restricted)
    outside, shares = sites.share_outside(sites.rows), evidence.run.facts["out_of_range"]
    return sites.all_masked({site: Estimate(**fields).updated(uncovered=outside) for site, fields in shares})


def _plots_by_site(kind: OutcomeKind[S], metric: Metric[S], sample: S) -> Iterator[Exhibit]:
    sites = sample.sites()
    for site, rows in sites.rows.items() if isinstance(sites, Levels) else ():
        for plot in filter(None, kind.plots(metric, sample.take(rows))):
            names = {"name": f"{plot.name} at {site}", "title": f"{plot.name.capitalize()} at {site}"}
            yield plot.model_copy(update=names)


def _shifts(evidence: Evidence) -> Iterator[Exhibit]:
    yield Exhibit(
        name="shifted features",
        kind="table",
        topic="shift",
        title="Features that shifted most",
        caption="A shift is the site's mean minus the training mean, in pooled standard deviations. Features "
        "are ranked by the larger of that and the same measure for being missing.",
        metrics=(wrappers.SITE_GAP.name,),
        columns=(
            "site",
            "feature",
            "shift in standard deviations",
            "missing in training",
            "missing at the site",
        ),
        rows=evidence.run.facts["shifted"],
    )
