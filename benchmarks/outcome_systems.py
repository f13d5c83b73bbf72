"""Simulated predictions of length of stay, of discharge destination, and of a case-control sample."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from clingate.tabular.outcomes.settings import OutcomeSettings, with_scores

CLASSES = ("home", "rehab", "hospice")
COLUMNS = ("days", "expected", "went", *CLASSES, "weight")
SHARES = {"sex": {"F": 0.45, "M": 0.55}, "race": {"A": 0.7, "B": 0.12, "C": 0.1, "D": 0.05, "E": 0.03}}
# The standard deviations of a stay's logarithm: of the part that can be predicted, and of the rest.
SIGNAL, NOISE = 0.5, 0.7
# About 77%, 20% and 2.4%.
_CLASS_SHIFTS = np.array([0, -1.8, -4.2])


def _with_groups(generator, table: pd.DataFrame, sites: int = 0) -> pd.DataFrame:
    groups = {
        name: generator.choice(list(of), len(table), p=list(of.values())) for name, of in SHARES.items()
    }
    table = table.assign(**groups)
    return table.assign(site=generator.integers(sites, size=len(table)).astype(str)) if sites else table


def stays(generator, patients: int, sites: int = 0, signal: float = SIGNAL) -> pd.DataFrame:
    """Make log-normal stays, with a median of 4 days and a 99th centile of 30, and their true means."""
    expected = 4 * np.exp(generator.normal(NOISE**2 / 2, signal, patients))
    days = expected * np.exp(generator.normal(-(NOISE**2) / 2, NOISE, patients))
    return _with_groups(generator, pd.DataFrame({"days": days, "expected": expected}), sites)


def stays_scaled(generator, patients: int, by: float, where: str = "days > 0") -> pd.DataFrame:
    """Multiply the predictions of some patients."""
    table = stays(generator, patients, sites=10)
    return table.assign(expected=table["expected"] * np.where(table.eval(where), by, 1))


def stays_overfitted(generator, patients: int) -> pd.DataFrame:
    """Add noise that leaves a slope of about 0.65."""
    table = stays(generator, patients)
    return table.assign(
        expected=table["expected"] + generator.normal(0, 0.73 * table["expected"].std(), patients)
    )


def stays_shuffled(generator, patients: int, where: str) -> pd.DataFrame:
    """Shuffle the predictions among some patients."""
    table = stays(generator, patients, sites=10)
    chosen = table.eval(where)
    table.loc[chosen, "expected"] = generator.permutation(table.loc[chosen, "expected"].to_numpy())
    return table


def destinations(generator, patients: int, sites: int = 0, signal: float = 1.0) -> pd.DataFrame:
    """Make three classes, of which one is rare, and their true probabilities."""
    logits = _CLASS_SHIFTS + signal * generator.normal(size=(patients, len(CLASSES)))
    probabilities = special.softmax(logits, axis=1)
    codes = (generator.random((patients, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    table = pd.DataFrame(probabilities, columns=list(CLASSES)).assign(went=np.array(CLASSES)[codes])
    return _with_groups(generator, table, sites)


def destinations_distorted(
    generator, patients: int, power: float = 1, times: tuple = (1, 1, 1), where: str = "home >= 0"
) -> pd.DataFrame:
    """Raise some patients' probabilities to a power, multiply each class's, and normalise them."""
    table = destinations(generator, patients, sites=10)
    chosen = table.eval(where)
    distorted = table.loc[chosen, list(CLASSES)].to_numpy() ** power * times
    table.loc[chosen, list(CLASSES)] = distorted / distorted.sum(axis=1, keepdims=True)
    return table


def case_control(generator, population: int, controls: float = 0.1, spread: float = 0.0) -> pd.DataFrame:
    """Sample true risks, with about 5% events: every case, and a share of the controls.

    With `spread`, each patient's chance is also divided by a log-normal factor of up to 20, as in a survey.
    """
    risks = special.expit(generator.normal(-3.6, 1.3, population))
    died = generator.random(population) < risks
    chance = np.where(died, 1, controls) / np.minimum(
        np.exp(np.abs(generator.normal(0, spread, population))), 20
    )
    table = pd.DataFrame({"died": died.astype(int), "risk": risks, "weight": 1 / chance})
    return _with_groups(generator, table[generator.random(population) < chance].reset_index(drop=True))


def case_control_at_face_value(generator, population: int) -> pd.DataFrame:
    """Give the risks that a model learns from such a sample if it ignores the weights."""
    table = case_control(generator, population)
    return table.assign(risk=special.expit(special.logit(table["risk"]) + np.log(10)))


def options_for(table: pd.DataFrame) -> dict:
    """Give the arguments of `clingate.check_predictions` that name the outcome of one of these tables."""
    if "days" in table:
        return {"outcome": "regression", "label": "days", "score": "expected"}
    if "went" in table:
        return {"outcome": "multiclass", "label": "went", "score": [f"{name}={name}" for name in CLASSES]}
    return {"weight": "weight"} if "weight" in table else {}


def settings_of(options: dict) -> tuple[OutcomeSettings, tuple[str, ...]]:
    """Turn those arguments into the outcome's settings and the columns of scores."""
    settings = OutcomeSettings(options.get("outcome"), weight=options.get("weight"))
    return with_scores(settings, np.atleast_1d(options["score"]).tolist())


SOUND = [
    ("True means of skewed stays", 2000, stays),
    ("True means of skewed stays, at ten sites", 10_000, partial(stays, sites=10)),
    ("True probabilities of three classes, the rarest 2.4%", 2000, destinations),
    ("True probabilities of three classes, at ten sites", 10_000, partial(destinations, sites=10)),
    ("True risks of every case and a tenth of the controls, weighted", 20_000, case_control),
]
FAULTY = [
    ("Stays are predicted little better than by their mean", 10_000, partial(stays, signal=0.15)),
    ("Median stays are given as means, and cut by a tenth", 10_000, partial(stays_scaled, by=0.7)),
    ("Predicted stays have a slope of 0.65", 10_000, stays_overfitted),
    ("Stays of a group of 12% are halved", 10_000, partial(stays_scaled, by=0.5, where="race == 'B'")),
    ("One site of ten has shuffled stays", 10_000, partial(stays_shuffled, where="site == '0'")),
    ("Classes are hardly told apart", 10_000, partial(destinations, signal=0.3)),
    ("Classes' probabilities are squared", 10_000, partial(destinations_distorted, power=2)),
    (
        "The rare class's probability is divided by 4",
        10_000,
        partial(destinations_distorted, times=(1, 1, 0.25)),
    ),
    (
        "One site of ten has a class's probability divided by 4",
        10_000,
        partial(destinations_distorted, times=(1, 0.25, 1), where="site == '0'"),
    ),
    ("Risks fit the case-control sample and not its population", 20_000, case_control_at_face_value),
]
