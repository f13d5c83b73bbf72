"""A suite as its files describe it: scenarios and thresholds, read and checked, with no data loaded."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from clingate.core.errors import InputError, option, suggest
from clingate.core.scenario import NAME, Scenario
from clingate.core.thresholds import Thresholds, thresholds_in
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.core.yaml_file import YamlFile, read_yaml
from clingate.engine.options import Options
from clingate.engine.overrides import apply_override, override_judges, override_models
from clingate.engine.registry import Registry, load_registry
from clingate.measure.task import Task

THRESHOLDS_FILE = "thresholds.yaml"


@dataclass(frozen=True, eq=False)
class SuiteScenario:
    id: str
    spec: Scenario
    task: Task[Any, Any]
    document: YamlFile


@dataclass(frozen=True, eq=False)
class Rules:
    """`shipped` rules stand in for a user's own, so it is no mistake if some of them match nothing."""

    thresholds: Thresholds
    document: YamlFile
    shipped: bool = False


@dataclass(frozen=True, eq=False)
class Suite:
    root: Path
    options: Options
    registry: Registry
    scenarios: tuple[SuiteScenario, ...]
    rules: Rules

    @property
    def is_check(self) -> bool:
        return str(self.options.profile) == CHECK_PROFILE

    @property
    def in_profile(self) -> list[SuiteScenario]:
        return [scenario for scenario in self.scenarios if self.options.profile in scenario.spec.data]

    @property
    def selected(self) -> list[SuiteScenario]:
        return [scenario for scenario in self.in_profile if _is_selected(scenario, self.options)]


def load_suite(root: Path, folder: Path, options: Options, extensions: Iterable[str] = ()) -> Suite:
    """`folder` holds the scenarios; `root` holds the thresholds, and relative paths start from it."""
    registry = load_registry(extensions)
    thresholds = options.thresholds or root / THRESHOLDS_FILE
    rules = load_rules(thresholds, registry, _shown(thresholds, root))
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".yaml", ".yml")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.resolve() != thresholds.resolve()
    )
    documents: dict[str, YamlFile] = {}
    for path in files:
        scenario_id = path.relative_to(folder).with_suffix("").as_posix()
        document = read_yaml(path, _shown(path, root))
        if scenario_id in documents or not all(map(NAME.fullmatch, scenario_id.split("/"))):
            raise document.error(
                "A scenario needs a path of its own, in letters, digits, dashes and underscores."
            )
        documents[scenario_id] = document
    if not documents:
        raise InputError(f"{_shown(folder, root)}: The folder has no scenario files.")
    return suite_of(root, documents, rules, registry, options)


def suite_of(
    root: Path, documents: Mapping[str, YamlFile], rules: Rules, registry: Registry, options: Options
) -> Suite:
    """Validate the scenarios, which are given by id, and apply the options that edit them."""
    scenarios = {name: _scenario(name, document, registry) for name, document in documents.items()}
    for pattern in options.scenarios:
        if not any(fnmatchcase(scenario_id, pattern) for scenario_id in scenarios):
            given = option("--eval-scenario", pattern)
            raise InputError(f"{given}: No scenario matches. {suggest(pattern, scenarios)}")
    selected = Suite(root, options, registry, tuple(scenarios.values()), rules).selected
    unwritten = {each.document.name: list(each.task.scenario.model_fields) for each in selected}
    if options.models:
        takers = [each.document for each in selected if each.task.takes_language_model]
        settings = override_models(options.models, takers)
        for document in takers:
            unwritten[document.name] += settings
    if options.judges:
        override_judges(options.judges, [each.document for each in selected if each.task.takes_judge])
    for override in options.overrides:
        apply_override(override, [(each.document, unwritten[each.document.name]) for each in selected])
    if options.overrides or options.judges or options.models:
        scenarios |= {each.id: _scenario(each.id, each.document, registry) for each in selected}
    return Suite(root, options, registry, tuple(scenarios.values()), rules)


def load_rules(path: Path, registry: Registry, name: str | None = None) -> Rules:
    return rules_in(read_yaml(path, name), registry)


def rules_in(document: YamlFile, registry: Registry) -> Rules:
    return Rules(thresholds_in(document, registry.gateable), document)


def _scenario(scenario_id: str, document: YamlFile, registry: Registry) -> SuiteScenario:
    content = document.content if isinstance(document.content, dict) else {}
    name = content.get("task")
    if name is None:
        near = suggest("task", content)
        if near.startswith("Did you mean"):
            raise document.error("Unknown key. Did you mean 'task'?", near.split("'")[1])
        raise document.error(f"The key 'task' is missing. {suggest('', registry.tasks)}")
    if not isinstance(name, str) or name not in registry.tasks:
        raise document.error(f"Unknown task '{name}'. {suggest(str(name), registry.tasks)}", "task")
    task = registry.tasks[name]
    if metric := registry.displaced(task):
        raise document.error(f"There are two metrics called '{metric}': this task's, and your own.", "task")
    return SuiteScenario(scenario_id, document.validated(task.scenario), task, document)


def _is_selected(scenario: SuiteScenario, options: Options) -> bool:
    return (not options.scenarios or any(fnmatchcase(scenario.id, glob) for glob in options.scenarios)) and (
        options.priority is None or scenario.spec.priority <= options.priority
    )


def _shown(path: Path, root: Path) -> str:
    """Reports are shared, so they name files from the suite's root and not the machine's."""
    return Path(os.path.relpath(path, root)).as_posix() if path.is_relative_to(root) else path.name
