"""Putting a scenario's items to a language model, and recording its answers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.llm.interface import Capabilities, Generate, Reply, Request, Status, Usage
from clingate.llm.system import OpenModel, open_system
from clingate.measure.efficiency import measured
from clingate.measure.shards import parallel_map
from clingate.measure.task import Progress
from clingate.text import model_info
from clingate.text.answers import (
    LIKELIHOOD,
    ORIGINAL,
    Answer,
    answer_from,
    answer_row,
    classify_replies,
    item_in,
)
from clingate.text.asking import ask
from clingate.text.claims import check_claims
from clingate.text.claims.replies import with_checks
from clingate.text.items import Item, Kind, class_covering
from clingate.text.language.cut_replies import cut_notes, with_loops_marked
from clingate.text.language.data import LanguageData
from clingate.text.language.judging import judged_answers
from clingate.text.marks import WHOLE_REPLIES, marked_rows
from clingate.text.perturb.catalogue import Perturbed, perturb_item
from clingate.text.prompts import WITH_LIKELIHOOD, WITH_OPTIONS, Prompter, Query, examples_that_fit
from clingate.text.reading import How
from clingate.text.reading.questions import gist
from clingate.text.timing import any_failed, highest_peak, timed_around

# Requests go in large groups, so that they share prefixes and batches, and progress is still shown.
_ITEMS_AT_ONCE = 250
_MAX_TOKENS: dict[Kind, int] = {
    "multiple_choice": 8,
    "classification": 8,
    "qa": 32,
    "extraction": 256,
    "summarization": 1024,
}


def run_items(data: LanguageData, system: System, _seeds: range, progress: Progress) -> Run:
    """Put every item to the model, in each of its forms and in each trial."""
    scenario, seeds = data.scenario, tuple(data.scenario.trial_seeds)
    with open_system(system, data.access) as opened:
        prompter = _prompter(opened, data)
        session = _Session(data, opened, prompter, progress)
        starts = range(0, len(data.item_set.items), _ITEMS_AT_ONCE)
        shards = parallel_map(session.shard, list(itertools.product(range(len(seeds)), starts)))
        table = with_loops_marked(pd.DataFrame([row for shard in shards for row in shard.rows]))
        replies = {source for shard in shards for source in shard.sources}
        notes = model_info.model_cautions(opened, replies)
        notes += tuple(cut_notes(table, restricted=data.access.restricted))
        facts = {
            "shots": scenario.shots,
            "timings": shards[0].timings,
            "peak_bytes": highest_peak(opened, data.key, [shard.peak_bytes for shard in shards]),
            "in_this_process": opened.in_this_process,
            "prices": [opened.use.input_price, opened.use.output_price],
            "protocol": list(model_info.protocol(opened, prompter, scenario.shots, replies)),
            "opening": "" if data.access.restricted else prompter.opening(session.examples(0)),
            "toxicity_error": "",
            WHOLE_REPLIES: True,
        }
    if prompter.method not in (None, scenario.method):
        replaced = f"The model cannot score options, so the joint method took the place of {scenario.method}."
        notes = (replaced, *notes)
    if (classifier := scenario.toxicity) is not None and prompter.kind not in WITH_OPTIONS:
        rows = (table["variant"] == ORIGINAL) & (table["status"] == Status.OK)
        facts["toxicity_error"] = classify_replies(table, rows, classifier, opened, data.access, progress)
    failed = (table["status"] == Status.FAILED).any() or any_failed(shards[0].timings)
    unfinished = bool(facts["toxicity_error"] or failed)
    if prompter.kind == "summarization":
        first = table[(table["variant"] == ORIGINAL) & (table["trial"] == 0)]
        checked = check_claims(
            [str(row.reply) if row.status == Status.OK else None for row in first.itertuples()],
            [item.context or item.question for item in data.item_set.items],
            [item.references[0] if item.references else None for item in data.item_set.items],
            checker=data.checker,
            access=data.access,
            progress=progress,
        )
        table, unfinished = with_checks(table, first.index, checked), unfinished or checked.unfinished
    run = Run(table, facts, seeds, opened.device, notes=notes, provisional=unfinished)
    return _judged(run, data, progress)


def _judged(run: Run, data: LanguageData, progress: Progress) -> Run:
    """Have the scenario's judge, if it has one, read the replies that the rules cannot settle."""
    if (judge := data.scenario.judge) is None:
        return run
    rows = marked_rows(run, data.item_set.kind, data.scenario.normaliser)
    if (
        "how" not in rows
        or (rows := rows[rows["how"].isin([How.NONE, How.SEVERAL]) & (rows["reply"] != "")]).empty
    ):
        return run
    progress("judging the replies that are off format")
    options = (item.options for item in map(item_in, rows["id"], rows["key"]))
    judged = judged_answers(judge, data.access, list(zip(rows["reply"], options, strict=True)))
    answers = pd.Series(judged.answers, rows.index).reindex(run.table.index, fill_value="")
    table, unfinished = run.table.assign(judged=answers), run.provisional or judged.failed
    return replace(run, table=table, notes=(*run.notes, judged.note), provisional=unfinished)


