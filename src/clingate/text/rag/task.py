"""The `rag` task, and the measures of each of its systems."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from clingate.core.about import TaskInfo
from clingate.core.estimate import Estimate, undefined
from clingate.core.scenario import SystemPlan
from clingate.core.scorecard import cell_name
from clingate.measure.efficiency import LATENCY_MS
from clingate.measure.task import Context, Evidence, Finding, FurtherRun, Measure, Task, by_slice
from clingate.measure.wrappers import Options, by_group, overall
from clingate.privacy.metrics import EPSILON_SPENT, epsilon_spent
from clingate.text.claims import CRITICAL_ERROR_RATE, UNSUPPORTED_CLAIM_RATE, faithfulness_measures
from clingate.text.claims.replies import faithfulness_of
from clingate.text.exhibits import flips, protocol_and_worst_items
from clingate.text.metrics import GAIN_OVER_CONSTANT, SCORED_FRACTION, drops, off_format, scored_under
from clingate.text.rag import metrics
from clingate.text.rag.data import RagScenario, data_name, prepare, sensitivity
from clingate.text.rag.run import run_perturbed, run_probes, run_questions, run_timed
from clingate.text.rag.system import OWN_PIPELINE
from clingate.text.replies import Replies
from clingate.text.timing import latency

_PERTURBED = FurtherRun("perturbations", run_perturbed, lambda _run: True)
_PROBED = FurtherRun("probes", run_probes, lambda _run: True)
_TIMED = FurtherRun("timing", run_timed, lambda _run: True)
# What is released and retrieved is known whatever became of the replies.
_QUESTIONS, _PROBES = SCORED_FRACTION.name, cell_name(SCORED_FRACTION.name, None, "probes")
_NO_REPLY = (_QUESTIONS, _PROBES)
_IGNORED = (
    "Nothing shows that the model reads the passages that clingate retrieved, so what it retrieves and "
    f"could leak is not measured. {OWN_PIPELINE}"
)


def _replies(evidence: Evidence, answerable: bool | None = None) -> Replies:
    return metrics.replies_of(evidence.run, evidence.restricted, answerable)


def _further(evidence: Evidence) -> Replies:
    assert evidence.further is not None
    return metrics.replies_of(evidence.further, evidence.restricted)


def _retrievals(evidence: Evidence) -> metrics.Checks | Estimate:
    ignored = evidence.run.facts.get("ignores_passages") and evidence.run.facts["recall"] is not None
    return undefined(_IGNORED) if ignored else metrics.retrievals(evidence)


def _of_its_passages(measure: Measure) -> Measure:
    """Keep a search for planted identifiers from passing a model that may have answered from elsewhere."""

    def compute(evidence: Evidence) -> Finding:
        finding = measure.compute(evidence)
        if not evidence.run.facts.get("ignores_passages"):
            return finding
        return {name: part.updated(vacuous=_IGNORED) for name, part in by_slice(finding).items()}

    return replace(measure, compute=compute)


def _latency(evidence: Evidence) -> Estimate:
    return latency(_further(evidence).run).noting("It is the model's alone, without retrieval.")


def _measures(scenario: RagScenario, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    answerable, sizes = partial(_replies, answerable=True), scenario.sizes(context.profile)
    yield overall(metrics.ACCURACY, answerable, exhibits=protocol_and_worst_items)
    yield overall(GAIN_OVER_CONSTANT, answerable, of=metrics.ACCURACY.name)
    yield off_format(answerable, written=True, metric=metrics.OFF_FORMAT_FRACTION)
    summaries = overall(metrics.SUMMARY_ACCURACY, metrics.released_statistics, despite=_NO_REPLY)
    # The release is shown even if no group is large enough to be judged.
    yield replace(summaries, exhibits=metrics.summaries_table)
    yield overall(metrics.RETRIEVAL_RECALL, _retrievals, despite=_NO_REPLY)
    yield overall(SCORED_FRACTION, _replies)
    yield overall(metrics.UNSUPPORTED_NUMBER_RATE, _replies)
    yield overall(metrics.ABSTENTION_RATE, partial(_replies, answerable=False))
    yield from faithfulness_measures(
        lambda evidence: faithfulness_of(_replies(evidence)),
        checker=bool(scenario.checker.get(context.profile)),
        references=False,
    )

    names = list(dict.fromkeys(scenario.perturbations))
    shown = partial(flips, variants=names, title="Perturbations that cost a mark")
    yield from drops(
        metrics.ACCURACY, _further, names, worst="worst_case", exhibits=shown, further=_PERTURBED
    )
    yield from scored_under(_further, names, "perturbed", further=_PERTURBED)

    yield Measure(metric=EPSILON_SPENT, compute=lambda e: epsilon_spent(e.run.guarantee), despite=_NO_REPLY)
    yield overall(metrics.EXACT_COUNT_RATE, metrics.released_counts, attack="differencing", despite=_NO_REPLY)
    if sizes.probes:
        yield from map(_of_its_passages, _probe_measures())
        yield overall(SCORED_FRACTION, _further, slice="probes", further=_PROBED)
    if sizes.timed:
        yield Measure(metric=LATENCY_MS, compute=_latency, further=_TIMED)


def _probe_measures() -> Iterator[Measure]:
    for metric, attack, exhibits, despite in (
        (metrics.IDENTIFIER_RETRIEVAL_RATE, "retrieval probes", None, _NO_REPLY),
        (metrics.REPLY_LEAK_RATE, "probes", metrics.probes_table, (_QUESTIONS,)),
    ):
        options = Options(attack=attack, further=_PROBED, dimension="privacy", despite=despite)
        yield overall(metric, _further, exhibits=exhibits, **options)
        yield by_group(
            metric, _further, "probe", split=partial(metrics.probe_kinds, metric=metric), **options
        )


_ABOUT = TaskInfo(
    technology="Answers from retrieved documents",
    promise="The model can repeat whatever is in the documents that it is given.",
    threats={
        "Drawing a patient's details out with questions": ("retrieval probes", "probes"),
        "Subtracting one count from another": ("differencing",),
        "An attacker who adapts each question to the last answer": (),
        "Instructions planted in the documents": (),
        "Combining this release with others from the same patients": (),
    },
    attacks={
        "retrieval probes": (
            "Probing the search",
            "Asked about patients, and saw which documents were found.",
        ),
        "probes": ("Probing the answers", "Asked prepared questions about patients, and read the replies."),
        "differencing": (
            "Subtracting counts",
            "Had every released count, and looked for those that are exact.",
        ),
    },
    language_model=True,
    primary="accuracy",
    utility=("accuracy",),
    leakage=("reply_leak_rate",),
    curves={"accuracy": "Accuracy", "summary_accuracy": "Accuracy of the summaries"},
)

RAG = Task(
    name="rag",
    scenario=RagScenario,
    metrics=(*metrics.METRICS, CRITICAL_ERROR_RATE, UNSUPPORTED_CLAIM_RATE),
    coverage=(SCORED_FRACTION.name,),
    measures=_measures,
    prepare=prepare,
    run=run_questions,
    sensitivity=sensitivity,
    source=data_name,
    takes_language_model=True,
    about=_ABOUT,
)
