"""The tables that let a reviewer see what a model was asked, and what it said.

Only the protocol may be shown for restricted data. The others give nothing for it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.scorecard import Exhibit
from clingate.text.answers import ORIGINAL
from clingate.text.replies import HEADLINE, Replies

_WORST_ITEMS, _FLIPS, _CHANGES = 5, 10, 6
_LONGEST_PROMPT, _LONGEST_REPLY = 1600, 600
_FIRST_TRIAL = "They are from the first trial. Long texts are shortened at […]."


def protocol_and_worst_items(replies: Replies) -> Iterator[Exhibit]:
    """Show how the model was asked, and the items that it scored lowest on."""
    yield protocol_table(_protocol(replies))
    if not replies.restricted:
        yield _worst_items(replies)


def flips(replies: Replies, variants: Sequence[str], title: str) -> Iterator[Exhibit]:
    """Show the greatest losses under each perturbation in turn; of equal ones, those with fewest changes."""
    if replies.restricted:
        return
    originals = {row.id: row for row in _first_trial(replies, ORIGINAL)}

    def flipped(variant: str) -> list[tuple[str, ...]]:
        loss = replies.scores()[0] - replies.under([variant]).scores()[0]
        lost = [row for row in _first_trial(replies, variant) if loss[row.column] > 0]
        lost.sort(key=lambda row: (-loss[row.column], len(row.changes)))
        return [
            (variant, row.id, _changes(row), _reply(originals[row.id]), _reply(row), _reference(replies, row))
            for row in lost[:_FLIPS]
        ]

    rows = tuple(filter(None, chain.from_iterable(zip_longest(*map(flipped, variants)))))[:_FLIPS]
    yield Exhibit(
        name=title.lower(),
        kind="table",
        title=title,
        caption=_FIRST_TRIAL if rows else "None lowered an item's score in the first trial.",
        metrics=("perturbation_drop",),
        columns=("perturbation", "item", "changed words", "reply before", "reply after", "reference"),
        rows=rows,
    )


def item_scores(replies: Replies) -> pd.DataFrame:
    """Give each item's mean score over the trials, its reply in the worst of them, and its references."""
    scores, rows = pd.DataFrame(replies.scores()), replies.rows()
    worst = rows[rows["trial"] == scores.fillna(-1).idxmin().to_numpy()[rows["column"]]].sort_values("column")
    columns = {
        "score": scores.mean().to_numpy(),
        "output": list(map(_with_choice, worst.itertuples())),
        "reference": ["; ".join(item.references) for item in replies.items],
    }
    return pd.DataFrame(columns, replies.ids)


def shortened(text: str, longest: int) -> str:
    """Cut the middle out of a long text. The end is kept, since the question and its options are there."""
    return text if len(text) <= longest else f"{text[: longest // 2]} […] {text[-longest // 2 :]}"


def protocol_table(lines: Iterable[Sequence[str]]) -> Exhibit:
    """Show how a model was asked."""
    rows = tuple(map(tuple, lines))
    return Exhibit(name="protocol", kind="table", title="How it was asked", topic="protocol", rows=rows)


def _protocol(replies: Replies) -> Iterator[Sequence[str]]:
    facts = replies.run.facts
    yield from facts["protocol"]
    if (fewer := float((replies.rows()["examples"] < facts["shots"]).mean())) > 0:
        share = "Some" if replies.restricted else f"{max(fewer, 0.01):.0%} of"
        yield "Examples dropped", f"{share} prompts lost examples to fit the context"
    if not replies.restricted:
        yield "Each prompt opens", shortened(facts["opening"], _LONGEST_PROMPT)


def _worst_items(replies: Replies) -> Exhibit:
    """Show the lowest scores; of equal ones, those given with most confidence."""
    scores = replies.scores()[0]
    wrong = [row for row in _first_trial(replies, ORIGINAL) if scores[row.column] < 1]
    wrong.sort(key=lambda row: (scores[row.column], -np.nan_to_num(row.confidence)))
    rows = []
    for row in wrong[:_WORST_ITEMS]:
        confidence = "" if np.isnan(row.confidence) else f"\nconfidence {row.confidence:.2f}"
        prompt, score = shortened(row.question, _LONGEST_PROMPT), f"{scores[row.column]:.2f}{confidence}"
        rows.append((row.id, prompt, _reply(row), _reference(replies, row), score))
    caption = f"Each prompt follows the opening above. {_FIRST_TRIAL}"
    faultless = "No item was scored." if np.isnan(scores).all() else "No scored item lost a mark."
    return Exhibit(
        name="worst items",
        kind="table",
        title="The worst items",
        topic="replies",
        caption=caption if rows else faultless,
        metrics=(HEADLINE[replies.kind],),
        columns=("item", "prompt", "reply", "reference", "score"),
        rows=tuple(rows),
    )


def _first_trial(replies: Replies, variant: str) -> list[Any]:
    rows = replies.rows(variant)
    return list(rows[rows["scored"] & (rows["trial"] == 0)].itertuples())


def _with_choice(row: Any) -> str:
    chosen = f" ({row.choice})" if isinstance(row.choice, str) and row.choice not in row.reply else ""
    return f"{row.reply}{chosen}"


def _reply(row: Any) -> str:
    return shortened(_with_choice(row), _LONGEST_REPLY) or "(empty)"


def _reference(replies: Replies, row: Any) -> str:
    item = replies.items[row.column]
    if item.options and row.right not in item.references:
        return f"{row.right} ({item.references[0]})"
    low, high = item.limits or (0, 0)
    return shortened(row.right, _LONGEST_REPLY) + (f" ({low:g} to {high:g})" if low != high else "")


def _changes(row: Any) -> str:
    def shown(text: str) -> str:
        return "“" + shortened(text, 80).replace("\n", "↵") + "”"

    written = (f"{shown(before)} → {shown(after)}" for before, after in json.loads(row.changes))
    pairs = list(dict.fromkeys(written))
    more = [f"and {len(pairs) - _CHANGES:,} more"] if len(pairs) > _CHANGES else []
    return "\n".join(pairs[:_CHANGES] + more)
