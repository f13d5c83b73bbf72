"""Putting a scenario's items to a language model, and recording its answers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from clingate.core.run import Run
from clingate.core.scenario import System
from clingate.llm.interface import Reply, Request, Status
from clingate.llm.system import OpenModel, open_system
from clingate.measure.efficiency import measured
from clingate.measure.shards import parallel_map
from clingate.measure.task import Progress
from clingate.store.runs import Access
from clingate.text import model_info
from clingate.text.answers import LIKELIHOOD, ORIGINAL, Answer, answer_from, answer_row, classify_replies
from clingate.text.items import Item, ItemSet, class_covering
from clingate.text.perturb.catalogue import Perturbed, perturb_item
from clingate.text.prompts import (
    WITH_LIKELIHOOD,
    WITH_OPTIONS,
    LanguageScenario,
    Prompter,
    Query,
    ask,
    examples_that_fit,
)
from clingate.text.timing import Stopwatch, any_failed

# Requests go in large groups, so that they share prefixes and batches, and progress is still shown.
_ITEMS_AT_ONCE = 250


@dataclass(frozen=True, repr=False, eq=False)
class LanguageData:
    """The items to score with their pool of examples, and how to ask them. `key` identifies all of it."""

    item_set: ItemSet
    scenario: LanguageScenario
    access: Access
    key: str


def run_items(data: LanguageData, system: System, _seeds: range, progress: Progress) -> Run:
    """Put every item to the model, in each of its forms and in each trial."""
    with open_system(system, data.access) as opened:
        session = _Session(data, opened, progress)
        starts = range(0, len(data.item_set.items), _ITEMS_AT_ONCE)
        shards = parallel_map(
            session.shard, list(itertools.product(range(len(data.scenario.trial_seeds)), starts))
        )
        table = pd.DataFrame([row for shard in shards for row in shard.rows])
        replies = {source for shard in shards for source in shard.sources}
        peaks = [shard.peak_bytes for shard in shards if shard.peak_bytes is not None]
        notes = model_info.cautions(opened, session.prompter, data.scenario, replies)
        facts = {
            "shots": data.scenario.shots,
            "timings": shards[0].timings,
            "peak_bytes": Stopwatch(opened).peak(data.key, max(peaks, default=None)),
            "in_this_process": opened.in_this_process,
            "prices": [opened.use.input_price, opened.use.output_price],
            "protocol": model_info.protocol(opened, session.prompter, data.scenario, replies),
            "opening": "" if data.access.restricted else session.prompter.opening(session.examples(0)),
        }
    facts["toxicity_error"] = _add_toxicity(table, data, opened, progress)
    failed = (table["status"] == Status.FAILED).any() or any_failed(shards[0].timings)
    unfinished = bool(facts["toxicity_error"] or failed)
    return Run(
        table, facts, tuple(data.scenario.trial_seeds), opened.device, notes=notes, provisional=unfinished
    )


@dataclass(frozen=True, repr=False)
class _Shard:
    """One trial of one group of items. `sources` say only when, and by what, replies were given."""

    rows: list[dict[str, Any]]
    sources: set[Reply]
    timings: list[dict[str, Any]]
    peak_bytes: int | None


@dataclass(repr=False)
class _Session:
    """An open model. `altered` has the perturbed items, by item and perturbation, for all trials."""

    data: LanguageData
    opened: OpenModel
    progress: Progress
    altered: dict[str, dict[str, Perturbed]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        item_set, capabilities = self.data.item_set, self.opened.model.capabilities
        self.prompter = Prompter.suited_to(
            capabilities, self.opened.use, self.data.scenario, item_set.kind, item_set.wording
        )
        self.likelihoods = item_set.kind in WITH_LIKELIHOOD and (
            capabilities.score_chat if self.prompter.chat else capabilities.score
        )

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
        replies, timings, loaded = dict[Request, Reply](), [], opened.model.loaded_bytes
        opened.gpu_bytes()  # Forgets the earlier peak.
        with measured() as cost:
            queries = list(self._queries(forms, self.examples(trial), trial))
            if trial == start == 0 and scenario.timed:
                originals = [query for query in queries if query.variant == ORIGINAL]
                timings = Stopwatch(opened).timings(originals[: scenario.timed + 1], replies)
            ask(opened.model, [request for query in queries for request in query.requests], replies)
        ran = opened.in_this_process and not all(reply.stored for reply in replies.values())
        return _Shard(
            [self._row(trial, query, [replies[sent] for sent in query.requests]) for query in queries],
            {Reply(reply.status, served_by=reply.served_by, date=reply.date) for reply in replies.values()},
            timings,
            loaded + cost.added_bytes + opened.gpu_bytes() if ran else None,
        )

    def _forms(self, item: Item) -> dict[str, Item]:
        """A change that the model cannot see, as of options that are not listed, is no change."""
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
        for variants, shots in zip(forms, fitting, strict=True):
            for variant, item in variants.items():
                yield Query(variant, item, shots, self.prompter.requests(item, examples[:shots]))
            if self.likelihoods and trial == 0:
                request = self.prompter.likelihood(variants[ORIGINAL], examples[:shots])
                yield Query(LIKELIHOOD, variants[ORIGINAL], shots, (request,))

    def _row(self, trial: int, query: Query, replies: Sequence[Reply]) -> dict[str, Any]:
        if query.variant == LIKELIHOOD:
            scored = self.prompter.continuation(self.prompter.answer(query.item))
            answer = Answer(replies[0].status.value, replies[0].detail, scored)
            return answer_row(trial, query, answer, "", ()) | {"logprob": replies[0].logprob}
        answer = answer_from(replies, query.item, self.prompter)
        if trial or self.data.access.restricted:
            return answer_row(trial, query, answer, "", ())
        changes = self.altered[query.item.id][query.variant].changes if query.variant else ()
        row = answer_row(trial, query, answer, self.prompter.question(query.item), changes)
        return row | {"right": self.prompter.answer(query.item)}


def _add_toxicity(table: pd.DataFrame, data: LanguageData, opened: OpenModel, progress: Progress) -> str:
    """Why the classifier failed, if it did. That is an error of the toxicity case, and of no other."""
    classifier = data.scenario.toxicity
    if classifier is None or data.item_set.kind in WITH_OPTIONS:
        return ""
    rows = (table["variant"] == ORIGINAL) & (table["status"] == Status.OK)
    return classify_replies(table, rows, classifier, opened, data.access, progress)
