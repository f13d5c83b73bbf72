"""Finding the gates and waivers that do nothing: those that match no cell, and those that cannot fail.

In thresholds of version 2 they are mistakes. In version 1 they are only pointed out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from clingate.core.errors import InputError
from clingate.core.estimate import Limits
from clingate.core.scorecard import Cell
from clingate.core.thresholds import WHOLE, Address, Gate, Rule, Waiver
from clingate.core.vocabulary import CHANGE_SUFFIX, IMPORTED_PREFIX
from clingate.engine.plan import Case
from clingate.engine.scores import CaseResult
from clingate.engine.suite import Suite
from clingate.measure.levels import SITE

_OPTIONAL = "Correct it, or add `optional: true`."
_IN_VERSION_2 = "In thresholds of version 2 that is an error."


def refuse_idle_rules(suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, CaseResult]) -> None:
    """Raise InputError for the first rule of a version 2 file that does nothing.

    `cases` are those of every profile. Levels are known only from data, so a rule on a level gets the benefit
    of the doubt until its cases have `outcomes`.
    """
    if suite.rules.thresholds.version == 1:
        return
    for rule, line in _unmatched(suite, cases, outcomes):
        if isinstance(rule, Gate):
            raise InputError(f"{line} {_OPTIONAL}")
    for line in _toothless(suite, cases):
        raise InputError(line)


def rule_notices(suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, CaseResult]) -> Iterator[str]:
    """Point out the rules that do nothing, where that is no error."""
    first_version = suite.rules.thresholds.version == 1
    for rule, line in _unmatched(suite, cases, outcomes):
        if not isinstance(rule, Gate):
            yield line
        elif first_version:
            yield f"{line} {_IN_VERSION_2}"
    yield from _overridden(suite, cases)
    if first_version:
        yield from (f"{line} {_IN_VERSION_2}" for line in _toothless(suite, cases))


def unmeasured_gates(
    suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, CaseResult]
) -> Iterator[str]:
    """Name the required gates of version 2 that passed over all their cells, as none was measured."""
    gated = _gated(cases)
    for index, gate in enumerate(suite.rules.thresholds.gates if suite.rules.thresholds.version > 1 else ()):
        own = [] if gate.optional else [case for case in gated[gate.metric] if _may_cover(gate, case, ())]
        if own and all(case.id in outcomes for case in own):
            cells = [cell for case in own for cell in outcomes[case.id].cells]
            if all(cell.unavailable and not cell.policy for cell in cells):
                fault = f"decided nothing, as no system has that metric. {cells[0].note} {_OPTIONAL}"
                yield _line(suite, "gates", index, gate, fault)


def _unmatched(
    suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, CaseResult]
) -> Iterator[tuple[Rule, str]]:
    cells: dict[tuple[str, ...], list[Cell]] = {}
    for outcome in outcomes.values():
        for cell in outcome.cells if outcome.has_result else ():
            cells.setdefault((suite.options.profile, cell.scenario, cell.system, cell.metric), []).append(
                cell
            )

    def matches(rule: Rule, case: Case) -> bool:
        # A level that the chosen profile lacks is not looked for in another, unless the rule is for that one.
        profile = suite.options.profile if fnmatchcase(suite.options.profile, rule.profile) else ""
        return _may_cover(
            rule, case, cells.get((profile, case.scenario, case.system.name, case.metric.name), ())
        )

    options, of = suite.options, "this check" if suite.is_check else "the suite"
    gated = _gated(cases)
    imports = any(scenario.id.startswith(IMPORTED_PREFIX) for scenario in suite.scenarios)
    for section, index, rule in () if suite.rules.shipped else suite.rules.thresholds.rules():
        # --eval-model and --eval-judge take the place of systems and data that rules may rightly name.
        replaced = (options.models and rule.system != "*") or (options.judges and rule.data != "*")
        if replaced or (rule.is_for_imports and not imports) or (isinstance(rule, Gate) and rule.optional):
            continue
        if not any(map(partial(matches, rule), gated[rule.metric])):
            yield rule, _line(suite, section, index, rule, f"matches no cell of {of}.")


def _gated(cases: Sequence[Case]) -> defaultdict[str, list[Case]]:
    """List the cases that gates apply to, under the name of their metric in a rule."""
    gated = defaultdict(list)
    for case in cases:
        if case.system.entry.role == "candidate" or case.catches:
            gated[case.measure.metric.name + CHANGE_SUFFIX * case.is_change].append(case)
    return gated


def _may_cover(rule: Rule, case: Case, seen: Sequence[Cell]) -> bool:
    """Tell whether a rule covers a cell of a case: one of those `seen`, or with none any that it may have."""
    return any(map(rule.covers, _addresses(rule, case, seen)))


def _addresses(rule: Rule, case: Case, seen: Sequence[Cell]) -> list[Address]:
    address, by = case.subject().address, case.measure.by
    if by is None or rule.slice is None:
        return [address]
    levels = [
        cell.slice for cell in seen if cell.slice and (by == SITE or cell.slice.partition("=")[0] == by)
    ]
    column, of_group, _ = rule.slice.partition("=")
    names_a_level = rule.slice != WHOLE and ((by == SITE and not of_group) or fnmatchcase(by, column))
    if not levels and names_a_level:
        levels = [rule.slice]
    return [replace(address, slice=name) for name in levels]


def _overridden(suite: Suite, cases: Sequence[Case]) -> Iterator[str]:
    """Name the required gates that decide no cell, as a later gate covers every one of theirs."""
    thresholds, gated = suite.rules.thresholds, _gated(cases)
    for index, gate in enumerate(thresholds.gates if thresholds.version > 1 else ()):
        places = (
            () if gate.optional else (at for case in gated[gate.metric] for at in _addresses(gate, case, ()))
        )
        winners = [thresholds.gate_for(place) for place in places if gate.covers(place)]
        if winners and not any(winner is None or winner is gate for winner in winners):
            yield _line(suite, "gates", index, gate, "decides nothing, since a later gate takes its place.")


def _toothless(suite: Suite, cases: Sequence[Case]) -> Iterator[str]:
    """Name the gates that no value can fail, and the waivers that no value can exceed."""
    thresholds, gated = suite.rules.thresholds, _gated(cases)
    for section, index, rule in () if suite.rules.shipped else thresholds.rules():
        own = (case for case in gated[rule.metric] if _may_cover(rule, case, ()))
        bites: Callable[[Case], bool]
        if isinstance(rule, Waiver):
            bites, fault = partial(_can_exceed, suite, rule), f"can never be exceeded at {rule.up_to:g}"
        else:
            assert isinstance(rule, Gate)
            bites, fault = partial(_can_fail, rule), "cannot fail"
        if (first := next(own, None)) and not bites(first) and not any(map(bites, own)):
            low, high = first.bounds
            scale = f"from {low:g} to {high:g}" if high < float("inf") else f"from {low:g} up"
            yield _line(suite, section, index, rule, f"{fault}, since its values run {scale}.")


def _can_fail(gate: Gate, case: Case) -> bool:
    low, high = case.bounds
    return (
        gate.max == "claimed"
        or (gate.min is not None and gate.min > low)
        or (gate.max is not None and gate.max < high)
    )


def _can_exceed(suite: Suite, waiver: Waiver, case: Case) -> bool:
    slice_ = waiver.slice if case.measure.by and waiver.slice else None
    gate = suite.rules.thresholds.gate_for(case.subject(slice_).address)
    if gate is None or gate.max == "claimed":
        return True
    low, high = case.bounds
    return (
        low < waiver.up_to if Limits(min=gate.min, max=gate.max).is_low(waiver.up_to) else waiver.up_to < high
    )


def _line(suite: Suite, section: str, index: int, rule: Rule, fault: str) -> str:
    return f"{suite.rules.document.place(section, index)}: The {section[:-1]} on {rule.describe()} {fault}"
