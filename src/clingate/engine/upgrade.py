"""Reading a stored scorecard, and adding the typed fields that one of the first release lacks.

That release put its meaning in prose and in names. Only this module reads it from there.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clingate.core.about import ExhibitTopic, FactTopic, TaskInfo
from clingate.core.decisions import decisions
from clingate.core.errors import InputError
from clingate.core.scorecard import SCHEMA, Cell, Exhibit, ScenarioInfo, Scorecard
from clingate.core.vocabulary import CHANGE_SUFFIX

if TYPE_CHECKING:
    from clingate.measure.task import Task

_OVERRIDDEN = "A scenario file was overridden: "
_WARNINGS = ("Warning", "It did not run")
_INSTRUCTION = re.compile(r"(Add|Declare|Give|Name|Use|Run|More input|If patients repeat, use)\b.*(`|--\w)")
# By how the label of a fact, or the name of an exhibit, starts.
_FACTS: dict[str, FactTopic] = {
    "Rows read": "flow",
    "Training set": "training_size",
    **dict.fromkeys(("Test set", "Evaluated", "Holdout", "Held out"), "test_size"),
    "Cut-off": "cutoff",
    "Judge": "judge",
}
_EXHIBITS: dict[str, ExhibitTopic] = {
    "reliability": "calibration",
    "rates by": "groups",
    "shifted": "shift",
    "protocol": "protocol",
    "worst": "replies",
}


def read_scorecard(path: str | Path) -> Scorecard:
    """Read the scorecard.json of an earlier evaluation.

    Parameters
    ----------
    path
        The file.

    Examples
    --------
    >>> clingate.read_scorecard("reports/scorecard.json").blocked
    """
    try:
        content = json.loads(Path(path).read_bytes())
        if isinstance(content, dict) and content.get("schema") != SCHEMA:
            raise InputError(f"{path}: This release reads scorecards of schema {SCHEMA}. Upgrade clingate.")
        scorecard = Scorecard.model_validate(content)
    except OSError as error:
        raise InputError(f"{path}: The file cannot be read: {error.strerror}.") from None
    except ValueError:
        raise InputError(f"{path}: This is not a scorecard, or it is damaged.") from None
    return upgraded(scorecard)


def upgraded(card: Scorecard) -> Scorecard:
    """Fill in the typed fields of a scorecard that describes no metric. Any other is returned as it is."""
    if card.metrics or not card.cells:
        return card
    # These load every feature, which reading a newer scorecard should not wait for.
    from clingate.engine.registry import load_registry
    from clingate.measure.metric import describe_metrics

    registry = load_registry()
    overrides = [text.removeprefix(_OVERRIDDEN) for text in card.notices if text.startswith(_OVERRIDDEN)]
    unfinished = () if card.complete else {(cell.scenario, cell.system) for cell in card.cells}
    return card.model_copy(
        update={
            "metrics": describe_metrics(card.cells, registry.metrics),
            "decisions": tuple(decisions(card.cells, unfinished, faulty=bool(card.problems))),
            "overrides": tuple(overrides),
            "advice": tuple(dict.fromkeys(_advice(card))),
            "scenarios": tuple(_scenario(old, card, registry.tasks.values()) for old in card.scenarios),
            "exhibits": tuple(map(_exhibit, card.exhibits)),
            "cells": tuple(map(_cell, card.cells)),
        }
    )


def _advice(card: Scorecard) -> Iterator[str]:
    """Pick out the sentences that tell an engineer what to type."""
    texts = [*card.notices, *(cell.note for cell in card.cells)]
    for info in card.scenarios:
        texts += info.data.notes if info.data else ()
        for system in info.systems:
            texts += (*system.notes, *(system.guarantee.outside if system.guarantee else ()))
    sentences = (sentence for text in texts for sentence in re.split(r"(?<=\.) ", text))
    yield from (sentence for sentence in sentences if _INSTRUCTION.match(sentence))
    yield from (text for text in card.selection if not text.startswith("at most"))


def _scenario(old: ScenarioInfo, card: Scorecard, tasks: Iterable[Task[Any, Any]]) -> ScenarioInfo:
    metrics = {cell.metric.removesuffix(CHANGE_SUFFIX) for cell in card.cells if cell.scenario == old.id}
    labels = [label for label, _ in old.data.facts] if old.data else []
    is_of_text = old.id.startswith(("text_", "imported/")) or "scored_fraction" in metrics
    about = _likeliest(tasks, metrics).but(
        facts={label: _FACTS[start] for label in labels for start in _FACTS if label.startswith(start)},
        language_model=is_of_text and not metrics & {"phi_recall", "auroc"},
    )
    sites = [label.removeprefix("Site ") for label in labels if label.startswith("Site ")]
    data = old.data and old.data.model_copy(
        update={
            "warnings": warnings_by_prose(old.data.notes),
            "origin": "semi-synthetic" if "semi-synthetic" in old.data.title.lower() else None,
            "external_sites": tuple(sites),
        }
    )
    systems = tuple(
        system.model_copy(update={"warnings": warnings_by_prose(system.notes)}) for system in old.systems
    )
    # That release's own sources are simulated, or open with a credit, in the demo.
    own_data = bool(data and data.sensitivity != "simulated" and not data.credit)
    return old.model_copy(update={"about": about, "data": data, "systems": systems, "own_data": own_data})


def _likeliest(tasks: Iterable[Task[Any, Any]], metrics: Collection[str]) -> TaskInfo:
    """Describe the task that has most of these metrics. If none has half of them, it was none of them."""
    shared = [(sum(metric.name in metrics for metric in task.metrics), task.about) for task in tasks]
    most, about = max(shared, key=lambda pair: pair[0])
    if 2 * most >= len(metrics) > 0:
        return about
    return TaskInfo(primary="auroc" if "auroc" in metrics else "accuracy")


def warnings_by_prose(notes: Iterable[str]) -> tuple[str, ...]:
    """Pick out the warnings of an older scorecard, or of a user's task, by their first words."""
    return tuple(note for note in notes if note.startswith(_WARNINGS))


def _exhibit(old: Exhibit) -> Exhibit:
    topic = next((topic for start, topic in _EXHIBITS.items() if old.name.startswith(start)), None)
    return old.model_copy(update={"topic": "budget" if old.name.endswith("against epsilon") else topic})


def _cell(old: Cell) -> Cell:
    _, named, stated = old.reason.partition(f"{old.name} is ")
    finding = projection = ""
    if named and (old.policy or old.control):
        stated = re.sub(r" \(basis: [\w ]+\)|(?<=\()basis: [\w ]+, ", "", stated)
        unsure = f"{'; it is' if old.withheld else ','} too uncertain to tell whether it meets"
        stated = stated.replace(", and the interval straddles", unsure)
        finding, *more = re.split(r"; (?=by projection|more test data)", f"is {stated}", maxsplit=1)
        finding, projection = finding + "." * len(more), "".join(text[0].upper() + text[1:] for text in more)
    return old.model_copy(
        update={
            "finding": finding,
            "projection": projection,
            "omits_levels": "Left out" in old.note,
            "untested": "No control shows that this attack can find a leak here." in old.note,
        }
    )
