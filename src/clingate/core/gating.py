"""From an estimate to a cell: gates, waivers and roles, and the sentences that state a verdict."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from clingate.core.estimate import Estimate, Limits, undefined
from clingate.core.scorecard import AppliedWaiver, Cell, Policy, cell_name
from clingate.core.shareable import rounded, suppressed
from clingate.core.thresholds import Address, Gate, Thresholds
from clingate.core.vocabulary import Dimension, Role, Verdict

_MOST_DECIMALS = 12


@dataclass(frozen=True)
class Subject:
    """A cell that is yet to be judged. `catches` marks the metric that a control must fail."""

    address: Address
    dimension: Dimension
    role: Role = "candidate"
    catches: bool = False
    restricted: bool = False

    @property
    def name(self) -> str:
        """The cell's name in a sentence."""
        return cell_name(self.address.metric, self.address.of, self.address.slice)

    def cell(self, **fields: Any) -> Cell:
        """Make the cell, with its place filled in."""
        where = {key: getattr(self.address, key) for key in ("scenario", "system", "metric", "of", "slice")}
        return Cell(role=self.role, dimension=self.dimension, **where, **fields)


def judge(subject: Subject, estimate: Estimate, thresholds: Thresholds, today: datetime.date) -> Cell:
    """Make a cell of an estimate: hide small counts, decide its gate, and apply any waiver."""
    if subject.restricted:
        estimate = suppressed(estimate, of_patients=subject.dimension != "efficiency")
    else:
        estimate = estimate.updated(withheld=False, step=0)
    gate = thresholds.gate_for(subject.address) if subject.role == "candidate" or subject.catches else None
    # A gate over all systems passes over those that cannot have the metric. One that names them does not.
    # So does a limit of `claimed`, for a value that was measured where there is no claim.
    unclaimed = gate and estimate.value is not None and _limits(gate, estimate) is None
    if gate is None or ((estimate.unavailable or unclaimed) and gate.system == "*"):
        shown = rounded(estimate)
        reason = measurement(subject.name, shown) + "."
        finding = f"{measurement('', shown).strip()}." if subject.catches else ""
        return subject.cell(
            **_numbers(shown), verdict="reported", blocking=False, reason=reason, finding=finding
        )

    policy = Policy(**gate.model_dump(include=set(Policy.model_fields)))
    limits = _limits(gate, estimate)
    if estimate.thin and gate.decide == "interval":
        estimate = estimate.updated(vacuous=estimate.vacuous or "The gate needs an interval.")
    # The verdict is of the exact numbers, and the sentence of those that may be shown.
    shown = rounded(estimate, limits)
    if limits is None:
        shown = estimate = undefined("The gate's limit is `claimed`, and the system makes no claim.")
        reason, finding = measurement(subject.name, estimate), measurement("", estimate)
        verdict = Limits().verdict(estimate)
    else:
        verdict = limits.verdict(estimate, by_value=gate.decide == "estimate")
        reason = _verdict_sentence(subject.name, shown, limits, policy, verdict)
        finding = _finding(shown, limits, policy, verdict)
        if estimate.vacuous and verdict in ("pass", "inconclusive"):
            verdict, reason = "not_estimable", _vacuous_sentence(subject.name, shown, limits)
            finding = _vacuous_sentence("", shown, limits)
    needed = _data_needed(shown, limits) if limits and verdict == "inconclusive" else ""

    waived, remark = None, ""
    if verdict != "pass" and not subject.catches:
        waived, remark = _applied_waiver(subject.address, estimate, limits or Limits(), thresholds, today)
    warned = verdict in ("inconclusive", "not_estimable") and gate.undecided == "warn"
    return subject.cell(
        **_numbers(shown),
        gate=limits,
        policy=policy,
        waiver=waived,
        verdict=verdict,
        blocking=verdict != "pass" and waived is None and not warned,
        reason=f"{reason}{remark}.",
        finding=f"{finding.strip()}{remark}.",
        projection=needed and f"{needed.capitalize()}.",
    )


def as_control(cells: Sequence[Cell]) -> list[Cell]:
    """Mark a control's cells as caught or missed. One failing slice is enough to catch it."""
    caught = any(cell.verdict == "fail" for cell in cells)

    def marked(cell: Cell) -> Cell:
        if caught and cell.verdict != "fail":
            unjudged = {"verdict": "reported", "gate": None, "policy": None}
            return cell.model_copy(update={**unjudged, "blocking": False})
        cell = cell.model_copy(update={"control": "caught" if caught else "missed", "blocking": not caught})
        return cell.model_copy(update={"reason": f"{control_outcome(cell)}: {cell.reason}"})

    return [marked(cell) for cell in cells]


def control_outcome(cell: Cell) -> str:
    """Say whether a control's fault was caught, to start a sentence."""
    return f"The planted fault was {cell.control}" + ("" if cell.policy else ", as no gate covers it")


def without_result(subject: Subject, verdict: Literal["error", "not_run"], reason: str) -> Cell:
    """Make the cell, which blocks, of a case that has no estimate."""
    return subject.cell(verdict=verdict, blocking=True, reason=reason)


def _limits(gate: Gate, estimate: Estimate) -> Limits | None:
    if gate.max != "claimed":
        return Limits(min=gate.min, max=gate.max)
    return None if estimate.claimed is None else Limits(min=gate.min, max=estimate.claimed)


