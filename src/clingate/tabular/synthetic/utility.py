"""The utility of synthetic rows: a model is trained on them, and compared with one trained on the real rows.

Both are tested on the holdout. The `utility` part of a run's table is that of a risk run, with the real rows'
model in `real`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from clingate.core.about import TaskInfo
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.io.table import Table
from clingate.measure import sample, wrappers
from clingate.measure.metric import Metric, bounds_of_difference
from clingate.measure.task import Evidence, Finding, Measure
from clingate.measure.wrappers import UTILITY_LOSS
from clingate.tabular import risk_measures
from clingate.tabular.about import for_kind
from clingate.tabular.outcomes import OutcomeKind, output_columns, outputs_in
from clingate.tabular.risk_run import risk_columns, risk_rows, sample_of
from clingate.tabular.synthetic.data import RealRows
from clingate.tabular.synthetic.utility_model import MODELS, give_aways, predictions

LOST_OUTCOME = "The synthetic rows do not have both outcomes, so no model can be trained on them."
_UNREADABLE = "The synthetic rows' outcomes are unlike the real ones, so no model can be trained on them."
_NONE_BY_HORIZON = "The training rows have no event by the horizon, or nobody who reaches it without one."
# A perfect synthesizer's upper limit nearly always stays under this many margins of the loss: one for the
# interval, and the rest for the luck of the holdout and of the two training sets.
_MARGINS_IF_PERFECT = 2.5

Kind = OutcomeKind[Any]


def about(task: TaskInfo, kind: Kind) -> TaskInfo:
    """Describe the task for a kind of outcome."""
    if kind.settings.name == task.outcome:
        return task
    return for_kind(task, kind).but(utility=(kind.primary.name, *task.utility[1:]))


def notes(real: RealRows, follow_up: Sequence[str] = ()) -> Iterator[str]:
    """Say what the model is, and warn of inputs that flatter it. `follow_up` names Cox models' times."""
    if real.outcomes is None:
        return
    kind, inputs = real.outcomes.target.kind, real.train[[feature.name for feature in real.features]]
    yield (
        f"Accuracy, calibration and fairness are those of a {MODELS[kind.settings.name]} that is trained on "
        "the synthetic rows and tested on the holdout."
    )
    yield from give_aways(kind, inputs, real.outcomes.train, follow_up)


def added_to(run: Run, real: RealRows, synthetic: Sequence[tuple[Table, pd.DataFrame]]) -> Run:
    """Train on the real rows and on each seed's table, as given and as read, and add the predictions."""
    if real.outcomes is None:
        return run
    target, trained_on, tested = real.outcomes
    kind, test = target.kind, real.holdout.iloc[tested.index]
    outcomes = [target.read_synthetic(table) for table, _ in synthetic]
    risks = [
        None if rows is None or rows.empty else predictions(kind, real.features, frame, rows, test)
        for (_, frame), rows in zip(synthetic, outcomes, strict=True)
    ]
    of_real = predictions(kind, real.features, real.train, trained_on, test)
    lost = ""
    if of_real is None:
        lost = _NONE_BY_HORIZON
    elif any(predicted is None for predicted in risks):
        lost = _UNREADABLE if any(rows is None for rows in outcomes) else LOST_OUTCOME
    rows = tested.assign(id=tested.index.astype(str), patient=real.holdout_patients)
    rows = rows if real.sites is None else rows.assign(site=real.sites)
    columns = risk_columns(risks) | ({} if of_real is None else output_columns("real", of_real))
    part = risk_rows(kind, rows, real.groups.iloc[tested.index], columns).assign(part="utility")
    return replace(
        run,
        table=pd.concat([run.table, part], ignore_index=True),
        facts={**run.facts, **kind.facts(trained_on), "lost_outcome": lost},
        notes=(*run.notes, *filter(None, [lost])),
    )


def measures(
    kind: Kind, groups: Sequence[str], own_metrics: Sequence[Metric] = (), *, sites: bool = False
) -> Iterator[Measure]:
    """Measure the model that was trained on the synthetic rows as any other, and against the real rows'."""
    read, primary = _reader(kind), kind.primary
    yield from risk_measures.overall(kind, read, own_metrics)
    bounds = bounds_of_difference(primary.bounds)
    yield Measure(metric=UTILITY_LOSS, of=primary.name, compute=partial(_main_loss, kind), bounds=bounds)
    yield from risk_measures.breakdowns(kind, read, own_metrics, groups=groups)
    for measure in risk_measures.breakdowns(kind, read, own_metrics, sites=True) if sites else ():
        # Thresholds of version 1 were written when this task measured no site.
        yield replace(measure, since=2)
    for metric, gating in kind.metrics(own_metrics).items():
        lost, bounds = partial(_loss, kind, metric), bounds_of_difference(metric.bounds)
        yield Measure(
            metric=UTILITY_LOSS,
            of=metric.name,
            dimension=metric.dimension,
            compute=lost,
            gating=gating,
            bounds=bounds,
        )
    as_it_is = risk_measures.reader(kind)
    for metric in (primary, *(metric for metric in kind.calibration[:1] if metric.better == "lower")):
        by_level = [wrappers.by_group(metric, as_it_is, column) for column in dict.fromkeys(groups)]
        for measure in [*by_level, *([wrappers.by_site(metric, as_it_is)] if sites else ())]:
            yield _loss_by_level(kind, measure)


