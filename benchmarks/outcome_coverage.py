"""Studies for the benchmark of coverage: measurements, classes, and risks with sampling weights.

The truth is scikit-learn's value, or a plain formula's, on a million simulated patients.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn import metrics as reference

from benchmarks import outcome_systems as systems
from benchmarks.outcome_systems import CLASSES, NOISE, SIGNAL
from clingate.core.estimate import Estimate
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.sample import difference, estimate
from clingate.tabular.outcomes import binary_metrics, class_metrics, regression
from clingate.tabular.outcomes.class_metrics import Classes
from clingate.tabular.outcomes.regression import Measurements

_MANY, _CUTOFF = 1_000_000, 0.05


def stays(generator, patients: int = 500) -> Measurements:
    table = systems.stays(generator, patients)
    return Measurements.of_rows(table.rename(columns={"days": "label"}), [table["expected"]])


def destinations(generator, patients: int = 1000) -> Classes:
    """About 24 patients are in the rarest class."""
    table = systems.destinations(generator, patients)
    rows = pd.DataFrame({"label": pd.Index(CLASSES).get_indexer(table["went"])})
    return Classes.of_rows(rows, [table[list(CLASSES)]], names=CLASSES)


def case_control(generator, population: int = 6000, spread: float = 0.0) -> Predictions:
    table = systems.case_control(generator, population, spread=spread)
    return Predictions.of(table["died"], table["risk"], cutoff=_CUTOFF, weights=table["weight"])


@cache
def _true_of_stays() -> dict[str, float]:
    mean, square = (4**power * np.exp(power * NOISE**2 / 2 + (power * SIGNAL) ** 2 / 2) for power in (1, 2))
    squared_error = square * np.expm1(NOISE**2)
    sample = stays(np.random.default_rng(1), _MANY)
    return {
        "mae": reference.mean_absolute_error(sample.labels, sample.scores[0]),
        "rmse": np.sqrt(squared_error),
        "r2": 1 - squared_error / (square * np.exp(NOISE**2) - mean**2),
        "mean_error": 0,
        "standardised_mean_error": 0,
        "calibration_slope": 1,
    }


@cache
def _true_of_destinations() -> dict[str, float]:
    sample = destinations(np.random.default_rng(1), _MANY)
    labels, probabilities = sample.labels, sample.scores[0]
    truth = np.eye(len(CLASSES))[labels]
    return {
        "macro_auroc": reference.roc_auc_score(truth, probabilities),
        "accuracy": reference.accuracy_score(labels, probabilities.argmax(axis=1)),
        "macro_f1": reference.f1_score(labels, probabilities.argmax(axis=1), average="macro"),
        "log_loss": reference.log_loss(labels, probabilities),
        "brier_skill": reference.r2_score(truth, probabilities, multioutput="variance_weighted"),
        "ece": 0,
    }


@cache
def _true_of_risks() -> dict[str, float]:
    table = systems.case_control(np.random.default_rng(1), _MANY, controls=1)
    died, risks = table["died"], table["risk"]
    return {
        "auroc": reference.roc_auc_score(died, risks),
        "auprc": reference.average_precision_score(died, risks),
        "sensitivity": reference.recall_score(died, risks >= _CUTOFF),
        "specificity": reference.recall_score(died, risks >= _CUTOFF, pos_label=0),
        "ppv": reference.precision_score(died, risks >= _CUTOFF),
        "npv": reference.precision_score(died, risks >= _CUTOFF, pos_label=0),
        "brier": reference.brier_score_loss(died, risks),
        "ece": 0,
        "calibration_slope": 1,
        "calibration_intercept": 0,
        "observed_to_expected": 1,
    }


def _study(metric: Metric, make: Callable, truths: Callable, generator) -> tuple[Estimate, float]:
    return estimate(metric, make(generator)), truths()[metric.name]


def no_change_in_r2(generator) -> tuple[Estimate, float]:
    """Two models that add as much noise of their own to the true means."""
    sample = stays(generator)
    new, old = (sample.rescored(sample.scores + generator.normal(size=len(sample))) for _ in range(2))
    return difference(regression.R2, new, old), 0


_OF_RISKS = [metric for metric in binary_metrics.metrics() if metric.name not in ("f1", "net_benefit")]
_OF_CLASSES = (*class_metrics.OWN_METRICS, class_metrics.ACCURACY, class_metrics.ECE)
_SETTINGS = {
    "500 skewed stays": ((*regression.OWN_METRICS, regression.CALIBRATION_SLOPE), stays, _true_of_stays),
    "a class of 24 among 1,000": (_OF_CLASSES, destinations, _true_of_destinations),
    "weighted cases and controls": (_OF_RISKS, case_control, _true_of_risks),
    "weights of 1 to 200": (_OF_RISKS, partial(case_control, population=10_000, spread=1.0), _true_of_risks),
}
STUDIES = {
    f"`{metric.name}`, {setting}": partial(_study, metric, make, truths)
    for setting, (metrics, make, truths) in _SETTINGS.items()
    for metric in metrics
} | {"Paired change of 0 in `r2`, 500 skewed stays": no_change_in_r2}
