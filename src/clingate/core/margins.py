"""How far a value may be from the truth, at any level of confidence."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Sequence

from clingate.core.record import Record

Z_95 = 1.959963984540054
# The critical values at which margins are kept. Between and beyond them they are interpolated.
Z_STEPS = (0.0, 1.0, Z_95, 2.5, 3.0, 3.5, 4.0, 5.0, 7.0)


class Margins(Record):
    """A value, with the distances to its lower and upper confidence limits at each of Z_STEPS.

    A screen needs limits far out in the tails, where those of a small group are not a multiple of its 95%
    ones. `weight` is what the value counts for in a mean over levels, such as its number of events.
    """

    value: float
    below: tuple[float, ...]
    above: tuple[float, ...]
    weight: float = 1

    @classmethod
    def of_interval(cls, value: float, low: float, high: float, weight: float = 1) -> Margins:
        """Stretch a 95% interval, as if the estimate were normal on each side."""
        below, above = (tuple(side * z / Z_95 for z in Z_STEPS) for side in (value - low, high - value))
        return cls(value=value, below=below, above=above, weight=weight)

    @classmethod
    def of_limits(cls, value: float, lows: Sequence[float], highs: Sequence[float], weight: float) -> Margins:
        """Take the confidence limits at each of Z_STEPS."""
        below, above = (max(value - low, 0) for low in lows), (max(high - value, 0) for high in highs)
        return cls(value=value, below=tuple(below), above=tuple(above), weight=weight)

    def margin(self, side: int, z: float) -> float:
        """Give the distance to the lower confidence limit if `side` is -1, or to the upper if it is 1."""
        margins, step = self.below if side < 0 else self.above, min(bisect(Z_STEPS, z), len(Z_STEPS) - 1)
        along = (z - Z_STEPS[step - 1]) / (Z_STEPS[step] - Z_STEPS[step - 1])
        return margins[step - 1] + along * (margins[step] - margins[step - 1])

    def is_beyond(self, edge: float, side: int, z: float) -> bool:
        """Tell whether the whole interval lies on this side of `edge`."""
        return side * (self.value - edge) - self.margin(-side, z) > 1e-12

    def minus(self, other: Margins) -> Margins:
        """Subtract an independent value, adding the margins in quadrature as Newcombe's interval does."""
        below, above = map(math.hypot, self.below, other.above), map(math.hypot, self.above, other.below)
        value = self.value - other.value
        return Margins(value=value, below=tuple(below), above=tuple(above), weight=self.weight)


class Contrast(Record):
    """What a screen tests: a value's `own` margins, and those of its difference from the `rest`.

    A gap has one for each level and metric, and its `subject` then says which, as in "the sensitivity for F".
    """

    own: Margins
    rest: Margins | None = None
    subject: str = ""

    @classmethod
    def with_chance(cls, own: Margins, chance: float) -> Contrast:
        """Compare an attack with the value that it has if nothing leaks."""
        return cls(own=own, rest=own.model_copy(update={"value": own.value - chance}))
