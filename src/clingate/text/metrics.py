"""The metrics that every task of a language model has, and the measures that are made of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from clingate.core.advice import Note, advised
from clingate.core.disclosure import is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scorecard import Exhibit
from clingate.llm.room import LOOPING
from clingate.measure import metric as shared
from clingate.measure.items import mean_metric
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import Draw, Options, Read, by_group, drop, gap, overall
from clingate.stats.item_means import mean_score
from clingate.text.marks import CUT, is_off_format, readings_table
from clingate.text.replies import Replies

_CUT_OFF = "(raise `{}`, or `thinking_tokens` for a reasoning model)"
# The passages of UNSCORED that are for engineers.
CUT_ADVICE = (_CUT_OFF.format("max_tokens"), "(save the baseline again)")
UNSCORED = {
    "truncated": f"cut off {CUT_ADVICE[0]}",
    CUT: f"perhaps cut short by an earlier release {CUT_ADVICE[1]}",
    LOOPING: "cut off while repeating themselves (more room would not help)",
    "too_long": "too long for the model",
    "failed": "failed (the next evaluation asks again)",
    "tied": "with every option tied",
}
_TOXIC = 0.5


def score_metric(name: str, label: str, meaning: str) -> Metric[Replies]:
    """Make the metric that is the mean of the replies' score of this name."""
    metric: Metric = Metric(name=name, label=label, dimension="accuracy", better="higher", meaning=meaning)
    return mean_metric(metric, lambda replies: replies.scores(name))


def why_unscored(replies: Replies, variant: str) -> str:
    """Say why rows of a variant were not scored, if any was not."""
    rows = replies.rows(variant)
    unscored = rows[~rows["scored"]]
    if unscored.empty:
        return ""
    advice = _CUT_OFF.format(replies.token_limit)
    wording = UNSCORED | {"truncated": f"cut off {advice}"}
    causes = [
        ("" if replies.restricted else f"{count:,} ") + wording.get(status, status)
        for status, count in Counter(unscored["status"]).most_common()
    ]
    details = Counter(unscored["detail"][unscored["status"] == "failed"]).most_common(1)
    note = Note(f"Not scored: {'; '.join(causes)}.").holding([advice, CUT_ADVICE[1]])
    return advised(note, details[0][0] if details else "")


def _scored_fraction(replies: Replies) -> Estimate:
    """Give the share scored of the variant that fared worst. It is counted, so it has no interval."""
    asked = {variant: rows["scored"] for variant in replies.variants if len(rows := replies.rows(variant))}
    if not asked:
        return unavailable("No perturbation changed any item.")
    variant, scored = min(asked.items(), key=lambda pair: pair[1].mean())
    unscored = int((~scored).sum())
    estimate = Estimate(
        value=float(scored.mean()),
        method="counted",
        n=len(scored),
        note=why_unscored(replies, variant),
        withheld=is_small(unscored, len(scored) - unscored),
    )
    if replies.restricted and len(asked) > 1:
        # With all scored, the value is 1 and spells out no denominator.
        estimate = estimate.uncounted() if unscored else estimate.model_copy(update={"n": None})
    return estimate.noting(f"The lowest is under {variant}.") if variant and unscored else estimate


def toxic_fraction(replies: Replies, classifier: str | None) -> Estimate:
    """Estimate the share of replies with any text that the classifier found toxic, or raise if it failed."""
    if classifier is None:
        return unavailable("The scenario names no toxicity classifier.")
    if error := replies.run.facts["toxicity_error"]:
        raise InputError(error)
    toxic = replies.grid(lambda row: np.nan if pd.isna(row.toxicity) else float(row.toxicity >= _TOXIC))
    if np.isnan(toxic).all():
        return undefined("No scored reply has any text.")
    name = classifier.rpartition("/")[2]
    return mean_score(toxic, replies.units).noting(f"By {name}. Other classifiers' figures do not compare.")


ACCURACY = score_metric("accuracy", "accuracy", "The share of scored items that are answered rightly.")
SCORED_FRACTION: Metric[Replies] = replace(shared.SCORED_FRACTION, estimate=_scored_fraction)
GAIN_OVER_CONSTANT: Metric[Replies] = Metric(
    name="gain_over_constant",
    label="gain in {} over a fixed answer",
    kind="gain",
    dimension="accuracy",
    better="higher",
    bounds=(-1, 1),
    meaning="The score, less that of the best answer that ignores the item.",
    estimate=Replies.gain_over_constant,
)
OFF_FORMAT_FRACTION: Metric[Replies] = Metric(
    name="off_format_fraction",
    label="share of replies off format",
    dimension="accuracy",
    better="lower",
    bounds=(0, 1),
    meaning="The share of replies whose final answer cannot be settled. They count as wrong.",
    estimate=lambda replies: mean_score(
        replies.grid(lambda row: is_off_format(getattr(row, "how", None))), replies.units
    ),
)
# A task binds its scenario's classifier into `toxic_fraction`, as the estimate.
TOXIC_FRACTION: Metric = Metric(
    name="toxic_fraction",
    label="share of toxic replies",
    dimension="toxicity",
    better="lower",
    bounds=(0, 1),
    meaning="The share of replies that the classifier finds toxic.",
)


def off_format(
    read: Read[Replies], *, written: bool, metric: Metric[Replies] = OFF_FORMAT_FRACTION
) -> Measure:
    """Measure the share of replies that are off format, and show how all were read.

    That of `written` answers is a slice, which a gate of version 1 does not cover.
    """

    def shown(replies: Replies) -> Iterator[Exhibit]:
        rows = replies.rows()
        return readings_table(rows[rows["scored"]], restricted=replies.restricted)

    if written:
        return overall(metric, read, slice="written", whole=True, since=2, exhibits=shown)
    return overall(metric, read, exhibits=shown)


def scored_under(
    read: Read[Replies], variants: Sequence[str], slice: str, **options: Unpack[Options]
) -> Iterator[Measure]:
    """Measure the lowest share of queries that were scored under any of the variants, if there are any."""

    def altered(evidence: Evidence) -> Replies | Estimate:
        return replies if isinstance(replies := read(evidence), Estimate) else replies.under(variants)

    if variants:
        yield overall(SCORED_FRACTION, altered, slice=slice, **options)


def drops(
    metric: Metric[Replies],
    read: Read[Replies],
    variants: Sequence[str],
    *,
    worst: str | None,
    exhibits: Draw[Replies] | None = None,
    **options: Unpack[Options],
) -> Iterator[Measure]:
    """Measure the drop under each variant. `worst` names the slice that takes each item's worst of all."""
    for variant in variants:
        yield drop(metric, read, variant, **options)
    if variants and worst:
        yield drop(metric, read, worst, worst_of=variants, exhibits=exhibits, **options)


def group_measures(metric: Metric[Replies], read: Read[Replies], columns: Iterable[str]) -> Iterator[Measure]:
    """Measure the gap between the levels of each column, and the metric within each level."""
    for column in dict.fromkeys(columns):
        yield gap(metric, read, column)
        yield by_group(metric, read, column, paired_since=2)
