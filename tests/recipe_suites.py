"""Evaluating a suite in the test's own process, with recipes in place of pytest's fixtures."""

import copy
from pathlib import Path

from clingate.core.errors import ClingateError, suggest
from clingate.core.scenario import System
from clingate.core.yaml_file import YamlFile, parse_yaml, read_yaml
from clingate.engine.assembly import suite_scorecard
from clingate.engine.options import THRESHOLDS_FILE, Options, shipped_suite
from clingate.engine.plan import plan
from clingate.engine.planner import Fixture, ScenarioMistakeError
from clingate.engine.registry import load_registry
from clingate.engine.runner import Runner
from clingate.engine.scores import judged, unjudged
from clingate.engine.suite import suite_of


def stated_suite(scenarios, thresholds=None, *, root=Path(), options=None, extensions=()):
    """Make a suite of scenarios by id, each a YAML file, its text or its content. So may `thresholds` be."""
    gates = _document(thresholds or shipped_suite() / THRESHOLDS_FILE, THRESHOLDS_FILE)
    documents = {name: _document(scenario, f"{name}.yaml") for name, scenario in scenarios.items()}
    return suite_of(root, documents, gates, load_registry(extensions), options or Options())


def evaluate_suite(suite, systems, store, *, only=None, baseline=None, progress=lambda _step: None):
    """Evaluate a suite's selected scenarios. As under pytest, a case that fails becomes an error cell.

    `systems` has the recipe of each fixture by name, or one for them all. `only` selects metrics by name.
    """

    def fixtures(scenario, system):
        name = system.entry.fixture
        if isinstance(systems, System):
            return Fixture(systems)
        if name not in systems:
            message = f"There is no fixture '{name}'. {suggest(name, systems)}"
            raise ScenarioMistakeError(scenario.document.error(message, "systems", system.key, "fixture"))
        return Fixture(systems[name])

    cases, selected = plan(suite), {scenario.id for scenario in suite.selected}
    runner, results = Runner(suite, cases, store, progress, baseline), {}
    try:
        for case in cases:
            if case.scenario in selected and (only is None or case.metric.name in only):
                try:
                    results[case.id] = judged(runner.score(case, fixtures), suite.rules.thresholds)
                except ClingateError as error:
                    results[case.id] = unjudged(case, "error", str(error))
    finally:
        runner.lease.release()
    return suite_scorecard(suite, cases, results, selection=(), problems=(), baseline=baseline)


def _document(document, name):
    if isinstance(document, Path):
        return read_yaml(document, document.name)
    if isinstance(document, str):
        return parse_yaml(document, name)
    # Overrides edit the content in place.
    return YamlFile(name, copy.deepcopy(dict(document)))
