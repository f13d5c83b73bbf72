"""Mapping values to positions in a plot, and choosing round numbers to label."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

_MARGIN = 0.05
_MOST_TICKS = 7


@dataclass(frozen=True)
class Axis:
    """The values from `low` to `high` lie from the position `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float, *, log: bool = False) -> Axis:
        """An axis that holds all the values, with a margin."""
        scaled = [math.log(value) if log else value for value in values]
        low, high = min(scaled), max(scaled)
        margin = _MARGIN * (high - low if high - low > 1e-9 else max(abs(high), 0.1))
        low, high = low - margin, high + margin
        return cls(math.exp(low), math.exp(high), start, end, log) if log else cls(low, high, start, end)

    def __call__(self, value: float) -> float:
        if self.log:
            share = math.log(value / self.low) / math.log(self.high / self.low)
        else:
            share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """Positions and labels, at a step of 1, 2 or 5 times a power of ten, or at each power of ten."""
        if self.log:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            return [(self(10.0**power), f"{10.0**power:g}") for power in powers]
        least = (self.high - self.low) / _MOST_TICKS
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(decade * multiple for multiple in (1, 2, 5, 10) if decade * multiple >= least)
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        values = [
            index * step for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]
        return [(self(value), f"{value:,.{decimals}f}") for value in values]
