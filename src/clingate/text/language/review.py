"""People's labels of the summaries that a language model wrote in its first trial."""

from pathlib import Path

import pandas as pd

from clingate.core.run import Run
from clingate.llm.interface import Status
from clingate.text.answers import ORIGINAL
from clingate.text.claims.review import with_note_labels, write_notes
from clingate.text.language.data import LanguageData


def review_summaries(data: LanguageData, run: Run, labels: Path | None, sample: Path | None) -> Run | None:
    """Add any labels to a run of summaries, and write the next sample if it has a place."""
    if data.item_set.kind != "summarization":
        return None
    table, by_id = run.table, {item.id: item for item in data.item_set.items}
    rows = table[(table["variant"] == ORIGINAL) & (table["trial"] == 0) & (table["status"] == Status.OK)]
    texts = [
        (item.unit, item.context or item.question, next(iter(item.references), ""), reply)
        for item, reply in zip(map(by_id.__getitem__, rows["id"]), rows["reply"], strict=True)
    ]
    notes = pd.DataFrame(texts, rows.index, ["patient", "source", "reference", "output"], dtype=object)
    if labels is not None:
        run = with_note_labels(labels, notes, run)
    if sample is not None:
        write_notes(sample, notes, run)
    return run
