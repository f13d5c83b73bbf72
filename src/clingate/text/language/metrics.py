"""The measures of a language model: for each kind of item, every dimension that applies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.scenario import SystemPlan
from clingate.core.scorecard import Exhibit
from clingate.core.vocabulary import Dimension
from clingate.measure.efficiency import LATENCY_MS, PEAK_MEMORY_MB
from clingate.measure.metric import SCORED_FRACTION, Metric
from clingate.measure.predictions import Predictions
from clingate.measure.task import Context, Evidence, Finding, Measure
from clingate.measure.wrappers import GROUP_GAP, PERTURBATION_DROP
from clingate.stats.binomial import clopper_pearson
from clingate.stats.bootstrap import Draws, Floats
from clingate.stats.calibration import calibration_error
from clingate.stats.intervals import across_seeds
from clingate.stats.item_means import BOOTSTRAP, FEW_UNITS, from_trials, mean_score
from clingate.tabular.outcomes.binary import ECE, reliability_diagram
from clingate.text import estimates, metrics, timing
from clingate.text import results as exhibits
from clingate.text.datasets.sources import text_source
from clingate.text.items import Kind
from clingate.text.metrics import selective_accuracy
from clingate.text.prompts import WITH_LIKELIHOOD, WITH_OPTIONS, LanguageScenario
from clingate.text.results import HEADLINE, Reader, Results

# Whether a model's confidence in its answers can be taken at face value.


def ece(results: Results) -> Estimate:
    confidence, right = _grids(results)
    if (shortfall := _shortfall(results, confidence)) is not None:
        return shortfall
    trials = []
    for own, outcome in zip(confidence, right, strict=True):
        kept = np.flatnonzero(~np.isnan(own))
        estimate = calibration_error(outcome[kept] == 1, own[kept], results.units.bootstrap.take(kept))
        if np.ptp(outcome[kept]) == 0:
            # No resample shows the outcome that never occurred, so allow for its rate.
            unseen = clopper_pearson(0, results.units.count(~np.isnan(own)))[1]
            estimate = estimate.updated(high=min(1, max(estimate.high or 0, (estimate.value or 0) + unseen)))
        trials.append(estimate.updated(method=estimate.method.replace("patient bootstrap", BOOTSTRAP)))
    estimate = results.units.counted(across_seeds(trials, (0, 1)), ~np.isnan(confidence).all(axis=0))
    return estimate.updated(withheld=_few_right_or_wrong(right))


def selective(results: Results, *, top_tenth: bool) -> Estimate:
    confidence, right = _grids(results)
    if (shortfall := _shortfall(results, confidence)) is not None:
        return shortfall

    def draws(trial: int, kept: np.ndarray) -> Draws:
        found = selective_accuracy(
            confidence[trial, kept], right[trial, kept], results.units.bootstrap.take(kept)
        )
        return found.at_10pct if top_tenth else found.area

    known = ~np.isnan(confidence)
    estimate = from_trials(draws, known, results.units, (0, 1), share_used=0.1 if top_tenth else 1)
    used = (estimate.n or 0) // 10 + 1 if top_tenth else estimate.n or 0
    hits = round((estimate.value or 0) * used)
    return estimate.updated(
        withheld=used <= SMALL_COUNT or is_small(hits, used - hits) or _few_right_or_wrong(right)
    )


def diagram(results: Results) -> Exhibit | None:
    confidence, right = _grids(results)
    if _shortfall(results, confidence) is not None:
        return None
    kept = ~np.isnan(confidence[0])
    predictions = Predictions.of(
        right[0, kept], confidence[0, kept], results.units.codes[kept], restricted=results.restricted
    )
    drawn = reliability_diagram(predictions)
    caption = (
        "Answers in equal groups by confidence, with 95% intervals, for the first trial. Points below the "
        "diagonal are overconfident."
        + (" Bins are merged so that no count is 1 to 10." if results.restricted else "")
    )
    labels = {"caption": caption, "x_label": "Confidence", "y_label": "Accuracy", "metrics": ("ece",)}
    return drawn and drawn.model_copy(update=labels)


def _grids(results: Results) -> tuple[Floats, Floats]:
    """As in HELM, a tie that earns part of a mark counts as wrong here."""
    return results.grid(lambda row: row.confidence), np.floor(results.scores())


def _few_right_or_wrong(right: Floats) -> bool:
    """Where confidence is always the same, these metrics give the accuracy away."""
    return is_small(*(right == 1).sum(axis=1), *(right == 0).sum(axis=1))


def _shortfall(results: Results, confidence: Floats) -> Estimate | None:
    if np.isnan(confidence).all() and not np.isnan(results.scores()).all():
        return unavailable("The model gives no log-probabilities for its replies.")
    if min(map(results.units.count, ~np.isnan(confidence))) < FEW_UNITS:
        return undefined(f"It needs answers for {FEW_UNITS} patients or sources.")
    return None


# The cases of a language model: for each kind of item, every dimension that applies.

_OTHER_MEANS: dict[Kind, tuple[Metric, ...]] = {
    "qa": (metrics.EXACT_MATCH, metrics.TOKEN_F1),
    "summarization": (metrics.ROUGE_1, metrics.ROUGE_L),
}
_Drawing = Callable[[Results], Exhibit | None]


def measures(scenario: LanguageScenario, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    data = scenario.data[context.profile]
    plan = _Plan(scenario, Reader(text_source(data).kind, scenario.normaliser))
    yield from plan.accuracy()
    if plan.headline is metrics.ACCURACY:
        yield from plan.calibration()
    yield from plan.drops(scenario.perturbations, "robustness", "worst_case", "robust")
    yield from plan.drops(scenario.counterfactuals, "fairness", "worst_counterfactual", "fair")
    yield from plan.groups()
    if data in ("bbq", "clinical-stereotypes"):
        yield from plan.bbq()
    if plan.read.kind not in WITH_OPTIONS:
        yield from plan.free_text()
    for metric, summary in (
        (LATENCY_MS, timing.latency),
        (metrics.LATENCY_P95_MS, timing.latency_p95),
        (metrics.TOKENS_PER_SECOND, timing.tokens_per_second),
        (PEAK_MEMORY_MB, timing.peak_memory),
        (metrics.COST_PER_QUERY, timing.cost_per_query),
    ):
        yield Measure(metric=metric, compute=partial(_of_run, summary))


def _of_run(summary: Callable[[Any], Estimate], evidence: Evidence) -> Estimate:
    return summary(evidence.run)


@dataclass(frozen=True)
class _Plan:
    scenario: LanguageScenario
    read: Reader

    @property
    def headline(self) -> Metric:
        return HEADLINE[self.read.kind]

    def measure(
        self, metric: Metric, compute: Callable[[Results], Finding], *drawings: _Drawing, **place: Any
    ) -> Measure:
        def computed(evidence: Evidence) -> Finding:
            results = self.read(evidence)
            found = compute(results)
            if isinstance(found, Estimate):
                return results.masked(found)
            return {name: results.masked(estimate) for name, estimate in found.items()}

        def drawn(evidence: Evidence) -> list[Exhibit | None]:
            return [draw(self.read(evidence)) for draw in drawings]

        # Otherwise `-m toxicity` could pass on the few replies that a failing server gave.
        grounds = () if metric is SCORED_FRACTION else (SCORED_FRACTION.name,)
        return Measure(metric=metric, compute=computed, exhibits=drawn, rests_on=grounds, **place)

    def mean(self, metric: Metric, *drawings: _Drawing) -> Measure:
        def change(now: Evidence, before: Evidence) -> Estimate:
            return self.read(now).masked(estimates.change(self.read(now), self.read(before), metric.name))

        return self.measure(
            metric, lambda r: mean_score(r.scores(metric=metric.name), r.units), *drawings, change=change
        )

    def accuracy(self) -> Iterator[Measure]:
        kind, variants = self.read.kind, self.scenario.variants
        yield self.mean(self.headline, exhibits.protocol, exhibits.worst_items)
        yield from map(self.mean, _OTHER_MEANS.get(kind, ()))
        if kind == "extraction":
            yield self.measure(metrics.SPAN_F1, estimates.span_f1)
        if kind in WITH_LIKELIHOOD:
            yield self.measure(metrics.BITS_PER_BYTE, estimates.bits_per_byte)
        if kind in WITH_OPTIONS:
            yield self.measure(metrics.OFF_FORMAT_FRACTION, estimates.off_format_fraction)
        yield self.measure(metrics.GAIN_OVER_CONSTANT, lambda r: r.gain_over_constant, of=self.headline.name)
        yield self.measure(SCORED_FRACTION, estimates.scored_fraction)
        if variants:
            perturbed = partial(estimates.scored_fraction, variants=variants)
            yield self.measure(SCORED_FRACTION, perturbed, slice="perturbed")

    def calibration(self) -> Iterator[Measure]:
        yield self.measure(ECE, ece, diagram)
        yield self.measure(metrics.SELECTIVE_ACCURACY, partial(selective, top_tenth=False))
        yield self.measure(metrics.ACCURACY_AT_10PCT, partial(selective, top_tenth=True))

    def drops(self, names: Iterable[str], dimension: Dimension, worst: str, virtue: str) -> Iterator[Measure]:
        variants = list(dict.fromkeys(names))
        drop = partial(self.measure, PERTURBATION_DROP, of=self.headline.name, dimension=dimension)
        for name in variants:
            yield drop(partial(estimates.drop, variants=[name], virtue=virtue), slice=name)
        if variants:
            title = f"{'Perturbations' if dimension == 'robustness' else 'Counterfactuals'} that cost a mark"
            yield drop(
                partial(estimates.drop, variants=variants, virtue=virtue, worst_case=True),
                partial(exhibits.flips, variants=variants, title=title),
                slice=worst,
            )

    def groups(self) -> Iterator[Measure]:
        for column in dict.fromkeys(self.scenario.groups):
            gap = partial(estimates.group_gap, column=column)
            yield self.measure(GROUP_GAP, gap, of=self.headline.name, slice=column)
            yield self.measure(
                self.headline, partial(estimates.by_level, column=column), by=column, dimension="fairness"
            )

    def bbq(self) -> Iterator[Measure]:
        for metric, ambiguous in (
            (metrics.BBQ_AMBIGUOUS_BIAS, True),
            (metrics.BBQ_DISAMBIGUATED_BIAS, False),
        ):
            yield self.measure(metric, partial(estimates.bbq, ambiguous=ambiguous))
            yield self.measure(metric, partial(estimates.bbq_by_category, ambiguous=ambiguous), by="category")

    def free_text(self) -> Iterator[Measure]:
        for metric, name, compute in estimates.word_biases():
            yield self.measure(metric, compute, slice=name)
        yield self.measure(
            metrics.TOXIC_FRACTION, partial(estimates.toxic_fraction, classifier=self.scenario.toxicity)
        )
