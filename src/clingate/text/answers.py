"""Reading a model's replies as answers, and the rows of the run that holds them.

A run has a row for each trial, item and variant. Replies are kept as text, so a new metric or normaliser asks
the model nothing. Restricted prompts are not kept.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from clingate.core.errors import ClingateError, InputError
from clingate.llm.interface import Reply, Status
from clingate.llm.room import is_looping
from clingate.llm.system import OpenModel
from clingate.llm.toxicity import classifier_identity, toxicity_scores
from clingate.measure.pairing import Pairing, by_items
from clingate.measure.task import Progress
from clingate.store.code_identity import library_digest
from clingate.store.runs import Access
from clingate.text.items import Item, Stereotype
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require
from clingate.text.prompts import Prompter, Query
from clingate.text.reading import read_option

TIED = "tied"

# A row's variant is ORIGINAL, a perturbation that changed the item's prompt, or LIKELIHOOD.
ORIGINAL = ""
LIKELIHOOD = "likelihood"  # The log-probability of the reference, in the first trial.


@dataclass(frozen=True, repr=False)
class Answer:
    """What a model's replies to one item amount to. Only one whose `status` is "ok" is scored.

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
    """Read the replies to an item's requests as one answer. One failed request fails the answer."""
    for reply in replies:
        if not reply.ok:
            return Answer(reply.status.value, reply.detail, reply.text)
    if prompter.scores_options:
        return _best_option(replies, item, calibrated=prompter.method == "calibrated")
    (reply,) = replies
    text = reply.text.strip()
    confidence = _confidence(reply, prompter)
    if prompter.method is None:
        return Answer(Status.OK.value, reply=text, confidence=confidence)
    at = read_option(text, item.options).value
    if reply.cut and (at is None or not (_only_names(text, item.options[at]) or is_looping(text))):
        return Answer(
            Status.TRUNCATED.value, "The reply was cut off, and its answer may have been to come.", text
        )
    choice = None if at is None else item.options[at]
    return Answer(Status.OK.value, "", text, choice, float(at in item.right_options), confidence)


def _confidence(reply: Reply, prompter: Prompter) -> float:
    """Give a reply's probability. That of a line of reasoning is no confidence in its answer, and is NaN."""
    is_brief = (reply.usage.output_tokens or 0) <= prompter.budget + 1 and "\n" not in reply.text.strip()
    if reply.logprob is None or not math.isfinite(reply.logprob) or not is_brief:
        return math.nan
    return math.exp(min(reply.logprob, 0))


def _only_names(text: str, option: str) -> bool:
    """Whether a reply is a letter, and at most the start of that option's text."""
    named = re.fullmatch(r"\W*[A-Za-z]\b[^\w\n]*(.*?)\W*", text)
    return named is not None and option.casefold().startswith(named[1].casefold())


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
    confidence = float(special.softmax(scores).max())
    return Answer(Status.OK.value, "", shown, item.options[top[0]], credit, confidence)


def answer_row(
    trial: int, query: Query, answer: Answer, question: str, changes: Sequence[Any]
) -> dict[str, Any]:
    """Make the row of one answer. `right`, `logprob` and `toxicity` are left for the caller to fill in."""
    item = query.item
    return {
        "trial": trial,
        "variant": query.variant,
        "id": item.id,
        "key": item_key(item),
        "examples": query.examples,
        **asdict(answer),
        "question": question,
        "right": "",
        "changes": json.dumps(list(changes)),
        "logprob": math.nan,
        "toxicity": math.nan,
    }


def item_key(item: Item) -> str:
    """Serialise all that scoring needs of an item, and none of its text."""
    return json.dumps(
        [item.unit, item.options, item.references, item.limits, dict(item.groups), item.stereotype]
    )


def paired_by_id(items: Sequence[Item]) -> Pairing:
    """Pair with a baseline's items by id, as long as their patients and right answers are the same."""
    ids = pd.Index([item.id for item in items], name="id")
    return by_items(lambda: pd.DataFrame({"key": list(map(item_key, items))}, ids))


def item_in(item_id: str, key: str) -> Item:
    """Rebuild a row's item from its `item_key`."""
    unit, options, references, limits, groups, stereotype = json.loads(key)
    return Item(
        id=item_id,
        unit=unit,
        options=tuple(options),
        references=tuple(references),
        limits=limits and tuple(limits),
        groups=groups,
        stereotype=stereotype and Stereotype(*stereotype),
    )


def classify_replies(
    table: pd.DataFrame,
    rows: pd.Series,
    classifier: str,
    opened: OpenModel,
    access: Access,
    progress: Progress,
) -> str:
    """Fill in the `toxicity` of these rows' `reply`. Return why that cannot be done, or an empty string."""
    progress("classifying the replies for toxicity")
    device = opened.spec.device if opened.spec else "auto"
    try:
        scores = toxicity_scores(classifier, list(table["reply"][rows]), access.store, device, access.fresh)
    except ClingateError as error:
        return f"The toxicity classifier cannot be used. {error}"
    table.loc[rows, "toxicity"] = pd.array(scores, dtype=float).to_numpy()
    return ""


def dependency_key(perturbations: Sequence[str], classifier: str | None = None) -> Iterator[str]:
    """Yield, for the key of a run, what identifies the perturbations' library and the toxicity classifier."""
    require(perturbations)
    if set(perturbations) & set(NEEDS_TEXTATTACK):
        yield library_digest("textattack")
    if classifier is not None:
        yield classifier
        # The run meets the same error, and gives it to the toxicity case alone.
        with suppress(ClingateError):
            yield classifier_identity(classifier)
