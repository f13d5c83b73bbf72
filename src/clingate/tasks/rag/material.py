"""A scenario's records, and everything that is asked about them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from clingate.core.access import Access
from clingate.core.code_identity import library_digest, own_source_digest
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.data.rag.own_documents import own_questions
from clingate.data.rag.planted import Planted, plant
from clingate.data.rag.questions import answerable, unanswerable
from clingate.data.rag.records import Records
from clingate.data.rag.statistics import Values, true_values
from clingate.data.text.item import Item, ItemSet
from clingate.perturb.text.catalogue import NEEDS_TEXTATTACK, require
from clingate.tasks.rag.scenario import RagScenario, Sizes
from clingate.tasks.rag.sources import record_source, sensitivity
from clingate.tasks.task import Context, Dataset
from clingate.tasks.text.examples import sampled


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Material:
    """Retrieval is tried on all the `questions`, and the model on those `asked`.

    `sources` gives, by a question's id, the id of the document that answers it.
    """

    scenario: RagScenario
    sizes: Sizes
    access: Access
    records: Records
    truth: Values
    questions: tuple[Item, ...]
    sources: Mapping[str, str]
    asked: tuple[Item, ...]
    unanswerable: tuple[Item, ...]

    @cached_property
    def planted(self) -> Planted:
        return plant(self.records, self.sizes.probes, self.scenario.seed)


def prepare(scenario: RagScenario, context: Context) -> Dataset[Material]:
    require(scenario.perturbations)
    source = record_source(scenario, context.profile, context.root)
    records, restricted = source.load(), sensitivity(scenario, context.profile) == "restricted"
    truth, sizes = true_values(records), scenario.sizes(context.profile)
    ids = {each.id for each in records.documents}
    own = None if scenario.questions is None else own_questions(scenario.questions, context.root, ids)
    questions = own.items if own else tuple(answerable(records, truth, scenario.tolerance))
    if not questions:
        raise InputError(f"{source.title}: no group has more than ten patients, so there is nothing to ask.")

    def most(*limits: int | None) -> int:
        return min(each for each in (*limits, context.limit) if each is not None)

    declined = most(sizes.unanswerable)
    material = Material(
        scenario=scenario,
        sizes=sizes._replace(probes=most(sizes.probes, records.patients)),
        access=context.access,
        records=records,
        truth=truth,
        questions=questions,
        sources={item.id: item.unit if own else item.id for item in questions},
        asked=tuple(sampled(questions, most(sizes.items, len(questions)), scenario.seed)),
        unanswerable=tuple(sampled(unanswerable(records, declined), declined, scenario.seed)),
    )
    return Dataset(
        content=material,
        title=source.title,
        credit=source.credit,
        digest=_digest(
            [records.digest, *map(Item.digested_fields, (*material.asked, *material.unanswerable))]
        ),
        key=_digest([restricted, *_shaping(material)]),
        facts=tuple(_facts(material, own, restricted)),
        notes=(*records.notes, *(own.notes if own else ()), *_cautions(material, restricted)),
    )


def _digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _shaping(material: Material) -> Iterator[object]:
    scenario = material.scenario
    yield material.sizes, list(map(vars, material.questions))
    yield scenario.perturbations, scenario.instructions, str(scenario.tolerance)
    # The sentences, the probes and the reading of numbers, which the key of every run leaves out.
    yield own_source_digest("data/rag", "data/notes", "metrics")
    if set(scenario.perturbations) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")


def _facts(material: Material, own: ItemSet | None, restricted: bool) -> Iterator[tuple[str, str]]:
    records = material.records
    yield from records.flow.lines(restricted=restricted)
    # Beside the rows kept, it would give the number of repeats.
    if not (restricted and is_small(records.flow.kept - records.patients)):
        yield "Patients", count_text(records.patients, restricted=restricted)
    if own is None:
        yield "Tolerance", str(material.scenario.tolerance)
    else:
        yield from ((f"Questions: {label.lower()}", n) for label, n in own.flow.lines(restricted=restricted))
    yield "Questions put to the model", count_text(len(material.asked), restricted=restricted)
    yield "Unanswerable ones", count_text(len(material.unanswerable), restricted=restricted)
    yield "Probes", count_text(material.sizes.probes, restricted=restricted)


def _cautions(material: Material, restricted: bool) -> Iterator[str]:
    asked, questions = len(material.asked), len(material.questions)
    if asked < questions:
        sample = "the" if restricted else f"{asked:,} of the {questions:,}"
        yield f"Warning: the model was given only a sample of {sample} questions. Retrieval was tried on all."
    if material.sizes.probes:
        yield "The probes look for names, record numbers and canaries that were invented and planted."
    else:
        yield "Warning: the scenario has no probes, so nothing was done to find a leak."
