"""The screen: a gate that fails on evidence of harm, and otherwise says how much harm it could have seen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

from clingate.core.estimate import Estimate, Limits
from clingate.core.margins import Z_95, Contrast, Margins

# The most often that all the screens of one system, together, may fail it by chance.
FALSE_ALARMS = 0.10
# A harm counts as one that would have been seen if it is seen four times in five.
_Z_POWER = NormalDist().inv_cdf(0.8)


@dataclass(frozen=True)
class Screening:
    """The contrast that shows `harm`, if one does, and the values beyond which harm would have been seen.

    The harm is either significantly `past_limit`, or past it and significantly worse than the rest.
    """

    harm: Contrast | None
    past_limit: bool
    detectable: Limits | None


def contrasts_of(estimate: Estimate, *, is_difference: bool) -> Sequence[Contrast]:
    """Give what a screen can test of an estimate. A difference is compared with 0, an attack with chance."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if estimate.contrasts or value is None or estimate.thin or estimate.untrusted:
        return estimate.contrasts
    own = Margins.of_interval(value, value if low is None else low, value if high is None else high)
    if estimate.chance is not None:
        return [Contrast.with_chance(own, estimate.chance)]
    return [Contrast(own=own, rest=own if is_difference else None)]


def screen(contrasts: Sequence[Contrast], limits: Limits, screens: int, least_weight: float = 0) -> Screening:
    """Test contrasts, with Bonferroni's correction for them and for so many `screens` of their system.

    Contrasts with no more than `least_weight` are left out of what is detectable, which would tell it.
    """
    sides = [(side, edge) for side, edge in ((-1, limits.min), (1, limits.max)) if edge is not None]
    # An interval that was cut off at 0 would shrink away from it at any lower level.
    z = max(NormalDist().inv_cdf(1 - FALSE_ALARMS / (screens * len(contrasts) * len(sides))), Z_95)
    harms = [harm for contrast in contrasts for harm in _harms(contrast, sides, z)]
    if harms:
        return Screening(*max(harms, key=lambda harm: limits.excess(harm[0].own.value)), None)
    told = [contrast for contrast in contrasts if not contrast.subject or contrast.own.weight > least_weight]
    reach = {
        "min" if side < 0 else "max": edge + side * max(_reach(part, side, edge, z) for part in told)
        for side, edge in (sides if told else ())
    }
    return Screening(None, False, Limits(**reach) if reach else None)


def _harms(contrast: Contrast, sides: list[tuple[int, float]], z: float) -> Iterator[tuple[Contrast, bool]]:
    for side, edge in sides:
        if contrast.own.is_beyond(edge, side, z):
            yield contrast, True
        elif (
            side * (contrast.own.value - edge) > 1e-12
            and contrast.rest
            and contrast.rest.is_beyond(0, side, z)
        ):
            yield contrast, False


def _reach(contrast: Contrast, side: int, edge: float, z: float) -> float:
    """Find how far past the limit a true value must be to fail four times in five, by either test."""
    own, rest = contrast.own, contrast.rest
    from_limit = own.margin(side, z + _Z_POWER)
    if rest is None:
        return from_limit
    from_rest = side * (own.value - rest.value - edge) + rest.margin(side, z + _Z_POWER)
    return min(from_limit, max(from_rest, own.margin(side, _Z_POWER)))
