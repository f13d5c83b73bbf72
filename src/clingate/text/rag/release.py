"""Releasing the summaries with OpenDP, as one measurement whose privacy map gives the epsilon.

Every query is a histogram with two cells for each group. A patient shares out a fixed number of steps
between them: all to one cell or the other for an outcome, and in proportion for a bounded number.
The two noisy cells then give both the size of the group and its rate or mean.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clingate.core.errors import import_extra
from clingate.core.run import Run
from clingate.core.scorecard import Guarantee
from clingate.store.code_identity import library_digest
from clingate.store.runs import Access
from clingate.text.rag.records import Breakdown, Records, Values, all_statistics, statistics_of

# Part of every release's key, so changing it makes every user spend their budget again. Change it only
# when the mechanism changes so that a stored release must not be used.
_MECHANISM_VERSION = "183198e7911c363d7633c0ffb8d6faaa71b047ee4c27033ce0e05abdbe2b9d55"
_STEPS = 100
_OUTSIDE = (
    "Each release spends its budget again: another epsilon, changed data or summaries, an upgrade, another "
    "store, or a fresh run. Publish one only.",
    "This report, whose scores are computed from the true statistics.",
    "The choice of groups and bounds, if it was made by looking at the data.",
    "Whatever the language model has learnt of these patients elsewhere.",
)


@dataclass(frozen=True, repr=False, eq=False)
class Release:
    """The values of the summaries, and their guarantee if they have noise."""

    values: Values
    guarantee: Guarantee | None = None


def stored_release(records: Records, epsilon: float, access: Access) -> Release:
    """Release once for these records and this budget, so that trying another model spends no more."""
    if access.store is None:
        return release(records, epsilon)

    def compute() -> Run:
        released = release(records, epsilon)
        # Pruning knows a release by its guarantee and this one column, and keeps it.
        return Run(
            pd.DataFrame({"title": list(released.values)}), released.values, guarantee=released.guarantee
        )

    code = _MECHANISM_VERSION, library_digest("opendp")
    titles = [statistic.title for statistic in all_statistics(records)]
    parts = "release", records.digest, titles, float(epsilon), code
    run = access.store.run(hashlib.sha256(repr(parts).encode()).hexdigest(), compute, fresh=access.fresh)
    return Release(run.facts, run.guarantee)


def release(records: Records, epsilon: float) -> Release:
    """Release the summaries, sharing the budget equally between the queries. The noise cannot be seeded."""
    queries = queries_of(records)
    scale = len(queries) / epsilon
    # OpenDP rounds every loss upward.
    while (measurement := measurement_of(queries, scale)).map(1) > epsilon:
        scale *= 1 + 1e-12
    histograms = iter(measurement(np.arange(records.patients, dtype=np.int32)))
    guarantee = Guarantee(
        epsilon=measurement.map(1),
        claimed=epsilon,
        delta=0,
        accountant="OpenDP",
        unit=records.unit,
        mechanism=f"{len(queries)} histograms share the budget equally, each with discrete Laplace noise of "
        f"scale {scale:.3g} times what one patient can add.",
        outside=_OUTSIDE,
    )
    return Release(dict(_values(records, histograms)), guarantee)


@dataclass(frozen=True, repr=False, eq=False)
class Query:
    """A histogram. Of a patient's `steps`, `upper` go to a group's second cell. With NaN there are none."""

    breakdown: Breakdown
    upper: NDArray[np.float64]
    steps: int

    @property
    def reach(self) -> int:
        """The most entries that one patient can add."""
        return self.steps * self.breakdown.most

    def entries(self, patients: Sequence[int]) -> NDArray[np.int32]:
        """List the cell of every step of these patients."""
        chosen = np.asarray(patients, dtype=int)
        chosen = chosen[~np.isnan(self.upper[chosen])]
        rows, groups = np.nonzero(self.breakdown.members[chosen])
        upper = self.upper[chosen[rows]].astype(int)
        cells = np.concatenate([2 * groups, 2 * groups + 1]).astype(np.int32)
        return np.repeat(cells, np.concatenate([self.steps - upper, upper]))


def queries_of(records: Records) -> list[Query]:
    """List each breakdown's histograms: the outcome's, and then each quantity's."""
    events = records.outcome.events if records.outcome else np.zeros(records.patients)
    shares = [(events.astype(float), 1)]
    for quantity in records.quantities:
        low, high = quantity.bounds
        shares.append((np.rint(_STEPS * np.clip((quantity.values - low) / (high - low), 0, 1)), _STEPS))
    return [Query(breakdown, *share) for breakdown in records.breakdowns for share in shares]


def measurement_of(queries: Sequence[Query], scale: float) -> Any:
    """Compose the measurement from patients' positions to noisy histograms. `scale` is in patients."""
    dp = import_extra("opendp.prelude", "rag")
    # The second allows a transformation whose stability is declared, as `reach` is.
    dp.enable_features("contrib", "honest-but-curious")
    space = dp.vector_domain(dp.atom_domain(T="i32")), dp.symmetric_distance()

    def noisy(query: Query) -> Any:
        cells = list(range(2 * len(query.breakdown.groups)))
        return (
            dp.t.make_user_transformation(*space, *space, query.entries, lambda apart: apart * query.reach)
            >> dp.t.then_count_by_categories(cells, null_category=False, TOA="i64")
            >> dp.m.then_laplace(scale * query.reach)
        )

    return dp.c.make_composition([noisy(query) for query in queries])


def _values(records: Records, histograms: Iterator[Sequence[int]]) -> Iterator[tuple[str, float | None]]:
    """Yield each statistic from the noisy histograms. Of the records, only what is public is read."""
    for breakdown in records.breakdowns:
        outcomes = np.reshape(next(histograms), (-1, 2))
        numbers = [np.reshape(next(histograms), (-1, 2)) for _ in records.quantities]
        for at, group in enumerate(breakdown.groups):
            # With no outcome, the second cell holds nothing but noise.
            count = outcomes[at].sum() if records.outcome else outcomes[at][0]
            values: list[float | None] = [float(max(count, 0))]
            if records.outcome is not None:
                values.append(_between(outcomes[at], (0, 100)))
            for cells, quantity in zip(numbers, records.quantities, strict=True):
                values.append(_between(cells[at], quantity.bounds))
            yield from zip((stat.title for stat in statistics_of(records, group)), values, strict=True)


def _between(cells: NDArray[np.int64], bounds: tuple[float, float]) -> float | None:
    lower, upper = np.maximum(cells, 0).tolist()
    return float(bounds[0] + (bounds[1] - bounds[0]) * upper / (lower + upper)) if lower + upper else None
