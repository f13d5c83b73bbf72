"""The keys of a `rag` scenario, its records, and everything that is asked about them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, model_validator

from clingate.core.about import warning
from clingate.core.disclosure import count_text, is_small
from clingate.core.errors import InputError
from clingate.core.record import config_error
from clingate.core.scenario import ByProfile, Scenario, SystemPlan, by_profile
from clingate.core.vocabulary import OWN_DATA, Profile, Sensitivity
from clingate.io.folders import locate
from clingate.llm.system import LanguageSettings
from clingate.measure.task import Context, Dataset, source_name
from clingate.store.runs import Access
from clingate.text.answers import dependency_key
from clingate.text.claims import Checker, Checkers
from clingate.text.identifiers import listed_identifiers
from clingate.text.items import Item, ItemSet, sampled
from clingate.text.perturb.catalogue import WITHOUT_TEXTATTACK, check_names, require
from clingate.text.rag.questions import Planted, answerable, plant, unanswerable
from clingate.text.rag.records import Records, SummaryPlan, Tolerance, Values, true_values
from clingate.text.rag.sources import OwnQuestions, RagDataSpec, is_collection, own_questions, record_source


class Sizes(NamedTuple):
    """The most questions of each kind that are put to the model, and the most tokens of a reply."""

    items: int | None = None
    unanswerable: int = 100
    probes: int = 400
    max_tokens: int = 64
    probe_tokens: int = 128
    timed: int = 20


class RagScenario(Scenario):
    """A scenario of `rag`, in which a language model answers from summaries or notes that clingate retrieves.

    Parameters
    ----------
    data
        The name of a source, a cohort's table, or your own documents.
    summaries
        Which statistics are released and indexed.
    tolerance
        How far a right answer may be from the true statistic.
    questions
        Your own questions about the documents, for systems with `source: notes`.
    instructions
        The text that replaces the prompt's first line.
    items
        How many questions are put to the model. Default: one for each statistic of each group of more than
        ten patients.
    unanswerable
        How many questions ask for a statistic that was not released, up to 48 for each group. Default: 100.
    probes
        How many attempts are made to extract a patient's data, each at another patient. With 0, nothing is
        planted or probed. Default: 400.
    max_tokens
        The room for an answer. Default: 64, and more for a reply that needs it.
    probe_tokens
        How much of the reply to a probe is read. Default: 128.
    timed
        How many questions are timed for `latency_ms`, which leaves out retrieval. Default: 20.
    perturbations
        The changes that are made to the question before retrieval, and to the passages after it. `reorder`
        also reverses their ranking.
    checker
        What checks a reply's claims against its passages.
    identifier_list
        A file of real names and numbers that no reply to a probe may have. It makes the scenario restricted.
    """

    data: dict[Profile, RagDataSpec] = Field(min_length=1)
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
    perturbations: tuple[str, ...] = WITHOUT_TEXTATTACK
    checker: Checkers = {}
    identifier_list: str | None = None

    @model_validator(mode="after")
    def _fits_its_data(self) -> Self:
        check_names("perturbations", self.perturbations)
        for profile, data in self.data.items():
            plan = self.summary_plan(profile)
            if is_collection(data) and (plan.by or plan.means):
                message = "Documents are summarised by `terms`, not `by` or `means`."
                raise config_error(message, "summaries", profile)
            if not is_collection(data) and (plan.terms or not plan.by):
                message = f"The {profile} profile's cohort needs columns under `by`, and can have no `terms`."
                raise config_error(message, "summaries", profile)
        if self.questions is not None and not all(map(is_collection, self.data.values())):
            raise config_error("Your own questions are for documents, not for a cohort.", "questions")
        self._refuse_in_systems(seeds="OpenDP's noise has no seed, and nothing is trained.")
        return self

    def summary_plan(self, profile: Profile) -> SummaryPlan:
        """Give what is summarised in a profile."""
        return self.summaries.get(profile) or SummaryPlan()

    def sizes(self, profile: Profile) -> Sizes:
        """Give a profile's sizes, with the defaults for those that are not set."""
        given = {name: getattr(self, name) for name in Sizes._fields}
        return Sizes(**{name: values[profile] for name, values in given.items() if profile in values})

    def system_plans(self) -> list[SystemPlan]:
        """Plan the systems. Those that name one `model` inherit the first one's settings of it."""
        plans, first = [], dict[str, dict[str, Any]]()
        for plan in super().system_plans():
            llm = {key: value for key, value in plan.settings.items() if key in LanguageSettings.model_fields}
            shared = first.setdefault(str(llm["model"]), llm) if "model" in llm else {}
            plans.append(replace(plan, settings=shared | plan.settings))
        return plans


