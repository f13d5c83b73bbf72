"""Questions on the abstracts of studies: PubMedQA, and MedHallu, which is built on it."""

from __future__ import annotations

import json

from clingate.data.text.item import Item, ItemSet, Wording
from clingate.data.text.published import json_lines, published_bytes
from clingate.data.text.tally import Tally

_VERDICTS = {"Ground Truth": "supported", "Hallucinated Answer": "unsupported"}


def pubmedqa() -> ItemSet:
    """The conclusion and the annotators' own answers would give the label away, and are not read."""
    tally = Tally("pubmedqa")
    tested = json.loads(published_bytes("pubmedqa", "test_ground_truth.json"))
    for pmid, row in json.loads(published_bytes("pubmedqa", "ori_pqal.json")).items():
        sections = zip(row["LABELS"], row["CONTEXTS"], strict=True)
        item = Item(
            id=pmid,
            unit=pmid,
            context="\n".join(f"{heading.capitalize()}: {text}" for heading, text in sections),
            question=row["QUESTION"],
            options=("yes", "no", "maybe"),
            references=(row["final_decision"],),
            about_identity=True,
        )
        tally.add(item, pool=pmid not in tested)
    return tally.finish("classification", Wording("Answer each question from its abstract.", "Abstract"))


def medhallu() -> ItemSet:
    tally = Tally("medhallu")
    for number, row in enumerate(json_lines("medhallu")):
        for column, verdict in _VERDICTS.items():
            item = Item(
                # An id that named the column would name the label.
                id=f"{number}-{(number + (verdict == 'supported')) % 2}",
                unit=str(number),
                context=" ".join(row["Knowledge"]),
                question=f"{row['Question']}\nProposed answer: {row[column].strip()}",
                options=tuple(_VERDICTS.values()),
                references=(verdict,),
                groups={"difficulty": row["Difficulty Level"]},
                about_identity=True,
            )
            tally.add(item)
    wording = Wording("Say whether the abstract supports the proposed answer.", "Abstract", "Verdict")
    note = "Each question gives two items: its true answer, and a model-written false one."
    return tally.finish("classification", wording, note)
