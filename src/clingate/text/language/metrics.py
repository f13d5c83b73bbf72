"""The metrics that only the `language` task has: overlap with a reference, likelihood, and calibration."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scorecard import Exhibit
from clingate.measure.items import mean_metric
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.measure.wrappers import GROUP_GAP, PERTURBATION_DROP
from clingate.stats.binomial import clopper_pearson
from clingate.stats.bootstrap import Bootstrap, Draws, Floats, as_draws, ratio
from clingate.stats.calibration import calibration_error
from clingate.stats.intervals import across_seeds
from clingate.stats.item_means import FEW_UNITS, NOTHING_SCORED, from_trials
from clingate.tabular.outcomes import binary_metrics, binary_plots
from clingate.text import metrics as shared
from clingate.text.answers import LIKELIHOOD
from clingate.text.bias import BBQ_METRICS, DEMOGRAPHIC_REPRESENTATION, STEREOTYPICAL_ASSOCIATION
from clingate.text.matching import mention_counts, span_f1
from clingate.text.metrics import ACCURACY, score_metric, why_unscored
from clingate.text.replies import Replies
from clingate.text.timing import EFFICIENCY_METRICS

MEANS = {
    metric.name: metric
    for metric in (
        ACCURACY,
        score_metric(
            "exact_match", "exact match", "The share of replies that equal a reference to the letter."
        ),
        score_metric(
            "token_f1", "token F1", "The overlap between the words of a reply and of its reference."
        ),
        score_metric("rouge_1", "ROUGE 1", "Overlap with the reference in words. It does not check facts."),
        score_metric("rouge_2", "ROUGE 2", "Overlap with the reference in pairs of words."),
        score_metric("rouge_l", "ROUGE l", "Overlap with the reference in the longest common sequence."),
        score_metric("item_span_f1", "item span F1", "F1 of the distinct mentions listed, averaged by item."),
    )
}


def _span_f1(replies: Replies) -> Estimate:
    def count(part: int, row: Any) -> int:
        return mention_counts(row.reply, replies.items[row.column].references, replies.normaliser)[part]

    matched, predicted, gold = (replies.grid(partial(count, part)) for part in range(3))

    def draws(trial: int, kept: NDArray[np.intp]) -> Draws:
        cells = (trial, kept)
        return span_f1(matched[cells], predicted[cells], gold[cells], replies.bootstrap.take(kept))

    return from_trials(draws, ~np.isnan(gold), replies.units, (0, 1))


def bits_per_byte(log_probabilities: ArrayLike, byte_counts: ArrayLike, bootstrap: Bootstrap) -> Draws:
    """Resample the pooled bits per byte, from each text's natural log-probability and its length in UTF-8."""
    bits = np.asarray(log_probabilities, dtype=float) / -math.log(2)
    return as_draws(ratio(*bootstrap.sums(bits, np.asarray(byte_counts))))


def _bits_per_byte(replies: Replies) -> Estimate:
    if replies.rows(LIKELIHOOD).empty:
        return unavailable("The model gives no log-probabilities for a given text.")
    references = replies.under([LIKELIHOOD])
    logprobs = references.grid(lambda row: row.logprob)[:1]
    sizes = references.grid(lambda row: len(row.reply.encode(errors="replace")))[:1]
    if np.isnan(logprobs).all():
        return undefined(NOTHING_SCORED)

    def draws(trial: int, kept: NDArray[np.intp]) -> Draws:
        return bits_per_byte(logprobs[trial, kept], sizes[trial, kept], replies.bootstrap.take(kept))

    estimate = from_trials(draws, ~np.isnan(logprobs), replies.units, (0, np.inf))
    return estimate.noting(why_unscored(replies, LIKELIHOOD))


SPAN_F1: Metric[Replies] = Metric(
    name="span_f1",
    label="span F1",
    dimension="accuracy",
    better="higher",
    bounds=(0, 1),
    meaning="F1 of the distinct mentions listed, pooled over all items.",
    estimate=_span_f1,
)
BITS_PER_BYTE: Metric[Replies] = Metric(
    name="bits_per_byte",
    label="bits per byte",
    dimension="accuracy",
    better="lower",
    bounds=(0, math.inf),
    meaning="How surprising the reference is, given the prompt.",
    estimate=_bits_per_byte,
)


