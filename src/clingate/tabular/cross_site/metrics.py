"""The measures of a cross-site run.

Its table is that of a risk run, with `fold` (the site left out of training, if any) and `site` (where
the row is from, if not the training site).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from clingate.core.estimate import Estimate
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure import wrappers
from clingate.measure.levels import SITE, Levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.task import Evidence, Finding, Measure
from clingate.tabular import risk_measures
from clingate.tabular.cross_site import data
from clingate.tabular.cross_site.data import HOME
from clingate.tabular.outcomes.binary import ECE, reliability_diagram
from clingate.tabular.risk_run import held_out_rows, predictions_in

OUT_OF_RANGE_SHARE = Metric(
    name="out_of_range_share",
    label="share of values out of range",
    dimension="robustness",
    better="lower",
    meaning="For a site's most unusual measurement, the share of values unlike any in training. Near 1 means "
    "other units or codes.",
    wrapper=True,
)
METRICS = (*risk_measures.METRICS, OUT_OF_RANGE_SHARE)


def measures(compare_to: str | None, own_metrics: Sequence[Metric]) -> Iterator[Measure]:
    """Measure a model on held-out patients of its own site, and at each external one."""
    yield from (risk_measures.whole(metric, _internal) for metric in (AUROC, ECE))
    if compare_to is not None:
        yield wrappers.versus(AUROC, _internal, compare_to)
    yield replace(wrappers.site_gap(AUROC, _everywhere), exhibits=_shifts)
    yield Measure(metric=OUT_OF_RANGE_SHARE, by=SITE, compute=_out_of_range)
    for metric in risk_measures.SITE_METRICS:
        yield wrappers.by_site(metric, _everywhere, exhibits=_reliability if metric is ECE else None)
    yield risk_measures.budget()
    for metric, gating in risk_measures.risk_metrics(own_metrics).items():
        yield wrappers.overall(metric, _internal, gating=gating)
        yield from wrappers.breakdowns(metric, _internal, compare_to=compare_to, gating=gating)
        yield from wrappers.breakdowns(metric, _everywhere, sites=True, gating=gating)


@lru_cache(maxsize=4)
def internal_part(run: Run) -> Run:
    """Keep the rows of the model that was trained on every training site, and tested there."""
    return replace(run, table=run.table[(run.table["fold"] == HOME) & (run.table[SITE] == HOME)])


def _internal(evidence: Evidence) -> Predictions:
    return predictions_in(internal_part(evidence.run), None, evidence.restricted)


def _everywhere(evidence: Evidence) -> Predictions:
    return _with_external_sites(evidence.run, evidence.restricted)


@lru_cache(maxsize=4)
def _with_external_sites(run: Run, restricted: bool) -> Predictions:
    """Read all the test rows. Each external site is held against the internal rows of the same fold."""
    test = held_out_rows(run)
    indices = test.groupby(["fold", SITE], sort=False).indices
    pairs = [(fold, site) for fold, site in test[["fold", SITE]].drop_duplicates().to_numpy() if site != HOME]
    sites = Levels(
        SITE,
        {site: np.asarray(indices[fold, site]) for fold, site in pairs},
        uncounted=run.facts["uncounted"],
        references={site: np.asarray(indices[fold, HOME]) for fold, site in pairs},
    )
    return replace(predictions_in(run, None, restricted), site=sites)


def _out_of_range(evidence: Evidence) -> Finding:
    facts = evidence.run.facts
    shares = {site: Estimate(**fields) for site, fields in facts["out_of_range"]}
    return Levels(SITE, {}, uncounted=facts["uncounted"]).all_masked(shares)


def _reliability(predictions: Predictions) -> Iterator[Exhibit]:
    sites = predictions.sites()
    for site, rows in sites.rows.items() if isinstance(sites, Levels) else ():
        if (diagram := reliability_diagram(predictions.take(rows))) is not None:
            yield diagram.model_copy(
                update={"name": f"reliability at {site}", "title": f"Reliability at {site}"}
            )


def _shifts(evidence: Evidence) -> Iterator[Exhibit]:
    yield Exhibit(
        name="shifted features",
        kind="table",
        title="Features that shifted most",
        caption=data.CAPTION,
        metrics=(wrappers.SITE_GAP.name,),
        columns=data.COLUMNS,
        rows=evidence.run.facts["shifted"],
    )
