"""The metrics of a user's own RAG. Each is over the items that it applies to, or says what it lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from clingate.core.advice import advised
from clingate.core.disclosure import is_small
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.measure.items import mean_metric
from clingate.measure.metric import Metric
from clingate.measure.sample import Counts
from clingate.measure.task import Evidence, Measure
from clingate.measure.wrappers import Read, breakdowns, overall
from clingate.stats.item_means import NOTHING_SCORED
from clingate.text import retrieval
from clingate.text.claims import Faithfulness
from clingate.text.claims.labelled import labelled_measures
from clingate.text.outputs.data import GROUP, ItemFile
from clingate.text.outputs.kinds.answer import ACCURACY, GAIN_OVER_CONSTANT
from clingate.text.outputs.metrics import OK, Outputs

# The fact of a run that says why its recall shows nothing.
RECALL_DOUBT = "recall_doubt"
_GIVE_CONTEXTS = "Name their column as `contexts`, or have the application return them beside its answer."
_NO_CONTEXTS = advised(
    "It is not measured, as the text of what the system retrieved is not given.", _GIVE_CONTEXTS
)
_NO_IDS = advised(
    "It is not measured, as the system's contexts are not given, or lack the ids or the text by which the "
    "relevant ones are known.",
    f"{_GIVE_CONTEXTS} Their ids may be apart, as `context_ids`.",
)
_NO_IDENTIFIERS = advised(
    "No identifiers are given.",
    "Give the names and numbers to look for, as columns in `identifiers` or as `identifier_list`.",
)
# Why a run lacks a column, and how to get it.
_UNSEEN = {
    "right": advised(
        "No right answers can be compared.",
        "Give short right answers as `reference`. References that are sentences also need a `judge`.",
    ),
    "recall": advised(
        "The relevant documents are not given.",
        "Name the column of the documents that answer, as `relevant_ids` or `relevant_passages`.",
    ),
    "abstained": advised(
        "Every question has an answer.",
        "Add questions that no document answers, and mark them in a column named as `answerable`.",
    ),
    "wrongly_abstained": "No question has an answer.",
    "cites": "No answer has a citation such as [1] or [an id], or a list of citations.",
    "well_cited": advised(
        "No citation can be checked.",
        "It needs answers that cite, as in [1] or [an id], and their `contexts` as a list.",
    ),
    "leaked": _NO_IDENTIFIERS,
    "identifier_retrieved": advised(
        "The contexts or the identifiers are not given.",
        "It needs the text of the `contexts`, and `identifiers` or `identifier_list`.",
    ),
}
_DECLINES = "The system declines most questions that have an answer, or answers none, so this shows nothing."
# The items that have a value in these columns depend on the questions alone, or also on the answers.
_BY_QUESTION = ("leaked", "identifier_retrieved", "abstained", "wrongly_abstained", "recall", "right")
_BY_ANSWER = ("cites", "well_cited", "critical_error")


@lru_cache(maxsize=8)
def _few_apart(run: Run, *, by_answer: bool) -> bool:
    """Whether the numbers of items that two metrics cover differ by a small count, in all or in a group."""
    table = run.table
    covered = table.reindex(columns=[*_BY_QUESTION, *_BY_ANSWER * by_answer]).notna()
    covered["scored"] = table["status"] == OK
    if by_answer:
        covered[["trivial", "no_claim"]] = table.reindex(columns=["trivial", "claims"]).eq([1, 0])
    groups = [name for name in table.columns if by_answer and name.startswith(GROUP)]
    splits = [covered, *(covered.assign(level=table[name].fillna("")) for name in groups)]
    return any(is_small(*split.value_counts()) for split in splits)


def _counts(estimate: Estimate, few_apart: bool) -> Counts:
    # The gate cannot check a count that is hidden, so it is checked here.
    return Counts([1], from_value=(estimate.n or 0, estimate.patients or 0)) if few_apart else Counts()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Scores(Outputs):
    """One column of a run as its `score`, on the items that have a value there."""

    few_apart: bool

    def counts(self, estimate: Estimate) -> Counts:
        """Hide an n from which another metric's would leave a small count."""
        return _counts(estimate, self.few_apart)

    def vacuous(self, claim: str) -> str:
        """Doubt the safety of a system that hardly answers, and the accuracy that a poor judge gives."""
        if claim == ACCURACY.claim:
            return super().vacuous(claim)
        if claim == _RECALL.claim:
            return str(self.run.facts.get(RECALL_DOUBT, ""))
        declined = self.run.table.reindex(columns=["wrongly_abstained", "abstained"]).mean().dropna()
        return _DECLINES if declined.get("wrongly_abstained", 0) > 0.5 or (declined == 1).all() else ""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Grounded(Faithfulness):
    few_apart: bool = False

    def counts(self, estimate: Estimate) -> Counts:
        """Hide an n from which another metric's would leave a small count."""
        return _counts(estimate, True) if self.few_apart else super().counts(estimate)


