"""Laying out many sequences so that no shared prefix is computed twice.

In sorted order, a sequence shares as much with the one before it as with any earlier one. So the keys and
values of one sequence, the trail, are all that is kept: the next cuts it back, and adds its own tokens.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clingate.systems.language.tokens import Tokens, common_length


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
