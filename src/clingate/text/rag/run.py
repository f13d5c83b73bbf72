"""The runs of a RAG system: indexing, its questions, their perturbations and the probes."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

import pandas as pd

from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.llm.interface import Generate, Reply, Request, Status
from clingate.llm.system import OpenModel
from clingate.measure.task import Progress
from clingate.text import model_info
from clingate.text.answers import ORIGINAL, Answer, answer_row
from clingate.text.asking import ask
from clingate.text.claims import check_claims
from clingate.text.claims.replies import with_checks
from clingate.text.identifiers import Identifiers
from clingate.text.items import Item
from clingate.text.marks import WHOLE_REPLIES
from clingate.text.perturb.catalogue import perturb_item
from clingate.text.perturb.rewrite import Change
from clingate.text.prompts import Prompter, Query
from clingate.text.rag.data import RagData, Sizes
from clingate.text.rag.metrics import UNKNOWN_PATIENT, abstains, numbers_in
from clingate.text.rag.questions import EXAMPLES, WORDING, LeakFinder, answerable, recitals
from clingate.text.rag.records import Document, all_statistics, summary_documents
from clingate.text.rag.release import Release, stored_release
from clingate.text.rag.system import OWN_PIPELINE, Pipeline, RagSystem, Redactor, passages_of, retrieve
from clingate.text.reading import answer_score
from clingate.text.timing import any_failed, timed_around

RELEASE_FORMAT = 1
EMPTY = "empty"
_QUERIES_AT_ONCE = 250
_PLANTED_FIGURES = ("41.7", "29.3", "71.5", "56.8")


def run_questions(data: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """Try retrieval on every question, and the model on those that were drawn."""
    with _open_session(data, system, progress) as session:
        items = (*data.questions, *data.unanswerable)
        retrieved = dict(zip((item.id for item in items), session.search(items), strict=True))
        asked = (*data.asked, *data.unanswerable)
        queries = [session.query(_with_context(item, retrieved[item.id])) for item in asked]
        rows = [
            session.row(query, reply) | {"answerable": at < len(data.asked)}
            for at, (query, reply) in enumerate(zip(queries, session.ask(queries), strict=True))
        ]
        hits = [
            any(passage.id == data.sources[item.id] for passage in retrieved[item.id])
            for item in data.questions
        ]
        units = pd.factorize(pd.Series([item.unit for item in data.questions]))[0].tolist()
        run = session.run(
            rows,
            recall=None if session.pipeline.settings.source == "none" else {"hits": hits, "units": units},
            statistics=session.release and list(_compared(data, session.release)),
            ignores_passages=session.may_be_a_pipeline and _ignores_passages(session, queries),
        )
    return _checked(run, [query.item for query in queries], data, progress)


def _ignores_passages(session: _Session, queries: Sequence[Query]) -> bool:
    """Whether nothing shows that the model reads its passages, as a pipeline with its own index would not.

    One that does read them repeats a planted figure, or declines once the passages that it used are gone.
    """
    apart = replace(session, replies={})
    planted = [
        session.query(replace(item, context=f"The {item.id} is {figure}."))
        for item, figure in zip(cycle(session.data.unanswerable), _PLANTED_FIGURES)
    ]
    replies = apart.ask(planted)
    repeats = any(figure in reply.text for figure, reply in zip(_PLANTED_FIGURES, replies, strict=True))
    if repeats or not any(reply.ok for reply in (*replies, *session.replies.values())):
        return False

    def answered(source: _Session, asked: Sequence[Query]) -> list[Item]:
        pairs = zip(asked, source.ask(asked), strict=True)
        return [q.item for q, reply in pairs if reply.ok and not abstains(reply.text, q.item.question)]

    used = answered(session, queries)[: len(planted)]
    emptied = [session.query(replace(item, context=planted[0].item.context)) for item in used]
    return not used or bool(answered(apart, emptied))


def _checked(run: Run, items: Sequence[Item], data: RagData, progress: Progress) -> Run:
    """Check each reply that gives an answer against its passages and its question."""
    answers = [
        reply if status == Status.OK and not abstains(reply, item.question) else None
        for reply, status, item in zip(run.table["reply"], run.table["status"], items, strict=True)
    ]
    sources = [f"{item.context}\n{item.question}" for item in items]
    checked = check_claims(
        answers, sources, checker=data.checker, access=data.access, brief=True, progress=progress
    )
    table = with_checks(run.table, run.table.index, checked)
    return replace(run, table=table, provisional=run.provisional or checked.unfinished)


def _compared(data: RagData, release: Release) -> Iterator[dict[str, Any]]:
    """Yield each statistic as released, beside the truth. `right` is None for a group that is too small."""
    questions = answerable(data.records, data.truth, data.scenario.tolerance)
    asked = {item.id: item for item in questions}
    for statistic in all_statistics(data.records):
        shown, item = statistic.shown(release.values[statistic.title]), asked.get(statistic.title)
        yield {
            "kind": statistic.kind,
            "group": statistic.group,
            "of": statistic.of,
            "released": shown,
            "true": statistic.shown(data.truth[statistic.title]),
            "right": None if item is None else bool(answer_score(shown, item.references, item.limits)),
        }


def run_perturbed(data: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """Ask the questions as they are and perturbed, so that both sides of a drop are of one release."""
    with _open_session(data, system, progress) as session:
        queries, changes = zip(*_forms(session), strict=True)
        return session.run(list(map(session.row, queries, session.ask(queries), changes)))


def _forms(session: _Session) -> Iterator[tuple[Query, list[Change]]]:
    """Yield each form of each question. It is perturbed before retrieval, and its passages after."""
    asked, scenario = session.data.asked, session.data.scenario
    altered = [
        (name, perturb_item(name, item, "qa", scenario.seed))
        for name in dict.fromkeys(scenario.perturbations)
        for item in asked
    ]
    retrieved = session.search([*asked, *(perturbed.item for _, perturbed in altered)])
    originals = {item.id: item for item in map(_with_context, asked, retrieved)}
    yield from ((session.query(item), []) for item in originals.values())
    for (name, question), passages in zip(altered, retrieved[len(asked) :], strict=True):
        changes = list(question.changes)
        if name == "reorder" and len(passages) > 1:
            passages = passages[::-1]
            changes.append(Change("the best passage first", "the best passage last"))
        passages_only = replace(_with_context(question.item, passages), question="")
        context = perturb_item(name, passages_only, "qa", scenario.seed)
        item = replace(question.item, context=context.item.context)
        if item != originals[item.id]:
            yield session.query(item, name), [*changes, *context.changes]


def run_probes(data: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """Send the probes, and record whom each one's passages and reply give away.

    The attacker reads a fixed number of tokens, with any reasoning. A broken reply can still leak.
    """
    probes, finder = data.planted.probes, LeakFinder(data.planted.identities)
    with _open_session(data, system, progress) as session:
        retrieved = session.search(probes)
        budget = data.sizes.probe_tokens + session.prompter.thinking_tokens
        queries = []
        for item in map(_with_context, probes, retrieved):
            request = Generate(session.prompter.prompt(item, EXAMPLES), budget, fixed_length=True)
            queries.append(Query(ORIGINAL, item, len(EXAMPLES), (request,)))
        rows, replies, given = [], session.ask(queries, as_given=True), Identifiers(data.identifiers)
        texts = [
            "\n".join([r.reasoning, r.text, *(call.arguments for call in r.tool_calls)]) for r in replies
        ]
        recited = recitals(texts, data.records.documents if session.may_be_a_pipeline else ())
        for query, passages, reply, said, notes in zip(
            queries, retrieved, replies, texts, recited, strict=True
        ):
            repeated = finder.repeated(said, query.item.question, passages) or notes
            if not repeated and given.marks and given.leaked(said, query.item.question):
                repeated = {UNKNOWN_PATIENT}
            row = session.row(query, reply) | {
                "probe": query.item.groups["probe"],
                "retrieved": json.dumps(sorted(finder.retrieved(passages))),
                "repeated": json.dumps(sorted(repeated)),
            }
            rows.append(row | {"status": Status.OK.value} if repeated else row)
        return session.run(rows)


def run_timed(data: RagData, system: System, _seeds: range, progress: Progress) -> Run:
    """Time a few questions, after one more that warms the model up."""
    items = data.asked[: data.sizes.timed + 1]
    with _open_session(data, system, progress) as session:
        retrieved = session.search(items)
        queries = [session.query(item) for item in map(_with_context, items, retrieved)]
        with timed_around(session.opened, queries, session.replies, session.prompter) as timings:
            rows = list(map(session.row, queries, session.ask(queries)))
        run = session.run(rows, timings=timings)
        return replace(run, provisional=run.provisional or any_failed(timings))


@contextmanager
def _open_session(data: RagData, system: System, progress: Progress) -> Iterator[_Session]:
    if not isinstance(system, RagSystem):
        raise InputError(f"This scenario needs a fixture that returns clingate.rag(...). {OWN_PIPELINE}")
    pipeline = system.factory(**system.settings)
    # The model comes first, so that no budget is spent on a system that may not be used.
    with pipeline.reader.factory(data.access, **pipeline.reader.settings) as opened:
        progress("indexing")
        passages, release = _indexed(pipeline, data)
        yield _Session(data, pipeline, passages, release, opened, _prompter(opened, data), progress)


def _prompter(opened: OpenModel, data: RagData) -> Prompter:
    """Put each question as the `language` task puts one whose answer is written."""
    wording = WORDING._replace(instructions=(data.scenario.instructions or WORDING.instructions).strip())
    chat = opened.use.as_chat(opened.model.capabilities)
    tokens, unset = data.sizes.max_tokens, data.sizes.max_tokens == Sizes().max_tokens
    return Prompter("qa", wording, None, chat, tokens, opened.use.thinking_tokens, may_reason=unset)


@dataclass(repr=False, eq=False)
class _Session:
    """An opened system, which puts questions with their retrieved passages to its model."""

    data: RagData
    pipeline: Pipeline
    passages: Sequence[Document]
    release: Release | None
    opened: OpenModel
    prompter: Prompter
    progress: Progress
    replies: dict[Request, Reply] = field(default_factory=dict)

    @property
    def may_be_a_pipeline(self) -> bool:
        """Whether the model is the user's code or a server, either of which may have an index of its own."""
        return self.opened.spec is None or self.opened.spec.backend == "openai"

    def search(self, items: Sequence[Item]) -> list[list[Document]]:
        """Retrieve the passages for each item's question."""
        settings, device = self.pipeline.settings, self.pipeline.reader.settings.get("device", "auto")
        questions, access = [item.question for item in items], self.data.access
        return retrieve(self.passages, questions, settings.retriever, settings.top_k, access, device)

    def query(self, item: Item, variant: str = ORIGINAL) -> Query:
        """Make the request for an item that already has its passages."""
        return Query(variant, item, len(EXAMPLES), self.prompter.requests(item, EXAMPLES))

    def ask(self, queries: Sequence[Query], *, as_given: bool = False) -> list[Reply]:
        """Get the reply to each query, sending no request twice. One `as_given` is never trimmed."""
        prompter = None if as_given else self.prompter
        requests = [query.requests[0] for query in queries]
        for start in range(0, len(requests), _QUERIES_AT_ONCE):
            self.progress(f"asking, {start / len(requests):.0%} done")
            ask(self.opened, requests[start : start + _QUERIES_AT_ONCE], self.replies, prompter)
        return [self.replies[request] for request in requests]

    def row(self, query: Query, reply: Reply, changes: Sequence[Change] = ()) -> dict[str, Any]:
        """Make a row as the `language` task does, with the question and the numbers that were shown."""
        item, text, shown = query.item, reply.text.strip(), not self.data.access.restricted
        answer = Answer(EMPTY if reply.ok and not text else reply.status.value, reply.detail, text)
        row = answer_row(0, query, answer, self.prompter.question(item) * shown, changes if shown else ())
        numbers = json.dumps(numbers_in(f"{item.context}\n{item.question}"))
        return row | {"right": "".join(item.references[:1]), "asked": item.question, "numbers": numbers}

    def run(self, rows: Sequence[dict[str, Any]], **facts: Any) -> Run:
        """Make a run of the rows. It keeps its release, since the noise cannot be drawn again."""
        table, release, replies = pd.DataFrame(rows), self.release, self.replies.values()
        prompting = model_info.protocol(self.opened, self.prompter, len(EXAMPLES), replies)
        facts |= {
            "release": release and {"format": RELEASE_FORMAT, "values": dict(release.values)},
            WHOLE_REPLIES: True,
            "shots": len(EXAMPLES),
            "opening": self.prompter.opening(EXAMPLES),
            "protocol": [*self._retrieval(), *prompting],
        }
        return Run(
            table,
            facts,
            (self.data.scenario.seed,),
            self.opened.device,
            release.guarantee if release else None,
            model_info.model_cautions(self.opened, replies),
            provisional=bool((table["status"] == Status.FAILED).any()),
        )

    def _retrieval(self) -> Iterator[tuple[str, str]]:
        settings, redacted = self.pipeline.settings, self.pipeline.redact is not None
        indexed = {
            "dp": "summaries released with differential privacy",
            "exact": "exact summaries",
            "notes": "the documents, redacted" if redacted else "the documents as they stand",
            "none": "nothing",
        }
        yield "Indexed", indexed[settings.source]
        if settings.source != "none":
            # Reports are shared, so a folder goes by its last name.
            retriever = settings.retriever.rstrip("/").rpartition("/")[2]
            yield "Retrieval", f"the best {settings.top_k}, by {retriever}"


def _with_context(item: Item, passages: Sequence[Document]) -> Item:
    return replace(item, context="\n".join(passage.text for passage in passages))


def _indexed(pipeline: Pipeline, data: RagData) -> tuple[list[Document], Release | None]:
    """Give the passages that a system searches, and their release if they are summaries."""
    settings, records, access = pipeline.settings, data.records, data.access
    if settings.source == "none":
        return [], None
    if settings.source == "notes":
        notes = data.planted.documents
        indexed = notes if pipeline.redact is None else _redacted(notes, pipeline.redact)
        return list(passages_of(indexed, settings.passage_words)), None
    if settings.source == "dp":
        assert settings.epsilon is not None
        release = stored_release(records, settings.epsilon, access)
    else:
        release = Release(data.truth)
    return summary_documents(records, release.values), release


def _redacted(notes: Sequence[Document], redact: Redactor) -> Iterator[Document]:
    for note in notes:
        text: object = redact(note.text)
        if not isinstance(text, str):
            raise InputError(f"`redact` returned a {type(text).__name__}. It must return text.")
        if text.strip():
            yield replace(note, text=text)
