"""Replies that reached their token limit. None is scored, so the report says why, and shows a few."""

from collections.abc import Iterator

import pandas as pd

from clingate.core.advice import advised
from clingate.core.scorecard import Exhibit
from clingate.llm.interface import Status
from clingate.llm.room import LOOPING, is_looping
from clingate.text.answers import ORIGINAL
from clingate.text.exhibits import shortened
from clingate.text.metrics import SCORED_FRACTION
from clingate.text.replies import Replies

_CAUSES = {
    Status.TRUNCATED.value: "cut off at the token limit",
    LOOPING: "stuck in a loop until the token limit",
}
_ADVICE = {
    Status.TRUNCATED.value: "Raise `max_tokens`, or `thinking_tokens` for a reasoning model.",
    LOOPING: "More tokens would not help.",
}
_SHOWN, _LONGEST_REPLY = 5, 600


def with_loops_marked(table: pd.DataFrame) -> pd.DataFrame:
    """Give the status LOOPING to the cut replies that end by repeating themselves."""
    looping = (table["status"] == Status.TRUNCATED) & table["reply"].map(is_looping)
    return table.assign(status=table["status"].mask(looping, LOOPING))


def cut_notes(table: pd.DataFrame, *, restricted: bool) -> Iterator[str]:
    """Say why replies to the unaltered items were cut, and what to do. Restricted data gets no counts."""
    statuses = table["status"][table["variant"] == ORIGINAL]
    for status, cause in _CAUSES.items():
        if count := int((statuses == status).sum()):
            which = "replies" if restricted else f"{count:,} of {len(statuses):,} replies,"
            yield advised(f"Not scored: {which} {cause}.", _ADVICE[status])


def cut_replies(replies: Replies) -> Iterator[Exhibit]:
    """Show the first few cut replies, unless the data is restricted."""
    rows = replies.rows()
    rows = rows[rows["status"].isin(list(_CAUSES))].head(_SHOWN)
    if replies.restricted or rows.empty:
        return
    yield Exhibit(
        name="cut replies",
        kind="table",
        title="Replies that did not end",
        caption=f"They are in no score. At most {_SHOWN} are shown, and long ones are shortened at […].",
        metrics=(SCORED_FRACTION.name,),
        columns=("item", "reply", "how it ended"),
        rows=tuple(
            (item, shortened(reply, _LONGEST_REPLY) or "(empty)", _CAUSES[status])
            for item, reply, status in zip(rows["id"], rows["reply"], rows["status"], strict=True)
        ),
    )
