"""Timing a model on single queries, and the metrics of time, memory and money that follow from it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.advice import advised
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.llm.interface import Reply, Request, Status
from clingate.llm.replies import KeyValueCache, key_of
from clingate.llm.system import OpenModel
from clingate.measure.efficiency import LATENCY_MS, PEAK_MEMORY_MB
from clingate.measure.metric import Metric
from clingate.measure.task import Evidence, Measure
from clingate.stats.intervals import mean_of, median_of, quantile_of
from clingate.text.asking import ask, own_part
from clingate.text.prompts import Prompter, Query

# A query's seconds and token counts.
Timing = dict[str, Any]

_WARM_UP: Timing = {}
_FAILED: Timing = {"failed": True}
# One query at a time, a server that hangs would have each wait out all its timeouts in turn.
_MOST_SECONDS_LOST = 120.0
_MILLION = 1e6
_NO_COUNTS = "The model gives no token counts."


@contextmanager
def timed_around(
    opened: OpenModel, queries: Sequence[Query], replies: dict[Request, Reply], prompter: Prompter
) -> Iterator[list[Timing]]:
    """Time the queries, and again if asking the model within the block shows that it has changed."""
    timings = _time_queries(opened, queries, replies, prompter) if queries else []
    drops = opened.model.timings_dropped
    yield timings
    if queries and opened.model.timings_dropped > drops:
        timings[:] = _time_queries(opened, queries, replies, prompter)


def _time_queries(
    opened: OpenModel, queries: Sequence[Query], replies: dict[Request, Reply], prompter: Prompter
) -> list[Timing]:
    """Time each query as the model really answers it, never from a stored reply, or mark it as failed.

    The first to be sent warms the model up, and is left out. Each timing is kept beside the replies, so that
    a run which is resumed or rebuilt neither loses it nor sends the query again.
    """
    served_by = opened.model.capabilities.served_by
    by_key = {key_of(served_by, query.requests): query.requests for query in queries}
    with closing(_cache(opened)) as cache:
        known, warm, lost = cache.get(list(by_key)), False, 0.0
        # An earlier release timed a reply that it had cut at its limit.
        known = {key: timing for key, timing in known.items() if not _is_cut(timing, prompter)}
        for key in (key for key in by_key if key not in known):
            seconds, live = _timed(opened, by_key[key], replies, prompter)
            if all(reply.ok for reply in live):
                known[key], warm = _timing(seconds, live) if warm else _WARM_UP, True
                cache.put({key: known[key]})
            elif any(reply.status is Status.FAILED for reply in live):
                known[key], lost = _FAILED, lost + seconds
            if lost > _MOST_SECONDS_LOST:
                break
    return [known[key] for key in by_key if known.get(key)]


def highest_peak(opened: OpenModel, work: str, peaks: Iterable[int | None]) -> int | None:
    """Give the most memory that this work has taken in any evaluation that really ran the model."""
    with closing(_cache(opened)) as cache:
        earlier = cache.get([work]).get(work)
        highest = max((peak for peak in (earlier, *peaks) if peak is not None), default=None)
        cache.put({work: highest})
    return highest


def _timed(
    opened: OpenModel, requests: Sequence[Request], replies: dict[Request, Reply], prompter: Prompter
) -> tuple[float, list[Reply]]:
    answered = dict[Request, Reply]()
    with opened.model.stopwatch() as laps:
        sent = ask(opened, requests, answered, prompter)
    replies.update(answered)
    if set(sent) == set(requests) and not any(reply.stored for reply in answered.values()):
        return sum(laps), list(answered.values())
    # A stored request, or one that had to be sent again with more room, is timed on its own.
    start = time.perf_counter()
    live = opened.model.ask_live(sent)
    return time.perf_counter() - start, list(map(partial(own_part, prompter), sent, live))


def _is_cut(timing: Timing, prompter: Prompter) -> bool:
    return (
        prompter.may_reason and prompter.method == "joint" and timing.get("output_tokens") == prompter.budget
    )


def _cache(opened: OpenModel) -> KeyValueCache:
    name = f"{opened.model.identity.key}-timings"
    return KeyValueCache(opened.access.store, name, fresh=opened.access.fresh)


def any_failed(timings: Sequence[Timing]) -> bool:
    """Whether a timed request failed. It may have a stored reply, so the run's table need not show it."""
    return _FAILED in timings


