"""From an estimate to a cell: gates, screens, waivers and roles."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from clingate.core import sentences
from clingate.core.advice import advice_in, advised
from clingate.core.disclosure import SMALL_COUNT
from clingate.core.estimate import Estimate, Limits, undefined
from clingate.core.scorecard import AppliedWaiver, Cell, Policy, cell_name
from clingate.core.screen import Screening, contrasts_of, screen
from clingate.core.sentences import control_outcome, measurement
from clingate.core.shareable import on_grid, rounded, suppressed
from clingate.core.thresholds import Address, Gate, Thresholds
from clingate.core.vocabulary import POOLED, Dimension, Role, Verdict

_UNMEASURED = advised("; its waiver does not excuse a missing value", "(it lacks `unmeasured: true`)")
_DETECTABLE_STEP, _HIDDEN_STEP = 0.01, 0.05
_ONLY_SCREENED = "These data could not be relied on to show that the limit is met, so it is only screened."


@dataclass(frozen=True)
class Subject:
    """A cell that is yet to be judged. `catches` marks the metric that a control must fail.

    If it is screened, it gets one in `screens` of the false alarms that its system is allowed.
    """

    address: Address
    dimension: Dimension
    role: Role = "candidate"
    catches: bool = False
    restricted: bool = False
    screens: int = 1
    bounds: tuple[float, float] = (-math.inf, math.inf)

    @property
    def name(self) -> str:
        """The cell's name in a sentence."""
        return cell_name(self.address.metric, self.address.of, self.address.slice)

    def cell(self, **fields: Any) -> Cell:
        """Make the cell, with its place filled in."""
        keys = ("scenario", "system", "metric", "of", "slice", "column")
        where = {key: getattr(self.address, key) for key in keys}
        return Cell(role=self.role, dimension=self.dimension, **where, **fields)


@dataclass(frozen=True)
class _Ruled:
    """A verdict, the `value` that it rests on, and the screening that gave it, if one did."""

    verdict: Verdict
    value: float | None
    screening: Screening | None = None


def judge(subject: Subject, estimate: Estimate, thresholds: Thresholds, today: datetime.date) -> Cell:
    """Make a cell of an estimate: hide small counts, decide its gate, and apply any waiver."""
    if subject.restricted:
        estimate = suppressed(estimate, of_patients=subject.dimension != "efficiency")
    elif estimate.withheld or estimate.step:
        estimate = estimate.updated(withheld=False, step=0)
    gate = _gate(subject, estimate, thresholds)
    if estimate.breach:
        return _breached(subject, estimate, gate, thresholds, today)
    if gate is None:
        shown = rounded(estimate)
        reason = measurement(subject.name, shown) + "."
        finding = f"{measurement('', shown).strip()}." if subject.catches else ""
        return subject.cell(
            **_numbers(shown), verdict="reported", blocking=False, reason=reason, finding=finding
        )

    limits = _limits(gate, estimate)
    if gate.small_sample == "screen" and limits and _cannot_be_shown(estimate, limits):
        gate, estimate = gate.model_copy(update={"decide": "screen"}), estimate.noting(_ONLY_SCREENED)
    policy = Policy(**gate.model_dump(include=set(Policy.model_fields)))
    if limits is None:
        estimate = undefined("The gate's limit is the system's own claim, and it makes no claim.")
    if estimate.thin and gate.decide != "estimate":
        estimate = estimate.updated(vacuous=estimate.vacuous or "The gate needs an interval.")
    # The verdict is of the exact numbers, and the sentence of those that may be shown.
    ruled, shown = _rule(subject, estimate, gate, limits or Limits()), rounded(estimate, limits)
    verdict, screening = ruled.verdict, ruled.screening

    def sentence(name: str, *, with_basis: bool) -> str:
        start = measurement(name, shown, limits)
        if limits is None:
            return start
        against = sentences.terms(limits, policy, with_basis=with_basis)
        if screening is not None:
            return start + sentences.screen_clause(shown, limits, screening, against)
        if verdict == "inconclusive" and with_basis:
            return f"{start}, and the interval straddles {against}; {needed}"
        return start + sentences.verdict_clause(shown, limits, verdict, against)

    needed = sentences.data_needed(shown, limits) if limits and verdict == "inconclusive" else ""
    # Groups that are too small to screen are said to be so, and do not block.
    sparse = gate.decide == "screen" and (estimate.share or estimate.uncovered) and not estimate.vacuous
    met = verdict in ("pass", "no_harm_found") or (verdict == "not_estimable" and bool(sparse))
    waived, remark = None, ""
    if not (met or subject.catches):
        waived, remark = _applied_waiver(subject.address, ruled, limits or Limits(), thresholds, today)
    warned = verdict in ("inconclusive", "not_estimable") and gate.undecided == "warn"
    return subject.cell(
        **_numbers(shown, remark, needed),
        gate=limits,
        policy=policy,
        waiver=waived,
        verdict=verdict,
        blocking=not (met or waived or warned),
        detectable=screening and screening.detectable,
        reason=f"{sentence(subject.name, with_basis=True)}{remark}.",
        finding=f"{sentence('', with_basis=False).strip()}{remark}.",
        projection=needed and f"{needed.capitalize()}.",
    )


