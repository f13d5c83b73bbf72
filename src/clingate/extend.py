"""The names needed to write a task, or a language model's back end, of your own. See docs/extending.md."""

from clingate.core.about import TaskInfo, warning
from clingate.core.estimate import Estimate, undefined
from clingate.core.run import Run
from clingate.core.scenario import Scenario, SystemPlan
from clingate.llm.interface import Backend, Capabilities, Generate, Reply, Score, Status, Usage
from clingate.measure.metric import Metric
from clingate.measure.task import Context, Dataset, Evidence, Measure, Task
from clingate.stats.binomial import share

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
    "TaskInfo",
    "Usage",
    "share",
    "undefined",
    "warning",
]
