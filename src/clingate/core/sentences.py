"""Writing numbers, measurements and verdicts in words."""

from __future__ import annotations

import math

from clingate.core.advice import advised
from clingate.core.estimate import Estimate, Limits
from clingate.core.scorecard import Cell, Policy
from clingate.core.screen import Screening
from clingate.core.vocabulary import Verdict

_MOST_DECIMALS = 12
# Three decimals show nothing of a number below _TINY, and one below _NOISE is a zero that was computed.
_TINY, _NOISE = 1e-3, 1e-10
_WAYS = {"interval": "", "estimate": "decided on the value", "screen": "screened"}


def number(
    value: float, limits: Limits | None = None, step: float | None = None, *, fine: bool = True
) -> str:
    """Write a number to three decimals: fewer if it is large or rounded, more to keep it off a limit.

    A tiny one, such as a cost, gets two significant digits if it is to be `fine`.
    """
    decimals = (2 if step and round(value, 2) == value else 3) if abs(value) < 10 else 1
    if fine and _NOISE < abs(value) < _TINY:
        decimals = 1 - math.floor(math.log10(abs(value)))
    edges = () if limits is None else [edge for edge in (limits.min, limits.max) if edge is not None]
    while decimals < _MOST_DECIMALS and any(
        round(value, decimals) == edge and not math.isclose(value, edge, rel_tol=1e-12) for edge in edges
    ):
        decimals += 1
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def measured_value(measured: Estimate | Cell, limits: Limits | None = None, step: float | None = None) -> str:
    """Write a value. A tiny one keeps its digits unless a wider interval holds zero."""
    low, high = measured.low, measured.high
    fine = low is None or high is None or not low <= 0 <= high or high - low < _TINY / 2
    return number(measured.value or 0, limits, step, fine=fine)


def interval(
    low: float | None, high: float | None, limits: Limits | None = None, step: float | None = None
) -> str:
    """Write an interval, or nothing if there is none."""
    if low is None or high is None:
        return ""
    fine = high - low < (_TINY / 2 if low <= 0 <= high else 2 * _TINY)
    return f"{number(low, limits, step, fine=fine)} to {number(high, limits, step, fine=fine)}"


def measurement(name: str, estimate: Estimate, limits: Limits | None = None) -> str:
    """The start of a sentence: the value with its interval and n, or why there is none."""
    if estimate.value is None:
        state = "unavailable" if estimate.unavailable else "not estimable"
        return f"{name} is {state} ({clause(estimate.note)})"
    if estimate.withheld:
        return f"{name} is withheld, since it would reveal a count of 1 to 10"
    ends = interval(estimate.low, estimate.high, limits, estimate.step)
    basis = f"95% interval {ends}" if ends else estimate.method
    detail = ", ".join(filter(None, [basis, f"n = {estimate.n:,}" if estimate.n else ""]))
    shown = ("about " if estimate.step else "") + measured_value(estimate, limits, estimate.step)
    return f"{name} is {shown}" + (f" ({detail})" if detail else "")


def verdict_clause(estimate: Estimate, limits: Limits, verdict: Verdict, against: str) -> str:
    """Say how a measurement stands `against` its limit, to follow it in a sentence."""
    if estimate.value is not None and verdict == "not_estimable":
        if estimate.untrusted:
            return f", which cannot be checked against {against}: {clause(estimate.note)}"
        return f"{'; it' if estimate.withheld else ', which'} shows nothing: {clause(estimate.vacuous)}"
    return _comparison(estimate, limits, verdict) + against


def screen_clause(estimate: Estimate, limits: Limits, screening: Screening, against: str) -> str:
    """Say what a screen found, or what it could have found, to follow a measurement in a sentence."""
    harm, detectable = screening.harm, screening.detectable
    if harm is None:
        edges = zip(("below", "above"), (edge for _, edge in detectable or Limits()), strict=True)
        reach = " or ".join(f"{side} {edge:g}" for side, edge in edges if edge is not None)
        seen = f"; a true value {reach} would most likely have been seen" if reach else ""
        seen = seen or ("" if estimate.withheld else "; with so few cases even a gross harm could be missed")
        return f"; no harm past {against} was found, which does not show that there is none{seen}"
    side = "below" if limits.is_low(harm.own.value) else "above"
    if harm.subject:
        size = "" if estimate.withheld or estimate.step else f" by {number(harm.own.value, limits)}"
        return f"; {harm.subject}{size}, which is {side} {against} and more than chance explains"
    if screening.past_limit:
        return f"; it is significantly {side} {against}"
    comparison = "different from 0" if harm.rest == harm.own else "worse than in the other levels"
    comparison = comparison if estimate.chance is None else "worse than chance"
    return f"; it is {side} {against}, and significantly {comparison}"


def terms(limits: Limits, policy: Policy, *, with_basis: bool) -> str:
    """Name a gate's limit, with how it decides. A reviewer's report gives the basis apart."""
    basis = f"basis: {policy.basis or 'not stated'}" if with_basis else ""
    details = ", ".join(filter(None, [basis, _WAYS[policy.decide]]))
    return limit(limits) + (f" ({details})" if details else "")


def _comparison(estimate: Estimate, limits: Limits, verdict: Verdict) -> str:
    if estimate.value is None:
        return ", so it cannot be checked against "
    if verdict == "pass":
        return "; it meets " if estimate.withheld else ", which meets "
    side = "below" if limits.is_low(estimate.value) else "above"
    relation = side if verdict == "fail" else "too uncertain to tell whether it meets"
    return f"; it is {relation} " if estimate.withheld else f", {relation} "


def limit(limits: Limits) -> str:
    """Name a gate's limits in a sentence."""
    if limits.min is not None and limits.max is not None:
        return f"the range of {limits}"
    if limits.min is not None:
        return f"the minimum of {limits.min:g}"
    return f"the maximum of {limits.max or 0:g}"


def data_needed(estimate: Estimate, limits: Limits) -> str:
    """Project how much more data would decide an inconclusive gate, were the value measured the true one.

    A gap between groups has no projection, since the widest of several noisy differences overstates it.
    """
    factor = limits.data_needed(estimate)
    if factor is not None:
        size = f" (n near {float(f'{estimate.n * factor:.2g}'):,.0f})" if estimate.n else ""
        return (
            f"by projection, about {factor:g} times the test data{size} would decide it if the value "
            "measured is the true one, and more is needed if the truth is nearer the limit"
        )
    if not estimate.outlook:
        return advised(
            "more test data is needed to decide it", "(for a risk model, `clingate power` sizes a study)"
        )
    most = estimate.outlook[-1].factor
    text = f"by projection, even {most:g} times the test data may not decide it"
    text += ", as the value is too near the limit"
    if "seeds" not in estimate.method:
        return text
    return advised(f"{text} or the seeds differ too much", "(try more `seeds`)")


def clause(sentence: str) -> str:
    """Turn a sentence into a clause of another."""
    return (sentence[:1].lower() + sentence[1:]).rstrip(".")


def control_outcome(cell: Cell) -> str:
    """Say whether a control's fault was caught, to start a sentence."""
    return f"The planted fault was {cell.control}" + ("" if cell.policy else ", as no gate covers it")
