"""The names needed to write a task, or a language model's back end, of your own. See docs/extending.md."""

from clingate.core.estimate import Estimate, undefined
from clingate.core.metric import Metric
from clingate.core.run import Run
from clingate.core.scenario import Scenario, SystemPlan
from clingate.stats.binomial import share
from clingate.systems.language.interface import Backend, Capabilities, Generate, Reply, Score, Status, Usage
from clingate.tasks.task import Context, Dataset, Evidence, Measure, Task

__all__ = [
    "Backend",
    "Capabilities",
    "Context",
    "Dataset",
    "Estimate",
    "Evidence",
    "Generate",
    "Measure",
    "Metric",
    "Reply",
    "Run",
    "Scenario",
    "Score",
    "Status",
    "SystemPlan",
    "Task",
    "Usage",
    "share",
    "undefined",
]