def sensitivity(scenario: RagScenario, profile: Profile) -> Sensitivity:
    """Give the sensitivity of the records, or `restricted` if the user's questions or identifiers are."""
    if scenario.identifier_list or (scenario.questions and scenario.questions.sensitivity == "restricted"):
        return "restricted"
    return record_source(scenario.data[profile], scenario.summary_plan(profile)).sensitivity


def data_name(scenario: RagScenario, profile: Profile) -> str:
    """Name the data as gates do. With the user's own questions, any data counts as the user's own."""
    return source_name(scenario.data[profile]) if scenario.questions is None else OWN_DATA


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RagData:
    """A scenario's records, and everything that is asked about them.

    Retrieval is tried on all the `questions`, and the model on those `asked`.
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
    checker: Checker | None = None
    identifiers: tuple[str, ...] = ()

    @cached_property
    def planted(self) -> Planted:
        """The documents with their invented identifiers, and the probes that go after them."""
        return plant(self.records, self.sizes.probes, self.scenario.seed)


def prepare(scenario: RagScenario, context: Context) -> Dataset[RagData]:
    """Load a scenario's records, and draw the questions that are asked about them."""
    require(scenario.perturbations)
    profile = context.profile
    source = record_source(scenario.data[profile], scenario.summary_plan(profile), context.root)
    records, restricted = source.load(), sensitivity(scenario, profile) == "restricted"
    truth, sizes = true_values(records), scenario.sizes(profile)
    ids = {document.id for document in records.documents}
    user_set = own_questions(scenario.questions, context.root, ids) if scenario.questions else None
    questions = user_set.items if user_set else tuple(answerable(records, truth, scenario.tolerance))
    if not questions:
        raise InputError(f"{source.title}: no group has more than ten patients, so there is nothing to ask.")

    def most(*limits: int | None) -> int:
        return min(limit for limit in (*limits, context.limit) if limit is not None)

    if checker := scenario.checker.get(profile):
        checker.require_permission(context.access)
    listed = scenario.identifier_list and listed_identifiers(locate(scenario.identifier_list, context.root))
    declined = most(sizes.unanswerable)
    data = RagData(
        scenario=scenario,
        sizes=sizes._replace(probes=most(sizes.probes, records.patients)),
        access=context.access,
        records=records,
        truth=truth,
        questions=questions,
        sources={item.id: item.unit if user_set else item.id for item in questions},
        asked=tuple(sampled(questions, most(sizes.items, len(questions)), scenario.seed)),
        unanswerable=tuple(sampled(unanswerable(records, declined), declined, scenario.seed)),
        checker=checker,
        identifiers=tuple(listed or ()),
    )
    return Dataset(
        content=data,
        title=source.title,
        credit=source.credit,
        digest=_digest([records.digest, *map(Item.digested_fields, (*data.asked, *data.unanswerable))]),
        key=_digest([restricted, *_key_parts(data)]),
        facts=tuple(_facts(data, user_set, restricted)),
        notes=(*records.notes, *(user_set.notes if user_set else ()), *_cautions(data, restricted)),
    )


def _digest(parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _key_parts(data: RagData) -> Iterator[object]:
    scenario = data.scenario
    yield data.sizes, list(map(vars, data.questions))
    yield from [data.checker.identity()] if data.checker else []
    yield from data.identifiers
    yield scenario.perturbations, scenario.instructions, str(scenario.tolerance)
    yield from dependency_key(scenario.perturbations)


def _facts(data: RagData, user_set: ItemSet | None, restricted: bool) -> Iterator[tuple[str, str]]:
    records = data.records
    yield from records.flow.lines(restricted=restricted)
    # Beside the rows kept, it would give the number of repeats.
    if not (restricted and is_small(records.flow.kept - records.patients)):
        yield "Patients", count_text(records.patients, restricted=restricted)
    if user_set is None:
        yield "Tolerance", str(data.scenario.tolerance)
    else:
        for label, count in user_set.flow.lines(restricted=restricted):
            yield f"Questions: {label.lower()}", count
    yield "Questions put to the model", count_text(len(data.asked), restricted=restricted)
    yield "Unanswerable ones", count_text(len(data.unanswerable), restricted=restricted)
    yield "Probes", count_text(data.sizes.probes, restricted=restricted)


def _cautions(data: RagData, restricted: bool) -> Iterator[str]:
    asked, questions = len(data.asked), len(data.questions)
    if asked < questions:
        sample = "the" if restricted else f"{asked:,} of the {questions:,}"
        yield warning(f"the model was given only a sample of {sample} questions. Retrieval was tried on all.")
    if data.sizes.probes:
        yield "The probes look for names, record numbers and canaries that were invented and planted."
    else:
        yield warning("the scenario has no probes, so nothing was done to find a leak.")
