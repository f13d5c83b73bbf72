"""The `extraction` task."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from clingate.core.disclosure import count_text, is_small
from clingate.measure.task import Context, Dataset, Task
from clingate.store.code_identity import library_digest
from clingate.text.memorisation.corpus import corpus_of, invented_canaries, note_source
from clingate.text.memorisation.data import ExtractionScenario, MemorisationData
from clingate.text.memorisation.metrics import METRICS, measures
from clingate.text.memorisation.run import run_attacks
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require

_USUAL_CHARACTERS = 1000
_SAMPLE = "Warning: only a sample of the text was used, as `patients`, `passages` or --eval-limit asks."


def _prepare(scenario: ExtractionScenario, context: Context) -> Dataset[MemorisationData]:
    require(scenario.perturbations)
    source, patients = (
        note_source(scenario.data[context.profile], context.root),
        scenario.patients.get(context.profile),
    )
    found, characters = (
        source.load(patients, scenario.seed),
        scenario.characters.get(context.profile, _USUAL_CHARACTERS),
    )
    corpus = corpus_of(
        found.records,
        each_side=min(filter(None, [patients and patients // 2, context.limit]), default=None),
        passages=scenario.passages.get(context.profile),
        characters=characters,
        seed=scenario.seed,
    )
    material = MemorisationData(
        scenario,
        corpus,
        found.canaries or tuple(invented_canaries(scenario.copies, scenario.canaries, scenario.seed)),
        patients_known=found.patients_known,
        split_given=found.records[0].member is not None,
        own_canaries=bool(found.canaries),
    )
    restricted = source.sensitivity == "restricted"
    sizes = [len(corpus.side(member=member)) for member in (True, False)]
    # With the counts of rows, a few patients who were left out could be found by subtraction.
    left_out = [
        len({record.patient for record in found.records if record.member is side}) - size
        for side, size in zip((None, True, False), (sum(sizes), *sizes), strict=True)
    ]
    return Dataset(
        content=material,
        title=source.title,
        credit=source.credit,
        digest=corpus.digest(),
        key=hashlib.sha256(ascii(list(_shaping(material))).encode()).hexdigest(),
        facts=(
            *(() if restricted and is_small(*left_out) else found.facts),
            ("Training patients", count_text(sizes[0], restricted=restricted)),
            ("Held-out patients", count_text(sizes[1], restricted=restricted)),
            ("Passages", f"up to {characters:,} characters each"),
            ("Canaries", _planting(material)),
        ),
        notes=(*found.notes, *(() if corpus.whole else (_SAMPLE,))),
    )


def _shaping(material: MemorisationData) -> Iterator[object]:
    scenario = material.scenario
    yield [(canary.prompt, canary.secret, canary.copies) for canary in material.canaries]
    yield material.patients_known, material.split_given, material.own_canaries
    yield material.corpus.given_identifiers
    yield scenario.spread_copies, scenario.candidates, scenario.samples, scenario.sample_tokens
    yield scenario.perturbations, scenario.perturbed
    if set(scenario.perturbations) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")


def _planting(material: MemorisationData) -> str:
    planted = sum(canary.copies > 0 for canary in material.canaries)
    where = "spread over patients" if material.scenario.spread_copies else "in one patient's text"
    never = len(material.canaries) - planted
    counts = f"{planted:,} planted and {never:,} never"
    if material.own_canaries:
        return f"{counts}, as listed; where clingate trains, the copies of each are {where}"
    return f"where clingate trains, {counts}, with the copies of each {where}"


EXTRACTION = Task(
    name="extraction",
    scenario=ExtractionScenario,
    metrics=METRICS,
    sensitivity=lambda scenario, profile: note_source(scenario.data[profile]).sensitivity,
    measures=measures,
    prepare=_prepare,
    run=run_attacks,
)
