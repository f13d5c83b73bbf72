"""Five ways in which clinical measurements go wrong between development and use."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.advice import advised
from clingate.tabular.cohort import Cohort, Feature

Perturbation = Literal["noise", "missing", "rounding", "lab_drift", "lab_not_ordered"]
PERTURBATIONS: tuple[Perturbation, ...] = get_args(Perturbation)

OF_ONE_LAB: tuple[Perturbation, ...] = ("lab_drift", "lab_not_ordered")
NO_LAB = advised(
    "No lab is declared.", "To measure this, list the labs under `labs` in `data`, or name one as `lab`."
)

NOISE_SPREADS = 0.1
MISSING_SHARE = 0.1
ROUNDING_SPREADS = 0.5
DRIFT = 0.2
_IQR_OF_NORMAL = 1.349
_MOST_NAMED = 50

_Values = NDArray[np.float64]


@dataclass(frozen=True, repr=False, eq=False)
class Perturbed:
    """The altered inputs, the share of rows that differ, and what was done in words."""

    inputs: pd.DataFrame
    changed: float
    description: str


def measurement_of(feature: Feature) -> str:
    """Name the measurement that a feature summarises."""
    return feature.concept or feature.name


def _measured_features(cohort: Cohort) -> list[Feature]:
    """Labs and vital signs; where the cohort does not say which those are, every graded number."""
    if any(feature.kind == "vital" for feature in cohort.features):
        return [feature for feature in cohort.features if feature.kind in ("lab", "vital")]
    return [f for f in cohort.features if f.kind != "category" and cohort.inputs[f.name].nunique() > 2]


def strongest_lab(cohort: Cohort) -> str | None:
    """The declared lab most associated with the outcome, which is the one that a model would miss most."""
    declared = [feature for feature in cohort.features if feature.kind == "lab"]
    labs = [feature for feature in _measured_features(cohort) if feature.kind == "lab"] or declared
    outcomes = cohort.kind.dichotomy(cohort.rows)

    def association(feature: Feature) -> float:
        ranks = cohort.inputs[feature.name].rank().to_numpy()
        present = ~np.isnan(ranks)
        if not present.any():
            return 0.0
        centred = ranks[present] / present.sum() - 0.5
        return abs(float(centred @ (outcomes[present] - outcomes[present].mean())))

    return measurement_of(max(labs, key=association)) if labs else None


def perturb(name: Perturbation, test: Cohort, lab: str | None, seed: int) -> Perturbed:
    """Alter the test inputs in one of the five ways. `lab` is the one that drifts or is not ordered."""
    measured = _measured_features(test)
    of_lab = [feature for feature in test.features if measurement_of(feature) == lab]

    def altered(
        features: Sequence[Feature], alter: Callable[[_Values, Feature], _Values], text: str
    ) -> Perturbed:
        inputs, differs = test.inputs.copy(), np.zeros(len(test), dtype=bool)
        for feature in features:
            before = test.inputs[feature.name].to_numpy(dtype=float)
            after = alter(before, feature)
            differs |= ~np.isclose(before, after, rtol=1e-9, atol=0, equal_nan=True)
            inputs[feature.name] = after
        return Perturbed(inputs, float(differs.mean()), f"{text} {_columns(features)}")

    def chance(feature: Feature) -> np.random.Generator:
        """The same draws for features that summarise one measurement."""
        return np.random.default_rng([seed, zlib.crc32(f"{name} {measurement_of(feature)}".encode())])

    def noisy(values: _Values, feature: Feature) -> _Values:
        moved = values + chance(feature).normal(0, NOISE_SPREADS * _spread(values), len(values))
        return moved if (values < 0).any() else np.maximum(moved, 0)

    def lost(values: _Values, feature: Feature) -> _Values:
        return np.where(chance(feature).random(len(values)) < MISSING_SHARE, np.nan, values)

    match name:
        case "noise":
            text = f"Noise of {NOISE_SPREADS:g} standard deviations on each measurement."
            return altered(measured, noisy, text)
        case "missing":
            return altered(measured, lost, f"{MISSING_SHARE:.0%} of measurements removed at random.")
        case "rounding":
            text = f"Each measurement rounded to a step of at most {ROUNDING_SPREADS:g} standard deviations."
            return altered(measured, lambda values, _: _rounded(values), text)
        case "lab_drift":
            return altered(of_lab, lambda values, _: values * (1 + DRIFT), f"{lab} reads {DRIFT:.0%} high.")
        case "lab_not_ordered":
            return altered(of_lab, lambda values, _: values * np.nan, f"{lab} is missing for every patient.")


def _columns(features: Sequence[Feature]) -> str:
    """Name the altered columns, or where several measurements have several each, those measurements."""
    names, measurements = [f.name for f in features], list(dict.fromkeys(map(measurement_of, features)))
    start, names = ("those of ", measurements) if 1 < len(measurements) < len(names) else ("", names)
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"Columns: {start}{', '.join(names[:_MOST_NAMED]) or 'none'}{more}."


def _spread(values: _Values) -> float:
    """A standard deviation that outliers do not inflate."""
    present = values[~np.isnan(values)]
    if not len(present):
        return 0.0
    low, high = np.quantile(present, [0.25, 0.75])
    return float((high - low) / _IQR_OF_NORMAL or present.std())


def _rounded(values: _Values) -> _Values:
    coarsest = ROUNDING_SPREADS * _spread(values)
    if coarsest == 0:
        return values
    decade = 10.0 ** math.floor(math.log10(coarsest))
    step = max((multiple * decade for multiple in (2, 5) if multiple * decade <= coarsest), default=decade)
    return np.asarray(np.round(values / step) * step)
