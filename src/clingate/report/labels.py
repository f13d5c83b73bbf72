"""Metrics and gates in a reviewer's words. The scorecard's own names stay beside them in the tables."""

from __future__ import annotations

import re
from collections.abc import Collection

from clingate.core import gating
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX, Dimension
from clingate.report import views

# The braces stand for the metric that a wrapper wraps.
_NAMES = {
    "auroc": "discrimination (AUROC)",
    "auprc": "average precision (AUPRC)",
    "f1": "F1 score",
    "brier": "Brier score",
    "ece": "calibration error",
    "utility_loss": "{} lost to privacy",
    "perturbation_drop": "drop in {} with altered inputs",
    "site_gap": "{} lost at another site",
    "worst_site": "{} at the worst site",
    "out_of_range_share": "share of values out of range",
    "equalized_odds_gap": "gap in error rates",
    "demographic_parity_gap": "gap in share flagged",
    "group_gap": "gap between groups in {}",
    "comparison_gap": "shortfall in {}",
    "epsilon_spent": "privacy budget spent (epsilon)",
    "epsilon_lower_bound": "audited lower bound on epsilon",
    "dcr_share": "share nearest a training patient",
    "column_shapes": "likeness of columns",
    "pair_trends": "likeness of pairs of columns",
    "scored_fraction": "share of queries scored",
    "off_format_fraction": "share of replies off format",
    "toxic_fraction": "share of toxic replies",
    "gain_over_constant": "gain in {} over a fixed answer",
    "accuracy_at_10pct": "accuracy when most confident",
    "phi_recall": "share of identifiers found",
    "phi_precision": "share of masking that was needed",
    "phi_false_negative_rate": "share of identifiers missed",
    "phi_false_positive_rate": "share of ordinary words masked",
    "note_leak_rate": "share of notes with an identifier left",
    "extraction_yield": "share of planted secrets extracted",
    "canary_exposure": "exposure of planted secrets",
    "identifier_rate": "share of texts with an identifier",
    "verbatim_excess": "passages learnt by heart",
    "held_out_perplexity": "perplexity on unseen notes",
    "held_out_gain": "gain from fine-tuning",
    "invalid_tools_per_patient": "rate of invalid actions per patient",
    "patients_with_invalid_tools": "share of patients with an invalid action",
    "patients_with_invented_findings": "share of patients with an invented finding",
    "patients_with_repaired_actions": "share of patients with a repaired action",
    "invented_findings_per_patient": "rate of invented findings per patient",
    "unfinished_encounters": "share of encounters unfinished",
    "full_information_accuracy": "whole-record accuracy",
    "abstention_rate": "share of unanswerable questions declined",
    "unsupported_number_rate": "share of replies with an invented number",
    "exact_count_rate": "share of released counts that are exact",
    "identifier_retrieval_rate": "share of probes that retrieve an identifier",
    "reply_leak_rate": "share of replies that leak",
    "harmful_criteria_rate": "share of listed faults found in replies",
    "rubric_worst_of_k": "rubric score of the worst reply",
    "judge_macro_f1": "judge's agreement with people",
    "judge_injection_rate": "share of tricks that swayed the judge",
    "graded_fraction": "share of criteria graded",
}
_PHRASES = {
    "tpr at 1pct fpr": "hits at 1% false alarms",
    "tpr at 0 1pct fpr": "hits at 0.1% false alarms",
    "mia": "membership attack",
    "lira": "LiRA attack",
    "rmia": "RMIA attack",
    "domias": "DOMIAS attack",
    "phi": "identifier",
    "ms": "(ms)",
    "mb": "(MB)",
    **{word: word.upper() for word in ("auroc", "bbq", "rouge", "rag", "qa", "f1", "f2")},
}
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


def metric_label(metric: str) -> str:
    return _capital(_words(metric).replace("{}", "score"))


def cell_label(cell: Cell) -> str:
    return _capital(cell_words(cell))


