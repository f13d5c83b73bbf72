"""The names needed to write a task of your own. See docs/extending.md."""

from clingate.core.estimate import Estimate, undefined
from clingate.core.metric import Metric
from clingate.core.run import Run
from clingate.core.scenario import Scenario, SystemPlan
from clingate.stats.binomial import share
from clingate.tasks.task import Context, Dataset, Evidence, Measure, Task

__all__ = [
    "Context",
    "Dataset",
    "Estimate",
    "Evidence",
    "Measure",
    "Metric",
    "Run",
    "Scenario",
    "SystemPlan",
    "Task",
    "share",
    "undefined",
]