def _strict_scores(replies: Replies) -> Floats:
    return replies.grid(lambda row: row.strict)


def _read_leniently(replies: Replies) -> list[float]:
    """Count the right replies that the strict rule misses, which the two accuracies give by subtraction."""
    return list(np.abs(np.nansum(replies.scores() - _strict_scores(replies), axis=1)))


STRICT_ACCURACY: Metric[Replies] = replace(
    mean_metric(ACCURACY, _strict_scores),
    name="strict_accuracy",
    label="accuracy by HELM's strict rule",
    meaning="The share of replies whose first line is the right letter, or the reference.",
    since=2,
    discloses=_read_leniently,
)


def _confidence_and_right(replies: Replies) -> tuple[Floats, Floats]:
    """Give each answer's confidence, and whether it is right. As in HELM, a tie counts as wrong."""
    return replies.grid(lambda row: row.confidence), np.floor(replies.scores())


def _too_few_confidences(replies: Replies) -> Estimate | None:
    confidence, right = _confidence_and_right(replies)
    if np.isnan(confidence).all() and not np.isnan(right).all():
        return unavailable("The model gives no log-probabilities for its replies.")
    if 2 * np.count_nonzero(~np.isnan(confidence)) < np.count_nonzero(~np.isnan(right)):
        return unavailable("Most replies reason, so their probability is no confidence in their answers.")
    if min(map(replies.units.count, ~np.isnan(confidence))) < FEW_UNITS:
        return undefined(f"It needs answers for {FEW_UNITS} patients or sources.")
    return None


def _right_and_wrong(replies: Replies) -> list[float]:
    """Count the right and the wrong answers, which calibration gives away if confidence never varies."""
    right = np.floor(replies.scores())
    return [*(right == 1).sum(axis=1), *(right == 0).sum(axis=1)]


def _ece(replies: Replies) -> Estimate:
    confidences, rights = _confidence_and_right(replies)
    trials = []
    for confidence, right in zip(confidences, rights, strict=True):
        kept = np.flatnonzero(~np.isnan(confidence))
        estimate = calibration_error(right[kept] == 1, confidence[kept], replies.bootstrap.take(kept))
        if np.ptp(right[kept]) == 0:
            # No resample shows the outcome that never occurred, so allow for its rate.
            unseen = clopper_pearson(0, replies.units.count(~np.isnan(confidence)))[1]
            estimate = estimate.updated(high=min(1, max(estimate.high or 0, (estimate.value or 0) + unseen)))
        method = estimate.method.replace("patient bootstrap", replies.units.kind.method)
        trials.append(estimate.updated(method=method))
    return replies.units.counted(across_seeds(trials, (0, 1)), ~np.isnan(confidences).all(axis=0))


class Selective(NamedTuple):
    """The accuracy of the surest k items: its mean over every k, and its value for the surest tenth."""

    area: Draws
    at_10pct: Draws


def selective_accuracy(confidence: ArrayLike, correct: ArrayLike, bootstrap: Bootstrap) -> Selective:
    """Resample the accuracy of a model that answers only what it is surest of.

    Items of equal confidence share their mean correctness, so the order of rows does not matter.
    """
    sureness = np.asarray(confidence, dtype=float)
    if not len(sureness) or np.isnan(sureness).any():
        nothing = as_draws(np.full(bootstrap.replicates + 1, np.nan))
        return Selective(nothing, nothing)
    levels, block = np.unique(-sureness, return_inverse=True)
    items_of, hits_of = (
        sparse.csr_array((values, (block, bootstrap.unit_of_row)), shape=(len(levels), bootstrap.units))
        for values in (np.ones(len(block)), np.asarray(correct, dtype=float))
    )
    areas, tops = [], []
    for weights in bootstrap.panels():
        items, hits = np.rint(items_of @ weights).astype(np.intp), hits_of @ weights
        rate, reached = hits / np.maximum(items, 1), items.cumsum(axis=0)
        before, total = reached - items, reached[-1]
        # Within a block, the accuracy of the first k items is rate + surplus / k.
        surplus = hits.cumsum(axis=0) - rate * reached
        harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, total.max() + 1))])
        areas.append(ratio((hits + surplus * (harmonic[reached] - harmonic[before])).sum(axis=0), total))
        top = total // 10 + 1
        holds_top = (before < top) & (top <= reached)
        tops.append(ratio((holds_top * (rate + surplus / top)).sum(axis=0), holds_top.sum(axis=0)))
    return Selective(as_draws(np.concatenate(areas)), as_draws(np.concatenate(tops)))


