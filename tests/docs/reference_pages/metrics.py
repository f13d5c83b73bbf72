"""The page of metrics."""

from clingate.engine.registry import load_registry
from clingate.measure.wrappers import GROUP_GAP
from clingate.tabular import risk_measures
from clingate.tabular.outcomes.kinds import KINDS
from clingate.tabular.outcomes.settings import OutcomeSettings
from reference_pages.markdown import code, described, table

_OUTCOMES = {
    "binary": "A yes-or-no outcome",
    "survival": "A time to an event",
    "regression": "A measurement",
    "multiclass": "Classes",
}
_REMARKS = {
    "language": "Here `ece` compares the model's confidence in its answers with how often they are right."
}


def page():
    tasks = load_registry().tasks
    yield "# Metrics"
    yield (
        "These are the names that a gate can have. A metric's dimension is its column in the score matrix. "
        "Where neither direction is better, the meaning gives the ideal value. A gap or a drop is in "
        "another metric, which a gate can name with `of`. Against a baseline, a metric outside `efficiency` "
        "also has `METRIC_change`, which is its value now minus its value in the baseline."
    )
    yield (
        "[Intervals](../topics/intervals.md) gives the methods, and "
        "[the shipped gates](thresholds.md#the-shipped-gates) give the limits. The metrics of "
        "[models of an outcome](#models-of-an-outcome) come first, and then those of each task: "
        f"{', '.join(f'[`{name}`](#{name})' for name in tasks)}."
    )
    yield "## Models of an outcome"
    yield "A tabular model gets the metrics of its kind of outcome, and those for any kind."
    shared = {}
    for name, kind in KINDS.items():
        settings = OutcomeSettings(name, **{"survival": {"time": "t", "horizons": (1,)}}.get(name, {}))
        metrics = kind(settings).metrics(())
        shared |= {metric.name: metric for metric in metrics}
        yield f"### {_OUTCOMES[name]}"
        yield _table(metrics)
    others = [*risk_measures.METRICS, GROUP_GAP, risk_measures.COMPARISON_GAP]
    yield "### Any kind of outcome"
    yield "Each is measured where the scenario has what it needs, such as groups or sites."
    yield _table(metric for metric in others if metric.name not in shared)
    for name, task in tasks.items():
        yield f"## {name}"
        if set(risk_measures.METRICS) <= set(task.metrics):
            yield "This task has the metrics of [models of an outcome](#models-of-an-outcome), and these."
            yield _table(metric for metric in task.metrics if metric not in others)
        else:
            yield _table(task.metrics)
        yield _REMARKS.get(name)


def _table(metrics):
    rows = {m.name: (code(m.name), m.dimension, m.better, described(m.name, m.meaning)) for m in metrics}
    return table(("Metric", "Dimension", "Better", "Meaning"), rows.values())
