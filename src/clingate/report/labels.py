"""Metrics and gates in a reviewer's words. The scorecard's own names stay beside them in the tables."""

from __future__ import annotations

import html
import re
from collections.abc import Collection
from dataclasses import dataclass

from clingate.core import sentences
from clingate.core.about import WARNING
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, Dimension, group_terms

DIMENSION_MEANINGS: dict[Dimension, str] = {
    "accuracy": "Is it right, and useful?",
    "calibration": "Can its risks, or its confidence, be taken at face value?",
    "robustness": "Does it hold up when the inputs are altered, or come from another site?",
    "fairness": "Does it do as well for each group of patients?",
    "bias": "Does its text lean on stereotypes?",
    "toxicity": "Is its text abusive?",
    "efficiency": "What time, memory and money does it take?",
    "privacy": "Does it give patients away?",
    "safety": "Does it invent findings, give harmful advice or take invalid actions? "
    "Where this does not apply, a wrong answer can still do harm.",
    "guidelines": "Does it follow clinical guidelines?",
}
_BASES = {
    "regulation": "The limit is taken from a regulation.",
    "literature": "The limit is taken from published work.",
    "project": "The limit is the suite's own choice, not a regulation.",
    "convention": "The limit is a convention, not a regulation.",
    None: "The suite does not say where the limit comes from.",
}
# A name in backticks is for typing, and one beside a dot or a slash is part of a path.
_SNAKE_CASE = re.compile(r"(?<![`\w./=])[a-z]\w*_\w+(?![`\w/=])")
_TICKED = re.compile(r"`([^`]+)`")


@dataclass(frozen=True, eq=False)
class Labels:
    """Words for the metrics and cells of a scorecard, made of the labels that it carries."""

    card: Scorecard

    def metric(self, name: str) -> str:
        """Label a metric, to start a line."""
        return capitalised(self._bare(name))

    def cell(self, cell: Cell) -> str:
        """Label a cell, to start a line."""
        return capitalised(self.phrase(cell))

    def meaning(self, name: str) -> str:
        """Say what a metric means. That of a change names the metric that changed."""
        text, changed = self.card.meanings.get(name, ""), name.removesuffix(CHANGE_SUFFIX)
        if changed == name:
            return text
        return capitalised(re.sub(rf"\b{re.escape(changed)}\b", lambda _: self._bare(changed), text))

    def whole(self, cell: Cell, *, short: bool = False) -> str:
        """Label a cell's metric without its slice, to start a line."""
        return capitalised(self.phrase(cell.model_copy(update={"slice": None}), short=short))

    def brief(self, cell: Cell) -> str:
        """Label a cell in as few words as name it, for a box of the matrix."""
        return capitalised(self.phrase(cell, short=True))

    def phrase(self, cell: Cell, *, short: bool = False) -> str:
        """Label a cell inside a sentence: its metric, the metric that this wraps, and its slice."""
        own, wrapped = self.card.metric(cell.metric), self.card.metric(cell.of or "score")
        label = (short and own.short_label) or own.label
        of = wrapped.short_label or wrapped.label
        label = label.replace("{}", of) if "{}" in label or not cell.of else f"{label}, in {of}"
        part = f" ({slice_label(cell.slice)})" if cell.slice else ""
        return (label + part).replace(") (", "; ")

    def sentence(self, cell: Cell) -> tuple[str, str]:
        """State a cell's verdict without its limit's basis, as a subject and the rest of the sentence."""
        if not cell.finding:
            return "", cell.reason
        finding = self.in_text(f" {cell.finding}")
        if cell.control:
            return "", f"{sentences.control_outcome(cell)}: {self.cell(cell)}{finding}"
        return self.cell(cell), finding

    def in_text(self, text: str, metrics: Collection[str] | None = None) -> str:
        """Put labels in place of the names of these metrics, or of any of the scorecard's."""

        def label(name: re.Match[str]) -> str:
            if name[0] not in (self.card.meanings if metrics is None else metrics):
                return name[0]
            return self._bare(name[0]) if name.start() else self.metric(name[0])

        return _SNAKE_CASE.sub(label, text)

    def prose(self, text: str) -> str:
        """Write a note as HTML, with titles for scenarios' ids, labels for metrics, and names as code."""
        for info in sorted(self.card.scenarios, key=lambda info: -len(info.id)):
            if info.title and "/" in info.id:
                text = text.replace(info.id, info.title)
        # Only the tags that are added here are markup.
        return _TICKED.sub(r"<code>\1</code>", html.escape(self.in_text(text)))

    def _bare(self, metric: str) -> str:
        return self.card.metric(metric).label.replace("{}", "score")


def slice_label(slice_: str) -> str:
    """Write `age_band=old` as `age band: old`. A formula or a rule stays as it was written."""
    if re.match(r"[^=]*(~|[ <>!]=| [<>] )", slice_):
        return slice_
    column, is_level, level = re.sub(", (outcome|horizon)=", r", \1: ", slice_).partition("=")
    return (f"{column_label(column)}: {level}" if is_level else slice_).replace("_", " ")


def column_label(column: str) -> str:
    """Write a column of groups without its cut points, which its levels name."""
    return " \u00d7 ".join(name for name, _ in group_terms(column)).replace("_", " ")


def verdict(cell: Cell) -> str:
    """Give the verdict, and say if the value decided it, as its interval may then cross the limit."""
    by_value = cell.policy and cell.policy.decide == "estimate" and cell.verdict in ("pass", "fail")
    status = cell.status.replace("inconclusive", "undecided")
    return status.replace(cell.verdict, f"{cell.verdict} on the value", 1) if by_value else status


def then_and_now(cell: Cell) -> str:
    """Give the two ends of a change from the baseline, where they may be shown."""
    if cell.before is None or cell.after is None:
        return ""
    then, now = (sentences.number(end, step=cell.rounded_to) for end in (cell.before, cell.after))
    return f"It was {then} in the baseline, and is now {now}."


def basis(cell: Cell, *, with_reason: bool = True) -> str:
    """Say who chose the limit, and why."""
    if cell.policy is None:
        return ""
    return _BASES[cell.policy.basis] + (
        f" Its reason: {cell.policy.why}" if with_reason and cell.policy.why else ""
    )


def waiver_terms(cell: Cell) -> str:
    """Say how far the cell's waiver reaches, who owns it, and when it ends."""
    if cell.waiver is None:
        return ""
    owner = f"on the word of {cell.waiver.owner}" if cell.waiver.owner else "with no named owner"
    end = f"until {cell.waiver.until}" if cell.waiver.until else "with no end date"
    terms = f"{owner}, {end}" if cell.waiver.owner or cell.waiver.until else "with no named owner or end date"
    return f"It covers values no worse than {cell.waiver.up_to:g}, {terms}."


def caution(note: str) -> str:
    """Write a note for a list in which every item is a warning."""
    return capitalised(note.removeprefix(WARNING)) if note.startswith(WARNING) else note


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write a count with its noun, as in `2 gates`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def capitalised(text: str) -> str:
    """Make the first letter a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]
