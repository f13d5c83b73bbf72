"""The metrics of synthetic data, what reports say of it, and the measures of its runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from clingate.core.estimate import undefined
from clingate.core.scenario import SystemPlan
from clingate.core.scorecard import Exhibit
from clingate.measure.metric import Metric
from clingate.measure.predictions import UNIT_INTERVAL, Predictions
from clingate.measure.task import UNSLICED, Evidence, Finding, Measure, by_slice
from clingate.privacy.metrics import LOW_FPR, MIA_AUROC, MIA_TPR, attack_measures, auroc_metric
from clingate.stats.intervals import across_seeds
from clingate.stats.ranking import tpr_at_fpr
from clingate.tabular import risk_measures
from clingate.tabular.about import RISK_MODEL
from clingate.tabular.synthetic import answers, fidelity
from clingate.tabular.synthetic.attacks import against_chance, unmeasurable
from clingate.tabular.synthetic.checklist import CHECKLIST
from clingate.tabular.synthetic.propensity import PROPENSITY_AUROC
from clingate.tabular.synthetic.stored import stored

_MATCHED = "It is fair only if the training set and the holdout are a random split of one population."


def _privacy(name: str, meaning: str, label: str = "", since: int = 1) -> Metric:
    label = label or name.replace("_", " ")
    return Metric(
        name=name,
        label=label,
        dimension="privacy",
        better="lower",
        meaning=meaning,
        bounds=(0, 1),
        since=since,
    )


EXPOSED_PATIENT_RATE = _privacy(
    "exposed_patient_rate",
    "The share of training patients whom a synthetic row matches more closely than chance does.",
    "share of patients exposed",
    since=2,
)
VERBATIM_PATIENT_RATE = _privacy(
    "verbatim_patient_rate",
    "The share of training patients with a row copied, but for rounding, gaps, dates or one cell, in values "
    "too rare to repeat by chance.",
    "share of patients copied verbatim",
    since=2,
)
REPLICATED_UNIQUE_RATE = _privacy(
    "replicated_unique_rate",
    "The share of training patients who alone have their quasi-identifiers, as just one synthetic row does.",
    "share of patients unique in both tables",
    since=2,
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
_STORED: dict[Metric, str] = {
    EXACT_COPY_RATE: "exact copies",
    NEAR_COPY_RATE: "near copies",
    DCR_SHARE: "closest record",
    SINGLING_OUT_RISK: "singling out",
    LINKABILITY_RISK: "linkability",
    INFERENCE_RISK: "inference",
}
_OF_PATIENTS = (EXPOSED_PATIENT_RATE, VERBATIM_PATIENT_RATE, REPLICATED_UNIQUE_RATE)
OF_COSTLY_STEP = {
    "exposure": _OF_PATIENTS,
    "distances": (MIA_AUROC, MIA_TPR, DOMIAS_AUROC, DCR_SHARE, NEAR_COPY_RATE),
    "anonymeter": (SINGLING_OUT_RISK, LINKABILITY_RISK, INFERENCE_RISK),
    "propensity": (PROPENSITY_AUROC,),
}
_CHANCE = {MIA_AUROC: 0.5, DOMIAS_AUROC: 0.5, DCR_SHARE: 0.5, MIA_TPR: LOW_FPR}
NEEDS_A_HOLDOUT = "It needs a holdout, as the measure of chance."
METRICS = (*risk_measures.METRICS, *fidelity.METRICS, *answers.METRICS, *_STORED, *_OF_PATIENTS, DOMIAS_AUROC)
ABOUT = RISK_MODEL.but(
    technology="Synthetic data",
    promise="Being synthetic is no protection in itself: a generator can copy the patients it learnt from.",
    threats={
        "Telling who was trained on from the synthetic rows": ("distance", "domias"),
        "Finding a patient's record, whole or altered": ("record linkage",),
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
        "record linkage": (
            "Record linkage",
            "Had a patient's values, and sought a synthetic row with the same rare ones, or near to all.",
        ),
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


def similarity_and_privacy(system: SystemPlan, *, quasi: bool, holdout: bool = True) -> Iterator[Measure]:
    """Measure the attacks on the synthetic rows, and how like the real ones they are."""
    by_membership = {"distance": (MIA_AUROC, MIA_TPR), "domias": (DOMIAS_AUROC,)}
    for attack, metrics in by_membership.items():
        read = partial(_membership, attack)
        for measure in attack_measures(attack, metrics, read, lambda _: _MATCHED, plotted=False):
            yield _against_chance(measure) if holdout else without_holdout(measure)
    yield from fidelity.measures()
    yield from (_against_chance(stored(metric, attack=attack)) for metric, attack in _STORED.items())

    def reach(evidence: Evidence) -> list[Exhibit]:
        table = evidence.run.facts.get("reach")
        return [Exhibit(**table)] if table and system.entry.role == "candidate" else []

    def variant(evidence: Evidence) -> str:
        # In a few coarse columns no attack could find an altered copy, so a missed control shows no fault.
        return "fine" if system.entry.role == "control" or evidence.run.facts.get("fine") else "coarse"

    of_patients = [
        replace(stored(EXPOSED_PATIENT_RATE, attack="record linkage"), exhibits=reach, variant=variant),
        stored(VERBATIM_PATIENT_RATE, attack="exact copies"),
        *([stored(REPLICATED_UNIQUE_RATE)] if quasi else []),
    ]
    # A baseline of the last release has none of them.
    yield from (replace(measure, has_change=False) for measure in of_patients)


def without_holdout(measure: Measure) -> Measure:
    """Keep a measure's cell, with no value, so that its gate is seen to be open."""
    return replace(measure, compute=lambda _evidence: undefined(NEEDS_A_HOLDOUT), exhibits=None)


def _against_chance(measure: Measure) -> Measure:
    """Give an attack's estimate what a gate needs in order to screen it, where the sample is small."""
    chance = _CHANCE.get(measure.metric, 0)

    def compute(evidence: Evidence) -> Finding:
        estimate = by_slice(measure.compute(evidence))[UNSLICED]
        if measure.metric in _STORED:
            return estimate if estimate.value is None else estimate.updated(chance=chance)
        attack = _membership("distance", evidence)
        if measure.metric is not MIA_TPR or estimate.value is not None:
            # The variance of a rate of false alarms, or of a rank among uninformative scores.
            spread = LOW_FPR * (1 - LOW_FPR) if measure.metric is MIA_TPR else 1 / 12
            variance = spread * sum(1 / side.sum() for side in (attack.positive, ~attack.positive))
            return against_chance(estimate, chance, variance)
        rates = [tpr_at_fpr(side[attack.positive], side[~attack.positive], LOW_FPR) for side in attack.scores]
        return unmeasurable(across_seeds(rates, UNIT_INTERVAL), chance, estimate.note)

    return replace(measure, compute=compute)


def _membership(attack: str, evidence: Evidence) -> Predictions:
    run = evidence.run
    targets = run.table[run.table["part"] == "membership"]
    scores = targets[[f"{attack}:{index}" for index in range(max(1, len(run.seeds)))]].to_numpy(dtype=float).T
    return Predictions.of(~targets["held_out"], scores)
