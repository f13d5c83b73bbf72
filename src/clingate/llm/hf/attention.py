"""Packing sequences and attending over them so that no shared prefix is computed twice.

In sorted order, a sequence shares as much with the one before it as with any earlier one. So the keys and
values of one sequence, the trail, are all that is kept: the next cuts it back, and adds its own tokens.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from clingate.llm.tokens import Tokens, common_length

NAME = "clingate_shared_prefix"


@dataclass(frozen=True, repr=False)
class Job:
    """A sequence whose logits are wanted from position `first` on."""

    tokens: Tokens
    first: int


@dataclass(frozen=True)
class Span:
    """The positions from `start` up to `stop` of one job."""

    job: int
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start


def passes(jobs: Sequence[Job], trail: Tokens, budget: int) -> Iterator[list[Span]]:
    """Pack the new tokens of sorted jobs into forward passes of `budget` tokens, with no padding."""
    spans: list[Span] = []
    room = budget
    for at, job in enumerate(jobs):
        start, trail = min(common_length(trail, job.tokens), job.first), job.tokens
        while start < len(trail):
            stop = min(len(trail), start + room)
            spans.append(Span(at, start, stop))
            room, start = room - (stop - start), stop
            if not room:
                yield spans
                spans, room = [], budget
    if spans:
        yield spans


def blocks(spans: Sequence[Span], size: int) -> Iterator[list[Span]]:
    """Cut and gather spans into calls of attention of `size` tokens, whose masks then stay small."""
    block: list[Span] = []
    room = size
    for whole in spans:
        for start in range(whole.start, whole.stop, size):
            span = Span(whole.job, start, min(start + size, whole.stop))
            if len(span) > room:
                yield block
                block, room = [], size
            block.append(span)
            room -= len(span)
    yield block


def cohorts(
    prompts: Sequence[Tokens], outputs: Sequence[int], rows: int, room: int
) -> Iterator[tuple[range, int]]:
    """Runs of sorted prompts to decode together, each with the length of the prefix that they share.

    Each row of a run takes as many slots as the longest needs, and a run has `room` slots.
    """
    start = 0
    while start < len(prompts):
        stop, longest, output = start + 1, len(prompts[start]), outputs[start]
        shared = longest - 1
        while stop < min(len(prompts), start + rows):
            kept = min(shared, common_length(prompts[stop - 1], prompts[stop]))
            longest, output = max(longest, len(prompts[stop])), max(output, outputs[stop])
            # A run that is already worth a pass does not give up a long prefix for one more row.
            costly = stop - start >= rows // 4 and shared - kept > 256
            if costly or (stop - start + 1) * (longest - kept + output) > room:
                break
            stop, shared = stop + 1, kept
        yield range(start, stop), shared
        start = stop


def attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: object,
    *,
    step: Prefill | Decoding,
    **options: Any,
) -> tuple[Tensor, None]:
    """Attend in place of transformers' own, from (1, heads, tokens, width) to (1, tokens, heads, width)."""
    scaling = options.get("scaling") or query.shape[-1] ** -0.5
    new = torch.cat((key, value))
    return step.attend(module.layer_idx, query[0], new, scaling, options.get("sliding_window"))[None], None


class KeyValues:
    """Keys and values for each layer, as (2, *rows, heads, slots, width). Made when first written."""

    def __init__(self, slots: int, *rows: int) -> None:
        self.slots, self._rows = slots, rows
        self.layers: dict[int, Tensor] = {}

    def of(self, layer: int, like: Tensor) -> Tensor:
        """Give a layer's tensor, with the heads, width and type of `like`."""
        if layer not in self.layers:
            self.layers[layer] = like.new_zeros(2, *self._rows, like.shape[1], self.slots, like.shape[3])
        return self.layers[layer]


@dataclass
class Block:
    """Spans that attend in one call. They follow the trail, which then becomes the last of them."""

    base: int
    size: int
    visible: Tensor
    positions: Tensor
    # For each span, the slot of every position up to its end.
    slots: list[tuple[Span, Tensor]]
    _masks: dict[tuple[int | None, torch.device], Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, spans: Sequence[Span], device: torch.device) -> Block:
        """Work out which slots each token of the spans may see."""
        base, size = spans[0].start, sum(map(len, spans))
        visible = torch.zeros(size, base + size, dtype=torch.bool)
        path, row, slots = torch.arange(base), 0, []
        for span in spans:
            path = torch.cat((path[: span.start], torch.arange(base + row, base + row + len(span))))
            visible[row : row + len(span), path] = torch.ones(len(span), span.stop).tril(span.start).bool()
            slots.append((span, path.to(device)))
            row += len(span)
        positions = torch.cat([torch.arange(base), *(torch.arange(span.start, span.stop) for span in spans)])
        return cls(base, size, visible.to(device), positions.to(device), slots)

    def mask(self, window: int | None, like: Tensor) -> Tensor:
        """Give the additive mask for a layer with this sliding window, of the type and device of `like`."""
        if (key := (window, like.device)) not in self._masks:
            near = self.positions[self.base :, None] - self.positions < (window or len(self.positions))
            self._masks[key] = _additive(self.visible & near, like.dtype).to(like.device)
        return self._masks[key]


