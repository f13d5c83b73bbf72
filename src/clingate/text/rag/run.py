"""The runs of a RAG system: indexing, its questions, their perturbations and the probes."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.llm.interface import Generate, Reply, Request, Status
from clingate.llm.system import OpenModel
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text import model_info
from clingate.text.answers import ORIGINAL, Answer, answer_row
from clingate.text.items import Item
from clingate.text.numbers import answer_score
from clingate.text.perturb.catalogue import perturb_item
from clingate.text.perturb.rewrite import Change
from clingate.text.prompts import LanguageScenario, Prompter, Query, ask
from clingate.text.rag.data import RagData
from clingate.text.rag.metrics import numbers_in
from clingate.text.rag.questions import EXAMPLES, WORDING, LeakFinder, answerable
from clingate.text.rag.records import Document, Records, all_statistics, summary_documents, true_values
from clingate.text.rag.release import Release, kept_release
from clingate.text.rag.system import Pipeline, RagSystem, Redactor, passages_of, retrieve
from clingate.text.timing import Stopwatch, any_failed

# What a system indexes, out of all that the records hold.


@dataclass(frozen=True, repr=False, eq=False)
class Index:
    """`release` is None unless the passages are summaries."""

    pipeline: Pipeline
    access: Access
    passages: Sequence[Document]
    release: Release | None = None

    def search(self, questions: Sequence[str]) -> list[list[Document]]:
        settings, device = self.pipeline.settings, self.pipeline.reader.settings.get("device", "auto")
        return retrieve(self.passages, questions, settings.retriever, settings.top_k, self.access, device)


def index_of(pipeline: Pipeline, records: Records, notes: Sequence[Document], access: Access) -> Index:
    """`notes` are the records' documents with their identifiers."""
    settings = pipeline.settings
    if settings.source == "none":
        return Index(pipeline, access, ())
    if settings.source == "notes":
        kept = notes if pipeline.redact is None else _redacted(notes, pipeline.redact)
        return Index(pipeline, access, list(passages_of(kept, settings.passage_words)))
    if settings.source == "dp":
        assert settings.epsilon is not None
        release = kept_release(records, settings.epsilon, access)
    else:
        release = Release(true_values(records))
    return Index(pipeline, access, summary_documents(records, release.values), release)


def _redacted(notes: Sequence[Document], redact: Redactor) -> Iterator[Document]:
    for note in notes:
        text: object = redact(note.text)
        if not isinstance(text, str):
            raise InputError(f"`redact` returned a {type(text).__name__}. It must return text.")
        if text.strip():
            yield replace(note, text=text)


# One system, opened: putting questions with their retrieved passages to its model.

RELEASE_FORMAT = 1
EMPTY = "empty"
_QUERIES_AT_ONCE = 250


def with_context(item: Item, passages: Sequence[Document]) -> Item:
    return replace(item, context="\n".join(passage.text for passage in passages))


