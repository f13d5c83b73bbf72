"""The independent pieces of a run, such as its seeds: done in turn here, or side by side on a cluster.

A cluster calls the whole run several times, under a `Script`. The first call ends at `spread`, having
counted the pieces. Each further call does some of them and ends there too. The last is given their results.
So whatever precedes `spread` should be cheap, and must be the same in every call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

_Piece = TypeVar("_Piece")
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Script:
    """`known` has the results of the first calls of `spread`. Of the next, only `wanted` are to be done."""

    known: tuple[Sequence[Any], ...] = ()
    wanted: range = range(0)


class Paused(BaseException):
    """Ends a scripted call. It is no Exception, so that a task's own handlers let it pass."""

    def __init__(self, pieces: int, results: list[Any]) -> None:
        super().__init__()
        self.pieces, self.results = pieces, results


_FOLLOWING: ContextVar[tuple[Iterator[Sequence[Any]], range] | None] = ContextVar("script", default=None)


@contextmanager
def following(script: Script | None) -> Iterator[None]:
    token = _FOLLOWING.set((iter(script.known), script.wanted) if script else None)
    try:
        yield
    finally:
        _FOLLOWING.reset(token)


def parallel_map(work: Callable[[_Piece], _Result], pieces: Sequence[_Piece]) -> list[_Result]:
    """The result of each piece, in order. `work` must leave its mark only through what it returns."""
    scripted = _FOLLOWING.get()
    with following(None):
        if scripted is None or len(pieces) < 2:
            return [work(piece) for piece in pieces]
        known, wanted = scripted
        if (results := next(known, None)) is not None:
            return list(results)
        raise Paused(len(pieces), [work(pieces[index]) for index in wanted])
