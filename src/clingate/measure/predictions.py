"""The Sample of predicted risks, or of an attack's scores, with their yes-or-no outcomes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from clingate.core.disclosure import SMALL_COUNT, is_small
from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.core.margins import Margins
from clingate.core.vocabulary import Better, Dimension
from clingate.measure.levels import SITE, Levels, levels_of
from clingate.measure.metric import Metric
from clingate.measure.sample import Counts, Perturbed
from clingate.stats import margins as exact
from clingate.stats import ranking
from clingate.stats.binomial import Rate, clopper_pearson, clustered_rate
from clingate.stats.bootstrap import REPLICATES, Bootstrap, Draws, Floats
from clingate.stats.clusters import Weights, effective_patients, weights_of
from clingate.stats.intervals import UNBOUNDED, Bounds, across_seeds, from_draws, shrinking

UNIT_INTERVAL: Bounds = (0.0, 1.0)
# With fewer patients of either outcome, percentile intervals for AUROC cover the truth too rarely.
LEAST_FOR_RANKING = 50
# So they do where the misranked pairs add up to fewer patients of the rarer outcome than this.
FEW_MISRANKED = 5
# With so few different scores, as from a bedside rule, a few exact metrics give the outcomes at each.
_FEW_SCORES = 20
_FIRST_ROWS = 100
ONE_OUTCOME = "Only one outcome occurs."

_Value = TypeVar("_Value")


@dataclass(frozen=True, repr=False, eq=False)
class Predictions:
    """A Sample of scored rows. `scores` has a row for each seed; a score at or above `cutoff` is a flag.

    Those of a run also have the rows' `ids`, `groups` and `site`, and `perturb`, which gives them under a
    perturbation. A slice has none of these, as it is not sliced again.
    """

    positive: NDArray[np.bool_]
    scores: Floats
    patients: NDArray[np.intp]
    cutoff: float
    restricted: bool
    bootstrap: Bootstrap
    ids: NDArray[Any] | None = None
    groups: Mapping[str, pd.Series] = field(default_factory=dict)
    site: pd.Series | Levels | None = None
    perturb: Callable[[Any, str], Perturbed[Any] | Estimate] | None = None
    _memo: dict[object, Any] = field(default_factory=dict, init=False)
    # By the id of a level's row numbers, which are held here so that no other array can get it.
    _slices: dict[int, tuple[NDArray[np.intp], Predictions]] = field(default_factory=dict, init=False)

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
        weights: ArrayLike | None = None,
    ) -> Predictions:
        """Make a sample from plain arrays. Without `patients`, each row is one."""
        positive = np.asarray(labels) == 1
        codes = np.arange(len(positive)) if patients is None else pd.factorize(pd.Series(patients))[0]
        sampling = None if weights is None else np.asarray(weights, float)
        bootstrap = Bootstrap.of(codes, replicates=replicates, strata=positive, weights=sampling)
        return cls(positive, np.atleast_2d(np.asarray(scores, float)), codes, cutoff, restricted, bootstrap)

    def __len__(self) -> int:
        return len(self.positive)

    def take(self, rows: NDArray[np.intp]) -> Predictions:
        """Keep only these rows, on the same resamples. Every metric gets the same slice for a level."""
        if id(rows) in self._slices:
            return self._slices[id(rows)][1]
        kept = (self.positive[rows], self.scores.take(rows, axis=1), self.patients[rows])
        return Predictions(*kept, self.cutoff, self.restricted, self.bootstrap.take(rows))

    def rescored(self, scores: Floats) -> Predictions:
        """Give the same rows other scores, which are paired with these by sharing their resamples."""
        return replace(self, scores=scores, perturb=None)

    def paired_with(self, other: Predictions) -> Predictions:
        """Put another run's scores on these rows, resamples and cut-off."""
        same_ids = self.ids is None or other.ids is None or np.array_equal(self.ids, other.ids)
        if not (same_ids and np.array_equal(self.positive, other.positive)):
            raise InputError("The two runs are of different patients, so they cannot be paired.")
        return self.rescored(other.scores)

    def counted(self, estimate: Estimate) -> Estimate:
        """Add the numbers of rows, events and patients to an estimate."""
        return estimate.updated(n=len(self), events=int(self.positive.sum()), patients=self._patient_count)

    def counts(self, estimate: Estimate) -> Counts:
        """Give the outcomes at each score, where scores are few. Any metric of two restates those counts."""
        outcomes = self._outcomes_by_score
        two_scores = len(outcomes) <= 4
        return Counts(from_value=outcomes) if two_scores else Counts(from_digits=outcomes)

    def kinds_of_row(self) -> list[NDArray[np.intp]]:
        """Number each row by its score and outcome, for each seed with few scores."""
        # The first rows nearly always show that there are many.
        few = (scores for scores in self.scores if len(pd.factorize(scores[:_FIRST_ROWS])[1]) <= _FEW_SCORES)
        by_seed = map(pd.factorize, few)
        return [2 * codes + self.positive for codes, values in by_seed if len(values) <= _FEW_SCORES]

    @property
    def has_rare_score(self) -> bool:
        """Whether a mean of some of its scores would tell how many restricted patients have a rare one."""
        return self.restricted and any(is_small(*np.bincount(kinds)) for kinds in self.kinds_of_row())

    def levels(self, column: str) -> Levels | Estimate:
        """Split the rows by a group column."""
        if column not in self.groups:
            return unavailable(f"The data has no column for {column}.")
        return self.remembered(("group", column), lambda: self.split_by(column, self.groups[column]))

    def sites(self) -> Levels | Estimate:
        """Split the rows by site."""
        if (site := self.site) is None:
            return unavailable("The data names no sites.")
        return site if isinstance(site, Levels) else self.remembered(SITE, lambda: self.split_by(SITE, site))

    def split_by(self, column: str, values: pd.Series) -> Levels:
        """Split the rows by these values, one for each."""
        levels = levels_of(column, values, self.patients, self.positive, restricted=self.restricted)
        self._slices.update({id(rows): (rows, self.take(rows)) for rows in levels.every.values()})
        return levels

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[Self] | Estimate:
        """Give the predictions under one perturbation."""
        if self.perturb is None or worst_case:
            return unavailable("Stored predictions cannot be made again for altered inputs.")
        return self.perturb(self, *names)

    def vacuous(self, claim: str) -> str:
        """Give no reason to doubt a good value: a model that knows nothing fails on discrimination."""
        return ""

    def remembered(self, key: object, compute: Callable[[], _Value]) -> _Value:
        """Compute something of these predictions once, for all the metrics and wrappers that need it."""
        if key not in self._memo:
            self._memo[key] = compute()
        value: _Value = self._memo[key]
        return value

    @property
    def weights(self) -> Weights:
        """The rows' sampling weights, if they have any. Counts are never weighted."""
        return self.bootstrap.weights

    def rate(self, hit: NDArray[np.bool_], among: NDArray[np.bool_] | slice = slice(None)) -> Rate:
        """Count the share of some rows that are hits. `hit` has a value for every row of the sample."""
        return clustered_rate(hit[among], self.patients[among], weights_of(self.weights, among))

    def mean(self, values: NDArray[Any], among: NDArray[np.bool_] | slice = slice(None)) -> float:
        """Average a value over some rows, by their weights."""
        return float(np.average(values[among], weights=weights_of(self.weights, among)))

    def confusion(self, scores: Floats) -> tuple[int, int, int, int]:
        """Count the true negatives, false positives, false negatives and true positives."""
        tn, fp, fn, tp = np.bincount(2 * self.positive + (scores >= self.cutoff), minlength=4).tolist()
        return tn, fp, fn, tp

    def confusion_counts(self) -> Iterator[int]:
        """Give those four counts under every seed."""
        return (count for scores in self.scores for count in self.confusion(scores))

    @cached_property
    def patients_by_outcome(self) -> tuple[int, ...]:
        """The number of patients with the event, and the number without it."""
        return tuple(len(pd.unique(self.patients[side])) for side in (self.positive, ~self.positive))

    @cached_property
    def effective_by_outcome(self) -> tuple[float, ...]:
        """What those patients are worth in an exact interval, which is less where their weights differ."""
        sides = (self.positive, ~self.positive)
        return tuple(
            effective_patients(self.patients[side], weights_of(self.weights, side)) for side in sides
        )

    @property
    def rarer_outcome(self) -> int:
        """The smaller of the two numbers of patients."""
        return min(self.patients_by_outcome)

    @cached_property
    def _patient_count(self) -> int:
        return len(pd.unique(self.patients))

    @cached_property
    def _outcomes_by_score(self) -> list[int]:
        """Two counts for each score, under the first seed with few scores and a small count among them."""
        return next(
            (list(counts) for counts in map(np.bincount, self.kinds_of_row()) if is_small(*counts)), []
        )