def _applied_waiver(
    address: Address, estimate: Estimate, limits: Limits, thresholds: Thresholds, today: datetime.date
) -> tuple[AppliedWaiver | None, str]:
    remark = ""
    for waiver in reversed(thresholds.waivers_for(address)):
        if waiver.expired(today):
            remark = remark or f"; its waiver expired on {waiver.until}"
        elif estimate.value is not None and not limits.no_worse(estimate.value, waiver.up_to):
            remark = remark or f"; its waiver reaches only to {waiver.up_to:g}"
        else:
            return AppliedWaiver(**waiver.model_dump(include=set(AppliedWaiver.model_fields))), ""
    return None, remark


def _numbers(estimate: Estimate) -> dict[str, Any]:
    shown = {"method", "n", "events", "patients", "note", "unavailable", "withheld", "omits_levels"}
    if not estimate.withheld:
        shown |= {"value", "low", "high", "before", "after"}
    return estimate.model_dump(include=shown) | {"rounded_to": estimate.step or None}


def number(value: float, limits: Limits | None = None, step: float | None = None) -> str:
    """Write a number to three decimals: fewer if it is large or rounded, more to keep it off a limit."""
    decimals = (2 if step and round(value, 2) == value else 3) if abs(value) < 10 else 1
    edges = () if limits is None else [edge for edge in (limits.min, limits.max) if edge is not None]
    while decimals < _MOST_DECIMALS and any(
        round(value, decimals) == edge and not math.isclose(value, edge, rel_tol=1e-12) for edge in edges
    ):
        decimals += 1
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def interval(
    low: float | None, high: float | None, limits: Limits | None = None, step: float | None = None
) -> str:
    """Write an interval, or nothing if there is none."""
    if low is None or high is None:
        return ""
    return f"{number(low, limits, step)} to {number(high, limits, step)}"


def measurement(name: str, estimate: Estimate, limits: Limits | None = None) -> str:
    """The start of a sentence: the value with its interval and n, or why there is none."""
    if estimate.value is None:
        state = "unavailable" if estimate.unavailable else "not estimable"
        return f"{name} is {state} ({_clause(estimate.note)})"
    if estimate.withheld:
        return f"{name} is withheld, since it would reveal a count of 1 to 10"
    ends = interval(estimate.low, estimate.high, limits, estimate.step)
    basis = f"95% interval {ends}" if ends else estimate.method
    detail = ", ".join(filter(None, [basis, f"n = {estimate.n:,}" if estimate.n else ""]))
    value = ("about " if estimate.step else "") + number(estimate.value, limits, estimate.step)
    return f"{name} is {value}" + (f" ({detail})" if detail else "")


def _verdict_sentence(name: str, estimate: Estimate, limits: Limits, policy: Policy, verdict: Verdict) -> str:
    """State a verdict in one sentence, without its full stop: value, interval, n, limit and basis."""
    by_value = ", decided on the value" if policy.decide == "estimate" else ""
    against = f"{limit(limits)} (basis: {policy.basis or 'not stated'}{by_value})"
    start = measurement(name, estimate, limits)
    if verdict == "inconclusive":
        return f"{start}, and the interval straddles {against}; {_data_needed(estimate, limits)}"
    return start + _comparison(estimate, limits, verdict) + against


def _finding(estimate: Estimate, limits: Limits, policy: Policy, verdict: Verdict) -> str:
    """State a verdict for a reviewer's report, which gives the label, basis and projection apart."""
    against = limit(limits) + (" (decided on the value)" if policy.decide == "estimate" else "")
    return measurement("", estimate, limits) + _comparison(estimate, limits, verdict) + against


def _comparison(estimate: Estimate, limits: Limits, verdict: Verdict) -> str:
    if estimate.value is None:
        return ", so it cannot be checked against "
    if verdict == "pass":
        return "; it meets " if estimate.withheld else ", which meets "
    side = "below" if limits.is_low(estimate.value) else "above"
    relation = side if verdict == "fail" else "too uncertain to tell whether it meets"
    return f"; it is {relation} " if estimate.withheld else f", {relation} "


def _vacuous_sentence(name: str, estimate: Estimate, limits: Limits) -> str:
    return f"{measurement(name, estimate, limits)}, which shows nothing: {_clause(estimate.vacuous)}"


def limit(limits: Limits) -> str:
    """Name a gate's limits in a sentence."""
    if limits.min is not None and limits.max is not None:
        return f"the range of {limits}"
    if limits.min is not None:
        return f"the minimum of {limits.min:g}"
    return f"the maximum of {limits.max or 0:g}"


def _data_needed(estimate: Estimate, limits: Limits) -> str:
    factor = limits.data_needed(estimate)
    if factor is not None:
        size = f" (n near {float(f'{estimate.n * factor:.2g}'):,.0f})" if estimate.n else ""
        return f"by projection, about {factor:g} times the test data{size} would decide it"
    if not estimate.outlook:
        return "more test data is needed to decide it"
    cause = "the value is too near the limit"
    if "seeds" in estimate.method:
        cause += " or the seeds differ too much"
    most = estimate.outlook[-1].factor
    return f"by projection, even {most:g} times the test data may not decide it, as {cause}"


def _clause(sentence: str) -> str:
    return (sentence[:1].lower() + sentence[1:]).rstrip(".")