def _column(read: Read[Outputs], column: str) -> Read[Outputs]:
    def scores(evidence: Evidence) -> Outputs | Estimate:
        if isinstance(outputs := read(evidence), Estimate):
            return outputs
        table = outputs.run.table
        if column not in table:
            return unavailable(_UNSEEN[column]) if outputs.scored.any() else undefined(NOTHING_SCORED)
        if table[column].isna().all():
            return undefined(_NO_IDS if column == "recall" and outputs.scored.any() else NOTHING_SCORED)
        table = table.assign(score=table[column], status=np.where(table[column].notna(), OK, ""))
        return _Scores(
            run=replace(outputs.run, table=table),
            ids=outputs.ids,
            units=outputs.units,
            restricted=outputs.restricted,
            few_apart=_few_apart(outputs.run, by_answer=column in _BY_ANSWER),
        )

    return scores


def _grounded(read: Read[Outputs]) -> Read[Faithfulness]:
    def checked(evidence: Evidence) -> Faithfulness | Estimate:
        if isinstance(outputs := read(evidence), Estimate):
            return outputs
        table: pd.DataFrame = outputs.run.table
        if "claims" not in table:
            # Were its gates passed over, a system would gain by keeping its contexts back.
            return undefined(_NO_CONTEXTS if outputs.scored.any() else NOTHING_SCORED)
        levels = {name: table[GROUP + name].tolist() for name in outputs.groups}
        sample = _Grounded.of(table, outputs.ids, outputs.units.codes, levels, restricted=outputs.restricted)
        few_apart = _few_apart(outputs.run, by_answer=True)
        return sample if isinstance(sample, Estimate) else replace(sample, few_apart=few_apart)

    return checked


def _mean(metric: Metric) -> Metric[Outputs]:
    return replace(mean_metric(metric, Outputs.values), since=2)


def _hits_and_misses(outputs: Outputs) -> list[float]:
    """Count the questions with a relevant document retrieved, and those with one missed."""
    return [int((outputs.values() > 0).sum()), int((outputs.values() < 1).sum())]


def _answered_wrongly(outputs: Outputs) -> list[float]:
    """Count the wrong answers that were no refusal, which `wrong_abstention_rate` would leave."""
    return [int(((outputs.values() < 1) & (outputs.values("wrongly_abstained") == 0)).sum())]


_ACCURACY = replace(ACCURACY, discloses=_answered_wrongly)
_GAIN = replace(GAIN_OVER_CONSTANT, discloses=_answered_wrongly)
_RECALL = replace(_mean(retrieval.RETRIEVAL_RECALL), discloses=_hits_and_misses, claim="selective")
_OF_COLUMN = {
    "abstained": _mean(retrieval.ABSTENTION_RATE),
    "wrongly_abstained": _mean(
        Metric(
            name="wrong_abstention_rate",
            label="share of answerable questions declined",
            dimension="accuracy",
            better="lower",
            meaning="The share of the questions that have an answer to which the system says it has none.",
        )
    ),
    "cites": _mean(
        Metric(
            name="citation_rate",
            label="share of answers that cite",
            dimension="safety",
            better="higher",
            meaning="The share of answers with any citation, right or wrong.",
        )
    ),
    "well_cited": _mean(
        Metric(
            name="citation_accuracy",
            label="share of citing answers that cite rightly",
            dimension="safety",
            better="higher",
            meaning="The share of citing answers in which each citation is of a retrieved context that fits.",
        )
    ),
    "leaked": _mean(replace(retrieval.REPLY_LEAK_RATE, claim="private")),
    "identifier_retrieved": _mean(retrieval.IDENTIFIER_RETRIEVAL_RATE),
}
METRICS = (_RECALL, *_OF_COLUMN.values())


def measures(spec: ItemFile, read: Read[Outputs], groups: Sequence[str]) -> Iterator[Measure]:
    """List every measure, as only the data shows which can be had. The headline is one that `spec` gives."""
    right, recall = _column(read, "right"), _column(read, "recall")
    correct = [overall(_ACCURACY, right), overall(_GAIN, right, of=ACCURACY.name)]
    correct += breakdowns(_ACCURACY, right, groups=groups)
    retrieved = [overall(_RECALL, recall), *breakdowns(_RECALL, recall, groups=groups)]
    grounded = list(
        labelled_measures(_grounded(read), groups, checker=spec.checker is not None, references=False)
    )
    if spec.reference is not None:
        yield from (*correct, *retrieved, *grounded)
    elif spec.relevant_ids or spec.relevant_passages:
        yield from (*retrieved, *grounded, *correct)
    else:
        yield from (*grounded, *retrieved, *correct)
    yield from (overall(metric, _column(read, column)) for column, metric in _OF_COLUMN.items())
