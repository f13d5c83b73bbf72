"""The measures of a run of synthetic data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure import sample
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, UNIT_INTERVAL, Predictions
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import UTILITY_LOSS
from clingate.privacy import metrics
from clingate.stats.intervals import across_seeds, mean_of
from clingate.tabular import risk_measures
from clingate.tabular.risk_run import held_out_rows, predictions_in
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


def _utility(evidence: Evidence) -> Predictions | Estimate:
    """Read the predictions of the model that was trained on the synthetic rows."""
    if evidence.run.facts["lost_outcome"]:
        return undefined(LOST_OUTCOME)
    return predictions_in(_utility_part(evidence.run), None, evidence.restricted)


def utility(groups: Sequence[str], own_metrics: Sequence[Metric] = ()) -> Iterator[Measure]:
    """Measure the model that was trained on the synthetic rows, as any risk model."""
    yield from risk_measures.overall(_utility, own_metrics)
    yield Measure(metric=UTILITY_LOSS, of=AUROC.name, compute=partial(_loss, AUROC))
    yield from risk_measures.by_groups(_utility, groups)
    yield from risk_measures.breakdowns(_utility, own_metrics, groups=groups)
    for metric, gating in risk_measures.risk_metrics(own_metrics).items():
        yield Measure(metric=UTILITY_LOSS, of=metric.name, compute=partial(_loss, metric), gating=gating)


def similarity_and_privacy() -> Iterator[Measure]:
    yield _membership(metrics.MIA_AUROC, "distance", metrics.mia_auroc)
    yield _membership(metrics.MIA_TPR, "distance", metrics.mia_tpr)
    yield _membership(synthetic.DOMIAS_AUROC, "domias", metrics.mia_auroc)
    yield from map(_stored, _STORED)


def _loss(metric: Metric[Predictions], evidence: Evidence) -> Estimate:
    """Estimate how much worse a metric is than for the same model trained on the real rows."""
    if isinstance(predictions := _utility(evidence), Estimate):
        return predictions
    real = held_out_rows(_utility_part(evidence.run))[["real"]]
    on_real = predictions.rescored(real.to_numpy(dtype=float).T)
    lost = sample.loss(metric, on_real, predictions)
    if lost.value is None or metric is not AUROC:
        return lost
    real_auroc = sample.estimate(AUROC, on_real).value
    return lost.noting(f"Trained on the real rows, the model's AUROC is {real_auroc:.3f}.")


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
