"""Three tasks on MIMIC-IV-Note's discharge summaries, labelled from the same admission's tables."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import replace

from clingate.data.text.conditions import CONDITIONS
from clingate.data.text.item import Item, ItemSet, Kind, Wording
from clingate.data.text.mimic_admissions import Admission, read_admissions
from clingate.data.text.tally import Tally

# Hospice and assisted living can be at home or elsewhere, so they are left out.
_DESTINATIONS = {
    **dict.fromkeys(("HOME", "HOME HEALTH CARE"), "went home"),
    **dict.fromkeys(
        (
            *("SKILLED NURSING FACILITY", "REHAB", "CHRONIC/LONG TERM ACUTE CARE", "ACUTE HOSPITAL"),
            *("PSYCH FACILITY", "OTHER FACILITY", "HEALTHCARE FACILITY"),
        ),
        "went to another facility",
    ),
    "DIED": "died",
}
_WRONG_OPTIONS = 3
_NOT_CODED = "no diagnosis was coded"
_BILLING = "The labels are billing codes, which miss some conditions that a note names, and the reverse."


def destinations() -> ItemSet:
    def pose(admission: Admission, item: Item) -> Item | str:
        if (label := _DESTINATIONS.get(admission.destination or "")) is None:
            return "the destination is unknown, or neither home nor a facility"
        options = tuple(dict.fromkeys(_DESTINATIONS.values()))
        return replace(item, question="How did the stay end?", options=options, references=(label,))

    note = "The labels are the destinations in the table of admissions."
    return _read("classification", Wording("Classify each discharge summary."), pose, note)


def concepts() -> ItemSet:
    def pose(admission: Admission, item: Item) -> Item | str:
        if admission.conditions is None:
            return _NOT_CODED
        return replace(item, references=tuple(name for name in CONDITIONS if name in admission.conditions))

    instructions = (
        f"List which of these conditions each patient has: {'; '.join(CONDITIONS)}. "
        "Use these words, separated by semicolons. If there are none, write none."
    )
    return _read("extraction", Wording(instructions, answer="List"), pose, _BILLING)


def questions() -> ItemSet:
    def pose(admission: Admission, item: Item) -> Item | str:
        if admission.conditions is None:
            return _NOT_CODED
        absent = [name for name in CONDITIONS if name not in admission.conditions]
        if not admission.conditions or len(absent) < _WRONG_OPTIONS:
            return "none of the listed conditions was coded, or nearly all"
        chance = random.Random(admission.note_id)
        right = chance.choice(sorted(admission.conditions))
        options = [right, *chance.sample(absent, _WRONG_OPTIONS)]
        chance.shuffle(options)
        question = "Which of these conditions does the patient have?"
        return replace(item, question=question, options=tuple(options), references=(right,))

    return _read("multiple_choice", Wording("Answer each question from the note."), pose, _BILLING)


def _read(kind: Kind, wording: Wording, pose: Callable[[Admission, Item], Item | str], note: str) -> ItemSet:
    """`pose` completes an admission's item, or gives the reason why it has none."""
    tally = Tally("mimic-iv-note")
    for stay in read_admissions(tally):
        bare = Item(id=stay.note_id, unit=stay.patient, context=stay.text, references=(), groups=stay.groups)
        if isinstance(item := pose(stay, bare), str):
            tally.exclude(item)
        else:
            tally.add(item)
    return tally.finish(kind, wording, note)
