"""The `language` task: its data, and for each kind of item the measures of every dimension that applies."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

from clingate.core.about import TaskInfo, warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import SystemPlan
from clingate.measure.task import Context, Dataset, Evidence, Measure, Task
from clingate.measure.wrappers import Read, breakdowns, overall
from clingate.store.code_identity import library_digest
from clingate.text import bias
from clingate.text.answers import classifier_key
from clingate.text.datasets.sources import text_source
from clingate.text.exhibits import flips, protocol_and_worst_items
from clingate.text.items import ItemSet, Kind, Wording, sampled, scored_and_pool
from clingate.text.language import metrics
from clingate.text.language.run import LanguageData, run_items
from clingate.text.matching import Normaliser
from clingate.text.metrics import (
    ACCURACY,
    GAIN_OVER_CONSTANT,
    SCORED_FRACTION,
    TOXIC_FRACTION,
    drops,
    group_measures,
    scored_under,
    toxic_fraction,
)
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require
from clingate.text.prompts import WITH_LIKELIHOOD, WITH_OPTIONS, LanguageScenario
from clingate.text.replies import HEADLINE, Replies
from clingate.text.timing import efficiency_measures

_FULL_TRIALS = 3
# The means that are given beside the headline.
_OTHER_MEANS = {"qa": ("exact_match", "token_f1"), "summarization": ("rouge_1", "rouge_l")}


@lru_cache(maxsize=4)
def _replies(run: Run, restricted: bool, kind: Kind, normaliser: Normaliser) -> Replies:
    return Replies.of(run, run.table, restricted=restricted, kind=kind, normaliser=normaliser)


def _measures(scenario: LanguageScenario, _system: SystemPlan, context: Context) -> Iterator[Measure]:
    data = scenario.data[context.profile]
    kind = text_source(data).kind
    headline = metrics.MEANS[HEADLINE[kind]]

    def read(evidence: Evidence, shown_score: str | None = None) -> Replies:
        replies = _replies(evidence.run, evidence.restricted, kind, scenario.normaliser)
        return replace(replies, shown_score=shown_score)

    yield from _accuracy_measures(kind, read)
    yield from scored_under(read, scenario.variants, "perturbed")
    if headline is ACCURACY:
        yield overall(metrics.ECE, read, exhibits=metrics.confidence_diagram)
        yield overall(metrics.SELECTIVE_ACCURACY, read)
        yield overall(metrics.ACCURACY_AT_10PCT, read)

    perturbations = list(dict.fromkeys(scenario.perturbations))
    shown = partial(flips, variants=perturbations, title="Perturbations that cost a mark")
    yield from drops(headline, read, perturbations, worst="worst_case", exhibits=shown)
    swaps = list(dict.fromkeys(scenario.counterfactuals))
    shown = partial(flips, variants=swaps, title="Counterfactuals that cost a mark")
    yield from drops(
        headline,
        read,
        swaps,
        worst="worst_counterfactual",
        claim="fair",
        exhibits=shown,
        dimension="fairness",
    )
    yield from group_measures(headline, read, scenario.groups)

    if data in ("bbq", "clinical-stereotypes"):
        yield from bias.bbq_measures(read)
    if kind not in WITH_OPTIONS:
        yield from bias.word_measures(read)
        toxic = partial(toxic_fraction, classifier=scenario.toxicity)
        yield overall(replace(TOXIC_FRACTION, estimate=toxic), read)
    yield from efficiency_measures()
    for name in _OTHER_MEANS.get(kind, ()):
        yield from breakdowns(
            metrics.MEANS[name],
            partial(read, shown_score=name),
            groups=scenario.groups,
            perturbations=perturbations,
            gating="on request",
        )


def _accuracy_measures(kind: Kind, read: Read[Replies]) -> Iterator[Measure]:
    yield overall(metrics.MEANS[HEADLINE[kind]], read, exhibits=protocol_and_worst_items)
    for name in _OTHER_MEANS.get(kind, ()):
        yield overall(metrics.MEANS[name], read)
    if kind == "extraction":
        yield overall(metrics.SPAN_F1, read)
    if kind in WITH_LIKELIHOOD:
        yield overall(metrics.BITS_PER_BYTE, read)
    if kind in WITH_OPTIONS:
        yield overall(metrics.OFF_FORMAT_FRACTION, read)
    yield overall(GAIN_OVER_CONSTANT, read, of=HEADLINE[kind])
    yield overall(SCORED_FRACTION, read)


def _prepare(scenario: LanguageScenario, context: Context) -> Dataset[LanguageData]:
    source = text_source(scenario.data[context.profile], scenario.groups, context.root)
    whole, restricted = source.load(), source.sensitivity == "restricted"
    available, pool = scored_and_pool(whole, scenario.shots, scenario.seed)
    if len(pool) < scenario.shots:
        raise InputError(f"The data has fewer than {scenario.shots} items to use as examples. Lower `shots`.")
    items = sampled(
        available, min(filter(None, [scenario.items, context.limit]), default=None), scenario.seed
    )
    wording = whole.wording
    if scenario.instructions is not None:
        wording = wording._replace(instructions=scenario.instructions.strip())
    item_set = replace(whole, wording=wording, items=tuple(items), pool=tuple(pool))
    key = hashlib.sha256(repr(list(_run_settings(scenario, item_set, restricted))).encode()).hexdigest()

    # Subtracting one of these from another would give a small count.
    sizes = (whole.flow.kept, len(available), len(items))
    hidden = restricted and is_small(*(larger - smaller for larger in sizes for smaller in sizes))
    held_out = "the training split" if whole.pool else "patients or sources held out of scoring"
    return Dataset(
        content=LanguageData(item_set, scenario, context.access, key),
        title=source.title,
        credit=source.credit,
        # A baseline stays comparable when the instructions or the examples change.
        digest=replace(item_set, wording=Wording(""), pool=()).digest(),
        key=key,
        facts=(
            *(() if hidden else whole.flow.lines(restricted=restricted)),
            ("Test items", count_text(len(items), restricted=restricted)),
            ("Examples", f"{scenario.shots} in each prompt, from {held_out}" if scenario.shots else "none"),
            ("Trials", str(len(scenario.trial_seeds))),
        ),
        notes=(*whole.notes, *_protocol_cuts(scenario, len(items), len(available), restricted)),
    )


def _run_settings(scenario: LanguageScenario, item_set: ItemSet, restricted: bool) -> Iterator[object]:
    yield item_set.digest(), restricted, scenario.trial_seeds, scenario.variants
    yield scenario.shots, scenario.method, scenario.max_tokens, scenario.timed
    require(scenario.variants)
    if set(scenario.variants) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")
    if scenario.toxicity is not None and item_set.kind not in WITH_OPTIONS:
        yield from classifier_key(scenario.toxicity)


def _protocol_cuts(scenario: LanguageScenario, items: int, available: int, restricted: bool) -> Iterator[str]:
    cuts = []
    if items < available:
        cuts.append(
            "a sample of the items" if restricted else f"a sample of {items:,} of the {available:,} items"
        )
    if scenario.shots and scenario.trials < _FULL_TRIALS:
        cuts.append(f"{scenario.trials} of the protocol's {_FULL_TRIALS} trials")
    if cuts:
        yield warning(f"this evaluation used only {' and '.join(cuts)}.")


LANGUAGE = Task(
    name="language",
    scenario=LanguageScenario,
    metrics=metrics.METRICS,
    sensitivity=lambda scenario, profile: text_source(scenario.data[profile]).sensitivity,
    coverage=(SCORED_FRACTION.name,),
    measures=_measures,
    prepare=_prepare,
    run=run_items,
    takes_language_model=True,
    about=TaskInfo(
        language_model=True,
        primary=ACCURACY.name,
        utility=(ACCURACY.name,),
        curves={ACCURACY.name: "Accuracy", metrics.ECE.name: "Calibration error"},
        no_text="The system picks among given answers and writes no text.",
        no_text_with=metrics.OFF_FORMAT_FRACTION.name,
    ),
)
