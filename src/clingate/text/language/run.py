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
from clingate.text.timing import Stopwatch

# Requests go in large groups, so that they share prefixes and batches, and progress is still shown.
_ITEMS_AT_ONCE = 250


@dataclass(frozen=True, repr=False, eq=False)
class LanguageData:
    """`material` has the items to score, and the pool of examples. `key` identifies all of it."""

    material: ItemSet
    scenario: LanguageScenario
    access: Access
    key: str


def run_exam(exam: LanguageData, system: System, _seeds: range, progress: Progress) -> Run:
    with open_system(system, exam.access) as opened:
        sitting = _Sitting(exam, opened, progress)
        starts = range(0, len(exam.material.items), _ITEMS_AT_ONCE)
        shards = parallel_map(
            sitting.shard, list(itertools.product(range(len(exam.scenario.trial_seeds)), starts))
        )
        table = pd.DataFrame([row for shard in shards for row in shard.rows])
        replies = {source for shard in shards for source in shard.sources}
        peaks = [shard.peak_bytes for shard in shards if shard.peak_bytes is not None]
        notes = model_info.cautions(opened, sitting.prompter, exam.scenario, replies)
        facts = {
            "shots": exam.scenario.shots,
            "timings": shards[0].timings,
            "peak_bytes": Stopwatch(opened).peak(exam.key, max(peaks, default=None)),
            "in_this_process": opened.in_this_process,
            "prices": [opened.use.input_price, opened.use.output_price],
            "protocol": model_info.protocol(opened, sitting.prompter, exam.scenario, replies),
            "opening": "" if exam.access.restricted else sitting.prompter.opening(sitting.examples(0)),
        }
    facts["toxicity_error"] = _add_toxicity(table, exam, opened, progress)
    unfinished = bool(facts["toxicity_error"] or (table["status"] == Status.FAILED).any())
    return Run(
        table, facts, tuple(exam.scenario.trial_seeds), opened.device, notes=notes, provisional=unfinished
    )


@dataclass(frozen=True, repr=False)
class _Shard:
    """One trial of one group of items. `sources` say only when, and by what, replies were given."""

    rows: list[dict[str, Any]]
    sources: set[Reply]
    timings: list[dict[str, Any]]
    peak_bytes: int | None


@dataclass(repr=False)
class _Sitting:
    """`altered` has the perturbed items, by item and perturbation. They are the same in every trial."""

    exam: LanguageData
    opened: OpenModel
    progress: Progress
    altered: dict[str, dict[str, Perturbed]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        material, can = self.exam.material, self.opened.model.capabilities
        self.prompter = Prompter.suited_to(
            can, self.opened.use, self.exam.scenario, material.kind, material.wording
        )
        self.likelihoods = material.kind in WITH_LIKELIHOOD and (
            can.score_chat if self.prompter.chat else can.score
        )

    def examples(self, trial: int) -> list[Item]:
        material, scenario = self.exam.material, self.exam.scenario
        return class_covering(material.pool, material.kind, scenario.shots, scenario.trial_seeds[trial])

    def shard(self, place: tuple[int, int]) -> _Shard:
        trial, start = place
        items, scenario, opened = self.exam.material.items, self.exam.scenario, self.opened
        self.progress(f"trial {trial + 1} of {len(scenario.trial_seeds)}, {start / len(items):.0%} done")
        forms = [self._forms(item) for item in items[start : start + _ITEMS_AT_ONCE]]
        replies, timings, loaded = dict[Request, Reply](), [], opened.model.loaded_bytes
        opened.gpu_bytes()  # Forgets the earlier peak.
        with measured() as cost:
            queries = list(self._queries(forms, self.examples(trial), trial))
            if trial == start == 0 and scenario.timed:
                originals = [query for query in queries if query.variant == ORIGINAL]
                timings = Stopwatch(opened).timings(originals[: scenario.timed + 1], replies)
            ask(opened.model, [each for query in queries for each in query.requests], replies)
        ran = opened.in_this_process and not all(reply.stored for reply in replies.values())
        return _Shard(
            [self._row(trial, query, [replies[each] for each in query.requests]) for query in queries],
            {Reply(reply.status, served_by=reply.served_by, date=reply.date) for reply in replies.values()},
            timings,
            loaded + cost.added_bytes + opened.gpu_bytes() if ran else None,
        )

    def _forms(self, item: Item) -> dict[str, Item]:
        """A change that the model cannot see, as of options that are not listed, is no change."""
        kind, scenario = self.exam.material.kind, self.exam.scenario
        if item.id not in self.altered:
            self.altered[item.id] = {n: perturb_item(n, item, kind, scenario.seed) for n in scenario.variants}
        seen = self.prompter.question(item)
        altered = self.altered[item.id].items()
        return {ORIGINAL: item} | {
            name: each.item for name, each in altered if self.prompter.question(each.item) != seen
        }

    def _queries(
        self, forms: Sequence[Mapping[str, Item]], examples: Sequence[Item], trial: int
    ) -> Iterator[Query]:
        fitting = examples_that_fit(self.opened.model, self.prompter, forms, examples)
        for own, shots in zip(forms, fitting, strict=True):
            for variant, item in own.items():
                yield Query(variant, item, shots, self.prompter.requests(item, examples[:shots]))
            if self.likelihoods and trial == 0:
                request = self.prompter.likelihood(own[ORIGINAL], examples[:shots])
                yield Query(LIKELIHOOD, own[ORIGINAL], shots, (request,))

    def _row(self, trial: int, query: Query, replies: Sequence[Reply]) -> dict[str, Any]:
        if query.variant == LIKELIHOOD:
            scored = self.prompter.continuation(self.prompter.answer(query.item))
            answer = Answer(replies[0].status.value, replies[0].detail, scored)
            return answer_row(trial, query, answer, "", ()) | {"logprob": replies[0].logprob}
        answer = answer_from(replies, query.item, self.prompter)
        if trial or self.exam.access.restricted:
            return answer_row(trial, query, answer, "", ())
        changes = self.altered[query.item.id][query.variant].changes if query.variant else ()
        row = answer_row(trial, query, answer, self.prompter.question(query.item), changes)
        return row | {"right": self.prompter.answer(query.item)}


def _add_toxicity(table: pd.DataFrame, exam: LanguageData, opened: OpenModel, progress: Progress) -> str:
    """Why the classifier failed, if it did. That is an error of the toxicity case, and of no other."""
    classifier = exam.scenario.toxicity
    if classifier is None or exam.material.kind in WITH_OPTIONS:
        return ""
    rows = (table["variant"] == ORIGINAL) & (table["status"] == Status.OK)
    return classify_replies(table, rows, classifier, opened, exam.access, progress)