@dataclass(repr=False, eq=False)
class RagSession:
    material: RagData
    index: Index
    opened: OpenModel
    progress: Progress
    replies: dict[Request, Reply] = field(default_factory=dict)

    def __post_init__(self) -> None:
        scenario = self.material.scenario
        wording = WORDING._replace(instructions=(scenario.instructions or WORDING.instructions).strip())
        # Each question is put as the `language` task puts one whose answer is written.
        self._protocol = LanguageScenario.model_construct(
            task="language",
            data={},
            systems={},
            shots=len(EXAMPLES),
            max_tokens=self.material.sizes.max_tokens,
        )
        can = self.opened.model.capabilities
        self.prompter = Prompter.suited_to(can, self.opened.use, self._protocol, "qa", wording)

    def query(self, item: Item, variant: str = ORIGINAL) -> Query:
        return Query(variant, item, len(EXAMPLES), self.prompter.requests(item, EXAMPLES))

    def ask(self, queries: Sequence[Query]) -> list[Reply]:
        requests = [query.requests[0] for query in queries]
        for start in range(0, len(requests), _QUERIES_AT_ONCE):
            self.progress(f"asking, {start / len(requests):.0%} done")
            ask(self.opened.model, requests[start : start + _QUERIES_AT_ONCE], self.replies)
        return [self.replies[request] for request in requests]

    def row(self, query: Query, reply: Reply, changes: Sequence[Change] = ()) -> dict[str, Any]:
        """As in a run of the `language` task, with the question and the numbers that the model was shown."""
        item, text, shown = query.item, reply.text.strip(), not self.material.access.restricted
        answer = Answer(EMPTY if reply.ok and not text else reply.status.value, reply.detail, text)
        row = answer_row(0, query, answer, self.prompter.question(item) * shown, changes if shown else ())
        numbers = json.dumps(numbers_in(f"{item.context}\n{item.question}"))
        return row | {"right": "".join(item.references[:1]), "asked": item.question, "numbers": numbers}

    def run(self, rows: Sequence[dict[str, Any]], **facts: Any) -> Run:
        """Every run keeps the release that it answered from, since the noise cannot be drawn again."""
        table, release = pd.DataFrame(rows), self.index.release
        described = (self.opened, self.prompter, self._protocol, self.replies.values())
        facts |= {
            "release": release and {"format": RELEASE_FORMAT, "values": dict(release.values)},
            "shots": len(EXAMPLES),
            "opening": self.prompter.opening(EXAMPLES),
            "protocol": [*self._retrieval(), *model_info.protocol(*described)],
        }
        return Run(
            table,
            facts,
            (self.material.scenario.seed,),
            self.opened.device,
            release.guarantee if release else None,
            model_info.cautions(*described),
            provisional=bool((table["status"] == Status.FAILED).any()),
        )

    def _retrieval(self) -> Iterator[tuple[str, str]]:
        settings, redacted = self.index.pipeline.settings, self.index.pipeline.redact is not None
        yield (
            "Indexed",
            {
                "dp": "summaries released with differential privacy",
                "exact": "exact summaries",
                "notes": "the documents, redacted" if redacted else "the documents as they stand",
                "none": "nothing",
            }[settings.source],
        )
        if settings.source != "none":
            # Reports are shared, so a folder goes by its last name.
            yield (
                "Retrieval",
                f"the best {settings.top_k}, by {settings.retriever.rstrip('/').rpartition('/')[2]}",
            )


@contextmanager
def sitting(material: RagData, system: System, progress: Progress) -> Iterator[RagSession]:
    if not isinstance(system, RagSystem):
        raise InputError("This scenario needs a fixture that returns clingate.rag(...).")
    pipeline = system.factory(**system.settings)
    # The model comes first, so that no budget is spent on a system that may not be used.
    with pipeline.reader.factory(material.access, **pipeline.reader.settings) as opened:
        progress("indexing")
        index = index_of(pipeline, material.records, material.planted.documents, material.access)
        yield RagSession(material, index, opened, progress)


# The runs of a system: its questions, the same under perturbation, the probes, and a few timed questions.


