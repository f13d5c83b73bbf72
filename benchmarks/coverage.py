"""How often the 95% intervals hold the truth, over seeded simulations."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from clingate.core.estimate import Estimate, Limits
from clingate.measure.levels import levels_of
from clingate.measure.predictions import AUROC, Predictions
from clingate.stats.ranking import tpr_at_fpr
from clingate.tabular.fairness import demographic_parity_gap, equalized_odds_gap
from clingate.tabular.outcomes.binary import CALIBRATION_SLOPE, ECE, SENSITIVITY

Generator = np.random.Generator
# One simulated data set gives an estimate and the true value.
Study = Callable[[Generator], tuple[Estimate, float]]


def _clustered(generator: Generator) -> Predictions:
    """400 patients with five rows each, an intraclass correlation of 0.5, and classes 1 SD apart."""
    patients = np.repeat(np.arange(400), 5)
    labels = (generator.random(400) < 0.3)[patients]
    noise = (generator.normal(size=400)[patients] + generator.normal(size=len(patients))) / np.sqrt(2)
    return Predictions.of(labels, special.expit(labels + noise), patients, cutoff=0.5)


def clustered_auroc(generator: Generator) -> tuple[Estimate, float]:
    return AUROC.estimate(_clustered(generator)), special.ndtr(1 / np.sqrt(2))


def clustered_sensitivity(generator: Generator) -> tuple[Estimate, float]:
    return SENSITIVITY.estimate(_clustered(generator)), special.ndtr(1)


def auroc_over_seeds(generator: Generator) -> tuple[Estimate, float]:
    """Five seeds, whose AUROC varies about twice as much as sampling makes it."""
    labels = generator.random(1000) < 0.3
    separations = generator.normal(1, 0.17, (5, 1))
    risks = special.expit(separations * labels + generator.normal(size=1000))
    return AUROC.estimate(Predictions.of(labels, risks)), special.ndtr(1 / np.sqrt(2 + 0.17**2))


def _gap(generator: Generator, measure: Callable, size: int, planted: float) -> tuple[Estimate, float]:
    groups = np.repeat(list("abcd"), size)
    labels = generator.random(len(groups)) < 0.2
    flags = generator.random(len(groups)) < np.where(labels, 0.7, 0.2) + planted * (groups < "c")
    predictions = Predictions.of(labels, flags.astype(float))
    return measure(predictions, levels_of(predictions, "group", pd.Series(groups))), planted


def no_parity_gap(generator: Generator) -> tuple[Estimate, float]:
    return _gap(generator, demographic_parity_gap, 200, 0)


def no_odds_gap(generator: Generator) -> tuple[Estimate, float]:
    return _gap(generator, equalized_odds_gap, 200, 0)


def planted_gap(generator: Generator) -> tuple[Estimate, float]:
    return _gap(generator, equalized_odds_gap, 1000, 0.2)


def _calibrated(generator: Generator, rows: int) -> Predictions:
    risks = generator.beta(2, 5, rows)
    return Predictions.of(generator.random(rows) < risks, risks)


def calibrated_ece(generator: Generator) -> tuple[Estimate, float]:
    return ECE.estimate(_calibrated(generator, 500)), 0


def calibrated_slope(generator: Generator) -> tuple[Estimate, float]:
    return CALIBRATION_SLOPE.estimate(_calibrated(generator, 500)), 1


def attack_at_low_fpr(generator: Generator) -> tuple[Estimate, float]:
    estimate = tpr_at_fpr(generator.normal(1, size=3000), generator.normal(size=2000), 0.01)
    return estimate, special.ndtr(1 + special.ndtri(0.01))


STUDIES: dict[str, Study] = {
    "AUROC, five rows a patient": clustered_auroc,
    "AUROC, five seeds": auroc_over_seeds,
    "Sensitivity, five rows a patient": clustered_sensitivity,
    "Demographic parity gap of 0": no_parity_gap,
    "Equalized odds gap of 0": no_odds_gap,
    "Equalized odds gap of 0.2": planted_gap,
    "ECE of a calibrated model": calibrated_ece,
    "Slope of a calibrated model": calibrated_slope,
    "TPR at 1% FPR": attack_at_low_fpr,
}


def simulate(study: Study, data_sets: int) -> list[tuple[Estimate, float]]:
    generator = np.random.default_rng(0)
    return [study(generator) for _ in range(data_sets)]


def coverage(study: Study, data_sets: int) -> float:
    """An estimate with no interval counts as a miss."""
    found = simulate(study, data_sets)
    return float(np.mean([each.low is not None and each.low <= truth <= each.high for each, truth in found]))


def share_failing(study: Study, limits: Limits, data_sets: int) -> float:
    return float(np.mean([limits.verdict(estimate) == "fail" for estimate, _ in simulate(study, data_sets)]))


def run(quick: bool = False) -> list[tuple[str, str]]:
    data_sets = 20 if quick else 2000
    lines = [
        (f"{name}: covered, of {data_sets:,}", f"{coverage(study, data_sets):.1%}")
        for name, study in STUDIES.items()
    ]
    failing = share_failing(planted_gap, Limits(max=0.1), data_sets)
    return [*lines, ("A planted gap of 0.2 fails a gate at 0.1", f"{failing:.1%}")]
