"""The independent shards of a run, such as its seeds: done in turn here, or side by side on a cluster.

A cluster calls the whole run several times, each under a `ShardPlan`. The first call ends at `parallel_map`,
having counted the shards. Each further call does some of them and ends there too. The last is given their
results. So whatever precedes `parallel_map` should be cheap, and must be the same in every call.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

_Shard = TypeVar("_Shard")
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class ShardPlan:
    """The results of a run's `finished` calls of `parallel_map`, and the shards `wanted` of the next."""

    finished: tuple[Sequence[Any], ...] = ()
    wanted: range = range(0)


class Paused(BaseException):
    """Ends a call that has done its shards. It is no Exception, so that a task's own handlers let it pass."""

    def __init__(self, shards: int, results: list[Any]) -> None:
        super().__init__()
        self.shards, self.results = shards, results


_PLAN: ContextVar[tuple[Iterator[Sequence[Any]], range] | None] = ContextVar("shard_plan", default=None)


@contextmanager
def under_plan(plan: ShardPlan | None) -> Iterator[None]:
    """Make `parallel_map` follow a plan within the block, or with None do every shard itself."""
    token = _PLAN.set((iter(plan.finished), plan.wanted) if plan else None)
    try:
        yield
    finally:
        _PLAN.reset(token)


def parallel_map(work: Callable[[_Shard], _Result], shards: Sequence[_Shard]) -> list[_Result]:
    """Apply `work` to each shard, and return the results in order. It must have no other effect."""
    plan = _PLAN.get()
    with under_plan(None):
        if plan is None or len(shards) < 2:
            return [work(shard) for shard in shards]
        finished, wanted = plan
        if (results := next(finished, None)) is not None:
            return list(results)
        raise Paused(len(shards), [work(shards[index]) for index in wanted])
