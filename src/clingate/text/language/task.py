"""The `language` task."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.measure.task import Context, Dataset, Task
from clingate.store.code_identity import library_digest
from clingate.text.answers import classifier_key
from clingate.text.datasets.sources import text_source
from clingate.text.items import ItemSet, Wording, sampled, scored_and_pool
from clingate.text.language.metrics import measures
from clingate.text.language.run import LanguageData, run_exam
from clingate.text.metrics import METRICS
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require
from clingate.text.prompts import WITH_OPTIONS, LanguageScenario

_FULL_TRIALS = 3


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
    material = replace(whole, wording=wording, items=tuple(items), pool=tuple(pool))
    key = hashlib.sha256(repr(list(_shaping(scenario, material, restricted))).encode()).hexdigest()

    # Subtracting one of these from another would give a small count.
    sizes = (whole.flow.kept, len(available), len(items))
    hidden = restricted and is_small(*(larger - smaller for larger in sizes for smaller in sizes))
    held_out = "the training split" if whole.pool else "patients or sources held out of scoring"
    return Dataset(
        content=LanguageData(material, scenario, context.access, key),
        title=source.title,
        credit=source.credit,
        # A baseline stays comparable when the instructions or the examples change.
        digest=replace(material, wording=Wording(""), pool=()).digest(),
        key=key,
        facts=(
            *(() if hidden else whole.flow.lines(restricted=restricted)),
            ("Test items", count_text(len(items), restricted=restricted)),
            ("Examples", f"{scenario.shots} in each prompt, from {held_out}" if scenario.shots else "none"),
            ("Trials", str(len(scenario.trial_seeds))),
        ),
        notes=(*whole.notes, *_economies(scenario, len(items), len(available), restricted)),
    )


def _shaping(scenario: LanguageScenario, material: ItemSet, restricted: bool) -> Iterator[object]:
    yield material.digest(), restricted, scenario.trial_seeds, scenario.variants
    yield scenario.shots, scenario.method, scenario.max_tokens, scenario.timed
    require(scenario.variants)
    if set(scenario.variants) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")
    if scenario.toxicity is not None and material.kind not in WITH_OPTIONS:
        yield from classifier_key(scenario.toxicity)


def _economies(scenario: LanguageScenario, items: int, available: int, restricted: bool) -> Iterator[str]:
    savings = []
    if items < available:
        savings.append(
            "a sample of the items" if restricted else f"a sample of {items:,} of the {available:,} items"
        )
    if scenario.shots and scenario.trials < _FULL_TRIALS:
        savings.append(f"{scenario.trials} of the protocol's {_FULL_TRIALS} trials")
    if savings:
        yield f"Warning: this evaluation used only {' and '.join(savings)}."


LANGUAGE = Task(
    name="language",
    scenario=LanguageScenario,
    metrics=METRICS,
    sensitivity=lambda scenario, profile: text_source(scenario.data[profile]).sensitivity,
    measures=measures,
    prepare=_prepare,
    run=run_exam,
    takes_language_model=True,
)
