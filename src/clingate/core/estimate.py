"""A number with its uncertainty, and how it is decided against a limit."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from clingate.core.advice import Advised, advice_in
from clingate.core.disclosure import LEAST_TO_ROUND, rounding_step
from clingate.core.margins import Contrast
from clingate.core.record import Record
from clingate.core.vocabulary import Verdict


class Projection(NamedTuple):
    """The interval that four studies in five of `factor` times the size would stay within.

    It takes the value that was measured for the true one.
    """

    factor: float
    low: float
    high: float


class Estimate(Advised):
    """A value, its 95% interval and the counts behind it.

    Parameters
    ----------
    value, low, high : An accounted or directly measured quantity has no interval, an undefined one no value.
    method, note : How the interval was made; and a remark, or why there is no value.
    n, events, patients : The counts, by which small ones are hidden for restricted data.
    claimed : The system's own claim, for a gate whose limit is `claimed`.
    unavailable : Marks a metric that this system or data cannot supply at all.
    withheld : Marks numbers that would reveal a small count. They are gated, and hidden for restricted data.
    step : Numbers with a step are gated as they are, and shown rounded to it.
    vacuous : Why a good value would show nothing. It can then fail a gate, and cannot pass one.
    thin : Marks a value from too few items for an interval. It passes only a gate that decides on the value.

    Examples
    --------
    >>> Estimate(value=0.81, low=0.78, high=0.84, method="bootstrap", n=1200)
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None
    method: str = ""
    n: int | None = None
    events: int | None = None
    patients: int | None = None
    note: str = ""
    claimed: float | None = None
    unavailable: bool = False
    withheld: bool = False
    step: float = 0
    vacuous: str = ""
    thin: bool = False
    # Marks a value from too few cases for its metric. It is shown, and only a screen can judge it.
    untrusted: bool = False
    # Why the system fails whatever its gate, if it does.
    breach: str = ""
    contrasts: tuple[Contrast, ...] = ()
    # For an attack: its value if nothing leaks, and the upper limit that it then nearly always stays under.
    chance: float | None = None
    clean_high: float | None = None
    # Shares of the patients: in this level; outside the interval; and outside the contrasts.
    share: float = 0
    uncovered: float = 0
    unscreened: float = 0
    omits_levels: bool = False
    # Marks a hidden level that cannot be had by subtraction, since enough others are hidden with it.
    complemented: bool = False
    outlook: tuple[Projection, ...] = ()
    # For a change from a baseline: the metric then, and now.
    before: float | None = None
    after: float | None = None
    advice: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _undefined_unless_finite(cls, fields: dict[str, Any]) -> dict[str, Any]:
        numbers = [fields.get(name) for name in ("value", "low", "high")]
        if all(number is None or math.isfinite(number) for number in numbers):
            return fields
        blank = {"value": None, "low": None, "high": None, "outlook": ()}
        return {**fields, **blank, "note": "The metric is not a finite number on these data."}

    @model_validator(mode="after")
    def _interval_is_whole(self) -> Self:
        if (self.low is None) != (self.high is None):
            raise ValueError("an interval needs both `low` and `high`")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("`low` is above `high`")
        return self

    @property
    def is_blank(self) -> bool:
        """Whether it has no value, and is not an attack that a screen can judge without one."""
        return self.value is None and self.clean_high is None

    def updated(self, **fields: Any) -> Estimate:
        """Return a copy with these fields. Hiding `n` blurs it too, as 101/113 spells out its n."""
        changed = Estimate(**{**vars(self), **fields})
        return changed.blurred(self.n) if self.n is not None and changed.n is None else changed

    def blurred(self, items: int) -> Estimate:
        """Mark it to be rounded for restricted data, or withheld if there are too few items for that."""
        withheld = self.withheld or (self.value is not None and items < LEAST_TO_ROUND)
        return self.updated(step=max(self.step, rounding_step(items)), withheld=withheld)

    def blurred_by_outcome(self) -> Estimate:
        """Blur a value that may be a rate over the events alone, or over the other rows alone."""
        return (
            self
            if self.n is None or self.events is None
            else self.blurred(min(self.events, self.n - self.events))
        )

    def hidden_like(self, *sources: Estimate) -> Estimate:
        """Hide it as much as any of its sources, since it gives away what they would."""
        parts = (self, *sources)
        return self.updated(withheld=any(p.withheld for p in parts), step=max(p.step for p in parts))

    def uncounted(self) -> Estimate:
        """Return a copy without its counts, and so blurred."""
        return self.updated(n=None, events=None, patients=None)

    def noting(self, note: str) -> Estimate:
        """Return a copy with a sentence added to its note."""
        return self.updated(note=f"{self.note} {note}".strip(), advice=(*self.advice, *advice_in([note])))

    def omitting(self, left_out: str) -> Estimate:
        """Note the sentence on the levels that were too small to measure, which is empty if none was."""
        return self.noting(left_out).updated(omits_levels=True) if left_out else self

    def trusted(self) -> Estimate:
        """Return the estimate, without its value if that is from too few cases."""
        return self.updated(value=None, method="", untrusted=False) if self.untrusted else self


def undefined(reason: str) -> Estimate:
    """Make the estimate of a metric that has no value on these data. A gate on it cannot pass.

    Parameters
    ----------
    reason : A sentence for the report, which must hold no patient data.

    Examples
    --------
    >>> undefined("No patient had the event.").value is None
    True
    """
    return Estimate(note=reason)


def unavailable(reason: str) -> Estimate:
    """Make the estimate of a metric that this system or data cannot supply at all.

    A gate over all systems passes over it. One that names the system does not.

    Parameters
    ----------
    reason : A sentence for the report, which must hold no patient data.

    Examples
    --------
    >>> unavailable("The model gives no probabilities.").unavailable
    True
    """
    return Estimate(note=reason, unavailable=True)


# A difference of sampled scores that is meant to be 0.05 may come out as 0.05000000000000004.
_ROUNDING = 1e-12


class Limits(Record):
    """The least and the most that a gate allows, and the verdict of an estimate against them."""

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
        """Decide on the whole interval, or on the value if it has none or `by_value` is set."""
        if estimate.value is None or estimate.untrusted:
            return "not_estimable"
        if estimate.low is None or estimate.high is None:
            return "pass" if self.excess(estimate.value) <= 0 else "fail"
        if by_value:
            return self._for_range(estimate.value, estimate.value)
        return self._for_range(estimate.low, estimate.high)

    def data_needed(self, estimate: Estimate) -> float | None:
        """The smallest projected multiple of the data that would give a pass or a fail."""
        for projection in estimate.outlook:
            if self._for_range(projection.low, projection.high) != "inconclusive":
                return projection.factor
        return None

    def no_worse(self, value: float, than: float) -> bool:
        """Tell whether a value is no further past the limits than another, and not on their other side."""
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
