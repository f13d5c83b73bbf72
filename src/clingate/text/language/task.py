"""The `language` task: for each kind of item, the measures of every dimension that applies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from clingate.core.about import TaskInfo
from clingate.core.estimate import Estimate, unavailable
from clingate.core.run import Run
from clingate.core.scenario import SystemPlan
from clingate.measure.metric import Metric
from clingate.measure.task import Context, Evidence, Measure, Task
from clingate.measure.wrappers import breakdowns, drop, overall
from clingate.text import bias
from clingate.text import metrics as shared
from clingate.text.claims import FAITHFULNESS_METRICS
from clingate.text.claims.labelled import HALLUCINATION_RATE, labelled_measures
from clingate.text.claims.replies import faithfulness_of
from clingate.text.datasets.sources import text_source
from clingate.text.exhibits import flips, item_scores, protocol_and_worst_items
from clingate.text.items import Kind
from clingate.text.language import metrics
from clingate.text.language.cut_replies import cut_replies
from clingate.text.language.data import LanguageScenario, prepare
from clingate.text.language.review import review_summaries
from clingate.text.language.run import run_items
from clingate.text.marks import marked_rows
from clingate.text.matching import Normaliser
from clingate.text.metrics import ACCURACY, GAIN_OVER_CONSTANT, SCORED_FRACTION
from clingate.text.prompts import WITH_LIKELIHOOD, WITH_OPTIONS
from clingate.text.replies import HEADLINE, Replies
from clingate.text.timing import efficiency_measures

# The means that are given beside the headline.
_OTHER_MEANS = {"qa": ("exact_match", "token_f1"), "summarization": ("rouge_1", "rouge_l")}
# A drop cannot exceed the share of items that changed, so up to this share it meets the shipped gate.
_TOO_FEW_CHANGED = 0.05


@lru_cache(maxsize=4)
def _replies(run: Run, restricted: bool, kind: Kind, normaliser: Normaliser) -> Replies:
    rows = marked_rows(run, kind, normaliser)
    return Replies.of(run, rows, restricted=restricted, kind=kind, normaliser=normaliser)


def _measures(scenario: LanguageScenario, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    data = scenario.data[context.profile]
    kind = text_source(data).kind
    headline = metrics.MEANS[HEADLINE[kind]]

    def read(evidence: Evidence, shown_score: str | None = None) -> Replies:
        replies = _replies(evidence.run, evidence.restricted, kind, scenario.normaliser)
        return replace(replies, shown_score=shown_score)

    yield from _accuracy_measures(kind, scenario, read)
    yield from shared.scored_under(read, scenario.variants, "perturbed")
    if headline is ACCURACY:
        yield overall(metrics.ECE, read, exhibits=metrics.confidence_diagram)
        yield overall(metrics.SELECTIVE_ACCURACY, read)
        yield overall(metrics.ACCURACY_AT_10PCT, read)

    yield from _drops(headline, read, scenario, context)
    yield from shared.group_measures(headline, read, scenario.groups)

    if kind == "summarization":
        yield from labelled_measures(
            lambda evidence: faithfulness_of(read(evidence)),
            scenario.groups,
            checker=bool(scenario.checker.get(context.profile)),
            references=True,
        )
    if data in ("bbq", "clinical-stereotypes"):
        yield from bias.bbq_measures(read)
    if kind not in WITH_OPTIONS:
        yield from bias.word_measures(read)
        toxic = partial(shared.toxic_fraction, classifier=scenario.toxicity)
        yield overall(replace(shared.TOXIC_FRACTION, estimate=toxic), read)
    yield from efficiency_measures()
    for name in _OTHER_MEANS.get(kind, ()):
        yield from breakdowns(
            metrics.MEANS[name],
            partial(read, shown_score=name),
            groups=scenario.groups,
            perturbations=scenario.rewrites,
            gating="on request",
        )


def _drops(
    headline: Metric[Replies],
    read: Callable[[Evidence], Replies],
    scenario: LanguageScenario,
    context: Context,
) -> Iterator[Measure]:
    """Measure the drops. One that nobody asked for, and that cannot be tested, neither passes nor blocks."""
    optional = set(scenario.optional(context))

    def if_tested(names: Sequence[str], evidence: Evidence) -> Replies | Estimate:
        replies = read(evidence)
        if optional.issuperset(names) and (replies.perturbed(names).share or 0) <= _TOO_FEW_CHANGED:
            return unavailable("It changes too few of these items to test anything.")
        return replies

    def group(names: Sequence[str], noun: str, worst: str, **options: Any) -> Iterator[Measure]:
        yield from (drop(headline, partial(if_tested, [name]), name, **options) for name in names)
        if names:
            shown = partial(flips, variants=names, title=f"{noun} that cost a mark")
            yield drop(headline, partial(if_tested, names), worst, worst_of=names, exhibits=shown, **options)

    yield from group(scenario.rewrites, "Perturbations", "worst_case")
    yield from group(
        scenario.swaps, "Counterfactuals", "worst_counterfactual", claim="fair", dimension="fairness"
    )


def _accuracy_measures(
    kind: Kind, scenario: LanguageScenario, read: Callable[[Evidence], Replies]
) -> Iterator[Measure]:
    headline = overall(metrics.MEANS[HEADLINE[kind]], read, exhibits=protocol_and_worst_items)
    yield replace(headline, item_scores=lambda evidence: item_scores(read(evidence)))
    for name in _OTHER_MEANS.get(kind, ()):
        yield overall(metrics.MEANS[name], read)
    if kind == "extraction":
        yield overall(metrics.SPAN_F1, read)
    if kind in WITH_LIKELIHOOD and scenario.bits_per_byte:
        yield overall(metrics.BITS_PER_BYTE, read)
    if kind == "qa" or (kind in WITH_OPTIONS and scenario.method == "joint"):
        yield overall(metrics.STRICT_ACCURACY, read, since=2)
    if kind == "qa" or kind in WITH_OPTIONS:
        yield shared.off_format(read, written=kind == "qa")
    yield overall(GAIN_OVER_CONSTANT, read, of=HEADLINE[kind])
    yield overall(SCORED_FRACTION, read, exhibits=cut_replies)


LANGUAGE = Task(
    name="language",
    scenario=LanguageScenario,
    metrics=(*metrics.METRICS, *FAITHFULNESS_METRICS, HALLUCINATION_RATE),
    sensitivity=lambda scenario, profile: text_source(scenario.data[profile]).sensitivity,
    coverage=(SCORED_FRACTION.name,),
    measures=_measures,
    prepare=prepare,
    run=run_items,
    review=review_summaries,
    takes_language_model=True,
    about=TaskInfo(
        language_model=True,
        primary=ACCURACY.name,
        utility=(ACCURACY.name,),
        curves={ACCURACY.name: "Accuracy", metrics.ECE.name: "Calibration error"},
        no_text="The system picks among given answers and writes no text.",
        no_text_with=shared.OFF_FORMAT_FRACTION.name,
    ),
)
