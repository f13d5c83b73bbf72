"""What tasks, metrics and notes say of themselves, so that a report has nothing to guess."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Literal

from pydantic import Field

from clingate.core.advice import Note
from clingate.core.record import Record
from clingate.core.vocabulary import NO_OUTCOME, Dimension

MetricKind = Literal[
    "score",
    "exact",  # Accounted or counted, and so the same on any machine.
    "price",  # Follows from counts and a price list, though the counts may vary between runs.
    "repeatable",  # A measure of efficiency that is sampled, and that no clock enters.
    "budget",  # The epsilon that an accountant found.
    "audit",  # A lower bound on epsilon, which refutes a smaller claim.
    "coverage",  # The share of the items that have a score.
    "judge_agreement",  # How well a model that grades agrees with people.
    "judge_check",  # Any other test of that model.
    "perturbation",  # A drop with altered inputs. Its slices are the perturbations.
    "site",  # A gap between sites. Its slices are the sites.
    "comparison",  # A difference from another system of the scenario.
    "gain",  # A difference from a fixed answer.
]
# What a fact or an exhibit is evidence of, in a reporting guideline or a comparison.
FactTopic = Literal["flow", "training_size", "test_size", "cutoff", "judge"]
ExhibitTopic = Literal["calibration", "groups", "shift", "protocol", "replies", "budget"]

WARNING = "Warning: "
_ACRONYMS = re.compile(r"\b(auroc|bbq|rouge|rag|qa|f1|f2)\b")


class MetricInfo(Record):
    """A metric as a report knows it. `short_label` stands for it inside the label of a wrapper."""

    label: str
    short_label: str = ""
    kind: MetricKind = "score"


def plain_label(name: str) -> str:
    """Make a label of the name of a metric that has none."""
    return _ACRONYMS.sub(lambda acronym: acronym[0].upper(), name.replace("_", " "))


class Requirement(Record):
    """A line of a release's checklist. It is met where one of `metrics` has a result, or gives `advice`."""

    asks: str
    metrics: tuple[str, ...]
    advice: str = ""


class TaskInfo(Record):
    """What a report says of a task, and which of its metrics it puts first. Every field is optional.

    Parameters
    ----------
    technology
        What kind of system is tested, as the title of its privacy statement.
    promise
        A sentence on what that technology does not protect, shown where a system has no guarantee.
    threats
        What an attacker might try, and for each the attacks that try it. One that none tried is listed.
    attacks
        For the `attack` of each measure, its title and a sentence on what the attacker had.
    outcome
        The kind of outcome that its systems predict, for the `outcome` key of gates and waivers.
    primary
        The main score, which is plotted by group. It must be measured in no group of 100 patients or fewer.
    utility, leakage
        The metrics for the plot of privacy against utility, the plainest first.
    curves
        The metrics that are plotted against a swept setting, each with the title of its axis.
    facts
        The labels of the data's facts that a reporting guideline asks for, each with its topic.
    language_model
        True if TRIPOD-LLM applies.
    no_text
        Why bias, toxicity, safety and guidelines do not apply, if the system writes no text.
    no_text_with
        A metric, if that holds only for the scenarios that have it.
    not_applicable
        Why other dimensions do not apply, where they were not measured.
    releases, checklist
        What is up for release if it is data and no model, such as "table". The headline then speaks of its
        release, and these requirements take the place of a model's checklist.

    Examples
    --------
    >>> about = TaskInfo(technology="Dose calculator", no_text="The system gives numbers and writes no text.")
    """

    technology: str = ""
    promise: str = ""
    threats: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    attacks: dict[str, tuple[str, str]] = Field(default_factory=dict)
    outcome: str = NO_OUTCOME
    primary: str = ""
    utility: tuple[str, ...] = ()
    leakage: tuple[str, ...] = ()
    curves: dict[str, str] = Field(default_factory=dict)
    facts: dict[str, FactTopic] = Field(default_factory=dict)
    language_model: bool = False
    no_text: str = ""
    no_text_with: str = ""
    not_applicable: dict[Dimension, str] = Field(default_factory=dict)
    releases: str = ""
    checklist: tuple[Requirement, ...] = ()

    def but(self, **fields: object) -> TaskInfo:
        """Describe a task that differs from this one in these fields."""
        return TaskInfo.model_validate({**dict(self), **fields})


class WarningNote(Note):
    """A note that limits what a verdict means. Reports repeat it beside the verdict."""


def warning(text: str) -> WarningNote:
    """Make a note for `Dataset.notes` or `Run.notes` that reports repeat beside the verdict.

    Parameters
    ----------
    text
        A sentence. It must hold no patient data.

    Examples
    --------
    >>> warning("only a sample was used.")
    'Warning: only a sample was used.'
    """
    return WarningNote(WARNING + text)


def extended(note: str, more: str) -> str:
    """Add to a note's text. A warning stays one, and its advice stays marked."""
    text = f"{note} {more}"
    return type(note)(text).holding(note.advice) if isinstance(note, Note) else text


def warnings_in(notes: Iterable[str]) -> tuple[str, ...]:
    """Pick out the warnings, to be stored beside the notes, since JSON has only plain strings."""
    return tuple(note for note in notes if isinstance(note, WarningNote))


def with_warnings(
    notes: Iterable[str], warnings: Collection[str], advice: Collection[str] = ()
) -> tuple[str, ...]:
    """Restore notes that were stored beside their `warnings_in` and their `advice_in`."""
    return tuple((WarningNote if note in warnings else Note)(note).holding(advice) for note in notes)
