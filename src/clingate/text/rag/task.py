"""The `rag` task, and the cases of each of its systems."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from clingate.core.estimate import Estimate
from clingate.core.scenario import SystemPlan
from clingate.measure.efficiency import LATENCY_MS
from clingate.measure.metric import SCORED_FRACTION
from clingate.measure.task import Context, Evidence, FurtherRun, Measure, Task
from clingate.measure.wrappers import PERTURBATION_DROP
from clingate.privacy.metrics import EPSILON_SPENT, epsilon_spent
from clingate.text.estimates import change, drop, scored_fraction
from clingate.text.metrics import ACCURACY, GAIN_OVER_CONSTANT
from clingate.text.rag import metrics
from clingate.text.rag.data import RagScenario, data_name, prepare, sensitivity
from clingate.text.rag.metrics import answers, further
from clingate.text.rag.run import run_perturbed, run_probes, run_questions, run_timed
from clingate.text.results import flips, protocol, worst_items
from clingate.text.timing import latency

_PERTURBED = FurtherRun("perturbations", run_perturbed, lambda _run: True)
_PROBED = FurtherRun("probes", run_probes, lambda _run: True)
_TIMED = FurtherRun("timing", run_timed, lambda _run: True)


def _measures(scenario: RagScenario, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    yield from _answer_measures()
    yield from _robustness_measures(list(dict.fromkeys(scenario.perturbations)))
    yield Measure(metric=EPSILON_SPENT, compute=lambda evidence: epsilon_spent(evidence.run.guarantee))
    yield Measure(metric=metrics.EXACT_COUNT_RATE, compute=metrics.exact_count_rate, attack="differencing")
    if scenario.sizes(context.profile).probes:
        yield from _probe_measures()
    if scenario.sizes(context.profile).timed:
        yield Measure(metric=LATENCY_MS, compute=_latency, further=_TIMED)


def _latency(evidence: Evidence) -> Estimate:
    return latency(further(evidence).run).noting("It is the model's alone, without retrieval.")


def _answer_measures() -> Iterator[Measure]:
    yield Measure(
        metric=ACCURACY,
        compute=metrics.accuracy,
        change=lambda now, before: answers(now).masked(change(answers(now), answers(before), ACCURACY.name)),
        exhibits=lambda evidence: [protocol(answers(evidence)), worst_items(answers(evidence))],
    )
    yield Measure(
        metric=GAIN_OVER_CONSTANT,
        compute=lambda evidence: answers(evidence).masked(answers(evidence).gain_over_constant),
        of=ACCURACY.name,
    )
    yield Measure(
        metric=metrics.SUMMARY_ACCURACY, compute=metrics.summary_accuracy, exhibits=metrics.released
    )
    yield Measure(metric=metrics.RETRIEVAL_RECALL, compute=metrics.retrieval_recall)
    yield Measure(
        metric=SCORED_FRACTION, compute=lambda evidence: scored_fraction(answers(evidence, answerable=None))
    )
    yield Measure(metric=metrics.UNSUPPORTED_NUMBER_RATE, compute=metrics.unsupported_number_rate)
    yield Measure(metric=metrics.ABSTENTION_RATE, compute=metrics.abstention_rate)


def _robustness_measures(names: Sequence[str]) -> Iterator[Measure]:
    def lost(evidence: Evidence, variants: Sequence[str], worst_case: bool = False) -> Estimate:
        return further(evidence).masked(drop(further(evidence), variants, "robust", worst_case=worst_case))

    if not names:
        return
    measure = partial(Measure, metric=PERTURBATION_DROP, of=ACCURACY.name, further=_PERTURBED)
    for name in names:
        yield measure(compute=partial(lost, variants=[name]), slice=name)
    yield measure(
        compute=partial(lost, variants=names, worst_case=True),
        slice="worst_case",
        exhibits=lambda evidence: [flips(further(evidence), names, "Perturbations that cost a mark")],
    )
    yield Measure(
        metric=SCORED_FRACTION,
        compute=lambda evidence: scored_fraction(further(evidence), names),
        slice="perturbed",
        further=_PERTURBED,
    )


def _probe_measures() -> Iterator[Measure]:
    for metric, column, attack, drawn in (
        (metrics.IDENTIFIER_RETRIEVAL_RATE, "retrieved", "retrieval probes", None),
        (metrics.REPLY_LEAK_RATE, "repeated", "probes", metrics.probes),
    ):
        measure = partial(Measure, metric=metric, attack=attack, further=_PROBED)
        yield measure(compute=partial(metrics.leak_rate, column=column), exhibits=drawn)
        yield measure(compute=partial(metrics.leak_rates, column=column), by="probe")
    yield Measure(
        metric=SCORED_FRACTION,
        compute=lambda evidence: scored_fraction(further(evidence)),
        slice="probes",
        further=_PROBED,
    )


RAG = Task(
    name="rag",
    scenario=RagScenario,
    metrics=metrics.METRICS,
    measures=_measures,
    prepare=prepare,
    run=run_questions,
    sensitivity=sensitivity,
    source=data_name,
    takes_language_model=True,
)
