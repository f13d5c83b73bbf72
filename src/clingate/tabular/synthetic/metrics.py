"""The metrics of synthetic data, what reports say of it, and the measures of its runs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.task import Evidence, Measure
from clingate.privacy.metrics import MIA_AUROC, MIA_TPR, attack_measures, auroc_metric
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL
from clingate.tabular.synthetic import answers, fidelity
from clingate.tabular.synthetic.checklist import CHECKLIST
from clingate.tabular.synthetic.stored import stored

_MATCHED = "It is fair only if the training set and the holdout are a random split of one population."


def _privacy(name: str, meaning: str, label: str = "") -> Metric:
    label = label or name.replace("_", " ")
    return Metric(name=name, label=label, dimension="privacy", better="lower", meaning=meaning, bounds=(0, 1))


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
_STORED: dict[Metric, str] = {
    EXACT_COPY_RATE: "exact copies",
    NEAR_COPY_RATE: "near copies",
    DCR_SHARE: "closest record",
    SINGLING_OUT_RISK: "singling out",
    LINKABILITY_RISK: "linkability",
    INFERENCE_RISK: "inference",
}
METRICS = (*risk_measures.METRICS, *fidelity.METRICS, *answers.METRICS, *_STORED, DOMIAS_AUROC)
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
    releases="table",
    checklist=CHECKLIST,
)


def similarity_and_privacy() -> Iterator[Measure]:
    """Measure the attacks on the synthetic rows, and how like the real ones they are."""
    for attack, metrics in {"distance": (MIA_AUROC, MIA_TPR), "domias": (DOMIAS_AUROC,)}.items():
        yield from attack_measures(
            attack, metrics, partial(_membership, attack), lambda _: _MATCHED, plotted=False
        )
    yield from fidelity.measures()
    yield from (stored(metric, attack=attack) for metric, attack in _STORED.items())


def _membership(attack: str, evidence: Evidence) -> Predictions:
    run = evidence.run
    targets = run.table[run.table["part"] == "membership"]
    scores = targets[[f"{attack}:{index}" for index in range(max(1, len(run.seeds)))]].to_numpy(dtype=float).T
    return Predictions.of(~targets["held_out"], scores)
