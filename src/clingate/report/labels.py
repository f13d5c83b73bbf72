"""Metrics and gates in a reviewer's words. The scorecard's own names stay beside them in the tables."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from clingate.core import sentences
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import Dimension
from clingate.report import views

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

    def phrase(self, cell: Cell) -> str:
        """Label a cell inside a sentence: its metric, the metric that this wraps, and its slice."""
        label, wrapped = self.card.metric(cell.metric).label, self.card.metric(cell.of or "score")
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

    def short_sentence(self, cell: Cell) -> str:
        """State an unmet gate with no interval, for a first page that has many to hold."""
        label = self.cell(cell)
        if cell.control == "missed":
            return f"{label}: a planted fault was not caught."
        if views.is_breach(cell):
            return "".join(self.sentence(cell))
        if cell.verdict == "not_estimable" or cell.gate is None:
            return f"{label} could not be established."
        value = views.estimate_text(cell) if views.lacks_interval(cell) else views.value_text(cell)
        start, limit = f"{label} is {value}", sentences.limit(cell.gate)
        if cell.verdict != "fail":
            return f"{start}, not shown to meet {limit}."
        # A gap's value leaves out the levels with few cases, which can still refute it.
        if cell.value is not None and cell.gate.excess(cell.value) <= 0:
            return f"{label} is past {limit} in one of its levels."
        side = "outside" if cell.value is None else "below" if cell.gate.is_low(cell.value) else "above"
        return f"{start}, {side} {limit}."

    def in_text(self, text: str, metrics: Collection[str] | None = None) -> str:
        """Put labels in place of the names of these metrics, or of any of the scorecard's."""

        def label(name: re.Match[str]) -> str:
            if name[0] not in (self.card.meanings if metrics is None else metrics):
                return name[0]
            return self._bare(name[0]) if name.start() else self.metric(name[0])

        return _SNAKE_CASE.sub(label, text)

    def _bare(self, metric: str) -> str:
        return self.card.metric(metric).label.replace("{}", "score")


def slice_label(slice_: str) -> str:
    """Write `age_band=old` as `age band: old`. A formula or a rule stays as it was written."""
    if re.match(r"[^=]*(~|[ <>!]=| [<>] )", slice_):
        return slice_
    return slice_.replace("=", ": ", 1).replace("_", " ")


def verdict(cell: Cell) -> str:
    """Give the verdict, and say if the value decided it, as its interval may then cross the limit."""
    by_value = cell.policy and cell.policy.decide == "estimate" and cell.verdict in ("pass", "fail")
    return cell.status.replace(cell.verdict, f"{cell.verdict} on the value", 1) if by_value else cell.status


def basis(cell: Cell) -> str:
    """Say who chose the limit, and why."""
    if cell.policy is None:
        return ""
    return _BASES[cell.policy.basis] + (f" Its reason: {cell.policy.why}" if cell.policy.why else "")


def waiver_terms(cell: Cell) -> str:
    """Say how far the cell's waiver reaches, who owns it, and when it ends."""
    if cell.waiver is None:
        return ""
    owner = f"on the word of {cell.waiver.owner}" if cell.waiver.owner else "with no named owner"
    end = f"until {cell.waiver.until}" if cell.waiver.until else "with no end date"
    terms = f"{owner}, {end}" if cell.waiver.owner or cell.waiver.until else "with no named owner or end date"
    return f"It covers values no worse than {cell.waiver.up_to:g}, {terms}."


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write a count with its noun, as in `2 gates`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def capitalised(text: str) -> str:
    """Make the first letter a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]