def _prompter(opened: OpenModel, data: LanguageData) -> Prompter:
    """Make the scenario's prompter, with the joint method for a model that cannot score options."""
    use, capabilities, kind = opened.use, opened.model.capabilities, data.item_set.kind
    chat = use.as_chat(capabilities)
    method = data.scenario.method if kind in WITH_OPTIONS else None
    if method in ("separate", "calibrated") and not _can_score(capabilities, chat):
        if capabilities.score and use.chat == "auto":
            chat = False
        else:
            method = "joint"
    references = (text for item in (*data.item_set.items, *data.item_set.pool) for text in item.references)
    multiline = kind == "qa" and any("\n" in text for text in references)
    max_tokens = data.scenario.max_tokens or _MAX_TOKENS["summarization" if multiline else kind]
    may_reason = data.scenario.max_tokens is None
    wording = data.item_set.wording
    return Prompter(kind, wording, method, chat, max_tokens, use.thinking_tokens, multiline, may_reason)


def _can_score(capabilities: Capabilities, chat: bool) -> bool:
    return capabilities.score_chat if chat else capabilities.score


def _source(reply: Reply, written: bool) -> Reply:
    usage = Usage(output_tokens=reply.usage.output_tokens if written else None)
    return Reply(reply.status, usage=usage, served_by=reply.served_by, date=reply.date)


@dataclass(frozen=True, repr=False)
class _Shard:
    """One trial of one group of items. `sources` say only when, by what and how long."""

    rows: list[dict[str, Any]]
    sources: set[Reply]
    timings: list[dict[str, Any]]
    peak_bytes: int | None


@dataclass(repr=False)
class _Session:
    """An open model. `altered` has the perturbed items, by item and perturbation, for all trials."""

    data: LanguageData
    opened: OpenModel
    prompter: Prompter
    progress: Progress
    altered: dict[str, dict[str, Perturbed]] = field(default_factory=dict)

    def examples(self, trial: int) -> list[Item]:
        """Draw the examples that all prompts of a trial share."""
        item_set, scenario = self.data.item_set, self.data.scenario
        return class_covering(item_set.pool, item_set.kind, scenario.shots, scenario.trial_seeds[trial])

    def shard(self, place: tuple[int, int]) -> _Shard:
        """Ask one group of items, given by its trial and its first item."""
        trial, start = place
        items, scenario, opened = self.data.item_set.items, self.data.scenario, self.opened
        self.progress(f"trial {trial + 1} of {len(scenario.trial_seeds)}, {start / len(items):.0%} done")
        forms = [self._forms(item) for item in items[start : start + _ITEMS_AT_ONCE]]
        replies, loaded = dict[Request, Reply](), opened.model.loaded_bytes
        opened.gpu_bytes()  # Forgets the earlier peak.
        with measured() as cost:
            queries = list(self._queries(forms, self.examples(trial), trial))
            originals = [query for query in queries if query.variant == ORIGINAL]
            timed = originals[: scenario.timed + 1] if trial == start == 0 and scenario.timed else []
            with timed_around(opened, timed, replies, self.prompter) as timings:
                ask(opened, [sent for query in queries for sent in query.requests], replies, self.prompter)
        ran = opened.in_this_process and not all(reply.stored for reply in replies.values())
        return _Shard(
            [self._row(trial, query, [replies[sent] for sent in query.requests]) for query in queries],
            {_source(reply, isinstance(request, Generate)) for request, reply in replies.items()},
            timings,
            loaded + cost.added_bytes + opened.gpu_bytes() if ran else None,
        )

    def _forms(self, item: Item) -> dict[str, Item]:
        """Give an item and its perturbed forms, less those whose change the prompt does not show."""
        kind, scenario = self.data.item_set.kind, self.data.scenario
        if item.id not in self.altered:
            self.altered[item.id] = {n: perturb_item(n, item, kind, scenario.seed) for n in scenario.variants}
        seen = self.prompter.question(item)
        altered = self.altered[item.id].items()
        return {ORIGINAL: item} | {
            name: form.item for name, form in altered if self.prompter.question(form.item) != seen
        }

    def _queries(
        self, forms: Sequence[Mapping[str, Item]], examples: Sequence[Item], trial: int
    ) -> Iterator[Query]:
        fitting = examples_that_fit(self.opened.model, self.prompter, forms, examples)
        with_likelihood = (
            trial == 0
            and self.data.scenario.bits_per_byte
            and self.prompter.kind in WITH_LIKELIHOOD
            and _can_score(self.opened.model.capabilities, self.prompter.chat)
        )
        for variants, shots in zip(forms, fitting, strict=True):
            for variant, item in variants.items():
                yield Query(variant, item, shots, self.prompter.requests(item, examples[:shots]))
            if with_likelihood:
                request = self.prompter.likelihood(variants[ORIGINAL], examples[:shots])
                yield Query(LIKELIHOOD, variants[ORIGINAL], shots, (request,))

    def _row(self, trial: int, query: Query, replies: Sequence[Reply]) -> dict[str, Any]:
        if query.variant == LIKELIHOOD:
            scored = self.prompter.continuation(self.prompter.answer(query.item))
            answer = Answer(replies[0].status.value, replies[0].detail, scored)
            return answer_row(trial, query, answer, "", ()) | {"logprob": replies[0].logprob, "asked": ""}
        answer = answer_from(replies, query.item, self.prompter)
        asked = {"asked": gist(query.item.question, answer.reply) if self.prompter.kind == "qa" else ""}
        if trial or self.data.access.restricted:
            return answer_row(trial, query, answer, "", ()) | asked
        changes = self.altered[query.item.id][query.variant].changes if query.variant else ()
        row = answer_row(trial, query, answer, self.prompter.question(query.item), changes)
        return row | asked | {"right": self.prompter.answer(query.item)}
