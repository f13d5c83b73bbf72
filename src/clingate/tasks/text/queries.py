"""The queries of one trial: each item and its altered forms, with as many examples as fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from clingate.data.text.item import Item
from clingate.systems.language.interface import Generate, Reply, Request, Score
from clingate.systems.language.model import LanguageModel
from clingate.tasks.text.prompts import Prompter

# An item's forms by variant: as it is, and under each perturbation that changed it.
Forms = Mapping[str, Item]


@dataclass(frozen=True, repr=False, eq=False)
class Query:
    variant: str
    item: Item
    examples: int
    requests: tuple[Request, ...]


def examples_that_fit(
    model: LanguageModel, prompter: Prompter, items: Sequence[Forms], examples: Sequence[Item]
) -> list[int]:
    """Examples are dropped from the end, and an item is never cut.

    All forms of an item get the same examples, or a drop would also measure the loss of one.
    """
    shots, limit = [len(examples)] * len(items), model.capabilities.context_length
    pending = list(range(len(items))) if limit is not None else []
    for count in range(len(examples), 0, -1):
        forms = [(at, form) for at in pending for form in items[at].values()]
        lengths = model.count_tokens([prompter.prompt(form, examples[:count]) for _, form in forms])
        pending = sorted(
            {
                at
                for (at, form), length in zip(forms, lengths, strict=True)
                if length + prompter.room_for_reply(form) > (limit or 0)
            }
        )
        for at in pending:
            shots[at] = count - 1
    return shots


def ask(model: LanguageModel, requests: Sequence[Request], replies: dict[Request, Reply]) -> None:
    """Adds to `replies` those that it lacks, so that even a request that fails is sent only once."""
    missing = [request for request in dict.fromkeys(requests) if request not in replies]
    scores = [request for request in missing if isinstance(request, Score)]
    writings = [request for request in missing if isinstance(request, Generate)]
    replies.update(zip(scores, model.score(scores), strict=True))
    replies.update(zip(writings, model.generate(writings), strict=True))
