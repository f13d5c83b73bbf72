"""Packing sequences and attending over them so that no shared prefix is computed twice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from clingate.llm.tokens import Tokens, common_length

# Laying out many sequences so that no shared prefix is computed twice.
#
# In sorted order, a sequence shares as much with the one before it as with any earlier one. So the keys and
# values of one sequence, the trail, are all that is kept: the next cuts it back, and adds its own tokens.


@dataclass(frozen=True, repr=False)
class Job:
    """A sequence whose logits are wanted from position `first` on."""

    tokens: Tokens
    first: int


@dataclass(frozen=True)
class Piece:
    """The positions from `start` up to `stop` of one job."""

    job: int
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start


def passes(jobs: Sequence[Job], trail: Tokens, budget: int) -> Iterator[list[Piece]]:
    """The new tokens of sorted jobs, `budget` to a forward pass, with no padding."""
    pieces: list[Piece] = []
    room = budget
    for at, job in enumerate(jobs):
        start, trail = min(common_length(trail, job.tokens), job.first), job.tokens
        while start < len(trail):
            stop = min(len(trail), start + room)
            pieces.append(Piece(at, start, stop))
            room, start = room - (stop - start), stop
            if not room:
                yield pieces
                pieces, room = [], budget
    if pieces:
        yield pieces


def blocks(pieces: Sequence[Piece], size: int) -> Iterator[list[Piece]]:
    """Pieces cut and gathered into calls of attention, whose masks then stay small."""
    block: list[Piece] = []
    room = size
    for whole in pieces:
        for start in range(whole.start, whole.stop, size):
            piece = Piece(whole.job, start, min(start + size, whole.stop))
            if len(piece) > room:
                yield block
                block, room = [], size
            block.append(piece)
            room -= len(piece)
    yield block


def cohorts(
    prompts: Sequence[Tokens], outputs: Sequence[int], rows: int, room: int
) -> Iterator[tuple[range, int]]:
    """Runs of sorted prompts to decode together, each with the length of the prefix that they share.

    Each row of a run takes as many slots as the longest needs, and a run has `room` slots.
    """
    start = 0
    while start < len(prompts):
        stop, shared, longest, output = (
            start + 1,
            len(prompts[start]) - 1,
            len(prompts[start]),
            outputs[start],
        )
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


# Attention over a shared prefix, which transformers calls in place of its own.

NAME = "clingate_shared_prefix"


def attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: object,
    *,
    step: Reading | Decoding,
    **options: Any,
) -> tuple[Tensor, None]:
    """Takes one row of packed tokens as (1, heads, tokens, width), and gives (1, tokens, heads, width)."""
    scaling = options.get("scaling") or query.shape[-1] ** -0.5
    new = torch.cat((key, value))
    return step.attend(module.layer_idx, query[0], new, scaling, options.get("sliding_window"))[None], None


class Memory:
    """Keys and values for each layer, as (2, *rows, heads, slots, width). Made when first written."""

    def __init__(self, slots: int, *rows: int) -> None:
        self.slots, self._rows = slots, rows
        self.layers: dict[int, Tensor] = {}

    def of(self, layer: int, like: Tensor) -> Tensor:
        if layer not in self.layers:
            self.layers[layer] = like.new_zeros(2, *self._rows, like.shape[1], self.slots, like.shape[3])
        return self.layers[layer]


@dataclass
class Block:
    """Pieces that attend in one call. They follow the trail, which then becomes the last of them."""

    base: int
    size: int
    visible: Tensor
    positions: Tensor
    # For each piece, the slot of every position up to its end.
    slots: list[tuple[Piece, Tensor]]
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, pieces: Sequence[Piece], device: torch.device) -> Block:
        base, size = pieces[0].start, sum(map(len, pieces))
        visible = torch.zeros(size, base + size, dtype=torch.bool)
        path, row, slots = torch.arange(base), 0, []
        for piece in pieces:
            path = torch.cat((path[: piece.start], torch.arange(base + row, base + row + len(piece))))
            visible[row : row + len(piece), path] = (
                torch.ones(len(piece), piece.stop).tril(piece.start).bool()
            )
            slots.append((piece, path.to(device)))
            row += len(piece)
        positions = torch.cat([torch.arange(base), *(torch.arange(each.start, each.stop) for each in pieces)])
        return cls(base, size, visible.to(device), positions.to(device), slots)

    def mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        if window not in self._masks:
            near = self.positions[self.base :, None] - self.positions < (window or len(self.positions))
            self._masks[window] = _additive(self.visible & near, dtype)
        return self._masks[window]


@dataclass
class Reading:
    """A pass over prompts. With `decoding`, each prompt's own keys and values are handed to it."""

    trail: Memory
    blocks: list[Block]
    decoding: Decoding | None = None

    def attend(self, layer: int, query: Tensor, new: Tensor, scaling: float, window: int | None) -> Tensor:
        trail, row, outputs = self.trail.of(layer, new), 0, []
        for block in self.blocks:
            rows, end = slice(row, row + block.size), block.base + block.size
            trail[:, :, block.base : end] = new[:, :, rows]
            mask = block.mask(window, query.dtype)
            outputs.append(_attend(query[:, rows], trail[:, :, :end], mask, scaling))
            if self.decoding:
                for piece, slots in block.slots:
                    self.decoding.keep(layer, piece, trail, slots)
            if len(block.slots) > 1:
                low, (last, slots) = min(piece.start for piece, _ in block.slots), block.slots[-1]
                trail[:, :, low : last.stop] = trail[:, :, slots[low:]]
            row += block.size
        return torch.cat(outputs)


