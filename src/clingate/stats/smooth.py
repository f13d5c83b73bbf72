"""Bootstrap-t intervals for smooth functions of sums, such as R², which hold up on skewed values."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from clingate.core.estimate import Estimate, undefined
from clingate.stats.bootstrap import ALPHA, Bootstrap, Draws, Floats, Z, as_draws
from clingate.stats.intervals import shrinking

_STEP = 1e-20
_MOST_UNDEFINED = 0.01


class Smooth(NamedTuple):
    """A function of the sums of `columns`, which must not change if every row is counted twice.

    It must take complex numbers, by which it is differentiated. The columns should be of about unit size.
    Its interval allows for `unseen` more patients like the most influential one.
    """

    function: Callable[..., NDArray[Any]]
    columns: tuple[Floats, ...]
    unseen: int = 1

    def at(self, sums: NDArray[Any]) -> NDArray[Any]:
        """Evaluate it on each column of `sums`, with NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values = self.function(*sums)
        return np.where(np.isfinite(values), values, np.nan)

    def draws(self, bootstrap: Bootstrap) -> Draws:
        """Resample it."""
        return as_draws(self.at(bootstrap.sums(*self.columns)))

    def estimate(self, bootstrap: Bootstrap) -> Estimate:
        """Estimate it, with an interval that spans both Student's and the bootstrap-t.

        A sample of skewed values usually lacks its share of extreme ones, and no resample can show that. So
        each limit is also moved by `unseen` copies of the patient who pulls hardest that way.
        """
        by_unit = bootstrap.by_unit(*self.columns)
        first, second = np.triu_indices(len(by_unit))
        sums, products = bootstrap.weigh(by_unit), bootstrap.weigh(by_unit[first] * by_unit[second])
        values = self.at(sums)
        if np.isnan(values[0]) or np.isnan(values).mean() > _MOST_UNDEFINED:
            return undefined("The metric is undefined on these data.")
        gradient = np.array(
            [self.at(sums + 1j * _STEP * axis[:, None]).imag / _STEP for axis in np.eye(len(sums))]
        )
        terms = gradient[first] * gradient[second] * products * np.where(first == second, 1, 2)[:, None]
        errors, value = np.sqrt(np.maximum(terms.sum(axis=0), 1e-30)), float(values[0])
        lower, upper = np.nanquantile(((values - value) / errors)[1:], [ALPHA / 2, 1 - ALPHA / 2])

        units = max(int(np.count_nonzero(by_unit.any(axis=0))), 2)
        student = float(special.stdtrit(units - 1, 1 - ALPHA / 2)) * math.sqrt(units / (units - 1))
        student = max(student, Z * bootstrap.imbalance.stretch())
        pulls = gradient[:, 0] @ by_unit
        below = max(upper, student) * errors[0] - self.unseen * pulls.min()
        above = max(-lower, student) * errors[0] + self.unseen * pulls.max()
        low, high = value - float(below), value + float(above)
        method = bootstrap.imbalance.named(f"studentized {bootstrap.method}")
        return Estimate(value=value, low=low, high=high, method=method, outlook=shrinking(value, low, high))
