"""A sample of items that are each scored in one or more trials, and the metrics that are means of scores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from clingate.core.errors import InputError
from clingate.core.estimate import Estimate, unavailable, undefined
from clingate.measure.levels import Levels, Members
from clingate.measure.metric import Metric
from clingate.measure.sample import Counts, Perturbed
from clingate.stats.binomial import Rate
from clingate.stats.bootstrap import Bootstrap, Floats
from clingate.stats.item_means import Units, mean_difference, mean_score, rate_of, standing_in

# The share of changed items that may have no scored pair like them before a drop is given up.
_MOST_UNREPRESENTED = 0.02


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Items:
    """A Sample of questions, notes, encounters or the like. A task extends it with what its metrics read.

    A slice marks its items as `kept` and drops none, so that arrays with an entry for each item still fit.
    Where the items were perturbed, `forms` has the number of changed forms of each.
    """

    ids: NDArray[Any]
    units: Units
    restricted: bool
    kept: NDArray[np.bool_] | None = None
    forms: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def bootstrap(self) -> Bootstrap:
        """The resamples of all the items, kept or not."""
        return self.units.bootstrap

    @property
    def chosen(self) -> NDArray[np.bool_]:
        """For each item, whether it is in this slice."""
        return np.ones(len(self), bool) if self.kept is None else self.kept

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Keep only these items, on the same resamples."""
        return replace(self, kept=self.chosen & np.isin(np.arange(len(self)), rows))

    def within(self, scores: Floats) -> Floats:
        """Blank the scores of items outside this slice, and give them a row for each trial."""
        return np.atleast_2d(np.where(self.chosen, scores, np.nan))

    def paired_with(self, other: Self) -> Self:
        """Put another run's results on this sample's items and resamples."""
        if not np.array_equal(self.ids, other.ids):
            raise InputError("The two runs are of different items, so they cannot be paired.")
        return replace(other, units=self.units, kept=self.kept)

    def counted(self, estimate: Estimate) -> Estimate:
        """Add the numbers of items and of their patients to an estimate."""
        return self.units.counted(estimate, self.chosen)

    def counts(self, estimate: Estimate) -> Counts:
        """Give no counts but the estimate's own, which the gate checks."""
        return Counts()

    def members(self, scores: ArrayLike, items: NDArray[np.intp] | None = None) -> Members | None:
        """Give what levels of restricted items need, to be checked for small counts with all other columns.

        `scores` has one from 0 to 1 for each item that the whole's estimate counts, and NaN for the others.
        """
        scores = np.asarray(scores, float)
        rows = np.flatnonzero(~np.isnan(scores))
        if not (self.restricted and len(rows)):
            return None
        return Members(
            rows, self.units.codes[rows], scores[rows] >= 0.5, None if items is None else items[rows]
        )

    def levels(self, column: str) -> Levels | Estimate:
        """Say that the items have no groups."""
        return unavailable(f"The data has no column for {column}.")

    def sites(self) -> Levels | Estimate:
        """Say that the items have no sites."""
        return unavailable("The data names no sites.")

    def perturbed(self, names: Sequence[str], *, worst_case: bool = False) -> Perturbed[Self] | Estimate:
        """Say that the items were not perturbed."""
        return unavailable("The items were not perturbed.")

    def vacuous(self, claim: str) -> str:
        """Give no reason to doubt a good value."""
        return ""


ItemsT = TypeVar("ItemsT", bound=Items)


def mean_metric(metric: Metric, scores: Callable[[ItemsT], Floats]) -> Metric[ItemsT]:
    """Make a metric the mean of scores from 0 to 1, with an exact or a bootstrap interval and paired changes.

    `scores` gives a column for each item, kept or not, and a row for each trial. NaN marks one not scored.
    """

    def estimate(items: ItemsT) -> Estimate:
        return mean_score(items.within(scores(items)), items.units)

    def difference(first: ItemsT, second: ItemsT) -> Estimate:
        new, old = first.within(scores(first)), second.within(scores(second))
        if len(new) != len(old):
            new, old = (pd.DataFrame(side).mean().to_numpy()[None] for side in (new, old))
        forms = second.forms if first.forms is None else first.forms
        if forms is None:
            return mean_difference(new - old, first.units)
        return _perturbed_difference(np.where(forms > 0, new - old, 0), forms, first.units)

    def rates(items: ItemsT) -> list[Rate]:
        return [rate_of(trial, items.units) for trial in items.within(scores(items))]

    return replace(metric, bounds=(0, 1), estimate=estimate, difference=difference, rates=rates)


def _perturbed_difference(differences: Floats, forms: NDArray[np.intp], units: Units) -> Estimate:
    """Take the mean over all items, with the scored pairs standing in for failed ones of as many forms.

    An unchanged item needs no request and so cannot fail. Leaving out failed pairs would dilute the drop.
    """
    weights = np.array([standing_in(~np.isnan(trial), forms) for trial in differences])
    if (len(forms) - weights.sum(axis=1).min()) > _MOST_UNREPRESENTED * np.count_nonzero(forms):
        return undefined("Too few items were scored in their original form and in every changed one.")
    return mean_difference(differences, units, weights)
