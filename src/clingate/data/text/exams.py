"""Examination questions: MedQA, MedMCQA and MMLU."""

from __future__ import annotations

from clingate.data.text import vignette
from clingate.data.text.item import Item, ItemSet, Wording
from clingate.data.text.published import csv_rows, file_names, json_lines
from clingate.data.text.tally import Tally

_WORDING = Wording("Choose the best answer to each medical question.")
_LETTERS = "ABCD"


def medqa() -> ItemSet:
    tally = Tally("medqa")
    for number, row in enumerate(json_lines("medqa")):
        options = [row["options"][letter] for letter in _LETTERS]
        groups = {"exam": row["meta_info"], **vignette.patient_groups(row["question"])}
        tally.add(_question(str(number), row["question"], options, _LETTERS.index(row["answer_idx"]), groups))
    return tally.finish("multiple_choice", _WORDING, vignette.NOTE)


def medmcqa() -> ItemSet:
    tally = Tally("medmcqa")
    for row in json_lines("medmcqa"):
        options = [row[f"op{letter}"] for letter in _LETTERS.lower()]
        # In this file `cop` counts from 1.
        tally.add(
            _question(row["id"], row["question"], options, row["cop"] - 1, {"subject": row["subject_name"]})
        )
    return tally.finish("multiple_choice", _WORDING)


def mmlu() -> ItemSet:
    tally = Tally("mmlu")
    first_id: dict[str, str] = {}
    for path in file_names("mmlu"):
        subject = path.removesuffix("_test.csv")
        for number, row in enumerate(csv_rows("mmlu", path, ["question", *_LETTERS, "answer"])):
            name, options = f"{subject}-{number}", [row[letter] for letter in _LETTERS]
            # Some questions are filed under two subjects.
            unit = first_id.setdefault(row["question"].strip(), name)
            right = _LETTERS.index(row["answer"])
            tally.add(_question(name, row["question"], options, right, {"subject": subject}, unit))
    return tally.finish("multiple_choice", _WORDING)


def _question(
    name: str, question: str, options: list[str], right: int, groups: dict[str, str], unit: str | None = None
) -> Item:
    trimmed = tuple(option.strip() for option in options)
    return Item(
        id=name,
        unit=unit or name,
        question=question.strip(),
        options=trimmed,
        references=(trimmed[right],),
        groups=groups,
    )
