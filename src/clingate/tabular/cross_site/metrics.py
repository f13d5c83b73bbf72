"""The measures of a cross-site run.

Its table is that of a risk run, with `fold` (the site left out of training, if any) and `site` (where
the row is from, if not the training site).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from clingate.core.estimate import Estimate
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure.levels import SITE
from clingate.measure.predictions import AUROC, Predictions, RiskMetric
from clingate.measure.task import Evidence, Finding, Measure
from clingate.tabular import risk_measures
from clingate.tabular.cross_site import data
from clingate.tabular.cross_site.data import HOME
from clingate.tabular.outcomes.binary import ECE, reliability_diagram
from clingate.tabular.risk_run import Reader
from clingate.tabular.robustness import OUT_OF_RANGE_SHARE, SITE_GAP, paired_difference, transfer_gap

_EVERYWHERE = Reader(None)


@lru_cache(maxsize=4)
def _home_rows(run: Run) -> Run:
    return replace(run, table=run.table[(run.table["fold"] == HOME) & (run.table[SITE] == HOME)])


AT_HOME = Reader(None, _home_rows)
METRICS = (*risk_measures.METRICS, OUT_OF_RANGE_SHARE)


def measures(compare_to: str | None) -> Iterator[Measure]:
    yield from (risk_measures.plain(AT_HOME, metric) for metric in (AUROC, ECE))
    if compare_to is not None:
        yield risk_measures.utility_loss(AT_HOME, compare_to)
    yield Measure(metric=SITE_GAP, of=AUROC.name, by=SITE, compute=_gaps, exhibits=_shifts)
    yield Measure(metric=OUT_OF_RANGE_SHARE, by=SITE, compute=_out_of_range)
    yield from map(_at_each_site, risk_measures.SITE_METRICS)
    yield risk_measures.budget()


def _transfers(
    evidence: Evidence, predictions: Predictions | None = None
) -> dict[str, tuple[Predictions, Predictions]]:
    """For each site, the predictions for the training site's held-out patients and for its own."""
    results = _EVERYWHERE(evidence)
    predictions = predictions or results.predictions
    rows = {
        key: np.asarray(found)
        for key, found in results.test.groupby(["fold", SITE], sort=False).indices.items()
    }
    pairs = results.test[["fold", SITE]].drop_duplicates().itertuples(index=False)
    return {
        site: (predictions.take(rows[fold, HOME]), predictions.take(rows[fold, site]))
        for fold, site in pairs
        if site != HOME
    }


def _masked(evidence: Evidence, by_site: Mapping[str, Estimate]) -> Finding:
    uncounted = evidence.run.facts["uncounted"]
    return {site: found.uncounted() if site in uncounted else found for site, found in by_site.items()}


def _gaps(evidence: Evidence) -> Finding:
    gaps = {
        site: transfer_gap(AUROC, home, abroad).noting("Against held-out patients of the sites trained on.")
        for site, (home, abroad) in _transfers(evidence).items()
    }
    return _masked(evidence, gaps)


def _out_of_range(evidence: Evidence) -> Finding:
    return _masked(evidence, {site: Estimate(**found) for site, found in evidence.run.facts["out_of_range"]})


def _at_each_site(metric: RiskMetric) -> Measure:
    def compute(evidence: Evidence) -> Finding:
        sites = _transfers(evidence)
        return _masked(evidence, {site: metric.estimate(abroad) for site, (_, abroad) in sites.items()})

    def change(evidence: Evidence, old: Evidence) -> Finding:
        before = _transfers(evidence, _EVERYWHERE(evidence).paired_with(_EVERYWHERE(old)))
        changes = {
            site: paired_difference(metric, now, before[site][1])
            for site, (_, now) in _transfers(evidence).items()
        }
        return _masked(evidence, changes)

    exhibits = _reliability if metric is ECE else None
    return Measure(
        metric=metric, by=SITE, dimension="robustness", compute=compute, change=change, exhibits=exhibits
    )


def _reliability(evidence: Evidence) -> Iterator[Exhibit]:
    for site, (_, abroad) in _transfers(evidence).items():
        if (diagram := reliability_diagram(abroad)) is not None:
            yield diagram.model_copy(
                update={"name": f"reliability at {site}", "title": f"Reliability at {site}"}
            )


def _shifts(evidence: Evidence) -> Iterator[Exhibit]:
    yield Exhibit(
        name="shifted features",
        kind="table",
        title="Features that shifted most",
        caption=data.CAPTION,
        metrics=(SITE_GAP.name,),
        columns=data.COLUMNS,
        rows=evidence.run.facts["shifted"],
    )