@lru_cache(maxsize=4)
def _part(kind: Kind, run: Run, of_real: bool) -> Run:
    """Make a risk run of the synthetic rows' models, or of the real rows' in the place of each."""
    rows = run.table[run.table["part"] == "utility"].reset_index(drop=True).astype({"label": kind.label_type})
    if of_real:
        return replace(run, table=rows.assign(**risk_columns([outputs_in(rows, "real")])), seeds=())
    return replace(run, table=rows)


@lru_cache
def _reader(kind: Kind) -> wrappers.Read[Any]:
    return partial(_read, kind, False)


def _read(kind: Kind, of_real: bool, evidence: Evidence) -> Any:
    """Read one side's predictions as a Sample, or say why there are none."""
    if lost := evidence.run.facts["lost_outcome"]:
        return undefined(lost if isinstance(lost, str) else LOST_OUTCOME)
    return sample_of(kind, _part(kind, evidence.run, of_real), evidence.restricted)


def _pair(kind: Kind, evidence: Evidence) -> tuple[Any, Any] | Estimate:
    """Read the real rows' model and the synthetic rows', on the same resamples."""
    if isinstance(on_synthetic := _read(kind, False, evidence), Estimate):
        return on_synthetic
    return _paired(on_synthetic, _read(kind, True, evidence)), on_synthetic


@lru_cache(maxsize=2)
def _paired(on_synthetic: Any, on_real: Any) -> Any:
    return on_synthetic.paired_with(on_real)


def _loss(kind: Kind, metric: Metric, evidence: Evidence) -> Estimate:
    """Estimate how much worse a metric is than for the same model trained on the real rows."""
    if isinstance(pair := _pair(kind, evidence), Estimate):
        return pair
    if metric.better == "higher" and metric.shortfall(pair[0]):
        return sample.shown_difference(metric, *pair)
    lost = sample.loss(metric, *pair)
    # Like a small level, a holdout with too few cases is left out by a screen of calibration.
    return lost.updated(share=1) if lost.value is None and metric.dimension == "calibration" else lost


def _main_loss(kind: Kind, evidence: Evidence) -> Estimate:
    """Estimate the loss in the main score, and how high its limit could be for a perfect synthesizer."""
    lost, pair = _loss(kind, kind.primary, evidence), _pair(kind, evidence)
    if isinstance(pair, Estimate) or lost.value is None:
        return lost
    if lost.high is None:
        return lost.updated(clean_high=1)
    score, margin = sample.estimate(kind.primary, pair[0]), lost.high - lost.value
    # A poor table widens the interval. A perfect one's is no wider than that of the real model's own score.
    if score.low is not None and score.high is not None:
        margin = min(margin, (score.high - score.low) / 2)
    lost = lost.updated(clean_high=_MARGINS_IF_PERFECT * margin)
    if score.value is None or score.withheld:
        return lost
    name = kind.primary.short_label or kind.primary.label
    return lost.noting(
        f"Trained on the real rows, the model's {name} is {score.value:.{2 if score.step else 3}f}."
    )


def _loss_by_level(kind: Kind, by_level: Measure) -> Measure:
    """Turn a metric's measure in each group or site into that of its loss there."""
    metric = by_level.metric

    def compute(evidence: Evidence) -> Finding:
        if isinstance(lost := _read(kind, False, evidence), Estimate):
            return lost
        real, synthetic = (
            Evidence(_part(kind, evidence.run, side), evidence.restricted) for side in (True, False)
        )
        assert by_level.change is not None
        losses = by_level.change(*((real, synthetic) if metric.better == "higher" else (synthetic, real)))
        return losses or unavailable("No level has enough patients with each outcome.")

    return Measure(
        metric=UTILITY_LOSS,
        of=metric.name,
        by=by_level.by,
        dimension=by_level.dimension,
        compute=compute,
        gating="on request",
        since=2,
        has_change=False,
        bounds=bounds_of_difference(metric.bounds),
    )
