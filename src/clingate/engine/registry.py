"""The tasks and metrics that a suite can name: clingate's own, and those of its extensions."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from clingate.core.errors import InputError, suggest
from clingate.core.scenario import NAME
from clingate.core.vocabulary import CHANGE_SUFFIX, DIMENSIONS
from clingate.measure.metric import Metric
from clingate.measure.predictions import RiskMetric
from clingate.measure.task import Task

# Each task's package. Its `task` module has the task under the same name, in capitals.
_FEATURES = {
    "risk_prediction": "tabular.prediction",
    "cross_site": "tabular.cross_site",
    "synthetic_data": "tabular.synthetic",
    "federated_learning": "tabular.federated",
    "reidentification": "tabular.reidentification",
    "language": "text.language",
    "outputs": "text.outputs",
    "deidentification": "text.deid",
    "extraction": "text.memorisation",
    "rag": "text.rag",
    "encounters": "text.encounters",
    "rubric": "text.rubric",
}
# Other ways to state a task's scenario, each with its module. Gates know them by the task's own name.
_FORMS = {"predictions": "tabular.prediction.file_task"}


@dataclass(frozen=True)
class Registry:
    """Finds tasks and metrics by name. A feature is imported only when its task is asked for.

    The extensions' names come first, so that a release which adds the same name breaks nothing.
    `extension_metrics` has those of `own_tasks`, and the `own_metrics` that join built-in tasks.
    """

    own_tasks: Mapping[str, Task[Any, Any]]
    own_metrics: tuple[Metric, ...]
    extension_metrics: Mapping[str, Metric]

    @property
    def task_names(self) -> list[str]:
        """The name of every task, which imports none."""
        return list(_FEATURES | dict.fromkeys(self.own_tasks))

    @property
    def scenario_tasks(self) -> list[str]:
        """What a scenario's `task` may say."""
        return list(dict.fromkeys([*self.task_names, *_FORMS]))

    def task(self, name: str) -> Task[Any, Any]:
        """Return the task of one of `scenario_tasks`."""
        return self.own_tasks.get(name) or _built_in(name)

    @cached_property
    def tasks(self) -> Mapping[str, Task[Any, Any]]:
        """Every task by name, which imports every feature."""
        return {name: self.task(name) for name in self.task_names}

    @cached_property
    def metrics(self) -> Mapping[str, Metric]:
        """Every metric by name, which imports every feature."""
        return self.metrics_of(map(_built_in, _FEATURES))

    def metrics_of(self, tasks: Iterable[Task[Any, Any]]) -> Mapping[str, Metric]:
        """Return the metrics of these tasks and of the extensions, by name."""
        built_in = (metric for task in tasks for metric in task.metrics)
        return _by_name("metric", built_in) | dict(self.extension_metrics)

    def displaced(self, task: Task[Any, Any]) -> str | None:
        """Name a metric of the task whose name an extension has taken. A gate on it would mean two things."""
        taken = self.extension_metrics
        displaced = (m.name for m in task.metrics if m.since == 1 and taken.get(m.name, m) != m)
        return next(displaced, None)

    def gives_way(self, metric: Metric) -> bool:
        """Tell whether a metric that a later release added has the name of one of the user's own."""
        return metric.since > 1 and self.extension_metrics.get(metric.name, metric) != metric


def gateable(metrics: Mapping[str, Metric]) -> list[str]:
    """List the names that a gate may have: those of the metrics, and of their changes."""
    return [*metrics, *(name + CHANGE_SUFFIX for name, metric in metrics.items() if has_change(metric))]


def has_change(metric: Metric) -> bool:
    """Tell whether a metric is compared with a baseline. Timings of another day or machine are not."""
    return metric.dimension != "efficiency"


def load_registry(extensions: Iterable[str] = ()) -> Registry:
    """Import the `extensions`. Each task and risk metric at the top level of one joins the suite."""
    exported = [thing for module in extensions for thing in _exports(module)]
    own_tasks = [thing for thing in exported if isinstance(thing, Task)]
    own_metrics = tuple(dict.fromkeys(thing for thing in exported if isinstance(thing, RiskMetric)))
    metrics = _by_name("metric", [*(metric for task in own_tasks for metric in task.metrics), *own_metrics])
    for metric in metrics.values():
        if metric.dimension not in DIMENSIONS:
            hint = suggest(metric.dimension, DIMENSIONS)
            raise InputError(f"The metric '{metric.name}' has an unknown dimension. {hint}")
    return Registry(_by_name("task", own_tasks), own_metrics, metrics)


def _built_in(name: str) -> Task[Any, Any]:
    module = _FORMS.get(name) or f"{_FEATURES[name]}.task"
    task: Task[Any, Any] = getattr(importlib.import_module(f"clingate.{module}"), name.upper())
    return task


def _exports(module: str) -> list[object]:
    try:
        return list(vars(importlib.import_module(module)).values())
    except ImportError as error:
        raise InputError(f"clingate_extensions: '{module}' cannot be imported: {error}.") from None


def _by_name(kind: str, things: Iterable[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for thing in things:
        if not NAME.fullmatch(thing.name) or thing.name.endswith(CHANGE_SUFFIX):
            raise InputError(f"'{thing.name}' cannot be the name of a {kind}.")
        if named.setdefault(thing.name, thing) != thing:
            raise InputError(f"There are two {kind}s called '{thing.name}'.")
    return named
