"""Putting judged cases together into a scorecard."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from clingate.core.scorecard import OVERRIDDEN, SCHEMA, ScenarioInfo, Scorecard, SystemInfo
from clingate.evaluation.baseline import Baseline
from clingate.evaluation.loosening import loosened
from clingate.evaluation.plan import Case
from clingate.evaluation.provenance import suite_provenance
from clingate.evaluation.scores import Outcome
from clingate.evaluation.suite import Suite, SuiteScenario
from clingate.evaluation.sweeps import sweep_curves
from clingate.evaluation.unused_rules import unused_by_check, unused_rules

NO_GATE = "No gate applied to any candidate, so nothing was checked."


def suite_scorecard(
    suite: Suite,
    cases: Sequence[Case],
    outcomes: Mapping[str, Outcome],
    *,
    selection: Sequence[str],
    problems: Sequence[str],
    baseline: Baseline | None,
) -> Scorecard:
    """`cases` are all those of the profile. Each one that was selected must have an outcome."""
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
    narrowed = (
        [*selection, f"{len(outcomes):,} of {len(cases):,} cases"] if len(outcomes) < len(cases) else []
    )
    if options.limit is not None:
        narrowed.append(f"at most {options.limit:,} test items")
    outside = [each.id for each in suite.scenarios if each not in suite.in_profile]
    notices = [
        *(OVERRIDDEN + override for override in options.overrides),
        *(
            [f"Outside the {options.profile} profile, having no data in it: {', '.join(outside)}."]
            if outside
            else []
        ),
        *(
            unused_by_check(suite.rules, [address for address, _ in located])
            if suite.is_check
            else unused_rules(suite, outcomes)
        ),
    ]
    described = [_described(scenario, suite, cases, outcomes) for scenario in suite.in_profile]
    touched = {cell.scenario for cell in cells}
    present = [case for case in cases if case.id in outcomes]
    problems = list(dict.fromkeys(problems))
    if not any(cell.role == "candidate" and (cell.policy or cell.blocking) for cell in cells):
        problems.append(NO_GATE)
    curves = [curve for scenario in suite.in_profile for curve in sweep_curves(scenario, cells)]
    return Scorecard(
        schema=SCHEMA,
        blocked=bool(problems) or any(cell.blocking for cell in cells),
        problems=tuple(problems),
        complete=complete,
        profile=options.profile,
        intended_use=options.intended_use,
        selection=tuple(narrowed),
        notices=tuple(notices),
        baseline=baseline.name if baseline else None,
        loosened=tuple(
            loosened(baseline, suite.rules.thresholds, located, complete=complete) if baseline else ()
        ),
        provenance=suite_provenance(suite),
        meanings={case.metric.name: case.metric.meaning for case in present},
        better={case.metric.name: case.metric.better for case in present},
        scenarios=tuple(each for each in described if each.id in touched),
        left_out=tuple(each for each in described if each.id not in touched),
        exhibits=(*curves, *(exhibit for case in present for exhibit in outcomes[case.id].exhibits)),
        cells=tuple(cells),
    )


def why_not_a_baseline(suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, Outcome]) -> str | None:
    """A baseline may leave out scenarios, but never part of one."""
    touched = {case.scenario for case in cases if case.id in outcomes}
    if suite.options.limit is not None:
        return "It was scaled down with --eval-limit."
    if not touched or any(case.scenario in touched and case.id not in outcomes for case in cases):
        return "Only some cases of a scenario were selected."
    if not all(outcome.has_result for outcome in outcomes.values()):
        return "Some cases gave no result."
    return None


def _described(
    scenario: SuiteScenario, suite: Suite, cases: Sequence[Case], outcomes: Mapping[str, Outcome]
) -> ScenarioInfo:
    planned, taxonomy = [case for case in cases if case.scenario == scenario.id], scenario.spec.taxonomy
    own = [outcomes[case.id] for case in planned if case.id in outcomes]
    # What the file says of its data is not known to hold for data that was put in its place.
    replaced = any(re.match(r"data[.=]", override) for override in suite.options.overrides)
    return ScenarioInfo(
        id=scenario.id,
        title=scenario.spec.title,
        revision=scenario.spec.revision,
        taxonomy=taxonomy.labels,
        data=next((outcome.data for outcome in own if outcome.data), None),
        systems=_merged(outcome.system for outcome in own if outcome.system),
        origin=None if replaced else taxonomy.origin.get(suite.options.profile),
        planned=(
            *dict.fromkeys(case.dimension for case in planned if case.system.entry.role == "candidate"),
        ),
        not_applicable=taxonomy.not_applicable,
    )


def _merged(views: Iterable[SystemInfo]) -> tuple[SystemInfo, ...]:
    """One record for each system. A case knows only the further run that it used."""
    systems: dict[str, SystemInfo] = {}
    for view in views:
        known = systems.get(view.name, view)
        further, notes = known.further_runs | view.further_runs, dict.fromkeys((*known.notes, *view.notes))
        systems[view.name] = view.model_copy(update={"further_runs": further, "notes": tuple(notes)})
    return tuple(systems.values())