@dataclass(frozen=True, kw_only=True)
class RiskMetric(Metric[Predictions]):
    """A metric of predicted risks. One at the top level of an extension joins every such scenario."""


def binary_metric(
    *,
    name: str,
    label: str = "",
    short_label: str = "",
    dimension: Dimension,
    better: Better,
    meaning: str,
    least: int = LEAST_FOR_RANKING,
    bounds: Bounds = UNBOUNDED,
    resample: Callable[[Predictions, Floats], Draws] | None = None,
    interval: Callable[[Predictions, Floats], Estimate] | None = None,
    difference: Callable[[Predictions, Predictions], Estimate] | None = None,
    margins: Callable[[Predictions, Floats], Margins | None] | None = None,
    discloses: Callable[[Predictions], Iterable[float]] | None = lambda _predictions: (),
    since: int = 1,
    caution: Callable[[Floats], str] = lambda _scores: "",
    widen: Callable[[Predictions, Estimate], Estimate] = lambda _predictions, result: result,
) -> RiskMetric:
    """Define a metric of predicted risks by what it does with one seed's scores.

    `resample` gives their draws, and `interval` their estimate where the draws would not make a valid one.
    `least` is the number of patients needed with the event, and without it, and `margins` need none.
    `caution` gives a note on scores that strain the method, and `widen` mends an interval that is too narrow
    for these data. The other arguments are fields of Metric.
    """

    def shortfall(predictions: Predictions) -> Estimate | None:
        # A count that is both hidden and enough for the metric could otherwise only be 10.
        needed = max(least, SMALL_COUNT + 1) if predictions.restricted else least
        if predictions.rarer_outcome >= needed:
            return None
        too_few = f"It needs at least {needed} patients with the event and {needed} without."
        return predictions.counted(undefined(too_few if predictions.rarer_outcome else ONE_OUTCOME))

    def draws(predictions: Predictions) -> list[Draws]:
        assert resample is not None
        return predictions.remembered(
            resample, lambda: [resample(predictions, s) for s in predictions.scores]
        )

    def estimate(predictions: Predictions) -> Estimate:
        if interval is not None:
            result = across_seeds([interval(predictions, scores) for scores in predictions.scores], bounds)
        else:
            bootstrap = predictions.bootstrap
            result = from_draws(draws(predictions), bootstrap.method, bounds, bootstrap.imbalance)
            if bounds == UNIT_INTERVAL and result.low == result.high and result.low in (0, 1):
                # No resample of a faultless sample shows a fault, so bound the rate of unseen ones.
                trials = min(predictions.effective_by_outcome)
                low, high = clopper_pearson(result.low * trials, trials)
                result = result.updated(low=low, high=high, method="Clopper-Pearson", outlook=())
        result = predictions.counted(result) if result.n is None else result
        return widen(predictions, result).noting(caution(predictions.scores))

    def all_margins(predictions: Predictions) -> Margins | None:
        assert margins is not None
        return predictions.remembered(
            margins, lambda: exact.over_seeds([margins(predictions, s) for s in predictions.scores])
        )

    def point(predictions: Predictions) -> float:
        if not predictions.rarer_outcome:
            return found.value if margins and (found := all_margins(predictions)) else math.nan
        if resample is None:
            return value if (value := estimate(predictions).value) is not None else math.nan
        observed = replace(predictions, bootstrap=replace(predictions.bootstrap, replicates=0))
        return float(np.mean([resample(observed, scores).value for scores in predictions.scores]))

    return RiskMetric(
        name=name,
        label=label,
        short_label=short_label,
        dimension=dimension,
        better=better,
        meaning=meaning,
        bounds=bounds,
        draws=draws if resample else None,
        estimate=estimate,
        difference=difference,
        margins=all_margins if margins else None,
        # A user's function need not work on fewer patients than it asks for.
        point=point if discloses else None,
        since=since,
        shortfall=shortfall,
        discloses=discloses,
    )