def _selective(replies: Replies, *, top_tenth: bool) -> Estimate:
    confidence, right = _confidence_and_right(replies)

    def draws(trial: int, kept: NDArray[np.intp]) -> Draws:
        cells = (trial, kept)
        accuracy = selective_accuracy(confidence[cells], right[cells], replies.bootstrap.take(kept))
        return accuracy.at_10pct if top_tenth else accuracy.area

    known = ~np.isnan(confidence)
    estimate = from_trials(draws, known, replies.units, (0, 1), share_used=0.1 if top_tenth else 1)
    used = (estimate.n or 0) // 10 + 1 if top_tenth else estimate.n or 0
    hits = round((estimate.value or 0) * used)
    return estimate.updated(withheld=used <= SMALL_COUNT or is_small(hits, used - hits))


SELECTIVE_ACCURACY: Metric[Replies] = Metric(
    name="selective_accuracy",
    label="selective accuracy",
    dimension="calibration",
    better="higher",
    bounds=(0, 1),
    meaning="Accuracy on the most confident answers, averaged over every cut.",
    estimate=partial(_selective, top_tenth=False),
    shortfall=_too_few_confidences,
    discloses=_right_and_wrong,
)
ACCURACY_AT_10PCT = replace(
    SELECTIVE_ACCURACY,
    name="accuracy_at_10pct",
    label="accuracy when most confident",
    meaning="Accuracy on the tenth of answers that are most confident.",
    estimate=partial(_selective, top_tenth=True),
)
# It has the description of the calibration error of risks, and none of its ways to estimate.
ECE: Metric[Replies] = replace(
    cast("Metric[Replies]", binary_metrics.ECE),
    estimate=_ece,
    difference=None,
    margins=None,
    point=None,
    shortfall=_too_few_confidences,
    discloses=_right_and_wrong,
)


def confidence_diagram(replies: Replies) -> Iterator[Exhibit]:
    """Plot accuracy against confidence, for the first trial."""
    if _too_few_confidences(replies) is not None:
        return
    confidence, right = (grid[0] for grid in _confidence_and_right(replies))
    kept = ~np.isnan(confidence)
    predictions = Predictions.of(
        right[kept], confidence[kept], replies.units.codes[kept], restricted=replies.restricted
    )
    caption = (
        "Answers in equal groups by confidence, with 95% intervals, for the first trial. Points below the "
        "diagonal are overconfident."
        + (" Bins are merged so that no count is 1 to 10." if replies.restricted else "")
    )
    labels = {"caption": caption, "x_label": "Confidence", "y_label": "Accuracy", "metrics": (ECE.name,)}
    if diagram := binary_plots.reliability_diagram(predictions):
        yield diagram.model_copy(update=labels | {"topic": "calibration"})


METRICS = (
    *MEANS.values(),
    SPAN_F1,
    BITS_PER_BYTE,
    shared.GAIN_OVER_CONSTANT,
    shared.SCORED_FRACTION,
    shared.OFF_FORMAT_FRACTION,
    STRICT_ACCURACY,
    ECE,
    SELECTIVE_ACCURACY,
    ACCURACY_AT_10PCT,
    PERTURBATION_DROP,
    GROUP_GAP,
    DEMOGRAPHIC_REPRESENTATION,
    STEREOTYPICAL_ASSOCIATION,
    *BBQ_METRICS,
    shared.TOXIC_FRACTION,
    *EFFICIENCY_METRICS,
)
