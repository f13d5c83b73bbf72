"""The share of each question's relevant documents that were retrieved, by their ids or by their text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from clingate.core.errors import InputError
from clingate.text.negation import plain
from clingate.text.outputs.kinds.rag.contexts import Context

# A piece of a relevant passage must be long enough, and rare enough, not to be a heading or a footer.
_LEAST_WORDS, _MOST_PLACES = 5, 2
_MOST_BY_CHANCE, _MOST_PAIRS = 0.8, 200

Retrieved = Sequence[Sequence[Context]]


def recall_by_ids(retrieved: Retrieved, relevant: Sequence[Sequence[str]]) -> list[float] | None:
    """Give each question's recall by the one kind of id that is meant, or None if no context has an id."""
    keys = dict.fromkeys(key for contexts in retrieved for context in contexts for key in context.ids)
    if not keys and any(retrieved):
        return None
    recalls = {
        key: [
            len(set(wanted) & {context.ids.get(key) for context in contexts}) / len(set(wanted))
            for contexts, wanted in zip(retrieved, relevant, strict=True)
        ]
        for key in keys
    }
    # A chunk's number may equal another document's by chance, so no key is taken for being the best.
    matching = {tuple(recall): key for key, recall in recalls.items() if any(recall)}
    if len(matching) > 1:
        first, second, *_ = matching.values()
        raise InputError(
            f"The relevant ids could be the contexts' '{first}' or their '{second}'. "
            "Name one as `context_ids`."
        )
    return list(next(iter(matching), [0.0] * len(relevant)))


def recall_by_passages(retrieved: Retrieved, relevant: Sequence[Sequence[str]]) -> list[float]:
    """Give each question's recall, allowing for passages that were cut at other places.

    The words must be the same, since two documents may differ in nothing but a drug and its dose.
    """
    words = cache(_words)
    everything = "\n".join({words(passage) for passages in relevant for passage in passages})

    def holds(context: str, passage: str) -> bool:
        if passage in context or _ends_with_half(context, passage):
            return True
        is_piece = context in passage and len(context.split()) >= _LEAST_WORDS
        return _ends_with_half(context[::-1], passage[::-1]) or (
            is_piece and everything.count(context) <= _MOST_PLACES
        )

    def recall(contexts: Sequence[Context], passages: Sequence[str]) -> float:
        wanted, texts = set(map(words, passages)), [words(context.text) for context in contexts]
        return sum(any(holds(text, passage) for text in texts) for passage in wanted) / len(wanted)

    return list(map(recall, retrieved, relevant))


def is_indiscriminate(retrieved: Retrieved, relevant: Sequence[Sequence[str]], *, by_ids: bool) -> bool:
    """Whether what is retrieved for one question holds what is relevant to an unrelated one, too."""
    others = np.random.default_rng(0).permutation(len(relevant))[:_MOST_PAIRS]
    pairs = [
        (retrieved[one], relevant[other])
        for one, other in pairwise(others.tolist())
        if set(relevant[one]).isdisjoint(relevant[other])
    ]
    if not pairs:
        return False
    if by_ids:
        named = ({name for context in contexts for name in context.ids.values()} for contexts, _ in pairs)
        recalls = [
            len(ids & set(wanted)) / len(set(wanted)) for ids, (_, wanted) in zip(named, pairs, strict=True)
        ]
    else:
        recalls = recall_by_passages(*zip(*pairs, strict=True))
    return bool(np.mean(recalls) >= _MOST_BY_CHANCE)


def _words(text: str) -> str:
    """Keep a text's words and numbers, with a space on either side of each."""
    return " ".join(["", *re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", plain(text)), ""])


def _ends_with_half(context: str, passage: str) -> bool:
    """Whether a context begins before a passage, and is cut off in the passage's second half."""
    start = context.rfind(passage[: len(passage) // 2])
    return start > 0 and passage.startswith(context[start:].rstrip())
