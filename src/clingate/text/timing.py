"""Timing a model on single queries, and the time, memory and money that follow from it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.llm.interface import Reply, Request, Status
from clingate.llm.replies import KeyValueCache, key_of
from clingate.llm.system import OpenModel
from clingate.stats.intervals import mean_of, median_of, quantile_of
from clingate.text.prompts import Query, ask

# Timing a model on single queries, as it really answers them.
#
# A stored reply is never timed. Each measurement is kept beside the replies, so that a run which is resumed
# or rebuilt neither loses it nor sends the query again.

_WARM_UP: dict[str, Any] = {}
# One query at a time, a server that hangs would have each wait out all its timeouts in turn.
_MOST_SECONDS_LOST = 120.0


@dataclass(frozen=True, repr=False)
class Stopwatch:
    opened: OpenModel

    def timings(self, queries: Sequence[Query], replies: dict[Request, Reply]) -> list[dict[str, Any]]:
        """Seconds and token counts. The first query to be sent warms the model up, and is left out."""
        served_by = self.opened.model.capabilities.served_by
        by_key = {key_of(served_by, query.requests): query.requests for query in queries}
        with closing(self._shelf()) as shelf:
            known, warm, lost = shelf.get(list(by_key)), False, 0.0
            for key in (key for key in by_key if key not in known):
                seconds, live = self._timed(by_key[key], replies)
                if all(reply.ok for reply in live):
                    known[key], warm = _timing(seconds, live) if warm else _WARM_UP, True
                    shelf.put({key: known[key]})
                lost += seconds if any(reply.status is Status.FAILED for reply in live) else 0
                if lost > _MOST_SECONDS_LOST:
                    break
        return [known[key] for key in by_key if known.get(key)]

    def peak(self, work: str, added_bytes: int | None) -> int | None:
        """The most memory that this work has taken in any evaluation that really ran the model."""
        with closing(self._shelf()) as shelf:
            peaks = [each for each in (shelf.get([work]).get(work), added_bytes) if each is not None]
            shelf.put({work: max(peaks, default=None)})
        return max(peaks, default=None)

    def _timed(self, requests: Sequence[Request], replies: dict[Request, Reply]) -> tuple[float, list[Reply]]:
        start, own = time.perf_counter(), dict[Request, Reply]()
        ask(self.opened.model, requests, own)
        replies.update(own)
        live = list(own.values())
        if any(reply.stored for reply in live):
            start = time.perf_counter()
            live = self.opened.model.ask_live(requests)
        return time.perf_counter() - start, live

    def _shelf(self) -> KeyValueCache:
        access = self.opened.access
        return KeyValueCache(access.store, f"{self.opened.model.identity.key}-timings", fresh=access.fresh)


def _timing(seconds: float, live: Sequence[Reply]) -> dict[str, Any]:
    def total(name: str) -> int | None:
        counts = [getattr(reply.usage, name) for reply in live]
        return None if None in counts else sum(counts)

    return {
        "seconds": seconds,
        "input_tokens": total("input_tokens"),
        "output_tokens": total("output_tokens"),
    }


# Time, memory and money, from the queries that were timed one at a time.

_MILLION = 1e6
_NO_COUNTS = "The model gives no token counts."


def _of_timings(summary: Callable[[pd.DataFrame, Run], Estimate]) -> Callable[[Run], Estimate]:
    @wraps(summary)
    def estimate(run: Run) -> Estimate:
        timings = pd.DataFrame(run.facts["timings"], dtype=float)
        return summary(timings, run) if len(timings) else undefined("No query was timed to a scored reply.")

    return estimate


@_of_timings
def latency(timings: pd.DataFrame, _run: Run) -> Estimate:
    return median_of(list(1000 * timings["seconds"]))


@_of_timings
def latency_p95(timings: pd.DataFrame, _run: Run) -> Estimate:
    return quantile_of(list(1000 * timings["seconds"]), 0.95)


@_of_timings
def tokens_per_second(timings: pd.DataFrame, _run: Run) -> Estimate:
    if timings.isna().any(axis=None):
        return unavailable(_NO_COUNTS)
    asked, given = timings["input_tokens"].mean(), timings["output_tokens"].mean()
    sizes = f"A query had {asked:,.0f} tokens and its reply {given:,.1f}"
    return median_of(list(timings["output_tokens"] / timings["seconds"])).noting(f"{sizes}, on average.")


def cost_per_query(run: Run) -> Estimate:
    prices = run.facts["prices"]
    if all(price is None for price in prices):
        return unavailable("The system has no `input_price` or `output_price`.")

    @_of_timings
    def cost(timings: pd.DataFrame, _run: Run) -> Estimate:
        tokens = timings[["input_tokens", "output_tokens"]].to_numpy()
        if np.isnan(tokens).any():
            return undefined(_NO_COUNTS)
        estimate = mean_of(list(tokens @ [price or 0 for price in prices] / _MILLION), (0, np.inf))
        estimate = estimate.updated(method=f"mean of {len(tokens)} queries")
        return estimate.noting(f"A thousand queries cost {1000 * (estimate.value or 0):,.3g}.")

    return cost(run)


def peak_memory(run: Run) -> Estimate:
    if not run.facts["in_this_process"]:
        return unavailable("clingate did not load the model into its own process.")
    if run.facts["peak_bytes"] is None:
        return undefined("Every reply was stored, so the model did not run. Use --eval-fresh.")
    return Estimate(value=run.facts["peak_bytes"] / _MILLION, method="sampled peak, weights included")
