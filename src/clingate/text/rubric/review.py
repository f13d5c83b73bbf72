"""The sample of replies in which people mark each criterion, as the judge did."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.core.run import Run
from clingate.io.formats import read_table
from clingate.text import review
from clingate.text.review import KEY, PATIENT_NUMBER, TURN
from clingate.text.rubric.grades import FIRST_REPLY, LABEL, OK, REPLIES
from clingate.text.rubric.run import Grading

_MET = "met"
_SHOWN = ("criterion", "points", "reply", "prompt")


def review_replies(grading: Grading, run: Run, labels: Path | None, sample: Path | None) -> Run:
    """Add any labels to a run, and write the next sample if it has a place."""
    rows = _criteria(grading, run)
    if labels is not None:
        table = read_table(labels, expect=[KEY, _MET])
        theirs = pd.Series(rows.index, rows[KEY]).reindex(review.keys_in(table))
        met = review.read_yes_or_no(table, _MET)
        review.require_current(table, _MET, theirs.isna().to_numpy() & ~np.isnan(met), met)
        columns = {TURN: rows[TURN].astype(float), LABEL: review.settled(table, _MET, met, theirs)}
        run = replace(run, table=run.table.assign(**columns))
    if sample is not None:
        known = run.table.reindex(index=rows.index, columns=[LABEL])[LABEL]
        drawn = review.next_sample(rows.assign(met=known.map(review.yes_or_no)), known.notna())
        drawn = drawn.assign(points=drawn["points"].map(float))
        review.write_sample(sample, (KEY, PATIENT_NUMBER, _MET, *_SHOWN), drawn.to_dict("records"))
    return run


def _criteria(grading: Grading, run: Run) -> pd.DataFrame:
    """List each criterion of each conversation's first reply, with the index of its row in the run."""
    table, examples = run.table, {example.id: example for example in grading.examples}
    first = table[(table["part"] == REPLIES) & (table["sample"] == 0) & (table["status"] == OK)]
    texts = []
    for name, reply in first.drop_duplicates("id")[["id", FIRST_REPLY]].itertuples(index=False):
        example = examples[name]
        prompt = "\n".join(f"{turn.role}: {turn.content}" for turn in example.conversation)
        texts += [(example.unit, line.text, f"{line.points:g}", reply, prompt) for line in example.criteria]
    rows = pd.DataFrame(texts, first.index, ["patient", *_SHOWN], dtype=object)
    rows = review.keyed(rows, rows["patient"], _SHOWN)
    return rows.assign(**{KEY: rows[KEY] + f"-{review.digest_of_all(rows)}"})
