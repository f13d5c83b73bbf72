"""Gates and waivers that match no cell of the whole suite, which are likely to be misspelt."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from clingate.core.thresholds import WHOLE, Address, Rule
from clingate.evaluation.plan import Case, every_case
from clingate.evaluation.scores import Outcome
from clingate.evaluation.suite import Rules, Suite
from clingate.tasks.risk_table import SITE


def unused_rules(suite: Suite, outcomes: Mapping[str, Outcome]) -> Iterator[str]:
    """Levels are known only from data, so a case that did not run gets the benefit of the doubt."""
    slices: dict[tuple[str, ...], list[str | None]] = {}
    for outcome in outcomes.values():
        for cell in outcome.cells if outcome.has_result else ():
            slices.setdefault((cell.scenario, cell.system, cell.metric), []).append(cell.slice)
    by_metric: dict[str, list[Case]] = {}
    for case in every_case(suite):
        if case.system.entry.role == "candidate" or case.catches:
            by_metric.setdefault(case.metric.name, []).append(case)

    def matches(rule: Rule, case: Case) -> bool:
        address, by = case.subject().address, case.measure.by
        if by is None or rule.slice is None:
            return rule.covers(address)
        is_for_this_data = fnmatchcase(suite.options.profile, rule.profile)
        seen = slices.get((case.scenario, case.system.name, case.metric.name), []) if is_for_this_data else []
        levels = [name for name in seen if name and (by == SITE or name.partition("=")[0] == by)]
        if (
            not levels
            and rule.slice != WHOLE
            and (by == SITE or fnmatchcase(by, rule.slice.partition("=")[0]))
        ):
            levels = [rule.slice]
        return any(rule.covers(replace(address, slice=name)) for name in levels)

    options = suite.options
    for section, index, rule in suite.rules.thresholds.rules():
        # --eval-model and --eval-judge take the place of systems and data that rules may rightly name.
        replaced = (options.models and rule.system != "*") or (options.judges and rule.data != "*")
        if rule.is_for_imports or replaced:
            continue
        if not any(matches(rule, case) for case in by_metric.get(rule.metric, ())):
            yield _unused_line(suite.rules, section, index, rule, of="the suite")


def unused_by_check(rules: Rules, addresses: Sequence[Address]) -> Iterator[str]:
    """A check runs all its cases, so a rule that covers none of their cells is unused."""
    for section, index, rule in () if rules.shipped else rules.thresholds.rules():
        if not any(map(rule.covers, addresses)):
            yield _unused_line(rules, section, index, rule, of="this check")


def _unused_line(rules: Rules, section: str, index: int, rule: Rule, *, of: str) -> str:
    place = rules.document.place(section, index)
    return f"{place}: The {section[:-1]} on {rule.describe()} matches no cell of {of}."
