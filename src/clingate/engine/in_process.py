"""Evaluating without pytest: the systems are given as recipes, and the cases run one after another."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from clingate.core.errors import ClingateError, suggest
from clingate.core.scenario import System, SystemPlan
from clingate.core.scorecard import Scorecard
from clingate.core.yaml_file import YamlFile, parse_yaml, read_yaml
from clingate.engine.assembly import suite_scorecard
from clingate.engine.baseline import Baseline
from clingate.engine.options import Options, shipped_suite
from clingate.engine.plan import Case, plan
from clingate.engine.planner import Fixture, Fixtures, ScenarioMistakeError
from clingate.engine.registry import load_registry
from clingate.engine.runner import Runner
from clingate.engine.scores import CaseResult, judged, unjudged
from clingate.engine.suite import THRESHOLDS_FILE, Suite, SuiteScenario, rules_in, suite_of
from clingate.measure.task import Progress
from clingate.store.runs import Store

# A YAML file, its text, or its content.
Document = Path | str | Mapping[str, Any]


def stated_suite(
    scenarios: Mapping[str, Document],
    thresholds: Document | None = None,
    *,
    root: Path = Path(),
    options: Options | None = None,
    extensions: Iterable[str] = (),
) -> Suite:
    """Make a suite of scenarios given by id. The thresholds are the shipped ones unless others are given."""
    registry = load_registry(extensions)
    gates = _document(thresholds or shipped_suite() / THRESHOLDS_FILE, THRESHOLDS_FILE)
    documents = {name: _document(scenario, f"{name}.yaml") for name, scenario in scenarios.items()}
    return suite_of(root, documents, rules_in(gates, registry), registry, options or Options())


def evaluate_suite(
    suite: Suite,
    systems: System | Mapping[str, System],
    store: Store,
    *,
    only: Collection[str] | None = None,
    baseline: Baseline | None = None,
    progress: Progress = lambda _step: None,
) -> Scorecard:
    """Evaluate a suite's selected scenarios. As under pytest, a case that fails becomes an error cell.

    `systems` has the recipe of each fixture by name, or one for them all. `only` selects metrics by name.
    """

    def fixtures(scenario: SuiteScenario, system: SystemPlan) -> Fixture:
        name = system.entry.fixture
        if isinstance(systems, System):
            return Fixture(systems)
        if name not in systems:
            message = f"There is no fixture '{name}'. {suggest(name, systems)}"
            raise ScenarioMistakeError(scenario.document.error(message, "systems", system.key, "fixture"))
        return Fixture(systems[name])

    cases, selected = plan(suite), {scenario.id for scenario in suite.selected}
    runner, outcomes = Runner(suite, cases, store, progress, baseline), {}
    try:
        for case in cases:
            if case.scenario in selected and (only is None or case.metric.name in only):
                try:
                    outcomes[case.id] = gated(runner, case, fixtures)
                except ClingateError as error:
                    outcomes[case.id] = unjudged(case, "error", str(error))
    finally:
        runner.place.release()
    return suite_scorecard(suite, cases, outcomes, selection=(), problems=(), baseline=baseline)


def gated(runner: Runner, case: Case, fixtures: Fixtures) -> CaseResult:
    """Score a case and apply the suite's gates, as a test does with its `score` and `gate` fixtures."""
    return judged(runner.score(case, fixtures), runner.suite.rules.thresholds)


def _document(document: Document, name: str) -> YamlFile:
    if isinstance(document, Path):
        return read_yaml(document, document.name)
    if isinstance(document, str):
        return parse_yaml(document, name)
    # Overrides edit the content in place.
    return YamlFile(name, copy.deepcopy(dict(document)))
