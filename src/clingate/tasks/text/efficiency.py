"""Time, memory and money, from the queries that were timed one at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

import numpy as np
import pandas as pd

from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.run import Run
from clingate.stats.intervals import mean_of, median_of, quantile_of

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
