"""Deciding an estimate against a limit."""

from __future__ import annotations

import math

from clingate.core.estimate import Estimate
from clingate.core.record import Record
from clingate.core.vocabulary import Verdict

# A difference of sampled scores that is meant to be 0.05 may come out as 0.05000000000000004.
_ROUNDING = 1e-12


class Limits(Record):
    min: float | None = None
    max: float | None = None

    def excess(self, value: float) -> float:
        """How far past the nearer limit a value is; negative inside the limits."""
        return max(
            -math.inf if self.min is None else self.min - value,
            -math.inf if self.max is None else value - self.max,
        )

    def is_low(self, value: float) -> bool:
        """Whether it is the minimum, not the maximum, that the value is past or nearer to."""
        return self.min is not None and self.excess(value) == self.min - value

    def verdict(self, estimate: Estimate, *, by_value: bool = False) -> Verdict:
        if estimate.value is None:
            return "not_estimable"
        if estimate.low is None or estimate.high is None:
            return "pass" if self.excess(estimate.value) <= 0 else "fail"
        if by_value:
            return self._for_range(estimate.value, estimate.value)
        return self._for_range(estimate.low, estimate.high)

    def data_needed(self, estimate: Estimate) -> float | None:
        """The smallest projected multiple of the data that would give a pass or a fail."""
        decisive = (
            step for step in estimate.outlook if self._for_range(step.low, step.high) != "inconclusive"
        )
        return next((step.factor for step in decisive), None)

    def no_worse(self, value: float, than: float) -> bool:
        other_side = self.excess(value) > 0 and self.is_low(value) != self.is_low(than)
        return not other_side and self.excess(value) <= self.excess(than) + _ROUNDING

    def _for_range(self, low: float, high: float) -> Verdict:
        if max(self.excess(low), self.excess(high)) <= _ROUNDING:
            return "pass"
        below = self.min is not None and high < self.min - _ROUNDING
        above = self.max is not None and low > self.max + _ROUNDING
        return "fail" if below or above else "inconclusive"

    def __str__(self) -> str:
        if self.min is not None and self.max is not None:
            return f"{self.min:g} to {self.max:g}"
        return f"min {self.min:g}" if self.min is not None else f"max {self.max or 0:g}"
