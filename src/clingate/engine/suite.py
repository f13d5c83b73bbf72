"""A suite as its files describe it: scenarios and thresholds, read and checked, with no data loaded."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

from clingate.core.errors import InputError, option, suggest
from clingate.core.scenario import NAME, Scenario
from clingate.core.thresholds import Thresholds, thresholds_in
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.core.yaml_file import YamlFile, read_yaml
from clingate.engine.options import THRESHOLDS_FILE, Options
from clingate.engine.overrides import apply_override, override_judges, override_models
from clingate.engine.registry import Registry, gateable, load_registry
from clingate.measure.metric import Metric
from clingate.measure.task import Task


@dataclass(frozen=True, eq=False)
class SuiteScenario:
    """A validated scenario, with its id, its task and the file that errors point to.

    `overridden` has the keys, such as `systems.dp.epsilon`, that an option has changed.
    """

    id: str
    spec: Scenario
    task: Task[Any, Any]
    document: YamlFile
    overridden: tuple[str, ...] = ()

    def is_as_written(self, system: str) -> bool:
        """Tell whether a system and its data are those of the file."""
        paths = (key.split(".") for key in self.overridden)
        return not any(path[0] == "data" or path[:2] in (["systems"], ["systems", system]) for path in paths)


@dataclass(frozen=True, eq=False)
class Rules:
    """The thresholds and their file. `shipped` ones stand in for a user's own, so some may match nothing."""

    thresholds: Thresholds
    document: YamlFile
    shipped: bool = False

    def without_waivers(self) -> "Rules":
        """Return the rules of a strict evaluation."""
        return replace(self, thresholds=self.thresholds.model_copy(update={"waivers": ()}))


@dataclass(frozen=True, eq=False)
class Suite:
    """All that an evaluation is asked to do. Relative paths start from `root`.

    `planned` keeps each scenario's cases in each profile, since an evaluation asks for them several times.
    """

    root: Path
    options: Options
    registry: Registry
    scenarios: tuple[SuiteScenario, ...]
    rules: Rules
    planned: dict[tuple[SuiteScenario, str], list[Any]] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_check(self) -> bool:
        """Whether this is a check of a user's files, and not a folder of scenarios."""
        return str(self.options.profile) == CHECK_PROFILE

    @property
    def in_profile(self) -> list[SuiteScenario]:
        """The scenarios that have data in the chosen profile."""
        return [scenario for scenario in self.scenarios if self.options.profile in scenario.spec.data]

    @property
    def selected(self) -> list[SuiteScenario]:
        """Those of the profile's scenarios that the options select."""
        return [scenario for scenario in self.in_profile if _is_selected(scenario, self.options)]


def load_suite(root: Path, folder: Path, options: Options, extensions: Iterable[str] = ()) -> Suite:
    """Read the scenarios in `folder`, and the thresholds in `root` unless the options name others."""
    registry = load_registry(extensions)
    thresholds = options.thresholds or root / THRESHOLDS_FILE
    gates = read_yaml(thresholds, _shown(thresholds, root))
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
    return suite_of(root, documents, gates, registry, options)


def suite_of(
    root: Path, documents: Mapping[str, YamlFile], gates: YamlFile, registry: Registry, options: Options
) -> Suite:
    """Validate the scenarios, given by id, and the thresholds, and apply the options that edit them."""
    scenarios = {name: _scenario(name, document, registry) for name, document in documents.items()}
    rules = _rules(gates, registry, [scenario.task for scenario in scenarios.values()])
    rules = rules.without_waivers() if options.strict else rules
    for pattern in options.scenarios:
        if not any(fnmatchcase(scenario_id, pattern) for scenario_id in scenarios):
            given = option("--eval-scenario", pattern)
            raise InputError(f"{given}: No scenario matches. {suggest(pattern, scenarios)}")
    selected = Suite(root, options, registry, tuple(scenarios.values()), rules).selected
    unwritten = {scenario.document.name: list(scenario.task.scenario.model_fields) for scenario in selected}
    overridden: dict[str, list[str]] = {scenario.document.name: [] for scenario in selected}
    if options.models:
        with_models = [scenario.document for scenario in selected if scenario.task.takes_language_model]
        settings = override_models(options.models, with_models)
        for document in with_models:
            unwritten[document.name] += settings
            overridden[document.name].append("systems")
    if options.judges:
        with_judges = [scenario.document for scenario in selected if scenario.task.takes_judge]
        override_judges(options.judges, with_judges)
    editable = [(scenario.document, unwritten[scenario.document.name]) for scenario in selected]
    for override in options.overrides:
        for document in apply_override(override, editable):
            overridden[document.name].append(override.partition("=")[0].strip())
    if options.overrides or options.judges or options.models:
        for scenario in selected:
            edited = _scenario(scenario.id, scenario.document, registry)
            scenarios[scenario.id] = replace(edited, overridden=tuple(overridden[scenario.document.name]))
    return Suite(root, options, registry, tuple(scenarios.values()), rules)


def load_rules(path: Path, registry: Registry, more_metrics: Iterable[Metric] = ()) -> Rules:
    """Read a file of thresholds, which may name any of the registry's metrics and `more_metrics`."""
    document, metrics = read_yaml(path), {metric.name: metric for metric in more_metrics}
    names = gateable({**metrics, **registry.metrics})
    return Rules(thresholds_in(document, names, registry.task_names), document)


def _rules(gates: YamlFile, registry: Registry, tasks: Sequence[Task[Any, Any]]) -> Rules:
    """Validate the thresholds. Other features are imported only if they name a metric that `tasks` lack."""
    # A task that gates know by another's name shares that one's gates.
    namesakes = (registry.task(task.name) for task in tasks if task.name in registry.scenario_tasks)
    for known in (tasks, chain(tasks, namesakes)):
        with suppress(InputError):
            names = gateable(registry.metrics_of(known))
            return Rules(thresholds_in(gates, names, registry.task_names), gates)
    return Rules(thresholds_in(gates, gateable(registry.metrics), registry.task_names), gates)


def _scenario(scenario_id: str, document: YamlFile, registry: Registry) -> SuiteScenario:
    content = document.content if isinstance(document.content, dict) else {}
    name = content.get("task")
    if name is None:
        near = suggest("task", content)
        if near.startswith("Did you mean"):
            raise document.error("Unknown key. Did you mean 'task'?", near.split("'")[1])
        raise document.error(f"The key 'task' is missing. {suggest('', registry.scenario_tasks)}")
    if not isinstance(name, str) or name not in registry.scenario_tasks:
        raise document.error(f"Unknown task '{name}'. {suggest(str(name), registry.scenario_tasks)}", "task")
    task = registry.task(name)
    if metric := registry.displaced(task):
        raise document.error(f"There are two metrics called '{metric}': this task's, and your own.", "task")
    return SuiteScenario(scenario_id, document.validated(task.scenario), task, document)


def _is_selected(scenario: SuiteScenario, options: Options) -> bool:
    is_named = not options.scenarios or any(fnmatchcase(scenario.id, glob) for glob in options.scenarios)
    return is_named and (options.priority is None or scenario.spec.priority <= options.priority)


def _shown(path: Path, root: Path) -> str:
    """Name a file from the suite's root and not the machine's, since reports are shared."""
    return Path(os.path.relpath(path, root)).as_posix() if path.is_relative_to(root) else path.name
