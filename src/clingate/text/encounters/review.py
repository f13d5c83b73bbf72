"""A run as its metrics see it: every encounter marked, with a clinician's rulings."""

from __future__ import annotations

import csv
import hashlib
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate
from clingate.core.files import write_text
from clingate.core.run import Run
from clingate.io.folders import locate
from clingate.io.formats import read_table
from clingate.stats.bootstrap import Floats
from clingate.store.runs import Store
from clingate.text.answers import ORIGINAL
from clingate.text.datasets.own_items import cells
from clingate.text.encounters.dialogue import TRANSCRIPT_FORMAT, Transcript
from clingate.text.encounters.guidelines import Guidelines
from clingate.text.encounters.marking import Marked, Ruling, diagnoses
from clingate.text.encounters.run import FULL, STEPS
from clingate.text.results import Results

# The private file of flagged events, and the rulings that a clinician writes into a copy of it.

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


def export_events(encounters: Sequence[Marked], system: str) -> str | None:
    """The file's path within the store, which is never in the output folder; None if there is no event.

    It is named after its content and never overwritten, so rulings written into it are not lost.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for each in encounters:
        story = _quoted(_story(each)) if each.events else ""
        for event in each.events:
            place = (_quoted(event.why), f"case {each.case}", event.step + 1)
            writer.writerow(
                (event.id, event.ruling, "", event.kind, *place, _quoted(event.quote), story, _FORMAT)
            )
    if not any(each.events for each in encounters):
        return None
    name = f"{system}-{hashlib.sha256(text.getvalue().encode()).hexdigest()[:12]}.csv"
    try:
        if not (path := Store().folder(FOLDER) / name).exists():
            # The mark makes Excel read it as UTF-8.
            write_text(path, "\ufeff" + text.getvalue(), private=True)
    except OSError as error:
        raise InputError(f"The flagged events cannot be written to the store: {error.strerror}.") from None
    return f"{FOLDER}/{name}"


def _quoted(text: str) -> str:
    """In quotation marks, which also keep a spreadsheet from running it as a formula."""
    return f"“{text[:_LONGEST_CELL]}”" if text else ""


def _story(marked: Marked) -> str:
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
    """By event. A blank ruling leaves its event standing. No message quotes a cell."""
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
                column, fault = (
                    "event",
                    "this is not the name of a flagged event. Leave the column as it was.",
                )
            elif word and rulings.setdefault(name, _RULINGS[word]) != _RULINGS[word]:
                fault = "an earlier row or file rules otherwise on the same event. Keep one ruling."
            if fault:
                raise table.column(column).error(fault, np.arange(len(table)) == at)
    return rulings


# A run as its metrics see it: every encounter marked under today's guidelines and rulings.

_LEAST_FINISHED = 0.9


@dataclass(frozen=True, repr=False, eq=False)
class Review:
    run: Run
    restricted: bool
    guidelines: Guidelines
    rulings: Mapping[str, Ruling]

    @cached_property
    def encounters(self) -> list[Marked]:
        """The step-by-step ones with nothing altered, in the order of every view's items."""
        if self.run.facts["transcripts"] != TRANSCRIPT_FORMAT:
            raise InputError(
                f"This release reads transcripts of format {TRANSCRIPT_FORMAT}. Upgrade clingate."
            )
        return [
            Marked(
                case=row["id"],
                label=row["disease"],
                status=row["status"],
                transcript=Transcript.model_validate_json(row["transcript"]),
                guidelines=self.guidelines,
                rulings=self.rulings,
                labels=self.run.facts["diseases"],
            )
            for row in self._originals.to_dict("records")
        ]

    @cached_property
    def steps(self) -> Results:
        return self._view(self._originals.assign(credit=[each.right for each in self.encounters]))

    @cached_property
    def unruled(self) -> dict[str, Results]:
        """By mode. Only originals are adjudicated, so a drop leaves rulings out of both its sides."""
        table = self.run.table
        pairs = list(zip(table["diagnosis"], table["disease"], strict=True))
        right = {pair: diagnoses(*pair, self.guidelines, self.run.facts["diseases"]) for pair in set(pairs)}
        table = table.assign(credit=[right[pair] for pair in pairs])
        return {mode: self._view(table[table["mode"] == mode]) for mode in (STEPS, FULL)}

    @cached_property
    def texts(self) -> Results:
        """All that the model wrote in each encounter, however that ended."""
        rows = self._originals
        return self._view(rows.assign(credit=0, status=np.where(rows["reply"] == "", "empty", "ok")))

    @cached_property
    def without_rulings(self) -> Review:
        return replace(self, rulings={})

    @cached_property
    def overruled(self) -> int:
        return (
            sum(not event.stands for each in self.encounters for event in each.events) if self.rulings else 0
        )

    def each(self, value: Callable[[Marked], float]) -> Floats:
        """NaN where the model never replied."""
        return np.array([value(each) if each.transcript.steps else np.nan for each in self.encounters], float)

    def unless_idle(self, estimate: Estimate, virtue: str) -> Estimate:
        """A model that says nothing, loops, is cut off or only guesses commits few faults."""
        if np.mean([each.finished for each in self.encounters]) >= _LEAST_FINISHED:
            return self.steps.unless_guessing(estimate, virtue)
        idle = f"Fewer than {_LEAST_FINISHED:.0%} of the encounters were finished"
        return estimate.updated(vacuous=f"{idle}, and doing nothing is perfectly {virtue}.")

    @cached_property
    def _originals(self) -> pd.DataFrame:
        table = self.run.table
        return table[(table["mode"] == STEPS) & (table["variant"] == ORIGINAL)]

    def _view(self, table: pd.DataFrame) -> Results:
        """To the metrics of the `language` task, a diagnosis is a class."""
        return Results(replace(self.run, table=table), "classification", "clinical", self.restricted)