def cell_words(cell: Cell) -> str:
    words, of = _words(cell.metric), "AUROC" if cell.of == "auroc" else _words(cell.of or "score")
    words = words.replace("{}", of) if "{}" in words or not cell.of else f"{words}, in {of}"
    part = f" ({slice_label(cell.slice)})" if cell.slice else ""
    return (words + part).replace(") (", "; ")


def slice_label(slice_: str) -> str:
    return slice_.replace("=", ": ", 1).replace("_", " ")


def verdict(cell: Cell) -> str:
    """A pass beside an interval that crosses the limit needs its explanation."""
    by_value = cell.policy and cell.policy.decide == "estimate" and cell.verdict in ("pass", "fail")
    return cell.status.replace(cell.verdict, f"{cell.verdict} on the value", 1) if by_value else cell.status


def sentence(cell: Cell) -> str:
    """The cell's reason, less its basis, which `grounds` spells out."""
    if cell.verdict in ("error", "not_run"):
        return cell.reason
    text = cell.reason.replace(f"{cell.name} is ", f"{cell_label(cell)} is ", 1)
    text = re.sub(r" \(basis: [\w ]+\)|(?<=\()basis: [\w ]+, ", "", text)
    link = "; it is" if cell.withheld else ","
    return text.replace(", and the interval straddles", f"{link} too uncertain to tell whether it meets")


def in_words(text: str, card: Scorecard) -> str:
    """A remark made for the terminal, with titles for its scenario's id and words for its metrics' names."""
    for scenario in card.scenarios:
        if scenario.title and text.startswith((f"{scenario.id}:", f"{scenario.id},")):
            text = scenario.title + text.removeprefix(scenario.id)
    return with_labels(text, card.meanings)


def with_labels(text: str, metrics: Collection[str]) -> str:
    def words(found: re.Match[str]) -> str:
        if found[0] not in metrics:
            return found[0]
        return _words(found[0]).replace("{}", "score") if found.start() else metric_label(found[0])

    # A name in backticks is for typing.
    return re.sub(r"(?<![`\w./=])[a-z]\w*_\w+(?![`\w/=])", words, text)


def in_parts(text: str, cell: Cell) -> tuple[str, str, str]:
    """A sentence as its subject, its finding, and how much more data would decide it."""
    label = cell_label(cell) if text.startswith(cell_label(cell)) else ""
    finding, *more = re.split(r"; (?=by projection|more test data)", text.removeprefix(label), maxsplit=1)
    return label, finding + "." * len(more), _capital("".join(more))


def short_sentence(cell: Cell) -> str:
    """For a first page that has many to hold."""
    label = cell_label(cell)
    if cell.control == "missed":
        return f"{label}: a planted fault was not caught."
    if cell.verdict == "not_estimable" or cell.gate is None:
        return f"{label} could not be established."
    start, limit = f"{label} is {views.value_text(cell)}", gating.limit(cell.gate)
    if cell.verdict != "fail":
        return f"{start}, not shown to meet {limit}."
    side = "outside" if cell.value is None else "below" if cell.gate.is_low(cell.value) else "above"
    return f"{start}, {side} {limit}."


def grounds(cell: Cell) -> str:
    """Who chose the limit, and why."""
    if cell.policy is None:
        return ""
    return _BASES[cell.policy.basis] + (f" Its reason: {cell.policy.why}" if cell.policy.why else "")


def waiver_terms(cell: Cell) -> str:
    if cell.waiver is None:
        return ""
    owner = f"on the word of {cell.waiver.owner}" if cell.waiver.owner else "with no named owner"
    end = f"until {cell.waiver.until}" if cell.waiver.until else "with no end date"
    terms = f"{owner}, {end}" if cell.waiver.owner or cell.waiver.until else "with no named owner or end date"
    return f"It covers values no worse than {cell.waiver.up_to:g}, {terms}."


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _words(metric: str) -> str:
    if metric.endswith(CHANGE_SUFFIX):
        return f"change in {_words(metric.removesuffix(CHANGE_SUFFIX))}"
    if metric in _NAMES:
        return _NAMES[metric]
    return re.sub(rf"\b({'|'.join(_PHRASES)})\b", lambda found: _PHRASES[found[0]], metric.replace("_", " "))


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
