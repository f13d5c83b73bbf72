"""Measures of what a run has estimated itself, since it keeps no table."""

from __future__ import annotations

from clingate.core.estimate import Estimate, undefined
from clingate.core.scorecard import Exhibit
from clingate.measure.metric import Metric
from clingate.measure.predictions import UNIT_INTERVAL
from clingate.measure.task import Evidence, Measure
from clingate.stats.intervals import across_seeds, mean_of


def stored(metric: Metric, *, attack: str | None = None, drawn: bool = False) -> Measure:
    """Measure a metric from `facts["estimates"]`. If it is `drawn`, the run's exhibits go with it."""

    def compute(evidence: Evidence) -> Estimate:
        if metric.name not in evidence.run.facts["estimates"]:
            return undefined("The run is of an earlier release, which did not measure it.")
        per_seed = [Estimate(**fields) for fields in evidence.run.facts["estimates"][metric.name]]
        values = [seed.value for seed in per_seed if seed.value is not None and seed.low is None]
        if len(values) == len(per_seed) > 1:
            return mean_of(values, UNIT_INTERVAL)
        return across_seeds(per_seed, UNIT_INTERVAL).updated(events=None)

    def exhibits(evidence: Evidence) -> list[Exhibit]:
        return [Exhibit(**fields) for fields in evidence.run.facts["exhibits"]]

    return Measure(metric=metric, compute=compute, attack=attack, exhibits=exhibits if drawn else None)