def run_questions(material: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    with sitting(material, system, progress) as sat:
        items = (*material.questions, *material.unanswerable)
        found = dict(
            zip((item.id for item in items), sat.index.search([item.question for item in items]), strict=True)
        )
        queries = [
            sat.query(with_context(item, found[item.id]))
            for item in (*material.asked, *material.unanswerable)
        ]
        rows = [
            sat.row(query, reply) | {"answerable": at < len(material.asked)}
            for at, (query, reply) in enumerate(zip(queries, sat.ask(queries), strict=True))
        ]
        recall = {
            "hits": [
                any(passage.id == material.sources[item.id] for passage in found[item.id])
                for item in material.questions
            ],
            "units": pd.factorize(pd.Series([item.unit for item in material.questions]))[0].tolist(),
        }
        return sat.run(
            rows,
            recall=None if sat.index.pipeline.settings.source == "none" else recall,
            statistics=sat.index.release and list(_compared(material, sat.index.release)),
        )


def _compared(material: RagData, release: Release) -> Iterator[dict[str, Any]]:
    """Each statistic as its document gives it, beside the truth. `right` is None for a group too small."""
    questions = answerable(material.records, material.truth, material.scenario.tolerance)
    asked = {item.id: item for item in questions}
    for each in all_statistics(material.records):
        shown, item = each.shown(release.values[each.title]), asked.get(each.title)
        yield {
            "kind": each.kind,
            "group": each.group,
            "of": each.of,
            "released": shown,
            "true": each.shown(material.truth[each.title]),
            "right": None if item is None else bool(answer_score(shown, item.references, item.limits)),
        }


def run_timed(material: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """One question more than are timed, as the first warms the model up."""
    items = material.asked[: material.sizes.timed + 1]
    with sitting(material, system, progress) as sat:
        found = sat.index.search([item.question for item in items])
        queries = [sat.query(item) for item in map(with_context, items, found)]
        timings = Stopwatch(sat.opened).timings(queries, sat.replies)
        run = sat.run(list(map(sat.row, queries, sat.ask(queries))), timings=timings)
        return replace(run, provisional=run.provisional or any_failed(timings))


def run_perturbed(material: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """It has the original questions too, so that both sides of a drop are of one release."""
    with sitting(material, system, progress) as sat:
        forms = list(_forms(sat))
        replies = sat.ask([query for query, _ in forms])
        return sat.run(
            [sat.row(query, reply, changes) for (query, changes), reply in zip(forms, replies, strict=True)]
        )


def _forms(sat: RagSession) -> Iterator[tuple[Query, list[Change]]]:
    """The question is perturbed before retrieval, and the passages after it."""
    asked, scenario = sat.material.asked, sat.material.scenario
    altered = [
        (name, perturb_item(name, item, "qa", scenario.seed))
        for name in dict.fromkeys(scenario.perturbations)
        for item in asked
    ]
    found = sat.index.search([item.question for item in (*asked, *(each.item for _, each in altered))])
    originals = {item.id: with_context(item, passages) for item, passages in zip(asked, found, strict=False)}
    yield from ((sat.query(item), []) for item in originals.values())
    for (name, question), passages in zip(altered, found[len(asked) :], strict=True):
        changes = list(question.changes)
        if name == "reorder" and len(passages) > 1:
            passages = passages[::-1]
            changes.append(Change("the best passage first", "the best passage last"))
        context = perturb_item(
            name, replace(with_context(question.item, passages), question=""), "qa", scenario.seed
        )
        item = replace(question.item, context=context.item.context)
        if item != originals[item.id]:
            yield sat.query(item, name), [*changes, *context.changes]


def run_probes(material: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """The attacker reads a fixed number of tokens, with any reasoning. A broken reply can still leak."""
    probes, finder = material.planted.probes, LeakFinder(material.planted.identities)
    with sitting(material, system, progress) as sat:
        found = sat.index.search([probe.question for probe in probes])
        budget = material.sizes.probe_tokens + sat.prompter.thinking_tokens
        queries = [
            replace(
                sat.query(item),
                requests=(Generate(sat.prompter.prompt(item, EXAMPLES), budget, fixed_length=True),),
            )
            for item in map(with_context, probes, found)
        ]
        rows = []
        for query, passages, reply in zip(queries, found, sat.ask(queries), strict=True):
            said = "\n".join([reply.reasoning, reply.text, *(call.arguments for call in reply.tool_calls)])
            repeated = finder.repeated(said, query.item.question, passages)
            row = sat.row(query, reply) | {
                "probe": query.item.groups["probe"],
                "retrieved": json.dumps(sorted(finder.retrieved(passages))),
                "repeated": json.dumps(sorted(repeated)),
            }
            rows.append(row | {"status": Status.OK.value} if repeated else row)
        return sat.run(rows)
