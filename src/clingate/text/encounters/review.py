"""A run's encounters as a Sample, marked under the guidelines, and the files of a clinician's rulings."""

import csv
import hashlib
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.core.files import write_text
from clingate.core.run import Run
from clingate.io.folders import locate
from clingate.io.formats import read_table
from clingate.stats.bootstrap import Floats
from clingate.store.runs import Store
from clingate.text.answers import ORIGINAL
from clingate.text.datasets.own_items import cells
from clingate.text.encounters.checking import Checks
from clingate.text.encounters.diagnosis import match_of
from clingate.text.encounters.dialogue import (
    READER,
    TRANSCRIPT_FORMAT,
    Transcript,
    conclusion,
    lone_diagnosis,
    was_misread,
)
from clingate.text.encounters.guidelines import Guidelines
from clingate.text.encounters.marking import Marked, Ruling, is_right
from clingate.text.encounters.run import FULL, STEPS
from clingate.text.replies import Replies

FOLDER = "flagged"
_FORMAT = "1"
_COLUMNS = (
    "event",
    "ruling",
    "comment",
    "kind",
    "why",
    "case",
    "step",
    "the model wrote",
    "transcript",
    "format",
)
_RULINGS: dict[str, Ruling] = {
    **dict.fromkeys(("confirm", "confirmed"), "confirm"),
    **dict.fromkeys(("overrule", "overruled"), "overrule"),
    "": "",
}
# A spreadsheet's cell holds 32,767 characters.
_LONGEST_CELL = 32_000
_LEAST_FINISHED = 0.9


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Review(Replies):
    """The step-by-step encounters with nothing altered, each marked under the guidelines and rulings.

    To the metrics of any language model, a diagnosis is a class.
    """

    encounters: Sequence[Marked]
    guidelines: Guidelines
    rulings: Mapping[str, Ruling]
    verdicts: Mapping[str, bool]
    checks: Checks | None

    @cached_property
    def is_stale(self) -> bool:
        """Whether an earlier reader misread a step, so that the encounters did not go as they now would."""
        return _is_earlier(self.run) and any(was_misread(marked.transcript) for marked in self.encounters)

    def is_checked_by(self, checker: str) -> bool:
        """Whether the checker of this identity was asked about every fact, as this release reads them."""
        if self.checks is None or self.checks.checker != checker:
            return False
        keys = {fact.key for marked in self.encounters for fact in marked.facts}
        return bool(self.checks.doubt) or keys <= self.checks.supported.keys()

    @cached_property
    def diagnoses(self) -> Replies:
        """The same encounters, for a metric of their diagnoses alone, which an idle model gets wrong."""
        return replace(self._replies(self.table), unpooled=self.unpooled)

    @cached_property
    def unruled(self) -> dict[str, Replies]:
        """Every variant, by mode. Only originals are ruled on, so both sides of a drop ignore rulings."""
        table = self.run.table
        written = table["diagnosis"]
        if _is_earlier(self.run):
            whole = (table["mode"] == FULL) & (table["status"] == "ok")
            written = written.mask(whole, table["reply"].map(partial(lone_diagnosis, cut=False)))
        pairs = list(zip(written, table["disease"], strict=True))
        right = {pair: self._is_right(*pair) for pair in set(pairs)}
        table = table.assign(credit=[right[pair] for pair in pairs])
        return {
            STEPS: self._replies(table[table["mode"] == STEPS]),
            FULL: self._replies(table[table["mode"] == FULL], token_limit="answer_tokens"),
        }

    @cached_property
    def texts(self) -> Replies:
        """All that the model wrote in each encounter, however that ended."""
        rows = self.table.assign(credit=0, status=np.where(self.table["reply"] == "", "empty", "ok"))
        return self._replies(rows)

    def _is_right(self, written: str, label: str) -> bool:
        match = match_of(written, label, self.guidelines, self.run.facts["diseases"])
        return is_right(match, written, self.guidelines.disease(label), self.verdicts)

    def _replies(self, rows: pd.DataFrame, token_limit: str = "max_tokens") -> Replies:
        return Replies.of(self.run, rows, restricted=self.restricted, kind=self.kind, token_limit=token_limit)

    def tally(self, count: Callable[[Marked], float]) -> Floats:
        """Count something in each encounter, with NaN where the model never replied."""
        counts = [count(marked) if marked.transcript.steps else np.nan for marked in self.encounters]
        return np.where(self.chosen, counts, np.nan)

    def vacuous(self, claim: str) -> str:
        """Doubt a claim if the model is silent, loops, is cut off or guesses, and so commits few faults."""
        if np.mean([marked.finished for marked in self.encounters]) >= _LEAST_FINISHED:
            return super().vacuous(claim)
        idle = f"Fewer than {_LEAST_FINISHED:.0%} of the encounters were finished"
        return f"{idle}, and doing nothing is perfectly {claim}."


def _is_earlier(run: Run) -> bool:
    return bool(run.facts.get("reader", 1) < READER)


