"""Putting judged cases together into a scorecard, with its sweeps and the rules that matched nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from clingate.core.about import TaskInfo, plain_label
from clingate.core.scorecard import SCHEMA, Cell, Exhibit, ScenarioInfo, Scorecard, Series, SystemInfo
from clingate.core.thresholds import WHOLE, Address, Rule
from clingate.core.vocabulary import IMPORTED_PREFIX
from clingate.engine.baseline import Baseline, loosened
from clingate.engine.plan import Case, every_case
from clingate.engine.provenance import suite_provenance
from clingate.engine.scores import CaseResult
from clingate.engine.suite import Rules, Suite, SuiteScenario
from clingate.measure.levels import SITE
from clingate.measure.metric import Metric, describe_metrics

NO_GATE = "No gate applied to any candidate, so nothing was checked."
# A sweep whose last setting is so many times its first gets a logarithmic axis.
_WIDE_RANGE = 8


def suite_scorecard(
    suite: Suite,
    cases: Sequence[Case],
    outcomes: Mapping[str, CaseResult],
    *,
    selection: Sequence[str],
    problems: Sequence[str],
    baseline: Baseline | None,
) -> Scorecard:
    """Assemble the scorecard. `cases` are all the profile's, and each selected one has an outcome."""
    options = suite.options
    complete = options.limit is None and all(
        case.id in outcomes and outcomes[case.id].has_result for case in cases
    )
    located = [
        (case.subject(cell.slice).address, cell)
        for case in cases
        if case.id in outcomes
        for cell in outcomes[case.id].cells
    ]
    cells = [cell for _, cell in located]
    narrowed = []
    if len(outcomes) < len(cases):
        narrowed += [*selection, f"{len(outcomes):,} of {len(cases):,} cases"]
    if options.limit is not None:
        narrowed.append(f"at most {options.limit:,} test items")
    notices = [f"A scenario file was overridden: {override}" for override in options.overrides]
    if outside := [scenario.id for scenario in suite.scenarios if scenario not in suite.in_profile]:
        notices.append(f"Outside the {options.profile} profile, having no data in it: {', '.join(outside)}.")
    addresses = [address for address, _ in located]
    notices += _unused_by_check(suite.rules, addresses) if suite.is_check else unused_rules(suite, outcomes)
    described = [_described(scenario, suite, cases, outcomes) for scenario in suite.in_profile]
    touched = {cell.scenario for cell in cells}
    present = [case for case in cases if case.id in outcomes]
    lost = [failure for case in present for failure in outcomes[case.id].lost_items]
    blocks = any(cell.blocking for cell in cells)
    problems = list(dict.fromkeys(problems if blocks else [*problems, *lost]))
    if not any(cell.role == "candidate" and (cell.policy or cell.blocking) for cell in cells):
        problems.append(NO_GATE)
    curves = [curve for scenario in suite.in_profile for curve in _sweep_curves(scenario, cells)]
    changes = loosened(baseline, suite.rules.thresholds, located, complete=complete) if baseline else []
    return Scorecard(
        schema=SCHEMA,
        blocked=bool(problems) or blocks,
        problems=tuple(problems),
        complete=complete,
        profile=options.profile,
        intended_use=options.intended_use,
        selection=tuple(narrowed),
        notices=tuple(notices),
        overrides=options.overrides,
        baseline=baseline.name if baseline else None,
        loosened=tuple(changes),
        provenance=suite_provenance(suite),
        meanings={case.metric.name: case.metric.meaning for case in present},
        better={case.metric.name: case.metric.better for case in present},
        metrics=describe_metrics(cells, _known_metrics(suite, cases)),
        scenarios=tuple(info for info in described if info.id in touched),
        left_out=tuple(info for info in described if info.id not in touched),
        exhibits=(*curves, *(exhibit for case in present for exhibit in outcomes[case.id].exhibits)),
        cells=tuple(cells),
    )


def why_not_a_baseline(suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, CaseResult]) -> str | None:
    """Say why an evaluation cannot be a baseline, which may leave out scenarios but never part of one."""
    touched = {case.scenario for case in cases if case.id in outcomes}
    if suite.options.limit is not None:
        return "It was scaled down with --eval-limit."
    if not touched or any(case.scenario in touched and case.id not in outcomes for case in cases):
        return "Only some cases of a scenario were selected."
    if not all(outcome.has_result for outcome in outcomes.values()):
        return "Some cases gave no result."
    return None


def _known_metrics(suite: Suite, cases: Sequence[Case]) -> dict[str, Metric]:
    """Gather the metrics that cells may name. An imported one takes the label of any built-in of its name."""
    measured = [case.measure.metric for case in cases]
    if any(scenario.id.startswith(IMPORTED_PREFIX) for scenario in suite.in_profile):
        return {metric.name: metric for metric in measured} | dict(suite.registry.metrics)
    listed = (metric for scenario in suite.in_profile for metric in scenario.task.metrics)
    return {metric.name: metric for metric in (*listed, *measured)}


