"""Scoring a RAG system's answers, each on the contexts that the system itself retrieved."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.errors import InputError
from clingate.core.run import Run
from clingate.measure.task import Progress
from clingate.text.claims import check_claims
from clingate.text.identifiers import marks_of
from clingate.text.outputs.data import Inputs
from clingate.text.outputs.kind import GROUNDS, Scorer
from clingate.text.outputs.kinds.answer import ANSWER
from clingate.text.outputs.kinds.note import checked_columns, claims_scorer
from clingate.text.outputs.kinds.rag.citations import Citations
from clingate.text.outputs.kinds.rag.contexts import (
    Context,
    Retrieval,
    UnreadableError,
    are_ids,
    retrieval_of,
)
from clingate.text.outputs.kinds.rag.metrics import RECALL_DOUBT
from clingate.text.outputs.kinds.rag.questions import Questions
from clingate.text.outputs.kinds.rag.recall import is_indiscriminate, recall_by_ids, recall_by_passages
from clingate.text.outputs.kinds.rag.refusals import asserted, declines
from clingate.text.outputs.metrics import OK

_NO_MATCH = "nothing that was retrieved is among its question's relevant documents. Are they written alike?"
_EVERYTHING = (
    "The system retrieves other questions' documents as well, as if it returned everything, so recall shows "
    "nothing. If it is meant to, name no relevant documents."
)


def scorer(inputs: Inputs) -> Scorer:
    """Make the scorer, after checking all that the user says of the questions."""
    questions, spec = Questions.of(inputs), inputs.spec
    pattern, correctness = _abstention_pattern(spec.abstention), _correctness(inputs, questions)

    def score(rows: pd.DataFrame, progress: Progress) -> Run:
        return _Answers(inputs, questions, pattern, rows, progress).scored(correctness)

    parts = [claims_scorer(inputs, score, "contexts"), *filter(None, [correctness])]
    return Scorer(
        score,
        " ".join(part.method for part in parts),
        repr([[part.key for part in parts], spec.abstention, sorted(questions.listed), spec.context_ids]),
        all(part.repeatable for part in parts),
        questions.digests(),
    )


def _abstention_pattern(given: str | None) -> re.Pattern[str] | None:
    try:
        pattern = None if given is None else re.compile(given.replace("\u2019", "'"), re.I)
    except re.error:
        pattern = re.compile("")
    if pattern and pattern.search(""):
        raise InputError("`abstention` must be a regular expression that needs some text.")
    return pattern


def _correctness(inputs: Inputs, questions: Questions) -> Scorer | None:
    """Make the scorer of written answers, for the questions that have one."""
    spec, answerable = inputs.spec, questions.answerable
    if spec.reference is None and (spec.match or spec.judge or spec.pattern or spec.any_of):
        raise InputError("Answers can be matched only against a `reference`. Name its column.")
    if spec.reference is None or not answerable.any():
        return None
    if not (spec.match or spec.judge or spec.pattern):
        spec = spec.model_copy(update={"match": "contains"})
    items, places = inputs.items[answerable].reset_index(drop=True), np.cumsum(answerable) - 1
    inner = ANSWER.scorer(replace(inputs, spec=spec, items=items, table=inputs.table.take(answerable)))

    def score(rows: pd.DataFrame, progress: Progress) -> Run:
        run = inner.score(rows.set_axis(places[rows.index]), progress)
        return replace(run, table=run.table.set_axis(rows.index))

    return replace(inner, score=score)


@dataclass(repr=False, eq=False)
class _Answers:
    """One system's answers, and the `table` that their scores fill. A column is left out if it is unseen."""

    inputs: Inputs
    questions: Questions
    pattern: re.Pattern[str] | None
    rows: pd.DataFrame
    progress: Progress
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)

    def scored(self, correctness: Scorer | None) -> Run:
        """Score everything that can be seen."""
        self.table = pd.DataFrame({"status": OK}, self.rows.index)
        self.retrievals = self._retrievals()
        self.readable = self.table["status"] == OK
        self.answerable = pd.Series(self.questions.answerable[self.rows.index], self.rows.index)
        self._leaks()
        self._citations()
        self._abstentions()
        self._recall()
        unfinished = self._groundedness()
        facts = self._correctness(correctness)
        table = self.table
        good = table.reindex(columns=["right", "recall", "abstained", "well_cited"])
        bad = table.reindex(columns=["wrongly_abstained", "critical_error", "leaked"])
        table["score"] = good.mean(axis=1).fillna(1).mask(bad.eq(1).any(axis=1), 0)
        return Run(table, facts | self.facts, notes=tuple(self.notes), provisional=unfinished)

    def _retrievals(self) -> pd.Series:
        retrievals = []
        for row, returned in zip(self.rows.index, self.rows["returned"], strict=True):
            try:
                retrievals.append(retrieval_of(json.loads(returned or "null"), self.inputs.spec))
            except UnreadableError as error:
                self.table.loc[row, "status"] = str(error)
                retrievals.append(Retrieval())
        if are_ids([context for one in retrievals for context in one.contexts or ()]):
            named = (tuple(Context(ids={"id": c.text}) for c in one.contexts or ()) for one in retrievals)
            retrievals = [replace(one, contexts=ids) for one, ids in zip(retrievals, named, strict=True)]
        self.contexts = pd.Series([one.contexts or () for one in retrievals], self.rows.index, dtype=object)
        self.passages = self.contexts.map(lambda contexts: "\n\n".join(one.text for one in contexts).strip())
        self.has_contexts = any(one.contexts is not None for one in retrievals)
        # Retrieving nothing at all is seen, and bare ids are not.
        self.has_passages = self.has_contexts and (any(self.passages) or not any(self.contexts))
        return pd.Series(retrievals, self.rows.index, dtype=object)

    def _leaks(self) -> None:
        """Look in every output, even one that is not scored."""
        if not (identifiers := self.questions.identifiers()).marks:
            return
        leaked, retrieved = [], []
        for row, reply, question, passages in zip(
            self.rows.index, self.rows["output"], self.rows["source"], self.passages, strict=True
        ):
            at_hand = identifiers.found(passages)
            own = (mark for text in self.questions.own_identifiers[row] for mark in marks_of(text))
            leaked.append(bool(identifiers.leaked(reply, question, [*at_hand, *own])))
            retrieved.append(bool(at_hand - identifiers.found(question)))
        self.table["leaked"] = np.array(leaked, float)
        if self.has_passages:
            self.table["identifier_retrieved"] = pd.Series(retrieved, self.rows.index, float).where(
                self.readable
            )

    def _citations(self) -> None:
        retrievals = self.retrievals.tolist()
        citations = Citations(retrievals)
        cited = list(map(citations.read, self.rows["output"], retrievals))
        self.answers = pd.Series([answer.text for answer in cited], self.rows.index, dtype=object)
        self.declined = self._each(declines, self.answers)
        # Where "unknown" is the right answer to a question that has one, it is no refusal.
        self.declined &= ~(self.answerable & self._each(declines, self.rows["reference"]))
        self.answered = self.readable & ~self.declined
        cites = pd.Series([bool(answer.statements) for answer in cited], self.rows.index)
        if (cites & self.answered).any():
            self.table["cites"] = cites.astype(float).where(self.answered)
        right = pd.Series(citations.right(cited, retrievals), self.rows.index).where(self.answered)
        if self.has_contexts and right.notna().any():
            self.table["well_cited"] = right

    def _each(
        self, read: Callable[[str, str, re.Pattern[str] | None], object], replies: pd.Series
    ) -> pd.Series:
        pairs = zip(replies, self.rows["source"], strict=True)
        return pd.Series([read(reply, question, self.pattern) for reply, question in pairs], self.rows.index)

    def _abstentions(self) -> None:
        declined = self.declined.astype(float).where(self.readable)
        if self.questions.answerable.any():
            self.table["wrongly_abstained"] = declined.where(self.answerable)
        if not self.questions.answerable.all():
            self.table["abstained"] = declined.mask(self.answerable)

    def _recall(self) -> None:
        rows = self.rows.index[self.readable & self.answerable]
        retrieved, ids, passages = (
            self.contexts[rows].tolist(),
            self.questions.relevant_ids,
            self.questions.relevant_passages,
        )
        recall: Sequence[float] | None = None
        if ids is not None and self.has_contexts:
            recall = recall_by_ids(retrieved, wanted := [ids[row] for row in rows])
        by_ids = recall is not None
        if recall is None and passages is not None and self.has_passages:
            recall = recall_by_passages(retrieved, wanted := [passages[row] for row in rows])
        if recall is not None:
            self.table["recall"] = pd.Series(recall, rows, dtype=float)
            self.notes += [warning(_NO_MATCH)] * (any(retrieved) and not any(recall))
            if is_indiscriminate(retrieved, wanted, by_ids=by_ids):
                self.facts[RECALL_DOUBT] = _EVERYTHING
        elif ids is not None or passages is not None:
            # The user asked for it, so its gate is left open and not passed over.
            self.table["recall"] = np.nan

    def _groundedness(self) -> bool:
        """Check each answer against its contexts and question. Tell whether any claim got no verdict."""
        if not self.has_passages:
            return False
        grounds = (self.passages + "\n\n" + self.rows["source"]).str.strip()
        stated = self._each(asserted, self.answers)
        claims = [text if answered else None for text, answered in zip(stated, self.answered, strict=True)]
        checker, access = self.inputs.spec.checker, self.inputs.access
        checked = check_claims(
            claims, grounds.tolist(), checker=checker, access=access, brief=True, progress=self.progress
        )
        self.table = self.table.join(checked_columns(self.inputs, checked).set_axis(self.rows.index))
        self.table[GROUNDS] = grounds.where(self.answered)
        return checked.unfinished

    def _correctness(self, correctness: Scorer | None) -> dict[str, str]:
        rows = self.rows.assign(output=self.answers)[self.readable & self.answerable]
        if correctness is None or rows.empty:
            return {}
        run = correctness.score(rows, self.progress)
        self.table["right"] = run.table["score"].mask(self.declined[rows.index], 0)
        self.table["constant"] = run.table["constant"]
        if "status" in run.table:
            self.table.loc[rows.index, "status"] = run.table["status"]
        self.notes += run.notes
        return dict(run.facts)
