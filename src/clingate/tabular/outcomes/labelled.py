"""What measurements and classes share: their Sample, and the way that a metric of them is defined."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from clingate.core.disclosure import count_text
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, undefined
from clingate.measure.metric import Metric
from clingate.measure.predictions import Predictions
from clingate.stats.bootstrap import REPLICATES, Bootstrap, Draws, Floats
from clingate.stats.intervals import across_seeds, from_draws
from clingate.tabular.outcomes.settings import WEIGHT


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Labelled(Predictions):
    """Predictions of `labels` that are no yes or no. They have no events and no cut-off."""

    labels: NDArray[Any]

    @classmethod
    def of_rows(
        cls, rows: pd.DataFrame, predicted: ArrayLike, replicates: int = REPLICATES, **fields: Any
    ) -> Self:
        """Make a sample of rows with `label`, and perhaps `id`, `patient` and `weight`."""
        patients = pd.factorize(rows["patient"])[0] if "patient" in rows else np.arange(len(rows))
        weights = rows[WEIGHT].to_numpy(float) if WEIGHT in rows else None
        return cls(
            positive=np.zeros(len(rows), bool),
            scores=np.asarray(predicted, float),
            patients=patients,
            cutoff=math.inf,
            bootstrap=Bootstrap.of(patients, replicates=replicates, weights=weights),
            labels=rows["label"].to_numpy(),
            ids=rows["id"].to_numpy() if "id" in rows else None,
            **{"restricted": False, **fields},
        )

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Keep only these rows, on the same resamples."""
        kept = {name: getattr(self, name)[rows] for name in ("positive", "patients", "labels")}
        whole: dict[str, Any] = {"ids": None, "groups": {}, "site": None, "perturb": None}
        return replace(
            self, scores=self.scores[:, rows], bootstrap=self.bootstrap.take(rows), **kept, **whole
        )

    def rescored(self, scores: Floats) -> Self:
        """Give the same rows other predictions, on the same resamples."""
        return replace(self, scores=scores, perturb=None)

    def paired_with(self, other: Predictions) -> Self:
        """Put another run's predictions on these rows and resamples."""
        same_ids = self.ids is None or other.ids is None or np.array_equal(self.ids, other.ids)
        if not (same_ids and isinstance(other, Labelled) and np.array_equal(self.labels, other.labels)):
            raise InputError("The two runs are of different patients or outcomes, so they cannot be paired.")
        return self.rescored(other.scores)

    def counted(self, estimate: Estimate) -> Estimate:
        """Add the numbers of rows and patients to an estimate."""
        return estimate.updated(n=len(self), patients=self._patient_count)

    def kinds_of_row(self) -> list[NDArray[np.intp]]:
        """Give no kinds, as a few scores do not make the rows of a few kinds."""
        return []

    def lacking(self, least: int) -> Estimate | None:
        """Say that there are fewer patients than a metric needs, if there are."""
        if self._patient_count >= least:
            return None
        return self.counted(undefined(f"It needs at least {least} patients."))


L = TypeVar("L", bound=Labelled)


def labelled_metric(
    described: Metric[Any],
    resample: Callable[[L, Floats], Draws],
    shortfall: Callable[[L], Estimate | None],
    interval: Callable[[L, Floats], Estimate] | None = None,
    widen: Callable[[L, Estimate], Estimate] = lambda _sample, result: result,
    discloses: Callable[[L], Iterable[float]] = lambda _sample: (),
) -> Metric[L]:
    """Give a described metric its ways to estimate, from what it does with one seed's predictions.

    `resample` gives their draws, by which differences are paired, and `interval` their estimate where the
    draws would not make a valid one. `widen` mends an interval that is too narrow for these data.
    """

    def draws(sample: L) -> list[Draws]:
        return sample.remembered(resample, lambda: [resample(sample, scores) for scores in sample.scores])

    def estimate(sample: L) -> Estimate:
        (floor, ceiling), bootstrap = described.bounds, sample.bootstrap
        if interval is None:
            result = from_draws(draws(sample), bootstrap.method, described.bounds, bootstrap.imbalance)
        else:
            result = across_seeds([interval(sample, scores) for scores in sample.scores], described.bounds)
        result = widen(sample, result)
        if result.low is not None and result.high is not None:
            result = result.updated(low=max(result.low, floor), high=min(result.high, ceiling))
        return sample.counted(result)

    def point(sample: L) -> float:
        observed = replace(sample, bootstrap=replace(sample.bootstrap, replicates=0))
        return float(np.mean([resample(observed, scores).value for scores in sample.scores]))

    return replace(
        described,
        draws=draws,
        estimate=lambda sample: sample.remembered(estimate, lambda: estimate(sample)),
        point=point,
        shortfall=shortfall,
        discloses=discloses,
        since=2,
    )


def rows_and_patients(rows: pd.DataFrame, *, restricted: bool) -> str:
    """State the numbers of rows and patients, without a small count of restricted data."""
    counts = (count_text(count, restricted=restricted) for count in (len(rows), rows["patient"].nunique()))
    return "{} rows, {} patients".format(*counts)
