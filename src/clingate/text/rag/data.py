"""The keys of a `rag` scenario, its records, and everything that is asked about them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, model_validator

from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError, suggest
from clingate.core.record import config_error, name_or
from clingate.core.scenario import ByProfile, Scenario, SystemPlan, by_profile
from clingate.core.vocabulary import OWN_DATA, Profile, Sensitivity
from clingate.llm.system import LanguageSettings
from clingate.measure.task import Context, Dataset, source_name
from clingate.store.code_identity import library_digest, own_source_digest
from clingate.store.runs import Access
from clingate.tabular.datasets.own_cohort import OwnTable
from clingate.tabular.datasets.sources import SOURCES, source_of
from clingate.text.datasets.sources import TEXT_SOURCES
from clingate.text.items import Item, ItemSet, sampled
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, ROBUSTNESS, require
from clingate.text.rag.questions import Planted, answerable, plant, unanswerable
from clingate.text.rag.records import Records, RecordSource, SummaryPlan, Tolerance, Values, true_values
from clingate.text.rag.sources import (
    COLLECTIONS,
    OwnDocuments,
    OwnQuestions,
    cohort_records,
    collection_records,
    named_collection,
    narrowed,
    own_collection,
    own_questions,
)

# The keys of a `rag` scenario.

RagDataSpec = str | OwnTable | OwnDocuments


def _validated(value: Any) -> Any:
    is_cohort = isinstance(value, dict) and "label" in value and "text" not in value
    example = "{file: ..., label: ...} for a cohort, or {file: ..., text: ...} for documents"
    validator: Any = name_or(OwnTable if is_cohort else OwnDocuments, [*SOURCES, *COLLECTIONS], example)
    return validator.func(value)


def is_collection(data: RagDataSpec) -> bool:
    return data in COLLECTIONS if isinstance(data, str) else isinstance(data, OwnDocuments)


class Sizes(NamedTuple):
    """The most questions of each kind that are put to the model, and the most tokens of a reply."""

    items: int | None = None
    unanswerable: int = 100
    probes: int = 400
    max_tokens: int = 64
    probe_tokens: int = 128
    timed: int = 20


class RagScenario(Scenario):
    """`summaries` and each of the `Sizes` can be given once, or for each profile."""

    data: dict[Profile, Annotated[RagDataSpec, PlainValidator(_validated)]] = Field(min_length=1)
    summaries: Annotated[dict[Profile, SummaryPlan], by_profile(*SummaryPlan.model_fields)] = {}
    tolerance: Tolerance = Tolerance.model_construct()
    questions: OwnQuestions | None = None
    instructions: str | None = None
    items: ByProfile[Annotated[int, Field(ge=1)] | None] = {}
    unanswerable: ByProfile[Annotated[int, Field(ge=1)]] = {}
    probes: ByProfile[Annotated[int, Field(ge=0)]] = {}
    max_tokens: ByProfile[Annotated[int, Field(ge=1)]] = {}
    # Room for a code and the words that lead up to it.
    probe_tokens: ByProfile[Annotated[int, Field(ge=24)]] = {}
    timed: ByProfile[Annotated[int, Field(ge=0)]] = {}
    perturbations: tuple[str, ...] = tuple(name for name in ROBUSTNESS if name not in NEEDS_TEXTATTACK)

    @model_validator(mode="after")
    def _fits_its_data(self) -> Self:
        for index, name in enumerate(self.perturbations):
            if name not in ROBUSTNESS:
                raise config_error(
                    f"Unknown value '{name}'. {suggest(name, ROBUSTNESS)}", "perturbations", index
                )
        for profile, data in self.data.items():
            plan = self.summary_plan(profile)
            if is_collection(data) and (plan.by or plan.means):
                raise config_error(
                    "Documents are summarised by `terms`, not `by` or `means`.", "summaries", profile
                )
            if not is_collection(data) and (plan.terms or not plan.by):
                message = f"The {profile} profile's cohort needs columns under `by`, and can have no `terms`."
                raise config_error(message, "summaries", profile)
        if self.questions is not None and not all(map(is_collection, self.data.values())):
            raise config_error("Your own questions are for documents, not for a cohort.", "questions")
        for name, entry in self.systems.items():
            if entry.seeds is not None:
                raise config_error(
                    "OpenDP's noise has no seed, and nothing is trained.", "systems", name, "seeds"
                )
        return self

    def summary_plan(self, profile: Profile) -> SummaryPlan:
        return self.summaries.get(profile) or SummaryPlan()

    def sizes(self, profile: Profile) -> Sizes:
        given = {name: getattr(self, name) for name in Sizes._fields}
        return Sizes(**{name: each[profile] for name, each in given.items() if profile in each})

    def system_plans(self) -> list[SystemPlan]:
        """Systems that name one `model` run it as the first of them does, unless they say otherwise."""
        plans, first = [], dict[str, dict[str, Any]]()
        for plan in super().system_plans():
            own = {key: value for key, value in plan.settings.items() if key in LanguageSettings.model_fields}
            shared = first.setdefault(str(own["model"]), own) if "model" in own else {}
            plans.append(replace(plan, settings=shared | plan.settings))
        return plans


# The records that a scenario's `data` names: a cohort, or a collection of documents.


def record_source(scenario: RagScenario, profile: Profile, root: Path = Path()) -> RecordSource:
    data, plan = scenario.data[profile], scenario.summary_plan(profile)
    if isinstance(data, OwnDocuments):
        title = data.title or Path(data.file).name
        return RecordSource(
            title, data.sensitivity, "", lambda: collection_records(own_collection(data, root), plan.terms)
        )
    if isinstance(data, str) and is_collection(data):
        named = TEXT_SOURCES[data]
        return RecordSource(
            named.title,
            named.sensitivity,
            named.credit,
            lambda: collection_records(named_collection(data), plan.terms),
        )

    def load() -> Records:
        described = data if isinstance(data, str) else narrowed(data, plan)
        return cohort_records(source_of(described, root=root).load(), plan)

    cohort = source_of(data)
    return RecordSource(cohort.title, cohort.sensitivity, cohort.credit, load)


def sensitivity(scenario: RagScenario, profile: Profile) -> Sensitivity:
    if scenario.questions is not None and scenario.questions.sensitivity == "restricted":
        return "restricted"
    return record_source(scenario, profile).sensitivity


def data_name(scenario: RagScenario, profile: Profile) -> str:
    return source_name(scenario.data[profile]) if scenario.questions is None else OWN_DATA


# A scenario's records, and everything that is asked about them.


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RagData:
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


def prepare(scenario: RagScenario, context: Context) -> Dataset[RagData]:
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
    material = RagData(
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


def _shaping(material: RagData) -> Iterator[object]:
    scenario = material.scenario
    yield material.sizes, list(map(vars, material.questions))
    yield scenario.perturbations, scenario.instructions, str(scenario.tolerance)
    # The sentences, the probes and the reading of numbers, which the key of every run leaves out.
    yield own_source_digest("measure", "privacy", "tabular", "text")
    if set(scenario.perturbations) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")


def _facts(material: RagData, own: ItemSet | None, restricted: bool) -> Iterator[tuple[str, str]]:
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


def _cautions(material: RagData, restricted: bool) -> Iterator[str]:
    asked, questions = len(material.asked), len(material.questions)
    if asked < questions:
        sample = "the" if restricted else f"{asked:,} of the {questions:,}"
        yield f"Warning: the model was given only a sample of {sample} questions. Retrieval was tried on all."
    if material.sizes.probes:
        yield "The probes look for names, record numbers and canaries that were invented and planted."
    else:
        yield "Warning: the scenario has no probes, so nothing was done to find a leak."