def _at_least_newcombe(predictions: Predictions, result: Estimate) -> Estimate:
    """Join an AUROC's interval with Newcombe's if few pairs are misranked, as resamples then flatter it."""
    area = result.value
    if area is None or result.low is None or result.high is None:
        return result
    if min(area, 1 - area) * min(predictions.effective_by_outcome) >= FEW_MISRANKED:
        return result
    low, high = exact.newcombe_interval(area, *predictions.effective_by_outcome)
    if result.low <= low and high <= result.high:
        return result
    low, high, method = min(low, result.low), max(high, result.high), f"{result.method}, at least Newcombe's"
    return result.updated(low=low, high=high, method=method, outlook=shrinking(area, low, high))


# It is not with the other metrics of a binary outcome, because attacks are scored by it too.
AUROC = binary_metric(
    name="auroc",
    short_label="AUROC",
    label="discrimination (AUROC)",
    dimension="accuracy",
    better="higher",
    meaning="How often a patient with the event is given a higher risk than one without. Chance is 0.5.",
    bounds=UNIT_INTERVAL,
    resample=lambda predictions, scores: ranking.auroc(predictions.positive, scores, predictions.bootstrap),
    margins=lambda predictions, scores: exact.of_auroc(
        predictions.positive, scores, predictions.patients, predictions.weights
    ),
    widen=_at_least_newcombe,
)
