"""Picking the next token. Both paths use it, so a seed gives one sample whatever else is in the batch."""

from __future__ import annotations

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from clingate.systems.language.drafts import Draft, sampling_seed


class Chooser:
    def __init__(self) -> None:
        self._draws: dict[Draft, random.Random] = {}

    def extend(self, drafts: Sequence[Draft | None], logits: Tensor) -> Tensor:
        """Adds a token to each unfinished draft from its row of logits, and returns every row's token."""
        logprobs = logits.float().log_softmax(-1)
        tokens = logprobs.argmax(-1)
        writing = {row: draft for row, draft in enumerate(drafts) if draft and not draft.done}
        for row, draft in writing.items():
            if count := draft.alternatives_wanted:
                values, likeliest = logprobs[row].topk(min(count, logprobs.shape[1]))
                draft.offer(zip(likeliest.tolist(), values.tolist(), strict=True))
            if draft.request.temperature:
                tokens[row] = self._sample(draft, logprobs[row])
        ids, chosen = tokens.tolist(), logprobs.gather(1, tokens[:, None])[:, 0].tolist()
        for row, draft in writing.items():
            draft.add(ids[row], chosen[row])
        return tokens

    def _sample(self, draft: Draft, logprobs: Tensor) -> int:
        if draft not in self._draws:
            self._draws[draft] = random.Random(sampling_seed(draft.request, draft.prompt))
        totals = (logprobs.cpu().double() / draft.request.temperature).softmax(-1).cumsum(-1)
        drawn = torch.searchsorted(totals, self._draws[draft].random() * totals[-1], right=True)
        return min(int(drawn), len(totals) - 1)
