"""The ways in which an evaluation's rules are easier to meet than its baseline's were."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence

from clingate.core.limits import Limits
from clingate.core.scorecard import Cell
from clingate.core.thresholds import Address, Gate, Rule, Thresholds, Waiver
from clingate.evaluation.baseline import Baseline

_NAMED_CELLS = 3


def loosened(
    baseline: Baseline, thresholds: Thresholds, cells: Sequence[tuple[Address, Cell]], *, complete: bool
) -> list[str]:
    """Judged cell by cell, since reordering or narrowing a gate loosens it as surely as moving its limit."""
    places: dict[str, list[str]] = {}
    for address, cell in cells:
        if cell.role != "candidate":
            continue
        for change in _gate_changes(baseline.thresholds.gate_for(address), thresholds.gate_for(address)):
            places.setdefault(f"The gate on {cell.metric} {change}", []).append(_where(cell))

    present = {_where(cell): cell for _, cell in cells}
    for old in baseline.scorecard.cells:
        now = present.get(_where(old))
        if old.policy is None:
            continue
        if now is None and complete:
            places.setdefault("No longer measured", []).append(_where(old))
        elif now is not None and now.role != old.role:
            places.setdefault(f"Now a {now.role}, not a {old.role}", []).append(_where(old))
        elif now is not None and now.unavailable and now.policy is None and not old.unavailable:
            places.setdefault("No longer available, and so not gated", []).append(_where(old))

    lines = [f"{change}: {_listed(where)}." for change, where in places.items()]
    return [*lines, *_waiver_changes(baseline.thresholds, thresholds, cells)]


def _gate_changes(old: Gate | None, new: Gate | None) -> Iterator[str]:
    if old is None:
        return
    if new is None:
        yield "was removed"
        return
    if old.min is not None and (new.min is None or new.min < old.min):
        yield f"had its minimum loosened from {old.min:g} to {_limit(new.min)}"
    tighter = isinstance(old.max, float) and isinstance(new.max, float) and new.max < old.max
    if old.max is not None and new.max != old.max and not tighter:
        yield f"had its maximum loosened from {_limit(old.max)} to {_limit(new.max)}"
    if (old.decide, new.decide) == ("interval", "estimate"):
        yield "is now decided on the value, not the interval"
    if (old.undecided, new.undecided) == ("block", "warn"):
        yield "now only warns when undecided"


def _waiver_changes(old: Thresholds, new: Thresholds, cells: Sequence[tuple[Address, Cell]]) -> Iterator[str]:
    for waiver in new.waivers:
        earlier = [each for each in old.waivers if _scope(each) == _scope(waiver)]
        limits = [cell.gate for address, cell in cells if cell.gate and waiver.covers(address)]
        if not earlier:
            yield f"A waiver was added for {waiver.describe()}, up to {waiver.up_to:g}."
        elif not any(_within(waiver, each, limits) for each in earlier):
            until = f", until {waiver.until}" if waiver.until else ""
            yield f"The waiver for {waiver.describe()} was extended: now up to {waiver.up_to:g}{until}."


def _within(new: Waiver, old: Waiver, limits: Sequence[Limits]) -> bool:
    no_further = new.up_to == old.up_to or (
        bool(limits) and all(each.no_worse(new.up_to, old.up_to) for each in limits)
    )
    return no_further and (new.until or datetime.date.max) <= (old.until or datetime.date.max)


def _scope(rule: Rule) -> dict[str, object]:
    return rule.model_dump(include=set(Rule.model_fields))


def _limit(limit: float | str | None) -> str:
    return "none" if limit is None else limit if isinstance(limit, str) else f"{limit:g}"


def _where(cell: Cell) -> str:
    return f"{cell.scenario} {cell.system} {cell.name}"


def _listed(places: Sequence[str]) -> str:
    more = len(places) - _NAMED_CELLS
    return ", ".join(places[:_NAMED_CELLS]) + (f" and {more} more" if more > 0 else "")
