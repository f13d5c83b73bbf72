"""The allowance for patients with very unequal numbers of rows.

Where a few patients hold most of the variance, it is estimated from those few, and a normal or a percentile
interval is too narrow. It then gets Student's critical value in place of the normal one.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from clingate.core.margins import Z_95

# With more degrees of freedom, Student's 95% interval is within 2.5% of the normal one.
_ENOUGH_FREEDOM = 50
# Satterthwaite's count supposes that a patient's rows all agree. Without these, intervals cover about 98%.
_ADDED_FREEDOM = 3

# Each row's sampling weight, or None if the rows count alike.
Weights = NDArray[np.float64] | None


def kish_count(weights: NDArray[Any]) -> float:
    """Count the equally weighted items that these weights are worth."""
    return float(weights.sum() ** 2 / (weights @ weights))


def weights_of(weights: Weights, rows: Any) -> Weights:
    """Give the weights of some rows, if there are any."""
    return None if weights is None else weights[rows]


def compact(patients: NDArray[np.intp]) -> NDArray[np.intp]:
    """Renumber a small slice's patients in the same order, so that counting them skips the whole sample's."""
    is_sparse = 16 * len(patients) < patients.max(initial=0)
    return np.unique(patients, return_inverse=True)[1] if is_sparse else patients


def effective_patients(patients: NDArray[np.intp], weights: Weights = None) -> float:
    """Count the patients, less what unequal sampling weights cost."""
    count = len(pd.unique(patients))
    return count if weights is None or not count else count * kish_count(weights) / len(weights)


class Imbalance(NamedTuple):
    """The degrees of `freedom` of a variance over patients, and how many `equal_patients` they are worth.

    Both are infinite where the numbers of rows are even enough to need no allowance. Of two, the lesser is
    the worse.
    """

    freedom: float = math.inf
    equal_patients: float = math.inf

    @classmethod
    def of(cls, patients: NDArray[np.intp], weights: Weights = None) -> Imbalance:
        """Measure it from each row's patient, by Satterthwaite's degrees of freedom and Kish's count.

        With sampling `weights`, a patient's size is the sum of theirs.
        """
        sizes = np.bincount(compact(patients), weights).astype(float)
        count = np.count_nonzero(sizes)
        if count == 0 or (weights is None and count == len(patients)):
            return cls()
        kish, freedom = (kish_count(parts) for parts in (sizes, sizes**2))
        # The second test finds one very large patient among many small ones.
        unequal = kish < count / 2 or freedom < count / 20
        return cls(freedom + _ADDED_FREEDOM, kish) if unequal and freedom < _ENOUGH_FREEDOM else cls()

    @property
    def matters(self) -> bool:
        """Whether it widens an interval."""
        return self.freedom < math.inf

    def stretch(self, z: float = Z_95) -> float:
        """Give Student's critical value as a multiple of the normal one, `z`."""
        return float(-special.stdtrit(self.freedom, special.ndtr(-z)) / z) if self.matters else 1.0

    def discounted(self, trials: float, stretch: float | None = None) -> float:
        """Reduce a proportion's trials to stretch its interval, as Korn and Graubard do.

        It stops at Kish's count, which is what the rows are worth even if each patient's all agree.
        """
        return min(trials, max(trials / (stretch or self.stretch()) ** 2, self.equal_patients))

    def variance_of_mean(
        self, values: NDArray[Any], patients: NDArray[np.intp], weights: Weights = None
    ) -> float:
        """Estimate the variance of a mean over rows: the bootstrap's, or the jackknife's if it matters."""
        codes = pd.factorize(patients)[0]
        weights = np.ones(len(values)) if weights is None else weights
        sizes, deviations = (
            np.bincount(codes, weights),
            weights * (values - np.average(values, weights=weights)),
        )
        rows = weights.sum() - sizes if self.matters else weights.sum()
        return float(np.sum((np.bincount(codes, deviations) / rows) ** 2))

    def named(self, method: str) -> str:
        """Add the allowance, if there is one, to the name of a method."""
        return f"{method}, widened for unequal clusters" if self.matters else method


BALANCED = Imbalance()
