"""How often the 95% intervals hold the truth, over seeded simulations."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import integrate, special, stats

from benchmarks import outcome_coverage, survival_coverage
from clingate.core.estimate import Estimate, Limits
from clingate.extend import mean
from clingate.measure.gaps import gap_between_levels
from clingate.measure.metric import Metric
from clingate.measure.predictions import AUROC, Predictions
from clingate.measure.sample import difference, estimate
from clingate.stats.item_means import Units, mean_score
from clingate.stats.ranking import tpr_at_fpr
from clingate.tabular.fairness import ODDS_RATES, PARITY_RATES
from clingate.tabular.outcomes.binary_metrics import (
    BRIER,
    CALIBRATION_SLOPE,
    ECE,
    NPV,
    OBSERVED_TO_EXPECTED,
    PPV,
    SENSITIVITY,
    SPECIFICITY,
)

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
    return estimate(AUROC, _clustered(generator)), special.ndtr(1 / np.sqrt(2))


def clustered_sensitivity(generator: Generator) -> tuple[Estimate, float]:
    return estimate(SENSITIVITY, _clustered(generator)), special.ndtr(1)


def auroc_over_seeds(generator: Generator) -> tuple[Estimate, float]:
    """Five seeds, whose AUROC varies about twice as much as sampling makes it."""
    labels = generator.random(1000) < 0.3
    separations = generator.normal(1, 0.17, (5, 1))
    risks = special.expit(separations * labels + generator.normal(size=1000))
    return estimate(AUROC, Predictions.of(labels, risks)), special.ndtr(1 / np.sqrt(2 + 0.17**2))


def _gap(generator: Generator, rates: tuple, size: int, planted: float) -> tuple[Estimate, float]:
    groups = np.repeat(list("abcd"), size)
    labels = generator.random(len(groups)) < 0.2
    flags = generator.random(len(groups)) < np.where(labels, 0.7, 0.2) + planted * (groups < "c")
    predictions = Predictions.of(labels, flags.astype(float))
    return gap_between_levels(rates, predictions, predictions.split_by("group", pd.Series(groups))), planted


def no_parity_gap(generator: Generator) -> tuple[Estimate, float]:
    return _gap(generator, PARITY_RATES, 200, 0)


def no_odds_gap(generator: Generator) -> tuple[Estimate, float]:
    return _gap(generator, ODDS_RATES, 200, 0)


def planted_gap(generator: Generator) -> tuple[Estimate, float]:
    return _gap(generator, ODDS_RATES, 1000, 0.2)


def _calibrated(generator: Generator, rows: int) -> Predictions:
    risks = generator.beta(2, 5, rows)
    return Predictions.of(generator.random(rows) < risks, risks)


def calibrated_ece(generator: Generator) -> tuple[Estimate, float]:
    return estimate(ECE, _calibrated(generator, 500)), 0


def calibrated_slope(generator: Generator) -> tuple[Estimate, float]:
    return estimate(CALIBRATION_SLOPE, _calibrated(generator, 500)), 1


def no_gap_in_auroc(generator: Generator) -> tuple[Estimate, float]:
    """Four groups of 400 with the same AUROC."""
    predictions = _calibrated(generator, 1600)
    levels = predictions.split_by("group", pd.Series(np.repeat(list("abcd"), 400)))
    return gap_between_levels([AUROC], predictions, levels), 0


def skewed_mean(generator: Generator) -> tuple[Estimate, float]:
    """Log-normal values, three for each of 100 patients, half of whose log-variance is the patient's."""
    patients = np.repeat(np.arange(100), 3)
    logs = (generator.normal(size=100)[patients] + generator.normal(size=300)) / np.sqrt(2)
    return mean(np.exp(logs), patients), np.exp(0.5)


def attack_at_low_fpr(generator: Generator) -> tuple[Estimate, float]:
    rate = tpr_at_fpr(generator.normal(1, size=3000), generator.normal(size=2000), 0.01)
    return rate, special.ndtr(1 + special.ndtri(0.01))


def high_auroc(area: float, generator: Generator) -> tuple[Estimate, float]:
    """50 events among 500 patients."""
    labels = np.arange(500) < 50
    scores = np.sqrt(2) * special.ndtri(area) * labels + generator.normal(size=500)
    return estimate(AUROC, Predictions.of(labels, special.expit(scores))), area


def plain(metric: Metric, truth: float, generator: Generator) -> tuple[Estimate, float]:
    return estimate(metric, _calibrated(generator, 500)), truth


def _mean_risk(low: float, high: float) -> float:
    """The event rate of those whom `_calibrated` gives a risk in this range."""
    return (
        2
        / 7
        * np.diff(special.betainc(3, 5, [low, high]))[0]
        / np.diff(special.betainc(2, 5, [low, high]))[0]
    )


def lognormal_patients(generator: Generator, count: int = 400) -> np.ndarray:
    """Each row's patient. The median patient has one or two rows, and the largest a couple of hundred."""
    return np.repeat(np.arange(count), np.ceil(generator.lognormal(0, 1.75, count)).astype(int))


