"""The names needed to write a task or a language model's back end. See docs/project/extending.md."""

from clingate.core.about import TaskInfo, warning
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.core.scenario import Scenario, SystemPlan
from clingate.core.scorecard import Exhibit, Series
from clingate.llm.interface import Backend, Capabilities, Generate, Reply, Score, Status, Usage
from clingate.measure.metric import Metric
from clingate.measure.pairing import by_items
from clingate.measure.task import Context, Dataset, Evidence, Measure, Task
from clingate.stats.binomial import share
from clingate.stats.item_means import mean

__all__ = [
    "Backend",
    "Capabilities",
    "Context",
    "Dataset",
    "Estimate",
    "Evidence",
    "Exhibit",
    "Generate",
    "Measure",
    "Metric",
    "Reply",
    "Run",
    "Scenario",
    "Score",
    "Series",
    "Status",
    "SystemPlan",
    "Task",
    "TaskInfo",
    "Usage",
    "by_items",
    "mean",
    "share",
    "unavailable",
    "undefined",
    "warning",
]