def _gate(subject: Subject, estimate: Estimate, thresholds: Thresholds) -> Gate | None:
    """Find the gate that decides this estimate, if one does."""
    gate = thresholds.gate_for(subject.address) if subject.role == "candidate" or subject.catches else None
    if gate is None:
        return None
    limits = _limits(gate, estimate)
    # A gate over all systems passes over those that cannot have the metric. One that names them does not.
    # So does a limit of `claimed`, for a value that was measured where there is no claim.
    if gate.system == "*" and (estimate.unavailable or (limits is None and estimate.value is not None)):
        return None
    # Version 1 was written when small levels were dropped, as was the change in a group with few cases.
    # They count there only where they fail.
    address = subject.address
    of_group = (address.slice or "").startswith(f"{address.column}=")
    if thresholds.version == 1 and (
        address.is_pooled or (estimate.untrusted and address.wrapper and of_group)
    ):
        return gate if limits and not estimate.thin and limits.verdict(estimate) == "fail" else None
    return gate


def _cannot_be_shown(estimate: Estimate, limits: Limits) -> bool:
    """Tell whether an attack's gate is open, on data so few that it could be even if nothing leaked."""
    is_open = limits.verdict(estimate) in ("inconclusive", "not_estimable")
    return is_open and estimate.clean_high is not None and limits.excess(estimate.clean_high) > 0


def _rule(subject: Subject, estimate: Estimate, gate: Gate, limits: Limits) -> _Ruled:
    value = estimate.trusted().value
    contrasts = contrasts_of(estimate, is_difference=subject.address.wrapper and limits.excess(0) <= 0)
    ruled = _Ruled(limits.verdict(estimate, by_value=gate.decide == "estimate"), value)
    # A gap's interval leaves out the levels with few cases, which can still refute it.
    refutable = ruled.verdict == "pass" and any(contrast.subject for contrast in contrasts)
    if gate.decide == "screen" and not contrasts:
        return _Ruled("not_estimable", None)
    if gate.decide == "screen" or refutable:
        screening = screen(contrasts, limits, subject.screens, SMALL_COUNT if subject.restricted else 0)
        if screening.harm is not None:
            return _Ruled("fail", screening.harm.own.value, screening)
        if not refutable or gate.decide == "screen":
            told = _told(screening.detectable, estimate, subject, of_levels=len(contrasts) > 1)
            ruled = _Ruled("no_harm_found", value, replace(screening, detectable=told))
    if estimate.vacuous and ruled.verdict in ("pass", "inconclusive", "no_harm_found"):
        return _Ruled("not_estimable", value)
    return ruled


