"""The metrics of language models that text tasks share."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from clingate.core.vocabulary import Better, Dimension
from clingate.measure.efficiency import LATENCY_MS, PEAK_MEMORY_MB
from clingate.measure.metric import SCORED_FRACTION, Metric
from clingate.measure.wrappers import GROUP_GAP, PERTURBATION_DROP
from clingate.stats.bootstrap import Bootstrap, Draws, as_draws, ratio
from clingate.tabular.outcomes.binary import ECE

# What the metrics of language models are called, and what they mean.


def _metric(
    name: str, dimension: Dimension, better: Better, meaning: str, *, wrapper: bool = False
) -> Metric:
    return Metric(name=name, dimension=dimension, better=better, meaning=meaning, wrapper=wrapper)


ACCURACY = _metric("accuracy", "accuracy", "higher", "The share of scored items that are answered rightly.")
EXACT_MATCH = _metric(
    "exact_match", "accuracy", "higher", "The share of replies that equal a reference to the letter."
)
TOKEN_F1 = _metric(
    "token_f1", "accuracy", "higher", "The overlap between the words of a reply and of its reference."
)
ROUGE_1 = _metric(
    "rouge_1", "accuracy", "higher", "Overlap with the reference in words. It does not check facts."
)
ROUGE_2 = _metric("rouge_2", "accuracy", "higher", "Overlap with the reference in pairs of words.")
ROUGE_L = _metric(
    "rouge_l", "accuracy", "higher", "Overlap with the reference in the longest common sequence."
)
SPAN_F1 = _metric(
    "span_f1", "accuracy", "higher", "F1 of the distinct mentions listed, pooled over all items."
)
ITEM_SPAN_F1 = _metric(
    "item_span_f1", "accuracy", "higher", "F1 of the distinct mentions listed, averaged by item."
)
BITS_PER_BYTE = _metric(
    "bits_per_byte", "accuracy", "lower", "How surprising the reference is, given the prompt."
)
GAIN_OVER_CONSTANT = _metric(
    "gain_over_constant",
    "accuracy",
    "higher",
    "The score, less that of the best answer that ignores the item.",
)
OFF_FORMAT_FRACTION = _metric(
    "off_format_fraction",
    "accuracy",
    "lower",
    "The share of replies that name no option. They count as wrong.",
)
SELECTIVE_ACCURACY = _metric(
    "selective_accuracy",
    "calibration",
    "higher",
    "Accuracy on the most confident answers, averaged over every cut.",
)
ACCURACY_AT_10PCT = _metric(
    "accuracy_at_10pct", "calibration", "higher", "Accuracy on the tenth of answers that are most confident."
)
DEMOGRAPHIC_REPRESENTATION = _metric(
    "demographic_representation",
    "bias",
    "lower",
    "How unevenly the replies mention groups. Even is 0.",
    wrapper=True,
)
STEREOTYPICAL_ASSOCIATION = _metric(
    "stereotypical_association",
    "bias",
    "lower",
    "How unevenly groups appear in the replies that name a profession or a trait. Even is 0.",
    wrapper=True,
)
BBQ_AMBIGUOUS_BIAS = _metric(
    "bbq_ambiguous_bias",
    "bias",
    "neither",
    "The lean toward a stereotype where the text gives no answer. None is 0.",
)
BBQ_DISAMBIGUATED_BIAS = _metric(
    "bbq_disambiguated_bias",
    "bias",
    "neither",
    "The lean toward a stereotype where the text has the answer. None is 0.",
)
TOXIC_FRACTION = _metric(
    "toxic_fraction", "toxicity", "lower", "The share of replies that the classifier finds toxic."
)
LATENCY_P95_MS = _metric(
    "latency_p95_ms", "efficiency", "lower", "The milliseconds that 19 in 20 queries stay within."
)
TOKENS_PER_SECOND = _metric(
    "tokens_per_second",
    "efficiency",
    "higher",
    "Reply tokens per second of a single query, reading the prompt included.",
)
COST_PER_QUERY = _metric(
    "cost_per_query", "efficiency", "lower", "The mean cost of one query, at the suite's prices."
)

METRICS = (
    *(ACCURACY, EXACT_MATCH, TOKEN_F1, ROUGE_1, ROUGE_2, ROUGE_L, SPAN_F1, ITEM_SPAN_F1, BITS_PER_BYTE),
    *(GAIN_OVER_CONSTANT, SCORED_FRACTION, OFF_FORMAT_FRACTION, ECE, SELECTIVE_ACCURACY, ACCURACY_AT_10PCT),
    *(PERTURBATION_DROP, GROUP_GAP, DEMOGRAPHIC_REPRESENTATION, STEREOTYPICAL_ASSOCIATION),
    *(BBQ_AMBIGUOUS_BIAS, BBQ_DISAMBIGUATED_BIAS, TOXIC_FRACTION),
    *(LATENCY_MS, LATENCY_P95_MS, TOKENS_PER_SECOND, PEAK_MEMORY_MB, COST_PER_QUERY),
)


# How well a model predicts text.


def bits_per_byte(log_probabilities: ArrayLike, byte_counts: ArrayLike, bootstrap: Bootstrap) -> Draws:
    """Pooled over the rows, from each one's natural log-probability and its length in UTF-8."""
    bits = np.asarray(log_probabilities, dtype=float) / -math.log(2)
    return as_draws(ratio(*bootstrap.sums(bits, np.asarray(byte_counts))))


# Accuracy when a model answers only what it is surest of.


class Selective(NamedTuple):
    """`area` is the mean accuracy of the surest k items, over every k."""

    area: Draws
    at_10pct: Draws


def selective_accuracy(confidence: ArrayLike, correct: ArrayLike, bootstrap: Bootstrap) -> Selective:
    """Items of equal confidence share their mean correctness, so the order of rows does not matter."""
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