def _timing(seconds: float, live: Sequence[Reply]) -> Timing:
    def total(name: str) -> int | None:
        counts = [getattr(reply.usage, name) for reply in live]
        return None if None in counts else sum(counts)

    return {"seconds": seconds} | {name: total(name) for name in ("input_tokens", "output_tokens")}


def _summarised(run: Run, summary: Callable[[pd.DataFrame], Estimate]) -> Estimate:
    timings = pd.DataFrame([timing for timing in run.facts["timings"] if timing != _FAILED], dtype=float)
    estimate = summary(timings) if len(timings) else undefined("No query was timed to a scored reply.")
    doubt = "Some timed requests failed, and the next evaluation sends them again."
    return estimate.updated(vacuous=doubt) if any_failed(run.facts["timings"]) else estimate


def latency(run: Run, quantile: float = 0.5) -> Estimate:
    """Estimate a quantile of the milliseconds that a query takes, by default the median."""
    return _summarised(run, lambda timings: quantile_of(list(1000 * timings["seconds"]), quantile))


def _tokens_per_second(timings: pd.DataFrame) -> Estimate:
    if timings.isna().any(axis=None):
        return unavailable(_NO_COUNTS)
    asked, given = timings["input_tokens"].mean(), timings["output_tokens"].mean()
    sizes = f"A query had {asked:,.0f} tokens and its reply {given:,.1f}"
    return median_of(list(timings["output_tokens"] / timings["seconds"])).noting(f"{sizes}, on average.")


def _cost_per_query(run: Run) -> Estimate:
    prices = run.facts["prices"]
    if all(price is None for price in prices):
        return unavailable(advised("The system has no price.", "Give it an `input_price` or `output_price`."))

    def cost(timings: pd.DataFrame) -> Estimate:
        tokens = timings[["input_tokens", "output_tokens"]].to_numpy()
        if np.isnan(tokens).any():
            return undefined(_NO_COUNTS)
        estimate = mean_of(list(tokens @ [price or 0 for price in prices] / _MILLION), (0, np.inf))
        estimate = estimate.updated(method=f"mean of {len(tokens)} queries")
        return estimate.noting(f"A thousand queries cost {1000 * (estimate.value or 0):,.3g}.")

    return _summarised(run, cost)


def _peak_memory(run: Run) -> Estimate:
    if not run.facts["in_this_process"]:
        return unavailable("clingate did not load the model into its own process.")
    if run.facts["peak_bytes"] is None:
        return undefined(advised("Every reply was stored, so the model did not run.", "Use --eval-fresh."))
    return Estimate(value=run.facts["peak_bytes"] / _MILLION, method="sampled peak, weights included")


# Each metric, with its estimate from a run.
EFFICIENCY_METRICS: dict[Metric, Callable[[Run], Estimate]] = {
    LATENCY_MS: latency,
    Metric(
        name="latency_p95_ms",
        label="latency p95 (ms)",
        dimension="efficiency",
        better="lower",
        bounds=(0, math.inf),
        meaning="The milliseconds that 19 in 20 queries stay within.",
    ): partial(latency, quantile=0.95),
    Metric(
        name="tokens_per_second",
        label="tokens per second",
        dimension="efficiency",
        better="higher",
        bounds=(0, math.inf),
        meaning="Reply tokens per second of a single query, reading the prompt included.",
    ): partial(_summarised, summary=_tokens_per_second),
    PEAK_MEMORY_MB: _peak_memory,
    Metric(
        name="cost_per_query",
        label="cost per query",
        kind="price",
        dimension="efficiency",
        better="lower",
        bounds=(0, math.inf),
        meaning="The mean cost of one query, at the suite's prices.",
    ): _cost_per_query,
}


def efficiency_measures() -> Iterator[Measure]:
    """Measure time, memory and money from the facts of a run."""

    def compute(metric: Metric, evidence: Evidence) -> Estimate:
        return EFFICIENCY_METRICS[metric](evidence.run)

    return (Measure(metric=metric, compute=partial(compute, metric)) for metric in EFFICIENCY_METRICS)