def _told(
    detectable: Limits | None, estimate: Estimate, subject: Subject, *, of_levels: bool
) -> Limits | None:
    """Round outward what a screen could have seen. It follows from the counts, and is hidden with them."""
    if detectable is None or (estimate.withheld and not of_levels):
        return None
    step = _HIDDEN_STEP if subject.restricted and (estimate.n is None or estimate.step) else _DETECTABLE_STEP
    ends = {"min": (detectable.min, math.floor), "max": (detectable.max, math.ceil)}
    told = {key: on_grid(end, step, way) for key, (end, way) in ends.items() if end is not None}
    possible = {key: end for key, end in told.items() if subject.bounds[0] < end < subject.bounds[1]}
    return Limits(**possible) if possible else None


def _breached(
    subject: Subject, estimate: Estimate, gate: Gate | None, thresholds: Thresholds, today: datetime.date
) -> Cell:
    """Make the cell of a system that fails with no value, and whether or not it has a gate."""
    waived, remark = _applied_waiver(subject.address, _Ruled("fail", None), Limits(), thresholds, today)
    finding = f"is missing: {sentences.clause(estimate.breach)}{remark}."
    return subject.cell(
        gate=gate and _limits(gate, estimate),
        policy=Policy(**gate.model_dump(include=set(Policy.model_fields))) if gate else Policy(),
        waiver=waived,
        verdict="fail",
        blocking=waived is None,
        note=estimate.breach,
        advice=(*estimate.advice, *advice_in([remark])),
        reason=f"{subject.name} {finding}",
        finding=finding,
    )


def with_coverage(cells: Sequence[Cell], estimates: Sequence[Estimate]) -> list[Cell]:
    """Give the gated cells of one case the share of patients that their gates did not cover."""
    pairs = list(zip(cells, estimates, strict=True))
    gated = [(cell.policy, estimate) for cell, estimate in pairs if cell.policy]
    outside = (
        estimate.unscreened if policy.decide == "screen" and estimate.contrasts else estimate.uncovered
        for policy, estimate in gated
    )
    unjudged = (
        estimate.share
        for cell, estimate in pairs
        if (cell.verdict == "not_estimable" and not estimate.vacuous)
        or (not cell.policy and (estimate.untrusted or (cell.slice or "").endswith(POOLED)))
    )
    share = min(on_grid(max(outside, default=0) + sum(unjudged), 0.01, math.ceil), 1)
    return [
        cell.model_copy(update={"uncovered": share}) if cell.policy and cell.column else cell
        for cell in cells
    ]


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


def without_result(subject: Subject, verdict: Literal["error", "not_run"], reason: str) -> Cell:
    """Make the cell, which blocks, of a case that has no estimate."""
    return subject.cell(verdict=verdict, blocking=True, reason=reason)


def _limits(gate: Gate, estimate: Estimate) -> Limits | None:
    if gate.max != "claimed":
        return Limits(min=gate.min, max=gate.max)
    return None if estimate.claimed is None else Limits(min=gate.min, max=estimate.claimed)


def _applied_waiver(
    address: Address, ruled: _Ruled, limits: Limits, thresholds: Thresholds, today: datetime.date
) -> tuple[AppliedWaiver | None, str]:
    remark = ""
    for waiver in reversed(thresholds.waivers_for(address)):
        if waiver.expired(today):
            remark = remark or f"; its waiver expired on {waiver.until}"
        elif ruled.value is None and thresholds.version > 1 and not waiver.unmeasured:
            remark = remark or _UNMEASURED
        elif ruled.value is not None and not limits.no_worse(ruled.value, waiver.up_to):
            remark = remark or f"; its waiver reaches only to {waiver.up_to:g}"
        else:
            return AppliedWaiver(**waiver.model_dump(include=set(AppliedWaiver.model_fields))), ""
    return None, remark


def _numbers(estimate: Estimate, *remarks: str) -> dict[str, Any]:
    shown = {"method", "n", "events", "patients", "note", "unavailable", "withheld", "omits_levels"}
    if not estimate.withheld:
        shown |= {"value", "low", "high", "before", "after"}
    advice = (*estimate.advice, *advice_in(remarks))
    return estimate.model_dump(include=shown) | {"rounded_to": estimate.step or None, "advice": advice}
