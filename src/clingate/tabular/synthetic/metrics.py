"""The metrics of synthetic data, what reports say of it, and the measures of its runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.scorecard import Exhibit
from clingate.measure import sample
from clingate.measure.metric import Metric, bounds_of_difference
from clingate.measure.predictions import AUROC, UNIT_INTERVAL, Predictions
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import UTILITY_LOSS
from clingate.privacy.metrics import MIA_AUROC, MIA_TPR, attack_measures, auroc_metric
from clingate.stats.intervals import across_seeds, mean_of
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL
from clingate.tabular.outcomes.binary import Binary
from clingate.tabular.risk_run import held_out_rows, sample_of

LOST_OUTCOME = "The synthetic rows do not have both outcomes, so no model can be trained on them."
_MATCHED = "It is fair only if the training set and the holdout are a random split of one population."


def _privacy(name: str, meaning: str, label: str = "") -> Metric:
    label = label or name.replace("_", " ")
    return Metric(name=name, label=label, dimension="privacy", better="lower", meaning=meaning, bounds=(0, 1))


def _similarity(name: str, meaning: str, label: str) -> Metric:
    return Metric(
        name=name, label=label, dimension="accuracy", better="higher", meaning=meaning, bounds=(0, 1)
    )


COLUMN_SHAPES = _similarity(
    "column_shapes",
    "How alike each column's real and synthetic values are, on average. Identical is 1.",
    "likeness of columns",
)
PAIR_TRENDS = _similarity(
    "pair_trends",
    "How well the relations between strongly related columns are kept. Identical is 1.",
    "likeness of pairs of columns",
)
EXACT_COPY_RATE = _privacy(
    "exact_copy_rate", "The share of synthetic rows that equal a training row, beyond what chance explains."
)
NEAR_COPY_RATE = _privacy(
    "near_copy_rate",
    "The share of synthetic rows that lie much nearer to a training row than to any other, beyond chance.",
)
DCR_SHARE = _privacy(
    "dcr_share",
    "The share of synthetic rows whose closest real record is a training row, at equal sizes. Chance is 0.5.",
    "share nearest a training patient",
)
DOMIAS_AUROC = auroc_metric(
    "domias",
    "DOMIAS",
    "How well an attacker tells training patients by the excess of synthetic rows near them.",
)
SINGLING_OUT_RISK = _privacy(
    "singling_out_risk", "How often a description of one synthetic row fits just one patient, beyond chance."
)
LINKABILITY_RISK = _privacy(
    "linkability_risk", "How often synthetic rows join two halves of a patient's record, beyond chance."
)
INFERENCE_RISK = _privacy(
    "inference_risk", "How often synthetic rows give away a training patient's secret column, beyond chance."
)
# The metrics that the run estimates itself, since it keeps no table, and the attack that each relies on.
_STORED: dict[Metric, str | None] = {
    COLUMN_SHAPES: None,
    PAIR_TRENDS: None,
    EXACT_COPY_RATE: "exact copies",
    NEAR_COPY_RATE: "near copies",
    DCR_SHARE: "closest record",
    SINGLING_OUT_RISK: "singling out",
    LINKABILITY_RISK: "linkability",
    INFERENCE_RISK: "inference",
}
METRICS = (*risk_measures.METRICS, *_STORED, DOMIAS_AUROC)
ABOUT = RISK_MODEL.but(
    technology="Synthetic data",
    promise="Being synthetic is no protection in itself: a generator can copy the patients it learnt from.",
    threats={
        "Telling who was trained on from the synthetic rows": ("distance", "domias"),
        "Singling out a patient": ("singling out",),
        "Linking two parts of a record": ("linkability",),
        "Guessing a patient's secret": ("inference",),
        "An attacker who has the generator, or who trains copies of it": (),
        "Matching the rows with outside records, or across several releases": (),
    },
    attacks={
        **RISK_MODEL.attacks,
        "distance": ("Membership by distance", "Had the synthetic rows and a patient's whole record."),
        "domias": ("Membership by density", "Had the same, and other patients' records to compare with."),
        "exact copies": ("Exact copies", "Compared synthetic rows with the training rows."),
        "near copies": ("Near copies", "Looked for training rows that had been slightly altered."),
        "closest record": (
            "Closest record",
            "Asked whether synthetic rows lie nearer to training patients than to others.",
        ),
        "singling out": (
            "Singling out",
            "Had the synthetic rows, and sought a description that fits one real patient.",
        ),
        "linkability": ("Linking", "Had two parts of a record, and used the synthetic rows to join them."),
        "inference": (
            "Guessing a secret",
            "Had a patient's other values, and used the synthetic rows to guess one more.",
        ),
    },
    utility=("auroc", "column_shapes"),
    facts={**RISK_MODEL.facts, "Holdout": "test_size"},
)


def utility(
    groups: Sequence[str], own_metrics: Sequence[Metric] = (), *, sites: bool = False
) -> Iterator[Measure]:
    """Measure the model that was trained on the synthetic rows, as any risk model."""
    kind = Binary()
    yield from risk_measures.overall(kind, _utility, own_metrics)
    yield Measure(metric=UTILITY_LOSS, of=AUROC.name, compute=partial(_loss, AUROC), bounds=(-1, 1))
    yield from risk_measures.breakdowns(kind, _utility, own_metrics, groups=groups)
    for measure in risk_measures.breakdowns(kind, _utility, own_metrics, sites=True) if sites else ():
        # Thresholds of version 1 were written when this task measured no site.
        yield replace(measure, since=2)
    for metric, gating in kind.metrics(own_metrics).items():
        lost, bounds = partial(_loss, metric), bounds_of_difference(metric.bounds)
        yield Measure(metric=UTILITY_LOSS, of=metric.name, compute=lost, gating=gating, bounds=bounds)


def similarity_and_privacy() -> Iterator[Measure]:
    """Measure the attacks on the synthetic rows, and how like the real ones they are."""
    for attack, metrics in {"distance": (MIA_AUROC, MIA_TPR), "domias": (DOMIAS_AUROC,)}.items():
        yield from attack_measures(
            attack, metrics, partial(_membership, attack), lambda _: _MATCHED, plotted=False
        )
    yield from map(_stored, _STORED)


@lru_cache(maxsize=4)
def _utility_part(run: Run) -> Run:
    return replace(run, table=run.table[run.table["part"] == "utility"].reset_index(drop=True))


def _utility(evidence: Evidence) -> Predictions | Estimate:
    """Read the predictions of the model that was trained on the synthetic rows."""
    if evidence.run.facts["lost_outcome"]:
        return undefined(LOST_OUTCOME)
    return sample_of(Binary(), _utility_part(evidence.run), evidence.restricted)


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


def _membership(attack: str, evidence: Evidence) -> Predictions:
    run = evidence.run
    targets = run.table[run.table["part"] == "membership"]
    scores = targets[[f"{attack}:{index}" for index in range(max(1, len(run.seeds)))]].to_numpy(dtype=float).T
    return Predictions.of(~targets["held_out"], scores)


def _stored(metric: Metric) -> Measure:
    def compute(evidence: Evidence) -> Estimate:
        per_seed = [Estimate(**fields) for fields in evidence.run.facts["estimates"][metric.name]]
        values = [seed.value for seed in per_seed if seed.value is not None and seed.low is None]
        if len(values) == len(per_seed) > 1:
            return mean_of(values, UNIT_INTERVAL)
        return across_seeds(per_seed, UNIT_INTERVAL).updated(events=None)

    def exhibits(evidence: Evidence) -> list[Exhibit]:
        return [Exhibit(**fields) for fields in evidence.run.facts["exhibits"]]

    drawn = exhibits if metric is COLUMN_SHAPES else None
    return Measure(metric=metric, compute=compute, attack=_STORED[metric], exhibits=drawn)