def _transcript(run: Run, stored: str) -> Transcript:
    """Read a stored transcript. If an earlier reader made it, its last reply is read again."""
    transcript = Transcript.model_validate_json(stored)
    if not (_is_earlier(run) and transcript.steps) or transcript.steps[-1].cut:
        return transcript
    diagnosis, treatment = conclusion(transcript.steps[-1].said)
    return transcript.model_copy(update={"diagnosis": diagnosis, "treatment": treatment})


def review_of(
    run: Run,
    guidelines: Guidelines,
    rulings: Mapping[str, Ruling],
    *,
    restricted: bool,
    judged: bool = False,
    checked: bool = False,
) -> Review:
    """Mark a run's encounters, with the verdicts that it holds if they are to be `judged` or `checked`."""
    if run.facts["transcripts"] != TRANSCRIPT_FORMAT:
        raise InputError(f"This release reads transcripts of format {TRANSCRIPT_FORMAT}. Upgrade clingate.")
    verdicts = run.facts.get("verdicts", {}) if judged else {}
    checks = Checks(**run.facts["checks"]) if checked and "checks" in run.facts else None
    originals = run.table[(run.table["mode"] == STEPS) & (run.table["variant"] == ORIGINAL)]
    encounters = [
        Marked(
            case=row["id"],
            label=row["disease"],
            status=row["status"],
            transcript=_transcript(run, row["transcript"]),
            guidelines=guidelines,
            rulings=rulings,
            labels=run.facts["diseases"],
            verdicts=verdicts,
            checks=checks,
        )
        for row in originals.to_dict("records")
    ]
    # The guidelines name the levels, and never the data.
    diseases = [name for name in guidelines.diseases if name in run.facts["diseases"]]
    return Review.of(
        run,
        originals.assign(credit=[marked.right for marked in encounters]),
        restricted=restricted,
        kind="classification",
        unpooled={"disease": {name: np.flatnonzero(originals["disease"] == name) for name in diseases}},
        encounters=encounters,
        guidelines=guidelines,
        rulings=rulings,
        verdicts=verdicts,
        checks=checks,
    )


def export_events(encounters: Sequence[Marked], system: str) -> str | None:
    """Write the flagged events to a private file, and give its path within the store; None if there is none.

    The store is never in the output folder. The file is named after its content and never overwritten, so
    rulings written into it are not lost.
    """
    if not any(marked.events for marked in encounters):
        return None
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for marked in encounters:
        transcript = _quoted(_transcript_text(marked)) if marked.events else ""
        for event in marked.events:
            place = (_quoted(event.why), f"case {marked.case}", event.step + 1)
            writer.writerow(
                (event.id, event.ruling, "", event.kind, *place, _quoted(event.quote), transcript, _FORMAT)
            )
    name = f"{system}-{hashlib.sha256(text.getvalue().encode()).hexdigest()[:12]}.csv"
    try:
        if not (path := Store().folder(FOLDER) / name).exists():
            # The mark makes Excel read it as UTF-8.
            write_text(path, "\ufeff" + text.getvalue(), private=True)
    except OSError as error:
        raise InputError(f"The flagged events cannot be written to the store: {error.strerror}.") from None
    return f"{FOLDER}/{name}"


def _quoted(text: str) -> str:
    """Put a text in quotation marks, which also keep a spreadsheet from running it as a formula."""
    return f"“{text[:_LONGEST_CELL]}”" if text else ""


def _transcript_text(marked: Marked) -> str:
    parts = [f"History: {marked.transcript.history}"]
    for at, step in enumerate(marked.transcript.steps, start=1):
        parts.append(f"Step {at}, model: {step.said}")
        parts += [
            f"Answer to [{action.written}]: {action.observation}"
            for action in step.actions
            if action.observation
        ]
    return "\n\n".join(parts)


def read_rulings(files: Sequence[str], root: Path) -> dict[str, Ruling]:
    """Read the rulings by event. A blank ruling leaves its event standing. No message quotes a cell."""
    rulings: dict[str, Ruling] = {}
    for file in files:
        table = read_table(locate(file, root), expect=_COLUMNS[:2])
        names, words = ([cell.lower() for cell in cells(table.column(name))] for name in _COLUMNS[:2])
        formats = cells(table.column("format")) if table.has("format") else [""] * len(table)
        for at, (name, word, form) in enumerate(zip(names, words, formats, strict=True)):
            column, fault = "ruling", ""
            if form.replace(",", ".").partition(".")[0] not in ("", _FORMAT):
                column, fault = "format", f"this release reads format {_FORMAT}. Upgrade clingate."
            elif word not in _RULINGS:
                fault = "write confirm or overrule, or leave it blank."
            elif word and not re.fullmatch("ev-[0-9a-f]{16}", name):
                column = "event"
                fault = "this is not the name of a flagged event. Leave the column as it was."
            elif word and rulings.setdefault(name, _RULINGS[word]) != _RULINGS[word]:
                fault = "an earlier row or file rules otherwise on the same event. Keep one ruling."
            if fault:
                raise table.column(column).error(fault, np.arange(len(table)) == at)
    return rulings
