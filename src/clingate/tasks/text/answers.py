"""What a model's replies to one item amount to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from clingate.core.errors import InputError
from clingate.data.text.item import Item
from clingate.systems.language.interface import Reply, Status
from clingate.tasks.text.named_option import option_named
from clingate.tasks.text.prompts import Prompter

TIED = "tied"


@dataclass(frozen=True, repr=False)
class Answer:
    """Only one whose `status` is "ok" is scored.

    For an item with options, `choice` is the one chosen, or None if the reply named none; and `credit`
    is 1 or 0, or the share that is right of those which tie for the top.
    """

    status: str
    detail: str = ""
    reply: str = ""
    choice: str | None = None
    credit: float = math.nan
    confidence: float = math.nan


def answer_from(replies: Sequence[Reply], item: Item, prompter: Prompter) -> Answer:
    for reply in replies:
        if not reply.ok:
            return Answer(reply.status.value, reply.detail, reply.text)
    if prompter.scores_options:
        return _best_option(replies, item, calibrated=prompter.method == "calibrated")
    (reply,) = replies
    text = reply.text.strip()
    known = reply.logprob is not None and math.isfinite(reply.logprob)
    confidence = math.exp(min(reply.logprob or 0, 0)) if known else math.nan
    if prompter.method is None:
        return Answer(Status.OK.value, reply=text, confidence=confidence)
    at = option_named(text, item.options)
    if at is None and reply.cut:
        return Answer(Status.TRUNCATED.value, "The reply was cut off before it named an option.", text)
    choice = None if at is None else item.options[at]
    return Answer(Status.OK.value, "", text, choice, float(at in item.right_options), confidence)


def _best_option(replies: Sequence[Reply], item: Item, *, calibrated: bool) -> Answer:
    logprobs = np.array([reply.logprob for reply in replies], dtype=float)
    if not np.isfinite(logprobs).all():
        return Answer(Status.FAILED.value, "A log-probability is missing or not finite.")
    if calibrated:
        scores = logprobs[: len(item.options)] - logprobs[len(item.options) :]
    elif all(reply.usage.output_tokens for reply in replies):
        scores = logprobs / np.array([reply.usage.output_tokens for reply in replies])
    else:
        raise InputError("The separate method needs each option's length in tokens, and the model gave none.")
    top = np.flatnonzero(scores == scores.max())
    if len(top) == len(scores):
        return Answer(TIED, "Every option has the same score.")
    credit = float(np.isin(top, item.right_options).mean())
    shown = " | ".join(item.options[at] for at in top)
    return Answer(
        Status.OK.value, "", shown, item.options[top[0]], credit, float(special.softmax(scores).max())
    )