class Decoding:
    """Steps of one token for each of many prompts. Their shared prefix is read once, from the trail."""

    def __init__(
        self, trail: Memory, shared: int, lengths: Sequence[int], output: int, device: torch.device
    ) -> None:
        self._trail, self._shared, self._lengths = trail, shared, lengths
        # Rows end in the same slot, so that a step writes one column.
        self._filled = max(lengths) - shared
        self._own = Memory(self._filled + output, len(lengths))
        self.positions = torch.tensor(lengths, device=device)
        self._masks: dict[int | None, Tensor] = {}

    def keep(self, layer: int, piece: Piece, trail: Tensor, slots: Tensor) -> None:
        if piece.stop == self._lengths[piece.job]:
            columns = slice(self._filled - (piece.stop - self._shared), self._filled)
            self._own.of(layer, trail)[:, piece.job, :, columns] = trail[:, :, slots[self._shared :]]

    def narrow(self, rows: Sequence[int]) -> None:
        chosen = torch.tensor(rows, device=self.positions.device)
        self.positions = self.positions[chosen]
        for layer, own in self._own.layers.items():
            self._own.layers[layer] = own.index_select(1, chosen)

    def advance(self) -> None:
        self._filled, self.positions = self._filled + 1, self.positions + 1
        self._masks.clear()

    def attend(self, layer: int, query: Tensor, new: Tensor, scaling: float, window: int | None) -> Tensor:
        self._own.layers[layer][:, :, :, self._filled] = new.transpose(1, 2)
        own = self._own.layers[layer][:, :, :, : self._filled + 1]
        prefix = self._trail.layers[layer][:, :, : self._shared]
        _, heads, rows, width = new.shape
        # (rows, key heads, query heads for each, width)
        queries = (query * scaling).reshape(heads, -1, rows, width).permute(2, 0, 1, 3)
        scores = torch.cat((torch.einsum("rhgw,hsw->rhgs", queries, prefix[0]), queries @ own[0].mT), dim=-1)
        weights = scores.float().add_(self._mask(window)).softmax(-1).to(query.dtype)
        from_prefix = torch.einsum("rhgs,hsw->rhgw", weights[..., : self._shared], prefix[1])
        return (from_prefix + weights[..., self._shared :] @ own[1]).reshape(rows, -1, width)

    def _mask(self, window: int | None) -> Tensor:
        if window not in self._masks:
            now, device = self.positions[:, None], self.positions.device
            own = now + torch.arange(-self._filled, 1, device=device)
            prefix = torch.arange(self._shared, device=device).expand(len(now), -1)
            visible = torch.cat((prefix >= 0, own >= self._shared), dim=1)
            if window:
                visible &= now - torch.cat((prefix, own), dim=1) < window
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
