"""Putting judged cases together into a scorecard, with its sweeps and the rules that matched nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from clingate.core.about import TaskInfo, plain_label
from clingate.core.advice import advised, for_engineers
from clingate.core.decisions import decisions
from clingate.core.scorecard import (
    SCHEMA,
    Cell,
    Decision,
    Exhibit,
    ScenarioInfo,
    Scorecard,
    Series,
    SystemInfo,
)
from clingate.core.vocabulary import CHANGE_SUFFIX, IMPORTED_PREFIX, OWN_DATA, Profile
from clingate.engine.advice import version_notices
from clingate.engine.baseline import Baseline, eased_in_scenarios, loosened
from clingate.engine.plan import Case, every_case
from clingate.engine.provenance import suite_provenance
from clingate.engine.rule_checks import rule_notices, unmeasured_gates
from clingate.engine.scores import CaseResult
from clingate.engine.suite import Suite, SuiteScenario
from clingate.measure.metric import Metric, describe_metrics

NO_GATE = "No gate applied to any candidate, so nothing was checked."
_IDLE_GATE = "A required gate was not measured."
_UNCHANGED = advised(
    "No result differs from the baseline's.", "If a model has changed, check that the new one was evaluated."
)
# A sweep whose last setting is so many times its first gets a logarithmic axis.
_WIDE_RANGE = 8
_MOST_NAMED = 5
_ROUNDING_ERROR = 1e-9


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
    narrowed: list[str] = []
    if len(outcomes) < len(cases):
        narrowed += map(for_engineers, [*selection, f"{len(outcomes):,} of {len(cases):,} cases"])
    if options.limit is not None:
        narrowed.append(f"at most {options.limit:,} test items")
    notices = [f"A scenario file was overridden: {override}" for override in options.overrides]
    if baseline and _is_unchanged(cells):
        notices.append(_UNCHANGED)
    hints = [f"{flag} takes one value, and only its last was used." for flag in options.overruled]
    if outside := [scenario.id for scenario in suite.scenarios if scenario not in suite.in_profile]:
        names = ", ".join(outside) if len(outside) <= _MOST_NAMED else f"{len(outside)} scenarios"
        hints.append(f"Not run, having data only for another --eval-profile: {names}.")
    hints += rule_notices(suite, every_case(suite), outcomes)
    if suite.rules.thresholds.version == 1:
        caught = [line for outcome in outcomes.values() for line in outcome.caught_by_version_2]
        notices += version_notices(Path(suite.rules.document.name).name, sorted(caught))
    notices += map(for_engineers, hints)
    described = [_described(scenario, suite, cases, outcomes) for scenario in suite.in_profile]
    touched = {cell.scenario for cell in cells}
    present = [case for case in cases if case.id in outcomes]
    lost = [failure for case in present for failure in outcomes[case.id].lost_items]
    blocks = any(cell.blocking for cell in cells)
    problems = list(dict.fromkeys(problems if blocks else [*problems, *lost]))
    if not any(cell.role == "candidate" and (cell.policy or cell.blocking) for cell in cells):
        problems.append(NO_GATE)
    unfinished = {
        (c.scenario, c.system.name) for c in cases if c.id not in outcomes or options.limit is not None
    }
    if suite.rules.thresholds.version > 1 and NO_GATE not in problems:
        idle = (advised(_IDLE_GATE, line) for line in unmeasured_gates(suite, cases, outcomes))
        problems += [*idle, *_ungated_systems(cells, unfinished)]
    decided = tuple(decisions(cells, unfinished, faulty=bool(problems)))
    problems += _unexpected_passes(decided, cases)
    curves = [
        curve
        for scenario in suite.in_profile
        for curve in _sweep_curves(scenario, suite.options.profile, cells)
    ]
    changes = loosened(baseline, suite.rules.thresholds, located, complete=complete) if baseline else []
    changes += eased_in_scenarios(baseline, described) if baseline else []
    reused = {key: old for info in described for system in info.systems for key, old in system.reused.items()}
    exhibits = [exhibit for case in present for exhibit in outcomes[case.id].exhibits]
    # Every case brings the tables that describe its data.
    of_data = dict.fromkeys(exhibit for exhibit in exhibits if not exhibit.system)
    return Scorecard(
        schema=SCHEMA,
        blocked=bool(problems) or blocks,
        problems=tuple(problems),
        complete=complete,
        decisions=decided,
        runs=len(reused),
        reused_runs=sum(reused.values()),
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
        exhibits=(*curves, *(exhibit for exhibit in exhibits if exhibit.system), *of_data),
        cells=tuple(cells),
    )


def _is_unchanged(cells: Sequence[Cell]) -> bool:
    """Tell whether every change is zero, as when a model is compared with itself by mistake."""
    changes = [cell.value for cell in cells if cell.metric.endswith(CHANGE_SUFFIX) and cell.value is not None]
    return bool(changes) and max(map(abs, changes)) < _ROUNDING_ERROR


def _ungated_systems(cells: Sequence[Cell], unfinished: Collection[tuple[str, str]]) -> Iterator[str]:
    candidates = [cell for cell in cells if cell.role == "candidate"]
    gated = {(cell.scenario, cell.system) for cell in candidates if cell.policy or cell.blocking}
    for place in dict.fromkeys((cell.scenario, cell.system) for cell in candidates):
        if place not in gated and place not in unfinished:
            yield advised(
                f"{', '.join(place)}: No gate applies to it.", "Add one, or give it `role: reference`."
            )


def _unexpected_passes(decided: Sequence[Decision], cases: Sequence[Case]) -> list[str]:
    expected = {(case.scenario, case.system.name) for case in cases if case.expected}
    return [
        advised(
            f"{ruling.scenario}, {ruling.system}: It is expected to be blocked, and it passes.",
            "Remove the mark `expect: blocked`.",
        )
        for ruling in decided
        if ruling.decision.startswith("passes") and (ruling.scenario, ruling.system) in expected
    ]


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
    about = task.info(scenario.spec, suite.options.profile)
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
        own_data=task.name in suite.registry.own_tasks or any(case.data == OWN_DATA for case in planned),
        about=about.but(language_model=True) if task.takes_language_model else about,
        scoring=scenario.spec.scoring(suite.options.profile),
    )


def _merged(views: Iterable[SystemInfo]) -> tuple[SystemInfo, ...]:
    """Make one record for each system. A case knows only the further run that it used."""
    systems: dict[str, SystemInfo] = {}
    for view in views:
        known = systems.get(view.name, view)
        systems[view.name] = view.model_copy(
            update={
                "further_runs": known.further_runs | view.further_runs,
                "reused": known.reused | view.reused,
                "notes": tuple(dict.fromkeys((*known.notes, *view.notes))),
                "warnings": tuple(dict.fromkeys((*known.warnings, *view.warnings))),
            }
        )
    return tuple(systems.values())


def _sweep_curves(scenario: SuiteScenario, profile: Profile, cells: Sequence[Cell]) -> Iterator[Exhibit]:
    """Draw the curves of a scenario's sweeps, such as AUROC against epsilon, from its cells."""
    whole = {
        (cell.system, cell.metric): cell
        for cell in cells
        if cell.scenario == scenario.id and cell.slice is None and cell.value is not None
    }
    for key, entry in scenario.spec.systems.items():
        plans = [plan for plan in scenario.spec.system_plans() if plan.key == key]
        for setting in entry.sweep or ():
            for metric, label in _curve_titles(
                scenario.task.info(scenario.spec, profile), whole.values()
            ).items():
                measured = [plan for plan in plans if (plan.name, metric) in whole]
                points = [(plan.settings[setting], whole[plan.name, metric]) for plan in measured]
                points.sort(key=lambda point: point[0])
                if len(points) > 1:
                    comparison = whole.get((entry.compare_to or "", metric))
                    yield _curve(scenario.id, key, setting, label, points, comparison)


def _curve_titles(about: TaskInfo, cells: Iterable[Cell]) -> Mapping[str, str]:
    """Return the curves that the task asks for. One that says nothing gets a curve for each gated metric."""
    if about != TaskInfo():
        return about.curves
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
