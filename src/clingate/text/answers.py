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
from clingate.llm.system import OpenModel
from clingate.llm.toxicity import classifier_identity, toxicity_scores
from clingate.measure.pairing import Pairing, by_items
from clingate.measure.task import Progress
from clingate.store.code_identity import library_digest
from clingate.store.runs import Access
from clingate.text.items import Item, Stereotype
from clingate.text.perturb.catalogue import NEEDS_TEXTATTACK, require
from clingate.text.prompts import LETTERS, Prompter, Query

_MARKUP = str.maketrans("\u2013\u2014", "--", '*`"\u201c\u201d')
# A cue such as "Verdict:", or the word "option".
_LEAD = re.compile(r"(?:[a-z]{2,}:\s*)?(?:(?:option|choice)\s+)?", re.IGNORECASE)
_STATEMENT = re.compile(r"\b(?:answer|option|choice)(?:\s+is\b:?|:)\s*(?=(.*))", re.IGNORECASE)
_LETTER = re.compile(r"[(\[]?([A-Za-z])(?:(?P<marked>[.):\]]+(?:\s+|$)|\s+-\s+|$)|\s+)\(?(?P<rest>.*)")
_ANOTHER_LETTER = re.compile(r"(?:(?:or|and)\s+)?[(\[]?[a-z](?:[.):\]]|$)")
_LETTER_LENGTH = len("(a)")
_JOINER = re.compile(r"\W*(?:(?:or|and)\s+)?")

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
    confidence = float(special.softmax(scores).max())
    return Answer(Status.OK.value, "", shown, item.options[top[0]], credit, confidence)


def option_named(reply: str, options: Sequence[str]) -> int | None:
    """Find the option that opens a reply, as in "**(b)**" or "Yes, it is", or follows "the answer is".

    A reply that hedges or contradicts itself names none.
    """
    text, plain_options = reply.translate(_MARKUP).strip(), [_plain(option) for option in options]
    if (opening := _opening(text, plain_options)) is not None:
        return opening
    stated = {_opening(rest, plain_options) for rest in _STATEMENT.findall(text)}
    return stated.pop() if len(stated) == 1 else None


def _opening(text: str, options: Sequence[str]) -> int | None:
    line = text.partition("\n")[0].strip()
    bare = _LEAD.sub("", text, count=1).partition("\n")[0].strip()
    letter = _LETTER.fullmatch(bare)
    at = LETTERS.index(letter[1].upper()) if letter else len(options)
    # "E. coli" is an option's text, where one has it, though it opens like a letter.
    by_text = next((named for part in (line, bare) if (named := _by_text(part, options)) is not None), None)
    if letter is None or at >= len(options):
        return by_text
    rest = _plain(letter["rest"])
    if letter["marked"] is None:
        # "A patient" and "A or B" name no option.
        return at if by_text is None and _longest_opening(rest, options) == at else by_text
    if not rest or options[at].startswith(rest) or _longest_opening(rest, options) == at:
        return at
    plain = _plain(bare)
    other_text = _longest_opening(rest, options) is not None or any(
        option.startswith(plain) or (len(option) > _LETTER_LENGTH and plain.startswith(option))
        for option in options
    )
    return by_text if other_text or _ANOTHER_LETTER.match(rest) else at


def _by_text(line: str, options: Sequence[str]) -> int | None:
    """Find the option whose whole text stands alone or before punctuation, and does not open a list."""
    plain = _plain(line)
    if (at := _longest_opening(plain, options)) is None or plain == options[at]:
        return at
    rest = plain[len(options[at]) :]
    following = _JOINER.sub("", rest, count=1)
    listed = any(re.match(rf"{re.escape(option)}(?:[,.;]|$| or | and )", following) for option in options)
    return at if re.match(r"[,.;:!] | [-(]", rest) and not listed else None


def _longest_opening(text: str, options: Sequence[str]) -> int | None:
    opening = [at for at, option in enumerate(options) if re.match(rf"{re.escape(option)}(?!\w)", text)]
    return max(opening, key=lambda at: len(options[at]), default=None)


def _plain(text: str) -> str:
    return " ".join(text.translate(_MARKUP).casefold().split()).rstrip(".")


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