@dataclass
class Prefill:
    """A pass over prompts. With `decoding`, each prompt's own keys and values are handed to it."""

    trail: KeyValues
    blocks: list[Block]
    decoding: Decoding | None = None

    def attend(self, layer: int, query: Tensor, new: Tensor, scaling: float, window: int | None) -> Tensor:
        """Attend block by block, writing the new keys and values to the trail."""
        trail, row, outputs = self.trail.of(layer, new), 0, []
        for block in self.blocks:
            rows, end = slice(row, row + block.size), block.base + block.size
            trail[:, :, block.base : end] = new[:, :, rows]
            mask = block.mask(window, query)
            outputs.append(_attend(query[:, rows], trail[:, :, :end], mask, scaling))
            if self.decoding:
                for span, slots in block.slots:
                    self.decoding.keep(layer, span, trail, slots)
            if len(block.slots) > 1:
                low, (last, slots) = min(span.start for span, _ in block.slots), block.slots[-1]
                trail[:, :, low : last.stop] = trail[:, :, slots[low:].to(trail.device)]
            row += block.size
        return torch.cat(outputs)


class Decoding:
    """Steps of one token for each of many prompts. Their shared prefix is read once, from the trail."""

    def __init__(
        self, trail: KeyValues, shared: int, lengths: Sequence[int], output: int, device: torch.device
    ) -> None:
        self._trail, self._shared, self._lengths = trail, shared, lengths
        # Rows end in the same slot, so that a step writes one column.
        self._filled = max(lengths) - shared
        self._suffixes = KeyValues(self._filled + output, len(lengths))
        self.positions = torch.tensor(lengths, device=device)
        self._masks: dict[int | None, Tensor] = {}

    def keep(self, layer: int, span: Span, trail: Tensor, slots: Tensor) -> None:
        """Copy a prompt's keys and values beyond the shared prefix, once its last span is read."""
        if span.stop == self._lengths[span.job]:
            columns = slice(self._filled - (span.stop - self._shared), self._filled)
            own = slots[self._shared :].to(trail.device)
            self._suffixes.of(layer, trail)[:, span.job, :, columns] = trail[:, :, own]

    def narrow(self, rows: Sequence[int]) -> None:
        """Drop all rows but these."""
        chosen = torch.tensor(rows, device=self.positions.device)
        self.positions = self.positions[chosen]
        for layer, suffixes in self._suffixes.layers.items():
            self._suffixes.layers[layer] = suffixes.index_select(1, chosen.to(suffixes.device))

    def advance(self) -> None:
        """Move on by one token."""
        self._filled, self.positions = self._filled + 1, self.positions + 1
        self._masks.clear()

    def attend(self, layer: int, query: Tensor, new: Tensor, scaling: float, window: int | None) -> Tensor:
        """Attend to the shared prefix and to each row's suffix, under one softmax."""
        self._suffixes.layers[layer][:, :, :, self._filled] = new.transpose(1, 2)
        suffixes = self._suffixes.layers[layer][:, :, :, : self._filled + 1]
        prefix = self._trail.layers[layer][:, :, : self._shared]
        _, heads, rows, width = new.shape
        # (rows, key heads, query heads for each, width)
        queries = (query * scaling).reshape(heads, -1, rows, width).permute(2, 0, 1, 3)
        scores = torch.cat(
            (torch.einsum("rhgw,hsw->rhgs", queries, prefix[0]), queries @ suffixes[0].mT), dim=-1
        )
        weights = scores.float().add_(self._mask(window).to(query.device)).softmax(-1).to(query.dtype)
        from_prefix = torch.einsum("rhgs,hsw->rhgw", weights[..., : self._shared], prefix[1])
        return (from_prefix + weights[..., self._shared :] @ suffixes[1]).reshape(rows, -1, width)

    def _mask(self, window: int | None) -> Tensor:
        if window not in self._masks:
            now, device = self.positions[:, None], self.positions.device
            suffix = now + torch.arange(-self._filled, 1, device=device)
            prefix = torch.arange(self._shared, device=device).expand(len(now), -1)
            visible = torch.cat((prefix >= 0, suffix >= self._shared), dim=1)
            if window:
                visible &= now - torch.cat((prefix, suffix), dim=1) < window
            self._masks[window] = _additive(visible, torch.float32)[:, None, None]
        return self._masks[window]


def _attend(query: Tensor, seen: Tensor, mask: Tensor, scaling: float) -> Tensor:
    groups = len(query) // seen.shape[1]
    # On a GPU, the fused kernel that takes a mask wants equal head counts.
    if groups > 1 and not query.is_cpu:
        seen, groups = seen.repeat_interleave(groups, dim=1), 1
    output = scaled_dot_product_attention(
        query[None], seen[:1], seen[1:], mask, scale=scaling, enable_gqa=groups > 1
    )
    return output[0].transpose(0, 1)


def _additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
