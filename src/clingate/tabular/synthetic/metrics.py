"""The measures of a run of synthetic data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, UNIT_INTERVAL, Predictions
from clingate.measure.task import Evidence, Finding, Measure
from clingate.privacy import metrics
from clingate.stats.intervals import across_seeds, mean_of
from clingate.tabular import risk_measures
from clingate.tabular.risk_run import Reader
from clingate.tabular.robustness import UTILITY_LOSS, paired_difference
from clingate.tabular.synthetic import run as synthetic
from clingate.tabular.synthetic.run import LOST_OUTCOME

# The metrics that the run estimates itself, and the attack that each relies on.
_STORED: dict[Metric, str | None] = {
    synthetic.COLUMN_SHAPES: None,
    synthetic.PAIR_TRENDS: None,
    synthetic.EXACT_COPY_RATE: "exact copies",
    synthetic.NEAR_COPY_RATE: "near copies",
    synthetic.DCR_SHARE: "closest record",
    synthetic.SINGLING_OUT_RISK: "singling out",
    synthetic.LINKABILITY_RISK: "linkability",
    synthetic.INFERENCE_RISK: "inference",
}
METRICS = (*risk_measures.METRICS, *_STORED, synthetic.DOMIAS_AUROC)
_MATCHED = "It is fair only if the training set and the holdout are a random split of one population."


@lru_cache(maxsize=4)
def _utility_part(run: Run) -> Run:
    return replace(run, table=run.table[run.table["part"] == "utility"].reset_index(drop=True))


_READ = Reader(None, _utility_part)


def utility(groups: Sequence[str], own_metrics: Iterable[Metric] = ()) -> Iterator[Measure]:
    """Those of a risk model, for the one trained on the synthetic rows."""
    measures = [
        *risk_measures.overall(_READ, own_metrics),
        Measure(metric=UTILITY_LOSS, of=AUROC.name, compute=_loss),
        *(each for group in dict.fromkeys(groups) for each in risk_measures.by_group(_READ, group)),
    ]
    return map(_needing_both_outcomes, measures)


def similarity_and_privacy() -> Iterator[Measure]:
    yield _membership(metrics.MIA_AUROC, "distance", metrics.mia_auroc)
    yield _membership(metrics.MIA_TPR, "distance", metrics.mia_tpr)
    yield _membership(synthetic.DOMIAS_AUROC, "domias", metrics.mia_auroc)
    yield from map(_stored, _STORED)


def _loss(evidence: Evidence) -> Estimate:
    results = _READ(evidence)
    on_real = results.predictions.rescored(results.test[["real"]].to_numpy(dtype=float).T)
    loss = paired_difference(AUROC, on_real, results.predictions)
    if loss.value is None:
        return loss
    return loss.noting(f"Trained on the real rows, the model's AUROC is {AUROC.estimate(on_real).value:.3f}.")


def _needing_both_outcomes(measure: Measure) -> Measure:
    def lost(*sides: Evidence) -> bool:
        return any(side.run.facts["lost_outcome"] for side in sides)

    def guarded(compute: Callable[..., Finding]) -> Callable[..., Finding]:
        return lambda *sides: undefined(LOST_OUTCOME) if lost(*sides) else compute(*sides)

    draw = measure.exhibits
    return replace(
        measure,
        compute=guarded(measure.compute),
        change=guarded(measure.change) if measure.change else None,
        exhibits=lambda evidence: draw(evidence) if draw and not lost(evidence) else (),
    )


def _membership(metric: Metric, attack: str, estimate: Callable[[Predictions], Estimate]) -> Measure:
    def compute(evidence: Evidence) -> Estimate:
        run = evidence.run
        targets = run.table[run.table["part"] == "membership"]
        scores = targets[[f"{attack}:{index}" for index in range(len(run.seeds))]].to_numpy(dtype=float).T
        return estimate(Predictions.of(~targets["held_out"], scores)).noting(_MATCHED)

    return Measure(metric=metric, compute=compute, attack=attack)


def _stored(metric: Metric) -> Measure:
    def compute(evidence: Evidence) -> Estimate:
        per_seed = [Estimate(**each) for each in evidence.run.facts["estimates"][metric.name]]
        values = [each.value for each in per_seed if each.value is not None and each.low is None]
        if len(values) == len(per_seed) > 1:
            return mean_of(values, UNIT_INTERVAL)
        return across_seeds(per_seed, UNIT_INTERVAL).updated(events=None)

    def exhibits(evidence: Evidence) -> list[Exhibit]:
        return [Exhibit(**each) for each in evidence.run.facts["exhibits"]]

    drawn = exhibits if metric is synthetic.COLUMN_SHAPES else None
    return Measure(metric=metric, compute=compute, attack=_STORED[metric], exhibits=drawn)