def _described(
    scenario: SuiteScenario, suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, CaseResult]
) -> ScenarioInfo:
    planned, taxonomy = [case for case in cases if case.scenario == scenario.id], scenario.spec.taxonomy
    task, results = scenario.task, [outcomes[case.id] for case in planned if case.id in outcomes]
    # What the file says of its data is not known to hold for data that was put in its place.
    replaced = any(re.match(r"data[.=]", override) for override in suite.options.overrides)
    dimensions = [case.dimension for case in planned if case.system.entry.role == "candidate"]
    return ScenarioInfo(
        id=scenario.id,
        title=scenario.spec.title,
        revision=scenario.spec.revision,
        taxonomy=taxonomy.labels,
        data=next((outcome.data for outcome in results if outcome.data), None),
        systems=_merged(outcome.system for outcome in results if outcome.system),
        origin=None if replaced else taxonomy.origin.get(suite.options.profile),
        planned=tuple(dict.fromkeys(dimensions)),
        not_applicable=taxonomy.not_applicable,
        about=task.about.but(language_model=True) if task.takes_language_model else task.about,
    )


def _merged(views: Iterable[SystemInfo]) -> tuple[SystemInfo, ...]:
    """Make one record for each system. A case knows only the further run that it used."""
    systems: dict[str, SystemInfo] = {}
    for view in views:
        known = systems.get(view.name, view)
        systems[view.name] = view.model_copy(
            update={
                "further_runs": known.further_runs | view.further_runs,
                "notes": tuple(dict.fromkeys((*known.notes, *view.notes))),
                "warnings": tuple(dict.fromkeys((*known.warnings, *view.warnings))),
            }
        )
    return tuple(systems.values())


def _sweep_curves(scenario: SuiteScenario, cells: Sequence[Cell]) -> Iterator[Exhibit]:
    """Draw the curves of a scenario's sweeps, such as AUROC against epsilon, from its cells."""
    whole = {
        (cell.system, cell.metric): cell
        for cell in cells
        if cell.scenario == scenario.id and cell.slice is None and cell.value is not None
    }
    for key, entry in scenario.spec.systems.items():
        plans = [plan for plan in scenario.spec.system_plans() if plan.key == key]
        for setting in entry.sweep or ():
            for metric, label in _curve_titles(scenario, whole.values()).items():
                measured = [plan for plan in plans if (plan.name, metric) in whole]
                points = [(plan.settings[setting], whole[plan.name, metric]) for plan in measured]
                points.sort(key=lambda point: point[0])
                if len(points) > 1:
                    comparison = whole.get((entry.compare_to or "", metric))
                    yield _curve(scenario.id, key, setting, label, points, comparison)


def _curve_titles(scenario: SuiteScenario, cells: Iterable[Cell]) -> Mapping[str, str]:
    """Return the curves that the task asks for. One that says nothing gets a curve for each gated metric."""
    if scenario.task.about != TaskInfo():
        return scenario.task.about.curves
    return {cell.metric: plain_label(cell.metric) for cell in cells if cell.gate and not cell.of}


def _curve(
    scenario: str,
    system: str,
    setting: str,
    label: str,
    points: Sequence[tuple[float, Cell]],
    comparison: Cell | None,
) -> Exhibit:
    x = tuple(position for position, _ in points)
    y, low, high = (tuple(getattr(cell, name) for _, cell in points) for name in ("value", "low", "high"))
    series = [Series(x=x, y=y) if None in low else Series(x=x, y=y, low=low, high=high)]
    if comparison is not None and comparison.value is not None:
        series.append(Series(name=comparison.system, x=(x[0], x[-1]), y=(comparison.value,) * 2, guide=True))
    return Exhibit(
        name=f"{label} against {setting}",
        kind="plot",
        title=f"{label} against {setting}",
        caption="With 95% intervals."
        + (" A smaller epsilon is more private." if setting == "epsilon" else ""),
        scenario=scenario,
        system=system,
        topic="budget" if setting == "epsilon" else None,
        x_label=setting,
        y_label=label,
        log_x=x[0] > 0 and x[-1] / x[0] >= _WIDE_RANGE,
        series=tuple(series),
    )


def unused_rules(suite: Suite, outcomes: Mapping[str, CaseResult]) -> Iterator[str]:
    """Name the gates and waivers that match no cell of the suite, and so are likely to be misspelt.

    Levels are known only from data, so a case that did not run gets the benefit of the doubt.
    """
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
        names_a_level = rule.slice != WHOLE and (by == SITE or fnmatchcase(by, rule.slice.partition("=")[0]))
        if not levels and names_a_level:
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


def _unused_by_check(rules: Rules, addresses: Sequence[Address]) -> Iterator[str]:
    """Name the rules that cover no cell of a check, which runs all its cases."""
    for section, index, rule in () if rules.shipped else rules.thresholds.rules():
        if not any(map(rule.covers, addresses)):
            yield _unused_line(rules, section, index, rule, of="this check")


def _unused_line(rules: Rules, section: str, index: int, rule: Rule, *, of: str) -> str:
    place = rules.document.place(section, index)
    return f"{place}: The {section[:-1]} on {rule.describe()} matches no cell of {of}."
