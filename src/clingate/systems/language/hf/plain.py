"""The path for any architecture: padded batches, through the model's own `forward` and `generate`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from clingate.systems.language.drafts import Draft, scored
from clingate.systems.language.hf.choosing import Chooser
from clingate.systems.language.hf.fast import positions_depend_on_length
from clingate.systems.language.interface import Reply
from clingate.systems.language.tokens import Encoded, Tokens

# Generating holds logits for one position of each row, not for all, so it has room for more tokens.
_GENERATION_ROOM = 4


class PlainPath:
    def __init__(self, network: Any) -> None:
        self._network = network
        self._two_part = bool(network.config.is_encoder_decoder)
        self._alone = positions_depend_on_length(network.config)
        # A recurrent model may read its padding.
        self._unpadded = bool(getattr(network, "_is_stateful", False))
        # A checkpoint's own settings may sample, or penalise repeats.
        start = network.generation_config.decoder_start_token_id
        network.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            decoder_start_token_id=start, pad_token_id=0
        )

    def score(self, requests: Mapping[int, Encoded], budget: int) -> Iterator[dict[int, Reply]]:
        lengths = {at: len(each.prompt) + len(each.continuation) for at, each in requests.items()}
        for batch in self._batches(lengths, budget):
            chosen, replies = [requests[at] for at in batch], {}
            for at, encoded, logits in zip(batch, chosen, self._continuation_logits(chosen), strict=True):
                logprobs = logits.float().log_softmax(-1)[range(len(logits)), list(encoded.continuation)]
                replies[at] = scored(encoded, sum(logprobs.tolist()))
            yield replies

    def generate(self, drafts: Mapping[int, Draft], budget: int) -> Iterator[dict[int, Reply]]:
        # Rows of one batch take equal steps, so none runs past the context.
        groups: dict[tuple[int, int], dict[int, int]] = {}
        for at, draft in drafts.items():
            group = (draft.request.max_tokens, len(draft.prompt) if self._unpadded else 0)
            groups.setdefault(group, {})[at] = len(draft.prompt) + draft.request.max_tokens
        for lengths in groups.values():
            for batch in self._batches(lengths, budget * _GENERATION_ROOM):
                self._write([drafts[at] for at in batch])
                yield {at: drafts[at].reply() for at in batch}

    def _continuation_logits(self, batch: Sequence[Encoded]) -> list[Tensor]:
        if self._two_part:
            start = (self._network.generation_config.decoder_start_token_id,)
            written = self._padded([start + each.continuation[:-1] for each in batch])["input_ids"]
            inputs = self._padded([each.prompt for each in batch]) | {"decoder_input_ids": written}
        else:
            inputs = self._padded([each.prompt + each.continuation[:-1] for each in batch])
        logits = self._network(**inputs, use_cache=False).logits
        firsts = [0 if self._two_part else len(each.prompt) - 1 for each in batch]
        return [logits[row, firsts[row] :][: len(each.continuation)] for row, each in enumerate(batch)]

    def _write(self, drafts: Sequence[Draft]) -> None:
        chooser = Chooser()

        def force_choice(_: Tensor, logits: Tensor) -> Tensor:
            return torch.full_like(logits, -torch.inf).scatter_(
                1, chooser.extend(drafts, logits)[:, None], 0.0
            )

        def done(ids: Tensor, *_: object, **__: object) -> Tensor:
            return torch.tensor([draft.done for draft in drafts], device=ids.device)

        self._network.generate(
            **self._padded([draft.prompt for draft in drafts], left=not self._two_part),
            max_new_tokens=drafts[0].request.max_tokens,
            logits_processor=[force_choice],
            stopping_criteria=[done],
        )

    def _padded(self, rows: Sequence[Tokens], *, left: bool = False) -> dict[str, Tensor]:
        width = max(map(len, rows))

        def padded(row: Tokens) -> Tokens:
            return (0,) * (width - len(row)) + row if left else row + (0,) * (width - len(row))

        tables = {"input_ids": rows, "attention_mask": [(1,) * len(row) for row in rows]}
        device = self._network.device
        return {name: torch.tensor(list(map(padded, table)), device=device) for name, table in tables.items()}

    def _batches(self, lengths: Mapping[int, int], budget: int) -> Iterator[list[int]]:
        """Longest first, so that a lack of memory shows at once."""
        waiting = sorted(lengths, key=lambda at: -lengths[at])
        start = 0
        while start < len(waiting):
            size = 1 if self._alone else max(1, budget // lengths[waiting[start]])
            yield waiting[start : start + size]
            start += size
