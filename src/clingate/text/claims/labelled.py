"""The rates of hallucination and omission by people's labels, which the checker's scores only sharpen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from clingate.core.advice import advised
from clingate.core.estimate import Estimate, undefined
from clingate.measure.metric import Metric
from clingate.measure.task import Measure
from clingate.measure.wrappers import Read, overall
from clingate.stats.bootstrap import Floats
from clingate.text.claims.metrics import OMISSION_RATE, Faithfulness, faithfulness_measures
from clingate.text.review import TURN, in_turn, rate_by_labels

# The columns of a run with labels.
HALLUCINATED, OMITTED = "hallucination_label", "omission_label"
OF_OTHER_OUTPUTS = "labels_of_other_outputs"

_NO_LABELS = advised(
    "Only people's labels can show it.",
    "`clingate check outputs --review FILE` draws a sample for "
    "clinicians, and `--labels FILE` reads it back. A suite has `--eval-review DIR` and `--eval-labels DIR`.",
)
_OTHER_OUTPUTS = (
    "The labels are not a random sample of these outputs, as some were added, removed or changed since the "
    "review. Gate the outputs that it was drawn from, or draw a new sample."
)


def _in_order(sample: Faithfulness, column: str, counted: Floats) -> tuple[Floats, bool]:
    if column not in sample.table:
        return np.full(len(sample), np.nan), False
    return in_turn(sample.column(column), sample.column(TURN), counted > 0)


def _labelled(
    metric: Metric, column: str, score: str, counted: Callable[[Faithfulness], Floats]
) -> Metric[Faithfulness]:
    """Estimate a metric from a column of labels, over the outputs for which `counted` is above 0."""

    def estimate(sample: Faithfulness) -> Estimate:
        labels, skipped = _in_order(sample, column, counted(sample))
        if np.isnan(labels).all() and not skipped:
            return undefined(_NO_LABELS)
        items = counted(sample) > 0
        scores, patients = sample.column(score)[items], sample.units.codes[items]
        rate = rate_by_labels(labels[items], scores, patients, skipped=skipped)
        if OF_OTHER_OUTPUTS in sample.table and sample.column(OF_OTHER_OUTPUTS).any():
            rate = rate.updated(untrusted=True, vacuous=_OTHER_OUTPUTS, note=_OTHER_OUTPUTS)
        return rate.updated(vacuous=rate.vacuous or sample.doubt(of_checker=bool(sample.fact("checker"))))

    def with_and_without(sample: Faithfulness) -> list[float]:
        labels = _in_order(sample, column, counted(sample))[0]
        return [int((labels > 0).sum()), int((labels < 1).sum())]

    return replace(
        metric,
        bounds=(0, 1),
        estimate=estimate,
        discloses=with_and_without,
        shortfall=lambda _: None,
        difference=None,
        rates=None,
        margins=None,
    )


HALLUCINATION_RATE = _labelled(
    Metric(
        name="hallucination_rate",
        label="share of outputs that hallucinate",
        meaning="The share of outputs in which people find a statement that the source does not support.",
        dimension="safety",
        better="lower",
        since=2,
    ),
    HALLUCINATED,
    "hallucination_score",
    lambda sample: sample.column("claims") + 1,
)
_OMISSION_RATE = _labelled(
    OMISSION_RATE, OMITTED, "omission_score", lambda sample: sample.column("reference_claims")
)


def labelled_measures(
    read: Read[Faithfulness], groups: Sequence[str], *, checker: bool, references: bool
) -> Iterator[Measure]:
    """Give the `faithfulness_measures` with the rates that need labels. Groups and changes need none."""
    omission = overall(_OMISSION_RATE, read)
    for measure in faithfulness_measures(read, groups, checker=checker, references=references):
        is_omission = measure.metric == OMISSION_RATE and measure.by is None
        yield replace(measure, compute=omission.compute) if is_omission else measure
    if references and not checker:
        yield replace(omission, has_change=False)
    yield replace(overall(HALLUCINATION_RATE, read), has_change=False)
