"""How often the interval of a rate by labels and a biased checker covers the population's rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clingate.stats.prediction_powered import corrected_rate


class Study(NamedTuple):
    """The true rate, how many of the patients are labelled, and their mean number of notes."""

    rate: float
    labelled: int
    patients: int
    notes: float
    shares: bool = False


STUDIES = (
    Study(0.02, 100, 600, 3),
    Study(0.10, 40, 600, 3),
    Study(0.10, 100, 600, 1),
    Study(0.10, 100, 600, 4),
    Study(0.10, 300, 600, 4),
    Study(0.10, 100, 100, 4),
    Study(0.50, 30, 600, 4),
    Study(0.50, 100, 2000, 4),
    Study(0.20, 50, 600, 3, shares=True),
)


def simulated(study: Study, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw labels, scores and patients. A patient's notes are alike, and the checker flags far too many."""
    patients = np.repeat(np.arange(study.patients), rng.geometric(1 / study.notes, study.patients))
    risks = rng.beta(2 * study.rate, 2 * (1 - study.rate), study.patients)[patients]
    facts = 8 if study.shares else 1
    truth = rng.binomial(facts, risks) / facts
    noise = rng.normal(0, 0.15, study.patients)[patients] + rng.normal(0, 0.15, len(patients))
    scores = np.clip(0.35 + 0.45 * truth + noise, 0, 1)
    return np.where(patients < study.labelled, truth, np.nan), scores, patients


def coverage(study: Study, repeats: int) -> tuple[float, float]:
    """Give the share of intervals that hold the true rate, and their mean width."""
    rng = np.random.default_rng(0)
    rates = [corrected_rate(*simulated(study, rng)) for _ in range(repeats)]
    low, high = np.array([(rate.low, rate.high) for rate in rates]).T
    return float(np.mean((low <= study.rate) & (study.rate <= high))), float(np.mean(high - low))


def run(quick: bool) -> Iterator[tuple[str, str]]:
    """Measure each study."""
    repeats = 20 if quick else 2000
    for study in STUDIES:
        covered, width = coverage(study, repeats)
        yield (
            f"{'mean share' if study.shares else 'rate'} {study.rate:g}, {study.labelled} of "
            f"{study.patients} patients labelled, {study.notes:g} notes each",
            f"covers {covered:.1%} of {repeats:,}, width {width:.3f}",
        )
