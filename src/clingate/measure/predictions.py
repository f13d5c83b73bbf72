"""Predicted risks with their outcomes, and the shape of a metric that scores them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.estimate import Estimate, undefined
from clingate.measure.metric import Metric
from clingate.stats import ranking
from clingate.stats.binomial import clopper_pearson
from clingate.stats.bootstrap import REPLICATES, Bootstrap, Draws, Floats
from clingate.stats.intervals import UNBOUNDED, Bounds, across_seeds, from_draws

UNIT_INTERVAL: Bounds = (0.0, 1.0)
# With so few different scores, as from a bedside rule, a few exact metrics give the outcomes at each.
_FEW_SCORES = 20


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """Test rows. `scores` has one row for each training seed; a score at or above `cutoff` is a flag."""

    positive: NDArray[np.bool_]
    scores: Floats
    patients: NDArray[np.intp]
    cutoff: float
    restricted: bool
    bootstrap: Bootstrap
    known_draws: dict[str, list[Draws]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        labels: ArrayLike,
        scores: ArrayLike,
        patients: ArrayLike | None = None,
        *,
        cutoff: float = 0.5,
        restricted: bool = False,
        replicates: int = REPLICATES,
    ) -> Predictions:
        positive = np.asarray(labels) == 1
        codes = np.arange(len(positive)) if patients is None else pd.factorize(pd.Series(patients))[0]
        bootstrap = Bootstrap.of(codes, replicates=replicates)
        return cls(positive, np.atleast_2d(np.asarray(scores, float)), codes, cutoff, restricted, bootstrap)

    def take(self, rows: NDArray[np.intp]) -> Predictions:
        return Predictions(
            self.positive[rows],
            self.scores[:, rows],
            self.patients[rows],
            self.cutoff,
            self.restricted,
            self.bootstrap.take(rows),
        )

    def rescored(self, scores: Floats) -> Predictions:
        """Other predictions for the same rows, paired with these by sharing their resamples."""
        return replace(self, scores=scores, known_draws={})

    @cached_property
    def patient_count(self) -> int:
        return len(pd.unique(self.patients))

    @cached_property
    def rarer_outcome(self) -> int:
        """The number of patients with the event or without it, whichever is smaller."""
        return min(len(pd.unique(self.patients[side])) for side in (self.positive, ~self.positive))

    @cached_property
    def _telling_scores(self) -> int:
        """The number of different scores, if they are few and one has a small count of an outcome; else 0."""
        for scores in self.scores if self.restricted else ():
            codes, levels = pd.factorize(scores)
            if len(levels) <= _FEW_SCORES and is_small(*np.bincount(2 * codes + self.positive)):
                return len(levels)
        return 0

    def guarded(self, estimate: Estimate) -> Estimate:
        """Any metric of a yes-or-no score restates its four counts, and is withheld. Others are blurred."""
        if not self._telling_scores:
            return estimate
        return (
            estimate.updated(withheld=True)
            if self._telling_scores <= 2
            else estimate.blurred(len(self.positive))
        )

    def counted(self, estimate: Estimate) -> Estimate:
        n, events = len(self.positive), int(self.positive.sum())
        return self.guarded(estimate.updated(n=n, events=events, patients=self.patient_count))

    def confusion(self, scores: Floats) -> tuple[int, int, int, int]:
        """True negatives, false positives, false negatives and true positives."""
        tn, fp, fn, tp = np.bincount(2 * self.positive + (scores >= self.cutoff), minlength=4).tolist()
        return tn, fp, fn, tp


@dataclass(frozen=True, kw_only=True)
class RiskMetric(Metric):
    """A metric of predicted risks.

    `resample` gives one seed's draws, which wrappers pair. `interval` gives one seed's estimate for a
    metric whose draws would not make a valid interval. `least` is the number of patients needed
    with the event, and without it. `caution` gives a note on scores that strain the method.
    """

    least: int
    bounds: Bounds = UNBOUNDED
    uses_cutoff: bool = False
    resample: Callable[[Predictions, Floats], Draws] | None = None
    interval: Callable[[Predictions, Floats], Estimate] | None = None
    caution: Callable[[Floats], str] = lambda _scores: ""

    def shortfall(self, predictions: Predictions) -> Estimate | None:
        """An undefined estimate where the data are too few, otherwise None."""
        # A count that is both hidden and enough for the metric could otherwise only be 10.
        least = max(self.least, SMALL_COUNT + 1) if predictions.restricted else self.least
        if predictions.rarer_outcome >= least:
            return None
        if predictions.rarer_outcome == 0:
            return predictions.counted(undefined("Only one outcome occurs."))
        reason = f"It needs at least {least} patients with the event and {least} without."
        return predictions.counted(undefined(reason))

    def draws(self, predictions: Predictions) -> list[Draws]:
        if self.resample is None:
            raise TypeError(f"{self.name} has no bootstrap draws")
        if self.name not in predictions.known_draws:
            predictions.known_draws[self.name] = [self.resample(predictions, s) for s in predictions.scores]
        return predictions.known_draws[self.name]

    def reveals_small_count(self, predictions: Predictions) -> bool:
        return self.uses_cutoff and any(is_small(*predictions.confusion(s)) for s in predictions.scores)

    def estimate(self, predictions: Predictions) -> Estimate:
        if (shortfall := self.shortfall(predictions)) is not None:
            return shortfall
        if self.interval is not None:
            estimate = across_seeds([self.interval(predictions, s) for s in predictions.scores], self.bounds)
        else:
            estimate = from_draws(self.draws(predictions), predictions.bootstrap.method, self.bounds)
            if self.bounds == UNIT_INTERVAL and estimate.low == estimate.high and estimate.low in (0, 1):
                # No resample of a faultless sample shows a fault, so bound the rate of unseen ones.
                trials = predictions.rarer_outcome
                low, high = clopper_pearson(estimate.low * trials, trials)
                estimate = estimate.updated(low=low, high=high, method="Clopper-Pearson", outlook=())
        if estimate.n is None:
            estimate = predictions.counted(estimate)
        estimate = estimate.updated(withheld=self.reveals_small_count(predictions))
        return predictions.guarded(estimate.noting(self.caution(predictions.scores)))


# With fewer, percentile intervals for AUROC cover the truth too rarely.
LEAST_FOR_RANKING = 50


AUROC = RiskMetric(
    name="auroc",
    dimension="accuracy",
    better="higher",
    meaning="How often a patient with the event is given a higher risk than one without. Chance is 0.5.",
    least=LEAST_FOR_RANKING,
    bounds=UNIT_INTERVAL,
    resample=lambda predictions, scores: ranking.auroc(predictions.positive, scores, predictions.bootstrap),
)