def _shared_noise(generator: Generator, patients: np.ndarray) -> np.ndarray:
    """Standard normal noise, half of whose variance is the patient's."""
    own = generator.normal(size=patients.max() + 1)[patients]
    return (own + generator.normal(size=len(patients))) / np.sqrt(2)


def _true_risk(marker: np.ndarray) -> np.ndarray:
    return special.expit(marker - 0.5 + special.logit(0.3))


def unequal_clusters(generator: Generator, count: int = 400) -> Predictions:
    """True risks for patients with lognormal numbers of rows, 30% events, and classes 1 SD apart."""
    patients = lognormal_patients(generator, count)
    labels = (generator.random(count) < 0.3)[patients]
    return Predictions.of(
        labels, _true_risk(labels + _shared_noise(generator, patients)), patients, cutoff=0.3
    )


def unequal(metric: Metric, truth: float, generator: Generator) -> tuple[Estimate, float]:
    return estimate(metric, unequal_clusters(generator)), truth


def unequal_change(generator: Generator) -> tuple[Estimate, float]:
    """Against a model that is as good, with noise of its own."""
    new = unequal_clusters(generator)
    old = new.rescored(_true_risk(new.positive + _shared_noise(generator, new.patients))[None])
    return difference(AUROC, new, old), 0


def unequal_gap(generator: Generator) -> tuple[Estimate, float]:
    predictions = unequal_clusters(generator, 800)
    levels = predictions.split_by("group", pd.Series(predictions.patients % 2))
    return gap_between_levels(ODDS_RATES, predictions, levels), 0


def unequal_scores(generator: Generator) -> tuple[Estimate, float]:
    patients = lognormal_patients(generator, 200)
    return mean_score(special.ndtr(_shared_noise(generator, patients))[None], Units.of(patients)), 0.5


# The Brier score of true risks is the mean, over the events, of the event rate times one minus the risk.
_BRIER = 0.3 * integrate.quad(lambda marker: (1 - _true_risk(marker)) * stats.norm.pdf(marker, 1), -9, 11)[0]

STUDIES: dict[str, Study] = {
    "AUROC, five rows a patient": clustered_auroc,
    "AUROC, five seeds": auroc_over_seeds,
    "Sensitivity, five rows a patient": clustered_sensitivity,
    "Demographic parity gap of 0": no_parity_gap,
    "Equalized odds gap of 0": no_odds_gap,
    "Equalized odds gap of 0.2": planted_gap,
    "ECE of a calibrated model": calibrated_ece,
    "Slope of a calibrated model": calibrated_slope,
    "Gap of 0 in AUROC, four groups": no_gap_in_auroc,
    "Mean of skewed values, three a patient": skewed_mean,
    "TPR at 1% FPR": attack_at_low_fpr,
    "AUROC of 0.97, 50 events": partial(high_auroc, 0.97),
    "AUROC of 0.99, 50 events": partial(high_auroc, 0.99),
    "Observed over expected events": partial(plain, OBSERVED_TO_EXPECTED, 1),
    "PPV": partial(plain, PPV, _mean_risk(0.5, 1)),
    "NPV": partial(plain, NPV, 1 - _mean_risk(0, 0.5)),
    "AUROC, lognormal rows": partial(unequal, AUROC, special.ndtr(1 / np.sqrt(2))),
    "Sensitivity, lognormal rows": partial(unequal, SENSITIVITY, special.ndtr(0.5)),
    "Specificity, lognormal rows": partial(unequal, SPECIFICITY, special.ndtr(0.5)),
    "Brier score, lognormal rows": partial(unequal, BRIER, _BRIER),
    "Slope, lognormal rows": partial(unequal, CALIBRATION_SLOPE, 1),
    "Observed over expected events, lognormal rows": partial(unequal, OBSERVED_TO_EXPECTED, 1),
    "Paired change of 0 in AUROC, lognormal rows": unequal_change,
    "Equalized odds gap of 0, lognormal rows": unequal_gap,
    "Mean score of items, lognormal rows": unequal_scores,
}


def simulate(study: Study, data_sets: int) -> list[tuple[Estimate, float]]:
    generator = np.random.default_rng(0)
    return [study(generator) for _ in range(data_sets)]


def coverage(study: Study, data_sets: int) -> float:
    """An estimate with no interval counts as a miss."""
    found = simulate(study, data_sets)
    return float(np.mean([each.low is not None and each.low <= truth <= each.high for each, truth in found]))


def share_failing(study: Study, limits: Limits, data_sets: int) -> float:
    return float(np.mean([limits.verdict(result) == "fail" for result, _ in simulate(study, data_sets)]))


def run(quick: bool = False) -> Iterator[tuple[str, str] | str]:
    data_sets = 20 if quick else 2000
    for studies, count in ((STUDIES, data_sets), (outcome_coverage.STUDIES, data_sets // 2)):
        for name, study in studies.items():
            yield f"{name}: covered, of {count:,}", f"{coverage(study, count):.1%}"
    failing = share_failing(planted_gap, Limits(max=0.1), data_sets)
    yield "A planted gap of 0.2 fails a gate at 0.1", f"{failing:.1%}"
    yield from survival_coverage.run(quick)
