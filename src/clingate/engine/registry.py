"""The tasks and metrics that a suite can name: clingate's own, and those of its extensions."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from clingate.core.errors import InputError, suggest
from clingate.core.scenario import NAME
from clingate.core.vocabulary import CHANGE_SUFFIX, DIMENSIONS
from clingate.measure.metric import Metric
from clingate.measure.predictions import RiskMetric
from clingate.measure.task import Task

# Each feature's package, and the name of the task in its `task` module.
_FEATURES = {
    "tabular.prediction": "RISK_PREDICTION",
    "tabular.cross_site": "CROSS_SITE",
    "tabular.synthetic": "SYNTHETIC_DATA",
    "tabular.federated": "FEDERATED_LEARNING",
    "text.language": "LANGUAGE",
    "text.deid": "DEIDENTIFICATION",
    "text.memorisation": "EXTRACTION",
    "text.rag": "RAG",
    "text.encounters": "ENCOUNTERS",
    "text.rubric": "RUBRIC",
}
BUILT_IN_TASKS: tuple[Task[Any, Any], ...] = tuple(
    getattr(importlib.import_module(f"clingate.{package}.task"), name) for package, name in _FEATURES.items()
)


@dataclass(frozen=True)
class Registry:
    tasks: Mapping[str, Task[Any, Any]]
    metrics: Mapping[str, Metric]
    own_metrics: tuple[Metric, ...]

    @property
    def gateable(self) -> list[str]:
        changes = [name + CHANGE_SUFFIX for name, metric in self.metrics.items() if has_change(metric)]
        return [*self.metrics, *changes]

    def displaced(self, task: Task[Any, Any]) -> str | None:
        """A metric of the task whose name an extension has taken. A gate on it would mean two things."""
        return next((metric.name for metric in task.metrics if self.metrics[metric.name] != metric), None)


def has_change(metric: Metric) -> bool:
    """Timings from another day or machine are not comparable."""
    return metric.dimension != "efficiency"


def load_registry(extensions: Iterable[str] = ()) -> Registry:
    """`extensions` are modules. Each task and risk metric at the top level of one joins the suite."""
    found = [thing for module in extensions for thing in _exports(module)]
    own_tasks = [thing for thing in found if isinstance(thing, Task)]
    own_metrics = tuple(dict.fromkeys(thing for thing in found if isinstance(thing, RiskMetric)))
    # The suite's own names come first, so that a release which adds the same name breaks nothing.
    tasks = _by_name("task", BUILT_IN_TASKS) | _by_name("task", own_tasks)
    metrics = _by_name("metric", (metric for task in BUILT_IN_TASKS for metric in task.metrics))
    metrics |= _by_name("metric", [*(metric for task in own_tasks for metric in task.metrics), *own_metrics])
    for metric in metrics.values():
        if metric.dimension not in DIMENSIONS:
            hint = suggest(metric.dimension, DIMENSIONS)
            raise InputError(f"The metric '{metric.name}' has an unknown dimension. {hint}")
    return Registry(tasks, metrics, own_metrics)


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
